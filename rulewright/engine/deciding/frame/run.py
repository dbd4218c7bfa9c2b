"""The back end for tables: read the needed columns, run the plan on batches of rows, and gather the results."""

from __future__ import annotations

import os
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from dataclasses import replace
from typing import TYPE_CHECKING, Any, Protocol

import numpy as np

from rulewright.engine.deciding.frame.batch import Batch, cells_of
from rulewright.engine.deciding.frame.chances import ChanceColumns
from rulewright.engine.deciding.frame.routes import Program
from rulewright.engine.deciding.record.decided import PROBLEM_SEPARATOR
from rulewright.engine.lowering.lower import Choice, lower_tests
from rulewright.engine.snapshot import Layout, Snapshot
from rulewright.grammar import model as m
from rulewright.grammar.rulebook import Rulebook
from rulewright.grammar.values import spelt
from rulewright.grammar.walk import names
from rulewright.machine import usable_cores
from rulewright.records.column import Column
from rulewright.records.names import free_name
from rulewright.records.options import DEFAULTS, ReadOptions

if TYPE_CHECKING:
    import pandas as pd

BATCH_ROWS = 2**16
BATCH_CELLS = 2**22
MOST_THREADS = 8
# Work is in nanoseconds without the kernels. Threads repay this much, and loading numba that much.
THREAD_WORK = 2e6
KERNEL_WORK = 6e8
QUICK = 500  # work for one row
SMALL, LARGE = 1_000, 500_000  # rows. A small frame never loads numba, and a large one always does.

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
        found[part] = program.run(Batch(plan, len(found[part]), cells), {}, compiled=False)[name]
    return found


def decide_frame(
    layout: Layout,
    table: Any,
    options: ReadOptions | None,
    scores: bool = False,
    probabilities: bool = False,
    extras: Sequence[ExtraColumns] = (),
    categorical: bool = False,
) -> pd.DataFrame:
    import pandas as pd

    from rulewright.engine.deciding.frame.answers import AnswerColumns
    from rulewright.engine.deciding.frame.outputs import sparse_text

    with _job(layout, table, options) as job:
        # Each wanted decision in which one rule fires, and the step that says which.
        choosers = {name: step.name for name in layout.answered if isinstance(step := layout.chooser(name), Choice)}
        sums = layout.scores_read if scores else ()
        kept = {step: np.empty(job.rows, np.int32) for step in choosers.values()}
        answers = {
            name: AnswerColumns(layout, name) for name in (*layout.answered, *sums) if name not in layout.choices
        }
        stating = [name for name in layout.outcomes if layout.choices[name].chances]
        chances = {name: ChanceColumns(layout, name, job.rows, probabilities) for name in stating}

        def keep(part: slice, batch: Batch, found: dict[str, np.ndarray]) -> None:
            for name, cells in kept.items():
                cells[part] = found[name]
            for extra in extras:
                extra.add(part, batch, found)
            for stated in chances.values():
                stated.add(part, batch, found)
            for answer in answers.values():
                answer.add(part, batch)

        problems = job.run(keep, values=bool(extras or answers))
        wanted = [(name, *column) for name in choosers for column in _pickers(layout, name, probabilities)]
        picked = job.map(lambda each: each[2].pick(kept[choosers[each[0]]], categorical, job.compiled), wanted)
        by_decision: dict[str, list[tuple[str, Any]]] = {name: [] for name in (*layout.answered, *sums)}
        for name, answer in answers.items():
            by_decision[name] += answer.columns()
        for (name, suffix, _), cells in zip(wanted, picked):
            by_decision[name].append((suffix, cells))
    for name, stated in chances.items():
        by_decision[name] += stated.by_suffix.items()
    own = [(name + suffix, cells) for name in layout.answered for suffix, cells in by_decision[name]]
    for extra in extras:
        own += extra.columns(categorical)
    own += [(name, cells) for name in sums for _, cells in by_decision[name]]
    columns = dict(zip(_distinct([name for name, _ in own]), (cells for _, cells in own)))
    columns["problem"] = sparse_text(problems, job.rows, categorical)
    index = table.index if isinstance(table, pd.DataFrame) else pd.RangeIndex(job.rows)
    results = pd.DataFrame(columns, index=index, copy=False)
    if job.notes:
        results.attrs["notes"] = list(job.notes)
    return results


