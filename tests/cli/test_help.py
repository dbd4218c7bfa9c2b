import subprocess
import sys

import click
import pytest
from click.testing import CliRunner

import rulewright as rw
from rulewright.cli import COMMANDS, main


def commands():
    for name in COMMANDS:
        command = main.get_command(None, name)
        yield from command.commands.values() if isinstance(command, click.Group) else [command]


def test_every_option_has_help():
    options = [(command.name, each) for command in commands() for each in command.params]
    assert [(name, each.name) for name, each in options if isinstance(each, click.Option) and not each.help] == []


def test_the_list_of_commands_is_whole_and_uncut():
    listed = CliRunner().invoke(main, ["--help"]).output.partition("Get rules:")[2]
    assert all(f"\n  {name} " in listed for name in COMMANDS)
    assert "..." not in listed


def test_options_for_reading_tables_come_apart():
    own, reading = CliRunner().invoke(main, ["rank", "--help"]).output.split("Options for reading tables:")
    assert "DATA  A table" in own
    assert "--target" in own and "--separator" not in own
    assert "--separator" in reading


def test_a_misspelt_command_gets_a_hint():
    done = CliRunner().invoke(main, ["lern"])
    assert done.exit_code == 2
    assert 'Did you mean "learn"?' in done.output


@pytest.mark.parametrize(("words", "unwanted"), [(["--help"], "lark"), (["show", "a.kb"], "numpy")])
def test_light_commands_load_no_heavy_library(tmp_path, words, unwanted):
    table = {"x": list(range(40)), "y": ["low"] * 20 + ["high"] * 20}
    with rw.KnowledgeBase(tmp_path / "a.kb") as kb:
        kb.add(rw.learn(table, "y", method="cart"))
    line = [sys.executable, "-X", "importtime", "-m", "rulewright", *words]
    done = subprocess.run(line, cwd=tmp_path, capture_output=True, text=True, check=True)
    imported = {each.rpartition("|")[2].strip() for each in done.stderr.splitlines()}
    assert "click" in imported
    assert unwanted not in imported
