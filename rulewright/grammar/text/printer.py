"""Statements to text, as a careful person would write them. The text parses back equal."""

from __future__ import annotations

import re
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from contextvars import ContextVar
from datetime import date
from decimal import Decimal
from typing import TypeAlias, assert_never, cast

from rulewright.grammar import model as m
from rulewright.grammar.functions.table import TESTS
from rulewright.grammar.terms import LOCAL_NAME, STANDARD_PREFIXES, Iri, Literal

WIDTH = 120
BREAK = "\0"  # A space at which a long line may be folded. Users' text has it escaped.
_Phrase: TypeAlias = m.Expr | m.Condition | m.Band | m.Change  # What stands within a line.

RESERVED = frozenset({"if", "then", "otherwise", "and", "or", "not", "in", "is", "true", "false", "change", "for"})
OPENERS = ("attribute", "score", "decision", "relation", "action", "constraint", "assert", "belief", "example", "find")
AGGREGATES = ("count", "sum", "min", "max", "mean")

_CHANCE_FORMS = {"plain": ": ", "relative": " in proportion to ", "alone": " alone: "}
_WORD = re.compile(r"[^\W\d]\w*")
_LEADING_GAP = re.compile(r"^missing\b")  # a name, where the word would stand for a gap
_ESCAPES = {"\n": "\\n", "\t": "\\t", "\r": "\\r"}


# The prefixes that shorten IRIs. A statement that is printed alone has only the standard ones, and so reads back alone.
_PREFIXES: ContextVar[Mapping[str, str]] = ContextVar("prefixes", default=STANDARD_PREFIXES)


@contextmanager
def shortening(prefixes: Mapping[str, str]) -> Iterator[None]:
    """Inside this block, `show` and `literal` write IRIs with these prefixes."""
    before = _PREFIXES.set(prefixes)
    try:
        yield
    finally:
        _PREFIXES.reset(before)


def _iri(text: str) -> str:
    for name, namespace in _PREFIXES.get().items():
        is_word = not name or _WORD.fullmatch(name)
        if is_word and text.startswith(namespace) and LOCAL_NAME.fullmatch(text, len(namespace)):
            return f"{name}:{text[len(namespace) :]}"
    return f"<{text}>"


def _quote(text: str, mark: str) -> str:
    text = text.replace("\\", "\\\\").replace(mark, "\\" + mark)
    if not text.isprintable():
        text = "".join(char if char.isprintable() else _escape(char) for char in text)
    return mark + text + mark


def _escape(char: str) -> str:
    return _ESCAPES.get(char) or (f"\\u{ord(char):04x}" if ord(char) < 0x10000 else f"\\U{ord(char):08x}")


def identifier(name: str) -> str:
    """A name as it is written: in backticks unless it is one plain word."""
    return name if _WORD.fullmatch(name) and name not in RESERVED else _quote(name, "`")


def literal(value: m.Value | Iri | Literal) -> str:
    """A value as it is written, with its type and every digit."""
    match value:
        case str():
            return _quote(value, '"')
        case bool():
            return "true" if value else "false"
        case float():
            text = repr(float(value))
            return format(Decimal(text), "f") if 1e-7 <= abs(value) < 1e-4 else text
        case date():
            return value.isoformat()
        case Iri(text):
            return _iri(text)
        case Literal(text, datatype, language):
            return _quote(text, '"') + (f"@{language}" if language else f"^^{_iri(str(datatype))}")
    return str(value)


def _amount(value: m.Value) -> str:
    """A value whose type does not matter, so that 5000.0 may read 5000."""
    return literal(int(value) if isinstance(value, float) and value.is_integer() and abs(value) < 1e15 else value)


def _listed(items: Iterable[str]) -> str:
    return ("," + BREAK).join(items)


def _is_negative(node: m.Arith) -> bool:
    return node.ops == "*" and node.operands[0] == m.Const(-1) and not isinstance(node.operands[1], m.Const)


