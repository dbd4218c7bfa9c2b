from rulewright.records.files.header import column_names
from rulewright.records.names import kept_names


def test_a_given_column_steps_aside_in_any_letter_case():
    assert kept_names(["Risk", "risk_GIVEN", "age", "risk "], ["risk"]) == [
        "Risk_given_given",
        "risk_GIVEN",
        "age",
        "risk_given_given_given",
    ]


def test_a_repeated_or_blank_name_takes_no_other_columns_name():
    assert column_names(["a", "a", "a_2", "", "column_4", "a"]) == ["a", "a_3", "a_2", "column_4_2", "column_4", "a_4"]
