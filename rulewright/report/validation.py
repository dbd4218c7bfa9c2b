"""The evidence that a validator asks of a score, on one labelled table."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from rulewright.arguments import check_count
from rulewright.engine.engine import Engine
from rulewright.engine.snapshot import Source
from rulewright.errors import DataError
from rulewright.extractors.cards.weights import learned_weights
from rulewright.extractors.measuring.amount_errors import decide_amount_table
from rulewright.extractors.measuring.decided import Decided, decide_table, scores_read
from rulewright.extractors.measuring.evaluate import is_amount, score_amounts
from rulewright.extractors.measuring.ranking import amount_gini, gini, ks
from rulewright.extractors.training.labelled import column_names
from rulewright.extractors.training.quantiles import equal_bands
from rulewright.grammar.model import Value
from rulewright.grammar.origin import Evaluation
from rulewright.grammar.walk import leaves
from rulewright.hints import Table
from rulewright.json_data import json_data
from rulewright.records.columns import find_columns
from rulewright.records.options import ReadOptions
from rulewright.records.text_columns import with_text_columns
from rulewright.report import amount_evidence
from rulewright.report.bins import bin_table
from rulewright.report.stability import MOST_RESAMPLES, by_period, chosen_again

GAINS_BANDS = 10


@dataclass(frozen=True, eq=False, repr=False)
class Evidence:
    """How a decision ranks `rows` with a true outcome, of which `bad` have `outcome`. `docs/scorecards.md` has more.

    The other rows of the table are `left_out`: they have no true outcome, or no decision. An amount has `errors`, and
    no `outcome`, `bad` or `ks`. Its `gini` is the normalised one, and its tables hold errors in place of bad rates.
    """

    decision: str
    outcome: Value | None
    rows: int
    bad: int | None
    left_out: int
    gini: float
    ks: float | None
    grades: pd.DataFrame
    gains: pd.DataFrame
    attributes: pd.DataFrame
    bins: pd.DataFrame
    periods: pd.DataFrame | None = None
    selection: pd.DataFrame | None = None
    errors: Evaluation | None = None
    notes: tuple[str, ...] = ()

    def __repr__(self) -> str:
        second = f"mean error {self.errors.mae:.4g}" if self.errors else f"KS {self.ks:.3f}"
        return f"<Evidence on {self.decision}: Gini {self.gini:.3f}, {second}, {self.rows:,} rows>"

    def to_dict(self) -> dict[str, Any]:
        """Everything as JSON data, with each table as a list of its rows."""
        plain = {key: v.to_dict("records") if isinstance(v, pd.DataFrame) else v for key, v in vars(self).items()}
        return json_data(plain)


def evidence(
    rules: Source,
    frame: Table,
    target: str | None = None,
    *,
    outcome: Value | None = None,
    period: str | None = None,
    resamples: int = 0,
    exclude: Iterable[str] = (),
    decision: str | None = None,
    options: ReadOptions | None = None,
) -> Evidence:
    """Gini, KS, a gains table, and the counts of each grade and each bin, for any rules on a labelled table.

    For an amount it gives the errors in all, and by rule, tenth, bin and period.

    Args:
        rules: A rulebook, a knowledge base, an engine or a path.
        frame: A labelled frame or file.
        target: Its column of true outcomes, if not the one learned from.
        outcome: The bad class. By default it is the rarest.
        period: A column of dates or of periods, by which to give `periods`.
        resamples: Learn again on so many samples of the table, to give `selection`.
        exclude: The columns that those fits must not use. The period is always left out.
        decision: The decision, if there are several.
        options: How to read the table.
    """
    engine = Engine(rules)
    if not is_amount(engine.rulebook, decision):
        return evidence_of(decide_table(engine, frame, target, decision, options), outcome, period, resamples, exclude)
    name = engine.rulebook.decision(decision).name
    if outcome is not None:
        raise DataError(f'"{name}" gives an amount, so it has no bad class.')
    amounts = decide_amount_table(engine, frame, target, name, options)
    rows = amounts.usable
    if not rows.any():
        raise DataError(f'No row has both a decision and a true amount in "{amounts.target}".')
    bins = amount_evidence.by_bin(amounts)
    return Evidence(
        decision=name,
        outcome=None,
        rows=int(rows.sum()),
        bad=None,
        left_out=int((~rows).sum()),
        gini=amount_gini(amounts.given[rows], amounts.actual[rows]),
        ks=None,
        grades=amounts.errors_by_rule(),
        gains=amount_evidence.by_tenth(amounts),
        attributes=amount_evidence.by_attribute(bins),
        bins=bins,
        periods=None if period is None else amount_evidence.by_period(amounts, period),
        selection=amount_evidence.selection(amounts, resamples, exclude, period) if resamples else None,
        errors=score_amounts(amounts.predicted[:, rows], amounts.actual[rows]),
    )


def evidence_of(
    table: Decided, outcome: Value | None, period: str | None, resamples: int, exclude: Iterable[str]
) -> Evidence:
    check_count("resamples", resamples, 0, MOST_RESAMPLES)
    bad = table.bad_class(outcome)
    read = scores_read(table.rulebook, *table.decision.chances) or scores_read(table.rulebook, table.decision)
    score = table.score(read[0]) if len(read) == 1 else None
    has_chances = bool(table.decision.chances) or all(leaf.confidence is not None for leaf in leaves(table.decision))
    chances = table.chances[:, bad] if has_chances else np.full(len(table.y), np.nan)
    risk = _risk(table, bad, score)
    rows = table.usable & (table.fired >= 0) & ~np.isnan(risk)
    is_bad = table.y[rows] == bad
    if is_bad.all() or not is_bad.any():
        raise DataError(f'Ranking needs decided rows with "{table.classes[bad]}" and without it, in "{table.target}".')
    bins = bin_table(table, rows, is_bad)
    attributes = bins.groupby("attribute", sort=False, observed=True).agg(bins=("bin", "size"), iv=("iv", "sum"))
    selection = None
    if resamples:
        selection = chosen_again(
            table.engine,
            table.decision.name,
            table.frame,
            table.target,
            [np.flatnonzero(table.y == each) for each in range(len(table.classes))],
            resamples=resamples,
            exclude=[*column_names(exclude), *column_names(period), *table.earlier_results],
            options=table.options,
        )
    return Evidence(
        table.decision.name,
        table.classes[bad],
        len(is_bad),
        int(is_bad.sum()),
        int((~rows).sum()),
        gini(risk[rows], is_bad),
        ks(risk[rows], is_bad),
        _grades(table, rows, is_bad, chances[rows]),
        _gains(risk[rows], is_bad, chances[rows], None if score is None else score[rows]),
        attributes.sort_values("iv", ascending=False, kind="stable").reset_index(),
        bins,
        None if period is None else by_period(table, period, risk, bad),
        selection,
        notes=_weight_notes(table),
    )


def _weight_notes(table: Decided) -> tuple[str, ...]:
    column = learned_weights(table.rulebook, table.decision.name)
    if not isinstance(column, str) or not find_columns(table.frame.columns, [column], required=False):
        return ()
    return (f'The table has the weights "{column}", but each row counts once here. These are not weighted rates.',)


def _risk(table: Decided, bad: int, score: np.ndarray | None) -> np.ndarray:
    """What ranks the rows: their chances, or a score that states none, turned the way that its rules read it."""
    decided, stated = table.fired >= 0, table.chances[:, bad]
    if table.decision.chances or score is None or not decided.any():
        return stated
    lean = (score[decided] - score[decided].mean()) @ (stated[decided] - stated[decided].mean())
    return np.sign(lean) * score if abs(lean) > 1e-9 else stated


def _counts(band_of_row: np.ndarray, bands: int, is_bad: np.ndarray, chances: np.ndarray) -> dict[str, np.ndarray]:
    rows, bad, stated = (np.bincount(band_of_row, each, bands) for each in (None, is_bad, chances))
    with np.errstate(invalid="ignore"):
        return {"rows": rows, "bad": bad.astype(int), "bad_rate": bad / rows, "chance": stated / rows}


def _grades(table: Decided, rows: np.ndarray, is_bad: np.ndarray, chances: np.ndarray) -> pd.DataFrame:
    ends = leaves(table.decision)
    named = {"rule": [leaf.name for leaf in ends], "outcome": [leaf.outcome for leaf in ends]}
    return with_text_columns(pd.DataFrame(named | _counts(table.fired[rows], len(ends), is_bad, chances)))


def _gains(risk: np.ndarray, is_bad: np.ndarray, chances: np.ndarray, score: np.ndarray | None) -> pd.DataFrame:
    """Tenths of the rows, the riskiest first. Rows of equal risk stay together, so there may be fewer."""
    _, places, sizes = np.unique(-risk, return_inverse=True, return_counts=True)
    bands = (equal_bands(sizes, GAINS_BANDS) if len(sizes) > GAINS_BANDS else np.arange(len(sizes)))[places]
    size = int(bands.max()) + 1
    found: dict[str, Any] = {"band": np.arange(1, size + 1)}
    if score is not None:
        found["lowest_score"] = [score[bands == band].min() for band in range(size)]
        found["highest_score"] = [score[bands == band].max() for band in range(size)]
    found |= _counts(bands, size, is_bad, chances)
    rows, bad = found["rows"].cumsum(), found["bad"].cumsum()
    share, caught, lost = rows / rows[-1], bad / bad[-1], (rows - bad) / (rows[-1] - bad[-1])
    return pd.DataFrame(found | {"share": share, "caught": caught, "lift": caught / share, "ks": np.abs(caught - lost)})
