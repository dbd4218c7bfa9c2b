"""The cheapest plan for any rules: z3 is asked for ever cheaper ones, until it proves that there is none."""

from __future__ import annotations

from fractions import Fraction
from functools import partial
from time import monotonic

from rulewright.engine.changes.reachable import Reachable
from rulewright.engine.recommending.mentions import Mentions
from rulewright.engine.recommending.question import Answer, Question, margin
from rulewright.engine.solver.arithmetic import common_unit
from rulewright.engine.solver.encode import Encoding, Job
from rulewright.engine.solver.formulas import ZERO, Formulas, Real, Truth
from rulewright.engine.solver.inputs import Input, is_structured, numbered
from rulewright.engine.solver.prover import Prover
from rulewright.engine.solver.witness import Record, Unsettled

TURNS = 8  # One guess at the cost may take this share of the time left, so that a hard one does not take it all.
FINER = 10  # how many times closer than it must, the search comes to the cost of numbers that have no step
FAR_APART = 16  # Bounds on the cost that differ by this factor are halved in their exponents.


def by_z3(question: Question, job: Job, mentions: Mentions) -> Answer:
    """The best plan found by the deadline, and whether it is proven."""
    search = _Search(question, job, mentions)
    try:
        search.run()
    except Unsettled:
        return Answer(search.best, proven=False)
    return Answer(search.best, proven=True)


class _Search:
    def __init__(self, question: Question, job: Job, mentions: Mentions) -> None:
        self.question, self.f = question, Formulas()
        f, reach = self.f, question.reach
        moving = {name: each for name, each in reach.items() if each.moves}
        free = {name: Input(each.attribute, Input.free(f, each.attribute).value) for name, each in moving.items()}
        fixed = {name: Input.fixed(f, each.attribute, each.old) for name, each in reach.items()}
        own_texts = [text for each in moving.values() for text in (each.old, *each.listed) if isinstance(text, str)]
        encoding = Encoding(f, job._replace(samples=tuple(own_texts)), fixed | free)
        self.goals = [*encoding.tests, encoding.is_sound]
        self.goals += [is_within(f, free[name], each) for name, each in moving.items()]
        if question.max_changes is not None:
            changes = [f.negate(stays(f, free[name], each)) for name, each in moving.items()]
            self.goals.append(f.negate(f.at_least(question.max_changes + 1, changes)))
        self.cost = f.add(_cost(f, free[name], each) for name, each in moving.items())
        self.prover = Prover(f, free)
        self.pieces = {name: mentions.distinct(each) for name, each in moving.items()}
        self.cost_unit = common_unit([unit for each in moving.values() for unit in _cost_units(each)])
        self.best: Record | None = None
        self.best_cost, self._timeouts = ZERO, 0

    def run(self) -> None:
        """Leave the cheapest plan in `best`, or None if there is none. It raises `Unsettled` if that is not proven."""
        goals, at_most = self.goals, None
        while True:
            found = self.prover.find(goals, partial(self._accepts, at_most), self.question.deadline)
            if found is None:
                return
            self._keep(found)
            self._bisect()
            # The proof is that no plan is cheaper by more than the margin.
            at_most = self.best_cost - margin(self.best_cost)
            if self.cost_unit:
                at_most -= at_most % self.cost_unit
            goals = [*self.goals, self.f.compare(self.cost, "<=", at_most)]
            if at_most < 0:
                return

    def _bisect(self) -> None:
        """Close in on the least cost. Nothing here is taken as proof."""
        low = ZERO
        while monotonic() < self.question.deadline:
            close = margin(self.best_cost) / FINER
            next_cheaper = self.best_cost - (self.cost_unit or close)
            if next_cheaper < low or self._improves(next_cheaper) is False:
                return
            guess = _between(low, self.best_cost)
            if not self._improves(guess):
                low = guess
            if self._timeouts and self.best_cost - low < close:
                return

    def _improves(self, limit: Fraction) -> bool | None:
        """Whether a cheaper plan was found within a limit, or None if its turn ran out."""
        now = monotonic()
        turn = now + (self.question.deadline - now) / (TURNS + self._timeouts)
        if self.cost_unit:
            limit -= limit % self.cost_unit  # Between two costs that plans can have, z3 may search for ever.
        goals = [*self.goals, self.f.compare(self.cost, "<=", limit)]
        try:
            found = self.prover.search(goals, partial(self._accepts, self.best_cost), turn)
        except Unsettled:
            self._timeouts += 1
            return None
        return found is not None and self._keep(found)

    def _accepts(self, at_most: Fraction | None, cells: Record) -> bool:
        return self.question.accepts(self.question.record | cells, at_most)

    def _keep(self, cells: Record) -> bool:
        """Keep a plan if it is the cheapest yet, once each change is cut back as far as it alone can be."""
        question = self.question
        changed = question.record | cells
        for name in question.changes(changed):
            own_cost = question.reach[name].cost(changed[name]) or ZERO
            for piece in self.pieces[name]:
                if piece.cost >= own_cost or monotonic() > question.deadline:
                    break
                nearer = changed | {name: piece.value}
                if question.meets(nearer):
                    changed = nearer
                    break
        cost = question.cost(changed)
        if cost is None or (self.best is not None and cost >= self.best_cost):
            return False
        self.best, self.best_cost = changed, cost
        return True


