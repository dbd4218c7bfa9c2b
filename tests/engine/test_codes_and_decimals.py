"""Special codes, decimal answers and division by zero, as a user meets them."""

import sqlite3
from contextlib import closing
from fractions import Fraction
from itertools import pairwise

import pandas as pd
import pytest

import rulewright as rw

BUREAU = """
attribute searches: integer from 0 codes (-7: "no credit file", -8).
attribute debt: number from 0.
attribute income: number from 0.
score card { 0.1. -0.5 * searches. -3 if searches = -7. -2 * debt / income. }
decision scored first { if card >= -1 then "approve". otherwise "decline". }
decision tested first { few: if searches <= 1 then "approve". otherwise "refer". }
decision dti first { if debt / income > 0.45 then "decline". otherwise "approve". }
"""
RECORD = {"searches": 0, "debt": 0, "income": 100}


@pytest.fixture(scope="module")
def engine():
    return rw.Engine(rw.parse(BUREAU))


def test_a_code_is_told_in_its_words(engine):
    record = RECORD | {"searches": -7}
    result = engine.decide(record)
    assert (result["tested"], result.scores["card"]) == ("refer", -2.9)
    assert 'searches = -7 ("no credit file")' in result.explain()
    assert "no credit file" in str(engine.why("tested", record))
    for decision in ("scored", "tested"):
        assert engine.reasons(record, decision)[0].text == 'searches is "no credit file"'
    assert engine.reasons(RECORD | {"searches": -8}, "tested")[0].text == "searches is recorded as special code -8"


@pytest.mark.parametrize(("debt", "outcome"), [(50_000, "decline"), (0, "approve")])
def test_debt_with_no_income_is_beyond_every_threshold(engine, debt, outcome):
    record = RECORD | {"debt": debt, "income": 0}
    result = engine.decide(record)
    assert result["dti"] == result["scored"] == outcome
    assert ("debt / income = infinity" in result.explain()) == bool(debt)
    assert list(engine.decide_frame(pd.DataFrame([record]), scores=True).filter(like="card")) == ["card"]
    if debt:
        assert engine.reasons(record, "scored")[0].attributes in (("debt",), ("income",))


def test_a_score_that_multiplies_shows_what_a_calculator_does():
    rules = "attribute x: number. score s { 0.1 * x. 0.7. } decision d { if s > 1 then 1. otherwise 0. }"
    engine, given, by_hand = rw.Engine(rw.parse(rules)), [1, 2, -7, 0.3], [0.8, 0.9, 0, 0.73]
    assert [engine.decide({"x": x}).scores["s"] for x in given] == by_hand
    assert [engine.decide({"x": x}).to_dict()["scores"]["s"] for x in given] == by_hand
    assert engine.decide_frame(pd.DataFrame({"x": given}), scores=True)["s"].tolist() == by_hand
    with closing(sqlite3.connect(":memory:")) as database:
        database.execute("CREATE TABLE t (x REAL)")
        database.executemany("INSERT INTO t VALUES (?)", zip(given))
        query = f"SELECT s FROM ({engine.to_sql(dialect='sqlite', table='t')})"
        assert [score for (score,) in database.execute(query)] == by_hand


def nested_in_tests(depth):
    """A conditional that gives x, and has this many others within its test."""
    value = "x"
    for _ in range(depth + 1):
        value = f"(if {value} + 0.1 > 5 then 1e18 - x else x - 0)"
    return value


HUGE_BOUNDS = ["clip(x, 0, 1e18)", "clip(x - 1e18, 3, 500)", "min(1e18 - x, x)", "max(x - 1e18, x - 0, 1)"]
HUGE_BOUNDS += ["coalesce(x, 1e18 - x)", "coalesce(sqrt(0 - x), x - 0, 1e18 - x)"]
HUGE_BOUNDS += [f"min(x, {'1e18 - x, ' * 20}9)", f"max(x, {'x - 1e18, ' * 20}1)", f"clip(x, 0, 1e18{' - x' * 120})"]


@pytest.mark.parametrize("value", [*map(nested_in_tests, (0, 1, 2, 11)), *HUGE_BOUNDS], ids=len)
def test_a_huge_value_that_is_not_taken_blurs_nothing(value):
    rules = f"attribute x: number. let total = {value} + 0.5. let above = {value} + 0.5 > 2."
    engine = rw.Engine(rw.parse(rules))
    assert dict(engine.decide({"x": 3})) == {"total": 3.5, "above": True}
    assert engine.decide_frame(pd.DataFrame({"x": [3]})).iloc[0, :2].tolist() == [3.5, True]


@pytest.mark.parametrize(
    "value", ["coalesce(sqrt(0 - x), {}, 1)", f"min({{}}, {'x + 1, ' * 20}9)", f"max({{}}{', 0 - x' * 20})"]
)
def test_a_value_that_is_taken_keeps_its_tolerance(value):
    value = value.format("x - 1000")
    engine = rw.Engine(rw.parse(f"attribute x: number. let same = {value} = 0.1. let shown = {value}."))
    assert dict(engine.decide({"x": 1000.1})) == {"same": True, "shown": 0.1}
    assert engine.query(f"find ?_x = 1000.1 and ?y = {value.replace(' x', ' ?_x').replace('(x', '(?_x')}.").y[0] == 0.1


