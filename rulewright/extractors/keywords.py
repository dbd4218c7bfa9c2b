"""The keywords that public calls pass on, spelt out for editors and type checkers. A test holds each to its source."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import TYPE_CHECKING, Any, TypedDict

if TYPE_CHECKING:
    from rulewright.engine.snapshot import Source
    from rulewright.grammar.model import Value
    from rulewright.grammar.rulebook import Rulebook
    from rulewright.hints import Table
    from rulewright.records.options import ReadOptions


class MethodKeywords(TypedDict, total=False):
    """What `learn` passes to a method. Each method takes only its own."""

    costs: Mapping[Any, float] | None
    monotone: Mapping[str, Value] | None
    grades: int | None
    cross_validate_curve: bool
    network: object
    hidden: int | None
    max_fan_in: int
    min_support: float
    min_error: float
    min_sample: int
    max_parts: int
    confidence: float
    min_rows: float | None
    population: int
    generations: int
    bins: Mapping[str, Sequence[Any]] | None
    force: Iterable[str] | str
    free: Iterable[str] | str | bool


class SeriesKeywords(MethodKeywords, total=False):
    """What `learn_series` passes to `learn`."""

    name: str | None
    method: str
    max_terms: int | None
    plain: bool
    seed: int
    amount: bool | None
    weights: str | None
    exclude: Iterable[str]
    protected: Iterable[str]
    min_gain: float | None
    generalise: Mapping[str, Any] | None
    validate: bool | int
    group_by: str | None
    split_by: str | None
    test: Table | None
    beside: Source | None
    progress: Callable[[str], None] | None


class NetworkKeywords(TypedDict, total=False):
    """A network's `Design`, and its `Trainer`."""

    hidden: int | Sequence[int] | None
    architecture: str | None
    activation: str
    loss: str
    coding: str
    scaling: str
    cuts: int
    start: Sequence[Any] | None
    optimizer: str
    decay: float
    epochs: int | None
    rate: float
    momentum: float
    update: str
    min_change: float
    max_error: float


class MiningKeywords(TypedDict, total=False):
    """What `lowest_cost` passes to the `Miner`."""

    stable: Sequence[str]
    flexible: Sequence[str] | None
    min_support: float
    protected: Sequence[str]
    min_stable: int
    min_flexible: int
    max_length: int | None
    max_rules: int
    bands: int | Mapping[str, int | Sequence[float] | None] | None
    costs: Mapping[str, Any] | None
    rulebook: Rulebook | None
    options: ReadOptions | None
