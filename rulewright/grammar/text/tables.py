"""Lark's parser for the grammar. Building its tables takes a tenth of a second, so they are kept on disk.

They lie among Python's compiled modules, and so are written and trusted just as those are.
"""

from __future__ import annotations

import os
import zlib
from contextlib import suppress
from functools import cache
from importlib.util import cache_from_source
from pathlib import Path

import lark

from rulewright.grammar.text.transformer import Nodes

GRAMMAR = Path(__file__).with_name("rules.lark")


@cache
def lark_parser(start: str) -> lark.Lark:
    """The parser for one rule of the grammar, such as "start" or "condition"."""
    grammar = GRAMMAR.read_text(encoding="utf-8")
    edition = f"{start}-{lark.__version__}-{zlib.crc32(grammar.encode()):08x}"
    saved = Path(cache_from_source(GRAMMAR)).with_suffix(f".{edition}.tables")
    # A cache only saves time, so one that is absent or damaged must do no harm. A cut file can raise almost anything.
    with suppress(Exception), saved.open("rb") as file:
        return lark.Lark.load(file)
    parser = lark.Lark(grammar, parser="lalr", start=start, transformer=Nodes())
    with suppress(OSError):  # The package may be read-only.
        _save(parser, saved)
    return parser


def _save(parser: lark.Lark, path: Path) -> None:
    """Write the file whole or not at all, as other processes may be reading or writing it. Lark's `cache` does not."""
    path.parent.mkdir(parents=True, exist_ok=True)
    draft = path.with_suffix(f".{os.urandom(6).hex()}")
    try:
        with draft.open("wb") as file:
            parser.save(file)
        draft.replace(path)
    finally:
        draft.unlink(missing_ok=True)
