"""What deciding one record gives. It holds one tuple, and works out the rest when it is asked."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from math import isnan
from typing import Any

from rulewright.engine.deciding.record.answers import answer
from rulewright.engine.deciding.record.chances import compile_chances
from rulewright.engine.lowering.lower import Choice, Sum
from rulewright.engine.snapshot import LAYOUT, PROBLEMS, Layout
from rulewright.errors import DataError, did_you_mean
from rulewright.grammar import model as m
from rulewright.grammar.functions.table import released
from rulewright.grammar.walk import Leaf
from rulewright.json_data import json_data

PROBLEM_SEPARATOR = "; "


class NoSuchDecision(DataError, KeyError):
    """A name that a result does not hold."""

    __str__ = Exception.__str__  # A KeyError would put quotes round the message.


class SharedDict(dict[str, Any]):
    """A dict that many results share, and so refuses to change. Unlike a `MappingProxyType`, it serves as JSON."""

    __slots__ = ()

    def _refuse(self, *_: Any, **__: Any) -> Any:
        raise TypeError("A result is read-only. Change a copy: dict(result.rules)")

    __setitem__ = __delitem__ = __ior__ = clear = pop = popitem = setdefault = update = _refuse

    def __reduce__(self) -> tuple[Any, ...]:
        return dict, (dict(self),)  # A copy is shared with nothing.


class Decided(Mapping[str, Any]):
    """Each decision's outcome by name, with None where no rule matched or the record has a problem.

    Several outputs are a dict, and what `collect` gives is a list. A score or a `let` that was asked for is here too.
    """

    __slots__ = {
        "_row": "The layout, the problems, and then each value. See `Layout`.",
        "rules": "The name of the rule that fired in each decision, or None. Under `collect`, the list of their names.",
    }
    _row: tuple[Any, ...]
    rules: dict[str, Any]

    @property
    def _layout(self) -> Layout:
        return self._row[LAYOUT]

    def __getitem__(self, decision: str) -> m.Answer:
        row = self._row
        try:
            slot, values = row[0].outcomes[decision]  # `_layout` would double the time.
        except KeyError:
            if decision in self._layout.answered:
                return answer(row, decision)
            hint = did_you_mean(decision, self) or f" It holds: {', '.join(self)}."
            raise NoSuchDecision(f'This result has no decision "{decision}".{hint}') from None
        return values[row[slot]]

    def __iter__(self) -> Iterator[str]:
        return iter(self._layout.answered)

    def __len__(self) -> int:
        return len(self._layout.answered)

    def __repr__(self) -> str:
        fired = {name: ", ".join(leaf.name for leaf in self._fired(name)) for name in self}
        parts = [f"{name}={self[name]!r}" + (f" by {rules}" if rules else "") for name, rules in fired.items()]
        return f"<Result {', '.join(parts)}{f', problem: {self.problem}' if self.problem else ''}>"

    @property
    def leaves(self) -> dict[str, Leaf | None]:
        """The rule that fired in each decision, with the rules that enclose it. Under `collect`, the first."""
        return {name: self._leaf(name) for name in self}

    @property
    def confidences(self) -> dict[str, float | None]:
        """The estimated chance that each outcome is right: by the decision's `chance` lines, or else by its rule."""
        return {name: self._confidence(name) for name in self}

    @property
    def scores(self) -> dict[str, float | None]:
        """The value of each score that these decisions read."""
        return {name: self._value(name) for name, step in self._layout.plan.named.items() if isinstance(step, Sum)}

    @property
    def record(self) -> dict[str, Any]:
        """The attributes that these decisions read, as they were read. A bad cell is None."""
        return {name: self._value(name) for name in self._layout.plan.inputs}

    @property
    def problem(self) -> str | None:
        """Why the record left some decision without a value, or None if it is valid."""
        return self._row[PROBLEMS] and PROBLEM_SEPARATOR.join(self._row[PROBLEMS].values())

    @property
    def problems(self) -> dict[str, str]:
        """The same, by the attribute or the decision that has the problem."""
        return dict(self._row[PROBLEMS] or {})

    @property
    def version(self) -> str:
        """The version hash of the rules that decided."""
        return self._layout.rulebook.version

    def probabilities(self, decision: str | None = None) -> dict[m.Value, float] | None:
        """The chance of each class, by the decision's `chance` lines or else by the rule that fired, or None.

        Args:
            decision: Which decision, if there are several.
        """
        decision = self._one(decision)
        if decision not in self._layout.choices:
            return None
        if self._layout.choices[decision].chances:
            return self._stated_chances(decision)
        leaf, classes = self._leaf(decision), self._layout.classes[decision]
        chances = leaf and leaf.probabilities(classes)
        return dict(zip(classes, chances)) if chances else None

    def to_dict(self) -> dict[str, Any]:
        """Plain JSON data. A date is its ISO text, and a score that overflowed is None."""
        decisions = {
            name: {"value": json_data(self[name]), "rule": self.rules[name], "confidence": self._confidence(name)}
            for name in self
        }
        scores = {name: json_data(value) for name, value in self.scores.items()}
        return {"decisions": decisions, "scores": scores, "problem": self.problem, "version": self.version}

    def to_json(self, **options: Any) -> str:
        """`to_dict` as JSON text. The `options` are those of `json.dumps`."""
        import json

        return json.dumps(self.to_dict(), **options)

    def _one(self, decision: str | None) -> str:
        """The decision that is named, or else the only one. The ends of an amount's range do not count."""
        if decision is None:
            ends = {end for name in self for end in self._layout.rulebook.range_of(name)}
            decision, *others = (name for name in self if name not in ends)
            if others:
                raise DataError(f"Name one of the decisions: {', '.join([decision, *others])}.")
        self[decision]  # This raises if there is no such decision.
        return decision

    def _leaf(self, decision: str) -> Leaf | None:
        return next(iter(self._fired(decision)), None)

    def _fired(self, decision: str) -> list[Leaf]:
        """The rules that gave the decision its value. A score or a `let` has none."""
        layout = self._layout
        step = layout.chooser(decision)
        if step is None:
            return []
        found = self._row[layout.slots[step.name]]
        positions = (found or ()) if step.policy == "collect" else [found]
        return [layout.leaves(decision)[position] for position in positions if position >= 0]

    def _confidence(self, decision: str) -> float | None:
        leaf, step = self._leaf(decision), self._layout.chooser(decision)
        if step and step.policy == "collect":
            return None
        if leaf and isinstance(step, Choice) and step.chances:
            return (self._stated_chances(decision) or {}).get(leaf.outcome)
        return leaf.confidence if leaf else None

    def _stated_chances(self, decision: str) -> dict[m.Value, float] | None:
        if self._causes(decision):
            return None
        layout = self._layout
        chances = layout.built(compile_chances, decision)(self._row)
        return None if any(map(isnan, chances)) else dict(zip(layout.classes[decision], chances))

    def _causes(self, name: str) -> list[str]:
        """The problems that left this step without a value."""
        plan, problems = self._layout.plan, self.problems
        faulty = (fault.decision for fault in plan.faults if name in fault.voids)
        return [problems[each] for each in dict.fromkeys((*plan.steps[name].needs, *faulty)) if each in problems]

    def _value(self, name: str) -> Any:
        """The value of any attribute, score or decision that was read."""
        layout = self._layout
        if name in layout.choices:
            return leaf.outcome if (leaf := self._leaf(name)) else None
        if name in layout.plan.answers:
            return answer(self._row, name)
        attribute = layout.plan.inputs.get(name)
        whole = attribute is not None and m.item_kind(attribute.type) == "integer"
        return released(self._row[layout.slots[name]], layout.plan.kinds[name], whole)
