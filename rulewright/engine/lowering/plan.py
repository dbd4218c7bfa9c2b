"""The parts of a lowered plan. The opening of `lower.py` says what a back end does with them."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from datetime import date
from functools import cached_property
from math import ceil, floor
from sys import float_info
from typing import Any, ClassVar, Literal, NamedTuple, TypeAlias, assert_never

from rulewright.engine.lowering.chances import Chances
from rulewright.engine.lowering.score_errors import decimal_scale
from rulewright.grammar import model as m
from rulewright.grammar.build import type_of
from rulewright.grammar.checking.declarations import kind as kind_of_type
from rulewright.grammar.decimals import Rounding
from rulewright.grammar.functions.table import ANY, BY_KEY, NUMERIC
from rulewright.grammar.walk import Leaf
from rulewright.records.cells import LARGEST_INTEGER

Kind: TypeAlias = str  # "number", "date", "text", "boolean", "timestamp", or `m.LIST_OF` and one of the first four
Extension: TypeAlias = tuple[Sequence[str], Sequence[tuple[Any, ...]]]  # a relation's column names, and its rows
Extensions: TypeAlias = Callable[[m.Atom], Extension]

TRUE, FALSE = m.And(()), m.Or(())


@dataclass(frozen=True, eq=False)
class Sum:
    """A score: 0.0 plus each line in turn. A line adds nothing if its test fails or its points are missing.

    A line that holds a block adds the first leaf whose whole path holds. Where `scale` is not 1, the value is
    `round(total * scale) / scale`, which takes the binary dust off a sum of decimals. It never meets a half.
    """

    name: str
    reads: tuple[str, ...]
    needs: tuple[str, ...]
    lines: tuple[m.Line, ...]
    scale: float = 1.0
    is_tolerance: bool = False  # It is another score's tolerance, which tests read and no user sees.


@dataclass(frozen=True, eq=False)
class Choice:
    """A decision: one of `leaves` or none. Its value is that leaf's outcome.

    A leaf is a candidate where every rule on its path holds, and `otherwise` holds where no earlier rule of its block
    gave a candidate. `first` takes the first candidate, and `best` the most confident. `vote` adds up each outcome's
    `votes` in order, and takes the winning outcome's most confident candidate. Each tie goes to the earlier.
    """

    name: str
    reads: tuple[str, ...]
    needs: tuple[str, ...]
    policy: m.Policy
    rules: m.Rules
    leaves: tuple[Leaf, ...]
    chances: Chances | None = None  # They never change which leaf fires.
    among: str | None = None  # Under `unique`, its `Matches`. The first of those is its leaf, if that is quicker.

    @cached_property
    def votes(self) -> tuple[float, ...]:
        """Each leaf's confidence. Short decimals are scaled to whole numbers, so that 0.1 and 0.2 tie with 0.3."""
        confidences = [float(leaf.confidence or 0) for leaf in self.leaves]
        scale = decimal_scale(set(confidences), sum(confidences), terms=1)
        return tuple(float(round(each * scale)) if scale else each for each in confidences)


@dataclass(frozen=True, eq=False)
class Matches:
    """The list of the positions of all the leaves that are candidates, as `Choice` defines those, in order."""

    name: str
    reads: tuple[str, ...]
    needs: tuple[str, ...]
    rules: m.Rules
    leaves: tuple[Leaf, ...]
    policy: ClassVar[m.Policy] = "collect"


@dataclass(frozen=True, eq=False)
class Formula:
    """A name for the value of an expression: a `let`, a computed outcome, or the tolerance of one of those."""

    name: str
    reads: tuple[str, ...]
    needs: tuple[str, ...]
    value: m.Expr


Step: TypeAlias = Sum | Choice | Matches | Formula


@dataclass(eq=False)
class Fault:
    """A problem that only deciding shows. It holds where the step `subject` has more than one item (`overlap`), or
    is or holds an infinite number (`infinite`), and has not been voided by a bad input or by an earlier fault.

    The steps in `voids` then have no value: all of the decision's own, and all that read them.
    """

    kind: Literal["overlap", "infinite"]
    decision: str
    subject: str
    voids: set[str]
    words: str | None = None  # the problem, where the subject is made infinite only to show it

    def message(self, rules: Sequence[str] = ()) -> str:
        """The problem of a record, in which these `rules` overlap."""
        if self.kind == "infinite":
            return self.words or f"`{self.subject}` would be infinite"
        *others, last = (f"`{name}`" for name in rules)
        return f"`{self.decision}` is unique, but the rules {', '.join(others)} and {last} hold"


