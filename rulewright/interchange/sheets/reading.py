"""A workbook or a CSV file, laid out as `exporting/sheets` lays it out, back to rules."""

from __future__ import annotations

import re
from collections.abc import Container, Iterator
from dataclasses import dataclass, field, replace
from datetime import datetime
from pathlib import Path
from typing import Any, NamedTuple, cast, get_args

from rulewright.errors import DataError
from rulewright.grammar import model as m
from rulewright.grammar.build import all_of
from rulewright.grammar.checking import limits
from rulewright.grammar.checking.statements import check
from rulewright.grammar.rulebook import Rulebook
from rulewright.grammar.stale_counts import without_stale_counts
from rulewright.grammar.text.positions import defined_relations, relations_first
from rulewright.grammar.text.printer import identifier
from rulewright.grammar.walk import conjuncts
from rulewright.interchange.feel.cells import ANY
from rulewright.interchange.sheets import cells
from rulewright.interchange.sheets import headings as h
from rulewright.interchange.sheets.grid import Cell, Row, read_sheets, refuse_faults
from rulewright.spelling import Setting

_ROW_COLUMNS = (h.RULE, h.LEVEL, h.ALSO, h.SUPPORT, h.CONFIDENCE, h.SEEN, h.REASON, h.CODE)
_COLUMNS = {
    h.DECISION: (*_ROW_COLUMNS, h.THEN, h.CHANCE),
    h.SCORE: (*_ROW_COLUMNS, h.INPUT, h.TEST, h.POINTS),
    h.ATTRIBUTES: (h.NAME, h.TYPE, h.OPTIONS),
    h.STATEMENTS: (h.STATEMENT,),
}


class Record(NamedTuple):
    """The cells of a row that hold something, by their headings."""

    start: Cell
    cells: dict[str, Cell]

    def text(self, heading: str) -> str:
        return self.cells[heading].text if heading in self.cells else ""

    def need(self, heading: str) -> Cell:
        if heading not in self.cells:
            raise self.start.error(f'This row needs something under "{heading}".')
        return self.cells[heading]

    def refuse(self, headings: Container[str], why: str) -> None:
        for heading, cell in self.cells.items():
            if heading in headings:
                raise cell.error(why)

    @property
    def comments(self) -> m.Comments | None:
        lines = _words(self.cells[h.NOTE]).splitlines() if h.NOTE in self.cells else []
        return m.Comments(tuple(f" {line}" for line in lines)) if lines else None


@dataclass
class Table:
    """A marked title, a header, and the rows below them."""

    title: list[Cell]
    rows: list[Row] = field(default_factory=list)

    @property
    def mark(self) -> str:
        return self.title[0].text

    def header(self) -> dict[str, Cell]:
        if not self.rows:
            raise self.title[0].error("This table needs a header below its title.")
        known = (*_COLUMNS[self.mark], h.NOTE, h.ORDER)
        header: dict[str, Cell] = {}
        for cell in (each for each in self.rows[0] if each.text):
            word, space, rest = cell.text.partition(" ")
            heading = cell.text.lower() if cell.text.lower() in known else word.lower() + space + rest.strip()
            takes_names = self.mark == h.DECISION and heading.startswith((h.IF, f"{h.THEN} "))
            if heading not in known and not takes_names:
                named = '"if NAME", "then NAME", ' if self.mark == h.DECISION else ""
                raise cell.error("This is no heading of this table. They are " + named + ", ".join(known) + ".")
            if heading in header:
                raise cell.error("Two columns have this heading.")
            header[heading] = cell
        return header

    def records(self) -> Iterator[Record]:
        headings = {cell.column: heading for heading, cell in self.header().items()}
        for row in self.rows[1:]:
            filled = [cell for cell in row if cell.text]
            for cell in filled:
                if cell.column not in headings:
                    raise cell.error(f'This cell has no heading. For remarks, head its column "{h.NOTE}".')
            yield Record(row[0], {headings[cell.column]: cell for cell in filled})


class Numbered(NamedTuple):
    order: float
    statement: m.Statement


def read(path: Path) -> Rulebook:
    """The checked rules of an exported workbook or CSV file, which may have been edited."""
    if path.is_file() and not h.holds_marks(path):
        raise DataError(
            f"{path} is not a Rulewright knowledge base, and holds no exported rules. If it is a decision table of "
            f"your own, load it and name its output columns with {Setting('outputs')}, as docs/spreadsheets.md shows."
        )
    statements = statements_of(read_sheets(path, h.TITLE_LINE.match))
    limits.check_depth(statements)
    rulebook = Rulebook(statements)
    check(rulebook)
    return without_stale_counts(rulebook)


