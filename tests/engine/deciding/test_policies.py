"""Written policies: functions, `let`s, computed outcomes, `collect` and `unique`, for a record, a frame and a file."""

import json
import math
import random
from datetime import date, datetime

import pandas as pd
import pyarrow as pa
import pytest

import rulewright as rw
from rulewright.grammar.walk import output_names
from rulewright.json_data import json_data
from tests import oracle
from tests.policies import random_application, random_policy

SEEDS = range(40)


def same(one, two):
    """A short decimal must be met exactly, so that dust is seen."""
    if isinstance(two, dict):
        return isinstance(one, dict) and list(one) == list(two) and same(list(one.values()), list(two.values()))
    if isinstance(two, list):
        return isinstance(one, list) and len(one) == len(two) and all(map(same, one, two))
    if isinstance(two, float) and one is not None and len(repr(two)) > 10:
        return math.isclose(one, two, rel_tol=1e-11)
    if isinstance(two, datetime):
        return json_data(one) == two.isoformat()
    return one == two and isinstance(one, bool) == isinstance(two, bool)


def cells(frame, column):
    return [None if not isinstance(cell, list) and pd.isna(cell) else cell for cell in frame[column].tolist()]


@pytest.mark.parametrize("seed", SEEDS)
def test_every_way_gives_the_exact_answer(seed, tmp_path):
    rng = random.Random(seed)
    rulebook = random_policy(rng)
    records = [random_application(rng) for _ in range(30)]
    assert rw.parse(str(rulebook)).statements == rulebook.statements
    engine, wanted = rw.Engine(rulebook), list(rulebook.derived)
    simpler = rw.Engine(rw.simplify(rulebook))
    results = [engine.decide(record, wanted) for record in records]
    for record, result in zip(records, results):
        for name in wanted:
            assert same(result[name], oracle.value(rulebook, name, record)), (name, record, str(rulebook))
        assert record["b"] is None or dict(simpler.decide(record, wanted)) == dict(result)
        assert result.explain()
    (tmp_path / "in.jsonl").write_text("\n".join(json.dumps(json_data(record)) for record in records))
    engine.decide_file(tmp_path / "in.jsonl", tmp_path / "out.csv", reasons=2)
    typed = pa.Table.from_pylist([record | {"seen": json_data(record["seen"])} for record in records])
    for table in (pd.DataFrame(records, dtype=object), typed, tmp_path / "out.csv"):
        frame = engine.decide_frame(table, wanted)
        assert cells(frame, "problem") == [result.problem for result in results]
        for name in wanted:
            parts = output_names(rulebook.decisions[name]).values() if name in rulebook.decisions else ()
            for column in parts or [name]:
                expected = [oracle.value(rulebook, column, record) for record in records]
                assert same(cells(frame, column), expected), (column, str(rulebook))
        assert cells(frame, "d1_rule") == [result.rules["d1"] for result in results]
    engine.reasons(records[0], "d1"), str(engine.why("d1", records[0]))


def test_the_policy_example(shared):
    engine = rw.Engine(shared / "examples/pricing.rules")
    frame = engine.decide_frame(shared / "examples/pricing.jsonl")
    assert cells(frame, "offer_limit") == [9000, 0, 0, 0, 0, 0, 4000.01, None, 0]
    assert cells(frame, "knockouts_rule")[2] == ["minor", "stretched", "offshore", "unknown"]
    assert "`gold` and `watch`" in frame["problem"][7]


def value(expression, attributes="", **record):
    return rw.Engine(rw.parse(f"{attributes} let v = {expression}.")).decide(record)["v"]


@pytest.mark.parametrize(
    ("expression", "expected"),
    [
        ("round(2.5)", 3),
        ("round(-2.5)", -3),
        ("round(1.005, 2)", 1.01),
        ("floor(0.3 / 0.1)", 3),
        ("floor(log(1000) / log(10))", 3),
        ("remainder(0.3, 0.1)", 0),
        ("remainder(-1, 3)", 2),
        ("power(1.1, 2)", 1.21),
        ("sqrt(0.3 - 0.1 - 0.2)", 0),
        ("sqrt(-1)", None),
        ("years_between(2008-02-29, 2026-02-28)", 17),
        ("add_months(2026-01-31, 1)", date(2026, 2, 28)),
        ("date(2026, 2, 30)", None),
        ('hour(timestamp("2026-03-02T00:30:00+01:00"))', 0),
        ('matches("aaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaa!", "^(a+)+$")', False),
    ],
)
def test_functions(expression, expected):
    assert value(expression) == expected


def test_an_infinite_outcome_is_a_problem_of_what_reads_it():
    rules = "attribute x: number. decision d { otherwise 1 / x. } decision e { if d > 1 then 1. otherwise 2. }"
    result = rw.Engine(rw.parse(rules + " decision f { otherwise x. }")).decide({"x": 0})
    assert (dict(result), result.problem) == ({"d": None, "e": None, "f": 0}, "`d` would be infinite")


