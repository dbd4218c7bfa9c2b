"""Counts of requests and decisions, in Prometheus's text format."""

from __future__ import annotations

import json
import os
from bisect import bisect_left
from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping
from contextlib import suppress
from pathlib import Path
from time import perf_counter
from typing import Any

from starlette.types import ASGIApp, Message, Receive, Scope, Send

BUCKET_SECONDS = (0.001, 0.0025, 0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1, 2.5, 5, 10)
MOST_SERIES = 2_000  # of decisions. A computed outcome can take any number of values.
FAMILIES = {
    "rulewright_requests_total": ("counter", "Requests, by route and status."),
    "rulewright_request_seconds": ("histogram", "The time to answer, by route."),
    "rulewright_decisions_total": ("counter", "Decisions, by rule, and by outcome where that is text or a boolean."),
    "rulewright_problems_total": ("counter", "Records that had a problem."),
    "rulewright_rules_info": ("gauge", "The version of the rules in use."),
    "rulewright_rules_stale": ("gauge", "1 if the file has a newer version that could not be loaded."),
}


class Metrics:
    """Only the event loop touches it. Several workers add up their counts through the files of a `shared` folder."""

    def __init__(self, shared: Path | None) -> None:
        self._shared = shared
        self._requests: defaultdict[tuple[str, int, int], int] = defaultdict(int)  # by route, status and bucket
        self._seconds: defaultdict[str, float] = defaultdict(float)
        self._decisions: dict[tuple[str, str, Any], int] = {}  # by decision, rule and outcome
        self._problems = 0

    def count_request(self, route: str, status: int, seconds: float) -> None:
        self._requests[route, status, bisect_left(BUCKET_SECONDS, seconds)] += 1
        self._seconds[route] += seconds

    def count_answer(self, answer: Mapping[str, Any]) -> None:
        counts = self._decisions
        for name, decided in answer["decisions"].items():
            value, rules = decided["value"], decided["rule"]
            outcome = value if isinstance(value, str | bool) else ""
            if not isinstance(rules, list):  # Only `collect` gives a list.
                rules = [rules or ""]
            for rule in rules or [""]:
                key = name, rule, outcome
                if key not in counts and len(counts) >= MOST_SERIES:
                    key = name, rule, "(other)"
                counts[key] = counts.get(key, 0) + 1
        self._problems += answer["problem"] is not None

    def share(self) -> None:
        if self._shared:
            with suppress(OSError):  # Counts that are a little old are no reason to stop.
                draft = self._shared / f"{os.getpid()}.tmp"
                draft.write_text(json.dumps(self._samples()))
                draft.replace(draft.with_suffix(".json"))

    def text(self, version: str, is_stale: bool) -> str:
        samples = self._of_all_workers() if self._shared else self._samples()
        samples[_series("rulewright_rules_info", version=version)] = 1
        samples["rulewright_rules_stale"] = int(is_stale)
        lines = []
        for family, (kind, words) in FAMILIES.items():
            lines += [f"# HELP {family} {words}", f"# TYPE {family} {kind}"]
            lines += [f"{series} {value}" for series, value in samples.items() if series.startswith(family)]
        return "\n".join(lines) + "\n"

    def _of_all_workers(self) -> Counter[str]:
        """Our own counts are read from their file too, so that no total falls when another worker is asked next."""
        assert self._shared
        self.share()
        total: Counter[str] = Counter()
        for path in self._shared.glob("*.json"):
            total.update(json.loads(path.read_text()))
        return total

    def _samples(self) -> Counter[str]:
        samples: Counter[Any] = Counter({"rulewright_problems_total": self._problems})
        for (route, status, bucket), count in self._requests.items():
            samples[_series("rulewright_requests_total", route=route, status=status)] += count
            for series, holds in _histogram(route, bucket):
                samples[series] += count * holds
        for route, seconds in self._seconds.items():
            samples.update({_series("rulewright_request_seconds_sum", route=route): seconds})
        for (name, rule, outcome), count in self._decisions.items():
            spelt = json.dumps(outcome) if isinstance(outcome, bool) else outcome
            samples[_series("rulewright_decisions_total", decision=name, rule=rule, outcome=spelt)] += count
        return samples


def _histogram(route: str, bucket: int) -> Iterator[tuple[str, bool]]:
    """Each series of a route's histogram, and whether a request in this bucket counts in it."""
    for position, bound in enumerate((*BUCKET_SECONDS, "+Inf")):
        yield _series("rulewright_request_seconds_bucket", route=route, le=bound), position >= bucket
    yield _series("rulewright_request_seconds_count", route=route), True


def _series(name: str, /, **labels: object) -> str:
    escapes = str.maketrans({"\\": "\\\\", '"': '\\"', "\n": "\\n"})
    return name + "{" + ",".join(f'{key}="{str(value).translate(escapes)}"' for key, value in labels.items()) + "}"


class Counting:
    """ASGI middleware that counts requests by their route's pattern, as any number of paths can be made up."""

    def __init__(self, app: ASGIApp, metrics: Metrics) -> None:
        self._app, self._metrics = app, metrics

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http":
            return await self._app(scope, receive, send)
        start, status = perf_counter(), 500

        def send_noting_status(message: Message) -> Any:
            nonlocal status
            status = message.get("status", status)
            return send(message)

        try:
            await self._app(scope, receive, send_noting_status)
        finally:
            self._metrics.count_request(getattr(scope.get("route"), "path", ""), status, perf_counter() - start)
