"""From lowered rules to formulas: what each score, decision and condition comes to, for some inputs.

A new kind of expression is a case in `Encoding.value`, a new policy one in `Encoding._fired`, and a new kind of step
one in `Encoding.__init__`. A new function goes in `functions`.
"""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from fractions import Fraction
from statistics import median_low
from typing import NamedTuple, assert_never

from rulewright.engine.changes.grids import exact
from rulewright.engine.lowering.lower import Choice, Formula, LoweredRules, Matches, Step, Sum, lower_tests
from rulewright.engine.lowering.plan import Fault, nodes_of
from rulewright.engine.lowering.score_errors import ORDINARY
from rulewright.engine.snapshot import Snapshot
from rulewright.engine.solver import arithmetic, overflow, values
from rulewright.engine.solver.arithmetic import MISSING, Ordering, Quantity
from rulewright.engine.solver.formulas import ZERO, Formulas, NearTie, Truth
from rulewright.engine.solver.functions import RISING, call
from rulewright.engine.solver.inputs import Input, is_free_text, numbered
from rulewright.engine.solver.tabulated import samples
from rulewright.engine.solver.values import Items, Slot, Value, single
from rulewright.errors import LimitError
from rulewright.grammar import model as m
from rulewright.grammar.tolerances import ROUNDING, is_written
from rulewright.grammar.walk import names, walk

MAX_FACTS = 1000  # of one relation that are spelt out. Whether values are among the rest is unknown.
MAX_CHAIN = 100  # scores, `let`s and decisions that each read the one before
MAX_SIZE = 2_000_000  # parts of a score, with the scores that it reads written out in it, as z3 writes them
NOTHING = Quantity.constant(ZERO)


class Job(NamedTuple):
    """Rules in exact form, and the conditions on their names that will be asked about.

    `samples` are the texts for which functions of free text are worked out.
    """

    rules: LoweredRules
    tests: tuple[m.Condition, ...]
    samples: tuple[str, ...]

    @staticmethod
    def of(snapshot: Snapshot, conditions: Sequence[m.Condition], wanted: Iterable[str] = ()) -> Job:
        rules = snapshot.layout(tuple(dict.fromkeys([*wanted, *names(*conditions)]))).exact
        _check_size(rules)
        lenient, tests = lower_tests(rules, conditions, snapshot.extension)
        has_text = any(map(is_free_text, rules.inputs.values()))
        texts = samples([*snapshot.rulebook.statements, *conditions]) if has_text else ()
        return Job(replace(lenient, inputs=rules.inputs), tests, texts)


def _check_size(rules: LoweredRules) -> None:
    """Refuse very long chains, and scores that multiply when written out inside each other."""
    depths: dict[str, int] = {}
    sizes: dict[str, int] = {}
    for name, step in rules.steps.items():
        nodes = list(walk(*nodes_of(step)))
        read = [node.name for node in nodes if isinstance(node, m.Name)]
        depths[name] = 1 + max((depths.get(each, 0) for each in read), default=0)
        if isinstance(step, Sum | Formula):
            sizes[name] = len(nodes) + sum(sizes.get(each, 0) for each in read)
        if depths[name] > MAX_CHAIN:
            raise LimitError(f'"{name}" ends a chain of over {MAX_CHAIN} scores and decisions, the solver\'s limit.')
        if sizes.get(name, 0) > MAX_SIZE:
            raise LimitError(f'Written out, the score "{name}" has over {MAX_SIZE:,} parts, the solver\'s limit.')


@dataclass(frozen=True)
class EncodedDecision:
    """For each leaf: its outcome, and where the tests on its path pass, where it is a candidate and where it decides.

    `covered` is where some leaf decides. Where a fault voids the decision, no leaf fires.
    """

    outcomes: list[m.Value]
    own_tests: list[Truth]
    candidates: list[Truth]
    fired: list[Truth]
    covered: Truth


