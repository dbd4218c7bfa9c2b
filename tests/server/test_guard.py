import pytest

import rulewright as rw
from tests.serving import TOKEN, client, running

RECORD = {"income": 4000, "customer": "c1"}


@pytest.fixture
def http(loans):
    with client(loans, limits=rw.ServerLimits(body_bytes=1000), allow_hosts=["rules.example"]) as http:
        yield http


def test_every_route_but_health_needs_the_token(http):
    del http.headers["authorization"]
    assert http.get("/health").json() == {"status": "ok", "rules": "current"}
    paths = {getattr(route, "path", "/") for route in http.app.routes} - {"/health"} | {"/nothing"}
    for path in paths:
        for method in ("GET", "POST"):
            for headers in ({}, {"authorization": "Bearer wrong"}, {"authorization": TOKEN}):
                assert http.request(method, path, headers=headers).status_code == 401, path


def test_a_browser_swaps_the_token_for_a_cookie(http):
    del http.headers["authorization"]
    assert http.get("/?token=wrong").status_code == 401
    answer = http.get(f"/page?a=1&token={TOKEN}", follow_redirects=False)
    assert (answer.status_code, answer.headers["location"]) == (303, "/page?a=1")
    cookie = answer.headers["set-cookie"]
    assert "HttpOnly" in cookie and "SameSite=strict" in cookie and TOKEN not in cookie
    assert http.post("/decide", json=RECORD, headers={"origin": "http://127.0.0.1:8000"}).status_code == 200
    assert http.post("/decide", json=RECORD, headers={"sec-fetch-site": "same-site"}).status_code == 403


@pytest.mark.parametrize("origin", ["http://other.example", "http://127.0.0.1:8001", "null"])
def test_other_origins_are_refused(http, origin):
    assert http.post("/decide", json=RECORD, headers={"origin": origin}).status_code == 403


@pytest.mark.parametrize(
    ("host", "status"),
    [("localhost:1", 200), ("[::1]:80", 200), ("Rules.Example", 200), ("other.example", 400), ("a@localhost", 400)],
)
def test_only_our_hosts_are_answered(http, host, status):
    assert http.post("/decide", json=RECORD, headers={"host": host}).status_code == status


def test_answers_and_refusals_carry_the_policy(http):
    for answer in (http.get("/health"), http.get("/nothing"), http.get("/nothing", headers={"authorization": ""})):
        assert "default-src 'none'" in answer.headers["content-security-policy"]
        assert "unsafe" not in answer.headers["content-security-policy"]


def test_a_long_body_is_refused_whether_or_not_its_length_is_stated(http):
    assert http.post("/decide", content=b" " * 1001).status_code == 413
    assert http.post("/decide", content=iter([b" " * 600] * 2)).status_code == 413
    assert http.post("/decide", files={"a": b" " * 2000}).status_code == 415


def test_an_app_is_never_made_without_a_token(loans, monkeypatch):
    monkeypatch.setenv("RULEWRIGHT_TOKEN", "")
    with pytest.raises(rw.DataError, match="needs a token"):
        rw.create_app(loans)


@pytest.mark.parametrize("workers", [1, 2])
def test_the_command_makes_a_token_and_prints_it_in_the_link(loans, workers):
    with running(loans, "--workers", workers, token=None) as http:
        assert http.link.startswith("http://127.0.0.1:")
        assert http.post("/decide", json=RECORD).status_code == 401
        http.get(http.link)
        assert http.post("/decide", json=RECORD).json()["decisions"]["loan"]["value"] == "approve"
