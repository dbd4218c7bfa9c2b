"""Keeping a decision's counts from outliving the points and tests on which they were counted.

A learned decision ends in a seal, such as `seal "5f0c9a1e".`, which is a hash of all that settles which rule a record
meets. An edit breaks it, and the counts are then left out as the text is read. The broken seal stays, and so marks
the decision as stale until a refit. Names, wording and comments are no part of the hash.

Rules that were fitted with row weights say so after the hash, as in `seal "5f0c9a1e weighted by w".`, so that a refit
knows of them wherever the rules were edited.
"""

from __future__ import annotations

import hashlib
from collections.abc import Mapping
from dataclasses import replace
from typing import cast

from rulewright.grammar import model as m
from rulewright.grammar.rulebook import Rulebook
from rulewright.grammar.text.printer import identifier, show
from rulewright.grammar.walk import Leaf, leaves, outcomes, rewrite

SEAL_LENGTH = 8  # in hexadecimal digits. It guards against mistakes, and not against forgery.
WEIGHTED, BY = " weighted", " by "


def sealed(rulebook: Rulebook, name: str) -> Rulebook:
    """The rules with a new seal on a decision whose counts are true of it as it stands."""
    return _with_decisions(rulebook, {name: replace(rulebook.decisions[name], seal=_seal(rulebook, name))})


def with_weights_noted(rulebook: Rulebook, name: str, weights: str | bool | None) -> Rulebook:
    """The rules with a decision's seal naming its column of weights. True is for weights that were in no column."""
    decision = rulebook.decisions[name]
    if decision.seal is None:
        return rulebook
    note = f"{WEIGHTED}{BY}{weights}" if isinstance(weights, str) else WEIGHTED if weights else ""
    return _with_decisions(rulebook, {name: replace(decision, seal=decision.seal[:SEAL_LENGTH] + note)})


def noted_weights(decision: m.Decision) -> str | bool:
    """What `with_weights_noted` was given, or False."""
    _, is_weighted, column = (decision.seal or "").partition(WEIGHTED)
    return column.removeprefix(BY) or bool(is_weighted)


def resealed(old: Rulebook, new: Rulebook) -> Rulebook:
    """`new` with the seals renewed that were whole in `old`, after a change that kept the counts true."""
    for name, decision in old.decisions.items():
        if decision.seal is not None and not is_stale(old, name):
            new = sealed(new, name)
    return new


def is_stale(rulebook: Rulebook, name: str) -> bool:
    """Whether a decision was edited after it was sealed."""
    seal = rulebook.decisions[name].seal
    return seal is not None and seal != _seal(rulebook, name)


def stale_notices(rulebook: Rulebook) -> dict[str, str]:
    """A warning for each decision of `rulebook` that was edited by hand and has not been refitted, by its name."""
    return {
        name: f"The rules or points of {identifier(name)} were edited, so its counts were stale and are left out. "
        "Any chance that it still gives is unmeasured. Refit it on a table."
        for name in rulebook.decisions
        if is_stale(rulebook, name)
    }


def without_stale_counts(rulebook: Rulebook, known: Rulebook | None = None) -> Rulebook:
    """The rules without the counts of each decision whose seal is broken. They may read the scores of `known`."""
    whole = rulebook if known is None else Rulebook((*known.derived.values(), *rulebook.derived.values()))
    stale = {
        name: _uncounted(decision)
        for name, decision in rulebook.decisions.items()
        if decision.seal is not None and _counts(decision) and is_stale(whole, name)
    }
    return _with_decisions(rulebook, stale)


def as_next_version(old: Rulebook, new: Rulebook) -> Rulebook:
    """`new` without stale counts, as the version after `old`, which shows an edit even where there is no seal."""
    if new.derived == old.derived:
        return new
    marked = {}
    for name, decision in new.decisions.items():
        if decision.seal is not None or name not in old.decisions or not _counts(decision):
            continue
        if is_stale(old, name):  # Its counts are gone, so these may be the same ones again.
            marked[name] = replace(decision, seal=old.decisions[name].seal)
        elif _counts(decision) <= _counts(old.decisions[name]):
            if _logic(new, name) != _logic(old, name):
                marked[name] = replace(decision, seal=_seal(old, name))
            elif old.decisions[name].seal is not None:  # It was deleted, and nothing else was edited.
                marked[name] = replace(decision, seal=_seal(new, name))
    return without_stale_counts(_with_decisions(new, marked))


def _with_decisions(rulebook: Rulebook, decisions: Mapping[str, m.Decision]) -> Rulebook:
    if not decisions:
        return rulebook
    statements = (
        decisions.get(each.name, each) if isinstance(each, m.Decision) else each for each in rulebook.statements
    )
    return replace(rulebook, statements=tuple(statements))


def _counts(decision: m.Decision) -> set[tuple[tuple[m.Value, int], ...]]:
    return {leaf.rule.seen for leaf in leaves(decision) if leaf.rule.seen}


def _seal(rulebook: Rulebook, name: str) -> str:
    # A confidence is that of one outcome, so the hash also holds which of the classes that it saw each rule gives.
    given = [[value == leaf.outcome for value, _ in leaf.rule.seen] for leaf in leaves(rulebook.decisions[name])]
    digest = hashlib.sha256(f"{_logic(rulebook, name)}\n{given}".encode()).hexdigest()[:SEAL_LENGTH]
    return digest + (rulebook.decisions[name].seal or "")[SEAL_LENGTH:]


def _logic(rulebook: Rulebook, name: str) -> str:
    """The text of a decision's tests and chance lines, and of all that they read, with numbers in place of names.

    Files hold hashes of this text, so a change to it would break their seals.
    """
    needed = [each for each in rulebook.needs([name]) if each in rulebook.derived]
    numbers = {each: f"#{position}" for position, each in enumerate(needed)}
    classes = outcomes(rulebook.decisions[name])

    def bare(node: m.Node) -> m.Node:
        match node:
            case m.Rule(when, then):
                return m.Rule(when, then)
            case m.Line(points, when):
                return m.Line(points, when)
            case m.Score(own, lines):
                return m.Score(numbers[own], tuple(sorted(lines, key=show)))
            case m.Name(own) | m.Let(own) | m.Decision(own):
                return replace(node, name=numbers.get(own, own))
        return node

    def without_classes(node: m.Node) -> m.Node:
        """The rows that a rule saw are the same whatever it gives them."""
        if isinstance(node, m.Rule) and not isinstance(node.then, m.Block):
            return m.Rule(node.when, True)
        if isinstance(node, m.Chance):
            return replace(node, classes=tuple(map(classes.index, node.classes)))
        return bare(node)

    *read, decision = (rulebook.derived[each] for each in needed)
    return "\n".join(map(show, (*rewrite(tuple(read), bare), rewrite(decision, without_classes))))


def _uncounted(decision: m.Decision) -> m.Decision:
    # Under `best` and `vote` the confidences choose among the rules, and no decision may change.
    keeps_confidence = decision.policy in ("best", "vote")

    def uncount(node: m.Node) -> m.Node:
        if not isinstance(node, m.Rule) or not node.seen or isinstance(node.then, m.Block):
            return node
        confidence = Leaf("", cast("m.Outcome", node.then), (node,)).confidence if keeps_confidence else None
        return replace(node, seen=(), support=None, confidence=confidence)

    return replace(decision, rules=rewrite(decision.rules, uncount))
