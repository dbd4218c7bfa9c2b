"""Frozen dataclasses that also read as mappings, and that go to and from JSON data by their annotations."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from dataclasses import MISSING, Field, dataclass, fields
from functools import cache
from types import NoneType, UnionType
from typing import Any, Self, get_args, get_origin, get_type_hints

OTHER = "other"  # A field of this name holds the keys that have no field of their own.


@dataclass(frozen=True, eq=False, repr=False)
class Keyed(Mapping[str, Any]):
    """Typed fields that answer by key too: `scores["accuracy"]` is `scores.accuracy`.

    An optional field that is None has no key. A field whose key is not its name gives it as `metadata={"key": ...}`.
    Declare a subclass with `eq=False, repr=False`, so that it compares as a mapping and shows only what it holds.
    """

    def _has_key(self, field: Field[Any]) -> bool:
        return field.default is MISSING or getattr(self, field.name) is not None

    def _by_key(self) -> dict[str, Any]:
        held = {_key(each): getattr(self, each.name) for each in fields(self) if self._has_key(each)}
        other = held.pop(OTHER, {})
        return {**held, **other}

    def __getitem__(self, key: str) -> Any:
        return self._by_key()[key]

    def __iter__(self) -> Iterator[str]:
        return iter(self._by_key())

    def __len__(self) -> int:
        return len(self._by_key())

    def __repr__(self) -> str:
        shown = ", ".join(f"{key}={value!r}" for key, value in self._by_key().items())
        return f"{type(self).__name__}({shown})"

    def to_dict(self) -> dict[str, Any]:
        """The same as plain dictionaries and lists, as for JSON."""
        return to_plain(self)

    @classmethod
    def from_dict(cls, data: Mapping[str, Any]) -> Self:
        """The object for `data`, which `to_dict` gave."""
        return from_plain(cls, data)


def to_plain(value: Any) -> Any:
    """A value with its mappings as dictionaries and its tuples as lists. Unlike `json_data`, it keeps infinities."""
    if isinstance(value, Mapping):
        return {key: to_plain(item) for key, item in value.items()}
    return [to_plain(item) for item in value] if isinstance(value, tuple | list) else value


def from_plain(annotation: Any, value: Any) -> Any:
    """JSON data as the annotated dataclass, tuple or mapping. Data of another shape raises `TypeError`."""
    container, arguments = get_origin(annotation), get_args(annotation)
    if container is UnionType and arguments[1:] == (NoneType,):
        return None if value is None else from_plain(arguments[0], value)
    if container is tuple:
        items = _expect(value, list | tuple, "a list")
        if arguments[-1] is not Ellipsis:
            return tuple(items)
        return tuple(from_plain(arguments[0], item) for item in items)
    if container is Mapping:
        return {key: from_plain(arguments[1], item) for key, item in _expect(value, Mapping, "an object").items()}
    if hasattr(annotation, "__dataclass_fields__"):
        return _read_fields(annotation, dict(_expect(value, Mapping, "an object")))
    return value


def _read_fields(kind: Any, unread: dict[str, Any]) -> Any:
    annotations, given = _annotations(kind), {}
    for each in fields(kind):
        if each.name != OTHER and _key(each) in unread:
            given[each.name] = from_plain(annotations[each.name], unread.pop(_key(each)))
    if OTHER in annotations:
        given[OTHER] = unread
    return kind(**given)


_annotations = cache(get_type_hints)


def _key(field: Field[Any]) -> str:
    return field.metadata.get("key", field.name)


def _expect(value: Any, kind: Any, name: str) -> Any:
    if not isinstance(value, kind):
        raise TypeError(f"{value!r:.40} is not {name}")
    return value
