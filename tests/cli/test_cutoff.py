import pytest
from click.testing import CliRunner

import rulewright as rw
from examples.make_loans import make_loans
from rulewright.cli import main
from rulewright.grammar.walk import leaves

LOANS = make_loans(600)


@pytest.fixture(scope="module")
def learned():
    return rw.learn(LOANS, "status", method="c45")


def chances(rulebook):
    return [leaf.probabilities(("defaulted", "repaid"))[0] for leaf in leaves(rulebook.decision())]


@pytest.mark.parametrize("cutoff", [0, 0.1, 0.3, 0.8])
def test_a_cutoff_changes_outcomes_but_no_test_or_chance(learned, cutoff):
    moved = rw.move_cutoff(learned, "defaulted", cutoff)
    assert chances(moved) == pytest.approx(chances(learned)) and moved.scores == learned.scores
    for old, new, chance in zip(leaves(learned.decision()), leaves(moved.decision()), chances(learned)):
        assert (new.outcome == "defaulted") == (round(chance, 6) >= cutoff)
        assert new.conditions == old.conditions
    assert rw.move_cutoff(moved, "defaulted", 0.5) == rw.move_cutoff(learned, "defaulted", 0.5)


def test_with_many_classes_a_rule_falls_back_on_its_next_likeliest():
    rules = 'attribute x: number. decision d first { r: if x > 0 then "a" seen ("a": 5, "b": 1, "c": 4). s: otherwise "b" seen ("b": 9). }'  # noqa: E501
    moved = rw.move_cutoff(rw.parse(rules), "a", 0.6)
    assert [(leaf.name, leaf.outcome, leaf.confidence) for leaf in leaves(moved.decision())] == [
        ("r", "c", 0.4),
        ("s", "b", 1),
    ]


def test_a_cutoff_that_makes_no_sense_is_refused(learned):
    with pytest.raises(rw.Error, match="from 0 to 1"):
        rw.move_cutoff(learned, "defaulted", 20)
    with pytest.raises(rw.Error, match='Did you mean "defaulted"'):
        rw.move_cutoff(learned, "default", 0.2)
    with pytest.raises(rw.Error, match="a confidence on each rule"):
        rw.move_cutoff(rw.parse('attribute x: number. decision d { if x > 0 then "a". otherwise "b". }'), "a", 0.2)


def test_the_command_stores_a_new_version(learned, tmp_path):
    with rw.KnowledgeBase(tmp_path / "loans.kb") as kb:
        kb.add(learned)
    arguments = ["cutoff", str(tmp_path / "loans.kb"), "--outcome", "defaulted", "--chance", "0.15"]
    printed = CliRunner().invoke(main, arguments, catch_exceptions=False).stdout
    with rw.KnowledgeBase(tmp_path / "loans.kb") as kb:
        assert kb.rulebook == rw.parse(printed) == rw.move_cutoff(learned, "defaulted", 0.15) != learned
        assert kb.version(1) == learned


def run(*words, code=0):
    result = CliRunner().invoke(main, list(map(str, words)))
    assert result.exit_code == code, result.output
    return result


def test_an_edited_file_says_that_it_is_stale_until_a_refit(tmp_path):
    table, edited, refitted = (tmp_path / name for name in ("loans.csv", "edited.rules", "refitted.rules"))
    LOANS.to_csv(table, index=False)
    card = str(rw.learn(LOANS, "status", method="scorecard"))
    edited.write_text(card.replace("score status_points {", "score status_points { 5 if late_payments = 2."))
    shown = run("show", edited)
    assert "stale" in shown.stderr and "seen" not in shown.stdout
    run("refit", edited, table, "--grades", 3, "-o", refitted)
    shown = run("show", refitted)
    assert "stale" not in shown.stderr and shown.stdout.count("seen") == 3
    run("cutoff", refitted, table, "--outcome", "defaulted", "--picture", tmp_path / "cutoffs.svg")
    assert "<svg" in (tmp_path / "cutoffs.svg").read_text()


@pytest.mark.parametrize(
    ("options", "said"),
    [
        ("", "Give --chance"),
        ("t.csv --grades 3", "Choose the cut-off"),
        ("t.csv --profit", "needs --gain and --loss"),
        ("t.csv --chance 0.2 --gain 1", "only with --profit"),
    ],
)
def test_options_that_do_not_go_together_are_refused(options, said):
    assert said in run("cutoff", "card.kb", *options.split(), "--outcome", "bad", code=2).stderr