def test_a_timestamp_needs_its_offset():
    engine = rw.Engine(rw.parse("attribute t: timestamp. let h = hour(t)."))
    assert "has no offset" in engine.decide({"t": "2026-03-02T10:15:00"}).problem
    assert engine.decide({}).problem == "`t` is missing"
    zoned = pd.DataFrame({"t": pd.to_datetime(["2026-07-01T22:30:00Z"]).tz_convert("Europe/Berlin")})
    assert engine.decide_frame(zoned)["h"].tolist() == [0]


def test_a_nested_key_or_a_flat_column(tmp_path):
    engine = rw.Engine(rw.parse("attribute `a.b.c`: number optional. let x = 2 * `a.b.c`."))
    records = [{"a": {"b": {"c": 1.5}}}, {"a": {"b": None}}, {"a.b.c": 4}]
    (tmp_path / "in.jsonl").write_text("\n".join(map(json.dumps, records)))
    assert [engine.decide(record)["x"] for record in records] == [3, None, 8]
    for table in (pd.DataFrame(records), tmp_path / "in.jsonl"):
        assert cells(engine.decide_frame(table), "x") == [3, None, 8]
    assert cells(engine.decide_frame(pa.Table.from_pylist(records[:2])), "x") == [3, None]
    assert engine.decide({"a": {"b": {"cc": 1}}}).problem
    with pytest.raises(rw.DataError, match="no column"):
        engine.decide_frame(pd.DataFrame([{"a": {"b": {"cc": 1}}}]))


def test_a_relation_wins_over_a_function():
    rules = 'attribute x: text. decision d { if contains(x, "b") then 1. otherwise 0. }'
    assert rw.Engine(rw.parse(rules)).decide({"x": "abc"})["d"] == 1
    assert rw.Engine(rw.parse(rules + ' contains("q", "b").')).decide({"x": "abc"})["d"] == 0
    with rw.KnowledgeBase() as kb:
        kb.insert("contains", [{"whole": "q", "part": "b"}])
        kb.add(rules)
        assert [rw.Engine(kb).decide({"x": x})["d"] for x in ("abc", "q")] == [0, 1]


def test_new_words_are_names():
    assert (
        value(
            "`missing` + let + else",
            "attribute missing: number. attribute let: number. attribute else: number.",
            **{"missing": 1, "let": 2, "else": 3},
        )
        == 6
    )


def test_a_policy_is_stored_merged_and_reported(tmp_path):
    rulebook = rw.parse("""
        attribute tags: list of text. attribute x: number. let twice = 2 * x.
        decision faults collect { big: if twice > 5 then "Big". odd: if contains(tags, "odd") then "Odd". }
        decision offer { no: if size(faults) > 0 then (limit: 0). yes: otherwise (limit: twice). }""")
    with rw.KnowledgeBase() as kb:
        kb.add(rulebook)
        kb.add(rulebook)
        assert kb.rulebook == rulebook
        found = rw.Engine(kb).query('find rule_output(rule: "yes", expression: ?e) and mentions("yes", ?a).')
        assert found.to_numpy().tolist() == [["twice", "x"]]
        with pytest.raises(rw.RuleError, match="would change"):
            kb.add("let twice = 3 * x.")
    assert [each.text for each in rw.Engine(rulebook).reasons({"tags": ["odd"], "x": 3}, "offer")] == ["Big", "Odd"]
    rw.write_report(rulebook, pd.DataFrame({"tags": [["odd"], []], "x": [3, 1]}), tmp_path / "report.html")
    page = (tmp_path / "report.html").read_text()
    assert "let twice = 2 * x." in page and "(limit: twice)" in page and "Outputs(" not in page


@pytest.mark.parametrize(
    ("text", "hint"),
    [
        ("let v = rond(x).", 'Did you mean "round"?'),
        ("let v = len(t).", 'Did you mean "length"?'),
        ("let v = upper(x).", "upper(text)"),
        ("let v = x % 2.", "remainder(a, b)"),
        ("let v = x ^ 2.", "power(a, b)"),
        ("let v = t + t.", "concat(a, b)"),
        ("let v = today().", "no clock"),
        ("let v = applicant.income * 2.", "backticks"),
        ("decision d { if x > 1, x < 5 then 1. }", 'with "and"'),
        ('decision d { if startswith(t, "a") then 1. }', 'Did you mean "starts_with"?'),
        ('decision d { if matches(t, "(a)\\\\1") then 1. }', "linear time"),
        ("decision d { if x > 1 then (a: 1, b: 2). otherwise (a: 1). }", "gives no b"),
        ('decision d { if x > 1 then x. otherwise "none". }', "of one kind"),
        ('decision d { otherwise (a: "yes"). } assert d_a = "yess".', 'Did you mean "yes"?'),
        ("let v = w. let w = v.", "cycle"),
    ],
)
def test_errors_guess_what_was_meant(text, hint):
    with pytest.raises(rw.RuleError) as raised:
        rw.Engine(rw.parse(f"attribute x: number. attribute t: text. {text}"))
    assert hint in str(raised.value)
