"""Write two synthetic tables: past loans with their outcomes, and new applicants. Nobody in them exists.

Usage: python examples/make_loans.py [FOLDER]
"""

import sys
from pathlib import Path

import numpy as np
import pandas as pd


def make_loans(rows: int = 3000, seed: int = 0) -> pd.DataFrame:
    """Made-up borrowers. The chance of a default follows a formula of their debt, record, savings and work."""
    rng = np.random.default_rng(seed)
    age = np.clip(19 + rng.gamma(3.2, 6.2, rows), 19, 78).astype(int)
    employment = rng.choice(["salaried", "self-employed", "temporary", "unemployed"], rows, p=[0.62, 0.16, 0.16, 0.06])
    pay = np.where(employment == "unemployed", 0.45, np.where(employment == "temporary", 0.75, 1.0))
    income = (rng.lognormal(10.3 + 0.011 * np.minimum(age, 55), 0.4) * pay).round(-2)
    debt = (income * rng.beta(1.6, 4.5, rows)).round(-2)
    savings = (income * rng.lognormal(-2.4, 1.1, rows)).round(-2)
    owns = rng.random(rows) < np.clip((age - 20) / 45, 0.05, 0.75)
    housing = np.where(owns, "own", rng.choice(["rent", "free"], rows, p=[0.85, 0.15]))
    late = rng.poisson(rng.gamma(0.6, 0.5 + 2 * debt / income))
    months = rng.choice([12, 24, 36, 48, 60], rows, p=[0.15, 0.25, 0.3, 0.15, 0.15])
    risk = (
        -3.9
        + 5.5 * debt / income
        + 0.85 * np.minimum(late, 4)
        + 0.03 * (months - 36)
        + 1.2 * (savings < 2000)
        + 1.5 * (employment == "unemployed")
        + 0.8 * (employment == "temporary")
        + 0.9 * ((housing == "rent") & (age < 30))
        - 0.00002 * (income - 45000)
    )
    return pd.DataFrame(
        {
            "loan_id": [f"L{seed}{number:05d}" for number in range(rows)],
            "age": age,
            "income": income.astype(int),
            "debt": debt.astype(int),
            "savings": pd.Series(savings).mask(rng.random(rows) < 0.08).astype("Int64"),
            "housing": housing,
            "employment": employment,
            "late_payments": late,
            "purpose": rng.choice(["car", "home repair", "education", "business", "holiday"], rows),
            "amount": (income * rng.uniform(0.05, 0.5, rows)).round(-2).astype(int),
            "months": months,
            "status": np.where(rng.random(rows) < 1 / (1 + np.exp(-risk)), "defaulted", "repaid"),
        }
    )


if __name__ == "__main__":
    folder = Path(sys.argv[1] if len(sys.argv) > 1 else ".")
    folder.mkdir(parents=True, exist_ok=True)
    make_loans().to_csv(folder / "loans.csv", index=False)
    make_loans(12, seed=1).drop(columns="status").to_csv(folder / "applicants.csv", index=False)
    print(f"Wrote {folder / 'loans.csv'} and {folder / 'applicants.csv'}. Both are synthetic.", file=sys.stderr)
