"""Queries read facts a column at a time, and must see just what `rows` gives."""

import sqlite3
from collections import Counter
from contextlib import closing

import pytest

import rulewright as rw
from rulewright.engine.chaining.query import query_rows
from rulewright.kb.sqlite import rdf_relations


def test_awkward_texts_and_large_numbers_survive():
    rows = [('a"\\\n\0b', 10**15 + 1), ("Łódź 👩‍🔧", -(10**15 + 1)), ("[1.5]", None), (None, 0), ("null", 7)]
    kb = rw.KnowledgeBase()
    kb.add("relation t(name: text optional, n: integer optional).")
    kb.insert("t", rows)
    assert Counter(query_rows(kb, "find t(?name, ?n).")[1]) == Counter(kb.rows("t"))


def test_a_fraction_that_another_tool_wrote_keeps_every_digit(tmp_path):
    with rw.KnowledgeBase(tmp_path / "a.kb") as kb:
        kb.insert("t", {"n": [1]})
        with closing(sqlite3.connect(kb.path)) as other, other:
            other.execute("INSERT INTO t (n) VALUES (?)", [0.1 + 0.2])
        assert query_rows(kb, "find t(?n).")[1] == [(0.1 + 0.2,), (1,)]


@pytest.mark.parametrize("many", [0, 1000])
def test_a_triple_of_several_graphs_counts_once(many, tmp_path, monkeypatch):
    monkeypatch.setattr(rdf_relations, "_MANY_TRIPLES", many)
    (file := tmp_path / "a.trig").write_text(
        '@prefix : <http://e/> . :a :owes 5 ; :name "A"@en ; :ok true, 1 . :b :owes 5 . :g { :a :owes 5, 7 }'
    )
    kb = rw.KnowledgeBase()
    kb.load(file)
    assert query_rows(kb, "find ?t = sum(?n for owes(?_, ?n)).")[1] == [(17,)]
    assert query_rows(kb, "find name(?who, ?name).")[1] == [("http://e/a", "A")]
    assert sorted(map(repr, query_rows(kb, "find triple(?s, ?p, ?o).")[1])) == sorted(map(repr, kb.rows("triple")))
