import numpy as np
import pandas as pd
import pytest
from lightgbm import LGBMRegressor
from sklearn import ensemble
from sklearn.compose import make_column_transformer
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, StandardScaler
from sklearn.tree import DecisionTreeRegressor
from xgboost import XGBClassifier, XGBRegressor, XGBRFRegressor

import rulewright as rw

RNG = np.random.default_rng(0)
ROWS = pd.DataFrame({"a": RNG.normal(size=400), "b": RNG.integers(0, 50, 400).astype(float)})
PRICE = np.exp(8 + 0.5 * ROWS.a + 0.02 * ROWS.b + RNG.normal(0, 0.1, 400))
X, Y, NEW = ROWS[:200], PRICE[:200], ROWS[200:]


def xgb(objective, **settings):
    return XGBRegressor(n_estimators=6, max_depth=3, objective=objective, n_jobs=1, **settings)


def lgbm(objective, **settings):
    return LGBMRegressor(n_estimators=6, objective=objective, n_jobs=1, verbose=-1, **settings)


def assert_same_amounts(rulebook, model, rows=NEW):
    given = rw.Engine(rulebook).decide_frame(rows)["prediction"].to_numpy(float)
    assert given == pytest.approx(model.predict(rows), rel=1e-5) and np.ptp(given)


@pytest.mark.parametrize(
    "model",
    [
        DecisionTreeRegressor(max_depth=4),
        ensemble.RandomForestRegressor(4, max_depth=4),
        ensemble.ExtraTreesRegressor(4, max_depth=4),
        ensemble.GradientBoostingRegressor(n_estimators=5),
        ensemble.GradientBoostingRegressor(n_estimators=5, loss="huber"),
        ensemble.HistGradientBoostingRegressor(max_iter=3),
        ensemble.HistGradientBoostingRegressor(max_iter=3, loss="gamma"),
        XGBRFRegressor(n_estimators=3, max_depth=3, n_jobs=1),
        lgbm("regression", boosting_type="rf", subsample=0.7, subsample_freq=1),
    ],
)
def test_a_regressor_gives_its_own_amounts(model):
    assert_same_amounts(rw.convert(model.fit(X, Y)), model)


@pytest.mark.parametrize(
    "model",
    [
        *map(xgb, ["reg:squarederror", "reg:absoluteerror", "count:poisson", "reg:gamma", "reg:tweedie"]),
        *map(xgb, ["reg:squaredlogerror", "reg:pseudohubererror"]),
        xgb("reg:quantileerror", quantile_alpha=0.8),
        *map(lgbm, ["l2", "l1", "huber", "fair", "quantile", "mape", "poisson", "gamma", "tweedie"]),
    ],
    ids=lambda model: model.objective,
)
def test_each_objective_has_its_link_in_a_file_too(model, tmp_path):
    model.fit(X, Y / 5000)
    booster = model.booster_ if isinstance(model, LGBMRegressor) else model.get_booster()
    booster.save_model(path := tmp_path / "model.json")
    assert rw.convert(path) == rw.convert(booster)
    assert_same_amounts(rw.convert(path), model, NEW.mask(NEW > 45))


@pytest.mark.parametrize("model", [xgb("reg:logistic"), lgbm("cross_entropy")])
def test_a_regressor_of_shares_gives_amounts_unless_classes_are_named(model, tmp_path):
    model.fit(X, Y / Y.max())
    booster = model.booster_ if isinstance(model, LGBMRegressor) else model.get_booster()
    booster.save_model(path := tmp_path / "model.json")
    assert_same_amounts(rw.convert(model), model)
    for saved in (booster, path):
        assert rw.convert(saved) == rw.convert(model)
        decided = rw.Engine(rw.convert(saved, classes=["low", "high"])).decide_frame(NEW, probabilities=True)
        assert decided["prediction_probability_high"].to_numpy() == pytest.approx(model.predict(NEW), abs=1e-5)
        assert rw.extract(saved, X, max_terms=6).origin.scores.r2 > 0.8


@pytest.mark.parametrize("objective", ["reg:logistic", "binary:logistic"])
@pytest.mark.parametrize("kind", [XGBClassifier, XGBRegressor])
def test_a_file_gives_what_the_estimator_that_saved_it_does(kind, objective, tmp_path):
    model = kind(n_estimators=2, objective=objective, n_jobs=1).fit(X, Y.median() < Y)
    model.save_model(path := tmp_path / "model.json")
    given = rw.Engine(rw.convert(path)).decide_frame(NEW)["prediction"].to_numpy(float)
    assert given == pytest.approx(model.predict(NEW), abs=1e-5)


def test_one_tree_is_still_an_amount_when_read_back_from_text():
    model = DecisionTreeRegressor(max_depth=2).fit(X, Y)
    found = rw.evaluate(rw.parse(str(rw.convert(model))), X.assign(price=Y), "price")
    assert found.r2 == pytest.approx(model.score(X, Y))


def test_a_pipeline_is_undone_and_its_rules_are_evaluated():
    rows = ROWS.assign(b=np.where(ROWS.b > 20, "big", "small"))
    coder = make_column_transformer((OneHotEncoder(), ["b"]), (StandardScaler(), ["a"]))
    model = make_pipeline(coder, xgb("reg:gamma")).fit(rows, PRICE)
    found = rw.evaluate(rw.convert(model), rows.assign(price=PRICE), "price")
    assert found.r2 == pytest.approx(model.score(rows, PRICE), abs=1e-5)


def test_what_is_not_exact_is_refused():
    shifted = DecisionTreeRegressor(max_depth=2).fit(X, Y)
    shifted.predict = lambda rows: DecisionTreeRegressor.predict(shifted, rows) + 0.001
    for model, cause in [
        (shifted, "an amount was 0.001 off"),
        (lgbm("l2", reg_sqrt=True).fit(X, Y), "square root"),
        (DecisionTreeRegressor().fit(X, X), "several targets"),
        (xgb("reg:quantileerror", quantile_alpha=[0.1, 0.9]).fit(X, Y), "one target"),
        (XGBClassifier(n_estimators=2, objective="reg:squarederror").fit(X, Y > 5000), "regressor's objective"),
    ]:
        with pytest.raises(rw.Inexact, match=cause):
            rw.convert(model)


@pytest.mark.parametrize("form", ["estimator", "booster", "file", "function"])
def test_a_regressor_is_explained_as_an_amount_even_between_0_and_1(form, tmp_path):
    model = lgbm("l2", learning_rate=0.5).fit(X, Y / Y.max() / 2 + 0.2)
    model.booster_.save_model(path := tmp_path / "model.txt")
    given = {"estimator": model, "booster": model.booster_, "file": path, "function": model.predict}[form]
    rules = rw.extract(given, X, max_terms=10, amount=form == "function" or None)
    assert rules.terms <= 10 and not rules.lets and rules.origin.scores.r2 > 0.85
    assert rw.evaluate(rules, NEW.assign(prediction=model.predict(NEW))).r2 > 0.85


@pytest.mark.parametrize("missing", [0, 1, np.nan])
def test_a_flag_is_read_where_one_of_its_values_or_none_is_a_gap(missing):
    rows = ROWS.assign(flag=ROWS.b > 20).drop(columns="b")
    if np.isnan(missing):
        rows["flag"] = rows.flag.astype("boolean").where(rows.flag)
    model = XGBRegressor(n_estimators=5, max_depth=3, missing=missing).fit(rows, PRICE)
    decided = rw.Engine(rw.convert(model, name="price")).decide_frame(rows)
    assert decided["price"].to_numpy() == pytest.approx(model.predict(rows), rel=1e-5)
