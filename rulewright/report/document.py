"""The report: one page that holds its own style and pictures, runs no script and asks for nothing."""

from __future__ import annotations

import json
import os
from collections.abc import Iterable
from dataclasses import dataclass, replace
from datetime import UTC, datetime
from functools import cached_property
from importlib.metadata import version
from pathlib import Path
from typing import Any, Unpack

from markupsafe import Markup

from rulewright.engine.deciding.frame.inputs import columns as input_columns
from rulewright.engine.engine import Engine
from rulewright.engine.snapshot import Source
from rulewright.errors import DataError
from rulewright.extractors.cards.trade_off import thinned
from rulewright.extractors.measuring.amount_errors import amount_columns
from rulewright.extractors.measuring.evaluate import expected, is_amount
from rulewright.grammar import model as m
from rulewright.grammar.html.listing import templates
from rulewright.grammar.rulebook import Rulebook
from rulewright.grammar.summary import has_rare_class
from rulewright.grammar.values import rounded
from rulewright.hints import Table
from rulewright.json_data import json_data
from rulewright.records.columns import find_columns
from rulewright.records.inferring.attributes import infer_column
from rulewright.records.options import ReadOptions
from rulewright.records.read import read_table
from rulewright.records.targets import with_given
from rulewright.records.write import PathLike, check_output, whole_file
from rulewright.report.card_review import EvidenceKeywords, is_asked, with_evidence
from rulewright.report.drawing import Picture, check_format
from rulewright.report.pictures import pictures
from rulewright.report.protected import protected_notices
from rulewright.report.review import Review, describe, review

MOST_ROWS = 5000  # of one table on the page


@dataclass(frozen=True, repr=False)
class Report:
    """A review of each decision, with the files that the rules and the table came from, if any."""

    title: str
    rulebook: Rulebook
    reviews: tuple[Review, ...]
    rules_file: Path | None
    table_file: Path | None

    def __repr__(self) -> str:
        return f"<Report {self.title!r}, with pictures {', '.join(self.pictures)}>"

    def _repr_html_(self) -> str:
        return str(Markup('<iframe sandbox width="100%" height="700" srcdoc="{}"></iframe>').format(self.html))

    @cached_property
    def html(self) -> str:
        """The whole page."""
        page = templates("rulewright.report").get_template("report.html.jinja")
        return page.render(
            report=self,
            parts=[(each, pictures(each)) for each in self.reviews],
            clauses=self.rulebook.of(m.Clause),
            release=version("rulewright"),
            today=datetime.now(UTC).date(),
            as_json=lambda value: value if isinstance(value, str) else json.dumps(value, ensure_ascii=False),
            most=MOST_ROWS,
            rows_of=lambda table: json_data(table.to_dict("records")),
            thinned=thinned,
            rounded=rounded,
            has_rare_class=has_rare_class,
        )

    @cached_property
    def pictures(self) -> dict[str, Picture]:
        """Each picture by name. With several decisions, the name starts with the decision's number: "2-tree"."""
        return {
            f"{number}-{name}" if len(self.reviews) > 1 else name: picture
            for number, each in enumerate(self.reviews, 1)
            for name, picture in pictures(each).items()
        }

    @property
    def notices(self) -> list[str]:
        """What a reader should know before trusting the figures."""
        several = len(self.reviews) > 1
        return [f"{each.decision.name}: " * several + text for each in self.reviews for text in each.notices]

    def to_dict(self) -> dict[str, Any]:
        """The main figures of each decision, as plain data."""
        return {"version": self.rulebook.version, "decisions": {r.decision.name: r.to_dict() for r in self.reviews}}

    def save(self, path: PathLike, *, overwrite: bool = False) -> None:
        """Write the page, whole or not at all, and never over an input.

        Args:
            path: The HTML file.
            overwrite: Replace a file even if it may hold edits.
        """
        with whole_file(path, [self.rules_file, self.table_file], overwrite=overwrite) as draft:
            draft.write_text(self.html, encoding="utf-8")

    def save_pictures(self, folder: PathLike, format: str = "svg", *, overwrite: bool = False) -> list[Path]:
        """Write each picture to a file of its name, and give their paths.

        Args:
            folder: Where to write them. It is made if need be.
            format: "svg", "png" or "pdf".
            overwrite: Replace a file even if it may hold edits.
        """
        paths = [Path(folder, f"{name}.{check_format(format)}") for name in self.pictures]
        try:
            Path(folder).mkdir(parents=True, exist_ok=True)
        except OSError as error:
            raise DataError(f"Cannot make the folder {folder}: {error.strerror}.") from None
        for path in paths:
            check_output(path, [self.rules_file, self.table_file])
        for path, picture in zip(paths, self.pictures.values()):
            picture.save(path, overwrite=overwrite)
        return paths


