"""From a chosen model to what will be printed: rounded scores, and a tree with each leaf's chances."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
from scipy.optimize import isotonic_regression
from scipy.special import expit, gammaln

from rulewright.extractors.methods.auto.bands import Points, band, score_column
from rulewright.extractors.methods.auto.grid import holds
from rulewright.extractors.methods.auto.scores import Scores
from rulewright.extractors.methods.auto.search import Option
from rulewright.extractors.methods.auto.task import Task
from rulewright.extractors.methods.auto.thresholds import settle_tree
from rulewright.extractors.methods.auto.trees import Tree, leaf_rows
from rulewright.records.column import Column

# A leaf's counts are pulled by this many imagined rows: towards a model's chances, or towards the usual mix.
MODEL_ROWS, USUAL_ROWS = 80, 3
RARE = 0.1
PROOF_NATS = 10  # more than a search for the best leaf finds in noise


@dataclass(frozen=True)
class Rules:
    """`tree` tests the columns, and after them the scores. The arrays are by class, if at all, and then by leaf."""

    points: Sequence[Points]
    counted: Sequence[int]  # the class that each score counts towards
    tree: Tree
    chances: np.ndarray
    given: np.ndarray
    flagged: tuple[int, float] | None = None  # a class that needed a lowered cut-off, and that cut-off

    def with_scores(self, columns: Sequence[Column], names: Sequence[str] = ()) -> list[Column]:
        named = zip(names or [""] * len(self.points), self.points)
        return [*columns, *(score_column(name, each, columns) for name, each in named)]

    def leaves(self, columns: Sequence[Column]) -> np.ndarray:
        """The leaf in which each row ends."""
        columns = self.with_scores(columns)
        found = np.arange(len(columns[0].data))
        for index, rows in enumerate(list(leaf_rows(self.tree, lambda tests: holds(columns, tests), found.copy()))):
            found[rows] = index
        return found

    def tally(self, columns: Sequence[Column], *masses: np.ndarray) -> list[np.ndarray]:
        """Each mass, summed by class and leaf."""
        leaves = self.leaves(columns)
        size = sum(1 for _ in leaf_rows(self.tree, lambda _: np.ones(0, bool), np.arange(0)))
        return [np.array([np.bincount(leaves, each, size) for each in mass]) for mass in masses]


def settle(task: Task, option: Option, evidence: tuple[Sequence[Column], np.ndarray] | None = None) -> Rules:
    """Round an option, and estimate its leaves' chances. `evidence` is other labelled rows, which then weigh most."""
    model, nothing = option.model, np.zeros(0)
    usual = task.mass.sum(axis=1, keepdims=True) / task.mass.sum()
    if isinstance(model, Scores):
        points, tree, fitted = band(task, model)
        if task.tilt.min() < 1 and not (any(points) or task.slopes):
            # No sum is left. A rare class's pocket is then placed and judged by its own rows, and not by the fit.
            return settle(task, Option("tree", tree), evidence)
        rules = Rules(points, model.order[1:], tree, nothing, nothing)
        seen, expected = rules.tally(task.grid.columns, task.mass, fitted * task.weights)
        expected = _shares(expected + 1e-9 * usual)
        mass = seen + MODEL_ROWS * expected + 0.5 * usual
        rank = expected[-1] if len(usual) == 2 else None
    else:
        rules = Rules((), (), settle_tree(task, model, np.arange(task.grid.rows)), nothing, nothing)
        (seen,) = rules.tally(task.grid.columns, task.mass)
        mass = seen + USUAL_ROWS * usual
        rank = None if option.rising is None else np.arange(seen.shape[1]) * (-1 if option.rising else 1)
    seen, mass = seen / task.tilt, mass / task.tilt
    if task.tilt.min() < 1:
        mass = seen + _pull(seen, mass - seen, task.tilt.min())
    if evidence is not None:
        (seen,) = rules.tally(*evidence)
        mass = seen + MODEL_ROWS * _shares(mass)

    chances = _shares(mass)
    if rank is not None:
        order = np.argsort(rank, kind="stable")
        chances[1, order] = isotonic_regression(chances[1, order], weights=mass.sum(axis=0)[order]).x
        chances[0] = 1 - chances[1]
    return _flag(replace(rules, chances=chances, given=(task.costs @ (chances * task.tilt)).argmin(axis=0)), seen)


def _pull(seen: np.ndarray, imagined: np.ndarray, tilt: float) -> np.ndarray:
    """Each leaf's imagined rows, scaled down where its own rows prove them wrong.

    An imagined row of a class that swamps the rest stands for many real ones. That tames the lucky leaves of a rare
    class, but would also outvote a leaf of a hundred rows that are all of it.
    """

    def likelihood(prior: np.ndarray) -> np.ndarray:
        before, after = prior + 1e-12, prior + seen + 1e-12
        return (gammaln(after) - gammaln(before)).sum(axis=0) - gammaln(after.sum(axis=0)) + gammaln(before.sum(axis=0))

    # The lighter pull keeps the mix, and is never less than the usual few rows.
    light = imagined * np.clip(USUAL_ROWS / imagined.sum(axis=0), tilt, 1)
    proven = expit(likelihood(light) - likelihood(imagined) - PROOF_NATS)
    return proven * light + (1 - proven) * imagined


def _shares(mass: np.ndarray) -> np.ndarray:
    return mass / mass.sum(axis=0)


def _flag(rules: Rules, seen: np.ndarray) -> Rules:
    """Where one of two classes would hardly ever be given, give it in the leaves where it is likeliest.

    Unless it is rare, that may not overturn the better guess for most rows.
    """
    if len(seen) != 2:
        return rules
    totals, sizes = seen.sum(axis=1), seen.sum(axis=0)
    rare = totals.min() < RARE * totals.sum()
    for label in np.argsort(totals).tolist():
        caught = seen[label, rules.given == label].sum()
        if caught > (0.1 * totals[label] if rare else 0):
            continue
        chances = rules.chances[label]
        order = np.argsort(-chances, kind="stable")
        enough = np.searchsorted(np.cumsum(sizes[order]), totals[label] / 3 if rare else 0)
        cutoff = max(chances[order[enough]], chances[chances > chances.min()].min(initial=np.inf))
        turned = (chances >= cutoff) & (rules.given != label)
        if turned.any() and (rare or sizes[turned].sum() <= sizes.sum() / 2):
            return replace(rules, given=np.where(chances >= cutoff, label, rules.given), flagged=(label, cutoff))
    return rules
