"""`rulewright load`."""

from __future__ import annotations

from typing import TYPE_CHECKING

import click

from rulewright.cli.help import Command
from rulewright.cli.options import reading_options
from rulewright.cli.output import json_option, out, out_json, progress, say
from rulewright.kb.rdf.entailment import ENTAILMENTS, Entailment
from rulewright.records.options import ReadOptions

if TYPE_CHECKING:
    from rulewright.kb.loading.sources import Loaded
    from rulewright.kb.store import KnowledgeBase


@click.command("load", cls=Command)
@click.argument("kb")
@click.argument("files", metavar="FILE...", nargs=-1)
@click.option("--relation", metavar="NAME", help="The name for a table's facts. By default it is the file's.")
@click.option(
    "--replace",
    is_flag=True,
    help="Remove all other rules, and all other facts of the relations that these files fill.",
)
@click.option("--graph", metavar="IRI", help="For RDF: the named graph to load it into.")
@click.option("--base", metavar="IRI", help="For RDF: the base of relative IRIs, if not the file's own.")
@click.option(
    "--entailment", type=click.Choice(ENTAILMENTS), help="For RDF: also add these standard rules of inference."
)
@click.option("--outputs", metavar="A,B,...", help="Read the file as a decision table with these output columns.")
@click.option("--ignore", metavar="A,B,...", help="For a decision table: columns that are neither inputs nor outputs.")
@reading_options
@json_option
def command(
    kb: str,
    files: tuple[str, ...],
    relation: str | None,
    replace: bool,
    graph: str | None,
    base: str | None,
    entailment: Entailment | None,
    outputs: str | None,
    ignore: str | None,
    options: ReadOptions,
    as_json: bool,
) -> None:
    """Put rules, DMN, PMML, spreadsheets, RDF or tables into a knowledge base.

    KB is created if it does not exist. A table's rows become facts, unless it is a decision table.
    Either every file is loaded or none is. Loading a file again replaces what it brought before.
    """
    from rulewright.kb.store import update

    if not files and not entailment:
        raise click.UsageError("Missing argument 'FILE...'.")

    if ignore and not outputs:
        raise click.UsageError("--ignore goes with --outputs.")
    if outputs and (len(files) != 1 or relation or replace or graph or base or entailment or options != ReadOptions()):
        raise click.UsageError("--outputs takes one file, and of the other options only --ignore and --json.")

    def load(opened: KnowledgeBase) -> list[Loaded]:
        if outputs:
            return [_load_decision_table(opened, files[0], outputs, ignore or "")]
        loaded = opened.load_all(
            files,
            relation=relation,
            replace=replace,
            options=options,
            graph=graph,
            base=base,
            entailment=entailment,
            progress=working,
        )
        if not relation and not opened.rulebook.statements:
            _mention_decision_tables(files, loaded)
        return loaded

    with progress("Loading") as working:
        results = update(kb, load)
    for note in (note for loaded in results for note in loaded.notes):
        say(note)
    if as_json:
        out_json(
            [
                {"file": file, "statements": len(each.rulebook.statements), "facts": each.facts, "notes": each.notes}
                for file, each in zip(files, results)
            ]
        )
    elif files:
        out("\n".join(f"{file}: {loaded}" for file, loaded in zip(files, results)))
    if entailment:
        say(f"Added the rules of {entailment}.")


def _mention_decision_tables(files: tuple[str, ...], loaded: list[Loaded]) -> None:
    """A decision table of bare values looks just like facts. While no rules read these facts, either may be meant."""
    for file, each in zip(files, loaded):
        if file.lower().endswith((".csv", ".xlsx")) and not each.looks_like_rules:  # Such a table has its note.
            each.notes.append(f"{file} was loaded as facts. If its rows are rules, name the outcomes with --outputs.")
            return


def _load_decision_table(kb: KnowledgeBase, file: str, outputs: str, ignore: str) -> Loaded:
    """Add a team's own table, with notes of the types that were inferred and of what was not read."""
    from rulewright import read_decision_table
    from rulewright.kb.loading.sources import Loaded

    def names(listed: str) -> list[str]:
        return [name.strip() for name in listed.split(",") if name.strip()]

    rules = read_decision_table(file, names(outputs), ignore=names(ignore))
    kb.add(rules)
    types = ", ".join(f"{each.name}: {each.type}" for each in rules.attributes.values())
    left_out = rules.statements[-1].comments
    return Loaded(rules, notes=[f"Read the inputs as {types}.", *map(str.strip, left_out.above if left_out else ())])
