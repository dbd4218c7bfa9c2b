"""What `learn` and `extract` share: storing a new rulebook, and saying what it is and how well it does."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

import click

import rulewright as rw
from rulewright.cli.output import out, out_json, out_table, say

if TYPE_CHECKING:
    from rulewright.grammar.rulebook import Rulebook

output_option = click.option(
    "-o", "--output", type=Path, metavar="KB", help="The knowledge base to store the rules in, or a new .rules file."
)
curve_option = click.option("--curve", is_flag=True, help="Print how accuracy grows with the size of the rules.")
protected_option = click.option(
    "--protected", multiple=True, metavar="COLUMN", help="A column that no rule, plan or reason may use."
)
LONGEST_PRINTED = 2000  # terms


def stored_rules(output: Path | None, overwrite: bool) -> Rulebook | None:
    """The rules that the output already holds. This refuses a file that is not ours before any long work starts."""
    from rulewright.records.write import check_output

    if output is None:
        return None
    if not output.exists() or (overwrite and is_rules_file(output)):
        check_output(output)
        return None
    if is_rules_file(output):  # Even unedited, it may be the only copy of rules that were learned.
        raise rw.DataError(f"{output} exists, and may hold edits. Choose another name, or replace it with --overwrite.")
    return rw.read_rulebook(output)


def stored_protected(output: Path | None, columns: Iterable[str]) -> list[str]:
    """The columns that the output protects, if it is a knowledge base."""
    from rulewright.records.cells import find_columns

    if output is None or not output.exists() or is_rules_file(output):
        return []
    return list(find_columns(columns, rw.read_rulebook(output).protected, required=False).values())


def is_rules_file(output: Path) -> bool:
    return output.suffix.lower() == ".rules"


class Stored(NamedTuple):
    rulebook: Rulebook
    notes: Sequence[str]


def store(rulebook: Rulebook, output: Path, overwrite: bool) -> Stored:
    """Write the rules to a .rules file, or add them to a knowledge base."""
    from rulewright.kb.store import update
    from rulewright.records.write import whole_file

    if not is_rules_file(output):
        added = update(output, lambda kb: kb.add(rulebook))
        return Stored(added.rulebook, added.notes)
    with whole_file(output, overwrite=overwrite) as draft:
        draft.write_text(str(rulebook), encoding="utf-8")
    return Stored(rulebook, ())


def deliver(rulebook: Rulebook, output: Path | None, as_json: bool, curve: bool = False, *, overwrite: bool) -> None:
    """Store the rulebook if there is an output, and print it with its scores."""
    notes: list[str] = [note for origin in rulebook.origins for note in origin.notes]
    if output:
        added = store(rulebook, output, overwrite)
        rulebook, notes = added.rulebook, [*notes, *added.notes]
    for note in notes:
        say(note)
    origin = rulebook.origin
    scores = origin.scores if origin else rw.Scores()
    if as_json:
        summary = {"rules": str(rulebook), "terms": rulebook.terms, "version": rulebook.version}
        out_json({**summary, **scores, "notes": notes, "origin": origin and origin.to_dict()})
    else:
        if output and rulebook.terms > LONGEST_PRINTED:
            say(f"The rules are long. To read them: rulewright show {output}")
        else:
            out(rulebook.rules_first())
        out(f"\n{scores.summary(rulebook.terms)}")
        if curve:
            out_curve(rulebook)
    if output:
        say(f"Stored in {output}.")


def out_curve(rulebook: Rulebook) -> None:
    curves = [origin for origin in rulebook.origins if origin.curve]
    for origin in curves:
        out(f"\n# Accuracy against size for {origin.decision!r}:")
        out_table(list(origin.curve[0]), [list(point.values()) for point in origin.curve], digits=3, lead="# ")
    if not curves:
        say('There is no curve: only the method "auto" draws one.')
