"""Two rulebooks compared: what was edited, whether any record is decided differently, and which rows of a table are."""

from __future__ import annotations

from collections import Counter
from dataclasses import asdict, dataclass, replace
from functools import partial
from time import monotonic
from typing import TYPE_CHECKING, Any

from rulewright.arguments import check_seconds
from rulewright.engine.checking.disagreement import Disagreement
from rulewright.engine.checking.swaps import Swap, swaps
from rulewright.engine.checking.versions import both_sides
from rulewright.engine.deciding.record.compile import decide
from rulewright.engine.snapshot import Snapshot, Source
from rulewright.engine.solver.witness import Record, Unsettled, in_turns, written
from rulewright.grammar import model as m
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
    swaps: tuple[Swap, ...] = ()  # how the rows that flip turned out, if the table says

    @property
    def equivalent(self) -> bool | None:
        """Whether every record gets the same outcomes from both, or None if that is not settled."""
        if self.witnesses or self.counts:
            return False
        return None if self.unsettled else True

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
        unedited = "The rules are the same." if self.equivalent else "No rule was edited."
        parts = [list(map(str, self.edits)) or [unedited], proofs]
        if self.flips is not None:
            ways = (self._way(**each) for each in self.counts)
            parts.append([f"Rows that flip: {self.flips['row'].nunique():,} of {self.rows:,}.", *ways])
        return "\n\n".join("\n".join(part) for part in parts if part)

    def _way(self, decision: str, old: m.Value | None, new: m.Value | None, rows: int) -> str:
        said = f"  {decision}: {_spelt(old)} to {_spelt(new)}: {rows:,}"
        for swap in self.swaps:
            if (swap.decision, swap.old, swap.new) == (decision, old, new):
                said += f", with a bad rate of {swap.bad_rate:.1%}"
                said += f" ({swap.bad:,} of {swap.labelled:,} were {_spelt(swap.bad_class)})"
        return said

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
        if self.swaps:
            found["swaps"] = list(map(asdict, self.swaps))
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
    target: str | None = None,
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
        target: The table's column of true outcomes, if not the one learned from. It gives the flips' bad rates.
        time_limit: The seconds for all proofs.
        options: How to read the table.
    """
    with both_sides(old, new, old_version, new_version) as snapshots:
        found = _compare(snapshots, frame, check_seconds("time_limit", time_limit), options)
    if found.flips is None:
        return found
    rulebooks = [each.rulebook for each in snapshots]
    return replace(found, swaps=tuple(swaps(rulebooks, frame, found.flips, target, options)))


def _compare(
    snapshots: tuple[Snapshot, Snapshot], frame: Any, time_limit: float, options: ReadOptions | None
) -> Difference:
    decisions = list(dict.fromkeys(snapshots[0].decisions + snapshots[1].decisions))
    rows, flips = (None, None) if frame is None else _flips(snapshots, decisions, frame, options)
    deadline = monotonic() + time_limit
    questions = [partial(_witness, Disagreement(snapshots, name)) for name in decisions]
    answers = dict(zip(decisions, in_turns(questions, deadline)))
    for name in set() if flips is None else set(flips["decision"]):
        if answers[name] is None:  # A proof is about values, and a table's cells have first to be read.
            answers[name] = Unsettled("rows of the table flip, as the two read its cells differently")
    return Difference(
        tuple(edits(snapshots[0].rulebook, snapshots[1].rulebook)),
        {name: answer for name, answer in answers.items() if isinstance(answer, Witness)},
        tuple(name for name, answer in answers.items() if answer is None),
        {name: str(answer) for name, answer in answers.items() if isinstance(answer, Unsettled)},
        rows,
        flips,
    )


def _witness(disagreement: Disagreement, deadline: float) -> Witness | None:
    if (record := disagreement.find(deadline)) is None:
        return None
    return Witness(record, *(_verdict(each, disagreement.decision, record) for each in disagreement.snapshots))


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
    # And each decision by itself, so that its outcome and its rule are the first two columns whatever its name is.
    results = {
        (side, name): decide_frame(snapshot.layout((name,)), frame, options)
        for side, snapshot in enumerate(snapshots)
        for name in snapshot.decisions
    }
    index = (next(iter(results.values())) if results else read_table(frame, options=options)).index

    def cells(side: int, name: str, column: int) -> np.ndarray:
        if (side, name) not in results:
            return np.full(len(index), None)
        return results[side, name].iloc[:, column].astype(object).to_numpy(na_value=None)

    parts = []
    for name in decisions:
        old, new = cells(0, name, 0), cells(1, name, 0)
        rows = np.flatnonzero(old != new)
        found = {"old": old, "new": new, "old_rule": cells(0, name, 1), "new_rule": cells(1, name, 1)}
        typed = {column: pd.Series(values[rows], dtype=object) for column, values in found.items()}
        parts.append(pd.DataFrame({"row": rows + 1, "decision": pd.array([name] * len(rows), TEXT), **typed}))
    columns = ["row", "decision", "old", "new", "old_rule", "new_rule"]
    flips = pd.concat(parts).sort_values("row", kind="stable") if parts else pd.DataFrame(columns=columns)
    return len(index), flips.set_axis(index.take(flips["row"].to_numpy(int) - 1))
