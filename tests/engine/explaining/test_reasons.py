import random
import re
from itertools import pairwise

import numpy as np
import pandas as pd
import pytest
from click.testing import CliRunner

import rulewright as rw
from rulewright.cli.commands.decide import command
from rulewright.grammar import model as m
from rulewright.grammar.origin import Origin, TrainingData
from rulewright.grammar.rulebook import Rulebook
from tests import oracle
from tests.strategies import random_record, random_rulebook

LOANS = """
attribute id: text called "customer".
attribute age: integer from 18 to 120 unit "years".
attribute income: number from 0 called "yearly income" unit "EUR".
attribute debt: number from 0 unit "EUR".
attribute savings: number from 0 optional unit "EUR".
attribute housing: {"rent", "own", "free"}.
score thrift { 3 if age >= 25. 2 if savings >= 5000. -0.0001 * debt. }
decision risk first {
  if debt > 0.5 * income then "bad".
  if housing = "rent" then {
    if savings is missing or savings < 2000 then "bad".
    otherwise "good".
  }
  if at least 2 of (age >= 30, housing = "own", income > 50000) then "good".
  if thrift >= 3.25 then "good".
  otherwise "bad".
}
decision offer first {
  if on_watch(id) then "refer".
  if risk != "bad" then "approve".
  otherwise "decline".
}
relation on_watch(customer: text).
on_watch("c7").
"""
RECORD = {"id": "c1", "age": 41, "income": 40000, "debt": 9000, "savings": 6000, "housing": "own"}


def told(text, record, decision=None, count=4):
    return [str(reason) for reason in rw.Engine(rw.parse(text)).reasons(record, decision, count)]


@pytest.mark.parametrize(
    ("change", "decision", "expected"),
    [
        ({"debt": 30000}, "risk", ["debt (30,000 EUR) is above 0.5 \u00d7 yearly income (40,000 EUR)"]),
        ({"housing": "rent", "savings": None}, "risk", ["housing is rent", "savings is not given"]),
        ({}, "risk", ["housing is own", "age is 41 years, which is at least 30 years"]),
        ({}, "offer", ["housing is own", "age is 41 years, which is at least 30 years"]),
        ({"id": "c7"}, "offer", ["customer (c7) is listed under on watch"]),
        ({"debt": 30000}, "offer", ["debt (30,000 EUR) is above 0.5 \u00d7 yearly income (40,000 EUR)"]),
        ({"housing": "rent"}, "risk", ["savings is 6,000 EUR, which is at least 2,000 EUR", "housing is rent"]),
        ({"age": 3}, "risk", []),
    ],
)
def test_reasons_are_the_tests_that_decided(change, decision, expected):
    assert told(LOANS, RECORD | change, decision) == expected


def test_otherwise_gives_the_failed_tests_of_rules_with_another_outcome():
    found = told(LOANS, RECORD | {"age": 22, "housing": "free", "debt": 0}, "risk")
    assert sorted(found) == [
        "age is 22 years, which is below 25 years",
        "housing is free, not rent",
        "yearly income is 40,000 EUR, which is at most 50,000 EUR",
    ]


def test_the_outcome_nearest_missed_comes_first():
    text = """attribute age: integer. attribute income: number.
    decision d first { if age < 18 then "refer". if income >= 2000 then "approve". otherwise "decline". }"""
    assert told(text, {"age": 30, "income": 1500}) == [
        "income is 1500, which is below 2000",
        "age is 30, which is at least 18",
    ]


def test_a_learned_tree_names_only_the_tests_that_made_the_outcome_likelier():
    text = """attribute late: integer from 0. attribute savings: number. attribute income: number.
    decision d first {
      if late >= 3 then "bad" seen ("bad": 9).
      if savings < 500 then { if income >= 900 then "good" seen ("good": 9). otherwise "bad" seen ("bad": 9). }
      otherwise "good" seen ("good": 9).
    }"""
    late, savings = "late is 0, which is below 3", "savings is 100, which is below 500"
    assert {*told(text, {"late": 0, "savings": 100, "income": 950})} == {late, "income is 950, which is at least 900"}
    assert {*told(text, {"late": 0, "savings": 100, "income": 800})} == {savings, "income is 800, which is below 900"}


