"""A call names a function, and gives it arguments that it takes."""

from __future__ import annotations

from collections.abc import Callable
from itertools import pairwise
from typing import Any

from rulewright.errors import RuleError, closest, did_you_mean
from rulewright.grammar import model as m
from rulewright.grammar.checking.declarations import PHRASES, SEVERAL, check_values, kind
from rulewright.grammar.functions import texts
from rulewright.grammar.functions.table import BY_KEY, BY_NAME, TESTS, Fit, fit, resolve
from rulewright.grammar.operators import POWERS_OF_TEN
from rulewright.grammar.text.printer import show

MOST_PLACES = len(POWERS_OF_TEN) - 1
TEST_LIKENESS = 0.8  # An unknown name is more likely a relation than a misspelt function, unless it is this like one.
# What other languages call our functions.
_OTHER_NAMES = {
    "length": ("len", "strlen", "char_length"),
    "size": ("count", "cardinality"),
    "ceiling": ("ceil",),
    "remainder": ("mod", "modulo"),
    "power": ("pow",),
    "log": ("ln",),
    "mean": ("avg", "average"),
    "min": ("least",),
    "max": ("greatest",),
    "clip": ("clamp",),
    "trim": ("strip",),
    "upper": ("uppercase", "ucase"),
    "lower": ("lowercase", "lcase"),
    "substring": ("substr", "mid", "left", "right"),
    "matches": ("regex", "regexp", "like"),
    "coalesce": ("ifnull", "nvl", "default", "fillna", "isnull"),
    "days_between": ("datediff", "datedif"),
    "years_between": ("age",),
    "number": ("float", "int", "integer"),
    "text": ("str", "string"),
}


def check_call(node: m.Call, domain_of: Callable[[m.Expr], m.Attribute | None]) -> Any:
    """The kind of a call's result, or None where that of an argument is not known here."""
    check_name(node)
    if node == m.Call("list", ()):
        return m.LIST_OF + "text"
    known = [domain for domain in map(domain_of, node.args) if domain]
    if len(known) < len(node.args):
        return None
    found = form_of(node, [kind(domain.type) for domain in known])
    if found.form.key == "has_item" and known[0].values and isinstance(sought := node.args[1], m.Const):
        check_values(m.Attribute(known[0].name, "text", known[0].values), [sought.value], sought.place)
    return found.gives


def check_name(node: m.Call) -> None:
    if node.function in BY_NAME or node.function == "list":
        return
    name = node.function.lower()
    meant = next((ours for ours, others in _OTHER_NAMES.items() if name == ours or name in others), None)
    hint = f' Did you mean "{meant}"?' if meant else did_you_mean(name, BY_NAME)
    if name in ("today", "now"):
        hint = " There is no clock: give the date as an attribute."
    hint = hint or f" If it is a relation, it is a test: if {show(node)} then true else false."
    raise RuleError(f'There is no function "{node.function}".{hint}', node.place)


def check_test_name(atom: m.Atom) -> None:
    """Refuse a test of no known relation, if a function seems to be meant."""
    if atom.relation in BY_NAME:
        message = f'There is no relation "{atom.relation}", and the function is not a test. Compare it with something.'
        raise RuleError(message, atom.place)
    if meant := closest(atom.relation.lower(), TESTS, TEST_LIKENESS):
        raise RuleError(f'There is no relation or function "{atom.relation}". Did you mean "{meant}"?', atom.place)


def form_of(node: m.Call, kinds: list[str]) -> Fit:
    """The form of a function that takes arguments of these kinds. A `RuleError` says why there is none."""
    check_name(node)
    is_list = node.function == "list"
    found = fit(BY_KEY["list"], kinds) if is_list else resolve(node.function, kinds)
    if is_list and (not found or found.gives not in PHRASES or SEVERAL in found.gives):
        raise RuleError("A list holds numbers, texts, booleans or dates, all of one kind.", node.place)
    if not found or m.item_kind(found.gives) == SEVERAL or SEVERAL in kinds:
        forms = " or ".join(map(str, BY_NAME[node.function]))
        given = " and ".join(PHRASES[each] for each in kinds)
        raise RuleError(f"The function {node.function} cannot take {given}. Write {forms}.", node.place)
    if node.function in ("min", "max") and set(kinds) == {"timestamp"}:  # Its form for dates would drop the time.
        message = f"Of timestamps, {node.function} would give only a date. Write if a > b then a else b, or use date()."
        raise RuleError(message, node.place)
    _check_constants(found.form.key, node)
    return found


def _check_constants(key: str, node: m.Call) -> None:
    match key, node.args:
        case "matches", (_, m.Const(str() as expression) as written):
            try:
                texts.pattern(expression)
            except ValueError as error:
                message = f"This is not a pattern that runs in linear time (RE2): {error}."
                raise RuleError(message, written.place) from None
        case "matches", (_, other):
            raise RuleError("A pattern is text in double quotes.", other.place)
        case "round", (_, m.Const(int() | float() as places) as written) if places % 1 or abs(places) > MOST_PLACES:
            raise RuleError("Round to a whole number of places, such as 2, or -2 for hundreds.", written.place)
        case "clip", (_, m.Const(int() | float() as low), m.Const(int() | float() as high)) if low > high:
            raise RuleError("This range ends before it starts. Write clip(x, low, high).", node.place)
        case "substring", (_, m.Const(0) as written, *_):
            raise RuleError("The first character is at 1, and the last at -1.", written.place)
        case "item", (_, m.Const(0) as written):
            raise RuleError("The first item is at 1, and the last at -1.", written.place)


def check_curve(node: m.Expr) -> None:
    """The constants of a curve, if the expression is one."""
    match node:
        case m.Call("odds", (_, m.Const(int() | float() as odds), _, m.Const(doubling))):
            if odds <= 0 or doubling == 0:
                raise RuleError("Odds are above 0, and the points that double them are not 0.", node.place)
        case m.Call("interpolate", (_, *knots)):
            xs = [x.value for x in knots[::2] if isinstance(x, m.Const) and isinstance(x.value, int | float)]
            if any(left >= right for left, right in pairwise(xs)):
                raise RuleError("The points of a curve go in rising order of what is before the colon.", node.place)
