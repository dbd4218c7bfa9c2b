"""The standard rules over triples. They are ordinary rules files, which stand beside this one."""

from __future__ import annotations

from pathlib import Path
from typing import Literal

from rulewright.errors import DataError
from rulewright.spelling import Setting

Entailment = Literal["rdfs", "owl-rl"]
ENTAILMENTS = ("rdfs", "owl-rl")
HELPERS = "owl_rl_"  # starts the name of each relation that those rules need on the way to their triples


def entailment_rules(name: str) -> str:
    """The text of the rules. Those of OWL 2 RL build on those of RDFS."""
    if name not in ENTAILMENTS:
        raise DataError(f'{Setting("entailment")} is "rdfs" or "owl-rl", not {name!r}.')
    needed = ENTAILMENTS[: ENTAILMENTS.index(name) + 1]
    return "\n".join(Path(__file__).with_name(f"{each}.rules").read_text(encoding="utf-8") for each in needed)