def test_a_tree_of_amounts_ranks_its_tests_by_how_far_they_moved_the_mean():
    text = """attribute region: text. attribute data: number. attribute charge: number.
    decision days first {
      if region = "EU" then { if data >= 40 then 8.5 support 50. otherwise 2.5 support 950. }
      if data >= 14 then 1.5 support 700.
      if charge >= 142 then 5.5 support 7.
      otherwise 0.5 support 2100.
    }"""

    def named(region, data, charge):
        found = rw.Engine(rw.parse(text)).reasons({"region": region, "data": data, "charge": charge})
        return [name for reason in found for name in reason.attributes]

    # The mean is 1.311. It is 2.8 in the EU and 0.762 elsewhere, and there 0.517 for little data.
    assert named("NA", 3, 50) == ["region", "data", "charge"]
    assert named("NA", 3, 150) == ["charge"]
    assert named("NA", 20, 50) == ["data"]
    assert named("EU", 3, 50) == ["region"]
    assert named("EU", 50, 50) == ["data", "region"]


def test_words_point_the_way_of_the_push():
    text = """attribute age: number. attribute rents: boolean.
    score s { 0.1 * age. 20 if age < 3 and rents = true. }
    decision d first { if s > 5 then "bad". otherwise "good". }"""
    bins = {"age": {"edges": [*range(1, 9), 90], "counts": [10] * 10 + [0]}}
    engine = rw.Engine(
        Rulebook(rw.parse(text).statements, (Origin("d", "auto", data=TrainingData.from_dict({"attributes": bins})),))
    )
    found = [str(engine.reasons({"age": age, "rents": True})[0]) for age in (4, 7, 20)]
    assert found == ["age is 4 (typically 5)", "age is 7", "age is 20, which is at least 3"]


def test_own_wording_and_codes():
    engine = rw.Engine(
        rw.parse("""
        attribute late: integer from 0. attribute age: integer.
        attribute debt: number from 0 reason "Amount of debt" code "D1".
        score s { -5 if late > 2 reason "Late payments" code "L1". -0.001 * debt. }
        decision d first {
          if age < 18 then "no" reason "Under age" code "A1".
          if s < -3 then "no".
          otherwise "yes".
        }""")
    )
    records = [{"age": 17, "late": 9, "debt": 0}, {"age": 30, "late": 3, "debt": 7000}]
    assert engine.reasons(records[0]) == [("Under age", "A1", ("age",), "age is 17")]
    assert [(x.text, x.code) for x in engine.reasons(records[1])] == [("Amount of debt", "D1"), ("Late payments", "L1")]
    assert "Late payments" not in map(str, engine.reasons({"age": 30, "late": 0, "debt": 0}))
    out = engine.decide_frame(pd.DataFrame(records), reasons=2).fillna({"d_reason_2": ""})
    assert out["d_reason_1_code"].tolist() == ["A1", "D1"]
    assert out["d_reason_2"].tolist() == ["", "Late payments"]


def test_a_middle_band_is_told_by_the_end_that_the_typical_score_is_beyond():
    text = """attribute a: boolean. attribute b: boolean. score s { 10 if a = true. 4 if b = true. }
    decision d first { if s >= 12 then "approve". if s >= 3 then "refer". otherwise "decline". }"""
    assert told(text, {"a": True, "b": False}) == ["b is no"]
    assert told(text, {"a": True, "b": True}) == ["a is yes", "b is yes"]
    assert told(text, {"a": False, "b": False}, count=1) == ["a is no"]


