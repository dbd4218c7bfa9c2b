"""The Engine: one door to deciding, querying and advising. Each job's module is imported when it is first used."""

from __future__ import annotations

import itertools
import os
from collections.abc import Callable, Iterable, Iterator
from functools import partial, wraps
from pathlib import Path
from threading import Lock
from types import EllipsisType, MethodType
from typing import TYPE_CHECKING, Any, overload

from rulewright.engine.deciding.record.compile import Record, compile_plan, decider, holds_or_refuse, is_table, retire
from rulewright.engine.explaining.wording import Reason
from rulewright.engine.result import Result
from rulewright.engine.snapshot import Names, Snapshot, Source
from rulewright.errors import DataError
from rulewright.forking import between_forks
from rulewright.grammar import model as m
from rulewright.grammar.rulebook import Rulebook
from rulewright.hints import FilePath, Frame, SparkFrameT, Table

if TYPE_CHECKING:
    import numpy as np
    import pandas as pd

    from rulewright.engine.chaining.watch import Watch
    from rulewright.engine.explaining.why import Proof
    from rulewright.engine.files import Written
    from rulewright.engine.log.writing import Writer
    from rulewright.engine.recommending.advice import Advised
    from rulewright.engine.recommending.recommend import Goal, Plans
    from rulewright.kb.store import KnowledgeBase
    from rulewright.records.options import ReadOptions
    from rulewright.records.write import Destination


