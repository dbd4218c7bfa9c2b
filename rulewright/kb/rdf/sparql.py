"""SPARQL 1.1 queries, answered by pyoxigraph from a copy of the facts that they can match."""

from __future__ import annotations

import csv
import io
import json
import math
import os
import re
import threading
from datetime import date
from functools import lru_cache
from time import monotonic
from typing import Any

from rulewright.arguments import check_seconds
from rulewright.errors import DataError, did_you_mean
from rulewright.grammar.terms import XSD, Literal, typed
from rulewright.kb.rdf.answering import GRAPH_FORMATS, QUERY, TABLE_FORMATS, Answerer, Worker
from rulewright.kb.rdf.derived import Watcher
from rulewright.kb.rdf.mirror import Mirror
from rulewright.kb.rdf.read_only import Vocabulary, check_size, vet
from rulewright.kb.rdf.terms import OUR_PREFIXES, value_of
from rulewright.kb.sqlite.feed import Stamp
from rulewright.kb.store import KnowledgeBase
from rulewright.processes import out_of_time

MAX_COPIES = 4  # of each kind, and so the queries that run at once
_LEAST_WAIT = 0.1  # seconds, for a copy to come free before another is made
_SAFE_MARKS = 150  # The parser recurses. With no more brackets and operators than this, no stack is too small.
_SAFE_LENGTH = 10_000
_MARKS = re.compile(r"[-+*/|&!({\[.;,^]|<<")


def run(kb: KnowledgeBase, text: str, watcher: Watcher, timeout: float | None = None, format: str | None = None) -> Any:
    """A frame for SELECT, a bool for ASK, and a frame of triples for the others; or with a `format`, that text.

    `watcher` follows derived relations. With a `timeout`, even an infinite one, Ctrl-C stops the query too.
    """
    check_size(text)
    if timeout is not None:
        timeout = check_seconds("A timeout", timeout)
    elif len(text) > _SAFE_LENGTH or not _is_shallow(text):
        timeout = math.inf
    if format is not None and format not in (known := TABLE_FORMATS | GRAPH_FORMATS):
        hint = did_you_mean(format, known) or f" The formats are {', '.join(known)}."
        raise DataError(f'There is no format "{format}".{hint}')
    key = f"sparql {'here' if timeout is None else 'apart'} {os.getpid()}"  # A forked program makes its own.
    copies = kb._attached.get(key) or kb._attached.setdefault(key, _Copies(kb, watcher))
    answer = copies.answer(text, timeout, format)
    if format:
        return _safe_csv(answer) if format == "csv" else answer
    if answer in ("true", "false"):
        return answer == "true"
    from rulewright.kb.frames import frame

    names, columns = read_answer(answer)
    # With no variable, each solution is an empty line.
    return frame(names, columns) if names else frame(["none"], [[0] * (answer.count("\n") - 1)])[[]]


@lru_cache(512)
def _is_shallow(text: str) -> bool:
    """Whether the query cannot overflow the stack, and so may be parsed in this process."""
    return len(_MARKS.findall(text)) <= _SAFE_MARKS


_vet_here = lru_cache(512)(vet)


