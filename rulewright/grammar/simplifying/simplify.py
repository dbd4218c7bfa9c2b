"""Shorter rules that give every valid record the same outcome."""

from __future__ import annotations

from collections import deque
from collections.abc import Iterable, Iterator
from dataclasses import replace
from itertools import chain, islice

from rulewright.bits import highest_first
from rulewright.errors import DataError
from rulewright.grammar import model as m
from rulewright.grammar.build import all_of, any_of
from rulewright.grammar.partition import partitions
from rulewright.grammar.rulebook import Rulebook
from rulewright.grammar.simplifying.context import Context
from rulewright.grammar.stale_counts import resealed
from rulewright.grammar.walk import conjuncts, is_computed, leaves, names, outcomes

MOST_PAIRS = 100_000  # of rules in one block that are compared. In a longer list, only near rules subsume one.


def simplify(rulebook: Rulebook) -> Rulebook:
    """Merge intervals and sets, and drop implied tests and rules that are unreachable or subsumed.

    Args:
        rulebook: The rules. What is returned decides every valid record as they do.
    """
    if not isinstance(rulebook, Rulebook):
        raise DataError(f"Expected a Rulebook, as `parse` or `learn` gives, not {type(rulebook).__name__}.")
    top = _top(rulebook)
    read = {*names(*rulebook.statements), *(action.effect.attribute for action in rulebook.of(m.Action))}
    read |= {decision for name, decision in rulebook.outputs.items() if name in read}
    # These can give a valid record a problem, which whatever reads them must go on having.
    faulty = {name for name, each in rulebook.decisions.items() if each.policy == "unique" or is_computed(each)}

    def safely(statement: m.Statement) -> m.Statement:
        shorter = simpler(statement)
        if not faulty or shorter is statement:
            return shorter
        before, after = (faulty.intersection(rulebook.needs(names(each))) for each in (statement, shorter))
        return shorter if before == after else statement

    def simpler(statement: m.Statement) -> m.Statement:
        if isinstance(statement, m.Score):
            return replace(statement, lines=tuple(_lines(statement.lines, top)))
        if not isinstance(statement, m.Decision):
            return statement
        block = _first if statement.policy == "first" else _all
        shorter = replace(statement, rules=block(statement.rules, top))
        # Other statements may name an outcome that only a dead rule gives, and would no longer check without it.
        lost = statement.name in read and set(outcomes(shorter)) != set(outcomes(statement))
        return statement if lost or not leaves(shorter) else shorter

    return resealed(rulebook, replace(rulebook, statements=tuple(map(safely, rulebook.statements))))


def flatten(rulebook: Rulebook) -> Rulebook:
    """Write each `first` decision as one list, with a rule for each path of its tree and that path's merged tests.

    Args:
        rulebook: The rules, which are simplified first.
    """
    rulebook = simplify(rulebook)
    top = _top(rulebook)

    def paths(block: m.Rules, above: tuple[m.Condition, ...]) -> Iterator[m.Rule]:
        for rule in block:
            tests = (*above, *conjuncts(rule.when))
            if isinstance(rule.then, m.Block):
                yield from paths(rule.then.rules, tests)
            else:
                when = top.reduce(all_of(tests))
                yield replace(rule, when=all_of(tests) if when is False else _as_test(when))
            if len(conjuncts(rule.when)) == 1 and rule.when and _is_total(rule):
                above += (m.Not(rule.when),)

    def flat(statement: m.Statement) -> m.Statement:
        if isinstance(statement, m.Decision) and statement.policy == "first":
            return replace(statement, rules=tuple(paths(statement.rules, ())))
        return statement

    return resealed(rulebook, replace(rulebook, statements=tuple(map(flat, rulebook.statements))))


def _as_test(reduced: m.Condition | bool) -> m.Condition | None:
    """A reduced condition that can hold, as a rule keeps it. One that always holds is None."""
    return None if isinstance(reduced, bool) else reduced


def _top(rulebook: Rulebook) -> Context:
    """What is known before any rule is tried: only the declarations."""
    scores = {name: m.Attribute(name, "number", optional=True) for name in rulebook.scores}
    plain = {name: a for name, a in rulebook.attributes.items() if a.type != "timestamp" and not m.is_list(a.type)}
    return Context(partitions(plain | scores, rulebook.derived.values()))


def _lines(lines: tuple[m.Line, ...], top: Context) -> Iterator[m.Line]:
    for line in lines:
        when = top.reduce(line.when)
        points = m.Block(_first(line.points.rules, top)) if isinstance(line.points, m.Block) else line.points
        if when is not False and points != m.Block(()):
            yield replace(line, points=points, when=_as_test(when))


def _all(block: m.Rules, context: Context) -> m.Rules:
    """Under any policy but `first` every rule that holds counts, so only those that cannot hold may go."""
    kept = []
    for rule in block:
        when = context.reduce(rule.when)
        then = m.Block(_all(rule.then.rules, context.given(rule.when))) if isinstance(rule.then, m.Block) else rule.then
        if when is not False and then != m.Block(()):
            kept.append(replace(rule, when=rule.when if when is True else when, then=then))
    return tuple(kept)


