"""JSON Schemas of a record and of its answer, typed from the attributes and the outcomes."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

from rulewright.engine.snapshot import Layout
from rulewright.grammar import model as m
from rulewright.grammar.checking.statements import scope_of
from rulewright.grammar.rulebook import Rulebook
from rulewright.grammar.walk import leaves, outcome_values, output_names
from rulewright.json_data import json_data

Schema = dict[str, Any]

TEXT: Schema = {"type": "string"}
NUMBER: Schema = {"type": "number"}
_OF_TYPE: dict[str, Schema] = {
    "number": NUMBER,
    "integer": {"type": "integer"},
    "text": TEXT,
    "boolean": {"type": "boolean"},
    "date": {"type": "string", "format": "date"},
    "timestamp": {"type": "string", "format": "date-time"},
}


def object_of(required: dict[str, Schema], optional: dict[str, Schema] | None = None) -> Schema:
    return {"type": "object", "properties": required | (optional or {}), "required": list(required)}


def list_of(items: Schema) -> Schema:
    return {"type": "array", "items": items}


def or_null(schema: Schema) -> Schema:
    if not isinstance(schema.get("type"), str):
        return {"anyOf": [*schema.get("anyOf", [schema]), {"type": "null"}]}
    nullable = schema | {"type": [schema["type"], "null"]}
    if "enum" in schema:
        nullable["enum"] = [*schema["enum"], None]
    return nullable


def record_schema(layout: Layout) -> Schema:
    """Every attribute that the decisions read must be there, if only as null. A dotted name is a nested field."""
    record = object_of({})
    for name, attribute in layout.plan.inputs.items():
        *outer, field = name.split(".")
        if any(".".join(outer[:end]) in layout.plan.inputs for end in range(1, len(outer) + 1)):
            outer, field = [], name  # What would hold it is itself an attribute.
        holder = record
        for part in outer:
            holder = _require(holder, part, object_of({}))
        _require(holder, field, _attribute(attribute))
    return record


def _require(holder: Schema, name: str, schema: Schema) -> Schema:
    if name not in holder["properties"]:
        holder["properties"][name] = schema
        holder["required"].append(name)
    return holder["properties"][name]


def _attribute(attribute: m.Attribute) -> Schema:
    kind = m.item_kind(attribute.type)
    schema = dict(_OF_TYPE[kind])
    if attribute.values:
        schema["examples" if attribute.open else "enum"] = json_data(attribute.values)
    if kind in ("number", "integer"):
        bounds = {"minimum": attribute.low, "maximum": attribute.high}
        schema |= {word: bound for word, bound in bounds.items() if bound is not None}
    special = [{"const": code.value} | ({"title": code.words} if code.words else {}) for code in attribute.codes]
    special += [{"const": json_data(code), "title": "missing"} for code in attribute.missing if attribute.optional]
    if special:
        schema = {"anyOf": [schema, *special]}
    if kind != attribute.type:
        schema = list_of(schema)
    if attribute.optional:
        schema = or_null(schema)
    if attribute.called:
        schema["title"] = attribute.called
    if attribute.unit:
        schema["description"] = f"In {attribute.unit}."
    return schema


def answer_schema(layout: Layout) -> Schema:
    reason = object_of({"text": TEXT, "code": or_null(TEXT), "attributes": list_of(TEXT), "detail": TEXT})
    on_request = {
        "reasons": list_of(reason),
        "probabilities": or_null({"type": "object", "additionalProperties": NUMBER}),
    }
    domains = scope_of(layout.rulebook).domains
    decisions = {name: object_of(_decided(layout.rulebook, domains, name), on_request) for name in layout.wanted}
    plan = object_of({"changes": {"type": "object"}, "before": {"type": "object"}, "cost": NUMBER, "text": TEXT})
    status = TEXT | {"enum": ["optimal", "impossible", "unproven", "problem"]}
    always = {
        "id": TEXT,
        "decisions": object_of({}, decisions),  # A request may ask for only some.
        "scores": {"type": "object", "additionalProperties": or_null(NUMBER)},
        "problem": or_null(TEXT) | {"description": "Why some decision has no value, such as a missing attribute."},
        "version": TEXT | {"description": "The hash of the rules that decided."},
    }
    plans = object_of({"status": status, "plans": list_of(plan), "blockers": list_of(TEXT)})
    return object_of(always, {"explanation": TEXT, "plans": plans})


def _decided(rulebook: Rulebook, domains: Mapping[str, m.Attribute], name: str) -> dict[str, Schema]:
    """The fields of a decision, or of a score or a `let` that stands in for one."""
    decision = rulebook.decisions.get(name)
    if decision is None:
        value, rule = _of_type(domains[name].type), TEXT
    else:
        ends = leaves(decision)
        parts = {
            part: or_null(_outcome(domains[output], outcome_values(ends, part), decision))
            for part, output in output_names(decision).items()
        }
        value = object_of(parts) if parts else _outcome(domains[name], outcome_values(ends), decision)
        rule = TEXT
        if decision.policy == "collect":
            value, rule = list_of(value), list_of(rule)
    return {"value": or_null(value), "rule": or_null(rule), "confidence": or_null(NUMBER)}


def _outcome(domain: m.Attribute, given: list[m.Expr], decision: m.Decision) -> Schema:
    """What one rule gives. The values are listed if every rule gives a constant."""
    schema = _of_type(m.item_kind(domain.type) if decision.policy == "collect" else domain.type)
    constants = [each.value for each in given if isinstance(each, m.Const)]
    if constants and len(constants) == len(given):
        return schema | {"enum": json_data(list(dict.fromkeys(constants)))}
    return schema


def _of_type(kind: str) -> Schema:
    item = _OF_TYPE[m.item_kind(kind)]
    return list_of(item) if m.is_list(kind) else item
