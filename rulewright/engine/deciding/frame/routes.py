"""A plan's steps on a batch of rows, each by the route that suits its shape."""

from __future__ import annotations

from collections.abc import Callable
from functools import cached_property, partial
from itertools import groupby
from math import log2
from typing import assert_never

import numpy as np

from rulewright.engine.deciding.frame.batch import Batch, Cells, cells_from
from rulewright.engine.deciding.frame.flat_arrays import PackedForest, PackedSieve
from rulewright.engine.lowering.jump_tables import Forest, effort, extent, is_constant
from rulewright.engine.lowering.lower import Choice, LoweredRules, Step, Sum
from rulewright.engine.lowering.rule_masks import sieve
from rulewright.errors import DataError
from rulewright.grammar import model as m

FEW_RULES = 24
MANY_RULES = 500  # Numpy follows more than this many rules of trees as a forest, not one rule at a time.


def _route(plan: LoweredRules, step: Step) -> _Choosing | _Adding:
    match step:
        case Choice():
            return _Choosing(plan, step)
        case Sum():
            return _Adding(plan, step)
        case _:
            assert_never(step)


class Program:
    """Each step's tables are built when they are first needed."""

    def __init__(self, plan: LoweredRules) -> None:
        for piece in plan.pieces():
            raise DataError(f"A table cannot be decided with {piece}.")
        self.plan = plan
        self.steps = {name: _route(plan, step) for name, step in plan.steps.items()}
        self.read = {name for step in plan.steps.values() for name in step.reads}
        self.cost = 15 * len(plan.inputs) + sum(step.cost for step in self.steps.values())
        """About how many nanoseconds a row takes without the kernels."""
        self.has_compiled = False

    def run(
        self, batch: Batch, bad: dict[str, np.ndarray], compiled: bool, keep: bool = False
    ) -> dict[str, np.ndarray]:
        """Each score's totals and each decision's leaves, which are NaN and -1 in the `bad` rows of an input.

        The batch gains the values of the steps that others read, or with `keep` of all.
        """
        found = {}
        with np.errstate(all="ignore"):
            for name, step in self.steps.items():
                found[name] = cells = step.run(batch, compiled)
                for need in bad.keys() & self.plan.steps[name].needs:
                    cells[bad[need]] = step.void
                if keep or name in self.read:
                    batch.values[name] = step.values(cells)
        return found


class _Adding:
    void = np.nan

    def __init__(self, plan: LoweredRules, step: Sum) -> None:
        self.scale = step.scale
        self.runs = [_Run(plan, list(lines), constant) for constant, lines in groupby(step.lines, is_constant)]
        self.cost = sum(run.cost for run in self.runs)

    def run(self, batch: Batch, compiled: bool) -> np.ndarray:
        total = np.zeros(batch.rows)
        for run in self.runs:
            if run.large or (compiled and run.constant and len(run.lines) > 2):
                run.forest.add(total, batch, compiled)
            else:
                for line in run.lines:
                    batch.add(total, line)
        if self.scale != 1:
            total *= self.scale
            np.rint(total, out=total)
            total /= self.scale
            total += 0.0  # Dust below zero would leave -0.0.
        return total

    def values(self, totals: np.ndarray) -> Cells:
        return totals


class _Run:
    """Neighbouring lines of a score, of which all or none can be trees of a forest."""

    def __init__(self, plan: LoweredRules, lines: list[m.Line], constant: bool) -> None:
        self.plan, self.lines, self.constant = plan, lines, constant
        sizes = [extent(line.points.rules, MANY_RULES // 5)[0] for line in lines if isinstance(line.points, m.Block)]
        self.large = bool(sizes) and (sum(sizes) > MANY_RULES or max(sizes) > MANY_RULES // 5)
        self.cost = 2 * len(lines) + sum(20 * log2(size + 1) if self.large else size for size in sizes)

    @cached_property
    def forest(self) -> PackedForest:
        return PackedForest(self.plan, Forest(self.plan, self.lines))


class _Choosing:
    void = -1

    def __init__(self, plan: LoweredRules, step: Choice) -> None:
        self.plan, self.step, self.cost = plan, step, len(step.leaves)

    def run(self, batch: Batch, compiled: bool) -> np.ndarray:
        return self._kernel(batch) if compiled and self._kernel else batch.choose(self.step)

    @cached_property
    def _kernel(self) -> Callable[[Batch], np.ndarray] | None:
        """A tree is followed, a long list is sifted, and a short one or a vote is left to numpy."""
        plan, step = self.plan, self.step
        if step.policy == "vote" or (step.policy == "first" and len(step.leaves) <= FEW_RULES):
            return None
        is_tree = step.policy == "first" and len(step.leaves) > 8 * effort(step.rules)
        if not is_tree and (masks := sieve(plan, step)):
            return PackedSieve(plan, masks).choose
        if step.policy == "first":
            return partial(_follow, PackedForest(plan, Forest(plan, [m.Line(m.Block(step.rules))], -1.0)))
        return None

    @cached_property
    def _outcomes(self) -> Cells:
        """Each leaf's outcome, and lastly a missing one."""
        outcomes = [*(leaf.outcome for leaf in self.step.leaves), None]
        return cells_from(outcomes, self.plan.is_numeric(m.Name(self.step.name)))

    def values(self, fired: np.ndarray) -> Cells:
        return self._outcomes[fired]


def _follow(forest: PackedForest, batch: Batch) -> np.ndarray:
    leaves = np.zeros(batch.rows)
    forest.add(leaves, batch, compiled=True)
    return leaves.astype(np.int32)
