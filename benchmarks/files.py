"""`rulewright decide` against DuckDB from file to file, and reading a large CSV file against pandas.

In deciding, each side runs as a process of its own, start-up included, and DuckDB's query checks no input. In reading,
pandas is told whatever it needs to give the same frame, and we are told nothing.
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
from common import best_times, show, verdict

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


def reading_shapes():
    """Tables of four kinds, each with the code by which pandas reads it into the types that we give."""
    rng, plain = np.random.default_rng(1), "frame = pd.read_csv(path)"
    block = applicants(BLOCK)

    def drawn(values):
        return pa.array(values).take(rng.integers(len(values), size=BLOCK))

    def copies(names, count):
        return {f"{name}_{copy}": block[name] for copy in range(count) for name in names}

    days = (np.datetime64("2015-01-01") + np.arange(3650)).tolist()
    amounts = [f"{amount:,.2f}" for amount in rng.uniform(0, 100_000, 200_000)]
    yield "numbers", copies(NUMBERS, 2), plain
    yield "text", copies(LABELS, 3), plain
    yield "mixed", {"id": block["id"], **copies([*NUMBERS, *LABELS], 7)}, plain
    yield (
        "dates",
        {"opened": drawn(days), "closed": drawn(days), "paid": drawn([f"{day:%d/%m/%Y}" for day in days])},
        "frame = pd.read_csv(path, parse_dates=['opened', 'closed', 'paid'], "
        "date_format={'opened': '%Y-%m-%d', 'closed': '%Y-%m-%d', 'paid': '%d/%m/%Y'})",
    )
    yield (
        "money",
        {"debt": drawn(amounts), "income": drawn([f"${amount}" for amount in amounts])},
        "frame = pd.read_csv(path, thousands=','); "
        "frame['income'] = frame['income'].str.lstrip('$').str.replace(',', '').astype(float)",
    )


def reading(folder):
    import pandas as pd

    path = folder / "table.csv"
    for shape, columns, peer_code in reading_shapes():
        quoting = "needed" if shape == "money" else "none"
        pa.csv.write_csv(pa.table(columns), path, pa.csv.WriteOptions(quoting_style=quoting))

        def peer(code=peer_code):
            exec(code, names := {"pd": pd, "path": path})
            return names["frame"]

        pd.testing.assert_frame_equal(read_table(path), peer(), check_dtype=False, rtol=1e-15)
        theirs, ours, inferring = best_times([peer, lambda: read_table(path), lambda: infer_columns(path)], 1)
        theirs_cold, _ = run(f"import pandas as pd, sys; path = sys.argv[1]; {peer_code}", path)
        ours_cold, _ = run("import rulewright as rw, sys; rw.read_table(sys.argv[1])", path)
        speeds = theirs / ours, theirs_cold / ours_cold
        yield shape, len(columns), theirs, ours, *speeds, theirs / inferring, "1x", verdict(min(speeds) >= 1)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as name:
        header = ["table", "columns", "pandas, s", "read_table, s", "speed", "in a new process", "with attributes"]
        show(f"Reading and typing {BLOCK:,} rows of CSV", [*header, "target", ""], reading(Path(name)))
        write_inputs(Path(name))
        header = ["format", "rules", "Rulewright, s", "DuckDB, s", "ratio", "peak MB", "target", ""]
        show(f"Deciding {ROWS:,} rows from file to file", header, deciding(Path(name)))
