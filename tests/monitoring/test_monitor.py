import json
import sqlite3
from contextlib import closing

import numpy as np
import pandas as pd
import pytest
from click.testing import CliRunner
from sklearn.metrics import roc_auc_score, roc_curve

import rulewright as rw
from rulewright.cli import main

RULES = """
attribute x: number.
attribute region: text.
attribute customer: text.
score risk { 1 * x. 0.5 if region = "north". 0 if customer = "none". }
decision status first {
  if risk > 1 then "bad".
  otherwise "good".
  chance "bad": logistic(2 * risk - 2).
  chance "good": the rest.
}
"""
MONTHS = ["2026-01", "2026-02", "2026-03"]
ROWS = 400


def applicants(shifted=None, noisy=None):
    """Three months, in which x may shift, or the outcome may stop following it."""
    rng, months = np.random.default_rng(0), np.repeat(MONTHS, ROWS)
    x, region = (
        rng.normal(size=len(months)).round(2) + 1.5 * (months == shifted),
        rng.choice(["north", "south"], len(months)),
    )
    chance = 1 / (1 + np.exp(2 - 2 * (x + 0.5 * (region == "north"))))
    bad = rng.random(len(months)) < np.where(months == noisy, 0.6 - 0.5 * chance, chance)
    columns = {"customer": [f"{n:05}" for n in range(len(months))], "day": [f"{month}-15" for month in months]}
    return pd.DataFrame(columns | {"x": x, "region": region, "chance": chance, "truth": np.where(bad, "bad", "good")})


def logged(rules, frame, path):
    """The table's ids in a log whose entries have the table's days."""
    with rw.Engine(rules, log=path) as engine:
        ids = engine.decide_frame(frame.drop(columns="truth"))["decision_id"]
    with closing(sqlite3.connect(path)) as db, db:
        db.executemany("UPDATE decisions SET time = ? || 'T12:00:00.000000Z' WHERE id = ?", zip(frame["day"], ids))
    return ids


@pytest.fixture
def rules():
    return rw.parse(RULES)


def test_measures_agree_with_scikit_learn(rules, tmp_path):
    frame = applicants()
    ids = logged(rules, frame, tmp_path / "a.log")
    late = pd.DataFrame({"id": [*ids[: 2 * ROWS], "unknown"], "status": [*frame["truth"][: 2 * ROWS], "bad"]})
    found = rw.monitor(rules, tmp_path / "a.log", late.sample(frac=1, random_state=0))
    assert found.passed and [(each.name, each.rows) for each in found.periods] == [(month, ROWS) for month in MONTHS]
    assert "1 of the 801 outcomes match none of these decisions by `id`." in found.notes
    february, shown = frame[ROWS : 2 * ROWS], found.periods[1].champion
    bad, given = february["truth"] == "bad", february["chance"] > 0.5
    false, true, _ = roc_curve(bad, february["chance"].round(12))
    assert shown.auc == pytest.approx(roc_auc_score(bad, february["chance"].round(12)), abs=1e-4)
    assert shown.ks == pytest.approx(max(true - false), abs=0.01)
    assert (shown.positive, shown.stated, shown.actual) == ("bad", pytest.approx(february["chance"].mean()), bad.mean())
    assert (shown.rates["status"]["bad"], shown.accuracy) == pytest.approx((given.mean(), (given == bad).mean()))
    assert found.periods[2].champion.labelled == 0
    assert {shift.name for shift in found.periods[1].drift} == {"x", "region"}  # A key is always new.


def test_a_decided_file_gives_what_the_log_does(rules, tmp_path):
    frame, rival = applicants(), rw.parse(RULES.replace("risk > 1", "risk > 0.505"))
    logged(rules, frame, tmp_path / "a.log")
    frame[["customer", "truth"]].to_csv(tmp_path / "late.csv", index=False)
    rw.Engine(rules).decide_file(frame, tmp_path / "decided.csv")
    shared = {"challenger": rival, "target": "truth"}
    from_log = rw.monitor(rules, tmp_path / "a.log", tmp_path / "late.csv", **shared)
    risk = frame["x"] + 0.5 * (frame["region"] == "north")
    assert from_log.periods[0].disagreement == risk[:ROWS].between(0.505, 1.001).mean()
    for late in (tmp_path / "late.csv", None):
        from_file = rw.monitor(rules, tmp_path / "decided.csv", late, time="day", **shared)
        for one, other in zip(from_log.periods, from_file.periods, strict=True):
            assert (one.name, one.drift, one.disagreement) == (other.name, other.drift, other.disagreement)
            for ours, theirs in [(one.champion, other.champion), (one.challenger, other.challenger)]:
                assert (ours.rates, ours.labelled, ours.accuracy) == (theirs.rates, ROWS, theirs.accuracy)
                assert (ours.auc, ours.stated) == pytest.approx((theirs.auc, theirs.stated), abs=1e-4)


