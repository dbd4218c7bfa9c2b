import runpy
from pathlib import Path

import pytest
from fastapi.testclient import TestClient

EXAMPLES = Path(__file__).resolve().parents[2] / "examples"
APPLICANT = {"customer id": "c1", "age": 41, "income": 52000, "debt": 9000, "savings": None, "employment": "salaried"}


@pytest.fixture
def rules(tmp_path):
    path = tmp_path / "policy.rules"
    path.write_text((EXAMPLES / "service.rules").read_text())
    return path


@pytest.fixture
def client(rules):
    return TestClient(runpy.run_path(str(EXAMPLES / "service.py"))["create_app"](rules))


def test_decides_and_explains(client):
    answer = client.post("/decide?explain=true", json=APPLICANT).json()
    assert answer["decisions"]["risk"] == {"value": "low", "rule": "steady", "confidence": 0.93}
    assert answer["decisions"]["offer"]["value"] == "approve"
    assert answer["scores"] == {"stability": 3}
    assert "yes  steady: stability >= 3" in answer["explanation"]
    flagged = client.post("/decide", json=APPLICANT | {"customer id": "c13"}).json()
    assert flagged["decisions"]["offer"]["rule"] == "flagged"


@pytest.mark.parametrize("cell", ["lots", [1], {"a": 1}, True, -1, None])
def test_an_invalid_applicant_is_told_why(client, cell):
    answer = client.post("/decide", json=APPLICANT | {"income": cell})
    assert answer.status_code == 422
    assert "`income`" in answer.json()["problem"]


def test_reloads_good_rules_and_survives_bad_ones(client, rules):
    before = client.post("/decide", json=APPLICANT).json()
    text = rules.read_text()
    rules.write_text(text + "decision {")
    assert client.post("/reload").status_code == 409
    assert client.post("/decide", json=APPLICANT).json() == before
    rules.write_text(text.replace("stability >= 3", "stability >= 4"))
    version = client.post("/reload").json()["version"]
    after = client.post("/decide", json=APPLICANT).json()
    assert (after["decisions"]["offer"]["value"], after["version"]) == ("refer", version)
    assert version != before["version"]
