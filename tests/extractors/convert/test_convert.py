import numpy as np
import pandas as pd
import pytest
from lightgbm import LGBMClassifier
from sklearn.compose import make_column_transformer
from sklearn.decomposition import PCA
from sklearn.ensemble import (
    ExtraTreesClassifier,
    GradientBoostingClassifier,
    HistGradientBoostingClassifier,
    RandomForestClassifier,
)
from sklearn.feature_selection import SelectKBest
from sklearn.impute import SimpleImputer
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import MinMaxScaler, OneHotEncoder, OrdinalEncoder, RobustScaler, StandardScaler
from sklearn.tree import DecisionTreeClassifier
from xgboost import Booster, XGBClassifier

import rulewright as rw
from tests.extractors.convert.exactness import LABELS, NUMBERS, assert_exact, table

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")
MODELS = {
    "tree": lambda: DecisionTreeClassifier(min_samples_leaf=3, random_state=0),
    "forest": lambda: RandomForestClassifier(6, min_samples_leaf=3, random_state=0),
    "extra": lambda: ExtraTreesClassifier(4, max_depth=6, random_state=0),
    "gradient": lambda: GradientBoostingClassifier(n_estimators=8, random_state=0),
    "hist": lambda: HistGradientBoostingClassifier(max_iter=8, min_samples_leaf=5),
    "xgboost": lambda: XGBClassifier(n_estimators=8, max_depth=4, enable_categorical=True, n_jobs=1),
    "xgboost zero": lambda: XGBClassifier(n_estimators=8, missing=0.0, n_jobs=1),
    "dart": lambda: XGBClassifier(n_estimators=8, booster="dart", rate_drop=0.3, n_jobs=1),
    "lightgbm": lambda: LGBMClassifier(n_estimators=8, min_data_per_group=5, verbose=-1, n_jobs=1),
    "lightgbm zero": lambda: LGBMClassifier(n_estimators=8, zero_as_missing=True, verbose=-1, n_jobs=1),
}


@pytest.mark.parametrize("classes", [2, 3])
@pytest.mark.parametrize("kind", MODELS)
def test_numbers_and_gaps(kind, classes):
    frame, y = table(400, classes, 0, gaps=kind != "gradient")
    if kind == "xgboost zero":
        frame = frame.fillna({"a": 0, "n": 0})
    fresh = table(300, classes, 1, gaps=kind not in ("gradient", "xgboost zero"))[0][NUMBERS]
    if kind not in ("gradient", "xgboost zero"):
        fresh.loc[::9, "b"] = np.nan  # A gap in a column that had none in training.
    assert_exact(MODELS[kind]().fit(frame[NUMBERS], y), fresh)


@pytest.mark.parametrize("classes", [2, 3])
@pytest.mark.parametrize("kind", ["hist", "xgboost", "lightgbm"])
def test_the_librarys_own_categories(kind, classes):
    (frame, y), fresh = table(600, classes, 0), table(300, classes, 1)[0]
    if kind != "xgboost":
        fresh.loc[::11, "city"] = "unseen"
    as_categories = dict.fromkeys(LABELS, "category")
    assert_exact(MODELS[kind]().fit(frame.astype(as_categories), y), fresh.astype(as_categories))


def test_categories_given_as_codes():
    frame, y = table(600, 2, 0)
    model = MODELS["lightgbm"]().fit(frame[["a", "code"]], y, categorical_feature=["code"])
    assert_exact(model, frame[["a", "code"]].assign(code=np.resize([10, 20, 35, 7, -1, np.nan], 600)))


PREPARATIONS = {
    "dense": lambda: (
        make_pipeline(SimpleImputer(add_indicator=True), StandardScaler()),
        OneHotEncoder(handle_unknown="infrequent_if_exist", min_frequency=20, drop="first", sparse_output=False),
    ),
    "sparse": lambda: (
        make_pipeline(SimpleImputer(strategy="median"), MinMaxScaler()),
        OneHotEncoder(handle_unknown="ignore"),
    ),
    "ordinal": lambda: (
        make_pipeline(RobustScaler(), SimpleImputer()),
        make_pipeline(
            SimpleImputer(strategy="most_frequent"),
            OrdinalEncoder(handle_unknown="use_encoded_value", unknown_value=-1),
        ),
    ),
}


