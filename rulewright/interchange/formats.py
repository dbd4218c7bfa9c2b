"""Which files hold rules in another program's format, and reading one. Each reader is imported when it is needed."""

from __future__ import annotations

from importlib import import_module
from pathlib import Path

from rulewright.grammar.rulebook import Rulebook

# For each ending, the module whose `read(path)` gives the checked rules.
READERS: dict[str, str] = {
    ".dmn": "dmn.reading",
    ".pmml": "pmml.reading",
    ".xlsx": "sheets.reading",
    ".csv": "sheets.reading",
}


def is_foreign(path: Path) -> bool:
    """Whether this file holds rules in a format other than rule text. A spreadsheet may hold facts instead."""
    if path.suffix.lower() in (".xlsx", ".csv"):
        from rulewright.interchange.sheets.headings import holds_marks

        return path.is_file() and holds_marks(path)
    return path.suffix.lower() in READERS


def read_foreign(path: Path) -> Rulebook:
    """The checked rules of a file for which `is_foreign` holds."""
    return import_module(f"rulewright.interchange.{READERS[path.suffix.lower()]}").read(path)
