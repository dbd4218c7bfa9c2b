"""From any method's draft to a rulebook: simplified, counted, named, and with its origin."""

from __future__ import annotations

from dataclasses import replace
from itertools import count

import numpy as np

from rulewright.engine.deciding.frame.run import fired
from rulewright.extractors.finishing import training_summary
from rulewright.extractors.finishing.rule_names import name_rules
from rulewright.extractors.training.dataset import Dataset, Draft
from rulewright.grammar import model as m
from rulewright.grammar.notes import as_notes
from rulewright.grammar.origin import Origin, Settings
from rulewright.grammar.partition import partitions
from rulewright.grammar.rulebook import Rulebook
from rulewright.grammar.simplifying.simplify import simplify
from rulewright.grammar.walk import leaves, rewrite
from rulewright.records.column import Column
from rulewright.records.notation import fold

PRIOR_ROWS = 2  # A confidence is pulled towards its class's share by this many imagined rows.


def finish(draft: Draft, data: Dataset, method: str, settings: Settings) -> Rulebook:
    """The draft as a rulebook that declares what it reads, and whose rules carry the classes that they saw."""
    decision = m.Decision(data.name, draft.rules, draft.policy, draft.chances)
    rulebook = Rulebook((*(column.attribute for column in data.columns), *draft.scores, decision))
    rulebook = rulebook if draft.as_written else simplify(rulebook)
    needed = set(rulebook.needs([data.name]))
    used = [column for column in data.columns if column.name in needed]
    scores = [score for name, score in rulebook.scores.items() if name in needed]
    # An open domain lists only its commonest values, and the rules may test others.
    cells = partitions({c.name: c.attribute for c in used}, (*scores, decision)).values()
    attributes = [
        _listing(column, each.cuts) if each.attribute.open and not each.ranged else each.attribute
        for column, each in zip(used, cells)
    ]
    declared: tuple[m.Statement, ...] = (*attributes, *scores)
    decision = rulebook.decisions[data.name]
    rules = decision.rules if data.is_amount else _count(Rulebook((*declared, decision)), data)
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
    return Rulebook((*declared, decision, *draft.after), (origin,))


def _listing(column: Column, values: list[m.Value]) -> m.Attribute:
    """An open domain with these values, and with those that would be taken for them, as `Aa` would for `AA`."""
    folded = {fold(str(value)) for value in values}
    alike = [label for label in column.labels if fold(str(label)) in folded]
    return replace(column.attribute, values=tuple(dict.fromkeys((*values, *alike))))


def fired_on(rulebook: Rulebook, data: Dataset) -> np.ndarray:
    """For each row, the position of the rule that decides it, or -1."""
    return fired(rulebook, {column.name: column for column in data.columns}, len(data), data.name)


def _count(rulebook: Rulebook, data: Dataset) -> m.Rules:
    decision = rulebook.decisions[data.name]
    shape = len(leaves(decision)) + 1, len(data.classes)
    cells = (fired_on(rulebook, data).astype(np.int64) + 1) * shape[1] + data.y
    rows, weighed = (
        np.bincount(cells, weights, shape[0] * shape[1]).reshape(shape)
        for weights in (None, data.weights / data.weights.mean())
    )
    smoothed = weighed + PRIOR_ROWS * weighed.sum(axis=0) / weighed.sum()
    positions = count(1)

    def annotate(rule: m.Node) -> m.Node:
        if not isinstance(rule, m.Rule) or isinstance(rule.then, m.Block):
            return rule
        index = next(positions)
        chance = float(smoothed[index, data.classes.index(rule.then)] / smoothed[index].sum())
        confidence = min(round(chance, 2 if 0.1 < chance < 0.98 else 3), 0.999)
        seen = tuple((value, int(size)) for value, size in zip(data.classes, rows[index]) if size)
        return replace(rule, seen=seen, confidence=confidence if rule.confidence is None else rule.confidence)

    return rewrite(decision.rules, annotate)
