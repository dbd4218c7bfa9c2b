"""The true outcomes in a table that may have been decided already, and so holds our own answers under their name."""

from __future__ import annotations

import re
from collections.abc import Iterable
from typing import TYPE_CHECKING

from rulewright.errors import DataError
from rulewright.records.notation import fold_name
from rulewright.records.written import move_notation

if TYPE_CHECKING:
    import pandas as pd

_RESULTS = "rule|confidence|probability|reason|low|high"  # what follows a decision's name in the names of its columns


def with_true_outcomes(frame: pd.DataFrame, target: str) -> pd.DataFrame:
    """The table with true outcomes under `target`, if it has that column, and without our own answers to it.

    `NAME_rule` beside `NAME` shows that deciding wrote them, and it kept any column of that name as `NAME_given`.
    """
    columns = {fold_name(str(column)): column for column in frame.columns}

    def versions(name: str) -> list[str]:
        """The columns NAME, NAME_given, NAME_given_given and so on, for as long as the table has them."""
        found = []
        while fold_name(name) in columns:
            found.append(columns[fold_name(name)])
            name += "_given"
        return found

    outcomes, rules = versions(target), versions(f"{target}_rule")
    if not outcomes or not rules:
        return frame
    # Each time that the table was decided added one of each, so only one more can be the table's own.
    if len(outcomes) <= len(rules):
        raise DataError(
            f'The column "{outcomes[0]}" holds decisions, as "{rules[0]}" beside it shows, and not true outcomes. '
            f'Add those as "{target}_given", or name their column as the target.'
        )
    ours, truth, *earlier = outcomes
    frame = frame.drop(columns=[ours, *earlier, *rules]).rename(columns={truth: ours})
    move_notation(frame, truth, ours)
    return frame


def written_by_deciding(columns: Iterable[object]) -> list[str]:
    """The columns that deciding added to a table, which `NAME_rule` beside `NAME_confidence` shows."""
    names = [str(column) for column in columns]
    found: set[str] = set()
    for position, column in enumerate(names):
        # Deciding again renames the earlier results, as NAME_rule_given.
        match = re.fullmatch(r"(?P<name>.+)_rule(?P<renamed>(?:_given)*)", column)
        if match is None:
            continue
        name, renamed = match["name"], match["renamed"]
        confidence, problem = f"{name}_confidence{renamed}", f"problem{renamed}"
        if confidence not in names:
            continue
        found.update((name, problem))
        if renamed:  # The first NAME_given is the table's own, if it had a NAME.
            found.update(_outcomes_renamed(names, name))
        found.update(each for each in names if re.match(rf"{re.escape(name)}_({_RESULTS})(_|$)", each))
        # Scores have names of their own. They are known by their place, for as long as the order is as we wrote it.
        if names[position + 1 : position + 2] == [confidence] and problem in names[position:]:
            found.update(names[position : names.index(problem, position)])
    return [name for name in names if name in found]


def _outcomes_renamed(names: list[str], decision: str) -> list[str]:
    """The earlier outcomes of a decision. Each deciding added a column of outcomes and one of rules."""
    outcomes, rules = (
        sorted(each for each in names if re.fullmatch(rf"{re.escape(stem)}(_given)+", each))
        for stem in (decision, f"{decision}_rule")
    )
    return outcomes[-len(rules) :]
