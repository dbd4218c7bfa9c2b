"""The cheapest plan where the goal turns on one scorecard, as a knapsack problem.

This is what most learned rules are, and it is many times quicker than z3. It leaves out constraints and the
limit on changes, so its answer stands only if it happens to keep to them.
"""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from fractions import Fraction
from functools import lru_cache
from itertools import chain, groupby, product
from math import lcm, prod
from typing import NamedTuple

from rulewright.engine.changes.grids import exact, from_exact
from rulewright.engine.changes.reachable import DOWN, UP, Edge, Piece, Reachable
from rulewright.engine.recommending import knapsack
from rulewright.engine.recommending.knapsack import ZERO, Group, Need, Option, Ray, TooHard
from rulewright.engine.recommending.mentions import Mentions
from rulewright.engine.recommending.question import Answer, Question, margin
from rulewright.engine.recommending.score_goal import ScoreGoal, probe
from rulewright.engine.snapshot import Snapshot
from rulewright.engine.solver.arithmetic import TOLERANCE
from rulewright.engine.solver.encode import shared_tolerance
from rulewright.engine.solver.witness import Record
from rulewright.grammar import model as m
from rulewright.grammar.build import all_of, compare
from rulewright.grammar.tolerances import is_written
from rulewright.grammar.walk import names

MAX_OPTIONS = 500  # for one group of attributes
MAX_BINS = 100  # in one table
REMEMBERED = 4096  # groups of options, since many records share the values of a few attributes


class Line(NamedTuple):
    """A line of a score that adds a `weight`, or that many times one attribute, `when` a test passes."""

    when: m.Condition | None
    weight: Fraction
    times: str | None = None

    @property
    def test(self) -> m.Condition:
        """Where it adds anything. The attribute is read in arithmetic, so that a code counts as missing too."""
        has_value = m.Not(m.Missing(m.Arith((m.Const(1), m.Name(self.times)), "*"))) if self.times else None
        return all_of([self.when, has_value]) or m.And(())


class Part(NamedTuple):
    """Lines that are tied together by the `flexible` attributes among all that they `read`."""

    lines: list[int]
    flexible: list[str]
    read: list[str]


class Priced(NamedTuple):
    """A part's options, the largest `size` of its points, and their common `denominator` if they have one."""

    group: Group
    size: Fraction
    denominator: int | None


class Way(NamedTuple):
    """The cheapest record whose score passes an edge, and a bound on the cost of any that does."""

    changed: Record
    least_cost: Fraction


