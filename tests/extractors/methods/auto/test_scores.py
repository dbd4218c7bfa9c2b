"""What a learned score prints, and how it does with rare classes and with many."""

import numpy as np
import pandas as pd
import pytest
from scipy.stats import binomtest
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import roc_auc_score

import rulewright as rw
from examples.make_loans import make_loans
from rulewright.extractors.methods.auto import request
from rulewright.grammar import model as m
from rulewright.grammar.walk import leaves, names, walk


def normal(rows, columns, seed=0):
    return pd.DataFrame(np.random.default_rng(seed).normal(size=(rows, columns)).round(3)).add_prefix("x")


def chances(rulebook, frame, outcome):
    name = rulebook.decision().name
    return rw.Engine(rulebook).decide_frame(frame, probabilities=True)[f"{name}_probability_{outcome}"].to_numpy(float)


@pytest.fixture(scope="module")
def shaped():
    """Steps in a number, sets of categories, a slope, a product, and gaps that matter and that do not."""
    rng = np.random.default_rng(0)
    frame = normal(12_000, 4).assign(kind=rng.choice(list("abcdefg"), 12_000))
    odds = (
        np.array([0, 2, -1, 1.5])[np.digitize(frame.x0, [-1, 0, 1])] + frame.x1 + 3 * ((frame.x2 > 0) & (frame.x3 > 0))
    )
    odds += frame.kind.map(dict(zip("abcdefg", [2, 2, 1, 1, 0, 0, -1]))) - 2
    gaps = rng.random((2, 12_000)) < 0.1
    frame = frame.assign(x1=frame.x1.mask(gaps[0]), kind=frame.kind.mask(gaps[1]))
    frame["y"] = np.where(odds + 2 * gaps[0] + rng.logistic(size=12_000) > 0, "bad", "good")
    return frame, rw.learn(frame, "y", max_terms=14)


def test_lines_go_by_attribute_with_products_last_and_no_bins_overlap(shaped):
    (score,) = shaped[1].scores.values()
    read = [tuple(names(line)) for line in score.lines]
    assert read == sorted(read, key=lambda each: (len(each) > 1, read.index(each))) and len(read[-1]) == 2
    (table,) = [line.points for line in score.lines if isinstance(line.points, m.Block)]
    assert [rule.when.right.value for rule in table.rules[:-1]] == [-1, 0, 1]
    tests = [line.when for line in score.lines if names(line) == ["kind"]]
    assert np.sum(rw.Engine(shaped[1]).holds_frame(tests, shaped[0]), axis=0).max() == 1


def test_a_gap_has_its_own_line_and_no_test_is_negated(shaped):
    (score,) = shaped[1].scores.values()
    gaps = {line.when.subject.name for line in score.lines if isinstance(line.when, m.Missing)}
    assert gaps == {"x1", "kind"}
    assert not any(isinstance(node, m.Not) or getattr(node, "op", "") == "!=" for node in walk(score))


def test_a_number_has_no_more_effect_beyond_what_training_saw(shaped):
    frame, rulebook = shaped
    rulebook = rulebook.declare("x1", low=None, high=None)
    far, edge = (chances(rulebook, frame[:50].assign(x1=value), "bad") for value in (-999.5, frame.x1.min()))
    assert (far == edge).all()


@pytest.mark.parametrize("rows", [60, 300, 30_000])
@pytest.mark.parametrize("grades", [None, 3, 12])
def test_each_grade_has_twenty_rows_and_a_chance_that_its_counts_allow(rows, grades):
    frame = normal(rows, 3)
    # The noise is not logistic, so a straight curve would not fit a long table.
    frame["y"] = np.where(frame.x0 + frame.x1 + np.random.default_rng(1).standard_cauchy(rows) / 2 > 0, "a", "b")
    rulebook = rw.learn(frame, "y", grades=grades)
    ends, own = leaves(rulebook.decision()), rw.Engine(rulebook).decide_frame(frame)
    assert rulebook.decision().chances and (grades is None or rows < 1000 or len(ends) == grades)
    for end in ends:
        seen = dict(end.rule.seen)
        interval = binomtest(seen.get(end.outcome, 0), sum(seen.values())).proportion_ci(0.99)
        assert sum(seen.values()) >= 20
        for chance in (end.confidence, own["y_confidence"][own["y_rule"] == end.name].mean()):
            assert interval.low - 0.01 <= chance <= interval.high + 0.01


