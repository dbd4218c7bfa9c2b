"""The back end for tables: read the needed columns, run the plan on batches of rows, and gather the results."""

from __future__ import annotations

import os
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from dataclasses import replace
from math import ceil
from typing import TYPE_CHECKING, Any, NamedTuple, Protocol

import numpy as np

from rulewright.engine.deciding.frame.batch import Batch, cells_of
from rulewright.engine.deciding.frame.chances import ChanceColumns
from rulewright.engine.deciding.frame.routes import Program
from rulewright.engine.lowering.long_numbers import lost_digits
from rulewright.engine.lowering.lower import FALSE, Choice, lower_tests
from rulewright.engine.snapshot import Layout, Snapshot
from rulewright.errors import DataError
from rulewright.grammar import model as m
from rulewright.grammar.functions.numbers import LOST_DIGITS
from rulewright.grammar.rulebook import Rulebook
from rulewright.grammar.values import spelt
from rulewright.grammar.walk import names
from rulewright.machine import usable_cores
from rulewright.records.column import Column
from rulewright.records.names import free_name
from rulewright.records.options import DEFAULTS, ReadOptions

if TYPE_CHECKING:
    import pandas as pd

    from rulewright.engine.deciding.frame.outputs import Picker

BATCH_ROWS = 2**16  # A column of this many doubles stays in the processor's cache.
BATCH_CELLS = 2**22  # A wide table has shorter batches, so that one never holds more cells than this.
MOST_THREADS = 8
# Work is counted in nanoseconds without the kernels.
THREAD_WORK = 2e6  # It takes this much to repay starting threads,
KERNEL_WORK = 6e8  # and this much to repay loading numba.
# Where a row is less work than this, threads with short batches would mostly wait for their turn with the interpreter.
QUICK_ROW, QUICK_BATCHES = 500, 4  # So its batches are this many times as long.
SMALL, LARGE = 1_000, 500_000  # rows. A small frame never loads numba, and a large one always does.

Preview = Callable[[Mapping[str, Any], ReadOptions], None]  # is shown the columns before they are decided

_work_done = 0.0


class ExtraColumns(Protocol):
    """More columns of a decided table, such as reasons, that are worked out from each batch as it is decided."""

    def add(self, rows: slice, batch: Batch, found: Mapping[str, np.ndarray]) -> None: ...

    def columns(self, categorical: bool) -> Iterable[tuple[str, Any]]: ...


def fired(
    rulebook: Rulebook, columns: Mapping[str, Column], rows: int, decision: str | m.Decision | None
) -> np.ndarray:
    """Each row's position among `leaves(decision)`, or -1, with no checks: a gap or an unseen value fails each test."""
    name = decision.name if isinstance(decision, m.Decision) else rulebook.decision(decision).name
    plan = Snapshot(rulebook, [name]).layout((name,)).plan
    program, found = Program(plan), np.empty(rows, np.intp)
    for start in range(0, rows, BATCH_ROWS):
        part = slice(start, start + BATCH_ROWS)
        cells = {
            x: cells_of(replace(columns[x], data=columns[x].data[part]), plan.is_numeric(m.Name(x)))
            for x in plan.inputs
        }
        found[part] = program.run(Batch(plan, len(found[part]), cells), compiled=False)[name]
    return found


def decide_frame(
    layout: Layout,
    table: Any,
    options: ReadOptions | None,
    scores: bool = False,
    probabilities: bool = False,
    extras: Sequence[ExtraColumns] = (),
    categorical: bool = False,
    preview: Preview | None = None,
) -> pd.DataFrame:
    """The table that `Engine.decide_frame` gives. The columns of `extras` go after the decisions' own."""
    import pandas as pd

    from rulewright.engine.deciding.frame.outputs import sparse_text

    sums = layout.scores_read if scores else ()
    with _job(layout, table, options, preview) as job:
        gathered = _Gathered(layout, (*layout.answered, *sums), job, probabilities)

        def keep(rows: slice, batch: Batch, found: dict[str, np.ndarray]) -> None:
            gathered.add(rows, batch, found)
            for extra in extras:
                extra.add(rows, batch, found)

        problems = job.run(keep, values=bool(extras or gathered.answers))
        by_name = gathered.columns(categorical)
    named = [column for name in layout.answered for column in by_name[name]]
    named += [column for extra in extras for column in extra.columns(categorical)]
    named += [column for name in sums for column in by_name[name]]
    columns = dict(zip(_distinct([name for name, _ in named]), (cells for _, cells in named)))
    columns["problem"] = sparse_text(problems, job.rows, categorical)
    index = table.index if isinstance(table, pd.DataFrame) else pd.RangeIndex(job.rows)
    results = pd.DataFrame(columns, index=index, copy=False)
    if job.notes:
        results.attrs["notes"] = list(job.notes)
    return results


