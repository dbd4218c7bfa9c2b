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


@pytest.mark.parametrize("dtype", ["str", "category"])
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
