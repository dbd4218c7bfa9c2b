"""Row weights in a refit and a cut-off, against the same table with its rows repeated."""

import numpy as np
import pandas as pd
import pytest
from click.testing import CliRunner

import rulewright as rw
from examples.make_loans import make_loans
from rulewright.cli import main
from rulewright.report import report

LOANS = make_loans(4000).drop(columns="loan_id")
# Every bad loan is kept, and one good loan in four stands for the others.
SAMPLE = pd.concat(
    [LOANS[LOANS["status"] == "defaulted"].assign(w=1), LOANS[LOANS["status"] == "repaid"][::4].assign(w=4)],
    ignore_index=True,
)
REPEATED = SAMPLE.loc[SAMPLE.index.repeat(SAMPLE["w"])].drop(columns="w")
BAD_RATE = (REPEATED["status"] == "defaulted").mean()


@pytest.fixture(scope="module")
def card():
    return rw.learn(SAMPLE, "status", method="scorecard", weights="w")


def mean_probability(rules, table=REPEATED, outcome="defaulted"):
    return rw.Engine(rules).decide_frame(table, probabilities=True)[f"status_probability_{outcome}"].mean()


def test_a_refit_keeps_the_weights_of_learning(card):
    refitted = rw.refit(card, SAMPLE, grades=4)
    assert mean_probability(refitted) == pytest.approx(BAD_RATE, abs=0.01)
    assert mean_probability(rw.refit(refitted, SAMPLE)) == pytest.approx(BAD_RATE, abs=0.01)
    assert 'Rows are weighted by "w", as in learning.' in refitted.origin.notes


@pytest.mark.parametrize("weights", ["w", SAMPLE["w"].to_numpy() * 1000])
def test_edited_text_is_refitted_with_the_weights_given(card, weights):
    refitted = rw.refit(rw.parse(str(card)), SAMPLE, weights=weights)
    assert mean_probability(refitted) == pytest.approx(BAD_RATE, abs=0.01)


def test_a_table_without_the_weights_gets_a_note(card):
    assert any("learned with row weights" in note for note in rw.refit(card, LOANS).origin.notes)
    moved = rw.move_cutoff(card, "defaulted", frame=LOANS, bad_rate=0.1)
    assert any("learned with row weights" in note for note in moved.origin.notes)


def test_the_report_says_that_it_does_not_weight_rows(card):
    notices = report(card, SAMPLE).to_dict()["decisions"]["status"]["notices"]
    assert any("counts each row once" in notice for notice in notices)


def test_confidences_are_weighted_and_counts_are_not():
    rules = rw.parse(
        'attribute debt: number. decision status { if debt > 20000 then "defaulted". otherwise "repaid". }'
    )
    last = rw.refit(rules, SAMPLE, weights="w").decisions["status"].rules[-1]
    low_debt = REPEATED[REPEATED["debt"] <= 20000]
    assert last.confidence == pytest.approx((low_debt["status"] == "repaid").mean(), abs=0.01)
    assert dict(last.seen) == SAMPLE[SAMPLE["debt"] <= 20000]["status"].value_counts().to_dict()


def test_scores_of_three_classes_are_weighted():
    table = pd.DataFrame({"x": np.tile([0, 1], 150), "status": np.repeat(["a", "b", "c"], 100)})
    table["w"] = table["status"].map({"a": 6, "b": 3, "c": 1})
    rules = rw.parse("""
        attribute x: integer.
        score sa { 0. 1 * x. } score sb { 0. 1 * x. } score sc { 0. 1 * x. }
        decision status {
          if sa >= sb and sa >= sc then "a". if sb >= sc then "b". otherwise "c".
          chance "a" in proportion to exp(sa). chance "b" in proportion to exp(sb). chance "c" in proportion to exp(sc).
        }""")
    assert mean_probability(rw.refit(rules, table, weights="w"), table, "a") == pytest.approx(0.6, abs=0.01)


def test_cutoffs_are_those_of_the_repeated_rows(card):
    ours, repeated = (rw.cutoff_table(card, t, "defaulted", gain=1, loss=3, steps=None) for t in (SAMPLE, REPEATED))
    pd.testing.assert_frame_equal(ours.drop(columns="approved"), repeated.drop(columns="approved"))
    ours, repeated = (rw.move_cutoff(card, "defaulted", frame=t, bad_rate=0.12) for t in (SAMPLE, REPEATED))
    assert ours.origin.settings.cutoff == repeated.origin.settings.cutoff


