"""One decision's history, split into periods that are each measured."""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable, Sequence
from datetime import date
from typing import Any

from rulewright.grammar import model as m
from rulewright.grammar.checking.statements import scope_of
from rulewright.grammar.rulebook import Rulebook
from rulewright.grammar.walk import leaves, outcome_values, outcomes, rarer_class
from rulewright.monitoring.history import History, class_names, outputs_of
from rulewright.monitoring.performance import performance
from rulewright.monitoring.results import Period
from rulewright.monitoring.shifts import Shifts

PERIOD_NAMES: dict[str, Callable[[date], str]] = {
    "day": date.isoformat,
    "week": lambda day: f"{day.isocalendar().year}-W{day.isocalendar().week:02}",
    "month": lambda day: f"{day.year}-{day.month:02}",
    "quarter": lambda day: f"{day.year}-Q{(day.month + 2) // 3}",
    "year": lambda day: str(day.year),
}
UNDATED = "(undated)"  # It sorts before every period.


def rows_by_period(days: Sequence[date | None], length: str) -> dict[str, list[int]]:
    """The rows of each period, from the oldest. `length` is a key of PERIOD_NAMES."""
    names = {day: PERIOD_NAMES[length](day) if day else UNDATED for day in set(days)}
    groups: dict[str, list[int]] = {name: [] for name in sorted(names.values())}
    for row, day in enumerate(days):
        groups[names[day]].append(row)
    return groups


def measure_periods(
    rulebook: Rulebook, name: str, history: History, groups: dict[str, list[int]], truths: list[Any], shifts: Shifts
) -> list[Period]:
    """A decision's periods, without their alerts. `truths` has each row's true outcome, or None."""
    decision = rulebook.decisions[name]
    amounts, positive = amount_outputs(rulebook, decision), _rarer_of_two(decision, truths)
    challenger = history.challenger
    return [
        Period(
            decision=name,
            name=period,
            rows=len(rows),
            versions=tuple(filter(None, dict.fromkeys(history.versions[row] for row in rows))),
            champion=performance(history.champion, rows, amounts, truths, positive),
            challenger=performance(challenger, rows, amounts, truths, positive) if challenger else None,
            disagreement=_disagreement(history, rows),
            drift=shifts.of(rows),
        )
        for period, rows in groups.items()
    ]


def amount_outputs(rulebook: Rulebook, decision: m.Decision) -> set[str]:
    """The outputs that are computed numbers, or learned as amounts. Their mean says more than each value's share."""
    domains, rules = scope_of(rulebook).domains, leaves(decision)
    amounts = set()
    for part, output in outputs_of(decision).items():
        is_number = m.item_kind(domains[output].type) in ("number", "integer")
        is_constant = all(isinstance(value, m.Const) for value in outcome_values(rules, part))
        if is_number and (rulebook.gives_amount(decision.name) or not is_constant):
            amounts.add(output)
    return amounts


def _rarer_of_two(decision: m.Decision, truths: Sequence[Any]) -> str | None:
    """Of two classes, the rarer. It is the same in every period, so that periods can be compared."""
    counts = Counter(truth for truth in truths if isinstance(truth, str))
    classes = class_names(decision)
    if len(classes) != 2 or not counts.keys() <= set(classes):
        classes = sorted(counts)
    elif (rarer := rarer_class(decision)) is not None:
        return classes[outcomes(decision).index(rarer)]
    return min(classes, key=lambda name: counts[name]) if len(classes) == 2 else None


def _disagreement(history: History, rows: Sequence[int]) -> float | None:
    if history.challenger is None:
        return None
    pairs = list(zip(history.champion.outputs.values(), history.challenger.outputs.values()))
    differing = sum(any(champion[row] != challenger[row] for champion, challenger in pairs) for row in rows)
    return differing / len(rows)
