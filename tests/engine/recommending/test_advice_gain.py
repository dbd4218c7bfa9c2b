"""What advice promises, beside what is true."""

import json
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

import rulewright as rw
from examples.make_churn import chance_of_leaving, make_churn
from rulewright.grammar import model as m

PLANS = """
attribute tenure: integer.
attribute plan: {"month", "year", "trial"} flexible cost 10.
action lock: change plan from "month" to "year" then churn from "yes" to "no" confidence 0.6 shift 0.58.
action tempt: change plan from "month" to "trial" then churn from "yes" to "no" confidence 0.6 shift 0.5.
"""
DECISION = """
decision churn first {
  if plan = "trial" then "yes" confidence 0.9.
  if plan = "year" then "no" confidence 0.99.
  if tenure >= 24 then "no" confidence 0.97.
  otherwise "yes" confidence 0.7.
}
"""
SEARCH = ("churn", "left", "stayed", ["senior", "tenure"], ["contract", "support", "payment", "fee"])


def mined(frame, **settings):
    return rw.mine_actions(frame, *SEARCH, costs={"fee": 0.05}, **settings).rulebook


def unscored(rulebook):
    return replace(rulebook, statements=tuple(each for each in rulebook.statements if not isinstance(each, m.Score)))


def as_format_1(rulebook):
    statements = unscored(rulebook).statements
    bare = (replace(each, expected=None) if isinstance(each, m.Action) else each for each in statements)
    return replace(rulebook, statements=tuple(bare))


def promised_and_true(rulebook, customers):
    advice = rw.Engine(rulebook).advise(customers).dropna(subset="rule")
    before = customers.loc[advice.index]
    after = pd.DataFrame([row | changes for row, changes in zip(before.to_dict("records"), advice["changes"])])
    return advice["shift"].sum(), chance_of_leaving(before).sum() - chance_of_leaving(after).sum()


def test_a_decision_gives_each_record_its_own_gain_and_rules_out_harm():
    engine = rw.Engine(rw.parse(PLANS + DECISION))
    for tenure, risk, gain in (40, 0.03, 2), (3, 0.7, 69):
        (advice,) = engine.advise({"tenure": tenure, "plan": "month"})
        assert (advice.rule, advice.risk, advice.gain) == ("lock", pytest.approx(risk), gain)


def test_a_record_that_the_decision_cannot_read_says_whose_gain_it_has():
    advised = rw.Engine(rw.parse(PLANS + DECISION)).advise({"plan": "month"})
    assert (advised[0].gain, advised[0].risk) == (58, None) and "needs `tenure`" in advised.problem


def test_a_decision_that_was_renamed_in_storing_still_gives_the_gain():
    frame = make_churn(1000)
    with rw.KnowledgeBase() as kb:
        kb.add('attribute churn: {"left", "stayed"}.')
        kb.add(mined(frame))
        kb.add(rw.learn(frame, "churn", method="cart"))
        advice = rw.Engine(kb).advise(frame.drop(columns="churn").head(50)).dropna(subset="rule")
    assert len(advice) and advice["risk"].notna().all()


@pytest.mark.parametrize("stored", [lambda rulebook: rw.parse(str(rulebook)), as_format_1])
def test_the_promised_gain_is_near_the_true_one_and_not_above_it(stored):
    promised, true = promised_and_true(stored(mined(make_churn())), make_churn(800, seed=1))
    assert 0.6 * true < promised < 1.05 * true


@pytest.mark.parametrize("seed", range(3))
def test_pure_noise_promises_next_to_nothing(seed):
    frame = make_churn(1500, seed)
    frame["churn"] = np.random.default_rng(seed + 100).choice(["left", "stayed"], len(frame))
    rulebook = mined(frame, min_support=8, min_confidence=0.55)
    assert max(action.shift for action in rulebook.of(m.Action)) > 0.3
    for rules in rulebook, as_format_1(rulebook):
        assert rw.Engine(rules).advise(frame.head(200))["shift"].sum() < 1


def trial(chance, rows=6000):
    """Customers with five signs of risk and two offers, each of them 0 or 1, who leave with this chance."""
    rng = np.random.default_rng(0)
    frame = pd.DataFrame(rng.integers(0, 2, (rows, 7)), columns=[*"abcde", "call", "gift"])
    return frame.assign(churn=(rng.random(rows) < chance(frame)).astype(int))


