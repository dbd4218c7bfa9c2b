from http.server import BaseHTTPRequestHandler, HTTPServer
from threading import Thread
from types import SimpleNamespace

import pytest

import rulewright as rw
from tests.kb.helpers import RULES


@pytest.fixture
def kb(tmp_path):
    with rw.KnowledgeBase(tmp_path / "test.kb") as opened:
        opened.add(RULES)
        yield opened


@pytest.fixture
def server():
    """A server of our own on the loopback address, which notes each request."""
    requests = []

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            requests.append(self.path)
            self.send_error(404)

        do_POST = do_GET

        def log_message(self, *_):
            pass

    with HTTPServer(("127.0.0.1", 0), Handler) as listening:
        Thread(target=listening.serve_forever, args=(0.01,), daemon=True).start()
        yield SimpleNamespace(url=f"http://127.0.0.1:{listening.server_port}/", requests=requests)
        listening.shutdown()
