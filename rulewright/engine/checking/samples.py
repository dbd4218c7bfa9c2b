"""Records that reach a long decision's rules, found by deciding many at once, so that z3 is asked about few rules.

The search starts from random records. For each rule that has not fired yet, it keeps the record that passes the rule's
tests with the fewest other rules in the way, and tries many small changes to it. Nothing found here is believed until
the engine has decided the record, and finding nothing proves nothing.
"""

from __future__ import annotations

from collections.abc import Mapping
from time import monotonic
from typing import Any

import numpy as np

from rulewright.bits import lowest_first
from rulewright.engine.deciding.frame.batch import Batch
from rulewright.engine.deciding.frame.cells import cells_of_kind
from rulewright.engine.deciding.frame.routes import Program
from rulewright.engine.snapshot import Layout
from rulewright.engine.solver.inputs import is_structured, is_valid_cell, plain_value
from rulewright.engine.solver.witness import Record
from rulewright.grammar import model as m
from rulewright.grammar.partition import Partition, partitions

ROWS = 8000  # in a round. Fewer would take little less time, since each test costs a call to numpy.
ROUNDS = 20
LEAST_GAIN = 10  # A round takes as long as z3 does for about this many rules, so one that reaches fewer is the last.
CHANGED_CELLS = 2  # in each trial of a kept record
EVEN_VALUES = 50  # across a number's range, since one that is only read in sums has no thresholds to go by


class Samples:
    """By leaf: a record for which it is likely to be `firing`, and one for which it holds among `crowded` rules."""

    def __init__(self, layout: Layout, attributes: Mapping[str, m.Attribute], deadline: float) -> None:
        """Search for the one decision that a layout gives, with records that have all these attributes."""
        self.firing: dict[int, Record] = {}
        self.crowded: dict[int, Record] = {}
        chooser = layout.chooser(layout.wanted[0])
        assert chooser
        self._plan, self._program, self._chooser = layout.plan, Program(layout.plan), chooser
        statements = [each for name, each in layout.rulebook.derived.items() if name in layout.plan.steps]
        cuts = partitions(attributes, statements)
        self._values = {name: _values_to_try(partition) for name, partition in cuts.items()}
        if self._values and all(self._values.values()):
            self._search(deadline)

    def _search(self, deadline: float) -> None:
        # A record is a row of `picks`, which holds the position of each of its values among those to try.
        random = np.random.default_rng(0)
        counts = [len(values) for values in self._values.values()]
        picks = random.integers(counts, size=(ROWS, len(counts)))
        for _ in range(ROUNDS):
            fired_before = len(self.firing)
            nearest = self._try(picks)
            if not nearest or len(self.firing) - fired_before < LEAST_GAIN or monotonic() > deadline:
                return
            picks = picks[np.resize(nearest, ROWS)]
            trials = np.arange(min(len(nearest), ROWS), ROWS)  # The first copy of each record stays as it is.
            for _ in range(CHANGED_CELLS):
                columns = random.integers(len(counts), size=len(trials))
                picks[trials, columns] = random.integers(np.take(counts, columns))

    def _try(self, picks: np.ndarray) -> list[int]:
        """Keep what these records show. For each leaf that holds but has not fired, give the row that comes nearest."""
        holding = self._holding(picks)
        policy, leaves = self._chooser.policy, self._chooser.leaves
        in_order_of_precedence = sorted(holding)
        if policy == "best":
            in_order_of_precedence.sort(key=lambda leaf: -(leaves[leaf].confidence or 0))
        rules_ahead, nearest = np.zeros(len(picks), np.int32), []
        for leaf in in_order_of_precedence:
            rows = np.flatnonzero(holding[leaf])
            in_the_way = rules_ahead[rows]
            if leaf not in self.crowded:
                self.crowded[leaf] = self._record(picks[rows[in_the_way.argmax()]])
            if leaf not in self.firing:
                row = rows[in_the_way.argmin()]
                if rules_ahead[row] and policy in ("first", "best"):
                    nearest.append(row)
                else:
                    self.firing[leaf] = self._record(picks[row])
            rules_ahead[rows] += 1
        return nearest

    def _holding(self, picks: np.ndarray) -> dict[int, np.ndarray]:
        """For each leaf that is a candidate in some of the rows, whether it is in each."""
        batch = Batch(self._plan, len(picks))
        for (name, values), column in zip(self._values.items(), picks.T):
            if name in self._plan.inputs:
                batch.values[name] = cells_of_kind(values, self._plan.kinds[name])[column]
        if not batch.values.keys() >= set(self._chooser.reads):
            self._program.run(batch, compiled=False, keep=True)
        with np.errstate(all="ignore"):
            return dict(batch.candidates(self._chooser.rules, first=False))

    def _record(self, picks: np.ndarray) -> Record:
        return {name: values[pick] for (name, values), pick in zip(self._values.items(), picks.tolist())}


def _values_to_try(partition: Partition) -> list[Any]:
    """A valid value from each cell between an attribute's thresholds, and some evenly across its range."""
    attribute = partition.attribute
    if is_structured(attribute):
        return [plain_value(attribute)]
    values = [partition.sample(cell) for cell in lowest_first(partition.possible)]
    low, high = attribute.low, attribute.high
    if isinstance(low, int | float) and isinstance(high, int | float):
        shares = (i / EVEN_VALUES for i in range(EVEN_VALUES))
        even = {round(low * (1 - share) + high * share) for share in shares}
        values += [value for value in sorted(even) if is_valid_cell(attribute, value)]
    return values
