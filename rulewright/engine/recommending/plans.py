"""What `recommend` answers."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, Literal, overload

from rulewright.engine.changes.moves import sentence
from rulewright.grammar import model as m

Status = Literal["optimal", "impossible", "unproven", "problem"]


@dataclass(frozen=True)
class Plan:
    """New values for some attributes, and what they cost in all. With no changes, the record meets the goal already."""

    changes: dict[str, m.Value]
    cost: float
    before: dict[str, m.Value]
    attributes: Mapping[str, m.Attribute] = field(repr=False, compare=False)

    def __str__(self) -> str:
        return sentence((self.attributes[name], self.before[name], new) for name, new in self.changes.items())

    def to_dict(self) -> dict[str, Any]:
        return {"changes": self.changes, "before": self.before, "cost": self.cost, "text": str(self)}


@dataclass(frozen=True)
class Plans(Sequence[Plan]):
    """Plans, cheapest first. Where there is none, `blockers` says what stands in the way.

    `status` is "optimal" if it is proven that none is cheaper, "impossible" if it is proven that there is none,
    "unproven" if the search ended before either, and "problem" if the record is not valid.
    """

    plans: tuple[Plan, ...]
    status: Status
    blockers: tuple[str, ...] = ()

    @overload
    def __getitem__(self, index: int) -> Plan: ...
    @overload
    def __getitem__(self, index: slice) -> tuple[Plan, ...]: ...
    def __getitem__(self, index: int | slice) -> Plan | tuple[Plan, ...]:
        return self.plans[index]

    def __len__(self) -> int:
        return len(self.plans)

    @property
    def proven(self) -> bool:
        return self.status in ("optimal", "impossible")

    def __str__(self) -> str:
        lines = [f"{plan} Cost {_rounded(plan.cost)}." if plan.changes else str(plan) for plan in self]
        if self.status == "unproven":
            lines.append(f"It is not proven that there is no {'cheaper way' if self else 'way'}.")
        elif self.status != "optimal":
            lines.append("There is no way." if self.proven else "The record has a problem:")
        return "\n".join([*lines, *self.blockers])

    def to_dict(self) -> dict[str, Any]:
        return {"status": self.status, "plans": [plan.to_dict() for plan in self], "blockers": list(self.blockers)}


def _rounded(cost: float) -> str:
    """To six significant digits, but with no exponent where it is merely large."""
    rounded = float(f"{cost:.6g}")
    return f"{rounded:.15g}"
