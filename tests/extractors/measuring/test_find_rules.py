import pandas as pd
import pytest

import rulewright as rw

RULES = rw.parse("""
attribute debt: number.
attribute age: number.
decision status {
  deep: if debt > 5 then "bad".
  young: if age < 30 then "bad".
  rest: otherwise "good".
}
""")
# By hand: deep is right for 1 of 2 rows, young for 1 of 1, and rest for 2 of 3.
ROWS = pd.DataFrame(
    {
        "debt": [9, 9, 0, 0, 0, 0],
        "age": [40, 40, 20, 40, 40, 40],
        "status": ["bad", "good", "bad", "good", "good", "bad"],
    }
)


@pytest.mark.parametrize(
    ("filters", "rules"),
    [
        ({}, ["deep", "young", "rest"]),
        ({"about": "age"}, ["young"]),
        ({"outcome": "BAD"}, ["deep", "young"]),
        ({"where": "coverage >= 2"}, ["deep", "rest"]),
        ({"sort": "confidence", "top": 2}, ["young", "rest"]),
    ],
)
def test_rules_are_filtered_and_ranked(filters, rules):
    assert rw.find_rules(RULES, ROWS, **filters)["rule"].tolist() == rules


@pytest.mark.parametrize("filters", [{"about": "dept"}, {"outcome": "poor"}, {"sort": "lifts"}, {"where": "lifts > 1"}])
def test_a_misspelt_filter_is_refused(filters):
    with pytest.raises(rw.Error, match=r"dept|poor|lifts"):
        rw.find_rules(RULES, ROWS, **filters)


def test_a_records_path_is_marked():
    text = rw.Engine(RULES).decide({"debt": 0, "age": 20}).marked_rules()
    assert [line.split(":")[0].strip() for line in text.splitlines() if "<==" in line] == ["young"]
