"""How every command speaks: results on standard output, messages and progress on standard error."""

from __future__ import annotations

import json
import logging
import re
import sys
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from typing import Any

import click

from rulewright.json_data import json_data

json_option = click.option("--json", "as_json", is_flag=True, help="Print the result as JSON.")
overwrite_option = click.option(
    "--overwrite", is_flag=True, help="Replace an existing output file, even one that you may have edited."
)

_SAID = "rulewright.said"  # The key of what a command has said, in click's context.
_CONTROL = re.compile("[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069\ud800-\udfff]")


def harmless(text: str) -> str:
    """The text with terminal control characters spelt out, so that users' values cannot steer a terminal."""
    return _CONTROL.sub(lambda found: f"\\u{ord(found[0]):04x}", text)


def out(text: object) -> None:
    click.echo(harmless(str(text)).rstrip("\n"))


def out_document(text: str) -> None:
    """Print a file's text: byte for byte into a pipe, and made harmless for a terminal."""
    sys.stdout.flush()
    stream = sys.stdout.buffer
    stream.write((harmless(text.replace("\r\n", "\n")) if stream.isatty() else text).encode())
    stream.flush()


def say(text: object) -> None:
    if context := click.get_current_context(silent=True):
        context.meta.get(_SAID, []).append(str(text))
    click.echo(harmless(str(text)), err=True)


def error_message(error: BaseException) -> str:
    """The words for one of our errors, or for one of the system's."""
    if isinstance(error, OSError):
        return f"{error.filename}: {error.strerror}." if error.filename else f"{error}."
    return "There is not enough memory for that." if isinstance(error, MemoryError) else str(error)


class _Gatherer(logging.Handler):
    def __init__(self) -> None:
        super().__init__()
        self.notes: dict[str, None] = {}

    def emit(self, record: logging.LogRecord) -> None:
        self.notes[record.getMessage()] = None


@contextmanager
def reading_notes() -> Iterator[None]:
    """At the end of the block, say each note on reading a file that the command has not said itself."""
    said: list[str] = []
    click.get_current_context().meta[_SAID] = said
    log, gatherer = logging.getLogger("rulewright.records"), _Gatherer()
    log.setLevel(logging.INFO)
    log.addHandler(gatherer)
    try:
        yield
    finally:
        log.removeHandler(gatherer)
        for note in gatherer.notes:
            if not any(note in text for text in said):
                say(note)


def out_json(data: object) -> None:
    click.echo(json.dumps(json_data(data), indent=2))


def out_table(
    header: Sequence[object], rows: Iterable[Sequence[object]], digits: int | None = None, lead: str = ""
) -> None:
    """Aligned columns for people, with floats to so many significant digits, or else in full, each after `lead`."""

    def cell(value: object) -> str:
        if isinstance(value := json_data(value), float) and digits:
            return f"{value:.0f}" if abs(value) >= 10**digits else f"{value:.{digits}g}"
        return "" if value is None else harmless(str(value)).replace("\n", "\\n").replace("\t", "\\t")

    lines = [[cell(value) for value in row] for row in (header, *rows)]
    widths = [max(map(_width, column)) for column in zip(*lines)]
    lines.insert(1, ["-" * width for width in widths])
    # rich's own Table takes dozens of times as long for each row, and a query can have a million answers.
    click.echo("\n".join(lead + "  ".join(map(_padded, line, widths)).rstrip() for line in lines))


def _width(text: str) -> int:
    """The columns that the text takes on a terminal, where a Chinese character has two and an accent none."""
    if text.isascii():
        return len(text)
    from rich.cells import cell_len

    return cell_len(text)


def _padded(text: str, width: int) -> str:
    return text + " " * (width - _width(text))


def out_frame(frame: Any, as_json: bool, digits: int | None = 3) -> None:
    """A DataFrame, as a table for people or as a JSON list of its rows."""
    rows = list(frame.astype(object).itertuples(index=False, name=None))
    if as_json:
        out_json([dict(zip(frame.columns, row)) for row in rows])
    else:
        out_table(list(frame.columns), rows, digits)


@contextmanager
def progress(first: str) -> Iterator[Callable[[str], None]]:
    """A function that says what is going on: as a spinner on a terminal, and elsewhere as a line now and then."""
    if sys.stderr.isatty():
        from rich.console import Console
        from rich.text import Text

        with Console(stderr=True).status(Text(harmless(first))) as status:
            yield lambda text: status.update(Text(harmless(text)))
        return
    from time import monotonic

    last = monotonic()

    def update(text: str) -> None:
        nonlocal last
        if monotonic() - last > 3:
            last = monotonic()
            say(text)

    yield update
