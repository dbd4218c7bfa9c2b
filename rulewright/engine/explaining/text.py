"""A result in words: the rules that were tried, the record's values against their tests, and each score's lines.

offer = "approve", by rule sound
  no   minor: age < 18  [age = 30]
  yes  sound: otherwise
"""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from itertools import chain

from rulewright.engine.deciding.record.decided import Decided
from rulewright.engine.explaining.inspecting import (
    MOST_SHOWN,
    POINTS_DIGITS,
    SHARE_DIGITS,
    Inspector,
    Path,
    Row,
    shown,
    written_outcome,
)
from rulewright.engine.lowering.lower import Sum
from rulewright.grammar import model as m
from rulewright.grammar.text.printer import identifier, literal, show
from rulewright.grammar.walk import Leaf, names

WIDEST = 64  # Values line up in a column after tests up to this long.
INDENT = "  "


def explain(result: Decided, decisions: list[str]) -> str:
    """These decisions, and then the scores, `let`s and decisions that they read."""
    writer = _Writer(result)
    rulebook = writer.rulebook
    read = [name for name in reversed(rulebook.needs(decisions)) if name in rulebook.reads]
    parts = []
    for name in dict.fromkeys([*decisions, *read]):
        if problem := writer.problem(name):
            if name in rulebook.decisions or name in decisions:  # A score on the way would only repeat it.
                parts.append(f"{identifier(name)} has no value: {problem}")
        elif name in rulebook.decisions:
            parts.append(writer.decision(rulebook.decisions[name]))
        elif name in rulebook.lets:
            value = rulebook.lets[name].value
            parts.append(_table(writer.statement(name), [Row(INDENT + show(value), writer.values_in(value))]))
        elif name in rulebook.scores and result._value(name) is not None:
            parts.append(writer.score(rulebook.scores[name]))
    return "\n\n".join(parts)


