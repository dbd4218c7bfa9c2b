"""Plans beside DiCE, for 10,000 records and on a forest, and `check` on 1,000 rules.

The first run installs DiCE into .venv-dice, so that it stays out of the project's own environment.
"""

import contextlib
import io
import random
import statistics
import subprocess
import sys
import sysconfig
import time
import venv
import warnings
from pathlib import Path

import numpy as np
import pandas as pd
from common import show, table, verdict

import rulewright as rw
from rulewright.engine.changes.costs import change_cost, is_measured

DICE = Path(__file__).resolve().parents[1] / ".venv-dice"
TABLES = ("german", "telco", "adult")
RECORDS = 8  # for each table, beside DiCE


def import_dice():
    """DiCE, in this process and on the same numpy, pandas and scikit-learn as we run on."""
    paths = sysconfig.get_paths("venv", {"base": str(DICE), "platbase": str(DICE)})
    if not Path(paths["purelib"], "dice_ml").is_dir():
        venv.create(DICE, with_pip=True)
        install = [Path(paths["scripts"], "python"), "-m", "pip", "install", "--quiet"]
        subprocess.run([*install, "jsonschema", "requests", "tqdm"], check=True)
        subprocess.run([*install, "--no-deps", "dice-ml==0.12", "raiutils"], check=True)
    sys.path.append(paths["purelib"])
    import dice_ml

    return dice_ml


class Case:
    """A table's default learned rulebook, with every attribute flexible inside the range that the table shows."""

    def __init__(self, name, rulebook=None):
        frame, self.target = table(name)
        rulebook = rulebook or rw.learn(frame.sample(min(len(frame), 5000), random_state=0), self.target)
        self.name, self.frame = name, frame[list(rulebook.attributes)].dropna().reset_index(drop=True)
        for column, attribute in rulebook.attributes.items():
            cells, fields = self.frame[column], {}
            if is_measured(attribute):
                fields = {
                    "cost": 1,
                    "per": float(cells.std()),
                    "floor": cells.min().item(),
                    "ceiling": cells.max().item(),
                }
            elif attribute.open:  # DiCE may use any value in the table, so we may too.
                fields = {"values": tuple(dict.fromkeys([*attribute.values, *cells.unique().tolist()]))}
            rulebook = rulebook.declare(column, flexible=True, **fields)
        self.rulebook, self.engine = rulebook, rw.Engine(rulebook)
        self.decided = self.engine.decide_frame(self.frame)[self.target]
        self.wanted = self.decided.value_counts().index[-1]  # the rarer outcome, which most records are far from
        self.goal, self.refused = {self.target: self.wanted}, self.frame[self.decided != self.wanted]
        self.deciding = 0.0

    def predict_proba(self, rows):
        start = time.perf_counter()
        met = (self.engine.decide_frame(rows)[self.target] == self.wanted).to_numpy(float)
        self.deciding += time.perf_counter() - start
        return np.column_stack([1 - met, met])

    def predict(self, rows):
        return self.predict_proba(rows)[:, 1].astype(int)

    def cost(self, record, changed):
        """What another tool's answer costs, or infinity if it does not meet the goal."""
        result = self.engine.decide(changed)
        if result[self.target] != self.wanted:
            return float("inf")
        old = self.engine.decide(record).record
        return sum(change_cost(self.rulebook.attributes[name], old[name], new) for name, new in result.record.items())


def ask_dice(dice_ml, case, method, records):
    """The seconds and the cost for each record. The time that DiCE waits for the model is not counted against it."""
    numbers = [name for name, attribute in case.rulebook.attributes.items() if is_measured(attribute)]
    known = case.frame.astype({name: object for name in case.frame if name not in numbers})
    data = dice_ml.Data(
        dataframe=known.assign(met=(case.decided == case.wanted).astype(int)),
        continuous_features=numbers,
        outcome_name="met",
    )
    explainer = dice_ml.Dice(data, dice_ml.Model(model=case, backend="sklearn"), method=method)
    for label, record in records.items():
        case.deciding, start = 0.0, time.perf_counter()
        with contextlib.redirect_stderr(io.StringIO()), contextlib.redirect_stdout(io.StringIO()):
            found = explainer.generate_counterfactuals(known.loc[[label]], total_CFs=1, desired_class=1)
        seconds, answer = time.perf_counter() - start - case.deciding, found.cf_examples_list[0]
        frames = [each for each in (answer.final_cfs_df, answer.final_cfs_df_sparse) if each is not None]
        yield seconds, min(case.cost(record, each.iloc[0].to_dict()) for each in frames)


def beside_dice(cases):
    dice_ml = import_dice()
    for case in cases:
        records = case.refused.sample(RECORDS, random_state=0).to_dict("index")
        start = time.perf_counter()
        case.engine.recommend(case.refused.iloc[0].to_dict(), case.goal)
        first = time.perf_counter() - start  # It compiles the goal, and on the first table loads the solver.
        ours = []
        for record in records.values():
            start = time.perf_counter()
            plans = case.engine.recommend(record, case.goal)
            ours.append((time.perf_counter() - start, plans[0].cost))
        took = statistics.mean(seconds for seconds, _ in ours)
        for method, many in (("random", RECORDS), ("genetic", 2), ("kdtree", 2)):
            random.seed(0)
            np.random.seed(0)
            try:
                theirs = list(ask_dice(dice_ml, case, method, dict(list(records.items())[:many])))
            except Exception as error:  # The peer's own failures are a result too.
                yield case.name, method, first * 1e3, took * 1e3, f"failed: {type(error).__name__}", "", "", ""
                continue
            share = took / statistics.mean(seconds for seconds, _ in theirs)
            dearer = [peer / own for (_, peer), (_, own) in zip(theirs, ours)]
            met = share < 0.1 and min(dearer) > 1 - 2e-6
            yield (
                case.name,
                method,
                first * 1e3,
                took * 1e3,
                took / share * 1e3,
                share,
                f"{min(dearer):.2f} to {max(dearer):.2f}",
                verdict(met),
            )


