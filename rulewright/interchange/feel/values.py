"""What a FEEL expression stands for: expressions of ours, with what is known of their values. Null is `missing`."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple, TypeAlias

from rulewright.grammar import model as m
from rulewright.grammar.build import type_of
from rulewright.grammar.checking.declarations import PHRASES, kind
from rulewright.interchange.feel.syntax import FeelError, FeelLimitError
from rulewright.interchange.logic import Test, condition, every, negated, some

# Rules hold no durations. Within an expression, one is its number of months or days.
MONTHS, DAYS = "years and months duration", "days and time duration"
# Of a list or a context. One whose entries each hold the one before twice would double with each.
MAX_PARTS, MAX_NESTING = 200_000, 40


@dataclass(frozen=True, eq=False)
class Scalar:
    """One expression, which may be a list. `values` has all that it or its items can be, where that is known."""

    expr: m.Expr
    kind: str
    nullable: bool = True
    values: frozenset[m.Value] | None = None
    collected: bool = False  # It is the list of a table's matches.
    ordered: bool = False  # It is text with an order, which only our own attributes can be.

    @property
    def constant(self) -> Any:
        return self.expr.value if isinstance(self.expr, m.Const) else None


@dataclass(frozen=True, eq=False)
class Truth:
    """A truth of three values: where it is true, and where it is false. Elsewhere it is null."""

    true: Test
    false: Test
    nullable: bool = True


class Extent(NamedTuple):
    """How many values a list or a context holds in all, and how deep."""

    parts: int
    depth: int


def _extent(members: Iterable[Value]) -> Extent:
    inner = [each.extent if isinstance(each, Structure | Items) else Extent(0, 0) for each in members]
    whole = Extent(sum(each.parts + 1 for each in inner), 1 + max((each.depth for each in inner), default=0))
    if whole.parts > MAX_PARTS or whole.depth > MAX_NESTING:
        raise FeelLimitError(f"a list or a context is past the limit of {MAX_PARTS:,} parts, {MAX_NESTING} deep")
    return whole


@dataclass(frozen=True, eq=False)
class Structure:
    """A context. If it is `listed` it is a list of contexts, and each field is the list of their entries."""

    fields: Mapping[str, Value]
    null: Test | None = False  # Where the whole is null. For an input, that cannot be told from its fields being so.
    listed: bool = False
    decision: str | None = None  # The decision whose outputs these are.
    extent: Extent = field(init=False)

    def __post_init__(self) -> None:
        object.__setattr__(self, "extent", _extent(self.fields.values()))


@dataclass(frozen=True, eq=False)
class Items:
    """A list that is written out."""

    items: Sequence[Value]
    extent: Extent = field(init=False)

    def __post_init__(self) -> None:
        object.__setattr__(self, "extent", _extent(self.items))


@dataclass(frozen=True, eq=False)
class Range:
    """Comparisons that must all hold, such as `[1..5)` or `< 18`."""

    bounds: Sequence[tuple[m.Operator, Value]]


@dataclass(frozen=True, eq=False)
class Function:
    """A business knowledge model. `call` takes the arguments by name, and a name for what the call makes."""

    parameters: Sequence[str]
    call: Callable[[Mapping[str, Value], str | None], Value]


@dataclass(frozen=True, eq=False)
class Untyped:
    """An input of no stated type. `declare` takes its name and the kind that its use shows, if any does."""

    name: str
    declare: Callable[[str, str | None], Scalar]


@dataclass(frozen=True, eq=False)
class Unusable:
    """An input that rules cannot hold, which matters only if it is read."""

    why: str


Value: TypeAlias = Scalar | Truth | Structure | Items | Range | Function | Untyped | Unusable

NULL = Scalar(m.GAP, "null", values=frozenset())
UNKNOWN = Truth(False, False)


def constant(value: m.Value) -> Scalar:
    return Scalar(m.Const(value), kind(type_of(value)), nullable=False, values=frozenset([value]))


def of_attribute(attribute: m.Attribute) -> Scalar:
    values = frozenset(attribute.values) if attribute.values and not attribute.open else None
    return Scalar(m.Name(attribute.name), kind(attribute.type), attribute.optional, values, ordered=attribute.ordered)


def certain(test: Test) -> Truth:
    """The truth that is never null."""
    return Truth(test, negated(test), nullable=False)


def phrase(value: Value) -> str:
    """What a message calls a value of this kind."""
    match value:
        case Scalar():
            return PHRASES.get(value.kind) or ("null" if value is NULL else f"a {value.kind}")
        case Structure():
            return "a list of contexts" if value.listed else "a context"
    return {Truth: PHRASES["boolean"], Items: "a list", Range: "a range"}.get(type(value), "a function")


def scalar(value: Value, hint: str | None = None) -> Scalar:
    """The value as one expression. An input of no stated type takes the hinted kind."""
    match value:
        case Scalar():
            return value
        case Truth(true, false, nullable):
            otherwise = choose(false, constant(False), NULL) if nullable else constant(False)
            return scalar(choose(true, constant(True), otherwise))
        case Untyped(name, declare):
            return declare(name, hint)
        case Items(items):
            parts = [scalar(item) for item in items]
            kinds = {part.kind for part in parts} or {"text"}
            listed = m.LIST_OF + min(kinds)
            if len(kinds) > 1 or listed not in PHRASES:
                raise FeelError("a list in rules holds numbers, texts, booleans or dates, all of one kind")
            return Scalar(m.Call("list", tuple(part.expr for part in parts)), listed, nullable=False)
        case Unusable(why):
            raise FeelError(why)
    raise FeelError(f"rules need a single value here, and this is {phrase(value)}")


def alike(one: Value, two: Value, hint: str | None = None) -> tuple[Scalar, Scalar]:
    """Two values as expressions. One of no stated type takes the kind of the other."""
    if isinstance(one, Untyped) and not isinstance(two, Untyped):
        second, first = alike(two, one, hint)
        return first, second
    first = scalar(one, hint)
    return first, scalar(two, hint if first is NULL else first.kind)


def truth(value: Value) -> Truth:
    if isinstance(value, Truth):
        return value
    held = scalar(value, "boolean")
    if held is NULL:
        return UNKNOWN
    if held.kind != "boolean":
        raise FeelError(f"true or false belongs here, and this is {phrase(held)}")
    return Truth(is_among(held, [True]), is_among(held, [False]), held.nullable)


def is_among(subject: Scalar, values: Sequence[m.Value]) -> Test:
    """Where it is one of these constants of its kind."""
    known = subject.values
    possible = tuple(value for value in dict.fromkeys(values) if known is None or value in known)
    if not possible or isinstance(subject.expr, m.Const):
        return bool(possible)
    return m.In(subject.expr, possible) if len(possible) > 1 else m.Compare(subject.expr, "=", m.Const(possible[0]))


def is_null(value: Value) -> Test:
    match value:
        case Truth(true, false, nullable):
            return nullable and negated(some([true, false]))
        case Structure(null=None):
            raise FeelError("rules cannot tell a null context from one whose entries are null. Test an entry")
        case Structure(null=null) if null is not None:
            return null
        case Items():
            return False
    held = scalar(value)
    return held is NULL or (held.nullable and m.Missing(held.expr))


def has_no_matches(value: Value) -> Test:
    """Where a table's list of matches is empty. Some engines give null then, so a model may test for either."""
    if isinstance(value, Structure) and value.listed:
        value = next(iter(value.fields.values()))
    return isinstance(value, Scalar) and value.collected and m.Compare(m.Call("size", (value.expr,)), "=", m.Const(0))


