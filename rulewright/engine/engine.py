"""The Engine: one door to deciding, querying and advising. Each job's module is imported when it is first used."""

from __future__ import annotations

import os
from collections.abc import Callable, Iterable, Iterator
from importlib import import_module
from pathlib import Path
from threading import Lock
from typing import TYPE_CHECKING, Any

from rulewright.engine.record import Record, is_table
from rulewright.engine.result import Reason, Result
from rulewright.engine.snapshot import Names, Snapshot
from rulewright.errors import DataError
from rulewright.grammar import model as m
from rulewright.grammar.rulebook import Rulebook

if TYPE_CHECKING:
    import numpy as np
    import pandas as pd

    from rulewright.engine.plan import Plan
    from rulewright.kb.store import KnowledgeBase
    from rulewright.records.options import ReadOptions

    Source = Rulebook | KnowledgeBase | Snapshot | str | os.PathLike[str]


class Engine:
    """Applies the rules of a rulebook, a knowledge base, or the file at a path.

    It decides from a snapshot, the relations that its decisions read included, until `reload`. It is safe to share
    between threads, and can be pickled. `decisions` names those that it makes by default, which is otherwise all.
    """

    def __init__(self, source: Source, decisions: Names = None) -> None:
        if isinstance(source, str) and "\n" in source:
            raise DataError("This is rule text, not a path. Parse it first: Engine(rulewright.parse(text))")
        if not isinstance(source, Rulebook | Snapshot | str | os.PathLike) and not hasattr(source, "snapshot"):
            raise DataError(f"An Engine takes a rulebook, a knowledge base or a path, not a {type(source).__name__}.")
        self._decisions = tuple(decisions) if isinstance(decisions, Iterator) else decisions
        self._path: Path | None = None
        self._reloading = Lock()
        if isinstance(source, str | os.PathLike):
            self._path = Path(source).expanduser().absolute()  # The process may change its folder before a reload.
            self._use(self._read(Path(source).expanduser()))
        elif isinstance(source, Rulebook):
            self._use(Snapshot(source, self._decisions))
        else:
            self._use(source if isinstance(source, Snapshot) else self._take(source))

    def __repr__(self) -> str:
        return f"<Engine {self.rulebook.version}: {', '.join(self.decisions) or 'no decisions'}>"

    def __getstate__(self) -> tuple[Any, ...]:
        return self._path, self._decisions, self._snapshot

    def __setstate__(self, state: tuple[Any, ...]) -> None:
        self._path, self._decisions, snapshot = state
        self._reloading = Lock()
        self._use(snapshot)

    def reload(self) -> None:
        """Take a new snapshot of the file or the knowledge base. If that fails, the old one stays in use."""
        with self._reloading:
            old = self._snapshot
            is_open = old.opened is not None and not old.opened.closed
            if path := self._path or (None if is_open else old.path):
                self._use(self._read(path))
            elif old.stored or is_open:
                self._use(self._take(old.kb))

    def _read(self, path: Path) -> Snapshot:
        from rulewright.kb.store import KnowledgeBase, holds_rules, read_rulebook

        if holds_rules(path):
            return Snapshot(read_rulebook(path), self._decisions)
        with KnowledgeBase(path, create=False) as kb:
            snapshot = self._take(kb)
        snapshot.opened = None  # An app that only decides holds no file open, and so may fork.
        return snapshot

    def _take(self, kb: KnowledgeBase) -> Snapshot:
        with kb.snapshot():
            return Snapshot(kb.rulebook, self._decisions, kb)

    def _use(self, snapshot: Snapshot) -> None:
        def first(record: Record) -> Result:
            """Compile on first use, so that queries and frames do not pay for it."""
            decide = ready[0] = snapshot.decider(snapshot.pick(None))
            return decide(record)

        ready: list[Callable[[Record], Result]] = [first]
        self._snapshot, self._ready = snapshot, ready

    @property
    def rulebook(self) -> Rulebook:
        """The rules of the snapshot."""
        return self._snapshot.rulebook

    @property
    def decisions(self) -> tuple[str, ...]:
        """The decisions that it makes by default."""
        return self._snapshot.decisions

    @property
    def kb(self) -> KnowledgeBase:
        """The knowledge base that queries read: the one given, or else one in memory that holds the rulebook."""
        return self._snapshot.kb

    def plan(self, decisions: Names = None) -> Plan:
        """The lowered plan of these decisions, which every back end translates."""
        snapshot = self._snapshot
        return snapshot.layout(snapshot.pick(decisions)).plan

    def needs(self, decisions: Names = None) -> tuple[m.Attribute, ...]:
        """The attributes that a record must have for these decisions, in declared order."""
        return tuple(self.plan(decisions).inputs.values())

    def decide(self, record: Record, decisions: Names = None) -> Result:
        """Decide one record, a mapping from attribute names to values. A bad value gives a `problem`, not an error."""
        if decisions is None:
            return self._ready[0](record)
        snapshot = self._snapshot
        return snapshot.decider(snapshot.pick(decisions))(record)

    def decide_frame(
        self,
        frame: Any,
        decisions: Names = None,
        *,
        scores: bool = False,
        probabilities: bool = False,
        reasons: int = 0,
        categorical: bool = False,
        options: ReadOptions | None = None,
    ) -> pd.DataFrame:
        """Decide each row of a pandas, polars or Arrow table, and give a pandas frame with the same index.

        Its columns are NAME, NAME_rule and NAME_confidence for each decision, and then `problem`. On request it
        also has each class's probability, that many reasons, and each score. `categorical` holds text as categories.
        """
        from rulewright.engine.frame import decide_frame

        snapshot = self._snapshot
        layout = snapshot.layout(snapshot.pick(decisions))
        return decide_frame(layout, frame, options, scores, probabilities, reasons, categorical)

    def holds(self, condition: m.Condition | str, record: Record) -> bool:
        """Whether a condition on attributes, scores and decisions holds. What is absent or bad counts as missing."""
        return self._snapshot.tester(self._condition(condition))(record)

    def holds_frame(
        self, conditions: Iterable[m.Condition | str], frame: Any, *, options: ReadOptions | None = None
    ) -> list[np.ndarray]:
        """For each condition, whether it holds in each row."""
        from rulewright.engine.frame import holds_frame

        return holds_frame(self._snapshot, list(map(self._condition, conditions)), frame, options)

    def _condition(self, given: m.Condition | str) -> m.Condition:
        if not isinstance(given, str):
            return given
        from rulewright.grammar.checks import check
        from rulewright.grammar.parser import parse_condition

        condition = parse_condition(given)
        check(Rulebook((m.Claim("assert", None, condition),)), known=self.rulebook)
        return condition

    def query(self, text: str, **keywords: Any) -> pd.DataFrame:
        """The answers to a `find`, with a column for each variable. `max_facts` limits what may be derived."""
        return self._call("query", "query", text, **keywords)

    def sparql(self, text: str, **keywords: Any) -> Any:
        """The answers to a SPARQL query over stored facts, derived facts and rules. It takes a `timeout`."""
        return self._call("sparql", "sparql", text, **keywords)

    def why(self, text: str, record: Record | None = None, **keywords: Any) -> Any:
        """A shortest proof of a fact, or of the named decision for a record."""
        return self._call("proofs", "why", text, record, **keywords)

    def why_not(self, text: str, record: Record | None = None, **keywords: Any) -> Any:
        """The nearest rules to a fact or an outcome, and the tests that failed."""
        return self._call("proofs", "why_not", text, record, **keywords)

    def recommend(self, record: Record, goal: Any, **keywords: Any) -> Any:
        """The cheapest changes that meet a goal such as {"risk": "good"}. It takes a `count` and a `time_limit`."""
        return self._call("plans", "recommend", record, goal, **keywords)

    def recommend_frame(self, frame: Any, goal: Any, **keywords: Any) -> pd.DataFrame:
        """The cheapest changes for each row."""
        return self._call("plans", "recommend_frame", frame, goal, **keywords)

    def advise(self, record: Any, **keywords: Any) -> Any:
        """The action rules that apply to a record, best first, or a frame of them for a table."""
        return self._call("advice", "advise_frame" if is_table(record) else "advise", record, **keywords)

    def advise_frame(self, frame: Any, **keywords: Any) -> pd.DataFrame:
        """The action rules that apply to each row."""
        return self._call("advice", "advise_frame", frame, **keywords)

    def reasons(self, record: Record, decision: str | None = None, count: int = 4) -> list[Reason]:
        """The main reasons for a record's outcome, strongest first. There are none where it has no outcome."""
        return self.decide(record, decision).reasons(decision, count)

    def to_sql(self, decision: str | None = None, dialect: str = "duckdb", **keywords: Any) -> str:
        """One SQL expression, over columns named as the attributes, that gives a decision's value or other `part`."""
        return self._call("sql", "to_sql", decision, dialect, **keywords)

    def decide_spark(self, frame: Any, decisions: Names = None, **keywords: Any) -> Any:
        """Decide a Spark DataFrame with native expressions."""
        return self._call("spark", "decide_spark", frame, decisions, **keywords)

    def _call(self, module: str, function: str, /, *arguments: Any, **keywords: Any) -> Any:
        return getattr(import_module(f"rulewright.engine.{module}"), function)(self, *arguments, **keywords)
