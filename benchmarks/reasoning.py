"""Aggregates in recursion, cyclic joins, many rules and updates, each beside a peer that gives the same answer.

Warm, both sides hold the stored facts in memory, and nothing is kept from an earlier answer. clingo cannot hold facts
from one run to the next, so it has them parsed already, and only grounding and solving are timed. Cold is the first
query on a knowledge base: it reads the facts from SQLite, and plans the rules. Times are CPU seconds.
"""

import sys
import time
from functools import partial

import clingo
import duckdb
import numpy as np
import pandas as pd
from common import show, verdict

import rulewright as rw
from rulewright.engine.chaining.memory import forget_derived

SHORTEST = """
hop(?y, ?w) if road(0, ?y, ?w).
hop(?y, ?d + ?w) if best(?x, ?d) and road(?x, ?y, ?w).
best(?y, ?m) if ?m = min(?d for hop(?y, ?d)).
"""
SHORTEST_SQL = """
WITH RECURSIVE best(y, d) USING KEY (y) AS (
    SELECT b, min(w) FROM road WHERE a = 0 GROUP BY b
    UNION ALL
    SELECT road.b, min(best.d + road.w) FROM best JOIN road ON best.y = road.a
    LEFT JOIN recurring.best AS old ON old.y = road.b
    WHERE old.d IS NULL OR best.d + road.w < old.d GROUP BY road.b
) SELECT * FROM best
"""
TRIANGLES = "find ?n = count(edge(?a, ?b) and edge(?b, ?c) and edge(?a, ?c))."
TRIANGLES_SQL = "SELECT count(*) FROM edge e JOIN edge f ON e.b = f.a JOIN edge g ON g.a = e.a AND g.b = f.b"
CONTROL = """
through(?x, ?x, ?y, ?s) if owns(?x, ?y, ?s).
through(?x, ?z, ?y, ?s) if controls(?x, ?z) and owns(?z, ?y, ?s).
controls(?x, ?y) if ?total = sum(?s for through(?x, ?z, ?y, ?s)) and ?total > 50.
"""
CONTROL_ASP = """
through(X,X,Y,S) :- owns(X,Y,S).
through(X,Z,Y,S) :- controls(X,Z), owns(Z,Y,S).
controls(X,Y) :- through(X,_,Y,_), #sum{S,Z : through(X,Z,Y,S)} > 50.
"""
ANCESTORS = "r(?x, ?y) if edge(?x, ?y). r(?x, ?z) if r(?x, ?y) and edge(?y, ?z)."
ROUNDS = 3


def timed(job):
    start = time.process_time()
    return job(), time.process_time() - start


def engine_for(rules, **tables):
    kb = rw.KnowledgeBase()
    for name, frame in tables.items():
        kb.insert(name, frame)
    if rules:
        kb.add(rules)
    return rw.Engine(kb)


def from_nothing(engine, text):
    forget_derived(engine.kb)
    return timed(partial(engine.query, text))


def in_duckdb(sql, **tables):
    peer = duckdb.connect()
    for name, frame in tables.items():
        peer.from_df(frame).create(name)
    return lambda: timed(lambda: peer.sql(sql).df())


def in_clingo(rules, shown, **tables):
    facts = "".join(f"{name}({','.join(map(str, row))})." for name, frame in tables.items() for row in frame.to_numpy())

    def run():
        control, found = clingo.Control(["--warn=none"]), []
        control.add("base", [], f"{facts}{rules} #show {shown}.")

        def solve():
            control.ground([("base", [])])
            control.solve(on_model=lambda model: found.append(model.symbols(shown=True)))

        seconds = timed(solve)[1]
        return pd.DataFrame([each.number for each in atom.arguments] for atom in found[0]), seconds

    return run


def race(name, engine, text, peer, target):
    answer, cold = timed(partial(engine.query, text))
    runs = [(from_nothing(engine, text), peer()) for _ in range(ROUNDS)]
    assert sorted(answer.to_numpy().tolist()) == sorted(runs[0][1][0].to_numpy().tolist())
    ours, theirs = (min(seconds for _, seconds in side) for side in zip(*runs))
    return name, f"{len(answer):,}", theirs, ours, cold, theirs / ours, target, verdict(theirs / ours >= target)


def shortest_paths(rng, fractional=False):
    road = pd.DataFrame(rng.integers(0, 20_000, (100_000, 2)), columns=["a", "b"])
    road["w"] = rng.integers(1, 100, len(road)) if not fractional else rng.integers(1, 6400, len(road)) / 64
    name = f"shortest paths, 100,000 roads of {'fractional' if fractional else 'whole'} length, beside DuckDB"
    return race(name, engine_for(SHORTEST, road=road), "find best(?y, ?d).", in_duckdb(SHORTEST_SQL, road=road), 1)


def triangles(rng):
    ends = (200_000 * rng.random((1_050_000, 2)) ** 3).astype(int)
    edge = pd.DataFrame(rng.permutation(200_000)[ends], columns=["a", "b"]).drop_duplicates()[:1_000_000]
    peer = in_duckdb(TRIANGLES_SQL, edge=edge)
    return race("triangles, a million skewed edges, beside DuckDB", engine_for("", edge=edge), TRIANGLES, peer, 2)