def report(
    source: Source,
    frame: Table | None = None,
    target: str | None = None,
    *,
    decision: str | None = None,
    groups: str | Iterable[str] = (),
    title: str | None = None,
    options: ReadOptions | None = None,
    **asked: Unpack[EvidenceKeywords],
) -> Report:
    """The report on rules, and on how they decide a table, if one is given.

    Args:
        source: A rulebook, a knowledge base, an engine or a path.
        frame: A frame or a file of records, with or without their true outcomes.
        target: Its column of true outcomes. The default is the one learned from, or else the decision's name.
        decision: The only decision to cover. The default is all.
        groups: The columns by which to give outcome rates.
        title: The heading of the page.
        options: How to read the table.
        **asked: `outcome`, `period`, `resamples` and `exclude`, as for `evidence`, and `gain` and `loss`, as for
            `cutoff_table`.
    """
    engine = Engine(source)
    rulebook, groups = engine.rulebook, [groups] if isinstance(groups, str) else list(groups)
    names = [name for name in engine.decisions if name in rulebook.decisions]
    if decision is not None or not names or (target is not None and len(names) > 1):
        names = [rulebook.decision(decision).name]
    for unknown in asked.keys() - EvidenceKeywords.__annotations__.keys():
        raise TypeError(f"report() got an unexpected keyword argument {unknown!r}")
    if frame is not None:
        reviews = _reviews(engine, names, frame, target, groups, options, asked)
    elif is_asked(asked):
        raise DataError("Periods, resamples, profits and bad rates are measured on a table, and none was given.")
    elif groups or target is not None:
        raise DataError("A target or a group is a column of a table, and no table was given.")
    else:
        reviews = [describe(rulebook, name) for name in names]
    reviews = [_with_protected_notices(each, rulebook) for each in reviews]
    files = [
        Path(each).expanduser().absolute() if isinstance(each, str | os.PathLike) else None for each in (source, frame)
    ]
    return Report(title or f"Review of {', '.join(names)}", rulebook, tuple(reviews), *files)


def write_report(
    source: Source,
    frame: Table | None,
    path: PathLike,
    *,
    target: str | None = None,
    decision: str | None = None,
    groups: str | Iterable[str] = (),
    title: str | None = None,
    options: ReadOptions | None = None,
    overwrite: bool = False,
    **asked: Unpack[EvidenceKeywords],
) -> Report:
    """Write one HTML page for a reviewer, with the rules and how they do on a table, and return the report.

    Args:
        source: A rulebook, a knowledge base, an engine or a path.
        frame: A frame or a file of records, or None for a report on the rules alone.
        path: The HTML file to write.
        target: The column of true outcomes. The default is the one learned from, or else the decision's name.
        decision: The only decision to cover. The default is all.
        groups: The columns by which to give outcome rates.
        title: The heading of the page.
        options: How to read the table.
        overwrite: Replace a file even if it may hold edits.
        **asked: `outcome`, `period`, `resamples` and `exclude`, as for `evidence`, and `gain` and `loss`, as for
            `cutoff_table`.
    """
    check_output(path)
    made = report(source, frame, target, decision=decision, groups=groups, title=title, options=options, **asked)
    made.save(path, overwrite=overwrite)
    return made


def _with_protected_notices(reviewed: Review, rulebook: Rulebook) -> Review:
    unmeasured = [name for name in rulebook.protected if reviewed.rows and name not in reviewed.protected]
    notices = protected_notices(rulebook, reviewed.decision.name, unmeasured)
    return replace(reviewed, notices=(*reviewed.notices, *notices))


def _reviews(
    engine: Engine,
    names: list[str],
    table: Any,
    target: str | None,
    groups: list[str],
    options: ReadOptions | None,
    asked: EvidenceKeywords,
) -> list[Review]:
    columns = {
        name: (amount_columns if is_amount(engine.rulebook, name) else expected)(engine.rulebook, name, target)
        for name in names
    }
    expect = dict.fromkeys(each for truth, *inputs in columns.values() for each in (*with_given(truth), *inputs))
    frame = read_table(table, expect=expect, options=options)
    if not len(frame):
        raise DataError("The table has no rows.")
    grouping = [
        infer_column(frame[name], options, [], find_codes=False)
        for name in find_columns(frame.columns, groups).values()
    ]
    found, refusals = [], []
    for name, (_, *inputs) in columns.items():
        try:
            input_columns(frame, [each.name for each in inputs])
        except DataError as error:  # One knowledge base may hold decisions on quite different tables.
            refusals.append(error)
            found.append(describe(engine.rulebook, name, f"The table was not used for this decision. {error}"))
        else:
            reviewed = review(engine, name, frame, target, grouping, options)
            found.append(with_evidence(reviewed, engine, frame, options, asked))
    if len(refusals) == len(names):
        raise refusals[0]
    return found
