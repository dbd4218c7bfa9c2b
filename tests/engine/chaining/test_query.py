import random
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from datetime import UTC, datetime, timedelta, timezone

import networkx as nx
import pandas as pd
import pytest

import rulewright as rw
from rulewright.engine.chaining import limits
from rulewright.engine.chaining.pipeline import Planner
from rulewright.engine.chaining.query import asking, derived, extensions
from rulewright.errors import DataError, LimitError, RuleError
from rulewright.records.text_columns import TEXT

BASE = "r(?x, ?y) if e(?x, ?y). "
CLOSURES = [
    BASE + "r(?x, ?z) if r(?x, ?y) and e(?y, ?z).",
    BASE + "r(?x, ?z) if e(?x, ?y) and r(?y, ?z).",
    BASE + "r(?x, ?z) if r(?x, ?y) and r(?y, ?z).",
    "r(?x, ?z) if e(?x, ?z) or (e(?x, ?y) and r(?y, ?z)).",
    BASE + "r(?x, ?z) if e(?x, ?y) and s(?y, ?z). s(?x, ?z) if e(?x, ?z) or (e(?x, ?y) and r(?y, ?z)).",
]


def engine_on(edges, rules):
    kb = rw.KnowledgeBase()
    kb.insert("e", pd.DataFrame(edges, columns=["a", "b"]))
    kb.add(rules)
    return rw.Engine(kb)


def test_the_reference_example(shared):
    engine = rw.Engine(shared / "examples" / "loans.rules")
    assert engine.query("find watched(?who).").to_dict("list") == {"who": ["c1", "c2", "c7"]}
    assert list(engine.query("find safe_guarantor(?who).")["who"]) == ["c4"]
    rules = 'find rule(name: ?r, decision: "risk", outcome: "good") and mentions(rule: ?r, attribute: "debt").'
    assert list(engine.query(rules)["r"]) == ["saver"]
    assert engine.sparql("SELECT (COUNT(?f) AS ?n) WHERE { ?f a rel:watched }")["n"][0] == 3


def test_a_batch_of_decisions_can_be_stored_and_read_by_rules(shared):
    engine = rw.Engine(shared / "examples" / "loans.rules")
    applicants = rw.read_table(shared / "examples" / "applicants.csv")
    engine.kb.insert("decided", applicants[["customer id"]].join(engine.decide_frame(applicants)))
    engine.kb.add('exposed(?g) if guarantees(?g, ?b) and decided(`customer id`: ?b, offer: "approve").')
    assert list(engine.query("find exposed(?g).")["g"]) == ["c4"]


@pytest.mark.parametrize("rules", CLOSURES)
def test_a_constant_does_not_pay_for_the_closure(rules):
    engine = engine_on([(at, at + 1) for at in range(600)], rules + " start(3). far(?y) if r(0, ?y).")
    with pytest.raises(LimitError):
        engine.query("find r(?x, ?y).", max_facts=3000)
    counts = {"r(0, ?y)": 600, "r(?x, 600)": 600, "r(1, 599)": 1, "start(?x) and r(?x, ?y)": 597, "far(?y)": 600}
    counts |= {"?x = 5 and r(?x, ?y)": 595, "e(?y, ?_) and not r(10, ?y)": 11, "?n = count(r(2, ?_))": 1}
    assert {text: len(engine.query(text, max_facts=3000)) for text in counts} == counts


