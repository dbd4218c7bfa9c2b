"""What each function makes of its arguments' rounding errors, for `decimals.Rounding`. Calls are by their keys.

- One that picks among its arguments, such as `min` or a conditional, has the error of the one that it picks.
- One that jumps, such as `round`, is given its argument's tolerance, and its result is a decimal again.
- A smooth one, such as `power`, scales its argument's error by its slope.
- Any other is given its numbers without binary dust, so that `add_days(d, 0.1 * 30)` adds three days.
"""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace
from itertools import pairwise
from typing import Protocol

from rulewright.grammar import model as m
from rulewright.grammar.functions.table import BY_KEY
from rulewright.grammar.tolerances import (
    DEEPEST,
    LARGEST_REPEATED,
    MOST_ROUNDINGS,
    ROUNDING,
    Bound,
    Inexact,
    added,
    expression,
    is_gap,
    is_repeatable,
    is_written,
    or_zero,
    scaled,
    smallest,
)
from rulewright.grammar.walk import walk

PICKING = ("abs", "min", "max", "clip", "coalesce")
JUMPING = {"round": 2, "floor": 1, "ceiling": 1, "remainder": 2}  # and how many arguments come before the tolerance
SMOOTH = ("power", "sqrt", "exp", "log")
LINE_ROUNDINGS = 4  # of a point on a line between two others, by the size of their coordinates
LIBRARY_ROUNDINGS = 4  # A mathematical library is off by no more than this.
_NO_NUMBER = m.Call("missing", (m.Const("number"),))


class Rounding(Protocol):
    """What a call needs of `decimals.Rounding`, for its arguments."""

    def inexact(self, node: m.Expr, depth: int = 0) -> Inexact: ...

    def tidied(self, found: Inexact) -> m.Expr: ...

    def size(self, node: m.Expr) -> Bound: ...


def call_error(rounding: Rounding, node: m.Call | m.If, depth: int) -> Inexact:
    """The call as doubles should work it out, with its error. The test of an `If` must already be in doubles."""
    if isinstance(node, m.If):
        one, two = (rounding.inexact(branch, depth + 1) for branch in (node.then, node.otherwise))
        found = picked(m.If(node.when, one.value, two.value), [one, two])
        if found.absolute and not is_repeatable(node.when):
            found = replace(found, absolute=smallest([each.absolute for each in (one, two) if not is_gap(each.value)]))
        elif found.absolute:
            found = replace(found, absolute={m.If(node.when, expression(one.absolute), expression(two.absolute)): 1.0})
        return _flat_if_deep(found, depth)
    key = node.function
    if key == "missing":
        return Inexact(node, roundings=0, whole=True)
    if key in ("magnitude", "snap", "tidy") or len(node.args) > JUMPING.get(key, len(node.args)):
        return Inexact(node)  # It is already in doubles.
    parts = [rounding.inexact(arg, depth + 1) for arg in node.args]
    call = m.Call(key, tuple(part.value for part in parts))
    if key == "greatest":  # It only steadies a softmax, whose value is no decimal.
        return Inexact(call, finite=False, binary=True)
    if key == "logistic":  # Its value is seldom a decimal, but what is added to it may be.
        return Inexact(call, roundings=LIBRARY_ROUNDINGS, signed=False, binary=parts[0].binary)
    if key == "interpolate":
        return _flat_if_deep(_interpolated(call, parts[0]), depth)
    if key in PICKING:
        return _flat_if_deep(_picking(call, parts), depth)
    if key in JUMPING:
        return _flat_if_deep(_jumping(rounding, key, parts), depth)
    if key in SMOOTH:
        return _flat_if_deep(_smooth(call, parts), depth)
    form = BY_KEY[key]
    call = m.Call(key, tuple(rounding.tidied(part) if depth < DEEPEST else part.value for part in parts))
    if form.whole or key == "instant":
        return Inexact(call, roundings=0, whole=form.whole)
    return Inexact(call, roundings=LIBRARY_ROUNDINGS if key in ("sum", "mean") else 1)


