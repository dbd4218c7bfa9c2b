import time

import pytest

import rulewright as rw
from tests.serving import client


def count_to(engine, last, progress):
    for number in range(last):
        progress(number)
    print("Stray output does no harm.")
    return engine.decisions


def spin(engine):
    deadline = time.monotonic() + 30
    while time.monotonic() < deadline:
        pass


def test_slow_work_reports_progress_and_is_stopped_at_its_limit(loans):
    with client(loans) as http:
        service, seen = http.app.state.service, []
        with pytest.raises(rw.LimitError, match=r"time limit of 0\.1 s"):
            http.portal.call(lambda: service.slow(spin, seconds=0.1))
        assert http.portal.call(lambda: service.slow(count_to, 3, progress=seen.append)) == ("loan",)
        assert seen == [0, 1, 2]
        with pytest.raises(rw.RuleError, match="line 1"):
            http.portal.call(service.slow, rw.Engine.why, "watched(")
