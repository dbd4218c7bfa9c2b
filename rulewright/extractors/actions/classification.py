"""Action rules from pairs of classification rules, after Raś and Wieczorkowska, with Tsay and Raś's open starts.

A rule for the undesired outcome says where a record is, and one for the desired outcome says where it should go.
"""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from functools import reduce
from itertools import combinations, groupby, product
from math import ceil, comb, floor, inf, nextafter, prod
from typing import Any

from rulewright.arguments import check_number
from rulewright.errors import DataError, LimitError
from rulewright.extractors.actions import settings
from rulewright.extractors.actions.results import Actions, context_for
from rulewright.grammar import build
from rulewright.grammar import model as m
from rulewright.grammar.partition import Partition, partitions, subject
from rulewright.grammar.rulebook import Rulebook
from rulewright.grammar.text.printer import show
from rulewright.grammar.walk import Leaf, leaves, outcomes
from rulewright.spelling import Setting

MAX_BOXES = 2_000
MAX_RULES = 200_000

Box = dict[str, int]  # for some attributes, the cells that a record must be in
Cuts = Mapping[str, Partition]


def pair_actions(
    rulebook: Rulebook,
    undesired: m.Value,
    desired: m.Value,
    decision: str | None = None,
    *,
    known_cost: float | None = None,
) -> Actions:
    """An action rule for each way from a rule with the undesired outcome to one with the desired outcome.

    Args:
        rulebook: Rules in which each test compares one attribute with values, and some attributes are flexible.
        undesired: The outcome to move from.
        desired: The outcome to move to.
        decision: Its name, if there are several.
        known_cost: The cost of changing the outcome directly. A rule that costs less is feasible.
    """
    if not isinstance(rulebook, Rulebook):
        raise DataError(f"pair_actions takes a Rulebook, not a {type(rulebook).__name__}.")
    known_cost = inf if known_cost is None else check_number("known_cost", known_cost, finite=False)
    chosen = rulebook.decision(decision)
    classes = outcomes(chosen)
    kind = m.Attribute(chosen.name, build.type_of(classes[0]), classes)
    effect = settings.effect(chosen.name, *(settings.value_of(kind, value, classes) for value in (undesired, desired)))
    read = {name: rulebook.attributes[name] for name in rulebook.reads[chosen.name] if name in rulebook.attributes}
    cuts = partitions(read, [chosen])
    regions = list(_regions(chosen, cuts))
    if not any(attribute.flexible for attribute in read.values()):
        raise DataError(
            f'No attribute of "{chosen.name}" is flexible. Mark some: rulebook.declare(name, flexible=True).'
        )

    sources = [(leaf, box) for leaf, box in regions if leaf.outcome == effect.old]
    goals = [(leaf, box) for leaf, box in regions if leaf.outcome == effect.new]
    rules: dict[m.Action, None] = {}
    for (source, here), (goal, there) in product(sources, goals):
        measures = _measures(source, goal)
        for parts in _ways(here, there, cuts, MAX_RULES - len(rules)):
            if changes := tuple(change for _, change in parts if change):
                rules[m.Action(build.all_of(test for test, _ in parts), changes, effect, **measures)] = None
    ranked = sorted(rules, key=lambda rule: (-(rule.confidence or 0), len(rule.changes)))
    return Actions(ranked, context_for(rulebook, read), known_cost)


def _measures(source: Leaf, goal: Leaf) -> dict[str, Any]:
    found: dict[str, Any] = {}
    if source.support is not None and goal.support is not None:
        found["support"] = min(source.support, goal.support)
    if source.confidence is not None and goal.confidence is not None:
        found["confidence"] = round(source.confidence * goal.confidence, 4)
        found["shift"] = round(goal.confidence - (1 - source.confidence), 4)
    return found


def _regions(decision: m.Decision, cuts: Cuts) -> Iterator[tuple[Leaf, Box]]:
    """Each rule with each box of the records that it takes, which under `first` are those that no earlier rule took."""
    taken: list[m.Condition] = []
    for leaf in leaves(decision):
        own = m.And(leaf.conditions)
        # Under the other policies rules stand alone, but an `otherwise` still yields to those before it.
        yields = decision.policy == "first" or any(rule.when is None for rule in leaf.path)
        for box in _boxes(m.And((own, *map(m.Not, taken if yields else ()))), True, cuts, [{}]):
            yield leaf, box
        taken.append(own)


