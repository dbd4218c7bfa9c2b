"""A service under test: in this process, or as the real command on a loopback port."""

import os
import re
import subprocess
import sys
from contextlib import contextmanager

import httpx
from starlette.testclient import TestClient

import rulewright as rw

TOKEN = "a-token-for-tests"
BEARER = {"authorization": f"Bearer {TOKEN}"}


def client(path, **settings):
    """Use it in a `with` block, which starts and stops the service."""
    return TestClient(rw.create_app(path, token=TOKEN, **settings), base_url="http://127.0.0.1:8000", headers=BEARER)


@contextmanager
def running(*arguments, token=TOKEN, **popen):
    """`rulewright serve` on a free port. It gives a client, with the `process` and the printed `link` on it."""
    command = [sys.executable, "-m", "rulewright", "serve", *map(str, arguments), "--port", "0"]
    environment = os.environ | {"RULEWRIGHT_TOKEN": token or ""}
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True, env=environment, **popen) as process:
        try:
            link = re.search(r"http://\S+", process.stdout.readline())[0]
            headers = {"authorization": f"Bearer {token}"} if token else {}
            with httpx.Client(base_url=link.split("?")[0], headers=headers, timeout=60, trust_env=False) as http:
                http.process, http.link = process, link
                yield http
        finally:
            process.terminate()
