"""Rulewright on machines that are not like ours."""

import os
import sqlite3
import subprocess
import sys
from pathlib import PurePosixPath, PureWindowsPath

import pandas as pd
import pytest

import rulewright as rw
from rulewright import machine


def test_a_windows_share_is_a_path_and_not_a_host(tmp_path):
    assert machine.sqlite_uri(PureWindowsPath(r"\\files\risk\a b.kb"), "ro") == "file:////files/risk/a%20b.kb?mode=ro"
    assert machine.sqlite_uri(PureWindowsPath(r"C:\risk\a.kb"), "rw") == "file:///C:/risk/a.kb?mode=rw"
    # Such a path means a local one here, which shows that SQLite takes the form.
    share = PureWindowsPath("/" + PurePosixPath(tmp_path / "a.kb").as_posix())
    sqlite3.connect(machine.sqlite_uri(share, "rwc"), uri=True).execute("CREATE TABLE t (x)").connection.close()
    assert (tmp_path / "a.kb").exists()


@pytest.mark.parametrize(
    ("files", "cores"),
    [
        ({"cpu.max": "150000 100000\n"}, 2),
        ({"cpu.max": "max 100000\n"}, 64),
        ({"cpu/cpu.cfs_quota_us": "50000\n", "cpu/cpu.cfs_period_us": "100000\n"}, 1),
        ({"cpu/cpu.cfs_quota_us": "-1\n", "cpu/cpu.cfs_period_us": "100000\n"}, 64),
        ({}, 64),
    ],
)
def test_a_containers_quota_limits_the_cores(files, cores, tmp_path, monkeypatch):
    (tmp_path / "cpu").mkdir()
    for name, text in files.items():
        (tmp_path / name).write_text(text)
    monkeypatch.setattr(machine, "CGROUP", tmp_path)
    monkeypatch.setattr(os, "sched_getaffinity", lambda _: range(64), raising=False)
    assert machine.usable_cores.__wrapped__() == cores


def test_redirected_output_is_utf8_under_any_code_page(tmp_path):
    rules = tmp_path / "city.rules"
    rules.write_text('attribute city: text. decision y { if city = "Łódź" then "p". }', encoding="utf-8")
    command = [sys.executable, "-m", "rulewright", "show", rules]
    shown = subprocess.check_output(command, env=os.environ | {"PYTHONIOENCODING": "cp1252"})
    assert rw.parse(shown.decode()) == rw.read_rulebook(rules)


def test_a_cut_cache_of_compiled_code_is_made_again(tmp_path):
    (tmp_path / "job.py").write_text(
        "from rulewright.engine.jit import kernel\n"
        "@kernel\n"
        "def twice(x): return 2 * x\n"
        "print(twice(21), sum(twice.stats.cache_hits.values()))"
    )

    def run():
        settings = os.environ | {"NUMBA_CACHE_DIR": str(tmp_path / "cache")}
        return subprocess.check_output([sys.executable, tmp_path / "job.py"], env=settings, text=True).split()

    assert run() == ["42", "0"]
    for file in (tmp_path / "cache").rglob("*.nb?"):
        file.write_bytes(file.read_bytes()[:20])
    assert [run(), run()] == [["42", "0"], ["42", "1"]]


def test_a_large_domain_is_not_hashed_for_each_cell():
    class Counted(tuple):
        hashed = 0

        def __hash__(self):
            Counted.hashed += 1
            return super().__hash__()

    values = Counted(f"Z{i}" for i in range(500))
    rule = rw.parse('attribute z: text. decision y { if z = "Z1" then "a". otherwise "b". }').decision()
    engine = rw.Engine(rw.Rulebook((rw.model.Attribute("z", "text", values), rule)))
    decided = engine.decide_frame(pd.DataFrame({"z": [value.lower() for value in values]}))
    assert decided["y"].tolist() == ["b", "a", *["b"] * 498]
    assert Counted.hashed < 20
