"""Random rulebooks over domains small enough to try every record."""

import itertools
from dataclasses import replace
from datetime import timedelta

from rulewright.grammar import model as m
from rulewright.grammar.rulebook import Rulebook
from tests.strategies import DATES, OUTCOMES, WORDS, random_rulebook

FINITE = ("integer", "integer", "closed", "open", "ordered", "text", "boolean", "date", "codes")


def with_attributes(rulebook, change):
    return Rulebook(tuple(change(s) if isinstance(s, m.Attribute) else s for s in rulebook.statements))


def small_rulebook(rng, kinds=FINITE, **options):
    def bounded(attribute):
        if attribute.values or attribute.type in ("text", "boolean"):
            return attribute
        low, high = (DATES[0], DATES[3]) if attribute.type == "date" else (-1, 4)
        return replace(attribute, low=low, high=high)

    options = {"attributes": 3, "relations": rng.random() < 0.3} | options
    return with_attributes(random_rulebook(rng, kinds=kinds, **options), bounded)


def values(attribute):
    """Every valid value. Two words stand for all those that no rule names, and a number keeps to its step."""
    if attribute.type == "boolean":
        found = [False, True]
    elif attribute.values and not attribute.open:
        found = list(attribute.values)
    elif attribute.type == "text":
        found = [*WORDS, *OUTCOMES[0], "unnamed", "also unnamed"]
    elif attribute.type == "date":
        found = [attribute.low + timedelta(days) for days in range((attribute.high - attribute.low).days + 1)]
    elif attribute.type == "integer":
        found = list(range(attribute.low, attribute.high + 1))
    else:
        step = attribute.step or 0.5
        found = [round(attribute.low + k * step, 9) for k in range(int((attribute.high - attribute.low) / step) + 1)]
    return found + [None] * attribute.optional


def every_record(*rulebooks):
    """Every record in which each attribute is valid for one of the rulebooks."""
    options = {}
    for rulebook in rulebooks:
        for name, attribute in rulebook.attributes.items():
            options.setdefault(name, {}).update(dict.fromkeys(values(attribute)))
    return [dict(zip(options, cells)) for cells in itertools.product(*options.values())]
