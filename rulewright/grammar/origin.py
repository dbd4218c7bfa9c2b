"""Where a learned decision came from: what was asked for, what was seen, and how well it did.

To record something new, add a field with a default to one of these classes. It is stored and read back by its
annotation (see `keyed`), and files from before it read as the default. Never rename a key: stored files hold it.
"""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import Field, dataclass, field, replace
from typing import Any, Literal, NamedTuple

from rulewright.grammar.keyed import Keyed, from_plain, to_plain
from rulewright.grammar.model import Value
from rulewright.grammar.notes import Note, NoteKind
from rulewright.grammar.summary import summary


@dataclass(frozen=True, eq=False, repr=False)
class Settings(Keyed):
    """What was asked for. A method's own settings are in `other`, and answer by key as the rest do."""

    target: str | None = None  # the column of true outcomes
    missing: tuple[Any, ...] | None = None  # the codes that were read as gaps
    seed: int | None = None
    max_terms: int | None = None
    plain: bool | None = None
    min_gain: float | None = None
    lags: int | None = None
    model: str | None = None  # the kind of model that was explained or converted
    trees: int | None = None  # how many were converted
    cutoff: tuple[Value, float] | None = None  # a class, and the chance from which it is given
    amount: bool | None = None  # whether the target is an amount, and not a class
    weights: str | bool | None = None  # the column of row weights, or True if they were given as an array
    other: Mapping[str, Any] = field(default_factory=dict)


@dataclass(frozen=True, eq=False, repr=False)
class Evaluation(Keyed):
    """How a decision did on labelled rows. It holds the figures for classes, or those for amounts.

    An undecided row counts as wrong, or as if it were given the mean amount and missed its range.
    """

    accuracy: float | None = None
    auc: float | None = None  # the mean of each class against the rest, or None if the rows hold one class
    baseline: float | None = None  # the accuracy of always giving the commonest class
    r2: float | None = None  # the share of the amounts' variance that is explained, or None if they have none
    mae: float | None = None  # the mean absolute error
    rmse: float | None = None  # the root of the mean squared error
    coverage: float | None = None  # the share of amounts within their range, if the rules give one
    rows: int = 0
    undecided: int = 0

    def _has_key(self, field: Field[Any]) -> bool:
        return super()._has_key(field) or (field.name == "auc" and self.accuracy is not None)


@dataclass(frozen=True, eq=False, repr=False)
class Scores(Keyed):
    """What was measured when the rules were learned. What was not measured is None."""

    # On rows that the fit did not see, as in `Evaluation`.
    accuracy: float | None = None
    auc: float | None = None
    baseline: float | None = None
    r2: float | None = None
    mae: float | None = None
    rmse: float | None = None
    coverage: float | None = None
    rows: int | None = None
    undecided: int | None = None
    naive: float | None = None  # for a series, the accuracy of saying that the last move repeats
    naive_mae: float | None = None  # for a series' next value, the mean error of saying that the value stays
    how: str | None = None  # which rows those were, or why there were none
    # Against the network or the model that the rules explain.
    fidelity: float | None = None  # the share of rows on which they agree
    constant: float | None = None  # the fidelity of always giving the model's commonest answer
    fidelity_rows: int | None = None
    queries: int | None = None  # the rows that the model was asked about
    links: int | None = None
    hidden: int | None = None  # the network's hidden units
    other: Mapping[str, Any] = field(default_factory=dict)

    def with_evaluation(self, evaluation: Evaluation, how: str) -> Scores:
        """A copy with the figures of `evaluation`, and `how`, a phrase that says which rows it was made on."""
        return replace(self, **evaluation, how=how)

    def summary(self, terms: int) -> str:
        """The figures in sentences, as comments of the rule language. `terms` is the size of the rules."""
        return summary(self, terms)

    def _has_key(self, field: Field[Any]) -> bool:
        # Rows of one class have an accuracy and no AUC. The lookup then gives None, as an evaluation's does.
        return super()._has_key(field) or (field.name == "auc" and self.accuracy is not None)


