"""The part of a review that a validator asks for, which needs true outcomes."""

from __future__ import annotations

from collections.abc import Iterable
from contextlib import suppress
from dataclasses import replace
from typing import TypedDict

import pandas as pd

from rulewright.engine.engine import Engine
from rulewright.errors import DataError
from rulewright.extractors.cards.trade_off import Money, trade_off
from rulewright.extractors.measuring.amount_errors import decide_amount_table
from rulewright.extractors.measuring.decided import decide_table
from rulewright.grammar.model import Value
from rulewright.records.options import ReadOptions
from rulewright.report import amount_evidence
from rulewright.report.amounts import AmountReview
from rulewright.report.review import Review
from rulewright.report.validation import evidence_of


class EvidenceKeywords(TypedDict, total=False):
    """What `report` passes to `evidence` and to `cutoff_table`."""

    outcome: Value | None
    period: str | None
    resamples: int
    exclude: Iterable[str]
    gain: Money
    loss: Money


def is_asked(asked: EvidenceKeywords) -> bool:
    return bool(asked.get("resamples")) or any(
        asked.get(key) is not None for key in ("outcome", "period", "gain", "loss")
    )


def with_evidence(
    review: Review, engine: Engine, frame: pd.DataFrame, options: ReadOptions | None, asked: EvidenceKeywords
) -> Review:
    """The review with its evidence and cut-offs, if it has two classes or they were asked for.

    What cannot be measured is left out, unless it was asked for.
    """
    measured, name = review.performance, review.decision.name
    if review.amounts and is_asked(asked):
        return replace(review, amounts=_with_stability(review.amounts, engine, name, frame, options, asked))
    if measured is None and is_asked(asked):
        raise DataError(" ".join([f'The evidence on "{name}" needs true outcomes.', *review.notices]))
    if measured is None or (measured.positive is None and not is_asked(asked)):
        return review
    table = decide_table(engine, frame, measured.target, name, options)
    outcome, gain, loss = asked.get("outcome"), asked.get("gain"), asked.get("loss")
    with suppress(*() if is_asked(asked) else (DataError,)):
        found = evidence_of(table, outcome, asked.get("period"), asked.get("resamples", 0), asked.get("exclude", ()))
        review = replace(review, evidence=found)
    with suppress(*(DataError,) if gain is None and loss is None else ()):
        review = replace(review, cutoffs=trade_off(table, table.bad_class(outcome), gain, loss))
    return review


def _with_stability(
    amounts: AmountReview,
    engine: Engine,
    name: str,
    frame: pd.DataFrame,
    options: ReadOptions | None,
    asked: EvidenceKeywords,
) -> AmountReview:
    """An amount's review with its errors by period, and its resamples."""
    if any(asked.get(key) is not None for key in ("outcome", "gain", "loss")):
        raise DataError(f'A bad class and a profit are for classes, and "{name}" gives an amount.')
    if amounts.overall is None:
        raise DataError(f'The evidence on "{name}" needs true amounts, in a column "{amounts.target}".')
    table = decide_amount_table(engine, frame, amounts.target, name, options)
    period, resamples = asked.get("period"), asked.get("resamples", 0)
    return replace(
        amounts,
        periods=None if period is None else amount_evidence.by_period(table, period),
        selection=amount_evidence.selection(table, resamples, asked.get("exclude", ()), period) if resamples else None,
    )