@pytest.mark.parametrize(
    ("trouble", "measures"),
    [
        ({"shifted": "2026-03"}, ["drift"]),
        ({"shifted": "2026-02"}, []),
        ({"noisy": "2026-03"}, ["ranking", "calibration"]),
    ],
)
def test_alerts_stand_until_a_later_period_clears_them(rules, trouble, measures):
    frame = applicants(**trouble)
    found = rw.monitor(rules, frame.join(rw.Engine(rules).decide_frame(frame)), time="day", target="truth")
    assert [alert.measure for alert in found.alerts] == measures
    assert [period.name for period in found.periods if period.alerts] == list(trouble.values())


def test_learned_rules_drift_from_their_training_rows(tmp_path):
    rules = rw.learn(applicants()[["x", "region", "truth"]], "truth", method="cart")
    frame = applicants(shifted="2026-01")[:ROWS]
    logged(rules, frame, tmp_path / "a.log")
    assert {alert.text.split()[2] for alert in rw.monitor(rules, tmp_path / "a.log").alerts} == {"x", "(rules)"}


def test_outcomes_that_cannot_be_joined_are_errors(rules, tmp_path):
    logged(rules, applicants()[:5], tmp_path / "a.log")
    for late, words in [
        ({"customer": ["00001", "00001"], "status": ["bad", "good"]}, "disagree"),
        ({"customer": ["nobody"], "status": ["bad"]}, "No outcome matches"),
        ({"a": [1], "b": [1], "status": ["bad"]}, "Name the key"),
    ]:
        with pytest.raises(rw.DataError, match=words):
            rw.monitor(rules, tmp_path / "a.log", pd.DataFrame(late))


def test_amounts_several_outputs_and_collect(tmp_path):
    rules = rw.parse("""
        attribute x: number.
        decision price first { otherwise 10 * x. }
        let price_low = price - 1.
        let price_high = price + 1.
        decision flags collect { if x > 1 then "over 1". if x > 2 then "over 2". }
        decision offer first { if x > 2 then (action: "approve", limit: 100 * x). otherwise (action: "no", limit: 0). }
    """)
    frame = pd.DataFrame({"n": [1, 2, 3, 4], "x": [1, 2, 3, 4]})
    with rw.Engine(rules, log=tmp_path / "a.log") as engine:
        for record in frame.to_dict("records"):
            engine.decide(record)
    late = pd.DataFrame({"n": [1, 2, 3], "price": [10.5, 24, 30]})
    price, flags, offer = (period.champion for period in rw.monitor(rules, tmp_path / "a.log", late).periods)
    assert (price.means, price.error, price.coverage) == ({"price": 25}, 1.5, 2 / 3)
    assert flags.rates == {"flags": {"over 1": 0.75, "over 2": 0.5, "(none)": 0.25}}
    assert (offer.rates, offer.means) == ({"offer_action": {"approve": 0.5, "no": 0.5}}, {"offer_limit": 175})


def test_the_command_exits_with_1_past_a_threshold(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "a.rules").write_text(RULES)
    frame = applicants()
    frame.loc[1100:, "x"] = None
    logged("a.rules", frame, "a.log")
    frame[["customer", "truth"]].to_csv("late.csv", index=False)

    def run(more):
        return CliRunner().invoke(main, f"monitor a.rules a.log {more}")

    shown = run("late.csv --target truth --challenger a.rules")
    assert shown.exit_code == 1 and "25.0% of records have a problem" in shown.stdout and "Gini" in shown.stdout
    assert run("--max-problems 0.3 --max-psi 9").exit_code == run("--before 2026-03-01").exit_code == 0
    assert json.loads(run("--since 2027-01-01 --json").stdout)["alerts"][0]["measure"] == "volume"


