import json

import pytest
from click.testing import CliRunner

import rulewright as rw
from examples.make_loans import make_loans
from rulewright.cli import main


def run(*args):
    return CliRunner().invoke(main, [str(arg) for arg in args], catch_exceptions=False)


@pytest.fixture
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    make_loans(400).to_csv("loans.csv", index=False)
    return tmp_path


def test_learn_prints_rules_that_parse_and_says_how_they_were_scored(folder):
    learned = run("learn", "loans.csv", "--target", "status", "-o", "loans.kb")
    assert "5-fold cross-validation" in learned.stdout and "loan_id" in learned.stderr
    assert rw.parse(learned.stdout) == rw.parse(run("show", "loans.kb").stdout) == rw.learn("loans.csv", "status")


def test_learn_scores_on_a_later_sample(folder):
    make_loans(150, seed=3).to_csv("later.csv", index=False)
    report = json.loads(run("learn", "loans.csv", "--target", "status", "--test", "later.csv", "--json").stdout)
    assert report["rows"] == 150
    assert report["accuracy"] == rw.evaluate(rw.parse(report["rules"]), "later.csv")["accuracy"]


@pytest.mark.parametrize(
    ("table", "target", "words"),
    [
        (None, "stauts", '"status"'),
        ("x,y\n1,a\n2,a\n", "y", "one class"),
        ("", "y", "empty"),
    ],
    ids=["target", "one class", "empty"],
)
def test_a_mistake_gets_one_message_and_leaves_no_file(folder, table, target, words):
    if table is not None:
        (folder / "loans.csv").write_text(table)
    failed = run("learn", "loans.csv", "--target", target, "-o", "loans.kb")
    assert (failed.exit_code, failed.stdout, len(failed.stderr.splitlines())) == (1, "", 1) and words in failed.stderr
    assert [path.name for path in folder.iterdir()] == ["loans.csv"]


@pytest.mark.parametrize("name", ["loans.csv", "mine.rules"])
def test_a_file_that_is_not_a_knowledge_base_is_never_overwritten(folder, name):
    (folder / "mine.rules").write_text("attribute x: number.")
    before = (folder / name).read_bytes()
    assert run("learn", "loans.csv", "--target", "status", "-o", name).exit_code == 1
    assert (folder / name).read_bytes() == before


@pytest.mark.parametrize(
    ("name", "target"),
    [("german", "class"), ("crx", "class"), ("telco", "Churn"), ("adult", "income"), ("car", "class")],
)
def test_learn_then_decide_on_public_tables(shared, folder, name, target):
    table = shared / "data" / f"{name}.csv"
    assert run("learn", table, "--target", target, "--folds", 0, "-o", "rules.kb").exit_code == 0
    assert run("decide", "rules.kb", table, "-o", "decided.csv").exit_code == 0
    decided = rw.read_table("decided.csv")
    assert decided["problem"].isna().all()
    assert (decided[target] == decided[f"{target}_given"]).mean() > decided[f"{target}_given"].value_counts(True).max()


def test_show_filters_ranks_and_marks_a_path(folder):
    (folder / "r.rules").write_text("""attribute x: number. attribute y: number. score s { y. }
    decision d {
      a: if x > 1 then "p" seen ("p": 8, "q": 2).
      b: if s > 1 then "p" seen ("p": 9, "q": 1).
      c: otherwise "q" seen ("p": 3, "q": 17).
    }""")

    def listed(*options):
        return [row["rule"] for row in json.loads(run("show", "r.rules", "--json", *options).stdout)]

    assert listed("--sort", "lift") == ["b", "c", "a"]
    assert listed("--about", "y") == listed("--outcome", "p", "--where", "confidence > 0.85") == ["b"]
    assert '"lift"' in run("show", "r.rules", "--sort", "lfit").stderr
    marked = [
        line for line in run("show", "r.rules", "--record", '{"x": 0, "y": 2}').stdout.splitlines() if "<==" in line
    ]
    assert len(marked) == 1 and marked[0].startswith("  b:")


@pytest.mark.parametrize(
    ("words", "message"),
    [
        ("learn loans.csv --target status --test loans.csv", "rows that the fit does not see"),
        ("learn loans.csv --target status --set exclude=5", "not a setting"),
        ("measure r.rules loans.csv", "true outcomes"),
        ("measure r.rules loans.csv --target status --store", "is rule text"),
        ("show r.rules --target status", "--data"),
    ],
)
def test_options_that_cannot_work_say_why(folder, words, message):
    (folder / "r.rules").write_text('decision risk { otherwise "repaid". }')
    failed = run(*words.split())
    assert failed.exit_code and message in failed.stderr


def test_the_curve_is_measured_on_held_out_rows(folder):
    curve = json.loads(run("learn", "loans.csv", "--target", "status", "--curve", "--json").stdout)["origin"]["curve"]
    assert all("accuracy" in point for point in curve) and len(curve) > 1
    printed = run("learn", "loans.csv", "--target", "status", "--curve").stdout
    assert "training_accuracy" in printed and rw.parse(printed).terms


def test_a_network_method_reports_its_network(folder):
    printed = run("learn", "loans.csv", "--target", "status", "--method", "rerx", "--folds", 0).stdout
    assert "agree with their network" in printed and "hidden unit" in printed


def test_an_amount_is_learned_and_scored_unless_it_is_called_a_class(tmp_path):
    (table := tmp_path / "t.csv").write_text("x,y\n" + "".join(f"{n % 7},{n % 7 * 9 + n / 100}\n" for n in range(300)))
    said = run("learn", table, "--target", "y").stdout
    assert "let y_low" in said and "# R squared 0.99" in said and "The 80% range holds" in said
    assert "continuous" in run("learn", table, "--target", "y", "--classes").stderr


def test_a_series_next_value_is_set_beside_the_naive_one(folder):
    make_loans(100)[["income"]].to_csv("series.csv", index=False)
    learned = run("learn", "series.csv", "--target", "income", "--lags", 1, "--amount", "--max-terms", 2)
    assert "Saying that the value stays has a mean error of" in learned.stdout
