"""A sweep of model settings, wrappers and steps, each against its library's own classes and chances."""

import numpy as np
import pytest
import sklearn
from lightgbm import LGBMClassifier
from sklearn.calibration import CalibratedClassifierCV
from sklearn.compose import make_column_transformer
from sklearn.ensemble import GradientBoostingClassifier, HistGradientBoostingClassifier, RandomForestClassifier
from sklearn.frozen import FrozenEstimator
from sklearn.impute import SimpleImputer
from sklearn.model_selection import FixedThresholdClassifier, TunedThresholdClassifierCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import (
    FunctionTransformer,
    OneHotEncoder,
    PowerTransformer,
    QuantileTransformer,
    StandardScaler,
    TargetEncoder,
)
from sklearn.tree import DecisionTreeClassifier
from xgboost import XGBClassifier, XGBRFClassifier

import rulewright as rw
from tests.extractors.convert.exactness import NUMBERS, assert_exact, table

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning", "ignore::FutureWarning")


def xgboost(**settings):
    return XGBClassifier(n_estimators=5, max_depth=3, n_jobs=1, **settings)


def lightgbm(**settings):
    return LGBMClassifier(n_estimators=5, num_leaves=6, verbose=-1, n_jobs=1, **settings)


def forest(**settings):
    return RandomForestClassifier(5, max_depth=3, random_state=0, **settings)


def tree(**settings):
    return DecisionTreeClassifier(max_depth=4, random_state=0, **settings)


def gradient(**settings):
    return GradientBoostingClassifier(n_estimators=5, random_state=0, **settings)


def hist(**settings):
    return HistGradientBoostingClassifier(max_iter=5, max_leaf_nodes=6, **settings)


SETTINGS = [
    (tree, {"class_weight": "balanced"}, (2, 4)),
    (tree, {"monotonic_cst": [1, 0, 0]}, (2,)),
    (forest, {"class_weight": "balanced_subsample"}, (2, 12)),
    (gradient, {"loss": "exponential"}, (2,)),
    (gradient, {"init": "zero", "subsample": 0.7}, (2, 3)),
    (hist, {"class_weight": "balanced", "early_stopping": True}, (2, 5)),
    (xgboost, {"booster": "dart", "rate_drop": 0.5, "one_drop": 1, "normalize_type": "forest"}, (2, 3)),
    (xgboost, {"rate_drop": 0.5, "one_drop": 1}, (2,)),
    (xgboost, {"num_parallel_tree": 2, "subsample": 0.7}, (2, 3)),
    (xgboost, {"objective": "multi:softmax"}, (3,)),
    (xgboost, {"tree_method": "exact", "base_score": 0.3, "gamma": 2}, (2, 3)),
    (xgboost, {"tree_method": "approx", "grow_policy": "lossguide"}, (2, 12)),
    (XGBRFClassifier, {"n_estimators": 3, "max_depth": 3, "n_jobs": 1}, (2, 3)),
    (lightgbm, {"sigmoid": 3.0}, (2,)),
    (lightgbm, {"objective": "cross_entropy"}, (2,)),
    (lightgbm, {"objective": "multiclassova", "sigmoid": 2.0}, (3,)),
    (lightgbm, {"boosting_type": "dart", "drop_rate": 0.5}, (2, 3)),
    (lightgbm, {"boosting_type": "rf", "subsample": 0.7, "subsample_freq": 1}, (2, 3)),
    (lightgbm, {"use_missing": False, "extra_trees": True}, (2, 12)),
]


def fitted(model, classes=2, columns=NUMBERS):
    """The model, and fresh rows for it."""
    frame, y = table(400, classes, 0, gaps=False)
    return model.fit(frame[columns], y), table(200, classes, 1, gaps=False)[0][columns]


@pytest.mark.parametrize(
    ("make", "settings", "classes"),
    [(make, settings, count) for make, settings, counts in SETTINGS for count in counts],
    ids=lambda value: getattr(value, "__name__", str(value)),
)
def test_a_setting(make, settings, classes):
    assert_exact(*fitted(make(**settings), classes))


@pytest.mark.parametrize("classes", [2, 3])
@pytest.mark.parametrize("method", ["sigmoid", "isotonic", "temperature"])
@pytest.mark.parametrize("make", [forest, hist, xgboost, lightgbm])
def test_calibration(make, method, classes):
    if method == "temperature" and sklearn.__version__.startswith("1.7."):
        pytest.skip("needs scikit-learn 1.8")
    engine = assert_exact(*fitted(CalibratedClassifierCV(make(), method=method, cv=2), classes))
    assert engine.decide({"a": 2.5, "b": 9000, "n": 0}).reasons()