def batches(cases):
    for case in cases:
        rows = case.refused.sample(10_000, replace=len(case.refused) < 10_000, random_state=0)
        start = time.perf_counter()
        plans = case.engine.recommend_frame(rows, case.goal)
        seconds, proven = time.perf_counter() - start, int((plans["plan_status"] == "optimal").sum())
        yield case.name, case.rulebook.terms, len(rows.drop_duplicates()), proven, seconds, verdict(seconds < 60)


def forest():
    """A plan on 100 trees with two flexible numbers, beside the cheapest point of a grid."""
    from sklearn.ensemble import RandomForestClassifier

    rng = np.random.default_rng(0)
    inputs = pd.DataFrame({"ratio": rng.random(1200).round(3), "pay": rng.lognormal(8, 0.6, 1200).round(2)})
    inputs["years"] = rng.integers(0, 30, len(inputs))
    risky = inputs["ratio"] - inputs["pay"] / 20_000 + rng.normal(0, 0.15, len(inputs)) > 0.4
    model = RandomForestClassifier(100, random_state=0).fit(inputs, risky.astype(int))
    rulebook = rw.convert(model, name="risky").declare("pay", flexible=True, step=50, floor=0, ceiling=20_000)
    engine = rw.Engine(rulebook.declare("ratio", flexible=True, step=0.01, floor=0, ceiling=1))
    record = {"ratio": 0.855, "pay": 2677.4, "years": 13}
    grid = pd.DataFrame([(a / 100, b, 13) for a in range(101) for b in range(0, 20_001, 50)], columns=inputs.columns)
    good = grid[model.predict(grid) == 0]
    least = ((good["ratio"] - record["ratio"]).abs() / 0.01 + (good["pay"] - record["pay"]).abs() / 50).min()
    for call in ("first", "second"):
        start = time.perf_counter()
        plans = engine.recommend(record, {"risky": 0})
        seconds, cost = time.perf_counter() - start, plans[0].cost
        yield call, plans.status, cost, least, seconds, verdict(plans.proven and cost < least + 1e-6 and seconds < 1.5)


def rule_list(numbers, categories, tests, policy="first", sums=0.0, count=1000):
    """Random rules of a few tests each, with this share of them also testing a sum."""
    rng = random.Random(0)
    lines = [f"attribute n{i}: number from 0 to 1000." for i in range(numbers)]
    lines += [f'attribute c{i}: {{"a", "b", "c", "d", "e", "f"}}.' for i in range(categories)]
    lines.append(f"decision d {policy} {{")
    for _ in range(count):
        parts = [
            f'c{i - numbers} = "{rng.choice("abcdef")}"'
            if i >= numbers
            else f"n{i} {rng.choice('<>')} {rng.randint(50, 950)}"
            for i in rng.sample(range(numbers + categories), rng.choice(tests))
        ]
        if rng.random() < sums:
            one, two = rng.sample(range(numbers), 2)
            parts.append(f"n{one} - {rng.randint(1, 20) / 10} * n{two} {rng.choice('<>')} {rng.randint(-300, 300)}")
        lines.append(f"if {' and '.join(parts)} then {rng.randrange(3)} confidence {rng.randint(50, 99) / 100}.")
    return "\n".join([*lines, "otherwise 0 confidence 0.5.", "}"])


def tree(leaves=1000):
    from sklearn.tree import DecisionTreeClassifier

    frame, target = table("adult")
    inputs = pd.get_dummies(frame.drop(columns=target), dtype=int)
    return str(rw.convert(DecisionTreeClassifier(max_leaf_nodes=leaves, random_state=0).fit(inputs, frame[target])))


SHAPES = {
    "1 to 3 tests, 10 attributes": lambda: rule_list(5, 5, (1, 2, 3)),
    "3 to 5 tests, 12 attributes": lambda: rule_list(6, 6, (3, 4, 5)),
    "4 to 6 tests, 40 attributes": lambda: rule_list(20, 20, (4, 5, 6)),
    "a fifth with sums": lambda: rule_list(6, 6, (3, 4), sums=0.2),
    "best": lambda: rule_list(6, 6, (3, 4, 5), "best"),
    "vote": lambda: rule_list(6, 6, (3, 4, 5), "vote"),
    "a tree of adult": tree,
    "a sum of its own in every rule": lambda: rule_list(6, 6, (3, 4), sums=1.0),
}


def checks():
    for shape, make in SHAPES.items():
        rulebook = rw.parse(make())
        start = time.perf_counter()
        findings = rw.check(rulebook, time_limit=10)
        seconds, left = time.perf_counter() - start, len(findings.of("unsettled"))
        counts = (len(findings.of(kind)) for kind in ("dead", "overlap"))
        yield shape, *counts, left, seconds, verdict(seconds < 10 and not left)


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    cases = [Case(name) for name in TABLES]
    header = (
        "table",
        "DiCE method",
        "our first, ms",
        "ours after that, ms",
        "DiCE, ms",
        "time ratio",
        "DiCE's cost / ours",
        "under 0.1, never dearer",
    )
    show("One plan", header, beside_dice(cases))
    show("Plans for 10,000 records", ("table", "terms", "distinct", "proven", "seconds", "under 60 s"), batches(cases))
    header = "call", "status", "cost", "a grid's cost", "seconds", "proven in about 1 s"
    show("A plan on a forest", header, forest())
    header = "rules", "dead", "overlaps listed", "not settled", "seconds", "under 10 s, all settled"
    show("Checking 1,000 rules", header, checks())
