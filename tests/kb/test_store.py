import random
import sqlite3
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from datetime import date, datetime

import networkx as nx
import numpy as np
import pandas as pd
import pytest

import rulewright as rw
from rulewright.kb.store import open_kb, read_rulebook
from rulewright.records.text_columns import TEXT
from tests.kb.helpers import RULES, contents, learned, sql, typed
from tests.strategies import random_rulebook


@pytest.mark.parametrize("seed", range(25))
def test_any_rulebook_comes_back_equal_and_adding_it_again_changes_nothing(seed, tmp_path):
    rulebook = random_rulebook(random.Random(seed), relations=True, awkward=True)
    with rw.KnowledgeBase(tmp_path / "a.kb") as kb:
        kb.add(rulebook)
        kb.add(rulebook)
        assert len(kb.versions()) == 1
    assert str(read_rulebook(tmp_path / "a.kb")) == str(rulebook)


def test_comments_origins_and_line_numbers_survive(tmp_path):
    rulebook = learned(
        RULES,
        settings={"seed": 0},
        network=(("age", "h1", 0.1 + 0.2),),
        curve=({"terms": 3, "kind": "tree", "training_accuracy": 0.5, "chosen": True},),
    )
    with rw.KnowledgeBase(tmp_path / "a.kb") as kb:
        kb.add(rulebook)
    back = read_rulebook(tmp_path / "a.kb")
    assert (str(back), back.origins) == (str(rulebook), rulebook.origins)
    assert [each.place.line for each in back.statements] == [e.place.line for e in rw.parse(str(back)).statements]


def test_reading_rules_imports_nothing_heavy(kb):
    code = "import sys, rulewright.kb.store as s; s.read_rulebook(sys.argv[1]); print(*sys.modules)"
    loaded = subprocess.run([sys.executable, "-c", code, kb.path], capture_output=True, text=True, check=True).stdout
    assert not {"pandas", "numpy", "pyarrow", "networkx", "rdflib", "sqlite_utils"} & set(loaded.split())


@pytest.mark.parametrize("repeats", [1, 1500])
@pytest.mark.parametrize("as_frame", [False, True])
def test_facts_keep_their_types_their_digits_and_their_duplicates(kb, repeats, as_frame):
    rows = [("007", 2**53 - 1, 0.1 + 0.2, True, date(2020, 2, 29)), ("NA", None, 5e-324, None, None)] * repeats
    facts = [dict(zip("abcde", row)) for row in rows]
    assert kb.insert("things", pd.DataFrame(facts, dtype=object) if as_frame else facts) == len(rows)
    assert typed(kb.rows("things")) == typed(rows)
    assert [each.type for each in kb.relations["things"].columns] == ["text", "integer", "number", "boolean", "date"]
    assert list(kb.facts("things").dtypes) == [TEXT, "Int64", "float64", "boolean", "object"]


def test_what_no_type_of_ours_holds_is_kept_as_text(kb):
    moments = [datetime(2020, 1, 2, 3, 4, 5), datetime(2020, 1, 3)]
    frame = pd.DataFrame(
        {"id": [2**62 + 1, 3], "at": moments, "day": moments[1], "any": ["a", 1], "c": pd.Categorical([1, 2])}
    )
    kb.insert("odd", frame)
    assert kb.rows("odd")[0] == (str(2**62 + 1), "2020-01-02 03:04:05", date(2020, 1, 3), "a", 1)


def test_rows_come_in_many_shapes(kb):
    import polars

    for facts in (("a", "b"), [["a", "b"]], {"Borrower": "b", "backer": "a"}, {"backer": ["a"], "borrower": ["b"]}):
        assert kb.insert("backs", facts) == 1
    for facts in (
        np.array([["a", "b"]]),
        pd.DataFrame([["a", "b"]]),
        polars.DataFrame({"backer": "a", "borrower": "b"}),
    ):
        assert kb.insert("backs", facts) == 1
    assert kb.insert("backs", []) == 0
    assert kb.rows("backs")[2:] == [("a", "b")] * 7


@pytest.mark.parametrize(
    ("relation", "facts", "message"),
    [
        ("late", [("a", 3), ("b", 0)], "Row 2 .* below its lowest"),
        ("late", [("a", "soon")], "not a whole number"),
        ("late", pd.DataFrame({"customer": ["a", None], "days": 1}), "Row 2 .* is missing"),
        ("late", [("a", 1, 2)], "3 values"),
        ("late", [{"customer": "a", "dais": 1}], 'Did you mean "dais"'),
        ("late", [{"customer": "a", "days": 1, "why": "x"}], 'no attribute "why"'),
        ("late", [("\ud800", 1)], "not text"),
        ("late", "late.csv", "no such file"),
        ("rule", [("a",)], "built in"),
        ("", [("a",)], "needs a name"),
        ("new", [], "nothing to tell"),
        ("new", pd.DataFrame([[1, 2]], columns=["a", "a"]), "Two columns"),
        ("new", [{"x": float("inf")}], "not a number"),
        ("watched", [("a", "b")], "a fact has 1"),
    ],
)
def test_facts_that_do_not_fit_are_refused_whole(kb, relation, facts, message):
    before = contents(kb)
    with pytest.raises(rw.Error, match=message):
        kb.insert(relation, facts)
    assert contents(kb) == before


