"""The XML of a model: finding elements, and naming one in a message."""

from __future__ import annotations

import re
import zlib
from collections.abc import Iterator
from contextlib import contextmanager

from rulewright.errors import LimitError
from rulewright.grammar import model as m
from rulewright.interchange.feel.syntax import FeelError, spaced
from rulewright.interchange.xml import Element, tag

# DMN 1.1 to 1.5, by the dates in their namespaces.
MODEL_NAMESPACE = re.compile(r"\{https?://www\.omg\.org/spec/DMN/(20151101|20180521|20191111|20211108|20230324)/")
# Our exports mark in this namespace what DMN does not tell apart. Other programs ignore it.
OURS = "urn:rulewright:dmn"
EMPTY_IF_NULL = "if {0} = null then [] else {0}"  # what they put after a table that collects

BOXED = frozenset(
    {"literalExpression", "decisionTable", "context", "invocation", "list", "relation", "functionDefinition"}
    | {"conditional", "filter", "for", "some", "every"}
)
_PHRASES = {
    "businessKnowledgeModel": "business knowledge model",
    "decision": "decision",
    "decisionService": "decision service",
    "inputData": "input",
    "itemDefinition": "item definition",
    "itemComponent": "component",
    "import": "import",
}
_LONGEST_QUOTED = 77  # characters of FEEL in a message
_NUMBERED = {"rule": "rule", "inputEntry": "input", "outputEntry": "output", "input": "input", "output": "output"}


class Refusal(Exception):
    """What is wrong with an element. `read` adds the file, and raises it as a public error."""

    def __init__(self, element: Element, fault: str, is_limit: bool = False) -> None:
        ending = "" if fault.endswith((".", "?")) else "."
        super().__init__(f"line {element.sourceline}, {_described(element)}: {fault}{ending}")
        self.is_limit = is_limit


@contextmanager
def at(element: Element, text: str = "") -> Iterator[None]:
    """Say that a fault in FEEL lies in this element, which holds this text."""
    try:
        yield
    except FeelError as error:
        quoted = spaced(text if len(text) <= _LONGEST_QUOTED else text[:_LONGEST_QUOTED] + "...")
        fault = f"in `{quoted}`, {error}" if quoted else str(error)
        raise Refusal(element, fault, is_limit=isinstance(error, LimitError)) from None


def _described(element: Element) -> str:
    """Such as: decision "Approval", rule 3, input 2."""
    parts = []
    for each in (element, *element.iterancestors()):
        if tag(each) in _PHRASES:
            parts.append(f'{_PHRASES[tag(each)]} "{each.get("name", "")}"')
        elif tag(each) in _NUMBERED:
            parts.append(f"{_NUMBERED[tag(each)]} {len(list(each.itersiblings(each.tag, preceding=True))) + 1}")
        elif tag(each) == "contextEntry" and (variable := child(each, "variable")) is not None:
            parts.append(f'entry "{variable.get("name", "")}"')
    return ", ".join(reversed(parts)) or tag(element)


def children(parent: Element, name: str) -> list[Element]:
    """Those of this name in the parent's own namespace."""
    return list(parent.iterchildren(parent.tag[: parent.tag.rfind("}") + 1] + name))


def child(parent: Element, name: str) -> Element | None:
    return next(iter(children(parent, name)), None)


def required(parent: Element, name: str) -> Element:
    if (found := child(parent, name)) is None:
        raise Refusal(parent, f"it has no {name}")
    return found


def boxed_in(parent: Element) -> list[Element]:
    """The expressions directly inside an element."""
    return [each for each in parent if tag(each) in BOXED]


def name_of(element: Element) -> str:
    if not (name := element.get("name", "")).strip():
        raise Refusal(element, f"the {tag(element)} has no name")
    return name


def ours(element: Element, key: str) -> str | None:
    return element.get(f"{{{OURS}}}{key}")


def checksum(feel: str) -> str:
    """What an export notes beside its own FEEL, so that an import can tell whether that has been edited."""
    return f"{zlib.crc32(spaced(feel).encode()):08x}"


def require_feel(element: Element) -> None:
    language = element.get("expressionLanguage")
    if language and "feel" not in language.lower():
        raise Refusal(element, f'its expressions are in "{language}", and only FEEL is read')


def text_of(element: Element | None) -> str:
    """The FEEL that an expression or a list of tests holds. It is empty if there is none."""
    if element is None:
        return ""
    require_feel(element)
    for each in element:
        if each.tag.endswith("}text"):
            return "".join(each.itertext()).strip() if len(each) else (each.text or "").strip()
        if each.tag.endswith("}importedValues"):
            raise Refusal(element, "its values are imported from another file, which is not read")
    return ""


def comments_of(*notes: str | None) -> m.Comments | None:
    lines = [line.strip() for note in notes if note for line in note.splitlines()]
    printable = ("".join(char if char.isprintable() else " " for char in line) for line in lines if line)
    above = tuple(f" {line}" for line in printable)
    return m.Comments(above) if above else None


def description_of(element: Element) -> str | None:
    found = child(element, "description")
    return None if found is None else found.text
