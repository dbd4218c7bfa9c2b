"""Decisions and scores as grids of cells. Blocks keep their nesting, so that each row is one rule of the text."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

from rulewright.grammar import model as m
from rulewright.grammar.build import all_of
from rulewright.grammar.checking.statements import scope_of
from rulewright.grammar.html.listing import COLOURS, PointsRow, RuleRow, colours, points_rows, rule_rows
from rulewright.grammar.rulebook import Rulebook
from rulewright.grammar.text.printer import identifier, literal, show
from rulewright.grammar.walk import conjuncts
from rulewright.interchange.table_layout import lay_out

ROWS_A_PAGE = 100
MOST_ROWS = 600  # of all grids together, past which a grid is shown only when it is opened
MOST_COLUMNS = 24  # Past this, the tests that are least used stand among the other tests.

Domains = Mapping[str, m.Attribute]
Part = m.Rule | m.Line


class Cell(NamedTuple):
    """What a rule asks of one subject: as a table writes it, and as the tests that this stands for."""

    text: str
    tests: tuple[m.Condition, ...]


@dataclass(frozen=True)
class View:
    """Which rows are wanted."""

    find: str = ""
    only: str = ""
    start: int = 0
    added_columns: tuple[tuple[str, str], ...] = ()
    """A decision, and a name that it may not test yet."""


class Row(NamedTuple):
    number: int
    """Its place among the statement's `parts`."""
    part: Part
    listed: RuleRow | PointsRow
    is_edited: bool
    cells: Mapping[str, str]
    other_tests: str


class Grid(NamedTuple):
    """One page of a decision's rules or a score's lines, of which `matching` of `total` fit the search."""

    statement: m.Decision | m.Score
    columns: list[str]
    rows: list[Row]
    matching: int
    total: int
    colours: Mapping[m.Value, int]
    largest_points: float


def body(part: Part) -> object:
    """What a rule or a line gives, which may be a block."""
    return part.then if isinstance(part, m.Rule) else part.points


def with_body(part: Part, new: Any) -> Part:
    return replace(part, then=new) if isinstance(part, m.Rule) else replace(part, points=new)


def parts(block: Sequence[Part]) -> Iterator[Part]:
    """Each rule or line, and after it those of its block."""
    for part in block:
        yield part
        if isinstance(inner := body(part), m.Block):
            yield from parts(inner.rules)


def top_level(statement: m.Decision | m.Score) -> Sequence[Part]:
    return statement.rules if isinstance(statement, m.Decision) else statement.lines


def outcome_text(outcome: m.Outcome | m.Node) -> str:
    return show(outcome) if isinstance(outcome, m.Node) else literal(outcome)


def cells_of(when: m.Condition | None, domains: Domains) -> dict[str, Cell]:
    """A rule's cells, by their columns' headings. A test that fits no cell is in none."""
    by_subject: dict[m.Expr, list[m.Condition]] = {}
    for test in conjuncts(when):
        (heading, *_) = lay_out([test], domains).columns
        if isinstance(heading, m.Expr):
            by_subject.setdefault(heading, []).append(test)
    cells = {}
    for subject, tests in by_subject.items():
        (texts,) = lay_out([all_of(tests)], domains).cells
        if len(texts) == 1:
            cells[show(subject)] = Cell(texts[0], tuple(tests))
    return cells


def grids(rulebook: Rulebook, saved: Rulebook, view: View) -> list[Grid]:
    """The grids of the decisions and then of the scores. A row that `saved` does not have is marked as edited."""
    domains, found, room = scope_of(rulebook).domains, [], MOST_ROWS
    statements: list[m.Decision | m.Score] = [*rulebook.decisions.values(), *rulebook.scores.values()]
    for statement in statements:
        if view.only in ("", statement.name):
            grid = _grid(statement, saved, view, domains, ROWS_A_PAGE if room > 0 else 0)
            room -= len(grid.rows)
            if grid.matching or not view.find:
                found.append(grid)
    return found


def _head(part: Part) -> Part:
    """A rule or a line without the rules of its block."""
    return with_body(part, m.Block(())) if isinstance(body(part), m.Block) else part


def _grid(statement: m.Decision | m.Score, saved: Rulebook, view: View, domains: Domains, size: int) -> Grid:
    every = list(parts(top_level(statement)))
    wanted = view.find.casefold()
    matching = [at for at, part in enumerate(every) if not wanted or wanted in show(_head(part)).casefold()]
    shown = matching[view.start : view.start + size]
    before = (saved.decisions | saved.scores).get(statement.name)
    unedited = set(map(_head, parts(top_level(before)))) if before and saved.derived else set()

    def is_edited(at: int) -> bool:
        return bool(saved.derived) and before is not statement and _head(every[at]) not in unedited

    if isinstance(statement, m.Score):
        lines = points_rows(statement)
        rows = [Row(at, every[at], lines[at], is_edited(at), {}, _shown(every[at].when)) for at in shown]
        # Base points would dwarf the rest, so they have no bar.
        tested = [line for line, part in zip(lines, every) if line.depth or part.when]
        largest = max((abs(line.number) for line in tested if line.number), default=1)
        return Grid(statement, [], rows, len(matching), len(every), {}, largest)

    cells = {at: cells_of(every[at].when, domains) for at in shown}
    columns = _columns(statement.name, list(cells.values()), list(domains), view)
    listed, rows = rule_rows(statement), []
    for at in shown:
        own = {heading: cell for heading, cell in cells[at].items() if heading in columns}
        taken = [test for cell in own.values() for test in cell.tests]
        others = all_of(test for test in conjuncts(every[at].when) if test not in taken)
        texts = {heading: cell.text for heading, cell in own.items()}
        rows.append(Row(at, every[at], listed[at], is_edited(at), texts, _shown(others)))
    palette = {outcome: COLOURS.index(colour) for outcome, colour in colours(statement).items()}
    return Grid(statement, columns, rows, len(matching), len(every), palette, 1)


def _shown(condition: m.Condition | None) -> str:
    return show(condition) if condition else ""


def _columns(decision: str, rows: list[dict[str, Cell]], names: list[str], view: View) -> list[str]:
    """In the order of their declarations, so that no edit moves a column."""
    uses = Counter(heading for row in rows for heading in row)
    kept = [heading for heading, _ in uses.most_common(MOST_COLUMNS)]
    kept += [heading for name, heading in view.added_columns if name == decision and heading not in kept]
    places = {identifier(name): at for at, name in enumerate(names)}
    return sorted(dict.fromkeys(kept), key=lambda heading: (places.get(heading, len(places)), heading))
