"""Adds up the weight of each topic in each row of a batch, and picks the heaviest."""

from __future__ import annotations

from collections import defaultdict
from dataclasses import dataclass, replace
from typing import TypeAlias

import numpy as np

from rulewright.engine.explaining.outline import Outline
from rulewright.grammar import model as m

NO_REASON = -1

# What a reason is about: some names, a test of a relation, or the rules' own wording. A record gets one reason on each.
Topic: TypeAlias = tuple[str, ...] | m.Atom | m.Reason


@dataclass(frozen=True)
class Mention:
    """One way to speak of a topic: by a test and its truth, or else by the values of some names."""

    names: tuple[str, ...]
    test: m.Condition | None = None
    truth: bool = True
    wording: m.Reason | None = None

    @property
    def topic(self) -> Topic:
        return self.wording or (self.test if isinstance(self.test, m.Atom) else self.names)


class _Tally:
    """For one topic in each row: its `total` weight, and the weight and the number of its heaviest mention."""

    def __init__(self, size: int) -> None:
        self.total, self.heaviest, self.mention = np.zeros(size), np.zeros(size), np.zeros(size, np.int32)


class Ranking:
    """The weights in a batch of `size` rows. `mentions` numbers each mention that has had any."""

    def __init__(self, outline: Outline, size: int) -> None:
        self._outline, self._size = outline, size
        self.mentions: dict[Mention, int] = {}
        self._tallies: dict[Topic, _Tally] = defaultdict(lambda: _Tally(size))

    def add(self, mention: Mention, rows: np.ndarray, weight: np.ndarray) -> None:
        """Give a mention some weight in each of these rows."""
        outline = self._outline
        if not len(rows) or not outline.protected.isdisjoint(outline.without_lets(mention.names)):
            return
        if not mention.wording and not isinstance(mention.test, m.Atom) and len(mention.names) == 1:
            attribute = outline.rulebook.attributes.get(mention.names[0])
            mention = replace(mention, wording=attribute.reason if attribute else None)
        tally = self._tallies[mention.topic]
        tally.total[rows] += weight
        is_heaviest = weight >= tally.heaviest[rows]  # Of equals, the later test is the closer one.
        tally.heaviest[rows[is_heaviest]] = weight[is_heaviest]
        tally.mention[rows[is_heaviest]] = self.mentions.setdefault(mention, len(self.mentions))

    def best(self, count: int) -> np.ndarray:
        """For each rank and row, the number of a mention, or `NO_REASON`."""
        picks, every_row = np.full((count, self._size), NO_REASON), np.arange(self._size)
        tallies = [self._tallies[topic] for topic in sorted(self._tallies, key=self._outline.printed_order.__getitem__)]
        if not tallies:
            return picks
        # Single precision, so that weights that differ only by rounding are a tie.
        weights = np.stack([tally.total for tally in tallies], axis=1, dtype=np.float32)
        mentions = np.stack([tally.mention for tally in tallies])
        for rank in range(min(count, len(tallies))):
            heaviest = weights.argmax(axis=1)
            picks[rank] = np.where(weights[every_row, heaviest] > 0, mentions[heaviest, every_row], NO_REASON)
            weights[every_row, heaviest] = 0
        return picks
