import pytest

import rulewright as rw


@pytest.fixture
def kb():
    with rw.KnowledgeBase() as base:
        base.add('attribute home: {"own", "rent"}. attribute months: integer missing (-1) codes (-7: "no file").')
        yield base


def test_lists_are_added_to_with_values_in_the_attributes_type(kb):
    rw.amend(kb, "home", allow=["boat"], costs=[("rent", "own", 5)], flexible=True)
    home = rw.amend(kb, "home", costs=[("boat", "own", 2)], reason="Housing", code="H1")
    assert home.values == ("own", "rent", "boat") and home.costs == (("rent", "own", 5), ("boat", "own", 2))
    assert rw.amend(kb, "home", code="H2").reason == rw.model.Reason("Housing", "H2")
    months = rw.amend(kb, "months", missing=["999", "n/a"], codes={"-8": None}, bounds=("4", None), flexible=True)
    assert (months.missing, months.code_values, months.floor, months.ceiling) == ((-1, 999, "n/a"), (-7, -8), 4, None)
    assert rw.amend(kb, "months", clear=["missing", "bounds"], missing=[0]).missing == (0,)
    assert kb.rulebook.attributes["months"].floor is None


@pytest.mark.parametrize(
    ("name", "options", "said"),
    [
        ("hom", {}, 'Did you mean "home"'),
        ("months", {"allow": [3]}, "lists no values"),
        ("home", {"code": "H1"}, "goes with a reason="),
        ("home", {"clear": ["colour"]}, 'no setting "colour"'),
    ],
)
def test_what_makes_no_sense_changes_nothing(kb, name, options, said):
    with pytest.raises(rw.DataError, match=said):
        rw.amend(kb, name, **options)
    assert len(kb.versions()) == 1
