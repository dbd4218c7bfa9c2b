"""A table in a file into a relation."""

from __future__ import annotations

import re
from itertools import compress, islice
from pathlib import Path
from typing import Any

from rulewright.errors import DataError
from rulewright.grammar import model as m
from rulewright.kb.loading import intake
from rulewright.kb.loading.sources import Loaded, remember
from rulewright.kb.sqlite.contents import Contents
from rulewright.records.options import ReadOptions
from rulewright.records.read import read_table, typed_frame, without_infinities
from rulewright.spelling import Setting

_ROWS_SEARCHED = 100
# A cell of a decision table: < 18, [1..5], not("a") or "a", "b".
_TEST_CELL = re.compile(r'\s*([<>≤≥]=?\s*-?\d|[\[(]-?[\d.]{1,30}\s*\.\.|not\(|"[^"]*",\s*")')


def load_table(contents: Contents, path: Path, relation: str, replace: bool, options: ReadOptions | None) -> Loaded:
    """Make each row a fact. A relation that is stored says how its cells read, and a new one is declared from them."""
    table = contents.changeable(relation)
    source = remember(contents.db, path, f"#{options.sheet}" if options and options.sheet else "", relation)
    table = contents.clear(table, source.outdated_facts(replace))
    frame = without_infinities(read_table(path, expect=table.relation.columns if table else (), options=options))
    try:
        if table is None:
            frame = typed_frame(frame, options)
        elif table.kind == "inserted":
            _check_nothing_lost(table.relation, path, options)
        columns = intake.gather(frame, None)
        table = table or contents.create(intake.declare(relation, columns))
        added, notes = contents.insert(table, columns, source.id, options)
    except DataError as error:
        raise DataError(f"{path}: {error}") from None
    if source.copy_of and not replace:
        notes.append(f"It is a copy of {source.copy_of}, which is loaded already, so its facts are stored only once.")
    rules_notes = _rules_notes(path, columns)
    notes = [*frame.attrs.get("notes", ()), *notes, *rules_notes]
    return Loaded(facts={relation: added}, notes=notes, looks_like_rules=bool(rules_notes))


def _check_nothing_lost(relation: m.Relation, path: Path, options: ReadOptions | None) -> None:
    """Look at a file's numbers and dates as they are spelt, where only earlier facts say that they are such."""
    as_text = [m.Attribute(each.name, "text", optional=True) for each in relation.columns]
    lossy = [each.type in intake.LOSSY for each in relation.columns]
    if any(lossy):
        spelt = intake.gather(read_table(path, expect=as_text, options=options), None)
        cells, _ = intake.align(relation, spelt, spare=True)
        for attribute, column in compress(zip(relation.columns, cells), lossy):
            intake.check_nothing_lost(relation.name, attribute, column)


def _rules_notes(path: Path, columns: dict[str, Any]) -> list[str]:
    """A note if a table's first cells hold tests such as `< 18`, since it was then probably meant as rules."""
    for name, cells in columns.items():
        for cell in islice(cells, _ROWS_SEARCHED):
            if isinstance(cell, str) and _TEST_CELL.match(cell):
                return [
                    f"{path.name} was loaded as facts, but {cell!r} under {name!r} looks like a rule's test. "
                    f"If it is a decision table, name its output columns with {Setting('outputs')}."
                ]
    return []
