"""Two rulebooks compared: what was edited, whether any record is decided differently, and which rows of a table are."""

from __future__ import annotations

from collections import Counter
from dataclasses import asdict, dataclass, replace
from functools import partial
from time import monotonic
from typing import TYPE_CHECKING, Any

from rulewright.arguments import check_seconds
from rulewright.engine.checking.amount_changes import AmountChange, rises_and_falls
from rulewright.engine.checking.disagreement import Disagreement, is_same
from rulewright.engine.checking.swaps import Swap, swaps
from rulewright.engine.checking.versions import both_sides
from rulewright.engine.deciding.record.compile import decide
from rulewright.engine.snapshot import Snapshot, Source
from rulewright.engine.solver.overflow import WITHIN_SIZE
from rulewright.engine.solver.witness import Record, Unsettled, in_turns, spelt, written
from rulewright.grammar import model as m
from rulewright.grammar.edits import Edit, edits
from rulewright.hints import Table

if TYPE_CHECKING:
    import pandas as pd

    from rulewright.records.options import ReadOptions


@dataclass(frozen=True)
class Verdict:
    """What one rulebook makes of a record: an outcome and its rule, or else perhaps a problem.

    The value and the rule are as a `Result` gives them. `chances` are given where either side has `chance` lines.
    """

    value: m.Answer = None
    rule: str | list[str] | None = None
    problem: str | None = None
    chances: dict[m.Value, float] | None = None

    def __str__(self) -> str:
        if self.value is None:
            return f"no value, as {self.problem}" if self.problem else "no value"
        text = spelt(self.value)
        if self.rule:
            text += f" by {', '.join(self.rule) if isinstance(self.rule, list) else self.rule}"
        if self.chances:
            text += ", with the chances " + ", ".join(f"{spelt(x)} {chance:.6g}" for x, chance in self.chances.items())
        return text


@dataclass(frozen=True)
class Witness:
    """A record to which two rulebooks give different outcomes, or for which they state different chances."""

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
    amounts: tuple[str, ...] = ()  # the names that give amounts, whose flips are summed up in print
    size_limited: tuple[str, ...] = ()  # those `unchanged` whose proofs leave out numbers that would overflow

    def proviso(self, name: str) -> str:
        """The words that end the claim that a decision is unchanged, if its proof has a limit."""
        return WITHIN_SIZE if name in self.size_limited else ""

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

    @property
    def moves(self) -> list[dict[str, Any]]:
        """The `counts`, but for those that `amount_changes` sums up."""
        return [way for way in self.counts if not self._is_change_of_amount(way)]

    @property
    def amount_changes(self) -> list[AmountChange]:
        """How often and how far each amount rises and falls."""
        changes: dict[str, list[float]] = {name: [] for name in self.amounts}
        for way in filter(self._is_change_of_amount, self.counts):
            changes[way["decision"]] += [way["new"] - way["old"]] * way["rows"]
        return [change for name, own in changes.items() for change in rises_and_falls(name, own)]

    def __str__(self) -> str:
        proofs = [
            f"{name}: every record gets the same outcome from both{self.proviso(name)}." for name in self.unchanged
        ]
        for name, witness in self.witnesses.items():
            is_chances = is_same(witness.old.value, witness.new.value)
            how = "get other chances" if is_chances else "are decided differently"
            proofs.append(f"{name}: some records {how}.\n  for example {written(witness.record)}")
            proofs.append(f"  old: {witness.old}\n  new: {witness.new}")
        proofs += [f"{name}: not settled, because {why}." for name, why in self.unsettled.items()]
        unedited = "The rules are the same." if self.equivalent else "No rule was edited."
        parts = [list(map(str, self.edits)) or [unedited], proofs]
        if self.flips is not None:
            ways = [self._flip_line(**each) for each in self.moves]
            ways += [f"  {change}" for change in self.amount_changes]
            parts.append([f"Rows that flip: {self.flips['row'].nunique():,} of {self.rows:,}.", *ways])
        return "\n\n".join("\n".join(part) for part in parts if part)

    def _is_change_of_amount(self, way: dict[str, Any]) -> bool:
        return way["decision"] in self.amounts and all(isinstance(way[side], int | float) for side in ("old", "new"))

    def _flip_line(self, decision: str, old: m.Value | None, new: m.Value | None, rows: int) -> str:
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
            "size_limited": self.size_limited,
            "unsettled": self.unsettled,
        }
        if self.flips is None:
            return found
        if self.swaps:
            found["swaps"] = list(map(asdict, self.swaps))
        return found | {"rows": self.rows, "counts": self.counts, "flips": self.flips.to_dict("records")}


def _spelt(value: object) -> str:
    return "no value" if value is None else spelt(value)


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
    amounts = [name for name in decisions if any(each.rulebook.gives_amount(name) for each in snapshots)]
    # A range that is written alike on both sides differs only where its amount does.
    old_lets, new_lets = (each.rulebook.lets for each in snapshots)
    range_ends = [
        name for name in dict.fromkeys(snapshots[0].answered + snapshots[1].answered) if name not in decisions
    ]
    range_ends = [name for name in range_ends if old_lets.get(name) != new_lets.get(name)]
    decisions += range_ends
    rows, flips = None, None
    if frame is not None:
        from rulewright.engine.checking.flips import flipped_rows  # It loads pandas.

        rows, flips = flipped_rows(snapshots, decisions, frame, options)
    deadline = monotonic() + time_limit
    disagreements = {name: Disagreement(snapshots, name) for name in decisions}
    questions = [partial(_witness, each) for each in disagreements.values()]
    answers = dict(zip(decisions, in_turns(questions, deadline)))
    owners = snapshots[0].rulebook.outputs | snapshots[1].rulebook.outputs
    flipped_outputs = set() if flips is None else set(flips["decision"])
    for flipped in flipped_outputs:
        name = flipped if flipped in answers else owners[flipped]
        if answers[name] is None:  # A proof is about values, and a table's cells have first to be read.
            answers[name] = Unsettled("rows of the table flip, as the two read its cells differently")
    return Difference(
        tuple(edits(snapshots[0].rulebook, snapshots[1].rulebook)),
        {name: answer for name, answer in answers.items() if isinstance(answer, Witness)},
        tuple(name for name, answer in answers.items() if answer is None),
        {name: str(answer) for name, answer in answers.items() if isinstance(answer, Unsettled)},
        rows,
        flips,
        amounts=(*amounts, *range_ends),
        size_limited=tuple(x for x, answer in answers.items() if answer is None and disagreements[x].is_size_limited),
    )


def _witness(disagreement: Disagreement, deadline: float) -> Witness | None:
    if (record := disagreement.find(deadline)) is None:
        return None
    name, snapshots = disagreement.decision, disagreement.snapshots
    with_chances = any(name in each.rulebook.decisions and each.rulebook.decisions[name].chances for each in snapshots)
    return Witness(record, *(_verdict(each, name, record, with_chances) for each in snapshots))


def _verdict(snapshot: Snapshot, name: str, record: Record, with_chances: bool) -> Verdict:
    if name not in snapshot.answered:
        return Verdict(problem="these rules have no such decision")
    result = decide(snapshot, record, name)
    return Verdict(
        result[name], result.rules[name], result.problem, result.probabilities(name) if with_chances else None
    )
