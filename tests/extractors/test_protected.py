"""Protected attributes: in the language, the knowledge base, learners, plans and reasons."""

import numpy as np
import pandas as pd
import pytest
from click.testing import CliRunner

import rulewright as rw
from rulewright.cli.commands.learn import command as learn_command
from rulewright.extractors.training.protected import looks_like
from rulewright.grammar.model import Attribute

WRITTEN = """
attribute age: integer protected.
attribute debt: number flexible.
let youth = 30 - age.
decision loan {
  if youth > 5 and debt > 10 then "no".
  if age < 21 then "no" reason "Too young".
  otherwise "yes".
}
"""


@pytest.fixture
def people():
    rng = np.random.default_rng(0)
    frame = pd.DataFrame({"sex": rng.choice(["f", "m"], 300), "debt": rng.integers(0, 100, 300)})
    return frame.assign(status=np.where(frame.debt + 40 * (frame.sex == "m") > 70, "bad", "good"))


def test_the_word_is_an_option_and_still_a_name():
    rules = rw.parse('attribute protected: text protected. decision d { if protected = "a" then 1. otherwise 2. }')
    assert rules.protected == ["protected"]
    assert rw.parse(str(rules)).attributes["protected"].protected
    assert rules != rules.declare("protected", protected=False)


def test_it_cannot_be_flexible():
    with pytest.raises(rw.RuleError, match='both "protected" and "flexible"'):
        rw.parse(WRITTEN).declare("age", flexible=True)


def test_no_reason_names_it_even_through_a_let_or_a_wording():
    records = [{"age": 22, "debt": 50}, {"age": 19, "debt": 0}]
    open_engine = rw.Engine(rw.parse(WRITTEN.replace(" protected", "")))
    assert [len(open_engine.reasons(each)) for each in records] == [2, 1]
    engine = rw.Engine(rw.parse(WRITTEN))
    assert [[reason.text for reason in engine.reasons(each)] for each in records] == [
        ["debt is 50, which is above 10"],
        [],
    ]
    decided = engine.decide_frame(pd.DataFrame(records), reasons=2)
    assert decided[["loan_reason_1", "loan_reason_2"]].notna().sum(axis=1).tolist() == [1, 0]


@pytest.mark.parametrize("method", ["auto", "scorecard", "c45"])
def test_learning_is_as_if_the_column_were_absent(people, method):
    rules = rw.learn(people, "status", method=method, protected="SEX")
    assert rules.protected == ["sex"]
    assert rules.part("status") == rw.learn(people.drop(columns="sex"), "status", method=method).part("status")
    assert rw.Engine(rules).decide({"debt": 99})["status"] == "bad"


def test_a_misspelt_column_is_refused(people):
    with pytest.raises(rw.DataError, match="sexx"):
        rw.learn(people, "status", protected=["sexx"])


def test_extract_gives_the_column_to_the_model_alone(people):
    def model(rows):
        return np.where(rows.debt + 40 * (rows.sex == "m") > 70, "bad", "good")

    rules = rw.extract(model, people.drop(columns="status"), max_terms=2, protected=["sex"])
    assert rules.protected == ["sex"]
    assert list(rules.part("prediction").attributes) == ["debt"]


def test_the_first_note_names_a_sensitive_column(people):
    first = rw.learn(people.assign(same=1), "status", method="c45").origin.notes[0]
    assert first.kind == "sensitive"
    assert "`sex`" in first


@pytest.mark.parametrize(
    ("name", "values", "trait"),
    [
        ("maritalStatus", (), "marital status"),
        ("APPLICANT_RACE_1", (), "race"),
        ("x9", ("male : single", "female : married"), "sex and marital status"),
        ("essex_branch", (), None),
        ("grace_period", (), None),
        ("ticket", ("single", "return"), None),
    ],
)
def test_what_looks_sensitive(name, values, trait):
    assert looks_like(Attribute(name, "text", values)) == trait


def test_a_knowledge_base_refuses_rules_learned_from_what_it_protects(people, tmp_path):
    with rw.KnowledgeBase(tmp_path / "a.kb") as kb:
        kb.add(rw.parse("attribute Sex: text protected."))
        with pytest.raises(rw.RuleError, match="protected here"):
            kb.add(rw.learn(people, "status", method="c45"))
        assert not kb.rulebook.decisions


def test_protecting_keeps_the_stored_declaration_and_names_its_readers(people, tmp_path):
    with rw.KnowledgeBase(tmp_path / "a.kb") as kb:
        kb.add(rw.learn(people, "status", "old", method="c45"))
        added = kb.add(rw.learn(people, "status", method="c45", protected=["sex"]))
        assert any('yet "old" reads it' in note for note in added.notes)
        assert set(kb.rulebook.attributes["sex"].values) == {"f", "m"}
        kb.add(rw.parse('attribute sex: {"f", "m"}.'))
        assert kb.rulebook.protected == ["sex"]


def test_the_command_keeps_to_what_the_knowledge_base_protects(people, tmp_path):
    people.to_csv(table := tmp_path / "people.csv", index=False)
    arguments = [str(table), "--target", "status", "--method", "c45", "--folds", "0", "-o", str(tmp_path / "a.kb")]
    for more in (["--protected", "sex"], []):
        result = CliRunner().invoke(learn_command, arguments + more, catch_exceptions=False)
        with rw.KnowledgeBase(tmp_path / "a.kb") as kb:
            stored = kb.rulebook
        assert stored.protected == ["sex"]
        assert "sex" not in stored.needs(["status"])
        assert result.stdout.index("decision status") < result.stdout.index("attribute debt")
        assert rw.parse(result.stdout) == stored


def test_the_estimator_leaves_it_out(people):
    fitted = rw.RuleClassifier("c45", protected=["sex"]).fit(people[["sex", "debt"]], people.status)
    assert fitted.rulebook_.protected == ["sex"]
    assert (fitted.predict(people[["sex", "debt"]]) == fitted.predict(people[["sex", "debt"]].assign(sex="f"))).all()


def test_no_plan_or_advice_changes_it():
    rules = rw.parse("""
        attribute age: integer protected.
        attribute debt: number flexible.
        decision loan { if age < 21 then "no". otherwise "yes". }
        action grow: change age from 19 to 30 then loan from "no" to "yes".
    """)
    assert not rw.Engine(rules).recommend({"age": 19, "debt": 5}, 'loan = "yes"')
    assert not rw.Engine(rules).advise({"age": 19, "debt": 5})


def test_mining_neither_tests_it_nor_constrains_by_it(people):
    people = people.assign(plan=np.where((people.sex == "m") & (people.debt < 50), "gold", "basic"))
    asked = people, "status", "bad", "good"
    assert "sex" in rw.mine_actions(*asked, flexible=["plan"]).rulebook.attributes
    for way in ({"protected": ["sex"]}, {"rulebook": rw.parse("attribute sex: text protected.")}):
        assert "sex" not in rw.mine_actions(*asked, flexible=["plan"], **way).rulebook.attributes
        with pytest.raises(rw.DataError, match="is protected"):
            rw.mine_actions(*asked, stable=["sex"], flexible=["plan"], **way)
