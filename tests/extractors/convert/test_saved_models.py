import sys
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from click.testing import CliRunner

import rulewright as rw
from rulewright.cli import main
from rulewright.extractors.convert import files


def test_a_saved_model_is_converted_and_explained_from_its_path(tmp_path):
    xgboost = pytest.importorskip("xgboost")
    # Each value is in many rows, so those that `extract` holds out cannot hide the threshold.
    frame = pd.DataFrame(np.random.default_rng(0).integers(50, 70, (200, 2)), columns=["debt", "age"])
    model = xgboost.XGBClassifier(n_estimators=3, max_depth=2, n_jobs=1).fit(frame, frame["debt"] > 60)
    model.save_model(file := tmp_path / "model.json")
    classes = ["repaid", "defaulted"]
    expected = [classes[each] for each in model.predict(frame)]
    exact = rw.convert(file, classes=classes)
    assert exact == rw.convert(model, classes=classes)
    for rulebook in (exact, rw.extract(str(file), frame.assign(other=1), max_terms=1, classes=classes)):
        assert rw.Engine(rulebook).decide_frame(frame)["prediction"].tolist() == expected
    with pytest.raises(rw.DataError, match="saved model"):
        rw.extract(model, frame, classes=classes)


@pytest.mark.parametrize("saved", ["classifier.json", "classifier.ubj", "booster.json", "lightgbm.txt"])
def test_a_file_is_checked_against_its_library_if_data_is_given(saved, tmp_path, monkeypatch):
    xgboost, lightgbm = pytest.importorskip("xgboost"), pytest.importorskip("lightgbm")
    rng = np.random.default_rng(0)
    frame = pd.DataFrame({"net pay": rng.normal(size=300), "city": pd.Categorical(rng.choice(list("abc"), 300))})
    y = frame["net pay"] + (frame.city == "b") + rng.normal(size=300) > 0
    if saved == "lightgbm.txt":
        model = lightgbm.LGBMClassifier(n_estimators=3, verbose=-1, n_jobs=1).fit(frame, y).booster_
    else:
        model = xgboost.XGBClassifier(enable_categorical=True, early_stopping_rounds=3, n_jobs=1)
        model.fit(frame[:200], y[:200], eval_set=[(frame[200:], y[200:])], verbose=False)
    (model.get_booster() if saved == "booster.json" else model).save_model(file := tmp_path / saved)
    assert set(rw.convert(file, data=frame).attributes) == set(frame)

    read = files._read
    monkeypatch.setattr(files, "_read", lambda *given: replace(read(*given), base=[0.5]))
    with pytest.raises(rw.Inexact, match="a probability was"):
        rw.convert(file, data=frame)
    monkeypatch.setitem(sys.modules, "lightgbm", None)
    if saved == "lightgbm.txt":
        assert rw.convert(file, data=frame).terms  # There is nothing to check it against.


def save_linear_onnx(path, output, sigmoid=False):
    """A model of 3 a - 2 b."""
    onnx = pytest.importorskip("onnx")
    pytest.importorskip("onnxruntime")
    graph = onnx.helper.make_graph(
        [
            onnx.helper.make_node("MatMul", ["x", "w"], ["sum"]),
            onnx.helper.make_node("Sigmoid" if sigmoid else "Identity", ["sum"], [output]),
        ],
        "linear",
        [onnx.helper.make_tensor_value_info("x", onnx.TensorProto.FLOAT, [None, 2])],
        [onnx.helper.make_tensor_value_info(output, onnx.TensorProto.FLOAT, [None, 1])],
        [onnx.numpy_helper.from_array(np.array([[3], [-2]], np.float32), "w")],
    )
    onnx.save(onnx.helper.make_model(graph, opset_imports=[onnx.helper.make_opsetid("", 18)], ir_version=9), path)
    return path


PAIRS = pd.DataFrame(np.random.default_rng(0).random((200, 2)).round(3), columns=["a", "b"])


def test_an_onnx_regressor_is_explained_as_an_amount(tmp_path):
    rulebook = rw.extract(save_linear_onnx(tmp_path / "m.onnx", "variable"), PAIRS, max_terms=2)
    given = rw.Engine(rulebook).decide_frame(PAIRS)["prediction"].to_numpy(float)
    assert np.abs(given - (3 * PAIRS.a - 2 * PAIRS.b)).mean() < 0.02


def test_an_onnx_chance_is_explained_as_classes(tmp_path):
    rulebook = rw.extract(save_linear_onnx(tmp_path / "m.onnx", "y", True), PAIRS, max_terms=2, classes=["no", "yes"])
    given = rw.Engine(rulebook).decide_frame(PAIRS)["prediction"]
    assert ((given == "yes") == (3 * PAIRS.a > 2 * PAIRS.b)).mean() > 0.98


def test_the_command_line_says_that_a_number_is_an_amount(tmp_path):
    PAIRS.to_csv(table := tmp_path / "pairs.csv", index=False)
    command = ["extract", str(save_linear_onnx(tmp_path / "m.onnx", "y")), str(table), "--max-terms", "2"]
    refused = CliRunner().invoke(main, command)
    assert refused.exit_code and "say --amount" in refused.output
    assert CliRunner().invoke(main, [*command, "--amount", "-o", str(tmp_path / "m.rules")]).exit_code == 0
    rules = rw.parse((tmp_path / "m.rules").read_text())
    assert rw.evaluate(rules, PAIRS.assign(prediction=3 * PAIRS.a - 2 * PAIRS.b)).r2 > 0.999


def test_a_saved_classifier_may_be_explained_by_its_chance_but_a_regressor_has_no_classes(tmp_path):
    xgboost = pytest.importorskip("xgboost")
    model = xgboost.XGBClassifier(n_estimators=3, max_depth=1, n_jobs=1).fit(PAIRS, PAIRS.a > 0.5)
    model.save_model(file := tmp_path / "model.json")
    given = rw.Engine(rw.extract(file, PAIRS, max_terms=2, amount=True)).decide_frame(PAIRS)["prediction"]
    assert np.abs(given.to_numpy(float) - model.predict_proba(PAIRS)[:, 1]).mean() < 0.02
    with pytest.raises(rw.DataError, match="no classes to name"):
        rw.extract(file, PAIRS, amount=True, classes=["no", "yes"])
    xgboost.XGBRegressor(n_estimators=1, n_jobs=1).fit(PAIRS, PAIRS.a).save_model(file)
    with pytest.raises(rw.DataError, match="gives an amount"):
        rw.extract(file, PAIRS, amount=False)
