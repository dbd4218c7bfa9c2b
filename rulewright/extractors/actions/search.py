"""The lowest-cost search of Tzacheva and Raś: replace a costly change by cheaper ones that go with it, best first."""

from __future__ import annotations

import heapq
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from functools import cache
from itertools import count
from math import fsum, inf, prod
from typing import Any, Unpack

from rulewright.arguments import check_count, check_number
from rulewright.engine.changes.moves import price, start
from rulewright.engine.changes.shrinkage import expected_shift
from rulewright.errors import DataError, did_you_mean
from rulewright.extractors.actions import settings
from rulewright.extractors.actions.mining import Miner
from rulewright.extractors.actions.needs import Needs, Records, asked
from rulewright.extractors.actions.results import Actions, context_for, item_test
from rulewright.extractors.keywords import MiningKeywords
from rulewright.grammar import build
from rulewright.grammar import model as m
from rulewright.grammar.rulebook import Rulebook
from rulewright.grammar.text.printer import show
from rulewright.grammar.walk import conjuncts
from rulewright.hints import SparkFrame, Table

SLACK = 1e-12  # so that a sum or product that is exactly at a setting, on paper, counts as reaching it
LOOKAHEAD = 50  # substitutions that a bound follows. Rules may go round in a circle.
NO_WAY = -1.0  # in place of a confidence

RulesFor = Callable[[m.Change], Sequence[m.Action]]


@dataclass(frozen=True)
class Substitution:
    """A rule whose changes, at `cost`, stand in for its effect, which would have cost `replaced`."""

    rule: m.Action
    cost: float
    replaced: float

    @property
    def confidence(self) -> float:
        return 1.0 if self.rule.confidence is None else self.rule.confidence

    def __str__(self) -> str:
        rule = self.rule
        return (
            f"{show(rule.effect)} (cost {self.replaced:g}) is replaced by {', '.join(map(show, rule.changes))} "
            f"(cost {self.cost:g}, confidence {self.confidence:.4g})"
            + (f", where {show(rule.when)}" if rule.when else "")
        )


@dataclass(frozen=True)
class Cheapest:
    """The changes that are left to pay for after a chain of substitutions.

    `reached` says whether the cost is within the goal. If it is not, this is the cheapest that was found, and
    `exhausted` says whether every chain was tried.
    """

    effect: m.Change
    changes: tuple[m.Change, ...]
    cost: float
    confidence: float = 1.0
    chain: tuple[Substitution, ...] = ()
    reached: bool = False
    exhausted: bool = False
    context: Rulebook = field(default_factory=Rulebook, repr=False, compare=False)

    @property
    def rule(self) -> m.Action | None:
        """The whole chain as one action rule, or None if nothing beats changing the outcome directly."""
        if not self.chain:
            return None
        tests = dict.fromkeys(test for step in self.chain for test in conjuncts(step.rule.when))
        # A replaced change is no longer made, but a record must still be where it starts.
        tests |= dict.fromkeys(start(step.rule.effect) for step in self.chain[1:])
        rule = m.Action(build.all_of(tests), self.changes, self.effect, confidence=round(self.confidence, 4))
        if all(step.rule.shift is None and step.rule.expected is None for step in self.chain):
            return rule
        # Each change brings about the one before it only so often.
        return replace(rule, expected=round(prod(max(0.0, expected_shift(step.rule)) for step in self.chain), 4))

    @property
    def actions(self) -> Actions:
        """That rule, to be stored or applied as any others are."""
        return Actions([self.rule] if self.rule else [], self.context, self.chain[0].replaced if self.chain else inf)

    def to_dict(self) -> dict[str, Any]:
        """Plain data, with rules and changes as their text."""
        chain = [
            vars(step) | {"rule": show(replace(step.rule, name=None)), "confidence": step.confidence}
            for step in self.chain
        ]
        plain = {name: getattr(self, name) for name in ("cost", "confidence", "reached", "exhausted")}
        return {"effect": show(self.effect), "changes": list(map(show, self.changes)), **plain, "chain": chain}

    def __str__(self) -> str:
        lines = [f"{number}. {step}." for number, step in enumerate(self.chain, 1)]
        if self.chain:
            changes = ", ".join(map(show, self.changes))
            lines.append(f"Change {changes}, at a cost of {self.cost:g} and a confidence of {self.confidence:.4g}.")
        else:
            lines.append(f"No action rule improves on the known cost of {self.cost:g}.")
        if not self.reached:
            why = "no chain is cheaper" if self.exhausted else "the search stopped at max_chains, so one may be cheaper"
            lines.append(f"The goal was not reached: {why}.")
        return "\n".join(lines)


