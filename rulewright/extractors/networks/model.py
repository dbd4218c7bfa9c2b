"""The feed-forward network, its two losses, and their derivatives by back-propagation (Rumelhart and others, 1986)."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np

from rulewright.extractors.networks.coding import Input, encode, read_columns
from rulewright.extractors.training.dataset import Dataset
from rulewright.extractors.trees.conditions import columns_of
from rulewright.grammar.model import Value
from rulewright.hints import Table

# `curvature` makes at least so many passes, and more while they add up to no more than so many rows.
MIN_PASSES, PASS_ROWS = 4, 4000


def logistic(net: np.ndarray) -> np.ndarray:
    return 0.5 + 0.5 * np.tanh(0.5 * net)


class Activation(NamedTuple):
    function: Callable[[Any], Any]
    slope: Callable[[Any], Any]  # in terms of the unit's output


ACTIVATIONS = {
    "tanh": Activation(np.tanh, lambda out: 1 - out * out),
    "logistic": Activation(logistic, lambda out: out * (1 - out)),
    "relu": Activation(lambda net: np.maximum(net, 0.0), lambda out: out > 0),
    "identity": Activation(lambda net: net, np.ones_like),
}
LOSSES = ("cross-entropy", "squared")


@dataclass(frozen=True, eq=False, repr=False)
class Network:
    """Layers of weights, each with a row for each source and then one of biases. A weight of zero is no link.

    Two classes share one output, which gives the second when it is above `cutoff`. More have an output each.
    """

    inputs: tuple[Input, ...]
    layers: tuple[np.ndarray, ...]
    classes: tuple[Value, ...]
    activation: str = "tanh"
    loss: str = "cross-entropy"
    cutoff: float = 0.5
    target: str = "class"

    def __repr__(self) -> str:
        return f"<Network: {len(self.inputs)} inputs, hidden units {list(self.hidden)}, {self.size} links>"

    def __str__(self) -> str:
        return "\n".join([repr(self), *(f"{source} -> {to}: {weight:.3g}" for source, to, weight in self.links())])

    @property
    def hidden(self) -> tuple[int, ...]:
        """The number of units in each hidden layer."""
        return tuple(layer.shape[1] for layer in self.layers[:-1])

    @property
    def size(self) -> int:
        """The number of links. As in Setiono's counts, a hidden unit's bias is one and an output's is not."""
        return int(sum(np.count_nonzero(layer[:-1]) for layer in self.layers)) + sum(self.hidden)

    def links(self) -> tuple[tuple[str, str, float], ...]:
        """The source, target and weight of each link and bias. The weights of numbers are in the columns' own units."""
        taken = {self.target, *(each.attribute.name for each in self.inputs)}
        # The mark keeps the names of units apart from any column that is called "bias" or "hidden 1".
        mark = "_" * max((len(name) for name in taken if name.startswith(("bias", "hidden "))), default=0)
        numbers = iter(range(1, sum(self.hidden) + 1))
        shown = self.classes[1:] if len(self.classes) == 2 else self.classes
        names = [
            [each.name for each in self.inputs],
            *([f"hidden {next(numbers)}{mark}" for _ in range(units)] for units in self.hidden),
            [f"{self.target} = {value}" for value in shown],
        ]
        return tuple(
            ([*sources, "bias" + mark][source], targets[to], float(layer[source, to]))
            for layer, (sources, targets) in zip((self.unscaled(), *self.layers[1:]), pairwise(names))
            for to, source in zip(*np.nonzero(layer.T))
        )

    def unscaled(self) -> np.ndarray:
        """The first layer, as weights of the cells themselves."""
        weights = self.layers[0][:-1] / np.array([each.scale for each in self.inputs]).reshape(-1, 1)
        return np.vstack([weights, self.layers[0][-1] - np.array([each.offset for each in self.inputs]) @ weights])

    def predict_proba(self, frame: Table) -> np.ndarray:
        """The chance of each class, in the order of `classes`, for each row of `frame`."""
        return chances(self, self._encode(frame)).T

    def predict(self, frame: Table) -> np.ndarray:
        """The class of each row of `frame`."""
        return np.array(self.classes, dtype=object)[answers(self, self._encode(frame))]

    def activations(self, frame: Table) -> list[np.ndarray]:
        """The outputs of the inputs, of each hidden layer and of the output layer, for each row of `frame`."""
        *below, net = forward(self, self._encode(frame))
        return [each.T for each in (*below, outputs(self, net))]

    def _encode(self, frame: Any) -> np.ndarray:
        from rulewright.records.read import read_table

        frame = read_table(frame)
        return encode(self.inputs, read_columns(self.inputs, frame), len(frame))


