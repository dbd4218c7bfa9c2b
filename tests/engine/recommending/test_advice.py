import pickle
import random
from itertools import product

import pandas as pd
import pytest

import rulewright as rw
from rulewright.grammar import model as m
from tests import oracle

RULES = """
attribute age: integer.
attribute net: {"no", "yes"} flexible cost 30.
attribute addon: {"no", "yes"} flexible cost 5.
attribute fee: number flexible step 5 cost 1 per 1 bounds (from 20).
constraint if net = "no" then addon = "no".
action solo: change addon from "no" to "yes" then left from "yes" to "no" confidence 0.5 shift 0.4.
action both: change net to "yes", addon to "yes" then left from "yes" to "no" confidence 0.9.
action cut: if age < 30 change fee from [50, inf) to [0, 50) then left from "yes" to "no" confidence 0.6.
action free: change fee to [0, 10) then left from "yes" to "no".
action drop: change net from "yes" to "no" then left from "yes" to "no" confidence 0.1.
"""
ANN = {"age": 25, "net": "yes", "addon": "no", "fee": 72.5}


@pytest.fixture(scope="module")
def engine():
    return rw.Engine(rw.parse(RULES))


def test_advice_is_ranked_by_expected_gain_less_cost(engine):
    assert [(a.rule, a.changes, a.cost, a.gain, a.net) for a in engine.advise(ANN)] == [
        ("solo", {"addon": "yes"}, 5, 40, 35),
        ("cut", {"fee": 45}, 27.5, 60, 32.5),
        ("drop", {"net": "no"}, 30, 10, -20),
    ]
    assert [advice.rule for advice in engine.advise(ANN, gain=1000, count=2)] == ["cut", "solo"]
    assert str(engine.advise(ANN)[0]) == 'Change addon from "no" to "yes".'
    worded = rw.Engine(engine.rulebook.declare("fee", called="the fee", unit="EUR"))
    assert str(worded.advise(ANN | {"fee": 70.0}, gain=1000)[0]) == "Lower the fee from 70 to 45 EUR."


def test_advice_keeps_to_constraints(engine):
    assert [advice.rule for advice in engine.advise(ANN | {"net": "no", "age": 40})] == ["both"]
    assert [advice.rule for advice in engine.advise(ANN | {"addon": "yes"})] == ["cut"]


@pytest.mark.parametrize("age", [None, float("nan"), "young"])
def test_an_unusable_cell_passes_over_only_its_own_rules(engine, age):
    advised = engine.advise(ANN | {"age": age, "extra": 1})
    assert [advice.rule for advice in advised] == ["solo", "drop"] and "age" in advised.problem


def test_a_constraint_that_cannot_be_checked_holds_back_only_what_touches_it(engine):
    advised = engine.advise({"age": 25, "nett": "no", "addon": "no", "fee": 60})
    assert [advice.rule for advice in advised] == ["cut"] and advised.problem == "`net` is not in the record"


def test_changing_advice_does_not_change_the_next(engine):
    engine.advise(ANN)[0].changes.clear()
    assert pickle.loads(pickle.dumps(engine)).advise(ANN)[0].changes == engine.advise(ANN)[0].changes != {}


@pytest.mark.parametrize(
    ("declared", "old", "band", "new"),
    [
        ("number", 80, "[0, 70)", 69.99),
        ("number", 1, "[2.123456, 3)", 2.123456),
        ("integer", 80, "[0, 70)", 69),
        ("integer", 1, "[2.5, 9)", 3),
        ("number step 0.1", 0, "[0.25, 1)", 0.3),
        ("integer from 1 to 99 step 10", 80, "[0, 70)", 61),
        ("integer bounds (to 40)", 80, "[0, 70)", 40),
        ("integer only rises", 80, "[0, 70)", None),
        ("integer step 10", 1, "[12, 18)", None),
        ("{1, 5, 9}", 1, "[4, inf)", 5),
    ],
)
def test_a_move_into_a_band_ends_at_its_nearest_allowed_value(declared, old, band, new):
    rulebook = rw.parse(f'attribute x: {declared} flexible. action change x to {band} then y to "good".')
    assert [advice.changes["x"] for advice in rw.Engine(rulebook).advise({"x": old})] == [new] * (new is not None)


def test_conditions_and_constraints_may_read_sums_decisions_and_relations():
    engine = rw.Engine(
        rw.parse("""
        attribute id: text. attribute debt: number flexible step 10. attribute income: number.
        relation vip(id: text). vip("a").
        decision risk first { if debt > income then "bad". otherwise "good". }
        constraint risk = "good".
        action if vip(id) and debt - income < 5 change debt to [100, inf) then spend to "more".
        """)
    )
    assert engine.advise({"id": "a", "debt": 0, "income": 200})[0].changes == {"debt": 100}
    assert not engine.advise({"id": "a", "debt": 0, "income": 50}) + engine.advise(
        {"id": "b", "debt": 0, "income": 200}
    )


