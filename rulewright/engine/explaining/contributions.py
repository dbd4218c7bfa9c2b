"""How far each attribute moved a sum from its baseline, row by row.

A scorecard's attribute is measured by its points less their average. A tree's test is measured by the step that it
makes in the expected points, after Ando Saabas, "Interpreting random forests" (2014).

    score s { 0.001 * income.  -3 if late >= 2. }

If incomes average 40,000 and a tenth of records are late twice, an income of 30,000 contributes -10, and being late
twice contributes -2.7.
"""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from functools import cached_property, partial
from typing import Any, NamedTuple, assert_never

import numpy as np

from rulewright.engine.deciding.frame.batch import Batch
from rulewright.engine.deciding.frame.routes import Program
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
Contributions = dict[Cause, np.ndarray]


class ScoreLines(NamedTuple):
    """A score's lines: `by_name` those that read one attribute or decision alone, and the `others`, such as trees."""

    by_name: dict[str, list[m.Line]]
    others: list[m.Line]


class DecidingTest(NamedTuple):
    """A test that helped to settle a condition, by having this truth in these rows."""

    test: Test
    truth: bool
    rows: np.ndarray
    weight: np.ndarray


class Baseline:
    """One decision's tests, lowered, and what its sums come to in typical rows. Threads may share it.

    `steps` are its scores, `let`s and decisions, each before those that it reads. `plan` can work out any one of their
    tests by itself, where `deciding_plan` is the one that the engine runs.
    """

    def __init__(self, layout: Layout) -> None:
        self.rulebook, self.deciding_plan, self._extension = layout.rulebook, layout.plan, layout.snapshot.extension
        self.steps = {x: self.rulebook.derived[x] for x in reversed(layout.plan.named) if x in self.rulebook.derived}
        self.nodes = list(walk(*self.steps.values()))
        tests = [node for node in self.nodes if isinstance(node, m.Condition)]
        self.plan, lowered = lower_tests(layout.plan, tests, self._extension)
        self.lowered_tests = {id(test): (each, names(each)) for test, each in zip(tests, lowered)}
        self._lowered_values: dict[str, tuple[LoweredRules, tuple[m.Expr, ...]]] = {}
        self.composites: set[str] = set()  # the scores, and the `let`s that read one: each stands for many attributes
        for name in reversed(self.steps):
            reads_one = name in self.rulebook.lets and not self.composites.isdisjoint(self.rulebook.reads[name])
            if name in self.rulebook.scores or reads_one:
                self.composites.add(name)
        self.bins = training_bins(self.rulebook, self.plan)
        self.expected: dict[int, list[float]] = {}  # by a block's id: the expected points from each rule onwards

    @cached_property
    def typical(self) -> Rows:
        return Rows(self, typical_rows(self.rulebook, self.deciding_plan, self.bins))

    @cached_property
    def program(self) -> Program:
        return Program(self.deciding_plan)

    def evaluate(self, node: m.Expr, batch: Batch) -> np.ndarray:
        """A number as it is written in the rules, in each row."""
        key = show(node)
        if key not in self._lowered_values:
            self._lowered_values[key] = lower_values(self.plan, [node], self._extension)
        plan, (lowered,) = self._lowered_values[key]
        return Batch(plan, batch.rows, batch.values).column(lowered)

    def baseline_of(self, name: str) -> float:
        """The value that a number is measured from."""
        return self._centre(name, self.typical.amounts.values[name], is_points=False)

    @cached_property
    def baseline_points(self) -> dict[tuple[str, str], float]:
        """For each score and name, the baseline of the lines that read that name alone."""
        return {
            (score, name): self._centre(name, self.typical.points(own_lines), is_points=True)
            for score, lines in self.score_lines.items()
            for name, own_lines in lines.by_name.items()
        }

    def _centre(self, name: str, values: np.ndarray, is_points: bool) -> float:
        """The baseline of something that depends on this name alone, from its values in the typical rows."""
        values = values[np.isfinite(values)]
        if not len(values):
            return 0.0
        if name in self.bins or name in self.rulebook.scores:
            return float(values.mean())
        # With no data, a penalty is measured from not having it, and anything else from the middle of its range.
        return 0.0 if is_points and values.max() <= 0 else float(values.min() / 2 + values.max() / 2)

    @cached_property
    def score_lines(self) -> dict[str, ScoreLines]:
        return {name: self._grouped(step) for name, step in self.steps.items() if isinstance(step, m.Score)}

    def _grouped(self, score: m.Score) -> ScoreLines:
        lines = ScoreLines({}, [])
        for line in score.lines:
            read = list(names(line))
            is_plain = not isinstance(line.points, m.Block) and not any(isinstance(x, m.Atom) for x in walk(line))
            if is_plain and len(read) == 1 and read[0] not in self.composites:
                lines.by_name.setdefault(read[0], []).append(line)
            else:
                lines.others.append(line)
        return lines

    def expect(self, tree: m.Rules) -> float:
        """The expected points of a tree. This also fills in `expected` for each of its blocks."""
        if id(tree) not in self.expected:
            self._expect(tree, self.typical.every, 0.0)
        return self.expected[id(tree)][0]

    def _expect(self, block: m.Rules, rows: np.ndarray, fall_through: float) -> float:
        """The expected points of the typical rows that reach a block. Those that match nothing get `fall_through`."""
        splits = []
        for rule in block:
            holds = self.typical.test(rule.when, rows)
            splits.append((rule, rows[holds], _smoothed_share(holds) if rule.when else 1.0))
            rows = rows[~holds]
        onwards = [fall_through]  # from the last rule back to the first
        for rule, inside, share in reversed(splits):
            if isinstance(rule.then, m.Block):
                points = self._expect(rule.then.rules, inside, onwards[-1])
            else:
                points = number(rule.then)
            onwards.append(share * points + (1 - share) * onwards[-1])
        self.expected[id(block)] = onwards[::-1]
        return onwards[-1]


