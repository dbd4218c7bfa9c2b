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
# Another encoding is a rival of chardet's best if it is at least this likely beside it. chardet takes all to be equally
# common, but most tables that are not UTF-8 are Windows-1252, so that one needs less.
_RIVAL_SHARE, _WESTERN_RIVAL_SHARE = 0.8, 0.5
_WESTERN = "windows-1252"


def find_encoding(path: Path) -> str:
    """The file's encoding, judged from its first stretch that is not ASCII, however far down that is."""
    with io.BufferedReader(pa.input_stream(path)) as file:
        blocks = iter(lambda: file.read(_SAMPLE), b"")
        stretch = next((block + file.readline(_SAMPLE) for block in blocks if not block.isascii()), None)
    if stretch is None:
        return "utf-8"
    import chardet

    sample = _distinct_words(stretch)
    found = chardet.detect_all(sample, ignore_threshold=True, include_encodings=_ENCODINGS, no_match_encoding=None)
    confidences = {each["encoding"].lower(): each["confidence"] for each in found if each["encoding"]}
    if not confidences:
        raise DataError(f"it does not show its encoding. If it is text, use {Setting('encoding')} to name it.")
    best, *others = confidences
    rivals = [
        other
        for other in others
        if confidences[other] >= confidences[best] * (_WESTERN_RIVAL_SHARE if other == _WESTERN else _RIVAL_SHARE)
    ]
    for rival in rivals:
        _refuse_if_read_differently(sample, best, rival)
    return _WESTERN if _WESTERN in rivals else best.removesuffix("-sig")


def _distinct_words(stretch: bytes) -> bytes:
    """Each word of a table once. chardet's models are of prose, and digits and repeated cells drown what they know."""
    if b"\0" in stretch:  # UTF-16 and UTF-32 cannot be cut between bytes.
        return stretch[:_SAMPLE]
    return b" ".join(dict.fromkeys(re.split(rb'[,;\t\r\n"0-9]+', stretch))) + b"\n"


def _refuse_if_read_differently(sample: bytes, first: str, second: str) -> None:
    for word in sample.split():
        one, other = word.decode(first, "replace")[:40], word.decode(second, "replace")[:40]
        # Windows-1250 has "Ł" for the byte of "£", but nobody would read an amount or a header's unit that way.
        is_pound_sign = "£" in (one.strip("-+()[]"), other.strip("-+()[]"))
        if one != other and not is_pound_sign:
            raise DataError(
                f'its encoding is ambiguous. Give {Setting("encoding", first)} if it says "{one}", '
                f'or {Setting("encoding", second)} if it says "{other}".'
            )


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
