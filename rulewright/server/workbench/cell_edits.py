"""One edit in a grid, made to the rules. Whatever the edit does not touch stays as it was written."""

from __future__ import annotations

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import count
from typing import Any

from rulewright.errors import DataError
from rulewright.grammar import model as m
from rulewright.grammar.build import all_of
from rulewright.grammar.checking.statements import scope_of
from rulewright.grammar.rulebook import Rulebook
from rulewright.grammar.stale_counts import is_stale, sealed
from rulewright.grammar.text.parser import parse_condition, read
from rulewright.grammar.text.printer import literal, print_statements
from rulewright.grammar.values import spelt
from rulewright.grammar.walk import conjuncts
from rulewright.interchange.feel.cells import CellReader
from rulewright.interchange.feel.syntax import FeelError
from rulewright.server.workbench.grids import Domains, Part, body, cells_of, parts, top_level, with_body

NO_TEST = ("", "-")
_TEXT = re.compile(r'"(?:\\.|[^"\\])*"')
_THOUSANDS = re.compile(r"[0-9],[0-9]")


@dataclass(frozen=True)
class CellEdit:
    statement: str
    """A decision or a score, or nothing where `row` counts the rulebook's statements."""
    row: int
    field: str
    """What the cell holds, or a thing to do to the row."""
    column: str = ""
    text: str = ""
    shown_columns: tuple[str, ...] = ()
    """The tests of any other subject stand in the cell of other tests."""


def edited(rulebook: Rulebook, edit: CellEdit) -> Rulebook:
    """The rules after the edit. They are not yet checked."""
    if not edit.statement:
        return _with_statement(rulebook, edit)
    old = (rulebook.decisions | rulebook.scores).get(edit.statement)
    if old is None or edit.row >= len(list(parts(top_level(old)))):
        raise DataError("These rules have no such row. Reload the page.")
    domains = scope_of(rulebook).domains
    block = _rewritten(top_level(old), count(), edit, domains)
    new = replace(old, rules=block) if isinstance(old, m.Decision) else replace(old, lines=block)
    changed = Rulebook(tuple(new if each is old else each for each in rulebook.statements))
    # A rule's counts hold whatever outcome it gives.
    keeps_seal = isinstance(old, m.Decision) and edit.field == "outcome" and old.seal is not None
    return sealed(changed, old.name) if keeps_seal and not is_stale(rulebook, old.name) else changed


def _with_statement(rulebook: Rulebook, edit: CellEdit) -> Rulebook:
    if edit.row >= len(rulebook.statements):
        raise DataError("These rules have no such statement. Reload the page.")
    old = rulebook.statements[edit.row]
    if edit.field == "flexible" and isinstance(old, m.Attribute):
        if not old.flexible:
            return rulebook.declare(old.name, flexible=True)
        fixed: dict[str, Any] = dict.fromkeys(("cost", "per", "costs", "direction", "floor", "ceiling"))
        return rulebook.declare(old.name, flexible=False, **fixed)
    prefixes = {each.name: each.iri for each in rulebook.of(m.Prefix)}
    new: list[Any] = read(edit.text, prefixes=prefixes)
    if new and old.comments:
        new[0] = replace(new[0], comments=new[0].comments or old.comments)
    return Rulebook((*rulebook.statements[: edit.row], *new, *rulebook.statements[edit.row + 1 :]))


def _rewritten(block: Sequence[Part], numbers: Iterator[int], edit: CellEdit, domains: Domains) -> Any:
    """The block with the edit made, in it or in a block within it. `numbers` counts rows in the order of `parts`."""
    rewritten, place = [], None
    for at, part in enumerate(block):
        if next(numbers) == edit.row:
            place = at
        inner = body(part)
        if isinstance(inner, m.Block):
            part = with_body(part, replace(inner, rules=_rewritten(inner.rules, numbers, edit, domains)))
        rewritten.append(part)
    return tuple(rewritten if place is None else _changed(rewritten, place, edit, domains))


def _changed(siblings: list[Part], at: int, edit: CellEdit, domains: Domains) -> list[Part]:
    before, part, after = siblings[:at], siblings[at], siblings[at + 1 :]
    match edit.field:
        case "remove":
            return [*before, *after]
        case "up":
            return [*before[:-1], part, *before[-1:], *after]
        case "down":
            return [*before, *after[:1], part, *after[1:]]
        case "add":
            return [*before, _new_like(part, before, domains), part, *after]
    return [*before, _with_cell(part, edit, domains), *after]


