import json

import pytest
from click.testing import CliRunner

from rulewright.cli import main

RULES = """
e("a", "b"). e("b", "=c\\u001b").
r(?x, ?y) if e(?x, ?y) or (e(?x, ?m) and r(?m, ?y)).
"""


@pytest.fixture
def query(tmp_path):
    (tmp_path / "e.rules").write_text(RULES)
    return lambda *words, **more: CliRunner().invoke(main, ["query", str(tmp_path / "e.rules"), *words], **more)


def test_each_format(query):
    text = 'find r("a", ?to).'
    assert query(text).stdout.split() == ["to", "--------", "=c\\u001b", "b"]
    assert json.loads(query(text, "--json").stdout) == [{"to": "=c\x1b"}, {"to": "b"}]
    assert query("-", "--format", "csv", input=text).stdout.split() == ["to", "'=c\x1b", "b"]


def test_yes_no_and_nothing(query):
    assert [query(f'find r("a", "{to}").').stdout for to in "ba"] == ["true\n", "false\n"]
    assert query('find r("z", ?y).').stderr == "No answers.\n"


def test_why(query):
    assert json.loads(query('why r("a", "b").', "--json").stdout)["parts"][0]["claim"] == 'e("a", "b")'
    assert query('why not r("b", "a")').stdout.startswith('no   r("b", "a")\n')


@pytest.mark.parametrize(
    ("words", "message"),
    [
        (["find rr(?x, ?y)."], 'Did you mean "r"?'),
        (["find r(?x, ?y).", "--max-facts", "2"], 'The rule for "r" is still growing'),
        (["find r(?x, ?y).", "--json", "--format", "csv"], "Give one"),
    ],
)
def test_a_mistake_gets_one_message(query, words, message):
    done = query(*words)
    assert (done.exit_code, done.stdout) == (1, "") and message in done.stderr
