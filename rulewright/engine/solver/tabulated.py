"""Any function, by letting the engine work it out for each value that its arguments are likely to have.

That is exact for constants, listed values and the outcomes of decisions. Free text has only `samples`. For any other
text the result is unknown, so z3 finds records among the samples, and proves what holds whatever the result is.
"""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from dataclasses import replace
from fractions import Fraction
from itertools import permutations, product
from math import isfinite, prod
from typing import Any, NamedTuple

from rulewright.engine.changes.grids import exact
from rulewright.engine.solver import values
from rulewright.engine.solver.arithmetic import Quantity
from rulewright.engine.solver.dates import LAST_DAY, since_epoch
from rulewright.engine.solver.formulas import ONE, Formulas, Truth
from rulewright.engine.solver.inputs import numbered, timestamp
from rulewright.engine.solver.values import Items, Moment, Value, is_whole
from rulewright.grammar import model as m
from rulewright.grammar.functions.table import BY_KEY, BY_NAME, NUMERIC, TEXT, Function
from rulewright.grammar.walk import walk

MAX_ROWS = 2000  # in one function's table
MAX_SAMPLES = 300
JOINED = 8  # Up to this many texts are also tried in pairs, as for one test of the start and another of the end.
LONGEST_SAMPLE = 100
ORDINARY_TEXTS = "other", "OTHER", "1", "2000-01-01", "2000-01-01T00:00:00Z"
# The functions whose result is missing only where an argument is.
TOTAL = {"upper", "lower", "trim", "length", "concat", "replace", "starts_with", "ends_with", "contains", "matches"}


class Case(NamedTuple):
    """A value as the engine holds it, and `where` an argument has it."""

    where: Truth
    held: Any


def samples(nodes: Iterable[m.Node]) -> tuple[str, ...]:
    """Texts that are likely to pass and to fail the tests that these nodes make with functions of text."""
    constants = _constants_near_text(list(walk(*nodes)))
    texts = [each for each in constants if isinstance(each, str)]
    found = [*ORDINARY_TEXTS, *texts]
    for text in texts:  # as the whole, the start, the end or the middle, and as what a pattern matches
        found += [text.lower(), f"{text}x", f"x{text}", f"x{text}x", text.strip("^$")]
    for constant in constants:
        if isinstance(constant, int | float) and not isinstance(constant, bool):
            for count in range(int(constant) - 1, int(constant) + 2):  # as a number, and as a length
                found += [str(count), "x" * count] if count <= LONGEST_SAMPLE else [str(count)]
    found += map("".join, permutations(texts[:JOINED], 2))
    return tuple(dict.fromkeys(text for text in found if text and text == text.strip()))[:MAX_SAMPLES]


def _constants_near_text(nodes: Sequence[m.Node]) -> list[m.Value]:
    """The constants in each call of a function of text, and in each test of such a call or of a `let` with one."""
    lets = _named_results(nodes)
    constants: dict[m.Value, None] = {}
    for node in nodes:
        tested: tuple[m.Expr, ...] = ()
        if isinstance(node, m.Compare):
            tested = node.left, node.right
        elif isinstance(node, m.In | m.Missing):
            tested = (node.subject,)
        if _reads_text(node) or any(_reads_text(side) or _is_among(side, lets) for side in tested):
            constants |= dict.fromkeys(each.value for each in walk(node) if isinstance(each, m.Const))
            constants |= dict.fromkeys(node.values if isinstance(node, m.In) else ())
    return list(constants)


def _named_results(nodes: Sequence[m.Node]) -> set[str]:
    """The `let`s that call a function of text, themselves or through other `let`s."""
    lets = {node.name: list(walk(node)) for node in nodes if isinstance(node, m.Let)}
    found = {name for name, parts in lets.items() if any(map(_reads_text, parts))}
    while more := {name for name in lets.keys() - found if any(_is_among(part, found) for part in lets[name])}:
        found |= more
    return found


def _is_among(node: m.Node, names: set[str]) -> bool:
    return isinstance(node, m.Name) and node.name in names


