import pandas as pd
import pytest

import rulewright as rw

OLD = """
attribute x: integer.
attribute c: {"a", "b"}.
decision d {
  low: if x < 3 then "no".
  high: if x > 8 then "yes".
  if c = "a" then "yes".
  gone: if x = 100 then "no".
  otherwise "no".
}
"""


def diff(*swaps, frame=None):
    new = OLD
    for old_text, new_text in swaps:
        new = new.replace(old_text, new_text)
    return rw.diff(rw.parse(OLD), rw.parse(new), frame)


def test_edits_that_change_no_outcome():
    low, high = '  low: if x < 3 then "no".\n', '  high: if x > 8 then "yes".\n'
    found = diff((low + high, high + low), ('c = "a"', 'c != "b"'), ("gone: if x = 100", "new: if x = 5"))
    assert sorted((edit.kind, edit.name or "") for edit in found.edits) == [
        ("added", "new"),
        ("changed", ""),
        ("moved", "high"),
        ("removed", "gone"),
    ]
    assert (found.equivalent, found.unchanged, found.witnesses) == (True, ("d",), {})


def test_who_flips_and_which_way():
    frame = pd.DataFrame({"x": [3, 8, 8, 0, None], "c": list("abbaa")}, index=list("vwxyz"))
    found = diff(("x < 3", "x < 4"), ("x > 8", "x > 7"), frame=frame)
    assert found.equivalent is False and found.witnesses["d"].record["x"] in (3, 8)
    assert found.flips[["row", "old", "new", "new_rule"]].to_dict("split")["data"] == [
        [1, "yes", "no", "low"],
        [2, "no", "yes", "high"],
        [3, "no", "yes", "high"],
    ]
    assert list(found.flips.index) == list("vwx")
    assert found.counts[0] == {"decision": "d", "old": "no", "new": "yes", "rows": 2}
    assert "Rows that flip: 3 of 5." in str(found)


@pytest.mark.parametrize(
    "swap",
    [("integer", "integer from 0"), ("integer", "number"), ('"b"}', '"b", other}'), ("integer", "integer optional")],
)
def test_a_record_that_only_one_side_accepts_is_a_difference(swap):
    witness = diff(swap).witnesses["d"]
    assert bool(witness.old.problem) != bool(witness.new.problem)


def test_an_attribute_that_changed_its_type():
    found = diff(('{"a", "b"}', "boolean"), ('c = "a"', "c = true"))
    assert found.witnesses["d"].new.problem


def test_a_decision_on_one_side_only():
    found = diff(("decision d", "decision e"))
    assert (found.witnesses["d"].new.value, found.witnesses["e"].old.value) == (None, None)


def test_one_edit_in_a_long_list_is_settled():
    declared = "".join(f"attribute x{i}: integer.\n" for i in range(30))
    rules = [f"if x{i % 30} > {i} and x{i * 7 % 29} < {-i} then {i % 3}." for i in range(1, 300)]
    old, new = (rw.parse(f"{declared}decision d {{ {' '.join(each)} }}") for each in (rules, [*rules, rules[5]]))
    assert rw.diff(old, new).equivalent


def test_a_missing_code_on_one_side_is_a_difference():
    assert diff(("integer", "integer missing (-999)")).witnesses["d"].record["x"] == -999


def test_rows_that_are_read_differently_are_never_called_the_same():
    text = "attribute day: date dates dmy. decision d { if day < 2024-02-01 then 1. otherwise 0. }"
    old, new = rw.parse(text), rw.parse(text.replace("dmy", "mdy"))
    assert rw.diff(old, new).equivalent is None
    found = rw.diff(old, new, pd.DataFrame({"day": ["03/01/2024"]}))
    assert found.equivalent is False and len(found.flips) == 1 and "the same" not in str(found)


def test_a_value_that_only_one_side_lists_is_matched_in_another_letter_case():
    text = 'attribute c: text. decision d { if c = "a" then 1. otherwise 0. }'
    assert rw.diff(rw.parse(text), rw.parse(text.replace("text", '{"a", other}'))).witnesses["d"].record == {"c": "A"}


def test_a_decision_named_problem_has_its_flips():
    old = OLD.replace("decision d", "decision problem")
    found = rw.diff(rw.parse(old), rw.parse(old.replace("x < 3", "x < 4")), pd.DataFrame({"x": [3], "c": ["a"]}))
    assert found.counts == [{"decision": "problem", "old": "yes", "new": "no", "rows": 1}]


def test_flips_of_an_amount_are_summed_up():
    with_range = "attribute x: number. let pay_low = pay - 1. let pay_high = pay + 1."
    old, new = (rw.parse(f"{with_range} decision pay first {{ otherwise {k} * x. }}") for k in (2, 3))
    text = str(rw.diff(old, new, pd.DataFrame({"x": [1, 1, 4, -5]})))
    assert "pay rises in 3, by 2 on average and 4 at most" in text and "pay falls in 1, by 5 on average" in text


def test_a_proof_states_the_size_limit_that_it_rests_on():
    def rules(total, domain="number"):
        return rw.parse(f"attribute x: {domain}. attribute y: {domain}. let total = {total}.")

    old, new = "2 * x - 2 * y", "2 * (x - y)"
    huge = {"x": 1e308, "y": 1e308}
    assert [rw.Engine(rules(each)).decide(huge)["total"] for each in (old, new)] == [None, 0]
    found = rw.diff(rules(old), rules(new))
    assert found.size_limited == ("total",) and "from 10^-30 to 10^30 in size." in str(found)
    for exact in rw.diff(rules(old), rules(old)), rw.diff(*(rules(x, "number from 0 to 9") for x in (old, new))):
        assert exact.equivalent and "10^30" not in str(exact)