def _boxes(condition: m.Condition, holds: bool, cuts: Cuts, boxes: list[Box]) -> list[Box]:
    """The parts of these boxes, none overlapping, in which the condition holds, or in which it does not."""
    if len(boxes) > MAX_BOXES:
        raise LimitError(f"A rule takes over {MAX_BOXES:,} separate regions of records. Pair a smaller decision.")
    if not boxes:
        return []
    if (name := subject(condition) or "") in cuts:
        mask = cuts[name].mask(condition if holds else m.Not(condition))
        return [box | {name: cells} for box in boxes if (cells := box.get(name, cuts[name].possible) & mask)]
    match condition:
        case m.Not(part):
            return _boxes(part, not holds, cuts, boxes)
        case m.And(parts) | m.Or(parts) if isinstance(condition, m.And) == holds:  # Every part must agree.
            return reduce(lambda left, part: _boxes(part, holds, cuts, left), parts, boxes)
        case m.And(parts) | m.Or(parts):  # Any one part is enough.
            found = []
            for box in boxes:
                # A box that some part settles whole need not be cut by the others.
                if any(not _boxes(part, not holds, cuts, [box]) for part in parts):
                    found.append(box)
                    continue
                left = [box]
                for part in parts:
                    found += _boxes(part, holds, cuts, left)
                    left = _boxes(part, not holds, cuts, left)
            return found
        case m.AtLeast(count, parts) if comb(len(parts), count) <= MAX_BOXES:
            return _boxes(m.Or(tuple(map(m.And, combinations(parts, count)))), holds, cuts, boxes)
    raise DataError(
        f"Rules can be paired only where each test compares one attribute with values, and this does not: "
        f"{show(condition)}. Learn with {Setting('plain', True)}, or ask recommend for a plan."
    )


Part = tuple[m.Condition | None, m.Change | None]  # what a rule tests of one attribute, and how it changes it


def _ways(here: Box, there: Box, cuts: Cuts, room: int) -> Iterator[tuple[Part, ...]]:
    """Each choice, for every attribute, between being where the goal asks already and changing to be there."""
    choices = []
    for name, cut in cuts.items():
        start, end = here.get(name, cut.possible), there.get(name, cut.possible)
        options: list[Part] = [(cut.condition(start & end), None)] if start & end else []
        movable = cut.present & ~cut.codes  # No action moves to or from a special code.
        if cut.attribute.flexible and (leaving := start & ~end & movable):
            # Where the start is not one value or band, a test says which values it is.
            olds = _sides(cut, leaving)
            old = olds[0] if len(olds) == 1 else None
            test = cut.condition(leaving) if old is None else None
            options += [(test, m.Change(name, old, new)) for new in _sides(cut, end & movable) if new is not None]
        choices.append(options)
    if prod(map(len, choices)) > room:
        raise LimitError(f"Pairing gives over {MAX_RULES:,} rules. Mark fewer attributes as flexible.")
    return product(*choices)


def _sides(cut: Partition, mask: int) -> list[m.Value | m.Band | None]:
    """The values or bands that make up these cells, with None for what a change cannot name."""
    cells = [cell for cell in range(cut.size - 1) if (cut.possible & ~cut.codes) >> cell & 1]
    if not cut.ranged:
        return [cut.cuts[cell] if cell < len(cut.cuts) else None for cell in cells if mask >> cell & 1]
    sides: list[m.Value | m.Band | None] = []
    for inside, run in groupby(cells, key=lambda cell: mask >> cell & 1):
        if not inside:
            continue
        own = list(run)
        first, last = own[0], own[-1]
        if first == last and first % 2:  # An odd cell is one value.
            sides.append(cut.sample(first))
        elif cut.attribute.type == "date":  # Dates have no bands.
            sides += [cut.sample(first), cut.sample(last)]
        else:
            low = -inf if first == cells[0] else _edge(cut, first)
            high = inf if last == cells[-1] else _edge(cut, last + 1)
            sides.append(m.Band(low, high))
    return sides


def _edge(cut: Partition, cell: int) -> float:
    """The lowest number in a cell."""
    value = cut.cuts[(cell - 1) // 2]
    if cut.attribute.type == "integer":
        return ceil(value) if cell % 2 else floor(value) + 1
    return value if cell % 2 else nextafter(value, inf)