def test_a_vote_is_told_by_the_rules_that_won():
    text = """attribute a: integer. attribute b: integer. attribute c: integer. decision d vote {
    if a > 0 then "x" confidence 0.4. if b > 0 then "y" confidence 0.8. if c > 0 then "x" confidence 0.5. }"""
    assert told(text, dict.fromkeys("abc", 1)) == ["c is 1, which is above 0", "a is 1, which is above 0"]


def test_a_hyperplane_is_measured_from_the_training_deciles():
    text = "attribute x: number. attribute y: number. attribute z: number."
    statements = rw.parse(text + 'decision d first { if 2 * x - y + z > 12 then "hi". otherwise "lo". }').statements
    bins = {"edges": [*range(1, 10)], "counts": [10] * 10 + [0]}
    engine = rw.Engine(
        Rulebook(
            statements, (Origin("d", "rerx", data=TrainingData.from_dict({"attributes": dict.fromkeys("xyz", bins)})),)
        )
    )
    assert [*map(str, engine.reasons({"x": 7, "y": 0, "z": 4}))] == ["y is 0 (typically 5)", "x is 7 (typically 5)"]
    assert [x.attributes for x in engine.reasons({"x": 6, "y": 9, "z": 4})] == [("y",), ("z",)]


def test_trees_in_a_score_name_what_moved_it():
    text = """attribute x: number from 0 to 10. attribute y: number from 0 to 10. attribute z: number from 0 to 10.
    score s {
      first { if x < 5 then { if y < 5 then -3. otherwise -1. } otherwise 3. }
      first { if z < 5 then -1. otherwise 1. }
    }
    decision d first { if s > 0 then "hi". otherwise "lo". }"""
    assert told(text, {"x": 1, "y": 1, "z": 9}) == ["x is 1", "y is 1"]
    assert told(text, {"x": 1, "y": 9, "z": 1}) == ["x is 1", "z is 1, which is below 5"]


def test_a_learned_scorecard_against_points_less_their_mean_on_the_training_rows():
    rng = np.random.default_rng(0)
    frame = pd.DataFrame({name: rng.normal(50, 10, 900).round() for name in "abc"} | {"k": rng.choice([*"uvw"], 900)})
    signal = frame.a - 0.7 * frame.b + 0.5 * frame.c + 12 * (frame.k == "u") + rng.normal(0, 5, 900)
    rulebook = rw.learn(frame.assign(y=np.where(signal > 44, "hi", "lo")), "y")
    (score,), engine, records = rulebook.scores.values(), rw.Engine(rulebook), frame.to_dict("records")

    def total(record):
        return oracle.value(rulebook, score.name, record)

    totals = pd.Series(map(total, records))
    out = engine.decide_frame(frame)
    upper = totals.groupby(out["y"]).mean().idxmax()
    for record, outcome in zip(records[:40], out["y"]):
        way = 1 if outcome == upper else -1
        pushes = {x: way * (total(record) - np.mean([total(record | {x: r[x]}) for r in records])) for x in frame}
        slack = 0.05 * totals.std()  # The baseline knows only the deciles.
        named = [name for reason in engine.reasons(record) for name in reason.attributes if name in pushes]
        assert {x for x in pushes if pushes[x] > slack} <= set(named) <= {x for x in pushes if pushes[x] > -slack}
        assert all(pushes[one] > pushes[two] - slack for one, two in pairwise(named))


@pytest.mark.parametrize("seed", range(50))
def test_records_and_frames_agree(seed):
    rng = random.Random(seed)
    rulebook = random_rulebook(rng, scores=2, relations=seed % 2, awkward=seed % 3 == 0)
    engine, records = rw.Engine(rulebook), [random_record(rng, rulebook, bad=0.02) for _ in range(15)]
    out = engine.decide_frame(pd.DataFrame(records, dtype=object), reasons=3)
    for record, row in zip(records, out.to_dict("records")):
        for name in rulebook.decisions:
            found = engine.reasons(record, name, 3)
            assert [*map(str, found)] == [x for i in "123" if isinstance(x := row[f"{name}_reason_{i}"], str)]
            assert not found or engine.decide(record)[name] is not None
            assert {x for reason in found for x in reason.attributes} <= set(rulebook.needs([name]))


