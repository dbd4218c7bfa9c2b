"""Recursive queries beside DuckDB's recursive CTEs, from loaded facts to a DataFrame.

Both sides hold the facts in memory and keep no derived ones between runs. DuckDB has every core, and is timed by the
quickest of the ways to write each query and to fetch its frame.
"""

import os
import subprocess
import sys
import tempfile
import time
from functools import partial
from pathlib import Path

import duckdb
import numpy as np
import pandas as pd
from common import best_times, show, verdict

import rulewright as rw
from rulewright.engine.chaining.memory import forget_derived

TARGET = 2

CLOSURE = "r(?x, ?y) if edge(?x, ?y).\n"
LEFT = CLOSURE + "r(?x, ?z) if r(?x, ?y) and edge(?y, ?z)."
RIGHT = CLOSURE + "r(?x, ?z) if edge(?x, ?y) and r(?y, ?z)."
TWICE = CLOSURE + "r(?x, ?z) if r(?x, ?y) and r(?y, ?z)."
GENERATION = """
r(?x, ?y) if edge(?x, ?p) and edge(?y, ?p) and ?x != ?y.
r(?x, ?y) if edge(?x, ?a) and r(?a, ?b) and edge(?y, ?b).
"""
CLOSURE_SQL = [
    "SELECT a, b FROM edge UNION SELECT r.x, e.b FROM r JOIN edge e ON r.y = e.a",
    "SELECT a, b FROM edge UNION SELECT e.a, r.y FROM edge e JOIN r ON e.b = r.x",
]
GENERATION_SQL = [
    """SELECT e.a, f.a FROM edge e JOIN edge f ON e.b = f.b AND e.a != f.a
    UNION SELECT e.a, f.a FROM r JOIN edge e ON e.b = r.x JOIN edge f ON f.b = r.y"""
]


def graph(sources, targets):
    return pd.DataFrame({"a": sources, "b": targets}).drop_duplicates()


def tree(nodes, rng):
    """Each node's edge to a parent chosen from the nodes before it."""
    children = np.arange(1, nodes)
    return graph(children, rng.integers(0, children))


def engine_for(edges, rules):
    kb = rw.KnowledgeBase()
    kb.insert("edge", edges)
    kb.add(rules)
    return rw.Engine(kb)


def from_nothing(engine, text):
    forget_derived(engine.kb)
    return engine.query(text)


def checksum(frame):
    return len(frame), int(pd.util.hash_pandas_object(frame, index=False).to_numpy().sum())


def timed(job):
    start = time.perf_counter()
    return job(), time.perf_counter() - start


def race(name, edges, rules, queries):
    engine, peer = engine_for(edges, rules), duckdb.connect()
    peer.from_df(edges).create("edge")
    ours, first = timed(lambda: engine.query("find r(?x, ?y)."))
    routes = {}
    for query in queries:
        sql = f"WITH RECURSIVE r(x, y) AS ({query}) SELECT * FROM r"
        for fetch in (lambda found: found.df(), lambda found: found.to_arrow_table().to_pandas()):
            job = partial(lambda fetch, sql: fetch(peer.sql(sql)), fetch, sql)
            frame, routes[job] = timed(job)
            assert checksum(frame) == checksum(ours)
    quickest = min(routes.values())
    close = [job for job, once in routes.items() if once < 2 * quickest]
    seconds, *theirs = best_times(
        [partial(from_nothing, engine, "find r(?x, ?y)."), *close], 1 if quickest > 0.7 else 4
    )
    ratio = min(theirs) / seconds
    return name, f"{len(ours):,}", min(theirs), seconds, first, ratio, TARGET, verdict(ratio >= TARGET)


def constants(edges):
    for name, rules in (("left", LEFT), ("right", RIGHT), ("twice", TWICE)):
        engine = engine_for(edges, rules)
        jobs = [partial(from_nothing, engine, f"find r({terms}).") for terms in ("?x, ?y", "0, ?y", "?x, 4000")]
        whole, *parts = best_times(jobs, 3)
        yield name, whole, *parts, verdict(max(parts) < whole / 10)


def new_process(folder, job):
    """The CPU seconds of a line of Python in a new process that has imported pandas and no more, and its `found`."""
    script = (
        f"import pandas, time; start = time.process_time(); {job}; print(time.process_time() - start); "
        "found.to_pickle('found.pickle')"
    )
    # An installed package has its modules compiled, which a working copy has only once Python may write them.
    environment = {name: value for name, value in os.environ.items() if name != "PYTHONDONTWRITEBYTECODE"}
    done = subprocess.run([sys.executable, "-c", script], cwd=folder, env=environment, capture_output=True, check=True)
    return float(done.stdout), pd.read_pickle(Path(folder, "found.pickle"))


def first_query(edges):
    """CPU seconds from importing the library to a frame of answers, with the facts in its own kind of file."""
    sql = f"WITH RECURSIVE r(x, y) AS ({CLOSURE_SQL[0]}) SELECT * FROM r"
    jobs = [
        f"import duckdb; found = duckdb.connect('edges.duckdb').sql({sql!r}).df()",
        "import rulewright as rw; found = rw.Engine('edges.kb').query('find r(?x, ?y).')",
    ]
    with tempfile.TemporaryDirectory() as folder:
        with rw.KnowledgeBase(Path(folder, "edges.kb")) as kb, duckdb.connect(Path(folder, "edges.duckdb")) as peer:
            kb.insert("edge", edges)
            kb.add(LEFT)
            peer.from_df(edges).create("edge")
        runs = [[new_process(folder, job) for job in jobs] for _ in range(4)]
    assert len({checksum(found) for _, found in runs[0]}) == 1
    theirs, ours = (min(seconds for seconds, _ in side) for side in zip(*runs))
    return "shallow: a tree of 100,000", theirs, ours, theirs / ours, 1, verdict(theirs >= ours)


def main():
    rng = np.random.default_rng(0)
    dense, chain = graph(*rng.integers(0, 1000, (2, 50_000))), graph(np.arange(1999), np.arange(1, 2000))
    shallow = tree(100_000, rng)
    named = "customer " + shallow.astype("str")
    forest = pd.concat(tree(300, rng) + 300 * number for number in range(200))
    jobs = [
        ("dense: 1,000 nodes, 50,000 edges", dense, LEFT, CLOSURE_SQL),
        ("deep: a chain of 2,000", chain, LEFT, CLOSURE_SQL),
        ("shallow: a tree of 100,000", shallow, LEFT, CLOSURE_SQL),
        ("shallow, recursing on the right", shallow, RIGHT, CLOSURE_SQL),
        ("shallow, with text for names", named, LEFT, CLOSURE_SQL),
        ("same generation: a tree of 4,000", tree(4000, rng), GENERATION, GENERATION_SQL),
        ("same generation: 200 trees of 300", forest, GENERATION, GENERATION_SQL),
    ]
    header = ["graph", "facts", "DuckDB, s", "Rulewright, s", "its first query, s", "ratio", "target", ""]
    show("Recursive queries", header, (race(*job) for job in jobs))
    print("\nA first query also reads the facts from SQLite, and one of the first two loads numba.")
    show("A new process", ["graph", "DuckDB, s", "Rulewright, s", "ratio", "target", ""], [first_query(shallow)])
    header = ["recursion", "whole closure, s", "from one node, s", "to one node, s", "under a tenth"]
    show("Constants, on a chain of 4,000", header, constants(graph(np.arange(4000), np.arange(1, 4001))))


if __name__ == "__main__":
    main()
