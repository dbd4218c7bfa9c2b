"""What one rulebook gives for one name, as formulas, and where two rulebooks' answers differ."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Mapping
from fractions import Fraction
from typing import NamedTuple

from rulewright.engine.snapshot import Snapshot
from rulewright.engine.solver.differences import differ
from rulewright.engine.solver.encode import Encoding, Job
from rulewright.engine.solver.formulas import Formulas, Truth
from rulewright.engine.solver.inputs import Input
from rulewright.engine.solver.values import Value, only_where
from rulewright.grammar import model as m

Outcome = tuple[m.Value, bool]  # a value and whether it is a boolean, since `true` is not the outcome 1
CURVES = ("logistic", "exp", "odds")  # Chances are compared by what goes into these, which is linear.
STEEP = Fraction(5)  # Further than this from zero, a curve may be too flat to show a difference.


class Part(NamedTuple):
    """One of several outputs, or under None a whole value. Only parts with the same name and kind can be equal."""

    name: str | None
    kind: str


class Answer:
    """What one rulebook gives for a name. A record is `valid` if it accepts it, and `given` if that has a value."""

    def __init__(self, f: Formulas, snapshot: Snapshot, job: Job, name: str, inputs: Mapping[str, Input]) -> None:
        self.f, self.name, self.rules = f, name, job.rules
        self.encoding = Encoding(f, job, inputs)
        self.valid = f.all(inputs[each].is_valid(f, attribute) for each, attribute in job.rules.inputs.items())
        self.given = f.all([self.valid, self.encoding.values[name].present])
        decision = snapshot.rulebook.decisions.get(name)
        self.chances = decision.chances if decision else ()

    @property
    def is_plain(self) -> bool:
        """Whether it is a decision whose outcomes are all constants."""
        return self.name in self.encoding.decisions

    def outcomes(self) -> dict[Outcome, Truth]:
        """Where a plain decision gives each outcome."""
        giving: dict[Outcome, list[Truth]] = defaultdict(list)
        encoded = self.encoding.decisions[self.name]
        for outcome, fired in zip(encoded.outcomes, encoded.fired):
            giving[outcome, isinstance(outcome, bool)].append(fired)
        return {outcome: self.f.all([self.valid, self.f.any(cases)]) for outcome, cases in giving.items()}

    def parts(self) -> dict[Part, Value]:
        shown = {None: m.Name(self.name)} if self.is_plain else self.rules.answers[self.name].values
        return {
            Part(part, self.rules.kind(value)): only_where(self.f, self.encoding.value(value), self.valid)
            for part, value in shown.items()
        }

    def chance_forms(self) -> list[object]:
        """Its `chance` lines, but for the numbers that go into them."""
        return [(line.classes, line.form, _curve(line), len(_arguments(line))) for line in self.chances]

    def chance_arguments(self) -> list[Value]:
        return [self.encoding.value(each) for line in self.chances for each in _arguments(line)]

    def is_steep(self) -> Truth:
        """Where a change in what goes into a chance is likely to show."""
        lines = (line for line in self.chances if _curve(line) in ("logistic", "exp"))
        arguments = (self.encoding.quantity(_arguments(line)[0]) for line in lines)
        return self.f.all(self.f.between(each.top, -STEEP, STEEP) for each in arguments)


def _curve(line: m.Chance) -> str | None:
    return line.value.function if isinstance(line.value, m.Call) and line.value.function in CURVES else None


def _arguments(line: m.Chance) -> tuple[m.Expr, ...]:
    if isinstance(line.value, m.Call) and _curve(line):
        return line.value.args
    return () if line.value is None else (line.value,)


def values_differ(f: Formulas, one: Answer, two: Answer) -> Truth:
    if one.is_plain and two.is_plain:
        old, new = one.outcomes(), two.outcomes()
        pairs = ((old.get(outcome, False), new.get(outcome, False)) for outcome in old | new)
        return f.any(f.differ(*pair) for pair in pairs)
    before, after = one.parts(), two.parts()
    if {part.name for part in before} != {part.name for part in after}:
        return f.any([one.given, two.given])
    cases = [differ(f, before[part], after[part]) for part in before if part in after]
    cases += [value.present for part, value in (before | after).items() if (part in before) != (part in after)]
    return f.any([*cases, f.differ(one.given, two.given)])


def chances_may_differ(f: Formulas, one: Answer, two: Answer) -> Truth:
    """Outside this, the two state the same chances."""
    unlike: Truth = True
    if one.chance_forms() == two.chance_forms():
        unlike = f.any(differ(f, *pair) for pair in zip(one.chance_arguments(), two.chance_arguments()))
    return f.all([one.valid, two.valid, unlike])