@pytest.mark.parametrize("seed", range(30))
def test_the_attributes_named_are_enough_to_make_the_fired_rule_hold(seed):
    rng = random.Random(seed)
    rulebook = random_rulebook(rng, decisions=1, scores=0, depth=1, policies=("best",), arithmetic=False)
    engine = rw.Engine(rulebook)
    for record in (random_record(rng, rulebook) for _ in range(10)):
        leaf = oracle.World(rulebook, record, None).leaf("d0")
        if leaf and leaf.conditions:
            kept = {name: record[name] for reason in engine.reasons(record, count=20) for name in reason.attributes}
            for _ in range(10):
                assert oracle.holds(rulebook, m.And(leaf.conditions), random_record(rng, rulebook) | kept)


def test_many_batches_an_empty_frame_and_bad_counts():
    engine = rw.Engine(rw.parse(LOANS), "risk")
    frame = pd.DataFrame(RECORD | {"debt": np.arange(70_000), "income": 0})
    out = engine.decide_frame(frame, reasons=1, categorical=True)
    assert out["risk_reason_1"].iloc[-1].startswith("debt (69,999 EUR)")
    assert "risk_reason_2" in engine.decide_frame(frame[:0], reasons=2)
    for count in (0, 2.0, 101):
        with pytest.raises(rw.Error, match="number of reasons"):
            engine.reasons(RECORD, count=count)


def test_command_line(tmp_path):
    (tmp_path / "loans.rules").write_text(LOANS)
    pd.DataFrame([RECORD | {"id": "c7"}]).to_csv(tmp_path / "new.csv", index=False)
    run = CliRunner().invoke(command, [str(tmp_path / "loans.rules"), str(tmp_path / "new.csv"), "--reasons"])
    assert "offer_reason_4" in run.stdout
    assert "customer (c7) is listed under on watch" in run.stdout


def test_every_table_of_a_scorecard_is_explained():
    attributes = "".join(f"attribute x{at}: number. " for at in range(12))
    tables = "".join(f"first {{ if x{at} < 5 then 1. otherwise 0. }} " for at in range(12))
    rules = rw.parse(f'{attributes} score s {{ {tables} }} decision d first {{ if s > 3 then "a". otherwise "b". }}')
    text = rw.Engine(rules).decide({f"x{at}": 1 for at in range(12)}).explain()
    assert all(f"x{at} < 5" in text for at in range(12))


MONTHS = """attribute months: integer from 0 to 100 codes (-7: "no credit file", -8).
score s { 10 * months. 2000 if months = -7. -900 if months = -8. }"""


@pytest.mark.parametrize(
    ("amount", "months", "expected"),
    [
        ("round(s)", 60, "months is 60, so limit is lower"),  # It is above the middle, but misses the code's points.
        ("round(s)", -7, 'months is "no credit file", so limit is higher'),
        ("round(s)", -8, "months is recorded as special code -8, so limit is lower"),
        ("5000 - s", -8, "months is recorded as special code -8, so limit is higher"),
    ],
)
def test_an_amounts_reasons_say_which_way_it_went(amount, months, expected):
    text = MONTHS.replace("2000", "9000") + f"decision limit first {{ otherwise {amount}. }}"
    assert told(text, {"months": months}) == [expected]


def test_nobody_is_told_that_their_amount_is_not_a_code():
    text = MONTHS + 'decision d first { if months = -7 then "refer". otherwise "approve". }'
    assert told(text, {"months": 32}) == ["months is 32"]


@pytest.mark.parametrize(
    ("savings", "text"),
    [
        (50, "savings is 50, which is below 100"),
        (100, "savings is 100, which is at least 100 and at most 900"),
        (900, "savings is 900, which is at least 100 and at most 900"),
        (5000, "savings is 5000, which is at least 2000"),
    ],
)
def test_a_number_in_a_table_is_told_by_its_bin(savings, text):
    rules = rw.parse("""
    attribute savings: number.
    score s { first { if savings < 100 then 0. if savings <= 900 then 1. if savings < 2000 then 8. otherwise 9. } }
    decision d { if s >= 5 then "good". otherwise "bad". }""")
    assert rw.Engine(rules).reasons({"savings": savings})[0].text == text


