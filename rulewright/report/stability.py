"""Whether rules hold up: from one period to the next, and when they are learned again on other rows."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterable
from datetime import date

import numpy as np
import pandas as pd

from rulewright.errors import DataError
from rulewright.extractors.learn import METHODS, learn
from rulewright.extractors.measuring.decided import Decided
from rulewright.extractors.measuring.ranking import gini, ks
from rulewright.extractors.training.labelled import column_names
from rulewright.grammar import model as m
from rulewright.grammar.values import spelt
from rulewright.grammar.walk import leaves, walk
from rulewright.records.column import Column
from rulewright.records.columns import find_columns
from rulewright.records.inferring.attributes import infer_column
from rulewright.records.text_columns import with_text_columns
from rulewright.report.statistics import psi_by_chance, psi_parts

MOST_PERIODS = 120
USUAL_PERIODS = 24  # Dates go by month if that gives no more than this, and else by quarter or by year.
RESAMPLED = 0.632  # the share of distinct rows in a bootstrap sample
NOT_REPEATED = ("network", "cross_validate_curve")


def by_period(table: Decided, period: str, risk: np.ndarray, bad: int) -> pd.DataFrame:
    """A row for each period. `psi` is of the rules that decide, against their counts, or else the first period."""
    cells = table.frame[find_columns(table.frame.columns, [period])[period]]
    labels, period_of_row = _periods(infer_column(cells, table.options, [], find_codes=False))
    ends = leaves(table.decision)
    before = np.array([sum(size for _, size in leaf.rule.seen) for leaf in ends])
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


def _periods(column: Column) -> tuple[list[str], np.ndarray]:
    """The periods in order, with a last one for rows that have none, and each row's position among them."""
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


def chosen_again(table: Decided, resamples: int, exclude: Iterable[str], seed: int = 0) -> pd.DataFrame:
    """For each attribute, the share of resamples on which the rules' method, with their settings, uses it."""
    name = table.decision.name
    origin = next((each for each in table.rulebook.origins if each.decision == name and each.method in METHODS), None)
    if origin:
        method, settings = origin.method, {k: v for k, v in origin.settings.other.items() if k not in NOT_REPEATED}
        settings |= {key: origin.settings[key] for key in ("max_terms", "plain", "min_gain") if key in origin.settings}
    else:
        has_tables = any(
            isinstance(node, m.Line) and isinstance(node.points, m.Block)
            for node in walk(*table.rulebook.scores.values())
        )
        method, settings = "scorecard" if has_tables and len(table.classes) == 2 else "auto", {}
    protected = find_columns(table.frame.columns, table.rulebook.protected, required=False).values()
    settings |= {"exclude": [*column_names(exclude), *protected], "options": table.options}
    in_use = [attribute.name for attribute in table.engine.needs([name])]
    counts = Counter(dict.fromkeys(in_use, 0))
    rng = np.random.default_rng(seed)
    by_class = [np.flatnonzero(table.y == each) for each in range(len(table.classes))]
    for _ in range(resamples):
        # Without replacement, since a learner would take copies of a row for evidence, or else merge them.
        rows = np.concatenate([rng.permutation(each)[: int(np.ceil(RESAMPLED * len(each)))] for each in by_class])
        counts.update(list(learn(table.frame.iloc[np.sort(rows)], table.target, method=method, **settings).attributes))
    found = [(attribute, attribute in in_use, times / resamples) for attribute, times in counts.most_common()]
    return with_text_columns(pd.DataFrame(found, columns=["attribute", "in_use", "chosen"]))
