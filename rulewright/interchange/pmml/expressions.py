"""PMML's expressions as ours. A test in one is true, false or, where it meets a gap, unknown."""

from __future__ import annotations

from itertools import pairwise

from rulewright.grammar import build
from rulewright.grammar import model as m
from rulewright.grammar.operators import NEGATED
from rulewright.interchange.pmml.elements import (
    child,
    children,
    fault,
    first_child,
    number,
    required,
    unsupported,
    value,
)
from rulewright.interchange.pmml.fields import Field, Fields
from rulewright.interchange.xml import Element, tag

COMPARISONS: dict[str, m.Operator] = {
    "equal": "=",
    "notEqual": "!=",
    "lessThan": "<",
    "lessOrEqual": "<=",
    "greaterThan": ">",
    "greaterOrEqual": ">=",
}
# PMML's functions that are one of ours, with the kind that each gives.
FUNCTIONS: dict[str, tuple[str, m.Type]] = {
    "abs": ("abs", "number"),
    "exp": ("exp", "number"),
    "ln": ("log", "number"),
    "sqrt": ("sqrt", "number"),
    "pow": ("power", "number"),
    "floor": ("floor", "number"),
    "modulo": ("remainder", "number"),
    "ceil": ("ceiling", "number"),
    "uppercase": ("upper", "text"),
    "lowercase": ("lower", "text"),
    "trimBlanks": ("trim", "text"),
}
TESTS = frozenset((*COMPARISONS, "and", "or", "not", "isMissing", "isNotMissing", "isIn", "isNotIn"))
GIVE_INTEGERS = ("floor", "ceil", "round")
KEEP_INTEGERS = ("+", "-", "*", "sum", "product", "min", "max", "abs", "modulo", "pow")
LONGEST_CHAIN = 12  # of `if ... else if`. It leaves room for halving a million cases.