def test_a_learned_amount_is_measured_as_evaluate_measures_it(tmp_path):
    rng = np.random.default_rng(0)
    frame = pd.DataFrame({"n": range(300), "area": rng.uniform(20, 200, 300).round(1)})
    frame["price"] = (1000 * frame["area"] + rng.normal(0, 5000, 300)).round(2)
    rules = rw.learn(frame[["area", "price"]], "price", validate=True)
    with rw.Engine(rules, log=tmp_path / "a.log") as engine:
        engine.decide_frame(frame[["n", "area"]])
    (period,) = rw.monitor(rules, tmp_path / "a.log", frame[["n", "price"]]).periods
    measured = rw.evaluate(rules, frame)
    assert (period.champion.error, period.champion.coverage) == pytest.approx((measured.mae, measured.coverage))
    dearer = frame[["n", "price"]].assign(price=1.3 * frame["price"])
    assert [alert.measure for alert in rw.monitor(rules, tmp_path / "a.log", dearer).alerts] == ["error"]


def test_absurd_amounts_do_not_stop_the_monitor(tmp_path):
    rules = rw.parse("attribute x: number. decision price first { otherwise x. }")
    with rw.Engine(rules, log=tmp_path / "a.log") as engine:
        for x in (1e308, 1.5e308):
            engine.decide({"x": x})
    assert rw.monitor(rules, tmp_path / "a.log").periods[0].champion.means == {"price": pytest.approx(1.25e308)}


def test_many_classes_have_the_same_columns_in_every_period(tmp_path):
    lines = " ".join(f'if x = {n} then "c{n}".' for n in range(30))
    (tmp_path / "a.rules").write_text(f"attribute x: integer. decision kind first {{ {lines} }}")
    january, february = [*range(6)] * 15 + [6] * 10, [*range(6, 30)] * 2 + [0, 7]
    frame = pd.DataFrame({"x": january + february, "day": ["2026-01-15"] * 100 + ["2026-02-15"] * 50})
    frame["truth"] = [f"c{x}" if x else "unheard of" for x in frame["x"]]
    rw.Engine(tmp_path / "a.rules").decide_file(frame, tmp_path / "decided.csv")
    arguments = [str(tmp_path / "a.rules"), str(tmp_path / "decided.csv"), "--time", "day", "--target", "truth"]
    shown = CliRunner().invoke(main, ["monitor", *arguments])
    row = next(line for line in shown.stdout.splitlines() if line.startswith("2026-02"))
    assert row.split()[3:10] == ["2.0%", *["0.0%"] * 5, "98.0%"]
    assert "never gives these true outcomes" in shown.stderr and "unheard of" in shown.stderr


def test_a_decided_table_is_limited_by_its_days(rules):
    frame = applicants()
    frame.loc[0, "day"] = None
    decided = frame.join(rw.Engine(rules).decide_frame(frame))
    found = rw.monitor(rules, decided, time="day", since="2026-01-15T09:00", before="2026-03-15")
    assert [(period.name, period.rows) for period in found.periods] == [("2026-01", ROWS - 1), ("2026-02", ROWS)]
    assert "1 rows have no date, and are left out." in found.notes


def learned_and_decided():
    table = applicants()[["x", "region", "truth"]]
    card = rw.learn(table, "truth", name="status", method="scorecard")
    return card, table, table.join(rw.Engine(card).decide_frame(table))


def test_a_grade_that_a_cutoff_split_has_not_drifted():
    card, table, _ = learned_and_decided()
    moved = rw.move_cutoff(card, "bad", 0.12)
    assert any(not rule.seen for rule in moved.decisions["status"].rules)
    (period,) = rw.monitor(moved, table.join(rw.Engine(moved).decide_frame(table))).periods
    assert {shift.name: shift.psi for shift in period.drift}["(rules)"] == pytest.approx(0, abs=1e-9)


def test_a_table_that_other_rules_decided_shows_no_drift_of_rules():
    card, table, decided = learned_and_decided()
    found = rw.monitor(rw.move_cutoff(card, "bad", frame=table, approval_rate=0.3, grades=3), decided)
    assert "(rules)" not in [shift.name for shift in found.periods[0].drift] and not found.alerts
    assert any("not decided by these rules" in note for note in found.notes)
    assert not any("not decided by" in note for note in rw.monitor(card, decided).notes)


def test_a_code_among_true_amounts_is_no_amount():
    rng = np.random.default_rng(0)
    table = pd.DataFrame({"x": rng.integers(1, 90, 600)})
    table["loss"] = (table["x"] + rng.uniform(0, 9, 600)).round(2).mask(table.index % 10 == 0, -999)
    rules = rw.learn(table, "loss")
    decided = table.rename(columns={"loss": "loss_given"}).join(rw.Engine(rules).decide_frame(table))
    champion = rw.monitor(rules, decided).periods[0].champion
    assert (champion.labelled, champion.actual) == (540, pytest.approx(table["loss"][table["loss"] > 0].mean()))
