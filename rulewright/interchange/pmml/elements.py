"""PMML's elements: their children, their typed values, and errors that name them."""

from __future__ import annotations

import math
import re
import zlib
from collections.abc import Iterable
from datetime import date

from rulewright.errors import DataError
from rulewright.grammar import model as m
from rulewright.interchange.xml import Element, tag

TYPES: dict[str, m.Type] = {
    "double": "number",
    "float": "number",
    "integer": "integer",
    "string": "text",
    "boolean": "boolean",
    "date": "date",
}
# They describe a model, and never change what it gives.
REMARKS = frozenset(("Extension", "ModelStats", "ModelExplanation", "ModelVerification", "Partition"))
# Our exports mark a derived field that only trims a text input, and the values that its open domain lists.
OURS, CLEANS, KNOWN = "Rulewright", "cleans", "known"
# They note a checksum of such a field, and one of a learned model, so that an import can tell if it was edited.
CHECKSUM, SEAL = "checksum", "seal"
_ARRAY_ITEM = re.compile(r'"((?:\\"|[^"])*)"|(\S+)')


def fault(element: Element, problem: str) -> DataError:
    return DataError(f"line {element.sourceline}: {tag(element)} {problem}.")


def unsupported(element: Element, setting: str | None = None) -> DataError:
    """The refusal of an element, or of the value that it gives to one of its XML attributes."""
    which = f'with {setting}="{element.get(setting)}" ' if setting else ""
    return fault(element, f"{which}cannot be written as rules")


def children(element: Element | None, *names: str) -> list[Element]:
    """The children with these names, or with none given all that bear on the model."""
    found = () if element is None else element
    return [each for each in found if (tag(each) in names if names else tag(each) not in REMARKS)]


def child(element: Element | None, *names: str) -> Element | None:
    return next(iter(children(element, *names)), None)


def marks(element: Element | None, name: str) -> list[Element]:
    """The extensions of this name that our own exports put in an element."""
    return [each for each in children(element, "Extension") if (each.get("extender"), each.get("name")) == (OURS, name)]


def checksum(elements: Iterable[Element]) -> str:
    """A hash of what these elements do. Layout, remarks and the ids that name rules are no part of it."""

    def content(element: Element) -> list[object]:
        settings = sorted((key, text) for key, text in element.attrib.items() if key != "id")
        return [tag(element), settings, (element.text or "").strip(), *map(content, children(element))]

    return f"{zlib.crc32(ascii(list(map(content, elements))).encode()):08x}"


def first_child(element: Element) -> Element:
    if (found := child(element)) is None:
        raise fault(element, "is empty")
    return found


def required(element: Element, setting: str) -> str:
    if (text := element.get(setting)) is None:
        raise fault(element, f"has no {setting}")
    return text


def number(element: Element, setting: str, default: float | None = None) -> float:
    """An XML attribute that holds a number."""
    if default is not None and element.get(setting) is None:
        return default
    found = value(element, required(element, setting), "number")
    assert isinstance(found, int | float)
    return found


def value(element: Element, text: str, kind: m.Type) -> m.Value:
    """Text that stands in an element, as a value of this type."""
    try:
        if kind in ("number", "integer"):
            found = float(text)
            if math.isfinite(found):
                return int(found) if found.is_integer() and abs(found) < 2**53 else found
        elif kind == "boolean":
            return {"true": True, "1": True, "false": False, "0": False}[text.strip().lower().removesuffix(".0")]
        else:
            return date.fromisoformat(text.strip()) if kind == "date" else text
    except (ValueError, KeyError):
        pass
    raise fault(element, f'holds "{text[:60]}", which is no finite {kind}')


def array(element: Element, kind: m.Type) -> tuple[m.Value, ...]:
    """The distinct items of an Array. Spaces separate them, except inside quotes."""
    items = (bare or quoted.replace('\\"', '"') for quoted, bare in _ARRAY_ITEM.findall(element.text or ""))
    return tuple(dict.fromkeys(value(element, item, kind) for item in items))