def _new_like(part: Part, before: list[Part], domains: Domains) -> Part:
    """A copy to start from, without the names and the counts that were the original's own."""
    if isinstance(part, m.Line):
        return m.Line(m.Const(0), part.when)
    # Only the last rule may be `otherwise`, so its copy borrows a test.
    when = part.when or (before[-1].when if before else m.Missing(m.Name(next(iter(domains)))))
    end = next(each for each in parts([part]) if not isinstance(body(each), m.Block))
    assert isinstance(end, m.Rule)
    return m.Rule(when, end.then, confidence=None if end.seen else end.confidence)


def _with_cell(part: Part, edit: CellEdit, domains: Domains) -> Part:
    text = edit.text.strip()
    match edit.field:
        case "test":
            return replace(part, when=_with_test(part.when, edit.column, text, domains))
        case "other":
            cells = cells_of(part.when, domains)
            shown = [test for heading in edit.shown_columns if heading in cells for test in cells[heading].tests]
            kept = [test for test in conjuncts(part.when) if test in shown]
            return replace(part, when=all_of([*kept, None if text in NO_TEST else parse_condition(text)]))
        case "reason":
            return replace(part, reason=m.Reason(text, part.reason.code if part.reason else None) if text else None)
        case "name" if isinstance(part, m.Rule):
            return replace(part, name=text or None)
        case "confidence" if isinstance(part, m.Rule):
            return replace(part, confidence=_share(text))
        case "outcome" if isinstance(part, m.Line):
            return replace(part, points=_written(f"score s {{ {text.removeprefix('+')}\n. }}", m.Line(m.GAP)))
        case "outcome" if isinstance(part, m.Rule):
            return _with_outcome(part, text.removeprefix("+"), domains.get(edit.statement), domains)
    raise DataError(f'A row has no cell "{edit.field:.40}".')


def _with_test(when: m.Condition | None, heading: str, text: str, domains: Domains) -> m.Condition | None:
    match parse_condition(f"{heading} is missing"):
        case m.Missing(subject):
            domain = domains.get(subject.name) if isinstance(subject, m.Name) else None
        case _:
            raise DataError(f'There is no column "{heading:.60}".')
    text = _quoted(text, domain, domains)
    if _THOUSANDS.search(_TEXT.sub("", text)):  # A cell would read `< 1,000` as "below 1, or equal to 0".
        raise DataError(
            "Write numbers plainly, as in 1000 and 0.5. Between the values of a list, put a comma and a space."
        )
    try:
        new = CellReader(domains).condition(text, subject)
    except FeelError as error:
        examples = '< 18, [20..30), "rent", "free", not("own"), null, or - for anything'
        why = str(error) if str(error).endswith((".", "?")) else f"{error}."
        raise DataError(f"This cell cannot be read: {why} Write {examples}.") from None
    cell = cells_of(when, domains).get(heading)
    old, tests = cell.tests if cell else (), list(conjuncts(when))
    place = tests.index(old[0]) if old else len(tests)
    return all_of([*tests[:place], new, *(test for test in tests[place:] if test not in old)])


def _quoted(text: str, domain: m.Attribute | None, domains: Domains) -> str:
    """Values of the domain need no quotes, unless they could be taken for something else."""
    known = {value for value in domain.values if isinstance(value, str)} if domain else set()
    known -= {*domains, *NO_TEST, "null"}
    words = [text] if text in known else [word.strip() for word in text.split(",")]
    return ", ".join(map(literal, words)) if known.issuperset(words) else text


def _with_outcome(rule: m.Rule, text: str, domain: m.Attribute | None, domains: Domains) -> m.Rule:
    source = f"decision d first {{ otherwise {_quoted(text, domain, domains)}\n. }}"
    outcome = _written(source, m.Rule(None, m.GAP))
    if spelt(outcome) == spelt(rule.then) or not rule.seen:
        return replace(rule, then=outcome)
    # What was stated was of the old outcome. The counts still hold, and give the new one's.
    return replace(rule, then=outcome, support=None, confidence=None)


def _written(source: str, bare: Part) -> Any:
    """The outcome or the points of the one row in this text, which must have nothing else.

    A cell's text is parsed within a statement that is made up around it. `bare` is that row, but for what it gives.
    """
    statements: list[Any] = read(source)
    (part, *more) = top_level(statements[0])
    emptied = with_body(part, m.GAP)
    if more or statements[1:] or emptied != bare or isinstance(body(part), m.Block):
        raise DataError("This cell takes one value or formula. For more, edit the text.")
    if print_statements(statements) != print_statements(statements, comments=False):
        raise DataError('A cell takes no comment. Text with a "#" goes in double quotes.')
    return body(part)


def _share(text: str) -> float | None:
    if not text:
        return None
    if not re.fullmatch(r"[0-9]+(\.[0-9]+)? ?%?", text):
        raise DataError("Write a confidence as 0.85 or as 85%.")
    return float(text.rstrip(" %") + ("e-2" if text.endswith("%") else ""))
