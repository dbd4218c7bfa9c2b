import numpy as np
import pytest

from rulewright.extractors.training.quantiles import equal_bands, quantile_positions, systematic_sample


@pytest.mark.parametrize("seed", range(20))
def test_quantiles_are_those_of_the_repeated_values(seed):
    counts = np.random.default_rng(seed).geometric(0.2, 30) ** 2
    repeated = np.repeat(np.arange(30), counts)
    expected = np.quantile(repeated, np.arange(9) / 8, method="inverted_cdf")
    assert quantile_positions(counts, np.arange(9), 8).tolist() == expected.tolist()
    assert systematic_sample(counts / 7, counts.sum()).tolist() == repeated.tolist()

    tenth_of_first_row = np.searchsorted(repeated, np.arange(30)) * 10 // len(repeated)
    assert equal_bands(counts, 10).tolist() == np.unique(tenth_of_first_row, return_inverse=True)[1].tolist()
