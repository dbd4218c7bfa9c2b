"""The real command, while requests keep coming."""

import os
import resource
import signal
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress

import httpx
import pytest

import rulewright as rw
from tests.serving import client, running

CLIENTS, MOST_REQUESTS = 4, 20_000
RECORD = {"income": 4000, "customer": "c1"}


def until(holds, seconds=30):
    deadline = time.monotonic() + seconds
    while not holds():
        assert time.monotonic() < deadline
        time.sleep(0.02)


@contextmanager
def under_load(http, may_die=False):
    """Gives the list of answers so far."""
    answers, done = [], threading.Event()

    def ask():
        with suppress(*[httpx.TransportError] * may_die):
            for _ in range(MOST_REQUESTS):
                if done.is_set():
                    return
                answers.append(http.post("/decide", json=RECORD).raise_for_status().json())

    with ThreadPoolExecutor(CLIENTS) as pool:
        clients = [pool.submit(ask) for _ in range(CLIENTS)]
        try:
            yield answers
        finally:
            done.set()
    for each in clients:
        each.result()


def test_kills_lose_no_answered_decision(loans, tmp_path):
    log, answered = tmp_path / "decisions.log", {}
    for workers, enough in [(1, 37), (2, 150), (1, 400)]:
        with (
            running(loans, "--log", log, "--workers", workers, start_new_session=True) as http,
            under_load(http, may_die=True) as answers,
        ):
            until(lambda: len(answers) >= enough)  # noqa: B023
            os.killpg(http.process.pid, signal.SIGKILL)
        answered |= {answer["id"]: {"loan": answer["decisions"]["loan"]["value"]} for answer in answers}
        assert answered.items() <= {entry.id: entry.outcomes for entry in rw.DecisionLog(log).entries()}.items()


def test_a_full_disk_gives_an_error_and_no_decision(loans, tmp_path):
    log, statuses, answered = tmp_path / "decisions.log", set(), []
    with running(loans, "--log", log) as http:
        usual = resource.prlimit(http.process.pid, resource.RLIMIT_FSIZE)
        resource.prlimit(http.process.pid, resource.RLIMIT_FSIZE, (200_000, usual[1]))
        for _ in range(40):
            answer = http.post("/decide", json=RECORD)
            statuses.add(answer.status_code)
            answered += [answer.json()["id"]] if answer.is_success else []
        assert statuses == {200, 503} and set(answer.json()) == {"error"} and "disk is full" in answer.text
        assert http.get("/health").json()["log"] == "failing"
        resource.prlimit(http.process.pid, resource.RLIMIT_FSIZE, usual)
        answered.append(http.post("/decide", json=RECORD).json()["id"])
    assert [entry.id for entry in rw.DecisionLog(log).entries()] == answered


def test_new_rules_and_facts_are_taken_up_without_dropping_a_request(loans):
    def outcome(answer):
        return answer["decisions"]["loan"]["value"]

    with running(loans) as http, rw.KnowledgeBase(loans) as kb, under_load(http) as answers:
        until(lambda: answers)
        old = kb.rulebook.version
        kb.add(str(kb.rulebook).replace("3000", "5000"))
        until(lambda: outcome(answers[-1]) == "decline")
        kb.insert("watched", [("c1",)])
        until(lambda: outcome(answers[-1]) == "refer")
    assert all((answer["version"] == old) == (outcome(answer) == "approve") for answer in answers)


@pytest.mark.parametrize("bad", ["decision y first { if x >", "", None])
def test_a_bad_version_leaves_the_old_in_use(tmp_path, bad):
    path, text = tmp_path / "a.rules", 'attribute x: number. decision y first { if x > 0 then "old". }'
    path.write_text(text)
    with client(path) as http:
        path.unlink() if bad is None else path.write_text(bad)
        until(lambda: http.get("/health").json()["rules"] == "stale")
        assert http.post("/decide", json={"x": 1}).json()["decisions"]["y"]["value"] == "old"
        path.write_text(text.replace("old", "new"))
        until(lambda: http.get("/health").json()["rules"] == "current")
        assert http.post("/decide", json={"x": 1}).json()["decisions"]["y"]["value"] == "new"


def test_nothing_is_changed_without_leave_to_edit(loans):
    from starlette.exceptions import HTTPException

    def watch(kb):
        return kb.insert("watched", [("c1",)])

    with client(loans) as http, pytest.raises(HTTPException, match="403"):
        http.portal.call(http.app.state.service.change, watch)
    with client(loans, edit=True) as http:
        assert http.post("/decide", json=RECORD).json()["decisions"]["loan"]["value"] == "approve"
        http.portal.call(http.app.state.service.change, watch)
        assert http.post("/decide", json=RECORD).json()["decisions"]["loan"]["value"] == "refer"
