"""Folds that are grouped by a column or split by date."""

import numpy as np
import pandas as pd
import pytest
from click.testing import CliRunner

import rulewright as rw
from rulewright.cli.commands.learn import command as learn_command
from rulewright.extractors.training.keyed_folds import KeyedFolds
from rulewright.extractors.training.labelled import dataset


@pytest.fixture
def visits():
    """Five rows for each of 60 customers, whose class is random, and can be looked up by their height."""
    rng = np.random.default_rng(0)
    who = rng.permutation(np.repeat(np.arange(60), 5))
    days = pd.Timestamp("2024-01-01") + pd.to_timedelta(rng.integers(0, 50, 300), "D")
    columns = {"customer_id": who, "height": rng.permutation(60)[who], "noise": rng.random(300), "day": days}
    return pd.DataFrame(columns).assign(y=rng.choice(["a", "b"], 60)[who])


def parts(frame, count=True, group_by=None, split_by=None):
    data = dataset(frame.assign(weight=np.arange(len(frame)) + 1), "y", weights="weight")[0]
    folds = KeyedFolds(data, frame, count, 0, group_by=group_by, split_by=split_by, options=None)
    return [[frame.iloc[part.weights.astype(int) - 1] for part in pair] for pair in folds]


def test_each_row_is_scored_once_by_a_fit_without_its_customer(visits):
    found = parts(visits, 4, group_by="customer_id")
    assert sorted(row for _, test in found for row in test.index) == list(range(300))
    assert all(set(train.customer_id).isdisjoint(test.customer_id) for train, test in found)


@pytest.mark.parametrize(("count", "runs", "scored"), [(True, 1, 60), (3, 3, 225)])
def test_each_fit_sees_only_earlier_days(visits, count, runs, scored):
    found = parts(visits, count, split_by="day")
    assert len(found) == runs
    assert all(train.day.max() < test.day.min() for train, test in found)
    assert sum(len(test) for _, test in found) == pytest.approx(scored, abs=6)


def test_both_score_only_later_rows_of_new_customers(visits):
    visits = visits.assign(customer_id=np.arange(300) // 2)
    ((train, test),) = parts(visits, group_by="customer_id", split_by="day")
    assert train.day.max() < test.day.min()
    assert set(train.customer_id).isdisjoint(test.customer_id)


def test_grouping_takes_away_the_flattery_that_the_note_points_out(visits):
    visits.loc[:9, "y"] = None
    plain = rw.learn(visits, "y", method="cart", validate=3, exclude=["day", "customer_id"]).origin
    grouped = rw.learn(visits, "y", method="cart", validate=3, exclude=["day"], group_by="customer_id").origin
    assert plain.scores.accuracy > grouped.scores.accuracy + 0.15
    assert ["repeats" in [note.kind for note in each.notes] for each in (plain, grouped)] == [True, False]


def test_dates_that_cannot_order_the_rows_are_refused(visits):
    with pytest.raises(rw.DataError, match="must hold dates or numbers"):
        rw.learn(visits.assign(day=["x", "y"] * 150), "y", split_by="day")
    with pytest.raises(rw.DataError, match="1 have none"):
        rw.learn(visits.assign(day=visits.day.where(visits.index > 0)), "y", split_by="day")


def test_the_command_splits_by_date(visits, tmp_path):
    visits.to_csv(table := tmp_path / "visits.csv", index=False)
    arguments = [str(table), "--target", "y", "--method", "c45", "--split-by", "day"]
    printed = CliRunner().invoke(learn_command, arguments, catch_exceptions=False).stdout
    assert "the latest rows by day" in printed
    assert "day" not in rw.parse(printed).attributes
