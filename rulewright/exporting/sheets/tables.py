"""A rulebook laid out as tables: one for each decision and score, one of attributes, and one of all else."""

from __future__ import annotations

import re
from collections.abc import Iterator
from dataclasses import replace
from typing import NamedTuple

from rulewright.errors import DataError, LimitError, RuleError
from rulewright.grammar import model as m
from rulewright.grammar.build import all_of
from rulewright.grammar.rulebook import Rulebook
from rulewright.grammar.text.printer import identifier, literal, print_statements, show
from rulewright.grammar.walk import conjuncts
from rulewright.interchange.feel.cells import ANY
from rulewright.interchange.sheets import headings as h
from rulewright.interchange.sheets.archive import MAX_CELLS
from rulewright.interchange.sheets.cells import exact_test
from rulewright.interchange.sheets.grid import Cell
from rulewright.interchange.sheets.reading import statements_of

MAX_CELL_TEXT = 32_767  # Excel's limit.
_LEADING = (h.RULE, h.LEVEL, h.INPUT, h.TEST)
_TRAILING = (h.SUPPORT, h.CONFIDENCE, h.SEEN, h.REASON, h.CODE, h.CHANCE, h.NOTE, h.ORDER)
_VALUES_PER_CELL = 100
_LISTED_VALUE = re.compile(r'(?:"(?:[^"\\]|\\.)*"|[^,"])+,?')
_PLAIN_WORDS = re.compile(r"[^\W\d]([^\n]*\S)?")

Fields = dict[str, str]  # The cells of a row, by their headings.


class Table(NamedTuple):
    name: str
    title: list[str]
    header: list[str]
    rows: list[list[str]]

    @property
    def lines(self) -> list[list[str]]:
        return [self.title, self.header, *self.rows]


def tables_of(rulebook: Rulebook) -> list[Table]:
    """Tables that read back as these very rules. A decision or a score that would not is kept as rule text."""
    tables = _tables(rulebook, as_text=set())
    back = _read_back(tables)
    if Rulebook(back) != rulebook:
        same = set(map(show, back))
        changed = {order for order, each in enumerate(rulebook.statements, 1) if show(each) not in same}
        tables = _tables(rulebook, as_text=changed)
        if Rulebook(_read_back(tables)) != rulebook:
            raise DataError("These rules would not read back the same from a spreadsheet. Export them as rule text.")
    if any(len(text) > MAX_CELL_TEXT for table in tables for row in table.rows for text in row):
        raise LimitError(f"A part of these rules is longer than a cell can be, {MAX_CELL_TEXT:,} characters.")
    if sum(len(table.lines) + 1 for table in tables) * max(len(table.header) for table in tables) > MAX_CELLS:
        raise LimitError(f"These rules take more than {MAX_CELLS:,} cells, which is the limit.")
    return tables


def _read_back(tables: list[Table]) -> tuple[m.Statement, ...]:
    sheets = [
        [[Cell(text, "", None, 1, column) for column, text in enumerate(row, 1)] for row in table.lines]
        for table in tables
    ]
    try:
        return statements_of(sheets)
    except RuleError:
        return ()


def _tables(rulebook: Rulebook, as_text: set[int]) -> list[Table]:
    tables: list[Table] = []
    attributes: list[list[str]] = []
    others: list[list[str]] = []
    for order, statement in enumerate(rulebook.statements, 1):
        if order in as_text or not isinstance(statement, m.Attribute | m.Decision | m.Score):
            text = print_statements([replace(statement, comments=None)]).strip()
            others.append([text, _note(statement), str(order)])
        elif isinstance(statement, m.Attribute):
            name, kind, options = _attribute(statement)
            first, *more = _in_pieces(kind)
            attributes.append([name, first, options, _note(statement), str(order)])
            attributes += [["", piece, "", "", ""] for piece in more]
        else:
            tables.append(_rule_table(statement, order))
    tables.append(Table("attributes", [h.ATTRIBUTES], [h.NAME, h.TYPE, h.OPTIONS, h.NOTE, h.ORDER], attributes))
    tables.append(Table("statements", [h.STATEMENTS], [h.STATEMENT, h.NOTE, h.ORDER], others))
    return tables


