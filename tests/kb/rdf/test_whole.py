"""Loaded RDF stays as it was. pyoxigraph on the same file is the oracle."""

import random

import pyoxigraph as ox
import pytest

import rulewright as rw
from rulewright.kb.rdf.answering import Answerer
from tests.kb.helpers import RULES, sql

HEAD = """@prefix : <http://example.org/> . @prefix foaf: <http://xmlns.com/foaf/0.1/> .
@prefix xsd: <http://www.w3.org/2001/XMLSchema#> .
"""
PEOPLE = r"""
:ann a :Student ; foaf:knows :bob, [ foaf:name "x" ] ; foaf:name "Ann"@en, "Anne"@fr-CA ; :name "A\t\"\\é\u007f" ;
    :age 30, 030, "30"^^xsd:int ; :tall 1.80, 1.8e0 ; :born "2000-01-01T10:00:00Z"^^xsd:dateTime ;
    :id 9007199254740993, 100000000000000000000000 ; :page "http://example.org/bob", <relative> ;
    :odd "x"^^xsd:integer, "NaN"^^xsd:double, "INF"^^xsd:double, "y"^^:type, "", true, 1 ; :likes (1 :bob) .
:ann a :Student . _:loop foaf:knows _:loop .
"""
GRAPHS = PEOPLE + ":g { :bob a :Student ; foaf:knows _:loop . :ann a :Student } _:h { :cy :age 3 }"
QUERIES = [
    "SELECT (COUNT(*) AS ?n) { ?s ?p ?o }",
    "SELECT ?p ?o { :ann ?p ?o FILTER(!isBlank(?o)) }",
    "SELECT ?t { ?s a ?t }",
    "SELECT (GROUP_CONCAT(STR(?p)) AS ?inTheirOrder) { ?s ?p ?o }",
    "SELECT ?n (LANG(?n) AS ?l) (DATATYPE(?n) AS ?d) { ?s foaf:name ?n }",
    "SELECT ?n { :ann foaf:knows/foaf:name ?n }",
    "SELECT (COUNT(*) AS ?n) { ?a foaf:knows* ?b }",
    "SELECT (COUNT(DISTINCT ?g) AS ?n) { GRAPH ?g { ?s ?p ?o } }",
    "SELECT ?s FROM :g { ?s a :Student }",
    "SELECT ?g FROM NAMED :g { GRAPH ?g { ?s foaf:knows ?o } }",
    "SELECT ?s { GRAPH :g { ?s foaf:knows ?b } ?b foaf:knows ?b }",
    "PREFIX foaf: <http://example.org/> SELECT ?n { ?s foaf:name ?n }",
    "BASE <http://example.org/> SELECT ?a { <ann> <age> ?a }",
]


def write(path, text):
    path.write_text(HEAD + text if path.suffix in (".ttl", ".trig") else text, encoding="utf-8")
    return path


def loaded(*paths, **settings):
    kb = rw.KnowledgeBase()
    kb.load_all(paths, **settings)
    return kb


def canonical(**source):
    quads = ox.Dataset(ox.parse(**source))
    quads.canonicalize(ox.CanonicalizationAlgorithm.UNSTABLE)
    return set(quads)


def rows(kb, text):
    return rw.Engine(kb).query(text).values.tolist()


@pytest.mark.parametrize("timeout", [None, 60])
def test_queries_give_what_pyoxigraph_gives(tmp_path, timeout):
    path, oracle = write(tmp_path / "a.trig", GRAPHS), ox.Store()
    oracle.load(path=path, base_iri=path.as_uri())
    prefixes = {"": "http://example.org/", "foaf": "http://xmlns.com/foaf/0.1/"}
    with loaded(path) as kb:
        for text in QUERIES:
            wanted = oracle.query(text, prefixes=prefixes).serialize(format=ox.QueryResultsFormat.TSV).decode()
            found = rw.Engine(kb).sparql(text, format="tsv", timeout=timeout)
            assert sorted(found.split("\n")) == sorted(wanted.split("\n"))
            assert wanted.count("\n") > 1
        assert rw.Engine(kb).sparql("SELECT * {}").shape == (1, 0)


@pytest.mark.parametrize("ending", [".ttl", ".nt", ".rdf", ".jsonld", ".trig", ".nq"])
def test_an_export_is_isomorphic_and_loads_back(tmp_path, ending):
    has_graphs = ending in (".jsonld", ".trig", ".nq")
    path = write(tmp_path / "a.trig", GRAPHS if has_graphs else PEOPLE)
    wanted = canonical(path=path, base_iri=path.as_uri())
    rw.export(loaded(path), first := tmp_path / f"first{ending}")
    assert canonical(path=first) == wanted
    assert canonical(input=loaded(first).export("nquads"), format=ox.RdfFormat.N_QUADS) == wanted


