"""Fuzz the rule parser or the model readers with atheris. Nothing but `rw.Error` may come out.

Usage: python tests/fuzz/fuzz.py rules|models CORPUS_FOLDER [-max_total_time=60]
Add what it finds to `test_found.py`.
"""

import random
import sys
from pathlib import Path

import atheris

sys.path.insert(0, str(Path(__file__).resolve().parents[2]))
with atheris.instrument_imports(include=["rulewright.grammar", "rulewright.extractors.convert"]):
    import rulewright.grammar.simplifying.simplify
    import rulewright.grammar.text.parser  # noqa: F401
    from tests.fuzz.targets import TARGETS, mutate


def mutator(content, most, seed):
    rng = random.Random(seed)
    return atheris.Mutate(content, most) if rng.random() < 0.1 else mutate(content, rng)[:most]


if __name__ == "__main__":
    target, seeds = TARGETS[sys.argv.pop(1)]
    corpus = Path(sys.argv[1])
    corpus.mkdir(parents=True, exist_ok=True)
    for number, seed in enumerate(seeds()):
        (corpus / f"seed{number}").write_bytes(seed)
    atheris.Setup([*sys.argv, "-len_control=0", "-max_len=8000"], target, custom_mutator=mutator)
    atheris.Fuzz()
