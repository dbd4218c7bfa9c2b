"""From lowered rules to formulas: what each score, decision and condition comes to, for some inputs.

A new kind of expression is a case in `Encoding.quantity`, a new policy one in `Encoding._fired`, and a new kind of step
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
from rulewright.engine.lowering.lower import Choice, LoweredRules, Sum, lower_tests
from rulewright.engine.lowering.score_errors import ORDINARY, WRITTEN_DIGITS
from rulewright.engine.snapshot import Snapshot
from rulewright.engine.solver import arithmetic
from rulewright.engine.solver.arithmetic import MISSING, Ordering, Quantity
from rulewright.engine.solver.formulas import ZERO, Formulas, NearTie, Truth
from rulewright.engine.solver.functions import call
from rulewright.engine.solver.inputs import Input, numbered
from rulewright.errors import LimitError
from rulewright.grammar import model as m
from rulewright.grammar.decimals import ROUNDING
from rulewright.grammar.functions.table import BY_KEY
from rulewright.grammar.walk import names, walk

MAX_FACTS = 1000  # of one relation that are spelt out. Whether values are among the rest is unknown.
MAX_CHAIN, MAX_SIZE = 100, 2_000_000
NOTHING = Quantity.constant(ZERO)


class Job(NamedTuple):
    """Rules in exact form, and the conditions on their names that will be asked about."""

    rules: LoweredRules
    tests: tuple[m.Condition, ...]

    @staticmethod
    def of(snapshot: Snapshot, conditions: Sequence[m.Condition], wanted: Iterable[str] = ()) -> Job:
        rules = snapshot.layout(tuple(dict.fromkeys([*wanted, *names(*conditions)]))).exact
        for piece in rules.pieces([key for key, form in BY_KEY.items() if {form.gives, *form.takes} == {"number"}]):
            raise LimitError(f"The solver cannot reason about {piece}.")
        _check_size(rules)
        lenient, tests = lower_tests(rules, conditions, snapshot.extension)
        return Job(replace(lenient, inputs=rules.inputs), tests)


def nodes_of(step: Sum | Choice) -> tuple[m.Node, ...]:
    return step.lines if isinstance(step, Sum) else step.rules


def _check_size(rules: LoweredRules) -> None:
    """Refuse very long chains, and scores that multiply when written out inside each other."""
    depths: dict[str, int] = {}
    sizes: dict[str, int] = {}
    for name, step in rules.steps.items():
        nodes = list(walk(*nodes_of(step)))
        read = [node.name for node in nodes if isinstance(node, m.Name)]
        depths[name] = 1 + max((depths.get(each, 0) for each in read), default=0)
        if isinstance(step, Sum):
            sizes[name] = len(nodes) + sum(sizes.get(each, 0) for each in read)
        if depths[name] > MAX_CHAIN:
            raise LimitError(f'"{name}" ends a chain of over {MAX_CHAIN} scores and decisions, the solver\'s limit.')
        if sizes.get(name, 0) > MAX_SIZE:
            raise LimitError(f'Written out, the score "{name}" has over {MAX_SIZE:,} parts, the solver\'s limit.')


@dataclass(frozen=True)
class EncodedDecision:
    """For each leaf: its outcome, and where the tests on its path pass, where it is a candidate and where it decides.

    `covered` is where some leaf decides.
    """

    outcomes: list[m.Value]
    own_tests: list[Truth]
    candidates: list[Truth]
    fired: list[Truth]
    covered: Truth


class Encoding:
    """The formulas of one job. `given` has values for scores that are not to be worked out."""

    def __init__(
        self, f: Formulas, job: Job, inputs: Mapping[str, Input], given: Mapping[str, Quantity] | None = None
    ) -> None:
        self.f, self.rules = f, job.rules
        self.values = {name: inputs[name].quantity(f, each) for name, each in job.rules.inputs.items()}
        self.values |= given or {}
        self.decisions: dict[str, EncodedDecision] = {}
        self.orderings: dict[object, Ordering] = {}  # each comparison of computed sides, by what is compared
        self._truths: dict[m.Condition, Truth] = {}
        for name, step in job.rules.steps.items():
            if name in self.values:
                continue
            if isinstance(step, Sum):
                self.values[name] = self._score(step)
            elif isinstance(step, Choice):
                self.values[name] = self._decision(step)
            else:
                assert_never(step)
        self.tests = [self.truth(test) for test in job.tests]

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
                return f.negate(self.quantity(subject).present)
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
        for_equality = op in ("=", "!=")
        if (key := (key, for_equality)) not in self.orderings:
            self.orderings[key] = arithmetic.order(f, left, right, for_equality)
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
            cases.append(arithmetic.doubt(f, (facts, *arguments), NearTie(possible=present, likely=False)))
        return f.any(cases)

    def quantity(self, node: m.Expr) -> Quantity:
        """The value of a lowered expression."""
        f = self.f
        match node:
            case m.Const(value):
                return Quantity.constant(numbered(f, value))
            case m.Name(name):
                return self.values[name]
            case m.Arith(operands, ops) if ops[0] in "+-":
                signed = zip("+" + ops, map(self.quantity, operands))
                return arithmetic.add(f, [arithmetic.negative(f, each) if op == "-" else each for op, each in signed])
            case m.Arith(operands, ops):
                product, *factors = map(self.quantity, operands)
                for op, factor in zip(ops, factors):
                    product = (arithmetic.multiply if op == "*" else arithmetic.divide)(f, product, factor)
                return product
            case m.Call(function, arguments):
                return call(f, function, [self.quantity(each) for each in arguments])
            case m.Var() | m.Aggregate():
                raise TypeError(f"Only a relation's rule may hold {node!r}.")
            case _:
                assert_never(node)

    def _score(self, step: Sum) -> Quantity:
        lines = [self._line(line) for line in step.lines]
        total = arithmetic.add(self.f, lines)
        blur = self.f.multiply(shared_tolerance(step.lines) / arithmetic.TOLERANCE, total.bottom)
        trees = (line.points for line in step.lines if isinstance(line.points, m.Block))
        leaves = (float(points) for tree in trees for points in _constants(tree))
        is_library = any(float(f"{points:.{WRITTEN_DIGITS}g}") != points for points in leaves)
        return replace(total, size=self.f.add([total.size, blur]), binary=total.binary or is_library)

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
