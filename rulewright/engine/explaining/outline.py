"""What reasons need to know of a decision's rules, worked out once and before any record is seen."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterable
from dataclasses import replace
from functools import cached_property
from typing import Any, NamedTuple

from rulewright.engine.explaining.contributions import Baseline, Test
from rulewright.engine.lowering.lower import number
from rulewright.engine.snapshot import Layout
from rulewright.grammar import model as m
from rulewright.grammar.partition import simple_test
from rulewright.grammar.walk import conjuncts, leaves, names


class PointsTest(NamedTuple):
    """A test of one name against constants, within the `condition` of a score's line that gives fixed `points`."""

    test: Test
    condition: m.Condition
    points: float


class Contest(NamedTuple):
    """The score that each of a decision's rules stands for, and the `scale` of their softmax, if any."""

    values: tuple[m.Expr, ...]
    scale: float | None


class Outline(Baseline):
    """The one `decision` that a layout gives, and the scores, `let`s and decisions that it reads."""

    def __init__(self, layout: Layout) -> None:
        super().__init__(layout)
        self.decision = layout.wanted[0]
        self.protected = frozenset(self.rulebook.protected)  # These are never given as a reason.
        decisions = [name for name in self.steps if name in self.rulebook.decisions]
        self.leaves = {name: layout.leaves(name) for name in decisions}
        self.choosers = {name: step for name in decisions if (step := layout.chooser(name))}
        self._read_by_let: dict[str, tuple[str, ...]] = {}
        for name in reversed(self.steps):
            if name in self.rulebook.lets:
                self._read_by_let[name] = self.without_lets(self.rulebook.reads[name])
        # A `collect` decision is mostly a list of knock-outs, whose outcomes are their wording.
        collected = (leaf for step in self.choosers.values() if step.policy == "collect" for leaf in step.leaves)
        self._outcome_wordings = {id(x.rule): m.Reason(x.outcome) for x in collected if isinstance(x.outcome, str)}
        self.printed_order = self._printed_order()
        self.has_codes = any(isinstance(topic, m.Reason) and topic.code is not None for topic in self.printed_order)
        self._outcomes: dict[int, frozenset[m.Value]] = {}
        self._indicator_trees: dict[tuple[str, m.Value], m.Rules] = {}

    def _printed_order(self) -> dict[Any, int]:
        """The position of each topic that a reason could have. Ties go to what is printed first."""
        topics: list[Any] = []
        for node in (*self.nodes, *self.plan.inputs.values()):
            if isinstance(node, Test):
                topics += [tuple(names(node)), node]
            topics += [(getattr(node, "name", None),), getattr(node, "reason", None)]
        topics += [(name,) for name in self.plan.named]
        topics += self._outcome_wordings.values()
        return {topic: position for position, topic in enumerate(dict.fromkeys(topics))}

    def wording_of(self, rule: m.Rule) -> m.Reason | None:
        return rule.reason or self._outcome_wordings.get(id(rule))

    def without_lets(self, read: Iterable[str]) -> tuple[str, ...]:
        """The names, with those that each `let` reads in its place."""
        return tuple(dict.fromkeys(each for name in read for each in self._read_by_let.get(name, [name])))

    def decision_of(self, cause: object) -> str | None:
        """The decision that a name is, or is an output of."""
        name = self.rulebook.outputs.get(cause, cause) if isinstance(cause, str) else None
        return name if name in self.rulebook.decisions else None

    def has_own_reasons(self, name: str) -> bool:
        """Whether it is a score or a decision, or is worked out from one."""
        return any(each in self.rulebook.reads for each in self.without_lets([name]))

    def outcomes_of(self, rule: m.Rule) -> frozenset[m.Value]:
        """The outcomes that a rule can lead to."""
        if id(rule) not in self._outcomes:
            self._outcomes[id(rule)] = frozenset(leaf.outcome for leaf in leaves(m.Decision("", (rule,))))
        return self._outcomes[id(rule)]

    def banded_score(self, when: m.Condition | None) -> str | None:
        """The score, if a condition only compares one with thresholds, as in `s >= 10 and s < 20`."""
        subjects: set[str | None] = set()
        for part in conjuncts(when):
            name, op, _ = simple_test(part) or (None, None, ())
            subjects.add(name if op in ("<", "<=", ">", ">=") else None)
        return subjects.pop() if len(subjects) == 1 and subjects <= self.rulebook.scores.keys() else None

    @cached_property
    def contests(self) -> dict[str, Contest]:
        """The decisions that give the class with the highest of several scores."""
        found = {name: _contestants(self.rulebook.decisions[name]) for name in self.leaves}
        return {
            name: Contest(values, _softmax_scale(self.rulebook.decisions[name], values))
            for name, values in found.items()
            if values and not any(self.composites.isdisjoint(names(value)) for value in values)
        }

    @cached_property
    def learned_trees(self) -> set[str]:
        """The decisions that were learned as a tree or a list, and have neither scores nor wording of their own."""
        return {
            step.name
            for step in self.steps.values()
            if isinstance(step, m.Decision)
            and step.policy == "first"
            and (step.name in self.mean_amounts or any(leaf.rule.seen for leaf in self.leaves[step.name]))
            and not any(rule.reason for leaf in self.leaves[step.name] for rule in leaf.path)
            and self.steps.keys().isdisjoint(names(step))
        }

    @cached_property
    def mean_amounts(self) -> dict[str, float]:
        """The training mean of each decision whose rules give an amount with its `support`."""
        return {
            name: self._expect_by_support(self.rulebook.decisions[name].rules, 0.0)
            for name, ends in self.leaves.items()
            if self.rulebook.gives_amount(name)
            and all(type(leaf.outcome) in (int, float) and leaf.rule.support is not None for leaf in ends)
        }

    def _expect_by_support(self, block: m.Rules, fall_through: float) -> float:
        """The mean amount of the training rows that a block decided. This also fills in `expected`."""
        onwards, rows_onwards = [fall_through], 0  # from the last rule back to the first
        for rule in reversed(block):
            if isinstance(rule.then, m.Block):
                amount = self._expect_by_support(rule.then.rules, onwards[-1])
            else:
                amount = number(rule.then)
            rows = sum(leaf.support or 0 for leaf in leaves(m.Decision("", (rule,))))
            rows_onwards += rows
            onwards.append(onwards[-1] + (amount - onwards[-1]) * rows / max(rows_onwards, 1))
        self.expected[id(block)] = onwards[::-1]
        return onwards[-1]

    def indicator_tree(self, decision: m.Decision, outcome: m.Value) -> m.Rules:
        """The decision as a tree that gives one point for this outcome, so that its expected points are a chance."""
        key = decision.name, outcome
        if key not in self._indicator_trees:
            # Expectations are kept by the tree's id, so every thread must end up with the same tree.
            self._indicator_trees.setdefault(key, _indicator(decision.rules, outcome))
        self.expect(self._indicator_trees[key])
        return self._indicator_trees[key]

    @cached_property
    def points_tests(self) -> dict[tuple[str, str], list[PointsTest]]:
        """For each score and name, the tests of that name that give fixed points, the largest first."""
        found = defaultdict(list)
        for score in self.score_lines:
            lines = self.rulebook.scores[score].lines
            fixed = [(x.when, number(x.points.value)) for x in lines if x.when and isinstance(x.points, m.Const)]
            for when, points in sorted(fixed, key=lambda line: -abs(line[1])):
                for part in conjuncts(when):
                    if isinstance(part, Test) and (simple := simple_test(part)):
                        name, _, _ = simple
                        found[score, name].append(PointsTest(part, when, points))
        return dict(found)

    def is_special_case(self, test: Test) -> bool:
        """Whether it only asks if an attribute is missing or holds a special code."""
        name, op, constants = simple_test(test) or ("", "", ())
        codes = self.plan.inputs[name].code_values if name in self.plan.inputs else ()
        return op == "missing" or (op in ("=", "in") and all(constant in codes for constant in constants))


