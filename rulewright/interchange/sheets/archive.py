"""A first pass over a workbook's XML, which refuses what is past a limit before openpyxl builds objects for it."""

from __future__ import annotations

from collections import defaultdict
from contextlib import suppress
from pathlib import Path
from xml.parsers import expat
from zipfile import ZipFile

from rulewright.errors import DataError, LimitError

MAX_BYTES = 100_000_000  # of a CSV file, or of a workbook once it is unzipped
MAX_CELLS = 1_000_000  # in all the sheets of a file
MAX_CELL_ELEMENTS = 5 * MAX_CELLS  # A cell takes up to four, and its row one.
MAX_OTHER_ELEMENTS = 500_000  # such as styles, for each of which openpyxl builds a large object
MAX_DEPTH = 256  # as for other XML
_CELL_ELEMENTS = frozenset({"row", "c", "v", "f", "is", "si", "t"})


def too_large(path: Path, what: str) -> LimitError:
    return LimitError(f"{path} holds more than {what}, which is the limit for decision tables.")


class Survey:
    """`merged` has the merged ranges, such as "A2:A5", of each part. openpyxl's streaming reader leaves them out."""

    def __init__(self, path: Path) -> None:
        self.merged: dict[str, list[str]] = defaultdict(list)
        self._path = path
        self._cell_elements = self._other_elements = self._cells = self._depth = 0
        with ZipFile(path) as archive:
            if sum(part.file_size for part in archive.infolist()) > MAX_BYTES:
                raise too_large(path, f"{MAX_BYTES:,} bytes once unzipped")
            for part in archive.infolist():
                self._part, self._depth = part.filename, 0
                parser = expat.ParserCreate(namespace_separator="}")
                parser.StartDoctypeDeclHandler = self._refuse_doctype
                parser.StartElementHandler = self._start
                parser.EndElementHandler = self._end
                # A picture is no XML, and openpyxl reports any damaged part that it needs.
                with suppress(expat.ExpatError):
                    parser.Parse(archive.read(part), True)

    def _refuse_doctype(self, *_: object) -> None:
        raise DataError(f"{self._path} has a DOCTYPE in {self._part}, which no spreadsheet program writes.")

    def _start(self, name: str, attributes: dict[str, str]) -> None:
        name = name.rpartition("}")[2]
        self._depth += 1
        if name in _CELL_ELEMENTS:
            self._cell_elements += 1
        else:
            self._other_elements += 1
        if name == "c":
            self._cells += 1
        elif name == "mergeCell":
            self.merged[self._part].append(attributes["ref"])
        if self._cells > MAX_CELLS or self._cell_elements > MAX_CELL_ELEMENTS:
            raise too_large(self._path, f"{MAX_CELLS:,} cells")
        if self._other_elements > MAX_OTHER_ELEMENTS:
            raise too_large(self._path, f"{MAX_OTHER_ELEMENTS:,} XML elements beside its cells, such as styles")
        if self._depth > MAX_DEPTH:
            raise too_large(self._path, f"{MAX_DEPTH} levels of XML")

    def _end(self, _: str) -> None:
        self._depth -= 1
