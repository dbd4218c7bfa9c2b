"""What a service is started with. This needs only the standard library."""

from __future__ import annotations

import os
import re
import secrets
from dataclasses import dataclass, field, fields
from pathlib import Path

from rulewright.errors import DataError

TOKEN_VARIABLE = "RULEWRIGHT_TOKEN"
_VISIBLE_ASCII = re.compile("[!-~]+")


@dataclass(frozen=True)
class ServerLimits:
    """The most that one request may ask of a service. Past any of these, it gets status 413.

    Args:
        body_bytes: The size of a body, or of a form's fields together.
        upload_bytes: The size of a form with a file.
        records: The length of a list to decide.
        values: The fields and the items of lists in one record, at any depth.
        seconds: The time for a list's decisions, for their reasons, or for a query, a proof or a search for plans.
        answer_bytes: The size of the answer to a query.
        memory_bytes: The memory of a process that runs a query, a proof, a search or a job of the workbench.
    """

    body_bytes: int = 8 * 2**20
    upload_bytes: int = 256 * 2**20
    records: int = 10_000
    values: int = 20_000
    seconds: float = 10.0
    answer_bytes: int = 64 * 2**20
    memory_bytes: int = 4096 * 2**20

    def __post_init__(self) -> None:
        for each in fields(self):
            value = getattr(self, each.name)
            if isinstance(value, bool) or not isinstance(value, int | float) or not value > 0:
                raise DataError(f"The limit `{each.name}` must be a number above 0, not {value!r}.")


@dataclass(frozen=True)
class Settings:
    path: Path
    token: str = field(repr=False)
    host: str
    allow_hosts: tuple[str, ...]
    log: Path | None
    edit: bool
    limits: ServerLimits
    shared: Path | None = None
    """With several workers, a folder through which they add up their metrics."""


def chosen_token(given: str | None) -> str | None:
    """The token that was given, or else the environment's. An empty variable counts as none."""
    token = given
    if token is None:
        token = os.environ.get(TOKEN_VARIABLE) or None
    if token is not None and not _VISIBLE_ASCII.fullmatch(token):
        raise DataError("A token goes in an HTTP header, so it must be ASCII letters, digits or signs, with no spaces.")
    return token


def new_token() -> str:
    return secrets.token_urlsafe(32)
