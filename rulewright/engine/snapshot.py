"""One version of the rules, the facts that they read, and all that has been compiled from the two."""

from __future__ import annotations

import os
from collections.abc import Callable, Hashable, Iterable
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property, lru_cache
from pathlib import Path
from threading import Lock
from typing import TYPE_CHECKING, Any, Protocol, TypeAlias, TypeVar

from rulewright.engine.lowering.lower import Choice, Extension, LoweredRules, Matches, Sum, lower
from rulewright.errors import DataError, Error, RuleError, did_you_mean
from rulewright.grammar import model as m
from rulewright.grammar.checking.calls import check_test_name
from rulewright.grammar.rulebook import Rulebook
from rulewright.grammar.text.positions import defined_relations
from rulewright.grammar.walk import Leaf, leaves, outcomes, walk
from rulewright.machine import without_collecting_garbage

if TYPE_CHECKING:
    from rulewright.kb.store import KnowledgeBase

Names = str | Iterable[str] | None
Source: TypeAlias = "Rulebook | KnowledgeBase | Snapshot | HoldsSnapshot | str | os.PathLike[str]"
Built = TypeVar("Built")

# A result's row holds its `Layout`, its problems, and then a value for each of the plan's inputs and steps.
LAYOUT, PROBLEMS, FIRST_VALUE = 0, 1, 2
# A service may be asked for any number of different decisions and conditions, so its caches are bounded.
KEPT_LAYOUTS, KEPT_BUILDS = 64, 1024


class HoldsSnapshot(Protocol):
    """An engine, as the features below it see one."""

    @property
    def snapshot(self) -> Snapshot: ...


class Snapshot:
    """Its caches only ever gain equal values, so threads share it without a lock."""

    def __init__(self, rulebook: Rulebook, decisions: Names = None, kb: KnowledgeBase | None = None) -> None:
        if kb is None and rulebook.home and _tests_relations(rulebook):
            kb = _beside_its_facts(rulebook)
        self.rulebook = rulebook.beside(kb.relations) if kb else rulebook
        self.opened = kb  # the knowledge base, while it is open
        self.stored = kb is not None  # whether the rules came from one
        self.path = kb.path.absolute() if kb and kb.path else None
        self.extensions: dict[str, Extension] = {}
        self.decisions = tuple(rulebook.decisions or (*rulebook.scores, *rulebook.lets))
        self.decisions = self.pick(decisions) if decisions is not None else self.decisions
        self.answered = self.decisions
        """What is given by default. Unless the decisions were named, each amount is followed by its range."""
        if decisions is None:
            self.answered = tuple(each for name in self.decisions for each in (name, *rulebook.range_of(name)))
            self.answered = tuple(dict.fromkeys(self.answered))
        self._start_caches()
        self.layout(self.answered)  # Lowering reads the relations, so they are of the same moment as the rules.
        if kb:
            self._read_other_relations()

    def _read_other_relations(self) -> None:
        """Read now the relations that only other decisions, claims or actions test, before anyone changes them."""
        lowered = self.layout(self.answered).plan.steps
        others = [each for name, each in self.rulebook.derived.items() if name not in lowered]
        for node in walk(*others, *self.rulebook.of(m.Claim), *self.rulebook.of(m.Action)):
            if isinstance(node, m.Atom):
                with suppress(Error):  # It is raised again if this relation is ever needed.
                    self.extension(node)

    @classmethod
    @without_collecting_garbage()
    def of(cls, source: Source, decisions: Names = None) -> Snapshot:
        """The snapshot of a rulebook, a knowledge base or the file at a path, or the one that an engine holds."""
        if isinstance(source, Rulebook):
            return cls(source, decisions)
        if isinstance(held := getattr(source, "snapshot", source), Snapshot):
            return held
        if isinstance(source, str | os.PathLike):
            return cls._of_file(source, decisions)
        from rulewright.kb.store import KnowledgeBase

        if not isinstance(source, KnowledgeBase):
            raise DataError(f"An Engine takes a rulebook, a knowledge base or a path, not a {type(source).__name__}.")
        with source.snapshot():
            return cls(source.rulebook, decisions, source)

    @classmethod
    def _of_file(cls, file: str | os.PathLike[str], decisions: Names) -> Snapshot:
        from rulewright.kb.rule_files import holds_rules, read_rules

        if isinstance(file, str) and "\n" in file:
            raise DataError("This is rule text, not a path. Parse it first: Engine(rulewright.parse(text))")
        path = Path(file).expanduser()
        if holds_rules(path):
            return cls(read_rules(path), decisions)
        from rulewright.kb.store import KnowledgeBase

        with KnowledgeBase(path, create=False) as kb:
            snapshot = cls.of(kb, decisions)
        snapshot.opened = None  # An app that only decides holds no file open, and so may fork.
        return snapshot

    def __getstate__(self) -> dict[str, Any]:
        kept = "rulebook", "stored", "path", "extensions", "decisions", "answered"
        return {name: getattr(self, name) for name in kept} | {"opened": None}

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update(state)
        self._start_caches()

    def _start_caches(self) -> None:
        self._opening, self._own = Lock(), False
        self.layout = lru_cache(KEPT_LAYOUTS)(self._layout)
        self._built = lru_cache(KEPT_BUILDS)(lambda build, key: build(self, key))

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
                kb = None if self.stored else _beside_its_facts(self.rulebook)
                if kb is None:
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
        """The names of these decisions, scores, `let`s or outputs, or of the default ones. There is at least one."""
        if decisions is None:
            return self.answered or (self.rulebook.decision().name,)
        listed = (decisions,) if isinstance(decisions, str) or not isinstance(decisions, Iterable) else decisions
        picked = tuple(dict.fromkeys(map(self._known, listed)))
        if not picked:
            raise DataError("Name at least one decision, or give None for all of them.")
        return picked

    def _known(self, name: str) -> str:
        if isinstance(name, str) and name in self.rulebook.reads:
            return name
        if self.rulebook.decisions and not did_you_mean(name, self.rulebook.reads):
            return self.rulebook.decision(name).name
        raise DataError(f'There is no decision "{name}".{did_you_mean(name, self.rulebook.reads)}')

    def lowered(self, decisions: Names = None) -> LoweredRules:
        """These decisions in the form that every back end translates."""
        return self.layout(self.pick(decisions)).plan

    def needs(self, decisions: Names = None) -> tuple[m.Attribute, ...]:
        """The attributes that a record must have for these decisions, in declared order."""
        return tuple(self.lowered(decisions).inputs.values())

    def built(self, build: Callable[[Snapshot, Any], Built], key: Hashable) -> Built:
        """`build(self, key)`, kept for the next call. This is how a feature caches what it compiles from the rules."""
        return self._built(build, key)

    def extension(self, atom: m.Atom) -> Extension:
        """The facts of an atom's relation, read once."""
        if atom.relation not in self.extensions:
            from rulewright.engine.chaining.query import extensions

            try:
                self.extensions |= extensions(self.rulebook, self.kb if self.stored else None, {atom.relation})
            except RuleError:
                known = self.kb.relations if self.stored else ()
                if atom.relation not in {*known, *defined_relations(self.rulebook.statements)}:
                    check_test_name(atom)
                raise
        return self.extensions[atom.relation]

    def _layout(self, wanted: tuple[str, ...]) -> Layout:
        return Layout(self, lower(self.rulebook, wanted, self.extension), wanted)


