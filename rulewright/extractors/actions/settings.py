"""Checks on what a user asks of mining and of the search."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from dataclasses import replace
from fractions import Fraction
from itertools import pairwise
from math import ceil, inf
from numbers import Real
from typing import Any

from rulewright.arguments import check_count, check_number
from rulewright.errors import DataError, did_you_mean
from rulewright.extractors.actions.items import MAX_VALUES, Bands
from rulewright.grammar import model as m
from rulewright.grammar.checking.declarations import check_declaration
from rulewright.records.cells import listed, plain, quoted, read_cell


def support(value: Any, rows: int) -> int:
    """A minimum support in rows, from a count of them or a share below 1."""
    if not isinstance(value, bool) and isinstance(value, Real):
        given = float(value)
        if 0 < given < 1:
            return ceil(Fraction(repr(given)) * rows)  # As written: 0.07 of 100 rows is 7, not 7.000000000000001.
        if given > rows:
            raise DataError(f"min_support is {value} rows, but the table has only {rows:,}.")
        if given >= 1 and given == int(given):
            return int(given)
    raise DataError(f"min_support must be a count of rows, or a share above 0 and below 1, not {value!r}.")


def names(setting: str, given: Any) -> list[str]:
    """Column names from a list of them, or from one alone."""
    if isinstance(given, str):
        return [given]
    if not isinstance(given, Iterable):
        raise DataError(f"{setting} must be a list of column names, not {given!r}.")
    return sorted(map(str, given)) if isinstance(given, set | frozenset) else list(map(str, given))


def by_name(setting: str, given: Any, known: Iterable[str], kind: str) -> dict[str, Any]:
    """A mapping whose keys are all among the known names."""
    if not isinstance(given, Mapping):
        raise DataError(f"{setting} must map names of attributes to their {setting}, not be {given!r}.")
    for name in given:
        if str(name) not in known:
            raise DataError(f'{setting} names "{name}", which is not {kind}.{did_you_mean(name, known)}')
    return {str(name): value for name, value in given.items()}


def bands(name: str, given: Any) -> Bands:
    """None for no bands, or their number, or the cuts between them."""
    if given is None:
        return None
    if not isinstance(given, Iterable) or isinstance(given, str):
        return check_count(name, given, 2, MAX_VALUES)
    cuts = [check_number(f"A cut in {name}", cut, -inf) for cut in given]
    if not cuts or any(low >= high for low, high in pairwise(cuts)):
        raise DataError(f"The cuts in {name} must be one or more finite numbers in rising order.")
    return cuts


def value_of(attribute: m.Attribute, given: Any, values: Iterable[Any]) -> m.Value:
    """The one of an attribute's values that a user means, perhaps by its text."""
    known = list(values)
    try:
        value = read_cell(attribute, given)
    except DataError:
        value = None
    if value is None or value not in known:
        hint = did_you_mean(given, known) or f" Its values are {listed(known, 12)}."
        raise DataError(f'{quoted(plain(given))} is not a value of "{attribute.name}".{hint}')
    return value


def effect(target: str, undesired: m.Value, desired: m.Value) -> m.Change:
    if undesired == desired:
        raise DataError("The undesired and the desired value are the same.")
    return m.Change(target, undesired, desired)


def priced(attribute: m.Attribute, cost: Any, values: Iterable[m.Value]) -> m.Attribute:
    """The attribute with a cost for any change, or with a cost for each `(old, new)` pair. None keys all the rest."""
    known = list(values)
    for pair, amount in cost.items() if isinstance(cost, Mapping) else [(None, cost)]:
        amount = check_number(f'The cost of "{attribute.name}"', amount, finite=False)
        if pair is None:
            attribute = replace(attribute, cost=amount)
        elif isinstance(pair, tuple) and len(pair) == 2:
            old, new = (value_of(attribute, side, known) for side in pair)
            others = (each for each in attribute.costs if each[:2] != (old, new))
            attribute = replace(attribute, costs=(*others, (old, new, amount)))
        else:
            raise DataError(f'The costs of "{attribute.name}" need pairs (old, new) as their keys, not {pair!r}.')
    check_declaration(attribute)
    return attribute