def statements_of(sheets: list[list[Row]]) -> tuple[m.Statement, ...]:
    """The statements in these sheets, in their stated order, not yet checked."""
    tables = [table for rows in sheets for table in _tables(rows)]
    found = [each for table in tables if table.mark in (h.ATTRIBUTES, h.STATEMENTS) for each in _listed(table)]
    ruled = [table for table in tables if table.mark in (h.DECISION, h.SCORE)]
    attributes = {each.name: each for _, each in found if isinstance(each, m.Attribute)}
    names = {each.name for _, each in found if isinstance(each, m.Attribute | m.Let | m.Score | m.Decision)}
    for table in ruled:
        name = _name(_title(table).name)
        outputs = _outputs(table.header())
        names |= {name, *(f"{name}_{output}" for output in outputs.values())}
    for table in ruled:
        found.append(Numbered(_order(_title(table).order, float("inf")), _RuleTable(table, attributes, names).read()))
    statements = tuple(each.statement for each in sorted(found, key=lambda each: each.order))
    return cast("tuple[m.Statement, ...]", tuple(relations_first(statements, defined_relations(statements))))


def _tables(rows: list[Row]) -> list[Table]:
    """The rows of a sheet, split at each title, and without remarks."""
    tables: list[Table] = []
    for row in rows:
        filled = [cell for cell in row if cell.text]
        if row[0].text.startswith("#") or (row[0].sheet or "").startswith("#"):
            if row[0].text.startswith("#") and "\n" in row[0].text:
                raise row[0].error('A remark takes one line. A comment on a statement goes under "note".')
            continue
        refuse_faults(filled)
        if filled[0].text in h.MARKS:
            tables.append(Table(filled))
        elif tables:
            tables[-1].rows.append(row)
        else:
            raise filled[0].error('This is in no table. To keep it as a remark, start its row or sheet name with "#".')
    return tables


class _Title(NamedTuple):
    name: Cell
    policy: Cell | None
    order: Cell | None
    seal: str | None


def _title(table: Table) -> _Title:
    mark, *rest = table.title
    is_decision = table.mark == h.DECISION
    has_seal = is_decision and rest and re.fullmatch(rf"{h.SEAL} \w+( weighted.*)?", rest[-1].text)
    seal = rest.pop().text.removeprefix(f"{h.SEAL} ") if has_seal else None
    order = rest.pop() if rest and re.fullmatch(rf"{h.ORDER} \S+", rest[-1].text) else None
    parts = ["the name", "the policy"] if is_decision else ["the name"]
    if len(rest) != len(parts):
        raise mark.error(f"A title is {mark.text}, then {' and '.join(parts)}, each in a cell.")
    return _Title(rest[0], rest[1] if is_decision else None, order, seal)


def _order(cell: Cell | None, default: float) -> float:
    if cell is None:
        return default
    order = cells.constant(cell, cell.text.removeprefix(f"{h.ORDER} "))
    if not isinstance(order, int | float):
        raise cell.error("The order of a statement is a number.")
    return order


def _listed(table: Table) -> Iterator[Numbered]:
    """The attributes or other statements of a table. A row with no order goes after the one above it."""
    if len(table.title) > 1:
        raise table.title[1].error(f"{table.mark} stands alone in its row.")
    order = 0.0
    for record in _joined(table.records()):
        order = _order(record.cells.get(h.ORDER), order)
        if table.mark == h.STATEMENTS:
            cell = record.need(h.STATEMENT)
            for each in cells.statements_in(cell, cell.text):
                yield Numbered(order, replace(each, comments=record.comments or each.comments))
            continue
        name, kind = record.need(h.NAME), record.need(h.TYPE)
        text = f"attribute {identifier(_name(name))}: {kind.text}"
        attribute = cells.one_statement(kind, f"{text} .", m.Attribute)
        if options := record.cells.get(h.OPTIONS):
            attribute = cells.one_statement(options, f"{text} {options.text} .", m.Attribute)
        yield Numbered(order, replace(attribute, comments=record.comments))


def _joined(records: Iterator[Record]) -> list[Record]:
    """The rows, where one that holds only a type goes on with the list of values above it."""
    joined: list[Record] = []
    for record in records:
        if record.cells.keys() == {h.TYPE} and joined and joined[-1].text(h.TYPE).endswith(","):
            above = joined[-1].cells[h.TYPE]
            joined[-1].cells[h.TYPE] = above._replace(text=f"{above.text} {record.text(h.TYPE)}")
        else:
            joined.append(record)
    return joined


def _name(cell: Cell, text: str | None = None) -> str:
    """The name that a cell, or this part of it, gives. It may be in backticks."""
    text = cell.text if text is None else text
    if not text.startswith("`"):
        return text
    name = cells.expression_in(cell, text)
    if not isinstance(name, m.Name):
        raise cell.error("This must be one name.")
    return name.name