class Scorecard:
    """A goal on a score whose lines are constants, tables of bins, and multiples of numbers."""

    @staticmethod
    def of(goal: ScoreGoal) -> Scorecard | None:
        """None if the score is of another kind."""
        snapshot = goal.snapshot
        expanded = [_plain_lines(line) for line in goal.score.lines]
        if not all(expanded):
            return None
        lines = list(chain(*expanded))
        tests = Mentions(line.when for line in lines)
        if any(snapshot.rulebook.attributes[name].type != "text" for name in tests.computed & goal.flexible):
            return None
        return Scorecard(snapshot, goal, lines, tests)

    def __init__(self, snapshot: Snapshot, goal: ScoreGoal, lines: list[Line], mentions: Mentions) -> None:
        rulebook = snapshot.rulebook
        self.goal, self.lines, self.mentions = goal, lines, mentions
        self.attributes = rulebook.attributes
        self.parts = _parts(lines, rulebook.attributes)
        self.shared_tolerance = shared_tolerance(goal.score.lines)
        mentions.computed |= {line.times for line in lines if line.times}
        self._passes = [probe(snapshot, rulebook, [lines[i].test for i in part.lines]) for part in self.parts]
        self._priced = lru_cache(REMEMBERED)(self._price)

    def cheapest(self, question: Question) -> Answer | None:
        """The proven answer, or None if this search cannot give it."""
        try:
            found = [self._way(question, direction, edge) for direction, edge in self._targets(question.record)]
        except TooHard:
            return None
        ways = [way for way in found if way]
        if not ways:
            return Answer(None, proven=True)
        changed, bound = min(ways, key=lambda way: way.least_cost)
        return Answer(changed, proven=True) if question.accepts(changed, bound + margin(bound)) else None

    def _targets(self, record: Record) -> Iterator[tuple[int, Edge]]:
        """The way that the score must go, and the edge that it must pass, for each band that meets the goal."""
        meets = self.goal.cells_meeting(record)
        if all(meets):
            raise TooHard  # Only a constraint can stand in the way.
        # Edge i lies between the cells i and i + 1.
        edges = [Edge(cut, above) for cut in self.goal.cuts for above in (False, True)]
        for is_good, run in groupby(range(len(meets)), key=meets.__getitem__):
            if is_good:
                cells = list(run)
                bottom = edges[cells[0] - 1] if cells[0] > 0 else None
                top = edges[cells[-1]] if cells[-1] < len(edges) else None
                if bottom and (top is None or self._total(record) <= bottom.number):
                    yield UP, bottom
                elif top:
                    yield DOWN, top

    def _total(self, record: Record) -> Fraction:
        return sum((self._points(index, record).total for index in range(len(self.parts))), ZERO)

    def _way(self, question: Question, direction: int, edge: Edge) -> Way | None:
        """None if the score cannot pass the edge."""
        record, priced = question.record, []
        for index, part in enumerate(self.parts):
            reach = tuple(question.reach[name] for name in part.flexible)
            priced.append(self._priced(index, direction, reach, tuple(record[name] for name in part.read)))
        solution = knapsack.solve([each.group for each in priced], self._need(priced, direction, edge))
        if solution is None:
            return None
        changed = dict(record)
        for option in solution.options:
            for name, value in option.values.items():
                changed[name] = from_exact(self.attributes[name], value) if isinstance(value, Fraction) else value
        return Way(changed, solution.bound)

    def _need(self, priced: Sequence[Priced], direction: int, edge: Edge) -> Need:
        """The points that pass an edge, allowing for what the engine may do at a near tie."""
        gain, is_strict = direction * edge.number, edge.above == (direction == UP)
        # Near the edge, rays have added no more than the edge and all the options together.
        size = 2 * (abs(gain) + sum(each.size for each in priced))
        tolerance = 2 * TOLERANCE * size + self.shared_tolerance
        denominator = lcm(gain.denominator, *(each.denominator or 0 for each in priced))  # 0 if any has none
        if denominator and tolerance * denominator < 1:
            enough = gain + Fraction(is_strict, denominator)  # No total lies nearer to the edge than this.
            return Need(enough, enough)
        return Need(gain + tolerance, gain, open=True) if is_strict else Need(gain, gain - tolerance)

    def _price(
        self, index: int, direction: int, reach: Sequence[Reachable], cells: tuple[m.Value | None, ...]
    ) -> Priced:
        """The options of one part, for a record with these cells."""
        part = self.parts[index]
        record, pieces = dict(zip(part.read, cells)), [self.mentions.distinct(each) for each in reach]
        if prod(map(len, pieces)) > MAX_OPTIONS:
            raise TooHard
        options, largest = [], ZERO
        for picks in product(*pieces):
            values = {name: piece.value for name, piece in zip(part.flexible, picks)}
            points, size, slopes = self._points(index, record | values)
            rays = [
                _ray(each, piece, direction * slopes.get(each.attribute.name, ZERO))
                for each, piece in zip(reach, picks)
            ]
            useful = sorted((ray for ray in rays if ray), key=lambda ray: ray.cost / ray.gain)
            cost = sum((piece.cost for piece in picks), ZERO)
            options.append(Option(cost, direction * points, dict(values), tuple(useful)))
            largest = max(largest, size)
        options = _undominated(options)
        by_step = [ray.gain * ray.step for option in options for ray in option.rays]
        gains = [*(option.gain for option in options), *by_step]
        denominator = lcm(*(gain.denominator for gain in gains)) if all(by_step) else None
        return Priced(Group(index, options), largest, denominator)

    def _points(self, index: int, record: Record) -> Points:
        """What one part adds for a record."""
        total, size = ZERO, ZERO
        slopes: dict[str, Fraction] = {}
        for i, passes in zip(self.parts[index].lines, self._passes[index](record)):
            if passes:
                _, points, times = self.lines[i]
                if times is not None:
                    if slopes.get(times, ZERO) * points < 0:
                        raise TooHard  # Slopes that cancel would make the size larger than `_need` allows for.
                    slopes[times] = slopes.get(times, ZERO) + points
                    points *= exact(record[times])
                total, size = total + points, size + abs(points)
        return Points(total, size, slopes)