def holds_frame(
    snapshot: Snapshot, conditions: list[m.Condition], table: Any, options: ReadOptions | None
) -> list[np.ndarray]:
    layout = snapshot.layout(tuple(sorted(names(*conditions))))
    plan, tests = lower_tests(layout.plan, conditions, snapshot.extension)
    with _job(layout, table, options) as job:
        truths = [np.empty(job.rows, bool) for _ in tests]

        def keep(part: slice, batch: Batch, _: object) -> None:
            batch.plan = plan
            with np.errstate(all="ignore"):
                for cells, test in zip(truths, tests):
                    cells[part] = batch.test(test)

        job.run(keep, values=True)
    return truths


def _pickers(layout: Layout, name: str, probabilities: bool) -> list[tuple[str, Any]]:
    """A decision's columns that go by the rule that fired, by the ends of their names."""
    from rulewright.engine.deciding.frame.outputs import Picker

    if name not in layout.choices and (name, probabilities) not in layout.cache:  # Its outcomes are computed.
        written = layout.leaves(name)
        layout.cache[name, probabilities] = [
            ("_rule", Picker([leaf.name for leaf in written])),
            ("_confidence", Picker(_floats(leaf.confidence for leaf in written))),
        ]
    if (key := (name, probabilities)) not in layout.cache:
        ends, classes = layout.choices[name].leaves, layout.classes[name] if probabilities else ()
        chances = [leaf.probabilities(classes) or [None] * len(classes) for leaf in ends] if probabilities else []
        columns: list[tuple[str, Any]] = [
            ("", [leaf.outcome for leaf in ends]),
            ("_rule", [leaf.name for leaf in ends]),
        ]
        if not layout.choices[name].chances:
            columns.append(("_confidence", _floats(leaf.confidence for leaf in ends)))
            columns += [(f"_probability_{spelt(value)}", _floats(each)) for value, each in zip(classes, zip(*chances))]
        layout.cache[key] = [(suffix, Picker(values)) for suffix, values in columns]
    return layout.cache[key]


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
        """Hand each batch and its steps' results to `keep`, and give each bad row's problem."""
        # On a quick plan, threads that take short batches mostly wait for each other's turn with the interpreter.
        most = BATCH_ROWS * (4 if self.program.cost < QUICK else 1)
        size = min(most, max(SMALL, BATCH_CELLS // max(1, len(self.readers))), -(-self.rows // self.threads) or 1)

        def one(start: int) -> dict[int, str]:
            stop = min(self.rows, start + size)
            bad: dict[str, np.ndarray] = {}
            batch = Batch(self.program.plan, stop - start, bad=bad)
            problems: dict[int, str] = {}
            for name, reader in self.readers.items():
                batch.values[name], faults = reader.read(start, stop)
                if faults:
                    bad[name] = np.fromiter(faults, int)
                    for row, text in zip((bad[name] + start).tolist(), faults.values()):
                        problems[row] = problems[row] + PROBLEM_SEPARATOR + text if row in problems else text
            keep(slice(start, stop), batch, self.program.run(batch, bad, self.compiled, values))
            for row, text in batch.faults.items():
                problems[row + start] = (
                    problems[row + start] + PROBLEM_SEPARATOR + text if row + start in problems else text
                )
            return problems

        # Computed columns learn their types from a batch, so an empty table has an empty one.
        starts = range(0, self.rows or int(values and self.program.computes), size)
        return {row: text for found in self.map(one, starts) for row, text in found.items()}


@contextmanager
def _job(layout: Layout, table: Any, options: ReadOptions | None) -> Iterator[_Job]:
    from rulewright.engine.deciding.frame.inputs import check_frame, columns, settled_options

    notes: Sequence[str] = ()
    if isinstance(table, str | os.PathLike):
        from rulewright.records.stream import read_records

        table, options, notes = read_records(table, list(layout.plan.inputs.values()), options or DEFAULTS)
    if Program not in layout.cache:
        layout.cache[Program] = Program(layout.plan)
    program, cells = layout.cache[Program], columns(table, list(layout.plan.inputs), options)
    check_frame(table, layout.plan.inputs)
    options = settled_options(table, cells, layout.plan.inputs, options)
    threads = (
        min(usable_cores(), MOST_THREADS) if len(table) >= SMALL and len(table) * program.cost > THREAD_WORK else 1
    )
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
