"""What fuzzing has found, and a short seeded run of the same mutator."""

import random

import pytest

from tests.fuzz.targets import TARGETS, mutate


@pytest.mark.parametrize("name", TARGETS)
def test_nothing_but_our_errors_comes_out_of_mutated_input(name):
    target, seeds = TARGETS[name]
    rng, pool, runs = random.Random(0), list(seeds()), 300
    first = len(pool)
    for _ in range(runs):
        if target(content := mutate(rng.choice(pool), rng)):
            pool.append(content)
    assert 0.1 < (len(pool) - first) / runs < 0.95, "the mutator must give both sound and faulty input"
