"""The last digits of a card number count, whether it is held as a number or as text."""

import random
import sqlite3

import duckdb
import pandas as pd
import pytest

import rulewright as rw


@pytest.mark.parametrize("dividend", ["card", "number(digits)"])
def test_the_remainder_of_a_long_whole_number_is_exact(dividend):
    rules = f"attribute card: number. attribute digits: text. let left = remainder({dividend}, 10)."
    engine = rw.Engine(rw.parse(rules + "let passes = left = 0."))
    chance = random.Random(0)
    cards = [chance.randrange(4 * 10**15, 7 * 10**15) for _ in range(50)] + [-13, 1000000.1]
    expected = [card % 10 for card in cards[:-1]] + [0.1]
    frame = pd.DataFrame({"card": list(map(float, cards)), "digits": list(map(str, cards))})
    database = sqlite3.connect(":memory:")
    frame.to_sql("cards", database, index=False)
    one_by_one = pd.DataFrame([dict(engine.decide(record)) for record in frame.to_dict("records")])
    in_sql = pd.read_sql(engine.to_sql(dialect="sqlite", table="cards"), database)
    database.close()
    for found in (one_by_one, engine.decide_frame(frame), in_sql):
        assert found["left"].tolist() == expected
        assert found["passes"].tolist() == [left == 0 for left in expected]
    query = f'find ?card = 4111111111111111.0 and ?digits = "4111111111111111" and ?left = remainder({dividend}, 10).'
    assert engine.query(query.replace("(card", "(?card").replace("(digits", "(?digits"))["left"].tolist() == [1]


IBAN = "3214282912345698765432161182"  # the standard's example, as the digits that leave 1
LEFT = "remainder(number(t), 97)"
CHECK = f'if {LEFT} = 1 then "valid". otherwise "wrong".'
# Each gives `d`, with whether the long number reaches the call.
USES = {
    f"let d = {LEFT}.": True,
    "let d = remainder(number(t) * 98 + 97, 97).": True,
    f"score d {{ 1. {LEFT}. }}": True,
    f"score s {{ first {{ if {LEFT} = 1 then 5. }} }} decision d first {{ if s > 0 then 1. otherwise 0. }}": True,
    f"decision d first {{ {CHECK} }}": True,
    f"decision d first {{ if length(t) > 0 then {{ {CHECK} }} }}": True,
    f'decision d unique {{ if {LEFT} = 1 then "valid". if length(t) > 15 then "long". }}': True,
    f"decision d first {{ if length(t) > 0 then {LEFT}. }}": True,
    f'decision d first {{ if length(t) > 15 then "long". {CHECK} }}': False,
    f"decision d first {{ if length(t) <= 15 then {LEFT}. otherwise 0. }}": False,
    f"let d = if length(t) > 15 then 0 else {LEFT}.": False,
    f"let d = length(t) > 15 or {LEFT} = 1.": False,
    f"score d {{ 1. {LEFT} if length(t) <= 15. }}": False,
}


def everywhere(engine, frame):
    database = sqlite3.connect(":memory:")
    frame.to_sql("given", database, index=False)
    yield pd.read_sql(engine.to_sql("d", dialect="sqlite", table="given"), database)
    database.close()
    with duckdb.connect() as other:
        other.register("given", frame)
        yield other.sql(engine.to_sql("d", dialect="duckdb", table="given")).df()
    yield engine.decide_frame(frame, "d")
    results = [engine.decide(record, "d") for record in frame.to_dict("records")]
    yield pd.DataFrame([{"d": each["d"], "problem": each.problem} for each in results])


@pytest.mark.parametrize(("rules", "is_reached"), USES.items())
def test_a_remainder_that_would_lose_digits_is_a_problem(rules, is_reached):
    engine = rw.Engine(rw.parse(f"attribute t: text. {rules}"))
    for found in everywhere(engine, pd.DataFrame({"t": [IBAN, "98"]})):
        assert found["d"].isna().tolist() == found["problem"].notna().tolist() == [is_reached, False]
        assert not is_reached or "in pieces" in found["problem"][0]


def test_a_computed_dividend_gives_the_right_remainder_or_a_problem():
    engine = rw.Engine(rw.parse("attribute t: text. let d = remainder(number(t) * 100 + 27, 97)."))
    chance = random.Random(0)
    numbers = [chance.randrange(10**digits) for digits in range(5, 20) for _ in range(40)]
    for found in everywhere(engine, pd.DataFrame({"t": list(map(str, numbers))})):
        for number, left, has_problem in zip(numbers, found["d"], found["problem"].notna()):
            assert number > 10**12 if has_problem else left == (number * 100 + 27) % 97


def test_queries_conditions_and_checks_name_lost_digits():
    rules = rw.parse(f"attribute x: number. decision d first {{ {CHECK.replace('number(t)', 'x')} }}")
    engine, test = rw.Engine(rules), "remainder(x, 97) = 1"
    for ask in (
        lambda: engine.query(f'find ?left = remainder(number("{IBAN}"), 97).'),
        lambda: engine.holds(test, {"x": 1e20}),
        lambda: engine.holds_frame([test], pd.DataFrame({"x": [1e20]})),
    ):
        with pytest.raises(rw.DataError, match="in pieces"):
            ask()
    (gap,) = rw.check(rules).of("gap")
    assert "in pieces" in gap.message and abs(gap.witness["x"]) >= 2**53
