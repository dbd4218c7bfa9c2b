"""Deciding one record, a frame, and from a cold start, beside the fastest peers. Name parts to run only those.

Rulewright checks every input, and gives the outcome, its rule and its confidence. The peers check nothing and give
the outcome alone. Each peer's figure is that of its fastest route, and its answers are compared with ours.
"""

import json
import subprocess
import sys
import tempfile
import time
from collections import deque
from functools import partial
from pathlib import Path

import rule_shapes as shapes
from common import best_time, best_times, show, verdict

import rulewright as rw

ROWS = 1_000_000
PATIENCE = 1.0  # seconds. A route that would take longer on all the rows is timed on fewer.


def record_routes(rulebook):
    """Each peer's ways to decide a record, with the way to get the answer out of what it returns."""
    import datalogic_py
    import zen

    logic = datalogic_py.Engine()
    rule, session = logic.compile(shapes.json_logic(rulebook)), logic.session()
    yield "datalogic-py", rule.evaluate, (), lambda answer: answer
    yield "datalogic-py", session.evaluate, (rule,), lambda answer: answer
    for graph in shapes.zen_graphs(rulebook):
        engine = zen.ZenEngine({"loader": {"type": "static", "content": {"rules": graph}}})
        yield "zen-engine", engine.evaluate, ("rules",), lambda answer: answer["result"]["offer"]
        yield "zen-engine", engine.get_decision("rules").evaluate, (), lambda answer: answer["result"]["offer"]


def calls(function, first, records):
    """The job of calling it on each record."""
    arguments = [[each] * len(records) for each in first]
    return lambda: deque(map(function, *arguments, records), 0)


def one_record():
    records = json.loads(shapes.rows(1000).to_json(orient="records"))
    for name, rulebook in shapes.shapes():
        engine = rw.Engine(rulebook)
        results = [engine.decide(record) for record in records]
        expected = [result.scores.get("points", result["offer"]) for result in results]
        peers = {}
        for peer, function, first, answer in record_routes(rulebook):
            assert [answer(function(*first, record)) for record in records[:40]] == expected[:40], peer
            trials = peers.setdefault(peer, {})
            trials[calls(function, first, records)] = best_time(calls(function, first, records[:10]))
        sides = [[calls(engine.decide, (), records)]]
        for trials in peers.values():  # Routes that are far slower than their peer's fastest are left out.
            sides.append([job for job, trial in trials.items() if trial < 5 * min(trials.values())])
        seconds = iter(best_times([job for side in sides for job in side], 15))
        ours, *times = (min(1e6 * next(seconds) / len(records) for _ in side) for side in sides)
        ratio, target = min(times) / ours, 1 if name.startswith("10 ") else 2
        yield name, ours, *times, ratio, target, verdict(ratio >= target)


def frame_routes(rulebook):
    """DuckDB's ways to decide a frame, and then those of polars."""
    import duckdb
    import polars as pl
    import pyarrow as pa

    connection, query = duckdb.connect(), shapes.sql(rulebook)

    def in_duckdb(frame):
        connection.register("rows", pa.Table.from_pandas(frame))
        return connection.sql(query).to_arrow_table().to_pandas()

    def in_polars(enums, engine):
        return lambda frame: (
            shapes.polars_query(rulebook, pl.from_pandas(frame), enums).collect(engine=engine).to_pandas()
        )

    yield [in_duckdb]
    yield [in_polars(enums, engine) for enums in (True, False) for engine in ("streaming", "in-memory")]


def contenders(routes, frame, expected):
    """The routes that are about the fastest on a part of the frame, and the rows to time them on."""
    part = frame[: len(frame) // 8]
    trials = []
    for route in routes:
        start = time.perf_counter()
        answers = route(part)["offer"]
        trials.append(time.perf_counter() - start)
        assert (answers.astype("str") == expected[: len(part)]).all()
    quickest = min(trials)
    close = [route for route, trial in zip(routes, trials) if trial < quickest * 1.5 or trial * 8 < PATIENCE / 4]
    return [(route, part if quickest * 8 > 4 * PATIENCE else frame) for route in close]


def frames():
    frame = shapes.rows(ROWS)
    for name, rulebook in shapes.shapes():
        engine = rw.Engine(rulebook)
        expected = engine.decide_frame(frame)["offer"]
        sides = [
            [(engine.decide_frame, frame)],
            *(contenders(each, frame, expected) for each in frame_routes(rulebook)),
        ]
        jobs = [partial(*run) for side in sides for run in side]
        seconds = iter(best_times(jobs, 1 if name.startswith("1,000") else 4))
        ours, *rates = (max(len(rows) / next(seconds) / 1e6 for _, rows in side) for side in sides)
        ratio = ours / max(rates)
        yield name, ours, *rates, ratio, 2, verdict(ratio >= 2)


def ensembles():
    """Milliseconds a call, once warm. benchmarks/converted.py has large frames."""
    from lightgbm import LGBMClassifier
    from sklearn.ensemble import GradientBoostingClassifier, HistGradientBoostingClassifier
    from xgboost import XGBClassifier

    frame = shapes.rows(10_000)[list(shapes.NUMBERS)]
    y = (frame["debt"] / (frame["income"] + 1e4) + frame.index % 7 / 7 > frame["score"] / 600).astype(int)
    for model in (
        XGBClassifier(),
        LGBMClassifier(verbose=-1),
        HistGradientBoostingClassifier(),
        GradientBoostingClassifier(),
    ):
        engine = rw.Engine(rw.convert(model.fit(frame[:5000], y[:5000])))
        for part in frame[:100], frame:
            assert (engine.decide_frame(part)["prediction"].to_numpy() == model.predict(part)).all()
            jobs = [partial(run, part) for run in (engine.decide_frame, model.predict)]
            ours, theirs = (1e3 * each for each in best_times(jobs, 15))
            yield f"{type(model).__name__}, {len(part):,} rows", ours, theirs, theirs / ours, 1, verdict(ours <= theirs)


def start_up():
    """Seconds in a new process, the interpreter's own start included."""

    def cold(code):
        return partial(subprocess.run, [sys.executable, "-c", code], check=True)

    record = shapes.rows(1).to_json(orient="records")[1:-1]
    with tempfile.TemporaryDirectory() as folder:
        for count in (10, 100, 1000):
            rulebook = shapes.rule_list(count, (0, 0, 1))
            text, stored = Path(folder, f"{count}.rules"), Path(folder, f"{count}.kb")
            text.write_text(str(rulebook))
            with rw.KnowledgeBase(stored) as kb:
                kb.add(rulebook)
            for kind, path in (("a rules file", text), ("a knowledge base", stored)):
                code = f"import rulewright as rw; assert rw.Engine({str(path)!r}).decide({record})['offer']"
                ours, pandas = best_times([cold(code), cold("import pandas")], 3)
                yield f"{count:,} rules in {kind}", ours, pandas, pandas / ours, 1, verdict(ours < pandas)


PARTS = {
    "record": ("One record, microseconds", ["datalogic-py", "zen-engine"], one_record),
    "frame": ("A pandas frame of a million rows, million rows a second", ["DuckDB", "polars"], frames),
    "ensemble": ("A converted ensemble on a small frame, milliseconds", ["its own predict"], ensembles),
    "start": ("From start to first decision, seconds", ["import pandas"], start_up),
}

if __name__ == "__main__":
    for part in sys.argv[1:] or PARTS:
        title, peers, measure = PARTS[part]
        show(title, ["rules", "Rulewright", *peers, "times as fast", "target", ""], measure())
