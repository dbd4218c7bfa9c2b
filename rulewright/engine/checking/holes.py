"""Knock-outs that a missing value could slip past.

    stretched: if debt > 5000 then "decline".
    sound: otherwise "approve".

A missing `debt` fails the test, so a record that leaves it out is approved. A code does the same.
"""

from __future__ import annotations

from collections.abc import Iterator
from typing import NamedTuple

from rulewright.engine.lowering.lower import Choice
from rulewright.grammar import model as m
from rulewright.grammar.operators import RANKING
from rulewright.grammar.rulebook import Rulebook
from rulewright.grammar.walk import Leaf, names, walk

LARGEST_TREE = 100  # leaves. A larger tree was not written by hand, and most of its splits would be listed.


class KnockOut(NamedTuple):
    """A leaf that tests a subject. It `slips` where the subject has that `lack`, and the leaf's other tests pass."""

    leaf: int
    lack: m.Missing | m.In
    slips: m.Condition
    guards: set[object]  # the tests that show that an author thought of this


def knock_outs(rulebook: Rulebook, step: Choice) -> Iterator[KnockOut]:
    """Those of a written `first` decision. A learned one sends gaps where its training rows showed."""
    is_learned = any(origin.decision == step.name for origin in rulebook.origins)
    is_large_tree = len(step.leaves) > max(LARGEST_TREE, len(step.rules))
    if step.policy != "first" or is_learned or is_large_tree:
        return
    for i, leaf in enumerate(step.leaves):
        for subject in dict.fromkeys(side for test in walk(*leaf.conditions) for side in _sides(test)):
            for lack in _lacks(subject, leaf, rulebook):
                if (guards := _gap_tests_for(lack, rulebook)).isdisjoint(_gap_tests(leaf)):
                    others = (part for part in leaf.conditions if all(subject not in _sides(x) for x in walk(part)))
                    yield KnockOut(i, lack, m.And((lack, *others)), guards)


def unaware(step: Choice, knock_out: KnockOut) -> list[int]:
    """The later leaves with another outcome, less those that test for what the record lacks."""
    outcome, mentions = step.leaves[knock_out.leaf].outcome, knock_out.guards
    later = list(enumerate(step.leaves))[knock_out.leaf + 1 :]
    return [j for j, leaf in later if leaf.outcome != outcome and mentions.isdisjoint(_gap_tests(leaf))]


def _sides(test: m.Node) -> tuple[m.Expr, ...]:
    match test:
        case m.Compare(left, _, right):
            return left, right
        case m.In(subject):
            return (subject,)
        case m.Atom(_, arguments):
            return arguments
    return ()


def _lacks(subject: m.Expr, leaf: Leaf, rulebook: Rulebook) -> Iterator[m.Missing | m.In]:
    """The ways in which a subject can have no value for a leaf to test."""
    if isinstance(subject, m.Const):
        return
    behind = _behind(subject, rulebook)
    read = [rulebook.attributes[name] for name in names(*behind) if name in rulebook.attributes]
    if isinstance(subject, m.Name) and subject.name not in rulebook.lets:
        ranked = (test for test in walk(*leaf.conditions) if isinstance(test, m.Compare) and test.op in RANKING)
        if read and read[0].codes and any(subject in _sides(test) for test in ranked):
            yield m.In(subject, read[0].code_values)
        if any(each.optional for each in read):
            yield m.Missing(subject)
    elif any(each.optional or each.codes for each in read) or any(map(_divides, behind)):
        yield m.Missing(subject)


def _behind(subject: m.Expr, rulebook: Rulebook) -> list[m.Expr]:
    """A subject, and the value of each `let` that goes into it."""
    found, seen = [subject], set()
    for value in found:
        fresh = [name for name in names(value) if name in rulebook.lets and name not in seen]
        seen.update(fresh)
        found += [rulebook.lets[name].value for name in fresh]
    return found


def _divides(subject: m.Expr) -> bool:
    """Whether it divides by something that varies, and so may be zero over zero."""
    products = (node for node in walk(subject) if isinstance(node, m.Arith))
    return any(op == "/" and names(by) for node in products for op, by in zip(node.ops, node.operands[1:]))


def _gap_tests(leaf: Leaf) -> set[object]:
    """The gaps and the single values that a leaf tests for, which shows that its author thought of them."""
    found: set[object] = set()
    for test in walk(*leaf.conditions):
        match test:
            case m.Missing():
                found.add(test)
            case m.In(m.Name(name), values):
                found |= {(name, value) for value in values}
            case m.Compare(m.Name(name), "=" | "!=", m.Const(value)):
                found.add((name, value))
    return found


def _gap_tests_for(lack: m.Missing | m.In, rulebook: Rulebook) -> set[object]:
    read = names(*_behind(lack.subject, rulebook))
    if isinstance(lack, m.In):
        return {(name, code) for name in read for code in lack.values}
    return {lack, *(m.Missing(m.Name(name)) for name in read)}
