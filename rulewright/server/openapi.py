"""`GET /openapi.json`: the service in OpenAPI 3.1, for the rules in use."""

from __future__ import annotations

from typing import Any

from starlette.requests import Request
from starlette.responses import Response

from rulewright.engine.snapshot import Snapshot
from rulewright.server.deciding import MOST_LISTED
from rulewright.server.looking_up import MOST_ENTRIES
from rulewright.server.querying import FORM, GRAPH_TYPES, SPARQL_QUERY, TABLE_TYPES
from rulewright.server.replies import HAS_PROBLEM, JSON, reply
from rulewright.server.schemas import TEXT, Schema, answer_schema, list_of, object_of, record_schema
from rulewright.server.service import service_of
from rulewright.server.settings import ServerLimits

TRUTH: Schema = {"type": "boolean"}
OBJECT: Schema = {"type": "object"}
COUNT: Schema = {"type": "integer", "minimum": 0}


async def openapi(request: Request) -> Response:
    service = service_of(request)
    return reply(service.engine.snapshot.built(_document, service.settings.limits))


def _document(snapshot: Snapshot, limits: ServerLimits) -> dict[str, Any]:
    layout = snapshot.layout(snapshot.answered)
    return {
        "openapi": "3.1.0",
        "info": {"title": "Decisions", "version": snapshot.rulebook.version},
        "security": [{"token": []}],
        "paths": {"/decide": {"post": _decide(snapshot, limits)}} | _queries() | _log() | _operating(),
        "components": {
            "securitySchemes": {"token": {"type": "http", "scheme": "bearer"}},
            "schemas": {
                "Record": record_schema(layout),
                "Answer": answer_schema(layout),
                "Error": object_of({"error": TEXT}),
            },
        },
    }


def _decide(snapshot: Snapshot, limits: ServerLimits) -> dict[str, Any]:
    listed = COUNT | {"maximum": MOST_LISTED}
    answers = {JSON: {"oneOf": [_named("Answer"), list_of(_named("Answer"))]}}
    operation = _operation(
        "decide",
        "Decide a record, or each of a list.",
        parameters=[
            _parameter("decision", list_of(TEXT | {"examples": list(snapshot.decisions)}), "Make only these."),
            _parameter("reasons", listed, "Add this many main reasons for each decision."),
            _parameter("explain", TRUTH, "Add the explanation, as text."),
            _parameter("probabilities", TRUTH, "Add the chance of each class."),
            _parameter("goal", list_of(TEXT), "Add the cheapest changes that meet these, such as risk=good."),
            _parameter("plans", listed | {"minimum": 1}, "The most plans for a record."),
            _parameter("max_changes", listed, "The most attributes that a plan may change."),
        ],
        takes={JSON: {"oneOf": [_named("Record"), list_of(_named("Record")) | {"maxItems": limits.records}]}},
        gives=answers,
    )
    words = "The answers, of which at least one has a `problem`, such as a missing value."
    operation["responses"][str(HAS_PROBLEM)] = {"description": words, "content": _content(answers)}
    return operation


def _queries() -> dict[str, Any]:
    query, claim = (_parameter(name, TEXT, "Its text.") | {"required": True} for name in ("query", "claim"))
    rows = {JSON: object_of({"columns": list_of(TEXT), "rows": list_of(OBJECT)})}
    proof = {JSON: object_of({"claim": TEXT, "holds": TRUTH, "parts": list_of(OBJECT), "lemmas": list_of(OBJECT)})}
    solutions: dict[str, Schema] = {media_type: {} for media_type in TABLE_TYPES | GRAPH_TYPES}
    finding, proving, sparql = "Answer a `find`.", "Prove a fact, or a record's decision.", "Answer a SPARQL 1.1 query."
    return {
        "/query": {
            "get": _operation("query", finding, rows, [query]),
            "post": _operation(
                "postQuery", finding, rows, takes={JSON: object_of({"query": TEXT}), "text/plain": TEXT}
            ),
        },
        "/why": {
            "get": _operation("why", proving, proof, [claim]),
            "post": _operation("postWhy", proving, proof, takes={JSON: object_of({"claim": TEXT}, {"record": OBJECT})}),
        },
        "/sparql": {
            "get": _operation("sparql", sparql, solutions, [query]),
            "post": _operation(
                "postSparql", sparql, solutions, takes={SPARQL_QUERY: TEXT, FORM: object_of({"query": TEXT})}
            ),
        },
    }


def _log() -> dict[str, Any]:
    filters = [
        _parameter("since", TEXT, "A date, a time, or an age such as 30d."),
        _parameter("before", TEXT, "A date, a time, or an age."),
        _parameter("where", list_of(TEXT), "Fields of the record, as NAME=VALUE."),
        _parameter("outcome", list_of(TEXT), "Decisions with their outcomes, as NAME=VALUE."),
        _parameter("version", TEXT, "The hash of the rules."),
        _parameter("text", TEXT, "Found anywhere in the entry."),
        _parameter("problems", TRUTH, "Only entries with a problem, or only those without."),
        _parameter("limit", COUNT | {"minimum": 1, "maximum": MOST_ENTRIES}, "The most entries."),
        _parameter("offset", COUNT, "How many to skip."),
    ]
    id = _parameter("id", TEXT, "The id of a decision.") | {"in": "path", "required": True}
    explaining = "An entry, with its reasons under the rules and facts that decided it."
    return {
        "/log": {"get": _operation("searchLog", "Entries, the newest first.", {JSON: list_of(OBJECT)}, filters)},
        "/log/{id}": {"get": _operation("explainEntry", explaining, {JSON: OBJECT}, [id])},
    }


def _operating() -> dict[str, Any]:
    state = {JSON: object_of({"status": TEXT, "rules": TEXT}, {"log": TEXT})}
    return {
        "/health": {"get": _operation("health", "Whether the service is up.", state) | {"security": []}},
        "/metrics": {"get": _operation("metrics", "Counts, for Prometheus.", {"text/plain": TEXT})},
        "/openapi.json": {"get": _operation("openapi", "This document.", {JSON: OBJECT})},
    }


def _operation(
    name: str,
    summary: str,
    gives: dict[str, Schema],
    parameters: list[dict[str, Any]] | None = None,
    takes: dict[str, Schema] | None = None,
) -> dict[str, Any]:
    responses = {
        "200": {"description": "The answer.", "content": _content(gives)},
        "default": {"description": "Why there is no answer.", "content": _content({JSON: _named("Error")})},
    }
    operation = {"operationId": name, "summary": summary, "parameters": parameters or [], "responses": responses}
    if takes:
        operation["requestBody"] = {"required": True, "content": _content(takes)}
    return operation


def _content(schemas: dict[str, Schema]) -> dict[str, Any]:
    return {media_type: {"schema": schema} for media_type, schema in schemas.items()}


def _parameter(name: str, schema: Schema, description: str) -> dict[str, Any]:
    return {"name": name, "in": "query", "description": description, "schema": schema}


def _named(schema: str) -> Schema:
    return {"$ref": f"#/components/schemas/{schema}"}
