"""The formats that rules can be written in, and the endings of their files."""

from __future__ import annotations

from pathlib import Path

from rulewright.errors import DataError
from rulewright.hints import FilePath
from rulewright.spelling import Setting

RDF_ENDINGS = {
    ".ttl": "turtle",
    ".nt": "ntriples",
    ".jsonld": "jsonld",
    ".trig": "trig",
    ".nq": "nquads",
    ".rdf": "rdfxml",
}
ENDINGS = {
    ".rules": "rules",
    **RDF_ENDINGS,
    ".sql": "sql",
    ".pmml": "pmml",
    ".dmn": "dmn",
    ".xlsx": "xlsx",
    ".csv": "csv",
}
FORMATS = tuple(ENDINGS.values())


def export_format(output: FilePath | None, format: str | None = None) -> str:
    """The format that was asked for, or else the one that the output's ending stands for."""
    if format is not None:
        if format not in FORMATS:
            raise DataError(f'Cannot export as "{format}". The formats are {", ".join(FORMATS)}.')
        return format
    ending = Path(output or "").suffix.lower()
    if ending not in ("", ".txt", *ENDINGS):
        endings = ", ".join(ENDINGS)
        raise DataError(f"The name {output} tells no format. End it in {endings}, or give {Setting('format')}.")
    return ENDINGS.get(ending, "rules")