def test_rows_with_no_weight_are_left_out(card):
    weights = np.where(SAMPLE.index % 2, SAMPLE["w"], 0)
    without = rw.refit(card, SAMPLE[weights > 0])
    assert rw.refit(card, SAMPLE, weights=weights) == without
    with pytest.raises(rw.DataError, match="Every row has a weight of 0"):
        rw.refit(card, SAMPLE, weights=0 * weights)


def test_the_commands_take_weights(card, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    SAMPLE.to_csv("sample.csv", index=False)
    rw.export(card, "card.rules")
    for command in ("refit card.rules sample.csv -o new.rules", "cutoff card.rules sample.csv --outcome defaulted"):
        assert CliRunner().invoke(main, f"{command} --weights w").exit_code == 0
    assert mean_probability("new.rules") == pytest.approx(BAD_RATE, abs=0.01)


@pytest.mark.parametrize("ending", ["rules", "xlsx", "csv"])
def test_the_weights_survive_an_export_an_edit_and_a_knowledge_base(card, tmp_path, ending):
    edited = rw.parse(str(card).replace(">= ", ">= 1 + ", 1))
    assert rw.stale_notices(edited)
    rw.export(edited, tmp_path / f"card.{ending}")
    with rw.KnowledgeBase(tmp_path / "card.kb") as kb:
        kb.add(card)
        kb.load(tmp_path / f"card.{ending}")
        refitted = rw.refit(kb, SAMPLE)
    assert mean_probability(refitted) == pytest.approx(BAD_RATE, abs=0.01)
    assert not rw.stale_notices(rw.parse(str(refitted)))


def test_a_refit_with_no_weights_forgets_them(card):
    assert "weighted by w" in str(rw.scale(card, "repaid", points=700))
    assert "weighted" not in str(rw.refit(card, LOANS))


def drifts(rules, table):
    found = rw.monitor(
        rules, table.rename(columns={"status": "status_given"}).join(rw.Engine(rules).decide_frame(table))
    )
    return {shift.name: shift.psi for shift in found.periods[0].drift}


def test_the_population_of_an_oversampled_table_has_not_drifted(card):
    population = REPEATED.reset_index(drop=True)
    moved = (rw.move_cutoff(card, "defaulted", frame=table, approval_rate=0.6) for table in (SAMPLE, population))
    for rules in (card, rw.refit(card, SAMPLE), *moved):
        found = drifts(rules, population)
        assert "(rules)" in found and max(found.values()) < 0.002
    assert rw.evidence(card, population.assign(year=2025), period="year").periods["psi"].max() < 0.002
    assert drifts(card, SAMPLE)["(rules)"] > 0.05
    assert "(rules)" not in drifts(rw.parse(str(card)), population)


def test_weights_that_favour_a_rare_class_leave_the_baseline_alone():
    rules = rw.learn(LOANS, "status", method="scorecard", weights=np.where(LOANS["status"] == "defaulted", 3, 1))
    assert max(drifts(rules, LOANS).values()) == pytest.approx(0, abs=1e-9)


def test_resamples_do_not_learn_from_the_weights(card):
    found = rw.evidence(card, SAMPLE, resamples=1)
    assert "w" not in found.selection["attribute"].tolist()
    assert "each row counts once" in found.notes[0] and not rw.evidence(card, LOANS).notes


def test_the_bad_class_stays_bad_in_a_table_that_has_more_of_it(card):
    assert (SAMPLE["status"] == "defaulted").mean() > 0.5
    assert rw.evidence(card, SAMPLE).outcome == "defaulted"
    (swap,) = rw.diff(card, rw.move_cutoff(card, "defaulted", 0.1), SAMPLE).swaps
    assert swap.bad_class == "defaulted"
    decided = SAMPLE.rename(columns={"status": "status_given"}).join(rw.Engine(card).decide_frame(SAMPLE))
    assert rw.monitor(card, decided).periods[0].champion.actual == (SAMPLE["status"] == "defaulted").mean()


def test_a_third_outcome_is_not_measured_as_an_error(card):
    with pytest.raises(rw.DataError, match="no class of the decision"):
        rw.measure(card, LOANS.assign(status=LOANS["status"].mask(LOANS.index % 9 == 0, "open")))
