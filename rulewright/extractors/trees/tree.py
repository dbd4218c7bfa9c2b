"""A tree of tests: routing rows through it, cutting it back to a size, and writing it as rules."""

from __future__ import annotations

import math
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, replace
from operator import attrgetter
from typing import Any, NamedTuple, TypeVar

import numpy as np

from rulewright.extractors.training.dataset import Dataset, Draft
from rulewright.extractors.trees.conditions import Columns, columns_of, holds, terms, with_scores
from rulewright.grammar import model as m
from rulewright.grammar.build import weighted_sum
from rulewright.grammar.notes import Note
from rulewright.grammar.walk import names
from rulewright.records.cells import quoted


@dataclass(eq=False)
class Tree:
    """A row goes to the child of the first test that it passes, or else to the last child. A leaf has neither.

    `counts` is the weight of each class that reaches the node. `scores` are defined for its tests and those below.
    `instead` is another tree for the same rows, which `cut_back` may put in this one's place.
    """

    counts: np.ndarray
    tests: tuple[m.Condition, ...] = ()
    children: tuple[Tree, ...] = ()
    scores: tuple[m.Score, ...] = ()
    instead: Tree | None = None

    @property
    def label(self) -> int:
        return int(self.counts.argmax())

    @property
    def errors(self) -> float:
        """The weight that this node would get wrong as a leaf."""
        return float(self.counts.sum() - self.counts.max())


class Pruned(NamedTuple):
    terms: int
    errors: float
    tree: Tree


def nodes(tree: Tree) -> Iterator[Tree]:
    yield tree
    for child in (*tree.children, *filter(None, [tree.instead])):
        yield from nodes(child)


def branches(tests: tuple[m.Condition, ...], columns: Columns, rows: np.ndarray) -> np.ndarray:
    """The position of the child that each row goes to."""
    chosen = np.full(len(rows), len(tests))
    for position in reversed(range(len(tests))):
        chosen[holds(tests[position], columns, rows)] = position
    return chosen


def route(tree: Tree, data: Dataset) -> dict[Tree, np.ndarray]:
    """The rows that reach each node, parents first."""
    columns = with_scores(columns_of(data), (score for node in nodes(tree) for score in node.scores))
    reached = {tree: np.arange(len(data))}
    for node in nodes(tree):
        chosen = branches(node.tests, columns, reached[node])
        reached.update({child: reached[node][chosen == i] for i, child in enumerate(node.children)})
        if node.instead:
            reached[node.instead] = reached[node]
    return reached


def predict(tree: Tree, data: Dataset) -> np.ndarray:
    labels = np.zeros(len(data), dtype=np.intp)
    for node, rows in route(tree, data).items():
        labels[rows] = node.label
    return labels


def class_counts(data: Dataset, rows: np.ndarray | slice = slice(None)) -> np.ndarray:
    return np.bincount(data.y[rows], data.weights[rows], len(data.classes)).astype(float)


def recount(tree: Tree, data: Dataset) -> None:
    """Count these rows at each node. A node that none reaches keeps its label, and so does a tie."""
    for node, rows in route(tree, data).items():
        node.counts = class_counts(data, rows) + 1e-9 * (np.arange(len(data.classes)) == node.label)


class Criterion(NamedTuple):
    """What a node is charged as a leaf, and for its split. By default, its errors and nothing."""

    leaf: Callable[[Tree], float] = lambda node: node.errors
    split: Callable[[Tree], float] = lambda node: 0.0


ERRORS = Criterion()


def frontier(tree: Tree, max_terms: float = math.inf, criterion: Criterion = ERRORS) -> list[Pruned]:
    """The best cut-back tree of each size that beats all smaller ones, smallest first."""
    own = terms(*tree.scores)
    options = [Pruned(0, criterion.leaf(tree), Tree(tree.counts))]
    if tree.instead:
        options += [
            Pruned(own + size, errors, replace(other, scores=tree.scores + other.scores))
            for size, errors, other in frontier(tree.instead, max_terms - own, criterion)[1:]
        ]
    own += terms(*tree.tests)
    if tree.children and own <= max_terms:
        choices = [_Choice(own, criterion.split(tree), ())]
        for child in tree.children:
            choices = _joined(choices, frontier(child, max_terms - own, criterion), max_terms)
        options += [
            Pruned(each.terms, each.errors, Tree(tree.counts, tree.tests, each.children, tree.scores))
            for each in choices
        ]
    return _undominated(options)


