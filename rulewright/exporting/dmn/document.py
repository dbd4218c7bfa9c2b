"""Boxes as the XML of DMN 1.3, which is the version that most modellers open."""

from __future__ import annotations

import re
from collections.abc import Sequence
from itertools import count
from typing import Any

from lxml import etree

from rulewright.exporting.dmn import diagram
from rulewright.exporting.dmn.boxes import Box, DataType, DecisionTable
from rulewright.interchange.dmn.elements import OURS, checksum
from rulewright.interchange.xml import Element, add, xml_text

MODEL = "https://www.omg.org/spec/DMN/20191111/MODEL/"
_FEEL_TYPES = {"text": "string", "integer": "number", "timestamp": "date and time"}
_NOT_IN_XML = re.compile("[\x00-\x08\x0b\x0c\x0e-\x1f\ud800-\udfff\ufffe\uffff]")


def document(boxes: Sequence[Box], version: str, description: str) -> str:
    return xml_text(_Document(boxes, version, description).root)


class _Document:
    def __init__(self, boxes: Sequence[Box], version: str, description: str) -> None:
        namespaces: dict[Any, str] = {None: MODEL, "rw": OURS, **diagram.NAMESPACES}
        self.root = etree.Element(f"{{{MODEL}}}definitions", nsmap=namespaces)
        self.root.attrib.update({"id": f"rules_{version}", "name": "Rules", "exporter": "Rulewright"})
        self.root.set("namespace", f"{OURS}:{version}")
        _describe(self.root, description)
        self._numbers = count(1)
        self._ids = {box.name: self._id("input" if box.logic is None else "decision") for box in boxes}
        self._inputs = {box.name for box in boxes if box.logic is None}
        self._links: list[diagram.Link] = []
        types = [self._type_name(box) for box in boxes]  # The schema puts item definitions first.
        for box, type in zip(boxes, types):
            self._node(box, type)
        diagram.draw(self.root, list(self._ids.values()), self._links)

    def _id(self, kind: str) -> str:
        return f"{kind}_{next(self._numbers)}"

    def _type_name(self, box: Box) -> str:
        type = box.type
        if type.base and type.base != "integer" and type == DataType(type.base):
            return _feel_type(type.base)
        name = f"t{self._ids[box.name].title()}"
        self._define(add(self.root, "itemDefinition", name=name), type)
        return name

    def _define(self, definition: Element, type: DataType) -> None:
        if type.is_list:
            definition.set("isCollection", "true")
        _mark(definition, "type", "integer" if type.base == "integer" else None)
        _mark(definition, "missing", type.missing)
        _mark(definition, "text", "cleaned" if type.is_cleaned else None)
        _mark(definition, "known", type.known)
        if type.base:
            add(definition, "typeRef").text = _feel_type(type.base)
        if type.allowed:
            _feel(definition, "allowedValues", type.allowed)
        for name, component in type.components.items():
            self._define(add(definition, "itemComponent", name=name), component)

    def _node(self, box: Box, type: str) -> None:
        own = self._ids[box.name]
        node = add(self.root, "inputData" if box.logic is None else "decision", id=own, name=box.name)
        _mark(node, "name", box.own_name if box.own_name != box.name else None)
        _mark(node, "collectsFor", box.collects_for)
        _mark(node, "statement", box.statement)
        if box.cleans and isinstance(box.logic, str):
            _mark(node, "cleans", box.cleans)
            _mark(node, "checksum", checksum(box.logic))
        _describe(node, box.description)
        add(node, "variable", id=self._id("variable"), name=box.name, typeRef=type)
        for name in box.requires:
            link = diagram.Link(self._id("requirement"), self._ids[name], own)
            requirement = add(node, "informationRequirement", id=link.id)
            add(requirement, "requiredInput" if name in self._inputs else "requiredDecision", href=f"#{link.source}")
            self._links.append(link)
        if isinstance(box.logic, str):
            _feel(node, "literalExpression", box.logic, id=self._id("expression"))
        elif box.logic:
            self._table(node, box.logic)

    def _table(self, node: Element, table: DecisionTable) -> None:
        settings = {"hitPolicy": table.hit_policy, "aggregation": table.aggregation, "outputLabel": node.get("name")}
        element = add(node, "decisionTable", id=self._id("table"), **settings)
        for text, type in table.inputs:
            column = add(element, "input", id=self._id("column"), label=text)
            _feel(column, "inputExpression", text, id=self._id("expression"), typeRef=_feel_type(type) or None)
        for position, (name, output) in enumerate(table.outputs.items()):
            # The standard gives a lone output neither a name nor a type.
            stated = _feel_type(output.base or "") if name and not output.is_list else None
            column = add(element, "output", id=self._id("output"), name=name or None, typeRef=stated)
            if table.default:
                _feel(column, "defaultOutputEntry", table.default.outputs[position])
        _mark(element, "default", table.default and table.default.name)
        for row in table.rows:
            rule = add(element, "rule", id=self._id("rule"), label=row.name)
            _describe(rule, row.note)
            for cell in row.cells:
                _feel(rule, "inputEntry", cell, id=self._id("test"))
            for value in row.outputs:
                _feel(rule, "outputEntry", value, id=self._id("entry"))


def _feel_type(type: str) -> str:
    return _FEEL_TYPES.get(type, type)


def _feel(parent: Element, name: str, text: str, **attributes: str | None) -> None:
    add(add(parent, name, **attributes), "text").text = text


def _describe(element: Element, text: str) -> None:
    if text:
        add(element, "description").text = _NOT_IN_XML.sub(" ", text)


def _mark(element: Element, key: str, value: str | None) -> None:
    """Note, in our own namespace, what an import needs and DMN has no place for."""
    if value and not _NOT_IN_XML.search(value):
        element.set(f"{{{OURS}}}{key}", value)
