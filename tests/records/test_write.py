import csv
import json
import os
import subprocess
import sys
from datetime import date

import numpy as np
import pandas as pd
import pyarrow.parquet as pq
import pytest
from openpyxl import load_workbook

from rulewright.errors import DataError
from rulewright.records.cells import plain
from rulewright.records.read import read_table
from rulewright.records.text_columns import TEXT
from rulewright.records.write import FORMATS, whole_file, write_table
from tests.records.forms import HEADER, ROWS

FORMULAS = ["=1+1", "+SUM(A1)", "-2+3+cmd|' /C calc'!A0", "@x", " =1", "\t=1", "\r=1", "-A1"]
HARMLESS = ["+", "-", "-3", "+3.50", "-1e-05", "-1.234,5", "-5%", "a=b", "007", 'a,"b"\nc', "x;=1"]


@pytest.mark.parametrize("format", FORMATS)
def test_a_table_reads_back_the_same(format, tmp_path):
    write_table(pd.DataFrame(ROWS, columns=HEADER), path := tmp_path / f"out.{format.upper()}")
    assert [list(map(plain, row)) for row in read_table(path).itertuples(index=False)] == ROWS


def test_doubles_keep_every_digit(tmp_path):
    numbers = np.random.default_rng(0).standard_normal(200) * 10.0 ** np.arange(-100, 100)
    write_table(pd.DataFrame({"x": numbers}), path := tmp_path / "out.csv")
    assert list(map(float, path.read_text().split()[1:])) == numbers.tolist() == read_table(path)["x"].tolist()


@pytest.mark.parametrize("dtype", [TEXT, "category"])
@pytest.mark.parametrize(("ending", "separator"), [("csv", ","), ("tsv", "\t")])
def test_text_cannot_start_a_formula(ending, separator, dtype, tmp_path):
    write_table(
        pd.DataFrame({"=h": FORMULAS + HARMLESS, "n": -1}).astype({"=h": dtype}), path := tmp_path / f"o.{ending}"
    )
    with path.open(newline="") as file:
        header, *rows = csv.reader(file, delimiter=separator)
    assert header == ["'=h", "n"]
    assert rows == [[cell, "-1"] for cell in [*(f"'{cell}" for cell in FORMULAS), *HARMLESS]]


def test_a_workbook_holds_no_formula(tmp_path):
    write_table(pd.DataFrame({"=h": ["=1+1", "+", "#N/A", "007", "-3", "a\0"]}), path := tmp_path / "out.xlsx")
    cells = [(cell.value, cell.data_type) for (cell,) in load_workbook(path).active]
    assert cells[:6] == [("=h", "s"), ("=1+1", "s"), ("+", "s"), ("#N/A", "s"), ("007", "s"), (-3, "n")]


def test_json_is_strict(capfdbinary):
    frame = pd.DataFrame({"a": [np.nan, np.inf], "b": [date(2024, 1, 2), None], "c": [1, "x"]})
    write_table(frame, None, "json")
    expected = [{"a": None, "b": "2024-01-02", "c": "1"}, {"a": "inf", "b": None, "c": "x"}]
    assert json.loads(capfdbinary.readouterr().out) == expected


def test_an_empty_table_keeps_its_columns(tmp_path):
    for ending in ("csv", "parquet"):
        write_table(pd.DataFrame({"a": [], "b": []}), tmp_path / f"out.{ending}")
    assert (tmp_path / "out.csv").read_text() == "a,b\n"
    assert pq.read_schema(tmp_path / "out.parquet").names == ["a", "b"]


def test_a_failure_leaves_the_old_file(tmp_path):
    (path := tmp_path / "out.csv").write_text("old")
    with pytest.raises(KeyboardInterrupt), whole_file(path) as draft:
        draft.write_text("half")
        raise KeyboardInterrupt
    assert (path.read_text(), os.listdir(tmp_path)) == ("old", ["out.csv"])


def test_a_replaced_file_keeps_its_mode_and_its_links(tmp_path):
    (path := tmp_path / "out.csv").touch(0o600)
    (link := tmp_path / "link.csv").symlink_to(path)
    write_table(pd.DataFrame({"a": [1]}), link)
    assert (link.is_symlink(), path.read_text(), path.stat().st_mode & 0o777) == (True, "a\n1\n", 0o600)


