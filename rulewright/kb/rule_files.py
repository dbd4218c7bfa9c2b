"""Files of rules, as against knowledge bases. Reading one loads none of the store, so that it starts quickly."""

from __future__ import annotations

import codecs
from pathlib import Path

from rulewright.errors import DataError
from rulewright.grammar.checking.limits import MAX_TEXT
from rulewright.grammar.rulebook import Rulebook
from rulewright.grammar.text.parser import parse
from rulewright.interchange.formats import is_foreign, read_foreign
from rulewright.kb.sqlite.connection import is_sqlite
from rulewright.records.whole import read_whole


def holds_rules(path: Path) -> bool:
    """Whether to read this file as rules, and not as a knowledge base. A pipe can only be rule text."""
    if path.is_file():
        return (path.suffix.lower() in (".rules", ".txt", ".xlsx", ".csv") or is_foreign(path)) and not is_sqlite(path)
    return path.exists() and not path.is_dir()


def read_rules(path: Path, known: Rulebook | None = None) -> Rulebook:
    """The checked rules in a file of rule text, or of another program's format."""
    if is_foreign(path) or path.suffix.lower() in (".xlsx", ".csv"):  # Its reader says what to do with a plain table.
        return read_foreign(path)
    return parse(rule_text(path), file=str(path), known=known)


def rule_text(path: Path) -> str:
    """The text of a rules file, which is in UTF-8 or UTF-16."""
    data = read_whole(path, MAX_TEXT, "longer than the limit for rules")
    try:
        return data.decode("utf-16" if data[:2] in (codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE) else "utf-8")
    except UnicodeDecodeError:
        raise DataError(f"{path} is not text in UTF-8 or UTF-16. Save it as UTF-8.") from None
