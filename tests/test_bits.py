import random

import pytest

from rulewright.bits import highest_first, lowest, lowest_first, mask_of


@pytest.mark.parametrize("size", [0, 1, 7, 300])
def test_a_mask_gives_back_its_positions(size):
    positions = random.Random(size).sample(range(2 * size), size)
    mask = mask_of(positions)
    assert mask == sum(2**position for position in positions)
    assert list(lowest_first(mask)) == sorted(positions)
    assert list(highest_first(mask)) == sorted(positions, reverse=True)
    assert lowest(mask) == min(positions, default=-1)
