"""What a user should know about the table and the rules: a leak, a rare class, or no signal at all."""

from __future__ import annotations

from collections.abc import Iterator

import numpy as np

from rulewright.extractors.methods.auto.outcomes import RARE, Outcomes
from rulewright.extractors.methods.auto.terms import is_nominal
from rulewright.extractors.training.dataset import Dataset
from rulewright.grammar.notes import Note
from rulewright.grammar.text.printer import literal

MOST_CHECKED = 5000  # rows, shared equally among the classes
# A column gives the target away if neighbours in it differ in class under this share as often as random rows would.
TELLING = 0.04
FEWEST_EXPECTED = 20  # If random rows would differ fewer times than this, it could be chance.
MOST_LISTED = 10


def leaks(data: Dataset, rng: np.random.Generator) -> Iterator[str]:
    """A note on the columns in which rows with like values almost never differ in class."""
    subject, data = "amount" if data.is_amount else "class", data.as_classes()
    chance = np.minimum(1, MOST_CHECKED / len(data.classes) / np.bincount(data.y)[data.y])
    rows = rng.permutation(np.flatnonzero(rng.random(len(data)) < chance))
    y = data.y[rows]
    chance_to_differ = 1 - ((np.bincount(y) / len(y)) ** 2).sum()
    telling = []
    for column in data.columns:
        cells = np.nan_to_num(column.data[rows], nan=np.inf)
        order = np.argsort(cells, kind="stable")
        differ = y[order][1:] != y[order][:-1]
        if is_nominal(column):
            differ = differ[cells[order][1:] == cells[order][:-1]]
        borders = 0 if is_nominal(column) else len(data.classes) - 1  # where even a perfect number changes class
        expected = len(differ) * chance_to_differ
        if expected >= FEWEST_EXPECTED and differ.sum() - borders <= TELLING * expected:
            telling.append(f"`{column.name}`")
    if telling:
        named = ", ".join(telling[:MOST_LISTED])
        verb = "gives" if len(telling) == 1 else "each give"
        yield (
            f"{named} {verb} the target away: alone it tells the {subject} of almost every row. "
            "Exclude a column that is not known when the decision is made."
        )


def rarities(data: Dataset, rules: Outcomes) -> Iterator[str]:
    """Notes on classes that are rare, or that the rules give only at a lowered cut-off, or never."""
    shares = np.bincount(data.y, data.weights, len(data.classes)) / data.weights.sum()
    never = [literal(data.classes[at]) for at in np.flatnonzero(shares) if at not in rules.given]
    if never:
        listed = ", ".join(never[:MOST_LISTED])
        if len(never) > MOST_LISTED:
            listed += f" and {len(never) - MOST_LISTED} more"
        yield Note(
            f"No rule gives {listed}: too rare, or too like another class. A higher cost would change that.", "cutoff"
        )
    if len(shares) == 2 and shares.min() < RARE:
        yield (
            f"The class {literal(data.classes[shares.argmin()])} is rare, at {100 * shares.min():.2g}% of the rows, "
            "so judge the rules by AUC and by their confidences, not by accuracy."
        )
    if rules.lowered is not None:
        label, cutoff = rules.lowered
        yield Note(
            f"{literal(data.classes[label])} is hardly ever the better guess, so the rules give it wherever its "
            f"chance is at least {100 * cutoff:.2g}%. `rulewright cutoff` or `move_cutoff` moves that line.",
            "cutoff",
        )
