"""Proofs and plans on written policy: computed values, text, dates, lists and chances."""

import json
from datetime import date
from math import log

import pandas as pd
import pyarrow as pa
import pytest

import rulewright as rw

PRICES = """
attribute area: number from 10 to 500 flexible cost 1.
attribute rooms: integer from 1 to 9 flexible cost 30.
score worth { 4. 0.01 * clip(area, 20, 300). 0.2 * rooms. }
decision price { otherwise round(clip(exp(worth), 100, 9000), -1). }
"""
CHANCES = """
attribute x: number.
score s { 2 * x. }
decision d { if s > 0 then "a". otherwise "b". chance "a": logistic(s). chance "b": the rest. }
"""


def verdicts(text):
    return {each.rules[0]: each.kind for each in rw.check(rw.parse(text)) if each.decision is None}


def test_the_policy_example_is_proved_and_its_overlap_is_found(shared):
    path = shared / "examples" / "pricing.rules"
    findings = rw.check(path)
    assert [each.rules for each in findings.of("proved")] == [("adults",), ("capped",)]
    assert not findings.of("unsettled")
    (overlap,) = (each for each in findings.of("overlap") if each.decision == "tier")
    assert "`gold` and `watch` hold" in rw.Engine(path).decide(overlap.witness).problem


@pytest.mark.parametrize("goal", ['offer_action = "approve"', "offer_action=approve", {"offer_action": "approve"}])
def test_the_policy_example_has_its_plan(shared, goal):
    engine = rw.Engine(shared / "examples" / "pricing.rules")
    record = json.loads((shared / "examples" / "pricing.jsonl").read_text().splitlines()[8])
    plans = engine.recommend(record, goal)
    assert (plans.status, plans[0].cost) == ("optimal", 4)
    assert engine.decide(record | plans[0].changes)["offer"]["action"] == "approve"


def test_claims_on_a_learned_amount():
    claims = "assert a: price < 7000. assert b: price < 5000. assert c: more area never hurts price >= 2000."
    assert verdicts(PRICES + claims) == {"a": "proved", "b": "failed", "c": "proved"}


def test_a_plan_for_a_learned_amount():
    plans = rw.Engine(rw.parse(PRICES)).recommend({"area": 200, "rooms": 3}, "price <= 500")
    by_area_alone = 200 - (log(505) - 4.6) / 0.01
    by_rooms_too = 30 + 200 - (log(505) - 4.4) / 0.01
    assert plans.status == "optimal"
    assert plans[0].cost == pytest.approx(min(by_area_alone, by_rooms_too), rel=1e-5)


def test_what_turns_on_free_text_is_never_falsely_proved():
    found = verdicts("""
        attribute code: text.
        let is_near = starts_with(code, "AB").
        assert a: if is_near then ends_with(code, "Z").
        assert b: length(code) >= 0.
        assert c: not matches(code, "^q[0-9]{9}$").
    """)
    assert found == {"a": "failed", "b": "proved", "c": "unsettled"}


def test_long_lists_are_not_overlooked():
    found = verdicts("""
        attribute loans: list of integer.
        let count = size(loans).
        assert a: count < 50.
        assert b: size(loans) < 9 or sum(loans) = 0 or min(loans) != 0 or item(loans, 8) = 0.
        assert c: if contains(loans, 1) then count > 0.
    """)
    assert (found["a"], found["c"]) == ("failed", "proved")
    assert found["b"] != "proved"


def test_examples_and_claims_with_lists_and_timestamps():
    found = verdicts("""
        attribute sent: timestamp.
        attribute tags: list of text.
        attribute n: integer from 0.
        decision d { if hour(sent) < 6 and contains(tags, "new") then "night". if n > 5 then "many". otherwise "day". }
        example a: (sent: 2026-03-02T05:15:00+01:00, tags: ["new"]) gives d = "night".
        example b: (sent: 2026-03-02T05:15:00+01:00, tags: []) gives d = "day".
        assert c: seconds_between(sent, add_seconds(sent, 90)) = 90 or year(sent) = 9999.
        assert e: if sent < 2026-01-01T00:00:00Z then year(sent) < 2026.
        assert f: minute(sent) < 59 or second(sent) < 59.
    """)
    assert found == {"a": "proved", "b": "failed", "c": "proved", "e": "failed", "f": "failed"}


