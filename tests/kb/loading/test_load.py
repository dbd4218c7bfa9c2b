import json
import random
import shutil
import struct
from datetime import date

import pyoxigraph as ox
import pytest

import rulewright as rw
from rulewright.kb.store import open_kb
from tests.kb.helpers import RULES, contents, learned

FORMATS = {"turtle": ".ttl", "ntriples": ".nt", "jsonld": ".jsonld"}


def write(path, text):
    path.parent.mkdir(exist_ok=True)
    path.write_text(text, encoding="utf-8")
    return path


def test_a_table_goes_into_the_relation_of_its_name_and_is_never_doubled(kb, tmp_path):
    file = write(tmp_path / "jan" / "pays.csv", "who,sum\n007,1\n007,1\n")
    assert kb.load(file).facts == {"pays": 2}
    kb.load(file)
    assert "a copy of pays.csv" in kb.load(shutil.copy(file, tmp_path)).notes[0]
    assert kb.rows("pays") == [("007", 1)] * 2
    kb.load(write(tmp_path / "feb" / "pays.csv", "Who;Sum\n8;2,5\n"))
    kb.load(write(file, "who,sum\n007,1\n007,1\n009,3\n"))
    assert sorted(kb.rows("pays")) == [("007", 1), ("007", 1), ("009", 3), ("8", 2.5)]
    kb.load(tmp_path / "feb" / "pays.csv", replace=True)
    assert len(kb.rows("pays")) == 1


def test_a_declared_relation_says_how_its_table_reads(kb, tmp_path):
    loaded = kb.load(write(tmp_path / "x.csv", "Days,Customer,note\n3,12,a\nn/a,13,b\n"), relation="late")
    assert kb.rows("late") == [("cy", 40), ("12", 3), ("13", None)]
    assert '"note"' in loaded.notes[0]
    with pytest.raises(rw.Error, match=r"x\.csv: Row 1 .* lowest"):
        kb.load(write(tmp_path / "x.csv", "days,customer\n0,a\n"), relation="late")
    assert kb.count("late") == 3


def test_an_edited_file_of_rules_replaces_what_it_said_before(tmp_path):
    kb = rw.KnowledgeBase()
    kb.load(write(tmp_path / "a.rules", "p(1). p(2). q(?x) if p(?x)."))
    kb.load(write(tmp_path / "b.rules", "p(2)."))
    kb.add("p(3).")
    kb.load(write(tmp_path / "a.rules", "p(4). q(?x) if p(?x) and ?x > 2."))
    assert sorted(rw.Engine(kb).query("find p(?x).").x) == [2, 3, 4]
    assert sorted(rw.Engine(kb).query("find q(?x).").x) == [3, 4]
    kb.load_all([tmp_path / "a.rules", tmp_path / "b.rules"], replace=True)
    assert sorted(rw.Engine(kb).query("find p(?x).").x) == [2, 4]


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_rules_as_windows_saves_them(tmp_path, encoding):
    (tmp_path / "a.rules").write_text(RULES, encoding=encoding, newline="\r\n")
    assert open_kb(tmp_path / "a.rules").rulebook == rw.parse(RULES)


@pytest.mark.parametrize("format", FORMATS)
def test_an_export_loads_back_equal_with_every_double_exact(format, tmp_path):
    rng, kb = random.Random(0), rw.KnowledgeBase()
    doubles = [x for x in struct.unpack("300d", rng.randbytes(2400)) if abs(x) < 1e308] + [0.1 + 0.2, 5e-324, 1.0, 1e22]
    kb.add(
        learned(RULES + 'backs(" a\\\\", "\\"\\"\\"\\n\\r\\u2028\\u0000\\""). loose(1).', network=(("a", "b", 1 / 3),))
    )
    kb.insert("doubles", [(x,) for x in doubles])
    kb.insert("backs", [("ann", "bob")])
    kb.insert("größe <1>/%20.", [{"a b": 'x\n"', "-é": True, "_": date(1, 1, 1), "1.": -7}] * 2 + [{"a b": None}])
    kb.insert("emptied", [(1,)])
    kb.retract("emptied", [(1,)])
    file = write(tmp_path / f"all{FORMATS[format]}", kb.export(format))
    before, copy = contents(kb), rw.KnowledgeBase()
    for each in (copy, copy, kb):
        each.load(file)
        assert contents(each) == before
    assert [row[0] for row in copy.rows("doubles")] == doubles


def test_an_export_is_plain_rdf_that_others_can_query(kb, tmp_path):
    store = ox.Store()
    store.load(path=write(tmp_path / "a.ttl", kb.export("turtle")))
    query = "PREFIX a: <urn:rulewright:attribute:> SELECT ?n { ?r a:outcome 'bad'; a:name ?n; a:support 8 }"
    assert [row[0].value for row in store.query(query)] == ["careless"]


