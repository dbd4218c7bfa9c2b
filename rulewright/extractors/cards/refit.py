"""Fitting edited or written rules to a table: the tests stay, and points, chances and counts are found anew."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import replace

import numpy as np

from rulewright.engine.engine import Engine
from rulewright.engine.snapshot import Source
from rulewright.errors import DataError
from rulewright.extractors.cards.card import card_of, with_statements
from rulewright.extractors.cards.counts import counted, readers_of, renamed, revised
from rulewright.extractors.cards.grades import FEWEST_ROWS, check_grades
from rulewright.extractors.cards.refit_classes import refit_classes
from rulewright.extractors.cards.refit_points import refit_points
from rulewright.extractors.cards.regrading import regraded
from rulewright.extractors.cards.weights import weighted
from rulewright.extractors.finishing import training_summary
from rulewright.extractors.measuring.decided import Decided, decide_table, read_input, scores_read
from rulewright.extractors.measuring.evaluate import expected, is_amount
from rulewright.extractors.measuring.measures import Coverage
from rulewright.extractors.training.dataset import Dataset
from rulewright.extractors.training.labelled import column_names
from rulewright.extractors.training.threads import one_thread
from rulewright.grammar.checking.statements import check
from rulewright.grammar.model import is_list
from rulewright.grammar.notes import as_notes
from rulewright.grammar.origin import Origin, Scores, TrainingData
from rulewright.grammar.rulebook import Rulebook
from rulewright.grammar.stale_counts import sealed, with_weights_noted
from rulewright.hints import Table, Weights
from rulewright.records.columns import find_columns
from rulewright.records.options import ReadOptions
from rulewright.records.targets import as_learned


@one_thread()
def refit(
    rules: Source,
    frame: Table,
    target: str | None = None,
    *,
    decision: str | None = None,
    grades: int | None = None,
    free: Iterable[str] | str | bool = (),
    weights: Weights = None,
    options: ReadOptions | None = None,
) -> Rulebook:
    """A copy of the rules with the same tests and outcomes, and with points, chances and counts fitted on a table.

    A score keeps its scale, so a cut-off keeps its chance. A table of bins turns no more often than it did, if that
    was at most once. Rules with no score get counts and confidences.

    Args:
        rules: A rulebook, a knowledge base, an engine or a path.
        frame: A labelled frame or file.
        target: Its column of true outcomes, if not the one learned from.
        decision: The decision, if there are several.
        grades: Cut the score anew into this many grades, about the same cut-off.
        free: The attributes whose bins may take any shape, or True for all.
        weights: A column of row weights, or a weight for each row. By default, the column used in learning, if any.
        options: How to read the table.
    """
    check_grades(grades)
    engine = Engine(rules)
    if is_amount(engine.rulebook, decision):
        name = engine.rulebook.decision(decision).name
        raise DataError(f'"{name}" gives an amount, and a refit is for classes. Learn it again from the table.')
    table, weighted_by, notes = weighted(decide_table(engine, frame, target, decision, options), weights)
    rulebook, name = table.rulebook, table.decision.name
    notes += _left_out(table)
    freed = list(rulebook.attributes) if free is True else column_names(free or ())
    freed = list(find_columns(rulebook.attributes, freed).values())

    scores = scores_read(rulebook, *table.decision.chances) or scores_read(rulebook, table.decision)
    if scores:
        if len(table.classes) == 2 and len(scores) == 1:
            changed, said = refit_points(table, scores[0], freed)
        else:
            changed, said = refit_classes(table, scores)
        table, notes = table.under(with_statements(rulebook, *changed)), notes + said
        if others := readers_of(rulebook, scores, name):
            raise DataError(f"New points would also change what else reads this score: {', '.join(others)}.")
    if grades is not None:
        card = card_of(table.rulebook, table.decision)
        table = table.under(with_statements(table.rulebook, regraded(card, table, None, grades)))
    if table.decision.policy != "first":
        # Here the confidences choose among the rules, so they are fitted first, and the rows are then decided anew.
        covered = list(Coverage(table.engine, table.frame, options).of_rules(table.decision, table.fired))
        table = table.under(with_statements(table.rulebook, counted(table, covered)[0]))
        fitted, said = counted(table, covered)
    else:
        fitted, said = counted(table)

    def anew(origin: Origin) -> Origin:
        settings = replace(origin.settings, target=table.target, weights=weighted_by)
        said_here = as_notes([f"Refitted on {table.usable.sum():,} rows.", *notes, *said])
        return replace(origin, settings=settings, scores=Scores(), data=_summary(table), curve=(), notes=said_here)

    result = revised(with_statements(table.rulebook, renamed(fitted)), name, "refit", anew)
    check(result)
    return with_weights_noted(sealed(result, name), name, weighted_by)


def _left_out(table: Decided) -> list[str]:
    """Notes on the rows that cannot be used. Too few that can are refused."""
    notes, rows = [], len(table.y)
    unlabelled = int((table.y < 0).sum())
    if unlabelled:
        notes.append(f'Left out {unlabelled:,} of {rows:,} rows, which have no "{table.target}".')
    weightless = int(((table.y >= 0) & (table.weights == 0)).sum())
    if weightless:
        notes.append(f"Left out {weightless:,} of {rows:,} rows, which have a weight of 0.")
    refused = np.flatnonzero((table.y >= 0) & (table.weights > 0) & ~table.usable)
    if len(refused):
        first = f"row {refused[0] + 1}: {table.problems.iloc[refused[0]]}"
        notes.append(f"Left out {len(refused):,} of {rows:,} rows, which have a problem, as in {first}")
    if table.usable.sum() < FEWEST_ROWS or len(np.unique(table.y[table.usable])) < 2:
        raise DataError(" ".join([f"A refit needs {FEWEST_ROWS} rows or more, of at least two classes.", *notes]))
    return notes


def _summary(table: Decided) -> TrainingData:
    rows = np.flatnonzero(table.usable)
    attributes = table.engine.needs([table.decision.name])
    # Drift is measured in columns of single values.
    single = [each for each in attributes if each.type != "timestamp" and not is_list(each.type)]
    columns = [read_input(table.frame, each, table.options).take(rows) for each in single]
    data = Dataset(table.decision.name, tuple(columns), table.y[rows], table.classes, table.fitting_weights)
    truth, *_ = expected(table.rulebook, table.decision.name, table.target)
    return training_summary.summarise(replace(data, target=as_learned(truth, table.options)), columns)