def test_an_infinite_outcome_and_a_hole_behind_a_let_are_found():
    rulebook = rw.parse("""
        attribute debt: number from 0.
        attribute income: number from 0.
        let ratio = debt / income.
        decision share { otherwise ratio. }
        decision offer { if ratio > 0.4 then "decline". otherwise "approve". }
    """)
    findings = rw.check(rulebook)
    (gap,), (hole,) = findings.of("gap"), findings.of("hole")
    assert "infinite" in rw.Engine(rulebook).decide(gap.witness).problem
    assert hole.witness == {"debt": 0, "income": 0}


def test_diff_sees_other_chances():
    old = rw.parse(CHANCES)
    witness = rw.diff(old, rw.parse(CHANCES.replace("logistic(s)", "logistic(s / 2)"))).witnesses["d"]
    assert witness.old.value == witness.new.value
    assert witness.old.chances != witness.new.chances
    assert rw.diff(old, rw.parse(CHANCES.replace("2 * x", "3 * x"))).equivalent is False
    assert rw.diff(old, rw.parse(CHANCES.replace("2 * x", "x + x"))).equivalent is True


def test_flips_of_outputs_lists_and_lets():
    text = """
        attribute born: date.
        let y = year(born) - 2000.
        decision flags collect { if y < 0 then "old". if y < 5 then "adult". }
        decision offer { otherwise (kind: "loan", limit: 100 * y). }
    """
    table = pd.DataFrame({"born": [date(2000, 1, 1), date(2004, 1, 1)]})
    found = rw.diff(rw.parse(text), rw.parse(text.replace("< 5", "< 4").replace("100 *", "200 *")), table)
    assert found.counts == [
        {"decision": "flags", "old": ("adult",), "new": (), "rows": 1},
        {"decision": "offer_limit", "old": 400, "new": 800, "rows": 1},
    ]
    assert list(found.flips["old_rule"])[1] == "offer#1"
    only_lets = (rw.parse(f"attribute born: date. let y = year(born) - {start}.") for start in (2000, 2001))
    assert len(rw.diff(*only_lets, table).flips) == 2


def test_a_mirrored_rule_is_dead():
    text = "attribute a: number. attribute b: number. decision d { if a + b < 3 * a then 1. if 3 * a > a + b then 2. }"
    assert [each.rules for each in rw.check(rw.parse(text)).of("dead")] == [("d#2",)]


def test_deciding_a_file_keeps_to_a_limit_on_changes(tmp_path):
    engine, table = rw.Engine(rw.parse(PRICES)), pd.DataFrame({"area": [200], "rooms": [3]})
    for most, status in (1, "impossible"), (2, "optimal"):
        engine.decide_file(table, tmp_path / f"{most}.csv", goal="price >= 4000", max_changes=most)
        assert list(pd.read_csv(tmp_path / f"{most}.csv")["plan_status"]) == [status]


def test_a_curve_reaches_zero_where_a_double_does():
    claims = "assert e: exp(a) > 0. assert l: logistic(a) > 0. assert n: exp(a) >= 0."
    found = verdicts("attribute x: number. let a = x. " + claims)
    assert found == {"e": "failed", "l": "failed", "n": "proved"}


def test_a_test_on_text_that_a_let_computes_gets_a_record():
    rules = rw.parse("""
    attribute postcode: text.
    let start = substring(trim(postcode), 1, 2).
    let area = upper(start).
    decision offer { island: if area in ("JE", "GY") then "decline". otherwise "approve". }
    assert all_pass: offer = "approve".
    """)
    findings = rw.check(rules)
    assert not findings.of("unsettled")
    (failure,) = findings.of("failed")
    assert failure.witness["postcode"][:2].upper() in ("JE", "GY")


