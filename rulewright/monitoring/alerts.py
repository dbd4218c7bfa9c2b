"""Measures against their thresholds."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import partial

from rulewright.grammar.origin import Origin
from rulewright.monitoring.results import Alert, Period, Thresholds
from rulewright.report.statistics import share

ENOUGH_ROWS = 100  # A period with fewer, such as one that has just begun, clears no earlier alert.
AUC_DROP, ERROR_RISE = 0.1, 1.5  # from the baseline
# Each attribute is tested in each period, so the level of a single test would raise many false alerts.
TIMES_CHANCE = 2


def with_defaults(thresholds: Thresholds, origin: Origin | None, periods: Sequence[Period]) -> Thresholds:
    """From what was measured on held-out rows in learning, or else in the first period with enough outcomes."""
    area, error = (origin.scores.auc, origin.scores.mae) if origin else (None, None)
    if first := next((each.champion for each in periods if each.champion.labelled >= ENOUGH_ROWS), None):
        area, error = area or first.auc, error or first.error
    if thresholds.min_auc is None:
        thresholds = replace(thresholds, min_auc=max(0.5, (area or 0) - AUC_DROP))
    if thresholds.max_error is None and error:
        thresholds = replace(thresholds, max_error=ERROR_RISE * error)
    return thresholds


def alerts_of(period: Period, thresholds: Thresholds) -> Iterator[Alert]:
    alert, found = partial(Alert, period.decision, period.name), period.champion
    lead = f"{period.decision}, {period.name}:"
    if (troubled := found.problems / period.rows) > (limit := thresholds.max_problems):
        yield alert("problems", troubled, limit, f"{lead} {troubled:.1%} of records have a problem, over {limit:.1%}.")
    for shift in period.drift:
        if shift.psi > (limit := thresholds.max_psi) and shift.psi > TIMES_CHANCE * shift.by_chance:
            moved = f"{shift.bin} went from {shift.before:.1%} to {shift.now:.1%}"
            text = f"{lead} {shift.name} has drifted, with a PSI of {shift.psi:.2f}, over {limit:g}: {moved}."
            yield alert("drift", shift.psi, limit, text)
    least = thresholds.min_auc
    if found.auc is not None and least is not None and found.auc + (found.auc_margin or 0) < least:
        yield alert("ranking", found.auc, least, f"{lead} the AUC is {found.auc:.3f}, under {least:.3f}.")
    if found.error is not None:
        if (most := thresholds.max_error) is not None and found.error > most and found.labelled >= ENOUGH_ROWS:
            yield alert("error", found.error, most, f"{lead} the mean error is {found.error:,.4g}, over {most:,.4g}.")
    elif found.stated is not None and found.actual is not None:
        gap, limit = abs(found.stated - found.actual), thresholds.max_miscalibration
        likely = share(round(found.actual * found.labelled), found.labelled)
        if gap > limit and likely and not likely.low <= found.stated <= likely.high:
            about = f'"{found.positive}"' if found.positive else "being right"
            text = f"{lead} the stated chance of {about} is {found.stated:.1%}, but {found.actual:.1%} came true."
            yield alert("calibration", gap, limit, text)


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
