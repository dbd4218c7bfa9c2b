"""What the REPL does with each entry, wherever the entry came from."""

from __future__ import annotations

import math
import re
import sys
from collections.abc import Sequence
from dataclasses import dataclass, field
from itertools import groupby
from pathlib import Path
from time import perf_counter
from typing import Any

from rulewright.cli.commands.query import WHY, out_answers, out_proof, out_rows
from rulewright.cli.commands.sparql import answer
from rulewright.cli.output import out, out_json, say
from rulewright.cli.repl.dot_commands import command
from rulewright.cli.repl.entries import Entry, entries
from rulewright.engine.engine import Engine
from rulewright.engine.explaining.why import prove
from rulewright.errors import DataError, Error, RuleError, did_you_mean
from rulewright.grammar import model as m
from rulewright.grammar.datalog.program import relation_columns
from rulewright.grammar.text.lexer import Token, significant_tokens, tokens
from rulewright.grammar.text.parser import parse_condition
from rulewright.grammar.values import counted
from rulewright.grammar.walk import walk
from rulewright.kb.sqlite.contents import summary
from rulewright.kb.store import KnowledgeBase

BULK = 100  # A longer run of statements is saved as one change.
PLANS = 3
ADVICE = 5


@dataclass
class Session:
    kb: KnowledgeBase
    source: Path | None = None  # the file of rules that an in-memory knowledge base came from
    max_facts: int | None = None
    mode: str = "table"
    timer: bool = False
    rows: int | None = None
    record: dict[str, Any] | None = None  # the last one typed
    changes: list[object] = field(default_factory=list)  # a token for each that can be undone
    written: frozenset[object] = frozenset()  # those of them that a file of rules holds
    sparql: str = ""  # the last entry, if it was SPARQL, which a LIMIT on the next line may go on with
    failures: int = 0
    _engine: tuple[object, Engine] | None = field(default=None, repr=False)

    @property
    def unsaved(self) -> int:
        return 0 if self.kb.path else len(self.written.symmetric_difference(self.changes))

    @property
    def status(self) -> str:
        if self.kb.path:
            return f"{self.kb.path}: every change is saved at once"
        state = f"{counted(self.unsaved, 'change')} NOT saved" if self.unsaved else "no changes to save"
        return f"{f'A copy of {self.source} in' if self.source else 'In'} memory: {state} (see .save)"

    @property
    def engine(self) -> Engine:
        if self._engine is None or self._engine[0] != (self.kb, self.kb.stamp):
            self._engine = (self.kb, self.kb.stamp), Engine(self.kb)
        return self._engine[1]

    def changed(self, what: str, notes: Sequence[str] = (), undone: bool = False) -> None:
        """Say what has changed, and where that is kept."""
        self.changes = self.changes[:-1] if undone else [*self.changes, object()]
        for note in notes:
            say(note)
        say(f"{what}. {f'Saved to {self.kb.path}.' if self.kb.path else 'In memory only, not saved.'}")

    def run(self, text: str) -> None:
        """Run each entry of a text. One that fails is reported, changes nothing, and does not stop the others."""
        for stating, group in groupby(entries(text), lambda each: each.kind == "statement"):
            run = list(group)
            if stating and len(run) > BULK and self._state_all(run):
                continue
            for at, entry in enumerate(run):
                try:
                    self._run(entry)
                except BrokenPipeError:
                    raise
                except (Error, OSError, MemoryError) as error:
                    # As in a file, a statement may read later ones.
                    if stating and entry is not run[-1] and self._state_all(run[at:]):
                        break
                    stating, self.failures = False, self.failures + 1
                    say(f"Error: {_located(error, entry, text)}")

    def _state_all(self, statements: Sequence[Entry]) -> bool:
        try:
            self._state("\n".join(each.text for each in statements))
        except Error:
            return False
        return True

    def _run(self, entry: Entry) -> None:
        start, before, self.sparql = perf_counter(), self.sparql, ""
        match entry.kind:
            case "dot":
                return command(self, entry.text)
            case "statement":
                self._state(entry.text)
            case "find":
                out_answers(self.kb, entry.text, self.mode, self.max_facts, self.rows)
            case "sparql":
                self._sparql(entry.text)
            case "modifier" if before:
                self._sparql(f"{before}\n{entry.text}")
            case "modifier":
                raise DataError('This goes on a query: on the line after SPARQL, or before the full stop of a "find".')
            case "verb":
                self._verb(entry.text)
        if self.timer:
            say(f"Time: {perf_counter() - start:.3f} s")

    def _sparql(self, text: str) -> None:
        self.sparql = text.removesuffix(";")  # even if it fails, as it may lack only its GROUP BY
        answer(self.kb, self.sparql, self.mode, math.inf)

    def _state(self, text: str) -> None:
        before = self.kb.rulebook
        added = self.kb.add(text)
        after = self.kb.rulebook
        if after == before and str(after) == str(before):
            say("That is stated already.")
            return
        known = relation_columns(after.statements, self.kb.relations)
        read = dict.fromkeys(node.relation for node in walk(*added.rulebook.statements) if isinstance(node, m.Atom))
        notes = [f'There is no relation "{n}" yet.{did_you_mean(n, known)}' for n in read if n not in known]
        replaced = len(after.statements) < len(before.statements) + len(added.rulebook.statements)
        what = summary(added.rulebook)
        self.changed(
            f"Stated {what}, in place of what was there" if replaced else f"Added {what}", [*added.notes, *notes]
        )

    def _verb(self, text: str) -> None:
        text = "".join(token.text for token in tokens(text) if token.kind != "COMMENT").rstrip().removesuffix(".")
        verb = WHY.match(text) or re.match(r"\w+", text)
        assert verb
        word = verb[0].split()[0]
        if word == "retract":
            return self._retract(text[verb.end() :].strip())
        subject_end = len(text)
        if given := _find_record(text, needs_lead=word not in ("decide", "advise")):
            lead, bracket = given
            cells = self._cells(text, bracket.start)
            self.record = {**self._last(), **cells} if lead.text == "with" else cells
            subject_end = lead.start
        subject = text[verb.end() : subject_end].strip()
        {"decide": self._decide, "why": self._why, "recommend": self._recommend, "advise": self._advise}[word](subject)

    def _cells(self, text: str, start: int) -> dict[str, Any]:
        """The record that is written from `start` on: as `(name: value, ...)`, or in JSON."""
        if text[start] == "{":
            import json

            try:
                return dict(json.loads(text[start:]))
            except (ValueError, RecursionError) as error:
                raise DataError(f"This record is not JSON: {error}.") from None
        try:  # A record is written as a relation's named arguments are.
            atom = parse_condition("r" + re.sub(".", " ", text[1:start]) + text[start:])
        except RuleError as error:
            raise RuleError(error.message, error.place and error.place._replace(text=text)) from None
        cells = _values(atom, 'A record reads: (age: 30, housing: "own", savings: missing)')
        if not isinstance(atom, m.Atom) or len(set(atom.names)) != len(cells):
            raise DataError('Name each value of a record once, as in: (age: 30, housing: "own")')
        known = self.kb.rulebook.attributes
        for name in atom.names:
            if name not in known:
                say(f'No attribute is named "{name}".{did_you_mean(name, known)}')
        return dict(zip(atom.names, cells))

    def _last(self) -> dict[str, Any]:
        if self.record is None:
            raise DataError('There is no record yet. Type one, as in: decide (age: 30, housing: "own")')
        return self.record

    def _decide(self, subject: str) -> None:
        result = self.engine.decide(
            self._last(), [name.strip(" `") for name in subject.split(",")] if subject else None
        )
        if self.mode == "json":
            return out_json(result.to_dict())
        rows = [(name, result[name], result.rules[name], result.confidences[name]) for name in result]
        width = 3 + any(row[3] is not None for row in rows)
        out_rows(("decision", "outcome", "rule", "confidence")[:width], [row[:width] for row in rows], self.mode)
        if result.problem:
            say(f"Problem: {result.problem}.")

    def _why(self, subject: str) -> None:
        if any(token.text == "(" for token in tokens(subject)):
            return out_proof(prove(self.kb, subject, self.max_facts), self.mode)
        record = self._last()
        decided = [name for name, rule in self.engine.decide(record).rules.items() if rule] if not subject else []
        read = {name for each in decided for name in self.engine.rulebook.needs([each])[:-1]}
        for each in [subject] if subject else [name for name in decided or self.engine.decisions if name not in read]:
            out_proof(self.engine.why(each, record), self.mode)

    def _recommend(self, goal: str) -> None:
        if not goal:
            raise DataError('Name a goal, as in: recommend risk = "good"')
        plans = self.engine.recommend(self._last(), goal, count=PLANS)
        if self.mode == "csv" and plans:
            return out_rows(("plan", "cost"), [(str(plan), plan.cost) for plan in plans], self.mode)
        out_json(plans.to_dict()) if self.mode == "json" else (say if self.mode == "csv" else out)(plans)

    def _advise(self, subject: str) -> None:
        if subject:
            raise DataError('"advise" takes only a record, as in: advise (age: 30, housing: "own")')
        advice = self.engine.advise(self._last(), count=ADVICE)
        names = ["rule", "advice", "confidence", "gain", "cost", *["changes"] * (self.mode == "json")]
        rows: list[tuple[Any, ...]] = [
            (each.rule, str(each), each.confidence, each.gain, each.cost, each.changes) for each in advice
        ]
        if self.mode == "table":
            rows = [tuple(float(f"{x:.4g}") if isinstance(x, float) else x for x in row) for row in rows]
        if advice or self.mode != "table":
            out_rows(names, [row[: len(names)] for row in rows], self.mode)
        if advice.problem or not advice:
            say(f"Problem: {advice.problem}." if advice.problem else "No action rule applies to this record.")

    def _retract(self, text: str) -> None:
        if any(token.text == "if" for token in significant_tokens(text)):
            name = significant_tokens(text)[0].text.strip("`")
            self.kb.remove(name, text + ".")
            return self.changed(f"Removed a rule of {name}")
        atom = parse_condition(text, self.kb.prefixes)
        cells = _values(atom, 'Retract a fact by its values, as in: retract guarantees(guarantor: "c1")')
        assert isinstance(atom, m.Atom)
        if count := self.kb.retract(atom.relation, [dict(zip(atom.names, cells)) if atom.names else cells]):
            self.changed(f"Retracted {counted(count, 'fact')}")
        else:
            say("No such fact is stored, so nothing has changed.")


