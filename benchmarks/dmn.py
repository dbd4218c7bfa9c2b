"""How long a DMN table of 10,000 rows takes to load, from a new process's start to its first decision."""

import subprocess
import sys
import tempfile
import time
from pathlib import Path

ROWS = 10_000
TARGET_SECONDS = 5
LOAD = """
import sys, time, rulewright as rw
record = {"amount": 50005, "region": "r0", "age": 30, "member": True}
assert rw.Engine(sys.argv[1]).decide(record)["price"] == 5000.5
print(time.process_time())
"""


def model() -> str:
    """Each row has a range and an output of its own, so that no two can share their reading."""
    types = {"amount": "number", "region": "string", "age": "number", "member": "boolean"}
    inputs = "".join(
        f'<inputData name="{name}"><variable name="{name}" typeRef="{kind}"/></inputData>'
        for name, kind in types.items()
    )
    columns = "".join(f"<input><inputExpression><text>{name}</text></inputExpression></input>" for name in types)
    rules = []
    for row in range(ROWS):
        cells = f"[{10 * row}..{10 * row + 10})", f'"r{row % 50}", "r{row % 7 + 50}"', f">= {18 + row % 10}", "true"
        entries = "".join(f"<inputEntry><text>{cell}</text></inputEntry>" for cell in cells)
        rules.append(f"<rule>{entries}<outputEntry><text>{row}.5</text></outputEntry></rule>")
    table = f"<decisionTable>{columns}<output/>{''.join(rules)}</decisionTable>"
    namespace = "https://www.omg.org/spec/DMN/20230324/MODEL/"
    return f'<definitions xmlns="{namespace}">{inputs}<decision name="price">{table}</decision></definitions>'


def main() -> None:
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder) / "prices.dmn"
        path.write_text(model())
        start = time.perf_counter()
        done = subprocess.run([sys.executable, "-c", LOAD, path], check=True, stdout=subprocess.PIPE, text=True)
        seconds = time.perf_counter() - start
    print(f"{ROWS:,} rows, cold: {seconds:.1f} s, {float(done.stdout):.1f} s of CPU (target: under {TARGET_SECONDS} s)")


if __name__ == "__main__":
    main()
