import ast
import re
from pathlib import Path

import pytest
from click.testing import CliRunner

import rulewright as rw
from rulewright.cli import COMMANDS, main
from rulewright.cli.flags import as_flags
from rulewright.spelling import Setting

PACKAGE = Path(rw.__file__).parent
FLAG = re.compile(r"(?<![\w-])--[a-z][a-z-]*| --$")  # The second is how f"give --{name}" starts.


def nodes_outside_the_command_line():
    for path in PACKAGE.rglob("*.py"):
        if PACKAGE / "cli" not in path.parents:
            for node in ast.walk(ast.parse(path.read_text(encoding="utf-8"))):
                yield path.relative_to(PACKAGE), node


def test_no_flag_is_named_outside_the_command_line():
    named = [
        f"{path}:{node.lineno} {flag}"
        for path, node in nodes_outside_the_command_line()
        if isinstance(node, ast.Constant) and isinstance(node.value, str)
        for flag in FLAG.findall(node.value)
    ]
    assert not named, "Name it with rulewright.spelling.Setting."


def test_every_setting_that_a_message_names_has_its_flag():
    flags = {
        flag
        for name in COMMANDS
        for option in main.get_command(None, name).params
        for flag in option.opts + option.secondary_opts
    }
    named = {
        as_flags(Setting(node.args[0].value, False if ast.unparse(node.args[-1]) == "False" else None))
        for _, node in nodes_outside_the_command_line()
        if isinstance(node, ast.Call) and getattr(node.func, "id", None) == "Setting"
        if isinstance(node.args[0], ast.Constant)
    }
    assert "--max-facts" in named and named <= flags


def test_one_message_is_spelt_for_each_reader(tmp_path):
    table = tmp_path / "days.csv"
    table.write_text("a,b\n03/04/2025,1\n05/04/2025,2\n")
    done = CliRunner().invoke(main, ["load", str(tmp_path / "a.kb"), str(table)])
    assert "with --dates dmy or --dates mdy" in done.stderr
    with pytest.raises(rw.DataError, match='with dates="dmy" or dates="mdy"'):
        rw.KnowledgeBase().load(table)
