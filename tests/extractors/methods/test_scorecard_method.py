import numpy as np
import pandas as pd
import pytest
from scipy.stats import binomtest
from sklearn.metrics import roc_auc_score

import rulewright as rw
from examples.make_loans import make_loans
from rulewright.extractors.cards.shapes import turns
from rulewright.grammar import model as m
from rulewright.grammar.text.printer import show
from rulewright.grammar.walk import leaves, names

LOANS = make_loans(2000).drop(columns="loan_id")


def card(frame=LOANS, target="status", **settings):
    return rw.learn(frame, target, method="scorecard", **settings)


def tables(rulebook):
    """For each attribute, its bins' tests and points."""
    (score,) = rulebook.scores.values()
    return {names(line)[0]: [(r.when and show(r.when), r.then) for r in line.points.rules] for line in score.lines[1:]}


def steps(bins):
    return np.diff([points for test, points in bins if test is None or "<" in test])


def drawn(log_odds, seed=0, **columns):
    bad = np.random.default_rng(seed).random(len(log_odds)) < 1 / (1 + np.exp(-log_odds))
    return pd.DataFrame(columns | {"y": np.where(bad, "bad", "good")})


def test_a_card_is_one_table_of_whole_points_for_each_attribute():
    found = card()
    (score,) = found.scores.values()
    assert rw.parse(str(found)) == found and isinstance(score.lines[0].points, m.Const)
    assert [names(line) for line in score.lines[1:]] == [[name] for name in tables(found)]
    for bins in tables(found).values():
        assert all(type(points) is int for _, points in bins) and min(points for _, points in bins) == 0
        assert turns(steps(bins)) <= 1
    bins = rw.evidence(found, LOANS).bins
    assert bins[bins["bin"] != "(missing)"]["rows"].min() >= 100


def test_it_ranks_new_rows_and_its_chances_come_true():
    new = make_loans(6000, seed=1)
    decided = rw.Engine(card()).decide_frame(new, probabilities=True, scores=True).dropna(subset="status")
    bad, chances = new["status"][decided.index] == "defaulted", decided["status_probability_defaulted"]
    assert roc_auc_score(bad, chances) > 0.8 and chances.mean() == pytest.approx(bad.mean(), abs=0.02)
    assert np.allclose(chances, 1 / (1 + 50 * 2 ** ((decided["status_points"] - 600) / 20)))


@pytest.mark.parametrize("rows", [30, 60, 150, 700])
@pytest.mark.parametrize("grades", [None, 12])
def test_grades_have_rows_enough_and_agree_with_their_counts(rows, grades):
    for leaf in leaves(card(make_loans(rows, seed=rows), grades=grades).decision()):
        size = sum(count for _, count in leaf.rule.seen)
        interval = binomtest(leaf.support, size).proportion_ci(method="wilson")
        assert size >= 20 and interval.low - 1e-4 <= leaf.confidence <= interval.high + 1e-4


def test_gaps_and_codes_have_bins_of_their_own():
    rng = np.random.default_rng(0)
    months = rng.integers(0, 100, 3000).astype(float)
    months[:300], months[300:305], months[305:600] = -7, -8, np.nan
    risk = np.select([months == -7, np.isnan(months)], [1.5, -2.5], -months / 40)
    found = card(drawn(risk, months=months), "y", options=rw.ReadOptions(codes={"months": [-7, -8]}))
    bins = dict(tables(found)["months"])
    assert bins["months = -7"] == 0 < bins["months = -8"] < bins["months is missing"]


def test_points_turn_once_unless_they_are_freed_or_held_monotone():
    x = np.random.default_rng(0).uniform(0, 4 * np.pi, 3000)
    frame = drawn(2 * np.cos(x) - 0.5, seed=1, x=x)
    assert turns(steps(tables(card(frame, "y"))["x"])) == 1
    assert turns(steps(tables(card(frame, "y", free="x"))["x"])) == 3
    assert (steps(tables(card(frame, "y", monotone={"x": "good"}))["x"]) >= 0).all()


def test_users_give_bins_force_attributes_and_set_grades_and_size():
    found = card(bins={"age": [25, 40.5], "housing": [["OWN"], ["rent", "free"]]}, force="purpose", grades=4)
    assert [test for test, _ in tables(found)["age"]] == ["age < 25", "age < 41", None]
    assert len(tables(found)["housing"]) == 2 and "purpose" in tables(found) and len(leaves(found.decision())) == 4
    assert all(card(max_terms=budget).terms == budget for budget in (1, 4, 9))


def test_a_rare_class_is_still_given_and_noise_gets_no_table():
    x = np.random.default_rng(1).normal(size=4000)
    found = card(drawn(0.7 * x - 3.5, x=x), "y")
    assert leaves(found.decision())[-1].outcome == "bad" and found.origin.notes[0].kind == "cutoff"
    flat = card(pd.DataFrame({"a": np.repeat(["p", "q"], 100), "y": np.tile(["no"] * 19 + ["yes"], 10)}), "y")
    assert flat.terms == 0 and rw.Engine(flat).decide({})["y"] == "no"


def test_dates_booleans_and_ordered_categories_are_binned():
    rng = np.random.default_rng(0)
    days, flag, rank = rng.integers(0, 700, 2000), rng.random(2000) < 0.5, rng.integers(0, 4, 2000)
    level = pd.Categorical.from_codes(rank, ["low", "mid", "high", "top"], ordered=True)
    opened = pd.Timestamp("2023-01-01") + pd.to_timedelta(days, "D")
    frame = drawn(days / 300 + flag + 0.6 * rank - 3, seed=5, opened=opened, flag=flag, level=level)
    for found in (card(frame, "y"), card(frame, "y", bins={"opened": ["2024-01-01"]})):
        assert set(tables(found)) == {"opened", "flag", "level"} and rw.parse(str(found)) == found
        assert rw.evidence(rw.refit(found, frame), frame).gini > 0.4


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"bins": {"agee": [1]}}, 'Did you mean "age"'),
        ({"bins": {"age": [40, 25]}}, "must rise"),
        ({"bins": {"age": 5}}, "are a list"),
        ({"bins": {"age": ["old"]}}, "starts at a number"),
        ({"bins": {"housing": [["own"], ["own"]]}}, "in two bins"),
        ({"monotone": {"housing": "repaid"}}, "has no order"),
        ({"force": "age", "min_rows": 1500}, "cannot be forced in"),
        ({"force": ["age", "income", "debt"], "max_terms": 2}, "a budget of 2 terms leaves no room"),
        ({"grades": 1}, "from 2 to 26"),
        ({"target": "housing"}, "needs two classes"),
    ],
)
def test_settings_that_make_no_sense_are_refused(settings, message):
    with pytest.raises(rw.Error, match=message):
        card(**settings)
