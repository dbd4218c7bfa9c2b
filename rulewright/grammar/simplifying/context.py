"""What is known of a record at some point in the rules, and what is left of a condition once that is known."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import assert_never

from rulewright.grammar import model as m
from rulewright.grammar.build import all_of, any_of
from rulewright.grammar.partition import Partition, length, subject


@dataclass(frozen=True)
class Context:
    """The cells that each name may still be in, and the truth of conditions that no cells describe."""

    partitions: Mapping[str, Partition]
    masks: Mapping[str, int] = field(default_factory=dict)
    truths: Mapping[m.Condition, bool] = field(default_factory=dict)

    def cells(self, name: str) -> int:
        return self.masks.get(name, self.partitions[name].possible)

    def name(self, condition: m.Condition) -> str | None:
        name = subject(condition)
        return name if name in self.partitions else None

    def given(self, condition: m.Condition | None, holds: bool = True) -> Context:
        """What is known once this condition is known to hold, or to fail."""
        if condition is None:
            return self
        if name := self.name(condition):
            mask = self.partitions[name].mask(condition)
            return replace(self, masks={**self.masks, name: self.cells(name) & (mask if holds else ~mask)})
        if isinstance(condition, m.Not):
            return self.given(condition.part, not holds)
        if isinstance(condition, m.And | m.Or) and isinstance(condition, m.And) == holds:
            context = self
            for part in condition.parts:
                context = context.given(part, holds)
            return context
        return replace(self, truths={**self.truths, condition: holds})

    def implies(self, other: Context) -> bool:
        """Whether all that the other context knows is known here too."""
        narrower = not any(self.cells(name) & ~mask for name, mask in other.masks.items())
        return narrower and other.truths.items() <= self.truths.items()

    def reduce(self, condition: m.Condition | None) -> m.Condition | bool:
        """A condition that means the same here and is no longer, or its truth if that is settled."""
        if condition is None:
            return True
        if name := self.name(condition):
            partition, within = self.partitions[name], self.cells(name)
            mask = partition.mask(condition) & within
            if isinstance(condition, m.Compare):  # Nothing is shorter, and looking takes a pass over the cells.
                return bool(mask) if mask in (0, within) else condition
            shortest = partition.condition(mask, within) if mask else None
            if shortest is None:  # It holds in all of the cells that are left, or in none.
                return bool(mask)
            return min(condition, shortest, key=length)
        if condition in self.truths:
            return self.truths[condition]
        match condition:
            case m.Not(part):
                inner = self.reduce(part)
                if isinstance(inner, bool):
                    return not inner
                return inner.part if isinstance(inner, m.Not) else m.Not(inner)
            case m.And(parts) | m.Or(parts):
                return self._join(parts, isinstance(condition, m.And))
            case m.AtLeast(count, parts):
                reduced = [self.reduce(part) for part in parts]
                left = tuple(part for part in reduced if not isinstance(part, bool))
                count -= sum(part is True for part in reduced)
                if count <= 0 or count > len(left):
                    return count <= 0
                return self._join(left, count > 1) if count in (1, len(left)) else m.AtLeast(count, left)
            case m.Compare() | m.In() | m.Missing() | m.Atom():
                return condition
            case _:
                assert_never(condition)

    def _join(self, parts: tuple[m.Condition, ...], every: bool) -> m.Condition | bool:
        """`and` where `every` part must hold, else `or`. Tests of one name are merged."""
        kind = m.And if every else m.Or
        groups: dict[object, list[m.Condition]] = {}
        for part in parts:
            for inner in part.parts if isinstance(part, kind) else (part,):
                groups.setdefault(self.name(inner) or inner, []).append(inner)
        kept: dict[object, m.Condition] = {}
        context = self
        # Plain tests go first, as they can settle parts of the compound ones.
        for key in sorted(groups, key=lambda key: not isinstance(key, str)):
            group = groups[key]
            reduced = context.reduce(kind(tuple(group)) if isinstance(key, str) and len(group) > 1 else group[0])
            if not isinstance(reduced, bool):
                kept[key], context = reduced, context.given(reduced, every)
            elif reduced != every:
                return reduced
        left = [kept[key] for key in groups if key in kept]
        if every:
            return all_of(left) or True
        return any_of(left) if left else False
