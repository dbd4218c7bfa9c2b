from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from sklearn.metrics import roc_auc_score

import rulewright as rw
from rulewright.extractors.networks import model
from rulewright.extractors.networks.coding import make_inputs, scaler
from rulewright.extractors.networks.training import Objective, Trainer, fit
from rulewright.extractors.training.labelled import dataset
from tests.extractors.problems import led, mixed, monk, xor

networks = rw.networks
SLIDES = (np.array([[0.2, -0.3], [0.4, 0.1], [-0.5, 0.2], [-0.4, 0.2]]), np.array([[-0.3], [-0.2], [0.1]]))
EXAMPLE = model.Network((), SLIDES, (0, 1), "logistic", "squared")
CASE = model.Cases(np.array([[1.0], [0.0], [1.0]]), np.array([1]), np.ones(1))


def backprop(**settings):
    return model.flatten(fit(EXAMPLE, CASE, Trainer("backprop", decay=0, rate=0.9, **settings)))


def test_one_step_of_back_propagation():
    _, hidden, net = model.forward(EXAMPLE, CASE.x)
    assert [*hidden.ravel(), model.logistic(net).item()] == pytest.approx([0.332, 0.525, 0.474], abs=5e-4)
    first, second = model.unflatten(EXAMPLE, backprop(epochs=1, update="case")).layers
    assert first[0] == pytest.approx([0.192, -0.306], abs=5e-4)
    assert second.ravel() == pytest.approx([-0.261, -0.138, 0.218], abs=5e-4)


def test_momentum_adds_a_share_of_the_last_step():
    first = backprop(epochs=1) - model.flatten(EXAMPLE)
    assert backprop(epochs=2, momentum=0.5) == pytest.approx(backprop(epochs=2) + 0.5 * first)


@pytest.mark.parametrize("rule", [{"min_change": 0.2}, {"max_error": 0.5}])
def test_stopping_rules(rule):
    assert list(backprop(epochs=50, **rule)) == list(backprop(epochs=1)) != list(backprop(epochs=50))


def test_scalings():
    offset, scale = scaler(np.array([20.0, 100.0]), "min-max")
    assert (40 - offset) / scale == 0.25
    assert scaler(np.array([-986.0, 917.0]), "decimal") == (0, 1000)


def test_one_hot_and_thermometer_codes():
    frame = pd.DataFrame({"age": [20, 30, 40] * 4, "home": list("abc") * 4, "y": [0, 1, 0] * 4})
    network = networks.train(frame, "y", hidden=1, coding="thermometer")
    assert network.activations(frame[:3])[0].tolist() == [[0, 0, 1, 0, 0], [1, 0, 0, 1, 0], [1, 1, 0, 0, 1]]


@pytest.mark.parametrize("classes", [2, 3])
@pytest.mark.parametrize("loss", model.LOSSES)
@pytest.mark.parametrize("activation", ["tanh", "logistic"])
def test_gradient_matches_finite_differences(activation, loss, classes):
    data, _ = dataset(mixed(60, classes=classes), "y")
    inputs = make_inputs(data)
    layers = model.random_layers([len(inputs), 3, 2], classes, np.random.default_rng(0))
    objective = Objective(
        model.Network(inputs, layers, data.classes, activation, loss), model.Cases.of(inputs, data), 0.1
    )
    at, steps = objective.start, 1e-6 * np.eye(len(objective.start))
    numeric = [(objective.value(at + step) - objective.value(at - step)) / 2e-6 for step in steps]
    assert objective.value_and_slope(at)[1] == pytest.approx(numeric, abs=1e-5)


@pytest.mark.parametrize("loss", model.LOSSES)
@pytest.mark.parametrize(
    "settings",
    [
        {},
        {"optimizer": "conjugate-gradient"},
        {"optimizer": "quasi-newton", "activation": "logistic"},
        {"optimizer": "evolution", "epochs": 80},
        {"optimizer": "backprop", "momentum": 0.9, "max_error": 0.1},
        {"optimizer": "backprop", "update": "case", "max_error": 0.1},
    ],
)
def test_every_optimiser_learns_xor(settings, loss):
    assert list(networks.train(xor(), "y", hidden=4, loss=loss, **settings).predict(xor())) == [0, 1, 1, 0]


@pytest.mark.parametrize("architecture", ["grow", "remove", "evolve"])
def test_architecture_is_found(architecture):
    network = networks.train(monk(2), "y", architecture=architecture, hidden=6)
    assert networks.evaluate(network, monk(2), "y")["accuracy"] == 1
    assert 2 <= network.hidden[0] <= 4


@pytest.mark.parametrize("method", ["fast", "setiono"])
def test_pruning_keeps_the_ten_digits(method):
    full = networks.train(led(), "y", hidden=5)
    pruned = networks.prune(full, led(), "y", method=method)
    assert list(pruned.predict(led())) == list(range(10))
    assert pruned.size < 0.6 * full.size


