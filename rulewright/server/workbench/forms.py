"""What a page sends: fields, and perhaps one table."""

from __future__ import annotations

import os
import re
import shutil
import tempfile
from collections.abc import AsyncIterator, Mapping
from contextlib import asynccontextmanager
from dataclasses import dataclass
from pathlib import Path

import anyio
from starlette.datastructures import UploadFile
from starlette.requests import Request

from rulewright.errors import DataError, Error, LimitError
from rulewright.records.options import ReadOptions
from rulewright.server.service import service_of

MOST_FIELDS = 20_000  # A form has one for each attribute or column.
READING_FIELDS = ("sheet", "separator", "encoding", "decimal", "dates", "percent")
_LONGEST_NAME = 60  # characters, so that a file's name fits in 255 bytes


@dataclass(frozen=True)
class Form:
    fields: dict[str, str]
    table: Path | None
    folder: Path
    """Its owner's alone, and gone when the request ends."""

    def text(self, name: str) -> str:
        return self.fields.get(name, "")

    def under(self, prefix: str) -> dict[str, str]:
        """The fields such as `value:income`, by what follows the prefix."""
        return {name.removeprefix(prefix): text for name, text in self.fields.items() if name.startswith(prefix)}

    def chosen_table(self) -> Path:
        if self.table is None:
            raise DataError("Choose a file first.")
        return self.table

    @property
    def options(self) -> ReadOptions:
        return ReadOptions(**{name: self.text(name) or None for name in READING_FIELDS})  # type: ignore[arg-type]


def whole_number(fields: Mapping[str, str], name: str) -> int:
    """A field's number, or 0 if it is empty."""
    text = fields.get(name, "").strip()
    if text and not re.fullmatch("[0-9]{1,9}", text):
        raise DataError(f'Give a whole number for {name.replace("_", " ")}, not "{text:.40}".')
    return int(text or 0)


@asynccontextmanager
async def read_form(request: Request) -> AsyncIterator[Form]:
    """The form of a request. Errors raised in the block name its table as the user did, and no path of the server."""
    most = service_of(request).settings.limits.body_bytes
    with tempfile.TemporaryDirectory(prefix="rulewright-") as folder:
        async with request.form(max_files=1, max_fields=MOST_FIELDS, max_part_size=most) as form:
            # A browser sends each line break as CRLF.
            fields = {name: text.replace("\r\n", "\n") for name, text in form.items() if isinstance(text, str)}
            if sum(map(len, fields.values())) > most:  # A form with a file may be larger, but only for the file.
                raise LimitError(f"The form's fields are larger than the limit of {most:,} bytes.")
            upload, table = form.get("table"), None
            if isinstance(upload, UploadFile) and upload.filename:
                table = await anyio.to_thread.run_sync(_keep, upload, Path(folder))
        try:
            yield Form(fields, table, Path(folder))
        except Error as error:
            error.args = tuple(without_folder(arg, folder) if isinstance(arg, str) else arg for arg in error.args)
            raise


def without_folder(message: str, folder: Path | str) -> str:
    return message.replace(f"{folder}{os.sep}", "")


def _keep(upload: UploadFile, folder: Path) -> Path:
    """The name's ending tells the format. Nothing in it can lead out of the folder."""
    name = re.sub(r"[^\w. -]", "_", upload.filename or "")[-_LONGEST_NAME:].lstrip(". ") or "table"
    try:
        with (folder / name).open("wb") as copy:
            shutil.copyfileobj(upload.file, copy)
    except OSError as error:
        raise Error(f"The file could not be stored: {error.strerror}.") from None
    return folder / name