def picked(value: m.Expr, parts: Sequence[Inexact]) -> Inexact:
    """A value that is one of these. Its absolute error is the sum of theirs."""
    return Inexact(
        value,
        roundings=max(part.roundings for part in parts),
        absolute=added(part.absolute for part in parts),
        whole=all(part.whole for part in parts),
        signed=any(part.signed for part in parts),
        finite=all(part.finite for part in parts),
        binary=any(part.binary for part in parts),
    )


def _flat_if_deep(found: Inexact, depth: int) -> Inexact:
    return replace(found, roundings=MOST_ROUNDINGS, absolute={}) if depth >= DEEPEST and found.absolute else found


def _picking(call: m.Call, parts: list[Inexact]) -> Inexact:
    found = picked(call, parts)
    if call.function == "abs":
        return replace(found, signed=False)
    if call.function == "clip":
        ends = parts[1:]
        found = replace(found, signed=any(end.signed for end in ends), finite=all(end.finite for end in ends))
    if not found.absolute:
        return found
    if call.function == "coalesce":
        errors = (m.If(m.Missing(part.value), _NO_NUMBER, expression(part.absolute)) for part in parts)
        return replace(found, absolute={m.Call("coalesce", (*errors, m.Const(0))): 1.0})
    if _is_small(call):
        return replace(found, absolute=_error_of_extreme(call, parts))
    # Working out the error rounds it, by as much as the result itself may be rounded.
    return replace(found, roundings=found.roundings + 1, absolute=_error_of_long_extreme(call, parts))


def _is_small(call: m.Call) -> bool:
    """Whether a tolerance may repeat the call once for each of its arguments."""
    return len(call.args) * len(list(walk(call))) <= LARGEST_REPEATED


def _error_of_extreme(call: m.Call, parts: list[Inexact]) -> Bound:
    """An argument's error counts only by as much as it exceeds that argument's distance from the result.

    So in `min(limit - used, request)`, a huge limit does not blur the request.
    """
    excesses = []
    for part in parts:
        if part.absolute:
            distance = m.Call("magnitude", (m.Arith((call, part.value), "-"),))
            excesses.append(m.Arith((expression(part.absolute), distance), "-"))
    error: Bound = {m.Call("max", (m.Const(0), *excesses)): 1.0}
    return error if all(part.finite for part in parts) else or_zero(error)  # An infinity less itself is missing.


def _error_of_long_extreme(call: m.Call, parts: list[Inexact]) -> Bound:
    """The same without a copy of the call for each argument: how far it moves if each is off by its whole error."""
    moves = []
    for sign in {"min": "-", "max": "+", "clip": "-+"}[call.function]:
        args = (m.Arith((x.value, expression(x.absolute)), sign) if x.absolute else x.value for x in parts)
        moves.append(m.Call("magnitude", (m.Arith((m.Call(call.function, tuple(args)), call), "-"),)))
    return or_zero(dict.fromkeys(moves, 1.0))


def _jumping(rounding: Rounding, key: str, parts: list[Inexact]) -> Inexact:
    first = parts[0]
    second = [rounding.tidied(part) for part in parts[1:]] or [m.Const(0)] * (key == "round")
    if key == "remainder":
        whole = first.whole and parts[1].whole
        roundings = 0 if whole else min(first.roundings + parts[1].roundings + 1, MOST_ROUNDINGS)
    else:
        whole = key != "round" or first.whole or _at_most_zero(second[0])
        # Scaling by a power of ten rounds once more. A value as it was written is a whole number or is not.
        exact = first.whole or (key != "round" and first.is_nearest)
        roundings = 0 if exact else min(first.roundings + 1, MOST_ROUNDINGS)
    if key == "remainder" and not whole and first.is_nearest and parts[1].whole:
        return _remainder_as_written(rounding, first, second[0], parts[1].signed)
    absolute = {} if first.whole else first.absolute
    call = m.Call(key, (first.value, *second, expression(absolute), m.Const(roundings * ROUNDING)))
    if key != "remainder":
        return Inexact(call, roundings=int(not whole), whole=whole, signed=first.signed, finite=first.finite)
    error = added([absolute, scaled(rounding.size(first.value), roundings * ROUNDING)])
    return Inexact(call, roundings=0, absolute=error, whole=whole, signed=parts[1].signed)