def test_pruning_finds_the_relevant_columns_and_obeys_a_limit():
    frame = monk(1)
    full = networks.train(frame, "y", hidden=6)
    assert {each.attribute.name for each in networks.prune(full, frame, "y").inputs} == {"a1", "a2", "a5"}
    assert networks.prune(full, frame, "y", max_links=5).size <= 5


def test_cutoff_and_areas():
    frame = mixed(300).drop(columns="debt")
    network = networks.choose_cutoff(networks.train(frame, "y", hidden=1), frame, "y")
    scores, good = networks.evaluate(network, frame, "y"), (frame.y == network.classes[1]).to_numpy()
    chance, said = network.predict_proba(frame)[:, 1], network.predict(frame) == network.classes[1]
    assert scores["accuracy"] == pytest.approx(max(np.mean((chance >= c) == good) for c in chance))
    assert scores["auc"] == pytest.approx(roc_auc_score(good, chance))
    assert scores["discrete_auc"] == pytest.approx((1 - said[~good].mean() + said[good].mean()) / 2)


def test_modules_average_their_log_odds():
    frame = mixed(200)
    parts = [networks.train(frame, "y", hidden=2, exclude=[name], decay=3) for name in ("debt", "housing")]

    def odds(network):
        return np.diff(np.log(network.predict_proba(frame)))

    assert odds(networks.combine(parts)) == pytest.approx((odds(parts[0]) + odds(parts[1])) / 2, abs=1e-6)
    with pytest.raises(rw.Error, match="same classes"):
        networks.combine([parts[0], replace(parts[1], activation="logistic")])


def test_subsets_beat_their_first_module_and_can_be_explained():
    frame = mixed(400)
    one, many = (networks.train_on_subsets(frame, "y", hidden=1, share=0.1, max_modules=n) for n in (1, 8))
    cases = model.Cases.of(one.inputs, dataset(frame, "y")[0])
    assert model.loss_of(many, cases) <= model.loss_of(one, cases)
    assert rw.learn(frame, "y", method="trepan", network=many).origin.scores["fidelity"] > 0.9


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"hiden": 2}, 'Did you mean "hidden"'),
        ({"hidden": 0}, "hidden must be a whole number"),
        ({"optimizer": "backpropp"}, 'Did you mean "backprop"'),
        ({"momentum": 0.9}, "setting of optimizer"),
        ({"start": [[[1.0]]]}, "needs 2 rows"),
        ({"hidden": 10**7}, "limit"),
    ],
)
def test_bad_settings(settings, message):
    with pytest.raises(rw.Error, match=message):
        networks.train(xor(), "y", **settings)


@pytest.mark.parametrize("loss", ["cross-entropy", "squared"])
def test_shared_passes_give_nearly_the_exact_curvature(loss, monkeypatch):
    rng = np.random.default_rng(0)
    network = model.Network((), model.random_layers([3, 2], 12, rng), tuple(range(12)), loss=loss)
    cases = model.Cases(rng.normal(size=(3, 4000)), rng.integers(12, size=4000), np.ones(4000))
    shared = model.curvature(network, cases, model.free_weights(network))
    monkeypatch.setattr(model, "MIN_PASSES", 12)
    exact = model.curvature(network, cases, model.free_weights(network))
    assert 0 < np.linalg.norm(shared - exact) < 0.1 * np.linalg.norm(exact)


def bureau(seed):
    rng = np.random.default_rng(seed)
    months = rng.choice([-7, -7, -7, 99999999, 99999999, np.nan, *range(40)], 1200)
    is_bad = (months == -7) | ((months >= 25) & (months < 40))
    return pd.DataFrame({"months": months, "age": rng.integers(18, 80, 1200), "risk": np.where(is_bad, "bad", "good")})


@pytest.mark.parametrize("method", ["rerx", "neurolinear", "trepan", "neurorule"])
def test_a_network_takes_special_codes_for_categories_and_so_do_its_rules(method):
    known, new = bureau(0), bureau(1)
    network = networks.prune(networks.train(known, "risk", hidden=2), known, "risk")
    assert (network.predict(new) == new.risk).mean() > 0.99 and networks.evaluate(network, new, "risk").accuracy > 0.99
    rulebook = rw.learn(known, "risk", method=method, network=network)
    assert rulebook.attributes["months"].code_values == (-7, 99999999)
    assert (rw.Engine(rulebook).decide_frame(new).risk == new.risk).mean() > 0.97


def test_a_network_is_told_its_codes_and_refuses_others():
    known = bureau(0)
    plain = networks.train(known, "risk", hidden=1, options=rw.ReadOptions(codes={"months": []}))
    assert not any("code" in each.name for each in plain.inputs)
    with pytest.raises(rw.DataError, match="other special codes"):
        options = rw.ReadOptions(codes={"months": [-7]})
        rw.learn(known, "risk", method="trepan", network=networks.train(known, "risk", hidden=1), options=options)
