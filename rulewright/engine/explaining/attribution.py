"""Passes the weight of a decision down to the attributes behind it.

    if standing >= 2 then "approve".  otherwise "decline".

A declined record starts with a weight of 1. `otherwise` passes that to the test that failed, and the test passes it to
`standing`, noting that the score had to be low. The score shares it among the attributes that lowered it.

Throughout, `rows` are positions in the batch, and `weight` has an entry for each of those rows.
"""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterator, Mapping
from enum import IntEnum
from typing import NamedTuple

import numpy as np

from rulewright.engine.deciding.frame.batch import Batch, Coded, cells_from
from rulewright.engine.deciding.frame.cells import is_missing
from rulewright.engine.explaining.contributions import NOISE, Cause, Contributions, Rows, Test, net
from rulewright.engine.explaining.leads import Lead, highest
from rulewright.engine.explaining.outline import Outline
from rulewright.engine.explaining.ranking import Mention, Ranking
from rulewright.engine.lowering.lower import Choice, Matches
from rulewright.grammar import model as m
from rulewright.grammar.partition import simple_test
from rulewright.grammar.walk import Leaf, names, walk

UP, DOWN = 1, -1
WORDED_RULE = 1e6  # The wording of a rule that fired goes before anything that we work out.
MINOR = 0.01  # for what ranks last: a failed rule that leads to a third outcome, or one of several outputs
DISTANT_RIVAL = 1e-6  # for a gain on a class that had no hope of winning
LEAST_VOTE = 1e-3  # so that a vote with no confidence is still a reason
LARGEST_CONTRIBUTION = 1e300  # in place of an infinite one, so that shares can still be taken


class Priority(IntEnum):
    """Where several things say which way a score had to go, the one with the highest priority is taken."""

    OWN_OFFSET = 1  # It is read as a number, so it went the way that it lies from its baseline.
    USUAL_EDGE = 2  # a threshold that the typical score is on the same side of
    CROSSED_EDGE = 3  # a threshold that lies between this score and the typical one


class _Pending:
    """In each row of the batch: the weight that a step has yet to pass on and, for a score, which way it had to go."""

    def __init__(self, size: int) -> None:
        self.weight, self.direction, self.priority = np.zeros(size), np.zeros(size), np.zeros(size, np.int8)


class _Threshold(NamedTuple):
    """A test of a score, and the rows in which it has this truth."""

    test: Test
    truth: bool
    rows: np.ndarray


def attribute(outline: Outline, batch: Rows, fired: Mapping[str, np.ndarray]) -> tuple[Ranking, list[Lead]]:
    """The weight of each topic in each row, and the leads that those weights explain.

    `fired` gives the leaf that each choosing step took in each row.
    """
    return _Attribution(outline, batch, fired).run()


