"""Looks into one decided record: which tests hold for it, and its values as an explanation shows them."""

from __future__ import annotations

from collections.abc import Iterator
from math import inf
from typing import Any, NamedTuple

from rulewright.engine.deciding.record.answers import worked_out
from rulewright.engine.deciding.record.compile import compile_probe
from rulewright.engine.deciding.record.decided import PROBLEM_SEPARATOR, Decided
from rulewright.engine.lowering.lower import lower_tests
from rulewright.grammar import model as m
from rulewright.grammar.text.printer import identifier, literal, show
from rulewright.grammar.walk import Leaf, names, walk

MOST_SHOWN = 8  # of the rules passed over in one block, of the candidates, and of a score's trees
MOST_VALUES = 12  # beside one test
LONGEST_QUOTED = 40  # characters of arithmetic that are repeated beside its result
# Significant digits. A record's own values are not rounded, which would hide why 0.30000000000000004 fails `<= 0.3`.
IN_FULL, WORKED_OUT_DIGITS, POINTS_DIGITS, SHARE_DIGITS = 17, 15, 6, 3
ALWAYS = m.And(())

Path = tuple[m.Rule, ...]  # from a rule of a block, through the blocks within it, to a leaf


class Row(NamedTuple):
    """A line of an explanation, and the record's values that it read."""

    text: str
    values: str = ""


class Inspector:
    """Each test is answered by the engine's own compiled code, so an explanation cannot disagree with the result."""

    def __init__(self, result: Decided) -> None:
        self.result, self.layout, self.rulebook = result, result._layout, result._layout.rulebook

    def probe(self, tests: list[m.Condition], lines: list[m.Line], key: object = None) -> list[Any]:
        """Each test's truth and each line's points. With a key, the code for that is compiled once."""
        cache = {} if key is None else self.layout.cache
        if (Inspector, key) not in cache:
            run = compile_probe(*lower_tests(self.layout.plan, tests, self.layout.snapshot.extension), lines)
            cache[Inspector, key] = run, tests  # The tests are kept too, so that no other object takes their ids.
        run, _ = cache[Inspector, key]
        return run(self.result)

    def holds(self, test: m.Condition) -> bool:
        return bool(self.probe([test], [])[0])

    def truths(self, rules: m.Rules) -> list[bool]:
        """Whether each rule's own test passes."""
        return self.probe([rule.when or ALWAYS for rule in rules], [], key=tuple(id(rule.when) for rule in rules))

    def matching_paths(self, block: m.Rules) -> Iterator[Path]:
        """The path to each candidate, in order."""
        matched = False
        for rule, holds in zip(block, self.truths(block)):
            if holds and not (matched and rule.when is None):
                for rest in self.matching_paths(rule.then.rules) if isinstance(rule.then, m.Block) else [()]:
                    matched = True
                    yield (rule, *rest)

    def matching_leaves(self, decision: m.Decision) -> list[Leaf]:
        """The candidates, in order."""
        by_path = {tuple(map(id, leaf.path)): leaf for leaf in self.layout.leaves(decision.name)}
        return [by_path[tuple(map(id, path))] for path in self.matching_paths(decision.rules)]

    def problem(self, name: str) -> str:
        """Why a name has no value, or an empty text if nothing is wrong."""
        return PROBLEM_SEPARATOR.join(self.result._causes(name))

    def value(self, name: str) -> str:
        is_score = name in self.rulebook.scores
        return shown(worked_out(self.result, m.Name(name)) if is_score else self.result._value(name), IN_FULL)

    def statement(self, name: str) -> str:
        """`age = 30`, `debt is missing`, or `searches = -7 ("no credit file")`."""
        value, attribute = self.result._value(name), self.layout.plan.inputs.get(name)
        if value is None:
            return f"{identifier(name)} is missing"
        text = f"{identifier(name)} = {self.value(name)}"
        words = dict(attribute.codes).get(value) if attribute and attribute.codes else None
        return f"{text} ({literal(words)})" if words else text

    def values_in(self, *nodes: m.Node | None) -> str:
        """The value of each name in these nodes, and what the arithmetic in their comparisons comes to."""
        parts = [self.statement(name) for name in names(*nodes)]
        if len(parts) > MOST_VALUES:
            parts[MOST_VALUES:] = [f"and {len(parts) - MOST_VALUES} more"]
        sides = (side for test in walk(*nodes) if isinstance(test, m.Compare) for side in (test.left, test.right))
        for side in sides:
            if isinstance(side, m.Arith | m.Call) and names(side):
                value, text = worked_out(self.result, side), show(side)
                if len(text) > LONGEST_QUOTED:
                    text = "the sum" if isinstance(side, m.Arith) else f"{side.function}(...)"
                if value is not None and not isinstance(value, bool):
                    parts.append(f"so {text} = {shown(value, WORKED_OUT_DIGITS)}")
        return ", ".join(parts)

    def score_line(self, line: m.Line) -> Row:
        """A line of a score. A tree is shown by the path that the record takes."""
        if not isinstance(line.points, m.Block):
            return Row(show(m.Line(line.points, line.when)).removesuffix("."), self.values_in(line))
        passed = [rule.when for rule in next(self.matching_paths(line.points.rules), ()) if rule.when]
        if not passed:
            return Row("tree: no test holds", self.values_in(*(rule.when for rule in line.points.rules)))
        return Row("tree: " + " and ".join(show(m.And((test,))) for test in passed), self.values_in(*passed))


def written_outcome(leaf: Leaf) -> str:
    """A rule's outcome as the rule states it."""
    return show(leaf.outcome) if isinstance(leaf.outcome, m.Node) else literal(leaf.outcome)


def shown(value: Any, digits: int) -> str:
    """A value as the rule language writes it, with a number rounded to so many significant digits."""
    if value is None:
        return "missing"
    if isinstance(value, list):
        return f"[{', '.join(shown(item, digits) for item in value)}]"
    if isinstance(value, dict):
        return f"({', '.join(f'{identifier(part)}: {shown(each, digits)}' for part, each in value.items())})"
    if value in (inf, -inf):
        return "infinity" if value > 0 else "-infinity"
    return show(m.Const(float(f"{value:.{digits}g}") if isinstance(value, float) else value))