class _Choice(NamedTuple):
    """A pruning of each of a node's first few children."""

    terms: int
    errors: float
    children: tuple[Tree, ...]


def _joined(choices: list[_Choice], prunings: list[Pruned], max_terms: float) -> list[_Choice]:
    """The best choices of each size for a node's children so far, with one of these prunings of the next child."""
    best: dict[int, _Choice] = {}
    for choice in choices:
        for pruned in prunings:
            size, errors = choice.terms + pruned.terms, choice.errors + pruned.errors
            if size > max_terms:
                break
            if size not in best or errors < best[size].errors:
                best[size] = _Choice(size, errors, (*choice.children, pruned.tree))
    return _undominated(best.values())


Sized = TypeVar("Sized", Pruned, _Choice)


def _undominated(options: Iterable[Sized]) -> list[Sized]:
    kept: list[Sized] = []
    for option in sorted(options, key=attrgetter("terms", "errors")):
        if not kept or option.errors < kept[-1].errors - 1e-7:
            kept.append(option)
    return kept


def cheapest(options: list[Pruned], price: float) -> Tree:
    """The tree with the least errors + price x terms."""
    return min(options, key=lambda option: option.errors + price * option.terms).tree


def cut_back(tree: Tree, max_terms: int | None, price: float = 0.0) -> Tree:
    """The best pruning of a tree within a size, where each term must save `price` errors."""
    return cheapest(frontier(tree, math.inf if max_terms is None else max_terms), price)


def term_price(errors: float) -> float:
    """The rows that a term must put right to be more than chance, where a good model gets this many wrong.

    Chance gains grow as the square root of the errors. The small floor keeps a term that does nothing from being free.
    """
    return 0.01 + 0.15 * math.sqrt(errors)


def to_draft(tree: Tree, data: Dataset, notes: tuple[str, ...] = (), **details: Any) -> Draft:
    """The tree as nested rules. A test on a score that has one use and no conditions is written in place."""
    scores = {score.name: score for node in nodes(tree) for score in node.scores}
    tests = [test for node in nodes(tree) for test in node.tests]
    uses = [name for test in tests for name in names(test)]
    optional = {column.name for column in data.columns if column.attribute.optional}

    def written(test: m.Condition) -> m.Condition:
        if not (isinstance(test, m.Compare) and isinstance(test.left, m.Name) and uses.count(test.left.name) == 1):
            return test
        score = scores.get(test.left.name)
        if score is None or optional & set(names(score)) or any(line.when for line in score.lines):
            return test
        del scores[score.name]
        return replace(test, left=_one_sum(score))

    def block(node: Tree) -> m.Rules:
        if not node.children:
            return (m.Rule(None, data.classes[node.label]),)
        *inner, rest = map(block, node.children)
        rules = [
            m.Rule(written(test), m.Block(each) if len(each) > 1 else each[0].then)
            for test, each in zip(node.tests, inner)
        ]
        return (*rules, *rest)

    outcome, *others = {data.classes[node.label] for node in nodes(tree) if not node.children}
    if not others:
        notes += (
            Note(
                f"The rules give {quoted(outcome)} for every row, as this method found none that do better. "
                'If another class is rare, give its rows more weight, or use the method "auto".',
                "cutoff",
            ),
        )
    rules = block(tree)
    return Draft(rules, tuple(score for name, score in scores.items() if name in uses), notes=notes, **details)


def _one_sum(score: m.Score) -> m.Expr:
    pairs: list[Any] = [
        (line.points.operands[0].value if isinstance(line.points, m.Arith) else 1, *names(line))  # type: ignore[union-attr]
        for line in score.lines
    ]
    return weighted_sum(pairs)
