"""The words that mark the tables and columns of a workbook of rules, and how to tell such a file."""

from __future__ import annotations

import re
from pathlib import Path
from zipfile import BadZipFile, ZipFile
from zlib import error as ZlibError

from rulewright.interchange.sheets.archive import MAX_BYTES

DECISION, SCORE, ATTRIBUTES, STATEMENTS = MARKS = "[decision]", "[score]", "[attributes]", "[statements]"
# A line of a CSV file that starts a table. Empty columns may stand before it.
TITLE_LINE = re.compile(rf'^[,;\t|" ]*({"|".join(map(re.escape, MARKS))})[" ]*[,;\t|]', re.MULTILINE)

IF, THEN = "if ", "then"
RULE, LEVEL, INPUT, TEST, ALSO, POINTS = "rule", "level", "input", "test", "and also", "points"
SUPPORT, CONFIDENCE, SEEN, REASON, CODE, CHANCE = "support", "confidence", "seen", "reason", "code", "chance"
NAME, TYPE, OPTIONS, STATEMENT = "name", "type", "options", "statement"
NOTE, ORDER, SEAL = "note", "order", "seal"
OTHERWISE, FIRST = "otherwise", "first"

_HEAD_SEARCHED = 65_536  # Bytes at the start of a sheet or a CSV file.


def holds_marks(path: Path) -> bool:
    """Whether a workbook or a CSV file is laid out as exported rules are, and so is no table of facts."""
    try:
        if path.suffix.lower() == ".csv":
            with path.open("rb") as file:
                head = file.read(_HEAD_SEARCHED).decode("utf-8-sig", "replace")
            return bool(TITLE_LINE.search(head))
        with ZipFile(path) as archive:
            unread = MAX_BYTES  # A workbook of rules is no larger, so its marks lie within this much.
            for name in archive.namelist():
                shared = name.endswith("sharedStrings.xml")
                if shared or "worksheets/" in name:
                    with archive.open(name) as part:
                        text = part.read(unread if shared else min(unread, _HEAD_SEARCHED))
                    unread -= len(text)
                    if any(f">{mark}<".encode() in text for mark in MARKS):
                        return True
    except (OSError, BadZipFile, ZlibError, EOFError, RuntimeError, ValueError):
        pass  # The reader of tables says what is wrong with it.
    return False
