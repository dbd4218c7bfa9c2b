import random

import pytest

import rulewright as rw

RULES = """\
attribute age: integer from 0 to 120.
attribute income: number from 0.
attribute debt: number from 0.

decision risk {
  stretched: if debt - 0.5 * income > 0 then "bad".
  sunk: if debt - 0.6 * income > 0 then "bad".
  odd: if age > 17 and age < 18 then "bad".
  adult: if age >= 18 then "good".
}
assert minors: if age < 18 then not risk = "good".
assert rich: if income > 100000 then risk = "good".
assert income_helps: more income never hurts risk = "good".
assert debt_helps: more debt never hurts risk = "good".
example whole: (age: 30, income: 10, debt: 1) gives risk = "good".
example partial: (income: 10, debt: 9) gives risk = "bad".
example wrong: (age: 3, income: 10, debt: 1) gives risk = "good".
"""


def listed(findings):
    return [(finding.kind, finding.line, *finding.rules) for finding in findings]


def test_each_finding_has_its_line_and_a_witness(tmp_path):
    (tmp_path / "a.rules").write_text(RULES)
    findings, engine = rw.check(tmp_path / "a.rules"), rw.Engine(rw.parse(RULES))
    assert listed(findings) == [
        ("dead", 7, "sunk"),
        ("dead", 8, "odd"),
        ("failed", 12, "rich"),
        ("failed", 14, "debt_helps"),
        ("failed", 17, "wrong"),
        ("gap", 5),
        ("overlap", 9, "adult", "stretched"),
        ("overlap", 9, "adult", "sunk"),
        ("proved", 11, "minors"),
        ("proved", 13, "income_helps"),
        ("proved", 15, "whole"),
        ("proved", 16, "partial"),
    ]
    sunk, odd, rich, trend, _, gap = findings[:6]
    assert not findings.passed and odd.witness is None
    assert engine.decide(sunk.witness).rules["risk"] == "stretched"
    assert rich.witness["income"] > 100000 and engine.decide(rich.witness)["risk"] != "good"
    assert trend.changed["debt"] > trend.witness["debt"]
    assert [engine.decide(record)["risk"] for record in (trend.witness, trend.changed)] == ["good", "bad"]
    assert engine.decide(gap.witness).to_dict()["decisions"]["risk"]["value"] is None


def test_lines_of_a_knowledge_base_are_those_that_it_prints():
    with rw.KnowledgeBase() as kb:
        kb.add("\n\n\n" + RULES)
        lines = str(kb.rulebook).splitlines()
        for finding in rw.check(kb).of("dead") + rw.check(kb).of("proved"):
            assert finding.rules[0] in lines[finding.line - 1]


def dead_rules(attributes, *conditions):
    rules = " ".join(f"r{i}: if {condition} then 1." for i, condition in enumerate(conditions))
    findings = rw.check(rw.parse(f"{attributes}\ndecision d {{ {rules} }}"), time_limit=20)
    assert not findings.of("unsettled")
    return [finding.rules[0] for finding in findings.of("dead")]


@pytest.mark.parametrize(
    ("conditions", "dead"),
    [
        (("x > y", "y > z", "x > z"), ["r2"]),
        (("x > y", "y > z", "x >= z"), []),
        (("x > 0.5 * y", "not x <= 0.5 * y"), ["r1"]),
        (("x + y > 10 and x - y > 0 and x < 5",), ["r0"]),
        (("x + y > 10 and x - y > 0 and x < 5.001",), []),
        (("x + y = 10 and x - y = 3",), []),
        (("x > 1 and x < 1.0000000001",), []),
        (("x * y > 6 and x < 2 and y < 3 and x > 0 and y > 0", "x / y > 2 and y > 7"), ["r0"]),
    ],
)
def test_sums_of_numbers_without_bounds(conditions, dead):
    assert dead_rules("attribute x: number. attribute y: number. attribute z: number.", *conditions) == dead


def test_whole_numbers_leave_no_room_between_them():
    declared = "attribute x: integer from -999999 to 999999. attribute y: integer."
    assert dead_rules(declared, "2 * x + 4 * y = 7", "x - y > 0 and x - y < 1", "3 * x + 5 * y = 7") == ["r0", "r1"]


