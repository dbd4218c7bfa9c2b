"""Where a library keeps too little, or reads a cell in its own way: its answer, or a refusal."""

import json

import lightgbm as lgb
import numpy as np
import pandas as pd
import pytest
import xgboost as xgb
from sklearn.ensemble import HistGradientBoostingClassifier
from sklearn.impute import SimpleImputer
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder
from sklearn.tree import DecisionTreeClassifier

import rulewright as rw
from rulewright.extractors.convert import from_xgboost
from rulewright.extractors.convert.files import open_model
from tests.extractors.convert.exactness import NUMBERS, assert_exact, assert_same, table

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")
ROWS = 400


@pytest.fixture
def random():
    return np.random.default_rng(0)


def lightgbm():
    return lgb.LGBMClassifier(n_estimators=6, min_data_per_group=5, verbose=-1, n_jobs=1)


def xgboost(**settings):
    return xgb.XGBClassifier(**{"n_estimators": 6, "enable_categorical": True, "n_jobs": 1} | settings)


def assert_like_booster(rulebook, rows, chance):
    assert_same(rulebook, rows, [0, 1], (chance > 0.5).astype(int).tolist(), np.c_[1 - chance, chance])


def test_a_misread_model_is_refused(monkeypatch):
    frame, y = table(ROWS, 2, 0)
    model = xgboost().fit(frame[NUMBERS], y)
    read = from_xgboost._tree
    monkeypatch.setattr(from_xgboost, "_tree", lambda tree, output, weight, gap: read(tree, output, 1.001, gap))
    with pytest.raises(rw.DataError, match="a probability was"):
        rw.convert(model)
    monkeypatch.undo()
    monkeypatch.setattr(
        from_xgboost, "single", lambda values: np.asarray(values, dtype=float)
    )  # one bit at a threshold
    with pytest.raises(rw.DataError, match="check of the rules"):
        rw.convert(model)


def test_a_model_with_its_own_predict_is_refused():
    frame, y = table(ROWS, 2, 0)
    model = DecisionTreeClassifier(max_depth=3).fit(frame[NUMBERS], y)
    model.predict = lambda rows: (model.predict_proba(rows)[:, 1] > 0.99).astype(int)
    with pytest.raises(rw.DataError, match="another class"):
        rw.convert(model)


@pytest.mark.parametrize("first_region", [0, 1])
def test_lightgbm_categories_go_to_their_own_column(random, first_region):
    grades = pd.Categorical(random.integers(1, 6, ROWS), ordered=True)
    frame = pd.DataFrame({"region": random.integers(0, 5, ROWS) + first_region, "grade": grades})
    y = frame["region"].isin([2, 4]) ^ (grades > 3)
    model = lightgbm().fit(frame, y.astype(int), categorical_feature=["region"])
    assert_exact(model, frame, data=frame.head())
    if first_region:
        assert_exact(model, frame)
    else:  # Both columns held 0 to 4, as far as LightGBM saw.
        with pytest.raises(rw.DataError, match="`data`"):
            rw.convert(model)


def test_a_doubtful_owner_of_categories_takes_no_other_value(random):
    frame = pd.DataFrame({"sex": pd.Categorical(random.choice(["f", "m"], ROWS)), "flag": random.integers(0, 2, ROWS)})
    model = lightgbm().fit(frame, ((frame["sex"] == "f") & (frame["flag"] == 1)).astype(int))
    engine = assert_exact(model, frame)
    assert engine.decide({"sex": "x", "flag": 1}).problem
    assert "`data`" in rw.convert(model).origin.notes[0]
    assert_exact(model, frame.assign(sex=pd.Categorical(["x"] * ROWS)), data=frame)


@pytest.mark.parametrize("make", [lightgbm, xgboost, HistGradientBoostingClassifier])
def test_ordered_categories(make):
    frame, y = table(ROWS, 2, 0)
    frame = frame[["b", "city"]].astype({"city": "category"}).assign(band=pd.cut(frame["a"], 3, labels=list("lmh")))
    assert_exact(make().fit(frame, y), frame)


@pytest.mark.parametrize("make", [lightgbm, xgboost])
def test_accented_categories(random, make):
    frame = pd.DataFrame({"town": pd.Categorical(random.choice(["Zürich", "Genève", "Bern", "東京"], ROWS))})
    model = make().fit(frame, frame["town"].isin(["Zürich", "Bern"]).astype(int))
    assert_exact(model, frame, data=frame.head(0))
    if make is lightgbm or b"utf8_bytes" in model.get_booster().save_raw("json"):
        assert_exact(model, frame)
    else:
        with pytest.raises(rw.DataError, match="only part of the categories"):
            rw.convert(model)


def test_an_xgboost_file_from_before_it_kept_categories(random, tmp_path):
    frame = pd.DataFrame({"region": pd.Categorical(random.integers(1, 6, ROWS)), "x": random.normal(size=ROWS)})
    model = xgboost().fit(frame, frame["region"].isin([2, 5]).astype(int))
    saved = json.loads(model.get_booster().save_raw("json"))
    del saved["learner"]["gradient_booster"]["model"]["cats"]
    (file := tmp_path / "old.json").write_text(json.dumps(saved))
    for source in (file, xgb.Booster(model_file=file)):
        with pytest.raises(rw.DataError, match='not kept the categories of "region"'):
            rw.convert(source)
        assert_like_booster(rw.convert(source, data=frame), frame, model.predict_proba(frame)[:, 1])


