import json
import pickle

import numpy as np
import pytest
from click.testing import CliRunner
from lightgbm import LGBMClassifier
from sklearn.compose import make_column_transformer
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, StandardScaler
from xgboost import XGBClassifier

import rulewright as rw
from examples.make_loans import make_loans
from rulewright.cli import main

LOANS = make_loans(600).rename(columns={"late_payments": "late payments"})
X, Y = LOANS[["income", "debt", "late payments"]], (LOANS["status"] == "defaulted").astype(int)


def extract(*args):
    return CliRunner().invoke(main, ["extract", *args, "--json"], catch_exceptions=False)


def decided(result, frame):
    assert result.exit_code == 0, result.stderr
    return np.array(rw.Engine(rw.parse(json.loads(result.stdout)["rules"])).decide_frame(frame)["prediction"].tolist())


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    LOANS.to_csv("loans.csv", index=False)
    return tmp_path


@pytest.mark.parametrize("file", ["model.json", "model.ubj", "model.txt"])
def test_saved_trees_are_converted_and_explained(file):
    if file == "model.txt":
        model = LGBMClassifier(n_estimators=20, max_depth=2, verbose=-1, n_jobs=1).fit(X, Y)
        model.booster_.save_model(file)
    else:
        model = XGBClassifier(n_estimators=10, max_depth=2, n_jobs=1).fit(X, Y)
        model.save_model(file)
    assert (decided(extract(file, "loans.csv", "--exact"), LOANS) == model.predict(X)).all()
    named = extract(file, "loans.csv", "--max-terms", "10", "--class", "fine", "--class", "risky")
    assert ((decided(named, LOANS) == "risky") == model.predict(X)).mean() > 0.93
    plain = extract(file, "loans.csv", "--plain")
    assert "score " not in plain.stdout and (decided(plain, LOANS) == model.predict(X)).mean() > 0.9


@pytest.mark.parametrize("by_name", [True, False])
def test_an_onnx_model_is_explained(folder, by_name):
    # skl2onnx 1.20 cannot be imported beside scikit-learn 1.10.
    to_onnx = pytest.importorskip("skl2onnx", exc_type=ImportError).to_onnx
    frame = LOANS[[*X, "employment"]] if by_name else X.astype("float32")
    prepare = make_column_transformer((OneHotEncoder(), ["employment"]), (StandardScaler(), ["income", "debt"]))
    model = make_pipeline(prepare if by_name else StandardScaler(), LogisticRegression()).fit(frame, LOANS["status"])
    sample = frame[:1].astype({"employment": object}) if by_name else frame[:1].to_numpy()
    (folder / "model.onnx").write_bytes(to_onnx(model, sample).SerializeToString())
    frame.to_csv("inputs.csv", index=False)
    assert (decided(extract("model.onnx", "inputs.csv"), frame) == model.predict(frame)).mean() > 0.95
    assert "`extract`" in extract("model.onnx", "--exact").stderr


class Marks:
    def __reduce__(self):
        return open, ("opened", "w")


@pytest.mark.parametrize("file", ["model.pkl", "model.json", "model.onnx"])
def test_a_pickle_is_never_opened(folder, file):
    (folder / file).write_bytes(pickle.dumps(Marks()))
    assert "pickle" in extract(file, "loans.csv").stderr and not (folder / "opened").exists()


@pytest.mark.parametrize("content", [b"", b"{}", b'{"learner": 3}', b"tree\n", b"{" * 100_000, b"\xff\xfe"])
def test_a_damaged_model_gets_one_message(folder, content):
    for file in ("model.json", "model.onnx"):
        (folder / file).write_bytes(content)
        failed = extract(file, "loans.csv", "-o", "out.kb")
        assert failed.exit_code == 1 and file in failed.stderr and not (folder / "out.kb").exists()
