"""How a decision treats the groups of each protected attribute, and which of its inputs may stand in for one."""

from __future__ import annotations

from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from rulewright.grammar import model as m
from rulewright.grammar.rulebook import Rulebook
from rulewright.grammar.walk import leaves
from rulewright.records.column import Column
from rulewright.records.columns import find_columns
from rulewright.records.inferring.attributes import infer_column
from rulewright.records.options import ReadOptions
from rulewright.report.performance import grouped
from rulewright.report.statistics import Estimate, share

MOST_PROXIES = 5
FEWEST_TO_COMPARE_WITH = 30  # rows. The highest rate of a smaller group is mostly luck.


@dataclass(frozen=True)
class ProtectedGroup:
    """The rows with one value of a protected attribute. With no true outcomes, there are no error rates."""

    name: str
    rows: int
    rates: dict[m.Value, Estimate | None]  # the share that is given each outcome
    ratios: dict[m.Value, float | None]  # each rate over the highest group's
    error: Estimate | None
    missed: dict[m.Value, Estimate | None]  # for each true class, the share of its rows that are not given it


@dataclass(frozen=True)
class Proxy:
    """An attribute that the rules read, and its association with a protected one, from 0 to 1."""

    attribute: str
    strength: float


@dataclass(frozen=True)
class Protected:
    groups: list[ProtectedGroup]
    proxies: list[Proxy]


@dataclass(frozen=True, eq=False)
class Outcomes:
    """Each row's given and true outcome, as positions in `classes`, with -1 for none."""

    classes: tuple[m.Value, ...]
    given: np.ndarray
    true: np.ndarray

    @staticmethod
    def of(decision: m.Decision, fired: np.ndarray, true: np.ndarray, classes: tuple[m.Value, ...]) -> Outcomes:
        ends = [leaf.outcome for leaf in leaves(decision)]
        classes = tuple(dict.fromkeys((*classes, *ends)))
        return Outcomes(classes, np.array([*map(classes.index, ends), -1])[fired], true)

    @staticmethod
    def unlabelled(decision: m.Decision, fired: np.ndarray) -> Outcomes:
        return Outcomes.of(decision, fired, np.full(len(fired), -1), ())


def protected_parts(
    rulebook: Rulebook, frame: pd.DataFrame, inputs: list[Column], outcomes: Outcomes, options: ReadOptions | None
) -> dict[str, Protected]:
    """The figures for each of the rulebook's protected attributes that the table has."""
    found = {}
    for name, actual in find_columns(frame.columns, rulebook.protected, required=False).items():
        names, where = grouped(infer_column(frame[actual], options, [], find_codes=False))
        proxies = [Proxy(each.name, cramers_v(where, grouped(each)[1])) for each in inputs if each.name != name]
        proxies.sort(key=lambda proxy: -proxy.strength)
        groups = [_group(names[at], where == at, outcomes) for at in np.unique(where)]
        found[name] = Protected(_with_ratios(groups), proxies[:MOST_PROXIES])
    return found


def protected_notices(rulebook: Rulebook, decision: str, unmeasured: list[str]) -> list[str]:
    """Which protected attributes the decision reads, and which have no figures on the table."""
    read = [name for name in rulebook.needs([decision]) if name in rulebook.protected]
    notices = [f'The rules read "{name}", which is protected. No reason names it.' for name in read]
    return notices + [
        f'"{name}" is protected, but has no figures. They need that column, and a decision that gives classes.'
        for name in unmeasured
    ]


def _group(name: str, inside: np.ndarray, outcomes: Outcomes) -> ProtectedGroup:
    given, true = outcomes.given[inside], outcomes.true[inside]
    wrong = (given != true) & (true >= 0)
    places = list(enumerate(outcomes.classes))
    rates = {value: share(np.sum(given == at), len(given)) for at, value in places if at in outcomes.given}
    missed = {value: share(wrong[true == at].sum(), np.sum(true == at)) for at, value in places if at in outcomes.true}
    return ProtectedGroup(name, len(given), rates, {}, share(wrong.sum(), np.sum(true >= 0)), missed)


def _with_ratios(groups: list[ProtectedGroup]) -> list[ProtectedGroup]:
    large = [group for group in groups if group.rows >= FEWEST_TO_COMPARE_WITH] or groups
    highest = {value: max(_rate(group, value) for group in large) for value in groups[0].rates}
    return [
        replace(group, ratios={value: _rate(group, value) / top if top else None for value, top in highest.items()})
        for group in groups
    ]


def _rate(group: ProtectedGroup, outcome: m.Value) -> float:
    rate = group.rates[outcome]
    return rate.value if rate else 0.0


def cramers_v(one: np.ndarray, other: np.ndarray) -> float:
    """The association of two codings of the same rows, less what chance alone would give (Bergsma, 2013)."""
    counts = pd.crosstab(one, other).to_numpy()
    rows, (height, width) = counts.sum(), counts.shape
    levels = min(height, width)
    if levels < 2 or rows <= max(height, width):
        return 0.0
    expected = np.outer(counts.sum(axis=1), counts.sum(axis=0)) / rows
    phi_squared = ((counts - expected) ** 2 / expected).sum() / rows - (height - 1) * (width - 1) / (rows - 1)
    most = levels - 1 - (levels - 1) ** 2 / (rows - 1)
    return float(np.sqrt(np.clip(phi_squared / most, 0, 1)))
