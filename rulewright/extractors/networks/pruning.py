"""Removing links: many at a time by second-order saliency (Hassibi and Stork, 1993), or one at a time (Setiono)."""

from __future__ import annotations

import math
from collections.abc import Callable
from dataclasses import replace

import numpy as np

from rulewright.errors import LimitError
from rulewright.extractors.networks.model import (
    ACTIVATIONS,
    Cases,
    Network,
    accuracy,
    curvature,
    flatten,
    forward,
    free_weights,
    is_bias,
    loss_of,
    net_input,
    unflatten,
)
from rulewright.extractors.networks.training import MAX_SECOND_ORDER, Objective, loss_unit, refit

MAX_PRUNED_WIDTH = 32  # units; a wider layer loses units before it loses links
MAX_ONE_AT_A_TIME = 1000  # links
NEAR_PRICE = 0.7  # From this share of a link's price, the best network is near, so fewer links go at a time.


def link_price(cases: Cases) -> float:
    """The cross-entropy that a link must save to stay, by Schwarz's criterion."""
    return 0.5 * math.log(max(len(cases), 8))


def cost(network: Network, cases: Cases, price: float) -> float:
    """What pruning and the choice of an architecture keep low: the loss, and a price for each link."""
    return loss_of(network, cases) / loss_unit(network) + price * network.size


def tidy(network: Network) -> Network:
    """The same function, without the hidden units that have no link in or no link out."""
    layers = list(network.layers)
    changed = True
    while changed:
        changed = False
        for depth in range(len(layers) - 1):
            into, out = layers[depth], layers[depth + 1]
            idle = ~into[:-1].any(axis=0) | ~out[:-1].any(axis=1)
            if idle.any():
                constant = ACTIVATIONS[network.activation].function(into[-1, idle]) @ out[:-1][idle]
                layers[depth : depth + 2] = into[:, ~idle], np.vstack([out[:-1][~idle], out[-1] + constant])
                changed = True
    return replace(network, layers=tuple(layers))


def used_inputs(network: Network) -> np.ndarray:
    return np.count_nonzero(network.layers[0][:-1], axis=1) > 0


def compact(network: Network) -> Network:
    """The same function, without the inputs that have no link."""
    used, (first, *rest) = used_inputs(network), network.layers
    inputs = tuple(each for each, kept in zip(network.inputs, used) if kept)
    return replace(network, inputs=inputs, layers=(first[np.append(used, True)], *rest))


def without_unit(network: Network, cases: Cases, count: int = 1) -> Network:
    """The network without the units of its widest hidden layer that the other units can best stand in for."""
    depth = int(np.argmax(network.hidden))
    values = forward(network, cases.x)[depth + 1]
    values = np.vstack([values, np.ones(len(cases))])
    inverse = np.linalg.inv(values @ values.T + 1e-3 * np.eye(len(values)))
    out, left = network.layers[depth + 1].copy(), np.ones(len(values) - 1, dtype=bool)
    for _ in range(count):
        saliency = (out[:-1] ** 2).sum(axis=1) / np.maximum(inverse.diagonal()[:-1], 1e-300)
        unit = np.where(left, saliency, np.inf).argmin()
        # The other units' links out take over what they can of this one's, by least squares.
        share = inverse[:, unit] / inverse[unit, unit]
        out -= np.outer(share, out[unit])
        inverse -= np.outer(share, inverse[unit])
        left[unit] = False
    out[:-1] *= left[:, None] & (network.layers[depth + 1][:-1] != 0)
    return tidy(replace(network, layers=(*network.layers[: depth + 1], out, *network.layers[depth + 2 :])))


