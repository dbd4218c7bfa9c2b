"""Conditions that may be plain True or False, as other formats' can, and the ways of joining them."""

from __future__ import annotations

from collections.abc import Iterable
from typing import TypeAlias

from rulewright.grammar import model as m

Test: TypeAlias = m.Condition | bool

# The language has no bare truth, so these stand where a rule needs a condition.
ALWAYS = m.Compare(m.Const(1), "=", m.Const(1))
NEVER = m.Compare(m.Const(1), "=", m.Const(0))


def every(tests: Iterable[Test]) -> Test:
    return _joined(tests, m.And, settled_by=False)


def some(tests: Iterable[Test]) -> Test:
    return _joined(tests, m.Or, settled_by=True)


def _joined(tests: Iterable[Test], join: type[m.And | m.Or], settled_by: bool) -> Test:
    """The tests joined, each once. One test that is `settled_by` decides the whole."""
    parts: dict[object, m.Condition] = {}
    for test in tests:
        if test is settled_by:
            return settled_by
        if not isinstance(test, bool):
            for part in test.parts if isinstance(test, join) else (test,):
                parts.setdefault(_key(part), part)
    if len(parts) > 1:
        return join(tuple(parts.values()))
    return next(iter(parts.values()), not settled_by)


def _key(part: m.Condition) -> object:
    """What tells a repeat: a small test's value, and any other's identity, since comparing large ones is slow."""
    match part.part if isinstance(part, m.Not) else part:
        case m.Missing(m.Name()) | m.Compare(m.Name(), _, m.Const()):
            return part
    return id(part)


def negated(test: Test) -> Test:
    if isinstance(test, bool):
        return not test
    return test.part if isinstance(test, m.Not) else m.Not(test)


def condition(test: Test) -> m.Condition:
    return ALWAYS if test is True else NEVER if test is False else test
