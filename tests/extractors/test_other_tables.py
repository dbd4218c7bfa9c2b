"""Tables that are not plain: those that deciding wrote, and those of nested records."""

import pandas as pd
import pytest

import rulewright as rw
from examples.make_loans import make_loans

LOANS = make_loans(600)


@pytest.fixture(scope="module")
def card():
    return rw.learn(LOANS, "status", method="scorecard")


def decided(card, table, path):
    table.to_csv(path.with_stem("given"), index=False)
    rw.Engine(card).decide_file(path.with_stem("given"), path, scores=True, probabilities=True, reasons=1)
    return pd.read_csv(path)


def test_learning_from_a_decided_table_is_learning_from_the_table(card, tmp_path):
    once = decided(card, LOANS, tmp_path / "once.csv")
    for table in (once, decided(card, once, tmp_path / "twice.csv")):
        again = rw.learn(table, "status", method="scorecard")
        assert again == card and "deciding wrote: " in " ".join(again.origin.notes)
    assert set(rw.rank(once, "status_given").attribute) <= set(LOANS)
    model = rw.RuleClassifier().fit(once.drop(columns="status_given"), once.status_given)
    assert set(model.rulebook_.attributes) <= set(LOANS)
    assert set(rw.evidence(card, once, resamples=1).selection.attribute) <= set(LOANS)


def test_decisions_alone_are_no_target_and_later_outcomes_are(card, tmp_path):
    table = decided(card, LOANS.drop(columns="status"), tmp_path / "decided.csv")
    with pytest.raises(rw.DataError, match='"status" holds decisions'):
        rw.learn(table, "status")
    later = rw.learn(table.assign(outcome=LOANS.status), "outcome", name="status", method="scorecard")
    assert later == card


def test_a_tables_own_column_that_ends_in_rule_is_learned_from():
    table = LOANS.assign(status_rule=LOANS.late_payments > 1).drop(columns="late_payments")
    assert "status_rule" in rw.rank(table, "status").attribute.tolist()


def test_a_refit_and_a_profit_read_nested_keys():
    flat = LOANS[["debt", "late_payments", "amount", "status"]].rename(columns=lambda name: f"loan.{name}")
    flat = flat.rename(columns={"loan.status": "status"})
    nested = pd.DataFrame({"loan": LOANS[["debt", "late_payments", "amount"]].to_dict("records")})
    nested["status"] = LOANS.status
    card = rw.learn(flat[:300], "status", method="scorecard")
    own, expected = rw.refit(card, nested), rw.refit(card, flat)
    assert own == expected != card and own.origin.data == expected.origin.data
    profits = (rw.cutoff_table(card, each, gain=100, loss="loan.amount") for each in (nested, flat))
    pd.testing.assert_frame_equal(*profits)


def test_a_refit_takes_rules_that_read_a_list():
    text = """attribute tags: list of text.
    decision status first { if size(tags) > 0 then "defaulted". otherwise "repaid". }"""
    table = pd.DataFrame({"tags": [["late"] * n for n in LOANS.late_payments], "status": LOANS.status})
    coverage = rw.measure(rw.refit(rw.parse(text), table)).coverage
    assert coverage.tolist() == [(LOANS.late_payments > 0).sum(), (LOANS.late_payments == 0).sum()]


def test_learning_scores_on_a_test_table_and_minds_the_stored_rules():
    stored = rw.parse("attribute debt: number protected. decision late_payments first { otherwise 0. }")
    later = LOANS[400:]
    rules = rw.learn(LOANS[:400], "status", name="risk", method="scorecard", test=later, beside=stored)
    assert rules.origin.scores.auc == rw.evaluate(rules, later).auc
    assert rules.protected == ["debt"] and {"debt", "late_payments"}.isdisjoint(rules.needs(["risk"]))
    with pytest.raises(rw.DataError, match="rows that the fit does not see"):
        rw.learn(later, "status", test=later)
