"""Write a synthetic table of subscribers, and whether each one left. Nobody in it exists.

Usage: python examples/make_churn.py [FOLDER]
"""

import sys
from pathlib import Path

import numpy as np
import pandas as pd


def chance_of_leaving(customers: pd.DataFrame) -> pd.Series:
    """The truth behind the table, against which advice can be checked. The way of paying has no effect."""
    log_odds = (
        0.2
        + customers["contract"].map({"monthly": 0.0, "one year": -1.3, "two years": -2.2})
        - 0.9 * (customers["support"] == "yes")
        + 0.02 * (customers["fee"] - 60)
        - 0.03 * (customers["tenure"] - 12)
        + 0.4 * customers["senior"]
    )
    return 1 / (1 + np.exp(-log_odds))


def make_churn(rows: int = 6000, seed: int = 0) -> pd.DataFrame:
    rng = np.random.default_rng(seed)
    internet = rng.choice(["fibre", "dsl", "none"], rows, p=[0.45, 0.4, 0.15])
    customers = pd.DataFrame(
        {
            "senior": rng.random(rows) < 0.2,
            "tenure": rng.integers(1, 61, rows),
            "contract": rng.choice(["monthly", "one year", "two years"], rows, p=[0.55, 0.25, 0.2]),
            "internet": internet,
            "support": np.where((internet != "none") & (rng.random(rows) < 0.4), "yes", "no"),
            "payment": rng.choice(["card", "transfer", "cheque"], rows),
            "fee": rng.uniform(20, 110, rows).round(2),
            "value": rng.lognormal(6.2, 0.5, rows).round().astype(int),
        }
    )
    return customers.assign(churn=np.where(rng.random(rows) < chance_of_leaving(customers), "left", "stayed"))


if __name__ == "__main__":
    folder = Path(sys.argv[1] if len(sys.argv) > 1 else ".")
    folder.mkdir(parents=True, exist_ok=True)
    make_churn().to_csv(folder / "churn.csv", index=False)
    print(f"Wrote {folder / 'churn.csv'}. It is synthetic.", file=sys.stderr)