class Expressions:
    def __init__(self, fields: Fields) -> None:
        self.fields = fields

    def read(self, element: Element, expected: m.Type | None = None) -> Field:
        """An expression. A constant that states no type is of the `expected` one, or else a number if it can be."""
        self.fields.budget.spend(1)
        kind = tag(element)
        if kind == "Constant":
            return self._constant(element, expected)
        if kind == "Apply":
            return self._apply(element)
        if kind == "MapValues":
            return self._table(element)
        if kind not in ("FieldRef", "NormDiscrete", "NormContinuous", "Discretize"):
            raise unsupported(element)
        source = found = self.fields.field(element)
        if kind == "NormDiscrete":
            is_value = m.Compare(source.expr, "=", m.Const(value(element, required(element, "value"), source.kind)))
            found = Field(m.If(is_value, m.Const(1), m.Const(0)), "number")
        elif kind == "NormContinuous":
            found = Field(_piecewise_linear(element, source.expr), "number")
        elif kind == "Discretize":
            bins = [
                (_within(first_child(each), source.expr), required(each, "binValue"))
                for each in children(element, "DiscretizeBin")
            ]
            found = self._first_match(element, bins)
        return self._for_gaps(element, [source.expr], found)

    def _constant(self, element: Element, expected: m.Type | None) -> Field:
        text = element.text or ""
        looks_numeric = text.strip().lstrip("+-")[:1] in tuple("0123456789.")
        kind = self.fields.type_of(element, expected or ("number" if looks_numeric else "text"))
        is_gap = element.get("missing") == "true" or (kind != "text" and not text.strip())
        return Field(m.GAP if is_gap else m.Const(value(element, text, kind)), kind)

    def _for_gaps(self, element: Element, sources: list[m.Expr], found: Field) -> Field:
        """The value, but its element's `mapMissingTo`, or else a gap, where one of its sources is missing."""
        gaps = [m.Missing(source) for source in sources if self.fields.may_be_missing(source)]
        filler = element.get("mapMissingTo")
        if not gaps or (filler is None and not isinstance(found.expr, m.If)):
            return found
        instead = m.GAP if filler is None else m.Const(value(element, filler, found.kind))
        return found._replace(expr=m.If(build.any_of(gaps), instead, found.expr))

    def _first_match(self, element: Element, cases: list[tuple[m.Condition | None, str]]) -> Field:
        kind = self.fields.type_of(element, self.fields.type_of(element.getparent()))
        default = element.get("defaultValue")
        otherwise: m.Expr = m.GAP if default is None else m.Const(value(element, default, kind))
        tested: list[tuple[m.Condition, m.Expr]] = []
        for when, text in cases:
            then = m.Const(value(element, text, kind))
            if when is None:
                otherwise = then
                break
            tested.append((when, then))
        return Field(_if_chain(tested, otherwise), kind)

    def _table(self, element: Element) -> Field:
        if (table := child(element, "InlineTable")) is None:
            raise fault(element, "has no InlineTable")
        keys = {_column(pair, "column"): self.fields.field(pair) for pair in children(element, "FieldColumnPair")}
        output, cases = _column(element, "outputColumn"), []
        for row in children(table, "row"):
            cells = {tag(cell): cell.text or "" for cell in row}
            if not cells.keys() >= {output, *keys}:
                raise fault(row, "lacks a column of its table")
            tests = (m.Compare(key.expr, "=", m.Const(value(row, cells[name], key.kind))) for name, key in keys.items())
            cases.append((build.all_of(tests), cells[output]))
        return self._for_gaps(element, [key.expr for key in keys.values()], self._first_match(element, cases))

    def _apply(self, element: Element) -> Field:
        function, parts = required(element, "function"), children(element)
        if not parts:
            raise fault(element, "has no arguments")
        if element.get("mapMissingTo") is not None and function in ("if", "min", "max", "sum", "product", *TESTS):
            raise unsupported(element, "mapMissingTo")
        if function == "/" and all(map(self._is_integer, parts)):
            raise fault(element, "divides two integers, which only some evaluators round. Make one of them a double")
        if function in TESTS:
            found = Field(self._choice(element, m.Const(True), m.Const(False)), "boolean")
        elif function == "if" and len(parts) in (2, 3):
            branches = [self.read(part) for part in parts[1:]]
            otherwise = branches[1].expr if len(branches) > 1 else m.GAP
            kind = branches[-1].kind if branches[0].expr == m.GAP else branches[0].kind
            found = Field(self._choice(parts[0], branches[0].expr, otherwise), kind)
        else:
            args = [self.read(part).expr for part in parts]
            found = self._for_gaps(element, args, self._function(element, function, tuple(args)))
        if (default := element.get("defaultValue")) is not None and self.fields.may_be_missing(found.expr):
            found = found._replace(expr=m.Call("coalesce", (found.expr, m.Const(value(element, default, found.kind)))))
        return found

    def _is_integer(self, element: Element) -> bool:
        """Whether JPMML gives an expression the type integer."""
        self.fields.budget.spend(1)
        if tag(element) == "Constant" and element.get("dataType") is None:
            return (element.text or "").strip().lstrip("+-").isdigit()
        if tag(element) != "Apply":
            return self.read(element).kind == "integer"
        function, parts = element.get("function"), children(element)
        if function == "if":
            return all(map(self._is_integer, parts[1:]))
        return function in GIVE_INTEGERS or (function in KEEP_INTEGERS and all(map(self._is_integer, parts)))

    def _function(self, element: Element, function: str, args: tuple[m.Expr, ...]) -> Field:
        operator = {"sum": "+", "product": "*"}.get(function, function)
        if function in ("sum", "product", "min", "max"):
            args = self._without_gaps(function, args)
        if operator in ("+", "-", "*", "/"):
            return Field(m.Arith(args, operator * (len(args) - 1)) if len(args) > 1 else args[0], "number")
        if function in ("min", "max"):
            return Field(m.Call(function, args) if len(args) > 1 else args[0], "number")
        if function == "round":  # PMML's takes halves up, and ours away from zero.
            return Field(m.Call("floor", (m.Arith((args[0], m.Const(0.5)), "+"),)), "number")
        if function not in FUNCTIONS:
            raise unsupported(element, "function")
        ours, kind = FUNCTIONS[function]
        return Field(m.Call(ours, args), kind)

    def _without_gaps(self, function: str, args: tuple[m.Expr, ...]) -> tuple[m.Expr, ...]:
        """The arguments of a function that passes over gaps, with each gap replaced by what changes nothing."""
        if function in ("min", "max"):  # Each argument that may be missing repeats all the others.
            self.fields.budget.spend(len(args) * sum(map(self.fields.may_be_missing, args)))
        neutral = {"sum": (m.Const(0),), "product": (m.Const(1),)}.get(function, args)
        return tuple(m.Call("coalesce", (arg, *neutral)) if self.fields.may_be_missing(arg) else arg for arg in args)

    def _choice(self, test: Element, then: m.Expr, otherwise: m.Expr) -> m.Expr:
        """`if`, which gives a gap where its test is unknown."""
        holds, fails = self.truth(test)
        if otherwise != m.GAP and not self._is_always_known(test):
            otherwise = m.If(fails, otherwise, m.GAP)
        return m.If(holds, then, otherwise)

    def _is_always_known(self, test: Element) -> bool:
        self.fields.budget.spend(1)
        function = test.get("function")
        if function in ("isMissing", "isNotMissing") or test.get("defaultValue") is not None:
            return True
        if function in ("and", "or", "not"):
            return all(map(self._is_always_known, children(test)))
        operands = children(test) if function in TESTS else [test]
        return not any(self.fields.may_be_missing(self.read(each).expr) for each in operands)

    def truth(self, test: Element) -> tuple[m.Condition, m.Condition]:
        """Where a boolean expression is true, and where it is false. Elsewhere it is unknown."""
        function, parts = test.get("function"), children(test)
        if function == "if" and len(parts) == 3 and self.read(parts[1], "boolean").expr == m.Const(False):
            (guarded, allowed), (true, false) = self.truth(parts[0]), self.truth(parts[2])  # as in a guard for gaps
            return m.And((allowed, true)), m.Or((guarded, m.And((allowed, false))))
        if function not in TESTS or not parts:
            expr = self.read(test, "boolean").expr
            return m.Compare(expr, "=", m.Const(True)), m.Compare(expr, "=", m.Const(False))
        if function in ("and", "or", "not"):
            holds, fails = self._logical(function, parts)
        else:
            holds, fails = self._comparison(test, function, parts)
        if (default := test.get("defaultValue")) is not None:
            return (m.Not(fails), fails) if value(test, default, "boolean") else (holds, m.Not(holds))
        return holds, fails

    def _logical(self, function: str, parts: list[Element]) -> tuple[m.Condition, m.Condition]:
        trues, falses = zip(*map(self.truth, parts))
        if function == "not":
            return falses[0], trues[0]
        if len(parts) == 1:
            return trues[0], falses[0]
        holds, fails = (m.And(trues), m.Or(falses)) if function == "and" else (m.Or(trues), m.And(falses))
        # Unlike a predicate, these functions are unknown as soon as one argument is.
        known = [m.Or(either) for either, part in zip(zip(trues, falses), parts) if not self._is_always_known(part)]
        return (m.And((holds, *known)), m.And((fails, *known))) if known else (holds, fails)

    def _comparison(self, test: Element, function: str, parts: list[Element]) -> tuple[m.Condition, m.Condition]:
        subject = self.read(parts[0])
        others = [self.read(part, subject.kind).expr for part in parts[1:]]
        if function in COMPARISONS:
            if len(others) != 1:
                raise fault(test, "needs two arguments")
            op = COMPARISONS[function]
            return m.Compare(subject.expr, op, others[0]), m.Compare(subject.expr, NEGATED[op], others[0])
        holds: m.Condition
        fails: m.Condition
        if function in ("isMissing", "isNotMissing"):
            holds, fails = m.Missing(subject.expr), m.Not(m.Missing(subject.expr))
        elif others and all(isinstance(each, m.Const) for each in others):
            holds = m.In(subject.expr, tuple(each.value for each in others if isinstance(each, m.Const)))
            fails = self.fields.not_in(holds)
        else:
            raise unsupported(test, "function")
        return (fails, holds) if function in ("isNotMissing", "isNotIn") else (holds, fails)


