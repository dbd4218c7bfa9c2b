"""Rules as format 1 stored them, in today's language and with the meaning that they had.

This describes what release 0.1.0 did, so it does not follow later changes to the language.
"""

from __future__ import annotations

import re
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from datetime import date
from typing import Literal, cast

from rulewright.grammar import model as m
from rulewright.grammar.rulebook import Rulebook
from rulewright.grammar.text.parser import read
from rulewright.grammar.walk import rewrite, walk
from rulewright.records import notation

_AGGREGATES = frozenset({"count", "sum", "min", "max", "mean"})
_WORDS = """action and assert at attribute belief best boolean bounds called change code confidence constraint cost
    costs date decision example falls false find first flexible for from gives hurts if in inf integer is least less
    missing more never not number of only optional or ordered other otherwise per reason relation rises score seen
    shift step support text then to true unit uplift vote"""
_KEYWORDS = _AGGREGATES.union(_WORDS.split())
# The empty choices are for Python before 3.11.5, which loses its place when a round of a possessive repeat fails.
_TOKEN = re.compile(
    r"""
    "(?:\\.|[^"\\\n]+|)*+" | `(?:\\.|[^`\\\n]+|)*+` | \#.* | \?\w+ | [0-9]+(?:\.[0-9]+)?(?:[eE][+-]?[0-9]+)?
    | (?P<word>[^\W\d]\w*)(?=(?P<next>[(:]?))
    """,
    re.VERBOSE,
)
_LARGEST_PERCENTAGE = 1000  # An attribute that held more is an amount, and a scale would only clutter it.


def statements(text: str, columns: Mapping[str, Sequence[str]] | None = None) -> tuple[m.Statement, ...]:
    """The statements that format 1 printed as this text. They passed its checks, so none is run.

    `columns` has the attributes of each built-in relation that has since gained more.
    """
    found = cast(tuple[m.Statement, ...], tuple(read(_TOKEN.sub(_quoted_name, text))))
    if not columns:
        return found

    def by_name(node: m.Node) -> m.Node:
        if isinstance(node, m.Atom) and node.relation in columns and not node.names:
            return replace(node, names=tuple(columns[node.relation]))
        return node

    return rewrite(found, by_name)


def _quoted_name(token: re.Match[str]) -> str:
    """A name in backticks, in which no later keyword or function can claim it. Any other token as it is."""
    word = token["word"]
    if word is None:
        return token[0]
    # Format 1 printed a space after a keyword, and none after a relation's name or a label.
    is_name = word not in _KEYWORDS or (token["next"] == "(" and word not in _AGGREGATES)
    is_label = token["next"] == ":" and word not in ("true", "false")
    return f"`{word}`" if is_name or is_label else word


def with_reading(rulebook: Rulebook) -> Rulebook:
    """The rulebook, with its attributes saying what format 1 took from origins: missing codes and percent scales."""
    codes: dict[str, list[str]] = {}
    sizes: dict[str, list[float]] = {}
    for origin in rulebook.origins:
        for name in rulebook.needs([origin.decision]):
            codes.setdefault(name, []).extend(str(code).strip() for code in origin.settings.missing or ())
        for name, bins in origin.data.attributes.items():
            sizes.setdefault(name, []).extend(bins.edges or ())
    for node in walk(*rulebook.scores.values(), *rulebook.decisions.values()) if sizes else ():
        match node:
            case m.Compare(m.Name(name), _, m.Const(int() | float() as threshold)) if name in sizes:
                sizes[name].append(threshold)

    def reading(attribute: m.Attribute) -> m.Attribute:
        gaps = (_gap(attribute, code) for code in codes.get(attribute.name, ()) if code not in ("", *attribute.values))
        percent = _scale(attribute, sizes.get(attribute.name, ()))
        return replace(attribute, missing=tuple(dict.fromkeys(gaps)), percent=percent)

    upgraded = (reading(each) if isinstance(each, m.Attribute) else each for each in rulebook.statements)
    return Rulebook(tuple(upgraded), rulebook.origins)


def _gap(attribute: m.Attribute, code: str) -> m.Value:
    """A code, which was kept as text, as a value of the attribute's own kind where it spells one."""
    if attribute.type == "date" and re.fullmatch(r"\d{4}-\d\d-\d\d", code):
        with suppress(ValueError):
            return date.fromisoformat(code)
    number = notation.number(code, ".", "points") if attribute.type in ("number", "integer") else None
    if number is None or number in attribute.values or abs(number) == float("inf"):
        return code
    return int(number) if number.is_integer() and abs(number) < 2**53 else number


def _scale(attribute: m.Attribute, sizes: Sequence[float]) -> Literal["points", "fraction"] | None:
    """How format 1 read 12%, where the declaration alone no longer says: by the range, the name or these sizes."""
    largest = max(map(abs, sizes), default=0)
    if attribute.type != "number" or attribute.unit in ("%", "percent"):
        return None
    if isinstance(attribute.high, int | float):
        if attribute.high == 1 or attribute.high >= 100:
            return None
        return "points" if attribute.high >= 10 else "fraction"
    if re.search("(?i)%|pct|percent", attribute.name):
        return None if 0 < largest <= 1 else "points"  # On fractions that reading was wrong, so it is not kept.
    if 0 < largest <= 1:
        return "fraction"
    return "points" if 5 <= largest <= _LARGEST_PERCENTAGE else None
