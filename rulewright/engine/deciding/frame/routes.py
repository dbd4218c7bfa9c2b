"""A plan's steps on a batch of rows, each by the route that suits its shape."""

from __future__ import annotations

from collections.abc import Callable
from functools import cached_property, partial
from itertools import groupby
from math import log2
from typing import Any, assert_never

import numpy as np

from rulewright.engine.deciding.frame.batch import Batch, Cells, cells_from
from rulewright.engine.deciding.frame.cells import Lists, distinct_rows, held_values, without
from rulewright.engine.deciding.frame.flat_arrays import PackedForest, PackedSieve
from rulewright.engine.lowering.jump_tables import Forest, effort, extent, is_constant
from rulewright.engine.lowering.lower import Choice, Formula, LoweredRules, Matches, Step, Sum
from rulewright.engine.lowering.plan import Fault, nodes_of
from rulewright.engine.lowering.rule_masks import sieve
from rulewright.grammar import model as m
from rulewright.grammar.partition import simple_test
from rulewright.grammar.walk import walk

FEW_RULES = 24  # numpy tries this many rules in turn faster than a kernel looks them up.
# Without the kernels, a score's trees are followed as a forest if they have more rules than this in all, or if one has.
MANY_RULES, LARGE_TREE = 500, 100
TREE_RATIO = 8  # Rules count as a tree if a record meets no more than one in this many of them.
# About how many nanoseconds these take for a row, without the kernels. A rule of a list takes about one.
INPUT_COST, MATCHES_COST, NODE_COST, LINE_COST, TREE_LEVEL_COST = 15, 10, 3, 2, 20


def _route(plan: LoweredRules, step: Step) -> _Choosing | _Adding | _Computing:
    match step:
        case Choice():
            return _Choosing(plan, step)
        case Sum():
            return _Adding(plan, step)
        case Matches() | Formula():
            return _Computing(step)
        case _:
            assert_never(step)


class Program:
    """Each step's tables are built when they are first needed."""

    def __init__(self, plan: LoweredRules) -> None:
        self.plan = plan
        self.steps = {name: _route(plan, step) for name, step in plan.steps.items()}
        self.read = {name for step in plan.steps.values() for name in step.reads}
        self.cost = INPUT_COST * len(plan.inputs) + sum(step.cost for step in self.steps.values())
        """About how many nanoseconds a row takes without the kernels."""
        self.has_compiled = False
        self.computes = bool(plan.answers)

    @cached_property
    def only_in_calls(self) -> set[str]:
        """The inputs of free text that functions read, and that are never tested as they are."""
        free = {name for name, each in self.plan.inputs.items() if each.type == "text" and not each.values}
        # A sum may be a forest of a million nodes, and is not searched.
        steps = [step for step in self.plan.steps.values() if free.intersection(step.reads)]
        free -= {name for step in steps if isinstance(step, Sum) for name in step.reads}
        nodes = list(walk(*(node for step in steps if free.intersection(step.reads) for node in nodes_of(step))))
        called = {
            arg.name for node in nodes if isinstance(node, m.Call) for arg in node.args if isinstance(arg, m.Name)
        }
        return (free & called) - {test.name for test in map(simple_test, nodes) if test and test.op != "missing"}

    def run(self, batch: Batch, compiled: bool, keep: bool = False) -> dict[str, Any]:
        """Each decision's leaves and each other step's cells. They are -1 or missing where a needed input is bad.

        The batch gains the problems that deciding shows, and the values of the steps that others read. With `keep`
        it gains those of all steps.
        """
        found: dict[str, Any] = {}

        def store(name: str, cells: Any) -> None:
            found[name] = cells
            if keep or name in self.read:
                batch.values[name] = self.steps[name].values(cells)

        with np.errstate(all="ignore"):
            for name, step in self.steps.items():
                cells = step.run(batch, compiled)
                if bad_inputs := batch.bad.keys() & self.plan.steps[name].needs:
                    void = np.zeros(batch.rows, bool)
                    void[batch.rows_without(bad_inputs)] = True
                    cells = step.voided(cells, void)
                store(name, cells)
            for fault in self.plan.faults:
                if (void := self._note_fault(batch, fault, found[fault.subject])).any():
                    batch.called.clear()
                    for name in fault.voids:
                        store(name, self.steps[name].voided(found[name], void))
        return found

    def _note_fault(self, batch: Batch, fault: Fault, cells: Any) -> np.ndarray:
        """Give the batch the problems of a fault, and say in which rows it is."""
        if fault.kind == "overlap":
            holds = cells.sizes > 1
        elif isinstance(cells, Lists):
            cells, holds = cells.packed(), np.zeros(batch.rows, bool)
            holds[cells.owners()[np.isinf(cells.items)]] = True
        else:
            holds = np.isinf(cells)
        rows = np.flatnonzero(holds)
        step = self.plan.steps[fault.subject]
        if isinstance(step, Matches):
            first, which = distinct_rows([cells[rows]], len(rows))
            overlaps = held_values(cells[rows[first]])
            messages = [fault.message([step.leaves[int(leaf)].name for leaf in each]) for each in overlaps]
            texts = [messages[each] for each in which.tolist()]
        else:
            texts = [fault.message()] * len(rows)
        batch.add_problems(fault.decision, dict(zip(rows.tolist(), texts)))
        return holds


class _Computing:
    """The route of a `let`, a computed outcome or a list of matches."""

    def __init__(self, step: Matches | Formula) -> None:
        self.step = step
        if isinstance(step, Matches):
            self.cost = MATCHES_COST + len(step.leaves)
        else:
            self.cost = NODE_COST * len(list(walk(step.value)))

    def run(self, batch: Batch, compiled: bool) -> Cells:
        return batch.matches(self.step) if isinstance(self.step, Matches) else batch.column(self.step.value)

    def values(self, cells: Any) -> Cells:
        return cells

    voided = staticmethod(without)


class _Adding:
    """The route of a score."""

    voided = staticmethod(without)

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
        sizes = [extent(line.points.rules, LARGE_TREE).rules for line in lines if isinstance(line.points, m.Block)]
        self.large = bool(sizes) and (sum(sizes) > MANY_RULES or max(sizes) > LARGE_TREE)
        self.cost: float = LINE_COST * len(lines)
        self.cost += sum(TREE_LEVEL_COST * log2(size + 1) if self.large else size for size in sizes)

    @cached_property
    def forest(self) -> PackedForest:
        return PackedForest(self.plan, Forest(self.plan, self.lines))


class _Choosing:
    """The route of a decision. Its cells are the positions of the leaves that fire."""

    @staticmethod
    def voided(fired: Any, rows: np.ndarray) -> np.ndarray:
        return np.where(rows, -1, fired)

    def __init__(self, plan: LoweredRules, step: Choice) -> None:
        self.plan, self.step, self.cost = plan, step, len(step.leaves)

    def run(self, batch: Batch, compiled: bool) -> np.ndarray:
        if self.step.among:
            matches = batch.values[self.step.among]
            return np.where(matches.sizes > 0, np.append(matches.items, -1).take(matches.starts), -1).astype(np.int32)
        return self._kernel(batch) if compiled and self._kernel else batch.choose(self.step)

    @cached_property
    def _kernel(self) -> Callable[[Batch], np.ndarray] | None:
        """A tree is followed, a long list is sifted, and a short one or a vote is left to numpy."""
        plan, step = self.plan, self.step
        if step.policy == "vote" or (step.policy == "first" and len(step.leaves) <= FEW_RULES):
            return None
        is_tree = step.policy == "first" and len(step.leaves) > TREE_RATIO * effort(step.rules)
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