def test_rdf_from_elsewhere(kb, tmp_path):
    text = """@prefix : <http://example.org/> . @prefix rel: <urn:rulewright:relation:> .
        @prefix attr: <urn:rulewright:attribute:> .
        [] a rel:late ; attr:customer "di" . :ann :knows :bob, "Cy"@en ; :age 40 ; :rule 1 ."""
    for _ in range(2):
        kb.load(write(tmp_path / "people.ttl", text))
    assert kb.rows("late") == [("cy", 40), ("di", None)]
    assert kb.rows("knows") == [("http://example.org/ann", "http://example.org/bob"), ("http://example.org/ann", "Cy")]
    assert kb.rows("age") == [("http://example.org/ann", 40)]
    assert kb.count("http://example.org/rule") == 1


def test_json_ld_reaches_neither_a_server_nor_a_file(kb, tmp_path, server):
    local = write(tmp_path / "context.jsonld", json.dumps({"@context": {"p": "urn:x:p"}}))
    for place in (server.url, local.as_uri(), str(local), local.name):
        for context in (
            place,
            [place],
            {"@version": 1.1, "@import": place},
            {"p": {"@id": "urn:x:p", "@context": place}},
        ):
            with pytest.raises(rw.Error, match="a context elsewhere"):
                kb.load(
                    write(tmp_path / "a.jsonld", json.dumps({"@context": context, "@id": "urn:x:a", "p": {"p": 1}}))
                )
    assert not server.requests


STAR = "[] a <urn:rulewright:relation:late> ; <urn:rulewright:attribute:customer> "


@pytest.mark.parametrize(
    ("name", "text", "message"),
    [
        ("a.ttl", "<a> <b> ", "Cannot read .* as RDF"),
        ("a.ttl", STAR + '"a", "b" .', "two values"),
        ("a.ttl", STAR + '"a" ; <urn:rulewright:attribute:days> 0 .', "outside the range"),
        ("a.ttl", "<urn:rulewright:rulebook> <urn:rulewright:format> 3 .", "newer"),
        ("a.ttl", '<a> <urn:rulewright:origin> "[]" .', "Cannot read"),
        ("a.ttl", "<a> <b> " + "<<( <a> <b> " * 50_000, "nests"),
        ("a.jsonld", '{"urn:a":' * 50_000, "nests"),
        ("a.rules", "attribute x number.", "line 1"),
        ("a.csv", "", "empty"),
        ("rule.csv", "a\n1\n", "relation="),
    ],
    ids=lambda value: value[:20],
)
def test_a_bad_file_changes_nothing(kb, tmp_path, name, text, message):
    before = contents(kb)
    with pytest.raises(rw.Error, match=message):
        kb.load_all([write(tmp_path / "good.csv", "a\n1\n"), write(tmp_path / name, text)])
    assert contents(kb) == before


def test_a_copy_that_fills_another_relation_is_a_file_of_its_own(kb, tmp_path):
    for name, text in (("staff", "who\nann\n"), ("guests", "who\nann\n"), ("guests", "who\nbob\n")):
        kb.load(write(tmp_path / f"{name}.csv", text))
    assert (kb.rows("staff"), kb.rows("guests")) == ([("ann",)], [("bob",)])


def test_equal_stated_facts_follow_their_file_and_are_not_dropped_without_a_word(tmp_path):
    kb, fact = rw.KnowledgeBase(), 'paid("ann", 100).\n'
    for copies in (3, 1, 2, 2):
        assert not any("already" in note for note in kb.load(write(tmp_path / "jan.rules", fact * copies)).notes)
        assert rw.Engine(kb).query("find ?t = sum(?a for paid(?_, ?a)).")["t"].tolist() == [100 * copies]
    assert "stated already" in kb.add(fact).notes[0]
    assert "stated already" in kb.load(write(tmp_path / "feb.rules", fact + 'paid("bob", 5).')).notes[0]


def test_brackets_in_text_do_not_count_as_nesting_and_do_not_hide_it(kb, tmp_path):
    texts = ['"a << {}"', "'b << {}'", '"""c "\n<< {}"""', "<http://e/#it's{}>"]
    lines = [f"<http://e/a> <http://e/p> {text.format(n)} . # << it's\n" for text in texts for n in range(150)]
    assert kb.load(write(tmp_path / "code.ttl", "".join(lines))).facts == {"p": 600}
    with pytest.raises(rw.LimitError, match="nests more than 100"):
        kb.load(write(tmp_path / "deep.ttl", "".join(lines) + '<< ">>" ' * 101))


def test_a_literal_past_the_limit_is_refused(kb, tmp_path):
    with pytest.raises(rw.LimitError, match="16 MB"):
        kb.load(write(tmp_path / "long.nt", f'<http://e/a> <http://e/p> "{"x" * 17_000_000}" .\n'))