def test_a_substring_is_told_without_its_positions():
    text = 'attribute zip: text. decision d { if substring(zip, 1, 2) = "E1" then "refer". otherwise "pass". }'
    assert told(text, {"zip": "E1 4AA"})[0].startswith("part of zip (E1 4AA) is")


def as_learned(text, **bins):
    data = TrainingData.from_dict({"attributes": bins})
    return rw.Engine(Rulebook(rw.parse(text).statements, (Origin("d", "auto", data=data),)))


DECILES = {"edges": [*range(10, 100, 10)], "counts": [10] * 10 + [0]}


@pytest.mark.parametrize(
    ("lines", "x", "expected"),
    [
        ("6 if x = -1.", 80, "x is 80"),
        ("0.01 * x. 6 if x = -1.", 80, "x is 80"),
        ("0.01 * x. 6 if x = -1.", 20, "x is 20 (typically 50)"),
        ("-0.01 * x. 6 if x = -1.", 80, "x is 80 (typically 50)"),
        ("0.01 * clip(x, 60, 90).", 20, "x is 20"),
        ("0.01 * clip(x, 40, 90).", 52, "x is 52"),
        ("first { if x < 30 then 0. if y < 50 then 1. otherwise 2. }", 20, "x is 20 (typically 50)"),
        ("first { if x < 60 then 0. if y < 50 then 1. otherwise 2. }", 20, "x is 20"),
    ],
)
def test_the_typical_value_is_told_only_if_it_would_move_the_score_against_the_outcome(lines, x, expected):
    text = f"""attribute x: integer from 0 to 100 codes (-1). attribute y: integer. score s {{ {lines} }}
    decision d first {{ if s > 5 then "bad". otherwise "good". }}"""
    codes = {"codes": [[-1, 30]]} if "-1" in lines else {}
    engine = as_learned(text, x=DECILES | codes, y=DECILES)
    assert engine.reasons({"x": x, "y": 10})[0].text == expected


def test_a_learned_amount_would_move_the_other_way_at_each_typical_value():
    rng = np.random.default_rng(0)
    frame = pd.DataFrame({"tenure": rng.integers(0, 73, 1500), "charge": rng.gamma(6, 11, 1500).round()})
    value = frame.charge * (6 + 0.4 * frame.tenure) * rng.lognormal(0, 0.1, 1500)
    rulebook = rw.learn(frame.assign(value=value.round(2)), "value")
    (score,), engine, checked = rulebook.scores, rw.Engine(rulebook), 0
    records = frame[:200].to_dict("records")
    for record, first in zip(records, engine.decide_frame(frame[:200], reasons=1)["value_reason_1"]):
        reasons = engine.reasons(record)
        assert reasons[0].text == first
        for reason in reasons:
            if found := re.search(r"typically (\d+)\), so value is (\w+)", reason.text):
                typical = record | {reason.attributes[0]: int(found[1])}
                rise = oracle.value(rulebook, score, record) - oracle.value(rulebook, score, typical)
                assert rise > 0 if found[2] == "higher" else rise < 0
                checked += 1
    assert checked > 150


TARIFFS = """attribute data: integer. attribute tv: boolean. attribute abroad: boolean.
score flat { 6. }
score light { 9. -0.1 * data. }
score family { 4. -0.01 * data. 5 if tv = true. }
score roam { 2 if abroad = true. }
decision d first {
  if flat >= max(light, family, roam) then "flat".
  if light >= family and light >= roam then "light".
  if family >= roam then "family".
  otherwise "roam".
}"""