class Encoding:
    """The formulas of one job."""

    def __init__(self, f: Formulas, job: Job, inputs: Mapping[str, Input]) -> None:
        self.f, self.rules = f, job.rules
        self._magnitudes = overflow.Magnitudes(job.rules, inputs)
        self.values: dict[str, Value] = {}
        for name, attribute in job.rules.inputs.items():
            inputs[name].sample(f, attribute, job.samples)
            self.values[name] = inputs[name].as_declared(f, attribute)
        self.decisions: dict[str, EncodedDecision] = {}  # by the name of the step that chooses
        self.orderings: dict[object, Ordering] = {}  # each comparison of computed sides, by what is compared
        self.rising: dict[m.Call, tuple[Quantity, Quantity]] = {}  # the argument and value of what never falls
        self._truths: dict[m.Condition, Truth] = {}
        for name, step in job.rules.steps.items():
            self.values[name] = self._step(step)
        self.faults = {fault: self._fault(fault) for fault in job.rules.faults}
        if self.faults:
            self._void()
        self.tests = [self.truth(test) for test in job.tests]

    def _step(self, step: Step) -> Value:
        match step:
            case Sum():
                return self._score(step)
            case Choice():
                return self._decision(step)
            case Matches():
                return self._matches(step)
            case Formula():
                return self.value(step.value)
            case _:
                assert_never(step)

    def _fault(self, fault: Fault) -> Truth:
        f, subject = self.f, self.values[fault.subject]
        slots = subject.slots if isinstance(subject, Items) else (Slot(True, single(subject)),)
        if fault.kind == "overlap":
            return f.at_least(2, (slot.there for slot in slots))
        return f.any(f.all([there, item.present, f.compare(item.bottom, "=", ZERO)]) for there, item in slots)

    @property
    def is_sound(self) -> Truth:
        """Where there is no fault."""
        return self.f.negate(self.f.any(self.faults.values()))

    def voided(self, read: Iterable[str], but_by: str | None = None) -> Truth:
        """Where a fault, other than one decision's, leaves any of these names without a value."""
        read = set(read)
        return self.f.any(at for fault, at in self.faults.items() if fault.voids & read and fault.decision != but_by)

    def _void(self) -> None:
        """Take away what faults void. All that reads a void step is void too, so this can wait until the end."""
        f = self.f
        for name in self.rules.steps:
            self.values[name] = values.only_where(f, self.values[name], f.negate(self.voided([name])))
        owners = {answer.fired: name for name, answer in self.rules.answers.items()}
        for name, encoded in self.decisions.items():
            decides = f.negate(self.voided([name]))
            is_reached = f.negate(self.voided([name], but_by=owners.get(name, name)))
            self.decisions[name] = replace(
                encoded,
                own_tests=[f.all([is_reached, each]) for each in encoded.own_tests],
                candidates=[f.all([is_reached, each]) for each in encoded.candidates],
                fired=[f.all([decides, each]) for each in encoded.fired],
            )
        self._truths.clear()

    def truth(self, node: m.Condition | None) -> Truth:
        """Where a lowered condition holds."""
        if node is None:
            return True
        if node not in self._truths:
            self._truths[node] = self._encode(node)
        return self._truths[node]

    def _encode(self, node: m.Condition) -> Truth:
        f = self.f
        match node:
            case m.Compare(left, op, right):
                return self._compare(self.quantity(left), op, self.quantity(right), key=(left, right))
            case m.In(subject, values):
                return f.any(self.truth(m.Compare(subject, "=", m.Const(value))) for value in values)
            case m.Missing(subject):
                return f.negate(self.value(subject).present)
            case m.Not(part):
                return f.negate(self.truth(part))
            case m.And(parts):
                return f.all(map(self.truth, parts))
            case m.Or(parts):
                return f.any(map(self.truth, parts))
            case m.AtLeast(count, parts):
                return f.at_least(count, map(self.truth, parts))
            case m.Atom():
                return self._atom(node)
            case _:
                assert_never(node)

    def _compare(self, left: Quantity, op: str, right: Quantity, key: object) -> Truth:
        f = self.f
        if not (left.computed or right.computed):
            return f.all([left.present, right.present, f.compare(left.top, op, right.top)])
        if key not in self.orderings:
            self.orderings[key] = arithmetic.order(f, left, right)
        return f.all([left.present, right.present, self.orderings[key].passes(f, op)])

    def _atom(self, atom: m.Atom) -> Truth:
        f, facts = self.f, self.rules.facts[atom.relation]
        arguments = [self.quantity(each) for each in atom.args]
        matching = list(facts)
        for column, argument in enumerate(arguments):
            if not isinstance(argument.top, str) and not argument.computed:
                matching = [fact for fact in matching if numbered(f, fact[column]) == argument.top]
        cases = [
            f.all(self.truth(m.Compare(arg, "=", m.Const(value))) for arg, value in zip(atom.args, fact))
            for fact in sorted(matching)[:MAX_FACTS]
        ]
        if len(matching) > MAX_FACTS:
            present = f.all(each.present for each in arguments)
            cases.append(arithmetic.near_tie(f, (facts, *arguments), NearTie(possible=present, likely=False)))
        return f.any(cases)

    def quantity(self, node: m.Expr) -> Quantity:
        return single(self.value(node))

    def value(self, node: m.Expr) -> Value:
        """The value of a lowered expression."""
        f = self.f
        match node:
            case m.Const(value):
                return Quantity.constant(numbered(f, value))
            case m.Name(name):
                return self.values[name]
            case m.Arith():
                return self._sum(node) if node.ops[0] in "+-" else self._product(node)
            case m.If(when, then, otherwise):
                return values.choose(f, self.truth(when), self.value(then), self.value(otherwise))
            case m.Call(function, args):
                arguments = [self.value(each) for each in args]
                found = call(f, function, arguments, self.rules.kind(node))
                if function in ("exp", "power"):
                    found = overflow.as_double(f, single(found), self._magnitudes.of(node))
                if function in RISING and all(isinstance(each, m.Const) for each in args[1:]):
                    self.rising[node] = single(arguments[0]), single(found)
                return found
            case m.Var() | m.Aggregate():
                raise TypeError(f"Only a relation's rule may hold {node!r}.")
            case _:
                assert_never(node)

    def _sum(self, node: m.Arith) -> Quantity:
        signed = zip("+" + node.ops, map(self.quantity, node.operands))
        parts = [arithmetic.negative(self.f, each) if op == "-" else each for op, each in signed]
        return overflow.sum_as_double(self.f, arithmetic.add(self.f, parts), self._magnitudes.of(node))

    def _product(self, node: m.Arith) -> Quantity:
        first, *factors = node.operands
        product, magnitude = self.quantity(first), self._magnitudes.of(first)
        for op, factor in zip(node.ops, factors):
            operation = arithmetic.multiply if op == "*" else arithmetic.divide
            magnitude = magnitude.combined(op, self._magnitudes.of(factor))
            product = overflow.as_double(self.f, operation(self.f, product, self.quantity(factor)), magnitude)
        return product

    def _score(self, step: Sum) -> Quantity:
        total = arithmetic.add(self.f, [self._line(line) for line in step.lines])
        allowance = self.f.multiply(shared_tolerance(step.lines) / arithmetic.TOLERANCE, total.bottom)
        # Leaves with more digits than anyone writes come from a library, whose sum the engine gives to the last bit.
        trees = (line.points for line in step.lines if isinstance(line.points, m.Block))
        leaves = (float(points) for tree in trees for points in _constants(tree))
        is_library = not all(map(is_written, leaves))
        total = replace(total, size=self.f.add([total.size, allowance]), binary=total.binary or is_library)
        return overflow.sum_as_double(self.f, total, self._magnitudes.of(m.Name(step.name)))

    def _line(self, line: m.Line) -> Quantity:
        points = self._tree(line.points.rules) if isinstance(line.points, m.Block) else self.quantity(line.points)
        counts = self.f.all([self.truth(line.when), points.present])
        return replace(arithmetic.choose(self.f, counts, replace(points, present=True), NOTHING), addends=())

    def _tree(self, block: m.Rules, otherwise: Quantity = NOTHING) -> Quantity:
        """The points of the first leaf whose whole path holds."""
        for rule in reversed(block):
            if (test := self.truth(rule.when)) is False:
                continue
            if isinstance(rule.then, m.Block):
                points = self._tree(rule.then.rules, otherwise)
            else:
                points = Quantity.constant(exact(rule.then))
            otherwise = points if test is True else arithmetic.choose(self.f, test, points, otherwise)
        return otherwise

    def _decision(self, step: Choice) -> Quantity:
        f = self.f
        own_tests, (candidates, covered) = self._own_tests(step.rules), self._candidates(step.rules)
        outcomes = [leaf.outcome for leaf in step.leaves]
        encoded = EncodedDecision(outcomes, own_tests, candidates, self._fired(step, candidates), covered)
        self.decisions[step.name] = encoded
        giving: dict[m.Value, list[Truth]] = defaultdict(list)
        for outcome, fired in zip(outcomes, encoded.fired):
            giving[outcome].append(fired)
        value = MISSING
        for outcome, cases in giving.items():
            value = arithmetic.choose(f, f.any(cases), Quantity.constant(numbered(f, outcome)), value)
        return replace(value, present=encoded.covered)

    def _matches(self, step: Matches) -> Items:
        own_tests, (candidates, covered) = self._own_tests(step.rules), self._candidates(step.rules)
        self.decisions[step.name] = EncodedDecision([], own_tests, candidates, candidates, covered)
        return Items.of(self.f, [Slot(holds, Quantity.constant(Fraction(i))) for i, holds in enumerate(candidates)])

    def _own_tests(self, block: m.Rules, above: tuple[Truth, ...] = ()) -> list[Truth]:
        found = []
        for rule in block:
            tests = (*above, self.truth(rule.when))
            found += self._own_tests(rule.then.rules, tests) if isinstance(rule.then, m.Block) else [self.f.all(tests)]
        return found

    def _candidates(self, block: m.Rules, above: tuple[Truth, ...] = ()) -> tuple[list[Truth], Truth]:
        """Where each leaf's whole path holds, and where the block has a candidate once it is reached.

        An `otherwise` holds where no earlier rule of its block has one.
        """
        f = self.f
        found: list[Truth] = []
        taken: list[Truth] = []
        for rule in block:
            test = self.truth(rule.when) if rule.when else f.negate(f.any(taken))
            if isinstance(rule.then, m.Block):
                inner, covered = self._candidates(rule.then.rules, (*above, test))
            else:
                inner, covered = [f.all([*above, test])], True
            found += inner
            taken.append(f.all([test, covered]) if rule.when else covered)
        return found, f.any(taken)

    def _fired(self, step: Choice, candidates: list[Truth]) -> list[Truth]:
        """Where each leaf decides."""
        f = self.f
        order = list(range(len(candidates)))
        match step.policy:
            case "first":
                return self._first_matches(step.rules, reached=True)[0]
            case "best":
                order.sort(key=lambda i: -(step.leaves[i].confidence or 0))
            case "vote":
                candidates = self._winning_votes(step, candidates)
            case "collect" | "unique":
                raise TypeError(f"Lowering leaves no choice by {step.policy}.")
            case _:
                assert_never(step.policy)
        fired = list(candidates)
        taken: Truth = False
        for i in order:
            fired[i] = f.all([candidates[i], f.negate(taken)])
            taken = f.link(f.any([taken, candidates[i]]))
        return fired

    def _first_matches(self, block: m.Rules, reached: Truth) -> tuple[list[Truth], Truth]:
        """Where each leaf is the first to hold, and where the block takes a record. A leaf reads only its path."""
        f = self.f
        fired: list[Truth] = []
        taken: Truth = False
        for rule in block:
            test = self.truth(rule.when)
            entered = f.all([reached, f.negate(taken), test])
            if isinstance(rule.then, m.Block):
                inner, covered = self._first_matches(rule.then.rules, entered)
            else:
                inner, covered = [entered], True
            fired += inner
            takes = f.all([test, covered])
            taken = takes if taken is False else f.link(f.any([taken, takes]))
        return fired, taken

    def _winning_votes(self, step: Choice, candidates: list[Truth]) -> list[Truth]:
        """Where each leaf is a candidate whose outcome has the most votes. The first of those breaks a tie."""
        f = self.f
        votes: dict[m.Value, list[Quantity]] = defaultdict(list)
        for leaf, holds, vote in zip(step.leaves, candidates, step.votes):
            votes[leaf.outcome].append(arithmetic.choose(f, holds, Quantity.constant(exact(vote)), NOTHING))
        totals = [(outcome, replace(arithmetic.add(f, cast), binary=True)) for outcome, cast in votes.items()]
        leads: dict[m.Value, list[Truth]] = defaultdict(list)
        for i, (one, first) in enumerate(totals):
            for two, second in totals[:i]:
                leads[one].append(self._compare(first, ">=", second, key=(step.name, one, two)))
                leads[two].append(self._compare(first, "<=", second, key=(step.name, one, two)))
        return [f.all([holds, *leads[leaf.outcome]]) for leaf, holds in zip(step.leaves, candidates)]


def shared_tolerance(lines: Sequence[m.Line]) -> Fraction:
    """The most that the engine adds to a score's tolerance in every record, for its lines of ordinary size."""
    if all(isinstance(line.points, m.Const | m.Block) for line in lines):
        return ZERO
    largest = [max(map(abs, _constants(line.points)), default=ZERO) for line in lines]
    usual = median_low([points for points in largest if points] or [ZERO])
    return 2 * len(lines) ** 2 * ORDINARY * usual * Fraction(ROUNDING)


def _constants(points: m.Expr | m.Block) -> list[Fraction]:
    if isinstance(points, m.Block):
        rules = (node for node in walk(points) if isinstance(node, m.Rule))
        return [exact(rule.then) for rule in rules if not isinstance(rule.then, m.Block)]
    return [exact(points.value)] if isinstance(points, m.Const) else []
