"""What `check` reports."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Any, Literal, overload

from rulewright.engine.solver.witness import Record, written

Kind = Literal["dead", "failed", "unsettled", "stale", "gap", "hole", "overlap", "proved"]

# The singular and plural of each kind, gravest first.
_COUNTED = {
    "dead": ("dead rule", "dead rules"),
    "failed": ("failed assertion", "failed assertions"),
    "unsettled": ("question not settled", "questions not settled"),
    "stale": ("decision with stale chances", "decisions with stale chances"),
    "gap": ("gap", "gaps"),
    "hole": ("hole", "holes"),
    "overlap": ("overlap", "overlaps"),
    "proved": ("assertion proved", "assertions proved"),
}


@dataclass(frozen=True)
class Finding:
    """One thing found. `rules` names the rules or the assertion that it is about, the one on its line first.

    `witness` is a record that shows it. Against "never hurts", `changed` is that record after the change.
    For rules read from a spreadsheet, `cell` stands in place of `line`.
    """

    kind: Kind
    message: str
    line: int | None = None
    decision: str | None = None
    rules: tuple[str, ...] = ()
    witness: Record | None = None
    changed: Record | None = None
    cell: str | None = None

    def __str__(self) -> str:
        text = f"{self.kind}: {self.message}"
        if self.cell or self.line:
            text = f"{self.cell or f'line {self.line}'}: {text}"
        return f"{text}\n  for example {written(self.witness)}" if self.witness else text


@dataclass(frozen=True)
class Findings(Sequence[Finding]):
    """What `check` found, the gravest kind first, and then in the order of the rules."""

    findings: tuple[Finding, ...]

    @staticmethod
    def in_order(findings: Iterable[Finding]) -> Findings:
        """These `findings`, sorted by kind and then by line."""
        kinds = list(_COUNTED)
        return Findings(tuple(sorted(findings, key=lambda finding: (kinds.index(finding.kind), finding.line or 0))))

    @overload
    def __getitem__(self, index: int) -> Finding: ...
    @overload
    def __getitem__(self, index: slice) -> tuple[Finding, ...]: ...
    def __getitem__(self, index: int | slice) -> Finding | tuple[Finding, ...]:
        return self.findings[index]

    def __len__(self) -> int:
        return len(self.findings)

    def of(self, kind: Kind) -> list[Finding]:
        """The findings of one `kind`, such as "dead"."""
        return [finding for finding in self if finding.kind == kind]

    @property
    def passed(self) -> bool:
        """Whether no rule was found dead, and every example and assertion was proved."""
        # An open question that names no decision is about an example or an assertion.
        unproved = [finding for finding in self.of("unsettled") if not finding.decision]
        return not (self.of("dead") or self.of("failed") or unproved)

    @property
    def summary(self) -> str:
        counts = Counter(finding.kind for finding in self)
        found = ", ".join(f"{count:,} {_COUNTED[kind][count > 1]}" for kind, count in counts.items())
        return f"{'Passed' if self.passed else 'Failed'}: {found or 'no dead rule, gap or overlap'}."

    def __str__(self) -> str:
        return "\n".join([*map(str, self), self.summary])

    def to_dict(self) -> dict[str, Any]:
        return {"passed": self.passed, "findings": [vars(finding) for finding in self]}
