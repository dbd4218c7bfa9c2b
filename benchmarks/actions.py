"""Mining and applying action rules, beside the `action-rules` package.

That package pins an old numpy and pandas, so it gets a virtual environment of its own, `.venv-action-rules`, which
the first run makes. Each side runs this file as a worker, a process for each job, so that memory is measured apart.
"""

import gc
import json
import re
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
import pandas as pd
from common import best_time, show, table, verdict

PEER = Path(__file__).resolve().parents[1] / ".venv-action-rules"
PERSON = ["gender", "SeniorCitizen", "Partner", "Dependents", "PaperlessBilling", "MultipleLines"]
SERVICES = ["PhoneService", "InternetService", "OnlineSecurity", "DeviceProtection", "TechSupport", "StreamingTV"]
SERVICES += ["OnlineBackup", "StreamingMovies", "Contract", "PaymentMethod"]
CHURN = ("Churn", "Yes", "No")
ADULT = ["sex", "race", "relationship", "marital_status"], ["workclass", "education", "occupation"]
RECOMMENDED = " (Recommended)"  # ends the name of each of the peer's columns of new values
PATIENCE = 5  # seconds that either side may spend on running a job again, for its best time
RECORDS = 60  # The peer keeps no index, so these show its time for any number of records.


def jobs():
    """Each job's title, table, effect, stable and flexible attributes, least of stable ones, and support."""
    telco, mushroom, adult = (table(name)[0] for name in ("telco", "mushroom", "adult"))
    yield "telco, 3 + 6", telco, CHURN, PERSON[:3], SERVICES[:6], 2, 20
    yield "telco, 3 + 7", telco, CHURN, PERSON[:3], SERVICES[:7], 2, 20
    yield "telco, 4 + 7", telco, CHURN, PERSON[:4], SERVICES[:7], 0, 40
    yield "telco, 6 + 10", telco, CHURN, PERSON, SERVICES, 2, 100
    names = list(mushroom.columns)
    yield "mushroom, 4 + 8", mushroom, ("class", "p", "e"), names[:4], names[4:12], 0, 100
    yield "adult, 4 + 3", adult, ("income", *sorted(set(adult["income"]))), *ADULT, 0, 5
    # Telco's rows drawn anew, with a tenth of the cells swapped so that they are not mere copies.
    rng, rows = np.random.default_rng(0), 1_000_000
    drawn = rng.integers(len(telco), size=rows)
    million = pd.DataFrame(
        {
            name: telco[name].array.take(np.where(rng.random(rows) < 0.1, rng.integers(len(telco), size=rows), drawn))
            for name in (*PERSON[:3], *SERVICES[:6], "Churn")
        }
    )
    yield "a million rows, 3 + 6", million, CHURN, PERSON[:3], SERVICES[:6], 2, 2800


def megabytes(field):
    return int(re.search(rf"{field}:\s+(\d+)", Path("/proc/self/status").read_text())[1]) / 1024


def peer(frame, effect, stable, flexible, min_stable, support):
    """Functions that mine, list the rules, and give the sets of changes that a record can make; and the records."""
    from action_rules import ActionRules

    def mine():
        model = ActionRules(min_stable, 1, support, 0.6, support, 0.6)
        model.fit(frame, stable, flexible, *effect)
        return model

    def listed(model):
        output = model.get_rules()
        for rule in output.action_rules:
            sides = (
                [output.column_values[item] for item in rule[side]["itemset"]] for side in ("undesired", "desired")
            )
            items = [f"{name}: {old}" + f" -> {new}" * (old != new) for (name, old), (_, new) in zip(*sides)]
            yield sorted(items), rule["support"], rule["confidence"], rule["uplift"]

    def changes(found):
        rows = found.filter(like=RECOMMENDED).to_dict("records")
        return [{name.removesuffix(RECOMMENDED): new for name, new in row.items() if new == new} for row in rows]

    return (
        mine,
        listed,
        lambda model: model.predict,
        changes,
        [row for _, row in frame[stable + flexible].head(RECORDS).astype(str).iterrows()],
    )


def product(frame, effect, stable, flexible, min_stable, support):
    import rulewright as rw

    mine_actions = rw.mine_actions

    def mine():
        return mine_actions(frame, *effect, stable, flexible, support, 0.6, min_stable=min_stable, keep_dominated=True)

    def listed(actions):
        for row in actions.to_frame().to_dict("records"):
            items = [f"{name}: {row[name]}" for name in stable + flexible if isinstance(row[name], str)]
            yield sorted(items), row["support"], row["confidence"], row["uplift"]

    return (
        mine,
        listed,
        lambda actions: rw.Engine(actions.rulebook).advise,
        lambda advised: [advice.changes for advice in advised],
        frame.head(10_000).to_dict("records"),
    )


