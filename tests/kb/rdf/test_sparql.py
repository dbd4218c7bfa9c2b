import json
import math
import os
import signal
import threading
from concurrent.futures import ThreadPoolExecutor
from datetime import date

import pyoxigraph as ox
import pytest
import rdflib

import rulewright as rw
from rulewright.kb.rdf import mirror
from rulewright.kb.rdf.relations_read import relations_read
from rulewright.kb.rdf.terms import PREFIXES
from tests.kb.helpers import typed

ENDLESS = "SELECT (COUNT(*) AS ?n) { ?a ?b ?c . ?d ?e ?f . ?g ?h ?i . ?j ?k ?l . ?m ?o ?p . ?q ?r ?s }"


@pytest.fixture
def engine(kb):
    return rw.Engine(kb)


def test_the_reference_example(shared):
    engine = rw.Engine(shared / "examples" / "loans.rules")
    text = 'SELECT ?g WHERE { ?f a rel:guarantees ; attr:guarantor ?g ; attr:borrower "c7" }'
    assert engine.sparql(text).g.tolist() == ["c2"]
    assert engine.sparql("SELECT (COUNT(?f) AS ?n) WHERE { ?f a rel:watched }").n.tolist() == [3]


@pytest.mark.parametrize("timeout", [None, 30])
def test_every_form_of_query(engine, timeout):
    def ask(text, **more):
        return engine.sparql(text, timeout=timeout, **more)

    assert ask('ASK { [] a rel:watched; attr:c "ann" }') is True
    assert ask('ASK { [] a rel:watched; attr:c "di" }') is False
    assert list(ask("SELECT ?a ?b { ?a attr:nothing ?b }").columns) == ["a", "b"]
    built = "CONSTRUCT { ?f attr:who ?c } { ?f a rel:late; attr:customer ?c }"
    assert ask(built).values.tolist() == [["urn:rulewright:fact:late/1", "urn:rulewright:attribute:who", "cy"]]
    assert len(rdflib.Graph().parse(data=ask(built, format="turtle"))) == 1
    assert len(ask("DESCRIBE <urn:rulewright:fact:late/1>")) == 3
    days = "SELECT ?d { [] attr:days ?d }"
    assert ask(days, format="csv") == "d\r\n40\r\n"
    assert json.loads(ask(days, format="json"))["results"]["bindings"][0]["d"]["value"] == "40"
    with pytest.raises(rw.Error, match="Only CONSTRUCT"):
        ask(days, format="turtle")


def test_values_come_back_as_they_went_in(engine):
    texts = ['a\t"b"\n\\', "\x01\u2028é", "true", "12", '1"^^<http://www.w3.org/2001/XMLSchema#double>']
    rows = [
        (text, -n, x, n > 2, date(2020, 1, n + 1))
        for n, (text, x) in enumerate(zip(texts, (0.1 + 0.2, 1.0, 1e300, 5e-324, -2.5)))
    ]
    engine.kb.insert("t", rows)
    found = engine.sparql(
        "SELECT ?a ?b ?c ?d ?e { [] attr:arg1 ?a; attr:arg2 ?b; attr:arg3 ?c; attr:arg4 ?d; attr:arg5 ?e }"
    )
    assert typed(zip(*(found[name].tolist() for name in found))) == typed(rows)
    mixed = engine.sparql('SELECT ?x { VALUES ?x { 1e0 "2" 3 UNDEF true 2.5 "a"@en } }').x.tolist()
    assert repr(mixed) == repr([1.0, "2", 3, None, True, 2.5, "a"])


def test_csv_starts_no_formula(engine):
    text = engine.sparql('SELECT ?x { VALUES ?x { "=1+1" -5 "a,b" } }', format="csv")
    assert text.split("\r\n") == ["x", "'=1+1", "-5", '"a,b"', ""]


def test_queries_see_the_latest_change(engine):
    count = "SELECT (COUNT(*) AS ?n) { ?f a rel:watched }"
    assert engine.sparql(count).n[0] == 3
    with rw.KnowledgeBase(engine.kb.path) as other:
        other.insert("late", [("di", 1)])
    assert engine.sparql(count).n[0] == 4
    engine.kb.retract("backs", backer="ann")
    assert engine.sparql(count).n[0] == 3


