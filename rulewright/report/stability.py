"""Whether rules hold up: from one period to the next, and when they are learned again on other rows."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterable, Sequence
from datetime import date
from typing import Any

import numpy as np
import pandas as pd

from rulewright.engine.engine import Engine
from rulewright.errors import DataError
from rulewright.extractors.cards.weights import learned_weights
from rulewright.extractors.learn import METHODS, learn
from rulewright.extractors.measuring.decided import Decided
from rulewright.extractors.measuring.evaluate import is_amount
from rulewright.extractors.measuring.ranking import gini, ks
from rulewright.grammar import model as m
from rulewright.grammar.rulebook import Rulebook
from rulewright.grammar.values import spelt
from rulewright.grammar.walk import leaves, outcomes, walk
from rulewright.records.columns import find_columns
from rulewright.records.inferring.attributes import infer_column
from rulewright.records.options import ReadOptions
from rulewright.records.text_columns import with_text_columns
from rulewright.report.drift import rows_seen
from rulewright.report.statistics import psi_by_chance, psi_parts

MOST_PERIODS = 120
USUAL_PERIODS = 24  # Dates go by month if that gives no more than this, and else by quarter or by year.
RESAMPLED = 0.632  # the share of distinct rows in a bootstrap sample
MOST_RESAMPLES = 1000
NOT_REPEATED = ("network", "cross_validate_curve")


def by_period(table: Decided, period: str, risk: np.ndarray, bad: int) -> pd.DataFrame:
    """A row for each period. `psi` is of the rules that decide, against their counts, or else the first period."""
    labels, period_of_row = periods_of(table.frame, period, table.options)
    ends = leaves(table.decision)
    before = rows_seen(table.rulebook, table.decision.name)
    found: list[dict[str, object]] = []
    for position, label in enumerate(labels):
        inside = (period_of_row == position) & (table.fired >= 0) & ~np.isnan(risk)
        if not inside.any():
            continue
        now, known = np.bincount(table.fired[inside], minlength=len(ends)), inside & (table.y >= 0)
        before = before if before.all() or found else now
        is_bad, has_outcomes = table.y[known] == bad, known.any()
        found.append(
            {
                "period": label,
                "rows": int(inside.sum()),
                "approval_rate": float((table.given[inside] != bad).mean()),
                "bad_rate": float(is_bad.mean()) if has_outcomes else np.nan,
                "gini": gini(risk[known], is_bad) if has_outcomes else np.nan,
                "ks": ks(risk[known], is_bad),
                "psi": float(psi_parts(before, now).sum()),
                "psi_by_chance": psi_by_chance(before, now),
            }
        )
    return with_text_columns(pd.DataFrame(found))


def periods_of(frame: pd.DataFrame, period: str, options: ReadOptions | None) -> tuple[list[str], np.ndarray]:
    """A column's periods in order, with a last one for rows that have none, and each row's position among them."""
    column = infer_column(frame[find_columns(frame.columns, [period])[period]], options, [], find_codes=False)
    gaps = np.isnan(column.data)
    cells, places = np.unique(column.data[~gaps], return_inverse=True)
    values = [column.value(cell) for cell in cells]
    labels = list(map(spelt, values))
    if days := [value for value in values if isinstance(value, date)]:
        for spelling in ("{0.year}-{0.month:02d}", "{0.year} Q{1}", "{0.year}"):
            labels = [spelling.format(day, (day.month + 2) // 3) for day in days]
            if len(set(labels)) <= USUAL_PERIODS:
                break
    positions = {label: at for at, label in enumerate(dict.fromkeys(labels))}
    if len(positions) > MOST_PERIODS:
        raise DataError(
            f'"{column.name}" has {len(positions):,} values. A period is a date, or one of {MOST_PERIODS} or fewer.'
        )
    period_of_row = np.full(len(gaps), len(positions))
    period_of_row[~gaps] = np.array([positions[label] for label in labels], dtype=int)[places]
    return [*positions, "(missing)"], period_of_row


def chosen_again(
    engine: Engine,
    decision: str,
    frame: pd.DataFrame,
    target: str,
    strata: Sequence[np.ndarray],
    *,
    resamples: int,
    exclude: Iterable[str],
    options: ReadOptions | None,
) -> pd.DataFrame:
    """For each attribute, the share of resamples on which the rules' method, with their settings, uses it.

    Each resample takes the same share of the rows in each of the `strata`.
    """
    settings = _how_learned(engine.rulebook, decision)
    protected = find_columns(frame.columns, engine.rulebook.protected, required=False).values()
    settings |= {"exclude": [*exclude, *protected], "options": options}
    if isinstance(weights := learned_weights(engine.rulebook, decision), str):
        # Left among the columns, the weights of an oversampled table would give its classes away.
        settings["weights"] = find_columns(frame.columns, [weights], required=False).get(weights)
    in_use = [attribute.name for attribute in engine.needs([decision])]
    counts = Counter(dict.fromkeys(in_use, 0))
    rng = np.random.default_rng(0)
    for _ in range(resamples):
        # Without replacement, since a learner would take copies of a row for evidence, or else merge them.
        rows = np.concatenate([rng.permutation(each)[: int(np.ceil(RESAMPLED * len(each)))] for each in strata])
        counts.update(list(learn(frame.iloc[np.sort(rows)], target, **settings).attributes))
    found = [(attribute, attribute in in_use, times / resamples) for attribute, times in counts.most_common()]
    return with_text_columns(pd.DataFrame(found, columns=["attribute", "in_use", "chosen"]))


def _how_learned(rulebook: Rulebook, decision: str) -> dict[str, Any]:
    """The arguments with which `learn` gave a decision, or else those that give rules most like it."""
    amount = is_amount(rulebook, decision)
    for origin in rulebook.origins:
        if origin.decision == decision and origin.method in METHODS:
            settings = {key: value for key, value in origin.settings.other.items() if key not in NOT_REPEATED}
            common = {key: origin.settings[key] for key in ("max_terms", "plain", "min_gain") if key in origin.settings}
            return settings | common | {"method": origin.method, "amount": amount}
    lines = (node for node in walk(*rulebook.scores.values()) if isinstance(node, m.Line))
    has_tables = any(isinstance(line.points, m.Block) for line in lines)
    is_card = has_tables and not amount and len(outcomes(rulebook.decisions[decision])) == 2
    return {"method": "scorecard" if is_card else "auto", "amount": amount}
