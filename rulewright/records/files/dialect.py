"""A text file's encoding and separator. A library finds each in one call, and we only choose the sample it sees."""

from __future__ import annotations

import codecs
import io
import re
from collections.abc import Collection, Sequence
from pathlib import Path

import pyarrow as pa

from rulewright.errors import DataError
from rulewright.records.notation import fold_name
from rulewright.records.options import ReadOptions
from rulewright.spelling import Setting

_SAMPLE = 1 << 16
_SEPARATOR_SAMPLE = 1 << 13  # CleverCSV takes quadratic time on a long cell.
# With more to choose from, a few accents are more often taken for another code page's letters.
# cp932 and GB18030 are Shift-JIS and GBK, with what Windows adds to them.
_ENCODINGS = ["utf-8", "utf-8-sig", "utf-16", "utf-32", "cp1252", "cp1250", "cp1251", "cp932", "gb18030"]
_SEPARATORS = [",", ";", "\t", "|"]
_NO_SEPARATOR = "\x1f"  # For a single column.
# Without its number, such a sign passes for the letter that has its byte in Windows-1250.
# So a word that only Windows-1252 spells stands in for it.
_SIGNS = {sign.encode("cp1252") for sign in "£¥¼½¾²³"}
_WESTERN_WORD = "não".encode("cp1252")


def find_encoding(path: Path) -> str:
    """The file's encoding, judged from its first stretch that is not ASCII, however far down that is."""
    with io.BufferedReader(pa.input_stream(path)) as file:
        blocks = iter(lambda: file.read(_SAMPLE), b"")
        stretch = next((block + file.readline(_SAMPLE) for block in blocks if not block.isascii()), None)
    if stretch is None:
        return "utf-8"
    import chardet

    found = chardet.detect(_words(stretch), include_encodings=_ENCODINGS, no_match_encoding=None)["encoding"]
    if found is None:
        raise DataError(f"it does not show its encoding. If it is text, use {Setting('encoding')} to name it.")
    return found.lower().removesuffix("-sig")


def _words(stretch: bytes) -> bytes:
    """Each word of a table once. chardet's models are of prose, and digits and repeated cells drown what they know."""
    if b"\0" in stretch:  # UTF-16 and UTF-32 cannot be cut between bytes.
        return stretch[:_SAMPLE]
    words = dict.fromkeys(re.split(rb'[,;\t\r\n"0-9]+', stretch))
    return b" ".join(_WESTERN_WORD if word.strip(b" -(") in _SIGNS else word for word in words) + b"\n"


def encoding_notes(encoding: str, options: ReadOptions) -> list[str]:
    """A note that names an encoding which was found, and is not UTF-8."""
    if options.encoding or codecs.lookup(encoding).name == "utf-8":
        return []
    name = {"cp932": "Shift-JIS (cp932)", "gb18030": "GBK (gb18030)"}.get(encoding, encoding.upper())
    name = name.replace("WINDOWS", "Windows")
    return [f"Read the file as {name}. If its letters look wrong, name its encoding with {Setting('encoding')}."]


def open_text(path: Path, encoding: str) -> io.TextIOWrapper:
    return io.TextIOWrapper(pa.input_stream(path), "utf-8-sig" if encoding == "utf-8" else encoding, newline="")


def find_separator(lines: Sequence[str], expect: Collection[str]) -> str:
    """The character between cells, judged from a file's first lines."""
    from clevercsv import Detector

    dialect = Detector().detect(_unlike_lines(lines, expect), delimiters=_SEPARATORS)
    if dialect is None:
        raise DataError(f"it does not show what separates its cells. Use {Setting('separator')} to name it.")
    return dialect.delimiter or _NO_SEPARATOR


def _unlike_lines(lines: Sequence[str], expect: Collection[str]) -> str:
    """One line of each shape, from the first that mentions a wanted column.

    So the header, which holds no lists, counts as much as any number of records that do.
    """
    wanted = list(map(fold_name, expect))
    start = next((at for at, line in enumerate(map(fold_name, lines)) if any(name in line for name in wanted)), 0)
    by_shape: dict[str, str] = {}
    # A line break inside quotes does not end a line.
    for line in re.findall(r'(?:"[^"]*"|[^\r\n])+', "".join(lines[start:])[:_SAMPLE]):
        if line.strip():
            by_shape.setdefault(re.sub(r'"[^"]*"|[^,;\t|]', "", line), line + "\n")
    return "".join(by_shape.values())[:_SEPARATOR_SAMPLE].replace("\0", "")
