"""Two rulebooks compared: what was edited, whether any record is decided differently, and which rows of a table are."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterator
from dataclasses import asdict, dataclass
from functools import partial
from time import monotonic
from typing import TYPE_CHECKING, Any

from rulewright.arguments import check_seconds
from rulewright.engine.checking.side_by_side import changed_rows
from rulewright.engine.checking.versions import both_sides
from rulewright.engine.deciding.record.compile import decide
from rulewright.engine.snapshot import Snapshot, Source
from rulewright.engine.solver.encode import Scope
from rulewright.engine.solver.model import Job, Model, passes
from rulewright.engine.solver.variables import YES, Box, Opaque, both, literal
from rulewright.engine.solver.witness import Finder, Record, Unsettled, in_turns, written
from rulewright.grammar import build
from rulewright.grammar import model as m
from rulewright.grammar.checking.declarations import kind
from rulewright.grammar.edits import Edit, edits
from rulewright.grammar.text import printer
from rulewright.hints import Table
from rulewright.records.text_columns import TEXT

if TYPE_CHECKING:
    import pandas as pd

    from rulewright.records.options import ReadOptions


@dataclass(frozen=True)
class Verdict:
    """What one rulebook makes of a record: an outcome and its rule, or else perhaps a problem."""

    value: m.Value | None = None
    rule: str | None = None
    problem: str | None = None

    def __str__(self) -> str:
        if self.value is None:
            return f"no value, as {self.problem}" if self.problem else "no value"
        return f"{printer.literal(self.value)} by {self.rule}"


@dataclass(frozen=True)
class Witness:
    """A record to which two rulebooks give different outcomes."""

    record: Record
    old: Verdict
    new: Verdict


@dataclass(frozen=True, eq=False)
class Difference:
    """Each decision has a witness, or is proven `unchanged`, or is `unsettled` for the reason given.

    With a table of so many `rows`, `flips` has a line, under the row's index, for each outcome that differs.
    """

    edits: tuple[Edit, ...]
    witnesses: dict[str, Witness]
    unchanged: tuple[str, ...]
    unsettled: dict[str, str]
    rows: int | None = None
    flips: pd.DataFrame | None = None

    @property
    def equivalent(self) -> bool | None:
        """Whether every record gets the same outcomes from both, or None if that is not settled."""
        return False if self.witnesses else None if self.unsettled else True

    @property
    def counts(self) -> list[dict[str, Any]]:
        """How many rows flip each way, most first."""
        if self.flips is None:
            return []
        counted = Counter(zip(self.flips["decision"], self.flips["old"], self.flips["new"]))
        return [dict(zip(("decision", "old", "new", "rows"), (*way, rows))) for way, rows in counted.most_common()]

    def __str__(self) -> str:
        proofs = [f"{name}: every record gets the same outcome from both." for name in self.unchanged]
        for name, witness in self.witnesses.items():
            proofs.append(f"{name}: some records are decided differently.\n  for example {written(witness.record)}")
            proofs.append(f"  old: {witness.old}\n  new: {witness.new}")
        proofs += [f"{name}: not settled, because {why}." for name, why in self.unsettled.items()]
        parts = [list(map(str, self.edits)) or ["The rules are the same."], proofs]
        if self.flips is not None:
            ways = (f"  {c['decision']}: {_spelt(c['old'])} to {_spelt(c['new'])}: {c['rows']:,}" for c in self.counts)
            parts.append([f"Rows that flip: {self.flips['row'].nunique():,} of {self.rows:,}.", *ways])
        return "\n\n".join("\n".join(part) for part in parts if part)

    def to_dict(self) -> dict[str, Any]:
        found = {
            "equivalent": self.equivalent,
            "edits": [vars(edit) for edit in self.edits],
            "witnesses": {name: asdict(witness) for name, witness in self.witnesses.items()},
            "unchanged": self.unchanged,
            "unsettled": self.unsettled,
        }
        if self.flips is None:
            return found
        return found | {"rows": self.rows, "counts": self.counts, "flips": self.flips.to_dict("records")}


def _spelt(value: m.Value | None) -> str:
    return "no value" if value is None else printer.literal(value)


def diff(
    old: Source,
    new: Source | None = None,
    frame: Table | None = None,
    *,
    old_version: int | None = None,
    new_version: int | None = None,
    time_limit: float = 30.0,
    options: ReadOptions | None = None,
) -> Difference:
    """Compare two sets of rules: what was edited, and whether any record is decided differently.

    Args:
        old: A rulebook, a knowledge base, an engine or a path.
        new: The same. Without it, two versions of `old` are compared, by default those around its last change.
        frame: A frame or a file, whose rows that flip are listed.
        old_version: A stored version of `old`, read with the facts that it holds now.
        new_version: A stored version of `new`, or of `old` if there is no `new`.
        time_limit: The seconds for all proofs.
        options: How to read the table.
    """
    with both_sides(old, new, old_version, new_version) as snapshots:
        return _compare(snapshots, frame, check_seconds("time_limit", time_limit), options)


def _compare(
    snapshots: tuple[Snapshot, Snapshot], frame: Any, time_limit: float, options: ReadOptions | None
) -> Difference:
    decisions = list(dict.fromkeys(snapshots[0].decisions + snapshots[1].decisions))
    rows, flips = (None, None) if frame is None else _flips(snapshots, decisions, frame, options)
    deadline = monotonic() + time_limit
    pair = _Pair(snapshots)
    answers = dict(zip(decisions, in_turns([partial(pair.witness, name) for name in decisions], deadline)))
    return Difference(
        tuple(edits(snapshots[0].rulebook, snapshots[1].rulebook)),
        {name: answer for name, answer in answers.items() if isinstance(answer, Witness)},
        tuple(name for name, answer in answers.items() if answer is None),
        {name: str(answer) for name, answer in answers.items() if isinstance(answer, Unsettled)},
        rows,
        flips,
    )


class _Pair:
    """Two rulebooks over the records in which each attribute is valid for at least one of them."""

    def __init__(self, snapshots: tuple[Snapshot, Snapshot]) -> None:
        self.snapshots = snapshots
        one, two = ({a.name: a for a in snapshot.needs()} if snapshot.decisions else {} for snapshot in snapshots)
        self.clashes = {name for name in one.keys() & two.keys() if kind(one[name].type) != kind(two[name].type)}
        self.attributes = two | one | {n: _widest(one[n], two[n]) for n in one if n in two and n not in self.clashes}
        self._cases: dict[str, tuple[Finder, list[Box | None]]] = {}

    def witness(self, name: str, deadline: float) -> Witness | None:
        if name not in self._cases:
            self._cases[name] = self._lower(name)
        finder, cases = self._cases[name]
        for record in finder.each(cases, deadline):
            witness = Witness(record, *(_verdict(snapshot, name, record) for snapshot in self.snapshots))
            if _differ(witness.old.value, witness.new.value):
                return witness
            Unsettled.unless(bool(self._clashing(name)))
        if self._clashing(name):
            raise Unsettled(f"the two give {', '.join(self._clashing(name))} different types")
        return None

    def _clashing(self, name: str) -> list[str]:
        return sorted(self.clashes.intersection(self.snapshots[1].rulebook.needs([name])))

    def _lower(self, name: str) -> tuple[Finder, list[Box | None]]:
        """Cases that between them hold for just the records that are decided differently."""
        # Where one attribute has two types, only the old rules are reasoned about, and the engine shows the rest.
        snapshots = [
            snapshot for snapshot in self.snapshots[: 1 if self._clashing(name) else 2] if name in snapshot.decisions
        ]
        jobs = [Job.of(snapshot, [m.And(tuple(self._limits(snapshot, name)))], [name]) for snapshot in snapshots]
        model = Model(self.attributes, *jobs)
        scopes = [Scope(model, job) for job in jobs]
        valid = [both(scope.tests[0], *self._wholes(model, scope)) for scope in scopes]
        sides = [scope.decisions[name] for scope in scopes]
        given = [both(box, literal(side.value, side.partition.present)) for box, side in zip(valid, sides)]
        if len(sides) < 2:
            return Finder(model.inputs), given
        one, two = sides
        unlike = [both(literal(one.value, one.partition.missing), literal(two.value, two.partition.present))]
        for value in one.partition.cuts:
            same = [other for other in two.partition.cuts if not _differ(value, other)]
            others = literal(two.value, ~sum(1 << two.partition.cell(other) for other in same))
            unlike.append(both(passes(one.value, one.partition, "=", value), others))
        rows = changed_rows(one, two)
        banded = all(len(side.value.rows.columns) < 2 for side in sides)
        cases = [both(*valid, row, way) for row in ([{}] if rows and banded else rows) for way in unlike]
        cases += [both(given[i], model.negate(valid[1 - i])) for i in (0, 1)]
        return Finder(model.inputs), cases

    def _limits(self, snapshot: Snapshot, decision: str) -> Iterator[m.Condition]:
        """What a record must meet to be valid for one side, where the other lets more through."""
        for own in snapshot.needs(decision):
            name, widest = own.name, self.attributes[own.name]
            tests: list[m.Condition] = [m.Not(m.Missing(m.Name(name)))]
            if own.values and not own.open:
                tests.append(m.In(m.Name(name), own.values))
            tests += [build.compare(name, ">=", own.low)] if own.low is not None else []
            tests += [build.compare(name, "<=", own.high)] if own.high is not None else []
            if own != widest:
                yield m.Or((m.And(tuple(tests)), *[m.Missing(m.Name(name))] * own.optional))

    def _wholes(self, model: Model, scope: Scope) -> Iterator[Box]:
        for name, own in scope.plan.inputs.items():
            if own.type == "integer" and self.attributes[name].type == "number":
                yield {Opaque([model.inputs[name]], _is_whole): YES}


def _is_whole(values: tuple[Any, ...]) -> bool:
    return not (values[0] or 0) % 1


def _differ(one: object, two: object) -> bool:
    return one != two or isinstance(one, bool) != isinstance(two, bool)


def _widest(one: Any, two: Any) -> m.Attribute:
    """An attribute that admits the values of two declarations of one kind."""
    if one == two:
        return one
    closed = all(each.values and not each.open for each in (one, two))
    values = tuple(dict.fromkeys(one.values + two.values)) if closed or one.type == "text" else ()
    return m.Attribute(
        one.name,
        one.type if one.type == two.type else "number",
        values,
        open=bool(values) and not closed,
        low=None if None in (one.low, two.low) else min(one.low, two.low),
        high=None if None in (one.high, two.high) else max(one.high, two.high),
        optional=one.optional or two.optional,
    )


def _verdict(snapshot: Snapshot, name: str, record: Record) -> Verdict:
    if name not in snapshot.decisions:
        return Verdict(problem="these rules have no such decision")
    result = decide(snapshot, record, name)
    return Verdict(result[name], result.rules[name], result.problem)


def _flips(
    snapshots: tuple[Snapshot, Snapshot], decisions: list[str], frame: Any, options: ReadOptions | None
) -> tuple[int, pd.DataFrame]:
    import numpy as np
    import pandas as pd

    from rulewright.engine.deciding.frame.run import decide_frame
    from rulewright.engine.deciding.record.compile import is_table
    from rulewright.records.read import is_path, read_table

    # A file is read for each side, since their attributes may read one cell differently.
    frame = frame if is_table(frame) or is_path(frame) else read_table(frame)
    results: list[Any] = [
        decide_frame(each.layout(each.decisions), frame, options) if each.decisions else {} for each in snapshots
    ]
    decided = [each for each in results if isinstance(each, pd.DataFrame)]
    index = (decided[0] if decided else read_table(frame, options=options)).index

    def cells(side: int, column: str) -> np.ndarray:
        if column not in results[side]:
            return np.full(len(index), None)
        return results[side][column].astype(object).to_numpy(na_value=None)

    parts = []
    for name in decisions:
        old, new = cells(0, name), cells(1, name)
        rows = np.flatnonzero(old != new)
        found = {"old": old, "new": new, "old_rule": cells(0, f"{name}_rule"), "new_rule": cells(1, f"{name}_rule")}
        typed = {column: pd.Series(values[rows], dtype=object) for column, values in found.items()}
        parts.append(pd.DataFrame({"row": rows + 1, "decision": pd.array([name] * len(rows), TEXT), **typed}))
    columns = ["row", "decision", "old", "new", "old_rule", "new_rule"]
    flips = pd.concat(parts).sort_values("row", kind="stable") if parts else pd.DataFrame(columns=columns)
    return len(index), flips.set_axis(index.take(flips["row"].to_numpy(int) - 1))
