"""How long a decision table of 10,000 rows takes to load: a team's own, and an exported one, as xlsx and as CSV.

Each load is the first of a new process, with its imports, and ends with a first decision, which is checked.
Times are CPU seconds.
"""

import csv
import resource
import subprocess
import sys
import tempfile
from pathlib import Path

import openpyxl

import rulewright as rw

ROWS = 10_000
TARGET_SECONDS = 5


def tariff() -> list[list[object]]:
    """Every row has a postcode and a premium of its own."""
    rows: list[list[object]] = [["postcode", "age", "claims", "cover", "premium"]]
    for row in range(ROWS):
        age = 18 + row % 12 * 5
        rows.append([f"P{row}", f"[{age}..{age + 5})", f"<= {row % 4}", '"basic", "plus"', 200 + row / 4])
    return rows


def children_cpu() -> float:
    usage = resource.getrusage(resource.RUSAGE_CHILDREN)
    return usage.ru_utime + usage.ru_stime


def seconds(call: str) -> float:
    start = children_cpu()
    last = ROWS - 1
    record = {"postcode": f"P{last}", "age": 18 + last % 12 * 5, "claims": 0, "cover": "plus"}
    code = f"import rulewright as rw; assert rw.Engine(rw.{call}).decide({record})['premium'] == {200 + last / 4}"
    subprocess.run([sys.executable, "-c", code], check=True)
    return children_cpu() - start


def main() -> None:
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        with (folder / "own.csv").open("w", newline="") as file:
            csv.writer(file).writerows(tariff())
        book = openpyxl.Workbook()
        for row in tariff():
            book.worksheets[0].append(row)
        book.save(folder / "own.xlsx")
        rules = rw.read_decision_table(folder / "own.csv", "premium")
        for ending in ("xlsx", "csv"):
            own, exported = str(folder / f"own.{ending}"), str(folder / f"exported.{ending}")
            rw.export(rules, exported)
            calls = {"own": f"read_decision_table({own!r}, 'premium')", "exported": f"read_rulebook({exported!r})"}
            for kind, call in calls.items():
                print(f"{kind} {ending}: {seconds(call):.1f} s (target: under {TARGET_SECONDS} s)", flush=True)


if __name__ == "__main__":
    main()