QUERIES = [
    "SELECT ?n { ?r a rel:rule ; attr:name ?n . ?m a rel:mentions ; attr:rule ?n ; attr:attribute 'debt' }",
    "SELECT ?c { ?f attr:customer ?c }",
    "SELECT ?t (COUNT(*) AS ?n) { ?f a ?t } GROUP BY ?t",
    "SELECT ?p { ?f ?p 'cy' }",
    "SELECT ?p ?v { ?f a rel:late ; ?p ?v }",
    "SELECT ?b { 'ann' (^attr:backer/attr:borrower)+ ?b }",
    "SELECT ?b { ?f a rel:backs ; attr:borrower/^attr:customer/attr:days ?b }",
    "SELECT (COUNT(*) AS ?n) { ?a attr:backer? ?b }",
    "SELECT ?v { ?f !(attr:backer|a) ?v }",
    "SELECT ?b { ?f a rel:backs ; attr:borrower ?b FILTER NOT EXISTS { ?g a rel:late ; attr:customer ?b } }",
    "SELECT ?b ?e { ?f a rel:backs ; attr:borrower ?b BIND(EXISTS { [] attr:customer ?b } AS ?e) }",
    "SELECT ?v { { ?f a rel:backs } UNION { ?f attr:days ?v } }",
    "SELECT ?v { ?f attr:days ?v OPTIONAL { ?f a rel:backs } MINUS { ?f a rel:rule } }",
    "SELECT ?n { { SELECT (COUNT(*) AS ?n) { ?f a rel:late } } }",
    "PREFIX : <urn:rulewright:relation:la> SELECT ?f { ?f a :te }",
    "PREFIX rel: <urn:rulewright:attribute:> SELECT ?v { ?f rel:days ?v }",
    "BASE <urn:rulewright:relation:late> SELECT ?f { ?f a <> }",
    "SELECT ?f { VALUES ?t { rel:late } ?f a ?t }",
    "SELECT ?v { [ a rel:late ; attr:days ?v ] }",
    "SELECT ?v { ?f a rel:a%20b ; attr:x ?v }",
]


@pytest.mark.parametrize("wide", [0, 4])
@pytest.mark.parametrize("texts", [*([text] for text in QUERIES), QUERIES[9:] + QUERIES[:9]])
def test_loading_only_what_is_needed_changes_no_answer(kb, texts, wide, monkeypatch):
    monkeypatch.setattr(mirror, "_CHEAP", -1)
    monkeypatch.setattr(mirror, "_WIDE", wide)
    kb.remove("offer")
    kb.remove("watched")
    kb.insert("a b", [{"x": 1}])
    whole = ox.Store()
    whole.load(
        "".join(line for line in kb.export("ntriples").splitlines(True) if line.startswith("<urn:rulewright:fact")),
        ox.RdfFormat.N_TRIPLES,
    )
    for text in texts:
        expected = (
            whole.query(text, prefixes=PREFIXES).serialize(format=ox.QueryResultsFormat.TSV).decode().splitlines()
        )
        assert len(expected) > 1
        assert sorted(rw.Engine(kb).sparql(text, format="tsv").splitlines()) == sorted(expected)


def test_a_query_about_rules_neither_loads_nor_derives_anything_else(engine):
    columns = {"rule": ["name", "support"], "mentions": ["rule"], "people": ["name"]}
    assert relations_read(QUERIES[0], columns, PREFIXES) == {"rule": ["name"], "mentions": ["rule"]}
    engine.kb.add("n(0). n(?x + 1) if n(?x).")
    assert engine.sparql(QUERIES[0]).n.tolist() == ["careless"]