def _find_record(text: str, needs_lead: bool) -> tuple[Token, Token] | None:
    """The "for" or "with" that leads a verb's record (or else its bracket), and the bracket that opens it.

    A verb that takes a condition `needs_lead`, and a name after a round bracket, since conditions have brackets too.
    """
    found = significant_tokens(text)
    for before, bracket, after in zip(found, found[1:], [*found[2:], None]):
        if bracket.text not in ("(", "{"):
            continue
        is_led = before.text in ("for", "with")
        holds_cells = bracket.text == "{" or (after is not None and after.kind == "LABEL")
        if not needs_lead or (is_led and holds_cells):
            return before if is_led else bracket, bracket
    return None


def _values(atom: m.Condition, hint: str) -> tuple[Any, ...]:
    """The values in `name(...)`. A bare word is text, but `missing` is None."""
    if not isinstance(atom, m.Atom) or not all(isinstance(arg, m.Const | m.Name) for arg in atom.args):
        raise DataError(hint)
    given = (arg.value if isinstance(arg, m.Const) else getattr(arg, "name", None) for arg in atom.args)
    return tuple(None if arg == m.Name("missing") else value for arg, value in zip(atom.args, given))


def _located(error: BaseException, entry: Entry, whole: str) -> str:
    """An error's message. Where several lines were given at once, it counts them from the first."""
    if isinstance(error, OSError):
        message = f"{error.filename}: {error.strerror}." if error.filename else f"{error}."
    else:
        message = "There is not enough memory for that." if isinstance(error, MemoryError) else str(error)
    if isinstance(error, RuleError) and error.place and entry.text.startswith(error.place.text.rstrip("\n.")):
        text = "\n" * (entry.line - 1) + error.place.text
        return str(RuleError(error.message, error.place._replace(line=error.place.line + entry.line - 1, text=text)))
    return (
        message
        if sys.stdin.isatty() and entry.text == whole.strip()
        else f"in the entry on line {entry.line}: {message}"
    )