def kept_by(rulebook, frame, chance):
    """The advice for those who have some, with the `true` fall in each one's chance of leaving."""
    advice = rw.Engine(rulebook).advise(frame.drop(columns="churn"), gain=10**6).dropna(subset="rule")
    before = frame.loc[advice.index]
    after = pd.DataFrame([row | changes for row, changes in zip(before.to_dict("records"), advice["changes"])])
    return advice.assign(true=chance(before).to_numpy() - chance(after).to_numpy(), true_risk=chance(before))


def test_overlapping_rules_do_not_credit_their_safest_members_with_the_average():
    def chance(frame):
        return 1 / (1 + np.exp(4.5 - 2 * frame[list("abcde")].sum(axis=1) + 3 * frame["call"]))

    frame = trial(chance)
    rulebook = rw.mine_actions(frame, "churn", 1, 0, list("abcde"), ["call"], max_length=2).rulebook
    averages, own = (kept_by(rules, frame, chance) for rules in (unscored(rulebook), rw.parse(str(rulebook))))
    safest = own["true_risk"] < 0.1
    assert averages["shift"][safest].min() > 0.25 and own["shift"][safest].max() < 0.1
    assert (own["shift"] <= own["risk"]).all() and (own["risk"] - own["true_risk"]).abs().max() < 0.05
    assert 0.7 * own["true"].sum() < own["shift"].sum() < own["true"].sum()


def test_a_change_that_helps_one_segment_and_harms_another_keeps_its_gain():
    def chance(frame):
        return 0.1 + 0.8 * (frame["a"] == frame["call"])

    frame = trial(chance, 3000)
    advice = kept_by(rw.mine_actions(frame, "churn", 1, 0, list("ab"), ["call", "gift"]).rulebook, frame, chance)
    assert 0.9 * advice["true"].sum() < advice["shift"].sum() < 1.05 * advice["true"].sum()


def test_mining_again_renews_the_score_and_a_change_that_it_does_not_read_is_held_to_the_risk():
    frame = trial(lambda frame: 0.8 - 0.35 * frame["call"] - 0.35 * frame["gift"], 3000)
    frame["churn"] = frame["churn"].map({1: "left `early`", 0: 'said "stay"'})
    with rw.KnowledgeBase() as kb:
        for offer in "gift", "call":
            kb.add(rw.mine_actions(frame, "churn", "left `early`", 'said "stay"', ["a"], [offer], 30, 0.55).rulebook)
        kb.add('action change gift from 0 to 1 then churn from "left `early`" to "said \\"stay\\"" shift 0.9.')
        (score,) = rw.parse(str(kb.rulebook)).scores
        assert set(kb.rulebook.reads[score]) == {"a", "call"}
        advised = rw.Engine(kb).advise({"a": 0, "call": 1, "gift": 0})
    assert advised and all(0.2 < advice.shift <= advice.risk < 0.33 for advice in advised)


def test_no_telco_customer_is_credited_with_more_than_their_risk(shared):
    telco = rw.read_table(shared / "data/telco.csv")
    flexible = ["Contract", "InternetService", "OnlineSecurity", "TechSupport", "PaymentMethod", "MonthlyCharges"]
    with rw.KnowledgeBase() as kb:
        kb.add(rw.learn(telco, "Churn"))
        stable = ["SeniorCitizen", "Partner", "tenure"]
        kb.add(rw.mine_actions(telco, "Churn", "Yes", "No", stable, flexible, 50, rulebook=kb.rulebook).rulebook)
        engine = rw.Engine(kb)
    gain = engine.advise(telco, gain=1)["gain"]
    assert not (gain > engine.decide_frame(telco, probabilities=True)["Churn_probability_Yes"]).any()
    assert 0 < gain.sum() < (telco["Churn"] == "Yes").sum() / 2


@pytest.mark.parametrize(
    ("declared", "change", "old", "new"),
    [
        ("number", "from [70, 90) to [40, 70)", 70.05, 55),
        ("number", "from [70, 90) to [-inf, 70)", 70.05, 60),
        ("number", "from [40, 70) to [70, inf)", 69.99, 85),
        ("number", "from [10, 100) to [-inf, 10)", 10, 5),
        ("integer", "from [70, 90) to [41, 70)", 70, 55),
        ("integer", "to [3, 4)", 1, 3),
        ("number step 10", "to [40, 70)", 70, 50),
        ("number bounds (from 60)", "to [40, 70)", 70.05, 62.5),
        ("number bounds (from 69.9)", "to [40, 70)", 70.05, None),
    ],
)
def test_a_measured_rule_moves_well_into_its_band(declared, change, old, new):
    engine = rw.Engine(rw.parse(f"attribute x: {declared} flexible. action change x {change} then y to 1 shift 0.4."))
    assert [advice.changes["x"] for advice in engine.advise({"x": old})] == [new] * (new is not None)


