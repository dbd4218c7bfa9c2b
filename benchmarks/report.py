"""How long `rulewright report` takes, from the start of the process to the file."""

import subprocess
import sys
import tempfile
from pathlib import Path

import rule_shapes
from common import DATA, best_time, show, table, verdict

import rulewright as rw

TARGET = 10  # seconds, on adult.csv


def timed(folder, name, rulebook, data, group, target=None):
    kb, page = folder / f"{name}.kb", folder / f"{name}.html"
    with rw.KnowledgeBase(kb) as opened:
        opened.add(rulebook)
    command = [sys.executable, "-m", "rulewright", "report", kb, data, "--group", group, "-o", page]
    seconds = best_time(lambda: subprocess.run(command, check=True, capture_output=True), repeats=2)
    size = page.read_text("utf-8").count("<svg"), page.stat().st_size // 1000
    return name, *size, seconds, *((f"under {target}", verdict(seconds < target)) if target else ("", ""))


def cases(folder):
    yield timed(folder, "adult.csv", rw.learn(*table("adult")), DATA / "adult.csv", "sex", TARGET)
    rulebook, rows = rule_shapes.rule_list(1000, (1, 2)), rule_shapes.rows(50_000)
    rows.assign(offer=rw.Engine(rulebook).decide_frame(rows)["offer"]).to_csv(folder / "rows.csv", index=False)
    yield timed(folder, "1,000 rules on 50,000 rows", rulebook, folder / "rows.csv", "region")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        header = "Case", "Pictures", "kB", "Seconds", "Target", ""
        show("The report, through the command line", header, cases(Path(scratch)))
