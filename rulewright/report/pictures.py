"""Which pictures a decision gets, and what is said under each."""

from __future__ import annotations

from collections.abc import Callable
from functools import partial
from typing import Any

from rulewright.grammar.html.listing import POLICIES, colours
from rulewright.grammar.summary import has_rare_class
from rulewright.report import amounts, card_charts, charts, graphs
from rulewright.report.drawing import Picture
from rulewright.report.review import Review
from rulewright.report.tree import branches, tree


def pictures(review: Review) -> dict[str, Picture]:
    """The pictures that the rules, their origin and the table allow, by name."""
    decision, origin, measured = review.decision, review.origin, review.performance
    palette, found = colours(decision), {}

    def add(name: str, title: str, caption: str, draw: Callable[..., Any], *arguments: object) -> None:
        found[name] = Picture(title, caption, partial(draw, *arguments))

    caption = POLICIES[decision.policy]
    if any(len(branch.ends) > 1 for branch in branches(decision)):
        caption += " Some branches are folded here, and the table of rules has them in full."
    add("tree", "Decision tree", caption, tree, decision, palette)
    around = graphs.semantic_network(review.rulebook, decision, palette, review.decided)
    caption = "What each rule reads, through blocks and scores, and what it gives. Of many rules, the most used."
    add("semantic-network", "Semantic network", caption, graphs.draw, around)
    if origin and origin.network:
        caption = (
            "The network that the rules were drawn from. Blue links are positive and orange ones negative. Width "
            "follows the weight, which for a number is per unit of its column. Biases are not drawn."
        )
        add("network", "Pruned network", caption, graphs.draw, graphs.pruned_network(origin.network))
    if measured:
        caption = "Rows by true and decided outcome, with each cell's share of its true outcome."
        add("confusion", "Confusion matrix", caption, charts.confusion, measured)
    if measured and measured.curves:
        caption = "Rows are ranked by the chance that their rule states."
        add("roc", "ROC curve", caption, charts.roc, measured, palette)
    if measured and measured.calibration:
        caption = "Chances that are right lie on the diagonal."
        add("calibration", "Calibration", caption, charts.calibration, measured, palette)
    if review.amounts and len(review.amounts.bands):
        caption = f"Up to {amounts.MOST_POINTS:,} rows, and the means of each tenth. Right amounts lie on the diagonal."
        add("predicted", "Predicted against actual", caption, amounts.predicted_against_actual, review.amounts)
    if origin and origin.curve:
        caption = "The best rules that the search found at each size, before their numbers were rounded."
        if origin.method == "extract":
            caption += " Accuracy here is agreement with the model."
        sizes = [size for _, size in origin.data.classes]
        ranks = bool(sizes) and has_rare_class(max(sizes) / sum(sizes)) and origin.curve[0].training_auc is not None
        measure = "R squared" if origin.settings.amount else "AUC" if ranks else "accuracy"
        title = f"{measure[0].upper()}{measure[1:]} against size"
        add("size", title, caption, charts.size, origin.curve, measure)
    if (evidence := review.evidence) and review.cutoffs is not None:
        grades = evidence.grades
        approved = grades["rows"][grades["outcome"] != evidence.outcome].sum() / evidence.rows
        found["cutoffs"] = card_charts.trade_off_picture(review.cutoffs, float(approved))
    if evidence and evidence.periods is not None:
        caption = (
            "PSI compares the rules that decide with their own counts or, if they lack some, with the first period."
        )
        add("periods", "Stability by period", caption, card_charts.stability, evidence.periods)
    if review.drift:
        caption = f"Up to {charts.MOST_BARS} attributes, those that shifted most first."
        add("drift", "Drift by attribute", caption, charts.attribute_drift, review.drift)
    if review.rule_drift:
        caption = f"Up to {charts.MOST_BARS} rules, those that shifted most first."
        add("rule-drift", "Drift by rule", caption, charts.rule_drift, review.rule_drift)
    for number, (name, groups) in enumerate(review.groups.items(), 1):
        caption = "The share of each group that gets each of the commonest outcomes."
        add(f"groups-{number}", f"Outcomes by {name}", caption, charts.group_rates, groups, palette)
    return found
