"""How a score's total, in doubles, is brought to what its printed lines add up to.

- Points that are all short decimals give a total on their grid, so it is rounded to that, and is then exact.
- Trees whose points have every digit of a double came from a library, and are added up just as it does.
- Any other score has a tolerance. Lines of ordinary size give a constant one, which costs nothing when deciding.
  The others are charged in each record, by the lines of a second sum.
"""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from decimal import Decimal
from math import inf
from statistics import median_low

from rulewright.grammar import model as m
from rulewright.grammar.decimals import Rounding
from rulewright.grammar.partition import simple_test
from rulewright.grammar.tolerances import EXACT_WHOLE, MOST_ROUNDINGS, ROUNDING, Bound, Inexact, expression, is_written
from rulewright.grammar.walk import conjuncts

MOST_PLACES = 22  # Doubles hold the powers of ten up to here.
# A line is of ordinary size up to this many times the score's median points. A knock-out of a million points is not,
# and must not blur the records that it leaves alone.
ORDINARY = 100


@dataclass(frozen=True)
class ScoreError:
    """`total` is the score as an operand. `scale` is that of `Sum`, and `lines` add up to the score's tolerance."""

    total: Inexact
    scale: float = 1.0
    lines: tuple[m.Line, ...] = ()


def score_error(
    name: str, lines: Sequence[m.Line], tolerance: str, rounding: Rounding, inputs: Mapping[str, m.Attribute]
) -> ScoreError:
    """The error of a score. Its lines have lowered tests, and `tolerance` is the name for the second sum."""
    total = Inexact(m.Name(name))
    fixed: list[tuple[m.Line, float]] = []  # each line of constant points, and the most that it can add
    computed: list[tuple[m.Line, Inexact]] = []
    distinct: set[float] = set()
    for line in lines:
        if not isinstance(line.points, m.Block | m.Const):
            computed.append((line, rounding.inexact(line.points)))
            continue
        points = set(_constants(line.points))
        if isinstance(line.points, m.Block) and not all(map(is_written, points)):
            return ScoreError(replace(total, binary=True, finite=False))
        fixed.append((line, max(map(abs, points), default=0.0)))
        distinct |= points
    total = replace(total, finite=all(found.finite for _, found in computed))
    if any(found.binary for _, found in computed):
        return ScoreError(replace(total, binary=True))
    scale = decimal_scale(distinct, sum(most for _, most in fixed), len(lines))
    if scale == 1 and all(found.whole for _, found in computed):
        return ScoreError(replace(total, roundings=0, whole=True))
    if scale and not computed:
        return ScoreError(total, scale)

    # Lines that are never negative add up to no more than the total's size and that of the other lines. So they are
    # charged to those two, which costs nothing where the total is compared with a constant.
    rising = [found.roundings for _, found in computed if not found.signed and not found.absolute]
    computed = [(line, found) for line, found in computed if found.signed or found.absolute]
    own = len(lines) + max(rising) if rising else 0
    total = replace(total, roundings=own and own + 1)  # One rounding alone would pass for the nearest double.
    roundings = min(len(lines) + own, MOST_ROUNDINGS)
    ordinary = ORDINARY * median_low([most for _, most in fixed if most] or [0.0]) * roundings * ROUNDING
    errors: list[tuple[m.Line, Bound]] = [(line, {None: most * roundings * ROUNDING}) for line, most in fixed]
    errors += [(line, rounding.error(found, roundings)) for line, found in computed]
    constant, charged = 0.0, []
    for line, error in errors:
        most = sum(weight * _largest(size, line.when, inputs) for size, weight in error.items())
        if most <= ordinary:
            constant += most
        else:
            charged.append(m.Line(expression(error), line.when))
    if not charged:
        return ScoreError(replace(total, absolute={None: constant}))
    start = [m.Line(m.Const(constant))] if constant else []
    return ScoreError(replace(total, absolute={m.Name(tolerance): 1.0}), lines=(*start, *charged))


def decimal_scale(numbers: set[float], largest_total: float, terms: int) -> float | None:
    """The power of ten that makes these numbers whole, if a sum of them in doubles stays well within one step."""
    places = max((-int(Decimal(repr(x)).as_tuple().exponent) for x in numbers if not x.is_integer()), default=0)
    if not places:
        return 1.0 if largest_total < EXACT_WHOLE else None
    fits = places <= MOST_PLACES and largest_total * 10.0**places * terms * ROUNDING < 0.5
    return float(10**places) if fits else None


def _constants(points: m.Block | m.Computed | m.Outcome) -> Iterator[float]:
    if isinstance(points, m.Block):
        for rule in points.rules:
            yield from _constants(rule.then)
    elif isinstance(points, m.Const):
        yield from _constants(points.value)
    elif isinstance(points, int | float):
        yield float(points)


def _largest(size: m.Expr | None, when: m.Condition | None, inputs: Mapping[str, m.Attribute]) -> float:
    """The most that a size can be, by its attribute's range and by the line's own test."""
    match size:
        case None:
            return 1.0
        case m.Name(name) | m.Call("abs", (m.Name(name),)) if name in inputs:
            lows, highs = [inputs[name].low], [inputs[name].high]
        case _:
            return inf
    for tested, op, values in filter(None, map(simple_test, conjuncts(when))):
        if tested == name and op[0] in "<>":
            (highs if op[0] == "<" else lows).append(values[0])
    low = max((end for end in lows if isinstance(end, int | float)), default=-inf)
    high = min((end for end in highs if isinstance(end, int | float)), default=inf)
    return max(abs(low), abs(high))