@pytest.mark.parametrize("preparation", PREPARATIONS)
@pytest.mark.parametrize("kind", ["tree", "forest", "gradient", "hist", "xgboost", "lightgbm"])
def test_through_a_pipeline(kind, preparation):
    (frame, y), fresh = table(500, 2, 0), table(300, 2, 1)[0]
    fresh.loc[::11, "city"], fresh.loc[::13, "code"] = "unseen", 99
    numbers, labels = PREPARATIONS[preparation]()
    prepare = make_column_transformer((numbers, NUMBERS), (labels, LABELS), sparse_threshold=float(kind != "hist"))
    target = y if kind == "xgboost" else np.array(["no", "yes"])[y]
    assert_exact(make_pipeline(prepare, MODELS[kind]()).fit(frame, target), fresh)


def test_early_stopping_is_honoured():
    frame, y = table(400, 2, 0)
    model = XGBClassifier(n_estimators=60, learning_rate=0.9, early_stopping_rounds=5, n_jobs=1)
    model.fit(frame[NUMBERS][:300], y[:300], eval_set=[(frame[NUMBERS][300:], y[300:])], verbose=False)
    assert_exact(model, frame[NUMBERS])


def test_a_tree_deeper_than_blocks_may_nest():
    frame = pd.DataFrame({"a": np.arange(300.0)})
    model = DecisionTreeClassifier().fit(frame, np.arange(300) % 2)
    assert model.get_depth() > 100
    assert_exact(model, frame)


def test_a_record_that_the_model_rejects_gets_a_problem():
    frame, y = table(300, 2, 0, gaps=False)
    prepare = make_column_transformer((OneHotEncoder(), ["city"]), ("passthrough", ["a"]))
    engine = rw.Engine(rw.convert(make_pipeline(prepare, MODELS["gradient"]()).fit(frame, y)))
    assert "Paris" in engine.decide({"city": "Paris", "a": 1}).problem
    assert "missing" in engine.decide({"city": "Oslo", "a": None}).problem


@pytest.mark.parametrize(
    "model",
    [
        LogisticRegression(),
        make_pipeline(PCA(), DecisionTreeClassifier()),
        LGBMClassifier(n_estimators=3, linear_tree=True, verbose=-1),
        XGBClassifier(n_estimators=3, booster="gblinear"),
    ],
)
def test_what_cannot_be_exact_points_to_extract(model):
    frame, y = table(200, 2, 0, gaps=False)
    with pytest.raises(rw.Error, match="`extract`"):
        rw.convert(model.fit(frame[["a", "n"]], y))


@pytest.mark.parametrize("kind", ["tree", "forest", "extra", "gradient", "hist", "xgboost", "lightgbm"])
def test_columns_of_true_and_false(kind, tmp_path):
    frame, y = table(300, 2, 0, gaps=False)
    frame = pd.get_dummies(frame)
    model = MODELS[kind]().fit(frame, y)
    engine, expected = rw.Engine(rw.convert(model, columns=frame.columns)), model.predict(frame).tolist()
    assert [engine.decide(record)["prediction"] for record in frame.to_dict("records")] == expected
    frame.to_csv(tmp_path / "rows.csv", index=False)
    for rows in (frame, pd.read_csv(tmp_path / "rows.csv", dtype=str), frame.astype(float)):
        assert engine.decide_frame(rows)["prediction"].tolist() == expected
    other = frame.assign(city_Rome=frame["a"], city_Oslo=frame["n"])
    assert engine.decide_frame(other)["prediction"].tolist() == model.predict(other).tolist()


def test_through_a_selector_and_a_remainder():
    frame, y = table(300, 2, 0, gaps=False)
    prepare = make_column_transformer((OneHotEncoder(), ["city"]), remainder="passthrough")
    assert_exact(make_pipeline(prepare, SelectKBest(k=4), MODELS["forest"]()).fit(frame, y), frame)


def test_a_model_that_cannot_decide_is_refused():
    frame, y = table(100, 2, 0, gaps=False)
    tree = DecisionTreeClassifier().fit(frame[NUMBERS], y)
    for model in (RandomForestClassifier(), Booster(), GridSearchCV(tree, {}), make_pipeline(StandardScaler(), tree)):
        with pytest.raises(rw.Error, match="not been fitted"):
            rw.convert(model)
    with pytest.raises(rw.Error, match="one class"):
        rw.convert(MODELS["forest"]().fit(frame[NUMBERS], y * 0))
    with pytest.raises(rw.Error, match="no such file"):
        rw.convert("model.json")
