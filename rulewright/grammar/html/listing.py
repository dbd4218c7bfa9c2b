"""Rules and scorecards as HTML tables, for the report and for a notebook. Nothing here needs a plotting library."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass
from datetime import date
from functools import cache
from typing import Any, assert_never

from jinja2 import ChoiceLoader, Environment, PackageLoader, StrictUndefined
from markupsafe import Markup

from rulewright.grammar import model as m
from rulewright.grammar.text.printer import show
from rulewright.grammar.values import spelt
from rulewright.grammar.walk import Leaf, leaves, outcomes, rarer_class

NOTEBOOK_ROWS = 200
# Okabe and Ito's colours, which readers with any common colour blindness can tell apart.
COLOURS = ("#0072b2", "#d55e00", "#009e73", "#cc79a7", "#e69f00", "#56b4e9", "#7a6a00", "#555555")
POLICIES = {
    "first": "The first rule that matches decides.",
    "best": "Of the rules that match, the most confident decides.",
    "vote": "The rules that match vote with their confidences.",
    "collect": "Every rule that matches adds its outcome to a list.",
    "unique": "The one rule that matches decides. It is a problem if two do.",
}


@dataclass(frozen=True)
class RuleRow:
    """A rule or the head of a block. `position` is a rule's place among the decision's leaves."""

    depth: int
    rule: m.Rule
    leaf: Leaf | None = None
    position: int = -1

    @property
    def test(self) -> str:
        return f"if {show(self.rule.when)}" if self.rule.when else "otherwise"


@dataclass(frozen=True)
class PointsRow:
    """A line of a score, or a branch of one of its trees. `number` is set where the points are constant."""

    depth: int
    test: str
    points: str = ""
    number: float | None = None
    reason: m.Reason | None = None


def rule_rows(decision: m.Decision) -> list[RuleRow]:
    ends = enumerate(leaves(decision))

    def visit(block: m.Rules, depth: int) -> Iterator[RuleRow]:
        for rule in block:
            if isinstance(rule.then, m.Block):
                yield RuleRow(depth, rule)
                yield from visit(rule.then.rules, depth + 1)
            else:
                position, leaf = next(ends)
                yield RuleRow(depth, rule, leaf, position)

    return list(visit(decision.rules, 0))


def points_rows(score: m.Score) -> list[PointsRow]:
    def visit(parts: tuple[m.Line | m.Rule, ...], depth: int) -> Iterator[PointsRow]:
        for part in parts:
            points = part.points if isinstance(part, m.Line) else part.then
            points = points.value if isinstance(points, m.Const) else points
            bare = "otherwise" if depth else "the first match of" if isinstance(points, m.Block) else "always"
            test = f"if {show(part.when)}" if part.when else bare
            if isinstance(points, m.Block):
                yield PointsRow(depth, test)
                yield from visit(points.rules, depth + 1)
            elif isinstance(points, int | float):
                yield PointsRow(depth, test, "+" * (points > 0) + spelt(points), points, part.reason)
            elif isinstance(points, m.Computed):
                yield PointsRow(depth, test, show(points), None, part.reason)
            elif isinstance(points, str | date):
                raise TypeError(f"Points are numbers, not {points!r}.")
            else:
                assert_never(points)

    return list(visit(score.lines, 0))


def colours(decision: m.Decision) -> dict[m.Value, str]:
    """A colour for each outcome, the first for the one seen most."""
    seen = dict.fromkeys(outcomes(decision), 0)
    for leaf in leaves(decision):
        for value, size in leaf.rule.seen:
            seen[value] += size
    return {value: COLOURS[min(at, len(COLOURS) - 1)] for at, value in enumerate(sorted(seen, key=lambda v: -seen[v]))}


def bad_class(decision: m.Decision) -> m.Value | None:
    """The class seen less, if a decision has grades of two. One column of its rate reads down from grade to grade."""
    if not decision.chances or len(outcomes(decision)) != 2 or not any(leaf.rule.seen for leaf in leaves(decision)):
        return None
    rarer = rarer_class(decision)
    return list(colours(decision))[-1] if rarer is None else rarer


def visible(text: str) -> str:
    """The text with control characters spelt out: XML forbids some, and others reorder what a reader sees."""
    return text if text.isprintable() else "".join(c if c.isprintable() else repr(c)[1:-1] for c in text)


def percent(share: float | None) -> str:
    """A share to one decimal, which reads as all or none only if it is."""
    if share is None:
        return ""
    return ">99.9%" if 0.9995 <= share < 1 else "<0.1%" if 0 < share < 0.0005 else f"{share:.1%}"


def _finished(value: Any) -> Any:
    value = show(value) if isinstance(value, m.Node) else value  # a computed outcome
    return value if isinstance(value, Markup) else "" if value is None else visible(spelt(value))


@cache
def templates(*packages: str) -> Environment:
    """The templates of rules, with those in the `templates` folders of these packages."""
    environment = Environment(
        loader=ChoiceLoader(
            [PackageLoader(package, "templates") for package in (*packages, "rulewright.grammar.html")]
        ),
        autoescape=True,
        undefined=StrictUndefined,
        finalize=_finished,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters |= {
        "show": show,
        "foldable": lambda name: Markup("_<wbr>").join(visible(name or "").split("_")),
        "whole": lambda number: None if number is None else f"{number:,}",
        "percent": percent,
        "decimals": lambda number: None if number is None else f"{number:.3f}",
    }
    environment.globals |= {"rule_rows": rule_rows, "points_rows": points_rows, "colours": colours}
    environment.globals |= {"policies": POLICIES, "bad_class": bad_class}
    return environment


def notebook_html(statements: tuple[m.Statement, ...], version: str, terms: int) -> str:
    """A fragment of HTML with the scores and decisions as tables, and the other statements as text."""
    return (
        templates()
        .get_template("notebook.html.jinja")
        .render(
            version=version,
            terms=terms,
            scores=[each for each in statements if isinstance(each, m.Score)],
            decisions=[each for each in statements if isinstance(each, m.Decision)],
            others=[each for each in statements if not isinstance(each, m.Score | m.Decision)],
            most=NOTEBOOK_ROWS,
        )
    )