def test_a_constant_narrows_same_generation():
    rules = "g(?x, ?x) if e(?x, ?_). g(?x, ?y) if e(?x, ?a) and g(?a, ?b) and e(?y, ?b)."
    engine = engine_on([(child, child // 2) for child in range(1, 1024)], rules)
    assert list(engine.query("find g(700, ?y).", max_facts=3000)["y"]) == list(range(512, 1024))


@pytest.mark.parametrize("rules", CLOSURES[1::3])
def test_a_large_closure_agrees_with_networkx(rules):
    graph = nx.gnm_random_graph(700, 1400, seed=1, directed=True)
    found = engine_on(list(graph.edges), rules).query("find r(?x, ?y).")
    expected = {(x, z) for x, y in graph.edges for z in nx.descendants(graph, y) | {y}}
    assert len(found) == len(expected) > 200_000
    assert set(zip(found["x"].tolist(), found["y"].tolist())) == expected


def test_a_join_on_a_column_with_few_values_waits():
    kb = rw.KnowledgeBase()
    kb.insert("a", pd.DataFrame({"x": range(2000), "kind": 0}))
    kb.insert("b", pd.DataFrame({"y": range(2001), "kind": 0}))
    kb.insert("c", pd.DataFrame({"x": range(2002), "y": range(2002)}))
    with asking(kb, "find a(?x, ?k) and b(?y, ?k) and c(?x, ?y).") as (solver, question):
        assert [goal.relation for goal in Planner(solver).order(question.rule.body, set())] == ["a", "c", "b"]


PLAYERS = """
n(0). n(?i + 1) if n(?i) and ?i < 29. next(?i, ?i + 1) if n(?i) and ?i < 29. turn("a", "b"). turn("b", "a").
at(0, 0, "a"). at(?x, ?y, ?p) if step(?_, ?_, ?x, ?y, ?p).
move(?x, ?y, ?p, ?u, ?y) if at(?x, ?y, ?p) and next(?x, ?u).
move(?x, ?y, ?p, ?x, ?v) if at(?x, ?y, ?p) and next(?y, ?v).
step(?x, ?y, ?u, ?v, ?q) if at(?x, ?y, ?p) and turn(?p, ?q) and move(?x, ?y, ?p, ?u, ?v).
"""
TAKEUCHI = """
n(0). n(?x + 1) if n(?x) and ?x < 12.
f(?a, ?b, ?c, ?b, 0) if n(?a) and n(?b) and n(?c) and ?a <= ?b.
f(?a, ?b, ?c, ?r, ?k + 1) if ?b < ?a and f(?a - 1, ?b, ?c, ?u, ?_) and f(?b - 1, ?c, ?a, ?v, ?_)
  and f(?c - 1, ?a, ?b, ?w, ?_) and f(?u, ?v, ?w, ?r, ?k).
"""


def work(kb, text):
    """A query's answers, and the rows that its joins made."""
    with asking(kb, text) as (solver, question):
        found = solver.answers(question.rule, question.signature)
        return [tuple(solver.values.listed[each] for each in row) for row in found.rows], solver.limits.work


@pytest.mark.parametrize(
    ("rules", "whole", "part", "is_in_part"),
    [
        (PLAYERS, "at(?x, ?y, ?p)", "n(?x) and n(?y) and ?x > 19 and at(?x, ?y, ?p)", lambda row: row[0] > 19),
        (
            TAKEUCHI,
            "f(?a, ?b, ?c, ?r, ?k)",
            "?a = 5 and ?b = 2 and f(?a, ?b, ?c, ?r, ?k)",
            lambda row: row[:2] == (5, 2),
        ),
    ],
)
def test_a_part_costs_about_as_much_as_the_whole_at_most(rules, whole, part, is_in_part):
    (everything, most), (some, spent) = (work(rw.Engine(rw.parse(rules)).kb, text) for text in (whole, part))
    assert some and sorted(some) == sorted(filter(is_in_part, everything))
    assert spent < 1.5 * most + 100_000


def test_the_reference_parts(shared):
    folder = shared / "faults" / "reasoning"
    assert len(rw.Engine(folder / "part_of_a_relation.rules").query("goal(?x, ?y, ?p) and at(?x, ?y, ?p)")) == 3000
    assert rw.Engine(folder / "false_runaway.rules").query("f(5, 2, 6, ?r, ?k)").to_numpy().tolist() == [[6, 1]]


def test_a_count_does_not_build_what_it_counts():
    kb = engine_on([(at, 0) for at in range(1, 100_001)] + [(0, at) for at in range(1, 100_001)], "").kb
    found, spent = work(kb, "find ?n = count(e(?a, ?b) and e(?b, ?c) and e(?c, ?d)).")
    assert found == [(2 * 10**10,)] and spent < 10**6


def test_a_cyclic_join_does_not_build_its_pairs():
    graph = nx.barabasi_albert_graph(300, 3, seed=0)
    graph.add_edges_from((150, other) for other in range(-3000, 3000) if other != 150)
    kb = engine_on([sorted(edge) for edge in graph.edges], "").kb
    found, spent = work(kb, "find e(?a, ?b) and e(?b, ?c) and e(?a, ?c).")
    triangles = {(a, b, c) for a, b in map(sorted, graph.edges) for c in nx.common_neighbors(graph, a, b) if c > b}
    assert set(found) == triangles and spent < 10**6


def test_computed_values_and_wide_facts_have_limits(monkeypatch):
    monkeypatch.setattr(limits, "MAX_VALUES", 1000)
    monkeypatch.setattr(limits, "MAX_FACTS", 30_000)
    engine = engine_on([(at, at * at) for at in range(150)], "")
    with pytest.raises(LimitError, match="1,000 computed values"):
        engine.query("e(?a, ?_) and e(?_, ?b) and ?c = ?a + ?b / 7")
    with pytest.raises(LimitError, match="20,000 derived facts"):
        engine.query("e(?a, ?b) and e(?c, ?d) and ?e = ?a and ?f = ?b")


def test_only_what_is_needed_is_derived():
    engine = rw.Engine(rw.parse("n(0). n(?x + 1) if n(?x). m(1). waiting(?x) if absent(?x)."))
    assert len(engine.query("find m(?x).")) == 1
    with pytest.raises(RuleError, match='no relation "absent"'):
        engine.query("find waiting(?x).")


@pytest.mark.parametrize(
    ("rule", "message"),
    [
        ("n(?x + 1) if n(?x).", "500 rounds"),
        ("n(?x + ?y) if n(?x) and n(?y).", "600 facts"),
        ("n(?x * 1e100) if n(?x).", "too large"),
    ],
)
def test_a_runaway_names_its_rule_and_leaves_the_engine_working(monkeypatch, rule, message):
    monkeypatch.setattr(limits, "MAX_ROUNDS", 500)
    monkeypatch.setattr(limits, "MAX_COMPUTED", 600)
    engine = rw.Engine(rw.parse(f"one(1). n(?x) if one(?x). {rule}"))
    with pytest.raises(LimitError, match=message) as caught:
        engine.query("find n(?x).")
    assert str(caught.value).endswith(str(rw.parse(rule)).strip())
    assert len(engine.query("find one(?x).")) == 1


def test_a_given_limit_replaces_the_usual_ones(monkeypatch):
    monkeypatch.setattr(limits, "MAX_ROUNDS", 50)
    engine = rw.Engine(rw.parse("n(1). n(?x + 1) if n(?x) and ?x < 200."))
    assert len(engine.query("find n(?x).", max_facts=200)) == 200
    with pytest.raises(LimitError, match="199 derived facts"):
        engine.query("find n(?x).", max_facts=199)
    steps = engine_on([(at, at + 1) for at in range(200)], "d(0, 0). d(?y, ?n + 1) if d(?x, ?n) and e(?x, ?y).")
    assert len(steps.query("find d(?x, ?n).")) == 201


def test_a_long_chain_of_relations():
    rules = "p0(1). " + " ".join(f"p{at + 1}(?x) if p{at}(?x) and p{at}(?y) and ?y <= ?x." for at in range(400))
    assert len(rw.Engine(rw.parse(rules)).query("find p400(1).")) == 1


def test_columns_are_typed():
    kb = rw.KnowledgeBase()
    kb.add("relation t(i: integer optional, n: number, s: text optional, b: boolean, d: date).")
    kb.add('t(1, 2, "x", true, 2024-01-02). t(n: 3, b: false, d: 2024-01-03).')
    engine, every = rw.Engine(kb), "find t(?i, ?n, ?s, ?b, ?d)"
    assert list(engine.query(every).dtypes) == ["Int64", "float64", TEXT, "bool", "object"]
    assert list(engine.query(every + " and ?n > 9").dtypes) == ["int64", "float64", TEXT, "bool", "object"]
    assert (len(engine.query("t(n: 3)")), len(engine.query("t(n: 4)"))) == (1, 0)


def test_queries_see_the_latest_change_even_from_another_writer(tmp_path):
    with rw.KnowledgeBase(tmp_path / "a.kb") as kb, rw.KnowledgeBase(tmp_path / "a.kb") as other:
        kb.insert("e", [{"a": 1, "b": 2}])
        kb.add(CLOSURES[0])
        engine = rw.Engine(kb)
        assert len(engine.query("r(?x, ?y)")) == 1
        other.insert("e", [(2, 3)])
        assert len(engine.query("r(?x, ?y)")) == 3
        kb.retract("e", a=1)
        assert derived(engine.kb)["r"].to_dict("list") == {"x": [2], "y": [3]}
        assert extensions(engine.rulebook, kb, ["r"]) == {"r": (("x", "y"), [(2, 3)])}


def test_look_ups_in_a_large_table_agree_before_and_after_it_is_read_whole():
    engine = engine_on([(at % 3000, str(at)) for at in range(12_000)], "")
    for key in range(12):
        assert set(engine.query(f"find e({key}.0, ?b).")["b"]) == {str(key + 3000 * n) for n in range(4)}


def test_rules_and_facts_may_add_to_an_inserted_table(tmp_path):
    with rw.KnowledgeBase(tmp_path / "a.kb") as kb:
        kb.insert("e", [{"a": 1, "b": 2}])
        kb.add("e(2, 3). e(?x, ?z) if e(a: ?x, b: ?y) and e(?y, ?z).")
        with pytest.raises(RuleError, match='no argument "other"'):
            kb.add("p(?x) if e(other: ?x).")
    engine = rw.Engine(tmp_path / "a.kb")
    assert list(engine.query("find e(a: 1, b: ?b).")["b"]) == [2, 3]
    assert [each.kind for each in engine.why("e(1, 3)").walk()] == ["derived", "stored", "stored"]


def test_threads_share_an_engine():
    engine = engine_on([(at, at + 1) for at in range(50)], CLOSURES[0])
    with ThreadPoolExecutor(4) as pool:
        counts = pool.map(lambda at: len(engine.query(f"r({at}, ?y) and ?z = ?y + 0.{at}")), range(50))
    assert list(counts) == list(range(50, 0, -1))


def test_derived_facts_are_held_to_a_declaration():
    engine = rw.Engine(rw.parse("relation p(x: integer from 0 to 5). q(3). p(?x * 2) if q(?x)."))
    with pytest.raises(RuleError, match="6 is outside the range"):
        engine.query("find p(?x).")


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("find rr(?x, ?y).", 'Did you mean "r"'),
        ("find r(?x, ?y) and", "ends too soon"),
        ("find r(?x, ?_) or r(?_, ?y).", "unsafe"),
        ('find r("1", ?y).', "is a number"),
        ("find r(?x, ?y). find r(?x, ?y).", 'one "find"'),
        ("e(5, 6). find r(?x, ?y).", "stores nothing"),
        ("SELECT * { ?s ?p ?o }", "SPARQL"),
        ("", "such as"),
        (None, "not NoneType"),
    ],
)
def test_a_bad_query_gets_a_clear_error(text, message):
    with pytest.raises(rw.Error, match=message):
        engine_on([(1, 2)], CLOSURES[0]).query(text)


@pytest.mark.parametrize("limit", [0, -1, 1.5, "9", True])
def test_a_limit_that_makes_no_sense(limit):
    with pytest.raises(DataError, match="max_facts"):
        rw.Engine(rw.parse("p(1).")).query("find p(?x).", max_facts=limit)


def test_small_work_loads_no_heavy_library():
    script = f"""
import sys, rulewright as rw
rules = 'attribute n: integer. decision d {{ if r(1, n) then 1. }} e(1, 2). e(2, 3). {CLOSURES[0]}'
engine = rw.Engine(rw.parse(rules))
assert engine.decide({{"n": 3}})["d"] == 1
assert not {{"numpy", "pandas", "numba", "networkx"}} & sys.modules.keys()
assert len(engine.query("find r(?x, ?y).")) == 3 and "numba" not in sys.modules
"""
    subprocess.run([sys.executable, "-c", script], check=True)


@pytest.mark.parametrize("test", ["?a = max(?a for loan(?_, ?a))", "?a > mean(2 * ?a for loan(?c, ?a))"])
def test_an_aggregate_that_is_grouped_by_its_own_amount_is_refused(test):
    engine = rw.Engine(rw.parse('loan("ann", 5). loan("ann", 9). loan("bob", 5).'))
    with pytest.raises(rw.RuleError, match="also stands outside"):
        engine.query(f"find loan(?c, ?a) and {test}.")
    assert engine.query("find loan(?c, ?a) and ?a = max(?b for loan(?_, ?b)).").values.tolist() == [["ann", 9]]
    assert engine.query("find ?total = ?a * count(loan(?_, ?a)).")["total"].tolist() == [9, 10]


@pytest.mark.parametrize("size", [40, 5000])
def test_a_table_s_timestamps_are_in_order_of_time(size):
    chance, start = random.Random(size), datetime(2026, 3, 2, tzinfo=UTC)
    times = [start + timedelta(seconds=7.5 * at) for at in range(size)]
    zones = [timezone(timedelta(hours=chance.randint(-11, 11))) for _ in times]
    texts = [time.astimezone(zone).isoformat(chance.choice("T ")) for time, zone in zip(times, zones)]
    with rw.KnowledgeBase() as kb:
        kb.insert("login", {"id": range(size), "at": texts})
        query = rw.Engine(kb).query
        assert query("find login(?id, ?at) order by ?at.")["id"].tolist() == list(range(size))
        ends = query("find ?first = min(?t for login(?_, ?t)) and ?last = max(?t for login(?_, ?t)).")
        assert ends.values.tolist() == [[texts[0], texts[-1]]]
        assert query("find login(9, ?_at) and login(?id, ?_t) and ?_t < ?_at.")["id"].tolist() == list(range(9))


def test_the_later_of_two_timestamps_never_loses_its_time():
    engine = rw.Engine(rw.parse("seen(2026-03-02T23:00:00-05:00, 2026-03-03T01:00:00Z)."))
    assert engine.query("find seen(?_a, ?_b) and ?h = hour(max(?_a, ?_b)).")["h"].tolist() == [23]
    with pytest.raises(rw.RuleError, match="would give only a date"):
        rw.parse("attribute paid: timestamp. attribute sent: timestamp. let last = max(paid, sent).")


def test_a_refused_aggregate_stops_only_what_needs_it():
    rules = """
        loan("ann", 5). top(?c) if loan(?c, ?a) and ?a = max(?a for loan(?_, ?a)). known(?c) if loan(?c, ?_).
        attribute c: text. decision is_known { if known(c) then true. } decision is_top { if top(c) then true. }
    """
    assert rw.Engine(rw.parse(rules), "is_known").decide({"c": "ann"})["is_known"] is True
    with pytest.raises(rw.RuleError, match="also stands outside"):
        rw.Engine(rw.parse(rules), "is_top")
