"""JSON in and out, and the status that each kind of error gets."""

from __future__ import annotations

import json
from collections import Counter
from collections.abc import Mapping
from typing import Any

from starlette.exceptions import HTTPException
from starlette.requests import ClientDisconnect, Request
from starlette.responses import Response

from rulewright.engine.log.writing import DEEPEST, nests_too_deep
from rulewright.errors import DataError, Error, LimitError, RuleError
from rulewright.json_data import json_data

JSON = "application/json"
HAS_PROBLEM = 422  # It is for a decided record alone, so its body is always the answers.
to_json = json.JSONEncoder(separators=(",", ":"), allow_nan=False, default=json_data).encode


def reply(data: Any, status: int = 200, headers: Mapping[str, str] | None = None) -> Response:
    return Response(to_json(data), status, headers, JSON)


def refusal(status: int, message: str, headers: Mapping[str, str] | None = None) -> Response:
    return reply({"error": message}, status, headers)


def status_of(error: Error) -> int:
    """400 for what the request got wrong, 413 for work past a limit, and 503 for trouble here, such as a full disk."""
    if isinstance(error, DataError | RuleError):
        return 400
    return 413 if isinstance(error, LimitError) else 503


async def on_error(request: Request, error: Exception) -> Response:
    if isinstance(error, HTTPException):
        return refusal(error.status_code, error.detail, error.headers)
    if isinstance(error, ClientDisconnect):
        return refusal(400, "The request ended before its body did.")
    assert isinstance(error, Error)
    return refusal(status_of(error), str(error))


async def body_text(request: Request) -> str:
    if request.headers.get("content-type", "").startswith("multipart/"):  # Its limit is that of uploads.
        raise HTTPException(415, "Send the text itself as the body, not a multipart form.")
    try:
        return (await request.body()).decode("utf-8-sig")
    except UnicodeDecodeError as error:
        raise DataError(f"The body is not UTF-8 text, at byte {error.start:,}.") from None


def _without_repeats(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    """JSON parsers differ in which of two values for a key they keep, so we keep neither."""
    fields = dict(pairs)
    if len(fields) < len(pairs):
        ((name, _),) = Counter(name for name, _ in pairs).most_common(1)
        raise DataError(f'The body gives "{name:.100}" more than once.')
    return fields


_from_json = json.JSONDecoder(object_pairs_hook=_without_repeats).decode


async def body_json(request: Request) -> Any:
    text = await body_text(request)
    try:
        body = _from_json(text)
    except DataError:
        raise
    except json.JSONDecodeError as error:
        raise DataError(f"The body is not JSON: {error.msg}, at line {error.lineno}, column {error.colno}.") from None
    except ValueError:
        raise DataError("The body has a number with thousands of digits.") from None
    except RecursionError:
        raise _too_deep() from None
    if nests_too_deep(body, text):
        raise _too_deep()
    return body


def _too_deep() -> LimitError:
    return LimitError(f"The body nests more than {DEEPEST} deep.")
