import numpy as np
import pandas as pd
import pytest
from sklearn.utils.estimator_checks import check_dataframe_column_names_consistency, parametrize_with_checks

import rulewright as rw


@parametrize_with_checks([rw.RuleRegressor()])
def test_scikit_learns_checks(estimator, check):
    check(estimator)


def test_column_names_are_checked_as_scikit_learn_does():
    check_dataframe_column_names_consistency("RuleRegressor", rw.RuleRegressor())


def test_it_answers_as_the_engine_does_and_guesses_no_missing_number():
    rng = np.random.default_rng(0)
    homes = pd.DataFrame({"area": rng.uniform(50, 300, 200), "fuel": rng.choice(["gas", "oil"], 200)})
    price = (10 * homes.area + 500 * (homes.fuel == "gas") + rng.normal(0, 50, 200)).rename("price")
    model = rw.RuleRegressor(monotone={"area": "rises"}).fit(homes, price)
    assert model.score(homes, price) > 0.98
    assert model.predict(homes).tolist() == rw.Engine(model.rulebook_).decide_frame(homes)["price"].tolist()
    with pytest.raises(rw.DataError, match=r"Row 2 gets no answer.*area"):
        model.predict(homes[:2].assign(area=[100, np.nan]))
    model.set_params(on_problem="baseline")
    assert model.predict(homes[:1].assign(area=-5)) == pytest.approx([price.mean()])
