from datetime import date

import pytest

import rulewright as rw
from rulewright.grammar.terms import XSD, typed

TEXT = """prefix ex: <http://example.org/#>.  # ours
prefix : <urn:x:>.

triple(ex:ann, rdf:type, :Some-body.x).
triple(<urn:y:a#b>, ex:name, "Ann"@en-gb).  # not ours
triple(<_:b1>, ex:born, "2000-01-01T10:00:00Z"^^xsd:dateTime).

named(?s) if triple(subject: ?s, predicate: ex:name) and ?s != ex:bob and ?s in (ex:ann, :cy).
"""


def test_terms_print_as_they_were_written():
    rulebook = rw.parse(TEXT)
    assert str(rulebook) == TEXT
    assert [arg.value.text for arg in rulebook.statements[2].atom.args][::2] == [
        "http://example.org/#ann",
        "urn:x:Some-body.x",
    ]


def test_a_colon_means_what_it_did_where_no_prefix_is_declared():
    text = "attribute prefix:text. attribute b:number. prefix(ex:1)."
    text += "decision d first { ex:if r(ex:prefix) and b<b then 1 seen (1:2). }"
    assert "if r(ex: prefix) and b < b then 1 seen (1: 2)" in str(rw.parse(text))


def test_a_prefix_that_is_declared_again_changes_no_stored_rule():
    with rw.KnowledgeBase() as kb:
        kb.add("prefix ex: <urn:one:>. p(ex:a).")
        kb.add("p(ex:b).")
        kb.add("prefix ex: <urn:two:>. p(ex:a).")
        again = rw.parse(str(kb.version(2)) + str(kb.rulebook))
        assert rw.Engine(again).query("find p(?x).").x.tolist() == ["urn:one:a", "urn:one:b", "urn:two:a"]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("p(1, foaf:name).", '"foaf:" is not declared'),
        ("p(:a).", '":" is not declared'),
        ("p(<a>).", "in full"),
        ("prefix rdf: <urn:x:>.", "always stands for"),
        ("attribute a: text. decision d first { if a = <urn:a> then 1. }", 'write "urn:a"'),
        ("relation r(a: text). r(<urn:a>).", 'write "urn:a"'),
    ],
)
def test_a_slip_is_named(text, message):
    with pytest.raises(rw.RuleError, match=message):
        rw.parse(text)


def test_literals_are_their_values():
    def value(text, kind):
        return typed(text, XSD + kind)

    assert [value("01", "int"), value("1.50", "decimal"), value("1", "boolean")] == [1, 1.5, True]
    assert value("2020-01-02Z", "date") == date(2020, 1, 2)
    assert value("2020-01-01T10:00:00+05:00", "dateTime") == value("2020-01-01T05:00:00Z", "dateTime")
    assert value("PT36H", "duration") == value("P1DT12H", "dayTimeDuration") != value("P1M", "duration")
    assert value("1_0", "integer") == rw.Literal("1_0", XSD + "integer")
    assert rw.Literal("a", language="EN") == rw.Literal("a", language="en") != "a" != rw.Iri("a")
