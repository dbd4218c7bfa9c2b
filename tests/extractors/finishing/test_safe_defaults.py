"""What holds for every learner: true outcomes, ranges, stale counts, rare values, clips and gaps."""

import re

import numpy as np
import pandas as pd
import pytest

import rulewright as rw
from rulewright.grammar.walk import leaves
from rulewright.report import report


@pytest.fixture(scope="module")
def loans():
    rng = np.random.default_rng(4)
    frame = pd.DataFrame({"months": rng.integers(4, 73, 600), "balance": rng.normal(0, 900, 600).round()})
    risk = (frame.months - 38) / 12 - frame.balance / 700 + rng.logistic(size=600)
    return frame.assign(status=np.where(risk > 0.8, "bad", "good"))


@pytest.fixture(scope="module")
def card(loans):
    return rw.learn(loans, "status", method="scorecard")


def decided(rules, frame, path):
    rw.Engine(rules).decide_file(frame, path)
    return path


def test_a_decided_table_is_measured_against_its_given_outcomes(loans, card, tmp_path):
    once = decided(card, loans, tmp_path / "once.csv")
    for table in (once, decided(card, once, tmp_path / "twice.csv")):
        assert rw.evaluate(card, table, "status").accuracy == rw.evaluate(card, loans).accuracy < 0.9
    assert rw.measure(card, once).equals(rw.measure(card, loans))
    assert rw.refit(card, once) == rw.refit(card, loans)
    assert rw.cutoff_table(card, once).equals(rw.cutoff_table(card, loans))
    assert report(card, once).reviews[0].performance.auc == report(card, loans).reviews[0].performance.auc


def test_a_flag_takes_no_third_value_but_a_rare_count_does():
    rng = np.random.default_rng(0)
    frame = pd.DataFrame({"auto_pay": rng.integers(0, 2, 1000), "bankruptcies": (np.arange(1000) % 25 == 0) * 1})
    risk = 0.5 - 2 * frame.auto_pay + 5 * frame.bankruptcies + rng.logistic(size=1000)
    engine = rw.Engine(rw.learn(frame.assign(churn=np.where(risk > 0, "yes", "no")), "churn"))
    assert engine.decide({"auto_pay": 1, "bankruptcies": 2})["churn"] == "yes"
    assert "highest value, 1" in engine.decide({"auto_pay": 9, "bankruptcies": 0}).problem


def test_our_own_output_is_refused_as_the_truth(loans, card, tmp_path):
    once = decided(card, loans.drop(columns="status"), tmp_path / "once.csv")
    for table in (once, decided(card, once, tmp_path / "twice.csv")):
        for call in (rw.evaluate, rw.measure, rw.evidence, rw.refit):
            with pytest.raises(rw.DataError, match='"status" holds decisions'):
                call(card, table)
    made = report(card, once)
    assert made.reviews[0].performance is None and "holds decisions" in " ".join(made.notices)


def test_an_amount_is_not_scored_against_itself(loans, tmp_path):
    frame = loans.drop(columns="status").assign(balance=loans.balance + 40 * loans.months)
    rules = rw.learn(frame, "balance")
    assert rw.evaluate(rules, decided(rules, frame, tmp_path / "out.csv")).r2 == rw.evaluate(rules, frame).r2 < 0.9


@pytest.mark.parametrize("method", ["auto", "scorecard", "cart"])
def test_absurd_numbers_are_problems_until_the_range_is_edited(loans, method):
    rules = rw.learn(loans[:300], "status", method=method)
    assert "attribute months: integer from 0 to 800." in str(rules)
    assert rw.Engine(rules).decide_frame(loans[300:]).problem.isna().all()
    odd = pd.DataFrame({"months": [-999, -1, 9999, 12, 200], "balance": [0, 0, 0, -1e7, -9000]})
    assert rw.Engine(rules).decide_frame(odd).problem.notna().tolist() == [True, True, True, True, False]
    assert rw.Engine(rules.declare("months", high=None)).decide_frame(odd).problem.isna()[2]


