"""How long every command and public function takes, and how that grows with its input.

First each command runs in a new process, as a user meets it. Then each command and function runs on the usual input
and on ten times that, in a fork of a process that has done the imports, which shows the job's own time and memory.
All times are processor time.

Arguments keep only the jobs whose names hold one of them. `--usual N` sets the rows of the usual input, and `--shapes`
tries four extreme shapes of table in place of the mixed one, which takes much longer.
"""

import os

os.environ.update(OMP_NUM_THREADS="1", OPENBLAS_NUM_THREADS="1")  # An idle thread that spins would count as work.

import argparse
import compileall
import gc
import importlib
import inspect
import multiprocessing
import pkgutil
import random
import resource
import shlex
import shutil
import signal
import subprocess
import sys
import tempfile
import time
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd
from click.testing import CliRunner
from common import show, verdict
from lightgbm import Booster, LGBMClassifier

import rulewright as rw
from rulewright.cli import COMMANDS, main
from rulewright.extractors.learn import METHODS

MIXED = {"mixed": {"columns": 16, "classes": 4, "categories": 40, "gaps": 0.2}}
EXTREMES = {
    "wide": {"columns": 80},
    "many classes": {"classes": 20},
    "many categories": {"categories": 400},
    "mostly missing": {"gaps": 0.8},
}
SHAPES = MIXED | EXTREMES
HELP_TARGET = 0.2  # seconds
LIMIT = 15  # Seconds, after which a run is stopped.
NOISE = 0.02  # A shorter run counts as this long in a ratio.
GOAL = {"y": "k0"}
MINING = {"stable": ["c0", "c2"], "flexible": ["x0", "x1", "c1"], "min_confidence": 0.3}
# What a function is given, by the names of its parameters.
GIVEN = {
    "frame": lambda: pd.read_parquet("t.parquet"),
    "inputs": lambda: pd.read_parquet("t.parquet").drop(columns="y"),
    "records": lambda: pd.read_csv("tenth.csv").to_dict("records"),
    "kb": lambda: rw.KnowledgeBase("t.kb"),
    "engine": lambda: rw.Engine("t.kb"),
    "learned": lambda: rw.Engine("t.kb").rulebook,
    "model": lambda: Booster(model_file="many.txt"),
    "many": lambda: rw.Engine("many.kb").rulebook,
}


class Measured(NamedTuple):
    seconds: float
    megabytes: float
    note: str  # why the job did not finish, if it did not


class Growth(NamedTuple):
    name: str
    shape: str
    usual_seconds: float
    large_seconds: float
    megabytes: int
    ratio: float
    note: str


def network(frame):
    return rw.networks.evaluate(rw.networks.prune(rw.networks.train(frame, "y"), frame, "y"), frame, "y")