def test_wrappers_and_pipelines_within_each_other():
    def prepare():
        return make_column_transformer((OneHotEncoder(handle_unknown="ignore"), ["city"]), remainder=StandardScaler())

    columns = [*NUMBERS, "city"]
    frozen = FrozenEstimator(fitted(make_pipeline(prepare(), tree()), 2, columns)[0])
    for model in (
        CalibratedClassifierCV(make_pipeline(prepare(), gradient()), cv=3),
        make_pipeline(prepare(), CalibratedClassifierCV(forest(), cv=2, ensemble=False)),
        CalibratedClassifierCV(frozen, method="isotonic"),
        FixedThresholdClassifier(make_pipeline(prepare(), CalibratedClassifierCV(lightgbm(), cv=2)), threshold=0.3),
    ):
        assert_exact(*fitted(model, 2, columns))


@pytest.mark.parametrize(
    "model",
    [
        FixedThresholdClassifier(xgboost(), threshold=0.3),
        FixedThresholdClassifier(lightgbm(sigmoid=2.0), threshold=0.6, pos_label=0),
        FixedThresholdClassifier(gradient(), threshold=0.2, response_method="decision_function"),
        FixedThresholdClassifier(hist(), threshold=0.1, response_method="decision_function", pos_label=0),
        FixedThresholdClassifier(RandomForestClassifier(10, random_state=0), threshold=0.3),
        FixedThresholdClassifier(tree()),
        TunedThresholdClassifierCV(forest(), cv=2, scoring="f1"),
        TunedThresholdClassifierCV(hist(), cv=2),
    ],
)
def test_a_moved_threshold(model):
    assert_exact(*fitted(model))


@pytest.mark.parametrize("make", [tree, hist])
@pytest.mark.parametrize(
    "step",
    [
        FunctionTransformer(np.log1p),
        make_pipeline(SimpleImputer(), FunctionTransformer(np.log), StandardScaler()),
        FunctionTransformer(np.sqrt),
        FunctionTransformer(np.arcsinh),
        PowerTransformer(),
        PowerTransformer("box-cox"),
        QuantileTransformer(n_quantiles=30),
    ],
)
def test_a_rising_step(step, make):
    assert_exact(*fitted(make_pipeline(make_column_transformer((step, ["b"]), remainder="passthrough"), make())))


def test_a_cell_outside_a_logarithm_is_a_problem():
    step = make_column_transformer((FunctionTransformer(np.log), ["b"]), remainder="passthrough")
    engine = rw.Engine(rw.convert(fitted(make_pipeline(step, gradient()))[0]))
    assert [bool(engine.decide({"a": 0, "b": b, "n": 0}).problem) for b in (-1, 0, 1e-9)] == [True, True, False]


@pytest.mark.parametrize("classes", [2, 3])
def test_a_target_encoder(classes):
    step = make_column_transformer((TargetEncoder(), ["city", "code"]), remainder="passthrough")
    model, rows = fitted(make_pipeline(step, forest()), classes, [*NUMBERS, "city", "code"])
    rows.loc[::7, "city"], rows.loc[::9, "city"], rows.loc[::5, "code"] = "unseen", np.nan, 4
    assert_exact(model, rows)


def test_a_step_that_may_fall_is_refused():
    with pytest.raises(rw.DataError, match="cannot undo"):
        rw.convert(fitted(make_pipeline(FunctionTransformer(np.abs), tree()))[0])


def test_a_forest_of_short_decimals_breaks_ties_as_the_library_does():
    """Leaves of five rows hold fifths, whose sums tie as decimals but not as doubles."""
    frame, y = table(200, 2, 0, gaps=False)
    model = RandomForestClassifier(6, random_state=0).fit(frame[NUMBERS], y)
    random = np.random.default_rng(0)
    for each in model.estimators_:
        fifths = random.integers(0, 6, each.tree_.node_count)
        each.tree_.value[:, 0] = np.c_[fifths, 5 - fifths] / 5
    chances = model.predict_proba(frame[NUMBERS])
    assert (np.isclose(chances[:, 0], 0.5) & (chances[:, 0] < chances[:, 1])).any()
    assert_exact(model, frame[NUMBERS])


def test_steep_isotonic_steps_over_single_precision_are_noted():
    model, _ = fitted(CalibratedClassifierCV(xgboost(), method="isotonic", cv=2, ensemble=False))
    curve = model.calibrated_classifiers_[0].calibrators[0]
    for width, noted in ((0.1, False), (1e-5, True)):
        curve.X_thresholds_, curve.y_thresholds_ = np.array([0, 0.5, 0.5 + width, 1]), np.array([0.1, 0.1, 0.9, 0.9])
        curve._build_f(curve.X_thresholds_, curve.y_thresholds_)
        assert bool(rw.convert(model).origin.notes) == noted
