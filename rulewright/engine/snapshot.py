"""One version of the rules, the facts that they read, and all that has been compiled from the two."""

from __future__ import annotations

from collections.abc import Callable, Iterable
from functools import lru_cache
from importlib import import_module
from typing import Any

from rulewright.engine.plan import Extension, lower, lower_tests
from rulewright.engine.record import Record, compile_plan, compile_probe
from rulewright.engine.result import Layout, Result
from rulewright.errors import DataError
from rulewright.grammar import model as m
from rulewright.grammar.rulebook import Rulebook
from rulewright.grammar.walk import names

Names = str | Iterable[str] | None


class Snapshot:
    """Its caches only ever gain equal values, so threads share it without a lock."""

    def __init__(self, rulebook: Rulebook, decisions: Names = None, kb: Any = None) -> None:
        self.rulebook, self.kb = rulebook, kb
        self.extensions: dict[str, Extension] = {}
        self.decisions = tuple(rulebook.decisions)
        self.decisions = self.pick(decisions) if decisions is not None else self.decisions
        self._start_caches()
        self.layout(self.decisions)  # Lowering reads the relations, so they are of the same moment as the rules.

    def __getstate__(self) -> dict[str, Any]:
        return {"rulebook": self.rulebook, "extensions": self.extensions, "decisions": self.decisions, "kb": None}

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update(state)
        self._start_caches()

    def _start_caches(self) -> None:
        self.layout = lru_cache(64)(self._layout)
        self.decider = lru_cache(64)(self._decider)
        self.tester = lru_cache(1024)(self._tester)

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
            read = import_module("rulewright.engine.query").extensions
            self.extensions |= read(self.rulebook, self.kb, {atom.relation})
        return self.extensions[atom.relation]

    def _layout(self, wanted: tuple[str, ...]) -> Layout:
        return Layout(self, lower(self.rulebook, wanted, self.extension), wanted)

    def _decider(self, wanted: tuple[str, ...]) -> Callable[[Record], Result]:
        return compile_plan(self.layout(wanted))

    def _tester(self, condition: m.Condition) -> Callable[[Record], bool]:
        wanted = tuple(sorted(names(condition)))
        decide = self.decider(wanted)
        probe = compile_probe(*lower_tests(self.layout(wanted).plan, [condition], self.extension))
        return lambda record: probe(decide(record))[0]
