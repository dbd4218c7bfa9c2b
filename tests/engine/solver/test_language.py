"""Every function and kind of decision in the solver, against the engine on every record of a small domain."""

import random
from datetime import date, timedelta
from itertools import product

import pytest

import rulewright as rw

DAYS = [date(2024, 2, 27) + timedelta(days) for days in range(5)]
WORDS = ["ab", "Ba", "abc"]
DECLARED = """
attribute x: integer from -3 to 4 flexible cost 1.
attribute y: integer from 0 to 2 optional flexible cost 3.
attribute w: {"ab", "Ba", "abc"} flexible cost 2.
attribute d: date from 2024-02-27 to 2024-03-02.
"""
DOMAINS = {"x": range(-3, 5), "y": [0, 1, 2, None], "w": WORDS, "d": DAYS}
RECORDS = [dict(zip(DOMAINS, cells)) for cells in product(*DOMAINS.values())]
# Each N is another number, and each C a condition.
NUMBERS = [
    *("(N + N)", "(N - N)", "(0.35 * N)", "(N / y)", "abs(N)", "min(N, N)", "max(N, N)", "clip(N, -1, 2.5)"),
    *("round(0.25 * N, 1)", "round(N / 2)", "round(5 * N, -1)", "floor(N / 3)", "ceiling(0.1 * N)", "remainder(N, 3)"),
    *("remainder(N, -0.4)", "power(N, 2)", "power(2, x)", "sqrt(x + 1)", "exp(x / 2)", "log(x + 1)", "logistic(x)"),
    *("round(clip(exp(x), 2, 30), -1)", "interpolate(N, 0: 1, 2: 5, 3: 0)", "coalesce(N, N)", "(if C then N else N)"),
    *("length(concat(w, w))", "day(d)", "month(add_days(d, x))", "weekday(d)", "day(add_months(d, x))"),
    *(
        "months_between(2024-01-31, d)",
        "years_between(d, 2000-02-29)",
        "day(add_years(d, y))",
        "day(date(2023, y, 29))",
    ),
    *("sum([N, N])", "mean([x, N])", "max([N, N])", "item([1, N, 3], x)", "number(text(x))", "number(C)"),
]
TESTS = ['starts_with(upper(w), "AB")', 'matches(w, "a$")', 'substring(w, 2, 1) = "b"', "contains([x, y], 2)"]


def number(rng, depth=2):
    if not depth:
        return rng.choice(["x", "x", "y", "2"])
    fill = {"N": lambda: number(rng, rng.randrange(depth)), "C": lambda: condition(rng, depth - 1)}
    return "".join(fill[mark]() if mark in fill else mark for mark in rng.choice(NUMBERS))


def condition(rng, depth=2):
    if rng.random() < 0.15:
        return rng.choice(TESTS)
    return f"{number(rng, depth)} {rng.choice(['<', '<=', '>', '>=', '='])} {rng.choice([0, 1, 2, 0.5, 28])}"


def rules(rng):
    """The lines of a rulebook, in which decisions read each other."""
    return [
        f"let a = {number(rng)}.",
        f"decision k collect {{ if {condition(rng)} then {number(rng, 1)}. if a > 1 then 7. }}",
        f"decision u unique {{ if {condition(rng)} then 1. if {condition(rng)} then 2. otherwise 3. }}",
        f"decision o {{ if u = 1 then (p: a, q: 1). if size(k) > 0 then (p: {number(rng, 1)}, q: 2).",
        "otherwise (p: 0, q: 3). }",
    ]


def parsed(lines):
    return rw.parse(DECLARED + "\n".join(lines))


@pytest.mark.parametrize("form", NUMBERS)
def test_each_function_has_just_the_values_that_the_engine_gives(form):
    rng = random.Random(form)
    value = form.replace("C", "x > y").replace("N", "{}").format(*(rng.choice("xxy") for _ in range(2)))
    engine = rw.Engine(parsed([f"let a = {value}."]))
    found = {engine.decide(record)["a"] for record in RECORDS}
    seen = sorted(each for each in found - {None} if abs(each) < 1e9)
    near = [f"(a > {each - 0.001:.5f} and a < {each + 0.001:.5f})" for each in seen]
    only = f"assert only: a is missing or abs(a) > 1000000000 or {' or '.join(near)}."
    absent = [f"assert not {test}." for test in rng.sample(near, min(3, len(near)))]
    findings = rw.check(parsed([f"let a = {value}.", only, *absent, "assert whole: not a is missing."]), time_limit=10)
    assert [each.rules for each in findings.of("proved")] == [("only",), *[("whole",)] * (None not in found)]
    assert not findings.of("unsettled")


@pytest.mark.parametrize("seed", range(12))
def test_check_claims_only_what_is_so(seed):
    rng = random.Random(seed)
    lines, claim = rules(rng), f"o_p {rng.choice(['<=', '>=', '!='])} {rng.choice([0, 1, 30])}"
    findings = rw.check(parsed([*lines, f"assert {claim}."]), time_limit=2)
    engine = rw.Engine(parsed([*lines, f"decision met {{ if {claim} then true. otherwise false. }}"]))
    results = [engine.decide(record) for record in RECORDS]
    if findings.of("proved"):
        assert all(result["met"] is not False for result in results)
    for failure in findings.of("failed"):
        assert engine.decide(failure.witness)["met"] is False
    fired = {name for result in results for name in [*(result.rules["k"] or ()), result.rules["u"], result.rules["o"]]}
    assert fired.isdisjoint(dead.rules[0] for dead in findings.of("dead"))
    if not findings.of("unsettled"):
        overlaps = [each for each in findings.of("overlap") if each.decision == "u"]
        assert bool(overlaps) == any("is unique" in (result.problem or "") for result in results)


@pytest.mark.parametrize("seed", range(12))
def test_diff_claims_only_what_is_so(seed):
    rng = random.Random(seed)
    old, other, edited = rules(rng), rules(rng), seed % 4
    books = parsed(old), parsed([*old[:edited], other[edited], *old[edited + 1 :]])
    found, (before, after) = rw.diff(*books, time_limit=2), map(rw.Engine, books)
    for name in found.unchanged:
        assert all(before.decide(record)[name] == after.decide(record)[name] for record in RECORDS)
    for name, witness in found.witnesses.items():
        assert before.decide(witness.record)[name] != after.decide(witness.record)[name]
    assert rw.diff(books[0], books[0]).equivalent


@pytest.mark.parametrize("by_z3", [False, True])
@pytest.mark.parametrize("seed", range(10))
def test_a_proven_plan_is_the_cheapest(seed, by_z3, monkeypatch):
    if by_z3:
        monkeypatch.setattr("rulewright.engine.recommending.planner.by_trying", lambda *_: None)
    rng = random.Random(seed)
    lines, goal = rules(rng), rng.choice(["o_q = 1", "o_p > 1", "not o_q = 2", "sum(k) >= 7"])
    engine = rw.Engine(parsed([*lines, f"decision met {{ if {goal} then true. }}"]))
    old = rng.choice([record for record in RECORDS if record["y"] is not None])
    costs = [
        abs(new["x"] - old["x"]) + 3 * abs(new["y"] - old["y"]) + 2 * (new["w"] != old["w"])
        for new in RECORDS
        if new["y"] is not None and new["d"] == old["d"] and engine.decide(new, "met")["met"]
    ]
    plans = engine.recommend(old, goal, time_limit=2)
    if plans.status != "unproven":
        assert [plan.cost for plan in plans] == sorted(costs)[:1]
    for plan in plans:
        assert engine.decide(old | plan.changes, "met")["met"]