def _binding(node: m.Node) -> int:
    match node:
        case m.If():
            return 0
        case m.Or():
            return 1
        case m.And():
            return 2
        case m.Arith(_, ops) if not _is_negative(node):
            return 3 if ops[0] in "+-" else 4
    return 5


def _within(node: _Phrase, binding: int) -> str:
    return f"({_text(node)})" if _binding(node) <= binding else _text(node)


def _operand(node: _Phrase) -> str:
    """A value where a conditional needs brackets."""
    return _within(node, 0)


def _result(node: m.Computed) -> str:
    """A value that stands alone: an outcome, an output, a branch or what a `let` names."""
    if isinstance(node, m.Outputs):
        return f"({_listed(f'{identifier(name)}: {_result(value)}' for name, value in zip(node.names, node.values))})"
    text = _text(node)
    return text if node == m.GAP else _LEADING_GAP.sub("`missing`", text)


def _conditional(node: m.If) -> str:
    match node:
        case m.If(when, m.Const(True), m.Const(False)) if not (isinstance(when, m.Atom) or _is_bare_test(when)):
            return _text(when)
    return f"if {_text(node.when)}{BREAK}then {_result(node.then)}{BREAK}else {_result(node.otherwise)}"


def _is_bare_test(node: m.Node) -> bool:
    match node:
        case m.Compare(m.Call(function), "=", m.Const(True)):
            return function in TESTS
    return False


def _text(node: _Phrase) -> str:
    """An expression or a condition."""
    match node:
        case m.Name(name):
            return identifier(name)
        case m.Const(value):
            return _amount(value)
        case m.Compare(left, op, right):
            return _text(left) if _is_bare_test(node) else f"{_operand(left)} {op} {_operand(right)}"
        case m.If():
            return _conditional(node)
        case m.Var(name):
            return "?" + name
        case m.Arith(operands) if _is_negative(node):
            return "-" + _within(operands[1], 4)
        case m.Arith(operands, ops):
            first, *rest = operands
            binding = _binding(node)
            space = BREAK if binding == 3 else " "
            return _within(first, binding) + "".join(f"{space}{op} {_within(x, binding)}" for op, x in zip(ops, rest))
        case m.Call("odds", (score, odds, points, doubling)):
            return f"odds {_text(odds)} where {_operand(score)} is {_text(points)}, doubling every {_text(doubling)}"
        case m.Call("interpolate", (score, *knots)):
            pairs = (f"{_text(x)}: {_text(y)}" for x, y in zip(knots[::2], knots[1::2]))
            return f"interpolate({_listed([_text(score), *pairs])})"
        case m.Call("missing"):
            return "missing"
        case m.Call("list", items):
            return f"[{_listed(map(_text, items))}]"
        case m.Call(function, args):
            return f"{identifier(function)}({_listed(map(_text, args))})"
        case m.Aggregate(function, value, where):
            return f"{function}({_operand(value) + ' for ' if value else ''}{_text(where)})"
        case m.In(subject, values) | m.Not(m.In(subject, values)):
            return f"{_operand(subject)} {'not ' * isinstance(node, m.Not)}in ({_listed(map(_amount, values))})"
        case m.Missing(subject) | m.Not(m.Missing(subject)):
            return f"{_operand(subject)} is {'not ' * isinstance(node, m.Not)}missing"
        case m.Not(part):
            return "not " + _within(part, 2)
        case m.And(parts):
            return f"{BREAK}and ".join(_within(part, 2) for part in parts)
        case m.Or(parts):
            return f"{BREAK}or ".join(_within(part, 1) for part in parts)
        case m.AtLeast(count, parts):
            return f"at least {count} of ({_listed(map(_text, parts))})"
        case m.Atom(relation, args, names):
            shown = [literal(arg.value) if isinstance(arg, m.Const) else _operand(arg) for arg in args]
            named = [f"{identifier(name)}: {arg}" for name, arg in zip(names, shown)]
            return f"{_relation(relation)}({_listed(named or shown)})"
        case m.Band(low, high):
            return f"[{_amount(low)}, {_amount(high)})"
        case m.Change(attribute, old, new):
            return identifier(attribute) + _options(("from", old), ("to", new), exact=True)
        case _:
            assert_never(node)


