"""The statements of the rule language, as frozen data. `docs/language.md` says what each one means."""

from __future__ import annotations

from dataclasses import dataclass, field
from datetime import date
from typing import Any, Final, Literal, NamedTuple, TypeAlias

from rulewright.errors import Place

Value: TypeAlias = bool | int | float | str | date  # A timestamp is a `datetime` with an offset.
Outcome: TypeAlias = Value  # What a rule gives, as written. A `Value` is what a record or a fact holds.
# What deciding gives. `Any` is for a list under `collect`, and for a mapping of several outputs.
Answer: TypeAlias = Value | Any | None
ListType: TypeAlias = Literal["list of number", "list of integer", "list of text", "list of boolean", "list of date"]
Type: TypeAlias = Literal["number", "integer", "text", "boolean", "date", "timestamp", ListType]
Operator: TypeAlias = Literal["=", "!=", "<", "<=", ">", ">="]
Policy: TypeAlias = Literal["first", "best", "vote", "collect", "unique"]

VALUES_PER_TERM = 5  # A set counts as one term for each five values.
LIST_OF: Final = "list of "


def is_list(kind: str) -> bool:
    return kind.startswith(LIST_OF)


def item_kind(kind: str) -> str:
    """What a list holds. Any other kind is given back."""
    return kind.removeprefix(LIST_OF)


class Comments(NamedTuple):
    """Comments, without their `#`: the lines above a node, the one beside it, and the lines below it."""

    above: tuple[str, ...] = ()
    beside: str | None = None
    below: tuple[str, ...] = ()


@dataclass(frozen=True, kw_only=True)
class Node:
    """Where a node was written, and with what comments. Equality ignores both."""

    place: Place | None = field(default=None, compare=False, repr=False)
    comments: Comments | None = field(default=None, compare=False, repr=False)


@dataclass(frozen=True)
class Const(Node):
    """A value. In an atom or a relation's rule it may be one of RDF's `terms`, which the checks refuse elsewhere."""

    value: Value


@dataclass(frozen=True)
class Name(Node):
    """The value of an attribute, a score, a `let`, a decision or one of its outputs."""

    name: str


@dataclass(frozen=True)
class Var(Node):
    """`?name`. Each `?_` stands for a variable of its own."""

    name: str


@dataclass(frozen=True)
class Arith(Node):
    """Operands joined from left to right, with one character of `ops` between each two: all `+-` or all `*/`."""

    operands: tuple[Expr, ...]
    ops: str


@dataclass(frozen=True)
class Call(Node):
    """A function of `functions/table.py`: by its name as written, and by the key of one form once it is lowered.

    `[a, b]` is the call `list(a, b)`, and `missing` is `GAP`. One that stands alone as a test is compared with true.
    The scale of a card, which stands only in a `Chance`, is the call `odds(score, odds, points, doubling)`.
    """

    function: str
    args: tuple[Expr, ...]


GAP = Call("missing", ())  # It stands only as a whole outcome, output, `let` or branch of an `If`.


@dataclass(frozen=True)
class If(Node):
    """`if when then then else otherwise`. A condition that stands as a value is one that gives true or false."""

    when: Condition
    then: Expr
    otherwise: Expr


@dataclass(frozen=True)
class Aggregate(Node):
    """`sum(value for where)` or `count(where)`, grouped by the variables that also stand outside it."""

    function: Literal["count", "sum", "min", "max", "mean"]
    value: Expr | None
    where: Condition


@dataclass(frozen=True)
class Compare(Node):
    left: Expr
    op: Operator
    right: Expr


@dataclass(frozen=True)
class In(Node):
    subject: Expr
    values: tuple[Value, ...]


@dataclass(frozen=True)
class Missing(Node):
    subject: Expr


@dataclass(frozen=True)
class Not(Node):
    part: Condition


@dataclass(frozen=True)
class And(Node):
    parts: tuple[Condition, ...]


@dataclass(frozen=True)
class Or(Node):
    parts: tuple[Condition, ...]


@dataclass(frozen=True)
class AtLeast(Node):
    count: int
    parts: tuple[Condition, ...]


@dataclass(frozen=True)
class Atom(Node):
    """A relation and its arguments: by position, or, where `names` is set, one name for each."""

    relation: str
    args: tuple[Expr, ...]
    names: tuple[str, ...] = ()


Expr: TypeAlias = Const | Name | Var | Arith | Call | If | Aggregate
Condition: TypeAlias = Compare | In | Missing | Not | And | Or | AtLeast | Atom


@dataclass(frozen=True)
class Reason(Node):
    """A user's own wording of a reason, and its code."""

    text: str
    code: str | None = None


class Code(NamedTuple):
    """A number that stands for a category, such as -7 for "no credit file"."""

    value: int | float
    words: str | None = None


@dataclass(frozen=True)
class Attribute(Node):
    """A column of a record. `values` is its domain, if it lists one, and `type` is then their type."""

    name: str
    type: Type
    values: tuple[Value, ...] = ()
    open: bool = False
    ordered: bool = False
    low: Value | None = None
    high: Value | None = None
    optional: bool = False
    # What an action may do to it. `floor` and `ceiling` bound a changed value, not a given one.
    flexible: bool = False
    step: float | None = None
    cost: float | None = None
    per: float | None = None
    costs: tuple[tuple[Value, Value, float], ...] = ()
    direction: Literal["rises", "falls"] | None = None
    floor: Value | None = None
    ceiling: Value | None = None
    # How reasons speak of it.
    called: str | None = None
    unit: str | None = None
    reason: Reason | None = None
    # How its cells are read.
    missing: tuple[Value, ...] = ()  # What stands for a gap: values of its own kind, or text such as "n/a".
    codes: tuple[Code, ...] = ()
    percent: Literal["points", "fraction"] | None = None  # Whether 12% is 12 or 0.12.
    decimal: Literal[".", ","] | None = None
    dates: Literal["dmy", "mdy", "ymd"] | None = None
    verbatim: bool = False  # Text is not matched by its spelling, and a number keeps its bits and may be infinite.
    protected: bool = False  # No learner uses it, no plan changes it, and no reason names it.

    @property
    def code_values(self) -> tuple[int | float, ...]:
        """Its special codes, without their words."""
        return tuple(code.value for code in self.codes)


