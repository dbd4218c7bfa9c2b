from __future__ import annotations

from typing import TYPE_CHECKING

import click

from rulewright.cli.options import reading_options
from rulewright.cli.output import json_option, out, out_json, progress, say
from rulewright.kb.rdf.entailment import ENTAILMENTS, Entailment
from rulewright.records.options import ReadOptions

if TYPE_CHECKING:
    from rulewright.kb.loading.files import Loaded
    from rulewright.kb.store import KnowledgeBase


@click.command("load")
@click.argument("kb")
@click.argument("files", metavar="FILE...", nargs=-1)
@click.option("--relation", metavar="NAME", help="The relation for a table, if not the one named by its file.")
@click.option("--replace", is_flag=True, help="Keep only these files' rules, and only their facts in their relations.")
@click.option("--graph", metavar="IRI", help="For RDF: the named graph to load it into.")
@click.option("--base", metavar="IRI", help="For RDF: what relative IRIs are resolved by, if not the file's own.")
@click.option("--entailment", type=click.Choice(ENTAILMENTS), help="Also add the standard rules over triples.")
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
    options: ReadOptions,
    as_json: bool,
) -> None:
    """Put rules, RDF and tables into a knowledge base.

    Either every file is loaded or none is. Loading a file again replaces what it brought before.
    """
    from rulewright.kb.store import update

    if not files and not entailment:
        raise click.UsageError("Missing argument 'FILE...'.")

    def load(opened: KnowledgeBase) -> list[Loaded]:
        return opened.load_all(
            files,
            relation=relation,
            replace=replace,
            options=options,
            graph=graph,
            base=base,
            entailment=entailment,
            progress=working,
        )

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
