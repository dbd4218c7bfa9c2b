"""Moving a decision's cut-off: anywhere on a score's curve, or else from one rule's chance to the next."""

from __future__ import annotations

from dataclasses import replace

import pandas as pd

from rulewright.arguments import check_number
from rulewright.engine.snapshot import Snapshot, Source
from rulewright.errors import DataError
from rulewright.extractors.cards import counts
from rulewright.extractors.cards.card import card_of, with_statements
from rulewright.extractors.cards.grades import check_grades
from rulewright.extractors.cards.many_classes import moved_along_score, ordering_score
from rulewright.extractors.cards.regrading import cutoff_score, moved_by_rule, moved_on_curve, regraded
from rulewright.extractors.cards.trade_off import Money, trade_off
from rulewright.extractors.cards.weights import weighted
from rulewright.extractors.finishing.grade_names import find_class
from rulewright.extractors.finishing.training_summary import class_weights
from rulewright.extractors.measuring.decided import decide_table
from rulewright.extractors.measuring.evaluate import is_amount
from rulewright.grammar import model as m
from rulewright.grammar.checking.statements import check
from rulewright.grammar.notes import Note
from rulewright.grammar.origin import Origin
from rulewright.grammar.rulebook import Rulebook
from rulewright.grammar.stale_counts import resealed, sealed
from rulewright.grammar.text.printer import literal
from rulewright.grammar.walk import outcomes
from rulewright.hints import Table, Weights
from rulewright.records.options import ReadOptions

SLACK = 1e-12  # A rate that is met exactly must not fail by binary noise.