def test_the_least_of_a_huge_or_an_infinite_value_and_another():
    engine = rw.Engine(
        rw.parse("""
        attribute x: number.
        let above = max(1 / x - 0.1, 2) > 5.
        let least = min(1 / x - 0.1, 0.3 - 0.1).
        limit_and_request(1e18, 3).
        granted(?c) if limit_and_request(?a, ?b) and ?c = min(?a - ?b, ?b) + 0.5.
        """)
    )
    assert dict(engine.decide({"x": 0})) == {"above": True, "least": 0.2}
    assert engine.query("find granted(?c).")["c"].tolist() == [3.5]


def test_explanations_show_no_dust():
    rules = "attribute a: number. score s { a. -0.1. -0.2. } decision d first { if a - 0.1 - 0.2 = s then 1. }"
    text = rw.Engine(rw.parse(rules)).decide({"a": 0.3}).explain()
    assert "s = 0, so a - 0.1 - 0.2 = 0]" in text


@pytest.mark.parametrize(
    ("test", "a", "b"),
    [
        ("a + 1 - b != 0", 4 * 10**14, 4 * 10**14),
        ("a + b - b = a", 2**53 - 1, 2**53 - 2),
        ("a * b * 3 = 3 * b * a", 3**33, 7**18),
        ("a / b = 0.35", 7, 20),
    ],
)
def test_whole_numbers_stay_exact(test, a, b):
    assert rw.Engine(rw.parse("attribute a: integer. attribute b: integer.")).holds(test, {"a": a, "b": b})


def test_a_knock_out_does_not_blur_other_records():
    rules = """attribute x: number. score s { 1. -1. x. -1e12 if x > 5. }
        decision d first { if s > 0 then "above". otherwise "not". }"""
    assert rw.Engine(rw.parse(rules)).decide({"x": 1e-9})["d"] == "above"


def test_simplify_keeps_codes_apart_from_amounts():
    rules = 'attribute x: integer codes (-7). decision d first { if x < 5 then "a". if x >= 5 then "b". otherwise "c".}'
    assert rw.Engine(rw.simplify(rw.parse(rules))).decide({"x": -7})["d"] == "c"


def test_a_part_keeps_the_relations_that_it_reads():
    rules = 'attribute c: text. v("a"). u("b"). w(?x) if v(?x). decision d first { if w(c) then 1. otherwise 0. }'
    part = rw.parse(rules).part("d")
    assert rw.Engine(part).decide({"c": "a"})["d"] == 1
    assert "u(" not in str(part)


def test_a_record_finds_its_keys_as_a_table_finds_its_columns(engine):
    assert engine.decide({"Searches": 0}, "tested")["tested"] == "approve"


def test_true_is_not_one():
    engine = rw.Engine(rw.parse("r(1). r(false). decision d first { otherwise 0. }"))
    assert (engine.holds("r(1)", {}), engine.holds("r(true)", {})) == (True, False)


@pytest.mark.parametrize("points", ["0: 0.1, 10: 0.3", "300: 0.189, 350: 0.12, 370: 0.035", "-0.5: 19.99, 7.5: -4"])
def test_a_point_on_a_line_is_what_a_calculator_gives(points):
    knots = [tuple(map(Fraction, point.split(":"))) for point in points.split(",")]
    exact = {
        x1 + (x2 - x1) * Fraction(step, 40): y1 + (y2 - y1) * Fraction(step, 40)
        for (x1, y1), (x2, y2) in pairwise(knots)
        for step in range(41)
    }
    rules = f"attribute x: number. attribute y: number. let rate = interpolate(x, {points}). let is_equal = rate = y."
    engine = rw.Engine(rw.parse(rules))
    frame = pd.DataFrame({"x": map(float, exact), "y": map(float, exact.values())})
    with closing(sqlite3.connect(":memory:")) as database:
        frame.to_sql("given", database, index=False)
        in_sql = pd.read_sql(engine.to_sql(dialect="sqlite", table="given"), database).sort_values("x")
    one_by_one = pd.DataFrame(dict(engine.decide(record)) for record in frame.to_dict("records"))
    for answers in (one_by_one, engine.decide_frame(frame), in_sql):
        assert answers["rate"].tolist() == frame["y"].tolist()
        assert answers["is_equal"].all()


def test_a_model_s_own_line_is_the_same_for_a_record_and_a_frame():
    engine = rw.Engine(rw.parse(f"attribute x: number optional. let y = interpolate(x, 0: {1 / 3}, 7: {1 / 7}, 9: 1)."))
    frame = pd.DataFrame({"x": [at / 10 for at in range(-5, 96)] + [None]})
    *answers, gap = engine.decide_frame(frame)["y"]
    assert answers == [engine.decide({"x": x})["y"] for x in frame["x"][:-1]] and pd.isna(gap)


def test_a_logistic_line_leaves_the_rest_of_a_score_decimal():
    rules = "attribute x: number. score s { logistic(x) if x > 5. x. 0.2. } let is_over = s > 0.3."
    engine = rw.Engine(rw.parse(rules))
    assert dict(engine.decide({"x": 0.1})) == {"s": 0.3, "is_over": False}
    assert engine.decide_frame(pd.DataFrame({"x": [0.1, 0.11]}))["is_over"].tolist() == [False, True]