def test_no_spelling_reaches_a_server_or_a_file(engine, server, tmp_path):
    (file := tmp_path / "other.nt").write_text("<urn:a> <urn:b> <urn:c> .\n")
    url, body = server.url, "{ ?s ?p ?o }"
    service = [
        f"SERVICE <{url}> {body}",
        f"sErViCe<{url}>{body}",
        f"SERVICE SILENT <{url}> {body}",
        f"SERVICESILENT<{url}>{body}",
        f"SERVICE#\n<{url}> {body}",
        f"# comment\rSERVICE <{url}> {body}",
        f"\\u0053ERVICE <{url}> {body}",
        f"SERVIC\\U00000045 <{url}> {body}",
        f"SERVICE:x {body}",
        f"VALUES ?u {{ <{url}> }} SERVICE ?u {body}",
        f"?s attr:days 40SERVICE <{url}> {body}",
        f"?s attr:outcome trueSERVICE:x {body}",
        f"BIND('#' AS ?x) SERVICE <{url}> {body}",
        f'BIND("\\\\" AS ?x) SERVICE <{url}> {body} BIND("" AS ?y)',
        f"BIND('''a'b''' AS ?x) SERVICE <{url}> {body}",
        f"BIND(<urn:x#> AS ?x) SERVICE <{url}> {body}",
        f"BIND(:a\\# AS ?x) SERVICE <{url}> {body}",
        f"FILTER(1<2)SERVICE:x#>\n{body}",
        f"FILTER EXISTS {{ SERVICE <{url}> {body} }}",
    ]
    texts = [f"PREFIX : <{url}> {form} {{ {each}\n}}" for each in service for form in ("ASK", "SELECT *")]
    for place in (url, file.as_uri()):
        texts += [f"SELECT * FROM <{place}> {body}", f"select*from named<{place}>{body}", f"LOAD <{place}>"]
        texts += [f"PREFIX : <{place}> ASK FROM: {body}", f"#\nload silent <{place}>"]
    texts += ["INSERT DATA { <urn:a> <urn:b> 1 }", f"PREFIX a: <urn:a> delete WHERE {body}", "CLEAR ALL"]
    for text in texts:
        with pytest.raises(rw.Error, match="refused"):
            engine.sparql(text)
    assert not server.requests
    ox.Store().query(f"ASK {{ SERVICE SILENT <{url}> {body} }}")
    assert server.requests, "without the guard, the server is reached"


def test_those_words_are_welcome_as_names_and_text(engine):
    engine.kb.insert("service", [{"from": "SERVICE <x> FROM", "Service": 1}])
    text = """PREFIX from: <urn:rulewright:attribute:> # SERVICE, FROM, LOAD
        SELECT ?from ?FROM { ?service a rel:service; from:from ?from, "SERVICE <x> FROM"; attr:Service ?FROM }"""
    assert engine.sparql(text).values.tolist() == [["SERVICE <x> FROM", 1]]


@pytest.mark.parametrize(
    ("text", "settings", "message"),
    [
        ("SELECT ?a { ?a ?b }", {}, "line 1"),
        ("SELECT * { ?a atr:b ?c }", {}, '"atr:" is not declared'),
        ("SELECT * { <a> ?b ?c }", {}, "relative IRI"),
        ("", {}, "empty"),
        (None, {}, "is text"),
        ("ASK {}", {"timeout": 0}, "above 0"),
        ("ASK {}", {"format": "cvs"}, "csv"),
        ("ASK { FILTER(<urn:f>(1)) }", {}, "cannot be answered"),
        ("ASK " + "{" * 100_000 + "}" * 100_000, {}, "too deep"),
        (" " * 2_000_000, {}, "limit"),
        (ENDLESS, {"timeout": 0.3}, "time limit"),
    ],
    ids=lambda value: str(value)[:20],
)
def test_a_bad_query_gets_a_message_and_the_next_one_works(engine, text, settings, message):
    with pytest.raises(rw.Error, match=message):
        engine.sparql(text, **settings)
    assert engine.sparql("ASK { ?f a rel:rule }")


def test_ctrl_c_stops_a_query(engine):
    engine.sparql("ASK { ?s ?p ?o }")
    before = signal.signal(signal.SIGINT, signal.default_int_handler)
    threading.Timer(0.5, os.kill, (os.getpid(), signal.SIGINT)).start()
    try:
        with pytest.raises(KeyboardInterrupt):
            engine.sparql(ENDLESS, timeout=math.inf)
    finally:
        signal.signal(signal.SIGINT, before)


def test_queries_with_a_timeout_run_beside_other_threads_and_a_writer(engine, kb):
    def work(number):
        if number % 4 == 0:
            kb.insert("noise", [(number,)])
        return len(engine.sparql("SELECT ?f { ?f a rel:watched }", timeout=60 if number % 2 else None))

    with ThreadPoolExecutor(4) as pool:
        assert set(pool.map(work, range(24))) == {3}


def test_a_time_limit_needs_no_fork_and_holds_up_no_other_query(engine, monkeypatch):
    monkeypatch.delattr(os, "fork")
    with ThreadPoolExecutor(1) as pool:
        endless = pool.submit(engine.sparql, ENDLESS, timeout=3)
        for _ in range(5):
            assert engine.sparql("ASK { ?f a rel:rule }", timeout=60)
        with pytest.raises(rw.LimitError, match="time limit"):
            endless.result()


def test_closing_a_knowledge_base_ends_its_workers(engine):
    engine.sparql("ASK {}", timeout=60)
    (worker,) = [each.answerer for copies in engine.kb._attached.values() for each in copies.idle]
    engine.kb.close()
    assert worker._process.wait(10)
