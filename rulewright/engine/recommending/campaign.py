"""Advice for a table: the best for each record, or the best list within a budget."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any, NamedTuple

import pandas as pd

from rulewright.engine.recommending.advise import Advice, Adviser, Worth, best, prepare, worth_attribute, worth_of
from rulewright.engine.recommending.budget import Offer, select, worthwhile
from rulewright.engine.snapshot import Snapshot
from rulewright.errors import DataError
from rulewright.grammar import model as m
from rulewright.hints import Table
from rulewright.records.cells import find_columns
from rulewright.records.columns import read_column
from rulewright.records.options import ReadOptions
from rulewright.records.read import read_table
from rulewright.records.text_columns import TEXT

COLUMNS = {"rank": "Int64", "rule": TEXT, "advice": TEXT, "changes": "object"}
COLUMNS |= dict.fromkeys(("cost", "gain", "net", "confidence", "risk", "shift"), "float") | {"problem": TEXT}


class _Unusable(NamedTuple):
    """In place of a cell that could not be read."""

    problem: str


class _Case(NamedTuple):
    """The advice that some rows share, because they have the same cells and the same worth."""

    rows: list[int]
    advice: list[Advice]
    problem: str | None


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
    adviser, gain, budget = prepare(snapshot, gain, count, budget)
    if budget is not None and count != 1:
        raise DataError("A budget buys at most one piece of advice for each record, so the count must be 1.")
    frame = read_table(table, expect=[adviser.attributes[name] for name in adviser.needed], options=options)
    cases = _cases(snapshot, adviser, frame, gain, options)
    notes = list(frame.attrs.get("notes", ()))
    if budget is not None:
        cases, shortfall = _within(budget, cases)
        if shortfall:
            notes.append(f"This list is not proven to be the best. None nets over {shortfall:.3g} more.")

    lines: list[tuple[Any, ...]] = []
    spans = [range(0)] * len(frame)
    for case in cases:
        own: list[tuple[Any, ...]] = [
            (rank, a.rule, str(a), a.changes, a.cost, a.gain, a.net, a.confidence, a.risk, a.shift)
            for rank, a in enumerate(best(case.advice, count), 1)
        ]
        first = len(lines)
        lines += [(*line, case.problem) for line in own or [(None,) * (len(COLUMNS) - 1)]]
        for row in case.rows:
            spans[row] = range(first, len(lines))
    rows = [row for row, span in enumerate(spans) for _ in span]
    picked = [line for span in spans for line in span]
    advice = pd.DataFrame(lines, columns=list(COLUMNS)).astype(COLUMNS).take(picked).set_axis(frame.index.take(rows))
    advice.attrs["notes"] = notes
    return advice


def _cases(
    snapshot: Snapshot, adviser: Adviser, frame: pd.DataFrame, gain: float | str, options: ReadOptions | None
) -> Iterator[_Case]:
    """All the advice for each kind of row. Records repeat far more often than not, so each kind is advised once."""
    found = find_columns(frame.columns, adviser.attributes, required=False)
    found |= find_columns(frame.columns, adviser.needed)
    columns = [_cells(adviser.attributes[name], frame[actual], options) for name, actual in found.items()]
    worths = _worths(snapshot, frame, gain, options) if isinstance(gain, str) else [gain] * len(frame)
    kinds: dict[tuple[Any, ...], dict[Any, list[int]]] = {}
    for row, cells in enumerate(zip(*columns)):
        kinds.setdefault(cells, {}).setdefault(worths[row], []).append(row)

    for cells, by_worth in kinds.items():
        values = {name: cell for name, cell in zip(found, cells) if not isinstance(cell, _Unusable)}
        problems = [cell.problem for cell in cells if isinstance(cell, _Unusable)]
        matches = adviser.match(snapshot, values, problems)
        for worth, rows in by_worth.items():
            if isinstance(worth, _Unusable):
                yield _Case(rows, [], "; ".join(dict.fromkeys([*problems, worth.problem])))
            else:
                yield _Case(rows, adviser.rank(matches, worth), "; ".join(problems) or None)


def _cells(attribute: m.Attribute, cells: pd.Series, options: ReadOptions | None) -> list[Any]:
    column, problems = read_column(attribute, cells, options)
    codes, distinct = pd.factorize(column.data)
    typed = [*map(column.value, distinct.tolist()), None]
    values: list[Any] = [typed[code] for code in codes.tolist()]
    for row, problem in problems.items():
        values[row] = _Unusable(problem)
    return values


def _worths(snapshot: Snapshot, frame: pd.DataFrame, name: str, options: ReadOptions | None) -> list[Any]:
    """What the better outcome is worth for each row, from a column."""
    attribute, actual = worth_attribute(snapshot.rulebook, name, frame.columns)
    cells = _cells(attribute, frame[actual], options)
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
