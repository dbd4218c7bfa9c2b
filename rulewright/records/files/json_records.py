"""A JSON file as a table: an object a line, or one array of objects."""

from __future__ import annotations

import json
from dataclasses import replace
from pathlib import Path
from typing import Any

from rulewright.errors import DataError, LimitError
from rulewright.records.files.dialect import encoding_notes, find_encoding, open_text
from rulewright.records.files.source import Source, in_memory
from rulewright.records.options import ReadOptions
from rulewright.records.structured import DEEPEST, check_depth

# Each key is a column, so records that each have keys of their own would take quadratic room.
_MOST_GAPS = 10_000_000
_MOST_GAPS_PER_VALUE = 100


def json_source(path: Path, label: str, options: ReadOptions) -> Source:
    """The file's records, with a column for each key that any of them has."""
    encoding = options.encoding or find_encoding(path)
    with open_text(path, encoding) as file:
        records = _records(file.read())
    header = list(dict.fromkeys(key for record in records for key in record))
    if not header:
        raise DataError("it is empty.")
    values = sum(map(len, records))
    if len(header) * len(records) - values > max(_MOST_GAPS, _MOST_GAPS_PER_VALUE * values):
        raise LimitError(
            f"its {len(records):,} records have {len(header):,} different keys, so it would be nearly all gaps. "
            "Put the keys that vary inside one nested record."
        )
    columns = [[record.get(key) for record in records] for key in header]
    kinds = [set(map(type, cells)) - {type(None)} for cells in columns]
    for key, cells, own in zip(header, columns, kinds):
        for cell in cells if own & {list, dict} else ():
            check_depth(cell, key)
    source = in_memory(label, header, columns, encoding_notes(encoding, options), sheetlike=False)
    return replace(source, json_columns=[name for name, own in zip(source.names, kinds) if own <= {list, dict}])


def _records(text: str) -> list[dict[str, Any]]:
    is_one_array = text.lstrip().startswith("[")
    documents = [text] if is_one_array else text.replace("\r\n", "\n").replace("\r", "\n").split("\n")
    records: list[Any] = []
    for lines_above, document in enumerate(documents):
        try:
            found = json.loads(document) if document.strip() else []
        except json.JSONDecodeError as error:
            raise DataError(f"line {lines_above + error.lineno} is not JSON ({error.msg}).") from None
        except ValueError:
            raise LimitError(f"the JSON from line {lines_above + 1} has a number of thousands of digits.") from None
        except RecursionError:
            raise LimitError(f"the JSON from line {lines_above + 1} is nested more than {DEEPEST} deep.") from None
        records += found if isinstance(found, list) else [found]
    for number, record in enumerate(records, 1):
        if not isinstance(record, dict):
            raise DataError(f"record {number} is not a JSON object.")
    return records