def test_a_rule_does_not_apply_where_its_effect_has_come_about():
    text = "attribute x: {0, 1} flexible. attribute y: {0, 1}. action change x to 1 then y from 0 to 1."
    engine = rw.Engine(rw.parse(text))
    assert [len(engine.advise({"x": 0} | y)) for y in ({}, {"y": 0}, {"y": 1})] == [1, 1, 0]


@pytest.mark.parametrize("seed", range(15))
def test_advice_matches_brute_force(seed):
    rng, names = random.Random(seed), "abcd"
    text = [f"attribute {name}: {{0, 1, 2}} {'flexible' * (name != 'd')} cost {rng.randint(1, 40)}." for name in names]
    for _ in range(3):
        one, two = rng.sample(names, 2)
        text.append(f"constraint if {one} = {rng.randrange(3)} then {two} + a != {rng.randrange(4)}.")
    for number in range(40):
        test, *changed = rng.sample(names, rng.randint(2, 3))
        sure = round(rng.random(), 3)
        olds = [rng.choice(["", "from 0"]) for _ in changed]
        moves = ", ".join(f"{name} {old} to {rng.randint(1, 2)}" for name, old in zip(changed, olds))
        text.append(f"action r{number}: if {test} != {rng.randrange(3)} change {moves} then y to 1 confidence {sure}.")
    rulebook = rw.parse("\n".join(text))
    engine, records = rw.Engine(rulebook), [dict(zip(names, values)) for values in product(range(3), repeat=4)]
    best = []
    for record in records:
        expected = {}
        for rule in rulebook.of(m.Action):
            after = record | {change.attribute: change.new for change in rule.changes}
            applies = all(c.attribute != "d" and c.old in (None, record[c.attribute]) for c in rule.changes)
            applies &= all(record[c.attribute] != c.new for c in rule.changes) and oracle.holds(
                rulebook, rule.when, record
            )
            if applies and all(
                oracle.holds(rulebook, m.Or((m.Not(c.when), c.then)), after) for c in rulebook.of(m.Claim)
            ):
                cost = sum(rulebook.attributes[change.attribute].cost for change in rule.changes)
                expected[rule.name] = pytest.approx(100 * rule.confidence - cost)
        advised = engine.advise(record)
        assert {advice.rule: advice.net for advice in advised} == expected
        assert [advice.net for advice in advised] == sorted((advice.net for advice in advised), reverse=True)
        best.append(advised[0].changes if advised else None)
    assert engine.advise(pd.DataFrame(records))["changes"].tolist() == best


def test_a_frame_keeps_its_index_and_names_its_problems(engine):
    frame = pd.DataFrame([ANN, ANN | {"net": "maybe", "fee": 30}, ANN], index=list("xyx"))
    best = engine.advise(frame)
    assert list(best.index) == list("xyx") and best["rule"].fillna("").tolist() == ["solo", "", "solo"]
    assert best["problem"].notna().tolist() == [False, True, False]
    assert engine.advise(frame, count=None)["rank"].fillna(0).tolist() == [1, 2, 3, 0, 1, 2, 3]
    assert list(engine.advise(frame.head(0))) == list(best)
    with pytest.raises(rw.Error, match='Did you mean "fees"'):
        engine.advise(frame.rename(columns={"fee": "fees"}))


@pytest.mark.parametrize("settings", [{"gain": 0}, {"gain": "a lot"}, {"count": 0}])
def test_a_senseless_setting_is_an_error(engine, settings):
    with pytest.raises(rw.Error, match="must be"):
        engine.advise(ANN, **settings)


def test_advice_follows_a_reload():
    with rw.KnowledgeBase() as kb:
        kb.add("attribute x: {0, 1} flexible.")
        engine = rw.Engine(kb)
        with pytest.raises(rw.Error, match="no action rule"):
            engine.advise({"x": 0})
        for count in 1, 2:
            kb.add(f"action change x to 1 then y to {count}.")
            engine.reload()
            assert len(engine.advise({"x": 0})) == count


def test_a_reload_brings_the_facts_that_a_constraint_reads():
    with rw.KnowledgeBase() as kb:
        kb.add("attribute id: text. attribute x: {0, 1} flexible. relation barred(id: text).")
        kb.add("constraint not barred(id). action change x to 1 then y to 1.")
        engine = rw.Engine(kb)
        assert engine.advise({"id": "a", "x": 0})
        kb.insert("barred", [("a",)])
        engine.reload()
        assert not engine.advise({"id": "a", "x": 0})
