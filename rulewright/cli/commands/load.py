from __future__ import annotations

from typing import TYPE_CHECKING

import click

from rulewright.cli.options import reading_options
from rulewright.cli.output import json_option, out, out_json, progress, say
from rulewright.records.options import ReadOptions

if TYPE_CHECKING:
    from rulewright.kb.loading.files import Loaded
    from rulewright.kb.store import KnowledgeBase


@click.command("load")
@click.argument("kb")
@click.argument("files", metavar="FILE...", nargs=-1, required=True)
@click.option("--relation", metavar="NAME", help="The relation for a table, if not the one named by its file.")
@click.option("--replace", is_flag=True, help="Keep only these files' rules, and only their facts in their relations.")
@reading_options
@json_option
def command(
    kb: str, files: tuple[str, ...], relation: str | None, replace: bool, options: ReadOptions, as_json: bool
) -> None:
    """Put rules, RDF and tables into a knowledge base.

    Either every file is loaded or none is. Loading a file again replaces what it brought before.
    """
    from rulewright.kb.store import update

    def load(base: KnowledgeBase) -> list[Loaded]:
        return base.load_all(files, relation=relation, replace=replace, options=options, progress=working)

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
    else:
        out("\n".join(f"{file}: {loaded}" for file, loaded in zip(files, results)))
