"""One version of the rules, the facts that they read, and all that has been compiled from the two."""

from __future__ import annotations

from collections.abc import Callable, Iterable
from contextlib import suppress
from functools import lru_cache
from threading import Lock
from typing import TYPE_CHECKING, Any

from rulewright.engine.deciding.record.compile import Record, compile_plan, compile_probe
from rulewright.engine.lowering.lower import Extension, lower, lower_tests
from rulewright.engine.result import Layout, Result
from rulewright.errors import DataError, Error
from rulewright.grammar import model as m
from rulewright.grammar.rulebook import Rulebook
from rulewright.grammar.walk import names, walk
from rulewright.records.hints import options_for
from rulewright.records.options import ReadOptions

if TYPE_CHECKING:
    from rulewright.kb.store import KnowledgeBase

Names = str | Iterable[str] | None


class Snapshot:
    """Its caches only ever gain equal values, so threads share it without a lock."""

    def __init__(self, rulebook: Rulebook, decisions: Names = None, kb: KnowledgeBase | None = None) -> None:
        self.rulebook, self.opened, self.stored = rulebook, kb, kb is not None
        self.path = kb.path.absolute() if kb and kb.path else None
        self.extensions: dict[str, Extension] = {}
        self.decisions = tuple(rulebook.decisions)
        self.decisions = self.pick(decisions) if decisions is not None else self.decisions
        self._start_caches()
        self.layout(self.decisions)  # Lowering reads the relations, so they are of the same moment as the rules.
        if kb:
            lowered = self.layout(self.decisions).plan.steps
            others = [each for name, each in (rulebook.scores | rulebook.decisions).items() if name not in lowered]
            for node in walk(*others, *rulebook.of(m.Claim), *rulebook.of(m.Action)):
                if isinstance(node, m.Atom):
                    with suppress(Error):  # It is raised again if this relation is ever needed.
                        self.extension(node)

    def __getstate__(self) -> dict[str, Any]:
        kept = "rulebook", "stored", "path", "extensions", "decisions"
        return {name: getattr(self, name) for name in kept} | {"opened": None}

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update(state)
        self._start_caches()

    def _start_caches(self) -> None:
        self._opening, self._own = Lock(), False
        self.layout = lru_cache(64)(self._layout)
        self.decider = lru_cache(64)(self._decider)
        self.options = lru_cache(16)(self._options)
        self.tester = lru_cache(1024)(self._tester)

    @property
    def kb(self) -> KnowledgeBase:
        """The knowledge base that the rules came from, or else one in memory that holds them."""
        with self._opening:
            if self.opened is None:
                from rulewright.kb.store import KnowledgeBase

                if self.stored and not self.path:
                    raise DataError(
                        "This Engine was copied without its knowledge base, which was in memory. It still decides, "
                        "but to query or reload a copy, keep the knowledge base in a file."
                    )
                kb = KnowledgeBase(self.path, create=False)
                if not self.stored:
                    kb.add(self.rulebook)
                self.opened, self._own = kb, True
            return self.opened

    def close(self) -> None:
        """Close the knowledge base, if it was opened here. It is opened again if it is needed."""
        with self._opening:
            if not self._own or self.opened is None:
                return
            kb, self.opened = self.opened, None
        kb.close()

    def pick(self, decisions: Names) -> tuple[str, ...]:
        """The names of these decisions, or of the default ones. There is at least one."""
        if decisions is None:
            return self.decisions or (self.rulebook.decision().name,)
        listed = (decisions,) if isinstance(decisions, str) or not isinstance(decisions, Iterable) else decisions
        picked = tuple(dict.fromkeys(self.rulebook.decision(name).name for name in listed))
        if not picked:
            raise DataError("Name at least one decision, or give None for all of them.")
        return picked

    def extension(self, atom: m.Atom) -> Extension:
        """The facts of an atom's relation, read once."""
        if atom.relation not in self.extensions:
            from rulewright.engine.chaining.query import extensions

            self.extensions |= extensions(self.rulebook, self.kb if self.stored else None, {atom.relation})
        return self.extensions[atom.relation]

    def _options(self, given: ReadOptions | None) -> ReadOptions:
        """How to read cells: as given, and as when the rules were learned. What a file has settled stands."""
        return given if given and given.columns else options_for(self.rulebook, given)

    def _layout(self, wanted: tuple[str, ...]) -> Layout:
        return Layout(self, lower(self.rulebook, wanted, self.extension), wanted)

    def _decider(self, wanted: tuple[str, ...]) -> Callable[[Record], Result]:
        return compile_plan(self.layout(wanted))

    def _tester(self, condition: m.Condition) -> Callable[[Record], bool]:
        wanted = tuple(sorted(names(condition)))
        decide = self.decider(wanted)
        probe = compile_probe(*lower_tests(self.layout(wanted).plan, [condition], self.extension))
        return lambda record: probe(decide(record))[0]
