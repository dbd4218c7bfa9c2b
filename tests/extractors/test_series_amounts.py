import numpy as np
import pandas as pd
import pytest

import rulewright as rw


@pytest.mark.parametrize("plain", [False, True])
def test_the_next_value_follows_a_trend_past_all_that_was_seen(plain):
    values = 3 * np.arange(401) + np.resize([0, 40], 401) + np.random.default_rng(0).normal(50, 1, 401).round(1)
    sales = pd.DataFrame({"sales": values})
    rules = rw.learn_series(sales[:300], "sales", lags=2, amount=True, plain=plain)
    scores = rules.origin.scores
    assert scores.mae < 3 and scores.naive_mae == pytest.approx(40, abs=1)
    assert rw.parse(str(rules)) == rules

    later = rw.lag_table(sales, "sales", lags=2, amount=True)[300:-1]
    assert later["sales_next"].tolist() == values[303:].tolist()
    found = rw.evaluate(rules, later)
    assert found.mae < 3 and 0.6 < found.coverage < 0.95 and not found.undecided


@pytest.mark.parametrize("growth", [0.006, -0.006])
def test_the_range_of_a_price_keeps_in_proportion_to_it(growth):
    covered = []
    for seed in range(4):
        prices = pd.DataFrame({"price": 100 * np.exp(np.random.default_rng(seed).normal(growth, 0.02, 600).cumsum())})
        rules = rw.learn_series(prices[:400], "price", amount=True)
        assert rw.parse(str(rules)) == rules
        covered.append(rw.evaluate(rules, rw.lag_table(prices, "price", amount=True)[400:-1]).coverage)
    assert 0.7 < np.mean(covered) < 0.9
