"""XML read with no entities and no network, and written so that users' text stays text."""

from __future__ import annotations

from pathlib import Path
from typing import Any, TypeAlias

from lxml import etree

from rulewright.errors import DataError, LimitError
from rulewright.records.whole import read_whole

Element: TypeAlias = Any  # lxml has no type annotations.

MAX_BYTES = 100_000_000
MAX_NODES = 5_000_000  # Elements and their attributes. Each takes a few hundred bytes once it is parsed.
MAX_DEPTH = 256  # libxml2 enforces it, and also allows no text of over 10 MB.
_RESOURCE_LIMIT = 114  # libxml2's XML_ERR_RESOURCE_LIMIT


def read_xml(path: Path) -> Element:
    """A file's root element, without comments. Each element knows its `sourceline`."""
    content = read_whole(path, MAX_BYTES, "larger than the limit for XML")
    # Counting signs is quick, and can only count too many.
    if content.count(b"<") - content.count(b"</") + content.count(b"=") > MAX_NODES:
        raise LimitError(f"{path} has more than {MAX_NODES:,} elements and attributes, which is the limit for XML.")
    parser = etree.XMLParser(resolve_entities=False, no_network=True, remove_comments=True, remove_pis=True)
    try:
        root = etree.fromstring(content, parser)
    except etree.XMLSyntaxError as error:
        if error.code == _RESOURCE_LIMIT:
            limits = f"{MAX_DEPTH} elements deep, 10 MB in one text, and no entities"
            raise LimitError(f"{path}, line {error.lineno}, is past a limit for XML: {limits}.") from None
        raise DataError(f"{path} is not well-formed XML: {error.msg}.") from None
    if root.getroottree().docinfo.doctype:
        raise DataError(f"{path} has a DOCTYPE, which is not read, as its entities can name other files. Remove it.")
    return root


def tag(element: Element) -> str:
    """An element's name, without its namespace."""
    return element.tag.rpartition("}")[2]


def add(parent: Element, name: str, /, **attributes: object) -> Element:
    """A new last child, in its parent's namespace. An attribute of None is left out."""
    spelt = {
        key: str(value).lower() if isinstance(value, bool) else str(value)
        for key, value in attributes.items()
        if value is not None
    }
    try:
        return etree.SubElement(parent, etree.QName(etree.QName(parent).namespace, name), spelt)
    except ValueError:
        raise DataError(f"XML cannot hold the control characters in {', '.join(map(ascii, spelt.values()))}.") from None


def set_text(element: Element, text: str) -> None:
    try:
        # PyPMML keeps only what follows the last of these signs, unless the text is in a CDATA section.
        needs_cdata = any(sign in text for sign in "&<>]") and "]]>" not in text
        element.text = etree.CDATA(text) if needs_cdata else text
    except ValueError:
        raise DataError(f"XML cannot hold the control characters in {text!a}.") from None


def new_document(name: str, namespace: str, /, **attributes: str) -> Element:
    """A root element, whose namespace is the default one."""
    return etree.Element(etree.QName(namespace, name), attributes, nsmap={None: namespace})


def xml_text(root: Element) -> str:
    """A whole document, indented, to be saved as UTF-8."""
    return etree.tostring(root, xml_declaration=True, encoding="UTF-8", pretty_print=True).decode()
