import pytest

import rulewright as rw
from rulewright.errors import DataError

RULES = 'attribute debt: number.\ndecision risk { if debt > 5 then "bad". otherwise "good". }'


@pytest.mark.parametrize("ending", ["rules", "ttl", "nt", "jsonld"])
def test_the_ending_picks_a_format_that_loads_again(tmp_path, ending):
    file = tmp_path / f"risk.{ending}"
    assert rw.export(rw.parse(RULES), file) == file.read_text()
    with rw.KnowledgeBase() as kb:
        kb.load(file)
        assert kb.rulebook == rw.parse(RULES)


def test_the_source_is_never_overwritten_and_no_setting_is_ignored(tmp_path):
    (file := tmp_path / "risk.rules").write_text(RULES)
    assert rw.export(file, format="sql", dialect="sqlite") == rw.Engine(file).to_sql(dialect="sqlite") + "\n"
    for given, cause in [
        ({"output": file}, "an input"),
        ({"dialect": "sqlite"}, "sql"),
        ({"format": "doc"}, "formats"),
    ]:
        with pytest.raises(DataError, match=cause):
            rw.export(file, **given)
    assert file.read_text() == RULES


def test_a_table_makes_the_sql_a_whole_select(tmp_path):
    rules = rw.parse('attribute x: number. decision d { if x > 1 then "a". }')
    text = rw.export(rules, tmp_path / "d.sql", dialect="sqlite", table="t", columns=["x", "d"])
    assert text == rw.Engine(rules).to_sql(dialect="sqlite", table="t", columns=["x", "d"]) + "\n"
    assert "`d` AS `d_given`" in (tmp_path / "d.sql").read_text()


@pytest.mark.parametrize("format", ["rules", "csv"])
def test_an_export_says_that_it_lacks_the_facts_that_its_rules_test(caplog, format):
    with rw.KnowledgeBase() as kb:
        kb.add('relation banned(c: text). attribute c: text. decision d { if banned(c) then "no". }')
        rw.export(kb, format=format)
        assert not caplog.text
        kb.insert("banned", ["c7"])
        rw.export(kb, format=format)
    assert 'The rules test "banned"' in caplog.messages[0]
