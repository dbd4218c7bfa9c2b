"""Aggregates inside recursion, against networkx, clingo and linear algebra."""

import random

import networkx as nx
import numpy as np
import pytest

import rulewright as rw
from rulewright.engine.chaining import limits
from rulewright.engine.chaining.query import query_rows
from tests.engine.chaining.programs import Program

SHORTEST = """
hop(?y, ?d) if road(0, ?y, ?d).
hop(?y, ?e + ?w) if best(?x, ?e) and road(?x, ?y, ?w).
best(?y, ?m) if ?m = min(?d for hop(?y, ?d)).
"""
ALL_PAIRS = """
best(?x, ?y, ?m) if ?m = min(?d for road(?x, ?y, ?d) or (best(?x, ?z, ?e) and {step} and ?d = ?e + ?w)).
"""
CONTROL = """
through(?x, ?x, ?y, ?s) if owns(?x, ?y, ?s).
through(?x, ?z, ?y, ?s) if controls(?x, ?z) and owns(?z, ?y, ?s).
controls(?x, ?y) if ?total = sum(?s for through(?x, ?z, ?y, ?s)) and ?total > 50.
"""
CONTROL_BY_HOLDING = CONTROL.replace("controls(?x, ?y) if", "holds(?x, ?y, ?total) if").replace(
    " and ?total > 50.", ". controls(?x, ?y) if holds(?x, ?y, ?t) and ?t > 50."
)
CONTROL_ASP = """
through(X,X,Y,S) :- owns(X,Y,S). through(X,Z,Y,S) :- controls(X,Z), owns(Z,Y,S).
controls(X,Y) :- through(X,_,Y,_), #sum{S,Z : through(X,Z,Y,S)} > 50.
"""
SHARES = """
via(?x, "direct", ?y, ?s) if owns(?x, ?y, ?s).
via(?x, ?z, ?y, ?s * ?t) if holds(?x, ?z, ?s) and owns(?z, ?y, ?t).
holds(?x, ?y, ?all) if ?all = sum(?s for via(?x, ?_, ?y, ?s)).
"""


def on(name, rows, rules):
    kb = rw.KnowledgeBase()
    kb.insert(name, [dict(zip("abc", row)) for row in rows])
    kb.add(rules)
    return rw.Engine(kb)


def ask(engine, text):
    return query_rows(engine.kb, text)[1]


def roads(seed):
    rng = random.Random(seed)
    return sorted({(0, 1, 5), *((rng.randrange(9), rng.randrange(9), rng.randrange(9)) for _ in range(22))})


def lengths(rows, start):
    graph = nx.MultiDiGraph()
    graph.add_weighted_edges_from([*rows, *(("start", b, w) for a, b, w in rows if a == start)])
    found = nx.single_source_dijkstra_path_length(graph, "start") if "start" in graph else {}
    return sorted((node, length) for node, length in found.items() if node != "start")


def holdings(seed):
    rng, rows = random.Random(seed), []
    for firm in range(8):
        shares = rng.choice([(60, 20), (30, 30, 30), (26, 26, 40), (51, 49)])
        rows += [(owner, firm, share) for owner, share in zip(rng.sample(range(8), 3), shares) if owner != firm]
    return rows


@pytest.mark.parametrize("seed", range(4))
def test_shortest_paths_agree_with_dijkstra(route, seed):
    rows = roads(seed)
    engine = on("road", rows, SHORTEST)
    best = lengths(rows, 0)
    assert ask(engine, "best(?y, ?d)") == best
    steps = {(b, w) for a, b, w in rows if a == 0} | {(b, d + w) for x, d in best for a, b, w in rows if a == x}
    assert ask(engine, "hop(?y, ?d)") == sorted(steps)  # Nothing is left of lengths that were bettered.
    engine.kb.retract("road", [rows.pop()])
    assert ask(engine, "best(?y, ?d)") == lengths(rows, 0)
    for step in ("road(?z, ?y, ?w)", "best(?z, ?y, ?w)"):
        engine = on("road", rows, ALL_PAIRS.format(step=step))
        assert ask(engine, "best(3, ?y, ?d)") == lengths(rows, 3)
        assert ask(engine, "best(?x, ?y, ?d)") == [(x, *each) for x in range(9) for each in lengths(rows, x)]