def lowest_cost(
    source: Rulebook | Actions | Table | SparkFrame,
    target: str,
    undesired: m.Value,
    desired: m.Value,
    *,
    known_cost: float,
    max_cost: float = 0.0,
    min_confidence: float = 0.6,
    min_saving: float = 0.0,
    max_chains: int = 200_000,
    dependencies: bool = True,
    **mining: Unpack[MiningKeywords],
) -> Cheapest:
    """The first chain of action rules that costs at most `max_cost`, or else the cheapest.

    Args:
        source: Action rules, or a table, from which the rules for each change are mined when the search needs them.
        target: The outcome to change.
        undesired: Its value to move from.
        desired: Its value to move to.
        known_cost: The cost of changing it directly.
        max_cost: Stop at the first chain that costs no more. At 0, look for the cheapest of all.
        min_confidence: The least confidence of a whole chain.
        min_saving: The least that each substitution must save.
        max_chains: Stop after trying so many.
        dependencies: Whether chains from a table keep to its hard dependencies.
        **mining: For a table, the settings of `mine_actions`.
    """
    known_cost = check_number("known_cost", known_cost, finite=False)
    max_cost = check_number("max_cost", max_cost, finite=False)
    min_confidence = check_number("min_confidence", min_confidence, 0, 1)
    min_saving = check_number("min_saving", min_saving, finite=False)
    max_chains = check_count("max_chains", max_chains, 1)
    source = source.rulebook if isinstance(source, Actions) else source
    known = [] if isinstance(source, Rulebook) else list(MiningKeywords.__annotations__)
    for name in mining.keys() - known:
        hint = did_you_mean(name, known) if known else " Settings for mining need a table, not rules."
        raise DataError(f'The search has no setting "{name}".{hint}')

    if isinstance(source, Rulebook):
        effect, context, rules_for, tests = _stated(source, str(target), undesired, desired)
    else:
        miner = Miner(source, target, min_confidence=min_confidence, **mining)
        effect, context = miner.effect(undesired, desired), miner.constrained() if dependencies else miner.context()
        rules_for, tests = _mined(miner, effect)

    records = Records(context, tests)
    search = _Search(effect, known_cost, context, rules_for, records, min_confidence - SLACK, min_saving - SLACK)
    return replace(search.run(max_cost + SLACK, max_chains), context=context)


