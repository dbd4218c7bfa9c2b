"""Learning an amount, on made-up tables whose true formula is known."""

import numpy as np
import pandas as pd
import pytest
from sklearn.metrics import mean_absolute_error, r2_score

import rulewright as rw
from rulewright.extractors.training.amounts import wild_amounts


def houses(rows, seed):
    rng = np.random.default_rng(seed)
    frame = pd.DataFrame(
        {
            "area": rng.uniform(40, 250, rows).round(),
            "age": rng.integers(0, 90, rows),
            "town": rng.choice(["north", "south", "east", "west"], rows),
            "other": rng.normal(size=rows).round(2),
        }
    )
    effect = 0.006 * frame.area - 0.01 * frame.age.clip(0, 40) + 0.4 * (frame.town == "west")
    return frame, effect.to_numpy(), rng


SHAPES = {
    "added": lambda effect, rng: (50 * effect + rng.normal(0, 5, len(effect))).round(2),
    "skewed": lambda effect, rng: np.exp(11 + 1.5 * effect + rng.normal(0, 0.25, len(effect))).round(),
    "counts": lambda effect, rng: rng.poisson(np.exp(1 + effect)),
    "zeros": lambda effect, rng: (rng.random(len(effect)) < 0.4) * rng.gamma(3, np.exp(4 + 1.5 * effect)).round(2),
}


def table(shape, rows, seed):
    frame, effect, rng = houses(rows, seed)
    return frame.assign(price=SHAPES[shape](effect, rng))


@pytest.fixture(scope="module")
def learned():
    return rw.learn(table("skewed", 2000, 0), "price", validate=True)


@pytest.mark.parametrize("shape", SHAPES)
@pytest.mark.parametrize("rows", [400, 3000])
def test_a_few_terms_come_near_the_true_mean_and_the_range_holds_four_in_five(shape, rows):
    rulebook, test = rw.learn(table(shape, rows, 0), "price", amount=True), table(shape, 10_000, 1)
    _, effect, rng = houses(10_000, 1)
    best = r2_score(test.price, np.mean([SHAPES[shape](effect, rng) for _ in range(100)], axis=0))
    found = rw.evaluate(rulebook, test)
    assert found.r2 > best - (0.06 if rows < 1000 else 0.015) and rulebook.terms <= 12
    assert found.coverage == pytest.approx(0.8, abs=0.06 if rows < 1000 else 0.035)
    assert rw.parse(str(rulebook)) == rulebook


def test_effects_that_multiply_get_a_log_scale_and_others_do_not(learned):
    assert "exp(price_score)" in str(learned) and "exp(" not in str(rw.learn(table("added", 1000, 0), "price"))


def test_the_measures_are_scikit_learns_and_the_estimate_is_honest(learned):
    test = table("skewed", 5000, 1)
    decided = rw.Engine(learned).decide_frame(test, ["price", "price_low", "price_high"])
    given, low, high = (decided[name].to_numpy(float) for name in ("price", "price_low", "price_high"))
    found = rw.evaluate(rw.parse(str(learned)), test)
    assert (found.r2, found.mae) == pytest.approx((r2_score(test.price, given), mean_absolute_error(test.price, given)))
    assert found.coverage == test.price.between(low, high).mean() and (low <= given).all() and (given <= high).all()
    assert learned.origin.scores.r2 == pytest.approx(found.r2, abs=0.03) and "accuracy" not in found


def test_a_wild_input_gives_what_the_edge_of_the_training_rows_would(learned):
    engine, record = rw.Engine(learned.declare("area", low=None, high=None)), {"age": 5, "town": "west", "other": 0}
    assert engine.decide(record | {"area": 1e9})["price"] == engine.decide(record | {"area": 250})["price"]


