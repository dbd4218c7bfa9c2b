"""An ensemble, written as rules."""

from __future__ import annotations

import math
from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import partial

from rulewright.errors import DataError, LimitError
from rulewright.extractors.convert.ensemble import Ensemble, Split, Tree
from rulewright.extractors.convert.splits import Test, translate
from rulewright.extractors.finishing.rule_names import name_rules
from rulewright.grammar import model as m
from rulewright.grammar.build import all_of, compare
from rulewright.grammar.checking.declarations import check_declaration
from rulewright.grammar.origin import Origin, Settings
from rulewright.grammar.rulebook import Rulebook
from rulewright.grammar.walk import names
from rulewright.records.cells import plain
from rulewright.records.names import free_name

MAX_NODES = 5_000_000
NESTED = 40  # Past this depth only a split's smaller side is nested, so that blocks stay within the language's limit.
BANDS = ((3.0, 4.0), (2.0, 2.5), (1.0, 1.5), (0.5, 0.75), (0.0, 0.25))  # Log-odds: where each starts, and its middle.


def write_rules(ensemble: Ensemble, name: str) -> Rulebook:
    if (size := sum(len(tree.splits) for tree in ensemble.trees)) > MAX_NODES:
        raise LimitError(f"The model has {size:,} nodes, and the limit is {MAX_NODES:,}. Try `extract`.")
    attributes, tests = translate(ensemble)
    if not isinstance(name, str) or not name or name in attributes:
        raise DataError(f"The decision needs a name that no column has, not {name!r}.")
    classes = [plain(value) for value in ensemble.classes]
    scores: list[m.Score] = []
    if len(classes) < 2:
        raise DataError("The model was fitted on one class, so it decides nothing.")
    if ensemble.kind == "tree":
        rules = name_rules(_block(ensemble.trees[0], tests, partial(_majority, classes)))
    else:
        for output in range(len(ensemble.base) or len(classes)):
            title = f"{name}_score" + f"_{classes[output]}" * (len(ensemble.base) != 1)
            title = free_name(title, attributes)
            base = [m.Line(m.Const(value)) for value in ensemble.base[output : output + 1] if value]
            trees = (m.Line(m.Block(_block(tree, tests, _points))) for tree in ensemble.trees if tree.output == output)
            scores.append(m.Score(title, (*base, *trees)))
        if len(scores) == 1:
            rules = tuple(_bands(name, scores[0].name, classes, ensemble.zero_is_positive))
        else:
            rules = tuple(_highest(name, scores, classes, len(scores[0].lines) if ensemble.kind == "forest" else 1))
    read = set(names(*(test for test, _ in tests.values())))
    used = [attribute for attribute in attributes.values() if attribute.name in read]
    for attribute in used:
        check_declaration(attribute)
    origin = Origin(name, "convert", Settings(model=ensemble.library, trees=len(ensemble.trees)))
    return Rulebook((*used, *scores, m.Decision(name, rules)), (origin,))


def _points(value: float) -> m.Rule:
    if not math.isfinite(value):
        raise DataError("The model has a leaf that is not a number.")
    return m.Rule(None, value)


def _majority(classes: list[m.Value], weights: list[float]) -> m.Rule:
    best = max(range(len(classes)), key=weights.__getitem__)
    seen = tuple((value, round(weight)) for value, weight in zip(classes, weights) if weight)
    whole = all(abs(weight - round(weight)) < 1e-6 for weight in weights)
    return m.Rule(
        None, classes[best], confidence=None if whole else float(weights[best] / sum(weights)), seen=seen * whole
    )


def _block(tree: Tree, tests: dict[Split, Test], leaf: Callable[..., m.Rule]) -> m.Rules:
    order, seen = [0], {0}
    for node in order:
        if tree.splits[node]:
            children = tree.left[node], tree.right[node]
            if min(children) < 0 or children[0] == children[1] or not seen.isdisjoint(children):
                raise DataError("The model's nodes do not form a tree.")
            order += children
            seen.update(children)
    sizes: dict[int, int] = {}
    for node in reversed(order):
        sizes[node] = 1 + (sizes[tree.left[node]] + sizes[tree.right[node]] if tree.splits[node] else 0)

    def rules(node: int, depth: int) -> m.Rules:
        found = []
        while split := tree.splits[node]:
            test, left = tests[split]
            passing, node = (tree.left[node], tree.right[node]) if left else (tree.right[node], tree.left[node])
            if test is None:
                continue
            if depth >= NESTED and sizes[passing] > sizes[node]:
                test, passing, node = m.Not(test), node, passing
            found.append(branch(test, passing, depth))
            if depth < NESTED:
                return (*found, branch(None, node, depth))
        return (*found, leaf(tree.values[node]))

    def branch(when: m.Condition | None, node: int, depth: int) -> m.Rule:
        if tree.splits[node]:
            return m.Rule(when, m.Block(rules(node, depth + 1)))
        return replace(leaf(tree.values[node]), when=when)

    return rules(0, 0)


def _bands(name: str, score: str, classes: list[m.Value], zero_is_positive: bool) -> Iterator[m.Rule]:
    """Two classes. Each band states the model's own probability at its middle."""
    for side, sign in ((1, 1), (0, -1)):
        for grade, (start, middle) in enumerate(BANDS):
            op: m.Operator = "<=" if sign < 0 else ">=" if start or zero_is_positive else ">"
            when = compare(score, op, sign * start) if side or start else None
            confidence = round(1 / (1 + math.exp(-middle)), 2)
            yield m.Rule(when, classes[side], f"{name}_{classes[side]}_{len(BANDS) - grade}", confidence=confidence)


def _highest(name: str, scores: list[m.Score], classes: list[m.Value], trees: int) -> Iterator[m.Rule]:
    """The first class with the highest score. A forest compares means, in which two close sums can be equal."""
    values = [m.Name(s.name) if trees == 1 else m.Arith((m.Name(s.name), m.Const(trees)), "/") for s in scores]
    for index, value in enumerate(classes):
        when = all_of(m.Compare(values[index], ">=", later) for later in values[index + 1 :])
        yield m.Rule(when, value, f"{name}_{value}")