@dataclass
class Rows:
    """A batch that has every step's value. Parts of it are named by arrays of positions."""

    baseline: Baseline
    batch: Batch
    _by_name: dict[str, Contributions] = field(default_factory=dict)

    @property
    def values(self) -> dict[str, Any]:
        return self.batch.values

    @cached_property
    def every(self) -> np.ndarray:
        return np.arange(self.batch.rows)

    @cached_property
    def amounts(self) -> Batch:
        """The batch as arithmetic sees it: with a gap for each special code."""
        values = dict(self.values)
        for name, attribute in self.baseline.plan.inputs.items():
            if attribute.codes:
                values[name] = np.where(np.isin(values[name], attribute.code_values), np.nan, values[name])
        return Batch(self.batch.plan, self.batch.rows, values)

    def with_value(self, name: str, value: float) -> Batch:
        """The batch with one number the same in every row."""
        return Batch(self.batch.plan, self.batch.rows, self.values | {name: np.full(self.batch.rows, value)})

    def decided_with(self, name: str, value: float, rows: np.ndarray) -> Rows:
        """These rows, decided again with one attribute changed."""
        program = self.baseline.program
        inputs = {each: self.values[each][rows] for each in program.plan.inputs}
        batch = Batch(program.plan, len(rows), inputs | {name: np.full(len(rows), value)})
        program.run(batch, compiled=False, keep=True)
        return Rows(self.baseline, batch)

    def amount(self, node: m.Expr) -> np.ndarray:
        """A number in each row, which is missing where it reads a special code."""
        if isinstance(node, m.Name | m.Const):
            return self.amounts.cells(node)
        return self.baseline.evaluate(node, self.batch)

    def offset(self, name: str) -> np.ndarray:
        """How far a number lies above its baseline."""
        return net(self.amounts.values[name], -self.baseline.baseline_of(name))

    def test(self, node: m.Condition | None, rows: np.ndarray) -> np.ndarray:
        """Whether a condition holds in each of these rows."""
        if node is None:
            return np.ones(len(rows), bool)
        lowered, read = self.baseline.lowered_tests[id(node)]
        return Batch(self.baseline.plan, len(rows), {name: self.values[name][rows] for name in read}).test(lowered)

    def deciding_tests(
        self, node: m.Condition, truth: bool, rows: np.ndarray, weight: np.ndarray
    ) -> Iterator[DecidingTest]:
        """The tests that give a condition this truth in these rows.

        A test that is needed has the whole weight. Tests that could stand in for one another share it.
        """
        if not len(rows):
            return
        if isinstance(node, m.Not):
            yield from self.deciding_tests(node.part, not truth, rows, weight)
        elif isinstance(node, Test):
            yield DecidingTest(node, truth, rows, weight)
        elif node.parts and (needed := _parts_needed(node, truth)) > 0:
            agreeing = [self.test(part, rows) == truth for part in node.parts]
            weight = weight * (needed / np.sum(agreeing, axis=0))
            for part, agrees in zip(node.parts, agreeing):
                yield from self.deciding_tests(part, truth, rows[agrees], weight[agrees])

    def points(self, lines: list[m.Line]) -> np.ndarray:
        """What these lines, none of them a tree, add up to."""
        total = np.zeros(self.batch.rows)
        for line in lines:
            assert not isinstance(line.points, m.Block)
            points = self.amount(line.points)
            total += np.where(self.test(line.when, self.every) & ~np.isnan(points), points, 0.0)
        return total

    def contributions(self, node: m.Expr) -> Contributions:
        """How far each cause moved an expression from its baseline, in each row."""
        match node:
            case m.Name(name):
                if name not in self._by_name:
                    self._by_name[name] = self._of_name(name)
                return self._by_name[name]
            case m.Arith():
                return self._of_arithmetic(node)
            case m.Call() | m.If():
                return self._of_function(node)
            case m.Const() | m.Var() | m.Aggregate():
                return {}
            case _:
                assert_never(node)

    def _of_name(self, name: str) -> Contributions:
        if name in self.baseline.score_lines:
            return self._of_score(name)
        if name in self.baseline.rulebook.lets:
            return self.contributions(self.baseline.rulebook.lets[name].value)
        return {name: self.offset(name)}

    def _of_arithmetic(self, node: m.Arith) -> Contributions:
        """By the chain rule, from left to right. So products and ratios are taken by their slope at the record."""
        first, *operands = node.operands
        found, product = self.contributions(first), self.amount(first)
        for op, operand in zip(node.ops, operands):
            # The result's slopes in all that is to the left of the operator, and in this operand.
            left_slope: np.ndarray | float = 1.0
            right_slope: np.ndarray | float = -1.0 if op == "-" else 1.0
            if op in "*/":
                value = self.amount(operand)
                left_slope, right_slope = (value, product) if op == "*" else (1 / value, -product / value**2)
                product = product * left_slope
                left_slope, right_slope = (np.clip(each, -STEEPEST, STEEPEST) for each in (left_slope, right_slope))
            own = self.contributions(operand)
            found = {x: net(left_slope * found.get(x, 0.0), right_slope * own.get(x, 0.0)) for x in found | own}
        return found

    def _of_function(self, node: m.Call | m.If) -> Contributions:
        """By the function's slope from each number's typical value to the record's.

        At the record itself a curve or a clipped number may well be level. What has no slope, such as text, shares the
        rest of the way from the function's typical value.
        """
        typical, value = self.baseline.typical, self.amount(node)
        found: Contributions = defaultdict(lambda: np.zeros(self.batch.rows))
        unexplained, without_slope = value - _mean(typical.amount(node)), []
        for name in names(node):
            if self.baseline.plan.kinds[name] != "number":
                without_slope.append(name)
                continue
            mean = _mean(typical.amounts.values[name])
            rise = value - self.baseline.evaluate(node, self.with_value(name, mean))
            slope = np.nan_to_num(rise / (self.amounts.values[name] - mean), posinf=0.0, neginf=0.0)
            for cause, contribution in self.contributions(m.Name(name)).items():
                found[cause] += np.nan_to_num(slope * contribution)
            unexplained = unexplained - np.nan_to_num(rise)
        for name in without_slope:
            found[name] += np.nan_to_num(unexplained) / len(without_slope)
        return dict(found)

    def _of_score(self, score: str) -> Contributions:
        lines, typical = self.baseline.score_lines[score], self.baseline.typical
        found: Contributions = defaultdict(lambda: np.zeros(self.batch.rows))
        credit = partial(self._credit, found)
        for name, own_lines in lines.by_name.items():
            found[name] += net(self.points(own_lines), -self.baseline.baseline_points[score, name])
        for line in lines.others:
            holds = self.test(line.when, self.every)
            points: float | np.ndarray
            if isinstance(line.points, m.Block):
                points = self.baseline.expect(line.points.rules)
                self.descend(line.points.rules, self.every[holds], credit)
            else:
                points = np.nan_to_num(self.amount(line.points))
                for cause, contribution in self.contributions(line.points).items():
                    found[cause] += np.where(holds & ~np.isnan(contribution), contribution, 0.0)
            if line.when:  # Its test moves the expected points from a share of them to all or to none.
                share = _smoothed_share(typical.test(line.when, typical.every))
                credit(line.when, True, self.every[holds], points * (1 - share))
                credit(line.when, False, self.every[~holds], points * -share)
        return dict(found)

    def _credit(
        self, found: Contributions, when: m.Condition, truth: bool, rows: np.ndarray, step: float | np.ndarray
    ) -> None:
        """Share a step in the expected points among the causes in the tests that settled a condition."""
        tests, total = list(self.deciding_tests(when, truth, rows, np.ones(len(rows)))), np.zeros(self.batch.rows)
        for each in tests:
            total[each.rows] += each.weight
        for test, _, where, weight in tests:
            causes: list[Cause] = [test] if isinstance(test, m.Atom) else [*names(test)]
            share = (step[where] if isinstance(step, np.ndarray) else step) * weight / total[where]
            for cause in causes:
                found[cause][where] += share / len(causes)

    def descend(
        self, block: m.Rules, rows: np.ndarray, credit: Callable[[m.Condition, bool, np.ndarray, float], None]
    ) -> np.ndarray:
        """Send rows down a tree whose points have been `expect`ed, and give those that match nothing.

        `credit` is called with each condition, a truth, the rows in which it has that, and the step in expected points.
        """
        expected = self.baseline.expected
        for rule, before, after_failing in zip(block, expected[id(block)], expected[id(block)][1:]):
            if not len(rows):
                break
            holds = self.test(rule.when, rows)
            inside, rows = rows[holds], rows[~holds]
            if rule.when:
                inner = rule.then.rules if isinstance(rule.then, m.Block) else None
                after_passing = number(rule.then) if inner is None else expected[id(inner)][0]
                credit(rule.when, True, inside, after_passing - before)
                credit(rule.when, False, rows, after_failing - before)
            if isinstance(rule.then, m.Block):
                rows = np.append(rows, self.descend(rule.then.rules, inside, credit))
        return rows


def net(one: np.ndarray | float, two: np.ndarray | float) -> np.ndarray:
    """The sum, or zero where the two cancel but for rounding."""
    total = np.add(one, two)
    return np.where(abs(total) <= NOISE * np.abs(two), 0.0, total)


def _mean(values: np.ndarray) -> float:
    finite = values[np.isfinite(values)]
    return float(finite.mean()) if len(finite) else 0.0


def _smoothed_share(holds: np.ndarray) -> float:
    """The share of rows that pass, with half a row added each way, so that no branch is taken to be impossible."""
    return (holds.sum() + 0.5) / (len(holds) + 1)


def _parts_needed(node: m.And | m.Or | m.AtLeast, truth: bool) -> int:
    """How many of its parts must have a truth for the whole to have it."""
    to_hold = len(node.parts) if isinstance(node, m.And) else 1
    if isinstance(node, m.AtLeast):
        to_hold = node.count
    return to_hold if truth else len(node.parts) - to_hold + 1
