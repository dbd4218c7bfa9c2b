"""`/query` and `/why` in the rule language, and `/sparql`, which follows the SPARQL 1.1 Protocol for queries."""

from __future__ import annotations

import re
from collections.abc import Mapping
from contextlib import suppress
from typing import Any

from starlette.datastructures import QueryParams
from starlette.exceptions import HTTPException
from starlette.requests import Request
from starlette.responses import Response

from rulewright.engine.engine import Engine
from rulewright.errors import DataError, LimitError
from rulewright.json_data import json_data
from rulewright.server import parameters
from rulewright.server.replies import JSON, body_json, body_text, to_json
from rulewright.server.service import service_of

FORM = "application/x-www-form-urlencoded"
SPARQL_QUERY = "application/sparql-query"
# Each media type with its format. The first of each is the default.
TABLE_TYPES = {
    "application/sparql-results+json": "json",
    "application/sparql-results+xml": "xml",
    "text/csv": "csv",
    "text/tab-separated-values": "tsv",
    JSON: "json",
    "application/xml": "xml",
}
GRAPH_TYPES = {
    "text/turtle": "turtle",
    "application/n-triples": "ntriples",
    "application/ld+json": "jsonld",
    "application/rdf+xml": "rdfxml",
}
# The pieces of a prologue, in which a keyword may stand as part of something else, and then any other word.
_TOKEN = re.compile(r"""#[^\r\n]*|<[^<>\s]*+>|"[^"]*+"|'[^']*+'|[\w.-]*+:|(?P<word>[\w.-]+)""")
_TABLE_FORMS, _GRAPH_FORMS = ("select", "ask"), ("construct", "describe")


async def query(request: Request) -> Response:
    fields = await _fields(request, "query")
    return await _answer(request, JSON, _rows, fields["query"])


async def why(request: Request) -> Response:
    fields = await _fields(request, "claim", "record")
    record = fields.get("record")
    if not isinstance(record, dict | None):
        raise DataError('"record" is a JSON object, which goes in the body of a POST.')
    return await _answer(request, JSON, _proof, fields["claim"], record)


async def _fields(request: Request, needed: str, *optional: str) -> Mapping[str, Any]:
    """The parameters of the address, or the fields of a JSON body. Any other body is the needed text itself."""
    fields: Any
    if request.method != "POST":
        fields = request.query_params
    elif _media_type(request) == JSON:
        fields = await body_json(request)
    else:
        fields = {needed: await body_text(request)}
    if not isinstance(fields, Mapping) or not isinstance(fields.get(needed), str):
        raise DataError(f'Give the text as "{needed}": in the address, or in a JSON object.')
    parameters.check_known(QueryParams(fields), (needed, *optional))
    return fields


async def sparql(request: Request) -> Response:
    text = await _sparql_text(request)
    offered = GRAPH_TYPES if _gives_triples(text) else TABLE_TYPES
    media_type = _negotiate(request.headers.get("accept") or "*/*", offered)
    return await _answer(request, media_type, _solutions, text, offered[media_type])


async def _sparql_text(request: Request) -> str:
    given, texts = request.query_params, []
    if request.method == "POST":
        if _media_type(request) == SPARQL_QUERY:
            texts.append(await body_text(request))
        elif _media_type(request) == FORM:
            given = QueryParams([*given.multi_items(), *QueryParams(await body_text(request)).multi_items()])
        else:
            raise HTTPException(415, f"Send a query as {SPARQL_QUERY}, or as {FORM}. Updates are not taken.")
    if "update" in given:
        raise DataError("This service answers queries, and takes no updates.")
    if "default-graph-uri" in given or "named-graph-uri" in given:
        raise DataError("The dataset cannot be chosen here. Name a graph in the query, with GRAPH.")
    texts += given.getlist("query")
    if len(texts) != 1:
        raise DataError('Give exactly one "query".')
    return texts[0]


def _media_type(request: Request) -> str:
    return request.headers.get("content-type", "").partition(";")[0].strip().lower()


def _gives_triples(text: str) -> bool:
    """Whether the query's form, which is the first keyword after its prologue, gives a graph and not a table."""
    for token in _TOKEN.finditer(text):
        word = (token["word"] or "").lower()
        if word in _TABLE_FORMS or word in _GRAPH_FORMS:
            return word in _GRAPH_FORMS
    return False


def _negotiate(accept: str, offered: Mapping[str, str]) -> str:
    """The offered type that the client prefers, by RFC 9110, section 12.5.1."""
    qualities = _qualities(accept)

    def quality(media_type: str) -> float:
        """That of the most specific range that covers the type."""
        ranges = (media_type, media_type.partition("/")[0] + "/*", "*/*")
        return next((qualities[name] for name in ranges if name in qualities), 0.0)

    # In a tie, a type that the client named beats one that only a wildcard covers.
    best = max(offered, key=lambda media_type: (quality(media_type), media_type in qualities))
    if not quality(best) > 0:
        raise HTTPException(406, f"This query can be answered as {', '.join(offered)}.")
    return best


def _qualities(accept: str) -> dict[str, float]:
    """Each media range of an Accept header, with its `q`."""
    qualities = {}
    for part in accept.lower().split(","):
        name, *settings = (each.strip() for each in part.split(";"))
        qualities[name] = 1.0
        for setting in settings:
            if setting.startswith("q="):
                with suppress(ValueError):
                    qualities[name] = float(setting.removeprefix("q="))
    return qualities


async def _answer(request: Request, media_type: str, work: Any, *args: Any) -> Response:
    service = service_of(request)
    body = await service.slow(_encoded, work, args, service.settings.limits.answer_bytes)
    return Response(body, media_type=media_type)


# What follows runs in a worker process.


def _encoded(engine: Engine, work: Any, args: tuple[Any, ...], most: int) -> bytes:
    body = work(engine, *args).encode()
    if len(body) > most:
        raise LimitError(f"The answer has {len(body):,} bytes, and the limit is {most:,}. Ask for fewer rows.")
    return body


def _rows(engine: Engine, text: str) -> str:
    from rulewright.engine.chaining.query import query_rows  # `engine.query` would load pandas.

    names, rows = query_rows(engine.kb, text)
    return to_json({"columns": names, "rows": json_data([dict(zip(names, row)) for row in rows], spell_infinity=True)})


def _proof(engine: Engine, claim: str, record: Any) -> str:
    return to_json(engine.why(claim, record).to_dict())


def _solutions(engine: Engine, text: str, format: str) -> str:
    return engine.sparql(text, format=format)