@pytest.mark.parametrize(
    ("data", "tv", "abroad", "expected"),
    [
        (90, False, True, ["tv is no", "data is 90 (typically 50)"]),  # The winner's own score is constant.
        (90, False, False, ["tv is no", "data is 90 (typically 50)", "abroad is no"]),
        (10, True, True, ["tv is yes"]),  # Little data raises the winner's score, but a rival's far more.
        (10, False, True, ["data is 10 (typically 50)", "tv is no"]),
    ],
)
def test_of_many_classes_the_reasons_are_what_widened_the_winners_margin(data, tv, abroad, expected):
    reasons = as_learned(TARIFFS, data=DECILES).reasons({"data": data, "tv": tv, "abroad": abroad})
    assert [*map(str, reasons)] == expected


def test_what_widens_the_margin_but_lowers_the_chance_is_no_reason():
    text = """attribute x: integer. attribute y: integer.
    score a { 4.1. 0.01 * y. } score b { 4. 0.001 * x. } score c { 4.4. -0.05 * x. }
    decision d first {
      if a >= max(b, c) then "a". if b >= c then "b". otherwise "c".
      chance "a" in proportion to exp(a / 2).
      chance "b" in proportion to exp(b / 2).
      chance "c" in proportion to exp(c / 2).
    }"""
    engine, record = as_learned(text, x=DECILES, y=DECILES), {"x": 10, "y": 80}
    assert engine.decide(record).confidences["d"] < engine.decide(record | {"x": 50}).confidences["d"]
    assert [*map(str, engine.reasons(record))] == ["y is 80 (typically 50)"]


def test_a_class_that_nothing_favours_is_told_by_its_comparison():
    text = """attribute x: number from 0 to 10. score a { 20. } score b { x. } score c { 2 * x - 10. }
    decision d first { if a >= max(b, c) then "a". if b >= c then "b". otherwise "c". }"""
    assert told(text, {"x": 7}) == ["a (20) is at least the greatest of b (7) and c (4)"]


def test_every_reason_for_a_learned_class_supports_it_against_its_rivals():
    rng = np.random.default_rng(0)
    frame = pd.DataFrame({name: rng.integers(0, 100, 2000) for name in "abc"})
    utility = np.c_[np.full(2000, 3), 0.06 * frame.a, 0.02 * frame.a + 0.04 * frame.b, 6 - 0.07 * frame.c]
    rulebook = rw.learn(frame.assign(y=np.array([*"pqrs"])[(utility + rng.gumbel(size=(2000, 4))).argmax(1)]), "y")
    engine, records, checked = rw.Engine(rulebook), frame[:60].to_dict("records"), 0
    out = engine.decide_frame(frame[:60], reasons=3)
    every_score = engine.decide_frame(frame, scores=True)[list(rulebook.scores)]
    slack = 0.1 * every_score.std().max()  # The baseline knows only the deciles.

    def margin(winner, table):
        scores = engine.decide_frame(table, scores=True)[list(rulebook.scores)].mean()
        return scores.pop(f"{winner}_score") - scores.max()

    for record, row in zip(records, out.to_dict("records")):
        reasons, winner = engine.reasons(record, count=3), row["y"]
        assert [*map(str, reasons)] == [x for i in "123" if isinstance(x := row[f"y_reason_{i}"], str)]
        own = margin(winner, pd.DataFrame([record]))
        widening = {x: own - margin(winner, pd.DataFrame(record | {x: frame[x]})) for x in frame}
        named = {name: reason.text for reason in reasons for name in reason.attributes if name in frame}
        assert {x for x in widening if widening[x] > slack} <= set(named)
        assert all(widening[x] > -slack for x in named)
        for name, text in named.items():
            if found := re.search(r"typically (\d+)", text):
                typical = pd.DataFrame([record, record | {name: int(found[1])}])
                before, after = engine.decide_frame(typical, probabilities=True)[f"y_probability_{winner}"]
                assert after < before and margin(winner, typical[1:]) <= own + 1e-9
                checked += 1
    assert checked > 30