class Answer(NamedTuple):
    """How a name is shown, unless it is a `Choice`, whose leaf says all.

    `values` has an expression for each of a decision's several outputs, or else one under None. Those whose keys are
    in `whole` give ints. `fired` is the `Choice` or the `Matches` that says which rules fired, and is None for a
    score, a `let` or one output.
    """

    values: dict[str | None, m.Expr]
    whole: frozenset[str | None] = frozenset()
    fired: str | None = None


def nodes_of(step: Step) -> tuple[m.Node, ...]:
    return step.lines if isinstance(step, Sum) else (step.value,) if isinstance(step, Formula) else step.rules


def gap(kind: Kind) -> m.Call:
    """A missing value of some kind."""
    return m.Call("missing", (m.Const(kind),))


@dataclass(eq=False)
class LoweredRules:
    """Inputs in declared order, and steps, each after those that it reads."""

    inputs: dict[str, m.Attribute]
    steps: dict[str, Step] = field(default_factory=dict)
    kinds: dict[str, Kind] = field(default_factory=dict)
    facts: dict[str, frozenset[tuple[m.Value, ...]]] = field(default_factory=dict)
    rounding: Rounding | None = None  # None in an exact plan
    faults: list[Fault] = field(default_factory=list)
    answers: dict[str, Answer] = field(default_factory=dict)
    hidden: set[str] = field(default_factory=set)  # the steps that no rule names

    @property
    def named(self) -> dict[str, Step]:
        """The steps that are the rulebook's own scores, `let`s, decisions and outputs."""
        return {name: step for name, step in self.steps.items() if name not in self.hidden}

    def kind(self, expr: m.Expr) -> Kind:
        match expr:
            case m.Name(name):
                return self.kinds[name]
            case m.Const(value):
                return kind_of_type(type_of(value))
            case m.If(_, then, otherwise):
                return self.common_kind([then, otherwise])
            case m.Call("missing", (m.Const(str() as kind),)):
                return kind
            case m.Call("pick" | "pick_each" as key, (_, *values)):
                return m.LIST_OF * (key == "pick_each") + self.common_kind(values)
            case m.Call("list", items):
                return m.LIST_OF + (self.kind(items[0]) if items else "text")
            case m.Call(key, args):
                gives = BY_KEY[key].gives
                if gives != ANY:
                    return gives
                return m.item_kind(self.kind(args[0])) if key == "item" else self.kind(args[0])
            case m.Arith() | m.Var() | m.Aggregate():
                return "number"
            case _:
                assert_never(expr)

    def common_kind(self, values: Sequence[m.Expr]) -> Kind:
        """The kind of whichever is taken. A gap and an empty list fit whatever kind the others have."""
        present = [value for value in values if value != m.GAP]
        telling = next((value for value in present if value != m.Call("list", ())), present[0] if present else None)
        return self.kind(telling) if telling else "number"

    def is_numeric(self, expr: m.Expr) -> bool:
        """Whether `number` applies to its values. Text and booleans are only ever tested for equality."""
        return self.kind(expr) in NUMERIC

    def may_be_missing(self, expr: m.Expr) -> bool:
        match expr:
            case m.Const():
                return False
            case m.Name(name) if name in self.inputs:
                return self.inputs[name].optional
            case m.Arith((m.Const(weight), other), "*") if weight:
                return self.may_be_missing(other)
            case m.Call("abs" | "magnitude" | "snap" | "tidy" | "exp" | "logistic" | "interpolate", (first, *_)):
                return self.may_be_missing(first)
            case m.Call("clip" | "min" | "max", args):
                return any(map(self.may_be_missing, args))
        return True


def number(value: Any) -> float:
    """A number or a date as a double."""
    return float(value.toordinal() if isinstance(value, date) else value)


def limits(attribute: m.Attribute) -> tuple[float, float]:
    """The least and the greatest valid value of a number or a date, which are ints unless its type is `number`."""
    limit = float_info.max if attribute.type == "number" else LARGEST_INTEGER
    low = -limit if attribute.low is None else max(-limit, number(attribute.low))
    high = limit if attribute.high is None else min(limit, number(attribute.high))
    return (low, high) if attribute.type == "number" else (ceil(low), floor(high))
