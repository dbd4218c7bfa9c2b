"""The swap sets of a change of rules: how those whose outcome flips really turned out."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

from rulewright.errors import DataError
from rulewright.grammar import model as m
from rulewright.grammar.build import type_of
from rulewright.grammar.rulebook import Rulebook
from rulewright.grammar.walk import outcomes, rarer_class

if TYPE_CHECKING:
    import pandas as pd

    from rulewright.records.column import Column
    from rulewright.records.options import ReadOptions


@dataclass(frozen=True)
class Swap:
    """Of the rows that go from `old` to `new`, `labelled` have a true outcome, and `bad` of those have `bad_class`.

    That is the rarer of two classes by the rules' own chances, or else the table's rarest.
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

    names = list(dict.fromkeys(flips["decision"]))
    if target is not None and len(names) > 1:
        raise DataError(f"A target holds the true outcomes of one decision, and rows flip in {', '.join(names)}.")
    for name in names:
        truth = _true_outcomes(rulebooks, name, table, target, options)
        if truth is None:
            continue
        classes, sizes = np.unique(truth.data[~np.isnan(truth.data)], return_counts=True)
        if len(classes) < 2:
            continue
        bad_class, own = classes[sizes.argmin()], flips[flips["decision"] == name]
        expected = [rarer_class(each.decisions[name]) for each in rulebooks if name in each.decisions]
        bad_class = next((each for each in classes if truth.value(each) in expected), bad_class)
        rows_by_flip: dict[tuple[Any, Any], list[int]] = {}
        for old, new, row in zip(own["old"], own["new"], own["row"]):
            rows_by_flip.setdefault((old, new), []).append(row - 1)
        for (old, new), rows in rows_by_flip.items():
            labelled = int(np.count_nonzero(~np.isnan(truth.data[rows])))
            bad = int(np.count_nonzero(truth.data[rows] == bad_class))
            if labelled:
                yield Swap(name, old, new, labelled, truth.value(bad_class), bad, bad / labelled)


def _true_outcomes(
    rulebooks: Sequence[Rulebook], decision: str, table: Any, target: str | None, options: ReadOptions | None
) -> Column | None:
    """The column `target`, or else the one that a decision was learned from or is named after, if the table has it.

    Only a column that the user named is missed with an error, or may hold classes that the decision does not give.
    """
    import numpy as np

    from rulewright.records.columns import find_columns, read_column
    from rulewright.records.read import read_table
    from rulewright.records.targets import learned_target, target_attribute, with_given
    from rulewright.records.true_outcomes import with_true_outcomes

    versions = [each.decisions[decision] for each in rulebooks if decision in each.decisions]
    classes = tuple(dict.fromkeys(value for version in versions for value in outcomes(version)))
    if len(set(map(type_of, classes))) != 1:
        return None
    origins = [origin for each in rulebooks for origin in each.origins if origin.decision == decision]
    name = target or next((origin.settings.target for origin in origins if origin.settings.target), decision)
    attribute = target_attribute(name, learned_target(origins, decision), classes)
    frame = read_table(table, expect=with_given(attribute), options=options)
    try:
        frame = with_true_outcomes(frame, name)
    except DataError:
        if target is not None:
            raise
        return None
    found = find_columns(frame.columns, [name], required=target is not None)
    if not found:
        return None
    truth, _ = read_column(attribute, frame[found[name]], options)
    held = map(truth.value, np.unique(truth.data[~np.isnan(truth.data)]))
    return truth if target is not None or all(value in classes for value in held) else None
