"""All that the report says of one decision, as numbers."""

from __future__ import annotations

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass, field, replace
from typing import Any

import numpy as np
import pandas as pd

from rulewright.engine.engine import Engine
from rulewright.errors import DataError
from rulewright.extractors.finishing import training_summary
from rulewright.extractors.measuring.amount_errors import amount_columns
from rulewright.extractors.measuring.evaluate import decide_labelled, expected, is_amount, stated_chances
from rulewright.extractors.measuring.predicting import predictions
from rulewright.grammar import model as m
from rulewright.grammar.origin import Origin
from rulewright.grammar.rulebook import Rulebook
from rulewright.grammar.stale_counts import noted_weights, stale_notices
from rulewright.grammar.walk import is_computed, leaves
from rulewright.records.column import Column
from rulewright.records.columns import find_columns, read_column
from rulewright.records.options import ReadOptions
from rulewright.report.amounts import AmountReview, review_amounts
from rulewright.report.drift import Drift, attribute_drift, rule_drift
from rulewright.report.performance import Group, Performance, groups, performance
from rulewright.report.protected import Outcomes, Protected, protected_parts
from rulewright.report.validation import Evidence

MOST_CLASSES = 200
FITTED = (
    "This is the table that the rules were fitted on. Accuracy on it flatters them. "
    "To validate them, or to look for drift, use rows that they have not seen."
)
WEIGHTED = (
    "The rules were learned with row weights, and this report counts each row once. "
    "If the table is oversampled, its rates and calibration are not those of the population."
)


@dataclass(frozen=True)
class Review:
    """`rulebook` holds the decision and what it reads. With no table, `rows` is 0 and the later fields are empty."""

    rulebook: Rulebook
    decision: m.Decision
    origin: Origin | None
    notices: tuple[str, ...] = ()
    rows: int = 0
    fitted: bool | None = None  # Whether the table is the one that the rules were fitted on. None: unknown.
    fingerprint: str | None = None
    decided: Sequence[int] = ()  # by each rule
    refused: int = 0
    bad_cells: Mapping[str, int] = field(default_factory=dict)
    performance: Performance | None = None
    drift: Sequence[Drift] = ()
    rule_drift: Drift | None = None
    groups: Mapping[str, list[Group]] = field(default_factory=dict)
    protected: Mapping[str, Protected] = field(default_factory=dict)
    evidence: Evidence | None = None
    cutoffs: pd.DataFrame | None = None  # what every cut-off would do
    amounts: AmountReview | None = None  # in place of `performance` and `groups`, for an amount

    @property
    def unmatched(self) -> int:
        return self.rows - sum(self.decided) - self.refused

    def to_dict(self) -> dict[str, Any]:
        found = self.performance
        return {
            "terms": self.rulebook.terms,
            "rows": self.rows,
            "training_table": self.fitted,
            "refused": self.refused,
            "unmatched": self.unmatched,
            "accuracy": asdict(found.accuracy) if found and found.accuracy else None,
            "auc": found and found.auc,
            "evidence": self.evidence and self.evidence.to_dict(),
            **({"amounts": self.amounts.to_dict()} if self.amounts else {}),
            "psi": {each.name: each.psi for each in self.drift},
            "rule_psi": self.rule_drift and self.rule_drift.psi,
            "groups": {name: list(map(asdict, each)) for name, each in self.groups.items()},
            "protected": {name: asdict(each) for name, each in self.protected.items()},
            "notices": list(self.notices),
        }


def describe(rulebook: Rulebook, name: str, *notices: str) -> Review:
    """The review of a decision with no table."""
    origins = {each.decision: each for each in rulebook.origins}
    stale = [notice for decision, notice in stale_notices(rulebook).items() if decision == name]
    return Review(rulebook.part(name), rulebook.decisions[name], origins.get(name), (*stale, *notices))


def _counted(
    plain: Review, engine: Engine, frame: pd.DataFrame, options: ReadOptions | None, asked_for_more: bool
) -> Review:
    """The review of a written decision that computes its outcomes: how often each rule fired."""
    name = plain.decision.name
    if asked_for_more:
        raise DataError(f'"{name}" computes its outcomes, so it has no classes to set against a target or by group.')
    results = engine.decide_frame(frame, [name], options=options)
    fired = Counter(rule for cell in results[f"{name}_rule"].dropna().tolist() for rule in np.atleast_1d(cell).tolist())
    decided = [fired[leaf.name] for leaf in leaves(plain.decision)]
    return replace(plain, rows=len(frame), decided=decided, refused=int(results["problem"].notna().sum()))


