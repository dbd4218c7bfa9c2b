"""A score's lines as a Scorecard's characteristics: one for each attribute, with the baseline of its reasons."""

from __future__ import annotations

from collections import Counter, defaultdict
from typing import NamedTuple

from rulewright.engine.explaining.contributions import Baseline
from rulewright.engine.lowering.plan import Choice, Sum
from rulewright.engine.snapshot import Layout
from rulewright.exporting.pmml.expressions import MOST_CASES, Term, apply, paths, write
from rulewright.exporting.pmml.predicates import Predicates
from rulewright.exporting.pmml.reasons import DOWN, directions
from rulewright.grammar import model as m
from rulewright.grammar.rulebook import Rulebook
from rulewright.grammar.walk import leaves, names, walk
from rulewright.interchange.xml import Element, add


class ReasonCodes(NamedTuple):
    """What ranks a card's reasons. See `write_reasons`."""

    contributions: dict[str, Term]
    direction: Term | list[Term]  # or one for each leaf of the decision


def write_characteristics(
    model: Element, layout: Layout, score: Sum, decision: Choice | None, predicates: Predicates
) -> ReasonCodes | None:
    """Fill in a Scorecard, and give its reason codes if it can have ours."""
    rulebook = layout.rulebook
    initial = 0.0
    groups: dict[tuple[str, ...], list[m.Line]] = defaultdict(list)  # the lines, by the names that they read
    for line, written in zip(score.lines, rulebook.scores[score.name].lines, strict=True):
        if line.when is None and isinstance(line.points, m.Const) and isinstance(line.points.value, int | float):
            initial += line.points.value
        else:
            groups[tuple(sorted(names(written)))].append(line)
    model.set("initialScore", repr(initial))
    model.set("useReasonCodes", "false")

    holder = add(model, "Characteristics")
    for read, lines in (groups or {(): []}).items():
        characteristic = add(holder, "Characteristic", name=" and ".join(read) or None)
        bins = _bins(lines)
        for when, points in bins or ():
            predicates.write(add(characteristic, "Attribute", partialScore=points), when)
        if bins is None:
            predicates.write(formula := add(characteristic, "Attribute"), None)
            write(add(formula, "ComplexPartialScore"), predicates.translation.points(lines))

    written_decision = rulebook.decisions[decision.name] if decision else None
    if not _can_rank_reasons(rulebook, score.name, written_decision, groups):
        return None
    baselines = _baselines(layout, score.name)
    typical = initial + sum(baselines.values())
    direction = directions(written_decision, score.name, typical) if written_decision else DOWN
    if direction is None:
        return None
    # The standard's own settings are for programs that ask for its reason codes, which rank one way.
    model.set("useReasonCodes", "true")
    model.set("reasonCodeAlgorithm", "pointsAbove" if _high_is_adverse(written_decision) else "pointsBelow")
    contributions: dict[str, Term] = {}
    for characteristic, ((name,), lines) in zip(holder, groups.items()):
        wording, baseline = rulebook.attributes[name].reason, baselines.get(name, 0.0)
        code = (wording.code or wording.text) if wording else name
        characteristic.attrib.update({"reasonCode": code, "baselineScore": repr(baseline)})
        own = apply("-", predicates.translation.points(lines), baseline)
        contributions[code] = apply("+", contributions[code], own) if code in contributions else own
    return ReasonCodes(contributions, direction)


def _can_rank_reasons(
    rulebook: Rulebook, score: str, decision: m.Decision | None, groups: dict[tuple[str, ...], list[m.Line]]
) -> bool:
    """Whether our reasons are just the attributes of the score, in their own words, ranked by their points."""
    if not 0 < len(groups) <= MOST_CASES or (decision and names(decision) != [score]):
        return False
    for read, lines in groups.items():
        if len(read) != 1 or read[0] not in rulebook.attributes or read[0] in rulebook.protected:
            return False
        if len(_bins(lines) or ()) > MOST_CASES:
            return False
    nodes = walk(rulebook.scores[score], decision)
    return not any(isinstance(node, m.Line | m.Rule) and node.reason for node in nodes)


def _baselines(layout: Layout, score: str) -> dict[str, float]:
    """The points that reasons measure each attribute from."""
    baseline = Baseline(layout)
    by_name = baseline.score_lines[score].by_name
    found = defaultdict(float, {name: baseline.baseline_points[score, name] for name in by_name})
    for line in baseline.score_lines[score].others:
        if isinstance(line.points, m.Block):
            found[names(line)[0]] += baseline.expect(line.points.rules)
    return {name: float(points) for name, points in found.items()}


def _bins(lines: list[m.Line]) -> list[tuple[m.Condition | None, float]] | None:
    """The lines as bins of which the first to match counts, and the last always does. None if they are no table."""
    match lines:
        case [m.Line(m.Block(rules), when)]:
            bins = list(paths(rules, when))
        case [m.Line(m.Const(int() | float() as points), when)]:
            bins = [(when, points)]
        case _:
            return None
    return bins if bins and bins[-1][0] is None else [*bins, (None, 0)]


def _high_is_adverse(decision: m.Decision | None) -> bool:
    """Whether more points lead to the class that was rarest in training. With no counts, fewer points are worse."""
    seen: Counter[m.Value] = Counter()
    for leaf in leaves(decision) if decision else ():
        seen.update(dict(leaf.rule.seen))
    match decision:
        case m.Decision(_, (m.Rule(m.Compare(m.Name(), op, m.Const()), outcome), *_)) if seen:
            return (op in (">", ">=")) == (outcome == min(seen, key=seen.__getitem__))
    return False
