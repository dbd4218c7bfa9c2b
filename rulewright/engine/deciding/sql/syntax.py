"""The pieces of SQL that every dialect spells alike."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from typing import NamedTuple

INDENT = "  "
WIDTH = 100  # Of one piece on one line. What holds it indents it further.
LINE_BREAK = "\0"  # Stands for one in a name until the SQL is `finished`, so that indenting leaves the name alone.
LONGEST_CHAIN = 50  # Engines count each AND and OR as a level of depth, so longer chains are grouped.


class Branch(NamedTuple):
    when: str
    then: str
    comment: str = ""


def case(branches: Iterable[Branch], otherwise: str | None = None, subject: str | None = None) -> str:
    """A CASE, on one line if that is short. A branch whose test is TRUE becomes its ELSE."""
    clauses: list[tuple[str, str]] = []
    last_comment = ""
    for when, then, note in branches:
        if when == "TRUE" and subject is None:
            otherwise, last_comment = then, note
            break
        clauses.append((f"WHEN {when} THEN {then}", note))
    if not clauses:
        return otherwise or "NULL"
    if otherwise:
        clauses.append((f"ELSE {otherwise}", last_comment))
    opening = f"CASE {subject}" if subject else "CASE"
    line = " ".join([opening, *(clause for clause, _ in clauses), "END"])
    if _fits(line) and not any(note for _, note in clauses):
        return line
    lines = [f"{clause}  {comment(note)}" if note else clause for clause, note in clauses]
    return "\n".join([opening, *map(indent, lines), "END"])


def when(test: str, then: str, otherwise: str | None = None) -> str:
    return case([Branch(test, then)], otherwise)


def join(word: str, parts: Sequence[str], bare: bool = False) -> str:
    """The parts with an operator such as AND between them, in brackets unless `bare`."""
    if len(parts) > LONGEST_CHAIN:
        groups = [parts[start : start + LONGEST_CHAIN] for start in range(0, len(parts), LONGEST_CHAIN)]
        return join(word, [join(word, group) for group in groups], bare)
    if not parts:
        return "TRUE" if word == "AND" else "FALSE"
    if len(parts) == 1:
        return parts[0]
    text = f" {word} ".join(parts)
    if not _fits(text):
        text = f"\n{word} ".join(parts).replace("\n", "\n" + INDENT)
    return text if bare else f"({text})"


def call(function: str, *arguments: str) -> str:
    return f"{function}({listed(arguments)})"


def listed(items: Sequence[str]) -> str:
    """The items with commas between them, on indented lines of their own if they do not fit on one."""
    if _fits(line := ", ".join(items)):
        return line
    lines = [items[0]]
    for item in items[1:]:
        if _fits(f"{lines[-1]}, {item}"):
            lines[-1] += f", {item}"
        else:
            lines.append(item)
    return "\n" + indent(",\n".join(lines)) + "\n"


def fails(test: str) -> str:
    """True where the test is false or NULL."""
    return f"({test}) IS NOT TRUE"


def select(columns: Sequence[str], *clauses: str) -> str:
    return "\n".join(["SELECT", indent(",\n".join(columns)), *filter(None, clauses)])


def indent(text: str) -> str:
    return INDENT + text.replace("\n", "\n" + INDENT)


def finished(text: str) -> str:
    return text.replace(LINE_BREAK, "\n")


def comment(text: str) -> str:
    """A comment that users' text cannot end. In Spark a backslash would continue it, and `${` insert a setting."""
    return "-- " + "".join(char if char.isprintable() and char not in "\\$" else "?" for char in text)


def _fits(text: str) -> bool:
    return len(text) <= WIDTH and "\n" not in text