def test_codes_stay_valid_and_counters_have_no_upper_end(loans):
    coded = loans.assign(months=loans.months.mask(loans.index % 9 == 0, -7))
    assert rw.Engine(rw.learn(coded, "status", method="cart")).decide_frame(coded).problem.isna().all()
    rising = pd.DataFrame({"meter": np.arange(200) * 1.5, "worn": np.arange(200) > 120})
    assert rw.learn(rising, "worn", method="cart").attributes["meter"].high is None


def test_changes_stay_within_training_and_not_only_within_the_range(card):
    months = card.declare("months", flexible=True).attributes["months"]
    assert (months.floor, months.ceiling) == (4, 72)


def test_a_second_decision_keeps_the_stored_range(loans, card):
    with rw.KnowledgeBase() as kb:
        kb.add(card)
        kb.add(rw.learn(loans.assign(months=loans.months * 2), "status", name="other", method="cart"))
        assert kb.rulebook.attributes["months"] == card.attributes["months"]


def test_edited_points_make_the_counts_stale_until_a_refit(loans, card, tmp_path):
    path = tmp_path / "edited.rules"
    path.write_text(re.sub(r"(if months < \d+ then) -?\d+", r"\1 90", str(card), count=1))
    with rw.KnowledgeBase() as kb:
        kb.add(card)
        for _ in range(2):
            assert "stale" in " ".join(kb.load(path).notes)
            assert all(not x.rule.seen and x.confidence is None for x in leaves(kb.rulebook.decision()))
        assert rw.Engine(kb).decide_frame(loans).equals(rw.Engine(path).decide_frame(loans))
        assert [each.decision for each in rw.check(kb).of("stale")] == ["status"]
        assert "were edited" in report(kb, loans).html and "were edited" in report(kb).html
        kb.add(rw.refit(kb, loans))
        assert not rw.check(kb).of("stale") and "seen" in str(kb.rulebook)


def test_new_wording_and_an_undone_edit_keep_the_counts(card):
    with rw.KnowledgeBase() as kb:
        kb.add(card)
        assert kb.revise(str(card).replace("score ", "# Agreed in May.\nscore ", 1)) == card
        kb.revise(re.sub(r"if months < \d+", "if months < 5", str(card), count=1))
        assert rw.check(kb).of("stale")
        assert kb.revise(str(card)) == card and not rw.check(kb).of("stale")


@pytest.mark.parametrize("method", ["auto", "scorecard", "cart"])
def test_a_one_off_value_is_kept_nowhere(method):
    jobs = [*np.random.default_rng(1).choice(["clerk", "nurse", "cook"], 500), "Mayor of Leeds"]
    frame = pd.DataFrame({"job": jobs, "y": ["a" if job == "cook" else "b" for job in jobs]})
    rules = rw.learn(frame, "y", method=method)
    assert "Mayor" not in f"{rules} {rules.origin.to_dict()} {report(rules).html}"
    assert rw.Engine(rules).decide_frame(frame).problem.isna().all()


def test_a_named_method_clips_the_numbers_in_its_sums(loans):
    rules = rw.learn(loans, "status", method="neurolinear")
    assert "clip(months, 4, 72)" in str(rules)
    far = pd.DataFrame({"months": [72, 700], "balance": loans.balance.max()})
    assert rw.Engine(rules).decide_frame(far).status.tolist() == ["good", "good"]


@pytest.mark.parametrize("method", ["cart", "id3", "trepan"])
def test_a_gap_that_goes_with_a_category_is_named(method):
    jobs = pd.Series(["cook", "clerk", "nurse", "vet", None] * 60)
    frame = pd.DataFrame({"job": jobs, "y": np.where(jobs.isna() | (jobs == "cook"), "a", "b")})
    rules = rw.learn(frame, "y", method=method)
    assert "job is " in str(rules) and rw.parse(str(rules)) == rules
    assert rw.evaluate(rules, frame).accuracy == 1
