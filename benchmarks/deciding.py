"""Deciding one record, a frame, and from a cold start, beside the fastest peers. Name parts to run only those.

Rulewright checks every input. For one record, the outcome and its rule are read from the result inside the timing,
and a frame gets the outcome, its rule and its confidence. The peers check nothing and give the outcome alone. Each
peer's figure is that of its fastest route, and its answers are compared with ours. A cold figure is the first call
of a new engine, which compiles the rules.
"""

import compileall
import json
import subprocess
import sys
import tempfile
import time
from functools import partial
from pathlib import Path

import rule_shapes as shapes
from common import best_time, best_times, show, verdict

import rulewright as rw

ROWS = 1_000_000
ENSEMBLE_NODES = 100_000
PATIENCE = 1.0  # seconds. A route that would take longer on all the rows is timed on fewer.


def first_call(function, argument):
    """What one call gives, and its seconds."""
    start = time.perf_counter()
    answer = function(argument)
    return answer, time.perf_counter() - start


def record_routes(rulebook):
    """Each peer's ways to decide a list of records. Each is a plain loop, as ours is."""
    import datalogic_py
    import zen

    logic = datalogic_py.Engine()
    rule, session = logic.compile(shapes.json_logic(rulebook)), logic.session()
    yield "datalogic-py", lambda records: [rule.evaluate(record) for record in records]
    yield "datalogic-py", lambda records: [session.evaluate(rule, record) for record in records]
    for graph in shapes.zen_graphs(rulebook):
        engine = zen.ZenEngine({"loader": {"type": "static", "content": {"rules": graph}}})
        for evaluate in partial(engine.evaluate, "rules"), engine.get_decision("rules").evaluate:
            yield "zen-engine", lambda records, run=evaluate: [run(record)["result"]["offer"] for record in records]


def outcomes_and_rules(engine, records):
    """Each record's outcome, and the name of the rule that gave the last."""
    outcomes = []
    for record in records:
        result = engine.decide(record)
        outcomes.append(result["offer"])
        rule = result.rules["offer"]
    return outcomes, rule


def one_record():
    records = json.loads(shapes.rows(1000).to_json(orient="records"))
    for name, rulebook in shapes.shapes():
        engine = rw.Engine(rulebook)
        _, cold = first_call(partial(outcomes_and_rules, engine), records[:1])
        expected = [result.scores.get("points", result["offer"]) for result in map(engine.decide, records[:40])]
        peers = {}
        for peer, route in record_routes(rulebook):
            assert route(records[:40]) == expected, peer
            peers.setdefault(peer, {})[partial(route, records)] = best_time(partial(route, records[:10]))
        sides = [[partial(outcomes_and_rules, engine, records)]]
        for trials in peers.values():  # Routes that are far slower than their peer's fastest are left out.
            sides.append([job for job, trial in trials.items() if trial < 5 * min(trials.values())])
        seconds = iter(best_times([job for side in sides for job in side], 15))
        ours, *times = (min(1e6 * next(seconds) / len(records) for _ in side) for side in sides)
        ratio, target = min(times) / ours, 1 if name.startswith("10 ") else 2
        yield name, ours, 1e6 * cold, *times, ratio, target, verdict(ratio >= target)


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
        answers, seconds = first_call(route, part)
        trials.append(seconds)
        assert (answers["offer"].astype("str") == expected[: len(part)]).all()
    quickest = min(trials)
    close = [route for route, trial in zip(routes, trials) if trial < quickest * 1.5 or trial * 8 < PATIENCE / 4]
    return [(route, part if quickest * 8 > 4 * PATIENCE else frame) for route in close]


