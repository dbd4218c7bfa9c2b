"""Asks z3 for a record that makes some formulas true, and believes it only once the engine agrees."""

from __future__ import annotations

import math
from collections.abc import Callable, Iterable, Mapping, Sequence
from enum import Enum
from fractions import Fraction
from functools import cached_property, partial
from time import monotonic
from typing import Any

import z3

from rulewright.engine.solver.curves import tighten
from rulewright.engine.solver.formulas import Formulas, Term, Truth, spelt
from rulewright.engine.solver.inputs import Input, plain_value
from rulewright.engine.solver.witness import OutOfTime, Record, Unsettled

DECIMALS = (2, 8)  # the lengths to try for a record whose exact numbers did not survive being written as doubles
ALGEBRAIC_DIGITS = 20  # of a root, which is more than a double holds
TIGHTENINGS = 100  # of the lines round a curve, for one question. A handful mostly do.
LONGEST_WAIT = 2**31 - 1  # milliseconds


class Ties(Enum):
    """What is assumed of comparisons whose sides are unequal, but so close that the engine may take them as equal.

    Only `ANY` covers all that the engine can do, so only it proves that there is no record. The rest find records.
    """

    NONE = "the arithmetic is exact"
    AVOIDED = "no sides are that close"
    LIKELY = "the closest are ties"
    ANY = "each goes either way"


class Prover:
    """Answers questions about the records that some inputs make up.

    It has a z3 context of its own, so provers in different threads do not meet. One prover is for one thread.
    If it is `incremental`, z3 keeps all that it was told and has worked out. That helps where questions have much
    in common, and slows down small ones that have not.
    """

    def __init__(self, formulas: Formulas, inputs: Mapping[str, Input], incremental: bool = True) -> None:
        self.formulas, self.inputs, self.incremental = formulas, inputs, incremental

    @cached_property
    def _exact(self) -> _Session:
        return _Session(self.formulas, self.inputs, self.incremental, tolerant=False)

    @cached_property
    def _tolerant(self) -> _Session:
        """Apart from the other, because tolerances slow z3 down, and most questions never come to them."""
        return _Session(self.formulas, self.inputs, self.incremental, tolerant=True)

    @cached_property
    def _tolerant_from_scratch(self) -> _Session:
        return _Session(self.formulas, self.inputs, incremental=False, tolerant=True)

    def find(
        self, goals: Sequence[Truth], confirm: Callable[[Record], bool], deadline: float, parts: Iterable[Truth] = ()
    ) -> Record | None:
        """A record that meets all the goals, or None if it is proven that there is none.

        Args:
            goals: What must hold.
            confirm: The engine's own test of a record.
            deadline: When to give up, by `time.monotonic`.
            parts: Many small things that the goals imply, of which a proof is likely to need only a few.

        Raises:
            Unsettled: If there is neither a confirmed record nor a proof.
        """
        if False in goals:
            return None
        # Exact arithmetic is quickest, and settles nearly every question.
        record = self._exact.solve(goals, Ties.NONE, deadline, confirm)
        if record is None:
            if not self._exact.assumed_exactness() or self._core_refutes(list(parts), deadline):
                return None
        elif confirm(record) or (record := self._clear_of_ties(goals, confirm, deadline)) is not None:
            return record
        # What is left is to cover all that the engine may do at near ties.
        record = self._tolerant.solve(goals, Ties.ANY, deadline, confirm)
        if record is None or confirm(record):
            return record
        record = self._tolerant.solve(goals, Ties.LIKELY, deadline, confirm)
        if record is not None and confirm(record):
            return record
        raise Unsettled("it turns on the last digits of a number, or on something that cannot be reasoned about")

    def _core_refutes(self, parts: Sequence[Truth], deadline: float) -> bool:
        """Whether the few parts that cannot all hold in exact arithmetic cannot at near ties either."""
        if not parts or not self.incremental or self._exact.solve(parts, Ties.NONE, deadline) is not None:
            return False
        return self._tolerant_from_scratch.solve(self._exact.unsat_core(parts), Ties.ANY, deadline) is None

    def search(self, goals: Sequence[Truth], confirm: Callable[[Record], bool], deadline: float) -> Record | None:
        """As `find`, but quicker, and None proves nothing."""
        record = None if False in goals else self._exact.solve(goals, Ties.NONE, deadline, confirm)
        if record is None or confirm(record):
            return record
        return self._clear_of_ties(goals, confirm, deadline)

    def _clear_of_ties(
        self, goals: Sequence[Truth], confirm: Callable[[Record], bool], deadline: float
    ) -> Record | None:
        """A confirmed record in which no comparison is a near tie, if need be with numbers of few decimals."""
        f = self.formulas
        numbers = [each.value for each in self.inputs.values() if each.attribute.type == "number"]
        for decimals in (None, *DECIMALS):
            short = [f.is_whole(f.multiply(Fraction(10**decimals), each)) for each in numbers] if decimals else []
            record = self._tolerant.solve([*goals, *short], Ties.AVOIDED, deadline, confirm)
            if record is not None and confirm(record):
                return record
            if record is None and not decimals:
                break
        return None


