"""The method itself: settings and rows in, a draft out."""

from __future__ import annotations

import math
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
from scipy.special import expit

from rulewright.arguments import check_number
from rulewright.errors import DataError, did_you_mean
from rulewright.extractors.cards.grades import (
    FEWEST_ROWS,
    Scored,
    check_grades,
    grade_cuts,
    grade_rules,
    stated_within_counts,
)
from rulewright.extractors.cards.logistic import base_points
from rulewright.extractors.cards.points import Scale
from rulewright.extractors.finishing.grade_names import find_class, word
from rulewright.extractors.methods.scorecard.cells import cut_into_cells, is_ordered
from rulewright.extractors.methods.scorecard.stepwise import Candidate, Search
from rulewright.extractors.training.dataset import Dataset, Draft
from rulewright.extractors.training.folds import effective_sizes, without_copies
from rulewright.extractors.training.labelled import column_names
from rulewright.extractors.training.threads import one_thread
from rulewright.grammar import model as m
from rulewright.grammar.notes import Note
from rulewright.grammar.text.printer import literal
from rulewright.grammar.walk import walk

# By custom a bin holds a twentieth of the rows. In a large table, so many give its rate closely enough.
LEAST_SHARE, ENOUGH_ROWS = 0.05, 500
SCALE = Scale()


@one_thread()
def fit(
    data: Dataset,
    *,
    seed: int = 0,  # Nothing here is random.
    max_terms: int | None = None,
    bins: Mapping[str, Sequence[Any]] | None = None,
    force: Iterable[str] | str = (),
    free: Iterable[str] | str | bool = (),
    monotone: Mapping[str, m.Value] | None = None,
    min_rows: float | None = None,
    grades: int | None = None,
) -> Draft:
    """A card on the customary scale, whose points favour the commoner class. `docs/scorecards.md` has the settings."""
    if len(data.classes) != 2:
        found = f"has {len(data.classes)}" if data.classes else "is an amount"
        raise DataError(f'A scorecard needs two classes, and "{data.name}" {found}. Try method "auto".')
    check_grades(grades)
    favoured = int(np.bincount(data.y, data.weights, 2).argmax())
    data = without_copies(data)
    usual_rows = max(FEWEST_ROWS, min(LEAST_SHARE * len(data), ENOUGH_ROWS))
    least_rows = usual_rows if min_rows is None else check_number("min_rows", min_rows, 1)
    y = (data.y == favoured).astype(float)
    # The weights add up to the rows that they are worth, since the prices of splits are in nats.
    weights = data.weights * min(effective_sizes(data).sum(), len(data)) / data.weights.sum()

    candidates = _candidates(data, favoured, bins or {}, force, free, monotone or {})
    budget = math.inf if max_terms is None else max_terms
    while True:
        Search(candidates, y, weights, least_rows, budget).run()
        lines, points = _tables(candidates, len(data))
        # The search counts a term for each bin, but a long list of categories is several.
        if max_terms is None or budget < 1 or _terms(lines) <= max_terms:
            break
        budget -= 1
        candidates = [replace(each, splits=[], tried=set()) for each in candidates]

    base = round(base_points(points, y, weights, SCALE))
    score = m.Score(data.fresh_name(f"{word(data.name)}_points"), (m.Line(m.Const(base)), *lines))
    rows = Scored(base + points, expit(SCALE.log_odds(base + points)), y, weights)
    classes = data.classes[favoured], data.classes[1 - favoured]
    rules, notes = _graded(score.name, rows, classes, grades)
    notes += _notes(candidates, least_rows, max_terms)
    return Draft(rules, (score,), chances=SCALE.lines(score.name, *classes), as_written=True, notes=tuple(notes))


def _candidates(data: Dataset, favoured: int, bins: Any, force: Any, free: Any, monotone: Any) -> list[Candidate]:
    columns = {column.name: column for column in data.columns}
    if not isinstance(bins, Mapping):
        raise DataError('bins maps a column to its edges or its groups of values, as in {"age": [25, 40]}.')
    if not isinstance(monotone, Mapping):
        raise DataError("monotone maps a column to the class that more of it favours.")
    force, free = column_names(force), list(columns) if free is True else column_names(free or ())
    for setting, names in {"bins": bins, "force": force, "free": free, "monotone": monotone}.items():
        for name in names:
            if name not in columns:
                hint = did_you_mean(name, columns) or " Is it protected, excluded or an identifier?"
                raise DataError(f'{setting} names "{name}", which is not a column in use.{hint}')
    found = []
    for name, column in columns.items():
        cells, direction = cut_into_cells(column, bins.get(name)), 0
        if name in monotone:
            if not cells.ordered:
                cause = "is given groups" if is_ordered(column) else "has no order"
                raise DataError(f'"{name}" {cause}, so it cannot be monotone.')
            direction = 1 if find_class(monotone[name], data.classes) == favoured else -1
        found.append(Candidate(cells, direction, free=name in free, forced=name in force, given=name in bins))
    return found


