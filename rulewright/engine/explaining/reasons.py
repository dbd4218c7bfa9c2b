"""A decision's main reasons. Weight flows from the rule that fired, through tests and sums, down to attributes.

One record is a batch of one row, so records and frames cannot disagree.
"""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np

from rulewright.arguments import check_count
from rulewright.engine.deciding.frame.batch import Batch, Coded, cells_from
from rulewright.engine.deciding.frame.cells import Cells, cells_of_kind, distinct_rows, held_values, is_missing
from rulewright.engine.deciding.record.decided import Decided
from rulewright.engine.explaining.contributions import NOISE, Baseline, Cause, Pushes, Rows, Test, net
from rulewright.engine.explaining.wording import Reason, Words
from rulewright.engine.lowering.lower import Choice, Matches, number
from rulewright.engine.snapshot import Layout
from rulewright.grammar import model as m
from rulewright.grammar.functions.table import released
from rulewright.grammar.partition import simple_test
from rulewright.grammar.walk import conjuncts, leaves, names, walk

MOST = 100
WORDED_RULE = 1e6  # The wording of a rule that fired goes before anything that we work out.
ASIDE = 0.01  # The weight of a failed rule that leads neither to the outcome nor to the one nearest missed.

Topic = tuple[str, ...] | m.Atom | m.Reason  # A record gets at most one reason on each.


@dataclass(frozen=True)
class Mention:
    """One way to speak of a topic: by a test and its truth, or else by the values of some names."""

    names: tuple[str, ...]
    test: m.Condition | None = None
    truth: bool = True
    wording: m.Reason | None = None


def check_reason_count(count: object, least: int) -> int:
    return check_count("The number of reasons", count, least, MOST)


def reasons(result: Decided, decision: str, count: int) -> list[Reason]:
    """The main reasons for one of a result's outcomes, strongest first."""
    count = check_reason_count(count, 1)
    reasoner = Reasoner.of(result._row[0], decision)
    plan = reasoner.plan
    layout, row = result._row[0], result._row
    fired = {name: np.array([row[slot]]) for name, slot in layout.fired.items()}
    values = {}
    for name, kind in plan.kinds.items():
        value = result._value(name) if name in layout.choices else row[layout.slots[name]]
        values[name] = cells_of_kind([value], kind)
    found, picks = reasoner.run(Batch(plan, 1, values), fired, count)
    return [found[pick] for pick in picks[:, 0] if pick >= 0]


