"""The last digits of a card number count, whether it is held as a number or as text."""

import random
import sqlite3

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