def test_a_relation_taken_from_facts_widens_and_a_declared_one_does_not(kb):
    kb.insert("paid", [{"amount": 1, "note": None}])
    kb.insert("paid", [(2.5, 7), (None, None)])
    assert typed(kb.rows("paid")) == typed([(1.0, None), (2.5, 7), (None, None)])
    with pytest.raises(rw.Error, match="whole number"):
        kb.insert("late", [("a", 2.5)])


def test_a_later_declaration_must_fit_the_facts(kb):
    kb.insert("paid", pd.DataFrame({"who": [7], "how": ["cash"]}))
    with pytest.raises(rw.Error, match='"cash" is not a value'):
        kb.add('relation paid(how: {"card"}, who: text).')
    kb.add('relation paid(how: {"card", "cash"}, who: text). paid("card", "x").')
    assert kb.rows("paid") == [("cash", "7"), ("card", "x")]
    kb.restore(1)
    assert kb.rows("paid") == [("cash", "7")]


def test_facts_stated_before_their_relation_is_stored_join_it(kb):
    kb.add('knows("a", "b").')
    kb.insert("knows", [{"who": "c", "whom": "d"}])
    assert kb.rows("knows") == [("a", "b"), ("c", "d")]


def test_replace_swaps_the_facts_in_one_step(kb):
    kb.insert("lift", [{"rule": "a", "lift": 1}])
    kb.insert("lift", [{"rule": "b", "lift": 1.5, "rows": 3}], replace=True)
    kb.insert("backs", [("x", "y")])
    kb.insert("backs", [("y", "z")], replace=True)
    assert kb.rows("lift") == [("b", 1.5, 3)]
    assert kb.rows("backs") == [("ann", "bob"), ("bob", "cy"), ("y", "z")]


def test_a_batch_of_decisions_is_stored_for_rules_to_read(kb):
    records = pd.DataFrame(
        {"customer": ["ann", "di", "ed"], "age": [40, 20, 5], "debt": 9.0, "home": ["own", "rent", "rent"]}
    )
    engine = rw.Engine(kb)
    kb.insert("decided", records[["customer"]].join(engine.decide_frame(records)))
    kb.add('declined(?c) if decided(customer: ?c, risk: "bad").')
    assert engine.query("find declined(?c).").c.tolist() == ["di"]


def test_retract(kb):
    kb.insert("backs", [("x", "cy"), ("x", "cy"), ("x", "y")])
    assert kb.retract("backs", [("x", "y"), ("no", "one")]) == 1
    assert kb.retract("backs", borrower="cy") == 3
    assert kb.rows("backs") == [("ann", "bob")]
    assert 'backs("bob", "cy")' not in str(kb.rulebook)
    kb.add("loose(1). loose(2).")
    assert kb.retract("loose", [(1,)]) == 1
    assert "loose(1)" not in str(kb.rulebook)
    for values, message in [({}, "Say which"), ({"borower": "x"}, 'Did you mean "borrower"')]:
        with pytest.raises(rw.Error, match=message):
            kb.retract("backs", **values)


def test_retracting_many_facts_at_once(kb):
    kb.insert("pairs", [(n % 2, str(n)) for n in range(200)] * 2)
    assert kb.retract("pairs", pd.DataFrame({"arg2": range(50, 500)})) == 300
    assert kb.rows("pairs") == [(n % 2, str(n)) for n in range(50)] * 2


def test_text_reads_the_same_in_a_large_batch_as_in_a_small_one(kb):
    cells = [("a",), (" a\t",), ("",), (None,), ("e\u0301",), ("\xa0b",), ("a\nb",), ("\x1cc",), ("NA",)]
    kb.insert("few", cells)
    kb.insert("many", cells * 200)
    assert kb.rows("many") == kb.rows("few") * 200


def test_a_copy_holds_everything_and_overwrites_nothing(kb, tmp_path):
    kb.copy_to(tmp_path / "copy.kb")
    assert contents(open_kb(tmp_path / "copy.kb")) == contents(kb)
    with pytest.raises(rw.Error, match="exists"):
        kb.copy_to(tmp_path / "copy.kb")


