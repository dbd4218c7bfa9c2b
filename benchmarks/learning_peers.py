"""Run C5.0 and RIPPER on every table of the learning benchmark, and record their results in learning_peers.json.

Both need R, so learning.py reads the record. To make it again, on the same folds:

    micromamba create -p peers -c conda-forge r-c50 r-rweka
    micromamba run -p peers .venv/bin/python benchmarks/learning_peers.py
"""

import json
import subprocess
import tempfile
from pathlib import Path

import pandas as pd
from tables import HELD_OUT, TEN, folds, load

RECORD = Path(__file__).with_suffix(".json")


def run(x: pd.DataFrame, y: pd.Series) -> dict[str, dict[str, float]]:
    """Each peer's mean accuracy and terms over the folds."""
    # C5.0 cannot read every name or category, so both are replaced by plain codes.
    coded = {
        f"x{index}": cells
        if cells.dtype.kind in "if"
        else cells.map({v: f"v{i}" for i, v in enumerate(cells.dropna().unique())})
        for index, (_, cells) in enumerate(x.items())
        if cells.nunique() > 1
    }
    frame = pd.DataFrame(coded).assign(y=[f"k{code}" for code in y.factorize()[0]])
    with tempfile.TemporaryDirectory() as folder:
        paths = []
        for index, (_, test) in enumerate(folds(y)):
            paths.append(f"{folder}/{index}.csv")
            frame.assign(test=frame.index.isin(test).astype(int)).to_csv(paths[-1], index=False)
        printed = subprocess.check_output(["Rscript", RECORD.with_suffix(".R"), *paths], text=True)
    results = pd.DataFrame(
        [line.split("\t")[:3] for line in printed.splitlines()], columns=["peer", "accuracy", "terms"]
    )
    return results.set_index("peer").astype(float).groupby("peer").mean().round(4).to_dict("index")


if __name__ == "__main__":
    RECORD.write_text(json.dumps({name: run(*load(name)) for name in TEN + HELD_OUT}, indent=1) + "\n")