class Engine:
    """Applies the rules of a rulebook, a knowledge base, or the file at a path.

    It decides from a snapshot, the relations that its decisions read included, until `reload`. It is safe to share
    between threads, and can be pickled.

    Args:
        source: A rulebook, a knowledge base, or the path of a knowledge base or of a file of rules.
        decisions: Those that it makes by default, if not all.
        log: A file in which `decide`, `decide_frame` and `decide_file` store each decision before they give it.
    """

    def __init__(self, source: Source, decisions: Names = None, *, log: FilePath | None = None) -> None:
        self._decisions = tuple(decisions) if isinstance(decisions, Iterator) else decisions
        with between_forks():
            self._start(Snapshot.of(source, self._decisions))
        self._log: Writer | None = None
        if log is not None:
            from rulewright.engine.log import writing

            self._log = writing.Writer(Path(log).expanduser().absolute())
        # The path is made absolute, as the process may change its folder before a reload.
        self._path = Path(source).expanduser().absolute() if isinstance(source, str | os.PathLike) else None

    def __repr__(self) -> str:
        return f"<Engine {self.rulebook.version}: {', '.join(self.decisions) or 'no decisions'}>"

    def __getstate__(self) -> tuple[Any, ...]:
        return self._path, self._decisions, self._log, self.snapshot

    def __setstate__(self, state: tuple[Any, ...]) -> None:
        self._path, self._decisions, self._log, snapshot = state
        self._start(snapshot)

    def __enter__(self) -> Engine:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def _start(self, snapshot: Snapshot) -> None:
        self.snapshot = snapshot
        """The rules in use, and all that has been compiled from them. A reload replaces it."""
        self._compiled: Callable[..., Result] | None = None
        self._swapping = Lock()
        # Reloads are numbered as they start, so that a slow one never replaces what a later one has read.
        self._reloads, self._last_reload = itertools.count(), -1

    def close(self) -> None:
        """Close the knowledge base that a query opened, if any, and the log. One that was given is left open."""
        self.snapshot.close()
        if self._log:
            self._log.close()

    @between_forks()
    def reload(self) -> None:
        """Take a new snapshot of the file or the knowledge base. If that fails, the old one stays in use."""
        # No lock is held while reading, as whoever holds the knowledge base's own lock may be reloading too.
        number, old = next(self._reloads), self.snapshot
        is_open = old.opened is not None and not old.opened.closed
        if path := self._path or (None if is_open else old.path):
            new = Snapshot.of(path, self._decisions)
        elif old.stored or is_open:
            new = Snapshot.of(old.kb, self._decisions)
        else:
            return
        with self._swapping:
            if number > self._last_reload:
                self.snapshot, self._last_reload = new, number
                run, self._compiled = self._compiled, None
                if run:
                    retire(run)  # Someone may have kept `engine.decide`.
                    if vars(self).get("decide") is run:
                        del self.decide

    @property
    def rulebook(self) -> Rulebook:
        """The rules of the snapshot."""
        return self.snapshot.rulebook

    @property
    def decisions(self) -> tuple[str, ...]:
        """The decisions that it makes by default."""
        return self.snapshot.decisions

    @property
    def kb(self) -> KnowledgeBase:
        """The knowledge base that queries read: the one given, or else one in memory that holds the rulebook."""
        return self.snapshot.kb

    def needs(self, decisions: Names = None) -> tuple[m.Attribute, ...]:
        """The attributes that a record must have for these decisions, in declared order.

        Args:
            decisions: A name or several. The default is the engine's own.
        """
        return self.snapshot.needs(decisions)

    def goal_needs(self, goal: Goal) -> tuple[m.Attribute, ...]:
        """The attributes that a record must have for a plan towards this goal. Only the flexible ones can change.

        Args:
            goal: Wanted outcomes, such as {"risk": "good"}, or a condition as text.
        """
        from rulewright.engine.recommending.recommend import planner

        return tuple(planner(self.snapshot, goal, ()).attributes.values())

    def decide(self, record: Record, decisions: Names = None) -> Result:
        """Decide one record. A bad value gives a `problem`, not an error.

        Args:
            record: A mapping from attribute names to values.
            decisions: Those to make, if not the engine's own.
        """
        if decisions is None and not self._log and (run := self._compiled or self._compile()):
            return run(record)
        snapshot = self.snapshot
        result = decider(snapshot.layout(snapshot.pick(decisions)), Result)(record)
        return self._log.keep(record, result) if self._log else result

    def _compile(self) -> Callable[..., Result] | None:
        """Put the compiled rules in the place of `decide`, as a call through that method adds a tenth to the time.

        Gives None if `decide` is not ours to replace, or if another thread has compiled or reloaded meanwhile.
        """
        if type(self).decide is not _DECIDE or "decide" in vars(self):
            return None
        snapshot = self.snapshot
        function = compile_plan(snapshot.layout(snapshot.pick(None)), Result, _DECIDE)
        run = MethodType(wraps(_DECIDE)(function), self)  # Under that name, `engine.decide` can still be pickled.
        with self._swapping:
            if self.snapshot is not snapshot or self._compiled:
                return None
            vars(self)["decide"] = self._compiled = run
        return run

    def decide_frame(
        self,
        frame: Table,
        decisions: Names = None,
        *,
        scores: bool = False,
        probabilities: bool = False,
        reasons: int = 0,
        categorical: bool = False,
        options: ReadOptions | None = None,
    ) -> pd.DataFrame:
        """Decide each row of a table, and give a pandas frame with the same index.

        Its columns are NAME, NAME_rule and NAME_confidence for each decision, and lastly `problem`.

        Args:
            frame: A pandas, polars or Arrow table, or the path of a file.
            decisions: Those to make, if not the engine's own.
            scores: Add each score's value.
            probabilities: Add each class's probability.
            reasons: Add this many main reasons for each decision.
            categorical: Hold text as categories, which takes less memory.
            options: How to read the table.
        """
        from rulewright.engine.deciding.frame.run import decide_frame
        from rulewright.engine.explaining.reason_columns import reason_columns
        from rulewright.engine.unit_changes import refuse_fractions

        snapshot = self.snapshot
        layout = snapshot.layout(snapshot.pick(decisions))
        extras = reason_columns(layout, reasons)
        preview = partial(refuse_fractions, snapshot.rulebook, layout.plan.inputs.values())
        results = decide_frame(layout, frame, options, scores, probabilities, extras, categorical, preview)
        if self._log:
            from rulewright.engine.log.tables import log_table, with_ids

            return with_ids(results, log_table(self._log, layout, frame, options))
        return results

    def decide_file(
        self,
        data: Table,
        output: FilePath,
        decisions: Names = None,
        *,
        format: str | None = None,
        scores: bool = False,
        probabilities: bool = False,
        reasons: int = 0,
        goal: Goal | None = None,
        max_changes: int | None = None,
        options: ReadOptions | None = None,
        progress: Callable[[int], None] | None = None,
        overwrite: bool = False,
    ) -> Written:
        """Write each row as it was given, and then `decide_frame`'s columns. A file is streamed, a batch at a time.

        Args:
            data: A file, "-" for standard input, or a frame. A column with a new one's name is kept as NAME_given.
            output: The file, which is written whole or not at all and never over an input, or "-" for standard output.
            decisions: Those to make, if not the engine's own.
            format: "csv", "tsv", "parquet", "jsonl", "json" or "xlsx", if not what the output's name ends in.
            scores: Add each score's value.
            probabilities: Add each class's probability.
            reasons: Add this many main reasons for each decision.
            goal: Add `recommend_frame`'s columns for this goal.
            max_changes: The most attributes that a plan for the goal may change.
            options: How to read the table.
            progress: Is told how many rows are done after each batch, perhaps from another thread.
            overwrite: Replace the output even if it may hold edits.
        """
        from rulewright.engine.files import decide_file

        return decide_file(
            self.snapshot,
            data,
            self._destination(output, format, overwrite),
            decisions,
            scores=scores,
            probabilities=probabilities,
            reasons=reasons,
            goal=goal,
            max_changes=max_changes,
            options=options,
            progress=progress,
            log=self._log,
        )

    def _destination(self, output: FilePath, format: str | None, overwrite: bool) -> Destination:
        from rulewright.records.write import Destination

        inputs = self._path, self.snapshot.path, self._log.path if self._log else None
        return Destination(output, format, inputs=inputs, overwrite=overwrite)

    def holds(self, condition: m.Condition | str, record: Record) -> bool:
        """Whether a condition on attributes, scores and decisions holds. A problem in what it reads is a `DataError`.

        Args:
            condition: A condition in the rule language, such as "debt > 5000".
            record: A mapping from attribute names to values.
        """
        return holds_or_refuse(self.snapshot, self._condition(condition), record)

    def holds_frame(
        self, conditions: Iterable[m.Condition | str], frame: Table, *, options: ReadOptions | None = None
    ) -> list[np.ndarray]:
        """For each condition, whether it holds in each row. A problem in what they read is a `DataError`.

        Args:
            conditions: Conditions in the rule language.
            frame: A pandas, polars or Arrow table, or the path of a file.
            options: How to read the table.
        """
        from rulewright.engine.deciding.frame.run import holds_frame

        return holds_frame(self.snapshot, list(map(self._condition, conditions)), frame, options)

    def _condition(self, given: m.Condition | str) -> m.Condition:
        if not isinstance(given, str):
            return given
        from rulewright.grammar.checking.statements import check
        from rulewright.grammar.text.parser import parse_condition

        condition = parse_condition(given)
        check(Rulebook((m.Claim("assert", None, condition),)), known=self.rulebook)
        return condition

    def query(self, text: str, *, max_facts: int | None = None) -> pd.DataFrame:
        """The answers to a `find`, with a column for each variable.

        Args:
            text: The query, such as "find owes(?who, ?amount).".
            max_facts: A limit on what may be derived, in place of the usual ones.
        """
        from rulewright.engine.chaining.query import query

        return query(self.kb, text, max_facts=max_facts)

    def watch(self, relations: Names = None, *, max_facts: int | None = None) -> Watch:
        """Follow relations from now on. Its `changes()` gives the facts that they have gained and lost.

        Args:
            relations: A name or several, stored or derived. By default, all that rules derive.
            max_facts: A limit on what may be derived, in place of the usual ones.
        """
        from rulewright.engine.chaining.watch import Watch

        return Watch(self.kb, relations, max_facts)

    # Only the text tells a frame from a bool. With `| bool`, every SELECT would need a cast.
    @overload
    def sparql(self, text: str, *, timeout: float | None = None, format: None = None) -> pd.DataFrame | Any: ...
    @overload
    def sparql(self, text: str, *, timeout: float | None = None, format: str) -> str: ...
    def sparql(
        self, text: str, *, timeout: float | None = None, format: str | None = None
    ) -> pd.DataFrame | bool | str:
        """The answers to a SPARQL query over stored facts, derived facts and rules: a frame, or for ASK a bool.

        Args:
            text: A SELECT, ASK, CONSTRUCT or DESCRIBE query.
            timeout: The seconds after which the query is stopped.
            format: Give the answers as text in this format, such as "json", "csv" or "turtle".
        """
        from rulewright.engine.chaining.sparql import sparql

        return sparql(self.kb, text, timeout=timeout, format=format)

    def why(self, text: str, record: Record | None = None, *, max_facts: int | None = None) -> Proof:
        """A shortest proof of a fact, or of the named decision for a record.

        Args:
            text: A fact, or the name of a decision.
            record: For a decision, the record that it is about.
            max_facts: A limit on what may be derived, in place of the usual ones.
        """
        from rulewright.engine.explaining.why import why

        return why(self.snapshot, text, record, max_facts=max_facts)

    def why_not(self, text: str, record: Record | None = None, *, max_facts: int | None = None) -> Proof:
        """The nearest rules to a fact or an outcome, and the tests that failed.

        Args:
            text: A fact, or an outcome such as 'risk = "low"'.
            record: For an outcome, the record that it is about.
            max_facts: A limit on what may be derived, in place of the usual ones.
        """
        from rulewright.engine.explaining.why import why_not

        return why_not(self.snapshot, text, record, max_facts=max_facts)

    def recommend(
        self, record: Record, goal: Goal, *, count: int = 1, max_changes: int | None = None, time_limit: float = 10.0
    ) -> Plans:
        """The cheapest changes that meet a goal.

        Args:
            record: A mapping from attribute names to values.
            goal: Wanted outcomes, such as {"risk": "good"}, or a condition as text.
            count: The most plans to give. None changes all the attributes that a cheaper one does.
            max_changes: The most attributes that one plan may change.
            time_limit: The seconds after which the best plans so far are given, as "unproven".
        """
        from rulewright.engine.recommending.recommend import recommend

        return recommend(self.snapshot, record, goal, count=count, max_changes=max_changes, time_limit=time_limit)

    def recommend_frame(
        self,
        frame: Table,
        goal: Goal,
        *,
        max_changes: int | None = None,
        time_limit: float = 10.0,
        options: ReadOptions | None = None,
    ) -> pd.DataFrame:
        """The cheapest changes for each row of a table.

        Args:
            frame: A pandas, polars or Arrow table, or the path of a file.
            goal: Wanted outcomes, such as {"risk": "good"}, or a condition as text.
            max_changes: The most attributes that one plan may change.
            time_limit: The seconds for each row, after which its best plans so far are given, as "unproven".
            options: How to read the table.
        """
        from rulewright.engine.recommending.recommend import recommend_frame

        return recommend_frame(
            self.snapshot, frame, goal, max_changes=max_changes, time_limit=time_limit, options=options
        )

    def recommend_each(
        self,
        frame: Table,
        goal: Goal,
        *,
        count: int = 1,
        max_changes: int | None = None,
        time_limit: float = 10.0,
        options: ReadOptions | None = None,
    ) -> Iterator[Plans]:
        """What `recommend` gives for each row of a table, in order, and as soon as it is found.

        Args:
            frame: A pandas, polars or Arrow table, or the path of a file.
            goal: Wanted outcomes, such as {"risk": "good"}, or a condition as text.
            count: The most plans to give for each row.
            max_changes: The most attributes that one plan may change.
            time_limit: The seconds for each row, after which its best plans so far are given, as "unproven".
            options: How to read the table.
        """
        from rulewright.engine.recommending.recommend import plans_by_row

        snapshot = self.snapshot
        return plans_by_row(
            snapshot, frame, goal, count=count, max_changes=max_changes, time_limit=time_limit, options=options
        )

    def recommend_file(
        self,
        data: Table,
        output: FilePath,
        goal: Goal,
        *,
        format: str | None = None,
        max_changes: int | None = None,
        time_limit: float = 10.0,
        options: ReadOptions | None = None,
        progress: Callable[[int], None] | None = None,
        overwrite: bool = False,
    ) -> Written:
        """Write each row as it was given, and then `recommend_frame`'s columns.

        Args:
            data: A file, "-" for standard input, or a frame.
            output: The file, which is written whole or not at all and never over an input, or "-" for standard output.
            goal: Wanted outcomes, such as {"risk": "good"}, or a condition as text.
            format: As for `decide_file`.
            max_changes: The most attributes that one plan may change.
            time_limit: The seconds for each row, after which its best plans so far are given, as "unproven".
            options: How to read the table.
            progress: Is told how many rows are done after each batch.
            overwrite: Replace the output even if it may hold edits.
        """
        from rulewright.engine.files import recommend_file

        destination = self._destination(output, format, overwrite)
        return recommend_file(
            self.snapshot,
            data,
            destination,
            goal,
            max_changes=max_changes,
            time_limit=time_limit,
            options=options,
            progress=progress,
        )

    @overload
    def advise(
        self, record: Record, *, gain: float | str | None = None, count: int | None = None, budget: float | None = None
    ) -> Advised: ...
    @overload
    def advise(
        self, record: Frame, *, gain: float | str | None = None, count: int | None = 1, budget: float | None = None
    ) -> pd.DataFrame: ...
    def advise(
        self,
        record: Any,
        *,
        gain: float | str | None = None,
        count: int | EllipsisType | None = ...,
        budget: float | None = None,
    ) -> Advised | pd.DataFrame:
        """The action rules that apply to a record, best first. For a table it is `advise_frame`, with its defaults.

        Args:
            record: A mapping from attribute names to values.
            gain: What the better outcome is worth in the unit of the costs (100), or the key that holds that.
            count: Give only the best so many, each with different changes.
            budget: Give only advice that pays and costs no more than this.
        """
        from rulewright.engine.recommending.advise import advise

        if is_table(record) or isinstance(record, str | os.PathLike):
            count = 1 if isinstance(count, EllipsisType) else count
            return self.advise_frame(record, gain=gain, count=count, budget=budget)
        count = None if isinstance(count, EllipsisType) else count
        return advise(self.snapshot, record, gain=gain, count=count, budget=budget)

    def advise_frame(
        self,
        frame: Table,
        *,
        gain: float | str | None = None,
        count: int | None = 1,
        budget: float | None = None,
        options: ReadOptions | None = None,
    ) -> pd.DataFrame:
        """The best advice for each row, under its index.

        Args:
            frame: A frame or a path.
            gain: What the better outcome is worth in the unit of the costs (100), or the column that holds that.
            count: Pieces of advice for each row, or None for all that apply.
            budget: The most to spend in all. The advice is then the list with the greatest total net within it.
            options: How to read the table.
        """
        from rulewright.engine.recommending.campaign import advise_frame

        return advise_frame(self.snapshot, frame, gain=gain, count=count, budget=budget, options=options)

    def advise_file(
        self,
        data: Table,
        output: FilePath,
        *,
        format: str | None = None,
        gain: float | str | None = None,
        count: int | None = 1,
        budget: float | None = None,
        options: ReadOptions | None = None,
        overwrite: bool = False,
    ) -> Written:
        """Write each row beside its advice, once for each piece. The table is held in memory.

        Args:
            data: A file, "-" for standard input, or a frame.
            output: The file, which is written whole or not at all and never over an input, or "-" for standard output.
            format: As for `decide_file`.
            gain: What the better outcome is worth in the unit of the costs (100), or the column that holds that.
            count: Pieces of advice for each row, or None for all that apply.
            budget: The most to spend in all.
            options: How to read the table.
            overwrite: Replace the output even if it may hold edits.
        """
        from rulewright.engine.files import advise_file

        destination = self._destination(output, format, overwrite)
        return advise_file(self.snapshot, data, destination, gain=gain, count=count, budget=budget, options=options)

    def advise_records(
        self,
        data: Table,
        *,
        gain: float | str | None = None,
        count: int | None = 1,
        budget: float | None = None,
        options: ReadOptions | None = None,
    ) -> tuple[list[dict[str, Any]], Written]:
        """The rows that `advise_file` writes, as mappings with their `changes` nested, and the counts that it gives.

        Args:
            data: A file, "-" for standard input, or a frame.
            gain: What the better outcome is worth in the unit of the costs (100), or the column that holds that.
            count: Pieces of advice for each row, or None for all that apply.
            budget: The most to spend in all.
            options: How to read the table.
        """
        from rulewright.engine.files import advise_records

        return advise_records(self.snapshot, data, gain=gain, count=count, budget=budget, options=options)

    def reasons(self, record: Record, decision: str | None = None, count: int = 4) -> list[Reason]:
        """The main reasons for a record's outcome, strongest first. There are none where it has no outcome.

        Args:
            record: A mapping from attribute names to values.
            decision: Which decision, if there are several.
            count: The most reasons to give.
        """
        snapshot = self.snapshot
        return decider(snapshot.layout(snapshot.pick(decision)), Result)(record).reasons(decision, count)

    def to_sql(
        self,
        decision: str | None = None,
        dialect: str = "duckdb",
        *,
        part: str = "value",
        table: str | None = None,
        columns: Iterable[str] | None = None,
    ) -> str:
        """The rules as SQL, over columns that are named as the attributes: one expression, or a whole SELECT.

        Args:
            decision: The decision. An expression needs it if there are several, and a SELECT otherwise gives them all.
            dialect: "duckdb", "postgresql", "sqlite" or "spark".
            part: What the expression gives: "value", "rule", "confidence" or "problem".
            table: A table or view, such as "loans.applicants". The SQL is then a SELECT of its columns, and of all
                that `decide_frame` gives with scores and probabilities.
            columns: The table's columns, for the SELECT to list by name. One that has a new column's name is then
                kept as NAME_given, and `applicant.income` is read from a column `applicant` if that is among them.
        """
        from rulewright.engine.deciding.sql.statements import to_sql

        return to_sql(self.snapshot, decision, dialect, part=part, table=table, columns=columns)

    def decide_spark(
        self, frame: SparkFrameT, decisions: Names = None, *, scores: bool = False, probabilities: bool = False
    ) -> SparkFrameT:
        """A Spark DataFrame with the columns of `decide_frame` added, as native expressions.

        Args:
            frame: The records. A column that has a new column's name is kept as NAME_given.
            decisions: The decisions to make. The default is all of the engine's.
            scores: Also give each score.
            probabilities: Also give each class's probability.
        """
        from rulewright.engine.deciding.sql.spark import decide_spark

        if self._log:
            raise DataError("Spark's decisions cannot be logged. Use an Engine without a log.")
        return decide_spark(self.snapshot, frame, decisions, scores, probabilities)


_DECIDE = Engine.decide
