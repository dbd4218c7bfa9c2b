"""What each cut-off would do to a table: how many are approved, how many of those go bad, and the profit."""

from __future__ import annotations

import numpy as np
import pandas as pd

from rulewright.arguments import check_count, check_number
from rulewright.engine.snapshot import Source
from rulewright.errors import DataError
from rulewright.extractors.cards.card import card_of
from rulewright.extractors.cards.many_classes import ordering_score
from rulewright.extractors.cards.weights import weighted
from rulewright.extractors.measuring.decided import Decided, decide_table, read_input
from rulewright.grammar import model as m
from rulewright.grammar.walk import leaves
from rulewright.hints import Table, Weights
from rulewright.records.options import ReadOptions

Money = float | str | None
CHANCE_DIGITS = 12  # Rounding to these takes off binary noise, so that 1 - 0.7 meets a cut-off of 0.3.


def cutoff_table(
    rules: Source,
    frame: Table,
    outcome: m.Value | None = None,
    *,
    gain: Money = None,
    loss: Money = None,
    steps: int | None = 20,
    target: str | None = None,
    decision: str | None = None,
    weights: Weights = None,
    options: ReadOptions | None = None,
) -> pd.DataFrame:
    """A row for each cut-off, from the strictest. A record is approved if it is decided and not given `outcome`.

    The columns are the `chance` of the outcome from which it is given, the last `score` approved if a score decides,
    the rows `approved`, the `approval_rate`, the `bad_rate` among those, the share of all bad rows that is `caught`,
    and the `profit`. Rows with no true outcome count only as approved or not. The rates and the profit are
    weighted, and `approved` is not.

    Args:
        rules: A rulebook, a knowledge base, an engine or a path.
        frame: A frame or a file.
        outcome: The bad class. By default it is the rarest.
        gain: What an approved row earns if it is not bad: a number, or a column.
        loss: What it costs if it is.
        steps: About how many cut-offs to give, or None for every one that makes a difference.
        target: The column of true outcomes, if not the one learned from.
        decision: The decision, if there are several.
        weights: A column of row weights, or a weight for each row. By default, the column used in learning, if any.
        options: How to read the table.
    """
    if steps is not None:
        check_count("steps", steps)
    table = weighted(decide_table(rules, frame, target, decision, options, needs_truth=False), weights).table
    return thinned(trade_off(table, table.bad_class(outcome), gain, loss), steps)


def can_move(table: Decided) -> bool:
    """Whether the decision has chances for a cut-off to go by."""
    card = card_of(table.rulebook, table.decision)
    if (card and card.first_grade is not None) or ordering_score(table.rulebook, table.decision):
        return True
    return table.decision.policy == "first" and all(leaf.confidence is not None for leaf in leaves(table.decision))


def trade_off(table: Decided, bad: int, gain: Money = None, loss: Money = None) -> pd.DataFrame:
    """`cutoff_table`, with every cut-off."""
    if not can_move(table):
        raise DataError(f'A cut-off needs the policy "first" and a confidence on each rule of "{table.decision.name}".')
    if (gain is None) != (loss is None):
        raise DataError("A profit needs both a gain and a loss.")
    decision, card = table.decision, card_of(table.rulebook, table.decision)
    movable, score = table.fired >= 0, None
    if card and card.first_grade is not None:
        movable &= card.is_graded(table.fired)
        score, chances = table.score(card.score.name), table.chances[:, bad]
    elif ordering_score(table.rulebook, decision):
        chances = table.chances[:, bad]
    else:
        by_rule = [(leaf.probabilities(table.classes) or ())[bad] for leaf in leaves(decision)]
        chances = np.array(by_rule).round(CHANCE_DIGITS)[table.fired]
    movable &= ~np.isnan(chances)
    if not movable.any():
        raise DataError("No row of the table is decided by a rule that a cut-off moves.")
    always_approved = ~movable & (table.given >= 0) & (table.given != bad)
    levels, firsts, level_of_row = np.unique(chances[movable], return_index=True, return_inverse=True)

    def approved(values: np.ndarray) -> np.ndarray:
        """The sum over the approved rows, as each level of chance in turn is let in."""
        return values[always_approved].sum() + np.bincount(level_of_row, values[movable]).cumsum()

    is_bad, labelled = table.y == bad, table.y >= 0
    weights = table.weights
    rows, bad_approved = approved(np.ones(len(is_bad))), approved(weights * is_bad)
    found = {"chance": np.append(levels[1:], 1.0)}
    if score is not None:
        found["score"] = score[movable][firsts]
    with np.errstate(invalid="ignore"):
        found |= {
            "approved": rows.astype(int),
            "approval_rate": approved(weights) / weights.sum(),
            "bad_rate": bad_approved / approved(weights * labelled),
            "caught": 1 - bad_approved / weights[is_bad].sum(),
        }
    if gain is not None and loss is not None:
        earned = _money(table, "gain", gain, labelled & ~is_bad) - _money(table, "loss", loss, is_bad)
        found["profit"] = approved(weights * earned) if labelled.any() else np.full(len(rows), np.nan)
    return pd.DataFrame(found)


def thinned(every: pd.DataFrame, steps: int | None) -> pd.DataFrame:
    """The cut-offs at about equal steps of the approval rate, and the most profitable."""
    if steps is None or len(every) <= steps:
        return every
    wanted = np.arange(1, steps + 1) / steps
    kept = np.searchsorted(every["approval_rate"], wanted).clip(max=len(every) - 1).tolist()
    if "profit" in every and every["profit"].notna().any():
        kept.append(int(every["profit"].argmax()))
    return every.iloc[np.unique(kept)].reset_index(drop=True)


def _money(table: Decided, name: str, given: float | str, rows: np.ndarray) -> np.ndarray:
    """The amount in each of these rows, and 0 in the others."""
    if not isinstance(given, str):
        return check_number(name, given) * rows
    amounts = read_input(table.frame, m.Attribute(given, "number", low=0), table.options).data
    is_faulty = rows & ~(amounts >= 0)  # A gap fails the test too.
    if is_faulty.any():
        raise DataError(f'Row {is_faulty.argmax() + 1}: the {name} in "{given}" must be a number of 0 or more.')
    return np.where(rows, amounts, 0)