def _relation(name: str) -> str:
    return _quote(name, "`") if name in OPENERS or name in AGGREGATES else identifier(name)


def _options(*pairs: tuple[str, m.Value | m.Band | None], exact: bool = False, space: str = " ") -> str:
    """Each word with its value, where it has one."""
    shown = literal if exact else _amount
    return "".join(f"{space}{w} {_text(v) if isinstance(v, m.Band) else shown(v)}" for w, v in pairs if v is not None)


def _reason(reason: m.Reason | None) -> str:
    return _options(("reason", reason.text), ("code", reason.code), space=BREAK) if reason else ""


def _code(code: m.Code) -> str:
    return _amount(code.value) + ("" if code.words is None else f": {literal(code.words)}")


def _reading(a: m.Attribute) -> str:
    """The options that say how an attribute's cells are read."""
    options = [
        a.missing and f"missing ({_listed(map(_amount, a.missing))})",
        a.codes and f"codes ({_listed(map(_code, a.codes))})",
        a.percent and f"percent {a.percent}",
        a.decimal and f"decimal {literal(a.decimal)}",
        a.dates and f"dates {a.dates}",
        "verbatim" * a.verbatim,
    ]
    return "".join(BREAK + option for option in options if option)


def _column(a: m.Attribute) -> str:
    domain = "ordered " * a.ordered + "{" + _listed([*map(literal, a.values), *["other"] * a.open]) + "}"
    text = f"{identifier(a.name)}: {domain if a.values else a.type}"
    text += _options(("from", a.low), ("to", a.high), ("step", a.step))
    text += " optional" * a.optional + _reading(a) + " protected" * a.protected
    text += " flexible" * a.flexible + (f" only {a.direction}" if a.direction else "")
    if bounds := _options(("from", a.floor), ("to", a.ceiling)):
        text += f"{BREAK}bounds ({bounds[1:]})"
    text += _options(("cost", a.cost), ("per", a.per))
    if a.costs:
        text += f"{BREAK}costs ({_listed(f'{literal(x)} to {literal(y)}: {_amount(c)}' for x, y, c in a.costs)})"
    return text + _options(("called", a.called), ("unit", a.unit), space=BREAK) + _reason(a.reason)


def _cell(value: m.Value | tuple[m.Value, ...] | None) -> str:
    if isinstance(value, tuple):
        return f"[{_listed(map(literal, value))}]"
    return "missing" if value is None else literal(value)


def _label(name: str | None) -> str:
    return "" if name is None else identifier(name) + ": "


