"""Rules over triples. owlrl is the oracle for RDFS and OWL 2 RL."""

import random
import re

import pytest
import rdflib

import rulewright as rw
from tests.kb.rdf.test_whole import HEAD, loaded, rows, write

EX = "http://example.org/"
OWL = "@prefix owl: <http://www.w3.org/2002/07/owl#> . @prefix rdfs: <http://www.w3.org/2000/01/rdf-schema#> .\n"


@pytest.fixture
def load(tmp_path):
    return lambda text, **settings: loaded(write(tmp_path / "a.ttl", OWL + text), **settings)


@pytest.mark.parametrize("relation", ["{}(?s, ?v)", "triple(?s, :{}, ?v)"])
def test_literals_compare_by_value(load, relation):
    kb = load(
        """:a :price 9 ; :id 9007199254740993 ; :at "2020-01-01T10:00:00+05:00"^^xsd:dateTime .
        :b :price 10.0 ; :id 5 ; :at "2020-01-01T06:00:00Z"^^xsd:dateTime . :c :price "on request" ; :at 3 ."""
    )

    def who(predicate, test):
        return [subject.removeprefix(EX) for subject, _ in rows(kb, f"find {relation.format(predicate)} and {test}.")]

    assert who("price", "?v > 5") == ["a", "b"]
    assert who("price", '?v = "010"^^xsd:int') == ["b"]
    assert (who("id", "?v = 9007199254740993"), who("id", "?v = 9007199254740992")) == (["a"], [])
    assert who("at", '?v < "2020-01-01T05:30:00Z"^^xsd:dateTime') == ["a"]
    assert who("at", '?v = "2020-01-01T05:00:00Z"^^xsd:dateTime') == ["a"]


@pytest.mark.parametrize("others", [0, 3000])
@pytest.mark.parametrize("relation", ["at(?s, {})", "triple(?s, :at, {})"])
def test_a_date_time_is_a_timestamp(load, relation, others):
    kb = load(
        """:zoned :at "2020-01-31T23:00:00-02:00"^^xsd:dateTime . :local :at "2020-01-31T10:00:00"^^xsd:dateTime .
        :old :at "1999-01-01T00:00:00Z"^^xsd:dateTime . :tagged :at "2020"@en ."""
        + "".join(f":n{n} :at {n} ." for n in range(others))
    )

    def who(test):
        return [row[0].removeprefix(EX) for row in rows(kb, f"find {relation.format('?t')} and {test}.")]

    assert rows(kb, f"find {relation.format('2020-02-01T01:00:00Z')}.") == [[EX + "zoned"]]
    assert who("?t > 2020-02-01T00:30:00Z") == who("?t = 2020-02-01T01:00:00Z") == ["zoned"]
    assert who("?t = 1999-01-01T01:00:00+01:00") == who("2000-01-01T00:00:00Z > ?t") == ["old"]
    assert who("?t > 2020-01-01") == who("year(?t) = 2020") == ["local", "zoned"]
    assert who("hour(?t) = 10") == ["local"]
    assert who("seconds_between(2019-01-01T00:00:00Z, ?t) > 0") == ["zoned"]


def test_a_date_time_keeps_its_written_day_and_a_derived_timestamp_is_one(load):
    kb = load(""":a :at "2020-01-31T23:00:00-02:00"^^xsd:dateTime .""")
    assert len(rows(kb, 'find at(?s, ?t) and date(?t) = 2020-01-31 and starts_with(?t, "2020-01").')) == 1
    kb.add("triple(?s, :due, add_seconds(?t, 60)) if triple(?s, :at, ?t).")
    assert rw.Engine(kb).sparql('ASK { :a :due ?t FILTER(?t = "2020-02-01T01:01:00Z"^^xsd:dateTime) }')


def test_an_iri_is_not_its_text_and_a_tag_is_kept(load):
    kb = load(f':a :p :x . :b :p "{EX}x" . :c :p "x"@en . :d :p "x" .')
    for term, subject in [(":x", "a"), (f'"{EX}x"', "b"), ('"x"@EN', "c"), ('"x"', "d")]:
        assert rows(kb, f"find triple(?s, :p, {term}).") == [[EX + subject]]
    assert kb.rows("triple", ["object"], {"subject": rw.Iri(EX + "c")}) == [(rw.Literal("x", language="en"),)]


