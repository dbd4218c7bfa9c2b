"""How far each attribute moved a sum from its baseline, row by row.

A scorecard's attribute is measured by its points less their average. A tree's test is measured by the step that it
makes in the expected points, after Ando Saabas, "Interpreting random forests" (2014).
"""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from functools import cached_property
from typing import assert_never

import numpy as np

from rulewright.engine.deciding.frame.batch import Batch
from rulewright.engine.explaining.baseline_rows import training_bins, typical_rows
from rulewright.engine.lowering.lower import LoweredRules, lower_tests, lower_values, number
from rulewright.engine.snapshot import Layout
from rulewright.grammar import model as m
from rulewright.grammar.text.printer import show
from rulewright.grammar.walk import names, walk

NOISE = 1e-9  # A difference this small, beside its terms, is rounding.
STEEPEST = 1e100  # The slope of a ratio at a divisor of zero: it outweighs all else, and can still be added up.

Test = m.Compare | m.In | m.Missing | m.Atom
Cause = str | m.Atom  # an attribute, a score or a decision by name, or a test of a relation
Pushes = dict[Cause, np.ndarray]


class Baseline:
    """One decision's tests, lowered, and what its sums come to in typical rows. Threads may share it."""

    def __init__(self, layout: Layout) -> None:
        self.rulebook, self.strict = layout.rulebook, layout.plan
        self.steps = {x: self.rulebook.derived[x] for x in reversed(layout.plan.named) if x in self.rulebook.derived}
        self.extension = layout.snapshot.extension
        self._lowered_values: dict[str, tuple[LoweredRules, tuple[m.Expr, ...]]] = {}
        self.nodes = list(walk(*self.steps.values()))
        tests = [node for node in self.nodes if isinstance(node, m.Condition)]
        self.plan, lowered = lower_tests(layout.plan, tests, layout.snapshot.extension)
        self.lowered = {id(test): (low, names(low)) for test, low in zip(tests, lowered)}
        # The scores, and the `let`s that read one: what stands for many attributes, each of which pushed.
        self.weighed: set[str] = set()
        for name in reversed(self.steps):
            reads_one = name in self.rulebook.lets and not self.weighed.isdisjoint(self.rulebook.reads[name])
            if name in self.rulebook.scores or reads_one:
                self.weighed.add(name)
        self.bins = training_bins(self.rulebook, self.plan)
        self.expected: dict[int, list[float]] = {}

    @cached_property
    def typical(self) -> Rows:
        return Rows(self, typical_rows(self.rulebook, self.strict, self.bins))

    def evaluate(self, node: m.Expr, batch: Batch) -> np.ndarray:
        """A number as it is written in the rules, in each row."""
        if (key := show(node)) not in self._lowered_values:
            self._lowered_values[key] = lower_values(self.plan, [node], self.extension)
        plan, (lowered,) = self._lowered_values[key]
        return Batch(plan, batch.rows, batch.values).column(lowered)

    def centre(self, name: str, values: np.ndarray, points: bool = False) -> float:
        """The baseline of something that depends on this name alone, from its values in the typical rows."""
        values = values[np.isfinite(values)]
        if not len(values):
            return 0.0
        if name in self.bins or name in self.rulebook.scores:
            return float(values.mean())
        # With no data, a penalty is measured from not having it, and anything else from the middle of its range.
        return 0.0 if points and values.max() <= 0 else float(values.min() / 2 + values.max() / 2)

    @cached_property
    def groups(self) -> dict[str, dict[str | None, list[m.Line]]]:
        """Each score's lines, by the one attribute or decision that they read, and under None the others."""
        found: dict[str, dict[str | None, list[m.Line]]] = {}
        for score in self.steps.values():
            if isinstance(score, m.Score):
                groups = found.setdefault(score.name, {})
                for line in score.lines:
                    read = names(line)
                    plain = not isinstance(line.points, m.Block) and not any(isinstance(x, m.Atom) for x in walk(line))
                    alone = plain and len(read) == 1 and read[0] not in self.weighed
                    groups.setdefault(read[0] if alone else None, []).append(line)
        return found

    @cached_property
    def centres(self) -> dict[tuple[str, str], float]:
        """For each score and name, the baseline of the lines that read that name alone."""
        return {
            (score, name): self.centre(name, self.typical.points(lines), points=True)
            for score, groups in self.groups.items()
            for name, lines in groups.items()
            if name is not None
        }

    def expect(self, block: m.Rules) -> list[float]:
        """The expected points of a tree. This also notes them from each rule of each of its blocks onwards."""
        if id(block) not in self.expected:
            self._expect(block, self.typical.every, 0.0)
        return self.expected[id(block)]

    def _expect(self, block: m.Rules, rows: np.ndarray, after: float) -> float:
        splits = []
        for rule in block:
            holds = self.typical.test(rule.when, rows)
            splits.append((rows[holds], (holds.sum() + 0.5) / (len(rows) + 1) if rule.when else 1.0))
            rows = rows[~holds]
        onwards = [after]
        for rule, (inside, share) in zip(reversed(block), reversed(splits)):
            then = (
                self._expect(rule.then.rules, inside, onwards[-1])
                if isinstance(rule.then, m.Block)
                else number(rule.then)
            )
            onwards.append(share * then + (1 - share) * onwards[-1])
        self.expected[id(block)] = onwards[::-1]
        return onwards[-1]


