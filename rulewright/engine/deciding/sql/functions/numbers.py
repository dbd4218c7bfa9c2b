"""Functions of numbers, step for step as `grammar/functions/numbers.py` has them, so that they round alike."""

from __future__ import annotations

from collections.abc import Callable
from itertools import pairwise
from math import inf, log
from sys import float_info

from rulewright.engine.deciding.sql.syntax import Branch, call, case, when
from rulewright.engine.deciding.sql.writer import Writer
from rulewright.grammar.curves import LARGEST_EXPONENT
from rulewright.grammar.functions.numbers import WIDEST_TOLERANCE
from rulewright.grammar.operators import POWERS_OF_TEN, TIDY_STEP
from rulewright.grammar.tolerances import EXACT_WHOLE

MOST_ARGUMENTS = 100  # SQLite may take no more than 127 in a call.
LEAST_EXPONENT = -745  # Below this, EXP underflows, which is an error in PostgreSQL.
WHOLE_BITS = 55  # A double's 53, and two more, as the logarithm that finds its highest bit may be off by one.
LEAST_BIT = -1074  # The exponent of the smallest double.


def magnitude(sql: Writer, value: str) -> str:
    return when(f"ABS({value}) = {sql.number(inf)}", "0", f"ABS({value})")


def tidy(sql: Writer, value: str, tolerance: str) -> str:
    """The value without its floating-point noise: rounded, where that moves it by no more than its tolerance."""
    step, most = f"{TIDY_STEP} * {tolerance}", POWERS_OF_TEN[-1]
    ends = [Branch(f"{step} >= 1", sql.number(1)), Branch(f"{step} <= {sql.number(1 / most)}", sql.number(most))]
    scale = sql.short(case(ends, f"POWER({sql.number(10)}, FLOOR(-LOG10({step})))"))
    rounded = f"ROUND({value} * {scale}) / {scale}"
    return when(f"ABS({rounded} - {value}) <= {tolerance} AND {tolerance} < {sql.number(inf)}", rounded, value)


def least(sql: Writer, *values: str) -> str:
    return _extreme("MIN" if sql.engine == "sqlite" else "LEAST", values)


def greatest(sql: Writer, *values: str) -> str:
    return _extreme("MAX" if sql.engine == "sqlite" else "GREATEST", values)


def _extreme(function: str, values: tuple[str, ...]) -> str:
    if len(values) > MOST_ARGUMENTS:
        half = len(values) // 2
        values = _extreme(function, values[:half]), _extreme(function, values[half:])
    return call(function, *values) if len(values) > 1 else values[0]


def round_to(sql: Writer, value: str, places: int, absolute: str, relative: str) -> str:
    """Half away from zero, to a number of places that is known."""
    return _round(sql, value, sql.number(POWERS_OF_TEN[abs(places)]), places >= 0, absolute, relative)


def round_half_away(sql: Writer, value: str, places: str, absolute: str, relative: str) -> str:
    scales = [Branch(str(count), sql.number(scale)) for count, scale in enumerate(POWERS_OF_TEN)]
    scale = sql.short(case(scales, subject=f"ABS({places})"))
    finer, coarser = (sql.short(_round(sql, value, scale, each, absolute, relative)) for each in (True, False))
    return when(f"{scale} IS NOT NULL", when(f"{places} >= 0", finer, coarser))


def _round(sql: Writer, value: str, scale: str, is_fraction: bool, absolute: str, relative: str) -> str:
    """Count the steps of the last place that is kept, round that count, and scale it back."""
    there, back = ("*", "/") if is_fraction else ("/", "*")
    steps = sql.short(f"(ABS({value}) {there} {scale})")
    slack = least(sql, f"{_tolerance(sql, value, absolute, relative)} {there} {scale}", sql.number(WIDEST_TOLERANCE))
    goes_up = f"{steps} - FLOOR({steps}) >= {sql.number(0.5)} - {sql.short(slack)}"
    rounded = f"SIGN({value}) * (FLOOR({steps}) + {when(goes_up, '1', '0')}) {back} {scale} + 0"
    return when(f"{steps} < {EXACT_WHOLE}", rounded, value)


def _tolerance(sql: Writer, value: str, absolute: str, relative: str) -> str:
    return f"({absolute} + {relative} * ABS({value}))"


def floor(sql: Writer, value: str, absolute: str, relative: str) -> str:
    below = sql.floor(value)
    near = f"{value} - {below} > 0.5 AND {below} + 1 - {value} <= {_tolerance(sql, value, absolute, relative)}"
    return case([Branch(f"ABS({value}) >= {EXACT_WHOLE}", value), Branch(near, f"{below} + 1")], below)


def ceiling(sql: Writer, value: str, absolute: str, relative: str) -> str:
    return f"(0 - {floor(sql, f'(0 - {value})', absolute, relative)})"