def test_derived_triples_are_seen_explained_tested_and_exported(load):
    kb = load(':ann a :Student ; :fee 1.50, "7"^^xsd:int . :Student rdfs:subClassOf :Person .', entailment="rdfs")
    kb.add(
        f"""prefix ex: <{EX}>.
        triple(?s, ex:paid, ?v) if triple(?s, ex:fee, ?v).
        triple(?s, ex:double, 2 * ?v + 0.25) if triple(?s, ex:fee, ?v) and ?v < 2.
        person(?s) if triple(?s, rdf:type, ex:Person).
        attribute who: text.
        decision direct first {{ if triple(who, rdf:type, ex:Person) then true. otherwise false. }}
        decision through first {{ if person(who) then true. otherwise false. }}"""
    )
    engine = rw.Engine(kb)
    assert engine.sparql("ASK { :ann a :Person ; :paid 1.5, 7 ; :double 3.25 }")
    assert "triple(ex:ann, rdf:type, ex:Student)  [stored]" in str(engine.why("triple(ex:ann, rdf:type, ex:Person)"))
    for who, known in ("ann", True), ("bob", False):
        assert dict(engine.decide({"who": EX + who})) == {"direct": known, "through": known}
    for decision in ("direct", "through"):
        assert "ex:Student" in str(engine.why(decision, {"who": EX + "ann"}))
    paid = f'<{EX}ann> <{EX}paid> "1.50"^^<http://www.w3.org/2001/XMLSchema#decimal> .'
    assert paid in rw.export(kb, format="ntriples", derived=True)
    assert paid not in rw.export(kb, format="ntriples")


def test_triples_join_tables_that_hold_iris_as_text(load):
    kb = load(":ann a :Person ; foaf:knows :bob . :bob foaf:knows :cy .")
    kb.insert("debts", {"who": [EX + "ann", EX + "di"], "amount": [5, 6]})
    kb.add(
        f"""prefix ex: <{EX}>.
        person(?p) if triple(?p, rdf:type, ex:Person).
        triple(?who, ex:owes, ?amount) if debts(?who, ?amount).
        relation listed(who: text).
        listed(?p) if person(?p)."""
    )
    assert rows(kb, "find person(?p) and debts(?p, ?amount).") == [[EX + "ann", 5]]
    assert rows(kb, "find knows(?p, ?q) and person(?p).") == [[EX + "ann", EX + "bob"]]
    assert rows(kb, "find knows(?p, ?_) and not person(?p).") == [[EX + "bob"]]
    assert rows(kb, "find triple(?p, foaf:knows, ?_) and not debts(?p, ?_).") == [[EX + "bob"]]
    assert rows(kb, "find knows(?_p, ?q) and triple(?s, foaf:knows, ?q) and ?s = ex:ann.") == [[EX + "bob", EX + "ann"]]
    assert rows(kb, "find knows(ex:ann, ?q).") == rows(kb, f'find triple("{EX}ann", foaf:knows, ?q).') == [[EX + "bob"]]
    assert rows(kb, f'find person(?p) and ?p = "{EX}ann".') == rows(kb, "find listed(?p).") == [[EX + "ann"]]
    assert rw.Engine(kb).sparql("ASK { :di :owes 6 }")
    proof = rw.Engine(kb).why("person(?p) and debts(?p, 5)")
    assert [part.claim for part in proof.parts] == ["person(ex:ann)", f'debts("{EX}ann", 5)']
    kb.insert("debts", [("c7", 1)])
    with pytest.raises(rw.Error, match='"c7" is not an IRI'):
        rw.Engine(kb).sparql("ASK { :di :owes 6 }")


