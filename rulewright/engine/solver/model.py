"""The variables that one or more plans share, and the constants that cut them into cells.

Equal tables and equal sums become one variable, within a plan and across plans, so that `x > 0 and not x > 0` and
two copies of one decision are settled at a glance.
"""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import replace
from typing import Any, NamedTuple, TypeVar

from rulewright.engine.lowering import lower as p
from rulewright.engine.snapshot import Snapshot
from rulewright.engine.solver.variables import (
    NO,
    YES,
    Box,
    Input,
    Rows,
    Sum,
    Table,
    Term,
    Variable,
    literal,
)
from rulewright.errors import LimitError
from rulewright.grammar import model as m
from rulewright.grammar.operators import MIRRORED
from rulewright.grammar.partition import Partition
from rulewright.grammar.walk import names, walk

MAX_FACTS = 300  # A test on a larger relation is reasoned about for this many facts, and only run for the rest.
MAX_CHAIN, MAX_SIZE = 100, 2_000_000
ANY = m.Name("")  # the subject of a test whose mask is wanted

V = TypeVar("V")


class Job(NamedTuple):
    """A plan, and the conditions on its names that will be asked about."""

    plan: p.LoweredRules
    tests: tuple[m.Condition, ...]

    @staticmethod
    def of(snapshot: Snapshot, conditions: Sequence[m.Condition], wanted: Iterable[str] = ()) -> Job:
        plan = snapshot.layout(tuple(dict.fromkeys([*wanted, *names(*conditions)]))).plan
        _check_size(plan)
        lenient, tests = p.lower_tests(plan, conditions, snapshot.extension)
        return Job(replace(lenient, inputs=plan.inputs), tests)


def _check_size(plan: p.LoweredRules) -> None:
    """Refuse chains that would exhaust the stack, and scores that multiply when written out inside each other."""
    depths: dict[str, int] = {}
    sizes: dict[str, int] = {}
    for name, step in plan.steps.items():
        nodes = list(walk(*(step.lines if isinstance(step, p.Sum) else step.rules)))
        read = [node.name for node in nodes if isinstance(node, m.Name)]
        depths[name] = 1 + max((depths.get(each, 0) for each in read), default=0)
        if isinstance(step, p.Sum):
            sizes[name] = len(nodes) + sum(sizes.get(each, 0) for each in read)
        if depths[name] > MAX_CHAIN:
            raise LimitError(f'"{name}" ends a chain of over {MAX_CHAIN} scores and decisions, the solver\'s limit.')
        if sizes.get(name, 0) > MAX_SIZE:
            raise LimitError(f'Written out, the score "{name}" has over {MAX_SIZE:,} parts, the solver\'s limit.')


class Model:
    """The variables that some jobs share. `attributes` must admit every value that any job's inputs do."""

    def __init__(self, attributes: Mapping[str, m.Attribute], *jobs: Job) -> None:
        self.cuts: dict[m.Expr, dict[Any, None]] = defaultdict(dict)
        self._made: dict[object, Any] = {}
        compared: dict[m.Expr, None] = {}
        for plan, tests in jobs:
            nodes: list[m.Node] = list(tests)
            for step in plan.steps.values():
                nodes += step.lines if isinstance(step, p.Sum) else step.rules
                if isinstance(step, p.Choice):
                    self._cut(m.Name(step.name), (leaf.outcome for leaf in step.leaves))
            for node in walk(*nodes):
                if isinstance(node, m.Compare) and not (plan.is_numeric(node.left) or isinstance(node.right, m.Const)):
                    compared |= {node.left: None, node.right: None}
                else:
                    self._collect(node, plan)
        # Texts that are compared with each other must name the same values.
        listed = [v for name, each in attributes.items() if m.Name(name) in compared for v in each.values]
        shared = [v for v in (*listed, *(v for side in compared for v in self.cuts[side])) if isinstance(v, str)]
        for side in compared:
            self._cut(side, shared)
        self.inputs = {name: Input(a, Partition(a, self.cuts[m.Name(name)])) for name, a in attributes.items()}

    def _cut(self, subject: m.Expr, values: Iterable[Any]) -> None:
        self.cuts[subject] |= dict.fromkeys(values)

    def _collect(self, node: m.Node, plan: p.LoweredRules) -> None:
        match node:
            case m.Compare(subject, _, m.Const(value)):
                self._cut(subject, [value])
            case m.Compare(left, op, right):
                self._cut(self.difference(left, op, right)[0], [0])
            case m.In(subject, values):
                self._cut(subject, values)
            case m.Atom(_, args):
                for arg, values in zip(args, zip(*spelt_out(plan, node))):
                    self._cut(arg, values)
            case m.Arith():
                for divisor in divisors(node):
                    self._cut(divisor, [0])

    def difference(self, left: m.Expr, op: m.Operator, right: m.Expr) -> tuple[m.Expr, m.Operator]:
        """A comparison as a sum against zero, which is exact in doubles. It is turned round if it is known that way."""
        turned = m.Arith((right, left), "-")
        return (turned, MIRRORED[op]) if turned in self.cuts else (m.Arith((left, right), "-"), op)

    def once(self, key: object, make: Callable[[], V]) -> V:
        if (made := self._made.get(key)) is None:
            made = self._made[key] = make()
        return made

    def table(self, boxes: Sequence[Box | None], cells: Sequence[int]) -> Table:
        """The variable that is in `cells[i]` where box i is the first to hold, and in the last cell where none does."""
        rows = self.once(tuple(map(fingerprint, boxes)), lambda: Rows([*boxes, {}]))
        return self.once((rows, tuple(cells)), lambda: Table(rows, cells))

    def sum(self, term: Term, cuts: Iterable[Any]) -> Sum:
        ordered = tuple(sorted(cuts))
        return self.once((Sum, term, ordered), lambda: Sum(term, Partition(m.Attribute("", "number"), ordered)))

    def either(self, boxes: Iterable[Box | None]) -> Box | None:
        """The box in which any of these holds."""
        left = [box for box in boxes if box is not None]
        if len(left) < 2 or not all(left):
            return min(left, key=len, default=None)
        return literal(self.table(left, [YES] * len(left) + [NO]), YES)

    def negate(self, box: Box | None) -> Box | None:
        if not box:
            return {} if box is None else None
        if len(box) > 1:
            return literal(self.table([box], [YES, NO]), NO)
        ((variable, mask),) = box.items()
        return literal(variable, ~mask)


def fingerprint(box: Box | None) -> object:
    return None if box is None else frozenset(box.items())


def spelt_out(plan: p.LoweredRules, atom: m.Atom) -> list[tuple[m.Value, ...]]:
    """The facts that become rows of a table: all of them, unless they are many and can be looked up instead."""
    facts = sorted(plan.facts[atom.relation])
    plain = all(isinstance(arg, m.Name) and arg.name in plan.inputs for arg in atom.args)
    return facts[:MAX_FACTS] if plain else facts


def passes(variable: Variable, partition: Partition, op: m.Operator, value: m.Value) -> Box | None:
    return literal(variable, partition.mask(m.Compare(ANY, op, m.Const(value))))


def divisors(node: m.Arith) -> list[m.Expr]:
    return [operand for op, operand in zip(node.ops, node.operands[1:]) if op == "/"]