def _head(written: m.Node) -> tuple[str, tuple[m.Node, ...] | None]:
    """A statement's, rule's or line's own text, and the block that follows it, if one does."""
    node = cast("m.AnyNode", written)
    match node:
        case m.Rule(when, then, name):
            text = _label(name) + (f"if {_text(when)} then" if when else "otherwise")
            if isinstance(then, m.Block):
                return text, then.rules
            measures = _options(("support", node.support), ("confidence", node.confidence))
            if node.seen:
                measures += f" seen ({', '.join(f'{literal(value)}: {count}' for value, count in node.seen)})"
            outcome = _result(then) if isinstance(then, m.Computed) else literal(then)
            text += f" {outcome}{measures and BREAK + measures[1:]}{_reason(node.reason)}"
        case m.Line(points, when, reason):
            if isinstance(points, m.Block):
                return "first", points.rules
            text = _operand(points) + (f" if {_text(when)}" if when else "") + _reason(reason)
        case m.Block(rules):
            return "", rules
        case m.Reason():
            return _reason(node).removeprefix(BREAK), None
        case m.Let(name, value):
            text = f"let {identifier(name)} = {_result(value)}"
        case m.Outputs():
            return _result(node), None
        case m.Score(name, lines):
            return f"score {identifier(name)}", lines
        case m.Decision(name, rules, policy, chances):
            return f"decision {identifier(name)} {policy}", (*rules, *chances)
        case m.Chance(classes, value, form):
            text = "chance " + " or ".join(map(literal, classes)) + _CHANCE_FORMS[form]
            text += "the rest" if value is None else _operand(value)
        case m.Attribute():
            text = "attribute " + _column(node)
        case m.Prefix(name, iri):
            text = f"prefix {name}: <{iri}>"
        case m.Relation(name, columns):
            text = f"relation {_relation(name)}({_listed(map(_column, columns))})"
        case m.Fact(atom):
            text = _text(atom)
        case m.Clause(head, body):
            text = f"{_text(head)} if {_text(body)}"
        case m.Query(body, order, limit):
            keys = ", ".join(_text(key.variable) + " desc" * key.descending for key in order)
            text = "find " + _text(body) + (keys and f" order by {keys}") + ("" if limit is None else f" limit {limit}")
        case m.Action(when, changes, effect, name):
            text = f"action {_label(name)}" + (f"if {_text(when)}{BREAK}" if when else "")
            text += f"change {_listed(map(_text, changes))}{BREAK}then {_text(effect)}"
            words = "support", "confidence", "uplift", "shift", "expected"
            measures = _options(*((word, getattr(node, word)) for word in words))
            text += measures and BREAK + measures[1:]
        case m.Claim(kind, when, then, name):
            text = f"{kind} {_label(name)}" + (f"if {_text(when)}{BREAK}then " if when else "") + _text(then)
        case m.Monotone(direction, attribute, goal, name):
            text = f"assert {_label(name)}{direction} {_text(attribute)} never hurts {_text(goal)}"
        case m.Example(record, expected, name):
            cells = _listed(f"{identifier(key)}: {_cell(v)}" for key, v in record)
            text = f"example {_label(name)}({cells}){BREAK}gives {_text(expected)}"
        case _:
            return _text(node), None
    return text + ".", None


def _fold(text: str, indent: str) -> list[str]:
    if len(indent) + len(text) <= WIDTH:
        return [indent + text.replace(BREAK, " ")]
    first, *pieces = text.split(BREAK)
    lines = [indent + first]
    for piece in pieces:
        if len(lines[-1]) + len(piece) < WIDTH:
            lines[-1] += " " + piece
        else:
            lines.append(f"{indent}    {piece}")
    return lines


def _lines(node: m.Node, indent: str, comments: bool) -> Iterator[str]:
    above, beside, below = (comments and node.comments) or ((), None, ())
    text, block = _head(node)
    lines = _fold(text if block is None else text + " {", indent)
    if beside is not None:
        lines[-1] += f"  #{beside}"
    yield from (f"{indent}#{comment}" for comment in above)
    yield from lines
    if block is not None:
        for inner in block:
            yield from _lines(inner, indent + "  ", comments)
        if comments and isinstance(node, m.Decision) and node.seal is not None:
            yield f"{indent}  seal {literal(node.seal)}."
        yield indent + "}"
    yield from (f"{indent}#{comment}" for comment in below)


def show(node: m.Node) -> str:
    """Any node's text, without comments. Only a block takes more than one line."""
    text, block = _head(node)
    return text.replace(BREAK, " ") if block is None else "\n".join(_lines(node, "", comments=False))


def print_statements(statements: Iterable[m.Statement], comments: bool = True) -> str:
    """The statements, with an empty line around each block and between runs of one kind."""
    lines: list[str] = []
    last: m.Node | None = None
    with shortening(prefixes := dict(STANDARD_PREFIXES)):
        for statement in statements:
            headed = comments and statement.comments and statement.comments.above
            if last and (headed or type(last) is not type(statement) or isinstance(last, m.Score | m.Decision)):
                lines.append("")
            lines.extend(_lines(statement, "", comments))
            last = statement
            if isinstance(statement, m.Prefix):
                prefixes[statement.name] = statement.iri
    return "".join(line + "\n" for line in lines)