def _reads_text(node: m.Node) -> bool:
    forms = BY_NAME.get(node.function, ()) if isinstance(node, m.Call) else ()
    return any(TEXT in form.takes for form in forms)


def folded(f: Formulas, form: Function, arguments: Sequence[Value], kind: str) -> Value | None:
    """The value of a call, if its arguments are constants."""
    cases = _cases_of(f, form, arguments)
    if all(map(_is_constant, cases)):
        return _constant(f, form, [each[0].held for each in cases], kind)
    return None


def tabulate(f: Formulas, function: str, arguments: Sequence[Value], kind: str) -> Value:
    """The value of a call where its arguments are present."""
    form, key = BY_KEY[function], (function, *arguments)
    if form.whole:
        found: Value = values.whole(f, f.magnitude(f.whole_variable(key)), f.variable("Bool", ("present", key)))
    else:
        found = values.unknown(f, kind, key)
    if function in TOTAL:
        found = replace(found, present=True)
    cases, listed = _cases_of(f, form, arguments), []
    giving: dict[Value, list[Truth]] = {}
    for row in product(*cases) if prod(map(len, cases)) <= MAX_ROWS else ():
        if (value := _constant(f, form, [case.held for case in row], kind)) is not None:
            listed.append(f.all(case.where for case in row))
            giving.setdefault(value, []).append(listed[-1])
    if listed and isinstance(found, Quantity):
        all_present = f.all(each.present for each in arguments)
        values.last_resort(f, found.top, f.all([all_present, f.negate(f.any(listed))]))
    for value, rows in giving.items():
        found = values.choose(f, f.any(rows), value, found)
    return found


def _is_constant(cases: Sequence[Case]) -> bool:
    return len(cases) == 1 and cases[0].where is True


def _cases_of(f: Formulas, form: Function, arguments: Sequence[Value]) -> list[list[Case]]:
    kinds = (*form.takes, *form.takes[-1:] * len(arguments))  # Any further arguments are of the last kind.
    return [_cases(f, argument, kind) for argument, kind in zip(arguments, kinds)]


def _cases(f: Formulas, value: Value, kind: str) -> list[Case]:
    """The values that an argument is likely to have."""
    if isinstance(value, Moment):
        if isinstance(since_epoch(f, value), str) or not ONE <= Fraction(value.day) <= LAST_DAY:
            return []
        return [Case(True, timestamp(Fraction(value.day), Fraction(value.clock), Fraction(value.offset)))]
    if isinstance(value, Items):
        items = [_cases(f, item, m.item_kind(kind)) for _, item in value.slots]
        is_fixed = value.longer is False and all(there is True and item.present is True for there, item in value.slots)
        if is_fixed and all(map(_is_constant, items)):
            return [Case(True, tuple(each[0].held for each in items))]
        return []
    if value.computed and not is_whole(value):  # The engine's double need not be the nearest.
        return []
    words, found = list(f.words), []
    for number in f.likely_values(value.top):
        if kind == TEXT and 0 <= number < len(words):
            held: Any = words[int(number)]
        elif kind == TEXT or (kind == "date" and not ONE <= number <= LAST_DAY):
            continue  # what stands in for a missing value
        else:
            held = float(number) if kind in NUMERIC else bool(number)
        found.append(Case(f.compare(value.top, "=", number), held))
    return found


def _constant(f: Formulas, form: Function, held: Sequence[Any], kind: str) -> Value | None:
    """What the engine gives, or None if that is nothing that a constant can stand for."""
    try:
        result = form.run(*held)
    except ValueError:  # such as a pattern that is none
        return None
    if result is None or result != result:  # NaN is a missing number.
        return values.absent(kind)
    if kind == "timestamp":
        return Moment.constant(result)
    if kind != "number":
        return Quantity.constant(numbered(f, result))
    if not isfinite(result):
        return None
    number = exact(result)
    if form.whole or form.key == "text_to_number":
        return Quantity.constant(number)
    return Quantity(number, abs(number), computed=True, binary=True)