# A job is a command line or a function. These grow with the table, under the same few learned rules.
BY_ROWS = [
    "learn t.csv --target y -o new.kb",
    "extract few.txt numbers.csv",
    "rank t.csv --target y",
    "lags t.csv --target x0",
    "measure t.kb t.csv --store",
    "decide t.kb t.csv --reasons -o out.csv",
    "recommend t.kb tenth.csv --goal y=k0 -o out.csv",
    "actions t.csv --target y --undesired k1 --desired k0 --stable c0 --flexible x0 --flexible c1",
    "advise t.kb t.csv -o out.csv",
    "load new.kb t.csv",
    "export t.kb --format turtle -o out.ttl",
    "query t.kb 'find t(c0: ?c, y: ?y).'",
    "sparql t.kb 'SELECT ?y (COUNT(*) AS ?n) { ?f a rel:t ; attr:y ?y } GROUP BY ?y'",
    "repl t.kb",
    "report t.kb t.csv -o out.html",
    "diff t.kb other.rules t.csv",
    "decide t.kb t.csv -o out.csv --log new.log",
    "log search t.log --where c0=v1",
    "log replay t.log other.rules",
    "log erase t.log --where c0=v1",
    "monitor t.kb t.log",
    "monitor t.kb decided.csv --challenger other.rules",
    "learn two.csv --target y --method scorecard",
    "scale card.kb --outcome k0",
    "refit card.kb two.csv",
    "cutoff card.kb two.csv --outcome k1 --approval-rate 0.6",
    "evidence card.kb two.csv",
    "report card.kb two.csv -o out.html",
    "learn amounts.csv --target amount",
    "report amount.kb amounts.csv -o out.html",
    *((f"rw.learn, {method}", partial(rw.learn, target="y", method=method)) for method in METHODS),
    ("rw.learn_series", lambda frame: rw.learn_series(frame.iloc[:, :8].dropna(subset="x0"), "x0")),
    ("rw.lag_table", lambda frame: rw.lag_table(frame, "x0")),
    ("rw.RuleClassifier", lambda inputs, frame: rw.RuleClassifier("cart").fit(inputs, frame["y"]).predict(inputs)),
    ("rw.extract", lambda inputs: rw.extract(lambda rows: rows["x0"] > rows["x1"], inputs)),
    ("rw.networks", network),
    ("rw.read_table", lambda: rw.read_table("t.csv")),
    ("rw.rank", lambda frame: rw.rank(frame, "y")),
    ("rw.evaluate", lambda learned, frame: rw.evaluate(learned, frame)),
    ("rw.measure", lambda learned, frame: rw.measure(learned, frame)),
    ("rw.unexpected", lambda learned, frame: rw.unexpected(learned, frame)),
    ("rw.mine_actions", lambda frame: rw.mine_actions(frame, "y", "k1", "k0", **MINING).to_frame()),
    ("rw.lowest_cost", lambda frame: rw.lowest_cost(frame, "y", "k1", "k0", known_cost=2, max_cost=5, **MINING)),
    ("Engine.decide", lambda engine, records: [engine.decide(record).explain() for record in records]),
    ("Engine.reasons", lambda engine, records: [engine.reasons(record) for record in records]),
    ("Engine.recommend", lambda engine, records: [engine.recommend(record, GOAL) for record in records[::10]]),
    ("Engine.advise", lambda engine, records: [engine.advise(record) for record in records]),
    ("Engine.decide_frame", lambda engine, frame: engine.decide_frame(frame, scores=True, probabilities=True)),
    ("Engine.query", lambda engine: engine.query("find t(y: ?y) and ?n = count(t(y: ?y, c0: ?_)).")),
    ("Engine.why", lambda engine: (engine.why('t(y: "k0")'), engine.why_not('t(y: "none")'))),
    ("Engine.sparql", lambda engine: engine.sparql('SELECT ?c { ?f attr:y "k0" ; attr:c0 ?c }')),
    ("KnowledgeBase.insert", lambda kb, frame: kb.insert("more", frame)),
    ("KnowledgeBase.facts", lambda kb: kb.facts("t")),
    ("KnowledgeBase.search", lambda kb: kb.search(y="k0")),
    ("KnowledgeBase.retract", lambda kb: kb.retract("t", y="k0")),
    ("KnowledgeBase.graph", lambda kb: kb.graph()),
]
# These grow with the rulebook, which has a rule, or its model a tree, for each 20 rows.
BY_RULES = [
    "show many.kb",
    "declare many.kb x0 --cost 2",
    "cutoff many.kb --outcome k0 --chance 0.3",
    "check many.kb",
    "versions many.kb",
    *(f"export many.kb -o out.{ending}" for ending in ("sql", "pmml", "dmn", "xlsx")),
    *(f"load new.kb many.{ending}" for ending in ("rules", "pmml", "dmn", "xlsx")),
    ("rw.parse", lambda: str(rw.parse(Path("many.rules").read_text()))),
    ("rw.simplify", lambda many: rw.simplify(many)),
    ("rw.flatten", lambda many: rw.flatten(many)),
    ("rw.check", lambda many: rw.check(many, overlaps=False)),
    ("rw.diff", lambda many: rw.diff(many, rw.move_cutoff(many, "k0", 0.3))),
    ("rw.move_cutoff", lambda many: rw.move_cutoff(many, "k0", 0.3)),
    ("rw.convert", lambda model: rw.convert(model)),
    ("rw.pair_actions", lambda many: rw.pair_actions(many, "k1", "k0")),
    ("rw.Engine", lambda records: rw.Engine("many.kb").decide(records[0])),
    ("Engine.to_sql", lambda many: rw.Engine(many).to_sql()),
    ("KnowledgeBase.add", lambda many: rw.KnowledgeBase("new.kb").add(many)),
]
JOBS = dict((job, job) if isinstance(job, str) else job for job in BY_ROWS + BY_RULES)
COMMAND_LINES = [job for job in JOBS.values() if isinstance(job, str)]
SERVE = "serve t.kb --port 0"
REPL_SCRIPT = """
.schema
find t(y: ?y).
why t(y: "k0")
SELECT ?c { ?f attr:y "k0" ; attr:c0 ?c }
decide (x0: 50, x1: 40, c0: "v0", c1: "v1")
why
recommend y = "k0"
advise
"""