def review(
    engine: Engine,
    name: str,
    frame: pd.DataFrame,
    target: str | None,
    grouping: Sequence[Column],
    options: ReadOptions | None,
) -> Review:
    """The review of a decision on a table, which needs no true outcomes unless `target` names them."""
    plain = describe(engine.rulebook, name)
    as_amount = engine.rulebook.gives_amount(name) or (target is not None and is_amount(engine.rulebook, name))
    if is_computed(plain.decision) and not plain.origin and not as_amount:
        return _counted(plain, engine, frame, options, asked_for_more=bool(target or grouping))
    decision, origin, ends = plain.decision, plain.origin, leaves(plain.decision)
    truth, *inputs = (amount_columns if as_amount else expected)(engine.rulebook, name, target)
    results = engine.decide_frame(frame, [name], options=options)
    places = {leaf.name: at for at, leaf in enumerate(ends)}
    fired = results[f"{name}_rule"].astype(object).map(places).fillna(-1).to_numpy(dtype=int)
    # Drift is measured in columns of single values.
    inputs = [each for each in inputs if each.type != "timestamp" and not m.is_list(each.type)]
    inputs = [
        each for each in inputs if "." not in each.name or find_columns(frame.columns, [each.name], required=False)
    ]
    cells = {key: frame[actual] for key, actual in find_columns(frame.columns, [a.name for a in inputs]).items()}
    # A value outside a domain or a range is refused by the engine, but it is just what drift should show.
    lenient = [replace(each, open=True, ordered=False, low=None, high=None, optional=True) for each in inputs]
    columns = {each.name: read_column(each, cells[each.name], options)[0] for each in lenient}
    refused = int(results["problem"].notna().sum())
    bad = {each.name: _bad_cells(each, cells[each.name], options) for each in inputs if refused}

    notices, measured, right = [], None, np.full(len(frame), np.nan)
    if as_amount:
        amounts = review_amounts(engine, name, frame, target, grouping, options)
        if amounts.overall is None:
            notices.append(f'The table has no true amounts in a column "{truth.name}". Errors are not measured on it.')
        fitted = _has_fingerprint(origin, columns, ~np.isnan(amounts.actual))
        fitted = fitted or _has_fingerprint(origin, columns, np.ones(len(frame), bool))
        return _on_table(replace(plain, amounts=amounts), notices, fitted, columns, fired, refused, bad)
    try:
        _, _, y, classes = decide_labelled(engine, frame, target, name, options)
        if len(classes) > MOST_CLASSES:
            raise DataError(
                f'"{truth.name}" and the rules have {len(classes):,} classes, and the limit is {MOST_CLASSES}.'
            )
    except DataError as error:
        if target is not None:
            raise
        cause = error if truth.name in frame else f'The table has no column "{truth.name}" of true outcomes.'
        notices.append(f"{cause} Accuracy is not measured on it.")
        fitted = _has_fingerprint(origin, columns, np.ones(len(frame), bool))
    else:
        chances = stated_chances(engine, frame, decision, options)
        labelled, measured = y >= 0, performance(decision, truth.name, fired, y, classes, chances)
        right[labelled] = (predictions(decision, fired, classes)[0] == y)[labelled]
        fitted = _has_fingerprint(origin, columns, labelled) or _has_fingerprint(origin, columns, labelled | True)
        if fitted is None and _saw(decision, fired[labelled], y[labelled], classes):
            fitted = True
    outcomes = Outcomes.of(decision, fired, y, classes) if measured else Outcomes.unlabelled(decision, fired)
    plain = replace(plain, protected=protected_parts(engine.rulebook, frame, [*columns.values()], outcomes, options))
    by_group = {column.name: groups(column, decision, fired, right) for column in grouping}
    measures = replace(
        plain, performance=measured, groups=by_group, rule_drift=rule_drift(engine.rulebook, name, fired)
    )
    return _on_table(measures, notices, fitted, columns, fired, refused, bad)


def _on_table(
    measures: Review,
    notices: Sequence[str],
    fitted: bool | None,
    columns: Mapping[str, Column],
    fired: np.ndarray,
    refused: int,
    bad: Mapping[str, int],
) -> Review:
    """The review with what classes and amounts share: the counts of rows, and the drift of attributes."""
    origin, ends = measures.origin, leaves(measures.decision)
    bins = origin.data.attributes if origin else {}
    drift = [attribute_drift(columns[key], each) for key, each in bins.items() if key in columns]
    cautions = [FITTED] if fitted else []
    if noted_weights(measures.decision) or (origin and origin.settings.weights):
        cautions.append(WEIGHTED)
    return replace(
        measures,
        notices=(*measures.notices, *cautions, *notices),
        rows=len(fired),
        fitted=fitted,
        fingerprint=training_summary.fingerprint(columns.values()) if columns else None,
        decided=np.bincount(fired + 1, minlength=len(ends) + 1)[1:].tolist(),
        refused=refused,
        bad_cells={key: size for key, size in bad.items() if size},
        drift=sorted(drift, key=lambda each: -each.psi),
    )


def _bad_cells(attribute: m.Attribute, cells: pd.Series, options: ReadOptions | None) -> int:
    column, problems = read_column(attribute, cells, options)
    return len(problems) if attribute.optional else int(np.isnan(column.data).sum())


def _has_fingerprint(origin: Origin | None, columns: Mapping[str, Column], rows: np.ndarray) -> bool | None:
    used = origin.data.attributes if origin else None
    if origin is None or not used or used.keys() - columns.keys():
        return None
    return training_summary.fingerprint(columns[name].take(rows) for name in used) == origin.data.fingerprint


def _saw(decision: m.Decision, fired: np.ndarray, y: np.ndarray, classes: tuple[m.Value, ...]) -> bool:
    """Whether every rule meets just the classes that it saw, which is all that a `.rules` file can tell."""
    ends = enumerate(leaves(decision))
    seen = Counter({(at, classes.index(value)): size for at, leaf in ends for value, size in leaf.rule.seen})
    return seen.total() == len(y) and seen == Counter(zip(fired.tolist(), y.tolist()))
