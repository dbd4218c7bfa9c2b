"""A file into a knowledge base, as rules, RDF or a table, by its ending."""

from __future__ import annotations

from pathlib import Path
from typing import NamedTuple

from rulewright.errors import DataError
from rulewright.grammar.terms import as_iri
from rulewright.interchange.formats import is_foreign
from rulewright.kb.loading.rules import load_rules
from rulewright.kb.loading.sources import Loaded, Replacing
from rulewright.kb.sqlite.connection import is_sqlite
from rulewright.kb.sqlite.contents import Contents
from rulewright.records.options import ReadOptions
from rulewright.spelling import Setting

_RDF_SUFFIXES = (".ttl", ".nt", ".jsonld", ".nq", ".trig", ".n3", ".rdf", ".rdfs", ".owl", ".xml")
_COMPRESSED_SUFFIXES = (".gz", ".bz2", ".xz", ".zip", ".zst")


class LoadSettings(NamedTuple):
    """As the arguments of `KnowledgeBase.load`."""

    relation: str | None
    options: ReadOptions | None
    graph: str | None
    base: str | None


def load(contents: Contents, path: Path, settings: LoadSettings, replacing: Replacing) -> Loaded:
    """Load one file, inside a transaction that the caller has begun."""
    _check_file(path)
    suffix = path.suffix.lower()
    is_rdf, has_rules = suffix in _RDF_SUFFIXES, suffix == ".rules" or is_foreign(path)
    if settings.relation is not None and (has_rules or is_rdf):
        raise DataError(f"{path} names its own relations. Only a table can be given one.")
    if not is_rdf and (settings.graph is not None or settings.base is not None):
        raise DataError(f"{path} is not RDF, so it takes no {Setting('graph')} or {Setting('base')}.")
    if has_rules:
        return load_rules(contents, path, replacing.rules)
    if is_rdf:
        from rulewright.kb.loading.rdf import load_rdf

        _check_iri("graph", settings.graph)
        _check_iri("base", settings.base)
        loaded = load_rdf(contents, path, replacing, settings.graph, settings.base)
    else:
        from rulewright.kb.loading.tables import load_table

        relation = settings.relation
        if relation is None:
            relation = Path(path.stem).stem if suffix in _COMPRESSED_SUFFIXES else path.stem
        loaded = load_table(contents, path, relation, replacing.facts_of(relation), settings.options)
    contents.db.say(f"loaded {path.name!r}")
    return loaded


def _check_file(path: Path) -> None:
    if not (path.is_file() or path.is_dir()):
        raise DataError(f"{path} is not a file." if path.exists() else f"There is no file {path}.")
    if is_sqlite(path):
        raise DataError(f"{path} is a database. To copy a knowledge base into another, export it as RDF and load that.")


def _check_iri(setting: str, text: object) -> None:
    if text is not None and (not isinstance(text, str) or not as_iri(text) or text.startswith("_:")):
        raise DataError(f"{Setting(setting)} is an IRI in full, such as http://example.org/a, and not {text!r}.")
