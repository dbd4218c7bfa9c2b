"""Proofs follow the engine where arithmetic leaves the range of doubles."""

import pytest

import rulewright as rw


@pytest.mark.parametrize(
    ("declared", "test", "x"),
    [
        ("from 0", "exp(x) / (1 + exp(x)) > 0.4", 800),
        ("from 1", "power(1.1, x) / (power(1.1, x) + 1) > 0.4", 9000),
        ("from 0 to 709", "exp(x) * 100 > exp(x) * 99", 709),
        ("from 0 to 709.7", "exp(x) + exp(x) - exp(x) < exp(709.75)", 709.7),
        ("from 0 to 700", "exp(0 - x) * exp(0 - x) > 0", 700),
        ("from 1 to 1e308", "x * 10 > x * 9", 1e308),
        ("from 1 to 1e200", "x * x / x < 1e250", 1e200),
        ("from 1e-200 to 1", "x * x > 0", 1e-200),
    ],
)
def test_what_fails_only_beyond_the_range_of_doubles_is_not_proved(declared, test, x):
    rulebook = rw.parse(f"""attribute x: number {declared}.
        decision d first {{ if {test} then "a". otherwise "b". }} assert d = "a".""")
    assert rw.Engine(rulebook).decide({"x": x})["d"] == "b"
    findings = rw.check(rulebook, time_limit=1, overlaps=False)
    assert not findings.of("proved") and not findings.of("dead")


def test_an_outcome_that_overflows_is_a_gap():
    rulebook = rw.parse("attribute x: number from 0. decision d first { otherwise exp(x). }")
    (gap,) = rw.check(rulebook)
    assert gap.kind == "gap" and "infinite" in rw.Engine(rulebook).decide(gap.witness).problem


@pytest.mark.parametrize(
    "claim",
    [
        "1 / (1 + exp(0 - x)) <= 1",
        "100 * exp(x) >= 0",
        "clip(exp(x), 1, 5) <= 5",
        "logistic(x) * 100 <= 101",
        "more x never hurts 100 * exp(x) > 500",
        "more x never hurts round(exp(x)) > 500",
        "more x never hurts 1 / (1 + exp(0 - x)) > 0.7",
        "more x never hurts logistic(x) * 100 > 70",
    ],
)
def test_what_holds_beyond_the_range_too_is_still_proved(claim):
    assert rw.check(rw.parse(f"attribute x: number. assert {claim}.")).of("proved")


@pytest.mark.parametrize(("declared", "states_its_limit"), [("from 1", True), ("from 1 to 1000", False)])
def test_a_proof_says_so_where_it_leaves_out_huge_numbers(declared, states_its_limit):
    (finding,) = rw.check(rw.parse(f"attribute x: number {declared}. assert x * 10 > x * 9."))
    assert finding.kind == "proved" and ("from 10^-30 to 10^30" in finding.message) == states_its_limit
