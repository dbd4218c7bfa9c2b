"""The true outcomes in a table that may have been decided already, and so holds our own answers under their name."""

from __future__ import annotations

from typing import TYPE_CHECKING

from rulewright.errors import DataError
from rulewright.records.notation import fold_name

if TYPE_CHECKING:
    import pandas as pd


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
    return frame.drop(columns=[ours, *earlier, *rules]).rename(columns={truth: ours})