def remainder(sql: Writer, value: str, divisor: str, absolute: str, relative: str) -> str:
    defined = f"{divisor} <> 0 AND ABS({value}) < {sql.number(inf)} AND ABS({divisor}) < {sql.number(inf)}"
    truncated = sql.short(when(defined, _truncated_remainder(sql, value, divisor)))
    left = sql.short(when(f"SIGN({truncated}) = -SIGN({divisor})", f"{truncated} + {divisor}", truncated))
    tolerance = _tolerance(sql, value, absolute, relative)
    return when(f"ABS({left}) <= {tolerance} OR ABS({divisor} - {left}) <= {tolerance}", "0", left)


def _truncated_remainder(sql: Writer, value: str, divisor: str) -> str:
    """C's `fmod`, which is exact."""
    if sql.engine != "postgresql":
        return f"MOD({value}, {divisor})" if sql.engine == "sqlite" else f"({value} % {divisor})"

    # PostgreSQL has none for doubles. So each is taken as a whole number of 53 bits or a few more, times a power of 2.
    def exponent(number: str) -> str:
        highest_bit = f"FLOOR(LN(NULLIF(ABS({number}), 0)) / LN(2::FLOAT8))"
        return sql.short(f"GREATEST({highest_bit} - {WHOLE_BITS}, {LEAST_BIT})")

    def whole(number: str) -> str:
        return f"({number} / POWER(2, {exponent(number)}))::BIGINT"

    shifted = f"{whole(value)} * POWER(2::NUMERIC, ({exponent(value)} - {exponent(divisor)})::INT)"
    exact = f"MOD({shifted}, {whole(divisor)})::BIGINT * POWER(2, {exponent(divisor)})"
    return when(f"ABS({value}) < ABS({divisor})", value, exact)


def power(sql: Writer, base: str, exponent: str) -> str:
    infinity, one = sql.number(inf), sql.number(1)
    size = f"{exponent} * LN(ABS({base}))"
    is_odd = f"{sql.is_whole(exponent)} AND NOT {sql.is_whole(f'({exponent} / 2)')}"
    ends = [
        Branch(f"{exponent} = 0 OR ABS({base}) = 1 AND ABS({exponent}) = {infinity}", one),
        Branch(f"{base} = 0", when(f"{exponent} < 0", infinity, "0")),
        Branch(f"{base} < 0 AND {base} > {sql.number(-inf)} AND NOT {sql.is_whole(exponent)}", "NULL"),
        Branch(f"{size} > {log(float_info.max)!r}", when(f"{base} < 0 AND {is_odd}", sql.number(-inf), infinity)),
        Branch(f"{size} < {LEAST_EXPONENT}", "0"),
    ]
    return case(ends, f"POWER({base}, {exponent})")


def exp(sql: Writer, value: str) -> str:
    ends = [Branch(f"{value} > {LARGEST_EXPONENT}", sql.number(inf)), Branch(f"{value} < {LEAST_EXPONENT}", "0")]
    return case(ends, f"EXP({value})")


def logarithm(sql: Writer, value: str) -> str:
    return case([Branch(f"{value} > 0", f"LN({value})"), Branch(f"{value} = 0", sql.number(-inf))])


def interpolate(sql: Writer, value: str, *knots: str) -> str:
    points = list(zip(knots[::2], knots[1::2]))
    branches = [Branch(f"{value} < {points[0][0]}", points[0][1])]
    for (x0, y0), (x1, y1) in pairwise(points):
        line = y0 if y0 == y1 else f"{y0} + ({value} - {x0}) / ({x1} - {x0}) * ({y1} - {y0})"
        branches.append(Branch(f"{value} < {x1}", line))
    return case([*branches, Branch(f"{value} IS NOT NULL", points[-1][1])])


FORMS: dict[str, Callable[..., str]] = {
    "magnitude": magnitude,
    "snap": lambda sql, value, tolerance: when(f"ABS({value}) <= {tolerance}", "0", value),
    "tidy": tidy,
    "min": least,
    "max": greatest,
    "earliest": least,
    "latest": greatest,
    "greatest": greatest,
    "clip": lambda sql, value, low, high: least(sql, greatest(sql, value, low), high),
    "round": round_half_away,
    "floor": floor,
    "ceiling": ceiling,
    "remainder": remainder,
    "power": power,
    "sqrt": lambda sql, value: when(f"{value} >= 0", f"SQRT({value})"),
    "exp": exp,
    "log": logarithm,
    "logistic": lambda sql, log_odds: f"(1 / (1 + {exp(sql, f'(0 - {log_odds})')}))",
    "interpolate": interpolate,
    "boolean_to_number": lambda sql, truth: when(truth, sql.number(1), sql.number(0)),
}
