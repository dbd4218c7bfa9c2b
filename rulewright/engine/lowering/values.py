"""The steps of what is computed: a `let`, and a decision that collects, computes or has several outputs.

    decision offer {                                   Choice   offer#rule     0 if score > 600, otherwise 1
      if score > 600 then (limit: 2 * income).   ->    Formula  offer_limit    pick(offer#rule, 2 * income, 0)
      otherwise (limit: 0).                            Formula  offer          offer#rule
    }                                                  Fault    offer_limit is infinite

Under `collect` the first step is a `Matches`, and `pick_each` takes the place of `pick`.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace

from rulewright.engine.lowering.long_numbers import lost_digits
from rulewright.engine.lowering.plan import Answer, Choice, Fault, Formula, Kind, LoweredRules, Matches, Step, gap
from rulewright.grammar import model as m
from rulewright.grammar.decimals import Rounding
from rulewright.grammar.functions.errors import picked
from rulewright.grammar.functions.numbers import LOST_DIGITS
from rulewright.grammar.tolerances import Inexact, expression
from rulewright.grammar.walk import names, outcome_values, output_names
from rulewright.records.names import free_name


@dataclass
class Steps:
    """A plan in the making."""

    plan: LoweredRules
    taken: set[str]  # every name in the rules
    resolve: Callable[[m.Expr], m.Expr]  # gives an expression lowered, but for its tolerances
    tolerances: dict[str, str] = field(default_factory=dict)  # each name that has a step for its tolerance

    def spare_name(self, wanted: str) -> str:
        self.taken.add(name := free_name(wanted, self.taken))
        return name

    def add(self, step: Step, kind: Kind, hidden: bool = False) -> None:
        self.plan.steps[step.name], self.plan.kinds[step.name] = step, kind
        if hidden:
            self.plan.hidden.add(step.name)
        for fault in self.plan.faults:
            if not fault.voids.isdisjoint(step.reads):
                fault.voids.add(step.name)

    def let(self, step: Formula) -> None:
        """Add a `let`, whose value is as written. It keeps its dust, which tests allow for, until it is shown."""
        value = self._alike([step.value])[0]
        kind = self.plan.kind(value)
        found = self._inexact(value)
        self.add(replace(step, value=found.value), kind)
        self._know(step, found, expression(found.absolute))
        self.show(step.name)

    def show(self, name: str) -> None:
        """Say how a score or a `let` is shown."""
        rounding = self.plan.rounding or Rounding()
        whole = isinstance(self.plan.steps[name], Formula) and rounding.inexact(m.Name(name)).whole
        self.plan.answers[name] = Answer({None: rounding.tidy(m.Name(name))}, frozenset([None] * whole))

    def unique(self, choice: Choice) -> Choice:
        """Add what finds an overlap, and give the choice as a `first` one."""
        matches = Matches(
            self.spare_name(f"{choice.name}#matches"), choice.reads, choice.needs, choice.rules, choice.leaves
        )
        self.add(matches, m.LIST_OF + "number", hidden=True)
        self.plan.faults.append(Fault("overlap", choice.name, matches.name, {matches.name}))
        return replace(choice, policy="first", among=matches.name, reads=(*choice.reads, matches.name))

    def computed(self, decision: m.Decision, choice: Choice) -> None:
        """Add a decision that `is_computed`. The choice has its lowered rules."""
        name, many = self.spare_name(f"{decision.name}#rule"), choice.policy == "collect"
        if many:
            self.add(Matches(name, choice.reads, choice.needs, choice.rules, choice.leaves), "list of number", True)
        else:
            numbered = tuple(replace(leaf, outcome=position) for position, leaf in enumerate(choice.leaves))
            self.add(replace(choice, name=name, leaves=numbered), "number", hidden=True)
        own = Formula(decision.name, (*choice.reads, name), choice.needs, m.Name(name))
        parts: dict[str | None, str] = dict(output_names(decision).items()) or {None: decision.name}
        whole, may_be_infinite = set(), []
        for part, output in parts.items():
            values = self._alike(outcome_values(choice.leaves, part))
            if self._output(replace(own, name=output), values, many).whole:
                whole.add(part)
            is_number = m.item_kind(self.plan.kinds[output]) == "number"
            if is_number and not all(isinstance(value, m.Const) for value in values):
                may_be_infinite.append(output)
        if None not in parts:  # Rules can only count it, or ask whether it is missing.
            self.add(own, self.plan.kinds[name])
            for part, output in parts.items():
                self.plan.answers[output] = Answer({None: m.Name(output)}, frozenset([None] * (part in whole)))
        shown: dict[str | None, m.Expr] = {part: m.Name(output) for part, output in parts.items()}
        self.plan.answers[decision.name] = Answer(shown, frozenset(whole), name)
        for output in may_be_infinite:
            self.plan.faults.append(Fault("infinite", decision.name, output, {name, decision.name, *parts.values()}))

    def guard_digits(self, name: str, own: Sequence[Step]) -> None:
        """Add the fault of a name whose `own` steps may take the remainder of too long a number."""
        if test := lost_digits(self.plan, own):
            subject, voids = self.spare_name(f"{name}#digits"), [step.name for step in own]
            infinite_there = m.Arith((m.Const(1), m.If(test, m.Const(0), m.Const(1))), "/")
            reads = tuple(dict.fromkeys((*own[0].reads, *voids, *names(test))))
            self.add(Formula(subject, reads, own[0].needs, infinite_there), "number", hidden=True)
            self.plan.faults.append(Fault("infinite", name, subject, set(voids), f"`{name}` {LOST_DIGITS}"))

    def _output(self, step: Formula, values: Sequence[m.Expr], many: bool) -> Inexact:
        """Add one output of a decision. The step's value is the name that says which rules fired."""
        key, rounding = "pick_each" if many else "pick", self.plan.rounding
        each = list(map(self._inexact, values))
        value = m.Call(key, (step.value, *(map(rounding.tidied, each) if rounding else values)))
        self.add(replace(step, value=value), self.plan.kind(value))
        found = picked(value, each)
        if not many:
            self._know(step, found, m.Call(key, (step.value, *(expression(one.absolute) for one in each))))
        return found

    def _alike(self, written: Sequence[m.Expr]) -> list[m.Expr]:
        """The values lowered, with each gap of the others' kind."""
        values = [value if value == m.GAP else self.resolve(value) for value in written]
        kind = self.plan.common_kind(values)
        return [gap(kind) if value == m.GAP else value for value in values]

    def _inexact(self, value: m.Expr) -> Inexact:
        return self.plan.rounding.inexact(value) if self.plan.rounding else Inexact(value)

    def _know(self, step: Formula, found: Inexact, tolerance: m.Expr) -> None:
        """Let the steps that follow know this one's error, which may take a step of its own."""
        if not self.plan.rounding or self.plan.kinds[step.name] != "number":
            return
        if set(found.absolute) - {None}:
            name = self.tolerances[step.name] = self.spare_name(f"{step.name}#tolerance")
            reads = tuple(dict.fromkeys((*step.reads, *names(tolerance))))
            self.add(Formula(name, reads, step.needs, tolerance), "number", hidden=True)
            found = replace(found, absolute={m.Name(name): 1.0})
        self.plan.rounding.known[step.name] = replace(found, value=m.Name(step.name))