@dataclass(frozen=True)
class Outputs(Node):
    """`(action: "approve", limit: 500)`: an outcome of several parts."""

    names: tuple[str, ...]
    values: tuple[Expr, ...]


Computed: TypeAlias = Expr | Outputs  # An outcome that is no plain value. The only `Const` among them is a timestamp.


@dataclass(frozen=True)
class Rule(Node):
    """`if when then ...`, or `otherwise ...` where `when` is None. It ends in an outcome or in a nested block.

    `support` and `confidence` are as stated. `Leaf` gives the ones in force, which may come from `seen`.
    """

    when: Condition | None
    then: Outcome | Computed | Block
    name: str | None = None
    support: int | None = None
    confidence: float | None = None
    seen: tuple[tuple[Value, int], ...] = ()
    reason: Reason | None = None


Rules: TypeAlias = tuple[Rule, ...]


@dataclass(frozen=True)
class Block(Node):
    """`{ rules }`, in place of a rule's outcome or of a line's points. Whatever else a rule ends in is an outcome."""

    rules: Rules


@dataclass(frozen=True)
class Line(Node):
    """What a score adds: `points if when`, or the outcome of the first match in a block (a tree)."""

    points: Expr | Block
    when: Condition | None = None
    reason: Reason | None = None


@dataclass(frozen=True)
class Score(Node):
    name: str
    lines: tuple[Line, ...]


@dataclass(frozen=True)
class Let(Node):
    """`let name = value`."""

    name: str
    value: Expr


@dataclass(frozen=True)
class Chance(Node):
    """`chance "a" or "b": value`: the chance that a record is of one of these classes, from its scores.

    A `value` of None is `the rest`. A `relative` one is written `in proportion to`, and gives a share of their sum.
    One that stands `alone` sets its class against all others, so such chances need not add up to 1.
    """

    classes: tuple[Value, ...]
    value: Expr | None
    form: Literal["plain", "relative", "alone"] = "plain"


@dataclass(frozen=True)
class Decision(Node):
    name: str
    rules: Rules
    policy: Policy = "first"
    chances: tuple[Chance, ...] = ()
    # A hash of the points and tests of which its counts are true (`stale_counts.py`). Equality ignores it.
    seal: str | None = field(default=None, compare=False, repr=False)


@dataclass(frozen=True)
class Prefix(Node):
    """`prefix name: <iri>`. It only shortens the text after it, as an `Iri` is always whole."""

    name: str
    iri: str


@dataclass(frozen=True)
class Relation(Node):
    name: str
    columns: tuple[Attribute, ...]


@dataclass(frozen=True)
class Fact(Node):
    """A stated fact. Every argument is a `Const`."""

    atom: Atom


@dataclass(frozen=True)
class Clause(Node):
    """`head if body`: a rule that derives facts."""

    head: Atom
    body: Condition


@dataclass(frozen=True)
class Band(Node):
    """The numbers from `low` up to, but without, `high`. Either end may be infinite."""

    low: float
    high: float


@dataclass(frozen=True)
class Change(Node):
    """`attribute from old to new`. With no `old`, from any other value."""

    attribute: str
    old: Value | Band | None
    new: Value | Band


@dataclass(frozen=True)
class Action(Node):
    """An action rule: where `when` holds, these changes go with that effect."""

    when: Condition | None
    changes: tuple[Change, ...]
    effect: Change
    name: str | None = None
    support: int | None = None
    confidence: float | None = None
    uplift: float | None = None
    shift: float | None = None  # The rise in one matching record's chance of the effect.
    expected: float | None = None  # The shift to expect on new records, allowing for the search that found the rule.


@dataclass(frozen=True)
class Claim(Node):
    """`if when then ...`: a constraint on changed records, an assertion for `check` to prove, or a belief."""

    kind: Literal["constraint", "assert", "belief"]
    when: Condition | None
    then: Condition
    name: str | None = None


@dataclass(frozen=True)
class Monotone(Node):
    """`assert more attribute never hurts goal`: a record that meets the goal still does after that change."""

    direction: Literal["more", "less"]
    attribute: Name
    goal: Condition
    name: str | None = None


@dataclass(frozen=True)
class Example(Node):
    """`example (attribute: value, ...) gives expected`. A value of None is written `missing`."""

    record: tuple[tuple[str, Value | tuple[Value, ...] | None], ...]
    expected: Condition
    name: str | None = None


class SortKey(NamedTuple):
    variable: Var
    descending: bool = False


@dataclass(frozen=True)
class Query(Node):
    """`find body order by ... limit ...`. It is asked, not stored, so it is no statement."""

    body: Condition
    order: tuple[SortKey, ...] = ()
    limit: int | None = None


Statement: TypeAlias = (
    Attribute | Score | Let | Decision | Prefix | Relation | Fact | Clause | Action | Claim | Monotone | Example
)

# Every kind of node. Code that handles each kind of one of these unions ends in `assert_never`, so that mypy lists
# the places that a new kind must touch.
AnyNode: TypeAlias = (
    Expr | Condition | Statement | Rule | Outputs | Block | Line | Chance | Reason | Band | Change | Query
)
