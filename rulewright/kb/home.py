"""The knowledge base that a rulebook was read from. Its rules were written to be read beside that one's facts."""

from __future__ import annotations

from pathlib import Path
from typing import TYPE_CHECKING, Any

from rulewright.errors import DataError
from rulewright.kb.sqlite.connection import Database

if TYPE_CHECKING:
    from rulewright.grammar.rulebook import Rulebook
    from rulewright.kb.store import KnowledgeBase


class Home:
    def __init__(self, db: Database | None, path: Path | None, had_facts: bool = False) -> None:
        self._db, self._path = db, path and path.absolute()
        self.had_facts = had_facts
        """Whether it held inserted or loaded facts when a rulebook was read: all that is known once it is gone."""

    def __reduce__(self) -> tuple[Any, ...]:
        return Home, (None, self._path, self.had_facts)

    def copy_with(self, rulebook: Rulebook) -> KnowledgeBase | None:
        """A copy in memory that has these rules in place of its own, or None if there are no facts to copy."""
        from rulewright.kb.store import KnowledgeBase

        if self._db and not self._db.closed:
            return KnowledgeBase._of_facts(self._db, rulebook)
        if self._path and self._path.is_file():
            with KnowledgeBase(self._path, create=False) as kb:
                return KnowledgeBase._of_facts(kb._db, rulebook)
        if self.had_facts:
            raise DataError(
                f"These rules were read from {self._path or 'a knowledge base in memory'}, whose facts are out of "
                "reach now. To use the rules without those facts, parse their text: rulewright.parse(str(rules))"
            )
        return None
