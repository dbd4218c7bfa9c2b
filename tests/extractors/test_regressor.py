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


def test_it_answers_as_the_engine_does_and_takes_a_missing_number_for_the_median():
    rng = np.random.default_rng(0)
    homes = pd.DataFrame({"area": rng.uniform(50, 300, 200), "fuel": rng.choice(["gas", "oil"], 200)})
    price = (10 * homes.area + 500 * (homes.fuel == "gas") + rng.normal(0, 50, 200)).rename("price")
    model = rw.RuleRegressor(monotone={"area": "rises"}).fit(homes, price)
    assert model.score(homes, price) > 0.98
    assert model.predict(homes).tolist() == rw.Engine(model.rulebook_).decide_frame(homes)["price"].tolist()
    with pytest.warns(UserWarning, match=r"row 1.*area"):
        without, median = model.predict(homes.iloc[[0, 0]].assign(area=[np.nan, homes.area.median()]))
    assert without == median