def test_an_unseen_spelling_is_not_a_known_category(random):
    frame = pd.DataFrame({"housing": random.choice(["rent", "own", "free"], ROWS)})
    y, others = (frame["housing"] == "rent").astype(int), pd.DataFrame({"housing": ["Rent", "rent ", "rent.", "rent"]})
    assert_exact(make_pipeline(OneHotEncoder(handle_unknown="ignore"), DecisionTreeClassifier()).fit(frame, y), others)
    assert_exact(lightgbm().fit(frame.astype("category"), y), others.astype("category"))
    strict = make_pipeline(OneHotEncoder(), DecisionTreeClassifier()).fit(frame, y)
    assert rw.Engine(rw.convert(strict)).decide_frame(others)["problem"].notna().tolist() == [True, True, True, False]


@pytest.mark.parametrize("cells", [[True, True, False, None], ["a", "a", "b", None], ["a", None, None, "b"]])
def test_none_before_an_imputer(random, cells):
    frame = pd.DataFrame({"job": random.choice(np.array(cells, object), ROWS)}, dtype=object)
    y = (frame["job"] == cells[0]).astype(int)

    def fit(*steps):
        return make_pipeline(*steps, OneHotEncoder(), DecisionTreeClassifier()).fit(frame, y)

    if cells.count(None) == 1:  # Where None is commonest, scikit-learn's versions differ on what it imputes.
        with pytest.raises(rw.DataError, match="None from NaN"):
            rw.convert(fit(SimpleImputer(strategy="most_frequent")))
    assert_exact(fit(), frame)
    for gap in (None, pd.NA):
        assert_exact(fit(SimpleImputer(strategy="most_frequent", missing_values=gap)), frame)


@pytest.mark.parametrize("model", [lightgbm(), HistGradientBoostingClassifier(max_iter=6)])
def test_infinities_and_narrow_floats(model):
    frame, y = table(ROWS, 2, 0)
    frame = frame[NUMBERS].assign(a=frame["a"].mask(frame["a"] > 1, np.inf).mask(frame["a"] < -1, -np.inf))
    assert_exact(model.fit(frame, y), frame)
    narrow = frame.round(1).astype("float32")
    model.fit(narrow, y)
    assert_same(rw.convert(model), narrow, [0, 1], model.predict(narrow).tolist(), model.predict_proba(narrow))


def test_an_infinity_that_the_model_rejects_is_a_problem():
    frame, y = table(ROWS, 2, 0)
    assert rw.Engine(rw.convert(DecisionTreeClassifier().fit(frame[["a"]], y))).decide({"a": np.inf}).problem


@pytest.mark.parametrize("kind", ["int64", "float64"])
def test_lightgbm_reads_an_array_of_integers_in_single_precision(random, kind):
    cells = random.integers(10**9, 10**9 + 3000, (ROWS, 1)).astype(kind)
    model = lightgbm().fit(cells, (cells[:, 0] % 1000 > 500).astype(int))
    every = np.arange(10**9, 10**9 + 3000).astype(kind)[:, None]
    rows = pd.DataFrame(every, columns=["x0"])
    for rulebook in (rw.convert(model), rw.convert(model, data=rows.head())):
        assert_same(rulebook, rows, [0, 1], model.predict(every).tolist(), model.predict_proba(every))


def test_a_booster_uses_every_tree_and_its_estimator_the_best(tmp_path):
    frame, y = table(ROWS, 2, 0)
    rows = frame[NUMBERS]
    model = xgboost(n_estimators=40, learning_rate=0.9, early_stopping_rounds=5)
    model.fit(rows[:300], y[:300], eval_set=[(rows[300:], y[300:])], verbose=False)
    model.save_model(file := tmp_path / "model.json")
    best, every = model.predict_proba(rows)[:, 1], model.get_booster().predict(xgb.DMatrix(rows))
    assert np.abs(best - every).max() > 0.01
    assert_like_booster(rw.convert(file), rows, best)
    for booster in (model.get_booster(), xgb.Booster(model_file=file)):
        assert_like_booster(rulebook := rw.convert(booster), rows, every)
        assert "XGBClassifier would stop" in rulebook.origin.notes[0]


@pytest.mark.parametrize(("batch", "external"), [(None, True), (1, False), (8, True)])
def test_onnx_with_side_weights_or_a_fixed_batch(random, tmp_path, batch, external):
    onnx = pytest.importorskip("onnx")
    weights, frame = random.normal(size=(4, 3)).astype("f"), pd.DataFrame(random.normal(size=(21, 4)))
    graph = onnx.helper.make_graph(
        [onnx.helper.make_node("MatMul", ["x", "w"], ["y"])],
        "linear",
        [onnx.helper.make_tensor_value_info("x", onnx.TensorProto.FLOAT, [batch, 4])],
        [onnx.helper.make_tensor_value_info("y", onnx.TensorProto.FLOAT, [batch, 3])],
        [onnx.numpy_helper.from_array(weights, "w")],
    )
    model = onnx.helper.make_model(graph, opset_imports=[onnx.helper.make_opsetid("", 18)], ir_version=9)
    onnx.save(model, file := tmp_path / "m.onnx", save_as_external_data=external, location="m.data", size_threshold=0)
    assert open_model(file, frame)(frame).tolist() == (frame.to_numpy() @ weights).argmax(axis=1).tolist()
