"""Knock-outs and tables of bins that a missing value could slip past.

    stretched: if debt > 5000 then "decline".
    sound: otherwise "approve".

A missing `debt` fails the test, so a record that leaves it out is approved. A code does the same.
"""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from typing import NamedTuple

from rulewright.grammar import model as m
from rulewright.grammar.operators import RANKING
from rulewright.grammar.rulebook import Rulebook
from rulewright.grammar.walk import Leaf, bins_of, names, walk

LARGEST_TREE = 100  # leaves. A larger tree was not written by hand, and most of its splits would be listed.


class KnockOut(NamedTuple):
    """A leaf, by its position, and one way in which something that it tests may have no value."""

    leaf: int
    no_value: m.Missing | m.In  # the test for the gap, or for the codes
    slips: m.Condition  # that test, and those of the leaf's tests that are about other things
    guards: set[object]  # A rule with any of these, in the form that `_gap_tests` gives, has provided for the case.


def knock_outs(rulebook: Rulebook, decision: m.Decision, leaves: Sequence[Leaf]) -> Iterator[KnockOut]:
    """Those of a written `first` decision. A learned one sends gaps where its training rows showed."""
    is_learned = any(origin.decision == decision.name for origin in rulebook.origins)
    is_large_tree = len(leaves) > max(LARGEST_TREE, len(decision.rules))
    if decision.policy != "first" or is_learned or is_large_tree:
        return
    for position, leaf in enumerate(leaves):
        for subject in _subjects(*leaf.conditions):
            for no_value in _ways_to_lack(subject, leaf, rulebook):
                guards = _guards(no_value, rulebook)
                if guards.isdisjoint(_gap_tests(leaf)):
                    other_tests = (test for test in leaf.conditions if subject not in _subjects(test))
                    yield KnockOut(position, no_value, m.And((no_value, *other_tests)), guards)


def unbinned(rulebook: Rulebook, score: m.Score, line: m.Line) -> Iterator[m.Missing | m.In]:
    """The gaps and codes that a table of bins has no line for, and so treats as it does numbers past its last edge."""
    bins = bins_of(line)
    attribute = rulebook.attributes.get(names(line)[0]) if bins and bins[-1].when is None else None
    if attribute is None or not any(isinstance(test, m.Compare) and test.op in RANKING for test in walk(*bins)):
        return
    subject, provided = m.Name(attribute.name), _tested_gaps(*score.lines)
    if attribute.optional and m.Missing(subject) not in provided:
        yield m.Missing(subject)
    if codes := tuple(code for code in attribute.code_values if (attribute.name, code) not in provided):
        yield m.In(subject, codes)


def unguarded_leaves(leaves: Sequence[Leaf], knock_out: KnockOut) -> list[int]:
    """The later leaves with another outcome, less those that test for what the record lacks."""
    outcome = leaves[knock_out.leaf].outcome
    later = range(knock_out.leaf + 1, len(leaves))
    return [i for i in later if leaves[i].outcome != outcome and knock_out.guards.isdisjoint(_gap_tests(leaves[i]))]


def _subjects(*conditions: m.Condition) -> list[m.Expr]:
    """What these conditions compare or look up."""
    return list(dict.fromkeys(side for test in walk(*conditions) for side in _sides(test)))


def _sides(test: m.Node) -> tuple[m.Expr, ...]:
    match test:
        case m.Compare(left, _, right):
            return left, right
        case m.In(subject):
            return (subject,)
        case m.Atom(_, arguments):
            return arguments
    return ()


def _ways_to_lack(subject: m.Expr, leaf: Leaf, rulebook: Rulebook) -> Iterator[m.Missing | m.In]:
    """The ways in which a subject can have no value for a leaf to test."""
    if isinstance(subject, m.Const):
        return
    expressions = _with_its_lets(subject, rulebook)
    read = [rulebook.attributes[name] for name in names(*expressions) if name in rulebook.attributes]
    if isinstance(subject, m.Name) and subject.name not in rulebook.lets:
        # A code passes `=` and `in` like any value, so only a threshold can let it slip.
        thresholds = (test for test in walk(*leaf.conditions) if isinstance(test, m.Compare) and test.op in RANKING)
        if read and read[0].codes and any(subject in _sides(test) for test in thresholds):
            yield m.In(subject, read[0].code_values)
        if any(each.optional for each in read):
            yield m.Missing(subject)
    elif any(each.optional or each.codes for each in read) or any(map(_divides, expressions)):
        yield m.Missing(subject)


def _with_its_lets(subject: m.Expr, rulebook: Rulebook) -> list[m.Expr]:
    """A subject, and the value of each `let` that goes into it."""
    found, seen = [subject], set()
    for value in found:  # The list grows as it is read.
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
    return _tested_gaps(*leaf.conditions)


def _tested_gaps(*nodes: m.Node) -> set[object]:
    found: set[object] = set()
    for test in walk(*nodes):
        match test:
            case m.Missing():
                found.add(test)
            case m.In(m.Name(name), values):
                found |= {(name, value) for value in values}
            case m.Compare(m.Name(name), "=" | "!=", m.Const(value)):
                found.add((name, value))
    return found


def _guards(no_value: m.Missing | m.In, rulebook: Rulebook) -> set[object]:
    read = names(*_with_its_lets(no_value.subject, rulebook))
    if isinstance(no_value, m.In):
        return {(name, code) for name in read for code in no_value.values}
    return {no_value, *(m.Missing(m.Name(name)) for name in read)}
