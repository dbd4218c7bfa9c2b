"""Functions within their stated limits, and past them."""

import json
import random

import pandas as pd
import pytest

import rulewright as rw

DOUBLING = "".join(f"let t{number + 1} = concat(t{number}, t{number}). " for number in range(60))


@pytest.mark.parametrize(
    "rules, cell, function",
    [
        (f"{DOUBLING} let n = length(t60).", "ab", "concat"),
        ('let n = length(replace(t0, "a", t0)).', "a" * 2000, "replace"),
        (f'let n = length(replace(t0, "a", "{"b" * 1000}")).', "a" * 2000, "replace"),
        (f"let n = length(join([{'t0, ' * 20} t0], t0)).", "a" * 30_000, "join"),
    ],
    ids=["doubling", "squaring", "by a constant", "joining"],
)
def test_a_text_that_grows_past_the_limit_is_refused(rules, cell, function):
    engine = rw.Engine(rw.parse(f"attribute t0: text. {rules}"), "n")
    with pytest.raises(rw.LimitError, match=f"{function} would make a text"):
        engine.decide({"t0": cell})
    with pytest.raises(rw.LimitError, match=f"{function} would make a text"):
        engine.decide_frame(pd.DataFrame({"t0": [cell]}))


def test_the_limit_is_on_each_rows_own_text():
    engine = rw.Engine(rw.parse("attribute a: text. attribute b: text. let n = length(concat(a, b))."))
    frame = pd.DataFrame({"a": ["x" * 999_999, "x"], "b": ["y", "y" * 999_999]})
    assert engine.decide_frame(frame)["n"].tolist() == [1_000_000, 1_000_000]


def test_exp_overflows_at_the_same_place_in_a_record_and_in_a_frame():
    engine = rw.Engine(rw.parse("attribute x: number. let finite = exp(x) < 1.7976931348623157e308."))
    given = [709.5, 709.78, 709.79]
    assert [engine.decide({"x": x})["finite"] for x in given] == [True, True, False]
    assert engine.decide_frame(pd.DataFrame({"x": given}))["finite"].tolist() == [True, True, False]


def matching(pattern):
    return rw.Engine(rw.parse(f"attribute t: text. let found = matches(t, {json.dumps(pattern)})."))


@pytest.mark.parametrize("pattern", ["(" * 100_000 + ")" * 100_000, "((a{1000}){1000}){1000}", r"\pL{1000}"], ids=len)
def test_a_huge_pattern_is_refused(pattern):
    with pytest.raises(rw.RuleError, match="not a pattern"):
        matching(pattern)


def test_patterns_that_defeat_backtracking():
    assert matching("(a+)+$").decide({"t": "a" * 100_000 + "b"})["found"] is False
    assert matching("(" * 5000 + ")" * 5000).decide({"t": "a"})["found"] is True


def test_random_patterns_match_alike_in_a_record_and_in_a_frame():
    pieces = [*"abéß.*+?|()[]^$-\n", "{2}", r"\d", r"\w", r"\b", r"\C", r"\pL", r"\z", "(?i)", "(?s)", "(?m)"]
    cells, rng, tried = ["a", "ab", "é", "É", "ß", "SS", "a\nb", "1", "a b", "-"], random.Random(0), 0
    while tried < 100:
        try:
            engine = matching("".join(rng.choices(pieces, k=rng.randint(0, 4))))
        except rw.RuleError:
            continue
        by_record = [engine.decide({"t": cell})["found"] for cell in cells]
        assert engine.decide_frame(pd.DataFrame({"t": cells}))["found"].tolist() == by_record, engine.rulebook
        tried += 1
