"""The network that a method explains, and the report of how well its rules do so."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from rulewright.arguments import check_count
from rulewright.errors import DataError, did_you_mean
from rulewright.extractors.networks.coding import make_inputs
from rulewright.extractors.networks.model import Network, labels
from rulewright.extractors.networks.pruning import compact, tidy
from rulewright.extractors.networks.search import small_network
from rulewright.extractors.networks.units import round_hyperplanes
from rulewright.extractors.training.dataset import Dataset, Draft
from rulewright.extractors.trees.conditions import columns_of
from rulewright.extractors.trees.tree import Tree, predict, to_draft
from rulewright.grammar.origin import Link, Scores
from rulewright.records.options import DEFAULTS, ReadOptions

MAX_HIDDEN = 64


@dataclass(frozen=True)
class Subject:
    """The network to read rules from, and the rows labelled by the network that the rules must agree with."""

    network: Network
    answers: Dataset
    notes: tuple[str, ...] = ()

    def draft(self, tree: Tree) -> Draft:
        tree = round_hyperplanes(tree, self.answers)
        fidelity = np.average(predict(tree, self.answers) == self.answers.y, weights=self.answers.weights)
        measured = Scores(fidelity=float(fidelity), links=self.network.size, hidden=sum(self.network.hidden))
        links = tuple(Link(*link) for link in self.network.links())
        return to_draft(tree, self.answers, measured=measured, network=links, notes=self.notes)


def subject(
    data: Dataset,
    given: Any,
    seed: int,
    hidden: int | None,
    *,
    coding: str = "mixed",
    activation: str = "tanh",
    fits: Callable[[Network], bool] = lambda network: True,
) -> Subject:
    """A new, pruned network, or the user's. One that does not fit gets a stand-in that learns its answers."""
    if hidden is not None:
        check_count("hidden", hidden, 1, MAX_HIDDEN)
        if given is not None:
            raise DataError("Give a network or a number of hidden units, not both.")

    def trained(rows: Dataset) -> Network:
        return small_network(rows, make_inputs(rows, coding), seed, hidden=hidden, activation=activation, fits=fits)

    if given is None:
        network = trained(data)
        return Subject(network, replace(data, y=labels(network, data)))
    network = adopt(given, data)
    answers = replace(data, y=labels(network, data))
    if fits(network):
        return Subject(network, answers)
    note = (
        "The network is too large for this method, or not of its form, so the rules were read from a small one "
        "that was trained on its answers. Fidelity is to the network given."
    )
    return Subject(trained(answers), answers, (note,))


def with_codes_of(given: Any, options: ReadOptions | None) -> ReadOptions | None:
    """The options, with the special codes that a user's network was trained with. Their words may be the user's."""
    if not isinstance(given, Network):
        return options
    options = options or DEFAULTS
    added = {}
    for attribute in dict.fromkeys(each.coded for each in given.inputs if each.coded):
        named = options.codes_of(attribute.name)
        if named is None:
            added[attribute.name] = attribute.codes
        elif {code.value for code in named} != set(attribute.code_values):
            codes = ", ".join(map(str, attribute.code_values))
            raise DataError(f'The network was trained with other special codes for "{attribute.name}": {codes}.')
    return replace(options, codes=dict(options.codes) | added) if added else options


def adopt(given: Any, data: Dataset) -> Network:
    """A user's network, ours or scikit-learn's, checked against these rows and with their order of classes."""
    if not isinstance(given, Network):
        from rulewright.extractors.networks.scikit import from_model

        given = from_model(given, data, data.to_frame())
    network, columns = compact(tidy(given)), columns_of(data)
    for attribute in {each.attribute.name: each.attribute for each in network.inputs}.values():
        if attribute.name not in columns:
            raise DataError(
                f'The network reads "{attribute.name}", which is not among the columns to learn from.'
                f"{did_you_mean(attribute.name, columns)}"
            )
        found = columns[attribute.name].attribute
        if found.type != attribute.type and {found.type, attribute.type} != {"integer", "number"}:
            raise DataError(f'The network reads "{attribute.name}" as {attribute.type}, but here it is {found.type}.')
    if set(network.classes) != set(data.classes):
        raise DataError(f"The network's classes are {list(network.classes)}, and the table's {list(data.classes)}.")
    *below, last = network.layers
    if len(data.classes) > 2:
        last = last[:, [network.classes.index(value) for value in data.classes]]
    elif network.classes != data.classes:
        last, network = -last, replace(network, cutoff=1 - network.cutoff)
    return replace(network, layers=(*below, last), classes=data.classes, target=data.name)