def _contestants(decision: m.Decision) -> tuple[m.Expr, ...]:
    """The value that each rule stands for, if they read `if a >= max(b, c) ... if b >= c ... otherwise ...`.

    `a >= b and a >= c` serves as well, and a rule may also be set against the values of earlier rules.
    """
    rules = decision.rules
    if decision.policy != "first" or len(rules) < 2 or rules[-1].when:
        return ()
    if any(rule.reason or isinstance(rule.then, m.Node) for rule in rules):
        return ()
    values: list[m.Expr] = []
    beaten: list[set[m.Expr]] = []
    for rule in rules[:-1]:
        parts = conjuncts(rule.when)
        tests = [part for part in parts if isinstance(part, m.Compare) and part.op in (">", ">=")]
        if len(tests) != len(parts) or len({test.left for test in tests}) != 1:
            return ()
        values.append(tests[0].left)
        beaten.append({rival for test in tests for rival in _greatest_of(test.right)})
    values += set().union(*beaten).difference(values)
    is_one_each = len(values) == len(set(values)) == len({rule.then for rule in rules}) == len(rules)
    meets_every_later = all(rivals.issuperset(values[place:]) for place, rivals in enumerate(beaten, 1))
    return tuple(values) if is_one_each and meets_every_later else ()


def _softmax_scale(decision: m.Decision, values: tuple[m.Expr, ...]) -> float | None:
    """The one scale, if each of these values has a chance `in proportion to exp(value / scale)`."""
    scales: dict[m.Expr, float] = {}
    for chance in decision.chances:
        match chance.form, chance.value:
            case "relative", m.Call("exp", (m.Arith((value, m.Const(int() | float() as scale)), "/"),)) if scale > 0:
                scales[value] = scale
            case "relative", m.Call("exp", (value,)):
                scales[value] = 1.0
    found = {scales.get(value) for value in values}
    return found.pop() if len(found) == 1 else None


def _greatest_of(value: m.Expr) -> tuple[m.Expr, ...]:
    return value.args if isinstance(value, m.Call) and value.function == "max" and len(value.args) > 1 else (value,)


def _indicator(block: m.Rules, outcome: m.Value) -> m.Rules:
    rules = []
    for rule in block:
        if isinstance(rule.then, m.Block):
            rules.append(replace(rule, then=m.Block(_indicator(rule.then.rules, outcome))))
        else:
            rules.append(replace(rule, then=float(rule.then == outcome)))
    return tuple(rules)
