"""The cases of the DMN Technology Compatibility Kit, through the engine as a user would run them."""

from datetime import date

import pytest
from lxml import etree

import rulewright as rw

XSI = "{http://www.w3.org/2001/XMLSchema-instance}"
READ = {"decimal": float, "double": float, "boolean": lambda text: text == "true", "date": date.fromisoformat}
PRECISION = 1e-8  # to which the kit's own runners compare numbers


def held(node, number=float):
    if components := node.findall("{*}component"):
        return {each.get("name"): held(each, number) for each in components}
    if (items := node.find("{*}list")) is not None:
        return [held(item, number) for item in items]
    value = node.find("{*}value")
    if value is None or value.get(f"{XSI}nil") == "true":
        return None
    found = READ.get(value.get(f"{XSI}type", "").partition(":")[2], str)(value.text or "")
    return number(found) if isinstance(found, float) else found


def cases(folder):
    for path in folder.glob("*.xml"):
        for case in etree.parse(path).iterfind("{*}testCase"):
            record = {node.get("name"): held(node) for node in case.iterfind("{*}inputNode")}
            for node in case.iterfind("{*}resultNode"):
                expected = held(node.find("{*}expected"), lambda number: pytest.approx(number, abs=PRECISION))
                yield record, node.get("name"), expected


def as_imported(model, folder):
    return model


def as_printed(model, folder):
    return rw.parse(rw.export(model))


def as_exported(model, folder):
    rw.export(model, folder / model.name)
    return folder / model.name


@pytest.mark.parametrize("way", [as_imported, as_printed, as_exported])
def test_every_case_passes(way, shared, tmp_path):
    models = sorted((shared / "suites" / "dmn").glob("*/*.dmn"))
    assert models
    for model in models:
        engine = rw.Engine(way(model, tmp_path))
        for record, decision, expected in cases(model.parent):
            assert engine.decide(record)[decision] == expected, (model.name, decision, record)
