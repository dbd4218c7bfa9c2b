"""The swap sets of a change of rules: how those whose outcome flips really turned out."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

from rulewright.errors import DataError
from rulewright.grammar import model as m
from rulewright.grammar.build import type_of
from rulewright.grammar.rulebook import Rulebook
from rulewright.grammar.walk import outcomes

if TYPE_CHECKING:
    import pandas as pd

    from rulewright.records.options import ReadOptions


@dataclass(frozen=True)
class Swap:
    """Of the rows that go from `old` to `new`, `labelled` have a true outcome, and `bad` of those have `bad_class`.

    That is the table's rarest class.
    """

    decision: str
    old: m.Value | None
    new: m.Value | None
    labelled: int
    bad_class: m.Value
    bad: int
    bad_rate: float


def swaps(
    rulebooks: Sequence[Rulebook], table: Any, flips: pd.DataFrame, target: str | None, options: ReadOptions | None
) -> Iterator[Swap]:
    """A swap for each way in which rows flip, for the decisions whose true outcomes the table holds."""
    import numpy as np

    from rulewright.records.columns import find_columns, read_column
    from rulewright.records.read import read_table
    from rulewright.records.true_outcomes import with_true_outcomes

    names = list(dict.fromkeys(flips["decision"]))
    if target is not None and len(names) > 1:
        raise DataError(f"A target holds the true outcomes of one decision, and rows flip in {', '.join(names)}.")
    for name in names:
        decisions = [each.decisions[name] for each in rulebooks if name in each.decisions]
        classes = tuple(dict.fromkeys(value for decision in decisions for value in outcomes(decision)))
        learned = [o.settings.target for each in rulebooks for o in each.origins if o.decision == name]
        column = target or next(filter(None, learned), name)
        if len(set(map(type_of, classes))) != 1:
            continue
        attribute = m.Attribute(column, type_of(classes[0]), classes, open=True, optional=True)
        frame = read_table(table, expect=(attribute,), options=options)
        try:
            frame = with_true_outcomes(frame, column)
        except DataError:
            if target is not None:
                raise
            continue
        if not (found := find_columns(frame.columns, [column], required=target is not None)):
            continue
        truth = read_column(attribute, frame[found[column]], options)[0]
        present, sizes = np.unique(truth.data[~np.isnan(truth.data)], return_counts=True)
        if len(present) < 2 or (target is None and not all(truth.value(each) in classes for each in present)):
            continue
        bad, own = present[sizes.argmin()], flips[flips["decision"] == name]
        ways: dict[tuple[Any, Any], list[int]] = {}
        for old, new, row in zip(own["old"], own["new"], own["row"]):
            ways.setdefault((old, new), []).append(row - 1)
        for (old, new), rows in ways.items():
            labelled, hits = int((~np.isnan(truth.data[rows])).sum()), int((truth.data[rows] == bad).sum())
            if labelled:
                yield Swap(name, old, new, labelled, truth.value(bad), hits, hits / labelled)
