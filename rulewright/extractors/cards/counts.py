"""Keeping a decision's counts, confidences and origin true as its rules change."""

from __future__ import annotations

from collections.abc import Callable, Iterable
from dataclasses import replace
from typing import Any

import numpy as np

from rulewright.extractors.cards.grades import FEWEST_ROWS, stated_within_counts
from rulewright.extractors.finishing.finish import PRIOR_ROWS
from rulewright.extractors.finishing.grade_names import GRADES, grade_names, is_leaf
from rulewright.extractors.measuring.decided import Decided
from rulewright.grammar import model as m
from rulewright.grammar.notes import as_notes
from rulewright.grammar.origin import Origin, Scores
from rulewright.grammar.rulebook import Rulebook
from rulewright.grammar.walk import leaves, names, outcomes, rewrite


def with_leaves(decision: m.Decision, rules: Iterable[m.Rule]) -> m.Decision:
    """The decision with these rules in place of those that end in an outcome."""
    waiting = iter(rules)
    return replace(decision, rules=rewrite(decision.rules, lambda node: next(waiting) if is_leaf(node) else node))


def uncounted(rule: m.Rule) -> m.Rule:
    return replace(rule, seen=(), support=None, confidence=None)


def counted(table: Decided, covered: Iterable[np.ndarray] | None = None) -> tuple[m.Decision, list[str]]:
    """The decision with each rule's counts and confidence taken from the table, and notes on those that have none.

    A confidence rests on the rows that a rule decides, or else on those `covered` by each. It is weighted, and the
    counts in `seen` are not.
    """
    decision, usable = table.decision, table.usable
    ends = leaves(decision)
    shares = np.bincount(table.y[usable], table.fitting_weights, len(table.classes)) / usable.sum()
    if covered is None:
        covered = (table.fired == position for position in range(len(ends)))
    rules, thin = [], []
    for position, (leaf, inside) in enumerate(zip(ends, covered)):
        rows, own = inside & usable, table.classes.index(leaf.outcome)
        total, weights = int(rows.sum()), table.weights[rows]
        hits = total * float(np.average(table.y[rows] == own, weights=weights)) if total else 0.0
        if decision.policy == "first" and total < (FEWEST_ROWS if decision.chances else 1):
            thin.append(leaf.name)
            rules.append(uncounted(leaf.rule))
            continue
        if decision.chances and total:
            chances = np.ma.masked_invalid(table.chances[rows, own])
            chance = float(np.ma.average(chances, weights=weights))
        else:
            chance = (hits + PRIOR_ROWS * shares[own]) / (total + PRIOR_ROWS)
        sizes = table.class_counts(usable & (table.fired == position)).tolist()
        seen = tuple((value, count) for value, count in zip(table.classes, sizes) if count)
        rules.append(replace(leaf.rule, seen=seen, support=None, confidence=stated_within_counts(chance, hits, total)))
    few = f"under {FEWEST_ROWS} rows" if decision.chances else "no row"
    notes = [f"These rules decide {few} of the table, so they state no counts: {', '.join(thin)}."] if thin else []
    return with_leaves(decision, rules), notes


def is_named_by_confidence(decision: m.Decision) -> bool:
    return all(leaf.name.startswith(tuple(f"{grade}_" for grade in GRADES)) for leaf in leaves(decision))


def renamed(decision: m.Decision) -> m.Decision:
    """The decision with names such as `likely_bad` made true again, if it has those."""
    if not is_named_by_confidence(decision):
        return decision
    return replace(decision, rules=grade_names(decision.rules, decision.name, outcomes(decision)))


def readers_of(rulebook: Rulebook, scores: Iterable[str], decision: str) -> list[str]:
    """What else reads these scores directly, by name or by its kind."""
    changed = set(scores)
    return [
        getattr(each, "name", None) or f"an unnamed {type(each).__name__.lower()}"
        for each in rulebook.statements
        if changed.intersection(names(each)) and getattr(each, "name", None) not in (decision, *changed)
    ]


def revised(rulebook: Rulebook, decision: str, method: str, change: Callable[[Origin], Origin]) -> Rulebook:
    """A copy with a changed origin for the decision. One that has none starts from an empty one of this `method`."""
    origins = rulebook.origins
    if all(origin.decision != decision for origin in origins):
        origins += (Origin(decision, method),)
    return replace(rulebook, origins=tuple(change(each) if each.decision == decision else each for each in origins))


def unmeasured(origin: Origin, notes: Iterable[str], **changes: Any) -> Origin:
    """The origin with further notes, and without the figures of the rules as they were."""
    return replace(origin, scores=Scores(), notes=as_notes(dict.fromkeys((*origin.notes, *notes))), **changes)
