"""What a rulebook knows about how the tables that it is applied to are written."""

from __future__ import annotations

from dataclasses import replace

from rulewright.grammar import model as m
from rulewright.grammar.rulebook import Rulebook
from rulewright.grammar.walk import walk
from rulewright.records.cells import percent_scale
from rulewright.records.options import DEFAULTS, ReadOptions


def options_for(rulebook: Rulebook, options: ReadOptions | None = None) -> ReadOptions:
    """The options, with the missing codes that the rules were learned with, and the scale of each percentage.

    An attribute holds fractions if its training values and thresholds all lie within 1, and points if some reach 5.
    """
    options = options or DEFAULTS
    learned = [code for origin in rulebook.origins for code in origin.settings.missing or ()]
    options = replace(options, missing=tuple(dict.fromkeys([*options.missing, *learned])))
    if options.percent:
        return options
    sizes: dict[str, list[float]] = {}
    for origin in rulebook.origins:
        for name, bins in origin.data.attributes.items():
            sizes.setdefault(name, []).extend(bins.edges or ())
    for node in walk(*rulebook.scores.values(), *rulebook.decisions.values()):
        match node:
            case m.Compare(m.Name(name), _, m.Const(int() | float() as threshold)):
                sizes.setdefault(name, []).append(threshold)
    for name, values in sizes.items():
        attribute, largest = rulebook.attributes.get(name), max(map(abs, values), default=0)
        if attribute and attribute.type == "number" and not percent_scale(attribute) and largest:
            scale = "fraction" if largest <= 1 else "points" if largest >= 5 else None
            options = options.with_column(name, percent=scale)
    return options
