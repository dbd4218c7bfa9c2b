"""Labels that differ only in letter case: slips such as `Own` and `OWN`, or different things such as `AA` and `Aa`."""

from __future__ import annotations

import math
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable
from typing import Any

import numpy as np

from rulewright.records import notation
from rulewright.records.cells import quoted
from rulewright.spelling import Setting

# The table's other columns, each as a small whole number for each row. They are made only if there is a question.
OtherColumns = Callable[[], Iterable[np.ndarray]]

RECURS = 5  # A spelling that is seen less often may be a slip.
_LONGEST_SYMBOL = 2  # A longer label is a word, whose case seldom means anything.
_SIGNIFICANCE = 1e-4  # How seldom spellings that are mixed at random may seem to differ in another column.


def merged(
    name: str, labels: list[Any], positions: np.ndarray, notes: list[str], others: OtherColumns | None = None
) -> list[Any]:
    """The labels, with those that are one thing all spelt as the commonest of them.

    Args:
        name: The column's name, for the note.
        labels: The column's distinct cells, with None for a missing one.
        positions: Each row's position among them, or -1.
        notes: Is told of what was merged, or kept apart.
        others: The columns that may show spellings to be different things.
    """
    rows: Counter[str] = Counter()
    for label, count in zip(labels, np.bincount(positions + 1, minlength=len(labels) + 1)[1:].tolist()):
        if isinstance(label, str):
            rows[label] += count
    groups: dict[str, list[str]] = defaultdict(list)
    for label, _ in rows.most_common():
        groups[notation.fold(label)].append(label)
    if len(groups) == len(rows):
        return labels

    # Rivals are the spellings of one value that differ in letter case and are each too common to be slips.
    recurring = ([label for label in group if rows[label] >= RECURS] for group in groups.values())
    rivals = [group for group in recurring if len(set(map(_with_case, group))) > 1]
    apart = bool(rivals) and _are_different(rivals, len(groups), labels, positions, others)
    if apart:
        first, second, *_ = rivals[0]
        notes.append(f"In `{name}`, {quoted(first)} and {quoted(second)} are kept apart, as different things.")
    key = _with_case if apart else notation.fold
    usual: dict[str, str] = {}  # The commonest spelling under each key.
    for label, _ in rows.most_common():
        usual.setdefault(key(label), label)
    if changed := next((label for label in rows if usual[key(label)] != label), None):
        advice = f"To keep such labels apart, use {Setting('text', name)}."
        notes.append(f"In `{name}`, {quoted(changed)} is read as {quoted(usual[key(changed)])}. {advice}")
    return [usual[key(label)] if isinstance(label, str) else label for label in labels]


def _with_case(label: str) -> str:
    """As `notation.fold`, but letter case is kept."""
    return " ".join(label.split()).removesuffix(".")


def _is_symbol(label: str) -> bool:
    """Whether a label is short, or cased as no word is, like `hEd`."""
    usual_cases = (label.lower(), label.upper(), label.title(), label.capitalize())
    return len(label) <= _LONGEST_SYMBOL or label not in usual_cases


def _are_different(
    rivals: list[list[str]], groups: int, labels: list[Any], positions: np.ndarray, others: OtherColumns | None
) -> bool:
    """Whether the table shows that recurring spellings, of `groups` values in all, are different things."""
    if groups == 1 and None not in labels and positions.min() >= 0:
        return True  # Nobody keeps a column in which every row has one value.
    symbols = all(any(map(_is_symbol, group)) for group in rivals)
    respelt = len(rivals) == groups  # as when two systems' exports are joined
    if respelt and not symbols:
        return False
    columns = list(others()) if others else []
    if not columns:
        return symbols and not respelt
    for group in rivals:
        places = {spelling: place for place, spelling in enumerate(dict.fromkeys(map(_with_case, group)))}
        table = [places.get(_with_case(label), -1) if isinstance(label, str) else -1 for label in labels]
        spellings = np.array([*table, -1])[positions]
        held = spellings >= 0
        if any(_depends(spellings[held], column[held], len(columns) * len(rivals)) for column in columns):
            return True
    return False


def _depends(first: np.ndarray, second: np.ndarray, tests: int) -> bool:
    """Pearson's chi-squared test of independence, with Bonferroni's correction for so many `tests`."""
    from scipy.special import chdtrc

    first, second = (np.unique(each, return_inverse=True)[1] for each in (first, second))
    shape = first.max() + 1, second.max() + 1
    seen = np.bincount(first * shape[1] + second, minlength=math.prod(shape)).reshape(shape)
    expected = np.outer(seen.sum(axis=1), seen.sum(axis=0)) / len(first)
    freedom = (shape[0] - 1) * (shape[1] - 1)
    return bool(freedom and chdtrc(freedom, ((seen - expected) ** 2 / expected).sum()) < _SIGNIFICANCE / tests)