NESTED = """
attribute `applicant.income`: number step 1000 flexible.
attribute applied: timestamp.
attribute products: list of text.
let needed = if hour(applied) < 6 then 50000 else 20000 + 5000 * size(products).
decision offer { if `applicant.income` >= needed then "approve". otherwise "decline". }
"""
APPLICANTS = [
    {"applicant": {"income": 10000}, "applied": applied, "products": products}
    for applied, products in [
        ("2026-03-02T10:00:00+01:00", []),
        ("2026-03-02T04:00:00-05:00", []),  # the same instant
        ("2026-03-02T10:00:00+01:00", ["card", "loan"]),
        ("2026-03-02T10:00:00", []),
        ("2026-03-02T10:00:00+01:00", None),
    ]
]


@pytest.mark.parametrize("form", ["frame", "arrow", "jsonl", "flat csv"])
def test_plans_for_a_table_read_timestamps_lists_and_nested_keys(form, tmp_path):
    table = pd.DataFrame(APPLICANTS)
    if form == "arrow":
        table = pa.Table.from_pylist(APPLICANTS)
    elif form == "jsonl":
        (table := tmp_path / "asking.jsonl").write_text("\n".join(map(json.dumps, APPLICANTS)))
    elif form == "flat csv":
        pd.json_normalize(APPLICANTS).to_csv(table := tmp_path / "asking.csv", index=False)
    engine = rw.Engine(rw.parse(NESTED))
    found = engine.recommend_frame(table, "offer=approve")
    assert [json.loads(each)["applicant.income"] for each in found["plan_changes"][:3]] == [20000, 50000, 30000]
    assert found["problem"][3:].tolist() == [engine.decide(each).problem for each in APPLICANTS[3:]]


def test_evidence_reads_nested_keys_as_it_does_flat_columns():
    incomes = range(10000, 50000, 1000)
    records = [APPLICANTS[0] | {"applicant": {"income": each}} for each in incomes]
    truth = ["approve" if each % 3000 else "decline" for each in incomes]
    nested, flat = (each.assign(offer=truth) for each in (pd.DataFrame(records), pd.json_normalize(records)))
    assert rw.evidence(rw.parse(NESTED), nested).to_dict() == rw.evidence(rw.parse(NESTED), flat).to_dict()


def test_a_report_reads_nested_keys(tmp_path):
    table = pd.DataFrame(APPLICANTS).assign(offer=["approve", "decline", "approve", "decline", "decline"])
    (review,) = rw.write_report(rw.parse(NESTED), table, tmp_path / "report.html").reviews
    assert (review.rows, list(review.decided), review.refused) == (5, [0, 3], 2)


def test_a_plan_obeys_a_constraint_on_a_nested_key():
    more = """
    attribute `applicant.staff`: boolean.
    attribute tariff: {"basic", "plus"} flexible.
    constraint if `applicant.staff` then tariff = "plus".
    """
    engine = rw.Engine(rw.parse(NESTED + more))
    record = APPLICANTS[0] | {"applicant": {"income": 10000, "staff": True}, "tariff": "basic"}
    expected = {"applicant.income": 20000, "tariff": "plus"}
    assert engine.recommend(record, "offer=approve")[0].changes == expected
    assert json.loads(engine.recommend_frame(pd.DataFrame([record]), "offer=approve")["plan_changes"][0]) == expected
    assert engine.recommend(APPLICANTS[0], "offer=approve")[0].changes == {"applicant.income": 20000}


def test_a_list_with_a_missing_item_flips_only_where_it_changes():
    text = """
    attribute age: integer.
    decision flags collect {
      if age < 18 then (code: "minor", weight: 2).
      if age > 0 then (code: "known", weight: missing).
    }
    """
    found = rw.diff(rw.parse(text), rw.parse(text.replace("18", "21")), pd.DataFrame({"age": [10, 19, 20, 40]}))
    assert found.counts == [
        {"decision": "flags_code", "old": ("known",), "new": ("minor", "known"), "rows": 2},
        {"decision": "flags_weight", "old": (None,), "new": (2, None), "rows": 2},
    ]
    assert "[missing] to [2, missing]: 2" in str(found)
