"""NeuroLinear (Setiono and Liu, 1997): numbers stay numbers, so each boundary between clusters is a hyperplane."""

from __future__ import annotations

from typing import Any

from rulewright.errors import DataError
from rulewright.extractors.networks.explained import subject
from rulewright.extractors.networks.model import Network
from rulewright.extractors.networks.units import hyperplanes, score_names, sum_terms
from rulewright.extractors.training.dataset import Dataset, Draft

MAX_TERMS = 60


def fit(
    data: Dataset,
    *,
    seed: int,
    max_terms: int | None = None,
    plain: bool = False,
    network: Any = None,
    hidden: int | None = None,
) -> Draft:
    """A score for each hidden unit of a pruned network, and rules over thresholds on those scores."""
    if plain:
        raise DataError('Every test of neurolinear is a sum, and plain rules have none. Try method="neurorule".')
    budget = max_terms or MAX_TERMS

    def fits(candidate: Network) -> bool:
        tests = max(sum(candidate.hidden), min(len(data.classes) - 1, budget // 2))
        return len(candidate.hidden) == 1 and sum_terms(candidate) + tests <= budget

    found = subject(data, network, seed, hidden, fits=fits)
    return found.draft(hyperplanes(found.network, found.answers, score_names(data), budget))
