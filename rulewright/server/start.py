"""Making the service, and running it. Starlette and uvicorn are imported only once they are known to be there."""

from __future__ import annotations

import os
import pickle
import socket
from collections.abc import Callable, Iterable
from dataclasses import replace
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import TYPE_CHECKING
from urllib.parse import quote

from rulewright.arguments import check_count
from rulewright.errors import DataError, Error, import_extra
from rulewright.hints import FilePath
from rulewright.server.settings import TOKEN_VARIABLE, ServerLimits, Settings, chosen_token, new_token

if TYPE_CHECKING:
    from starlette.applications import Starlette

LOOPBACK = "127.0.0.1"
_SETTINGS_VARIABLE = "_RULEWRIGHT_SERVER_SETTINGS"
_GRACE_SECONDS = 5  # How long requests under way may take, once the service is told to stop.


def create_app(
    kb: FilePath,
    *,
    token: str | None = None,
    log: FilePath | None = None,
    edit: bool = False,
    allow_hosts: Iterable[str] = (),
    limits: ServerLimits | None = None,
) -> Starlette:
    """The service as an ASGI application, for a server of your own, which must send it the lifespan events.

    Args:
        kb: A knowledge base or a file of rules. Changes to it are loaded as they are saved.
        token: What every request must bring. It must be given here, or be in RULEWRIGHT_TOKEN.
        log: A decision log, in which each decision is stored before it is answered.
        edit: Let the workbench change the knowledge base, and make it if it is not there.
        allow_hosts: The names, beside loopback's, that requests may give as their Host.
        limits: The most that one request may ask.
    """
    token = chosen_token(token)
    if token is None:
        raise DataError(f"The service needs a token. Give one, or set {TOKEN_VARIABLE}.")
    return _app(_settings(kb, token, LOOPBACK, allow_hosts, log, edit, limits))


def serve(
    kb: FilePath,
    *,
    host: str = LOOPBACK,
    port: int = 8000,
    token: str | None = None,
    log: FilePath | None = None,
    edit: bool = False,
    workers: int = 1,
    allow_hosts: Iterable[str] = (),
    limits: ServerLimits | None = None,
    ready: Callable[[str], None] = print,
) -> None:
    """Serve decisions, queries and the workbench over HTTP, until interrupted.

    Args:
        kb: A knowledge base or a file of rules. Changes to it are loaded as they are saved.
        host: The address to listen on. By default only this machine can connect.
        port: The port, or 0 for any that is free.
        token: What every request must bring. By default it is RULEWRIGHT_TOKEN, or else is made now.
        log: A decision log, in which each decision is stored before it is answered.
        edit: Let the workbench change the knowledge base, and make it if it is not there.
        workers: How many processes answer. With several, call this under `if __name__ == "__main__":`.
        allow_hosts: Other names that requests may give as their Host, such as a proxy's.
        limits: The most that one request may ask.
        ready: Is given the link to open, once connections are taken. It holds the token only if that was made now.
    """
    uvicorn = import_extra("uvicorn", "serve")
    chosen, workers = chosen_token(token), check_count("workers", workers)
    settings = _settings(kb, chosen or new_token(), host, allow_hosts, log, edit, limits)
    app = _app(settings)  # With several workers too, so that a fault in the files is an error here.
    config = uvicorn.Config(
        app if workers == 1 else f"{__name__}:_app_of_worker",
        factory=workers > 1,
        workers=workers,
        lifespan="on",
        ws="none",
        log_level="warning",
        access_log=False,  # It would print the link's token, and the text of queries.
        server_header=False,
        timeout_graceful_shutdown=_GRACE_SECONDS,
    )
    with _listen(host, port, config.backlog) as listener:
        link = _link(host, port=listener.getsockname()[1])
        ready(link if chosen else f"{link}?token={quote(settings.token)}")
        if workers == 1:
            uvicorn.Server(config).run([listener])
            return
        del app  # Each worker makes its own.
        with TemporaryDirectory(prefix="rulewright-") as shared:
            os.environ[_SETTINGS_VARIABLE] = pickle.dumps(replace(settings, shared=Path(shared))).hex()
            try:
                uvicorn.supervisors.Multiprocess(config, sockets=[listener]).run()
            finally:
                del os.environ[_SETTINGS_VARIABLE]


def _link(host: str, port: int) -> str:
    """A browser cannot open the address that means "every address", so that becomes loopback."""
    name = {"0.0.0.0": LOOPBACK, "::": "::1"}.get(host, host)
    return f"http://[{name}]:{port}/" if ":" in name else f"http://{name}:{port}/"


def _settings(
    kb: FilePath,
    token: str,
    host: str,
    allow_hosts: Iterable[str],
    log: FilePath | None,
    edit: bool,
    limits: ServerLimits | None,
) -> Settings:
    return Settings(
        path=Path(kb).expanduser().absolute(),
        token=token,
        host=host,
        allow_hosts=(allow_hosts,) if isinstance(allow_hosts, str) else tuple(allow_hosts),
        log=None if log is None else Path(log).expanduser().absolute(),
        edit=edit,
        limits=limits or ServerLimits(),
    )


def _app(settings: Settings) -> Starlette:
    import_extra("starlette", "serve")
    from rulewright.server.routes import build_app

    return build_app(settings)


def _app_of_worker() -> Starlette:
    """uvicorn starts each worker from a function's name alone, so the settings come through the environment."""
    return _app(pickle.loads(bytes.fromhex(os.environ[_SETTINGS_VARIABLE])))


def _listen(host: str, port: int, backlog: int) -> socket.socket:
    family = socket.AF_INET6 if ":" in host else socket.AF_INET
    try:
        listener = socket.create_server((host, port), family=family, backlog=backlog)
    except (OSError, OverflowError) as error:
        number = getattr(error, "errno", None) or 0  # Below 0, it is the resolver's, and has no such words.
        why = os.strerror(number) if number > 0 else error
        raise Error(f"Cannot listen on {host}, port {port}: {why}.") from None
    # Connections inherit this. Without it, an answer's body waits 40 ms for its headers to be acknowledged.
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    return listener