@dataclass
class _Search:
    effect: m.Change
    known_cost: float
    context: Rulebook
    rules_for: RulesFor
    records: Records
    min_confidence: float
    min_saving: float

    def __post_init__(self) -> None:
        self.cost, self.substitutes = cache(self._cost), cache(self._substitutes)
        self.needs: dict[int, Needs] = {}
        self.confidence_bounds: dict[tuple[m.Change, float], float] = {}

    def run(self, goal: float, max_chains: int) -> Cheapest:
        order, best = count(), Cheapest(self.effect, (self.effect,), self.known_cost)
        # Chains wait by cost, then by falling confidence, and then as they were found.
        queue: list[tuple[float, float, int, Cheapest, Needs]] = [(best.cost, -1.0, next(order), best, {})]
        best_confidence: dict[object, float] = {}
        while queue:
            *_, node, needs = heapq.heappop(queue)
            if node.cost <= goal:
                return replace(node, reached=True)
            best = min(best, node, key=lambda each: (each.cost, -each.confidence))
            bounds = (self.confidence_bound(change, best.cost) for change in node.changes)
            if any(node.confidence * bound < self.min_confidence for bound in bounds):
                continue  # Nothing that follows from it can be both cheaper than the best and sure enough.
            if len(best_confidence) >= max_chains:
                return best
            for child, merged in self.children(node, needs):
                # The same substitutions in another order, or by less sure rules, leave nothing new to try.
                state = frozenset(child.changes), frozenset(merged.items()), _replaced(child)
                if child.confidence > best_confidence.get(state, NO_WAY):
                    best_confidence[state] = child.confidence
                    heapq.heappush(queue, (child.cost, -child.confidence, next(order), child, merged))
        return replace(best, exhausted=True)

    def children(self, node: Cheapest, needs: Needs) -> Iterator[tuple[Cheapest, Needs]]:
        """The node with one more substitution, in each way that some record could follow."""
        replaced = _replaced(node)
        for change in node.changes:
            rest = {each.attribute: each for each in node.changes if each != change}
            for step in self.substitutes(change):
                confidence = node.confidence * step.confidence
                if confidence < self.min_confidence:
                    break
                # A change that two rules share is made once, and none may come back after it has been replaced.
                if any(c.attribute in replaced or rest.get(c.attribute, c) != c for c in step.rule.changes):
                    continue
                if id(step) not in self.needs:
                    self.needs[id(step)] = self.records.needs(step.rule)
                pending = rest | {each.attribute: each for each in step.rule.changes}
                merged = self.records.merge(needs, self.needs[id(step)], pending)
                if merged is not None:
                    changes = tuple(pending.values())
                    cost = fsum(map(self.cost, changes))
                    yield Cheapest(self.effect, changes, cost, confidence, (*node.chain, step)), merged

    def confidence_bound(self, change: m.Change, below: float, depth: int = 0) -> float:
        """A bound on the confidence with which a change can give way to ones that each cost less than `below`.

        It is `NO_WAY` where there is no way at all.
        """
        if self.cost(change) < below or depth > LOOKAHEAD:
            return 1.0
        if (change, below) not in self.confidence_bounds:
            bound = NO_WAY
            for step in self.substitutes(change):
                if step.confidence <= bound:
                    break
                weakest = min(self.confidence_bound(each, below, depth + 1) for each in step.rule.changes)
                if weakest != NO_WAY:
                    bound = max(bound, step.confidence * weakest)
            self.confidence_bounds[change, below] = bound
        return self.confidence_bounds[change, below]

    def _cost(self, change: m.Change) -> float:
        return self.known_cost if change == self.effect else price(self.context.attributes[change.attribute], change)

    def _substitutes(self, change: m.Change) -> list[Substitution]:
        """The rules that bring a change about for enough less than it costs, best_confidence first."""
        steps = (Substitution(r, fsum(map(self.cost, r.changes)), self.cost(change)) for r in self.rules_for(change))
        cheaper = (s for s in steps if s.cost < s.replaced and s.replaced - s.cost >= self.min_saving)
        return sorted((s for s in cheaper if s.confidence >= self.min_confidence), key=lambda s: -s.confidence)


def _replaced(node: Cheapest) -> frozenset[str]:
    return frozenset(step.rule.effect.attribute for step in node.chain)


def _stated(
    rulebook: Rulebook, target: str, undesired: Any, desired: Any
) -> tuple[m.Change, Rulebook, RulesFor, list[Any]]:
    """From written rules: the effect, their context, the rules for any change, and every test that they make."""
    by_effect: dict[m.Change, list[m.Action]] = defaultdict(list)
    for rule in rulebook.of(m.Action):
        by_effect[rule.effect].append(rule)
    sides = [side for each in by_effect if each.attribute == target for side in (each.old, each.new)]
    values: Any = tuple(dict.fromkeys(side for side in sides if not isinstance(side, m.Band | None)))
    if not values:
        hint = did_you_mean(target, (each.attribute for each in by_effect))
        raise DataError(f'No action rule has an effect on "{target}".{hint}')
    kind = m.Attribute(target, build.type_of(values[0]), values, open=True)
    # A rule "from any other value" serves an undesired value that no rule names.
    starts = (*values, undesired) if None in sides else values
    old, new = settings.value_of(kind, undesired, starts), settings.value_of(kind, desired, values)
    effect = settings.effect(target, old, new)

    def rules_for(change: m.Change) -> list[m.Action]:
        fitting = by_effect[change] + (by_effect[replace(change, old=None)] if change.old is not None else [])
        return [replace(rule, effect=change) for rule in fitting if all(c.attribute != target for c in rule.changes)]

    tests = [test for rule in rulebook.of(m.Action) for _, *pair in asked(rule) for test in pair]
    context = context_for(rulebook, rulebook.attributes)
    return effect, context, rules_for, tests


def _mined(miner: Miner, effect: m.Change) -> tuple[RulesFor, list[Any]]:
    """From a table: the rules for any change, and every test that they could make."""

    def rules_for(change: m.Change) -> list[m.Action]:
        return miner.mine(change).statements() if change == effect or len(miner.flexible) > 1 else []

    tests = [item_test(each.attribute, value) for each in miner.items.values() for value in each.values]
    return rules_for, tests
