"""What a service is started with. This needs only the standard library."""

from __future__ import annotations

import os
import secrets
from dataclasses import dataclass, field, fields
from pathlib import Path

from rulewright.errors import DataError

TOKEN_VARIABLE = "RULEWRIGHT_TOKEN"


@dataclass(frozen=True)
class ServerLimits:
    """The most that one request may ask of a service."""

    body_bytes: int = 8 * 2**20
    upload_bytes: int = 256 * 2**20
    """For the files that a page's form sends."""
    records: int = 10_000
    """In one list to decide."""
    seconds: float = 10.0
    """For a query, a proof or a search for plans."""
    answer_bytes: int = 64 * 2**20
    """For the answer to a query."""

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
    token = os.environ.get(TOKEN_VARIABLE) or None if given is None else given
    if token is not None and not (token.isascii() and token.isprintable() and token and " " not in token):
        raise DataError("A token goes in an HTTP header, so it must be ASCII letters, digits or signs, with no spaces.")
    return token


def new_token() -> str:
    return secrets.token_urlsafe(32)
