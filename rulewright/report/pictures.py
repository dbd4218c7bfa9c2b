"""Which pictures a decision gets, and what is said under each."""

from __future__ import annotations

from functools import partial

from rulewright.report import charts, graphs
from rulewright.report.drawing import Picture
from rulewright.report.listing import POLICIES, colours
from rulewright.report.review import Review
from rulewright.report.tree import tree


def pictures(review: Review) -> dict[str, Picture]:
    """The pictures that the rules, their origin and the table allow, by name."""
    decision, origin, measured = review.decision, review.origin, review.performance
    palette, found = colours(decision), {}

    def add(name: str, title: str, caption: str, *call: object) -> None:
        found[name] = Picture(title, caption, partial(*call))  # type: ignore[arg-type]

    folded = "Where a branch ends in a number of rules, the table of rules has them."
    add("tree", "Decision tree", f"{POLICIES[decision.policy]} {folded}", tree, decision, palette)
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
        caption = "Rows are ranked by their rule's chance of the class, against all other classes."
        add("roc", "ROC curve", caption, charts.roc, measured, palette)
    if measured and measured.calibration:
        caption = "Where the stated chances are right, the points lie on the diagonal."
        add("calibration", "Calibration", caption, charts.calibration, measured, palette)
    if origin and origin.curve:
        caption = "The best rules that the search found at each size, before their numbers were rounded."
        add("size", "Accuracy against size", caption, charts.size, origin.curve)
    if review.drift:
        caption = f"Up to {charts.MOST_BARS} attributes, those that shifted most first."
        add("drift", "Drift by attribute", caption, charts.attribute_drift, review.drift)
    if review.rule_drift:
        caption = f"Up to {charts.MOST_BARS} rules, those that shifted most first."
        add("rule-drift", "Drift by rule", caption, charts.rule_drift, review.rule_drift)
    for number, (name, groups) in enumerate(review.groups.items(), 1):
        caption = "The share of each group that gets each outcome."
        add(f"groups-{number}", f"Outcomes by {name}", caption, charts.group_rates, groups, palette)
    return found
