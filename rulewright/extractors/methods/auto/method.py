"""The method itself: settings and rows in, a draft out."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import numpy as np

from rulewright.extractors.methods.auto import notes
from rulewright.extractors.methods.auto.curve import cross_validated, curve
from rulewright.extractors.methods.auto.options import Found, choose
from rulewright.extractors.methods.auto.request import SAMPLING_STREAM, Request
from rulewright.extractors.methods.auto.search import Progress, search
from rulewright.extractors.methods.auto.wording import Evidence, Writer
from rulewright.extractors.training.dataset import Dataset, Draft
from rulewright.extractors.training.folds import without_copies
from rulewright.extractors.training.threads import one_thread
from rulewright.grammar import model as m
from rulewright.grammar.rulebook import Rulebook


@one_thread()
def fit(
    data: Dataset,
    *,
    seed: int,
    max_terms: int | None = None,
    plain: bool = False,
    costs: Mapping[Any, float] | None = None,
    monotone: Mapping[str, m.Value] | None = None,
    grades: int | None = None,
    cross_validate_curve: bool = False,
    progress: Progress = lambda _: None,
) -> Draft:
    """The smallest rules that are about as good as the best found. `docs/auto.md` describes the settings."""
    rows, distinct = len(data), without_copies(data)
    leaks = list(notes.leaks(distinct, np.random.default_rng([seed, SAMPLING_STREAM])))
    # Copies would pass for evidence of noise. Where one column tells the target there is none, so they can stay.
    data = data if leaks else distinct
    request = Request.checked(data, seed, max_terms, plain, costs, monotone, grades)
    task, evidence = request.task(data)
    draft = best_draft(search(task, progress), evidence, data, progress)
    if cross_validate_curve:
        draft = replace(draft, curve=tuple(cross_validated(request, data, draft.curve, progress)))
    said = [*leaks, *draft.notes]
    if len(data) < rows:
        said.append(f"{rows - len(data):,} of {rows:,} rows are copies of others. They add weight, but no evidence.")
    return replace(draft, notes=tuple(said))


def best_draft(found: Found, evidence: Evidence, data: Dataset, progress: Progress) -> Draft:
    """Choose among what a search found, and write those rules with their curve and the notes on them."""
    task = found.task
    progress("rounding")
    writer = Writer(task, evidence, data, found.is_guess)
    within = found
    while True:
        chosen = choose(within)
        draft, outcomes = writer.write(chosen)
        attributes = (column.attribute for column in task.grid.columns)
        terms = Rulebook((*attributes, *draft.scores, m.Decision(data.name, draft.rules))).terms
        if terms <= task.budget:
            break
        # The lines for gaps, and grades past the free ones, have taken it over the budget.
        within = within._replace(options=[each for each in within.options if each.terms < chosen.terms])
    said = list(notes.rarities(data, outcomes)) if outcomes else []
    if found.is_guess:
        subject = "amount" if data.is_amount else "class"
        said.append(f"No column tells the {subject} clearly better than chance, so these rules are close to a guess.")
    if task.grades and len(draft.rules) != task.grades:
        said.append(f"There are {len(draft.rules)} grades and not {task.grades}: the score or its rows allow no more.")
    return replace(draft, curve=tuple(curve(task, found.options, chosen, terms)), notes=tuple(said))
