from itertools import combinations, product

import numpy as np
import pandas as pd
import pytest

import rulewright as rw
from rulewright.extractors.methods.c45 import expected_errors
from rulewright.extractors.training.information import entropy
from rulewright.extractors.training.labelled import dataset
from rulewright.extractors.trees.conditions import columns_of, holds, terms
from rulewright.extractors.trees.grow import Sample, grow
from rulewright.extractors.trees.splits import best_split
from rulewright.extractors.trees.tree import frontier
from rulewright.grammar.walk import names
from tests.extractors.problems import accuracy, mixed, monk

# Quinlan's Saturday mornings.
WEATHER = pd.DataFrame(
    {
        "outlook": [{"s": "sunny", "o": "overcast", "r": "rain"}[c] for c in "ssorrrossrsoor"],
        "temperature": [{"h": "hot", "m": "mild", "c": "cool"}[c] for c in "hhhmcccmcmmmhm"],
        "humidity": [{"h": "high", "n": "normal"}[c] for c in "hhhhnnnhnnnhnh"],
        "wind": [{"s": "strong", "w": "weak"}[c] for c in "wswwwsswwwssws"],
        "y": list("NNPPPNPNPPPPPN"),
    }
)


@pytest.mark.parametrize("method", ["id3", "c45"])
def test_quinlans_tree(method):
    rulebook = rw.learn(WEATHER, "y", method=method)
    assert names(rulebook.decision().rules[0].when) == ["outlook"]
    assert set(rulebook.attributes) == {"outlook", "humidity", "wind"}
    assert accuracy(rulebook, WEATHER) == 1


def test_quinlans_error_estimates():
    assert [expected_errors(n, 0, 0.25) / n for n in (6, 9, 1)] == pytest.approx([0.206, 0.143, 0.75], abs=1e-3)
    assert expected_errors(16, 1, 0.25) / 16 == pytest.approx(0.157, abs=3e-3)


@pytest.mark.parametrize("seed", range(8))
def test_the_split_is_the_best_of_all(seed):
    rng = np.random.default_rng(seed)
    frame = pd.DataFrame({"n": rng.choice([1.5, 2, 4, 7, 9, np.nan], 80), "c": rng.choice([*"abcd", None], 80)})
    data, _ = dataset(frame.assign(y=rng.integers(2, size=80)), "y")

    def left_over(passed):
        return sum(side.sum() * entropy(np.bincount(data.y[side], minlength=2)) for side in (passed, ~passed))

    tests = [frame.n.isna(), *(frame.n < t for t in frame.n), *(frame.n >= t for t in frame.n)]
    tests += [frame.c.isin(some) for size in (1, 2, 3, 4) for some in combinations("abcd", size)]
    (found,) = best_split(Sample.of(data))
    assert left_over(holds(found, columns_of(data))) == pytest.approx(
        min(left_over(t.to_numpy()) for t in tests), abs=0.05
    )


def test_cutting_back_is_optimal():
    def prunings(node):
        yield 0, node.errors
        for parts in product(*(list(prunings(child)) for child in node.children)) if node.children else ():
            yield terms(*node.tests) + sum(part[0] for part in parts), sum(part[1] for part in parts)

    tree = grow(Sample.of(dataset(mixed(300, classes=3), "y")[0]), best_split, 14)
    for most in range(14):
        best = min(errors for size, errors in prunings(tree) if size <= most)
        assert frontier(tree, most)[-1].errors == pytest.approx(best, abs=1e-5)


def test_c45_prunes_the_noise_that_id3_fits():
    frame = monk(1).assign(y=lambda f: (f.a5 == "v1") ^ (np.random.default_rng(0).random(432) < 0.1))
    assert rw.learn(frame, "y", method="c45").terms <= 3 < 30 < rw.learn(frame, "y", method="id3").terms


def test_evolution_finds_what_no_single_test_shows():
    rulebook = rw.learn(monk(1), "y", method="genetic")
    assert accuracy(rulebook, monk(1)) == 1
    assert rulebook.terms <= 12
