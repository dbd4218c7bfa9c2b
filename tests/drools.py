"""Drools, the DMN engine of Apache KIE, which tests take as an oracle. It runs as a server on loopback."""

import http.client
import json
import os
import re
import subprocess
import threading
from datetime import date

import pytest

VARIABLE = "RULEWRIGHT_TEST_DROOLS"


class Drools:
    def __init__(self, port):
        self.port = port

    def post(self, path, body, content_type):
        connection = http.client.HTTPConnection("127.0.0.1", self.port, timeout=60)
        try:
            connection.request("POST", path, body.encode(), {"Content-Type": f"{content_type}; charset=UTF-8"})
            response = connection.getresponse()
            text = response.read().decode()
        finally:
            connection.close()
        assert response.status == 200, text[:2000]
        return json.loads(text)

    def decide(self, model, record):
        """Each decision's value by name, with None for one that failed."""
        body = json.dumps({"model": model, "context": record}, default=date.isoformat)
        found = self.post("/jitdmn/dmnresult", body, "application/json")
        return {each["decisionName"]: each["result"] for each in found["decisionResults"]}

    def errors(self, model):
        messages = self.post("/jitdmn/validate", model, "application/xml")
        return [each["message"] for each in messages if each["severity"] == "ERROR"]


@pytest.fixture(scope="module")
def drools():
    if not (program := os.environ.get(VARIABLE)):
        pytest.skip(f"needs Drools: set {VARIABLE} to the jitexecutor of the npm package @kie-tools/jitexecutor-native")
    settings = ["-Dquarkus.http.host=127.0.0.1", "-Dquarkus.http.port=0"]
    with subprocess.Popen([program, *settings], stdout=subprocess.PIPE, text=True) as server:
        try:
            ports = (re.search(r"Listening on: http://127.0.0.1:(\d+)", line) for line in server.stdout)
            port = int(next(filter(None, ports))[1])
            threading.Thread(target=server.stdout.read, daemon=True).start()  # A full pipe would stop it.
            yield Drools(port)
        finally:
            server.kill()