@dataclass(frozen=True, eq=False, repr=False)
class Bins(Keyed):
    """How an attribute was spread: over its commonest `labels`, or else between the `edges` of its deciles.

    `counts` has the rows in each bin (a label, or up to and with an edge), then all other rows with a value, then
    the gaps. A date is ISO text among labels, and its ordinal among edges. For an oversampled table the edges and the
    counts are those of its population, scaled to as many rows as hold the same evidence.
    """

    labels: tuple[Any, ...] | None = field(default=None, metadata={"key": "values"})  # A mapping has `values()`.
    edges: tuple[float, ...] | None = None
    negative: bool | None = None  # whether any number was below 0
    counts: tuple[int, ...] = ()
    codes: tuple[tuple[float, int], ...] | None = None  # each special code, with its rows, which `counts` leaves out
    # The least and the greatest amount, or a date's ordinal.
    low: float | None = None
    high: float | None = None


@dataclass(frozen=True, eq=False, repr=False)
class TargetColumn(Keyed):
    """How the true outcomes were written, in the words of an attribute, so that later ones are read alike."""

    missing: tuple[Value, ...] = ()
    codes: tuple[float, ...] = ()
    codes_named: bool = False  # The user named the codes, so no others are looked for.
    percent: Literal["points", "fraction"] | None = None
    decimal: Literal[".", ","] | None = None
    unit: str | None = None


@dataclass(frozen=True, eq=False, repr=False)
class TrainingData(Keyed):
    """What is kept of the training rows: enough to see drift, and no row itself. Converted rules have none."""

    rows: int | None = None
    classes: tuple[tuple[Value, int], ...] = ()  # each class, with its count of rows
    fingerprint: str | None = None
    attributes: Mapping[str, Bins] = field(default_factory=dict)  # those that the rules read
    # Of an oversampled table, what a row of each class in the rules' `seen` counts for in its population.
    class_weights: tuple[tuple[Value, float], ...] | None = None
    target: TargetColumn | None = None

    def _has_key(self, field: Field[Any]) -> bool:
        if field.name in ("classes", "attributes"):
            return self.rows is not None or bool(getattr(self, field.name))
        return super()._has_key(field)


@dataclass(frozen=True, eq=False, repr=False)
class CurvePoint(Keyed):
    """The best rules found at one size. `accuracy` is on held-out rows, if the curve was cross-validated.

    For an amount, both accuracies are R squared.
    """

    terms: int
    kind: str
    training_accuracy: float
    chosen: bool
    accuracy: float | None = None
    # Only with a rare class, where accuracy says little.
    training_auc: float | None = None
    auc: float | None = None


class Link(NamedTuple):
    """A link of a pruned network."""

    source: str
    target: str
    weight: float


@dataclass(frozen=True)
class Origin:
    """Where a learned decision came from. It is evidence about the rules, and no part of what they mean."""

    decision: str
    method: str
    settings: Settings = field(default_factory=Settings)
    scores: Scores = field(default_factory=Scores)
    data: TrainingData = field(default_factory=TrainingData)
    network: tuple[Link, ...] = ()
    curve: tuple[CurvePoint, ...] = ()  # accuracy against size
    notes: tuple[Note, ...] = ()

    def to_dict(self) -> dict[str, Any]:
        """The origin as JSON data, as it is stored. The kind of each of `notes` is in `note_kinds`."""
        return to_plain(vars(self)) | {"note_kinds": [note.kind for note in self.notes]}

    @classmethod
    def from_dict(cls, data: Mapping[str, Any]) -> Origin:
        """The origin that any release stored as `data`. Damaged data raises `ValueError` or `TypeError`."""
        origin = from_plain(cls, data)
        if not isinstance(origin.decision, str) or not isinstance(origin.method, str):
            raise ValueError("an origin has no decision or no method")
        links = [Link(str(source), str(target), float(weight)) for source, target, weight in origin.network]
        kinds = data["note_kinds"] if "note_kinds" in data else map(_kind_in_format_1, origin.notes)
        notes = [Note(text, kind) for text, kind in zip(origin.notes, kinds, strict=True)]
        return replace(origin, network=tuple(links), notes=tuple(notes))


def _kind_in_format_1(text: str) -> NoteKind:
    """Format 1 stored no kinds. These words are those of its files, and so stay as they are when notes are reworded."""
    of_the_cutoff = ("its chance is at least", "No rule gives", "for every row, as this method found none")
    return "cutoff" if any(words in text for words in of_the_cutoff) else "general"
