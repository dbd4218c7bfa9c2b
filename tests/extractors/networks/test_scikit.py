import numpy as np
import pandas as pd
import pytest
from sklearn.compose import make_column_transformer
from sklearn.impute import SimpleImputer
from sklearn.linear_model import LogisticRegression
from sklearn.neural_network import MLPClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, QuantileTransformer, StandardScaler

import rulewright as rw
from tests.extractors.problems import decided, mixed, monk, quadrants

pytestmark = pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")


def mlp(hidden=(8,), **settings):
    return MLPClassifier(hidden, solver="lbfgs", alpha=0.1, max_iter=100, random_state=0, **settings)


def pipeline(frame, **settings):
    numbers = make_pipeline(SimpleImputer(), StandardScaler())
    columns = make_column_transformer((numbers, ["net income", "debt"]), (OneHotEncoder(), ["housing"]))
    return make_pipeline(columns, mlp(**settings)).fit(frame.drop(columns="y"), frame.y)


@pytest.mark.parametrize(("classes", "hidden", "activation"), [(2, (8,), "relu"), (3, (5, 4), "tanh")])
def test_a_pipeline_converts_exactly_and_prunes(classes, hidden, activation):
    frame, later = mixed(400, classes=classes), mixed(200, 1, classes)
    model = pipeline(frame, hidden=hidden, activation=activation)
    network = rw.networks.from_sklearn(model, frame, "y")
    assert network.predict_proba(later) == pytest.approx(model.predict_proba(later.drop(columns="y")), abs=1e-6)
    pruned = rw.networks.prune(model, frame, "y")
    assert pruned.size < network.size / 2
    assert rw.networks.evaluate(pruned, later, "y")["accuracy"] > 0.9


@pytest.mark.parametrize("method", ["local", "neurorule", "neurolinear", "rerx", "trepan"])
def test_fidelity_is_to_the_users_model(method):
    frame = mixed(400)
    model = pipeline(frame)
    rulebook = rw.learn(frame, "y", method=method, network=model)
    agreement = np.mean(decided(rulebook, frame) == model.predict(frame.drop(columns="y")))
    assert rulebook.origin.scores["fidelity"] == pytest.approx(agreement)
    assert agreement > 0.9


def test_a_model_that_learned_its_gaps_as_none_is_given_none():
    frame = mixed(400)
    frame["housing"] = frame["housing"].astype(object).where(frame["housing"].notna(), None)
    model = pipeline(frame)
    rulebook = rw.learn(frame, "y", method="trepan", network=model)
    agreement = np.mean(decided(rulebook, frame) == model.predict(frame.drop(columns="y")))
    assert rulebook.origin.scores["fidelity"] == pytest.approx(agreement)


def test_models_fitted_on_dummies_or_arrays():
    dummies, frame = pd.get_dummies(monk(1).drop(columns="y")), quadrants()
    for table, x in ((monk(1), dummies), (frame, frame[["a", "b"]].to_numpy())):
        model = mlp().fit(x, table.y)
        assert list(rw.networks.from_sklearn(model, table, "y").predict(table)) == list(model.predict(x))


def test_what_cannot_be_converted_is_refused():
    frame = quadrants()
    bent = make_pipeline(QuantileTransformer(n_quantiles=50), mlp()).fit(frame[["a", "b"]], frame.y)
    for model, message in ((bent, "rw.extract"), (LogisticRegression(), "rw.extract"), (mlp(), "not been fitted")):
        with pytest.raises(rw.Error, match=message):
            rw.learn(frame, "y", method="rerx", network=model)