def _if_chain(cases: list[tuple[m.Condition, m.Expr]], otherwise: m.Expr) -> m.Expr:
    """The value of the first case that holds. A long chain is halved, to keep within the limit of nesting."""
    if len(cases) > LONGEST_CHAIN:
        first, second = cases[: len(cases) // 2], cases[len(cases) // 2 :]
        *earlier, (_, last) = first
        in_first = build.any_of(when for when, _ in first)
        return m.If(in_first, _if_chain(earlier, last), _if_chain(second, otherwise))
    for when, then in reversed(cases):
        otherwise = m.If(when, then, otherwise)
    return otherwise


def _within(interval: Element, expr: m.Expr) -> m.Condition | None:
    """Where a value lies in an Interval."""
    closure = required(interval, "closure")
    ends: list[tuple[str, m.Operator]] = [
        ("leftMargin", ">=" if closure.startswith("closed") else ">"),
        ("rightMargin", "<=" if closure.endswith("Closed") else "<"),
    ]
    return build.all_of(m.Compare(expr, op, m.Const(number(interval, end))) for end, op in ends if interval.get(end))


def _column(element: Element, setting: str) -> str:
    return required(element, setting).rpartition(":")[2]


def _piecewise_linear(element: Element, x: m.Expr) -> m.Expr:
    """A NormContinuous: straight lines through its points, which by default go on beyond the first and the last."""
    points = [(number(each, "orig"), number(each, "norm")) for each in children(element, "LinearNorm")]
    if len(points) < 2 or any(left[0] >= right[0] for left, right in pairwise(points)):
        raise fault(element, "needs two points or more, in rising order")
    curve = m.Call("interpolate", (x, *(m.Const(each) for point in points for each in point)))
    below, above = m.Compare(x, "<", m.Const(points[0][0])), m.Compare(x, ">", m.Const(points[-1][0]))
    outliers = element.get("outliers", "asIs")
    if outliers != "asIs":
        return curve if outliers == "asExtremeValues" else m.If(m.Or((below, above)), m.GAP, curve)

    def line(start: tuple[float, float], end: tuple[float, float]) -> m.Expr:
        slope = (end[1] - start[1]) / (end[0] - start[0])
        return m.Arith((m.Const(start[1]), m.Arith((m.Const(slope), m.Arith((x, m.Const(start[0])), "-")), "*")), "+")

    return line(*points) if len(points) == 2 else m.If(below, line(*points[:2]), m.If(above, line(*points[-2:]), curve))