def test_a_written_rule_takes_no_token_step():
    engine = rw.Engine(rw.parse("attribute x: number flexible. action change x to [40, 70) then y to 1."))
    assert [engine.advise({"x": old})[0].changes["x"] for old in (70.05, 90)] == [55, 69.99]


def test_no_advice_moves_to_or_from_a_special_code():
    engine = rw.Engine(
        rw.parse("""attribute x: integer flexible codes (-7, 99).
        action change x to 5 then y to 1. action change x to -7 then y to 1. action change x from -7 to 6 then y to 1.
        action change x to [99, 100) then y to 1 shift 0.3.""")
    )
    assert not engine.advise({"x": -7}) and not engine.advise({"x": 99})
    assert {advice.changes["x"] for advice in engine.advise({"x": 1})} == {5}


def test_each_record_has_its_own_worth_in_every_way_of_asking(tmp_path):
    engine = rw.Engine(rw.parse(PLANS + DECISION))
    frame = pd.DataFrame({"tenure": 3, "plan": "month", "worth": [100, 1000, None, -5, 0]})
    advice = engine.advise(frame, gain="worth")
    assert advice["gain"].fillna(-1).tolist() == [69, 690, -1, -1, 0]
    assert advice["problem"].notna().tolist() == [False, False, True, True, False]
    singly = [engine.advise(record, gain="worth") for record in frame.to_dict("records")]
    assert [each[0].gain if each else each.problem for each in singly] == [69, 690, *advice["problem"][2:4], 0]

    written = engine.advise_file(frame, tmp_path / "out.csv", gain="worth", budget=15)
    assert (written.advised, written.cost, written.gain, written.problems) == (1, 10, 690, 2)
    assert json.loads(pd.read_csv(tmp_path / "out.csv")["changes"][1]) == {"plan": "year"}
    records, counts = engine.advise_records(frame, gain="worth", budget=15)
    assert counts == written and records[1]["changes"] == {"plan": "year"}
    with pytest.raises(rw.DataError, match='Did you mean "worth"'):
        engine.advise(frame, gain="wort")


def test_advice_says_whether_its_gain_is_the_records_own():
    record, frame = {"tenure": 3, "plan": "month"}, make_churn(1000)
    assert rw.Engine(rw.parse(PLANS + DECISION)).advise(record)[0].basis == "decision"
    assert rw.Engine(rw.parse(PLANS + DECISION)).advise({"plan": "month"})[0].basis == "rule average"
    rulebook = mined(frame)
    own, average = (rw.Engine(rules).advise(frame.head(50)) for rules in (rulebook, as_format_1(rulebook)))
    assert set(own["basis"].dropna()) == {"score"} and not own.attrs["notes"]
    assert set(average["basis"].dropna()) == {"rule average"} and "rule average" in average.attrs["notes"][0]


def test_nested_keys_and_other_letter_cases_are_found_in_every_way_of_asking(tmp_path):
    engine = rw.Engine(
        rw.parse("""attribute `account.plan`: {"month", "year"} flexible. attribute tenure: integer.
        action if tenure < 9 change `account.plan` from "month" to "year" then churn from 1 to 0 shift 0.5.""")
    )
    records = [{"Tenure": 3, "account": {"plan": plan, "worth": 40}} for plan in ("month", "year")]
    (tmp_path / "in.jsonl").write_text("\n".join(map(json.dumps, records)))
    assert [[each.gain for each in engine.advise(record, gain="account.worth")] for record in records] == [[20], []]
    for table in pd.DataFrame(records), tmp_path / "in.jsonl":
        assert engine.advise(table, gain="account.worth")["gain"].fillna(0).tolist() == [20, 0]
        assert engine.advise_records(table, gain="account.worth")[1].gain == 20


def test_rules_on_timestamps_and_lists_read_each_records_own_clock():
    engine = rw.Engine(
        rw.parse("""attribute at: timestamp. attribute tags: list of text. attribute call: boolean flexible.
        constraint if hour(at) >= 20 then call = false.
        action if at > timestamp("2024-01-01T00:00:00Z") and contains(tags, "new")
          change call from false to true then churn from 1 to 0 shift 0.5.""")
    )
    times = ["2024-05-01T18:00:00Z", "2024-05-01T21:00:00+03:00", "2023-05-01T18:00:00Z"]
    records = [{"at": at, "tags": ["new"], "call": False} for at in times]
    assert [len(engine.advise(record)) for record in records] == [1, 0, 0]
    assert engine.advise(pd.DataFrame(records))["rule"].notna().tolist() == [True, False, False]