class _Copies:
    """The copies of one knowledge base. Each serves one query at a time, so that no query sees half a change."""

    def __init__(self, kb: KnowledgeBase, watcher: Watcher) -> None:
        self.kb, self.watcher = kb, watcher
        self.freed = threading.Condition()
        self.idle: list[Mirror] = []
        self.busy: set[Mirror] = set()
        self.load_seconds = _LEAST_WAIT  # It is worth waiting for a copy as long as a new one would take.
        self.stamp: Stamp | None = None
        self.vocabulary = Vocabulary()

    def close(self) -> None:
        for mirror in (*self.idle, *self.busy):
            mirror.answerer.close()

    def answer(self, text: str, timeout: float | None, format: str | None) -> str:
        start = monotonic()
        while True:
            # Whoever has a copy never waits for the knowledge base, so the two locks cannot block each other.
            with self.kb.snapshot():
                if mirror := self._take(timeout, may_add=monotonic() - start >= self.load_seconds):
                    prefixes = self._prepare(mirror, text, timeout)
                    break
            if timeout is not None and monotonic() - start >= timeout + self.load_seconds:
                raise out_of_time(QUERY, timeout)
            with self.freed:
                self.freed.wait_for(lambda: self.idle or not self.busy, _LEAST_WAIT)
        try:
            return mirror.answerer.answer(text, prefixes, format)
        finally:
            self._give_back(mirror)

    def _take(self, timeout: float | None, may_add: bool) -> Mirror | None:
        with self.freed:
            self.idle = [each for each in self.idle if each.answerer.is_alive]
            if self.idle:
                mirror = self.idle.pop()
            elif not self.busy or (may_add and len(self.busy) < MAX_COPIES):
                mirror = Mirror(self.kb, Answerer() if timeout is None else Worker(), self.watcher)
            else:
                return None
            self.busy.add(mirror)
            return mirror

    def _give_back(self, mirror: Mirror) -> None:
        with self.freed:
            self.busy.discard(mirror)
            self.idle.append(mirror)
            self.freed.notify()

    def _prepare(self, mirror: Mirror, text: str, timeout: float | None) -> dict[str, str]:
        """Vet the query and bring the copy up to date. Gives the prefixes."""
        try:
            if (stamp := self.kb._db.stamp) != self.stamp:
                self.vocabulary, self.stamp = _vocabulary(self.kb), stamp
            if isinstance(mirror.answerer, Worker):
                mirror.answerer.seconds = timeout or math.inf
                mirror.answerer.vet(text, self.vocabulary)
            else:
                _vet_here(text, self.vocabulary)
            start, prefixes = monotonic(), dict(self.vocabulary.prefixes)
            try:
                mirror.prepare(text, prefixes, stamp)
            except BaseException:
                mirror.stamp = None  # It may be half changed, so it starts again.
                raise
            self.load_seconds = max(self.load_seconds, monotonic() - start)
        except BaseException:
            self._give_back(mirror)
            raise
        return prefixes


def _vocabulary(kb: KnowledgeBase) -> Vocabulary:
    """A file may use `rel:` or `attr:` for something else. Beside facts of our own, a query must then say which."""
    contents = kb._contents
    known, loaded = contents.prefixes(), contents.rdf.prefixes()
    prefixes, ambiguous = OUR_PREFIXES | known, loaded.keys() - known.keys()
    if clashing := {name for name, namespace in OUR_PREFIXES.items() if prefixes[name] != namespace}:
        has_tables = any(table.kind != "built-in" for table in contents.tables.all().values())
        ambiguous |= clashing if has_tables or kb.rulebook.attributes else set()
    usable = tuple(each for each in prefixes.items() if each[0] not in ambiguous)
    return Vocabulary(usable, frozenset(ambiguous), contents.rdf.quads.exist("graph > 0"))


def read_answer(tsv: str) -> tuple[list[str], list[list[Any]]]:
    """The variables of a result in the TSV format, and the values of each."""
    header, _, body = tsv.partition("\n")
    names = [name[1:] for name in header.split("\t") if name]
    cells = body.replace("\n", "\t").split("\t")[:-1]
    return names, [_values(cells[start :: len(names)]) for start in range(len(names))]


_DOUBLE = f'"^^<{XSD}double>'


def _values(terms: list[str]) -> list[Any]:
    """The values of a column of terms. Text, whole numbers and booleans are written as in JSON, which reads fastest."""
    try:
        if terms and terms[0].endswith(_DOUBLE):
            return list(map(float, [term.removesuffix(_DOUBLE)[1:] if term[-1] == ">" else "" for term in terms]))
        if "" not in terms:
            return json.loads(f"[{','.join(terms)}]", strict=False)
    except (ValueError, IndexError):
        pass
    return list(map({term: _value(term) for term in set(terms)}.__getitem__, terms))


def _value(term: str) -> Any:
    """A term as a frame has it. An IRI, or a literal of a type that Python's values lack, is its text."""
    if not term or term.startswith(("<<", "_:")):
        return term or None
    if term[0] == "<":
        return term[1:-1]
    kind = "boolean" if term in ("true", "false") else "integer" if term.lstrip("+-").isdecimal() else "double"
    value = value_of(term) if term[0] == '"' else typed(term, XSD + kind)
    if isinstance(value, date) and not term.startswith(f'"{value}"'):  # It has a zone, which a date would lose.
        return term.split('"')[1]
    return value.text if isinstance(value, Literal) else value


def _safe_csv(text: str) -> str:
    """CSV in which no text starts a spreadsheet formula."""
    if not re.search(r'(^|[,"\n])\s*[=+@-]', text):
        return text
    import pyarrow as pa

    from rulewright.records.files.writers import defused

    csv.field_size_limit(max(csv.field_size_limit(), len(text)))
    rows = list(csv.reader(io.StringIO(text, newline="")))
    cells = iter(defused(pa.array([cell for row in rows for cell in row], pa.string())).to_pylist())
    csv.writer(out := io.StringIO()).writerows([next(cells) for _ in row] for row in rows)
    return out.getvalue()