@dataclass(frozen=True, eq=False)
class Cases:
    """Coded training rows. Here, as in every array of unit values, a record is a column."""

    x: np.ndarray
    y: np.ndarray
    weights: np.ndarray

    @staticmethod
    def of(inputs: Sequence[Input], data: Dataset) -> Cases:
        return Cases(encode(inputs, columns_of(data), len(data)), data.y, data.weights / data.weights.mean())

    def __len__(self) -> int:
        return len(self.y)

    def take(self, rows: np.ndarray | slice) -> Cases:
        return Cases(self.x[:, rows], self.y[rows], self.weights[rows])


def random_layers(
    sizes: Sequence[int], classes: int, rng: np.random.Generator, reach: float | None = None
) -> tuple[np.ndarray, ...]:
    """Weights for these numbers of inputs and hidden units: within `reach` of zero, or else scaled to the layer."""
    return tuple(
        rng.uniform(-1, 1, (sources + 1, units)) * (reach or min(1.0, 2.5 / np.sqrt(sources + 1)))
        for sources, units in pairwise([*sizes, 1 if classes == 2 else classes])
    )


def net_input(layer: np.ndarray, below: np.ndarray) -> np.ndarray:
    return layer[:-1].T @ below + layer[-1][:, None]


def forward(network: Network, x: np.ndarray) -> list[np.ndarray]:
    """The inputs, the outputs of each hidden layer, and last the net input of the output units."""
    values = [x]
    for layer in network.layers[:-1]:
        values.append(ACTIVATIONS[network.activation].function(net_input(layer, values[-1])))
    return [*values, net_input(network.layers[-1], values[-1])]


def outputs(network: Network, net: np.ndarray) -> np.ndarray:
    if len(net) == 1 or network.loss == "squared":
        return logistic(net)
    powers = np.exp(net - net.max(axis=0))
    return powers / powers.sum(axis=0)


def chances(network: Network, x: np.ndarray) -> np.ndarray:
    out = outputs(network, forward(network, x)[-1])
    return np.vstack([1 - out, out]) if len(out) == 1 else (out + 1e-300) / (out + 1e-300).sum(axis=0)


def answers(network: Network, x: np.ndarray) -> np.ndarray:
    """The position of the class that the network gives to each record."""
    net = forward(network, x)[-1]
    return (logistic(net[0]) > network.cutoff).astype(np.intp) if len(net) == 1 else net.argmax(axis=0)


def labels(network: Network, data: Dataset) -> np.ndarray:
    return answers(network, encode(network.inputs, columns_of(data), len(data)))


def accuracy(network: Network, cases: Cases) -> float:
    return float(np.average(answers(network, cases.x) == cases.y, weights=cases.weights))


def _wanted(net: np.ndarray, y: np.ndarray) -> np.ndarray:
    return y[None] if len(net) == 1 else y == np.arange(len(net))[:, None]


