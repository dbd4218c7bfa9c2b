"""The networks' public functions: they take tables and check settings, and the other modules do the work."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, fields, replace
from typing import Any, Unpack

import numpy as np

from rulewright.arguments import check_choice, check_count, check_number
from rulewright.errors import DataError, LimitError, did_you_mean
from rulewright.extractors.keywords import NetworkKeywords
from rulewright.extractors.measuring.evaluate import score
from rulewright.extractors.networks import training
from rulewright.extractors.networks.architecture import ARCHITECTURES
from rulewright.extractors.networks.coding import make_inputs, read_columns
from rulewright.extractors.networks.model import ACTIVATIONS, LOSSES, Cases, Network, answers, chances, random_layers
from rulewright.extractors.networks.modular import on_subsets
from rulewright.extractors.networks.pruning import link_price, prune_at_each_width, prune_one_at_a_time
from rulewright.extractors.networks.scikit import from_model
from rulewright.extractors.networks.search import SEARCH_ROWS, cases_of
from rulewright.extractors.networks.training import Trainer
from rulewright.extractors.training.dataset import Dataset
from rulewright.extractors.training.labelled import dataset
from rulewright.extractors.training.special_codes import CodesApart
from rulewright.extractors.trees.bitsets import at_most
from rulewright.grammar.build import type_of
from rulewright.grammar.model import Attribute
from rulewright.grammar.origin import Evaluation
from rulewright.hints import Table, Weights
from rulewright.records.columns import find_columns, read_column
from rulewright.records.options import ReadOptions
from rulewright.records.read import read_table

MAX_WEIGHTS = 1_000_000
SEARCHED_UNITS = 8
USUAL_TOLERANCE = 0.01


@dataclass(frozen=True)
class Design:
    """The keywords of `train` that say what the network is. `Trainer` has those that say how it learns."""

    hidden: int | Sequence[int] | None = None
    architecture: str | None = None
    activation: str = "tanh"
    loss: str = "cross-entropy"
    coding: str = "mixed"
    scaling: str = "standard"
    cuts: int = 4
    start: Sequence[Any] | None = None


def train(
    frame: Table,
    target: str,
    *,
    seed: int = 0,
    weights: Weights = None,
    exclude: Iterable[str] = (),
    options: ReadOptions | None = None,
    **settings: Unpack[NetworkKeywords],
) -> Network:
    """A network trained on a table. Without `hidden`, it finds how many hidden units it needs.

    Args:
        frame: The labelled rows, as a frame or a file.
        target: The column of classes.
        seed: The same seed gives the same network.
        weights: How much each row counts: a column's name, or a number for each row.
        exclude: Columns that it must not read.
        options: How to read the table, and its special codes.
        **settings: What the network is and how it learns. `docs/networks.md` lists them.
    """
    cases, run = _prepare(dataset(frame, target, weights=weights, exclude=exclude, options=options)[0], seed, settings)
    return run(cases)


def train_on_subsets(
    frame: Table,
    target: str,
    *,
    share: float = 0.5,
    max_modules: int = 10,
    seed: int = 0,
    weights: Weights = None,
    exclude: Iterable[str] = (),
    options: ReadOptions | None = None,
    **settings: Unpack[NetworkKeywords],
) -> Network:
    """A modular network. Each module is trained on some of the rows, and joins while the error falls.

    Args:
        frame: The labelled rows, as a frame or a file.
        target: The column of classes.
        share: The share of the rows that is drawn for each module.
        max_modules: The most modules to train.
        seed: The same seed gives the same network.
        weights: How much each row counts: a column's name, or a number for each row.
        exclude: Columns that it must not read.
        options: How to read the table, and its special codes.
        **settings: What the network is and how it learns. `docs/networks.md` lists them.
    """
    check_number("share", share, 0.001, 1)
    check_count("max_modules", max_modules)
    cases, run = _prepare(dataset(frame, target, weights=weights, exclude=exclude, options=options)[0], seed, settings)
    return on_subsets(run, cases, share, max_modules, np.random.default_rng(seed))


def _prepare(data: Dataset, seed: int, settings: Mapping[str, Any]) -> tuple[Cases, Callable[[Cases], Network]]:
    """The coded rows, and a function that trains a new network on them or on some of them."""
    check_count("seed", seed, 0)
    what, how = ({each.name for each in fields(kind)} for kind in (Design, Trainer))
    for unknown in settings.keys() - what - how:
        raise DataError(f'A network has no setting "{unknown}".{did_you_mean(unknown, what | how)}')
    design = Design(**{key: settings[key] for key in what & settings.keys()})
    trainer = Trainer(**{key: settings[key] for key in how & settings.keys()})
    check_choice("activation", design.activation, ACTIVATIONS)
    check_choice("loss", design.loss, LOSSES)
    search = design.architecture or ("grow" if design.hidden is None and design.start is None else None)
    hidden: Any = SEARCHED_UNITS if design.hidden is None else design.hidden
    hidden = list(hidden) if isinstance(hidden, list | tuple) else [hidden]
    for units in hidden:
        check_count("hidden", units)
    if search is not None:
        check_choice("architecture", search, ARCHITECTURES)
        if len(hidden) != 1 or design.start is not None:
            raise DataError("An architecture is searched for with one hidden layer, and from random weights.")
    apart = CodesApart(data)
    data = apart.data
    inputs = make_inputs(data, design.coding, design.scaling, design.cuts)
    inputs = tuple(replace(each, coded=apart.coded(each.attribute.name)) for each in inputs)
    sizes, rng = [len(inputs), *hidden], np.random.default_rng(seed)
    if sum(a * b for a, b in zip(sizes, [*hidden, len(data.classes)])) > MAX_WEIGHTS:
        raise LimitError(f"The network would have more than {MAX_WEIGHTS:,} weights, which is the limit.")

    def run(cases: Cases) -> Network:
        layers = (
            random_layers(sizes, len(data.classes), rng)
            if design.start is None
            else _given(design.start, sizes[0], data)
        )
        network = Network(inputs, layers, data.classes, design.activation, design.loss, target=data.name)
        if search is None:
            return training.fit(network, cases, trainer, seed)
        return ARCHITECTURES[search](network, cases, lambda each: training.fit(each, cases, trainer, seed), rng)

    return cases_of(inputs, data), run


def _given(start: Sequence[Any], sources: int, data: Dataset) -> tuple[np.ndarray, ...]:
    try:
        layers = tuple(np.array(layer, dtype=float) for layer in start)
    except (TypeError, ValueError) as error:
        raise DataError("start is a list with a table of numbers for each layer.") from error
    for number, layer in enumerate(layers, 1):
        if layer.ndim != 2 or len(layer) != sources + 1 or not np.isfinite(layer).all():
            raise DataError(f"Layer {number} of start needs {sources} rows of weights and then a row of biases.")
        sources = layer.shape[1]
    outputs = 1 if len(data.classes) == 2 else len(data.classes)
    if not layers or sources != outputs:
        raise DataError(f"The last layer of start needs a column for each output unit, {outputs} in all.")
    return layers


def from_sklearn(model: Any, frame: Table, target: str) -> Network:
    """The Network that gives the same answers as a fitted MLPClassifier, or a pipeline that ends in one.

    Args:
        model: The fitted model.
        frame: Labelled rows like those that it was fitted on, as a frame or a file.
        target: The column of classes.
    """
    table = read_table(frame, expect=(target,))
    truth = table[find_columns(table.columns, [target])[target]]
    table = table[truth.notna()]
    return from_model(model, dataset(table, target, find_codes=False)[0], table.drop(columns=truth.name))


def prune(
    network: Any,
    frame: Table,
    target: str,
    *,
    method: str = "fast",
    max_links: int | None = None,
    tolerance: float | None = None,
    decay: float = Trainer.decay,
) -> Network:
    """The network with fewer links, trained again on the table. Inputs left without a link are dropped.

    Args:
        network: A `Network`, or a fitted MLPClassifier or a pipeline that ends in one.
        frame: The labelled rows, as a frame or a file.
        target: The column of classes.
        method: "fast" keeps the links that pay for themselves. "setiono" removes one at a time.
        max_links: For "fast", the most links to keep.
        tolerance: For "setiono", how far accuracy on the table may fall. The default is 0.01.
        decay: The weight decay in training again.
    """
    check_choice("method", method, ("fast", "setiono"))
    check_number("decay", decay)
    other_methods_setting = tolerance if method == "fast" else max_links
    if other_methods_setting is not None:
        raise DataError('max_links is a setting of method="fast", and tolerance of method="setiono".')
    network, data = _read(network, frame, target)
    network = replace(network, cutoff=0.5)
    cases = cases_of(network.inputs, at_most(data, SEARCH_ROWS, np.random.default_rng(0)))
    if method == "setiono":
        tolerance = USUAL_TOLERANCE if tolerance is None else tolerance
        check_number("tolerance", tolerance, 0, 1)
        return prune_one_at_a_time(network, cases_of(network.inputs, data), decay, tolerance)
    most = network.size + 1 if max_links is None else max_links
    check_count("max_links", most)
    network = prune_at_each_width(network, cases, decay, link_price(cases), lambda each: each.size <= most)
    return training.refit(network, cases_of(network.inputs, data), decay, 10)


def choose_cutoff(network: Any, frame: Table, target: str) -> Network:
    """A two-class network with the cut-off that gets most of these rows right.

    Args:
        network: A `Network`, or a fitted MLPClassifier or a pipeline that ends in one.
        frame: Training rows, as a frame or a file.
        target: The column of classes.
    """
    network, data = _read(network, frame, target)
    if len(network.classes) != 2:
        raise DataError(f"A cut-off parts two classes, and the network has {len(network.classes)}.")
    return training.choose_cutoff(network, Cases.of(network.inputs, data))


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class NetworkEvaluation(Evaluation):
    """How a network did on labelled rows. `auc` is that of its outputs, and `discrete_auc` of its yes/no answers."""

    discrete_auc: float | None
    links: int


def evaluate(network: Any, frame: Table, target: str) -> NetworkEvaluation:
    """Accuracy, baseline, rows, links, the `auc` of the outputs, and the `discrete_auc` of the yes/no answers.

    Args:
        network: A `Network`, or a fitted MLPClassifier or a pipeline that ends in one.
        frame: The labelled rows, as a frame or a file.
        target: The column of classes.
    """
    network, data = _read(network, frame, target)
    x = Cases.of(network.inputs, data).x
    said = answers(network, x)
    discrete = score(said, np.eye(len(data.classes))[said], data.y, data.weights).auc
    found = score(said, chances(network, x).T, data.y, data.weights)
    return NetworkEvaluation(**found, discrete_auc=discrete, links=network.size)


def _read(network: Any, frame: Any, target: str) -> tuple[Network, Dataset]:
    """The network, and a table's labelled rows read as that network reads them."""
    frame = read_table(frame, expect=(target,))
    if not isinstance(network, Network):
        network = from_sklearn(network, frame, target)
    labelled = Attribute(target, type_of(network.classes[0]), network.classes, optional=True)
    truth, problems = read_column(labelled, frame[find_columns(frame.columns, [target])[target]])
    for row, problem in problems.items():
        raise DataError(f"Row {row + 1}: {problem}")
    rows = np.flatnonzero(~np.isnan(truth.data))
    if not len(rows):
        raise DataError(f'No row has a value of "{target}".')
    y = np.array([network.classes.index(label) for label in truth.labels])[truth.data[rows].astype(np.intp)]
    columns = tuple(column.take(rows) for column in read_columns(network.inputs, frame).values())
    return network, Dataset(network.target, columns, y, network.classes, np.ones(len(rows)))