def work(side, folder):
    job = json.loads((folder / "job.json").read_text())
    _, stable, flexible, *_ = job["settings"]
    frame = pd.read_csv(folder / "table.csv", keep_default_na=False, na_values=[""])
    mine, listed, applier, changes, records = {"peer": peer, "product": product}[side](frame, *job["settings"])
    gc.collect()
    Path("/proc/self/clear_refs").write_text("5")  # The peak starts again from here.
    held, start = megabytes("VmRSS"), time.perf_counter()
    model = mine()
    seconds = time.perf_counter() - start
    found = {"peak": megabytes("VmHWM"), "added": megabytes("VmHWM") - held, "rules": sorted(listed(model))}
    repeats = min(30, int(PATIENCE / seconds))
    found["seconds"] = min(seconds, best_time(mine, repeats)) if repeats else seconds
    if job["apply"]:
        apply = applier(model)
        found |= {"apply": [], "changes": [], "is_new": []}
        seen = set()
        for record in records:
            start = time.perf_counter()
            advice = apply(record)
            found["apply"].append(time.perf_counter() - start)
            if len(found["changes"]) < RECORDS:
                found["changes"].append(changes(advice))
            cells = tuple(record[name] for name in (*stable, *flexible))
            found["is_new"].append(cells not in seen)
            seen.add(cells)
    (folder / f"{side}.json").write_text(json.dumps(found))


def identical(ours, theirs):
    same_items = [rule[:2] for rule in ours] == [rule[:2] for rule in theirs]
    return same_items and np.allclose([r[2:] for r in ours], [r[2:] for r in theirs], rtol=1e-9, atol=1e-12)


def applied(theirs, ours):
    """Rulewright indexes the rules at its first record, and records with the same cells share one ranking."""
    # The peer also gives changes that break a hard dependency or raise the risk, so ours are some of its own.
    agrees = all(each in peer for own, peer in zip(ours["changes"], theirs["changes"]) for each in own)
    assert agrees and any(ours["changes"]), "Rulewright advised a change that the peer's rules do not give."
    times, peer_time = np.array(ours["apply"]), np.mean(theirs["apply"])
    spans = {
        "the first, with indexing": times[:1],
        f"the next {RECORDS}": times[1 : RECORDS + 1],
        "each later one unlike all before it": times[1:][ours["is_new"][1:]],
        f"all {len(times):,}, with indexing": times,
    }
    for title, own in spans.items():
        ratio = peer_time / own.mean()
        target = (1000, verdict(ratio >= 1000)) if len(own) > 1 else ("none", "")
        yield title, peer_time * 1e6, own.mean() * 1e6, ratio, *target


def main():
    pythons = {"peer": PEER / "bin" / "python", "product": sys.executable}
    if not list(PEER.glob("lib/*/site-packages/action_rules")):
        subprocess.run([sys.executable, "-m", "venv", PEER], check=True)
        subprocess.run([pythons["peer"], "-m", "pip", "install", "-q", "action-rules==2.1.*"], check=True)
    applying = []

    def mining():
        for title, frame, *settings in jobs():
            with tempfile.TemporaryDirectory() as name:
                folder = Path(name)
                frame.to_csv(folder / "table.csv", index=False)
                (folder / "job.json").write_text(json.dumps({"settings": settings, "apply": not applying}))
                for side, python in pythons.items():
                    subprocess.run([python, __file__, side, folder], check=True)
                theirs, ours = (json.loads((folder / f"{side}.json").read_text()) for side in pythons)
            if not applying:
                applying.extend(applied(theirs, ours))
            ratio, same = theirs["seconds"] / ours["seconds"], identical(ours["rules"], theirs["rules"])
            target = 10 if len(frame) >= 1_000_000 else 50 if theirs["seconds"] > 1 else None
            yield (
                *(title, f"{len(ours['rules']):,}", "yes" if same else "**no**", theirs["seconds"], ours["seconds"]),
                *(ratio, target or "none", verdict(same and ratio >= target) if target else ""),
                *(f"{side['added']:.0f} ({side['peak']:.0f})" for side in (theirs, ours)),
                verdict(ours["added"] <= theirs["added"]) if target else "",
            )

    header = ["job: stable + flexible", "rules", "identical", "action-rules, s", "Rulewright, s", "ratio", "target", ""]
    show("Mining action rules", [*header, "action-rules, MB added (peak)", "Rulewright, MB", ""], mining())
    header = ["records", "action-rules, µs", "Rulewright, µs", "ratio", "target", ""]
    show("Applying the first job's rules, a record at a time", header, applying)


if __name__ == "__main__":
    work(sys.argv[1], Path(sys.argv[2])) if len(sys.argv) > 1 else main()