def test_remove(kb):
    with pytest.raises(rw.Error, match='"risk" is read by "offer"'):
        kb.remove("risk")
    kb.insert("spare", [(1,)])
    for name in ("offer", "watched", "backs", "spare"):
        kb.remove(name)
    assert list(kb.rulebook.decisions) == ["risk"]
    assert not {"backs", "spare"} & kb.relations.keys()
    assert {row[1] for row in kb.rows("rule")} == {"risk"}


def test_names_that_sqlite_would_confuse_or_that_are_ours(kb):
    names = [
        "Late",
        "LATE",
        "arcs",
        "rw_versions",
        "sqlite_master",
        "RULE",
        'x"; DROP TABLE late; --',
        "a'b\0",
        "rw",
        "RW",
    ]
    columns = ["id", "ID", "_fact", "rowid", "_source", 'a"b', "order", "\0"]
    for number, name in enumerate(names):
        kb.insert(name, [{column: number * 10 + position for position, column in enumerate(columns)}])
    with open_kb(kb.path) as again:
        for number, name in enumerate(names):
            assert again.facts(name).to_dict("records") == [{c: number * 10 + p for p, c in enumerate(columns)}]
    found = sql(kb.path, "SELECT relation, value FROM arcs WHERE attribute = 'ID'")
    assert sorted(found) == sorted((name, number * 10 + 1) for number, name in enumerate(names))
    with pytest.raises(rw.Error, match="built in"):
        kb.add("relation mentions(a: text).")


def test_a_wide_relation(kb):
    kb.insert("wide", [{f"c{n}": n for n in range(1100)}])
    assert sql(kb.path, "SELECT count(*), sum(value) FROM arcs WHERE relation = 'wide'") == [(1100, sum(range(1100)))]
    assert kb.retract("wide", [tuple(range(1100))]) == 1
    with pytest.raises(rw.Error, match="limit"):
        kb.insert("wider", [{f"c{n}": n for n in range(2500)}])


def test_search_the_arcs_view_and_the_graph_agree(kb):
    kb.insert("pays", [{"customer": "cy", "days": "40", "on": True}, {"customer": "di", "days": "x", "on": False}])
    assert set(kb.search(customer="cy").fact) == {"late/1", "pays/1"}
    assert set(kb.search(days=40.0).fact) == {"late/1"}
    assert kb.search(on=1).empty
    graph = kb.graph()
    assert nx.is_bipartite(graph)
    arcs = {(fact, graph.nodes[fact]["relation"], name, vertex[1]) for fact, vertex, name in graph.edges}
    assert {arc[:3] for arc in arcs} == {arc[:3] for arc in sql(kb.path, "SELECT * FROM arcs")}
    assert set(kb.search(customer="cy").itertuples(index=False, name=None)) <= arcs
    assert nx.has_path(kb.graph(["backs", "late"]).to_undirected(), ("text", "ann"), ("number", 40))


def test_the_arcs_view_searches_by_index(kb):
    plan = [
        row[-1]
        for row in sql(kb.path, "EXPLAIN QUERY PLAN SELECT * FROM arcs WHERE attribute = 'customer' AND value = 'cy'")
    ]
    assert any(step.startswith("SEARCH late USING") for step in plan)
    assert not any(step.startswith(("SCAN late", "SCAN backs")) for step in plan)


def test_sqlite_utils_can_read_and_add_facts(kb):
    import sqlite_utils

    stamp, database = kb.stamp, sqlite_utils.Database(kb.path)
    assert [row["name"] for row in database["rule"].rows][:2] == ["careless", "careful"]
    database["backs"].insert({"backer": "x", "borrower": "y"})
    database.close()
    assert kb.stamp != stamp
    assert kb.rows("backs")[-1] == ("x", "y")


def test_versions_are_listed_read_and_restored(kb):
    first = kb.rulebook
    kb.insert("backs", [("x", "y")])
    kb.add('decision risk first { otherwise "good". }')
    assert kb.version(1) == first != kb.rulebook
    assert kb.restore(1) == kb.rulebook == first
    assert [(each.number, each.hash == first.version) for each in kb.versions()] == [(1, True), (2, False), (3, True)]
    assert ("x", "y") in kb.rows("backs")
    assert ("careless", "debt") in kb.rows("mentions")
    for number in (0, 4, "1", True):
        with pytest.raises(rw.Error, match="1 to 3"):
            kb.version(number)


