"""How far an amount rises and falls between two sets of rules. Nearly every record has a pair of values of its own."""

from __future__ import annotations

from collections.abc import Collection, Iterable, Iterator
from math import fsum
from typing import Literal, NamedTuple

from rulewright.grammar.values import rounded


class AmountChange(NamedTuple):
    """In how many records an amount rises, or falls, and by how much."""

    decision: str
    direction: Literal["rises", "falls"]
    records: int
    mean: float
    largest: float

    def __str__(self) -> str:
        sizes = f"by {rounded(self.mean)} on average and {rounded(self.largest)} at most"
        return f"{self.decision} {self.direction} in {self.records:,}, {sizes}"


def rises_and_falls(decision: str, changes: Collection[float]) -> Iterator[AmountChange]:
    """`changes` has the new amount less the old, for each record."""
    rises = [change for change in changes if change > 0]
    falls = [-change for change in changes if change < 0]
    if rises:
        yield AmountChange(decision, "rises", len(rises), mean_amount(rises), max(rises))
    if falls:
        yield AmountChange(decision, "falls", len(falls), mean_amount(falls), max(falls))


def mean_amount(amounts: Iterable[float]) -> float:
    """The mean, even where a few absurd records overflow the sum."""
    listed = list(amounts)
    count = len(listed)
    try:
        return fsum(listed) / count
    except OverflowError:
        return sum(amount / count for amount in listed)
