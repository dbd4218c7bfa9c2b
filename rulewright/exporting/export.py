"""Rules written out, in the format that is asked for or that a file's name stands for."""

from __future__ import annotations

import logging
import os
from collections.abc import Iterable

from rulewright.errors import DataError
from rulewright.exporting.formats import ENDINGS as ENDINGS
from rulewright.exporting.formats import RDF_ENDINGS, export_format
from rulewright.grammar.model import Atom
from rulewright.grammar.rulebook import Rulebook
from rulewright.grammar.walk import walk
from rulewright.kb.home import Home
from rulewright.kb.store import KnowledgeBase, open_kb, read_rulebook
from rulewright.records.cells import listed
from rulewright.records.write import PathLike, check_output, whole_file
from rulewright.spelling import Setting


def export(
    source: Rulebook | KnowledgeBase | PathLike,
    output: PathLike | None = None,
    *,
    format: str | None = None,
    decision: str | None = None,
    dialect: str | None = None,
    table: str | None = None,
    columns: Iterable[str] | None = None,
    derived: bool = False,
    overwrite: bool = False,
) -> str:
    """The rules as text, SQL, PMML, DMN or decision tables, or the rules and every stored fact as RDF.

    A workbook needs an output, and what is returned for it is its tables as CSV.

    Args:
        source: A rulebook, a knowledge base, or the path of either.
        output: A file to write the text to as well, whole or not at all. It is never the source.
        format: "rules", "sql", "pmml", "dmn", "xlsx", "csv", or for RDF "turtle", "ntriples", "jsonld", "trig",
            "nquads" or "rdfxml". By default the output's ending picks it, or it is "rules".
        decision: For SQL and PMML, the decision, if there are several. For DMN, the only one to write.
        dialect: For SQL, the database that it is for. The default is "duckdb".
        table: For SQL, the table or view to write a whole SELECT for. Without it, the SQL is one expression.
        columns: For SQL, that table's columns, for the SELECT to list by name.
        derived: For RDF, also write the triples that rules derive.
        overwrite: Replace the output even if it may hold edits.
    """
    if not isinstance(source, Rulebook | KnowledgeBase | str | os.PathLike):
        raise DataError(f"export takes a rulebook, a knowledge base or a path, not a {type(source).__name__}.")
    inputs = [] if isinstance(source, Rulebook) else [source.path if isinstance(source, KnowledgeBase) else source]
    if output is not None:
        check_output(output, inputs)
    format = export_format(output, format)
    if derived and format not in RDF_ENDINGS.values():
        raise DataError(f"{Setting('derived', True)} goes with a format of RDF, such as {Setting('format', 'turtle')}.")
    content = None  # The bytes of the file, where they are not those of the text.
    if format == "sql":
        from rulewright.engine.engine import Engine

        text = Engine(source).to_sql(decision, dialect=dialect or "duckdb", table=table, columns=columns) + "\n"
    elif dialect or table or columns is not None:
        settings = f"{Setting('dialect')}, {Setting('table')} and {Setting('columns')}"
        raise DataError(f"{settings} go with {Setting('format', 'sql')}.")
    elif format == "pmml":
        from rulewright.engine.snapshot import Snapshot
        from rulewright.exporting.pmml.document import to_pmml

        text = to_pmml(Snapshot.of(source), decision)
    elif format == "dmn":
        from rulewright.engine.snapshot import Snapshot
        from rulewright.exporting.dmn.writing import to_dmn

        text = to_dmn(Snapshot.of(source), decision)
    elif decision:
        raise DataError(f"{Setting('decision')} goes with SQL, PMML or DMN, and {format} holds every decision.")
    elif format in ("xlsx", "csv"):
        if format == "xlsx" and output is None:
            raise DataError(f"A workbook needs a file. Give {Setting('output')}.")
        text, content = _spreadsheet(source, format)
    else:
        text = _document(source, format, derived)
    if output is not None:
        with whole_file(output, inputs, overwrite=overwrite) as draft:
            draft.write_bytes(content or text.encode())
    return text


def _spreadsheet(source: Rulebook | KnowledgeBase | PathLike, format: str) -> tuple[str, bytes]:
    """The tables as CSV, and the bytes of the file."""
    from rulewright.exporting.sheets.tables import tables_of
    from rulewright.exporting.sheets.writing import to_csv, to_xlsx

    tables = tables_of(_rules_alone(source))
    text = to_csv(tables)
    # Excel takes a CSV file for UTF-8 only if it starts with a byte order mark.
    return text, to_xlsx(tables) if format == "xlsx" else text.encode("utf-8-sig")


def _rules_alone(source: Rulebook | KnowledgeBase | PathLike) -> Rulebook:
    """The rules, with a warning if they may decide otherwise once they are parted from the stored facts."""
    if isinstance(source, KnowledgeBase):
        source = source.rulebook
    rules = source if isinstance(source, Rulebook) else read_rulebook(source)
    if isinstance(rules.home, Home) and rules.home.had_facts:
        tested = sorted({node.relation for node in walk(*rules.derived.values()) if isinstance(node, Atom)})
        if tested:
            logging.getLogger(__name__).warning(
                "The rules test %s, and this export holds no inserted or loaded facts, so alone it may decide "
                "otherwise. Load it back into the knowledge base, or export RDF, which holds them.",
                listed(tested),
            )
    return rules


def _document(source: Rulebook | KnowledgeBase | PathLike, format: str, derived: bool) -> str:
    if format == "rules":
        return str(_rules_alone(source))
    if isinstance(source, KnowledgeBase):
        return _with_derived(source, format) if derived else source.export(format)
    with KnowledgeBase() if isinstance(source, Rulebook) else open_kb(source) as kb:
        if isinstance(source, Rulebook):
            kb.add(source)
        return _document(kb, format, derived)


def _with_derived(kb: KnowledgeBase, format: str) -> str:
    from rulewright.engine.chaining.sparql import watch
    from rulewright.kb.rdf.writing import write_derived

    return write_derived(kb, format, watch)
