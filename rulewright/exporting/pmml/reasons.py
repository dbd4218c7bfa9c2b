"""A card's reason codes, as outputs that rank its attributes as our reasons do.

PMML's own `reasonCode` outputs rank one way for every record, and so would tell an approved applicant what counted
against them. Ours name what moved the score towards the outcome. So each attribute's contribution is an output, which
is its points less its baseline, turned in the direction of the rule that fires. Each rank takes the largest one left.
"""

from __future__ import annotations

from collections.abc import Callable, Mapping
from dataclasses import replace
from itertools import pairwise
from typing import TypeAlias

from rulewright.engine.engine import Engine
from rulewright.exporting.pmml.expressions import Apply, Term, apply, choose
from rulewright.grammar import model as m
from rulewright.grammar.rulebook import Rulebook
from rulewright.grammar.walk import leaves, walk
from rulewright.records.names import free_name

RANKS = 4  # as many as `result.reasons` gives by default
UP, DOWN = 1, -1
NEGLIGIBLE = 1e-9  # A contribution or a difference of no more than this is an error of rounding.

AddOutput: TypeAlias = Callable[..., m.Name]  # It takes a name, a kind, a value and `final`, and gives the field.


def write_reasons(add_output: AddOutput, owner: str, contributions: Mapping[str, Term], direction: Term) -> None:
    """Add the outputs `OWNER_reason_1` and so on.

    Args:
        add_output: Adds one output.
        owner: The name of the decision or the score.
        contributions: For each reason code, its points less its baseline. A tie goes to the first.
        direction: `UP` where more points lead towards the record's outcome, and `DOWN` where fewer do.
    """
    sign = add_output("reason_direction", "number", direction, final=False)
    left = {
        code: add_output(f"contribution_{number}", "number", apply("*", sign, points), final=False)
        for number, (code, points) in enumerate(contributions.items(), 1)
    }
    for rank in range(1, RANKS + 1):
        largest = add_output(f"largest_at_rank_{rank}", "number", Apply("max", (0, *left.values())), final=False)
        cases = [(apply("lessOrEqual", apply("-", largest, each), NEGLIGIBLE), code) for code, each in left.items()]
        exists = apply("greaterThan", largest, NEGLIGIBLE)
        chosen = add_output(f"{owner}_reason_{rank}", "text", choose([(exists, choose(cases, None))], None))
        if rank == RANKS:
            break
        for number, (code, each) in enumerate(left.items(), 1):
            unless_chosen = choose([(apply("isMissing", chosen), 0), (apply("equal", chosen, code), 0)], each)
            left[code] = add_output(f"contribution_{number}_after_{rank}", "number", unless_chosen, final=False)


def directions(decision: m.Decision, score: str, typical: float) -> list[Term] | None:
    """For each leaf of a decision over this score, whether its reasons are what moved the score `UP` or `DOWN`.

    In a band between two thresholds that depends on the `typical` score. Rather than work it out again, this asks the
    engine, about a score that one attribute raises and another lowers. It is None if a leaf has no one direction.
    """
    tests = [node for node in walk(*decision.rules) if isinstance(node, m.Compare | m.In)]
    thresholds = set()
    for test in tests:
        match test:
            case m.Compare(m.Name(), "<" | "<=" | ">" | ">=", m.Const(int() | float() as threshold)):
                thresholds.add(threshold)
            case _:
                return None
    if not thresholds:
        return None
    edges = [min(thresholds) - 1, *sorted(thresholds), max(thresholds) + 1]
    totals = [(low + high) / 2 for low, high in pairwise(edges)]  # one in each band
    reach = 2 * max(abs(total - typical) for total in totals)

    up, down = (free_name(name, {score, decision.name}) for name in ("up", "down"))
    attributes = [m.Attribute(name, "number", low=-reach, high=reach) for name in (up, down)]  # Their baselines are 0.
    probe = m.Score(score, (m.Line(m.Const(typical)), m.Line(m.Name(up)), m.Line(m.Name(down))))
    engine = Engine(Rulebook((*attributes, probe, replace(decision, chances=()))))
    found: dict[str, int] = {}
    for total in totals:
        result = engine.decide({up: (total - typical + reach) / 2, down: (total - typical - reach) / 2})
        if result[decision.name] is None:
            continue
        named = [reason.attributes for reason in result.reasons(decision.name)]
        direction = UP if named == [(up,)] else DOWN if named == [(down,)] else None
        if direction is None or found.setdefault(str(result.rules[decision.name]), direction) != direction:
            return None
    return [found.get(leaf.name, 0) for leaf in leaves(decision)]