class _Gathered:
    """What is kept from each batch for some wanted names, and the columns that are made from it at the end."""

    def __init__(self, layout: Layout, wanted: Sequence[str], job: _Job, probabilities: bool) -> None:
        from rulewright.engine.deciding.frame.answers import AnswerColumns

        self.layout, self.wanted, self.job, self.probabilities = layout, wanted, job, probabilities
        steps = {name: layout.chooser(name) for name in wanted}
        # For each decision in which one rule fires, the step that says which, and that rule's position in each row.
        self.choosers = {name: step.name for name, step in steps.items() if isinstance(step, Choice)}
        self.fired = {name: np.empty(job.rows, np.int32) for name in self.choosers}
        computed = [name for name in wanted if name not in layout.choices]
        self.answers = {name: AnswerColumns(layout, name, job.compiled) for name in computed}
        stating = [name for name in layout.outcomes if layout.choices[name].chances]
        self.chances = {name: ChanceColumns(layout, name, job.rows, probabilities) for name in stating}

    def add(self, rows: slice, batch: Batch, found: Mapping[str, np.ndarray]) -> None:
        for name, step in self.choosers.items():
            self.fired[name][rows] = found[step]
        for chances in self.chances.values():
            chances.add(rows, batch, found)
        for answer in self.answers.values():
            answer.add(rows, batch)

    def columns(self, categorical: bool) -> dict[str, list[tuple[str, Any]]]:
        """For each wanted name, its columns with their names."""
        found: dict[str, list[tuple[str, Any]]] = {name: [] for name in self.wanted}
        for name, answer in self.answers.items():
            found[name] += [(name + suffix, cells) for suffix, cells in answer.columns()]

        def pick(column: _ByRule) -> Any:
            return column.picker.pick(self.fired[column.decision], categorical, self.job.compiled)

        by_rule = [each for name in self.choosers for each in self.layout.built(_by_rule, (name, self.probabilities))]
        for column, cells in zip(by_rule, self.job.map(pick, by_rule)):
            found[column.decision].append((column.decision + column.suffix, cells))
        for name, chances in self.chances.items():
            found[name] += [(name + suffix, cells) for suffix, cells in chances.by_suffix.items()]
        return found


def holds_frame(
    snapshot: Snapshot, conditions: list[m.Condition], table: Any, options: ReadOptions | None, lenient: bool = False
) -> list[np.ndarray]:
    """For each condition, whether it holds in each row. A problem is an error, or if `lenient` counts as missing."""
    layout = snapshot.layout(tuple(sorted(names(*conditions))))
    plan, tests = lower_tests(layout.plan, conditions, snapshot.extension)
    tests += (lost_digits(plan, tests) or FALSE,)
    with _job(layout, table, options) as job:
        truths = [np.empty(job.rows, bool) for _ in tests]

        def keep(part: slice, batch: Batch, _: object) -> None:
            batch.plan = plan
            with np.errstate(all="ignore"):
                for cells, test in zip(truths, tests):
                    cells[part] = batch.test(test)

        problems = job.run(keep, values=True)
    problems = dict.fromkeys(np.flatnonzero(truths.pop()).tolist(), f"a condition {LOST_DIGITS}") | problems
    if problems and not lenient:
        row, more = min(problems), f" {len(problems):,} rows have a problem." * (len(problems) > 1)
        raise DataError(f"Row {row + 1} cannot be tested: {problems[row].removesuffix('.')}.{more}")
    return truths


class _ByRule(NamedTuple):
    """A column whose cell depends only on which of a decision's rules fired."""

    decision: str
    suffix: str
    picker: Picker


def _by_rule(layout: Layout, request: tuple[str, bool]) -> list[_ByRule]:
    """A decision's columns of that kind. The request is its name, and whether probabilities are wanted."""
    from rulewright.engine.deciding.frame.outputs import Picker

    name, probabilities = request
    leaves, plain = layout.leaves(name), layout.choices.get(name)  # It is not plain if its outcomes are computed.
    by_suffix: dict[str, list[Any]] = {"": [leaf.outcome for leaf in leaves]} if plain else {}
    by_suffix["_rule"] = [leaf.name for leaf in leaves]
    if not (plain and plain.chances):  # Stated chances differ from row to row.
        by_suffix["_confidence"] = _floats(leaf.confidence for leaf in leaves)
    if plain and not plain.chances and probabilities:
        classes = layout.classes[name]
        chances = [leaf.probabilities(classes) or [None] * len(classes) for leaf in leaves]
        by_suffix |= {f"_probability_{spelt(value)}": _floats(each) for value, each in zip(classes, zip(*chances))}
    return [_ByRule(name, suffix, Picker(values)) for suffix, values in by_suffix.items()]


