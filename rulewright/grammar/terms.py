"""The terms of RDF as values of the language. A literal that is a number, a date, a boolean or text is just that."""

from __future__ import annotations

import re
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, field
from datetime import UTC, date, datetime, timedelta
from typing import Any

from rulewright.errors import DataError

RDF = "http://www.w3.org/1999/02/22-rdf-syntax-ns#"
XSD = "http://www.w3.org/2001/XMLSchema#"
STANDARD_PREFIXES = {
    "rdf": RDF,
    "rdfs": "http://www.w3.org/2000/01/rdf-schema#",
    "owl": "http://www.w3.org/2002/07/owl#",
    "xsd": XSD,
}
TRIPLE = "triple"  # the relation that holds RDF
INSTANT, _LOCAL_TIME = "instant", "local time"  # the scales of an xsd:dateTime with a zone, and without

ABSOLUTE = re.compile(r'[A-Za-z][A-Za-z0-9+.-]*:[^\x00-\x20<>"{}|^`\\]*|_:[A-Za-z0-9_]+')
LOCAL_NAME = re.compile(r"\w(?:[\w.-]*[\w-])?")  # what may follow a prefix


@dataclass(frozen=True, slots=True)
class Iri:
    """An IRI or, where its text starts with `_:`, a blank node. It never equals the text that spells it."""

    text: str

    def __str__(self) -> str:
        return self.text

    def __hash__(self) -> int:
        return hash(self.text)


@dataclass(frozen=True, slots=True)
class Literal:
    """Text with a language tag, or with a datatype that the language has no type for. Equal values are equal."""

    text: str = field(compare=False)
    datatype: str | None = field(default=None, compare=False)
    language: str | None = field(default=None, compare=False)
    # Literals of one `scale` are ordered by their `value`. Others are neither equal, less nor greater.
    scale: str = field(init=False, repr=False)
    value: str | float | datetime = field(init=False, repr=False)

    def __post_init__(self) -> None:
        scale, value = self.datatype or f"@{self.language}".lower(), self.text
        if self.datatype in _MEASURES:
            with suppress(ValueError, OverflowError):  # A literal that is not of its type equals only itself.
                scale, value = _MEASURES[self.datatype](self.text.strip())
        object.__setattr__(self, "scale", scale)
        object.__setattr__(self, "value", value)

    def __eq__(self, other: object) -> bool:
        if isinstance(other, Literal):
            return (self.scale, self.value) == (other.scale, other.value)
        return self.scale == INSTANT and self.value == other  # It is the timestamp that it spells.

    def __hash__(self) -> int:
        return hash(self.value)

    def __str__(self) -> str:
        return self.text


Term = Iri | Literal


def as_moment(value: Any) -> Any:
    """An `xsd:dateTime` as a datetime, with its offset if it has one. Any other value is left as it is."""
    is_moment = type(value) is Literal and value.scale in (INSTANT, _LOCAL_TIME)
    return _written_moment(value.text.strip()) if is_moment else value


def typed(text: str, datatype: str) -> bool | int | float | str | date | Literal:
    """The value of a literal: one of the language's own types where there is one for it."""
    if datatype == XSD + "string":
        return text
    pattern, read = _READERS.get(datatype, (None, None))
    try:
        if pattern and read and pattern.fullmatch(text):
            return read(text)
    except ValueError:
        pass
    return Literal(text, datatype)


def as_text(value: Any) -> Any:
    """A value as a table or a record holds it: an IRI or a tagged literal is its text there."""
    return value.text if type(value) is Iri or (type(value) is Literal and value.language) else value


def as_iri(value: Any) -> Iri | None:
    """The IRI that a value is or spells, if any."""
    if isinstance(value, str):
        return Iri(value) if ABSOLUTE.fullmatch(value) else None
    return value if isinstance(value, Iri) else None


def _required_iri(value: Any) -> Iri | None:
    if value is not None and as_iri(value) is None:
        raise DataError(
            f'A rule derives a triple in which "{value}" is not an IRI, as a subject or a predicate must be.'
        )
    return as_iri(value)


# The functions that `datalog.iris` writes into rules. No text parses to them.
CONVERSIONS: dict[str, Callable[[Any], Any]] = {
    "text_of": lambda value: value.text if type(value) is Iri else value,
    "iri_of": as_iri,
    "to_iri": _required_iri,
}

_DECIMAL = r"[+-]?([0-9]+\.?[0-9]*|\.[0-9]+)"
_INTEGERS = """integer int long short byte nonNegativeInteger positiveInteger nonPositiveInteger negativeInteger
    unsignedLong unsignedInt unsignedShort unsignedByte"""
_READERS: dict[str, tuple[re.Pattern[str], Callable[[str], Any]]] = {
    XSD + name: (re.compile(pattern), read)
    for names, pattern, read in (
        (_INTEGERS, "[+-]?[0-9]+", int),
        ("decimal", _DECIMAL, float),
        ("double float", rf"{_DECIMAL}([eE][+-]?[0-9]+)?|[+-]?INF", float),
        ("boolean", "true|false|0|1", lambda text: text in ("true", "1")),
        ("date", r"\d{4}-\d\d-\d\d(Z|[+-]\d\d:\d\d)?", lambda text: date.fromisoformat(text[:10])),
    )
    for name in names.split()
}
_DURATION = re.compile(r"(-?)P(?:(\d+)Y)?(?:(\d+)M)?(?:(\d+)D)?(?:T(?:(\d+)H)?(?:(\d+)M)?(?:([\d.]+)S)?)?")


def _written_moment(text: str) -> datetime:
    ends_day = "T24:00:00" in text
    return datetime.fromisoformat(text.replace("T24:00:00", "T00:00:00")) + timedelta(days=ends_day)


def _moment(text: str) -> tuple[str, datetime]:
    """A time with no zone may be any of many instants, so it is on a scale of its own."""
    moment = _written_moment(text)
    return (INSTANT, moment.astimezone(UTC)) if moment.tzinfo else (_LOCAL_TIME, moment)


def _time_of_day(text: str) -> tuple[str, datetime]:
    scale, moment = _moment(f"2000-01-02T{text}")
    return f"{scale} of a day", moment


def _duration(text: str) -> tuple[str, float]:
    """Months differ in length, so they and seconds are two scales, and a duration that has both is on neither."""
    if not (found := _DURATION.fullmatch(text)):
        raise ValueError(text)
    sign = -1 if found[1] else 1
    years, months, days, hours, minutes, seconds = (float(part or 0) for part in found.groups()[1:])
    months, seconds = 12 * years + months, ((days * 24 + hours) * 60 + minutes) * 60 + seconds
    if months and seconds:
        return f"{sign * months:g} months and seconds", sign * seconds
    return ("months", sign * months) if months else ("seconds", sign * seconds)


_MEASURES: dict[str | None, Callable[[str], tuple[str, Any]]] = {
    XSD + "dateTime": _moment,
    XSD + "dateTimeStamp": _moment,
    XSD + "time": _time_of_day,
    XSD + "gYear": lambda text: ("year", int(text)),
    **{XSD + name: _duration for name in ("duration", "dayTimeDuration", "yearMonthDuration")},
}
