"""Text attributes that rules compare with text that spells a number, as in `branch = "101"`.

Such a column is often held as numbers. One gap makes floats of it, and then its CSV file says `101.0`. A listed value
matches all of those forms in every back end, so the plan lists what the rules compare with, in an open domain:

    attribute branch: text.  ... if branch = "101" ...     is read as     attribute branch: {"101", other}.
"""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import replace

from rulewright.engine.lowering.plan import LoweredRules, nodes_of
from rulewright.grammar import model as m
from rulewright.grammar.walk import walk
from rulewright.records.notation import PLAIN


def list_number_labels(plan: LoweredRules) -> None:
    """Add to the domain of each input of free text the numbers that the plan's steps compare it with."""
    labels = {name: dict.fromkeys(each.values) for name, each in plan.inputs.items() if _is_free_text(each)}
    if not labels:
        return
    for name, value in _compared(plan):
        if name in labels and isinstance(value, str) and PLAIN.fullmatch(value):
            labels[name][value] = None
    for name, values in labels.items():
        attribute = plan.inputs[name]
        added = [value for value in values if value not in attribute.missing]
        if len(added) > len(attribute.values):
            plan.inputs[name] = replace(attribute, values=tuple(added), open=True)


def _is_free_text(attribute: m.Attribute) -> bool:
    """Whether it lists no values. One that does says for itself how its numbers are spelt."""
    return attribute.type == "text" and not attribute.values and not attribute.verbatim


def _compared(plan: LoweredRules) -> Iterator[tuple[str, m.Value]]:
    """Each name that a step compares with a constant or looks up among facts, with that constant."""
    for step in plan.steps.values():
        for node in walk(*nodes_of(step)):
            match node:
                case m.Compare(m.Name(name), _, m.Const(value)):
                    yield name, value
                case m.In(m.Name(name), values):
                    yield from ((name, value) for value in values)
                case m.Atom(relation, args):
                    for place, arg in enumerate(args):
                        if isinstance(arg, m.Name) and plan.kinds[arg.name] == "text":
                            yield from (
                                (arg.name, text) for text in sorted({row[place] for row in plan.facts[relation]})
                            )
