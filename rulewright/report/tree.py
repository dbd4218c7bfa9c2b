"""The decision tree. Each branch has a row of its own, so that no depth or length of test makes labels collide."""

from __future__ import annotations

from collections import Counter, deque
from collections.abc import Iterator, Mapping
from dataclasses import dataclass

from matplotlib.axes import Axes
from matplotlib.colors import to_rgba
from matplotlib.figure import Figure
from matplotlib.patches import FancyBboxPatch, Rectangle

from rulewright.grammar import model as m
from rulewright.grammar.html.listing import RuleRow, percent
from rulewright.grammar.walk import Leaf, leaves
from rulewright.report.drawing import GREY, LINE, PALE, WIDE, canvas, fit, width_of, wrap

MOST_BRANCHES = 36
MOST_DEPTH = 10
INDENT, LEADING, BAR = 20, 12, 130


@dataclass(frozen=True)
class Branch:
    """A row of the picture. It stands for `ends`: one rule, several that are folded away, or none if it opens."""

    depth: int
    text: str
    ends: list[Leaf]


def branches(decision: m.Decision) -> list[Branch]:
    """The rows to draw: the upper levels of a large tree, and the first rules of a long list."""
    opened: set[int] = set()
    room, waiting = MOST_BRANCHES - len(decision.rules), deque((rule, 1) for rule in decision.rules)
    while waiting:
        rule, depth = waiting.popleft()
        if isinstance(rule.then, m.Block) and depth < MOST_DEPTH and (room > 2 or len(rule.then.rules) <= room):
            opened.add(id(rule))
            room -= len(rule.then.rules)
            waiting += [(inner, depth + 1) for inner in rule.then.rules]

    def ends(*rules: m.Rule) -> list[Leaf]:
        return leaves(m.Decision(decision.name, rules))

    def visit(block: m.Rules, depth: int) -> Iterator[Branch]:
        shown = block if len(block) <= MOST_BRANCHES else block[: MOST_BRANCHES // (2 if depth else 1) - 1]
        for rule in shown:
            yield Branch(depth, RuleRow(depth, rule).test, [] if id(rule) in opened else ends(rule))
            if isinstance(rule.then, m.Block) and id(rule) in opened:
                yield from visit(rule.then.rules, depth + 1)
        if rest := block[len(shown) :]:
            yield Branch(depth, "and so on", ends(*rest))

    return list(visit(decision.rules, 0))


def tree(decision: m.Decision, colours: Mapping[m.Value, str]) -> Figure:
    rows = branches(decision)
    counts = [sum((Counter(dict(leaf.rule.seen)) for leaf in row.ends), Counter[m.Value]()) for row in rows]
    most = max(each.total() for each in counts)
    results = [_result(row.ends) for row in rows]
    pill, tail = max(map(width_of, results)) + 14, 66 + (BAR + 62 if most else 0)
    texts = [wrap(row.text, WIDE - tail - pill - INDENT * (row.depth + 1) - 42, 3) for row in rows]
    rights = [INDENT * (row.depth + 1) + 14 + max(map(width_of, lines)) for row, lines in zip(rows, texts)]
    start = max(*rights, 150) + 22
    bottom = 28 + sum(LEADING * len(lines) + 13 for lines in texts)
    keys = list(colours)[:5] if most else []
    legend = sum(width_of(fit(value, 90)) + 26 for value in keys)
    figure, axes = canvas(max(start + pill + tail, legend + INDENT), bottom + (22 if most else 2))

    axes.text(4, 12, fit(decision.name, start - 40), weight="bold", va="center")
    if any(len(row.ends) == 1 and row.ends[0].confidence is not None for row in rows):
        axes.text(start + pill + 60, 12, "confidence", color=GREY, ha="right", va="center")
    if most:
        axes.text(start + pill + 72, 12, "training rows", color=GREY, va="center")
    y, stems = 28.0, {0: 20.0}
    for row, lines, right, result, seen in zip(rows, texts, rights, results, counts):
        x, height = INDENT * (row.depth + 1), LEADING * len(lines) + 7
        middle, stems[row.depth + 1] = y + height / 2, y + height
        axes.plot([x - 11, x - 11, x], [stems[row.depth], middle, middle], color=LINE, linewidth=1)
        box(axes, x, y, right - x, height, PALE)
        for at, line in enumerate(lines):
            axes.text(x + 7, y + 13 + LEADING * at, line)
        y += height + 6
        if not row.ends:
            continue
        leaf = row.ends[0] if len(row.ends) == 1 else None
        axes.plot([right, start], [middle, middle], color=LINE, linewidth=1, linestyle=":")
        box(axes, start, middle - 9.5, pill, 19, to_rgba(colours[leaf.outcome] if leaf else LINE, 0.25))
        axes.text(start + pill / 2, middle + 3.3, result, ha="center")
        if leaf and leaf.confidence is not None:
            axes.text(start + pill + 60, middle + 3.3, percent(leaf.confidence), ha="right")
        edge = start + pill + 72
        for value in filter(seen.get, colours):
            axes.add_patch(Rectangle((edge, middle - 5), BAR * seen[value] / most, 10, facecolor=colours[value]))
            edge += BAR * seen[value] / most
        if seen:
            axes.text(edge + 4, middle + 3, f"{seen.total():,}", color=GREY, size=8)
    edge = axes.get_xlim()[1] - legend
    for value in keys:
        axes.add_patch(Rectangle((edge, bottom + 6), 9, 9, facecolor=colours[value]))
        axes.text(edge + 13, bottom + 14, fit(value, 90), color=GREY)
        edge += width_of(fit(value, 90)) + 26
    return figure


def _result(ends: list[Leaf]) -> str:
    return fit(ends[0].outcome, 100) if len(ends) == 1 else f"{len(ends):,} rules" if ends else ""


def box(axes: Axes, x: float, y: float, width: float, height: float, colour: str | tuple) -> None:
    shape = "round,pad=0,rounding_size=4"
    axes.add_artist(FancyBboxPatch((x, y), width, height, shape, facecolor=colour, linewidth=0, zorder=2.5))
