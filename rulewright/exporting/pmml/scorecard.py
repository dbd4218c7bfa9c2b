"""A score's lines as a Scorecard's characteristics: one for each attribute, with the baseline of its reasons."""

from __future__ import annotations

from collections import Counter, defaultdict

from rulewright.engine.explaining.contributions import Baseline
from rulewright.engine.lowering.plan import Choice, Sum
from rulewright.engine.snapshot import Layout
from rulewright.exporting.pmml.expressions import paths, write
from rulewright.exporting.pmml.predicates import Predicates
from rulewright.grammar import model as m
from rulewright.grammar.walk import leaves, names, walk
from rulewright.interchange.xml import Element, add

REASONS = 4  # as many as `result.reasons` gives by default
AT_BASELINE = 1e-9  # Each baseline is moved by this, so that an attribute that is just at it is no reason.


def write_characteristics(
    model: Element, layout: Layout, score: Sum, decision: Choice | None, predicates: Predicates
) -> bool:
    """Fill in a Scorecard, and say whether it has reason codes.

    It has them only where they are our reasons: where each line reads one attribute, none is protected,
    the rules read only the score, and any wording is the attributes' own.
    """
    rulebook, groups, initial = layout.rulebook, defaultdict(list), 0.0
    for line, written in zip(score.lines, rulebook.scores[score.name].lines, strict=True):
        if line.when is None and isinstance(line.points, m.Const) and isinstance(line.points.value, int | float):
            initial += line.points.value
        else:
            groups[tuple(sorted(names(written)))].append(line)
    written_decision = rulebook.decisions[decision.name] if decision else None
    has_reasons = bool(groups) and all(len(read) == 1 and read[0] in rulebook.attributes for read in groups)
    has_reasons &= not any(name in rulebook.protected for read in groups for name in read)
    has_reasons &= written_decision is None or names(written_decision) == [score.name]
    worded = walk(rulebook.scores[score.name], written_decision)
    has_reasons &= not any(isinstance(node, m.Line | m.Rule) and node.reason for node in worded)
    model.set("initialScore", repr(initial))
    model.set("useReasonCodes", "true" if has_reasons else "false")
    baselines = {}
    if has_reasons:
        above = _high_is_adverse(written_decision)
        model.set("reasonCodeAlgorithm", "pointsAbove" if above else "pointsBelow")
        nudge = AT_BASELINE if above else -AT_BASELINE
        baselines = {name: points + nudge for name, points in _baselines(layout, score.name).items()}

    holder = add(model, "Characteristics")
    for read, lines in (groups or {(): []}).items():
        name = " and ".join(read) or None
        wording = rulebook.attributes[read[0]].reason if has_reasons else None
        code = (wording.code or wording.text if wording else name) if has_reasons else None
        characteristic = add(
            holder, "Characteristic", name=name, reasonCode=code, baselineScore=baselines.get(name or "")
        )
        bins = _bins(lines)
        for when, points in bins or ():
            predicates.write(add(characteristic, "Attribute", partialScore=points), when)
        if bins is None:
            predicates.write(formula := add(characteristic, "Attribute"), None)
            write(add(formula, "ComplexPartialScore"), predicates.translation.points(lines))
    return has_reasons


def _baselines(layout: Layout, score: str) -> dict[str, float]:
    """The points that reasons measure each attribute from."""
    baseline = Baseline(layout)
    found = defaultdict(float, {name: points for (owner, name), points in baseline.centres.items() if owner == score})
    for line in baseline.groups[score].get(None, ()):
        if isinstance(line.points, m.Block):
            found[names(line)[0]] += baseline.expect(line.points.rules)[0]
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