def test_whole_numbers_are_an_amount_once_they_are_many_unless_the_user_says():
    frame, effect, _ = houses(3000, 0)
    percent, grade = frame.assign(y=(40 * effect + 10).round().astype(int)), frame.assign(y=(3 * effect).round())
    assert rw.learn(percent, "y").origin.settings.amount and not rw.learn(grade, "y").origin.settings.amount
    assert rw.learn(grade, "y", amount=True).origin.settings.amount
    assert "accuracy" in rw.evaluate(rw.learn(percent, "y", amount=False, max_terms=10), percent)


@pytest.mark.parametrize("plain", [False, True])
@pytest.mark.parametrize("budget", [1, 3, 8])
def test_the_budget_is_hard(plain, budget):
    frame = table("added", 600, 0)
    rulebook = rw.learn(frame.assign(age=frame.age.mask(frame.other > 1)), "price", max_terms=budget, plain=plain)
    assert 1 <= rulebook.terms <= budget and not (plain and rulebook.scores)
    assert rw.evaluate(rulebook, frame).r2 > 0.4


def test_a_monotone_effect_holds_even_against_the_data():
    frame, _, rng = houses(1500, 0)
    frame["price"] = np.sin(frame.area / 20) + frame.area / 100 + rng.normal(0, 0.2, 1500)
    engine = rw.Engine(rw.learn(frame, "price", monotone={"area": "rises"}))
    prices = [engine.decide_frame(frame[:50].assign(area=area))["price"].to_numpy(float) for area in range(40, 250, 10)]
    assert (np.diff(prices, axis=0) >= 0).all() and (prices[-1] > prices[0]).all()


@pytest.mark.parametrize("shape", SHAPES)
@pytest.mark.parametrize("wild", [99_999_999, -99_999_999])
def test_a_wild_amount_is_left_out_and_its_row_is_named(shape, wild):
    frame = table(shape, 400, 0)
    rulebook = rw.learn(frame.assign(price=frame.price.mask(frame.index == 6, wild)), "price", amount=True)
    assert rulebook.statements == rw.learn(frame.drop(index=6), "price", amount=True).statements
    assert any(f"row 7 ({wild})" in note for note in rulebook.origin.notes)


@pytest.mark.parametrize("seed", range(10))
def test_a_long_tail_and_a_few_claims_among_zeros_are_not_wild(seed):
    rng = np.random.default_rng(seed)
    assert not len(wild_amounts(rng.lognormal(0, 1.5, 2000)))
    assert not len(wild_amounts(np.append(np.zeros(500), rng.lognormal(0, 3, 12))))


def test_a_column_with_the_name_of_an_end_does_not_cost_the_range():
    frame = table("added", 600, 0).rename(columns={"area": "price_low", "other": "price_high"})
    rulebook = rw.learn(frame, "price")
    assert rw.evaluate(rulebook, frame).coverage == pytest.approx(0.8, abs=0.05)
    assert {"price_low_", "price_high_"} <= set(rw.Engine(rulebook).decide_frame(frame))


def test_a_few_far_amounts_get_no_lines_of_their_own():
    frame = table("added", 1500, 0)
    frame.loc[:7, "price"] = 1000
    assert rw.evaluate(rw.learn(frame, "price"), table("added", 3000, 1)).r2 > 0.5


def test_noise_is_called_a_guess():
    frame, _, rng = houses(1000, 0)
    rulebook = rw.learn(frame.assign(price=rng.lognormal(size=1000)), "price")
    assert rulebook.terms <= 1 and any("close to a guess" in note for note in rulebook.origin.notes)


@pytest.mark.parametrize("seed", range(20))
def test_any_small_awkward_table_gives_rules_that_decide_every_row(seed):
    rng = np.random.default_rng(seed)
    rows = int(rng.choice([3, 12, 45, 130]))
    frame, effect, _ = houses(rows, seed)
    amounts = [effect, rng.random(rows) < 0.05, rng.standard_cauchy(rows), -np.exp(4 * effect)][seed % 4] * 1.0
    frame["y"] = np.append(amounts[1:], 7) * 10.0 ** rng.integers(-9, 12)
    frame["age"] = frame.age.mask(rng.random(rows) < 0.3)
    rulebook = rw.learn(frame, "y", amount=True, plain=seed % 3 == 0, weights=rng.lognormal(0, seed % 2, rows))
    assert rw.parse(str(rulebook)) == rulebook and rw.evaluate(rulebook, frame).undecided == 0


