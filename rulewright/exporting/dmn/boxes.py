"""What an export holds, before it is XML. All names and expressions here are in FEEL."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Literal, NamedTuple


@dataclass(frozen=True)
class DataType:
    """One of our types with the unary tests of its `allowed` values, or else a structure of `components`."""

    base: str | None = None
    is_list: bool = False
    allowed: str | None = None
    missing: str | None = None  # the codes for a gap
    components: dict[str, DataType] = field(default_factory=dict)
    is_cleaned: bool = False  # It is text that is not `verbatim`.
    known: str | None = None  # the values that an open domain lists


class Heading(NamedTuple):
    text: str
    type: str


class TableRow(NamedTuple):
    cells: Sequence[str]
    outputs: Sequence[str]
    name: str | None = None
    note: str = ""


@dataclass(frozen=True)
class DecisionTable:
    hit_policy: str
    inputs: Sequence[Heading]
    outputs: Mapping[str, DataType]
    rows: Sequence[TableRow]
    aggregation: str | None = None
    default: TableRow | None = None


@dataclass(frozen=True)
class Box:
    """A node of the diagram: an input, or a decision with its logic."""

    name: str
    own_name: str  # as the rules have it
    type: DataType
    logic: DecisionTable | str | None = None
    requires: Sequence[str] = ()
    statement: Literal["score", "let"] | None = None
    description: str = ""
    collects_for: str | None = None  # our decision, whose matching rows it gives
    cleans: str | None = None  # the text input that it reads as we would
