"""One table, and the forms in which people save it."""

import csv
import io
import json
from datetime import date, timedelta

import pyarrow as pa
import pyarrow.parquet as pq
from openpyxl import Workbook

HEADER = ["code", "amount", "rate", "opened", "region", "owner", "status"]
ROWS = [
    [
        f"{row % 3 + 7:03}",
        None if row == 5 else 1000.25 * (row * 7 % 11) - 2000,
        [2.5, 11.25, 7.0, 19.125][row % 4],
        date(2024, 1, 3) + timedelta(row * 17),
        ["NA", "None", "Côte, Sud", 'the "West"'][row % 4],
        row % 5 < 2,
        "bad" if row * 7 % 11 < 4 else "good",
    ]
    for row in range(40)
]


def text(*, separator=",", end="\n", header=HEADER, above="", below="", quoting=csv.QUOTE_MINIMAL, gap="", **spell):
    """The table as delimited text. Any other keyword names a column, and gives the function that spells its cells."""
    file = io.StringIO()
    rows = [[gap if v is None else spell.get(name, str)(v) for name, v in zip(HEADER, row)] for row in ROWS]
    csv.writer(file, delimiter=separator, quoting=quoting).writerows([header, *rows])
    return above + file.getvalue().replace(csv.excel.lineterminator, end) + below


def german(number):
    return f"{number:,}".translate(str.maketrans(",.", ".,"))


def workbook(*above, cover=False):
    book, file = Workbook(), io.BytesIO()
    if cover:
        book.active.append(["Read me"])
    sheet = book.create_sheet("Loans") if cover else book.active
    for row in [*above, HEADER, *ROWS]:
        sheet.append(row)
    book.save(file)
    return file.getvalue()


def parquet():
    file = io.BytesIO()
    pq.write_table(pa.table(list(map(list, zip(*ROWS))), HEADER), file)
    return file.getvalue()


def with_line(line, at=3):
    lines = text().splitlines(keepends=True)
    return "".join([*lines[:at], line, *lines[at:]])


RECORDS = [json.dumps(dict(zip(HEADER, row)), default=str) for row in ROWS]
FORMS = {
    "semicolons and decimal commas": text(separator=";", amount=german, rate=german),
    "quoted decimal commas": text(amount=german, rate=german),
    "thousands commas": text(amount="{:,}".format),
    "thousands spaces": text(separator=";", amount=lambda v: german(v).replace(".", "\xa0"), rate=german),
    "dollars": text(amount=lambda v: f"${v:,.2f}" if v >= 0 else f"(${-v:,.2f})"),
    "euros in Windows-1252": text(separator=";", amount=lambda v: german(v) + " €", rate=german).encode("cp1252"),
    "percent signs": text(rate="{}%".format),
    "exponents": text(amount="{:.8E}".format),
    "tabs": text(separator="\t"),
    "bars": text(separator="|"),
    "all quoted": text(quoting=csv.QUOTE_ALL),
    "space after the separator": text(quoting=csv.QUOTE_ALL).replace('","', '", "'),
    "spaces around cells": text(gap=" ", **dict.fromkeys(HEADER, " {} ".format)),
    **{name: text().encode(name) for name in ("utf-8-sig", "utf-16", "utf-32", "cp1252")},
    "big-endian UTF-16 with tabs": ("\ufeff" + text(separator="\t", end="\r\n")).encode("utf-16-be"),
    "CRLF": text(end="\r\n"),
    "CR": text(end="\r"),
    "mixed line ends": text().replace("\n", "\r\n", 9),
    "no last line end": text().rstrip(),
    "title": text(above="Loans, by region\n\n"),
    "title with CR": text(above="Loans\r\r", end="\r"),
    "padded title": text(separator=";", above="Loans, 2024;;;;;;\n;;;;;;\n"),
    "export details": text(above='Exported,2024-05-01\nstatus,"two\nlines"\n\n'),
    "group names": text(above="Loan,,,,Person,,Outcome\n"),
    "sep line": text(separator=";", above="sep=;\n"),
    "empty row": with_line("\n"),
    "row of spaces": with_line("   \n"),
    "rows of separators": text(below=",,,,,,\n,,,,,,\n"),
    "trailing separator": text(end=",\n"),
    "trailing separator below the header": text(end=",\n").replace(",\n", "\n", 1),
    "header case and spaces": text(header=[f"{name.upper()} " for name in HEADER]),
    **{f"{gap} among numbers": text(gap=gap) for gap in ("n/a", "?", "#DIV/0!", "NULL")},
    **{
        f"dates as {style}": text(opened=f"{{:{style}}}".format)
        for style in ("%d/%m/%Y", "%m/%d/%y", "%d.%m.%Y", "%Y/%m/%d", "%d-%b-%Y", "%B %d, %Y", "%Y-%m-%d 00:00:00")
    },
    "JSON Lines": "\n".join(RECORDS),
    "JSON array": "[\n" + ",\n".join(RECORDS) + "]",
    "Parquet": parquet(),
    "xlsx": workbook(),
    "xlsx with a title": workbook(["Loans"], []),
    "xlsx with a cover sheet": workbook(cover=True),
}


def save(folder, content, name="table.csv"):
    path = folder / name
    path.write_bytes(content if isinstance(content, bytes) else content.encode())
    return path