def _attribute(attribute: m.Attribute) -> list[str]:
    """Its name, its type and its options."""
    typed = m.Attribute(attribute.name, attribute.type, attribute.values, attribute.open, attribute.ordered)
    start, head = f"attribute {identifier(attribute.name)}: ", show(typed).removesuffix(".")
    options = show(attribute).removesuffix(".").removeprefix(head).strip()
    return [identifier(attribute.name), head.removeprefix(start), options]


def _in_pieces(kind: str) -> list[str]:
    """A type, with a long list of values cut at commas, so that it may go on in the rows below."""
    items = _LISTED_VALUE.findall(kind)
    return [
        "".join(items[start : start + _VALUES_PER_CELL]).strip() for start in range(0, len(items), _VALUES_PER_CELL)
    ]


def _rule_table(statement: m.Decision | m.Score, order: int) -> Table:
    if isinstance(statement, m.Score):
        title = [h.SCORE, identifier(statement.name)]
        rows = [row for line in statement.lines for row in _line_rows(line)]
        inputs: list[str] = []
        always = {h.INPUT, h.TEST, h.POINTS}
    else:
        title = [h.DECISION, identifier(statement.name), statement.policy]
        tested = (each for rule in _nested(statement.rules) for each in _split(rule.rule.when).tests)
        inputs = list(dict.fromkeys(h.IF + subject for subject in tested))
        rows = [_rule_row(each, h.THEN) | _tests_by_column(each.rule.when, inputs) for each in _nested(statement.rules)]
        for row, each in zip(rows, _nested(statement.rules)):
            if each.rule.when is None and (statement.policy != h.FIRST or not inputs):  # Dashes do not say it.
                row[h.ALSO] = h.OTHERWISE
        for chance in statement.chances:
            rows.append({h.CHANCE: show(chance).removeprefix(f"{h.CHANCE} ").removesuffix("."), h.NOTE: _note(chance)})
        always = {h.RULE}
    used = dict.fromkeys(heading for row in rows for heading, text in row.items() if text)
    if all(row.get(h.LEVEL, "1") == "1" for row in rows):
        used.pop(h.LEVEL, None)
    outputs = [heading for heading in used if heading.startswith(h.THEN)]
    headings = (*_LEADING, *inputs, h.ALSO, *outputs, h.POINTS, *_TRAILING)
    header = [heading for heading in headings if heading in used or heading in always]
    cells = [[row.get(heading, "") for heading in header] for row in rows]
    title.append(f"{h.ORDER} {order}")
    if isinstance(statement, m.Decision) and statement.seal is not None:
        title.append(f"{h.SEAL} {statement.seal}")
    return Table(statement.name, title, header, cells)


class _Nested(NamedTuple):
    rule: m.Rule
    level: int


def _nested(rules: m.Rules, level: int = 1) -> Iterator[_Nested]:
    for rule in rules:
        yield _Nested(rule, level)
        if isinstance(rule.then, m.Block):
            yield from _nested(rule.then.rules, level + 1)


def _rule_row(nested: _Nested, outcome_heading: str) -> Fields:
    """All of a rule but its condition."""
    rule = nested.rule
    row = {h.RULE: identifier(rule.name) if rule.name else "", h.LEVEL: str(nested.level), h.NOTE: _note(rule)}
    if isinstance(rule.then, m.Outputs):
        row |= {f"{h.THEN} {identifier(name)}": show(value) for name, value in zip(rule.then.names, rule.then.values)}
    elif not isinstance(rule.then, m.Block):
        row[outcome_heading] = show(rule.then) if isinstance(rule.then, m.Node) else literal(rule.then)
    row[h.SUPPORT] = "" if rule.support is None else str(rule.support)
    row[h.CONFIDENCE] = "" if rule.confidence is None else literal(rule.confidence)
    row[h.SEEN] = ", ".join(f"{literal(value)}: {count}" for value, count in rule.seen)
    return row | _reason(rule.reason)


