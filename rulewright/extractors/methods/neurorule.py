"""NeuroRule (Lu, Setiono and Liu, 1995): thermometer codes, tanh units, clustered activations, rules read backwards."""

from __future__ import annotations

from typing import Any

from rulewright.extractors.networks.explained import subject
from rulewright.extractors.networks.logic import MAX_FAN_IN, MAX_TERMS, FirstLayer, Term, readable
from rulewright.extractors.networks.units import cluster_tree
from rulewright.extractors.training.dataset import Dataset, Draft
from rulewright.extractors.trees.tree import Tree
from rulewright.grammar import model as m


def fit(
    data: Dataset,
    *,
    seed: int,
    max_terms: int | None = None,
    network: Any = None,
    hidden: int | None = None,
    max_fan_in: int = MAX_FAN_IN,
) -> Draft:
    """A list of plain rules. Each hidden unit is pruned to at most `max_fan_in` inputs."""
    found = subject(data, network, seed, hidden, coding="thermometer", fits=readable(max_fan_in))
    layer = FirstLayer(found.network, found.answers, seed)
    rules: list[list[Term]] = [[] for _ in data.classes]

    def read_back(node: Tree, demands: tuple[tuple[m.Condition, bool], ...]) -> None:
        if not node.children:
            rules[node.label] += layer.substitute(demands)
        for child, passes in zip(node.children, (True, False)):
            read_back(child, (*demands, (node.tests[0], passes)))

    read_back(cluster_tree(layer.units), ())
    return found.draft(layer.decision_list(rules, max_terms or MAX_TERMS))
