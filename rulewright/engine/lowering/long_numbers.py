"""Where a `remainder` would turn on digits that a double does not hold, as those of an IBAN are.

Other functions are off by a tiny share of so long a number. A remainder would be any number at all, so the record gets
a problem, unless the rules' own tests keep it from that call:

    if length(t) > 15 then "long".                  the record has a problem where
    if remainder(number(t), 97) = 1 then "valid".   not length(t) > 15 and abs(number(t)) >= 2^53
"""

from __future__ import annotations

from collections.abc import Iterable, Iterator

from rulewright.engine.lowering.plan import Choice, Formula, LoweredRules, Matches, Step, Sum
from rulewright.grammar import model as m
from rulewright.grammar.build import any_of
from rulewright.grammar.functions.numbers import WIDEST_TOLERANCE
from rulewright.grammar.tolerances import EXACT_WHOLE
from rulewright.grammar.walk import children


def lost_digits(plan: LoweredRules, parts: Iterable[Step | m.Node]) -> m.Condition | None:
    """The lowered test that these steps or nodes take such a remainder, or None if they never do."""
    tests = list(dict.fromkeys(test for part in parts for test in _tests(plan, part)))
    return any_of(tests) if tests else None


def _tests(plan: LoweredRules, part: Step | m.Node) -> Iterator[m.Condition]:
    match part:
        case Formula(value=value):
            yield from _tests(plan, value)
        case Sum(lines=lines):
            yield from _where(plan, [], *(() if part.is_tolerance else lines))
        case Choice() | Matches():
            yield from _of_rules(plan, part.rules, in_order=part.policy == "first")
        case m.Line(points, when):
            yield from _where(plan, [], *filter(None, [when]))
            yield from _where(plan, filter(None, [when]), points)
        case m.Block(rules):
            yield from _of_rules(plan, rules, in_order=True)
        case m.If(when, then, otherwise):
            yield from _tests(plan, when)
            yield from _where(plan, [when], then)
            yield from _where(plan, [m.Not(when)], otherwise)
        case m.And(parts) | m.Or(parts):
            found = [lost_digits(plan, [each]) for each in parts]
            sure = [each if isinstance(part, m.And) else m.Not(each) for each, test in zip(parts, found) if not test]
            yield from (m.And((*sure, test)) for test in found if test)
        case m.Call("pick", (position, *values)):
            for at, value in enumerate(values):
                yield from _where(plan, [m.Compare(position, "=", m.Const(at))], value)
        case m.Node():
            yield from _where(plan, [], *children(part))
            if isinstance(part, m.Call) and part.function == "remainder":
                yield from _of_call(plan, part)


def _where(plan: LoweredRules, guards: Iterable[m.Condition], *nodes: m.Node) -> Iterator[m.Condition]:
    """The test for nodes that count only where all these guards hold."""
    if test := lost_digits(plan, nodes):
        parts = (*guards, test)
        yield m.And(parts) if len(parts) > 1 else test


def _of_rules(plan: LoweredRules, rules: m.Rules, in_order: bool) -> Iterator[m.Condition]:
    reached: list[m.Condition] = []
    for rule in rules:
        own = [rule.when] if rule.when else []
        in_test = list(_where(plan, reached, *own))
        yield from in_test
        if isinstance(rule.then, m.Block):
            yield from (m.And((*reached, *own, test)) for test in _of_rules(plan, rule.then.rules, in_order))
        elif in_order and not in_test:
            reached += map(m.Not, own)


def _of_call(plan: LoweredRules, call: m.Call) -> Iterator[m.Condition]:
    """This is `numbers.loses_digits`. An exact plan has no tolerance."""
    dividend, divisor, *tolerance = call.args
    size, tests = m.Call("abs", (dividend,)), []
    attribute = plan.inputs.get(dividend.name) if isinstance(dividend, m.Name) else None
    if attribute is None or attribute.type != "integer":  # A longer integer is a problem as it is read.
        tests.append(m.Compare(size, ">=", m.Const(float(EXACT_WHOLE))))
    if any(each != m.Const(0) for each in tolerance):
        error = m.Arith((tolerance[0], m.Arith((tolerance[1], size), "*")), "+")
        step = m.Call("min", (m.Const(1), m.Call("abs", (divisor,))))
        tests.append(m.Compare(error, ">=", m.Arith((m.Const(WIDEST_TOLERANCE), step), "*")))
    if tests:
        yield m.And((any_of(tests), m.Not(m.Missing(call))))