def _line_rows(line: m.Line) -> Iterator[Fields]:
    row = {h.LEVEL: "1", h.NOTE: _note(line)}
    if isinstance(line.points, m.Block):
        yield row | {h.POINTS: h.FIRST}
        for each in _nested(line.points.rules, level=2):
            yield _rule_row(each, h.POINTS) | _first_test(each.rule.when, h.OTHERWISE)
    else:
        yield row | {h.POINTS: show(line.points)} | _first_test(line.when, "") | _reason(line.reason)


class _Test(NamedTuple):
    text: str
    positions: tuple[int, ...]  # Of the parts of the condition that the cell stands for.


class _Split(NamedTuple):
    parts: tuple[m.Condition, ...]
    tests: dict[str, _Test]  # By the text of their subjects.

    def rest(self, in_cells: list[_Test]) -> Fields:
        """The parts that are in none of these cells, and the order that all were written in."""
        taken = [position for test in in_cells for position in test.positions]
        left = [position for position in range(len(self.parts)) if position not in taken]
        shown = taken + left
        also = self.parts[left[0]] if len(left) == 1 else all_of(self.parts[position] for position in left)
        order = " ".join(str(shown.index(position) + 1) for position in range(len(shown)))
        return {h.ALSO: show(also) if also else "", h.ORDER: "" if shown == sorted(shown) else order}


def _split(when: m.Condition | None) -> _Split:
    """A cell for each subject of a condition: its first test, or the range that a second one closes."""
    parts = tuple(conjuncts(when))
    if when and all_of(parts) != when:  # Cells would lose the brackets in `(a and b) and c`.
        return _Split((when,), {})
    tests: dict[str, _Test] = {}
    for position, part in enumerate(parts):
        if not (spelt := exact_test(part)):
            continue
        subject = show(spelt.subject)
        if subject not in tests:
            tests[subject] = _Test(spelt.text, (position,))
        elif len(tests[subject].positions) == 1:
            (earlier,) = tests[subject].positions
            for low, high in ((earlier, position), (position, earlier)):
                if span := exact_test(m.And((parts[low], parts[high]))):
                    tests[subject] = _Test(span.text, (low, high))
    return _Split(parts, tests)


def _tests_by_column(when: m.Condition | None, inputs: list[str]) -> Fields:
    split = _split(when)
    tests = {heading: test for heading in inputs if (test := split.tests.get(heading.removeprefix(h.IF)))}
    cells = {heading: tests[heading].text if heading in tests else ANY for heading in inputs}
    return cells | split.rest(list(tests.values()))


def _first_test(when: m.Condition | None, for_none: str) -> Fields:
    """A condition as a scorecard shows it: the input, its test, and whatever else must hold."""
    if when is None:
        return {h.ALSO: for_none}
    split = _split(when)
    if not split.tests:
        return split.rest([])
    subject, test = next(iter(split.tests.items()))
    return {h.INPUT: subject, h.TEST: test.text} | split.rest([test])


def _reason(reason: m.Reason | None) -> Fields:
    if reason is None:
        return {}
    return {h.REASON: _words(reason.text), h.CODE: "" if reason.code is None else _words(reason.code)}


def _note(node: m.Node) -> str:
    if node.comments is None:
        return ""
    above, beside, below = node.comments
    text = " ".join(" ".join((*above, beside or "", *below)).split())
    return _words(text) if text else ""


def _words(text: str) -> str:
    """Free text, in quotes if a spreadsheet might change it."""
    is_plain = _PLAIN_WORDS.fullmatch(text) and text.isprintable() and text.lower() not in ("true", "false")
    return text if is_plain else literal(text)