def _words(cell: Cell) -> str:
    """Free text, which is in quotes if a spreadsheet might have changed it."""
    quoted = cells.constant(cell, cell.text) if cell.text.startswith('"') else None
    return quoted if isinstance(quoted, str) else cell.text


def _outputs(header: dict[str, Cell]) -> dict[str, str]:
    """The name of each of several outputs, by its heading."""
    prefix = f"{h.THEN} "
    return {key: _name(cell, key.removeprefix(prefix)) for key, cell in header.items() if key.startswith(prefix)}


class _RuleTable:
    """Reads the table of a decision or a score. Rows of a higher level are the block of the row above them."""

    def __init__(self, table: Table, attributes: dict[str, m.Attribute], names: set[str]) -> None:
        self.table, self.attributes, self.names = table, attributes, names
        header = table.header()
        self.outputs = _outputs(header)
        if self.outputs and h.THEN in header:
            raise header[h.THEN].error('Beside other outputs, this one needs a name too, as in "then limit".')
        self.subjects = {
            key: self._subject(cell, key.removeprefix(h.IF)) for key, cell in header.items() if key.startswith(h.IF)
        }
        self.outcome = h.POINTS if table.mark == h.SCORE else h.THEN
        self.tests: dict[tuple[str, str], m.Condition | None] = {}
        records = list(table.records())
        self.chances = [record for record in records if h.CHANCE in record.cells]
        # A stack, with the first row on top.
        self.pending = [record for record in reversed(records) if h.CHANCE not in record.cells]

    def read(self) -> m.Decision | m.Score:
        title = _title(self.table)
        name, place = _name(title.name), title.name.place
        if not self.pending:
            raise title.name.error("This table has no rows.")
        if title.policy is None:
            return m.Score(name, tuple(map(self._line, self._rows(1))), place=place)
        policy = cast("m.Policy", title.policy.text.lower())
        if policy not in get_args(m.Policy):
            raise title.policy.error(f"The policies are {', '.join(get_args(m.Policy))}.")
        rules = tuple(self._rule(record, 1, policy == h.FIRST) for record in self._rows(1))
        return m.Decision(name, rules, policy, tuple(map(self._chance, self.chances)), title.seal, place=place)

    def _rows(self, level: int) -> Iterator[Record]:
        """The next rows of this level. Whoever takes one takes its block before asking for the next."""
        while self.pending and (found := self._level(self.pending[-1])) >= level:
            if found > level:
                raise self.pending[-1].need(h.LEVEL).error("The row above must have no outcome, and be one level less.")
            yield self.pending.pop()

    def _level(self, record: Record) -> int:
        text = record.text(h.LEVEL) or "1"
        if not re.fullmatch("[1-9][0-9]{0,2}", text) or int(text) > limits.MAX_BLOCK_DEPTH:
            raise record.need(h.LEVEL).error(f"A level is a whole number from 1 to {limits.MAX_BLOCK_DEPTH}.")
        return int(text)

    def _block(self, record: Record, level: int, first: bool) -> m.Block:
        rules = tuple(self._rule(inner, level + 1, first) for inner in self._rows(level + 1))
        if not rules:
            raise record.start.error("This row needs an outcome.")
        record.refuse((h.SUPPORT, h.CONFIDENCE, h.SEEN, h.REASON, h.CODE), "This goes in a row with an outcome.")
        return m.Block(rules, place=record.start.place)

    def _rule(self, record: Record, level: int, first: bool) -> m.Rule:
        when = self._when(record)
        # A row with nothing but an outcome may be a remark, so a default has to say that it is one.
        has_dash = any(record.text(heading) == ANY for heading in (*self.subjects, h.TEST, h.ALSO))
        is_default = record.text(h.ALSO).lower() == h.OTHERWISE or (first and has_dash)
        if when is None and not is_default:
            raise record.start.error(
                f'This row tests nothing. For a default, write {h.OTHERWISE} under "{h.ALSO}". '
                'For a remark, start the row with "#".'
            )
        then: m.Outcome | m.Computed | m.Block
        if any(heading in record.cells for heading in self.outputs):
            values = tuple(self._value(record.need(heading)) for heading in self.outputs)
            then = m.Outputs(tuple(self.outputs.values()), values, place=record.start.place)
        elif self.outcome in record.cells:
            value = self._value(record.cells[self.outcome])
            then = value.value if isinstance(value, m.Const) and not isinstance(value.value, datetime) else value
        else:
            then = self._block(record, level, first)
        name = _name(record.cells[h.RULE]) if h.RULE in record.cells else None
        written = {"reason": _reason(record), "place": record.start.place, "comments": record.comments}
        return m.Rule(when, then, name, **_measures(record), **written)  # type: ignore[arg-type]

    def _line(self, record: Record) -> m.Line:
        record.refuse((h.RULE, h.SUPPORT, h.CONFIDENCE, h.SEEN), f'This goes in a row below "{h.FIRST}".')
        place, points = record.start.place, record.need(h.POINTS)
        if points.text.lower() != h.FIRST:
            return m.Line(
                self._value(points), self._when(record), _reason(record), place=place, comments=record.comments
            )
        if self._when(record):
            raise points.error(f'A row of "{h.FIRST}" tests nothing. The rows below it do.')
        return m.Line(self._block(record, 1, first=True), place=place, comments=record.comments)

    def _chance(self, record: Record) -> m.Chance:
        cell = record.cells[h.CHANCE]
        record.refuse(record.cells.keys() - {h.CHANCE, h.NOTE}, "A chance has a row to itself.")
        decision = cells.one_statement(
            cell, f"decision d first {{ otherwise 0. {h.CHANCE} {cell.text} . }}", m.Decision
        )
        if len(decision.chances) != 1:
            raise cell.error("A cell holds one chance.")
        return replace(decision.chances[0], comments=record.comments)

    def _when(self, record: Record) -> m.Condition | None:
        tests = [self._test(record.cells[key], key, each) for key, each in self.subjects.items() if key in record.cells]
        if record.text(h.TEST) not in ("", ANY):
            subject = record.need(h.INPUT)
            tests.append(self._test(record.cells[h.TEST], subject.text, self._subject(subject, subject.text)))
        also = record.text(h.ALSO)
        if also.lower() == h.OTHERWISE and any(tests):
            raise record.need(h.ALSO).error(f'A row of "{h.OTHERWISE}" tests nothing.')
        if also.lower() not in ("", ANY, h.OTHERWISE):
            written = cells.condition_in(record.cells[h.ALSO])
            if not any(tests) and h.ORDER not in record.cells:
                return written
            tests.append(written)
        parts = conjuncts(all_of(tests))
        # The order in which the tests were written changes no outcome, so one that an edit has outdated is dropped.
        order = record.text(h.ORDER).split()
        if order and sorted(order) == sorted(str(number + 1) for number in range(len(parts))):
            return all_of(parts[int(number) - 1] for number in order)
        return all_of(parts)

    def _test(self, cell: Cell, heading: str, subject: m.Expr) -> m.Condition | None:
        if (heading, cell.text) not in self.tests:
            attribute = self.attributes.get(subject.name) if isinstance(subject, m.Name) else None
            percent = attribute.percent if attribute else None
            if attribute and attribute.decimal == ",":
                cells.refuse_thousands(cell)
            self.tests[heading, cell.text] = cells.test_in(cell, subject, self.names, percent)
        return self.tests[heading, cell.text]

    def _subject(self, cell: Cell, text: str) -> m.Expr:
        return m.Name(text, place=cell.place) if text in self.names else cells.expression_in(cell, text)

    def _value(self, cell: Cell) -> m.Expr:
        """An outcome or points: a constant, text without its quotes, or an expression."""
        if (value := cells.constant(cell, cell.text)) is not None:
            return m.Const(value, place=cell.place)
        words = (cell.text, *re.findall(r"\w+", cell.text))
        if cells.is_bare_text(cell.text) and self.names.isdisjoint(words):
            return m.Const(cell.text, place=cell.place)
        if re.fullmatch(r"\d+([-/]\d+)+", cell.text):
            raise cell.error("This may be a date, a range or a sum. Write a date as 2025-01-31, and text in quotes.")
        return self._subject(cell, cell.text)


def _reason(record: Record) -> m.Reason | None:
    if h.REASON not in record.cells and h.CODE not in record.cells:
        return None
    cell = record.need(h.REASON)
    return m.Reason(_words(cell), _words(record.cells[h.CODE]) if h.CODE in record.cells else None, place=cell.place)


def _measures(record: Record) -> dict[str, Any]:
    """The fields of a rule that give its support, confidence and counts."""
    measures = {}
    for heading in (h.SUPPORT, h.CONFIDENCE, h.SEEN):
        if cell := record.cells.get(heading):
            value = cells.constant(cell, cell.text) if cell.text.endswith("%") else cell.text
            text = f"({value})" if heading == h.SEEN else value
            decision = cells.one_statement(cell, f"decision d first {{ otherwise 0 {heading} {text} . }}", m.Decision)
            measures[heading] = getattr(decision.rules[0], heading)
    return measures
