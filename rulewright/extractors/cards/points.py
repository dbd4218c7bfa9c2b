"""A card's scale, which ties its points to odds, and the numbers in a score's lines.

The `factors` of `2 * age - 5` are 2, of the rest `age`, and -5.
"""

from __future__ import annotations

import math
from collections.abc import Callable, Iterable
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

from rulewright.grammar import model as m


@dataclass(frozen=True)
class Scale:
    """The `odds` of a class at so many `points`, and the points that `double` them. The defaults are the custom."""

    points: float = 600
    odds: float = 50
    double: float = 20

    @property
    def factor(self) -> float:
        """The points for one unit of log odds."""
        return self.double / math.log(2)

    def score(self, log_odds: Any) -> Any:
        return self.points + self.factor * (log_odds - math.log(self.odds))

    def log_odds(self, score: Any) -> Any:
        return math.log(self.odds) + (score - self.points) / self.factor

    def lines(self, score: str, favoured: m.Value, other: m.Value) -> tuple[m.Chance, ...]:
        """The scale in the rule language."""
        constants = (m.Const(plain(each)) for each in (self.odds, self.points, self.double))
        return m.Chance((favoured,), m.Call("odds", (m.Name(score), *constants))), m.Chance((other,), None)


def plain(number: float) -> int | float:
    """A number without binary dust, and as an `int` if it is whole."""
    tidy = float(f"{number:.12g}")
    return int(tidy) if tidy.is_integer() else tidy


def is_base(line: m.Line) -> bool:
    """Whether a line gives every record the same points."""
    return line.when is None and isinstance(line.points, m.Const)


class Part(NamedTuple):
    """A number that a score's line holds: some points, or else the `factor` of an expression."""

    factor: float
    rest: m.Expr | None


def factors(*lines: m.Line) -> list[Part]:
    """The parts of these lines, in printed order: each bin of a table, and each term of a sum."""
    found: list[Part] = []

    def note(part: Part) -> float:
        found.append(part)
        return part.factor

    for line in lines:
        _changed(line.points, note)
    return found


def with_factors(line: m.Line, new: Iterable[float]) -> m.Line:
    """The line with these numbers in place of its `factors`."""
    waiting = iter(new)
    return replace(line, points=_changed(line.points, lambda _: next(waiting)))


def _changed(points: Any, change: Callable[[Part], float]) -> Any:
    """A line's points, with the factor that `change` gives for each part."""
    match points:
        case m.Block(rules):
            return replace(points, rules=tuple(replace(rule, then=_changed(rule.then, change)) for rule in rules))
        case int() | float():
            return plain(change(Part(points, None)))
        case m.Arith(operands, ops) if ops[0] in "+-":
            parts = [_part(operand, -1 if op == "-" else 1) for op, operand in zip(f"+{ops}", operands)]
            first, *others = (Part(change(part), part.rest) for part in parts)
            terms = (_term(first), *(_term(Part(abs(factor), rest)) for factor, rest in others))
            return m.Arith(terms, "".join("-" if factor < 0 else "+" for factor, _ in others))
    part = _part(points)
    return _term(Part(change(part), part.rest))


def _part(value: m.Expr, sign: int = 1) -> Part:
    match value:
        case m.Const(int() | float() as number):
            return Part(sign * number, None)
        case m.Arith((m.Const(int() | float() as number), *rest), ops) if ops[0] == "*":
            return Part(sign * number, m.Arith(tuple(rest), ops[1:]) if ops[1:] else rest[0])
    return Part(sign, value)


def _term(part: Part) -> m.Expr:
    """The inverse of `_part`."""
    factor = m.Const(plain(part.factor))
    match part.rest:
        case None:
            return factor
        case rest if factor.value == 1:
            return rest
        case m.Arith(operands, ops) if ops[0] in "*/":
            return m.Arith((factor, *operands), f"*{ops}")
        case rest:
            return m.Arith((factor, rest), "*")