class _Session:
    """One z3 solver, which is told only the definitions that its questions use."""

    def __init__(self, formulas: Formulas, inputs: Mapping[str, Input], incremental: bool, tolerant: bool) -> None:
        self.formulas, self.inputs, self.incremental, self.tolerant = formulas, inputs, incremental, tolerant
        self.context = z3.Context()
        # Python may collect this context's objects in another thread, while this one is solving.
        z3.Z3_enable_concurrent_dec_ref(self.context.ref())
        self.parser = z3.ParserContext(self.context)
        self.solver = z3.SimpleSolver(ctx=self.context)
        self.solver.set("ctrl_c", False)  # z3 would replace the process's signal handler, which is not thread-safe.
        self._defined: set[str] = set()  # to the parser
        self._asserted: set[str] = set()  # those whose facts the solver holds
        self._parsed: dict[str, z3.ExprRef] = {}
        self._modes = {ties: formulas.variable("Bool", ties) for ties in Ties}
        # A small question is not burdened with the inputs that it does not read, which keep a plain value.
        self._plain = {name: None if incremental else plain_value(each.attribute) for name, each in inputs.items()}
        always = [each for name, each in inputs.items() if self._plain[name] is None]
        self._assert([*self._modes.values(), *(term for each in always for term in (each.value, each.given))])
        self._always_asserted = frozenset(self._asserted)
        if not incremental:
            self.solver.push()

    def solve(
        self, goals: Sequence[Truth], ties: Ties, deadline: float, confirm: Callable[[Record], bool] | None = None
    ) -> Record | None:
        """z3's record, with each number as the nearest double, or None if there is none.

        While the engine does not `confirm` a record that is off some curve, z3 is told more of that and asked again.
        """
        record = self._solve(goals, ties, deadline)
        for _ in range(TIGHTENINGS):
            if record is None or confirm is None or not self._curves() or confirm(record) or not self._tighten():
                break
            record = self._solve(goals, ties, deadline)
        return record

    def _curves(self) -> list[str]:
        return [anchor for anchor in self.formulas.curves if anchor in self._asserted]

    def _tighten(self) -> bool:
        f, solved = self.formulas, partial(self._value, self.solver.model())
        points = {each: (solved(f.curves[each].exponent), solved(f.curves[each].height)) for each in self._curves()}
        tightened = [tighten(f, anchor, *point) for anchor, point in points.items()]
        return any(tightened)

    def _solve(self, goals: Iterable[Truth], ties: Ties, deadline: float) -> Record | None:
        # An incremental solver keeps every goal behind a switch, and assumes the switches of this question.
        switches = [self._modes[ties]]
        if self.incremental:
            switches += [self._switch(goal) for goal in goals if goal is not True]
            lines = (fact for anchor in self._curves() for fact in self.formulas.definitions[anchor].facts)
            self._assert(switches, [fact for fact in lines if fact not in self._asserted])
        else:
            self.solver.pop()
            self.solver.push()
            self._asserted = set(self._always_asserted)
            self._assert([], goals)
        # z3's C functions, since its Python wrappers take longer than a small question does.
        assumptions = (z3.Ast * len(switches))(*(self._expression(each).as_ast() for each in switches))
        if (seconds := deadline - monotonic()) <= 0:
            raise OutOfTime
        z3.Z3_update_param_value(self.context.ref(), "timeout", str(math.ceil(min(seconds * 1000, LONGEST_WAIT))))
        answer = z3.Z3_solver_check_assumptions(self.context.ref(), self.solver.solver, len(switches), assumptions)
        if answer == z3.Z3_L_FALSE:
            return None
        if answer == z3.Z3_L_TRUE:
            return self._record(self.solver.model())
        if monotonic() >= deadline:
            raise OutOfTime
        raise Unsettled("it turns on products or quotients that could not be solved")

    def assumed_exactness(self) -> bool:
        """Whether the last proof assumed that there are no near ties."""
        exact = self._expression(self._modes[Ties.NONE])
        return any(map(exact.eq, self.solver.unsat_core()))

    def unsat_core(self, goals: Iterable[Truth]) -> list[Truth]:
        """Those of its goals that the last proof used."""
        core = {each.get_id() for each in self.solver.unsat_core()}
        return [goal for goal in goals if goal is not True and self._expression(self._switch(goal)).get_id() in core]

    def _switch(self, goal: Truth) -> str:
        """A variable that turns a goal on for one question."""
        switch = self.formulas.variable("Bool", ("switch", goal))
        self.formulas.require(switch, self.formulas.implies(switch, goal))
        return switch

    def _assert(self, terms: Iterable[Term], truths: Iterable[Truth] = ()) -> None:
        """Assert some truths, and the facts of every definition that they or these terms use."""
        facts, new = list(truths), []
        waiting = [*terms, *facts]
        while waiting:
            name = waiting.pop()
            if isinstance(name, str) and name not in self._asserted:
                self._asserted.add(name)
                new.append(name)
                definition = self.formulas.definitions[name]
                stated = [*definition.facts, *self._tie_facts(name)]
                facts += stated
                waiting += [*definition.uses, *stated]
        # In the order that they were made, so that each follows those that it uses.
        undefined = sorted(set(new) - self._defined, key=lambda name: (len(name), name))
        self._defined.update(undefined)
        commands = [self.formulas.definitions[name].command for name in undefined]
        commands.append(f"(assert (and true {' '.join(map(spelt, facts))}))")
        parsed = self.parser.from_string("\n".join(commands))
        z3.Z3_solver_assert(self.context.ref(), self.solver.solver, parsed[0].as_ast())

    def _tie_facts(self, tied: str) -> list[Truth]:
        """What each of the `Ties` says of a variable that stands for a near tie. Any other term has no such facts."""
        f, near = self.formulas, self.formulas.near_ties.get(tied)
        if near is None:
            return []
        if not self.tolerant:
            return [f.implies(self._modes[Ties.NONE], f.negate(tied))]
        if near.possible is True and near.likely is False:
            return [f.implies(self._modes[ties], f.negate(tied)) for ties in (Ties.AVOIDED, Ties.LIKELY)]
        as_likely = f.all([f.implies(near.possible, near.likely), f.implies(near.likely, tied)])
        return [
            f.implies(tied, near.possible),
            f.implies(self._modes[Ties.AVOIDED], f.negate(near.possible)),
            f.implies(self._modes[Ties.LIKELY], as_likely),
        ]

    def _expression(self, name: str) -> z3.ExprRef:
        if name not in self._parsed:
            (equation,) = self.parser.from_string(f"(assert (= {name} {name}))")
            self._parsed[name] = equation.arg(0)
        return self._parsed[name]

    def _record(self, model: z3.ModelRef) -> Record:
        words, record = list(self.formulas.words), dict(self._plain)
        for name, each in self.inputs.items():
            if not isinstance(each.value, str) or each.value in self._asserted:
                record[name] = each.read(partial(self._value, model), words)
        return record

    def _value(self, model: z3.ModelRef, term: Term) -> Any:
        if not isinstance(term, str):
            return term
        # z3's own `eval` takes much longer, to wrap the answer in an object.
        context, found = self.context.ref(), (z3.Ast * 1)()
        z3.Z3_model_eval(context, model.model, self._expression(term).as_ast(), True, found)
        if (truth := z3.Z3_get_bool_value(context, found[0])) != z3.Z3_L_UNDEF:
            return truth == z3.Z3_L_TRUE
        if z3.Z3_is_algebraic_number(context, found[0]):
            return z3.AlgebraicNumRef(found[0], self.context).approx(ALGEBRAIC_DIGITS).as_fraction()
        return Fraction(z3.Z3_get_numeral_string(context, found[0]))
