"""What `monitor` takes and gives. It is plain data."""

from __future__ import annotations

from collections import Counter, defaultdict
from dataclasses import asdict, dataclass, field
from typing import Any, Literal

from rulewright.errors import DataError

Measure = Literal["volume", "problems", "drift", "ranking", "calibration", "error"]


@dataclass(frozen=True)
class Thresholds:
    """When `monitor` raises an alert. Drift, ranking and calibration must also be off by more than chance explains."""

    max_problems: float = 0.05
    """The share of records that have a problem."""
    max_psi: float = 0.25
    """The population stability index of any attribute, or of which rules decide."""
    min_auc: float | None = None
    """By default it is 0.1 below the AUC measured in learning, or else in the first period, and at least 0.5."""
    max_miscalibration: float = 0.05
    """The gap between the mean stated chance and the share that came true."""
    max_error: float | None = None
    """For an amount, the mean absolute error. By default it is 1.5 times that in learning, or the first period."""

    def __post_init__(self) -> None:
        for name, value in vars(self).items():
            if value is not None and (isinstance(value, bool) or not isinstance(value, int | float) or not value >= 0):
                raise DataError(f"The threshold `{name}` must be a number of 0 or more, not {value!r}.")


@dataclass(frozen=True)
class Alert:
    """A measure of one decision that is past its threshold in one period."""

    decision: str
    period: str
    measure: Measure
    value: float
    threshold: float
    text: str

    def __str__(self) -> str:
        return self.text


@dataclass(frozen=True)
class Shift:
    """How far an attribute has moved from its baseline, and the bin whose share changed most."""

    name: str
    psi: float
    by_chance: float
    """The index that one in twenty samples of this size would pass with no real change."""
    bin: str
    before: float
    now: float


@dataclass(frozen=True)
class Performance:
    """What one set of rules gave in a period, and how that turned out. What cannot be measured is None."""

    problems: int
    rates: dict[str, dict[str, float]]
    """For the decision, or each of its outputs, each outcome's share of all the records."""
    means: dict[str, float]
    """The same for those that are amounts."""
    labelled: int = 0
    """The records that were decided and have a true outcome. All that follows is measured on them."""
    observed: dict[str, dict[str, float]] = field(default_factory=dict)
    """For each outcome that was given, the share of each true outcome."""
    accuracy: float | None = None
    auc: float | None = None
    auc_margin: float | None = None
    """Half the width of the AUC's 95% interval."""
    gini: float | None = None
    ks: float | None = None
    positive: str | None = None
    """Of two classes, the rarer, which `ks`, `stated` and `actual` are about. Of more, they are about the one given."""
    stated: float | None = None
    """The mean stated chance, or the mean amount."""
    actual: float | None = None
    """The share that came true, or the mean true amount."""
    calibration: tuple[tuple[float, float], ...] = ()
    """The stated chance and the actual share, in up to ten bands."""
    error: float | None = None
    """An amount's mean absolute error."""
    coverage: float | None = None
    """The share of true amounts that lay within their range."""


@dataclass(frozen=True)
class Period:
    """One decision in one period, such as "2026-03"."""

    decision: str
    name: str
    rows: int
    versions: tuple[str, ...]
    champion: Performance
    """The decisions that were made."""
    challenger: Performance | None
    disagreement: float | None
    """The share of records to which the challenger gives another outcome."""
    drift: tuple[Shift, ...]
    """The largest first."""
    alerts: tuple[Alert, ...] = ()


@dataclass(frozen=True)
class Monitoring:
    """What `monitor` found."""

    periods: tuple[Period, ...]
    """For each decision in turn, from the oldest."""
    alerts: tuple[Alert, ...]
    """Those that still stand: for each measure, those from the last period with enough records to tell."""
    notes: tuple[str, ...]

    @property
    def passed(self) -> bool:
        return not self.alerts

    def commonest(self, decision: str, count: int) -> dict[str, list[str]]:
        """The outcomes given most often over all periods, for the decision or for each of its outputs.

        Args:
            decision: The decision's name.
            count: The most outcomes to give for each.
        """
        records: defaultdict[str, Counter[str]] = defaultdict(Counter)
        for period in self.periods:
            if period.decision != decision:
                continue
            for measures in filter(None, (period.champion, period.challenger)):
                for output, rates in measures.rates.items():
                    records[output].update({outcome: round(rate * period.rows) for outcome, rate in rates.items()})
        return {output: [outcome for outcome, _ in each.most_common(count)] for output, each in records.items()}

    def to_dict(self) -> dict[str, Any]:
        return asdict(self) | {"passed": self.passed}
