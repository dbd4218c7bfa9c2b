"""Rules that are edited but not saved."""

from __future__ import annotations

import json
from dataclasses import dataclass, replace
from functools import lru_cache

from rulewright.engine.engine import Engine
from rulewright.errors import DataError
from rulewright.grammar import model as m
from rulewright.grammar.origin import Origin
from rulewright.grammar.rulebook import Rulebook
from rulewright.grammar.text.parser import parse
from rulewright.json_data import json_data
from rulewright.kb.merging.merge import origins_still_true
from rulewright.kb.store import KnowledgeBase
from rulewright.server.workbench.forms import Form


@dataclass(frozen=True)
class Draft:
    text: str
    base: str
    """The text of the saved rules from which it started."""
    learned: str
    """The rules that were learned into it, with their origins, as `pack_learned` gives them. It may be empty."""

    @classmethod
    def of(cls, form: Form) -> Draft | None:
        if "draft" not in form.fields:
            return None
        return cls(form.text("draft"), form.text("base"), form.text("learned"))

    @classmethod
    def required(cls, form: Form) -> Draft:
        if (draft := cls.of(form)) is None:
            raise DataError("There is no draft. Edit the rules first.")
        return draft

    def learned_rules(self) -> Rulebook:
        if not self.learned:
            return Rulebook()
        try:
            text, origins = json.loads(self.learned)
            return replace(parse(text), origins=tuple(map(Origin.from_dict, origins)))
        except (ValueError, TypeError, KeyError, RecursionError):
            raise DataError("What was learned into this draft is damaged. Discard it, and learn again.") from None

    def rulebook(self, kb: KnowledgeBase) -> Rulebook:
        """Its checked rules, over the saved facts, with the origin of each decision that is still as it was learned."""
        rulebook = _parsed(self.text, tuple(kb.prefixes.items()))
        origins = [*origins_still_true(kb.rulebook, rulebook), *origins_still_true(self.learned_rules(), rulebook)]
        latest = {each.decision: each for each in origins}
        return replace(rulebook, origins=tuple(latest.values()), home=kb.rulebook.home)


@lru_cache(2)  # An edit starts from the text that the last one gave.
def _parsed(text: str, prefixes: tuple[tuple[str, str], ...]) -> Rulebook:
    return parse(text, known=Rulebook(tuple(m.Prefix(*each) for each in prefixes)))


def pack_learned(rulebook: Rulebook) -> str:
    return json.dumps([str(rulebook), [origin.to_dict() for origin in rulebook.origins]], default=json_data)


def engine_for(saved: Engine, draft: Draft | None) -> Engine:
    return Engine(draft.rulebook(saved.kb)) if draft else saved