@pytest.mark.parametrize(
    "as_xml",
    [
        lambda kb: rw.export(kb, format="rdfxml"),
        lambda kb: rw.Engine(kb).sparql("CONSTRUCT WHERE { ?s ?p ?o }", format="rdfxml"),
        lambda kb: rw.Engine(kb).sparql("SELECT ?o { ?s ?p ?o }", format="xml"),
    ],
)
def test_other_readers_get_our_text_from_xml(tmp_path, as_xml):
    from xml.etree import ElementTree

    kb = loaded(write(tmp_path / "a.ttl", r':a :address "1 High St\r\nLeeds" .'))
    assert "1 High St\r\nLeeds" in ElementTree.fromstring(as_xml(kb)).itertext()
    with pytest.raises(rw.DataError, match=r"U\+000B, which XML cannot hold"):
        as_xml(loaded(write(tmp_path / "a.ttl", r':a :address "1 High St\u000BLeeds" .')))


def test_named_graphs_are_never_flattened_in_silence(tmp_path):
    with pytest.raises(rw.DataError, match="named graphs"):
        loaded(write(tmp_path / "a.trig", GRAPHS)).export("turtle")


def test_an_empty_knowledge_base_has_no_triples():
    assert not rw.Engine(kb := rw.KnowledgeBase()).sparql("ASK { ?s ?p ?o }")
    assert not kb.export("ntriples").strip()


def test_our_own_facts_stand_beside_it(tmp_path):
    kb = loaded(write(tmp_path / "a.ttl", ':ann :id "cy" ; foaf:knows :bob .'))
    kb.add(RULES)
    copy = loaded(write(tmp_path / "all.nt", kb.export("ntriples")))
    for engine in map(rw.Engine, (kb, copy)):
        assert engine.sparql("ASK { ?s <http://example.org/id> ?c . [] a rel:late ; attr:customer ?c }")
        assert engine.sparql("ASK { [] a rel:knows ; attr:object 'http://example.org/bob' }")
        assert not engine.sparql("ASK { ?s ?p 'http://example.org/bob' }")


def test_files_share_triples_but_no_blank_nodes(tmp_path):
    one, two = (write(tmp_path / f"{n}.ttl", f":a :p :b . _:x :p {n} . _:x :q :c .") for n in (1, 2))
    kb = loaded(one, two, one)
    assert (kb.count("triple"), kb.count("p"), kb.count("q")) == (5, 3, 2)
    kb.load(write(one, ":secret :r 1 ."))
    assert (kb.count("triple"), kb.count("p")) == (4, 2)
    kb.undo()
    assert kb.count("triple") == 5
    assert "r" not in kb.relations
    kb.load(one, graph="urn:g", base="urn:base:")
    assert rw.Engine(kb).sparql("SELECT ?g { GRAPH ?g { :secret :r 1 } }").g.tolist() == ["urn:g"]
    kb.load(write(tmp_path / "3.ttl", ":c :p :d ."), replace=True)
    assert kb.rows("p") == [("http://example.org/c", "http://example.org/d")]


def test_retracted_text_does_not_linger(tmp_path):
    with rw.KnowledgeBase(tmp_path / "a.kb") as kb:
        kb.load(write(tmp_path / "a.ttl", ':ann :has "secret" ; :age 3 .'))
        assert sql(kb.path, "SELECT value FROM arcs WHERE relation = 'age' AND attribute = 'object'") == [(3,)]
        assert kb.search(object="secret").relation.tolist() == ["has", "has"]
        assert kb.retract("has", subject="http://example.org/ann") == 1
        assert kb.rows("has") == []
        assert not sql(kb.path, "SELECT 1 FROM rw_terms WHERE text LIKE '%secret%'")


def test_two_predicates_never_merge(tmp_path):
    kb = loaded(write(tmp_path / "one.ttl", ':ann :title "Dr" ; :name "A" ; foaf:name "Ann" .'))
    (note,) = kb.load(write(tmp_path / "two.ttl", ':book foaf:title "Moby Dick" .')).notes
    assert "http://xmlns.com/foaf/0.1/title" in note
    assert rows(kb, "find title(?_, ?t).") == [["Dr"]]
    assert rows(kb, "find `http://xmlns.com/foaf/0.1/title`(?_, ?t).") == [["Moby Dick"]]
    kb.load(write(tmp_path / "three.ttl", ':cy <urn:x:name> "Cy" .'))
    assert "name" not in kb.relations


@pytest.mark.parametrize("rules_first", [False, True])
@pytest.mark.parametrize("rules", ['knows("a", "b").', 'relation knows(subject: text, object: text). knows("a", "b").'])
def test_a_predicates_relation_can_be_declared_and_added_to(tmp_path, rules, rules_first):
    kb, path = rw.KnowledgeBase(), write(tmp_path / "a.ttl", "<urn:c> foaf:knows <urn:d> .")
    for step in (kb.add, kb.load)[:: 1 if rules_first else -1]:
        step(rules if step == kb.add else path)
    kb.insert("knows", [("e", "f")])
    kb.load(path)
    assert rows(kb, "find knows(?a, ?b).") == [["a", "b"], ["e", "f"], ["urn:c", "urn:d"]]
    assert rw.Engine(kb).sparql("ASK { <urn:c> foaf:knows <urn:d> }")


