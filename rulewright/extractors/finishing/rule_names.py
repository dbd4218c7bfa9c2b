"""Names for learned rules, taken from their tests."""

from __future__ import annotations

import re
from collections import Counter
from dataclasses import replace
from datetime import date

from rulewright.extractors.finishing.grade_names import words_of
from rulewright.grammar import model as m
from rulewright.grammar.partition import simple_test
from rulewright.grammar.text.printer import RESERVED
from rulewright.grammar.walk import conjuncts, names, walk

LONGEST = 32
_SIGNS = str.maketrans({"<": " under ", ">": " over "})


def name_rules(block: m.Rules) -> m.Rules:
    """The block with a distinct name on each rule that ends in an outcome."""
    taken = {node.name for node in walk(*block) if isinstance(node, m.Rule)} | RESERVED
    uses: Counter[str] = Counter()

    def visit(rules: m.Rules, outer: str) -> m.Rules:
        named = []
        for rule in rules:
            words = _describe(rule.when) if rule.when else f"{outer}_rest".lstrip("_")
            if isinstance(rule.then, m.Block):
                rule = replace(rule, then=m.Block(visit(rule.then.rules, words if rule.when else outer)))
            elif rule.name is None:
                name = words
                while name in taken:
                    uses[words] += 1
                    name = f"{words}_{uses[words] + 1}"
                taken.add(name)
                rule = replace(rule, name=name)
            named.append(rule)
        return tuple(named)

    return visit(block, "")


def _describe(condition: m.Condition) -> str:
    first, *rest = (_slug(_phrase(part)) for part in conjuncts(condition))
    has_room_for_two = rest and len(first + rest[0]) < LONGEST
    return f"{first}_{rest[0]}" if has_room_for_two and len(names(condition)) > 1 else first


def _phrase(condition: m.Condition) -> str:
    match simple_test(condition) or condition:
        case (name, "<" | "<=" | ">" | ">=" as op, (date(),)):
            return f"{name} {'early' if op[0] == '<' else 'late'}"
        case (name, "<" | "<=", _):
            return f"low {name}"
        case (name, ">" | ">=", _):
            return f"high {name}"
        case (name, "missing", _):
            return f"no {name}"
        case (name, op, (value,)):
            return f"{name} not {value}" if op == "!=" else f"{name} {value}"
        case m.Not(part):
            return re.sub("^not by ", "other ", f"not {_phrase(part)}")
        case m.AtLeast(count, parts):
            return f"any {count} of {len(parts)}"
        case m.Compare(_, op):
            return f"{'low' if op[0] == '<' else 'high'} sum"
    return f"by {' '.join(names(condition)[:1])}"


def _slug(phrase: str) -> str:
    spaced = re.sub(r"(?<=[a-z])(?=[A-Z])", " ", phrase).translate(_SIGNS).lower()
    slug = "_".join(words_of(spaced))
    if len(slug) > LONGEST:  # Cut it after a whole word, if there is one.
        slug = slug[: LONGEST + 1].rsplit("_", 1)[0][:LONGEST]
    return slug if slug[:1].isalpha() else f"rule_{slug}"