def _cost_units(reachable: Reachable) -> list[Fraction | None]:
    """Numbers of which an attribute's cost is a sum of multiples. With no step, there are none."""
    units: list[Fraction | None] = [*reachable.listed.values()]
    if scale := reachable.scale:
        units += [scale.rate * scale.step, scale.rate * abs(scale.anchor - scale.home)] if scale.step else [None]
    return units


def _between(low: Fraction, high: Fraction) -> Fraction:
    """The next cost to try: the middle or, where they are far apart, about the geometric mean."""
    start = max(low, Fraction(1))
    if high > FAR_APART * start:
        return start * 2 ** (int(high / start).bit_length() // 2)
    return (low + high) / 2


def stays(f: Formulas, cell: Input, reachable: Reachable) -> Truth:
    """Where a cell holds its old value."""
    if reachable.old is None:
        return f.negate(cell.given)
    if is_structured(cell.attribute):
        old = Input.fixed(f, cell.attribute, reachable.old)
        pairs = [(cell.value, old.value), (cell.clock, old.clock), (cell.offset, old.offset)]
        pairs += [(item.value, old_item.value) for item, old_item in zip(cell.items, old.items)]
        return f.all([cell.given, *(f.compare(term, "=", wanted) for term, wanted in pairs)])
    return f.all([cell.given, f.compare(cell.value, "=", numbered(f, reachable.old))])


def is_within(f: Formulas, cell: Input, reachable: Reachable) -> Truth:
    """Where a cell holds a value that a plan may leave in it. This is only to be required, never negated."""
    ways = [f.among(cell.value, (numbered(f, value) for value in reachable.listed))]
    if scale := reachable.scale:
        tests = [f.compare(cell.value, ">=", scale.low), f.compare(cell.value, "<=", scale.high)]
        tests.append(f.negate(f.among(cell.value, sorted(scale.holes))))
        if scale.step and (scale.step != 1 or cell.attribute.type == "number"):
            on_a_step = f.add([scale.anchor, f.multiply(scale.step, f.whole_variable())])
            tests.append(f.compare(cell.value, "=", on_a_step))
        ways.append(f.all(tests))
    return f.any([stays(f, cell, reachable), f.all([cell.given, f.any(ways)])])


def _cost(f: Formulas, cell: Input, reachable: Reachable) -> Real:
    cost: Real = ZERO
    if scale := reachable.scale:
        cost = f.multiply(scale.rate, f.magnitude(f.subtract(cell.value, scale.home)))
    for price in dict.fromkeys(reachable.listed.values()):
        values = (numbered(f, value) for value, own in reachable.listed.items() if own == price)
        cost = f.choose(f.among(cell.value, values), price, cost)
    f.require(cost, f.compare(cost, ">=", ZERO))  # which z3 would otherwise find out case by case
    return cost