class _Writer(Inspector):
    def decision(self, decision: m.Decision) -> str:
        name, leaf = identifier(decision.name), self.result._leaf(decision.name)
        if decision.policy == "collect":
            return _table(f"{name} = {self.value(decision.name)}", self._every_rule(decision.rules, INDENT))
        if leaf is None:
            return _table(f"{name} has no value: no rule matches", self._tried(decision.rules, (), INDENT))
        if decision.policy == "unique":
            rules = self._every_rule(decision.rules, INDENT)
        elif decision.policy == "first":
            rules = self._tried(decision.rules, leaf.path, INDENT)
        else:
            rules = self._candidates(decision, leaf)
        return _table(self._heading(decision, leaf), chain(rules, self._working(leaf.rule), self._chances(decision)))

    def _heading(self, decision: m.Decision, leaf: Leaf) -> str:
        outcome = self.value(decision.name) if isinstance(leaf.outcome, m.Node) else literal(leaf.outcome)
        rule = identifier(leaf.name) if leaf.rule.name else leaf.name
        heading = f"{identifier(decision.name)} = {outcome}, by rule {rule}"
        measures = {"confidence": self.result._confidence(decision.name), "support": leaf.support}
        stated = [f"{word} {shown(value, SHARE_DIGITS)}" for word, value in measures.items() if value is not None]
        return f"{heading} ({', '.join(stated)})" if stated else heading

    def _working(self, rule: m.Rule) -> Iterator[Row]:
        """How a rule's outcome was worked out, if it reads anything."""
        if isinstance(rule.then, m.Computed) and names(rule.then):
            yield Row(f"{INDENT}then {show(rule.then)}", self.values_in(rule.then))

    def _chances(self, decision: m.Decision) -> Iterator[Row]:
        """Each `chance` line, and what it comes to."""
        if decision.chances and (chances := self.result._stated_chances(decision.name)):
            for line in decision.chances:
                total = sum(chances[each] for each in line.classes)
                yield Row(INDENT + show(line).removesuffix("."), shown(total, SHARE_DIGITS))

    def _every_rule(self, block: m.Rules, indent: str) -> Iterator[Row]:
        """Each rule of a block in which all are tried. In a long one, those that fail are only counted."""
        matched = {id(path[0]) for path in self.matching_paths(block)}
        failed = len(block) - len(matched)
        for rule, holds in zip(block, self.truths(block)):
            if id(rule) in matched or (rule.when and failed <= MOST_SHOWN):
                yield self._rule(rule, indent, holds)
                if holds and isinstance(rule.then, m.Block):
                    yield from self._every_rule(rule.then.rules, indent + INDENT)
        if failed > MOST_SHOWN:
            yield Row(f"{indent}no   {failed:,} other rules")

    def _tried(self, block: m.Rules, path: Path, indent: str) -> Iterator[Row]:
        """The rules of a block up to the one on the path, and so on inwards."""
        earlier = block[: next(i for i, rule in enumerate(block) if rule is path[0])] if path else block
        if len(earlier) > MOST_SHOWN:
            hidden = len(earlier) - (MOST_SHOWN - 1)  # The count takes a line of its own.
            yield Row(f"{indent}no   {hidden:,} earlier rules")
            earlier = earlier[hidden:]
        for rule, holds in zip(earlier, self.truths(earlier)):
            yield self._rule(rule, indent, holds)
            if holds and isinstance(rule.then, m.Block):  # It fell through.
                yield from self._tried(rule.then.rules, (), indent + INDENT)
        if path:
            yield self._rule(path[0], indent, True)
            if isinstance(path[0].then, m.Block):
                yield from self._tried(path[0].then.rules, path[1:], indent + INDENT)

    def _candidates(self, decision: m.Decision, fired: Leaf) -> Iterator[Row]:
        """Every rule that matches, the one that fired first, and under `vote` each outcome's total."""
        found = self.matching_leaves(decision)
        for leaf in sorted(found, key=lambda leaf: (leaf is not fired, -(leaf.confidence or 0)))[:MOST_SHOWN]:
            *enclosing, own = (self._rule(rule, INDENT * depth, True) for depth, rule in enumerate(leaf.path, 1))
            yield from enclosing
            confidence = shown(leaf.confidence, SHARE_DIGITS)
            yield Row(f"{own.text} then {written_outcome(leaf)} confidence {confidence}", own.values)
        if len(found) > MOST_SHOWN:
            yield Row(f"{INDENT}yes  {len(found) - MOST_SHOWN:,} more")
        if decision.policy == "vote":
            totals: dict[m.Value, float] = {}
            for leaf in found:
                totals[leaf.outcome] = totals.get(leaf.outcome, 0.0) + (leaf.confidence or 0)
            votes = (f"{literal(outcome)} {shown(total, POINTS_DIGITS)}" for outcome, total in totals.items())
            yield Row(f"{INDENT}votes: {', '.join(votes)}")

    def _rule(self, rule: m.Rule, indent: str, holds: bool) -> Row:
        label = f"{identifier(rule.name)}: " if rule.name else ""
        test = show(rule.when) if rule.when else "otherwise"
        return Row(f"{indent}{'yes' if holds else 'no':5}{label}{test}", self.values_in(rule.when))

    def score(self, score: m.Score) -> str:
        """Each line beside its points. The trees of an ensemble are given as one sum."""
        step = self.layout.plan.steps[score.name]
        assert isinstance(step, Sum)
        summed_trees = _trees_to_sum(score)
        listed = [i for i, line in enumerate(score.lines) if not (summed_trees and isinstance(line.points, m.Block))]
        points = self.probe([], [step.lines[i] for i in listed], key=("points", score.name))
        amounts = [("+" if each > 0 else "") + shown(each, POINTS_DIGITS) for each in points]
        lines = [self.score_line(score.lines[i]) for i in listed]
        if summed_trees:
            amounts.append(f"{self.result._value(score.name) - sum(points):+.{POINTS_DIGITS}g}")
            lines.append(Row(f"{summed_trees:,} trees"))
        width = max(map(len, amounts), default=0)
        rows = (Row(f"{INDENT}{amount:>{width}}  {line.text}", line.values) for amount, line in zip(amounts, lines))
        return _table(f"{identifier(score.name)} = {self.value(score.name)}", rows)


def _trees_to_sum(score: m.Score) -> int:
    """How many trees a score has, or 0 if each is to be shown."""
    reads = [tuple(names(line)) for line in score.lines if isinstance(line.points, m.Block)]
    # A scorecard has one table of bins for each attribute. Those are what a reader came for, however many.
    is_scorecard = len(set(reads)) == len(reads) and all(len(each) == 1 for each in reads)
    return 0 if is_scorecard or len(reads) <= MOST_SHOWN else len(reads)


def _table(heading: str, rows: Iterable[Row]) -> str:
    listed = list(rows)
    width = max((len(text) for text, values in listed if values and len(text) <= WIDEST), default=0)
    return "\n".join([heading, *(f"{text:{width}}  [{values}]" if values else text for text, values in listed)])
