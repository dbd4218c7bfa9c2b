"""Advice for one record. `campaign` gives it for a table."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from datetime import datetime
from typing import Any, TypeAlias

from rulewright.arguments import check_count, check_number, check_positive
from rulewright.engine.recommending.advice import Advice, Advised, best
from rulewright.engine.recommending.adviser import Adviser
from rulewright.engine.snapshot import Snapshot
from rulewright.errors import DataError, did_you_mean
from rulewright.grammar import model as m
from rulewright.grammar.rulebook import Rulebook
from rulewright.records.cells import find_columns, read_cell
from rulewright.records.structured import nested_cell

DEFAULT_WORTH = 100.0  # At the default cost of 1, a change then pays for itself if it adds one point of chance.

Worth: TypeAlias = float | str | None  # What the better outcome is worth, or the name of the column that says.


def advise(
    snapshot: Snapshot,
    record: Mapping[str, Any],
    *,
    gain: Worth = None,
    count: int | None = None,
    budget: float | None = None,
) -> Advised:
    """The action rules that a record can follow, best first. The arguments are those of `Engine.advise`."""
    if not hasattr(record, "keys"):
        raise DataError(f"A record is a mapping of names to values, not a {type(record).__name__}.")
    gain, budget = check_settings(gain, count, budget)
    adviser = Adviser.of(snapshot)
    values, problems = _read(record, adviser)
    matches = adviser.match(values, problems)

    ranked: list[Advice] = []
    if isinstance(gain, str):
        cells = _cells(record, [gain])
        attribute = worth_attribute(snapshot.rulebook, gain, gain in cells, record.keys())
        try:
            ranked = adviser.rank(matches, worth_of(attribute, read_cell(attribute, cells[gain])))
        except DataError as error:
            problems.append(str(error))
    else:
        ranked = adviser.rank(matches, gain)
    if budget is not None:
        ranked = [advice for advice in ranked if advice.cost <= budget and advice.net > 0]
    advised = Advised(best(ranked, count))
    advised.problem = "; ".join(dict.fromkeys(problems)) or None
    return advised


def _read(record: Mapping[str, Any], adviser: Adviser) -> tuple[dict[str, Any], list[str]]:
    """The valid values that the adviser can use, and what is wrong with the others."""
    cells = _cells(record, adviser.attributes)
    values, problems = {}, []
    for name, attribute in adviser.attributes.items():
        if name in cells:
            try:
                value = read_cell(attribute, cells[name])
            except DataError as error:
                problems.append(str(error))
            else:
                # Timestamps at one instant are equal whatever their clocks say, so a cache would mix them up.
                values[name] = value.isoformat() if isinstance(value, datetime) else value
        elif name in adviser.needed:
            problems.append(f"`{name}` is not in the record")
    return values, problems


def _cells(record: Mapping[str, Any], wanted: Iterable[str]) -> dict[str, Any]:
    """Those of these cells that a record has, found as deciding finds them: in any letter case, or nested."""
    cells, others = {}, []
    for name in wanted:
        if name in record:
            cells[name] = record[name]
        else:
            others.append(name)
    if not others:
        return cells
    spare_keys = [key for key in list(record.keys()) if key not in cells]
    spelt_as = find_columns(spare_keys, others, required=False)
    for name in others:
        try:
            cells[name] = record[spelt_as[name]] if name in spelt_as else nested_cell(record, name)
        except KeyError:
            continue
    return cells


def check_settings(gain: Any, count: Any, budget: Any) -> tuple[float | str, float | None]:
    """The gain and the budget, once all three are checked."""
    if count is not None:
        check_count("count", count)
    if budget is not None:
        budget = check_number("budget", budget)
    if gain is None:
        gain = DEFAULT_WORTH
    elif not isinstance(gain, str):
        gain = check_positive("gain, which is what the better outcome is worth,", gain)
    return gain, budget


def worth_attribute(rulebook: Rulebook, name: str, is_given: bool, columns: Iterable[Any]) -> m.Attribute:
    """How to read the column that holds each record's worth. It is an error unless that `is_given`."""
    if not is_given:
        hint = did_you_mean(name, map(str, columns))
        raise DataError(f'gain must be a number or the name of a column, and there is no column "{name}".{hint}')
    attribute = rulebook.attributes.get(name) or m.Attribute(name, "number")
    if attribute.type not in ("number", "integer"):
        raise DataError(f'gain must be a number or a column of numbers, and "{name}" is declared as {attribute.type}.')
    return attribute


def worth_of(attribute: m.Attribute, value: Any) -> float:
    """A record's worth, from the value in its cell."""
    if value is None:
        raise DataError(f"`{attribute.name}` is missing")
    if value < 0 or value in attribute.code_values:
        raise DataError(f"`{attribute.name}` is {value:g}, which is not an amount that an outcome can be worth")
    return float(value)
