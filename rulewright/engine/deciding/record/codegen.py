"""A plan's steps as Python source, for one record.

The source holds only our own names and the `repr` of numbers. Whatever a user wrote is reached through the namespace.
A number or a date is a float or a small int, with NaN for a missing one. Anything else is itself, or None.
So `x == x` asks whether a number is present. `t` is a scratch variable, for a value that is used twice.
"""

from __future__ import annotations

from bisect import bisect_right
from collections.abc import Callable, Iterable, Sequence
from functools import partial
from itertools import groupby, takewhile
from math import ceil, floor, inf, nan
from typing import Any, assert_never

from rulewright.bits import highest_first
from rulewright.engine.lowering.jump_tables import Forest, effort, extent, is_constant
from rulewright.engine.lowering.lower import Choice, LoweredRules, Matches, Sum, limits, number
from rulewright.engine.lowering.rule_masks import Lookup, Page, Sieve, sieve
from rulewright.grammar import model as m
from rulewright.grammar.functions.table import ANY, BY_KEY, held
from rulewright.grammar.operators import FUNCTIONS, divide
from rulewright.grammar.partition import partitions, subject
from rulewright.grammar.tolerances import EXACT_WHOLE
from rulewright.grammar.walk import names

# Python's compiler recurses along a chain of operators, and refuses code that is indented 100 deep.
CHAIN = 24
DEEPEST = 40
# Past this many rules, compiling takes longer than following a table of jumps is ever likely to.
LARGEST = 4000
# What one look-up in a sieve costs, in rules tried.
LOOKUP_EFFORT = 3
FEWEST_LOOKUPS = 4  # A list that is no more work than this many look-ups is not worth building a sieve for.
FEWEST_TABLED = 3  # Fewer lines of a score than this are quicker to test than to look up.
LARGEST_TABLED = 2**30  # Whole points below this add up exactly in any order, however many lines there are.
FEW_VALUES = 1000  # A whole number with no more values than this is looked up directly, not searched for.
# A double of this size has no fraction, so adding it and taking it away again rounds, in a third of `round`'s time.
ROUNDER = 1.5 * 2**52


class _Zero:
    """Stands in for a divisor of zero, at which Python's own numbers raise."""

    def __rtruediv__(self, dividend: float) -> float:
        return divide(dividend, 0.0)


