"""Text attributes that rules compare with text that spells a number, as in `branch = "101"`.

Such a column is often held as numbers. One gap makes floats of it, and then its CSV file says `101.0`. A listed value
matches all of those forms in every back end, so the plan lists what the rules compare with, in an open domain:

    attribute branch: text.  ... if branch = "101" ...     is read as     attribute branch: {"101", other}.

No list can say what `length(branch)` or `branch = home_branch` should make of `101.0`, which may also be a version or
a diagnosis. Where rules look at the spelling in such a way, that cell is a problem.
"""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterator
from dataclasses import replace

from rulewright.engine.lowering.plan import LoweredRules, nodes_of
from rulewright.grammar import model as m
from rulewright.grammar.walk import walk
from rulewright.records.cells import SpeltText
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


def mark_spelt_text(plan: LoweredRules) -> None:
    """Make a `SpeltText` of each input that may hold any text, if the plan does more than test it against constants."""
    texts = [
        name for name, x in plan.inputs.items() if x.type == "text" and not x.verbatim and (x.open or not x.values)
    ]
    if not texts:
        return
    uses: Counter[str] = Counter()
    for node in walk(*(node for step in plan.steps.values() for node in nodes_of(step))):
        match node:  # Each use counts where its name is met, and one that is harmless is taken off again.
            case m.Name(name):
                uses[name] += 1
            case m.Compare(m.Name(name), _, m.Const()) | m.In(m.Name(name)) | m.Missing(m.Name(name)):
                uses[name] -= 1
            case m.Call("text_to_number", (m.Name(name),)):
                uses[name] -= 1
            case m.Call("starts_with", (m.Name(name), m.Const(str() as start))) if "." not in start:
                uses[name] -= 1
            case m.Atom(_, args):
                uses.subtract(arg.name for arg in args if isinstance(arg, m.Name))
    plan.inputs.update({name: SpeltText(**vars(plan.inputs[name])) for name in texts if uses[name]})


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