def _first(block: m.Rules, context: Context) -> m.Rules:
    """A first-match block, in which each rule is reduced by what the earlier ones have already taken."""
    kept: list[m.Rule] = []
    outer, taken = context, _Taken(context)
    for rule in block:
        reduced = context.reduce(rule.when)
        if reduced is False:
            continue
        when = _as_test(reduced)
        inside = context.given(when)
        if taken.covers(inside):
            continue
        then = m.Block(_first(rule.then.rules, inside)) if isinstance(rule.then, m.Block) else rule.then
        rule = replace(rule, when=when, then=then)
        kept += _unwrap(rule, context)
        if _is_total(rule):
            if when is None:
                break
            if isinstance(when, m.And) and not context.name(when):
                taken.add(when)
            else:
                context = context.given(when, holds=False)
    return _merge(_unsubsumed(kept, outer), Context(context.partitions))


def _unsubsumed(rules: list[m.Rule], context: Context) -> list[m.Rule]:
    """Without each rule whose records would all get the same outcome from the rules after it."""
    ahead = max(2, MOST_PAIRS // max(len(rules), 1))
    later: deque[m.Rule] = deque()
    for rule in reversed(rules):
        if not _is_subsumed(rule, islice(later, ahead), context):
            later.appendleft(rule)
    return list(later)


def _is_subsumed(rule: m.Rule, later: Iterable[m.Rule], context: Context) -> bool:
    if rule.when is None or not _same_outcome(rule, rule):
        return False
    left = context.given(rule.when)  # what is known of its records that no later rule has yet taken
    for other in later:
        if (takes := left.reduce(other.when)) is False:
            continue
        if not _same_outcome(rule, other):
            return False
        if takes is True:
            return True
        left = left.given(takes, holds=False)
    return False


class _Taken:
    """The conjunctions that earlier rules are sure to take, which a context cannot rule out name by name."""

    FEW = 5

    def __init__(self, context: Context) -> None:
        self._top = Context(context.partitions)
        # One that allows a name only a few cells is filed under each, so that a long look-up table stays quick.
        self._filed: dict[str, dict[int, list[Context]]] = {}
        self._rest: list[Context] = []

    def add(self, condition: m.Condition) -> None:
        known = self._top.given(condition)
        narrow = [name for name, mask in known.masks.items() if mask.bit_count() <= self.FEW]
        if not narrow:
            return self._rest.append(known)
        name = max(narrow, key=lambda name: known.partitions[name].size)
        for cell in highest_first(known.masks[name]):
            self._filed.setdefault(name, {}).setdefault(cell, []).append(known)

    def covers(self, inside: Context) -> bool:
        """Whether an earlier rule takes every such record. That rule allows all their cells, so any one finds it."""
        filed = (by_cell.get(inside.cells(name).bit_length() - 1, ()) for name, by_cell in self._filed.items())
        return any(map(inside.implies, chain(self._rest, *filed)))


def _is_total(rule: m.Rule) -> bool:
    """Whether a record that passes the rule's own test is sure of an outcome."""
    if not isinstance(rule.then, m.Block):
        return True
    return any(inner.when is None and _is_total(inner) for inner in rule.then.rules)


def _unwrap(rule: m.Rule, context: Context) -> m.Rules:
    """The rule without a block that it does not need."""
    if not isinstance(rule.then, m.Block):
        return (rule,)
    inner = rule.then.rules
    if inner and (rule.name or rule.comments):
        return (rule,)
    if rule.when is None or not inner:
        return inner
    if len(inner) > 1:
        return (rule,)
    when = context.reduce(all_of((rule.when, inner[0].when)))
    return () if when is False else (replace(inner[0], when=_as_test(when)),)


def _same_outcome(one: m.Rule, two: m.Rule) -> bool:
    """Whether two rules say the same and nothing more. A name or a confidence keeps a rule apart."""
    bare = all(rule == m.Rule(rule.when, rule.then) and not rule.comments for rule in (one, two))
    return bare and not isinstance(one.then, m.Block) and one.then == two.then


def _merge(rules: list[m.Rule], top: Context) -> m.Rules:
    """Join neighbours with one outcome, where they differ in the tests of one name or the later is `otherwise`."""
    merged: list[m.Rule] = []
    for rule in rules:
        while merged:
            last = merged[-1]
            if rule.when is None and isinstance(last.then, m.Block) and _same_outcome(last.then.rules[-1], rule):
                merged[-1:] = _unwrap(replace(last, then=m.Block(last.then.rules[:-1])), top)
                continue
            when = _same_outcome(last, rule) and _either(last.when, rule.when, top)
            if when is False:
                break
            rule = replace(merged.pop(), when=_as_test(when))
        merged.append(rule)
        if rule.when is None and _is_total(rule):
            break
    return tuple(merged)


def _either(one: m.Condition | None, two: m.Condition | None, top: Context) -> m.Condition | bool:
    """One conjunction that holds where either of two does, or False if there is none."""
    shared = [part for part in conjuncts(one) if part in conjuncts(two)]
    left, right = (all_of(part for part in conjuncts(side) if part not in shared) for side in (one, two))
    if left is None or right is None:
        return top.reduce(all_of(shared))
    union = any_of((left, right))
    return bool(top.name(union)) and top.reduce(all_of((*shared, union)))