def _floats(numbers: Iterable[float | None]) -> list[float | None]:
    return [None if each is None else float(each) for each in numbers]


def _distinct(columns: list[str]) -> Iterator[str]:
    """The names, with underscores after any that would repeat another, such as a decision named `problem`."""
    taken = {"problem"}
    for name in columns:
        name = free_name(name, taken)
        taken.add(name)
        yield name


class _Job:
    """One table's pass through a plan."""

    def __init__(
        self, program: Program, rows: int, options: ReadOptions | None, cells: dict[str, Any], mapper: Any, threads: int
    ) -> None:
        from rulewright.engine.deciding.frame.structured import reader

        self.program, self.rows, self.threads = program, rows, threads
        self.notes: Sequence[str] = ()  # on reading the table, if it was a file
        self.map: Callable[[Callable[[Any], Any], Iterable[Any]], Iterator[Any]] = mapper
        self.compiled = _repays_kernels(program, rows)
        inputs = program.plan.inputs
        readers = self.map(
            lambda name: reader(inputs[name], cells[name], options, self.compiled, name in program.only_in_calls),
            inputs,
        )
        self.readers = dict(zip(inputs, readers))

    def run(self, keep: Callable[[slice, Batch, dict[str, np.ndarray]], None], values: bool = False) -> dict[int, str]:
        """Hand each batch and its steps' results to `keep`, and give each bad row's problem.

        With `values`, the batch holds the value of every step, and not only of those that others read.
        """
        most = QUICK_BATCHES * BATCH_ROWS if self.program.cost < QUICK_ROW else BATCH_ROWS
        fitting = max(SMALL, BATCH_CELLS // max(1, len(self.readers)))
        size = min(most, fitting, max(1, ceil(self.rows / self.threads)))

        def decide_batch(start: int) -> dict[int, str]:
            stop = min(self.rows, start + size)
            batch = Batch(self.program.plan, stop - start)
            for name, reader in self.readers.items():
                batch.values[name], problems = reader.read(start, stop)
                if problems:
                    batch.add_problems(name, problems)
            keep(slice(start, stop), batch, self.program.run(batch, self.compiled, values))
            return {start + row: text for row, text in batch.problems.items()}

        # Computed columns learn their types from a batch, so an empty table has an empty one.
        starts = range(0, self.rows or int(values and self.program.computes), size)
        return {row: text for found in self.map(decide_batch, starts) for row, text in found.items()}


@contextmanager
def _job(layout: Layout, table: Any, options: ReadOptions | None, preview: Preview | None = None) -> Iterator[_Job]:
    from rulewright.engine.deciding.frame.inputs import check_frame, columns, settled_options

    notes: Sequence[str] = ()
    if isinstance(table, str | os.PathLike):
        from rulewright.records.stream import read_records

        table, options, notes = read_records(table, list(layout.plan.inputs.values()), options or DEFAULTS)
    if Program not in layout.cache:
        layout.cache[Program] = Program(layout.plan)
    program = layout.cache[Program]
    cells = columns(table, list(layout.plan.inputs), options)
    check_frame(table, layout.plan.inputs)
    options = settled_options(table, cells, layout.plan.inputs, options)
    if preview:
        preview(cells, options or DEFAULTS)
    repays_threads = len(table) >= SMALL and len(table) * program.cost > THREAD_WORK
    threads = min(usable_cores(), MOST_THREADS) if repays_threads else 1
    with ThreadPoolExecutor(threads) as pool:  # It starts no thread until it is given work.
        job = _Job(program, len(table), options, cells, pool.map if threads > 1 else map, threads)
        job.notes = notes
        yield job


def _repays_kernels(program: Program, rows: int) -> bool:
    """Whether this process, with this frame, has had as much work as loading numba takes."""
    global _work_done
    if rows >= SMALL:
        _work_done += KERNEL_WORK if rows >= LARGE else rows * program.cost
        program.has_compiled |= _work_done >= KERNEL_WORK and rows * program.cost > THREAD_WORK
    return program.has_compiled