def test_a_prefix_with_two_meanings_must_be_declared(tmp_path):
    other = write(tmp_path / "b.ttl", "@prefix : <urn:other:> . @prefix rel: <urn:kin:> . :a rel:parent :b .")
    engine = rw.Engine(kb := loaded(write(tmp_path / "a.ttl", ":a :p 1 ."), other))
    with pytest.raises(rw.DataError, match="two IRIs"):
        engine.sparql("ASK { :a ?p ?o }")
    assert engine.sparql("PREFIX : <urn:other:> ASK { :a rel:parent :b }")
    kb.add(RULES)
    with pytest.raises(rw.DataError, match="two IRIs"):
        engine.sparql("ASK { ?f a rel:rule }")


XML = (
    '<rdf:RDF xmlns:rdf="http://www.w3.org/1999/02/22-rdf-syntax-ns#" xmlns:e="urn:e:"><e:A rdf:about="{}"/></rdf:RDF>'
)


def test_rdf_xml_and_what_only_looks_like_it(tmp_path):
    short = '<!DOCTYPE r [<!ENTITY e "urn:e:">]>' + XML.format("&e;a")
    for text in (XML.format("urn:e:a"), short, "<urn:e:a> a <urn:e:A> ."):
        assert loaded(write(tmp_path / "a.owl", text)).rows("type") == [("urn:e:a", "urn:e:A")]
    growing = "".join(f'<!ENTITY e{n + 1} "{f"&e{n};" * 10}">' for n in range(4))
    for text, message in [
        (f'<!DOCTYPE r [<!ENTITY e0 "ha">{growing}]>' + XML.format("urn:&e4;"), "limit"),
        ('<Ontology xmlns="http://www.w3.org/2002/07/owl#" ontologyIRI="urn:a"/>', "OWL/XML"),
        ("<?xml version='1.0'?><table/>", "not RDF/XML"),
    ]:
        with pytest.raises(rw.Error, match=message):
            loaded(write(tmp_path / "a.owl", text))


@pytest.mark.parametrize("seed", range(3))
def test_the_copy_follows_each_change(tmp_path, seed):
    draw, kb = random.Random(seed), rw.KnowledgeBase(tmp_path / "a.kb")
    kb.add(RULES + "triple(?b, <urn:p>, ?a) if triple(?a, <urn:p>, ?b). backs(?c, ?c) if late(?c, ?_).")

    def triple():
        return (
            rw.Iri(f"urn:{draw.randrange(3)}"),
            rw.Iri("urn:p"),
            draw.choice([rw.Iri("urn:0"), rw.Iri("urn:1"), 1, True]),
        )

    def file():
        lines = [f"<urn:{draw.randrange(2)}> <urn:p> {draw.choice(['1', '01', '[]', '<urn:1>'])} ." for _ in range(3)]
        return write(tmp_path / "a.trig", f"{lines[0]} {lines[1]} <urn:g{draw.randrange(2)}> {{ {lines[2]} }}")

    changes = [
        lambda: kb.insert("triple", [triple()]),
        lambda: kb.retract("triple", [triple()]),
        lambda: kb.load(file()),
        lambda: kb.insert("backs", [(draw.choice(["ann", "cy", "di"]), draw.choice(["cy", "di"]))]),
        lambda: kb.retract("backs", borrower=draw.choice(["cy", "di"])),
        lambda: kb.insert("late", [(draw.choice(["ann", "di"]), None)], replace=draw.random() < 0.5),
        lambda: kb.add(f"triple(<urn:{draw.randrange(3)}>, <urn:p>, <urn:1>)."),
        lambda: kb.declare("age", cost=draw.randrange(3)),
    ]
    # A derived fact's number may differ, so it is left out.
    text = """SELECT ?g (REPLACE(STR(?s), "/d.*", "") AS ?t) ?p ?o
        { { ?s ?p ?o } UNION { GRAPH ?g { ?s ?p ?o } } UNION { GRAPH ?g {} } }"""
    for _ in range(40):
        draw.choice(changes)()
        with rw.KnowledgeBase(kb.path) as fresh:
            kept, anew = (sorted(rw.Engine(each).sparql(text, format="tsv").split("\n")) for each in (kb, fresh))
        assert kept == anew


def test_a_small_change_sends_the_copy_only_that(tmp_path, monkeypatch):
    kb = loaded(
        write(tmp_path / "a.ttl", ":A <http://www.w3.org/2000/01/rdf-schema#subClassOf> :B ."), entailment="rdfs"
    )
    kb.insert("numbers", [(n,) for n in range(100)])
    engine, sent, add = rw.Engine(kb), [], Answerer.add
    engine.sparql("ASK { ?s ?p ?o }")
    monkeypatch.setattr(Answerer, "add", lambda self, text: (sent.extend(text.splitlines()), add(self, text)))
    kb.insert("numbers", [(100,)])
    kb.insert("triple", [("urn:x", "http://www.w3.org/1999/02/22-rdf-syntax-ns#type", rw.Iri("http://example.org/A"))])
    assert engine.sparql("ASK { <urn:x> a :B . [] attr:arg1 100 }")
    assert len(sent) == 4
