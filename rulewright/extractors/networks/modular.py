"""Several networks as one (Mahmud and Gu, after Han and Kamber).

The mean of the modules' output nets is itself a network, with their hidden units side by side. So a modular
network needs no type of its own: it can be pruned, inspected and explained like any other.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import replace

import numpy as np
from scipy.linalg import block_diag

from rulewright.errors import DataError
from rulewright.extractors.networks.model import Cases, Network, loss_of


def combine(modules: Sequence[Network]) -> Network:
    """One network that averages the modules' log-odds. They may read different columns.

    Args:
        modules: Networks with the same classes, kind of unit, loss and number of hidden layers.
    """
    modules = list(modules) if isinstance(modules, list | tuple) else []
    if not modules or not all(isinstance(module, Network) for module in modules):
        raise DataError("combine takes a list of one or more networks.")
    shapes = {(module.classes, module.activation, module.loss, len(module.layers)) for module in modules}
    if len(shapes) > 1 or not modules[0].hidden:
        raise DataError("Modules need the same classes, kind of unit, loss and number of hidden layers, at least one.")
    places = {each: i for i, each in enumerate(dict.fromkeys(each for module in modules for each in module.inputs))}
    firsts = [np.zeros((len(places) + 1, module.hidden[0])) for module in modules]
    for module, first in zip(modules, firsts):
        first[[*(places[each] for each in module.inputs), -1]] = module.layers[0]
    *middles, lasts = list(zip(*(module.layers for module in modules)))[1:]
    inner = [np.vstack([block_diag(*(w[:-1] for w in each)), np.hstack([w[-1] for w in each])]) for each in middles]
    last = np.vstack([*(w[:-1] for w in lasts), sum(w[-1] for w in lasts)]) / len(modules)
    return replace(modules[0], inputs=tuple(places), layers=(np.hstack(firsts), *inner, last), cutoff=0.5)


def on_subsets(
    train: Callable[[Cases], Network], cases: Cases, share: float, most: int, rng: np.random.Generator
) -> Network:
    """Train a module on a random share of the rows, add it to the others, and go on while the error on all falls."""
    modules: list[Network] = []
    error = np.inf
    while len(modules) < most:
        module = train(cases.take(np.sort(rng.permutation(len(cases))[: max(1, round(share * len(cases)))])))
        if (now := loss_of(combine([*modules, module]), cases)) >= error:
            break
        modules, error = [*modules, module], now
    return combine(modules)
