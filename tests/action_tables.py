"""Small tables for the tests of action rules, and mining by brute force."""

from collections import Counter
from fractions import Fraction
from itertools import combinations, product

import numpy as np
import pandas as pd

PAPER = pd.DataFrame(map(list, ["0S0L", "0R1L", "0S1L", "0R1L", "2P2L", "2P2L", "2S2H"]), columns=list("abcd"))


def random_table(rng, columns=4, rows=None):
    """Letters with gaps, and an outcome `y` of "bad", "good" or "other" that leans on them."""
    rows = rows or rng.choice([20, 70, 300])
    cells = {f"c{i}": rng.choices([*"pqr"[: rng.randint(2, 3)] * 4, None], k=rows) for i in range(columns)}
    lean = [0.2 + 0.3 * (one == "p") + 0.3 * (two == "q") for one, two in zip(cells["c0"], cells[f"c{columns - 1}"])]
    y = ["other" if rng.random() < 0.1 else "good" if rng.random() < chance else "bad" for chance in lean]
    return pd.DataFrame(cells | {"y": ["bad", "good", *y[2:]]})


def subscribers(rows=1200, seed=0, blank=False):
    """Customers whose add-on needs the service. It is "none", or with `blank` a gap, for those without."""
    rng = np.random.default_rng(seed)
    service = rng.choice(["cable", "fibre", "off"], rows)
    addon = np.where(service == "off", None if blank else "none", rng.choice(["no", "yes"], rows).astype(object))
    months, plan = rng.integers(0, 72, rows), rng.choice(["monthly", "yearly"], rows)
    chance = 0.85 - 0.45 * (addon == "yes") - 0.7 * (service == "off") - 0.3 * (plan == "yearly") - 0.004 * months
    columns = {"id": [f"c{row}" for row in range(rows)], "region": rng.choice(["north", "south"], rows)}
    columns |= {"service": service, "addon": addon, "plan": plan, "months": months, "fee": rng.random(rows) * 90}
    return pd.DataFrame(columns | {"left": np.where(rng.random(rows) < chance, "yes", "no")})


def brute_force(frame, target, bad, good, stable, flexible, support, confidence, min_stable=0, min_flexible=1):
    """Each rule, as its (attribute, old, new) triples, with its exact support, confidence and uplift."""
    rules, rows = {}, frame.astype(object).where(frame.notna(), None).to_dict("records")
    for size in range(1, len(stable) + len(flexible) + 1):
        for names in combinations([*stable, *flexible], size):
            fixed = sum(name in stable for name in names)
            if fixed < min_stable or size - fixed < min_flexible:
                continue
            counts = Counter((tuple(row[name] for name in names), row[target]) for row in rows)
            sets = {values for values, _ in counts if None not in values}
            for x, y in product(sets, sets):
                ux, dx, uy, dy = counts[x, bad], counts[x, good], counts[y, bad], counts[y, good]
                if x != y and x[:fixed] == y[:fixed] and min(ux, dy) >= support:
                    cu, cd = Fraction(ux, ux + dx), Fraction(dy, uy + dy)
                    if min(cu, cd) >= Fraction(str(confidence)):
                        uplift = (cd - (1 - cu)) * (ux + dx) / len(rows)
                        rules[frozenset(zip(names, x, y))] = min(ux, dy), cu * cd, uplift
    return rules