class _Attribution:
    def __init__(self, outline: Outline, batch: Rows, fired: Mapping[str, np.ndarray]) -> None:
        self.outline, self.rulebook, self.batch, self.fired = outline, outline.rulebook, batch, fired
        self.size = len(batch.every)
        self.ranking = Ranking(outline, self.size)
        self.pending: dict[str, _Pending] = defaultdict(lambda: _Pending(self.size))
        self.thresholds: dict[str, list[_Threshold]] = defaultdict(list)  # by score
        self.leads: list[Lead] = []

    def run(self) -> tuple[Ranking, list[Lead]]:
        self._start(self.outline.decision_of(self.outline.decision) or self.outline.decision)
        for name, step in self.outline.steps.items():  # Each comes after all that read it, so its weight is whole.
            if name in self.pending:
                rows = np.flatnonzero(self.pending[name].weight)
                if isinstance(step, m.Decision):
                    self._explain_decision(step, rows)
                elif isinstance(step, m.Score):
                    self._explain_score(name, rows)
        return self.ranking, self.leads

    def _only_in(self, rows: np.ndarray, direction: int | np.ndarray) -> np.ndarray:
        """A direction for each row of the batch, which is 0 outside these."""
        found = np.zeros(self.size, np.int8)
        found[rows] = np.nan_to_num(direction)
        return found

    def _start(self, name: str) -> None:
        """Give a weight of 1 to each row that has an outcome."""
        chooser = self.outline.choosers.get(name)
        if isinstance(chooser, Choice):
            rows = np.flatnonzero(self.fired[chooser.name] >= 0)
        else:
            rows = np.flatnonzero(~is_missing(self.batch.values[name]))
        if chooser:
            self.pending[name].weight[rows] = 1
        else:
            self._credit_value(m.Name(name), rows, np.ones(len(rows)))

    # Decisions pass their weight to tests.

    def _explain_decision(self, decision: m.Decision, rows: np.ndarray) -> None:
        chooser, weights = self.outline.choosers[decision.name], self.pending[decision.name].weight
        if isinstance(chooser, Matches):
            self._explain_collected(decision, chooser, rows, weights)
            return
        fired = self.fired[chooser.name]
        unmatched, rows = rows[fired[rows] < 0], rows[fired[rows] >= 0]
        self._credit_failed_rules(decision.rules, None, unmatched, weights[unmatched])
        if decision.policy == "vote":
            self._explain_vote(decision, rows, fired[rows], weights)
            return
        if decision.name in self.outline.contests:
            self._explain_contest(decision, rows, fired[rows], weights)
            return
        if decision.name in self.outline.learned_trees:
            rows = self._explain_learned_tree(decision, rows, fired[rows], weights)
        for position in np.unique(fired[rows]):
            leaf, own = self.outline.leaves[decision.name][position], rows[fired[rows] == position]
            self._credit_path(decision, leaf, own, weights[own])
            outcome = leaf.rule.then
            if isinstance(outcome, m.Outputs):
                for value in outcome.values:
                    self._credit_value(value, own, weights[own] * MINOR)
            elif isinstance(outcome, m.Expr):
                self._credit_value(outcome, own, weights[own])

    def _outcomes(self, decision: m.Decision, fired: np.ndarray) -> Coded:
        outcomes = cells_from([leaf.outcome for leaf in self.outline.leaves[decision.name]], numeric=False)
        assert isinstance(outcomes, Coded)
        return outcomes[fired]

    def _explain_vote(self, decision: m.Decision, rows: np.ndarray, fired: np.ndarray, weights: np.ndarray) -> None:
        """Every rule that voted for the winner is a reason, in proportion to its confidence."""
        winners, plan = self._outcomes(decision, fired), self.outline.deciding_plan
        lowered = self.outline.choosers[decision.name].rules
        for position, holds in Batch(plan, self.size, self.batch.values).candidates(lowered, first=False):
            leaf = self.outline.leaves[decision.name][position]
            own = rows[holds[rows] & winners.among([leaf.outcome])]
            self._credit_path(decision, leaf, own, weights[own] * max(leaf.confidence or 0.0, LEAST_VOTE))

    def _explain_collected(self, decision: m.Decision, step: Matches, rows: np.ndarray, weights: np.ndarray) -> None:
        """Every rule that matched is a reason, and the earlier the stronger. Where none did, why not."""
        matched = self.batch.values[step.name][rows].packed()
        unmatched, row_of_each_match = rows[matched.sizes == 0], rows[matched.owners()]
        self._credit_failed_rules(decision.rules, None, unmatched, weights[unmatched])
        for position in np.unique(matched.items).astype(int):
            own = row_of_each_match[matched.items == position]
            strength = 2 - position / len(step.leaves)  # from 2 for the first rule down to about 1 for the last
            self._credit_path(decision, step.leaves[position], own, weights[own] * strength)

    def _explain_contest(self, decision: m.Decision, rows: np.ndarray, fired: np.ndarray, weights: np.ndarray) -> None:
        """Weigh each cause by how far it widened the winning score's margin over the best of its rivals.

        A cause that lowered the winner's chance, by lifting other rivals more, is no reason.
        """
        values, scale = self.outline.contests[decision.name]
        scores = np.array([self.batch.amount(value)[rows] for value in values])  # by class and row
        contributions = [self.batch.contributions(value) for value in values]
        is_winner, nothing = np.arange(len(values))[:, None] == fired, np.zeros(self.size)
        rivals = np.where(is_winner, -np.inf, scores)
        behind_best = rivals - rivals.max(axis=0)
        all_rivals = highest(behind_best, scale)
        helping: Contributions = {}
        for cause in {cause: None for each in contributions for cause in each}:
            moves = np.array([each.get(cause, nothing)[rows] for each in contributions])
            gains = net(moves[fired, np.arange(len(rows))], -moves)  # what the winner gained on each class
            # Without this cause, each rival would be better off by that gain, and another might be the best.
            widening = net(behind_best, gains).max(axis=0)
            # One that only held back rivals that were out of reach anyway ranks last.
            distant = np.where((gains >= 0).all(axis=0), gains.max(axis=0), 0.0)
            lowers_chance = net(highest(behind_best + gains, scale), -all_rivals) < 0
            helping[cause] = np.where(lowers_chance, 0.0, np.where(widening > 0, widening, distant * DISTANT_RIVAL))
        directions = {x: np.where(won, UP, DOWN) for value, won in zip(values, is_winner) for x in names(value)}
        is_unexplained = self._share(helping, rows, weights[rows], directions)
        for place in np.unique(fired):
            margin = Lead(values[place], values[:place] + values[place + 1 :], self._only_in(rows[fired == place], UP))
            self.leads += [margin, margin._replace(scale=scale)] if scale else [margin]
            # Where nothing favoured the winner, the comparison is itself the reason. `otherwise` failed the last one.
            own, has_test = rows[is_unexplained & (fired == place)], bool(place < len(values) - 1)
            when = decision.rules[place if has_test else place - 1].when
            assert when is not None
            for test, truth, tested, weight in self.batch.deciding_tests(when, has_test, own, weights[own]):
                self.ranking.add(Mention(tuple(names(test)), test, truth), tested, weight)

    def _explain_learned_tree(
        self, decision: m.Decision, rows: np.ndarray, fired: np.ndarray, weights: np.ndarray
    ) -> np.ndarray:
        """Weigh each test on the way by how far it led towards the outcome. Gives the rows in which none did.

        For a class that is the rise in its chance. For an amount it is a share of the way from the mean.
        """
        is_explained, whole_way = np.zeros(self.size, bool), np.ones(self.size)

        def credit(when: m.Condition, truth: bool, where: np.ndarray, step: float) -> None:
            if not len(where):
                return
            rise = step / whole_way[where]
            helps = np.isfinite(rise) & (rise > NOISE)
            where = where[helps]
            is_explained[where] = True
            self._credit_condition(when, truth, where, weights[where] * rise[helps])

        if decision.name in self.outline.mean_amounts:
            amounts = np.array([leaf.outcome for leaf in self.outline.leaves[decision.name]], float)
            whole_way[rows] = net(amounts[fired], -self.outline.mean_amounts[decision.name])
            self.batch.descend(decision.rules, rows, credit)
        else:
            outcomes = self._outcomes(decision, fired)
            for code in np.unique(outcomes.codes):
                tree = self.outline.indicator_tree(decision, outcomes.labels[code])
                self.batch.descend(tree, rows[outcomes.codes == code], credit)
        return rows[~is_explained[rows]]

    def _credit_path(self, decision: m.Decision, leaf: Leaf, rows: np.ndarray, weight: np.ndarray) -> None:
        """Credit the rules on the way to a leaf. A test counts only if failing it could have led to another outcome."""
        block, outcome, in_order = decision.rules, leaf.rule.then, decision.policy == "first"
        fallbacks: set[object] = {None}  # the outcomes that a record could get if it failed the rule in hand
        for rule in leaf.path:
            position = next(i for i, each in enumerate(block) if each is rule)
            earlier, later = block[:position], block[position + 1 :]
            if _matches_every_record(later):
                fallbacks = set()
            fallbacks.update(*map(self.outline.outcomes_of, later))

            wording = self.outline.wording_of(rule)
            if wording:
                self.ranking.add(Mention(tuple(names(rule.when)), wording=wording), rows, weight * WORDED_RULE)
            if rule.when is None or (in_order and fallbacks == {outcome}):
                self._credit_failed_rules(earlier, outcome, rows, weight)
            else:
                score = self.outline.banded_score(rule.when)
                if in_order and score:  # The band's other end is in the rules before it.
                    bands = tuple(each for each in earlier if self.outline.banded_score(each.when) == score)
                    self._credit_failed_rules(bands, outcome, rows, weight)
                for ground in self.batch.deciding_tests(rule.when, True, rows, weight):
                    # The rule's wording stands in for its tests of attributes.
                    if not wording or any(map(self.outline.has_own_reasons, names(ground.test))):
                        self._credit_test(*ground)
            block = rule.then.rules if isinstance(rule.then, m.Block) else ()

    def _credit_failed_rules(self, rules: m.Rules, outcome: object, rows: np.ndarray, weight: np.ndarray) -> None:
        """Credit what kept each of these rules from giving another outcome.

        Rules do not say which outcome is better, so the last of them is taken to give the one nearest missed.
        """
        outcomes_of = self.outline.outcomes_of
        others = [rule for rule in rules if outcomes_of(rule) - {outcome}] if len(rows) else []
        if not others:
            return
        without_lookups = [rule for rule in others if not isinstance(rule.when, m.Atom)] or others
        nearest_missed = outcomes_of(without_lookups[-1]) - {outcome}
        sharing = sum(bool(outcomes_of(rule) & nearest_missed) for rule in others)
        for rule in others:
            is_near_miss = bool(outcomes_of(rule) & nearest_missed)
            if isinstance(rule.when, m.Atom) and not is_near_miss and not isinstance(rule.then, m.Block):
                continue  # Not being on a watch list is no reason to decline.
            share = weight * (1 if is_near_miss else MINOR) / sharing
            holds = self.batch.test(rule.when, rows)
            if rule.when:
                self._credit_condition(rule.when, False, rows[~holds], share[~holds])
            if isinstance(rule.then, m.Block):
                self._credit_failed_rules(rule.then.rules, outcome, rows[holds], share[holds])

    # Tests and computed values pass their weight to attributes, scores and other decisions.

    def _credit_condition(self, condition: m.Condition, truth: bool, rows: np.ndarray, weight: np.ndarray) -> None:
        for ground in self.batch.deciding_tests(condition, truth, rows, weight):
            self._credit_test(*ground)

    def _credit_test(self, test: Test, truth: bool, rows: np.ndarray, weight: np.ndarray) -> None:
        read = tuple(names(test))
        if decisions := self._decisions_tested(test):
            for decision in decisions:
                self.pending[decision].weight[rows] += weight
        elif score := self.outline.banded_score(test):
            self._credit_threshold(score, test, truth, rows, weight)
        elif read or isinstance(test, m.Atom):
            if isinstance(test, m.Compare) and self._is_split_by_contribution(test):
                unexplained = self._credit_sides(test, truth, rows, weight)
                rows, weight = rows[unexplained], weight[unexplained]
            self.ranking.add(Mention(read, test, truth), rows, weight)

    def _decisions_tested(self, test: Test) -> list[str]:
        """The decisions that a test reads, if it only asks what they gave. Their reasons are then its own."""
        read = self.outline.without_lets(names(test))
        decisions = [decision for decision in map(self.outline.decision_of, read) if decision]
        asks_outcome = simple_test(test) or any(m.is_list(self.outline.plan.kinds[name]) for name in decisions)
        return decisions if asks_outcome and len(decisions) == len(read) else []

    def _credit_threshold(self, score: str, test: Test, truth: bool, rows: np.ndarray, weight: np.ndarray) -> None:
        """Of a band's two ends, the one that counts is that which the typical score is beyond, or else the first."""
        _, op, _ = simple_test(test) or (score, "", ())
        typical = self.outline.typical
        typically_holds = typical.test(test, typical.every).mean() > 0.5
        priority = Priority.USUAL_EDGE if typically_holds == truth else Priority.CROSSED_EDGE
        self._credit_score(score, rows, weight, _direction(op, truth), priority)
        self.thresholds[score].append(_Threshold(test, truth, rows))

    def _is_split_by_contribution(self, test: m.Compare) -> bool:
        """Whether to name the attributes that moved a comparison's sides, and not the comparison itself.

        A written test of two attributes, as of debt and income, is told whole.
        """
        outline, read = self.outline, names(test)
        if test.op in ("=", "!="):
            return False
        for name in read:
            is_ordered_category = name in outline.plan.inputs and outline.plan.inputs[name].ordered
            if outline.plan.kinds[name] != "number" or is_ordered_category:
                return False
        if any(isinstance(node, m.Const) and type(node.value) not in (int, float) for node in walk(test)):
            return False
        is_learned_pair = len(read) == 2 and all(name in outline.bins for name in read)
        return is_learned_pair or len(read) > 2 or not outline.composites.isdisjoint(read)

    def _credit_sides(self, test: m.Compare, truth: bool, rows: np.ndarray, weight: np.ndarray) -> np.ndarray:
        """Share a weight among what moved the left side away from the right. Says in which rows nothing did."""
        direction = _direction(test.op, truth)
        self.leads.append(Lead(test.left, (test.right,), self._only_in(rows, direction)))
        left, right = self.batch.contributions(test.left), self.batch.contributions(test.right)
        has_both_sides = ~np.isnan(self.batch.amount(test.left) - self.batch.amount(test.right))[rows]
        helping = {
            cause: direction * net(left.get(cause, 0.0), -right.get(cause, 0.0))[rows] * has_both_sides
            for cause in left | right
        }
        on_left = names(test.left)
        directions = {name: np.full(len(rows), direction if name in on_left else -direction) for name in names(test)}
        return self._share(helping, rows, weight, directions)

    def _credit_value(self, value: m.Expr, rows: np.ndarray, weight: np.ndarray) -> None:
        """Credit what a computed value reads."""
        for name in self.outline.without_lets(names(value)):
            if name in self.rulebook.scores:
                direction = np.where(self.batch.offset(name)[rows] < 0, DOWN, UP)
                self._credit_score(name, rows, weight, direction, Priority.OWN_OFFSET)
            elif decision := self.outline.decision_of(name):
                self.pending[decision].weight[rows] += weight
            else:
                self.ranking.add(Mention((name,)), rows, weight)

    def _credit_score(
        self, score: str, rows: np.ndarray, weight: np.ndarray, direction: int | np.ndarray, priority: Priority
    ) -> None:
        pending = self.pending[score]
        pending.weight[rows] += weight
        pending.direction[rows] = np.where(pending.priority[rows] < priority, direction, pending.direction[rows])
        pending.priority[rows] = np.maximum(pending.priority[rows], priority)

    # Scores share their weight among the causes that moved them the right way.

    def _explain_score(self, score: str, rows: np.ndarray) -> None:
        weights, direction = self.pending[score].weight, self.pending[score].direction[rows]
        self.leads.append(Lead(m.Name(score), (), self._only_in(rows, direction)))
        contributions = self.batch.contributions(m.Name(score))
        helping = {cause: contribution[rows] * direction for cause, contribution in contributions.items()}
        is_unexplained = np.zeros(self.size, bool)
        is_unexplained[rows] = self._share(helping, rows, weights[rows], {score: direction})
        # Where nothing moved the score that way, the last test of it is itself the reason.
        for test, truth, tested in reversed(self.thresholds[score]):
            own = tested[is_unexplained[tested]]
            self.ranking.add(Mention((score,), test, truth), own, weights[own])
            is_unexplained[own] = False

    def _share(
        self, helping: Contributions, rows: np.ndarray, weight: np.ndarray, directions: Mapping[str, np.ndarray]
    ) -> np.ndarray:
        """Share a weight in proportion to the positive contributions, and say which of the rows have none.

        Args:
            helping: How far each cause moved things towards the outcome, in each of the rows.
            rows: Positions in the batch.
            weight: What is to be shared in each.
            directions: For each name that was read, the way that it had to go in each.
        """
        order = self.outline.printed_order
        causes = sorted(helping, key=lambda cause: order[(cause,) if isinstance(cause, str) else cause])
        positive = {x: np.where(helping[x] > 0, np.minimum(helping[x], LARGEST_CONTRIBUTION), 0.0) for x in causes}
        total = sum(positive.values(), np.zeros(len(rows)))
        for cause, contribution in positive.items():
            at = np.flatnonzero(contribution)
            if len(at):
                share = weight[at] * (contribution[at] / total[at])
                self._credit_cause(cause, rows[at], share, {name: each[at] for name, each in directions.items()})
        return total == 0

    def _credit_cause(
        self, cause: Cause, rows: np.ndarray, weight: np.ndarray, directions: Mapping[str, np.ndarray]
    ) -> None:
        if isinstance(cause, str) and cause in self.rulebook.scores:
            self._credit_score(cause, rows, weight, np.sign(self.batch.offset(cause)[rows]), Priority.OWN_OFFSET)
            return
        is_left = np.ones(len(rows), bool)
        for mention, fits in self._mentions(cause, rows, directions):
            self.ranking.add(mention, rows[is_left & fits], weight[is_left & fits])
            is_left &= ~fits
            if not is_left.any():
                return
        if decision := self.outline.decision_of(cause):
            self.pending[decision].weight[rows[is_left]] += weight[is_left]

    def _mentions(
        self, cause: Cause, rows: np.ndarray, directions: Mapping[str, np.ndarray]
    ) -> Iterator[tuple[Mention, np.ndarray]]:
        """The ways to speak of a cause, best first, each with whether it fits each of the rows."""
        read = (cause,) if isinstance(cause, str) else tuple(names(cause))
        scores = {name: direction for name, direction in directions.items() if name in self.outline.score_lines}
        for score, direction in scores.items():
            yield from self._worded_lines(score, read, rows, direction)
        if isinstance(cause, m.Atom):
            holds = self.batch.test(cause, rows)
            yield Mention(read, cause, True), holds
            yield Mention(read, cause, False), ~holds
        elif not self.outline.decision_of(cause):
            # The words must point the way of the contribution: a slope is told by the value, and a step by its test.
            for score, direction in scores.items():
                yield from self._slopes(score, cause, rows, direction)
            for score, direction in scores.items():
                yield from self._steps(score, cause, rows, direction)
            yield Mention(read), np.ones(len(rows), bool)

    def _worded_lines(
        self, score: str, read: tuple[str, ...], rows: np.ndarray, direction: np.ndarray
    ) -> Iterator[tuple[Mention, np.ndarray]]:
        lines = self.outline.score_lines[score]
        own_lines = lines.by_name.get(read[0], []) if read else []
        for line in (*own_lines, *lines.others):
            if line.reason and set(read) <= set(names(line)):
                fits = self.batch.test(line.when, rows)
                if line.when and not isinstance(line.points, m.Block):
                    fits &= self.batch.amount(line.points)[rows] * direction > 0
                yield Mention(read, wording=line.reason), fits

    def _slopes(
        self, score: str, name: str, rows: np.ndarray, direction: np.ndarray
    ) -> Iterator[tuple[Mention, np.ndarray]]:
        for line in self.outline.score_lines[score].by_name.get(name, ()):
            if not line.when and isinstance(line.points, m.Name | m.Arith | m.Call):
                contribution = sum(self.batch.contributions(line.points).values(), np.zeros(self.size))
                yield Mention((name,)), contribution[rows] * direction > 0

    def _steps(
        self, score: str, name: str, rows: np.ndarray, direction: np.ndarray
    ) -> Iterator[tuple[Mention, np.ndarray]]:
        for test, condition, points in self.outline.points_tests.get((score, name), ()):
            yield Mention((name,), test, True), self.batch.test(condition, rows) & (points * direction > 0)
            if not self.outline.is_special_case(test):  # Nobody is told that their amount is not a special code.
                yield Mention((name,), test, False), ~self.batch.test(test, rows) & (points * direction < 0)


def _direction(op: str, truth: bool) -> int:
    """The way that the left side of `<`, `<=`, `>` or `>=` had to go for the comparison to have this truth."""
    return UP if op.startswith(">") == truth else DOWN


def _matches_every_record(block: m.Rules) -> bool:
    catch_alls = (rule.then for rule in block if rule.when is None)
    return any(not isinstance(then, m.Block) or _matches_every_record(then.rules) for then in catch_alls)
