"""The language's functions as formulas. One that is not here has an unknown value, so no claim rests on it."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace
from functools import partial, reduce

from rulewright.engine.solver.arithmetic import Quantity, choose, negative, unknown
from rulewright.engine.solver.formulas import ONE, Formulas


def call(f: Formulas, function: str, arguments: Sequence[Quantity]) -> Quantity:
    """A function's value for these arguments."""
    are_finite = all(each.bottom == ONE for each in arguments)
    match function, arguments:
        case "min" | "max", [_, _, *_] if are_finite:
            return reduce(partial(_extreme, f, "<=" if function == "min" else ">="), arguments)
        case "clip", [value, low, high] if are_finite:
            return _extreme(f, "<=", _extreme(f, ">=", value, low), high)
        case "abs", [value] if are_finite:
            return _extreme(f, ">=", value, negative(f, value))
    return unknown(f, (function, *arguments))


def _extreme(f: Formulas, op: str, one: Quantity, two: Quantity) -> Quantity:
    """The first quantity where it stands so to the second, and else the second."""
    chosen = choose(f, f.compare(one.top, op, two.top), one, two)
    # At a near tie the engine may choose the other, so the rounding of either can come through.
    return replace(chosen, size=f.add([one.size, two.size]), present=f.all([one.present, two.present]))
