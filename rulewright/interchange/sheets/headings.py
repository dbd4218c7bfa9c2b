"""The words that mark the tables and columns of a workbook of rules, and how to tell such a file."""

from __future__ import annotations

import re
from pathlib import Path
from zipfile import BadZipFile, ZipFile
from zlib import error as ZlibError

DECISION, SCORE, ATTRIBUTES, STATEMENTS = MARKS = "[decision]", "[score]", "[attributes]", "[statements]"
MARK_PATTERN = "|".join(map(re.escape, MARKS))

IF, THEN = "if ", "then"
RULE, LEVEL, INPUT, TEST, ALSO, POINTS = "rule", "level", "input", "test", "and also", "points"
SUPPORT, CONFIDENCE, SEEN, REASON, CODE, CHANCE = "support", "confidence", "seen", "reason", "code", "chance"
NAME, TYPE, OPTIONS, STATEMENT = "name", "type", "options", "statement"
NOTE, ORDER = "note", "order"
OTHERWISE, FIRST = "otherwise", "first"

_TEXTS_SEARCHED = 100_000_000  # Bytes of a workbook's shared texts, which is all of those in a workbook of rules.
_HEAD_SEARCHED = 65_536  # Bytes at the start of a sheet or a CSV file.


def holds_marks(path: Path) -> bool:
    """Whether a workbook or a CSV file is laid out as exported rules are, and so is no table of facts."""
    try:
        if path.suffix.lower() == ".csv":
            with path.open("rb") as file:
                head = file.read(_HEAD_SEARCHED).decode("utf-8-sig", "replace")
            return bool(re.search(rf'^"?({MARK_PATTERN})"?[,;\t]', head, re.MULTILINE))
        with ZipFile(path) as archive:
            for name in archive.namelist():
                shared = name.endswith("sharedStrings.xml")
                if shared or "worksheets/" in name:
                    with archive.open(name) as part:
                        text = part.read(_TEXTS_SEARCHED if shared else _HEAD_SEARCHED)
                    if any(f">{mark}<".encode() in text for mark in MARKS):
                        return True
    except (OSError, BadZipFile, ZlibError, EOFError, RuntimeError):
        pass  # The reader of tables says what is wrong with it.
    return False
