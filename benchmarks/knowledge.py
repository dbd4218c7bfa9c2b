"""The knowledge base beside bare SQLite and bare pyoxigraph: loading facts, SPARQL, and storing a large ensemble."""

import sqlite3
import subprocess
import sys
import tempfile
import time
from contextlib import closing
from pathlib import Path

import numpy as np
import pandas as pd
import pyoxigraph as ox
from common import best_time, best_times, show, verdict

import rulewright as rw
from rulewright.grammar import build
from rulewright.grammar import model as m
from rulewright.grammar.terms import XSD
from rulewright.kb.rdf.terms import PREFIXES, ntriples

RULES = 'attribute age: integer. decision risk first { young: if age < 25 then "bad". rest: otherwise "good". }'
ABOUT_RULES = 'SELECT ?n { ?r a rel:rule ; attr:name ?n . ?m a rel:mentions ; attr:rule ?n ; attr:attribute "age" }'
QUERIES = {
    "star": 'SELECT ?g ?a { ?f attr:borrower "c7" ; attr:guarantor ?g ; attr:amount ?a }',
    "join": "SELECT ?g ?b { ?f attr:branch 7 ; attr:guarantor ?g ; attr:borrower ?c . "
    "?h attr:guarantor ?c ; attr:borrower ?b }",
    "group": "SELECT ?b (SUM(?a) AS ?sum) { ?f attr:branch ?b ; attr:amount ?a } GROUP BY ?b",
    "path": 'SELECT ?b { "c7" (^attr:guarantor/attr:borrower)+ ?b }',
}
rng = np.random.default_rng(0)


def guarantees(rows):
    def people():
        return "c" + pd.Series(rng.integers(0, rows // 4, rows)).astype(str)

    return pd.DataFrame(
        {"guarantor": people(), "borrower": people(), "amount": rng.random(rows), "branch": rng.integers(0, 100, rows)}
    )


def loading(folder):
    tables = {
        "two texts and a number": guarantees(1_000_000).drop(columns="branch"),
        "two whole numbers, in order": pd.DataFrame({"a": np.arange(1_000_000), "b": np.arange(1_000_000) // 3}),
    }
    for number, (name, frame) in enumerate(tables.items()):
        with rw.KnowledgeBase(folder / f"{number}.kb") as kb:
            ours = best_time(lambda: kb.insert("facts", frame), 1)  # noqa: B023
        with closing(sqlite3.connect(folder / f"{number}.kb")) as made:
            table, *indexes = (sql for (sql,) in made.execute("SELECT sql FROM sqlite_master WHERE tbl_name = 'facts'"))
        rows = list(frame.itertuples(index=False, name=None))
        with closing(sqlite3.connect(folder / f"{number}.db")) as bare:
            start = time.perf_counter()
            bare.execute(table)
            bare.executemany(f"INSERT INTO facts ({', '.join(frame)}) VALUES ({', '.join('?' * frame.shape[1])})", rows)
            for index in indexes:  # Its fastest route: the rows are ready made, and the indexes come last.
                bare.execute(index)
            bare.commit()
            peer = time.perf_counter() - start
        yield name, ours, peer, ours / peer, "at most 1.5", verdict(ours <= 1.5 * peer)


def bare_frame(store, text):
    readers = {XSD + "double": float, XSD + "integer": int}
    solutions = store.query(text, prefixes=PREFIXES)
    rows = [[readers.get(term.datatype.value, str)(term.value) for term in row] for row in solutions]
    return pd.DataFrame(rows, columns=[each.value for each in solutions.variables])


def querying():
    kb, store = rw.KnowledgeBase(), ox.Store()
    kb.insert("guarantees", frame := guarantees(200_000))
    for piece in ntriples("guarantees", frame, kb.rows("guarantees", ids=True)):
        store.bulk_load(piece, ox.RdfFormat.N_TRIPLES)
    assert len(store) == 1_000_000
    engine = rw.Engine(kb)
    for name, text in QUERIES.items():
        jobs = (
            lambda text=text: engine.sparql(text),
            lambda text=text: bare_frame(store, text),
            lambda text=text: [[term.value for term in row] for row in store.query(text, prefixes=PREFIXES)],
        )
        rows = len(jobs[0]())
        assert rows == len(jobs[2]())
        found, expected = (job().round(6).to_numpy().tolist() for job in jobs[:2])  # A sum may go in another order.
        assert sorted(found) == sorted(expected)
        ours, framed, listed = (1000 * each for each in best_times(jobs, 100 if name == "star" else 3))
        yield (
            name,
            rows,
            ours,
            framed,
            ours / framed,
            verdict(ours <= 1.2 * framed),
            listed,
            ours / listed,
            verdict(ours <= 1.2 * listed),
        )


def command_line(folder):
    jobs = []
    for path in (folder / "alone.kb", folder / "0.kb"):
        with rw.KnowledgeBase(path) as kb:
            kb.add(RULES)
        command = [sys.executable, "-m", "rulewright", "sparql", path, ABOUT_RULES]
        jobs.append(lambda command=command: subprocess.run(command, check=True, capture_output=True))
    times = best_times(jobs, 3)
    yield *times, times[1] / times[0]


def ensemble(folder, trees=800):
    def tree(depth):
        if not depth:
            return float(rng.normal())
        test = build.compare(f"x{rng.integers(50)}", "<", float(rng.normal()))
        return m.Block((m.Rule(test, tree(depth - 1)), m.Rule(None, tree(depth - 1))))

    attributes = [m.Attribute(f"x{number}", "number") for number in range(50)]
    score = m.Score("margin", tuple(m.Line(tree(6)) for _ in range(trees)))
    decision = m.Decision("label", (m.Rule(build.compare("margin", ">", 0), 1), m.Rule(None, 0)))
    rulebook, path = rw.Rulebook((*attributes, score, decision)), folder / "ensemble.kb"
    with rw.KnowledgeBase(path) as kb:
        stored = best_time(lambda: kb.add(rulebook), 1)
        facts = sum(map(kb.count, kb.relations))
    with rw.KnowledgeBase(path) as kb:
        yield trees * 127, facts, stored, best_time(lambda: kb.rulebook, 1), path.stat().st_size / 1e6


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        header = "facts", "Rulewright, s", "executemany, s", "ratio", "target", ""
        show("Loading a million facts into a file", header, loading(folder))
        header = "query", "rows", "Rulewright, ms", "pyoxigraph to a frame, ms", "ratio", "at most 1.2"
        header += "pyoxigraph to lists of text, ms", "ratio", "at most 1.2"
        show("Warm SPARQL on a million triples, to a frame", header, querying())
        header = "rules alone, s", "beside a million facts, s", "ratio"
        show("One SPARQL query about the rules, on the command line", header, command_line(folder))
        show("An ensemble as rules", ("nodes", "facts", "store, s", "read, s", "file, MB"), ensemble(folder))