def test_stated_triples_are_stored_and_can_be_retracted():
    kb = rw.KnowledgeBase()
    kb.add("triple(<urn:a>, <urn:p>, 1.5).")
    assert kb.rows("p") == [("urn:a", 1.5)]
    assert kb.retract("triple", subject="urn:a") == 1
    assert not kb.rulebook.statements
    assert not rw.Engine(kb).sparql("ASK { ?s ?p ?o }")


def test_a_relation_of_the_users_own_may_be_named_triple(load, tmp_path):
    kb = rw.KnowledgeBase()
    kb.add('triple("a", "b", "c").')
    (note,) = kb.load(write(tmp_path / "a.ttl", ":x :p :y .")).notes
    assert "Your own relation" in note
    assert rows(kb, "find triple(?s, ?p, ?o).") == [["a", "b", "c"]]
    assert rw.Engine(kb).sparql("ASK { :x :p :y . [] a rel:triple ; attr:arg1 'a' }")


RDFS_AXIOMS = ["C rdfs:subClassOf C", "P rdfs:subPropertyOf P", "P rdfs:domain C", "P rdfs:range C"]
ON = "C owl:onProperty P ; "
OWL_AXIOMS = [
    *RDFS_AXIOMS,
    *("C owl:equivalentClass C", "P owl:equivalentProperty P", "P owl:inverseOf P", "X owl:sameAs X"),
    *(f"P a owl:{kind}Property" for kind in ("Functional", "InverseFunctional", "Symmetric", "Transitive", "Object")),
    *(
        "C a owl:Class",
        "P owl:propertyChainAxiom (P P)",
        "P owl:propertyChainAxiom (P P P)",
    ),
    *("C owl:intersectionOf (C C)", "C owl:unionOf (C C)", "C owl:oneOf (X X)"),
    *(ON + rest for rest in ("owl:someValuesFrom C", "owl:allValuesFrom C", "owl:hasValue X", "owl:maxCardinality 1")),
    ON + "owl:someValuesFrom owl:Thing",
    ON + "owl:maxQualifiedCardinality 1 ; owl:onClass C",
]


def ontology(seed, axioms):
    """Random axioms and facts, in which each C is some class, each P a property and each X an individual."""
    draw = random.Random(seed)
    lines = [axioms[seed % len(axioms)], *draw.choices(axioms, k=5), *["X P X"] * 10, *["X a C"] * 6]
    sizes = {"C": 5, "P": 3, "X": 6}
    return re.sub(r"\b[CPX]\b", lambda kind: f":{kind[0]}{draw.randrange(sizes[kind[0]])}", " .\n".join(lines) + " .")


def about_ours(graph):
    """The triples on our own names, less those that owlrl gives of everything.

    It gives some of the triples that say that a class or a property is itself, and skips others that the rules give.
    """
    trivial = {rdflib.RDFS.Resource, rdflib.RDF.Property, rdflib.RDFS.Class}
    reflexive = {rdflib.OWL[name] for name in ("sameAs", "equivalentClass", "equivalentProperty")}
    reflexive |= {rdflib.RDFS.subClassOf, rdflib.RDFS.subPropertyOf}
    return {
        (s, p, o)
        for s, p, o in graph
        if s.startswith(EX) and isinstance(o, rdflib.URIRef) and o not in trivial and not (s == o and p in reflexive)
    }


@pytest.mark.parametrize(
    ("entailment", "seed"), [*(("rdfs", n) for n in range(4)), *(("owl-rl", n) for n in range(len(OWL_AXIOMS)))]
)
def test_the_standard_rules_agree_with_owlrl(load, entailment, seed):
    owlrl = pytest.importorskip("owlrl")
    text = ontology(seed, RDFS_AXIOMS if entailment == "rdfs" else OWL_AXIOMS)
    graph = rdflib.Graph().parse(data=HEAD + OWL + text)
    given = about_ours(graph)
    owlrl.DeductiveClosure(owlrl.RDFS_Semantics if entailment == "rdfs" else owlrl.OWLRL_Semantics).expand(graph)
    exported = rw.export(load(text, entailment=entailment), format="ntriples", derived=True)
    ours, theirs = about_ours(rdflib.Graph().parse(data=exported, format="nt")), about_ours(graph)
    assert ours == theirs
    assert ours > given


