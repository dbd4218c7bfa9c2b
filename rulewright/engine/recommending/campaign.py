"""Advice for a table: the best for each record, or the best list within a budget."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import Any, NamedTuple

import pandas as pd

from rulewright.engine.deciding.frame.inputs import columns
from rulewright.engine.recommending.advice import Advice, best
from rulewright.engine.recommending.advise import Worth, check_settings, worth_attribute, worth_of
from rulewright.engine.recommending.adviser import Adviser
from rulewright.engine.recommending.budget import Offer, select, worthwhile
from rulewright.engine.recommending.rows import column_names, read_cells
from rulewright.engine.snapshot import Snapshot
from rulewright.engine.unit_changes import refuse_fractions
from rulewright.errors import DataError
from rulewright.grammar import model as m
from rulewright.hints import Table
from rulewright.machine import without_collecting_garbage
from rulewright.records.options import DEFAULTS, ReadOptions
from rulewright.records.read import read_table
from rulewright.records.text_columns import TEXT

MEASURES = "cost", "gain", "net", "confidence", "risk", "shift"
ADVICE_COLUMNS = {"rank": "Int64", "rule": TEXT, "advice": TEXT, "changes": "object"}
ADVICE_COLUMNS |= dict.fromkeys(MEASURES, "float") | {"basis": TEXT}
COLUMNS = ADVICE_COLUMNS | {"problem": TEXT}
NO_ADVICE = (None,) * len(ADVICE_COLUMNS)


@dataclass(frozen=True)
class _Unusable:
    """In place of a cell that could not be read."""

    problem: str


class _Case(NamedTuple):
    """The advice that some rows share, because they have the same cells and the same worth."""

    rows: list[int]
    advice: list[Advice]
    problem: str | None


@without_collecting_garbage()
def advise_frame(
    snapshot: Snapshot,
    table: Table,
    *,
    gain: Worth = None,
    count: int | None = 1,
    budget: float | None = None,
    options: ReadOptions | None = None,
) -> pd.DataFrame:
    """The best `count` pieces of advice for each record, under its index, or one row with no rule if it has none."""
    gain, budget = check_settings(gain, count, budget)
    adviser = Adviser.of(snapshot)
    if budget is not None and count != 1:
        raise DataError("A budget buys at most one piece of advice for each record, so the count must be 1.")
    frame = read_table(table, expect=list(adviser.needed.values()), options=options)
    cases = _cases(snapshot, adviser, frame, gain, options)
    notes = list(frame.attrs.get("notes", ()))
    if budget is not None:
        cases, shortfall = _within(budget, cases)
        if shortfall:
            notes.append(f"This list is not proven to be the best. None nets over {shortfall:.3g} more.")
    advice = _table(cases, count, frame.index)
    if (advice["basis"] == "rule average").any():
        notes.append(
            'Where `basis` is "rule average", the gain is that of all the records that the rule describes, and may be '
            "too high for this one. Store a decision for the target, or mine again, to give each record its own."
        )
    advice.attrs["notes"] = notes
    return advice


def _table(cases: Iterable[_Case], count: int | None, index: pd.Index) -> pd.DataFrame:
    """Each case's lines are made once, and then repeated for each of its rows."""
    lines: list[tuple[Any, ...]] = []
    lines_of_row = [range(0)] * len(index)
    for case in cases:
        own = [_line(rank, advice) for rank, advice in enumerate(best(case.advice, count), 1)]
        first = len(lines)
        lines += [(*line, case.problem) for line in own or [NO_ADVICE]]
        for row in case.rows:
            lines_of_row[row] = range(first, len(lines))
    rows = [row for row, span in enumerate(lines_of_row) for _ in span]
    picked = [line for span in lines_of_row for line in span]
    return pd.DataFrame(lines, columns=list(COLUMNS)).astype(COLUMNS).take(picked).set_axis(index.take(rows))


def _line(rank: int, advice: Advice) -> tuple[Any, ...]:
    return rank, advice.rule, str(advice), advice.changes, *(getattr(advice, each) for each in MEASURES), advice.basis


def _cases(
    snapshot: Snapshot, adviser: Adviser, frame: pd.DataFrame, gain: float | str, options: ReadOptions | None
) -> Iterator[_Case]:
    """All the advice for each distinct row. Records repeat far more often than not, so each is advised once."""
    available = column_names(frame, adviser.attributes)
    read = [name for name in adviser.attributes if name in available or name in adviser.needed]
    given = columns(frame, read)
    refuse_fractions(snapshot.rulebook, [adviser.attributes[name] for name in read], given, options or DEFAULTS)
    cells_by_column = [_cells(adviser.attributes[name], given[name], options) for name in read]
    worths = _worths(snapshot, frame, gain, options) if isinstance(gain, str) else [gain] * len(frame)
    distinct: dict[tuple[Any, ...], dict[Any, list[int]]] = {}
    for row, cells in enumerate(zip(*cells_by_column)):
        distinct.setdefault(cells, {}).setdefault(worths[row], []).append(row)

    for cells, rows_by_worth in distinct.items():
        values = {name: cell for name, cell in zip(read, cells) if not isinstance(cell, _Unusable)}
        problems = [cell.problem for cell in cells if isinstance(cell, _Unusable)]
        matches = adviser.match(values, problems)
        for worth, rows in rows_by_worth.items():
            if isinstance(worth, _Unusable):
                yield _Case(rows, [], "; ".join(dict.fromkeys([*problems, worth.problem])))
            else:
                yield _Case(rows, adviser.rank(matches, worth), "; ".join(problems) or None)


def _cells(attribute: m.Attribute, column: Any, options: ReadOptions | None) -> list[Any]:
    values, problems = read_cells(attribute, column, options)
    for row, problem in problems.items():
        values[row] = _Unusable(problem)
    return values


def _worths(snapshot: Snapshot, frame: pd.DataFrame, name: str, options: ReadOptions | None) -> list[Any]:
    """What the better outcome is worth for each row, from a column."""
    attribute = worth_attribute(snapshot.rulebook, name, name in column_names(frame, [name]), frame.columns)
    cells = _cells(attribute, columns(frame, [name])[name], options)
    checked: dict[Any, Any] = {}
    for cell in set(cells):
        try:
            checked[cell] = cell if isinstance(cell, _Unusable) else worth_of(attribute, cell)
        except DataError as error:
            checked[cell] = _Unusable(str(error))
    return [checked[cell] for cell in cells]


def _within(budget: float, cases: Iterator[_Case]) -> tuple[Iterator[_Case], float]:
    """The cases with only the advice that the budget buys, and the most that a better list could add."""
    menus: list[tuple[_Case, list[Offer], dict[int, Advice]]] = []
    for case in cases:
        menu = worthwhile([Offer(each.cost, each.net, position) for position, each in enumerate(case.advice)])
        offered = {offer.position: case.advice[offer.position] for offer in menu if offer.position >= 0}
        menus.append((case._replace(advice=[]), menu, offered))
    selection = select([menu for case, menu, _ in menus for _ in case.rows], budget)
    positions = iter(selection.positions)
    bought = []
    for case, _, offered in menus:
        rows_by_position: dict[int, list[int]] = {}
        for row in case.rows:
            rows_by_position.setdefault(next(positions), []).append(row)
        for position, rows in rows_by_position.items():
            bought.append(_Case(rows, [offered[position]] if position in offered else [], case.problem))
    return iter(bought), selection.shortfall
