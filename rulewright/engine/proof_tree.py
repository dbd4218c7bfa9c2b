"""A proof, as a tree, as text and as JSON."""

from __future__ import annotations

import json
from collections import Counter
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from typing import Any, Literal

from rulewright.json_data import json_data

DEEPEST = 30  # levels that are shown nested, before a branch goes on as a lemma


@dataclass(frozen=True, eq=False, repr=False)
class Proof:
    """A claim, whether it holds, and the `parts` that show it. It is true in a test when the claim holds."""

    claim: str
    holds: bool
    kind: Literal["stored", "derived", "rule", "test", "aggregate", "decision", "score"]
    parts: tuple[Proof, ...] = ()
    rule: str | None = None  # a relation's rule as it is written, or the name of a decision's
    note: str = ""
    values: Mapping[str, Any] = field(default_factory=dict)  # of the variables or the attributes that it reads

    def __bool__(self) -> bool:
        return self.holds

    def __str__(self) -> str:
        def lines(node: dict[str, Any], indent: str) -> Iterator[str]:
            notes = [f"see ({node['see']})"] if "see" in node else [node["rule"] and f"by {node['rule']}", node["note"]]
            note = "; ".join(filter(None, notes)) or "stored" * (node["kind"] == "stored")
            yield f"{indent}{'yes' if node['holds'] else 'no':5}{node['claim']}{note and f'  [{note}]'}"
            for part in node.get("parts", ()):
                yield from lines(part, indent + "  ")

        tree = self.to_dict()
        lemmas = (f"\n({number})\n" + "\n".join(lines(each, "")) for number, each in enumerate(tree["lemmas"], 1))
        return "\n".join([*lines(tree, ""), *lemmas])

    __repr__ = __str__

    def walk(self) -> Iterator[Proof]:
        """This proof and each one within it, once."""
        stack, seen = [self], set()
        while stack:
            if (node := stack.pop()) not in seen:
                seen.add(node)
                yield node
                stack += reversed(node.parts)

    def to_dict(self) -> dict[str, Any]:
        """Plain JSON data. A part that is used twice, or lies very deep, says to `see` a lemma, counted from 1."""
        uses = Counter(part for node in self.walk() for part in node.parts)
        lemmas: list[Proof] = []
        numbers: dict[Proof, int] = {}

        def plain(node: Proof, depth: int) -> dict[str, Any]:
            found: dict[str, Any] = {"claim": node.claim, "holds": node.holds, "kind": node.kind}
            if depth and node.parts and (uses[node] > 1 or depth >= DEEPEST):
                if node not in numbers:
                    lemmas.append(node)
                    numbers[node] = len(lemmas)
                return found | {"see": numbers[node]}
            values = json_data(node.values)
            parts = [plain(part, depth + 1) for part in node.parts]
            return found | {"rule": node.rule, "note": node.note, "values": values, "parts": parts}

        return plain(self, 0) | {"lemmas": [plain(lemma, 0) for lemma in lemmas]}

    def to_json(self, **options: Any) -> str:
        """`to_dict` as JSON text. The `options` are those of `json.dumps`."""
        return json.dumps(self.to_dict(), **options)
