"""A table as one decision sees it: each row's rule, chances and scores, beside its true class."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from rulewright.engine.deciding.frame.inputs import columns as input_columns
from rulewright.engine.engine import Engine
from rulewright.engine.snapshot import Source
from rulewright.errors import DataError
from rulewright.extractors.finishing.grade_names import find_class
from rulewright.extractors.measuring.evaluate import TrueClasses, expected, refuse_third_class, true_classes
from rulewright.extractors.measuring.predicting import chance_columns, fired_rules, predictions
from rulewright.grammar import model as m
from rulewright.grammar.rulebook import Rulebook
from rulewright.grammar.walk import names, outcomes, rarer_class
from rulewright.hints import Table
from rulewright.records.column import Column
from rulewright.records.columns import find_columns, read_column
from rulewright.records.names import free_name
from rulewright.records.options import ReadOptions
from rulewright.records.read import read_table
from rulewright.records.targets import with_given
from rulewright.records.true_outcomes import with_true_outcomes, written_by_deciding


@dataclass(frozen=True, eq=False)
class Decided:
    """`y` and `given` are positions in `classes`, and `fired` among the rules. Each is -1 where there is none."""

    engine: Engine
    decision: m.Decision
    frame: pd.DataFrame
    options: ReadOptions | None
    target: str
    classes: tuple[m.Value, ...]
    y: np.ndarray
    fired: np.ndarray
    given: np.ndarray
    chances: np.ndarray  # by row and class: the record's own, or else its rule's
    problems: pd.Series
    weights: np.ndarray  # All are 1, unless a refit or a cut-off has set them.
    earlier_results: list[str]  # the columns that deciding had written in the table

    @property
    def rulebook(self) -> Rulebook:
        return self.engine.rulebook

    @property
    def usable(self) -> np.ndarray:
        """The rows that have a true class, no problem and some weight."""
        return (self.y >= 0) & self.problems.isna().to_numpy() & (self.weights > 0)

    @property
    def fitting_weights(self) -> np.ndarray:
        """The weights of the usable rows, with a mean of 1: a weight of 1,000 is not 1,000 rows of evidence."""
        weights = self.weights[self.usable]
        return weights / weights.mean()

    def class_counts(self, rows: np.ndarray) -> np.ndarray:
        """How many of these rows are of each true class."""
        return np.bincount(self.y[rows & (self.y >= 0)], minlength=len(self.classes))

    def bad_class(self, outcome: m.Value | None) -> int:
        """The position of the class that is named, or else of the rarest. A third beside two is refused."""
        refuse_third_class(TrueClasses(self.y, self.classes), self.decision, self.target)
        if outcome is not None:
            return find_class(outcome, self.classes)
        if (rarer := rarer_class(self.decision)) is not None:
            return self.classes.index(rarer)
        sizes = np.bincount(self.y[self.y >= 0], minlength=len(self.classes))
        if not sizes.any():
            raise DataError("The table has no true outcomes to tell which class is the bad one. Name the outcome.")
        if np.count_nonzero(sizes) == 1:  # A table of good rows alone.
            return int(sizes.argmin())
        return int(np.where(sizes > 0, sizes, np.inf).argmin())

    def under(self, rulebook: Rulebook) -> Decided:
        """The same table, decided by another version of the rules."""
        decided = decide_table(rulebook, self.frame, self.target, self.decision.name, self.options)
        return replace(decided, weights=self.weights)

    def sums(self, scores: Sequence[tuple[m.Line, ...]]) -> np.ndarray:
        """What each of these lists of lines adds up to, by list and row."""
        taken = {*self.rulebook.attributes, *self.rulebook.reads, *self.rulebook.relations}
        probes = [m.Score(free_name(f"part_{at}", taken), lines) for at, lines in enumerate(scores)]
        tests = tuple(m.Rule(m.Compare(m.Name(probe.name), ">", m.Const(0)), True) for probe in probes)
        reader = m.Decision(free_name("parts", taken), tests)
        engine = Engine(replace(self.rulebook, statements=(*self.rulebook.statements, *probes, reader)), [reader.name])
        found = engine.decide_frame(self.frame, scores=True, options=self.options)
        return found[[probe.name for probe in probes]].to_numpy(float, na_value=np.nan).T

    def score(self, name: str) -> np.ndarray:
        return self.sums([(m.Line(m.Name(name)),)])[0]


def decide_table(
    source: Source,
    table: Table,
    target: str | None,
    decision: str | None,
    options: ReadOptions | None,
    *,
    needs_truth: bool = True,
) -> Decided:
    """Decide a table. Without `needs_truth` it may lack the column of true outcomes, unless `target` names one."""
    engine = Engine(source)
    chosen = engine.rulebook.decision(decision)
    truth, *inputs = expected(engine.rulebook, chosen.name, target)
    frame = read_table(table, expect=(*with_given(truth), *inputs), options=options)
    if not len(frame):
        raise DataError("The table has no rows.")
    earlier_results = written_by_deciding(frame.columns)
    needs_truth = needs_truth or target is not None
    is_labelled = needs_truth or bool(find_columns(frame.columns, [truth.name], required=False))
    try:
        frame = with_true_outcomes(frame, truth.name)
    except DataError:  # The column holds decisions.
        if needs_truth:
            raise
        is_labelled = False
    if is_labelled:
        y, classes = true_classes(frame, truth, options, is_named=target is not None)
    else:
        y, classes = np.full(len(frame), -1), outcomes(chosen)
    results = engine.decide_frame(frame, [chosen.name], probabilities=bool(chosen.chances), options=options)
    fired = fired_rules(chosen, results)
    given, chances = predictions(chosen, fired, classes)
    if chosen.chances:
        own = chance_columns(chosen, results)
        chances = np.column_stack([own.get(value, np.zeros(len(frame))) for value in classes])
    return Decided(
        engine=engine,
        decision=chosen,
        frame=frame,
        options=options,
        target=truth.name,
        classes=classes,
        y=y,
        fired=fired,
        given=given,
        chances=chances,
        problems=results.iloc[:, -1],
        weights=np.ones(len(frame)),
        earlier_results=[name for name in earlier_results if name in frame and name != truth.name],
    )


def read_input(frame: pd.DataFrame, attribute: m.Attribute, options: ReadOptions | None) -> Column:
    """One of a table's columns, which may be a key within a column of nested records."""
    return read_column(attribute, input_columns(frame, [attribute.name])[attribute.name], options)[0]


def scores_read(rulebook: Rulebook, *nodes: m.Node | None) -> list[str]:
    """The scores that these nodes read directly."""
    return [name for name in names(*nodes) if name in rulebook.scores]