@pytest.mark.parametrize("alias", [None, os.symlink, os.link])
def test_an_input_is_never_replaced(alias, tmp_path):
    (given := tmp_path / "in.csv").write_text("a\n1\n")
    if alias:
        alias(given, tmp_path / "out.csv")
    with pytest.raises(DataError, match="is an input"):
        write_table(pd.DataFrame({"a": [2]}), tmp_path / ("out.csv" if alias else "in.csv"), inputs=[given])
    assert given.read_text() == "a\n1\n"


def test_paths_that_cannot_be_written(tmp_path):
    (tmp_path / "locked.csv").touch(0o444)
    (tmp_path / "store").write_bytes(b"SQLite format 3\0")
    causes = {"locked.csv": "read-only", "store": "knowledge base", "no/out.csv": "no folder", "a.doc": "formats are"}
    for name, cause in causes.items():
        with pytest.raises(DataError, match=cause):
            write_table(pd.DataFrame({"a": [1]}), tmp_path / name)


def test_a_full_disk(tmp_path):
    """A limit on the size of files fails a write just as a full disk does, and needs no privileges."""
    code = """if True:
        import resource, sys, numpy, pandas
        from rulewright import Error
        from rulewright.records.write import write_table
        frame = pandas.DataFrame({"x": numpy.random.default_rng(0).random(5000)})
        resource.setrlimit(resource.RLIMIT_FSIZE, (10_000, 10_000))
        for path in sys.argv[1:]:
            try:
                write_table(frame, path)
            except Error as error:
                print(error)
    """
    paths = [tmp_path / f"out.{format}" for format in FORMATS]
    for path in paths:
        path.write_text("old")
    done = subprocess.run([sys.executable, "-B", "-c", code, *paths], capture_output=True, text=True)
    assert (done.stdout.splitlines(), done.stderr) == ([f"Cannot write {p}: File too large." for p in paths], "")
    assert {path: path.read_text() for path in tmp_path.iterdir()} == dict.fromkeys(paths, "old")


# Writes in one fork after another, each killed one step further into its work, and keeps what each leaves.
KILLER = """
import os, signal, sys
from itertools import count
from pathlib import Path
import openpyxl, pyarrow.parquet
from rulewright.records.files import writers as formats
from rulewright.records import write

def run(output, fatal):
    steps = count(1)
    def watch(frame, event, function):
        name = function.__name__ if event == "c_return" else frame.f_code.co_name if event == "return" else None
        if name in ("write", "finish", "fsync", "whole_file") and frame.f_code.co_filename in OURS:
            if next(steps) == fatal:
                os.kill(os.getpid(), signal.SIGKILL)
    sys.setprofile(watch)
    with write.open_writer(output, overwrite=True) as writer:
        for batch in BATCHES:
            writer.write(writer.encode(batch))

OURS = formats.__file__, write.__file__
BATCHES = [pyarrow.table({"a": ["x" * 2000] * 5})] * 2
for output in sys.argv[1:]:
    for fatal in count(1):
        Path(output).write_text("old")
        if not (child := os.fork()):
            try:
                run(output, fatal)
            finally:
                os._exit(0)
        killed = os.waitpid(child, 0)[1]
        os.rename(output, f"{fatal:02}-{output}")
        if not killed:
            break
"""


@pytest.mark.skipif(sys.platform != "linux", reason="forks")
def test_a_kill_leaves_the_old_file_or_the_whole_new_one(tmp_path):
    outputs = [f"out.{ending}" for ending in ("csv", "parquet", "jsonl", "xlsx")]
    scratch = os.environ | {"TMPDIR": str(tmp_path)}
    subprocess.run([sys.executable, "-c", KILLER, *outputs], cwd=tmp_path, env=scratch, check=True, timeout=300)
    for output in outputs:
        left = sorted(tmp_path.glob(f"[0-9]*-{output}"))
        rows = [0 if path.read_bytes() == b"old" else len(read_table(path)) for path in left]
        assert rows == sorted(rows) and set(rows) == {0, 10}
        assert rows.count(0) >= 5 and rows.count(10) >= 2


def test_a_workbook_keeps_what_a_spreadsheet_would_lose(tmp_path):
    stamp = "2025-03-04T23:30:00+09:00"
    frame = pd.DataFrame({"id": [10**15 + 1], "ratio": [float("inf")], "at": [pd.Timestamp(stamp)]})
    write_table(frame, path := tmp_path / "out.xlsx")
    assert pd.read_excel(path, dtype=object).iloc[0].tolist() == ["1000000000000001", "inf", stamp]