def prune_fast(
    network: Network,
    cases: Cases,
    decay: float,
    price: float,
    fits: Callable[[Network], bool] = lambda network: True,
) -> Network:
    """Of the networks met while links and units are removed, the one of least `cost` that `fits`."""
    best, least = network, math.inf
    network = tidy(network)
    narrow = cases
    while True:
        used = used_inputs(network)
        if not used.all():
            network, narrow = compact(network), replace(narrow, x=narrow.x[used])
        now = cost(network, narrow, price)
        if now < least and fits(network):
            best, least = network, now
        # The loss only grows from here, so nothing smaller can be cheaper.
        if not network.size or now - price * network.size > least:
            return best
        options = [_without_links(network, narrow, decay, price)]
        widest = max(network.hidden, default=0)
        if widest > 1:
            options.append(refit(without_unit(network, narrow, max(1, widest // 4)), narrow, decay, 2))
        found = [each for each in options if each is not None]
        if not found:
            found = [without_unit(network, narrow)]
        network = min(found, key=lambda each: cost(each, narrow, price))


def prune_at_each_width(
    network: Network, cases: Cases, decay: float, price: float, fits: Callable[[Network], bool]
) -> Network:
    """The best of `prune_fast` on the network and on ever narrower ones, as a wide one spreads its links thinly."""
    place = {each: position for position, each in enumerate(network.inputs)}
    found, network = [], tidy(network)
    while True:
        widest = max(network.hidden, default=0)
        if widest <= MAX_PRUNED_WIDTH:
            found.append(prune_fast(network, cases, decay, price, fits))
        if widest <= 1:
            break
        network = refit(without_unit(network, cases, widest // 2), cases, decay, 10)
        if network.activation == "relu" and network.hidden:
            options = network, refit(_awake(network, cases), cases, decay, 30)
            network = min(options, key=lambda each: loss_of(each, cases))
    return min(found, key=lambda each: cost(each, replace(cases, x=cases.x[[place[i] for i in each.inputs]]), price))


def _awake(network: Network, cases: Cases) -> Network:
    """A fresh start for ReLU units that may be flat where it matters: the same links, small, and on for every row."""
    into, out, *rest = network.layers
    into = into / (net_input(into, cases.x).std(axis=1) + 1e-9)
    into[-1] -= net_input(into, cases.x).min(axis=1)
    return replace(network, layers=(into, 0.1 * out / (np.abs(out).max() + 1e-9), *rest))


def _without_links(network: Network, cases: Cases, decay: float, price: float) -> Network | None:
    """The network, trained again, without some of its least salient links. None if each is its unit's last way out."""
    objective = Objective(network, cases, decay)
    weights = objective.start.copy()
    links = ~is_bias(network)[objective.free]
    # The quadratic model thinks that a unit's last link out can be made up for by scaling its links in.
    alone = [
        np.repeat(np.append(np.count_nonzero(layer[:-1], axis=1) < 2, True), layer.shape[1]) for layer in network.layers
    ]
    alone[0][:] = False
    links &= ~np.concatenate(alone)[objective.free]
    if not links.any():
        return None
    most = max(1, int(links.sum()) * 2 // 5)
    if len(weights) > MAX_SECOND_ORDER:
        saliency = weights**2 * (curvature(network, cases, objective.free, diagonal=True) + objective.decay)
        weights[np.argsort(np.where(links, saliency, np.inf))[:most]] = 0.0
        return refit(tidy(objective.network(weights)), cases, decay, 4)
    inverse = np.linalg.inv(objective.hessian(weights))
    unit = price * loss_unit(network)
    trail: list[np.ndarray] = []  # the weights after each removal
    rises = [0.0]  # the rise in the loss that the quadratic model foresees, by the number of links removed
    while len(trail) < most:
        saliency = np.where(links, weights**2 / (2 * np.maximum(inverse.diagonal(), 1e-300)), np.inf)
        link = int(saliency.argmin())
        if saliency[link] > NEAR_PRICE * unit and len(trail) >= max(1, most // 4):
            break
        share = inverse[:, link] / inverse[link, link]
        weights = np.where(weights == 0, 0.0, weights - share * weights[link])
        inverse -= np.outer(share, inverse[link])
        weights[link], links[link] = 0.0, False
        trail.append(weights)
        rises.append(rises[-1] + saliency[link])
    # Take fewer of the removals until the true rise is not far above the foreseen one.
    before, count = objective.value(objective.start), len(trail)
    while True:
        # Far from the trained weights the model's correction can do harm, so it is tried in part too.
        plain = np.where(trail[count - 1] == 0, 0.0, objective.start)
        chosen = min((trail[count - 1], (trail[count - 1] + plain) / 2), key=objective.value)
        smaller = refit(tidy(objective.network(chosen)), cases, decay, 3)
        after = Objective(smaller, cases, decay)
        if count == 1 or after.value(after.start) - before < 2 * rises[count] + unit * count:
            return smaller
        count = max(1, count // 3)


def prune_one_at_a_time(network: Network, cases: Cases, decay: float, tolerance: float) -> Network:
    """Setiono's pruning: a link goes if, after training again, accuracy is within `tolerance` of what it first was."""
    if network.size > MAX_ONE_AT_A_TIME:
        raise LimitError(
            f"The network has {network.size:,} links, and pruning one at a time takes at most {MAX_ONE_AT_A_TIME:,}. "
            'Prune it with method="fast" first.'
        )
    floor = accuracy(network, cases) - tolerance - 1e-9
    while True:
        links = np.flatnonzero(free_weights(network) & ~is_bias(network))
        trials = [unflatten(network, flatten(network) * (np.arange(len(is_bias(network))) != link)) for link in links]
        for trial in sorted(trials, key=lambda each: (-accuracy(each, cases), loss_of(each, cases))):
            trial = refit(tidy(trial), cases, decay, 10)
            if accuracy(trial, cases) >= floor:
                network = trial
                break
        else:
            return compact(network)
