"""`rulewright decide` against DuckDB from file to file, and the time to read and type a large table.

Each side runs as a process of its own, start-up included. DuckDB's query checks no input.
Pass a number of rows for a smaller run.
"""

import io
import os
import random
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.csv
import pyarrow.parquet as pq
from common import best_time, show, verdict

from rulewright.records.inferring.attributes import infer_columns
from rulewright.records.read import read_table

ROWS = int(sys.argv[1]) if len(sys.argv) > 1 else 20_000_000
BLOCK = min(ROWS, 1_000_000)
NUMBERS = {"age": (18, 80), "income": (10_000, 150_000), "debt": (0, 60_000), "rate": (2, 25)}
LABELS = {
    "housing": ["own", "rent", "free"],
    "purpose": ["car", "education", "furniture", "business", "repairs", "holiday"],
    "region": ["north", "south", "east", "west"],
}


def applicants(rows):
    rng = np.random.default_rng(0)
    columns = {"id": rng.permutation(rows) + 10**7}
    for name, (low, high) in NUMBERS.items():
        whole = name in ("age", "income")
        columns[name] = rng.integers(low, high, rows) if whole else rng.uniform(low, high, rows).round(2)
    columns |= {name: pa.array(values).take(rng.integers(len(values), size=rows)) for name, values in LABELS.items()}
    return pa.table(columns)


def write_inputs(folder):
    block, text = applicants(BLOCK), io.BytesIO()
    pa.csv.write_csv(block, text, pa.csv.WriteOptions(include_header=False, quoting_style="none"))
    with open(folder / "in.csv", "wb") as file, pq.ParquetWriter(folder / "in.parquet", block.schema) as parquet:
        file.write(",".join(block.column_names).encode() + b"\n")
        for _ in range(ROWS // BLOCK):
            file.write(text.getbuffer())
            parquet.write_table(block)
        file.flush()
        os.fsync(file.fileno())


def rules(count):
    """A first-match list as rule text, and as the quickest SQL: one CASE for the rule, and then look-ups."""
    rng, made = random.Random(count), []
    for _ in range(count - 1):
        tests = [f"{n} {rng.choice('<>')} {rng.randint(*NUMBERS[n])}" for n in rng.sample(list(NUMBERS), 2)]
        tests += [f'{n} = "{rng.choice(LABELS[n])}"' for n in rng.sample(list(LABELS), 1 if count <= 10 else 2)]
        made.append((" and ".join(tests), rng.choice(["good", "bad"]), rng.randint(50, 99) / 100))
    lines = [f"attribute {name}: number." for name in NUMBERS]
    lines += [
        f"attribute {name}: {{{', '.join(map(repr, values))}}}.".replace("'", '"') for name, values in LABELS.items()
    ]
    lines += ["decision risk first {"]
    lines += [f'r{at}: if {when} then "{then}" confidence {sure}.' for at, (when, then, sure) in enumerate(made)]
    lines += [f'r{count - 1}: otherwise "good" confidence 0.5.', "}"]
    cases = " ".join(f"WHEN {when} THEN {at}" for at, (when, _, _) in enumerate(made, 1)).replace('"', "'")
    _, outcomes, confidences = map(list, zip(*made, ("", "good", 0.5)))
    return "\n".join(lines), (
        f"SELECT * EXCLUDE (leaf), {outcomes}[leaf] AS risk, {[f'r{at}' for at in range(count)]}[leaf] AS risk_rule, "
        f"({confidences}::DOUBLE[])[leaf] AS risk_confidence, NULL::VARCHAR AS problem "
        f"FROM (SELECT *, CASE {cases} ELSE {count} END AS leaf FROM '{{}}')"
    )


def run(code, *arguments):
    """The seconds and the peak megabytes of a Python process."""
    # The kernel's own record, since a child's `getrusage` starts from the size of its parent.
    peak = (
        "import atexit; atexit.register(lambda: print(open('/proc/self/status').read().split('VmHWM:')[1].split()[0]))"
    )
    start = time.perf_counter()
    done = subprocess.run([sys.executable, "-c", f"{peak}\n{code}", *arguments], capture_output=True, text=True)
    seconds = time.perf_counter() - start
    assert done.returncode == 0, done.stderr
    return seconds, int(done.stdout.split()[-1]) / 1024


def digest(path):
    import duckdb

    return duckdb.sql(f"SELECT count(*), sum(hash(id, risk, risk_rule)) FROM '{path}'").fetchall()


def deciding(folder):
    for ending, count, target in (("parquet", 10, 1), ("parquet", 100, 1), ("csv", 10, 2)):
        text, query = rules(count)
        (folder / "risk.rules").write_text(text)
        given, ours, theirs = (folder / f"{name}.{ending}" for name in ("in", "ours", "theirs"))
        seconds, memory = run(
            "from rulewright.cli import main; main()", "decide", folder / "risk.rules", given, "-o", ours
        )
        answer = digest(ours)
        ours.unlink()
        peer, _ = run("import duckdb, sys; duckdb.sql(sys.argv[1])", f"COPY ({query.format(given)}) TO '{theirs}'")
        assert digest(theirs) == answer
        theirs.unlink()
        met = verdict(seconds <= target * peer and memory < 1000)
        yield ending, count, seconds, peer, seconds / peer, memory, f"ratio <= {target}, under 1 GB", met


def reading(folder):
    import pandas as pd

    block = applicants(BLOCK)
    columns = {f"{name}_{copy}": block[name] for copy in range(7) for name in block.column_names[1:]}
    pa.csv.write_csv(pa.table({"id": block["id"], **columns}), path := folder / "wide.csv")
    ours, peer = best_time(lambda: infer_columns(read_table(path)), 1), best_time(lambda: pd.read_csv(path), 1)
    yield f"{BLOCK:,} x {len(columns) + 1}", ours, peer, ours / peer


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as name:
        write_inputs(Path(name))
        header = ["format", "rules", "Rulewright, s", "DuckDB, s", "ratio", "peak MB", "target", ""]
        show(f"Deciding {ROWS:,} rows from file to file", header, deciding(Path(name)))
        header = ["table", "read and infer, s", "pandas.read_csv, s", "ratio"]
        show("Reading a CSV file and inferring its attributes", header, reading(Path(name)))
