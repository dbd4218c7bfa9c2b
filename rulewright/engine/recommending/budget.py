"""The best choice of at most one offer for each record within a budget: a multiple-choice knapsack.

It follows Pisinger (1995), "A minimal algorithm for the multiple-choice knapsack problem". A greedy pass gives a good
list, and the return on the last unit of budget, which bounds what any list can reach. Dynamic programming then tries
other offers for the records that are nearest to that marginal_return, until no further record could improve the list.
"""

from __future__ import annotations

from collections.abc import Sequence
from itertools import pairwise
from typing import NamedTuple

import numpy as np

MAX_STATES = 10_000_000  # partial lists to keep in all, which take about a second and 100 MB
PRECISION = 1e-12  # Totals that differ by a smaller share are equal but for binary rounding.
NO_OFFER = -1


class Offer(NamedTuple):
    cost: float
    net: float
    position: int  # among the record's offers, or `NO_OFFER`


class Selection(NamedTuple):
    positions: list[int]
    shortfall: float  # The most that another list could add. It is 0 unless the search reached its limit.


def worthwhile(offers: Sequence[Offer]) -> list[Offer]:
    """By rising cost, the choices that net more than every cheaper one. The first costs nothing."""
    kept: list[Offer] = []
    for offer in sorted([Offer(0.0, 0.0, NO_OFFER), *offers], key=lambda offer: (offer.cost, -offer.net)):
        if not kept or offer.net > kept[-1].net:
            kept.append(offer)
    return kept


def select(menus: Sequence[Sequence[Offer]], budget: float) -> Selection:
    """One offer from each record's `worthwhile` ones, with the greatest total net at a total cost within the budget."""
    limit = budget * (1 + PRECISION)
    menus = [[offer for offer in menu if offer.cost <= limit] for menu in menus]
    base, filled, marginal_return = _greedy(menus, limit)
    best, spent = sum(offer.net for offer in filled), sum(offer.cost for offer in base)
    # A state is a list that differs from `base` only in the records that have been opened so far.
    costs, nets = np.array([spent], float), np.array([sum(offer.net for offer in base)], float)
    ceiling = nets[0] + marginal_return * (budget - spent)  # No list nets more.
    tolerance = PRECISION * ceiling

    def regret(record: int) -> float:
        """The least that another offer for this record takes off the ceiling."""
        own = base[record]
        return min(
            own.net - each.net - marginal_return * (own.cost - each.cost) for each in menus[record] if each != own
        )

    open_records = sorted((regret(record), record) for record, menu in enumerate(menus) if len(menu) > 1)
    stages: list[tuple[int, np.ndarray]] = []  # a record, and each state as: earlier state * menu length + offer
    winner: tuple[int, int] | None = None  # how many stages lead to the best list, and its state in the last
    shortfall, states = 0.0, 0
    for least_regret, record in open_records:
        bounds = nets + marginal_return * (budget - costs) - least_regret
        alive = np.flatnonzero(bounds > best + tolerance)
        if not len(alive):
            break
        states += len(alive) * len(menus[record])
        if states > MAX_STATES:
            shortfall = float(bounds.max() - best)
            break
        menu, own = menus[record], base[record]
        costs = (costs[alive, None] + [each.cost - own.cost for each in menu]).ravel()
        nets = (nets[alive, None] + [each.net - own.net for each in menu]).ravel()
        kept = _undominated(costs, nets, tolerance)
        costs, nets = costs[kept], nets[kept]
        stages.append((record, (alive[:, None] * len(menu) + np.arange(len(menu))).ravel()[kept]))
        dearest = int(np.searchsorted(costs, limit, side="right")) - 1
        if dearest >= 0 and nets[dearest] > best + tolerance:
            best, winner = nets[dearest], (len(stages), dearest)

    if winner is None:
        return Selection([offer.position for offer in filled], shortfall)
    depth, state = winner  # Trace it back through the stages.
    for record, origins in reversed(stages[:depth]):
        state, choice = divmod(int(origins[state]), len(menus[record]))
        base[record] = menus[record][choice]
    return Selection([offer.position for offer in base], shortfall)


def _undominated(costs: np.ndarray, nets: np.ndarray, tolerance: float) -> np.ndarray:
    """By rising cost, the positions of the states that net more than every cheaper one."""
    order = np.lexsort((-nets, costs))
    ordered = nets[order]
    return order[np.r_[True, ordered[1:] > np.maximum.accumulate(ordered)[:-1] + tolerance]]


class _Greedy(NamedTuple):
    base: list[Offer]  # the list when the first upgrade did not fit
    filled: list[Offer]  # the list once all that fit are made
    marginal_return: float  # that of the first upgrade that did not fit


def _greedy(menus: Sequence[Sequence[Offer]], limit: float) -> _Greedy:
    """Upgrade offers by falling return on cost."""
    upgrades = []
    for record, menu in enumerate(menus):
        hull = [menu[0]]  # the offers whose return falls with each upgrade
        for offer in menu[1:]:
            while len(hull) > 1 and _return(hull[-2], hull[-1]) <= _return(hull[-1], offer):
                hull.pop()
            hull.append(offer)
        upgrades += [(-_return(old, new), record, old, new) for old, new in pairwise(hull)]
    chosen = [menu[0] for menu in menus]
    base, marginal_return, spent = None, 0.0, 0.0
    for _, record, old, new in sorted(upgrades):
        if chosen[record] == old and spent + new.cost - old.cost <= limit:
            chosen[record] = new
            spent += new.cost - old.cost
        elif base is None:
            base, marginal_return = list(chosen), _return(old, new)
    return _Greedy(base or list(chosen), chosen, marginal_return)


def _return(old: Offer, new: Offer) -> float:
    return (new.net - old.net) / (new.cost - old.cost)
