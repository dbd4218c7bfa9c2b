"""SPARQL 1.1 queries, answered by pyoxigraph from a copy of the facts that they can match."""

from __future__ import annotations

import csv
import io
import json
import math
import re
import threading
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import lru_cache
from itertools import accumulate
from typing import TYPE_CHECKING, Any
from weakref import WeakKeyDictionary

import pyoxigraph as ox

from rulewright.arguments import check_seconds
from rulewright.errors import DataError, did_you_mean
from rulewright.grammar import model as m
from rulewright.grammar.datalog.program import relation_columns
from rulewright.kb.rdf.read_only import check_size, vet
from rulewright.kb.rdf.relations_read import reach
from rulewright.kb.rdf.terms import PREFIXES, XSD, ntriples, value_of
from rulewright.kb.sqlite.history import title
from rulewright.kb.store import KnowledgeBase
from rulewright.records.cells import plain

if TYPE_CHECKING:
    import pandas as pd

Derived = Callable[[set[str] | None], "dict[str, pd.DataFrame]"]

TABLE_FORMATS = {"json": ox.QueryResultsFormat.JSON, "csv": ox.QueryResultsFormat.CSV, "tsv": ox.QueryResultsFormat.TSV}
GRAPH_FORMATS = {"turtle": ox.RdfFormat.TURTLE, "ntriples": ox.RdfFormat.N_TRIPLES, "jsonld": ox.RdfFormat.JSON_LD}

_CHEAP = 20_000  # triples that load in less time than it takes to find out whether they are needed
_WIDE = 4  # A relation is loaded whole once one in this many of its attributes is wanted.
_SAFE_MARKS = 150  # The parser recurses. With no more brackets and operators than this, no stack is too small.
_SAFE_LENGTH = 10_000
_MARKS = re.compile(r"[-+*/|&!({\[.;,^]|<<")


@dataclass
class _Copy:
    """The triples of one state of a knowledge base, as far as queries have needed them."""

    stamp: object
    waiting: dict[str, tuple[str, ...]]  # the attributes of each relation that is not wholly loaded yet
    derived: set[str]
    begun: dict[str, set[str]] = field(default_factory=dict)  # of those, the attributes that are
    store: ox.Store = field(default_factory=ox.Store)


_COPIES: WeakKeyDictionary[KnowledgeBase, _Copy] = WeakKeyDictionary()
_LOADING = threading.Lock()


def run(kb: KnowledgeBase, text: str, derived: Derived, timeout: float | None = None, format: str | None = None) -> Any:
    """A frame for SELECT, a bool for ASK, and a frame of triples for the others; or with a `format`, that text.

    `derived` gives the facts of derived relations. With a `timeout`, even an infinite one, Ctrl-C stops the query too.
    """
    check_size(text)
    if timeout is not None:
        timeout = check_seconds("A timeout", timeout)
    if format is not None and format not in (known := TABLE_FORMATS | GRAPH_FORMATS):
        hint = did_you_mean(format, known) or f" The formats are {', '.join(known)}."
        raise DataError(f'There is no format "{format}".{hint}')
    if timeout is not None or len(text) > _SAFE_LENGTH or not _vetted_here(text):
        timeout = timeout or math.inf
        _within(timeout, vet, text)
    answer = _within(timeout, _answer, _triples(kb, text, derived), text, format)
    if format:
        return _safe_csv(answer) if format == "csv" else answer
    if answer in ("true", "false"):
        return answer == "true"
    from rulewright.kb.frames import frame

    return frame(*read_answer(answer))


def _within(timeout: float | None, job: Callable[..., Any], *args: Any) -> Any:
    if timeout is None:
        return job(*args)
    from rulewright.kb.rdf.child_process import apart

    return apart(lambda: job(*args), timeout, _LOADING)


@lru_cache(512)
def _vetted_here(text: str) -> bool:
    """Whether the query has passed the guard here, which only one that cannot overflow the stack may try."""
    if len(_MARKS.findall(text)) > _SAFE_MARKS:
        return False
    vet(text)
    return True


