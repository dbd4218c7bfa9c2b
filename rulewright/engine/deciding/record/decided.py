"""What deciding one record gives. It holds one tuple, and works out the rest when it is asked."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from datetime import date
from math import isnan
from typing import Any

from rulewright.engine.deciding.record.chances import compile_chances
from rulewright.engine.lowering.lower import Sum
from rulewright.errors import DataError, did_you_mean
from rulewright.grammar import model as m
from rulewright.grammar.walk import Leaf
from rulewright.json_data import json_data

PROBLEM_SEPARATOR = "; "


class NoSuchDecision(DataError, KeyError):
    """A name that a result does not hold."""

    __str__ = Exception.__str__  # A KeyError would put quotes round the message.


class Decided(Mapping[str, m.Value | None]):
    """Each decision's outcome by name, with None where no rule matched or the record has a problem."""

    __slots__ = ("_row",)
    _row: tuple[Any, ...]

    def __getitem__(self, decision: str) -> m.Value | None:
        row = self._row
        try:
            slot, values = row[0].outcomes[decision]
        except KeyError:
            hint = did_you_mean(decision, self) or f" It holds: {', '.join(self)}."
            raise NoSuchDecision(f'This result has no decision "{decision}".{hint}') from None
        return values[row[slot]]

    def __iter__(self) -> Iterator[str]:
        return iter(self._row[0].outcomes)

    def __len__(self) -> int:
        return len(self._row[0].outcomes)

    def __repr__(self) -> str:
        parts = [f"{name}={self[name]!r}" + (f" by {rule}" if rule else "") for name, rule in self.rules.items()]
        return f"<Result {', '.join(parts)}{f', problem: {self.problem}' if self.problem else ''}>"

    @property
    def leaves(self) -> dict[str, Leaf | None]:
        """The rule that fired in each decision, with the rules that enclose it."""
        return {name: self._leaf(name) for name in self}

    @property
    def rules(self) -> dict[str, str | None]:
        """The name of the rule that fired in each decision."""
        return {name: leaf.name if leaf else None for name, leaf in self.leaves.items()}

    @property
    def confidences(self) -> dict[str, float | None]:
        """The estimated chance that each outcome is right: by the decision's `chance` lines, or else by its rule."""
        return {name: self._confidence(name) for name in self}

    @property
    def scores(self) -> dict[str, float | None]:
        """The value of each score that these decisions read."""
        return {name: self._value(name) for name, step in self._row[0].plan.named.items() if isinstance(step, Sum)}

    @property
    def record(self) -> dict[str, m.Value | None]:
        """The attributes that these decisions read, as they were read. A bad cell is None."""
        return {name: self._value(name) for name in self._row[0].plan.inputs}

    @property
    def problem(self) -> str | None:
        """Why the record left some decision without a value, or None if it is valid."""
        return self._row[1] and PROBLEM_SEPARATOR.join(self._row[1].values())

    @property
    def problems(self) -> dict[str, str]:
        """The same, by attribute."""
        return dict(self._row[1] or {})

    @property
    def version(self) -> str:
        """The version hash of the rules that decided."""
        return self._row[0].rulebook.version

    def probabilities(self, decision: str | None = None) -> dict[m.Value, float] | None:
        """The chance of each class, by the decision's `chance` lines or else by the rule that fired, or None."""
        decision = self._one(decision)
        if self._row[0].choices[decision].chances:
            return self._stated_chances(decision)
        leaf, classes = self._leaf(decision), self._row[0].classes[decision]
        chances = leaf and leaf.probabilities(classes)
        return dict(zip(classes, chances)) if chances else None

    def to_dict(self) -> dict[str, Any]:
        """Plain JSON data. A date is its ISO text, and a score that overflowed is None."""
        decisions = {
            name: {"value": json_data(self[name]), "rule": rule, "confidence": self._confidence(name)}
            for name, rule in self.rules.items()
        }
        scores = {name: json_data(value) for name, value in self.scores.items()}
        return {"decisions": decisions, "scores": scores, "problem": self.problem, "version": self.version}

    def to_json(self, **options: Any) -> str:
        """`to_dict` as JSON text. The options are those of `json.dumps`."""
        import json

        return json.dumps(self.to_dict(), **options)

    def _one(self, decision: str | None) -> str:
        if decision is None and len(self) > 1:
            raise DataError(f"Name one of the decisions: {', '.join(self)}.")
        decision = next(iter(self)) if decision is None else decision
        self[decision]
        return decision

    def _leaf(self, decision: str) -> Leaf | None:
        layout = self._row[0]
        position = self._row[layout.fired[decision]]
        return layout.choices[decision].leaves[position] if position >= 0 else None

    def _confidence(self, decision: str) -> float | None:
        leaf = self._leaf(decision)
        if leaf and self._row[0].choices[decision].chances:
            return (self._stated_chances(decision) or {}).get(leaf.outcome)
        return leaf.confidence if leaf else None

    def _stated_chances(self, decision: str) -> dict[m.Value, float] | None:
        layout, key = self._row[0], (compile_chances, decision)
        if not self.problems.keys().isdisjoint(layout.choices[decision].needs):
            return None
        if key not in layout.cache:
            layout.cache[key] = compile_chances(layout, decision)
        chances = layout.cache[key](self._row)
        return None if any(map(isnan, chances)) else dict(zip(layout.classes[decision], chances))

    def _value(self, name: str) -> Any:
        """The value of any attribute, score or decision that was read."""
        layout = self._row[0]
        if name in layout.choices:
            return leaf.outcome if (leaf := self._leaf(name)) else None
        value = self._row[layout.slots[name]]
        return None if value != value else date.fromordinal(value) if layout.plan.kinds[name] == "date" else value
