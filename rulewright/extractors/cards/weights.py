"""Row weights for a refit or a cut-off, so that an oversampled table gives the probabilities of its population."""

from __future__ import annotations

from dataclasses import replace
from typing import NamedTuple

from rulewright.errors import DataError
from rulewright.extractors.measuring.decided import Decided
from rulewright.extractors.training.labelled import row_weights
from rulewright.grammar.rulebook import Rulebook
from rulewright.grammar.stale_counts import noted_weights
from rulewright.hints import Weights
from rulewright.records.columns import find_columns
from rulewright.spelling import Setting


class Weighted(NamedTuple):
    table: Decided
    setting: str | bool | None  # as `origin.settings.weights` holds it
    notes: list[str]


def learned_weights(rulebook: Rulebook, decision: str) -> str | bool | None:
    """The column of weights with which a decision was fitted, or True if they were given as an array."""
    recorded = (origin.settings.weights for origin in rulebook.origins if origin.decision == decision)
    return noted_weights(rulebook.decisions[decision]) or next(recorded, None)


def weighted(table: Decided, weights: Weights) -> Weighted:
    """The table with these weights, or by default with the column that the rules were learned with, if it has that."""
    notes = []
    if weights is None:
        learned_with = learned_weights(table.rulebook, table.decision.name)
        if not learned_with:
            return Weighted(table, None, [])
        if not isinstance(learned_with, str) or not find_columns(table.frame.columns, [learned_with], required=False):
            # A later sample often has the natural rates and needs no weights, so this is not refused.
            note = (
                "The rules were learned with row weights, and here all rows count equally. "
                f"If this table is oversampled too, give {Setting('weights')}."
            )
            return Weighted(table, None, [note])
        weights = learned_with
        notes.append(f'Rows are weighted by "{weights}", as in learning.')
    column = find_columns(table.frame.columns, [weights])[weights] if isinstance(weights, str) else None
    values = row_weights(weights if column is None else table.frame[column], len(table.frame), table.options)
    if not values.any():
        raise DataError("Every row has a weight of 0.")
    return Weighted(replace(table, weights=values), True if column is None else column, notes)