def _remainder_as_written(rounding: Rounding, dividend: Inexact, divisor: m.Expr, signed: bool) -> Inexact:
    """A number as it was written, by a whole divisor. If the number is whole too, the remainder has no error.

    A tolerance in proportion to a card number of 16 digits would be wider than its last digit.
    """
    no_tolerance = m.Const(0), m.Const(0)
    call = m.Call("remainder", (dividend.value, divisor, *no_tolerance))
    error = scaled(rounding.size(dividend.value), 2 * ROUNDING)  # that of reading it, and that of the remainder
    is_whole = m.Compare(m.Call("floor", (dividend.value, *no_tolerance)), "=", dividend.value)
    if is_repeatable(is_whole):
        error = {m.If(is_whole, m.Const(0), expression(error)): 1.0}
    return Inexact(call, roundings=0, absolute=error, signed=signed)


def _at_most_zero(places: m.Expr) -> bool:
    return isinstance(places, m.Const) and isinstance(places.value, int | float) and places.value <= 0


def _interpolated(call: m.Call, value: Inexact) -> Inexact:
    """A point on straight lines is a decimal if the points that they join are. Its error goes by their sizes."""
    knots = [each.value for each in call.args[1:] if isinstance(each, m.Const) and isinstance(each.value, int | float)]
    if value.binary or len(knots) < len(call.args) - 1 or not all(map(is_written, knots)):
        return Inexact(call, finite=False, binary=True)
    xs, ys = knots[::2], knots[1::2]
    width, height = max(map(abs, xs)), max(map(abs, ys))
    # A line that is almost upright must not blur the others.
    slopes = [abs(y2 - y1) / (x2 - x1) for (x1, y1), (x2, y2) in pairwise(zip(xs, ys)) if x1 < x2]
    steepest = min(max(slopes), MOST_ROUNDINGS * height / width) if slopes else 0
    own = min(LINE_ROUNDINGS * height + (LINE_ROUNDINGS + value.roundings) * steepest * width, MOST_ROUNDINGS * height)
    error = added([scaled({None: own}, ROUNDING), scaled(value.absolute, steepest)])
    return Inexact(call, roundings=0, absolute=error, signed=min(ys) < 0)


def _smooth(call: m.Call, parts: list[Inexact]) -> Inexact:
    key, base = call.function, parts[0]
    found = Inexact(call, finite=False, signed=key == "log" or (key == "power" and base.signed))
    if any(part.binary for part in parts):
        return replace(found, binary=True)
    own = expression(base.absolute)
    if key == "log":
        slope: Bound = {m.Call("magnitude", (m.Arith((own, base.value), "/"),)): 1.0} if base.absolute else {}
        error = added([{None: base.roundings * ROUNDING} if base.roundings else {}, or_zero(slope)])
        return replace(found, roundings=LIBRARY_ROUNDINGS, absolute=error)
    exponent = m.Const(0.5) if key == "sqrt" else parts[-1].value
    if key == "exp" or not (isinstance(exponent, m.Const) and isinstance(exponent.value, int | float)):
        return replace(found, roundings=MOST_ROUNDINGS)
    times = abs(exponent.value)
    roundings = times * base.roundings + LIBRARY_ROUNDINGS if exponent.value * 2 % 1 == 0 else MOST_ROUNDINGS
    found = replace(found, roundings=min(int(roundings) + 1, MOST_ROUNDINGS))
    if not base.absolute:
        return found
    call = m.Call(key, (m.Call("snap", (base.value, own)), *call.args[1:]))  # Dust below zero has no root.
    slope = {m.Call("magnitude", (m.Arith((call, own, base.value), "*/"),)): float(times)}
    return replace(found, value=call, absolute=or_zero(slope))