class Reasoner(Baseline):
    """What is worked out once for a decision."""

    @staticmethod
    def of(layout: Layout, decision: str) -> Reasoner:
        own = layout.snapshot.layout((decision,))
        if Reasoner not in own.cache:
            own.cache[Reasoner] = Reasoner(own)
        return own.cache[Reasoner]

    def __init__(self, layout: Layout) -> None:
        super().__init__(layout)
        self.decision, self.words = layout.wanted[0], Words(layout.rulebook)
        self.protected = frozenset(self.rulebook.protected)  # These are never given as a reason.
        decisions = [name for name in self.steps if name in self.rulebook.decisions]
        self.leaves = {name: layout.leaves(name) for name in decisions}
        self.choosers = {name: step for name in decisions if (step := layout.chooser(name))}
        self.read_by_let: dict[str, tuple[str, ...]] = {}
        for name in reversed(self.steps):
            if name in self.rulebook.lets:
                self.read_by_let[name] = self.behind(self.rulebook.reads[name])
        self.outcomes: dict[int, frozenset[m.Value]] = {}
        self.odds: dict[tuple[str, m.Value], m.Rules] = {}
        self.order: dict[Any, int] = {}  # Ties go to what is printed first.
        for node in (*self.nodes, *self.plan.inputs.values()):
            read = (tuple(names(node)), node) if isinstance(node, Test) else ()
            for topic in (*read, (getattr(node, "name", None),), getattr(node, "reason", None)):
                self.order.setdefault(topic, len(self.order))
        for name in self.plan.named:
            self.order.setdefault((name,), len(self.order))
        collected = (leaf for name, step in self.choosers.items() if step.policy == "collect" for leaf in step.leaves)
        self.wordings = {id(leaf.rule): m.Reason(leaf.outcome) for leaf in collected if isinstance(leaf.outcome, str)}
        for wording in self.wordings.values():
            self.order.setdefault(wording, len(self.order))
        self.has_codes = any(isinstance(topic, m.Reason) and topic.code is not None for topic in self.order)

    def run(self, batch: Batch, fired: Mapping[str, np.ndarray], count: int) -> tuple[list[Reason], np.ndarray]:
        """The distinct reasons of a batch, and for each rank and row the position of one of them, or -1."""
        trace = _Trace(self, Rows(self, batch), fired)
        with np.errstate(all="ignore"):
            trace.follow()
        picks = trace.ranked(count)
        found: list[Reason] = []
        given = picks.copy()
        for index, mention in enumerate(trace.mentions):
            ranks, rows = np.nonzero(given == index)
            if len(rows):
                cells = {name: batch.values[name][rows] for name in mention.names}
                first, which = distinct_rows(list(cells.values()), len(rows))
                picks[ranks, rows] = len(found) + which
                columns = [self._values(name, each[first]) for name, each in cells.items()]
                found += [self._reason(mention, dict(zip(cells, row))) for _, *row in zip(first, *columns)]
        return found, picks

    def decision_of(self, cause: object) -> str | None:
        """The decision that a name is, or is an output of."""
        name = self.rulebook.outputs.get(cause, cause) if isinstance(cause, str) else None
        return name if name in self.rulebook.decisions else None

    def gives(self, rule: m.Rule) -> frozenset[m.Value]:
        """The outcomes that a rule can lead to."""
        if id(rule) not in self.outcomes:
            inner = leaves(m.Decision("", (rule,)))
            self.outcomes[id(rule)] = frozenset(leaf.outcome for leaf in inner)
        return self.outcomes[id(rule)]

    @cached_property
    def learned_trees(self) -> set[str]:
        """The decisions that were learned as a tree or a list, and have neither scores nor wording of their own."""
        return {
            step.name
            for step in self.steps.values()
            if isinstance(step, m.Decision)
            and step.policy == "first"
            and any(leaf.rule.seen for leaf in self.leaves[step.name])
            and not any(rule.reason for leaf in self.leaves[step.name] for rule in leaf.path)
            and self.steps.keys().isdisjoint(names(step))
        }

    def chance(self, decision: m.Decision, outcome: m.Value) -> m.Rules:
        """The decision as a tree that gives one point for this outcome."""

        def pointed(block: m.Rules) -> m.Rules:
            thens = (
                m.Block(pointed(x.then.rules)) if isinstance(x.then, m.Block) else float(x.then == outcome)
                for x in block
            )
            return tuple(replace(rule, then=then) for rule, then in zip(block, thens))

        key = decision.name, outcome
        tree = self.odds.get(key) or self.odds.setdefault(key, pointed(decision.rules))
        self.expect(tree)
        return tree

    @cached_property
    def marks(self) -> dict[tuple[str, str], list[tuple[Test, m.Condition, float]]]:
        """For each score and name, its tests against constants, with their lines' conditions and points, most first."""
        found = defaultdict(list)
        for score in self.groups:
            lines = self.rulebook.scores[score].lines
            fixed = [(x.when, number(x.points.value)) for x in lines if x.when and isinstance(x.points, m.Const)]
            for when, points in sorted(fixed, key=lambda line: -abs(line[1])):
                for part in conjuncts(when):
                    if isinstance(part, Test) and (simple := simple_test(part)):
                        found[score, simple[0]].append((part, when, points))
        return dict(found)

    @cached_property
    def usual(self) -> dict[str, list[Any]]:
        """The median and the mean of each number in training."""
        numbers = {x: self.typical.amounts.values[x] for x, bins in self.bins.items() if bins.edges}
        known = {name: np.sort(cells[~np.isnan(cells)]) for name, cells in numbers.items()}
        return {name: self._values(name, np.array([x[len(x) // 2], x.mean()])) for name, x in known.items() if len(x)}

    def _values(self, name: str, cells: Cells) -> list[Any]:
        return [released(value, self.plan.kinds[name]) for value in held_values(cells)]

    def _reason(self, mention: Mention, values: dict[str, Any]) -> Reason:
        if mention.test is not None:
            detail = self.words.test(mention.test, mention.truth, values)
        else:
            detail = " and ".join(self.words.fact(name, values, *self.usual.get(name, ())) for name in values)
        own = mention.wording
        return Reason(own.text if own else detail, own.code if own else None, self.behind(mention.names), detail)

    def behind(self, read: Iterable[str]) -> tuple[str, ...]:
        """The names, with those that each `let` reads in its place."""
        return tuple(dict.fromkeys(each for name in read for each in self.read_by_let.get(name, [name])))


class _Trace:
    """One batch's weights."""

    def __init__(self, reasoner: Reasoner, rows: Rows, fired: Mapping[str, np.ndarray]) -> None:
        self.reasoner, self.rows, self.fired, self.rulebook = reasoner, rows, fired, reasoner.rulebook
        size = rows.batch.rows
        self.mentions: dict[Mention, int] = {}
        # For each topic: its whole weight, its heaviest mention's weight, and which mention that is.
        self.topics: dict[Topic, np.ndarray] = defaultdict(lambda: np.zeros((3, size)))
        # For each step: the weight that it has yet to pass on and, for a score, which way it had to go and how
        # sure that is.
        self.owed: dict[str, np.ndarray] = defaultdict(lambda: np.zeros((3, size)))
        self.bands: dict[str, list[tuple[Test, bool, np.ndarray]]] = defaultdict(list)

    def follow(self) -> None:
        top = self.reasoner.decision
        top = self.reasoner.decision_of(top) or top
        if isinstance(chooser := self.reasoner.choosers.get(top), Choice):
            self.owed[top][0] = self.fired[chooser.name] >= 0
        else:
            has_value = ~is_missing(self.rows.batch.values[top])
            if chooser:
                self.owed[top][0] = has_value
            else:
                self._amount(m.Name(top), np.flatnonzero(has_value), np.ones(has_value.sum()))
        for name, step in self.reasoner.steps.items():  # Each comes after all that read it.
            if name not in self.owed or isinstance(step, m.Let):
                continue
            weight, way, _ = self.owed[name]
            rows = np.flatnonzero(weight)
            if isinstance(step, m.Decision):
                self._decision(step, rows, weight)
                continue
            pushes = {cause: push[rows] * way[rows] for cause, push in self.rows.pushes(m.Name(name)).items()}
            idle = np.zeros(len(weight), bool)
            idle[rows[self._share(pushes, rows, weight[rows], {name: way[rows]})]] = True
            for test, truth, where in reversed(self.bands[name]):
                where = where[idle[where]]
                self._say(Mention((name,), test, truth), where, weight[where])
                idle[where] = False

    def ranked(self, count: int) -> np.ndarray:
        """For each rank and row, the number of a mention, or -1."""
        picks, every = np.full((count, self.rows.batch.rows), -1), self.rows.every
        topics = [self.topics[topic] for topic in sorted(self.topics, key=self.reasoner.order.__getitem__)]
        if topics:
            # Single precision, so that weights that differ only by rounding are a tie.
            weights = np.stack([each[0] for each in topics], axis=1, dtype=np.float32)
            mentions = np.stack([each[2] for each in topics])
            for rank in range(min(count, len(topics))):
                best = weights.argmax(axis=1)
                picks[rank] = np.where(weights[every, best] > 0, mentions[best, every], -1)
                weights[every, best] = 0
        return picks

    def _decision(self, decision: m.Decision, rows: np.ndarray, weight: np.ndarray) -> None:
        ends, chooser = self.reasoner.leaves[decision.name], self.reasoner.choosers[decision.name]
        if isinstance(chooser, Matches):
            return self._collected(decision, chooser, rows, weight)
        fired = self.fired[chooser.name]
        unmatched = rows[fired[rows] < 0]
        self._passed(decision.rules, None, unmatched, weight[unmatched])
        rows = rows[fired[rows] >= 0]
        outcomes = cells_from([leaf.outcome for leaf in ends], numeric=False)
        assert isinstance(outcomes, Coded)
        if decision.name in self.reasoner.learned_trees:
            codes, idle = outcomes.codes[fired[rows]], np.ones(len(weight), bool)
            for code in np.unique(codes):
                tree = self.reasoner.chance(decision, outcomes.labels[code])
                self._steps(tree, rows[codes == code], weight, idle)
            rows = rows[idle[rows]]
        if decision.policy != "vote":
            for index in np.unique(fired[rows]):
                own = rows[fired[rows] == index]
                self._path(decision, ends[index].path, own, weight[own])
                if isinstance(then := ends[index].rule.then, m.Computed):
                    for value in then.values if isinstance(then, m.Outputs) else [then]:
                        self._amount(value, own, weight[own] * (ASIDE if isinstance(then, m.Outputs) else 1))
            return
        batch = Batch(self.reasoner.strict, len(weight), self.rows.batch.values)
        outcomes = outcomes[fired[rows]]
        for index, holds in batch.candidates(getattr(batch.plan.steps[decision.name], "rules", ()), first=False):
            own = rows[holds[rows] & outcomes.among([ends[index].outcome])]
            self._path(decision, ends[index].path, own, weight[own] * max(ends[index].confidence or 0.0, 1e-3))

    def _collected(self, decision: m.Decision, step: Matches, rows: np.ndarray, weight: np.ndarray) -> None:
        """Every rule that matched is a reason, and the earlier the stronger. Where none did, why not."""
        lists = self.rows.batch.values[step.name][rows].packed()
        unmatched, owners = rows[lists.sizes == 0], rows[lists.owners()]
        self._passed(decision.rules, None, unmatched, weight[unmatched])
        for index in np.unique(lists.items).astype(int):
            own = owners[lists.items == index]
            self._path(decision, step.leaves[index].path, own, weight[own] * (2 - index / len(step.leaves)))

    def _amount(self, value: m.Expr, rows: np.ndarray, weight: np.ndarray) -> None:
        """What made a computed value what it is: for a score, what pushed it the way that it went."""
        for name in self.reasoner.behind(names(value)):
            if name in self.rulebook.scores:
                self._owe(name, rows, weight, np.where(self.rows.offset(name)[rows] < 0, -1, 1), 1)
            elif decision := self.reasoner.decision_of(name):
                self.owed[decision][0, rows] += weight
            else:
                self._say(Mention((name,)), rows, weight)

    def _steps(self, tree: m.Rules, rows: np.ndarray, weight: np.ndarray, idle: np.ndarray) -> None:
        """Weigh each test on the way by how much likelier it made the outcome. Rows with none stay idle."""

        def credit(when: m.Condition, truth: bool, where: np.ndarray, step: float) -> None:
            if step > NOISE:
                idle[where] = False
                for ground in self.rows.grounds(when, truth, where, weight[where] * step):
                    self._test(*ground)

        self.rows.descend(tree, rows, credit)

    def _path(self, decision: m.Decision, path: tuple[m.Rule, ...], rows: np.ndarray, weight: np.ndarray) -> None:
        """The grounds of one leaf. A test counts only if failing it could have led to another outcome."""
        block, outcome = decision.rules, path[-1].then
        in_order = decision.policy == "first"
        after: set[object] = {None}  # what a record can get once it has failed a rule
        for rule in path:
            at = next(i for i, each in enumerate(block) if each is rule)
            earlier, later = block[:at], block[at + 1 :]
            after = {x for each in later for x in self.reasoner.gives(each)} | (set() if _is_total(later) else after)
            counts = rule.when is not None and (not in_order or after != {outcome})
            # The outcomes of a list of knock-outs are its wording.
            wording = rule.reason or self.reasoner.wordings.get(id(rule))
            if wording:
                read = tuple(names(rule.when))
                self._say(Mention(read, wording=wording), rows, weight * WORDED_RULE)
            if not counts:
                self._passed(earlier, outcome, rows, weight)
            elif rule.when:
                if in_order and (score := self._banded(rule.when)):  # A band has two ends.
                    self._passed(tuple(x for x in earlier if self._banded(x.when) == score), outcome, rows, weight)
                for ground in self.rows.grounds(rule.when, True, rows, weight):
                    if not wording or any(map(self._has_reasons, names(ground[0]))):
                        self._test(*ground)
            block = rule.then.rules if isinstance(rule.then, m.Block) else ()

    def _passed(self, rules: m.Rules, outcome: object, rows: np.ndarray, weight: np.ndarray) -> None:
        """Why none of these rules gave another outcome, and above all the one that the last of them gives."""
        gives = self.reasoner.gives
        others = [rule for rule in rules if gives(rule) - {outcome}] if len(rows) else []
        tested = [rule for rule in others if not isinstance(rule.when, m.Atom)] or others
        missed = gives(tested[-1]) - {outcome} if others else frozenset()
        rivals = sum(bool(gives(rule) & missed) for rule in others)
        for rule in others:
            if isinstance(rule.when, m.Atom) and not gives(rule) & missed and not isinstance(rule.then, m.Block):
                continue  # Not being on a watch list is no reason to decline.
            holds, part = self.rows.test(rule.when, rows), weight * (1 if gives(rule) & missed else ASIDE) / rivals
            if rule.when:
                for ground in self.rows.grounds(rule.when, False, rows[~holds], part[~holds]):
                    self._test(*ground)
            if isinstance(rule.then, m.Block):
                self._passed(rule.then.rules, outcome, rows[holds], part[holds])

    def _banded(self, when: m.Condition | None) -> str | None:
        """The score, if this only compares one with constants."""
        tests = [simple_test(part) for part in conjuncts(when)]
        read = {test[0] if test and test[1][0] in "<>" else None for test in tests}
        return read.pop() if len(read) == 1 and read <= self.rulebook.scores.keys() else None

    def _has_reasons(self, name: str) -> bool:
        """Whether it is a score or a decision, or is worked out from one."""
        return any(each in self.rulebook.reads for each in self.reasoner.behind([name]))

    def _test(self, test: Test, truth: bool, rows: np.ndarray, weight: np.ndarray) -> None:
        read, simple = tuple(names(test)), simple_test(test)
        decisions = list(filter(None, map(self.reasoner.decision_of, self.reasoner.behind(read))))
        is_listed = any(m.is_list(self.reasoner.plan.kinds[name]) for name in decisions)
        if decisions and (simple or is_listed) and len(decisions) == len(self.reasoner.behind(read)):
            for decision in decisions:
                self.owed[decision][0, rows] += weight
        elif simple and self._banded(test):
            # Of a band's two ends, the one that counts is that which the typical score is beyond, or else the first.
            typical = self.reasoner.typical
            usual = typical.test(test, typical.every).mean() > 0.5
            self._owe(read[0], rows, weight, 1 if (simple[1][0] == ">") == truth else -1, 2 + (usual != truth))
            self.bands[read[0]].append((test, truth, rows))
        else:
            is_plain = simple and read[0] not in self.reasoner.weighed
            if isinstance(test, m.Compare) and not is_plain and test.op[0] in "<>" and self._is_weighed(test, read):
                way = 1 if (test.op[0] == ">") == truth else -1
                left, right = self.rows.pushes(test.left), self.rows.pushes(test.right)
                pushes = {x: way * net(left.get(x, 0.0), -right.get(x, 0.0))[rows] for x in left | right}
                ways = {x: np.full(len(rows), way if x in names(test.left) else -way) for x in read}
                known = ~np.isnan(self.rows.amount(test.left) - self.rows.amount(test.right))[rows]
                idle = self._share({x: push * known for x, push in pushes.items()}, rows, weight, ways)
                rows, weight = rows[idle], weight[idle]
            if read or isinstance(test, m.Atom):
                self._say(Mention(read, test, truth), rows, weight)

    def _is_weighed(self, test: m.Compare, read: tuple[str, ...]) -> bool:
        """Whether to name what pushed. A written test of two attributes, as of debt and income, is told whole."""
        inputs = self.reasoner.plan.inputs
        if any(self.reasoner.plan.kinds[x] != "number" or (x in inputs and inputs[x].ordered) for x in read):
            return False
        constants = (node.value for node in walk(test) if isinstance(node, m.Const))
        if not all(type(value) in (int, float) for value in constants):
            return False
        learned = len(read) == 2 and all(name in self.reasoner.bins for name in read)
        return learned or len(read) > 2 or any(name in self.reasoner.weighed for name in read)

    def _owe(self, score: str, rows: np.ndarray, weight: np.ndarray, way: Any, sureness: int) -> None:
        owed = self.owed[score]
        owed[0, rows] += weight
        owed[1, rows] = np.where(owed[2, rows] < sureness, way, owed[1, rows])
        owed[2, rows] = np.maximum(owed[2, rows], sureness)

    def _share(self, pushes: Pushes, rows: np.ndarray, weight: np.ndarray, ways: dict[str, np.ndarray]) -> np.ndarray:
        """Share a weight among the causes that pushed forwards. Gives which of the rows have none."""
        causes = sorted(pushes, key=lambda x: self.reasoner.order[(x,) if isinstance(x, str) else x])
        forwards = {x: np.where(pushes[x] > 0, np.minimum(pushes[x], 1e300), 0.0) for x in causes}
        total = sum(forwards.values(), np.zeros(len(rows)))
        for cause, push in forwards.items():
            if len(at := np.flatnonzero(push)):
                own, part = rows[at], weight[at] * (push[at] / total[at])
                if cause in self.rulebook.scores:
                    self._owe(str(cause), own, part, np.sign(self.rows.offset(str(cause))[own]), 1)
                    continue
                left = np.ones(len(own), bool)
                for mention, fits in self._mentions(cause, own, {name: way[at] for name, way in ways.items()}):
                    self._say(mention, own[left & fits], part[left & fits])
                    left &= ~fits
                    if not left.any():
                        break
                if decision := self.reasoner.decision_of(cause):
                    self.owed[decision][0, own[left]] += part[left]
        return total == 0

    def _mentions(self, cause: Cause, rows: np.ndarray, ways: dict[str, np.ndarray]) -> Iterator[tuple[Mention, Any]]:
        """Ways to speak of a cause in some scores, best first, each with the rows that it fits."""
        read = (cause,) if isinstance(cause, str) else tuple(names(cause))
        groups = {score: self.reasoner.groups[score] for score in ways if score in self.reasoner.groups}
        for score, lines in groups.items():
            for line in (*lines.get(read[0] if read else None, ()), *lines.get(None, ())):
                if line.reason and set(read) <= set(names(line)):
                    fits = self.rows.test(line.when, rows)
                    if line.when and not isinstance(line.points, m.Block):
                        fits &= self.rows.amount(line.points)[rows] * ways[score] > 0
                    yield Mention(read, wording=line.reason), fits
        if self.reasoner.decision_of(cause):
            return
        if isinstance(cause, m.Atom):
            holds = self.rows.test(cause, rows)
            yield from ((Mention(read, cause, True), holds), (Mention(read, cause, False), ~holds))
            return
        # Words must point the way of the push: a slope is told by the value, and a step by its test.
        for score, lines in groups.items():
            for line in lines.get(cause, ()):
                if not line.when and isinstance(line.points, m.Name | m.Arith | m.Call):
                    push = sum(self.rows.pushes(line.points).values(), np.zeros(self.rows.batch.rows))
                    yield Mention(read), push[rows] * ways[score] > 0
        for score in groups:
            for test, when, points in self.reasoner.marks.get((score, cause), ()):
                yield Mention(read, test, True), self.rows.test(when, rows) & (points * ways[score] > 0)
                yield Mention(read, test, False), ~self.rows.test(test, rows) & (points * ways[score] < 0)
        yield Mention(read), np.ones(len(rows), bool)

    def _say(self, mention: Mention, rows: np.ndarray, weight: np.ndarray) -> None:
        if not len(rows) or not self.reasoner.protected.isdisjoint(self.reasoner.behind(mention.names)):
            return
        if not mention.wording and not isinstance(mention.test, m.Atom) and len(mention.names) == 1:
            wording = getattr(self.rulebook.attributes.get(mention.names[0]), "reason", None)
            mention = Mention(mention.names, mention.test, mention.truth, wording)
        topic = mention.wording or (mention.test if isinstance(mention.test, m.Atom) else mention.names)
        total, heaviest, which = self.topics[topic]
        total[rows] += weight
        ahead = weight >= heaviest[rows]  # Of equals, the later test is the closer one.
        heaviest[rows[ahead]], which[rows[ahead]] = weight[ahead], self.mentions.setdefault(mention, len(self.mentions))


def _is_total(block: m.Rules) -> bool:
    """Whether every record matches."""
    return any(x.when is None and (not isinstance(x.then, m.Block) or _is_total(x.then.rules)) for x in block)