def test_undo_takes_back_every_kind_of_change_in_turn(kb, tmp_path):
    (tmp_path / "pays.csv").write_text("who,sum\na,1\n")
    (tmp_path / "more.rules").write_text('late("di", 3).')
    changes = [
        lambda: kb.insert("big", [(n, "x") for n in range(3000)]),
        lambda: kb.insert("big", [(0.5, "y")]),
        lambda: kb.load(tmp_path / "pays.csv"),
        lambda: kb.load(tmp_path / "pays.csv"),
        lambda: kb.load(tmp_path / "more.rules"),
        lambda: kb.add("relation pays(sum: number, who: text). decision other first { otherwise 1. }"),
        lambda: kb.declare("age", flexible=True),
        lambda: kb.retract("backs", backer="ann"),
        lambda: kb.insert("big", [{"z": 1}], replace=True),
        lambda: kb.remove("pays"),
        lambda: kb.restore(1),
    ]
    states = []
    for change in changes:
        states.append((contents(kb), kb.versions(), typed(sql(kb.path, "SELECT name, sql FROM sqlite_master"))))
        change()
    for state in reversed(states):
        assert kb.undo()
        assert (contents(kb), kb.versions(), typed(sql(kb.path, "SELECT name, sql FROM sqlite_master"))) == state


def test_undo_never_takes_back_what_another_writer_built_on(kb):
    with rw.KnowledgeBase(kb.path) as other:
        other.insert("backs", [("x", "y")])
    with pytest.raises(rw.Error, match="nothing to undo"):
        kb.undo()


def test_a_transaction_is_all_or_nothing_and_so_is_each_change_in_it(kb):
    before, stamp = contents(kb), kb.stamp
    with pytest.raises(sqlite3.OperationalError), kb.transaction():
        kb.insert("new", [(1,)])
        kb.add("attribute other: text.")
        sqlite3.connect(":memory:").execute("an error of the user's own")
    assert contents(kb) == before
    with kb.transaction():
        kb.insert("backs", [("x", "y")])
        with pytest.raises(rw.Error):
            kb.add("relation fine(a: text). relation backs(backer: integer, borrower: text).")
    assert "fine" not in kb.relations
    assert kb.count("backs") == 3
    assert kb.stamp != stamp
    assert kb.stamp == kb.stamp


def test_threads_share_one_knowledge_base(kb):
    with ThreadPoolExecutor(4) as pool:
        list(pool.map(lambda n: (kb.insert("backs", [(str(n), "y")]), kb.rows("backs")), range(20)))
    assert kb.count("backs") == 22


def test_a_closed_knowledge_base_says_so(kb):
    kb.close()
    assert kb.closed
    with pytest.raises(rw.Error, match="closed"):
        kb.rows("backs")


def test_a_named_index_is_stored_as_a_column(kb):
    kb.insert("decided", pd.DataFrame({"risk": ["bad"]}, index=pd.Index(["di"], name="customer")))
    kb.insert("late", pd.DataFrame({"days": [3]}, index=pd.Index(["di"], name="Customer")))
    kb.insert("late", pd.DataFrame({"customer": ["ed"]}, index=pd.Index([7], name="row")))
    assert kb.rows("decided") == [("di", "bad")]
    assert kb.rows("late")[1:] == [("di", 3), ("ed", None)]


def test_rows_put_into_a_derived_relation_keep_its_attribute_names(kb):
    with pytest.raises(rw.Error, match="A query finds them"):
        kb.facts("watched")
    kb.insert("watched", [("zed",)])
    assert "zed" in rw.Engine(kb).query("find watched(c: ?who).").who.tolist()


def test_whole_numbers_with_a_gap_stay_whole_and_join_in_sparql(kb):
    kb.insert("loan", pd.DataFrame({"id": [1, 2]}))
    kb.insert("paid", pd.DataFrame({"id": [2, None]}))
    text = "SELECT ?id { [] a rel:loan ; attr:id ?id . [] a rel:paid ; attr:id ?id }"
    assert rw.Engine(kb).sparql(text).id.tolist() == [2]


def test_a_file_name_given_as_rule_text_points_to_load(kb):
    with pytest.raises(rw.Error, match="use load"):
        kb.add("loans.rules")


@pytest.mark.parametrize("first", ["x", 1.5, 1])
def test_the_arcs_view_keeps_each_type_past_one_group_of_columns(kb, first):
    kept = {"code": "007", "n": 5, "f": 2.0}
    kb.insert("a", [{f"c{number}": first for number in range(205)} | kept])
    joined = "SELECT b.attribute, b.value FROM arcs a JOIN arcs b USING (fact) WHERE a.attribute = 'c0'"
    assert typed(arc for arc in sql(kb.path, joined) if arc[0] in kept) == typed(kept.items())


def test_a_row_that_is_left_out_of_an_inserted_file_is_told(kb, tmp_path):
    (tmp_path / "a.csv").write_text("who,sum\nann,1\nbob,2\ncy,4\nTotal,7\n")
    with pytest.warns(UserWarning, match="(?i)total"):
        assert kb.insert("pays", tmp_path / "a.csv") == 3