def _beside_its_facts(rulebook: Rulebook) -> KnowledgeBase | None:
    """For rules that were read from a knowledge base with facts of its own, a copy of it that has these rules."""
    from rulewright.kb.home import Home

    return rulebook.home.copy_with(rulebook) if isinstance(rulebook.home, Home) else None


def _tests_relations(rulebook: Rulebook) -> bool:
    readers = *rulebook.derived.values(), *rulebook.of(m.Claim), *rulebook.of(m.Action)
    return any(isinstance(node, m.Atom) for node in walk(*readers))


@dataclass(eq=False)
class Layout:
    """The plan for some `wanted` names, and where a result's row holds each value. For a decision it holds the leaf."""

    snapshot: Snapshot
    plan: LoweredRules
    wanted: tuple[str, ...]

    def __post_init__(self) -> None:
        self.cache: dict[Any, Any] = {}  # what frames, reasons and explanations have built from the plan
        self.slots = {name: slot for slot, name in enumerate((*self.plan.inputs, *self.plan.steps), FIRST_VALUE)}
        self.choices = {name: step for name, step in self.plan.steps.items() if isinstance(step, Choice)}
        self.fired = {name: self.slots[name] for name in self.choices}
        self.outcomes = {
            name: (self.fired[name], [*(leaf.outcome for leaf in self.choices[name].leaves), None])
            for name in self.wanted
            if name in self.choices
        }
        self.answered = tuple(name for name in self.wanted if name in self.plan.steps)
        """The wanted names that a result holds. Those that are not among `outcomes` are among the plan's `answers`."""

    def __reduce__(self) -> tuple[Any, ...]:
        return _layout, (self.snapshot, self.wanted)

    @property
    def rulebook(self) -> Rulebook:
        return self.snapshot.rulebook

    def built(self, build: Callable[[Layout, Any], Built], argument: Hashable) -> Built:
        """`build(self, argument)`, kept for the next call."""
        key = build, argument
        if key not in self.cache:
            self.cache[key] = build(self, argument)
        return self.cache[key]

    def chooser(self, name: str) -> Choice | Matches | None:
        """The step that says which of a decision's rules fired. Anything that is not a decision has none."""
        fired = self.plan.answers[name].fired if name in self.plan.answers else name
        step = self.plan.steps.get(fired) if fired else None
        return step if isinstance(step, Choice | Matches) else None

    def leaves(self, decision: str) -> tuple[Leaf, ...]:
        """A decision's rules that end in an outcome, as they are written."""
        if decision in self.choices:
            return self.choices[decision].leaves
        if (key := (leaves, decision)) not in self.cache:
            self.cache[key] = tuple(leaves(self.rulebook.decisions[decision]))
        return self.cache[key]

    @cached_property
    def scores_read(self) -> tuple[str, ...]:
        """The scores that the wanted names read, and that are not wanted themselves."""
        scores = (name for name, step in self.plan.named.items() if isinstance(step, Sum))
        return tuple(name for name in scores if name not in self.answered)

    @cached_property
    def exact(self) -> LoweredRules:
        """The plan without tolerances, for a solver that works in fractions."""
        return lower(self.rulebook, self.wanted, self.snapshot.extension, exact=True)

    @cached_property
    def classes(self) -> dict[str, tuple[m.Value, ...]]:
        """Each decision's classes. The means that a tree gives for an amount are none."""
        decisions = (self.rulebook.decisions[name] for name in self.outcomes)
        return {each.name: outcomes(each) if self._has_classes(each) else () for each in decisions}

    def _has_classes(self, decision: m.Decision) -> bool:
        states_chances = decision.chances or any(leaf.confidence is not None for leaf in leaves(decision))
        return bool(states_chances) or not self.rulebook.gives_amount(decision.name)


def _layout(snapshot: Snapshot, wanted: tuple[str, ...]) -> Layout:
    return snapshot.layout(wanted)