@pytest.mark.parametrize(
    ("target", "settings", "message"),
    [
        ("town", {"amount": True}, "not an amount"),
        ("price", {"amount": False}, "is continuous"),
        ("price", {"amount": "yes"}, "True, False or None"),
        ("price", {"amount": True, "method": "c45"}, "only classes"),
        ("price", {"costs": {1: 2}}, "for classes"),
        ("price", {"monotone": {"area": "up"}}, '"rises" or "falls"'),
    ],
)
def test_a_setting_that_makes_no_sense_is_refused(target, settings, message):
    with pytest.raises(rw.Error, match=message):
        rw.learn(table("added", 100, 0), target, **settings)


@pytest.mark.parametrize(
    ("rows", "spread", "seed"), [(100, 1, seed) for seed in range(8)] + [(1000, 1.5, 0), (1000, 2, 0)]
)
def test_a_slope_along_a_long_tail_is_found_and_holds_to_its_end(rows, spread, seed):
    frame, _, rng = houses(rows, seed)
    frame["turnover"] = rng.lognormal(6, spread, rows).round(2)
    frame.loc[0, "turnover"] = 3 * frame.turnover.max()
    fee = 10 + 0.5 * frame.turnover
    rulebook = rw.learn(frame.assign(fee=fee + rng.normal(size=rows)), "fee")
    assert r2_score(fee, rw.Engine(rulebook).decide_frame(frame)["fee"]) > 0.995 and rulebook.terms <= 2


def test_one_far_row_does_not_spoil_the_slope_of_the_others():
    test, _, rng = houses(2000, 9)
    test["price"] = test.other + rng.normal(size=2000)
    for seed in range(5):
        frame, _, rng = houses(200, seed)
        frame["price"] = frame.other + rng.normal(size=200)
        frame.loc[0, ["other", "price"]] = 300, 9
        assert rw.evaluate(rw.learn(frame, "price"), test).r2 > r2_score(test.price, test.other) - 0.08


def test_thirty_rows_give_a_short_score_near_least_squares_with_a_range_that_holds():
    test, found = table("added", 2000, 99), []
    for seed in range(10):
        frame = table("added", 30, seed)
        rulebook = rw.learn(frame, "price")
        scores = rw.evaluate(rulebook, test[test.town.isin(frame.town)])
        found.append((scores.r2, scores.coverage, rulebook.terms))
    r2, coverage, terms = np.mean(found, axis=0)
    assert r2 > 0.85 and 0.73 < coverage < 0.9 and terms < 5


@pytest.mark.parametrize("sign", [1, -1])
def test_a_prediction_at_a_limit_lies_within_its_range(sign):
    frame, effect, rng = houses(1000, 0)
    frame["price"] = sign * np.exp(4 * effect + rng.normal(0, 0.5, 1000))
    decided = rw.Engine(rw.learn(frame, "price")).decide_frame(frame)
    assert decided.price.between(decided.price_low, decided.price_high).all()
    assert decided.price.between(frame.price.min(), frame.price.max()).all()


def test_a_few_claims_among_zeros_are_an_amount_and_a_few_counts_are_said_to_be_classes():
    frame, effect, rng = houses(600, 0)
    claims = np.where(effect > np.sort(effect)[-9], rng.gamma(3, 500, 600).round(2), 0)
    assert rw.learn(frame.assign(y=claims), "y").origin.settings.amount
    visits = rw.learn(frame.assign(y=rng.poisson(np.exp(effect))), "y", max_terms=5)
    assert any("is learned as classes" in note for note in visits.origin.notes)