@pytest.mark.parametrize("test", ["", " and ?e < ?w * 3", " and not road(?y, ?y, ?_)"])
def test_dropping_offers_early_keeps_the_shortest_fractional_paths(test, monkeypatch):
    rng = random.Random(0)
    rows = [(rng.randrange(400), rng.randrange(400), rng.randrange(1, 12) / 4) for _ in range(4000)]
    rules = SHORTEST.replace("road(?x, ?y, ?w).", f"road(?x, ?y, ?w){test}.")
    found = ask(on("road", rows, rules), "find best(?y, ?d).")
    assert test or found == lengths(rows, 0)
    monkeypatch.setattr("rulewright.engine.chaining.totals._offering", lambda *_: ())
    assert found == ask(on("road", rows, rules), "find best(?y, ?d).")


def test_a_constant_does_not_pay_for_all_pairs():
    engine = on("road", [(at, at + 1, 2) for at in range(300)], ALL_PAIRS.format(step="road(?z, ?y, ?w)"))
    assert engine.query("best(0, 300, ?d)", max_facts=2000)["d"].tolist() == [600]


@pytest.mark.parametrize("rules", [CONTROL, CONTROL_BY_HOLDING])
def test_company_control_agrees_with_clingo(route, rules):
    for seed in range(6):
        rows = holdings(seed)
        expected = Program("", CONTROL_ASP + "".join(f"owns{row}." for row in rows), {}).model().get("controls", ())
        engine = on("owns", rows, rules)
        assert ask(engine, "controls(2, ?y)") == sorted((y,) for x, y in expected if x == 2)
        assert ask(engine, "controls(?x, ?y)") == sorted(expected)
        for x, y in sorted(expected)[:3] if route == "tuples" else ():
            proof = engine.why(f"controls({x}, {y})")
            assert all(proof.walk())
            for total in (each for each in proof.walk() if each.kind == "aggregate"):
                assert sum(part.values["s"] for part in total.parts) == int(total.claim.rpartition("= ")[2])


@pytest.mark.parametrize("seed", range(2))
def test_shares_held_around_cycles_agree_with_the_matrix_inverse(seed):
    rows = [(a, b, share / 200) for a, b, share in holdings(seed)]
    direct = np.zeros((8, 8))
    for a, b, share in rows:
        direct[a, b] = share
    found = np.zeros((8, 8))
    for a, b, share in ask(on("owns", rows, SHARES), "holds(?x, ?y, ?s)"):
        found[a, b] = share
    assert found == pytest.approx(np.linalg.inv(np.eye(8) - direct) - np.eye(8), abs=1e-12)


def test_a_count_of_nothing_is_zero(route):
    engine = rw.Engine(
        rw.parse("""
        needs("a", 0). needs("b", 1). needs("c", 2). needs("d", 3).
        knows("b", "a"). knows("c", "a"). knows("c", "b"). knows("d", "c"). knows("d", "d"). knows("d", "a").
        comes(?x) if needs(?x, ?n) and count(knows(?x, ?y) and comes(?y)) >= ?n.
        part("bike", "wheel", 2). part("wheel", "spoke", 30). part("bike", "spoke", 1).
        price("bike", 100). price("wheel", 10). price("spoke", 1).
        cost(?p, ?own + sum(?n * ?c for part(?p, ?q, ?n) and cost(?q, ?c))) if price(?p, ?own).
        """)
    )
    assert ask(engine, "comes(?x)") == [("a",), ("b",), ("c",)]
    assert ask(engine, "cost(?p, ?c)") == [("bike", 181), ("spoke", 1), ("wheel", 40)]
    assert all(engine.why('comes("c")').walk()) and all(engine.why('cost("bike", 181)').walk())
    assert not engine.why('comes("d")')


def test_the_proof_of_a_shortest_path_is_the_path():
    engine = on("road", [(0, 1, 4), (1, 0, 4), (1, 2, 3), (2, 1, 0), (0, 2, 9)], SHORTEST)
    assert [each.claim for each in engine.why("best(2, ?d)").walk() if each.kind in ("stored", "aggregate")] == [
        "min(?d for hop(2, ?d)) = 7",
        "min(?d for hop(1, ?d)) = 4",
        "road(0, 1, 4)",
        "road(1, 2, 3)",
    ]