def test_records_have_chances_of_their_own_and_evaluate_uses_them():
    train, test = make_loans(2000), make_loans(2000, seed=1)
    rulebook = rw.learn(train, "status")
    own = chances(rulebook, test, "defaulted")
    assert pd.Series(own).value_counts().max() < 100
    assert rw.evaluate(rulebook, test).auc == pytest.approx(roc_auc_score(test.status == "defaulted", own), abs=1e-4)


def test_many_weak_causes_of_a_rare_class_rank_as_well_as_in_logistic_regression():
    def table(rows, seed):
        frame = normal(rows, 25, seed)
        return frame.assign(
            y=frame.iloc[:, :10].sum(axis=1) / 4 + np.random.default_rng(seed + 9).logistic(size=rows) > 3.2
        )

    train, test = table(6000, 0), table(40_000, 1)
    peer = LogisticRegression().fit(train.drop(columns="y"), train.y).decision_function(test.drop(columns="y"))
    rulebook = rw.learn(train, "y")
    assert rw.evaluate(rulebook, test).auc > roc_auc_score(test.y, peer) - 0.005 and 8 <= rulebook.terms <= 16


def test_the_sample_of_a_long_table_shares_no_random_numbers_with_it(monkeypatch):
    monkeypatch.setattr(request, "MOST_ROWS", 2000)
    rng = np.random.default_rng(0)
    frame = pd.DataFrame({"income": rng.uniform(0, 100_000, 20_000).round(), "debt": rng.random(20_000)})
    frame["y"] = frame.income + rng.normal(0, 5000, 20_000) > 50_000
    assert rw.evaluate(rw.learn(frame, "y"), frame).accuracy > 0.95


@pytest.mark.parametrize("classes", [20, 60])
def test_one_number_can_tell_many_classes(classes):
    frame = pd.DataFrame(np.random.default_rng(0).random((6000, 3)).round(4)).add_prefix("x")
    frame["y"] = (frame.x0 * classes * 0.99999).astype(int).map("k{}".format)
    assert rw.evaluate(rw.learn(frame[:4000], "y"), frame[4000:]).accuracy > 0.97


def test_small_classes_beside_one_that_swamps_them_are_still_given():
    rng = np.random.default_rng(0)
    code = np.where(rng.random(1500) < 0.9, 0, rng.integers(1, 12, 1500))
    frame = normal(1500, 2).assign(code=1000 + 370 * code, y=[f"group {each * 5 % 12}" for each in code])
    assert rw.evaluate(rw.learn(frame, "y"), frame).accuracy > 0.99


def test_costs_among_many_classes_give_the_class_of_least_expected_cost():
    frame = normal(1500, 3)
    frame["y"] = (1.5 * frame + np.random.default_rng(1).gumbel(size=(1500, 3))).idxmax(axis=1)
    rulebook = rw.learn(frame, "y", costs={"x0": {"x1": 6, "x2": 2}})
    stated = np.array([chances(rulebook, frame, label) for label in ("x0", "x1", "x2")])
    cheapest = (np.array([[0, 1, 1], [6, 0, 1], [2, 1, 0]]) @ stated).argmin(axis=0)
    assert (
        rw.Engine(rulebook).decide_frame(frame)["y"].astype(str) == [f"x{each}" for each in cheapest]
    ).mean() > 0.995


def test_each_special_code_has_one_line_and_its_own_chance():
    rng = np.random.default_rng(0)
    months = rng.choice([*range(60), -7, -8], 5000, p=[0.8 / 60] * 60 + [0.1, 0.1])
    odds = np.select([months == -7, months == -8], [2, -3], 1 - 0.05 * months)
    frame = pd.DataFrame({"months": months, "y": np.where(odds + rng.logistic(size=5000) > 0, "bad", "good")})
    rulebook = rw.learn(frame, "y")
    (score,) = rulebook.scores.values()
    assert sorted(line.when.right.value for line in score.lines if line.when) == [-8, -7]
    found = chances(rulebook, pd.DataFrame({"months": [-7, -8, 20]}), "bad")
    assert found == pytest.approx([0.88, 0.047, 0.5], abs=0.04)