def choose(when: Test, then: Value, otherwise: Value) -> Value:
    """`if when then then else otherwise`."""
    if isinstance(when, bool):
        return then if when else otherwise
    if isinstance(then, Structure) or isinstance(otherwise, Structure):
        return _choose_structure(when, then, otherwise)
    one, two = alike(then, otherwise)
    if one is NULL and two is NULL:
        return NULL
    if one is NULL or (is_empty_list(one) and m.is_list(two.kind)):
        result = two.kind
    elif two is NULL or one.kind == two.kind or (is_empty_list(two) and m.is_list(one.kind)):
        result = one.kind
    else:
        raise FeelError(f"a value in rules is of one kind, and this is {phrase(one)} or {phrase(two)}")
    values = None if one.values is None or two.values is None else one.values | two.values
    return Scalar(m.If(condition(when), one.expr, two.expr), result, one.nullable or two.nullable, values)


def is_empty_list(value: Scalar) -> bool:
    return isinstance(value.expr, m.Call) and value.expr.function == "list" and not value.expr.args


def _choose_structure(when: Test, then: Value, otherwise: Value) -> Structure:
    keys = next(each.fields for each in (then, otherwise) if isinstance(each, Structure)).keys()
    absent = Structure(dict.fromkeys(keys, NULL), null=True)
    one, two = (absent if each is NULL else each for each in (then, otherwise))
    if not (isinstance(one, Structure) and isinstance(two, Structure)) or one.fields.keys() != two.fields.keys():
        raise FeelError("both branches must give a context with the same entries, if one does")
    if one.listed or two.listed:
        raise FeelError("rules cannot choose between lists of contexts")
    chosen = Structure({key: choose(when, one.fields[key], two.fields[key]) for key in keys}, null=None)
    if one.null is None or two.null is None:
        return chosen
    return replace(chosen, null=some([every([when, one.null]), every([negated(when), two.null])]))