def table(rows, columns=10, classes=2, categories=5, gaps=0.0):
    """Numbers `x` and categories `c`, with a class `y` that follows the first two of each."""
    rng, odds, made = np.random.default_rng(0), 1 / np.arange(1, categories + 1), {}
    for at in range(columns // 2):
        made[f"x{at}"] = rng.normal(50, 15, rows).round(1)
        made[f"c{at}"] = rng.choice(categories, rows, p=odds / odds.sum())
    lean = made["x0"] - made["x1"] + 20 * (made["c0"] % 2) * (made["c1"] < 2) + rng.normal(0, 5, rows)
    frame = pd.DataFrame({name: np.char.add("v", c.astype(str)) if name < "x" else c for name, c in made.items()})
    return frame.mask(rng.random(frame.shape) < gaps).assign(y=[f"k{k}" for k in pd.qcut(lean, classes, labels=False)])


def rule_list(frame, count):
    rng, names, classes = random.Random(0), list(frame.columns[:-1]), sorted(set(frame["y"]))
    lines = [f"attribute {name}: {'text' if name < 'x' else 'number'} optional flexible." for name in names]
    lines += ["decision y first {"]
    for at in range(count + 1):
        low, label, other = rng.randint(20, 80), classes[at % len(classes)], classes[(at + 1) % len(classes)]
        (x, z), c = rng.sample(names[::2], 2), rng.choice(names[1::2])
        when = f'if {x} > {low} and {x} < {low + 5} and {z} < {rng.randint(20, 80)} and {c} = "v{at % 5}" then'
        seen = f'"{label}": {rng.randint(11, 90)}, "{other}": 10'
        lines.append(f'{when if at < count else "otherwise"} "{label}" seen ({seen}).')
    return "\n".join([*lines, "}"])


def prepare(folder, shape, rows):
    """Write the files that the jobs read."""
    folder.mkdir()
    os.chdir(folder)
    frame, sample = table(rows, **SHAPES[shape]), table(2000, **SHAPES[shape])
    frame.to_csv("t.csv", index=False)
    frame.to_parquet("t.parquet")
    frame[: rows // 10].to_csv("tenth.csv", index=False)
    frame.filter(like="x").to_csv("numbers.csv", index=False)
    for name, trees in (("few.txt", 10), ("many.txt", rows // 20)):
        model = LGBMClassifier(n_estimators=trees, num_leaves=8, verbose=-1, n_jobs=1)
        model.fit(sample.filter(like="x")[:500], sample["y"][:500] < "k1").booster_.save_model(name)
    Path("other.rules").write_text(str(rw.learn(sample, "y", method="cart", max_terms=20)))
    Path("many.rules").write_text(rule_list(sample, rows // 20))
    with rw.KnowledgeBase("many.kb") as kb:
        kb.load("many.rules")
    learned = rw.learn(sample, "y", method="cart", max_terms=40)
    with rw.KnowledgeBase("t.kb") as kb:
        kb.add(learned)
        for name in {"x0", "x1", "c1"} & learned.attributes.keys():
            kb.declare(name, flexible=True)
        kb.add(rw.mine_actions(sample, "y", "k1", "k0", ["c2"], ["x0", "x1"], 4, 0.1, max_length=2).rulebook)
        kb.load("t.csv")
    for ending in ("pmml", "dmn", "xlsx"):
        rw.export("many.kb", f"many.{ending}")
    with rw.Engine("t.kb", log="t.log") as engine:
        engine.decide_file("t.csv", "decided.csv")
    prepare_scores(rows)


def prepare_scores(rows):
    """A scorecard needs two classes, and an amount a numeric target, whatever the shape."""

    def with_amount(frame):
        return frame.drop(columns="y").assign(amount=frame["x0"] - frame["x1"] + frame["x2"] ** 2 / 100)

    table(rows).to_csv("two.csv", index=False)
    with_amount(table(rows)).to_csv("amounts.csv", index=False)
    with rw.KnowledgeBase("card.kb") as kb:
        kb.add(rw.learn(table(1000), "y", method="scorecard"))
    with rw.KnowledgeBase("amount.kb") as kb:
        kb.add(rw.learn(with_amount(table(1000)), "amount"))


def command(line):
    done = CliRunner().invoke(main, shlex.split(line), REPL_SCRIPT, catch_exceptions=False)
    if done.stderr.endswith("Aborted!\n"):
        raise KeyboardInterrupt
    if "Error: " in done.stderr:
        raise rw.Error(done.stderr.split("Error: ")[1])


def megabytes(field):
    return int(Path("/proc/self/status").read_text().split(f"{field}:")[1].split()[0]) / 1024


@contextmanager
def limited():
    signal.signal(signal.SIGPROF, signal.default_int_handler)
    signal.setitimer(signal.ITIMER_PROF, LIMIT)
    try:
        yield
    finally:
        signal.setitimer(signal.ITIMER_PROF, 0)


def measure(name, folder):
    """Run a job in a copy of the folder."""
    job, note = JOBS[name], ""
    with tempfile.TemporaryDirectory(dir=folder.parent) as copy:
        os.chdir(shutil.copytree(folder, copy, dirs_exist_ok=True))
        job = partial(command, job) if isinstance(job, str) else job
        given = {name: GIVEN[name]() for name in inspect.signature(job).parameters if name in GIVEN}
        Path("/proc/self/clear_refs").write_text("5")  # The peak starts again from here.
        memory, start = megabytes("VmRSS"), time.process_time()
        try:
            with limited():
                job(**given)
        except rw.Error as error:
            note = f"refused: {str(error).splitlines()[0][:90]}"
        except KeyboardInterrupt:
            note = "**stopped**"
        return Measured(time.process_time() - start, megabytes("VmHWM") - memory, note)


def warm():
    ours = (module.name for module in pkgutil.walk_packages(rw.__path__, "rulewright."))
    for name in (*ours, "sklearn.ensemble", "scipy.optimize", "networkx", "pyarrow.dataset", "clevercsv"):
        if not name.endswith("__main__"):
            importlib.import_module(name)
    rw.Engine(rw.parse(str(rw.learn(table(100), "y", method="cart")))).decide_frame(table(100))
    gc.freeze()


def growth(pool, names, folders):
    """A row for each job, on the shape where its time grows fastest. `folders` has a usual and a large for each."""
    runs = {
        (name, shape): [pool.apply_async(measure, (name, folder)) for folder in pair]
        for name in names
        for shape, pair in folders.items()
    }
    for name in names:
        rows = []
        for shape in folders:
            usual, large = (run.get() for run in runs[name, shape])
            ratio = large.seconds / max(usual.seconds, NOISE) / 10
            seconds = round(usual.seconds, 3), round(large.seconds, 3)
            rows.append(
                Growth(name, shape, *seconds, round(large.megabytes), round(ratio, 2), large.note or usual.note)
            )
        yield max(rows, key=lambda row: row.ratio)


def in_new_process(line, folder):
    """A command's processor seconds, and its error if it had one. The server is ended once it is ready."""

    def seconds_so_far():
        usage = resource.getrusage(resource.RUSAGE_CHILDREN)
        return usage.ru_utime + usage.ru_stime

    words = [sys.executable, "-m", "rulewright", *shlex.split(line)]
    pipes = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.PIPE)
    with tempfile.TemporaryDirectory(dir=folder.parent) as copy:
        shutil.copytree(folder, copy, dirs_exist_ok=True)
        start = seconds_so_far()
        with subprocess.Popen(words, cwd=copy, text=True, **pipes) as process:
            if line == SERVE:
                process.stdout.readline()
                process.terminate()
            _, messages = process.communicate(REPL_SCRIPT)
        return seconds_so_far() - start, messages.partition("Error: ")[2].partition("\n")[0][:90]


def cold_starts(pool, lines, folder):
    runs = [pool.apply_async(in_new_process, (line, folder)) for line in lines]
    for line, run in zip(lines, runs):
        seconds, error = run.get()
        if line.endswith("--help"):
            yield line, round(seconds, 2), f"under {HELP_TARGET}", verdict(seconds < HELP_TARGET)
        else:
            yield line, round(seconds, 2), "", error and f"refused: {error}"


def run(parts, usual, shapes):
    # The list of commands imports every command's module, so no command's own help is slower.
    lines = ["--help", SERVE, *COMMAND_LINES]
    assert {line.split()[0] for line in lines} >= set(COMMANDS)
    lines, names = ([name for name in each if any(part in name for part in parts)] for each in (lines, JOBS))
    sizes = usual, 10 * usual
    compileall.compile_dir(rw.__path__[0], quiet=1)  # as an installation does
    warm()
    with tempfile.TemporaryDirectory() as root, multiprocessing.get_context("fork").Pool(2, maxtasksperchild=1) as pool:
        folders = {shape: [Path(root, f"{shape} {rows}") for rows in sizes] for shape in shapes}
        cases = [(folder, shape, rows) for shape in shapes for folder, rows in zip(folders[shape], sizes)]
        pool.starmap(prepare, cases, chunksize=1)
        title = f"Each command in a new process, on {usual:,} rows"
        show(title, ["command", "seconds", "target", ""], cold_starts(pool, lines, cases[0][0]))
        found = list(growth(pool, names, folders))
    if found:
        header = ["job", "shape", *(f"{rows:,} rows, s" for rows in sizes), "added MB", "growth", ""]
        show("Each command and function, after its imports", header, found)
        worst = max(found, key=lambda row: row.ratio)
        print("\nGrowth is the ratio of time to size, from the usual input to the large one. 1 is linear.")
        print(f"The worst is {worst.ratio:.2f}, for `{worst.name}` on the shape {worst.shape}.")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="*", default=[""])
    parser.add_argument("--usual", type=int, default=1000)
    parser.add_argument("--shapes", action="store_true")
    asked = parser.parse_args()
    run(asked.names, asked.usual, EXTREMES if asked.shapes else MIXED)