def company_control(rng):
    """Groups of 50 firms, each of which has three owners among those founded before it."""
    splits = np.array([(60, 25, 15), (40, 35, 25), (51, 30, 19), (45, 45, 10)])
    firms = np.repeat([firm for firm in range(30_000) if firm % 50], 3)
    owners = firms - firms % 50 + rng.integers(0, firms % 50)
    shares = splits[rng.integers(0, len(splits), len(firms) // 3)].ravel()
    owns = pd.DataFrame({"a": owners, "b": firms, "s": shares}).groupby(["a", "b"], as_index=False).sum()
    engine, peer = engine_for(CONTROL, owns=owns), in_clingo(CONTROL_ASP, "controls/2", owns=owns)
    return race("company control, 30,000 firms, beside clingo", engine, "find controls(?x, ?y).", peer, 2)


def ontology_rules(rng):
    """300 rules about 100 classes and 20 properties, of the kinds that OWL 2 RL has."""
    rules = [(f"c{number}(X)", f"member(X, {number})") for number in range(40, 100)]
    rules += [(f"p{number}(X, Y)", f"link(X, {number}, Y)") for number in range(20)]
    rules += [(f"c{rng.integers(number // 2, number)}(X)", f"c{number}(X)") for number in range(41, 100)]
    rules += [(f"c{number}(X)", f"c{rng.integers(number + 1, 2 * number + 3)}(X)") for number in range(40)]
    rules += [(f"p{number}(Y, X)", f"p{number + 10}(X, Y)") for number in range(10)]
    kinds = ["c{0}(X) ; c{1}(X)", "p{2}(X, Y) ; c{0}(Y)", "p{2}(X, Y)", "p{2}(Y, X) ; c{0}(Y) ; c{1}(X)"]
    while len(rules) < 300:
        body = kinds[len(rules) % 4].format(*rng.integers(0, 100, 2), rng.integers(20))
        rules.append((f"c{rng.integers(60)}(X)", body))
    return rules


def ontology(rng, individuals=10_000):
    rules = ontology_rules(rng)
    ours = "".join(f"{head} if {body.replace(';', 'and')}.\n" for head, body in rules)
    theirs = "".join(f"{head} :- {body.replace(';', ',')}.\n" for head, body in rules)
    member = pd.DataFrame({"x": np.arange(individuals), "class": rng.integers(40, 100, individuals)})
    link = pd.DataFrame(rng.integers(0, [individuals, 20, individuals], (2 * individuals, 3)), columns=["x", "p", "y"])
    engine = engine_for(ours.replace("X", "?x").replace("Y", "?y"), member=member, link=link)
    peer = in_clingo(theirs, "c0/1", member=member, link=link)
    return race(f"300 rules of an ontology, {3 * individuals:,} facts, beside clingo", engine, "find c0(?x).", peer, 2)


def updates(name, engine, text, relation, rows):
    """The median cost of the same question after each row is inserted, and after each is retracted."""
    engine.query(text)
    whole = min(from_nothing(engine, text)[1] for _ in range(ROUNDS))
    again, costs = timed(partial(engine.query, text))[1], []
    for change in (engine.kb.insert, engine.kb.retract):
        costs.append([])
        for row in rows:
            change(relation, [row])
            answer, seconds = timed(partial(engine.query, text))
            costs[-1].append(seconds)
        assert answer.equals(from_nothing(engine, text)[0])
    inserted, retracted = map(np.median, costs)
    ratio = whole / max(inserted, retracted)
    return name, whole, again, costs[0][0], inserted, retracted, ratio, 20, verdict(ratio >= 20)


def ancestors(rng, nodes=200_000):
    children = np.arange(1, nodes)
    engine = engine_for(ANCESTORS, edge=pd.DataFrame({"a": children, "b": rng.integers(0, children)}))
    rows = [(nodes + number, int(rng.integers(nodes))) for number in range(25)]
    return updates("ancestors in a tree of 200,000, counted", engine, "find ?n = count(r(?_, ?_)).", "edge", rows)


def exposures(rng, customers=300_000):
    rules = """
    watched(?c) if defaulted(?c).
    watched(?g) if guarantees(?g, ?c) and watched(?c).
    owes(?c, ?total) if watched(?c) and ?total = sum(?a for loan(?c, ?a)).
    exposed(?c, ?total) if owes(?c, ?total) and not defaulted(?c) and ?total > 5000.
    """
    guarantees = pd.DataFrame(rng.integers(0, customers, (customers * 9 // 10, 2)), columns=["g", "c"])
    loan = pd.DataFrame(rng.integers(0, [customers, 1000], (3 * customers, 2)), columns=["c", "amount"])
    engine = engine_for(rules, guarantees=guarantees, loan=loan, defaulted=pd.DataFrame({"c": range(0, customers, 8)}))
    rows = [(8 * int(number) + 1,) for number in rng.integers(0, customers // 8, 25)]
    return updates("recursion, a sum and a negation", engine, "find exposed(?c, ?total).", "defaulted", rows)


def main(wanted):
    def each(*jobs):
        chosen = (job for job in jobs if not wanted or getattr(job, "func", job).__name__ in wanted)
        return (job(np.random.default_rng(0)) for job in chosen)

    header = ["job", "answers", "peer, s", "Rulewright, s", "cold, s", "ratio", "target", ""]
    jobs = each(shortest_paths, partial(shortest_paths, fractional=True), triangles, company_control, ontology)
    show("From nothing", header, jobs)
    header = [
        "job",
        "whole, s",
        "again, s",
        "first insert, s",
        "an insert, s",
        "a retraction, s",
        "ratio",
        "target",
        "",
    ]
    show("The same question after one change", header, each(ancestors, exposures))


if __name__ == "__main__":
    main(sys.argv[1:])
