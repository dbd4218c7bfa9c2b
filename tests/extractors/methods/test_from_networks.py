from itertools import product

import numpy as np
import pandas as pd
import pytest

import rulewright as rw
from rulewright.extractors.networks.logic import Level, unit_rules
from tests.extractors.problems import accuracy, decided, led, mixed, monk, quadrants, xor

FROM_NETWORKS = ["local", "neurorule", "neurolinear", "rerx", "trepan"]
EVERY_METHOD = [*FROM_NETWORKS, "id3", "c45", "cart", "genetic"]


def boolean_rules(weights, threshold):
    variables = {i + 1: [Level(weight, 2, 1), Level(0, 1, 1)] for i, weight in enumerate(weights)}
    return {
        frozenset(i if mask == 2 else -i for i, mask in t.masks.items()) for t in unit_rules(variables, threshold, 1)
    }


def test_the_rules_of_one_neuron():
    assert boolean_rules((6, 4, 4, 0, -4), 9) == set(map(frozenset, [(1, 2, 3), (1, 2, -5), (1, 3, -5)]))


@pytest.mark.parametrize("seed", range(10))
def test_a_neurons_rules_hold_exactly_where_it_fires(seed):
    weights = np.random.default_rng(seed).normal(size=6)
    rules = boolean_rules(weights, 0.3)
    assert not any(one < other for one in rules for other in rules)
    for bits in product((0, 1), repeat=6):
        state = {i + 1 if bit else -i - 1 for i, bit in enumerate(bits)}
        assert any(rule <= state for rule in rules) == (weights @ bits >= 0.3)


def test_a_blow_up_stops_and_says_what_to_try():
    with pytest.raises(rw.Error, match="max_fan_in"):
        boolean_rules([1] * 30, 15)


@pytest.mark.parametrize("problem", [xor(), led(), monk(1), monk(2)], ids=["xor", "led", "monk1", "monk2"])
@pytest.mark.parametrize("method", FROM_NETWORKS)
def test_known_problems_are_learned_exactly(method, problem):
    rulebook = rw.learn(problem, "y", method=method)
    assert accuracy(rulebook, problem) == rulebook.origin.scores["fidelity"] == 1


def test_trepan_finds_the_counting_rule_from_a_sample():
    rulebook = rw.learn(monk(2).sample(169, random_state=0), "y", method="trepan")
    assert accuracy(rulebook, monk(2)) == 1
    assert str(rulebook).count("at least") == 2


@pytest.mark.parametrize("method", FROM_NETWORKS)
def test_xor_of_numbers(method):
    assert accuracy(rw.learn(quadrants(), "y", method=method), quadrants(seed=1)) > 0.88


def test_rerx_gives_each_region_its_own_hyperplane():
    rng = np.random.default_rng(0)
    frame = pd.DataFrame({"a": rng.normal(size=1500), "b": rng.normal(size=1500), "kind": rng.choice(["p", "q"], 1500)})
    frame["y"] = np.where(frame.kind == "p", frame.a + frame.b > 1, frame.a - frame.b > -1)
    assert accuracy(rw.learn(frame, "y", method="rerx", hidden=1), frame) > 0.97
    assert accuracy(rw.learn(frame, "y", method="rerx", hidden=1, min_support=1), frame) < 0.93


@pytest.mark.parametrize("classes", [2, 3])
@pytest.mark.parametrize("method", EVERY_METHOD)
def test_every_kind_of_column_and_gaps(method, classes):
    frame, later = mixed(400, classes=classes), mixed(400, 1, classes)
    rulebook = rw.learn(frame, "y", method=method)
    assert set(decided(rulebook, later)) == set(frame.y)
    assert accuracy(rulebook, later) > (0.85 if classes == 2 else 0.75)
    assert bool(rulebook.origin.network) == (method in FROM_NETWORKS)


@pytest.mark.parametrize("method", EVERY_METHOD)
def test_budget_seed_and_weights(method):
    frame = mixed(200)
    small = rw.learn(frame, "y", method=method, max_terms=4)
    assert 0 < small.terms <= 4
    assert small == rw.learn(frame, "y", method=method, max_terms=4)
    twice = pd.concat([frame, frame.assign(y=frame.y.map({"bad": "good", "good": "bad"}))])
    assert accuracy(rw.learn(twice, "y", method=method, weights=[20] * 200 + [1] * 200), frame) > 0.8


@pytest.mark.parametrize("method", EVERY_METHOD)
def test_a_table_with_nothing_to_learn(method):
    frame = pd.DataFrame({"a": [0, 1] * 30, "y": ["no"] * 40 + ["yes"] * 20})
    assert set(decided(rw.learn(frame, "y", method=method), frame)) == {"no"}


def test_plain_rules():
    for method in ("rerx", "trepan"):
        assert accuracy(rw.learn(mixed(300), "y", method=method, plain=True), mixed(300)) > 0.9
    with pytest.raises(rw.Error, match="neurorule"):
        rw.learn(xor(), "y", method="neurolinear", plain=True)
