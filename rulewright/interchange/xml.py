"""XML read with no entities and no network, and written so that users' text stays text."""

from __future__ import annotations

from pathlib import Path
from typing import Any, TypeAlias

from lxml import etree

from rulewright.errors import DataError
from rulewright.records.whole import read_whole

Element: TypeAlias = Any  # lxml has no type annotations.

MAX_BYTES = 100_000_000  # A parsed document takes about ten times its size. libxml2 also limits nesting to 256.


def read_xml(path: Path) -> Element:
    """A file's root element, without comments. Each element knows its `sourceline`."""
    content = read_whole(path, MAX_BYTES, "larger than the limit for XML")
    parser = etree.XMLParser(resolve_entities=False, no_network=True, remove_comments=True, remove_pis=True)
    try:
        root = etree.fromstring(content, parser)
    except etree.XMLSyntaxError as error:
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
        element.text = text
    except ValueError:
        raise DataError(f"XML cannot hold the control characters in {text!a}.") from None


def new_document(name: str, namespace: str, /, **attributes: str) -> Element:
    """A root element, whose namespace is the default one."""
    return etree.Element(etree.QName(namespace, name), attributes, nsmap={None: namespace})


def xml_text(root: Element) -> str:
    """A whole document, indented, to be saved as UTF-8."""
    return etree.tostring(root, xml_declaration=True, encoding="UTF-8", pretty_print=True).decode()