class Points(NamedTuple):
    """What some lines add, the same with none of it cancelled, and what one more of each attribute would add."""

    total: Fraction
    size: Fraction
    slopes: dict[str, Fraction]


def _plain_lines(line: m.Line) -> list[Line]:
    """A line as plain ones. None at all unless it is a constant, a table of bins, or a multiple of one number."""
    points, weight, varying = line.points, Fraction(1), None
    if isinstance(points, m.Block):
        return _bins(line.when, points.rules)
    is_product = isinstance(points, m.Arith) and points.ops[0] in "*/"
    factors = zip("*" + points.ops, points.operands) if isinstance(points, m.Arith) and is_product else [("*", points)]
    for op, factor in factors:
        if isinstance(factor, m.Const) and (op == "*" or factor.value):
            weight = weight * exact(factor.value) if op == "*" else weight / exact(factor.value)
        elif op == "*" and varying is None:
            varying = factor
        else:
            return []
    match varying:
        case None:
            return [Line(line.when, weight)]
        case m.Name(name):
            return [Line(line.when, weight, name)]
        case m.Call("clip", (m.Name(name), m.Const(low), m.Const(high))) if exact(low) <= exact(high):
            return [
                Line(all_of([line.when, compare(name, "<", low)]), weight * exact(low)),
                Line(all_of([line.when, compare(name, ">=", low), compare(name, "<=", high)]), weight, name),
                Line(all_of([line.when, compare(name, ">", high)]), weight * exact(high)),
            ]
    return []


def _bins(when: m.Condition | None, rules: m.Rules) -> list[Line]:
    """A line for each bin of a table. None for a tree, or for a library's points, which are added without care."""
    lines: list[Line] = []
    earlier: list[m.Condition] = []
    for rule in rules:
        points = rule.then
        if not isinstance(points, int | float) or not is_written(points):
            return []
        if len(lines) == MAX_BINS:
            return []
        lines.append(Line(all_of([when, *earlier, rule.when]), exact(points)))
        earlier.append(m.Not(rule.when or m.And(())))
    return lines


def _parts(lines: Sequence[Line], attributes: Mapping[str, m.Attribute]) -> list[Part]:
    """The lines in groups that share no flexible attribute, so that each group's choice is its own."""
    parts: list[Part] = []
    for i, line in enumerate(lines):
        read = names(line.test)
        flexible = [name for name in read if attributes[name].flexible]
        joined = [part for part in parts if not set(flexible).isdisjoint(part.flexible)]
        parts = [part for part in parts if part not in joined]
        joined.append(Part([i], flexible, read))
        parts.append(
            Part(
                lines=[each for part in joined for each in part.lines],
                flexible=list(dict.fromkeys(name for part in joined for name in part.flexible)),
                read=list(dict.fromkeys(name for part in joined for name in part.read)),
            )
        )
    return parts


def _ray(reachable: Reachable, piece: Piece, slope: Fraction) -> Ray | None:
    """The rest of a piece, if going on along it gains."""
    gain, scale = slope * piece.direction, reachable.scale
    if scale is None or gain <= 0 or not piece.length:
        return None
    name = reachable.attribute.name
    return Ray(name, exact(piece.value), piece.direction, piece.length, scale.step, scale.rate, gain)


def _undominated(options: list[Option]) -> list[Option]:
    """Without those that cost more than another, and can gain no more."""
    kept: list[Option] = []
    best = None
    for option in sorted(options, key=lambda each: (each.cost, -each.gain)):
        if best is None or option.rays or option.gain > best:
            kept.append(option)
            best = option.gain if best is None else max(best, option.gain)
    return kept
