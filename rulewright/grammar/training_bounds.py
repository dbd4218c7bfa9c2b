"""Learned rules say nothing of values that training never saw, so changes are kept to those that it did."""

from __future__ import annotations

from collections.abc import Collection, Iterable
from dataclasses import replace
from datetime import date
from typing import Any

from rulewright.grammar.model import Attribute
from rulewright.grammar.origin import Origin


def within_training(attribute: Attribute, origins: Iterable[Origin], given: Collection[str] = ()) -> Attribute:
    """The attribute, with the least and greatest value of its training rows as its `floor` and `ceiling`.

    A side is left alone if it has a bound of its own, or a range that is as tight, or if it is named in `given`.
    """
    if attribute.type not in ("number", "integer", "date") or attribute.values:
        return attribute
    seen = [origin.data.attributes[attribute.name] for origin in origins if attribute.name in origin.data.attributes]
    is_amount = attribute.type != "date"
    # Format 1 kept only whether a number was ever negative.
    lows: list[Any] = [0 if bins.low is None and is_amount and bins.negative is False else bins.low for bins in seen]
    highs: list[Any] = [bins.high for bins in seen]
    least: Any = _as_value(attribute, min(lows)) if lows and None not in lows else None
    most: Any = _as_value(attribute, max(highs)) if highs and None not in highs else None
    own_lows = [end for end in (attribute.low, attribute.floor) if end is not None]
    own_highs = [end for end in (attribute.high, attribute.ceiling) if end is not None]
    needs_floor = least is not None and attribute.floor is None and all(end < least for end in own_lows)
    needs_ceiling = most is not None and attribute.ceiling is None and all(end > most for end in own_highs)
    if needs_floor and "floor" not in given and all(least <= end for end in own_highs):
        attribute = replace(attribute, floor=least)
    if needs_ceiling and "ceiling" not in given and all(most >= end for end in own_lows):
        attribute = replace(attribute, ceiling=most)
    return attribute


def _as_value(attribute: Attribute, number: Any) -> float | date:
    if attribute.type == "date":
        return date.fromordinal(int(number))
    return int(number) if float(number).is_integer() else number