def test_numbers_are_the_decimals_that_they_are_written_as():
    declared = "attribute a: boolean. attribute b: boolean. score s { 0.1 if a = true. 0.2 if b = true. }"
    assert dead_rules(declared, "s = 0.3", "s > 0.3") == ["r1"]


def test_a_wide_scorecard_is_proved_monotone_without_trying_every_record():
    declared = "".join(f"attribute x{i}: integer.\n" for i in range(30))
    lines = "".join(f"0.{i + 11} if x{i} > 3 and x{(i + 1) % 30} > {i}.\n" for i in range(30))
    rules = f'{declared}score s {{ {lines} 0.01 * x0. -0.7 if x1 > 50. }}\ndecision d {{ if s >= 3.3 then "good". }}\n'
    claims = "".join(f'assert a{i}: more x{i} never hurts d = "good".\n' for i in range(3))
    findings = rw.check(rw.parse(rules + claims))
    assert [(each.kind, *each.rules) for each in findings if each.rules] == [
        ("failed", "a1"),
        ("proved", "a0"),
        ("proved", "a2"),
    ]


def test_what_is_not_settled_is_said_and_does_not_pass():
    text = "attribute x: integer. attribute y: integer.\nassert root: x * x - 2 * y * y != 0.5."
    findings = rw.check(rw.parse(text), time_limit=0.1)
    assert listed(findings) == [("unsettled", 2, "root")]
    assert not findings.passed and "not enough time" in str(findings)


def test_an_example_with_a_problem_fails():
    text = "attribute x: number. decision d { if x > 0 then 1. otherwise 0. }\nexample (x: missing) gives d = 0."
    (finding,) = rw.check(rw.parse(text))
    assert finding.kind == "failed" and "is missing" in finding.message


@pytest.mark.parametrize(("least", "kinds"), [(1, ["proved", "proved"]), (0, ["hole", "proved", "proved"])])
def test_more_of_a_divisor_never_hurts_even_from_zero(least, kinds):
    findings = rw.check(
        rw.parse(f"""
        attribute debt: number from 0. attribute income: number from {least}.
        decision d {{ if debt / income > 0.4 then "bad". otherwise "good". }}
        assert more income never hurts d = "good".
        assert less debt never hurts d = "good".""")
    )
    assert [finding.kind for finding in findings] == kinds


@pytest.mark.parametrize(("line", "length"), [("s{0}.", 150), ("s{0} + s{0}.", 40)])
def test_scores_past_the_limits_are_refused(line, length):
    scores = "".join(f"score s{i + 1} {{ {line.format(i)} }}\n" for i in range(length))
    with pytest.raises(rw.Error, match="the solver's limit"):
        rw.check(rw.parse(f"attribute s0: number.\n{scores}decision d {{ if s{length} > 0 then 1. }}"))


def test_a_ladder_of_thresholds_does_not_drown_other_overlaps():
    rungs = " ".join(f"r{i}: if SUBJECT >= {9 - i} then {i}." for i in range(4))
    text = f"attribute x: number. attribute y: boolean. score s {{ 2 * x. }} decision d {{ {rungs}"
    text += " side: if y = true then 3. }"
    others = {("side", "r0"), ("side", "r1"), ("side", "r2")}
    for subject, ladder in ("s", set()), ("x", {("r1", "r0"), ("r2", "r1"), ("r3", "r2")}):
        findings = rw.check(rw.parse(text.replace("SUBJECT", subject)))
        assert {finding.rules for finding in findings.of("overlap")} == ladder | others


def test_a_score_line_that_can_never_hold_is_dead():
    lines = "attribute age: integer from 18.", "score s {", "3 if age < 18.", "2 if age < 19.", "}"
    findings = rw.check(rw.parse("\n".join([*lines, "decision d { if s > 1 then 1. otherwise 0. }"])))
    assert listed(findings) == [("dead", 3, "[age < 18] in s")] and not findings.passed


def test_a_witness_has_no_negative_number_unless_it_must():
    for test, negative in ("y - 5 * x > 10", False), ("y + x < -1", True):
        text = f"attribute x: integer. attribute y: integer. assert not {test}."
        (failure,) = rw.check(rw.parse(text))
        assert (min(failure.witness.values()) < 0) == negative