def _tables(candidates: list[Candidate], rows: int) -> tuple[list[m.Line], np.ndarray]:
    """A table for each attribute in use, those that spread the score most first, and each row's sum of them.

    Each table's worst bin has 0 points, so that all points are earned.
    """
    tables, total = [], np.zeros(rows)
    for each in candidates:
        if each.splits or each.given:
            effects = SCALE.factor * each.effects()
            points = np.round(effects - effects.min()).astype(int)
            earned = points[each.cells.of_row]
            total += earned
            tables.append((float(earned.std()), m.Line(each.cells.table(each.bins(), points.tolist()))))
    return [line for _, line in sorted(tables, key=lambda table: -table[0])], total


def _terms(lines: list[m.Line]) -> int:
    nodes = list(walk(*lines))
    long_lists = sum((len(node.values) - 1) // m.VALUES_PER_TERM for node in nodes if isinstance(node, m.In))
    return long_lists + sum(isinstance(node, m.Name) for node in nodes)


def _graded(score: str, rows: Scored, classes: tuple[m.Value, m.Value], count: int | None) -> tuple[m.Rules, list[str]]:
    """The grades, with the cut-off at even odds if that leaves a grade's rows on each side."""
    even = math.ceil(SCALE.score(0))
    below = int((rows.score < even).sum())
    has_both_sides = min(below, len(rows.score) - below) >= FEWEST_ROWS
    cuts: list[float] = [math.ceil(cut) for cut in grade_cuts(rows, even if has_both_sides else None, count)]
    cutoff = even if has_both_sides else min(cuts, default=-math.inf)
    notes: list[str] = []
    if cuts and not has_both_sides:
        said = f"Even odds would give nearly all rows one class, so the last grade gives {literal(classes[1])}."
        notes.append(Note(f"{said} Choose a cut-off that suits you.", "cutoff"))
    if count and len(cuts) + 1 < count:
        notes.append(f"The scores allow only {len(cuts) + 1} of {count} grades, with {FEWEST_ROWS} rows in each.")

    grade_of_row = len(cuts) - np.searchsorted(cuts, rows.score, side="right")
    rules = []
    for position, rule in enumerate(grade_rules(score, cuts, cutoff, *classes)):
        inside = grade_of_row == position
        chance = np.average(rows.chance[inside], weights=rows.weights[inside])
        share = np.average(rows.favoured[inside], weights=rows.weights[inside])
        if rule.then != classes[0]:
            chance, share = 1 - chance, 1 - share
        rules.append(replace(rule, confidence=stated_within_counts(chance, share * inside.sum(), inside.sum())))
    return tuple(rules), notes


def _not_forced(candidate: Candidate, least_rows: float, max_terms: int | None) -> DataError:
    shape = " and the direction asked for" if candidate.direction else ""
    cause, remedy = f"it has no two bins of {least_rows:.0f} rows{shape}", "Give its bins."
    if max_terms is not None:
        cause = f"a budget of {max_terms} terms leaves no room for it, or {cause}"
        remedy = "Raise the budget, or give its bins."
    return DataError(f'"{candidate.cells.column.name}" cannot be forced in: {cause}. {remedy}')


def _notes(candidates: list[Candidate], least_rows: float, max_terms: int | None) -> list[str]:
    notes = []
    for each in candidates:
        name = each.cells.column.name
        if each.forced and not each.splits and not each.given:
            raise _not_forced(each, least_rows, max_terms)
        smallest = int(each.sizes[: each.cells.regular].min())
        if each.given and smallest < FEWEST_ROWS:
            notes.append(f'A bin that was given for "{name}" holds {smallest} rows, so its points say little.')
        if each.given and each.cells.ordered and len(each.steps()) < each.cells.regular - 1:
            notes.append(f'Some bins that were given for "{name}" have equal points, to keep its shape.')
    if not any(each.splits for each in candidates):
        notes.append("No column tells the class clearly better than chance, so the card has no table.")
    return notes