@dataclass
class Rows:
    """A batch that has every step's value. Parts of it are named by arrays of positions."""

    baseline: Baseline
    batch: Batch
    known: dict[str, Pushes] = field(default_factory=dict)

    @cached_property
    def every(self) -> np.ndarray:
        return np.arange(self.batch.rows)

    @cached_property
    def amounts(self) -> Batch:
        """The batch as arithmetic sees it: with a gap for each special code."""
        values = dict(self.batch.values)
        for name, attribute in self.baseline.plan.inputs.items():
            if attribute.codes:
                values[name] = np.where(np.isin(values[name], attribute.code_values), np.nan, values[name])
        return Batch(self.batch.plan, self.batch.rows, values)

    def amount(self, node: m.Expr) -> np.ndarray:
        """A number in each row, which is missing where it reads a special code."""
        if isinstance(node, m.Name | m.Const):
            return self.amounts.cells(node)
        return self.baseline.evaluate(node, self.batch)

    def test(self, node: m.Condition | None, rows: np.ndarray) -> np.ndarray:
        if node is None:
            return np.ones(len(rows), bool)
        lowered, read = self.baseline.lowered[id(node)]
        return Batch(self.baseline.plan, len(rows), {x: self.batch.values[x][rows] for x in read}).test(lowered)

    def grounds(
        self, node: m.Condition, truth: bool, rows: np.ndarray, weight: np.ndarray
    ) -> Iterator[tuple[Test, bool, np.ndarray, np.ndarray]]:
        """The tests that give a condition this truth in these rows, each with its own truth, rows and weight.

        A test that is needed has the whole weight. Tests that could stand in for one another share it.
        """
        if not len(rows):
            return
        if isinstance(node, m.Not):
            yield from self.grounds(node.part, not truth, rows, weight)
        elif isinstance(node, Test):
            yield node, truth, rows, weight
        elif node.parts:
            agree = [self.test(part, rows) == truth for part in node.parts]
            needed = _needed(node) if truth else len(node.parts) - _needed(node) + 1
            weight = weight * (needed / np.sum(agree, axis=0))
            for part, where in zip(node.parts, agree if needed > 0 else ()):
                yield from self.grounds(part, truth, rows[where], weight[where])

    def points(self, lines: list[m.Line]) -> np.ndarray:
        """What these lines, none of them a tree, add up to."""
        total = np.zeros(self.batch.rows)
        for line in lines:
            assert not isinstance(line.points, m.Block)
            points = self.amount(line.points)
            total += np.where(self.test(line.when, self.every) & ~np.isnan(points), points, 0.0)
        return total

    def pushes(self, node: m.Expr) -> Pushes:
        """Each cause's part in an expression. Products and ratios are taken by their slope at the record."""
        if isinstance(node, m.Name):
            name = node.name
            if name not in self.known and name in self.baseline.groups:
                self.known[name] = self._score(name)
            elif name not in self.known and name in self.baseline.rulebook.lets:
                self.known[name] = self.pushes(self.baseline.rulebook.lets[name].value)
            elif name not in self.known:
                self.known[name] = {name: self.offset(name)}
            return self.known[name]
        if isinstance(node, m.Call | m.If):
            return self._through(node)
        if isinstance(node, m.Const | m.Var | m.Aggregate):
            return {}
        if not isinstance(node, m.Arith):
            assert_never(node)
        found, total = self.pushes(node.operands[0]), self.amount(node.operands[0])
        for op, operand in zip(node.ops, node.operands[1:]):
            value = self.amount(operand)
            one: np.ndarray | float = 1.0
            two: np.ndarray | float = -1.0 if op == "-" else 1.0
            if op in "*/":
                one, two = (value, total) if op == "*" else (1 / value, -total / value**2)
                total = total * one
                one, two = np.clip(one, -STEEPEST, STEEPEST), np.clip(two, -STEEPEST, STEEPEST)
            own = self.pushes(operand)
            found = {x: net(one * found.get(x, 0.0), two * own.get(x, 0.0)) for x in found | own}
        return found

    def _through(self, node: m.Call | m.If) -> Pushes:
        """Each cause's part in a function, by its slope from each number's typical value to the record's.

        At the record itself a curve or a clipped number may well be level. What has no slope, such as text, shares the
        rest of the way from the function's typical value.
        """
        typical, value = self.baseline.typical, self.amount(node)
        found: Pushes = defaultdict(lambda: np.zeros(self.batch.rows))
        rest, others = value - _mean(typical.amount(node)), []
        for name in names(node):
            if self.baseline.plan.kinds[name] != "number":
                others.append(name)
                continue
            usual = np.full(self.batch.rows, _mean(typical.amounts.values[name]))
            moved = Batch(self.batch.plan, self.batch.rows, self.batch.values | {name: usual})
            rise = value - self.baseline.evaluate(node, moved)
            slope = np.nan_to_num(rise / (self.amounts.values[name] - usual), posinf=0.0, neginf=0.0)
            for cause, push in self.pushes(m.Name(name)).items():
                found[cause] += np.nan_to_num(slope * push)
            rest = rest - np.nan_to_num(rise)
        for name in others:
            found[name] += np.nan_to_num(rest) / len(others)
        return dict(found)

    def offset(self, name: str) -> np.ndarray:
        """How far a number lies above its baseline."""
        return net(self.amounts.values[name], -self.baseline.centre(name, self.baseline.typical.amounts.values[name]))

    def _score(self, score: str) -> Pushes:
        found: Pushes = defaultdict(lambda: np.zeros(self.batch.rows))

        def credit(when: m.Condition, truth: bool, rows: np.ndarray, amount: float | np.ndarray) -> None:
            """Share an amount among the tests that settled a condition."""
            grounds, total = list(self.grounds(when, truth, rows, np.ones(len(rows)))), np.zeros(self.batch.rows)
            for _, _, where, weight in grounds:
                total[where] += weight
            for test, _, where, weight in grounds:
                causes: list[Cause] = [test] if isinstance(test, m.Atom) else [*names(test)]
                part = (amount[where] if isinstance(amount, np.ndarray) else amount) * weight / total[where]
                for cause in causes:
                    found[cause][where] += part / len(causes)

        for name, lines in self.baseline.groups[score].items():
            if name is not None:
                found[name] += net(self.points(lines), -self.baseline.centres[score, name])
        for line in self.baseline.groups[score].get(None, ()):
            holds, typical = self.test(line.when, self.every), self.baseline.typical
            if isinstance(line.points, m.Block):
                worth = self.baseline.expect(line.points.rules)[0]
                self.descend(line.points.rules, self.every[holds], credit)
            else:
                worth = np.nan_to_num(self.amount(line.points))
                for cause, push in self.pushes(line.points).items():
                    found[cause] += np.where(holds & ~np.isnan(push), push, 0.0)
            if line.when:
                share = (typical.test(line.when, typical.every).sum() + 0.5) / (typical.batch.rows + 1)
                credit(line.when, True, self.every[holds], worth * (1 - share))
                credit(line.when, False, self.every[~holds], worth * -share)
        return dict(found)

    def descend(self, block: m.Rules, rows: np.ndarray, credit: Callable[..., None]) -> np.ndarray:
        """Credit each test that these rows meet in a tree, and give the rows that match nothing."""
        expected = self.baseline.expected
        for rule, before, after in zip(block, expected[id(block)], expected[id(block)][1:]):
            if not len(rows):
                break
            holds = self.test(rule.when, rows)
            inside, rows = rows[holds], rows[~holds]
            if rule.when:
                then = expected[id(rule.then.rules)][0] if isinstance(rule.then, m.Block) else number(rule.then)
                credit(rule.when, True, inside, then - before)
                credit(rule.when, False, rows, after - before)
            if isinstance(rule.then, m.Block):
                rows = np.append(rows, self.descend(rule.then.rules, inside, credit))
        return rows


def _mean(values: np.ndarray) -> float:
    finite = values[np.isfinite(values)]
    return float(finite.mean()) if len(finite) else 0.0


def net(one: np.ndarray | float, two: np.ndarray | float) -> np.ndarray:
    """The sum, or zero where the two cancel but for rounding."""
    total = np.add(one, two)
    return np.where(abs(total) <= NOISE * np.abs(two), 0.0, total)


def _needed(node: m.And | m.Or | m.AtLeast) -> int:
    return node.count if isinstance(node, m.AtLeast) else len(node.parts) if isinstance(node, m.And) else 1
