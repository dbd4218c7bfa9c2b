"""Measures against their thresholds."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import replace

from rulewright.grammar.origin import Origin
from rulewright.grammar.values import rounded
from rulewright.monitoring.results import Alert, Measure, Period, Thresholds
from rulewright.report.statistics import share

ENOUGH_ROWS = 100  # A period with fewer, such as one that has just begun, clears no earlier alert.
AUC_DROP, ERROR_RISE = 0.1, 1.5  # from the baseline
AUC_OF_CHANCE = 0.5
# Each attribute is tested in each period, so the level of a single test would raise many false alerts.
TIMES_CHANCE = 2


def with_defaults(thresholds: Thresholds, origin: Origin | None, periods: Sequence[Period]) -> Thresholds:
    """From what was measured on held-out rows in learning, or else in the first period with enough outcomes."""
    auc, error = (origin.scores.auc, origin.scores.mae) if origin else (None, None)
    labelled = [period.champion for period in periods if period.champion.labelled >= ENOUGH_ROWS]
    if labelled:
        auc, error = auc or labelled[0].auc, error or labelled[0].error
    if thresholds.min_auc is None:
        thresholds = replace(thresholds, min_auc=max(AUC_OF_CHANCE, (auc or 0) - AUC_DROP))
    if thresholds.max_error is None and error:
        thresholds = replace(thresholds, max_error=ERROR_RISE * error)
    return thresholds


def alerts_of(period: Period, thresholds: Thresholds) -> Iterator[Alert]:
    def alert(measure: Measure, value: float, limit: float, text: str) -> Alert:
        return Alert(period.decision, period.name, measure, value, limit, f"{period.decision}, {period.name}: {text}")

    measures = period.champion
    problem_rate, limit = measures.problems / period.rows, thresholds.max_problems
    if problem_rate > limit:
        yield alert("problems", problem_rate, limit, f"{problem_rate:.1%} of records have a problem, over {limit:.1%}.")

    limit = thresholds.max_psi
    for shift in period.drift:
        if shift.psi > limit and shift.psi > TIMES_CHANCE * shift.by_chance:
            moved = f"{shift.bin} went from {shift.before:.1%} to {shift.now:.1%}"
            text = f"{shift.name} has drifted, with a PSI of {shift.psi:.2f}, over {limit:g}: {moved}."
            yield alert("drift", shift.psi, limit, text)

    auc, least = measures.auc, thresholds.min_auc
    if auc is not None and least is not None and auc + (measures.auc_margin or 0) < least:
        yield alert("ranking", auc, least, f"the AUC is {auc:.3f}, under {least:.3f}.")

    error, most = measures.error, thresholds.max_error
    if error is not None and most is not None and error > most and measures.labelled >= ENOUGH_ROWS:
        yield alert("error", error, most, f"the mean error is {rounded(error)}, over {rounded(most)}.")

    stated, actual, limit = measures.stated, measures.actual, thresholds.max_miscalibration
    if error is None and stated is not None and actual is not None:  # An amount has no chances to calibrate.
        interval = share(round(actual * measures.labelled), measures.labelled)
        if abs(stated - actual) > limit and interval and not interval.low <= stated <= interval.high:
            event = f'"{measures.positive}"' if measures.positive else "being right"
            text = f"the stated chance of {event} is {stated:.1%}, but {actual:.1%} came true."
            yield alert("calibration", abs(stated - actual), limit, text)


def standing(periods: Sequence[Period]) -> list[Alert]:
    """One decision's alerts that no later period has cleared. True outcomes come late, so theirs last longer."""
    found = []
    for position, period in enumerate(periods):
        later = periods[position + 1 :]
        for alert in period.alerts:
            needs_truths = alert.measure not in ("problems", "drift")
            if all((each.champion.labelled if needs_truths else each.rows) < ENOUGH_ROWS for each in later):
                found.append(alert)
    return found