class Source:
    """A function in the making, in which each of a plan's names has a local variable."""

    def __init__(self, plan: LoweredRules) -> None:
        self.plan = plan
        self.lines: list[str] = []
        self.variables = {name: f"v{i}" for i, name in enumerate((*plan.inputs, *plan.steps))}
        self.namespace: dict[str, Any] = {"nan": nan, "inf": inf, "bisect": bisect_right, "zero": _Zero(), **FUNCTIONS}
        self._bound: dict[object, str] = {}

    def function(self, parameters: Iterable[str]) -> Callable[..., Any]:
        text = "\n".join([f"def run({', '.join(parameters)}):", *self.lines])
        exec(compile(text, "<rules>", "exec"), self.namespace)
        return self.namespace["run"]

    def write(self, text: str, depth: int = 0) -> None:
        self.lines.append(" " * (depth + 1) + text)

    def bind(self, thing: object) -> str:
        """A global name for an object."""
        key = thing if isinstance(thing, str | frozenset) else id(thing)
        name = self._bound.setdefault(key, f"k{len(self._bound)}")
        self.namespace[name] = thing
        return name

    def expr(self, node: m.Expr) -> str:
        match node:
            case m.Name(name):
                return self.variables[name]
            case m.Const(value):
                return repr(number(value)) if self.plan.is_numeric(node) else self.bind(value)
            case m.Arith(operands, ops):
                first, *rest = map(self.expr, operands)
                if not any(isinstance(each, m.Const | m.Arith) for each in operands[:2]):
                    first = f"1.0 * {first}"  # Python would work with two ints exactly, and not in doubles.
                return _chain(first, [f"/ ({x} or zero)" if op == "/" else f"{op} {x}" for op, x in zip(ops, rest)])
            case m.Call():
                return self._call(node)
            case m.If(when, then, otherwise):
                return f"({self.expr(then)} if {self.test(when)} else {self.expr(otherwise)})"
            case m.Var() | m.Aggregate():
                raise TypeError(f"Only a relation's rule may hold {node!r}.")
            case _:
                assert_never(node)

    def _call(self, node: m.Call) -> str:
        gap = "nan" if self.plan.is_numeric(node) else "None"
        match node:
            case m.Call("missing"):
                return gap
            case m.Call("pick" | "pick_each", (position, *values)):
                return self._pick(node.function, self.expr(position), values, gap)
        args = ", ".join(map(self.expr, node.args))
        if node.function in FUNCTIONS:
            return f"{node.function}({args})"
        form = BY_KEY[node.function]
        call = f"{self.bind(form.run)}({args})"  # Even a required input is a gap in a record with a problem.
        return f"(nan if (t := {call}) is None else t)" if form.gives == ANY and gap == "nan" else call

    def _pick(self, key: str, position: str, values: Sequence[m.Expr], gap: str) -> str:
        """Constants are looked up, and the other values are searched for, so that only one is worked out."""
        constants = self.bind([held(value.value) if isinstance(value, m.Const) else None for value in values])
        computed = [at for at, value in enumerate(values) if not isinstance(value, m.Const)]

        def search(places: list[int], at: str) -> str:
            if len(places) > 1:
                half = len(places) // 2
                return f"({search(places[:half], at)} if {at} < {places[half]} else {search(places[half:], at)})"
            looked_up = f"{constants}[int({at})]"
            return f"({self.expr(values[places[0]])} if {at} == {places[0]} else {looked_up})" if places else looked_up

        if key == "pick":
            return f"({search(computed, position)} if {position} == {position} else {gap})"
        # A comprehension would turn every variable that it reads into a cell, which is slower to read everywhere.
        each = f"{constants}.__getitem__"
        if computed:
            read = ", ".join(f"{self.variables[name]}={self.variables[name]}" for name in names(*values))
            each = f"lambda at, {read}: {search(computed, 'at')}"
        return f"(None if {position} is None else tuple(map({each}, {position})))"

    def test(self, node: m.Condition) -> str:
        """An expression that gives True or False."""
        match node:
            case m.Compare():
                return self._compare(node)
            case m.In(subject, values):
                listed = map(number, values) if self.plan.is_numeric(subject) else values
                return f"{self.expr(subject)} in {self.bind(frozenset(listed))}"
            case m.Missing(subject):
                return f"(t := {self.expr(subject)}) " + ("!= t" if self.plan.is_numeric(subject) else "is None")
            case m.Not(part):
                return f"not {self.test(part)}"
            case m.And(parts):
                return f"({' and '.join(map(self.test, parts)) or True})"
            case m.Or(parts):
                return f"({' or '.join(map(self.test, parts)) or False})"
            case m.AtLeast(count, parts):
                return f"{_chain('0', [f'+ (1 if {self.test(part)} else 0)' for part in parts])} >= {int(count)}"
            case m.Atom(relation, args):
                facts = self.plan.facts[relation]
                if "date" in map(self.plan.kind, args):
                    numeric = list(map(self.plan.is_numeric, args))
                    facts = frozenset(tuple(number(x) if n else x for x, n in zip(row, numeric)) for row in facts)
                return f"({', '.join(map(self.expr, args))},) in {self.bind(facts)}"
            case _:
                assert_never(node)

    def _compare(self, node: m.Compare) -> str:
        left, op, right = self.expr(node.left), node.op, self.expr(node.right)
        if isinstance(node.right, m.Const) and self.is_whole(node.left) and op not in ("=", "!="):
            right = repr((ceil if op in ("<", ">=") else floor)(number(node.right.value)))  # Like types compare faster.
        numeric = self.plan.is_numeric(node.left)
        gaps = [text for side, text in ((node.left, left), (node.right, right)) if self.plan.may_be_missing(side)]
        if op == "!=" and gaps and numeric:
            return f"({left} < {right} or {left} > {right})"
        text = f"{left} {'==' if op == '=' else op} {right}"
        # NaN fails by itself. None does not: it equals another None, and differs from everything else.
        if numeric or len(gaps) < (2 if op == "=" else 1):
            return text
        return f"({' and '.join([text, *(f'{gap} is not None' for gap in gaps)])})"

    def is_whole(self, node: m.Expr) -> bool:
        """Whether it is held as an int."""
        attribute = self.plan.inputs.get(node.name) if isinstance(node, m.Name) else None
        return attribute is not None and attribute.type in ("integer", "date")

    def score(self, step: Sum) -> None:
        """Set a score's variable."""
        total = self.variables[step.name]
        self.sum(step.lines, total)
        if step.scale != 1:
            self.write(f"{total} = ({total} * {step.scale!r} + {ROUNDER!r} - {ROUNDER!r}) / {step.scale!r}")

    def sum(self, every: Iterable[m.Line], total: str) -> None:
        """Set the variable `total` to what these lines add up to."""
        every = list(every)
        # Whole numbers add up exactly, so the leading lines of those may be grouped by attribute and looked up.
        tabled = list(takewhile(self._is_tabled, every))
        if len(tabled) < FEWEST_TABLED:
            tabled = []
        by_attribute: dict[Any, list[m.Line]] = {}
        for line in tabled:
            by_attribute.setdefault(line.when and subject(line.when), []).append(line)
        first, *rest = [self._points(self.plan.inputs[name], lines) for name, lines in by_attribute.items()] or ["0.0"]
        self.write(f"{total} = {_chain(first, [f'+ {each}' for each in rest])}")
        for constant, run in groupby(every[len(tabled) :], is_constant):
            lines = list(run)
            trees = tuple(m.Rule(None, line.points) for line in lines if isinstance(line.points, m.Block))
            if constant and _too_large(trees):
                self.write(f"{total} = {self._follow(Forest(self.plan, lines), total)}")
            else:
                for line in lines:
                    self._add(line, total)

    def _add(self, line: m.Line, total: str) -> None:
        """Add one line to the variable `total`."""
        if isinstance(line.points, m.Block):
            self._first((m.Rule(line.when, line.points),), lambda points: f"{total} += {number(points)!r}")
            return
        points = self.expr(line.points)
        tests = [self.test(line.when)] if line.when else []
        if self.plan.may_be_missing(line.points):
            tests.append(f"(t := {points}) == t")
            points = "t"
        self.write((f"if {' and '.join(tests)}: " if tests else "") + f"{total} += {points}")

    def _is_tabled(self, line: m.Line) -> bool:
        """Whether it gives whole points by a test of one attribute."""
        points = number(line.points.value) if isinstance(line.points, m.Const) else nan
        tests_one_input = line.when is not None and subject(line.when) in self.plan.inputs
        return tests_one_input and points.is_integer() and abs(points) < LARGEST_TABLED

    def _points(self, attribute: m.Attribute, lines: list[m.Line]) -> str:
        """What such lines of one attribute add up to: one look-up, or a search among its thresholds."""
        cells, value = partitions({attribute.name: attribute}, lines)[attribute.name], self.variables[attribute.name]
        masks = [
            (cells.mask(x.when), number(x.points.value)) for x in lines if x.when and isinstance(x.points, m.Const)
        ]
        *points, gap = (sum((each for mask, each in masks if mask >> cell & 1), 0.0) for cell in range(cells.size))
        if cells.ranged:

            def search(steps: list[int], otherwise: float) -> str:
                """`steps` are the cells that the next cell differs from."""
                if not steps:
                    return repr(otherwise)
                half = len(steps) // 2
                cell = steps[half]
                test = m.Compare(m.Name(attribute.name), "<=" if cell % 2 else "<", m.Const(cells.cuts[cell // 2]))
                below, above = search(steps[:half], points[cell]), search(steps[half + 1 :], otherwise)
                return f"({below} if {self.test(test)} else {above})"

            found = search([i for i in range(len(points) - 1) if points[i] != points[i + 1]], points[-1])
        elif self.plan.is_numeric(m.Name(attribute.name)):
            found = f"{self.bind(dict(zip(map(number, cells.cuts), points)))}.get({value}, 0.0)"
        else:
            table = self.bind({**dict(zip(cells.cuts, points)), None: gap})
            is_closed = attribute.values and not attribute.open
            return f"{table}[{value}]" if is_closed else f"{table}.get({value}, {points[-1]!r})"
        return f"({found} if {value} == {value} else {gap!r})" if attribute.optional else found

    def outcome(self, step: Choice, leaf: str) -> None:
        """Set a decision's variable from the variable `leaf`."""
        numeric = self.plan.is_numeric(m.Name(step.name))
        outcomes = [*(number(x.outcome) if numeric else x.outcome for x in step.leaves), nan if numeric else None]
        self.write(f"{self.variables[step.name]} = {self.bind(outcomes)}[{leaf}]")

    def choice(self, step: Choice, leaf: str) -> None:
        """Set the variable `leaf` to the position of the leaf that fires, or to -1."""
        if step.among:
            self.write(f"{leaf} = {self.variables[step.among]}[0] if {self.variables[step.among]} else -1")
        elif masks := self._worthwhile_sieve(step):
            self._sift(step, masks, leaf)
        elif step.policy != "first":
            self.write("found = []")
            self._candidates(step.rules, 0)
            self.write(f"{leaf} = {self.bind(_picker(step))}(found) if found else -1")
        elif _too_large(step.rules):
            self.write(f"{leaf} = int({self._follow(Forest(self.plan, [m.Line(m.Block(step.rules))], -1.0), '0.0')})")
        else:
            last = step.rules[-1]
            if last.when is not None or isinstance(last.then, m.Block):  # Only then may no rule match.
                self.write(f"{leaf} = -1")
            self._first(step.rules, lambda position: f"{leaf} = {position}")

    def matches(self, step: Matches) -> None:
        """Set a variable to the positions of the candidates."""
        self.write("found = []")
        self._candidates(step.rules, 0)
        self.write(f"{self.variables[step.name]} = tuple(found)")

    def _worthwhile_sieve(self, step: Choice) -> Sieve | None:
        """The decision as bit masks, if looking them up is less work than trying its rules in turn."""
        tried = effort(step.rules) if step.policy == "first" else len(step.leaves)
        masks = sieve(self.plan, step) if tried > LOOKUP_EFFORT * max(FEWEST_LOOKUPS, len(step.needs)) else None
        if masks and sum(LOOKUP_EFFORT * len(page.lookups) + len(page.others) for page in masks.pages) < tried:
            return masks
        return None

    def _first(self, rules: m.Rules, end: Callable[[Any], str], depth: int = 0) -> None:
        """A loop that runs once, so that `break` leaves it from any depth and an unmatched block falls through."""
        if depth == 0:
            self.write("while True:")
            self._first(rules, end, 1)
            return self.write("break", 1)
        for rule in rules:
            if rule.when is not None:
                self.write(f"if {self.test(rule.when)}:", depth)
            inner = depth + (rule.when is not None)
            if isinstance(rule.then, m.Block) and rule.then.rules:
                self._first(rule.then.rules, end, inner)
            else:
                self.write("pass" if isinstance(rule.then, m.Block) else f"{end(rule.then)}; break", inner)

    def _candidates(self, rules: m.Rules, depth: int) -> None:
        """Append every candidate to `found`. A flag for each depth stands in for indentation."""
        if any(rule.when is None for rule in rules):
            self.write(f"n{depth} = len(found)")
        for rule in rules:
            test = f"g{depth} and " * (depth > 0) + (self.test(rule.when) if rule.when else f"len(found) == n{depth}")
            if isinstance(rule.then, m.Block):
                self.write(f"g{depth + 1} = {test}")
                self._candidates(rule.then.rules, depth + 1)
            else:
                self.write(f"if {test}: found.append({rule.then!r})")

    def _follow(self, forest: Forest, start: str) -> str:
        features = (self.expr(x) if isinstance(x, m.Expr) else self.test(x) for x in forest.features)
        return f"{self.bind(forest.add)}({start}, [{', '.join(features)}])"

    def _sift(self, step: Choice, masks: Sieve, leaf: str) -> None:
        """Set the variable `leaf` from a sieve's pages."""
        voting = step.policy == "vote"
        self.write("found = []" if voting else "while True:")
        for page in masks.pages:
            self._page(page, depth=int(not voting))
            if voting:
                self.write(f"found += [{self.bind(page.leaves)}[bit] for bit in {self.bind(highest_first)}(mask)]")
            else:
                self.write(f"if mask: {leaf} = {self.bind([-1, *page.leaves])}[mask.bit_length()]; break", 1)
        if voting:
            self.write(f"{leaf} = {self.bind(_picker(step))}(found) if found else {masks.default}")
        else:
            self.write(f"{leaf} = {masks.default}; break", 1)

    def _page(self, page: Page, depth: int) -> None:
        """Set the variable `mask` to the page's leaves that are candidates."""
        first, *rest = [*map(self._lookup, page.lookups)] or [self.bind((1 << len(page.leaves)) - 1)]
        self.write(f"mask = {_chain(first, [f'& {each}' for each in rest])}", depth)
        for test, users in page.others.items():
            self.write(f"if mask & {self.bind(users)} and not {self.test(test)}: mask &= {self.bind(~users)}", depth)

    def _lookup(self, lookup: Lookup) -> str:
        """The expression for the mask of the leaves that one name's value lets through."""
        name, value = m.Name(lookup.name), self.variables[lookup.name]
        attribute, keys = self.plan.inputs.get(lookup.name), lookup.keys
        *_, other, gap = masks = lookup.masks
        if not self.plan.is_numeric(name):
            closed = attribute.values if attribute and not attribute.open else ()
            table = self.bind(dict([*((each, other) for each in closed), *zip(keys, masks), (None, gap)]))
            return f"{table}[{value}]" if closed else f"{table}.get({value}, {self.bind(other)})"
        if attribute and self.is_whole(name):
            keys = [ceil(key) if abs(key) < EXACT_WHOLE else key for key in keys]
            low, high = map(int, limits(attribute))
            if high - low < FEW_VALUES:
                table = self.bind({each: masks[bisect_right(keys, each)] for each in range(low, high + 1)})
                return f"{table}.get({value}, {self.bind(gap)})"
        cell = f"bisect({self.bind(keys)}, {value})"
        if self.plan.may_be_missing(name):
            cell += f" if {value} == {value} else -1"
        return f"{self.bind(lookup.masks)}[{cell}]"


def unpacking(plan: LoweredRules) -> Source:
    """The start of a function of a `result` of this plan, which gives each of its names its value."""
    source = Source(plan)
    source.write(f"_, _, {''.join(v + ', ' for v in source.variables.values())}*_ = result._row")
    for name, step in plan.steps.items():
        if isinstance(step, Choice):
            source.outcome(step, source.variables[name])
    return source


def _too_large(rules: m.Rules) -> bool:
    size, depth = extent(rules, LARGEST)
    return size > LARGEST or depth > DEEPEST


def _chain(first: str, rest: Sequence[str]) -> str:
    """An operand followed by operators with theirs, applied from left to right, in parts that Python can compile."""
    parts = [" ".join(rest[start : start + CHAIN]) for start in range(0, len(rest), CHAIN)]
    if len(parts) < 2:
        return f"({' '.join([first, *parts])})"
    # Each part loads `t` before any chain inside it can set `t` again.
    steps = (f"(t := {start} {part})" for start, part in zip([first, *"t" * len(parts)], parts))
    return f"({', '.join(steps)})[-1]"


def _picker(step: Choice) -> Callable[[list[int]], int]:
    """The function that picks the leaf that fires from one or more candidates, given in order."""
    confidences = [leaf.confidence or 0.0 for leaf in step.leaves]
    strongest = partial(max, key=confidences.__getitem__)
    if step.policy == "best":
        return strongest
    outcomes, votes = [leaf.outcome for leaf in step.leaves], step.votes

    def vote(found: list[int]) -> int:
        totals: dict[m.Value, float] = {}
        for leaf in found:
            totals[outcomes[leaf]] = totals.get(outcomes[leaf], 0.0) + votes[leaf]
        winner = max(totals, key=totals.__getitem__)
        return strongest([leaf for leaf in found if outcomes[leaf] == winner])

    return vote
