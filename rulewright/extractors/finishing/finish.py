"""From any method's draft to a rulebook: simplified, counted, named, and with its origin."""

from __future__ import annotations

from dataclasses import replace
from itertools import count

import numpy as np

from rulewright.engine.deciding.frame.run import fired
from rulewright.extractors.finishing import training_summary
from rulewright.extractors.finishing.declaring import declared_columns
from rulewright.extractors.finishing.rule_names import name_rules
from rulewright.extractors.finishing.spelling_out import with_clips, with_gaps_named
from rulewright.extractors.training.dataset import Dataset, Draft
from rulewright.grammar import model as m
from rulewright.grammar.notes import as_notes
from rulewright.grammar.origin import Origin, Settings
from rulewright.grammar.rulebook import Rulebook
from rulewright.grammar.simplifying.simplify import simplify
from rulewright.grammar.stale_counts import sealed
from rulewright.grammar.walk import is_computed, leaves, rewrite

PRIOR_ROWS = 2  # A confidence is pulled towards its class's share by this many imagined rows.
OWN_WORDING = ("auto", "scorecard", "extract")  # These clip or bin their numbers, and give gaps lines, as they fit.


def finish(draft: Draft, data: Dataset, method: str, settings: Settings) -> Rulebook:
    """The draft as a rulebook that declares what it reads, and whose rules carry the classes that they saw."""
    decision = m.Decision(data.name, draft.rules, draft.policy, draft.chances)
    rulebook = Rulebook((*(column.attribute for column in data.columns), *draft.scores, decision))
    if not draft.as_written:
        rulebook = simplify(rulebook)
    if method not in OWN_WORDING:
        rulebook = _spelt_out(rulebook, data, settings.max_terms)

    needed = set(rulebook.needs([data.name]))
    used = [column for column in data.columns if column.name in needed]
    scores = [score for name, score in rulebook.scores.items() if name in needed]
    used = declared_columns(used, data, (*scores, decision))
    attributes = [column.attribute for column in used]
    declared: tuple[m.Statement, ...] = (*attributes, *scores)
    decision = rulebook.decisions[data.name]
    rules = (_with_support if data.is_amount else _count)(Rulebook((*declared, decision)), data)
    decision = replace(decision, rules=name_rules(rules))
    origin = Origin(
        data.name,
        method,
        replace(settings, amount=True) if data.is_amount else settings,
        scores=draft.measured,
        data=training_summary.summarise(data, used),
        network=draft.network,
        curve=draft.curve,
        notes=as_notes(draft.notes),
    )
    finished = Rulebook((*declared, decision, *draft.after), (origin,))
    return finished if data.is_amount else sealed(finished, data.name)


def _spelt_out(rulebook: Rulebook, data: Dataset, budget: int | None) -> Rulebook:
    """A named method's rules with their clips, and with their tests for gaps if the budget has room for those."""
    clipped = with_clips(rulebook, data.columns)
    named = with_gaps_named(clipped)
    return named if budget is None or named.terms <= budget else clipped


def fired_on(rulebook: Rulebook, data: Dataset) -> np.ndarray:
    """For each row, the position of the rule that decides it, or -1."""
    return fired(rulebook, {column.name: column for column in data.columns}, len(data), data.name)


def _rounded(chance: float) -> float:
    """A chance to two decimals, or three near the ends, and never certain."""
    return min(round(chance, 2 if 0.1 < chance < 0.98 else 3), 0.999)


def _with_support(rulebook: Rulebook, data: Dataset) -> m.Rules:
    """An amount's rules, where each that gives a mean says how many rows it decides."""
    decision = rulebook.decisions[data.name]
    if is_computed(decision):
        return decision.rules
    rows = iter(np.bincount(fired_on(rulebook, data) + 1, minlength=len(leaves(decision)) + 1)[1:].tolist())

    def annotate(rule: m.Node) -> m.Node:
        if not isinstance(rule, m.Rule) or isinstance(rule.then, m.Block):
            return rule
        return replace(rule, support=next(rows))

    return rewrite(decision.rules, annotate)


def _count(rulebook: Rulebook, data: Dataset) -> m.Rules:
    """The rules, each with the rows of each class that it decides, and a confidence if the method gave it none."""
    decision = rulebook.decisions[data.name]
    # A table of rules by classes. Its first row is for the rows that no rule decides.
    height, width = len(leaves(decision)) + 1, len(data.classes)
    cells = (fired_on(rulebook, data).astype(np.int64) + 1) * width + data.y
    rows = np.bincount(cells, minlength=height * width).reshape(height, width)
    weighted = np.bincount(cells, data.weights / data.weights.mean(), height * width).reshape(height, width)
    smoothed = weighted + PRIOR_ROWS * weighted.sum(axis=0) / weighted.sum()
    positions = count(1)

    def annotate(rule: m.Node) -> m.Node:
        if not isinstance(rule, m.Rule) or isinstance(rule.then, m.Block):
            return rule
        index = next(positions)
        chance = float(smoothed[index, data.classes.index(rule.then)] / smoothed[index].sum())
        confidence = _rounded(chance)
        seen = tuple((value, int(size)) for value, size in zip(data.classes, rows[index]) if size)
        return replace(rule, seen=seen, confidence=confidence if rule.confidence is None else rule.confidence)

    return rewrite(decision.rules, annotate)