KNOCK_OUT = 'decision d {{ {} out: if {} then "decline". rest: otherwise "approve". }}'


@pytest.mark.parametrize(
    ("declared", "test", "witness"),
    [
        ("number optional", "x > 5000", {"x": None}),
        ("number optional", "2 * x > 5000", {"x": None}),
        ("integer from 0 codes (-7)", "x >= 5", {"x": -7}),
        ("number from 0", "x / x > 0.5", {"x": 0}),
    ],
)
def test_a_knock_out_that_a_missing_value_slips_past_is_a_hole(declared, test, witness):
    findings = rw.check(rw.parse(f"attribute x: {declared}." + "\n" + KNOCK_OUT.format("", test)))
    (hole,) = findings.of("hole")
    assert (hole.rules, hole.witness, findings.passed) == (("out", "rest"), witness, True)
    assert 'slips past out ("decline"), and gets "approve" by rest' in hole.message


@pytest.mark.parametrize(
    ("before", "test"), [('if x is missing then "refer".', "x > 5"), ("", "x > 5 or x is missing"), ("", "not x <= 5")]
)
def test_a_gap_that_was_thought_of_is_no_hole(before, test):
    assert not rw.check(rw.parse("attribute x: number optional.\n" + KNOCK_OUT.format(before, test))).of("hole")


@pytest.mark.parametrize("policy", ["first", "best", "vote"])
def test_random_records_only_save_time(policy, monkeypatch):
    rng, lines = random.Random(0), []
    for _ in range(40):
        a, b = rng.sample("xyz", 2)
        tests = f'{a} {rng.choice("<>")} {rng.randint(5, 95)} and {a} - {b} > {rng.randint(0, 60)} and k = "{b}"'
        lines.append(f"if {tests} then {rng.randrange(3)} confidence 0.{rng.randint(50, 99)}.")
    declared = "".join(f"attribute {name}: number from 0 to 100 optional. " for name in "xyz")
    declared += "let spread = x - y. "
    lines.append("if spread > 95 then 7 confidence 0.5.")
    rulebook = rw.parse(f'{declared} attribute k: {{"x", "y", "z"}}. decision d {policy} {{ {" ".join(lines)} }}')

    def found():
        return {(each.kind, each.rules[:1]) for each in rw.check(rulebook)}

    monkeypatch.setattr("rulewright.engine.checking.overlaps.MOST_LISTED", 1)
    monkeypatch.setattr("rulewright.engine.checking.decisions.knock_outs", lambda *_: ())
    by_z3_alone = found()
    monkeypatch.setattr("rulewright.engine.checking.decisions.SAMPLED_LEAVES", range(100))
    assert found() == by_z3_alone and {"dead", "overlap"} <= {kind for kind, _ in by_z3_alone}


@pytest.mark.parametrize(("second_edge", "dead"), [(20, 1), (24, 1), (35, 0)])
def test_a_bin_that_the_bins_above_it_leave_empty_is_dead(second_edge, dead):
    findings = rw.check(
        rw.parse(f"""
        attribute used: number optional codes (-7).
        score s {{ first {{
          if used < 24 then 6. if used < {second_edge} then 5. if used is missing then 1.
          if used = -7 then 2. otherwise 0.
        }} }}
        decision d {{ if s >= 2 then "good". otherwise "bad". }}""")
    )
    assert [each.rules[0] for each in findings.of("dead")] == [f"The bin [used < {second_edge}] in s"] * dead


@pytest.mark.parametrize(
    ("lines", "witnesses"),
    [("", [None, -7]), ("3 if savings is missing.", [-7]), ("3 if savings is missing. 1 if savings = -7.", [])],
)
def test_a_gap_or_a_code_that_falls_into_the_last_bin_is_a_hole(lines, witnesses):
    rules = rw.parse(f"""
        attribute savings: number from 0 optional codes (-7).
        score points {{ first {{ if savings < 1000 then 0. otherwise 40. }} {lines} }}
        decision offer {{ if points >= 20 then "approve". otherwise "decline". }}""")
    assert [hole.witness["savings"] for hole in rw.check(rules).of("hole")] == witnesses