def _triples(kb: KnowledgeBase, text: str, derived: Derived) -> ox.Store:
    """A store that holds at least all that this query can match, as the knowledge base is now."""
    if (copy := _COPIES.get(kb)) and not copy.waiting and copy.stamp == kb.stamp:
        return copy.store
    with kb.snapshot():
        if (copy := _COPIES.get(kb)) is None or copy.stamp != kb.stamp:
            copy = _COPIES[kb] = _start(kb, derived)
        if copy.waiting:
            with _LOADING:  # rdflib's parser is not for two threads at once.
                wanted = reach(text, copy.waiting)
            _load(kb, copy, wanted, derived)
        return copy.store


def _start(kb: KnowledgeBase, derived: Derived) -> _Copy:
    """A copy that holds the small stored relations."""
    statements, stored = kb.rulebook.statements, kb.relations
    heads = {str(title(each)) for each in statements if isinstance(each, m.Clause)}
    columns = relation_columns(statements, stored)
    copy = _Copy(kb.stamp, columns, heads | (columns.keys() - stored.keys()))
    sizes = sorted((kb.count(name) * (len(columns[name]) + 1), name) for name in columns.keys() - copy.derived)
    totals = accumulate(size for size, _ in sizes)
    _load(kb, copy, {name: columns[name] for (_, name), total in zip(sizes, totals) if total <= _CHEAP}, derived)
    return copy


def _load(kb: KnowledgeBase, copy: _Copy, wanted: Mapping[str, Sequence[str]], derived: Derived) -> None:
    frames = derived(names) if (names := copy.derived.intersection(wanted)) else {}
    for name in sorted(wanted):
        held, every = copy.begun.get(name, set()), copy.waiting[name]
        # Once a relation is whole, queries need not be read to see what they want of it. So only a wide one waits.
        whole = name in copy.derived or _WIDE * len(held.union(wanted[name])) >= len(every)
        columns = [each for each in (every if whole else wanted[name]) if each not in held]
        if name in copy.begun and not columns:
            continue
        rows = kb.rows(name, None if name in frames else columns, ids=True) if name in kb.relations else []
        if name in frames:
            stored = {row[1:] for row in rows}
            found = zip(*([plain(cell) for cell in cells.tolist()] for _, cells in frames[name].items()))
            rows += [(f"d{number}", *row) for number, row in enumerate(found, 1) if row not in stored]
        for piece in ntriples(name, columns, rows):
            with _LOADING:
                copy.store.bulk_load(piece, ox.RdfFormat.N_TRIPLES, lenient=True)
        copy.begun[name] = held.union(columns)
        if whole:
            del copy.waiting[name]


def _answer(store: ox.Store, text: str, format: str | None) -> str:
    """The query's whole result as text. With no format that is tab-separated RDF terms."""
    try:
        result = store.query(text, prefixes=PREFIXES)
        if isinstance(result, ox.QueryTriples):
            if format in GRAPH_FORMATS:
                return (ox.serialize(result, format=GRAPH_FORMATS[format], prefixes=PREFIXES) or b"").decode()
            graph = ox.Store()
            graph.extend(ox.Quad(*triple) for triple in result)
            result = graph.query(
                "SELECT ?subject ?predicate ?object { ?subject ?predicate ?object } ORDER BY ?subject ?predicate"
            )
        if format in GRAPH_FORMATS:
            raise DataError(
                f"Only CONSTRUCT and DESCRIBE give {format}. For this query use {', '.join(TABLE_FORMATS)}."
            )
        assert not isinstance(result, ox.QueryTriples)
        answer = result.serialize(format=TABLE_FORMATS[format or "tsv"]) or b""
    except (SyntaxError, RuntimeError, OSError) as error:
        raise DataError(f"The query cannot be answered: {error}") from None
    return answer.decode()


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
    if term.startswith('"'):
        text, _, rest = term.rpartition('"')
        return value_of(json.loads(text + '"', strict=False), rest[3:-1])
    if term.startswith("<") and not term.startswith("<<"):
        return term[1:-1]
    kind = "boolean" if term in ("true", "false") else "integer" if term.lstrip("+-").isdecimal() else "double"
    return value_of(term, XSD + kind) if term else None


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
