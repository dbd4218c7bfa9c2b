"""Fuzz the rule parser or the model readers with atheris. Nothing but `rw.Error` may come out.

Usage: python tests/fuzz/fuzz.py rules|models CORPUS_FOLDER [-max_total_time=60]
Add what it finds to `test_found.py`.
"""

import contextlib
import re
import sys
import tempfile
from pathlib import Path

import atheris

with atheris.instrument_imports(include=["rulewright.grammar", "rulewright.extractors.convert"]):
    import rulewright as rw
    from rulewright.extractors.convert.files import convert_file

ROOT = Path(__file__).resolve().parents[2]


def rules(content):
    try:
        rulebook = rw.parse(content.decode(errors="surrogateescape"))
    except rw.Error as error:
        assert str(error)
        return
    assert rw.parse(str(rulebook)) == rulebook
    assert rw.parse(str(rw.simplify(rulebook))).terms <= rulebook.terms


def models(content, folder=tempfile.TemporaryDirectory()):  # noqa: B008
    path = Path(folder.name, "model")
    path.write_bytes(content)
    with contextlib.suppress(rw.Error):
        str(convert_file(path, "prediction"))


def rule_seeds():
    for page in (ROOT / "docs").glob("*.md"):
        yield from (text.encode() for text in re.findall(r"^```rules.*?\n(.*?)^```", page.read_text(), re.M | re.S))


def model_seeds():
    import pandas as pd
    from lightgbm import LGBMClassifier
    from xgboost import XGBClassifier

    frame = pd.DataFrame({"x": range(120), "c": pd.Categorical(list("abcd" * 30))})
    for y in ((frame["x"] > 80) | (frame["c"] == "b"), frame["x"] // 40):
        boosted = XGBClassifier(n_estimators=1, max_depth=2, enable_categorical=True).fit(frame, y)
        yield bytes(boosted.get_booster().save_raw("json"))
        light = LGBMClassifier(n_estimators=1, num_leaves=3, min_data_per_group=5, verbose=-1).fit(frame, y)
        yield re.sub(r"\n\[(?!categorical_feature).*", "", light.booster_.model_to_string()).encode()


if __name__ == "__main__":
    target, seeds = {"rules": (rules, rule_seeds), "models": (models, model_seeds)}[sys.argv.pop(1)]
    corpus = Path(sys.argv[1])
    corpus.mkdir(parents=True, exist_ok=True)
    for number, seed in enumerate(seeds()):
        (corpus / f"seed{number}").write_bytes(seed)
    atheris.Setup(sys.argv, target)
    atheris.Fuzz()