def test_a_proof_does_not_rest_on_what_it_proves():
    engine = on("owns", [("a", "b", 60), ("b", "c", 60), ("c", "b", 20)], CONTROL_BY_HOLDING)
    notes = {each.claim: each.note for each in engine.why('holds("a", "b", ?t)').walk()}
    assert (notes['holds("a", "b", 80)'], notes['holds("a", "b", 60)']) == ("", "so far")


@pytest.mark.parametrize(
    ("rules", "reason"),
    [
        ("p(?x, ?m) if ?m = mean(?v for p(?x, ?v)).", "a mean may rise or fall"),
        ("p(?x) if q(?x) and count(p(?_)) < 3.", "could hold at first and fail later"),
        ("p(?x) if q(?x) and count(p(?_)) = 3.", "could hold at first and fail later"),
        ("p(?x) if q(?x) and ?n = count(p(?_)) and q(?n).", "could hold at first and fail later"),
        ("p(?x) if q(?x) and ?n = count(p(?_)) and not q(?n).", 'under "not"'),
        ("p(?x, ?m) if ?m = min(0 - ?v for p(?x, ?v)).", "reads a value that rises"),
        ("p(?x, ?m) if ?m = max(1 / ?v for p(?x, ?v)).", "divides by"),
        ("p(?x, ?m) if ?m = min(?v for p(?x, ?v) and p(?x, 3)).", "cannot be matched"),
        ("p(?x, ?m) if ?m = min(?v for p(?x, ?v)). p(?x, ?m) if ?m = max(?v for p(?x, ?v)).", "rises|falls"),
        ("p(?x) if q(?x) and ?n = count(p(?_)) and (?n > 2 or ?n < ?x).", "could hold at first and fail later"),
        ("p(?x, ?m) if ?m = min(abs(?v) for p(?x, ?v)).", "may rise or fall is applied"),
        ("p(?x, ?m) if ?m = min(?v - ?w for p(?x, ?v) and p(?_, ?w)).", "one part of this rises"),
        ("p(?x, ?m) if ?m = max(?n for q(?x) and ?n = count(p(?_, ?_))).", "inside another aggregate"),
        (SHARES.replace("?x, ?z, ?y,", "?x, 0, ?y,"), r"Keep them apart with \?z"),
    ],
)
def test_what_is_not_monotone_is_refused_with_the_reason(rules, reason):
    with pytest.raises(rw.RuleError, match=f"not monotone: .*({reason})"):
        rw.parse(rules)


def test_a_total_that_only_tests_its_group_and_an_or_of_limits(route):
    rules = """seat(1). seat(2). seat(3). seat(5). taken(1).
    taken(?x) if seat(?x) and ?n = count(taken(?y) and ?y < ?x) and (?n >= ?x - 1 or ?n > 100)."""
    assert ask(rw.Engine(rw.parse(rules)), "find taken(?x).") == [(1,), (2,), (3,)]


def test_amounts_that_break_monotony_are_refused():
    with pytest.raises(rw.RuleError, match="adds up -5"):
        on("owns", [(1, 2, 60), (2, 3, -5)], CONTROL).query("controls(?x, ?y)")
    with pytest.raises(rw.RuleError, match=r"(multiplies by|adds up) -0\.\d"):
        on("owns", [(1, 2, 0.5), (2, 3, -0.5)], SHARES).query("holds(?x, ?y, ?s)")


def test_a_cycle_of_negative_length_is_stopped(monkeypatch):
    monkeypatch.setattr(limits, "MAX_ROUNDS", 500)
    assert ask(on("road", [(0, 1, 5), (1, 2, -3), (0, 2, 3)], SHORTEST), "best(2, ?d)") == [(2,)]
    with pytest.raises(rw.LimitError, match="negative length"):
        on("road", [(0, 1, 1), (1, 0, -2)], SHORTEST).query("best(?y, ?d)")


def test_the_reference_programs(shared):
    folder = shared / "faults" / "reasoning"
    assert ask(rw.Engine(folder / "shortest_path.rules"), 'best("c", ?d)') == [(7,)]
    expected = [("a", "b"), ("a", "c"), ("a", "d"), ("c", "d")]
    assert ask(rw.Engine(folder / "company_control.rules"), "controls(?x, ?y)") == expected
