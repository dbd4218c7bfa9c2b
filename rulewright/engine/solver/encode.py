"""From the engine's plan to the solver's variables and boxes."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Any, assert_never

from rulewright.engine.lowering import lower as p
from rulewright.engine.solver.model import ANY, Job, Model, divisors, passes, spelt_out
from rulewright.engine.solver.variables import (
    YES,
    Box,
    Input,
    Op,
    Opaque,
    Pick,
    Sum,
    Table,
    Term,
    Variable,
    When,
    both,
    literal,
)
from rulewright.grammar import build
from rulewright.grammar import model as m
from rulewright.grammar.partition import Partition


@dataclass
class Lowered:
    """A decision. `order` is the leaf of each row of `value`, whose cells are those of `partition`."""

    value: Table
    partition: Partition
    order: list[int]
    model: Model

    @cached_property
    def row(self) -> Table:
        """The variable whose cell is the row that decides. The last is for no match."""
        rows = self.value.rows
        return self.model.once((rows, None), lambda: Table(rows, [1 << i for i in range(len(rows.boxes))]))


class Scope:
    """One job's names in a model. `inputs` can put variables of its own in place of some of the model's."""

    def __init__(self, model: Model, job: Job, inputs: Mapping[str, Input] | None = None) -> None:
        self.model, self.plan, self.inputs = model, job.plan, {**model.inputs, **(inputs or {})}
        self.sums: dict[object, Sum] = {}
        self.decisions: dict[str, Lowered] = {}
        self._scores: dict[str, Term] = {}
        self._boxes: dict[m.Condition, Box | None] = {}
        for name, step in job.plan.steps.items():
            if isinstance(step, p.Sum):
                self._scores[name] = _added(map(self._line, step.lines))
            elif isinstance(step, p.Choice):
                self.decisions[name] = self._decision(step)
            else:
                assert_never(step)
        self.tests = [self.box(test) for test in job.tests]

    def box(self, node: m.Condition | None) -> Box | None:
        """Where a condition of the plan holds."""
        if node is None:
            return {}
        if node not in self._boxes:
            self._boxes[node] = self._lower(node)
        return self._boxes[node]

    def _lower(self, node: m.Condition) -> Box | None:
        model = self.model
        match node:
            case m.Compare(subject, _, m.Const()) | m.In(subject):
                variable, partition = self._variable(subject)
                test = m.In(ANY, node.values) if isinstance(node, m.In) else m.Compare(ANY, node.op, node.right)
                return both(self._present(subject), literal(variable, partition.mask(test)))
            case m.Compare(left, op, right) if self.plan.is_numeric(left):
                subject, op = model.difference(left, op, right)
                return self.box(m.Compare(subject, op, m.Const(0)))
            case m.Compare(left, op, right):
                same = self._same(left, right)
                return same if op == "=" else both(self._present(left), self._present(right), model.negate(same))
            case m.Missing(subject):
                return model.negate(self._present(subject))
            case m.Not(part):
                return model.negate(self.box(part))
            case m.And(parts):
                return both(*map(self.box, parts))
            case m.Or(parts) | m.AtLeast(1, parts):
                return model.either(map(self.box, parts))
            case m.AtLeast(count, parts):
                total = self.sums[node] = model.sum(_added(_when(self.box(part), 1.0) for part in parts), [count])
                return passes(total, total.partition, ">=", count)
            case m.Atom():
                return self._atom(node)
            case _:
                assert_never(node)

    def _atom(self, atom: m.Atom) -> Box | None:
        facts, listed = self.plan.facts[atom.relation], spelt_out(self.plan, atom)
        boxes = [both(*(self.box(m.In(arg, (value,))) for arg, value in zip(atom.args, fact))) for fact in listed]
        if len(listed) < len(facts):
            inputs = tuple(self.inputs[arg.name] for arg in atom.args if isinstance(arg, m.Name))
            boxes.append({self.model.once((inputs, facts), lambda: Opaque(inputs, facts.__contains__)): YES})
        return self.model.either(boxes)

    def _same(self, left: m.Expr, right: m.Expr) -> Box | None:
        """Where two texts, or two booleans, are equal."""
        (one, first), (two, second) = self._variable(left), self._variable(right)
        boxes = [both(passes(one, first, "=", value), passes(two, second, "=", value)) for value in first.cuts]
        if isinstance(one, Input) and isinstance(two, Input):
            equal = self.model.once(frozenset((one, two)), lambda: Opaque((one, two), lambda pair: pair[0] == pair[1]))
            unnamed = literal(one, 1 << len(first.cuts)), literal(two, 1 << len(second.cuts))
            boxes.append(both(*unnamed, {} if one is two else {equal: YES}))
        return self.model.either(boxes)

    def _variable(self, subject: m.Expr) -> tuple[Variable, Partition]:
        if isinstance(subject, m.Name) and subject.name in self.plan.inputs:
            return self.inputs[subject.name], self.inputs[subject.name].partition
        if isinstance(subject, m.Name) and subject.name in self.decisions:
            return self.decisions[subject.name].value, self.decisions[subject.name].partition
        if subject not in self.sums:
            self.sums[subject] = self.model.sum(self.term(subject), self.model.cuts[subject])
        return self.sums[subject], self.sums[subject].partition

    def _present(self, node: m.Expr) -> Box | None:
        """Where an expression is not missing."""
        if isinstance(node, m.Name) and node.name not in self._scores:
            variable, partition = self._variable(node)
            return literal(variable, partition.present)
        if not isinstance(node, m.Arith):
            return {}
        nonzero = [
            ({} if x.value else None) if isinstance(x, m.Const) else self.box(m.Compare(x, "!=", m.Const(0)))
            for x in divisors(node)
        ]
        return both(*map(self._present, node.operands), *nonzero)

    def term(self, node: m.Expr) -> Term:
        match node:
            case m.Const(value):
                return p.number(value)
            case m.Arith(operands, ops):
                return Op(tuple(map(self.term, operands)), ops)
            case m.Name(name) if name in self._scores:
                return self._scores[name]
            case m.Name():
                pass
            case m.Var() | m.Aggregate():
                raise TypeError(f"Only a relation's rule may hold {node!r}.")
            case _:
                assert_never(node)
        variable, partition = self._variable(node)
        if isinstance(variable, Input) and partition.ranged:
            return variable
        return Pick(variable, (*map(p.number, partition.cuts), 0.0, 0.0))

    def _line(self, line: m.Line) -> Term:
        if isinstance(line.points, m.Block):
            boxes, points = zip(*ends) if (ends := self.candidates(line.points.rules, exact=False)) else ((), ())
            table = self.model.table(boxes, [1 << i for i in range(len(boxes) + 1)])
            return _when(self.box(line.when), Pick(table, (*map(p.number, points), 0.0)))
        term = self.term(line.points)
        # A missing number is 0 here, so a multiple of one adds nothing even without a test.
        factors = term.operands if isinstance(term, Op) and term.ops == "*" else (term,)
        plain = all(isinstance(factor, float | Input) for factor in factors)
        return _when(both(self.box(line.when), {} if plain else self._present(line.points)), term)

    def candidates(self, block: m.Rules, exact: bool = True) -> list[tuple[Box | None, Any]]:
        """Where each leaf's whole path holds, with what it ends in.

        Unless `exact`, an `otherwise` may also hold where an earlier rule does, which is all one to a first match.
        """
        return self._candidates(block, exact)[0]

    def uncovered(self, block: m.Rules) -> Box | None:
        """Where a block has no candidate."""
        return self.model.negate(self.model.either(self._candidates(block, exact=False)[1]))

    def _candidates(self, block: m.Rules, exact: bool) -> tuple[list[tuple[Box | None, Any]], list[Box | None]]:
        """Also gives boxes that together cover where the block has a candidate."""
        ends: list[tuple[Box | None, Any]] = []
        taken: list[Box | None] = []
        for rule in block:
            if rule.when is not None:
                box = self.box(rule.when)
            elif len(taken) <= 3 and all(len(each or ()) <= 1 for each in taken):
                box = both(*map(self.model.negate, taken))
            else:
                box = self.model.negate(self.model.either(taken)) if exact else {}
            if isinstance(rule.then, m.Block):
                inner, covered = self._candidates(rule.then.rules, exact)
            else:
                inner, covered = [({}, rule.then)], [{}]
            ends += [(both(box, path), end) for path, end in inner]
            taken = [{}] if rule.when is None and {} in covered else taken + [both(box, each) for each in covered]
        return ends, taken

    def _decision(self, step: p.Choice) -> Lowered:
        boxes = [box for box, _ in self.candidates(step.rules, exact=step.policy != "first")]
        order = list(range(len(boxes)))
        if step.policy == "best":
            order.sort(key=lambda i: -(step.leaves[i].confidence or 0))
        elif step.policy == "vote":
            boxes = self._votes(step, boxes)
        values = tuple(dict.fromkeys(leaf.outcome for leaf in step.leaves))
        partition = Partition(m.Attribute(step.name, build.type_of(values[0]), values, optional=True))
        cells = [1 << partition.cell(step.leaves[i].outcome) for i in order]
        table = self.model.table([boxes[i] for i in order], [*cells, partition.missing])
        return Lowered(table, partition, order, self.model)

    def _votes(self, step: p.Choice, boxes: list[Box | None]) -> list[Box | None]:
        """Where each leaf is a candidate whose outcome has the most votes. The first of those breaks a tie."""
        votes: dict[m.Value, list[Term]] = defaultdict(list)
        for leaf, box in zip(step.leaves, boxes):
            votes[leaf.outcome].append(_when(box, float(leaf.confidence or 0)))
        totals = [(outcome, _added(terms)) for outcome, terms in votes.items()]
        ahead: dict[m.Value, Box | None] = {outcome: {} for outcome in votes}
        for i, (one, first) in enumerate(totals):
            for two, second in totals[:i]:
                lead = self.sums[step.name, one, two] = self.model.sum(Op((first, second), "-"), [0])
                ahead[one] = both(ahead[one], passes(lead, lead.partition, ">=", 0))
                ahead[two] = both(ahead[two], passes(lead, lead.partition, "<=", 0))
        return [both(box, ahead[leaf.outcome]) for leaf, box in zip(step.leaves, boxes)]


def _when(box: Box | None, term: Term) -> Term:
    return 0.0 if box is None else When(tuple(box.items()), term) if box else term


def _added(terms: Iterable[Term]) -> Term:
    listed = tuple(terms)
    return Op((0.0, *listed), "+" * len(listed)) if listed else 0.0