def test_a_key_needs_every_property(load):
    """owlrl ignores the last one, so it is no oracle here."""
    text = ":C owl:hasKey (:p :q) . :x a :C ; :p 1 ; :q 2 ."
    text += ":y a :C ; :p 1 ; :q 2 . :z a :C ; :p 1 ; :q 3 . :w :p 1 ; :q 2 ."
    assert rows(load(text, entailment="owl-rl"), "find triple(:x, owl:sameAs, ?y) and ?y != :x.") == [[EX + "y"]]


@pytest.mark.parametrize(
    ("rule", "text"),
    [
        ("eq-diff1", ":x owl:sameAs :y ; owl:differentFrom :y"),
        ("eq-diff2", "[] a owl:AllDifferent ; owl:members (:x :z :y) . :x owl:sameAs :y"),
        ("prp-irp", ":p a owl:IrreflexiveProperty . :x :p :x"),
        ("prp-asyp", ":p a owl:AsymmetricProperty . :x :p :y . :y :p :x"),
        ("prp-pdw", ":p owl:propertyDisjointWith :q . :x :p :y ; :q :y"),
        ("prp-adp", "[] a owl:AllDisjointProperties ; owl:members (:p :q) . :x :p :y ; :q :y"),
        ("prp-npa", "[] owl:sourceIndividual :x ; owl:assertionProperty :p ; owl:targetValue 1 . :x :p 1"),
        ("cls-nothing2", ":x a owl:Nothing"),
        ("cls-com", ":A owl:complementOf :B . :x a :A, :B"),
        ("cls-maxc1", ':A owl:maxCardinality "0"^^xsd:nonNegativeInteger ; owl:onProperty :p . :x a :A ; :p :y'),
        ("cls-maxqc", ":A owl:maxQualifiedCardinality 0 ; owl:onProperty :p ; owl:onClass :A . :x a :A ; :p :x"),
        ("cax-dw", ":A owl:disjointWith :B . :x a :A, :B"),
        ("cax-adc", "[] a owl:AllDisjointClasses ; owl:members (:A :B) . :x a :A, :B"),
    ],
)
def test_contradictions_are_found(load, rule, text):
    kb = load(text + " .", entailment="owl-rl")
    assert rows(kb, "find owl_rl_inconsistent(?rule, :x).") == [[rule]]
    assert not rw.Engine(kb).sparql("ASK { ?s ?p ?o FILTER(STRSTARTS(STR(?p), 'urn:rulewright')) }")


def test_an_instant_in_two_zones_has_no_one_date(tmp_path):
    (file := tmp_path / "a.ttl").write_text(
        """@prefix : <http://e/> . @prefix xsd: <http://www.w3.org/2001/XMLSchema#> .
        :a :at "2020-01-31T23:00:00-05:00"^^xsd:dateTime . :b :at "2020-02-01T04:00:00Z"^^xsd:dateTime ."""
    )
    kb = rw.KnowledgeBase()
    kb.load(file)
    engine = rw.Engine(kb)
    for test in ("year(?t) = 2020", "?t > 2020-01-01", "?t < 2020-02-01T05:00:00Z", "triple(:a, :at, ?t)"):
        assert len(engine.query(f"find triple(?who, :at, ?t) and {test}.")) == 2
    for test in ("date(?t) = 2020-01-31", "hour(?t) > 12", "?t >= 2020-02-01"):
        with pytest.raises(rw.DataError, match="one instant in two time zones"):
            engine.query(f"find triple(?who, :at, ?t) and {test}.")


def test_a_constant_in_a_query_does_not_change_the_zone_of_a_fact(load):
    kb = load(""":a :at "2020-01-31T23:00:00-02:00"^^xsd:dateTime .""")
    assert len(rows(kb, "find at(?s, 2020-02-01T01:00:00Z).")) == 1
    assert rows(kb, "find at(?_s, ?_t) and ?hour = hour(?_t).") == [[23]]