def loss_of(network: Network, cases: Cases, net: np.ndarray | None = None) -> float:
    """The loss summed over the cases. `net` is the output units' net input, if it is already known."""
    net = forward(network, cases.x)[-1] if net is None else net
    if network.loss == "squared":
        each = 0.5 * ((logistic(net) - _wanted(net, cases.y)) ** 2).sum(axis=0)
    elif len(net) == 1:
        each = np.log1p(np.exp(-np.abs(net[0]))) + np.maximum(net[0], 0) - net[0] * cases.y
    else:
        net = net - net.max(axis=0)
        each = np.log(np.exp(net).sum(axis=0)) - net[cases.y, np.arange(len(cases))]
    return float(each @ cases.weights)


def _backward(network: Network, values: list[np.ndarray], top: np.ndarray) -> list[np.ndarray]:
    """The error of each layer's units, given that of the output units."""
    errors = [top]
    for layer, out in zip(network.layers[:0:-1], values[-2:0:-1]):
        errors.insert(0, (layer[:-1] @ errors[0]) * ACTIVATIONS[network.activation].slope(out))
    return errors


def gradient(network: Network, cases: Cases, values: list[np.ndarray]) -> np.ndarray:
    """The slope of the loss for every weight, in the order of `flatten`. `values` come from `forward`."""
    out = outputs(network, values[-1])
    top = (out - _wanted(out, cases.y)) * cases.weights
    errors = _backward(network, values, top * out * (1 - out) if network.loss == "squared" else top)
    return np.concatenate(
        [part for below, error in zip(values, errors) for part in ((below @ error.T).ravel(), error.sum(axis=1))]
    )


def curvature(network: Network, cases: Cases, free: np.ndarray, *, diagonal: bool = False) -> np.ndarray:
    """The Gauss-Newton approximation to the loss's second derivatives among the free weights, or only its diagonal.

    Exactly, it takes a pass for each output. Many outputs share passes, with random signs under which their cross
    terms cancel over the rows (Martens, Sutskever and Swersky's curvature propagation, 2012).
    """
    values = forward(network, cases.x)
    out = outputs(network, values[-1])
    masks = [np.nonzero(layer[:-1]) for layer in unflatten(network, free).layers]
    total: Any = 0.0
    passes = min(len(out), max(MIN_PASSES, PASS_ROWS // len(cases)))
    signs = np.random.default_rng(0).choice([-1.0, 1.0], out.shape) if passes < len(out) else 1.0
    for turn in range(passes):
        own = (np.arange(len(out)) % passes == turn)[:, None] * signs
        if network.loss == "squared":
            top = own * out * (1 - out)
        elif len(out) == 1:
            top = np.sqrt(out * (1 - out))
        else:
            top = own * np.sqrt(out)
            top -= out * top.sum(axis=0)
        pairs = list(zip(values, _backward(network, values, top * np.sqrt(cases.weights))))
        if diagonal:
            squares = [np.vstack([below**2 @ (error**2).T, (error**2).sum(axis=1)]).ravel() for below, error in pairs]
            total += np.concatenate(squares)[free]
            continue
        slopes, start = np.empty((int(free.sum()), len(cases))), 0
        for (below, error), (sources, targets) in zip(pairs, masks):
            for source, target in zip(sources, targets):
                np.multiply(below[source], error[target], out=slopes[start])
                start += 1
            slopes[start : start + len(error)] = error
            start += len(error)
        total += slopes @ slopes.T
    return total


def flatten(network: Network) -> np.ndarray:
    return np.concatenate([layer.ravel() for layer in network.layers])


def unflatten(network: Network, weights: np.ndarray) -> Network:
    layers, start = [], 0
    for layer in network.layers:
        layers.append(weights[start : start + layer.size].reshape(layer.shape))
        start += layer.size
    return replace(network, layers=tuple(layers))


def is_bias(network: Network) -> np.ndarray:
    return np.concatenate([np.arange(layer.size) >= layer[:-1].size for layer in network.layers])


def free_weights(network: Network) -> np.ndarray:
    """Which weights training may change: the links that are left, and the biases."""
    return (flatten(network) != 0) | is_bias(network)