def frames():
    frame = shapes.rows(ROWS)
    for name, rulebook in shapes.shapes():
        engine = rw.Engine(rulebook)
        decided, cold = first_call(engine.decide_frame, frame)
        expected = decided["offer"]
        sides = [
            [(engine.decide_frame, frame)],
            *(contenders(each, frame, expected) for each in frame_routes(rulebook)),
        ]
        jobs = [partial(*run) for side in sides for run in side]
        seconds = iter(best_times(jobs, 1 if name.startswith("1,000") else 4))
        ours, *rates = (max(len(rows) / next(seconds) / 1e6 for _, rows in side) for side in sides)
        ratio = ours / max(rates)
        yield name, ours, ROWS / cold / 1e6, *rates, ratio, 2, verdict(ratio >= 2)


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
            decided, cold = first_call(engine.decide_frame, part)
            assert (decided["prediction"].to_numpy() == model.predict(part)).all()
            jobs = [partial(run, part) for run in (engine.decide_frame, model.predict)]
            ours, theirs = (1e3 * each for each in best_times(jobs, 15))
            name = f"{type(model).__name__}, {len(part):,} rows"
            yield name, ours, 1e3 * cold, theirs, theirs / ours, 1, verdict(ours <= theirs)


def seconds_to_run(code):
    """From starting a new interpreter until it has run this code. The time that it takes to exit is not counted."""
    start = time.perf_counter()
    with subprocess.Popen(
        [sys.executable, "-c", f"{code}; print('done', flush=True)"], stdout=subprocess.PIPE
    ) as child:
        assert child.stdout.readline().strip() == b"done"
        return time.perf_counter() - start


def first_decision(path, rulebook):
    """The code that opens these rules, decides one record and checks the outcome."""
    record = json.loads(shapes.rows(1).to_json(orient="records"))[0]
    outcome = rw.Engine(rulebook).decide(record)["offer"]
    return f"import rulewright as rw; e = rw.Engine({str(path)!r}); assert e.decide({record})['offer'] == {outcome!r}"


def start_up():
    """Seconds in a new process, the interpreter's own start included."""
    compileall.compile_dir(Path(rw.__file__).parent, quiet=1)  # pip does this for an installed package, such as pandas.
    with tempfile.TemporaryDirectory() as folder:
        for count in (10, 100, 1000):
            rulebook = shapes.rule_list(count, (0, 0, 1))
            text, stored = Path(folder, f"{count}.rules"), Path(folder, f"{count}.kb")
            text.write_text(str(rulebook))
            with rw.KnowledgeBase(stored) as kb:
                kb.add(rulebook)
            for kind, path in (("a rules file", text), ("a knowledge base", stored)):
                code = first_decision(path, rulebook)
                rounds = [(seconds_to_run(code), seconds_to_run("import pandas")) for _ in range(5)]
                ours, pandas = map(min, zip(*rounds))
                yield f"{count:,} rules in {kind}", ours, "import pandas", pandas, verdict(ours < pandas)
        rulebook, stored = shapes.ensemble(ENSEMBLE_NODES), Path(folder, "ensemble.kb")
        with rw.KnowledgeBase(stored) as kb:
            kb.add(rulebook)
        ours = min(map(seconds_to_run, [first_decision(stored, rulebook)] * 3))
        yield f"an ensemble of {ENSEMBLE_NODES:,} nodes in a knowledge base", ours, "a second", 1, verdict(ours < 1)


def beside(*peers):
    """The columns of a comparison with these peers."""
    return ["Rulewright", "cold", *peers, "times as fast", "target"]


PARTS = {
    "record": ("One record, microseconds", beside("datalogic-py", "zen-engine"), one_record),
    "frame": ("A pandas frame of a million rows, million rows a second", beside("DuckDB", "polars"), frames),
    "ensemble": ("A converted ensemble on a small frame, milliseconds", beside("its own predict"), ensembles),
    "start": ("From start to first decision, seconds", ["Rulewright", "target: less than", "seconds"], start_up),
}

if __name__ == "__main__":
    for part in sys.argv[1:] or PARTS:
        title, columns, measure = PARTS[part]
        show(title, ["rules", *columns, ""], measure())