def move_cutoff(
    rulebook: Source,
    outcome: m.Value,
    chance: float | None = None,
    decision: str | None = None,
    *,
    frame: Table | None = None,
    approval_rate: float | None = None,
    bad_rate: float | None = None,
    gain: Money = None,
    loss: Money = None,
    grades: int | None = None,
    target: str | None = None,
    weights: Weights = None,
    options: ReadOptions | None = None,
) -> Rulebook:
    """A copy of the rules that gives `outcome` just where its chance is at least a cut-off. No points change.

    Set the cut-off in one way: by `chance`, or on a `frame` by `approval_rate`, `bad_rate`, or `gain` and `loss`. On a
    score's curve it may fall anywhere, and with a labelled frame the grades are then cut and counted anew. Other
    rules change their outcome as a whole, to their likeliest other class.

    Args:
        rulebook: A rulebook, a knowledge base, an engine or a path.
        outcome: The class whose cut-off moves. A record that is not given it counts as approved.
        chance: The cut-off itself.
        decision: The decision, if there are several.
        frame: A frame or a file, on which to choose the cut-off and to count the grades.
        approval_rate: Approve as few rows as give at least this share.
        bad_rate: Approve as many rows as keep the outcome's share among them within this.
        gain: What an approved row earns if it is not bad: a number, or a column. The greatest profit is chosen.
        loss: What it costs if it is.
        grades: The number of grades, if not as many as now.
        target: The frame's column of true outcomes, if not the one learned from.
        weights: A column of row weights, or a weight for each row. By default, the column used in learning, if any.
        options: How to read the frame.
    """
    by_profit = gain is not None or loss is not None
    if sum(each is not None for each in (chance, approval_rate, bad_rate)) + by_profit != 1:
        raise DataError("Set the cut-off in one way: by a chance, an approval rate, a bad rate, or a gain and a loss.")
    if frame is None and (chance is None or grades is not None):
        raise DataError("An approval rate, a bad rate, a profit and a number of grades each need a table.")
    if frame is None and weights is not None:
        raise DataError("Row weights need a table.")
    check_grades(grades)
    snapshot = Snapshot.of(rulebook)
    rules, old = snapshot.rulebook, snapshot.rulebook.decision(decision)
    if is_amount(rules, old.name):
        raise DataError(f'"{old.name}" gives an amount, and a cut-off is for classes.')
    wanted, card = outcomes(old)[find_class(outcome, outcomes(old))], card_of(rules, old)
    table = None if frame is None else decide_table(snapshot, frame, target, old.name, options, needs_truth=False)
    notes: list[str] = []
    if table is not None:
        table, _, notes = weighted(table, weights)
    if chance is None and table is not None:
        chance, said = _chosen(trade_off(table, table.bad_class(wanted), gain, loss), approval_rate, bad_rate)
        notes.append(said)
    chance = check_number("The cut-off", chance, 0, 1)

    is_counted_anew = False
    split: list[str] = []
    ordering = ordering_score(rules, old)
    if grades is None and ordering:
        new, split = moved_along_score(old, ordering, wanted, chance)
    elif grades is None and (card is None or card.first_grade is None):
        new = counts.renamed(moved_by_rule(old, wanted, chance))
        if old.chances:
            notes.append("That goes by each rule's chance, and a record's own may be on the other side of it.")
    elif card is not None and grades is None and (table is None or not table.usable.any()):
        new, split = moved_on_curve(card, cutoff_score(card, wanted, chance))
    else:
        assert table is not None
        is_counted_anew = True
        cutoff = cutoff_score(card, wanted, chance) if card else None
        graded = with_statements(rules, regraded(card, table, cutoff, grades))
        new, said_of_counts = counts.counted(table.under(graded))
        notes += [f"The grades were cut and counted anew, on {table.usable.sum():,} rows.", *said_of_counts]
    notes += [f"It splits {name}, whose parts have no counts until a refit." for name in split]
    note = " ".join(
        [f"The cut-off was moved: {literal(wanted)} is given where its chance is at least {chance:.4g}.", *notes]
    )

    def revised(origin: Origin) -> Origin:
        # What was measured or said of the old cut-off no longer holds. A warning about the table still does.
        kept = replace(origin, notes=tuple(each for each in origin.notes if each.kind != "cutoff"))
        settings = replace(
            origin.settings, cutoff=(wanted, chance), target=table.target if table else origin.settings.target
        )
        if table is not None and is_counted_anew:
            by_class = class_weights(table.y[table.usable], table.fitting_weights, table.classes)
            kept = replace(kept, data=replace(kept.data, class_weights=by_class))
        return counts.unmeasured(kept, [Note(note, "cutoff")], settings=settings)

    moved = counts.revised(with_statements(rules, new), old.name, "cutoff", revised)
    check(moved)
    return sealed(moved, old.name) if is_counted_anew else resealed(rules, moved)


def _chosen(every: pd.DataFrame, approval_rate: float | None, bad_rate: float | None) -> tuple[float, str]:
    """The chance of the cut-off that is asked for, and a sentence on what it does."""
    if approval_rate is not None:
        enough = every[every["approval_rate"] >= check_number("The approval rate", approval_rate, 0, 1) - SLACK]
        if not len(enough):
            raise DataError(f"No cut-off approves more than {every['approval_rate'].max():.1%} of the table.")
        row = enough.iloc[0]
    elif every["bad_rate"].isna().all():
        raise DataError("A bad rate and a profit need a table with true outcomes.")
    elif bad_rate is not None:
        within = every[every["bad_rate"] <= check_number("The bad rate", bad_rate, 0, 1) + SLACK]
        if not len(within):
            raise DataError(f"No cut-off gives a bad rate under {every['bad_rate'].min():.1%} on the table.")
        row = within.iloc[-1]
    else:
        row = every.iloc[int(every["profit"].argmax())]
        if row["profit"] < 0:
            return 0.0, "Every cut-off makes a loss on the table, so it approves nobody."
    said = f"On the table it approves {row['approval_rate']:.1%}"
    if pd.notna(row["bad_rate"]):
        said += f", at a bad rate of {row['bad_rate']:.1%}"
    if "profit" in row:
        said += f", for a profit of {row['profit']:,.2f}"
    return float(row["chance"]), f"{said}."
