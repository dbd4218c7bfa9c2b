"""Checks on the keywords of the methods and of the networks."""

from __future__ import annotations

import math
from collections.abc import Collection
from numbers import Integral, Real

from rulewright.errors import DataError, did_you_mean


def check_choice(name: str, value: object, choices: Collection[str]) -> None:
    if not (isinstance(value, str) and value in choices):
        raise DataError(f'{name} is one of {", ".join(choices)}, not "{value}".{did_you_mean(value, choices)}')


def check_count(name: str, value: object, least: int = 1, most: float = math.inf) -> None:
    if isinstance(value, bool) or not isinstance(value, Integral) or not least <= int(value) <= most:
        raise DataError(f"{name} is a whole number {_span(least, most)}, not {value!r}.")


def check_number(name: str, value: object, least: float = 0, most: float = math.inf) -> None:
    if isinstance(value, bool) or not (
        isinstance(value, Real) and math.isfinite(value) and least <= float(value) <= most
    ):
        raise DataError(f"{name} is a number {_span(least, most)}, not {value!r}.")


def check_search(seed: object, max_terms: object, plain: object) -> None:
    """Refuse nonsense in the settings that every search takes."""
    check_count("seed", seed, 0, 2**32 - 1)
    check_count("max_terms", 1 if max_terms is None else max_terms)
    if plain not in (True, False):
        raise DataError(f"plain is True or False, not {plain!r}.")


def _span(least: float, most: float) -> str:
    return f"of at least {least:g}" if most == math.inf else f"from {least:g} to {most:g}"
