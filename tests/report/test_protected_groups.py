"""The report's figures on protected attributes."""

import numpy as np
import pandas as pd
import pytest
from scipy.stats.contingency import association

import rulewright as rw
from rulewright.report import report

RULES = rw.parse("""
attribute sex: text protected.
attribute job: {"a", "b"}.
attribute debt: number.
decision loan { if job = "a" or debt > 80 then "no". otherwise "yes". }
""")


@pytest.fixture
def table():
    rng = np.random.default_rng(0)
    sex = rng.choice(["f", "<m>"], 2000)
    job = np.where(rng.random(2000) < np.where(sex == "f", 0.7, 0.2), "a", "b")
    return pd.DataFrame({"sex": sex, "job": job, "debt": rng.random(2000) * 100, "y": rng.choice(["yes", "no"], 2000)})


def test_the_figures_are_those_of_a_count_by_hand(table):
    made = report(RULES, table, "y")
    found = made.reviews[0].protected["sex"]
    approved = (table.job == "b") & (table.debt <= 80)
    rates = approved.groupby(table.sex).mean()
    for group in found.groups:
        own = table.sex == group.name
        assert group.ratios["yes"] == pytest.approx(rates[group.name] / rates.max())
        assert group.error.value == pytest.approx((approved != (table.y == "yes"))[own].mean())
        assert group.missed["no"].value == pytest.approx(approved[own & (table.y == "no")].mean())
    job, debt = found.proxies
    assert job.strength == pytest.approx(association(pd.crosstab(table.sex, table.job).to_numpy()), abs=0.005)
    assert (debt.attribute, debt.strength < 0.06) == ("debt", True)
    assert "selection ratio" in made.html
    assert "<m>" not in made.html


def test_ratios_need_no_true_outcomes(table):
    made = report(RULES, table.drop(columns="y"))
    assert [(group.error, len(group.ratios)) for group in made.reviews[0].protected["sex"].groups] == [(None, 2)] * 2
    assert "Wrong in all" not in made.html


def test_a_missing_column_and_rules_that_read_one_are_pointed_out(table):
    notices = report(RULES.declare("job", protected=True), table.drop(columns="sex"), "y").notices
    assert any('read "job", which is protected' in each for each in notices)
    assert any('"sex" is protected, but has no figures' in each for each in notices)
