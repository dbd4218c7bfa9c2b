import pytest
from scipy.stats import binomtest

from rulewright.report.statistics import share


@pytest.mark.parametrize(("hits", "rows"), [(0, 1), (1, 1), (0, 30), (7, 30), (30, 30), (1, 10**6), (4321, 10**4)])
def test_the_interval_of_a_share_is_wilsons(hits, rows):
    found = share(hits, rows)
    assert (found.low, found.high) == pytest.approx(binomtest(hits, rows).proportion_ci(method="wilson"), rel=1e-9)
