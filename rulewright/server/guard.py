"""What every request passes first: its Host, its Origin, its token and its size. Every answer gets strict headers."""

from __future__ import annotations

import hmac
import ipaddress
import socket
from functools import lru_cache
from urllib.parse import parse_qsl, quote, urlencode, urlsplit

from starlette.exceptions import HTTPException
from starlette.requests import cookie_parser
from starlette.responses import RedirectResponse, Response
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from rulewright.server.replies import refusal
from rulewright.server.settings import Settings

Headers = dict[bytes, bytes]

POLICY = (
    "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self' data:; connect-src 'self'; "
    "form-action 'self'; base-uri 'none'; frame-ancestors 'none'"
)
STRICT_HEADERS = [
    (b"content-security-policy", POLICY.encode()),
    (b"x-content-type-options", b"nosniff"),
    # With "no-referrer", a browser would send our own forms with the Origin "null".
    (b"referrer-policy", b"same-origin"),
    (b"cache-control", b"no-store"),
]
LOOPBACK_NAMES = ("localhost", "127.0.0.1", "::1")
EVERY_ADDRESS = ("0.0.0.0", "::")
READING_METHODS = ("GET", "HEAD")
_HOSTS_REMEMBERED = 64


class Guard:
    """ASGI middleware. It is written on the bare protocol, as it is on the path of every decision."""

    def __init__(self, app: ASGIApp, settings: Settings) -> None:
        self._app, self._limits = app, settings.limits
        self._token = settings.token.encode()
        # A browser sends a cookie to every port of a host. So it holds a digest, which is no use as the token.
        digest = hmac.new(self._token, b"cookie", "sha256").hexdigest()
        self._cookie_name, self._cookie_value = f"rulewright_{digest[:8]}", digest[8:]
        self._any_address = settings.host in EVERY_ADDRESS
        own_name = socket.gethostname() if self._any_address else settings.host
        self._allowed_hosts = {_host_name(name) for name in settings.allow_hosts}
        self._hosts = {*LOOPBACK_NAMES, own_name.lower(), *self._allowed_hosts}
        self._is_our_host = lru_cache(_HOSTS_REMEMBERED)(self._check_host)

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] == "lifespan":
            return await self._app(scope, receive, send)
        if scope["type"] != "http":
            return await send({"type": "websocket.close"})

        async def send_strictly(message: Message) -> None:
            if message["type"] == "http.response.start":
                message["headers"] = [*message.get("headers", ()), *STRICT_HEADERS]
            await send(message)

        headers: Headers = dict(scope["headers"])
        is_upload = headers.get(b"content-type", b"").startswith(b"multipart/form-data")
        most = self._limits.upload_bytes if is_upload else self._limits.body_bytes
        answer = self._early_answer(scope, headers)
        length = headers.get(b"content-length", b"")
        if answer is None and length.isdigit() and int(length) > most:
            answer = refusal(413, _too_large(most))
        if b"transfer-encoding" in headers or not length:
            receive = _at_most(most, receive)
        await (answer or self._app)(scope, receive, send_strictly)

    def _early_answer(self, scope: Scope, headers: Headers) -> Response | None:
        """A refusal, or the redirect that sets the cookie. None lets the request through."""
        host = headers.get(b"host", b"")
        if not self._is_our_host(host):
            return refusal(400, "This service does not answer to that Host. Name it among its allowed hosts.")
        if b"origin" in headers and not self._is_our_origin(headers[b"origin"], host):
            return refusal(403, "Requests from the pages of another site are refused.")
        scheme, _, token = headers.get(b"authorization", b"").partition(b" ")
        if scheme.lower() == b"bearer" and hmac.compare_digest(token.strip(), self._token):
            return None
        if scope["method"] in READING_METHODS:
            if scope["path"] == f"{scope.get('root_path', '')}/health":
                return None
            if swap := self._swap_for_cookie(scope):
                return swap
        if self._has_cookie(headers):
            # A page on another port counts as the same site, so the browser adds our cookie to its requests too.
            if headers.get(b"sec-fetch-site", b"none") not in (b"same-origin", b"none"):
                return refusal(403, "Requests from the pages of another site are refused.")
            return None
        message = "This needs the token: open the link that the service printed, or send Authorization: Bearer TOKEN."
        return refusal(401, message, {"www-authenticate": "Bearer"})

    def _check_host(self, host: bytes) -> bool:
        """Against DNS rebinding, in which another site points its own name at this machine."""
        name = _host_name(host.decode("latin-1"))
        return bool(name) and (name in self._hosts or (self._any_address and _is_address(name)))

    def _is_our_origin(self, origin: bytes, host: bytes) -> bool:
        scheme, _, place = origin.lower().partition(b"://")
        if scheme not in (b"http", b"https"):
            return False
        # A proxy that was named as an allowed host may put its own Host in place of the browser's.
        return place == host.lower() or place.decode("latin-1") in self._allowed_hosts

    def _has_cookie(self, headers: Headers) -> bool:
        value = cookie_parser(headers.get(b"cookie", b"").decode("latin-1")).get(self._cookie_name, "")
        return hmac.compare_digest(value.encode(), self._cookie_value.encode())

    def _swap_for_cookie(self, scope: Scope) -> Response | None:
        """For a link with the token, a cookie and the same address without it, so that no history keeps it."""
        query = parse_qsl(scope["query_string"].decode("latin-1"), keep_blank_values=True)
        if not hmac.compare_digest(dict(query).get("token", "").encode(), self._token):
            return None
        rest = urlencode([(name, value) for name, value in query if name != "token"])
        path = "/" + quote(scope["path"].lstrip("/"))  # Two slashes would name another site.
        response = RedirectResponse(f"{path}?{rest}" if rest else path, 303)
        secure = scope.get("scheme") == "https"
        response.set_cookie(self._cookie_name, self._cookie_value, httponly=True, samesite="strict", secure=secure)
        return response


def _host_name(host: str) -> str:
    """A Host header without its port, or nothing if it is not a plain one."""
    try:
        parts = urlsplit(f"//{host}")
    except ValueError:
        return ""
    return (parts.hostname or "") if parts.netloc == host and "@" not in host else ""


def _is_address(name: str) -> bool:
    try:
        ipaddress.ip_address(name)
    except ValueError:
        return False
    return True


def _too_large(most: int) -> str:
    return f"The request is larger than the limit of {most:,} bytes."


def _at_most(most: int, receive: Receive) -> Receive:
    """Count a body whose length was not stated as it comes."""
    left = most

    async def counted() -> Message:
        nonlocal left
        message = await receive()
        left -= len(message.get("body", b""))
        if left < 0:
            raise HTTPException(413, _too_large(most))
        return message

    return counted
