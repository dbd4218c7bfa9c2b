from rulewright.cli.output import out_table


def test_a_table_aligns_wide_letters_and_keeps_text_as_text(capsys):
    out_table(["city", "n"], [["東京都", 1], ["e\u0301", 2], ["[b]\n", 3]])
    lines = capsys.readouterr().out.splitlines()
    assert lines == [
        "city    n",
        "------  -",
        "東京都  1",
        "e\u0301       2",
        "[b]\\n   3",
    ]
