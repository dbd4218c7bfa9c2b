"""Statements, looked up by kind and by name. The checks take these, and a `Rulebook` adds the rest."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property
from typing import TypeVar

from rulewright.grammar import model as m
from rulewright.grammar.walk import names, output_names

S = TypeVar("S")


@dataclass(frozen=True, eq=False)
class Index:
    statements: tuple[m.Statement, ...] = ()

    def of(self, kind: type[S]) -> list[S]:
        """The statements of one `kind`, which is a class of `rw.model`, in order."""
        return [statement for statement in self.statements if isinstance(statement, kind)]

    @cached_property
    def attributes(self) -> dict[str, m.Attribute]:
        return {each.name: each for each in self.of(m.Attribute)}

    @cached_property
    def scores(self) -> dict[str, m.Score]:
        return {each.name: each for each in self.of(m.Score)}

    @cached_property
    def decisions(self) -> dict[str, m.Decision]:
        return {each.name: each for each in self.of(m.Decision)}

    @cached_property
    def lets(self) -> dict[str, m.Let]:
        return {each.name: each for each in self.of(m.Let)}

    @cached_property
    def derived(self) -> dict[str, m.Score | m.Let | m.Decision]:
        """The statements that give a name a value in each record."""
        return {**self.scores, **self.lets, **self.decisions}

    @cached_property
    def outputs(self) -> dict[str, str]:
        """For each name such as `offer_limit`, the decision of which it is an output."""
        return {name: each.name for each in self.decisions.values() for name in output_names(each).values()}

    @cached_property
    def relations(self) -> dict[str, m.Relation]:
        return {each.name: each for each in self.of(m.Relation)}

    @cached_property
    def reads(self) -> dict[str, list[str]]:
        """For each score, `let`, decision and output, the names that it reads directly."""
        own = {name: names(each) for name, each in self.derived.items()}
        return {name: [decision] for name, decision in self.outputs.items()} | own

    def needs(self, wanted: Iterable[str]) -> list[str]:
        """The `wanted` names and all that they read, directly or not, each after what it reads."""
        done: dict[str, None] = {}
        entered: set[str] = set()
        # A depth-first search without recursion. A name comes up a second time, `ready`, after all that it reads.
        stack = [(name, False) for name in reversed(list(wanted))]
        while stack:
            name, ready = stack.pop()
            if ready:
                done[name] = None
            elif name not in entered:
                entered.add(name)
                stack += [(name, True), *((read, False) for read in reversed(self.reads.get(name, ())))]
        return list(done)
