"""The method itself: settings and rows in, a draft out."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

from rulewright.extractors.methods.auto import notes
from rulewright.extractors.methods.auto.curve import curve, held_out_accuracy
from rulewright.extractors.methods.auto.outcomes import settle
from rulewright.extractors.methods.auto.request import Request
from rulewright.extractors.methods.auto.search import Progress, choose, is_guess, search
from rulewright.extractors.methods.auto.wording import write
from rulewright.extractors.training.dataset import Dataset, Draft
from rulewright.extractors.training.folds import without_copies
from rulewright.extractors.training.threads import one_thread
from rulewright.grammar.model import Value


@one_thread()
def fit(
    data: Dataset,
    *,
    seed: int,
    max_terms: int | None = None,
    plain: bool = False,
    costs: Mapping[Any, float] | None = None,
    monotone: Mapping[str, Value] | None = None,
    cross_validate_curve: bool = False,
    progress: Progress = lambda _: None,
) -> Draft:
    """The smallest rules that are about as good as the best found. `docs/auto.md` describes the settings."""
    rows, data = len(data), without_copies(data)
    request = Request.checked(data, seed, max_terms, plain, costs, monotone)
    first, evidence = request.task(data)
    task, found = search(first, progress)
    chosen = choose(task, found)
    progress("rounding")
    rules = settle(task, chosen.model, evidence)
    points = curve(task, found, chosen, first.mass / first.tilt)
    if cross_validate_curve:
        accuracies = held_out_accuracy(request, data, [point.terms for point in points], progress)
        points = [replace(point, accuracy=accuracy) for point, accuracy in zip(points, accuracies)]
    said = [*notes.leaks(data, task.rng), *notes.rarities(data, rules)]
    if len(data) < rows:
        said.append(f"{rows - len(data):,} of {rows:,} rows are copies of others. They add weight, but no evidence.")
    if is_guess(task, found):
        said.append("No column tells the class clearly better than chance, so these rules are close to a guess.")
    return replace(write(rules, task.grid.columns, data), curve=tuple(points), notes=tuple(said))
