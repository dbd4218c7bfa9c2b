import json

import numpy as np
import pandas as pd
import pytest
from click.testing import CliRunner
from scipy.stats import ks_2samp
from sklearn.metrics import roc_auc_score

import rulewright as rw
from examples.make_loans import make_loans
from rulewright.cli import main
from rulewright.report import report

LOANS = make_loans(1500).assign(opened=pd.date_range("2024-01-01", periods=1500, freq="2h").date)
BAD = LOANS["status"] == "defaulted"


@pytest.fixture(scope="module")
def card():
    return rw.learn(LOANS, "status", method="scorecard", exclude="opened", bins={"savings": [2000]})


def test_gini_ks_and_gains_are_those_of_other_libraries(card):
    chances = rw.Engine(card).decide_frame(LOANS, probabilities=True)["status_probability_defaulted"]
    found = rw.evidence(card, LOANS, period="opened")
    assert found.gini == pytest.approx(2 * roc_auc_score(BAD, chances) - 1)
    assert found.ks == pytest.approx(ks_2samp(chances[BAD], chances[~BAD]).statistic)
    assert found.gains["bad"][0] == BAD[chances.nlargest(found.gains["rows"][0]).index].sum()
    assert len(found.gains) == 10 and found.gains["caught"].iloc[-1] == 1 and found.grades["rows"].sum() == 1500
    february = pd.to_datetime(LOANS["opened"]).dt.month == 2
    row = found.periods.set_index("period").loc["2024-02"]
    assert row["gini"] == pytest.approx(2 * roc_auc_score(BAD[february], chances[february]) - 1)
    assert row["rows"] == february.sum() and row["psi"] < row["psi_by_chance"]


def test_weights_of_evidence_are_those_worked_by_hand(card):
    bins = rw.evidence(card, LOANS).bins.query("attribute == 'savings'")
    counts = pd.crosstab(pd.cut(LOANS["savings"].fillna(-1), [-2, -0.5, 1999, np.inf]), BAD, normalize="columns")
    woe = np.log(counts[False] / counts[True])
    assert bins["bin"].tolist() == ["(missing)", "under 2000", "from 2000"] and np.allclose(bins["woe"], woe)
    assert bins["iv"].sum() == pytest.approx(((counts[False] - counts[True]) * woe).sum())


def test_a_shifted_period_shows_and_noise_is_seldom_chosen(card):
    shifted = LOANS.assign(half=np.repeat(["first", "second"], 750), debt=LOANS["debt"] * np.repeat([1, 2], 750))
    assert (rw.evidence(card, shifted, period="half").periods["psi"] > 0.1).tolist() == [False, True]
    chosen = rw.evidence(card, LOANS, resamples=8, exclude="opened").selection.set_index("attribute")["chosen"]
    assert chosen["late_payments"] == 1 and chosen.get("purpose", 0) <= 0.5 and "opened" not in chosen


def test_a_tree_and_a_score_with_no_chances_have_evidence_too():
    found = rw.evidence(rw.learn(LOANS, "status", method="cart"), LOANS)
    assert found.gini > 0.3 and (found.bins.groupby("attribute")["rows"].sum() == 1500).all()
    rules = 'attribute debt: number. score s { -1 * debt. } decision status { if s > -9000 then "repaid". otherwise "defaulted". }'  # noqa: E501
    assert rw.evidence(rw.parse(rules), LOANS).gini == pytest.approx(2 * roc_auc_score(BAD, LOANS["debt"]) - 1)


def test_a_diff_gives_the_bad_rate_of_those_who_swap(card):
    strict = rw.move_cutoff(card, "defaulted", 0.2)
    old, new = (rw.Engine(each).decide_frame(LOANS) for each in (card, strict))
    (swap,) = rw.diff(card, strict, LOANS).swaps
    assert swap.bad_class == "defaulted" and swap.bad_rate == pytest.approx(BAD[old["status"] != new["status"]].mean())
    assert not rw.diff(card, strict, LOANS.drop(columns="status").join(old)).swaps


def test_with_a_rare_class_the_report_leads_with_ranking():
    rare = pd.concat([LOANS[~BAD], LOANS[BAD][:100]]).replace({"employment": {"temporary": "<b>temp"}})
    card = rw.learn(rare, "status", method="scorecard", validate=True, force="employment", exclude="opened")
    made = report(card, rare, period="opened", gain=1, loss=9)
    assert "Held-out Gini" in made.html and "Training accuracy" not in made.html and "<b>temp" not in made.html
    assert {"cutoffs", "periods"} <= made.pictures.keys() and "Chance of defaulted" in made.html
    json.dumps(made.to_dict(), allow_nan=False)


def test_the_commands_go_from_a_table_to_the_evidence(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    LOANS.to_csv("t.csv", index=False)

    def run(line):
        done = CliRunner().invoke(main, line.split(), catch_exceptions=False)
        assert done.exit_code == 0, done.output
        return done.stdout

    run("learn t.csv --target status --method scorecard --folds 0 -o c.kb")
    assert "doubling every 30" in run("scale c.kb --outcome repaid --double 30")
    assert "seen" in run("refit c.kb t.csv -o c.rules") and "seen" not in run("show c.kb")
    table = json.loads(run("cutoff c.rules t.csv --outcome defaulted --gain 1 --loss 3 --json"))
    run("cutoff c.rules t.csv --outcome defaulted --gain 1 --loss 3 --profit -o d.rules")
    grades = json.loads(run("evidence d.rules t.csv --json"))["grades"]
    earned = sum(each["rows"] - 4 * each["bad"] for each in grades if each["outcome"] == "repaid")
    assert earned == max(row["profit"] for row in table)


def test_bins_part_what_a_table_leaves_out_and_add_the_other_lines():
    rules = rw.parse("""
        attribute age: integer optional codes (-7: "no file").
        score s { first { if age < 30 then 5. } 9 if age is missing. 2 if age = -7. }
        decision d first { if s > 4 then "bad". otherwise "good". }
    """)
    frame = pd.DataFrame({"age": [20] * 4 + [None] * 6 + [-7] * 8 + [50] * 10, "d": ["bad", *["good"] * 3] * 7})
    bins = rw.evidence(rules, frame).bins
    expected = [["under 30", 5, 4], ["(missing)", 9, 6], ["-7: no file", 2, 8], ["from 30", 0, 10]]
    assert bins[["bin", "points", "rows"]].to_numpy().tolist() == expected
