"""What is kept of a knowledge base between questions: the facts that were read, and those that were derived."""

from __future__ import annotations

from collections.abc import Hashable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from threading import RLock
from typing import TYPE_CHECKING, Any
from weakref import WeakKeyDictionary

from rulewright.engine.chaining.fact_source import Database
from rulewright.engine.chaining.limits import MAX_FACTS, WIDE
from rulewright.engine.chaining.updates import Derived
from rulewright.errors import Error

if TYPE_CHECKING:
    from rulewright.kb.store import KnowledgeBase

MAX_KEPT_FACTS = 2 * MAX_FACTS  # A query's answers may be as many as the facts derived for it.
SPARE_ENTRIES = 256  # answers and parts of relations that are kept, beyond one entry for each relation
SPARE_VALUES = 200_000  # computed values that no kept fact may hold any more


@dataclass
class Memory:
    """Derived facts, by the rules that gave them. They are brought up to date only when they are next needed."""

    database: Database
    derived: dict[Hashable, Derived] = field(default_factory=dict)  # the most lately used last
    failed_budgets: dict[str, float] = field(default_factory=dict)  # that did not suffice for a whole relation
    questions: dict[Hashable, Any] = field(default_factory=dict)  # as they were lowered, by their text and prefixes

    def recall(self, key: Hashable) -> Derived | None:
        if key in self.derived:
            self.derived[key] = self.derived.pop(key)
        return self.derived.get(key)

    def trim(self) -> int:
        """Forget what was used longest ago, until the rest is within bounds, and count the facts of the rest."""
        size = sum(each.size for each in self.derived.values())
        entries = len(self.database.logic.columns) + SPARE_ENTRIES
        while size > MAX_KEPT_FACTS or len(self.derived) > entries:
            size -= self.derived.pop(next(iter(self.derived))).size
        while len(self.questions) > SPARE_ENTRIES:
            del self.questions[next(iter(self.questions))]
        return size


@dataclass
class _Slot:
    lock: RLock = field(default_factory=RLock)
    memory: Memory | None = None


_SLOTS: WeakKeyDictionary[KnowledgeBase, _Slot] = WeakKeyDictionary()


@contextmanager
def opened(kb: KnowledgeBase) -> Iterator[Memory]:
    """What is known of the knowledge base, as it is now."""
    slot = _SLOTS.setdefault(kb, _Slot())
    with kb.snapshot(), slot.lock:
        # It is put back only if all goes well, as a question that is interrupted may leave the values half updated.
        memory, slot.memory = slot.memory, None
        memory = _caught_up(memory, kb)
        try:
            yield memory
        except Error:
            slot.memory = _worth_keeping(memory)
            raise
        slot.memory = _worth_keeping(memory)


def forget_derived(kb: KnowledgeBase) -> None:
    """Keep only the stored facts that have been read. This is for benchmarks: no `Watch` may outlive it."""
    with opened(kb) as memory:
        memory.derived.clear()
        memory.failed_budgets.clear()
        facts = memory.database.facts
        facts.values.forget_from(facts.last_stored)


def _caught_up(memory: Memory | None, kb: KnowledgeBase) -> Memory:
    memory = memory or Memory(Database(kb.rulebook, kb))
    old = memory.database
    if old.facts.stamp != kb.stamp:
        old.facts.catch_up(kb)
        if kb.rulebook is not old.rulebook or kb.relations != old.stored:
            memory.database = Database(kb.rulebook, kb, old.facts)
            memory.questions.clear()
    return memory


def _worth_keeping(memory: Memory) -> Memory | None:
    """Computed numbers pile up among the values, and only starting afresh is rid of them."""
    derived, facts = memory.trim(), memory.database.facts
    if facts.values.has_computed_instants and facts.values.in_other_zones:
        return None  # A zone that this question brought in must not put the next one in doubt.
    may_be_in_use = facts.cells + WIDE * derived
    return memory if len(facts.values.listed) < SPARE_VALUES + may_be_in_use else None
