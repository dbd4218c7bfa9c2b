"""RDFS and OWL 2 RL on a million triples beside `reasonable`, and SPARQL after one more triple.

The data is a made-up university in the manner of LUBM (Guo, Pan and Heflin, 2005). Both sides derive everything from
nothing. The peer has the triples in memory before its clock starts, and so do we when warm. Cold, we start in a new
process, from importing Rulewright and opening its file. The peer has only OWL 2 RL, so it runs that in both rows.
Times are CPU seconds.
"""

import random
import sys
import tempfile
import time
from pathlib import Path
from unittest import mock

import rdflib
import reasonable
from chaining import new_process
from common import show, verdict

import rulewright as rw
from rulewright.engine.chaining.memory import forget_derived

TRIPLES = int(sys.argv[1]) if len(sys.argv) > 1 else 1_000_000
EVERYTHING = "find ?n = count(triple(?_s, ?_p, ?_o))."
EX = "http://example.org/"
HEAD = f"""@prefix : <{EX}> . @prefix rdfs: <http://www.w3.org/2000/01/rdf-schema#> .
@prefix owl: <http://www.w3.org/2002/07/owl#> .
"""
RDFS = """
:Graduate rdfs:subClassOf :Student . :Undergraduate rdfs:subClassOf :Student . :Student rdfs:subClassOf :Person .
:Professor rdfs:subClassOf :Faculty . :Faculty rdfs:subClassOf :Employee . :Employee rdfs:subClassOf :Person .
:Department rdfs:subClassOf :Organization . :University rdfs:subClassOf :Organization . :Course rdfs:subClassOf :Work .
:headOf rdfs:subPropertyOf :worksFor . :worksFor rdfs:subPropertyOf :memberOf .
:memberOf rdfs:domain :Person ; rdfs:range :Organization . :takes rdfs:range :Course .
:teaches rdfs:domain :Faculty ; rdfs:range :Course . :advisor rdfs:domain :Person ; rdfs:range :Professor .
"""
OWL = """
:memberOf owl:inverseOf :member . :partOf a owl:TransitiveProperty . :worksWith a owl:SymmetricProperty .
:Learner owl:equivalentClass :Student . :Chair owl:onProperty :headOf ; owl:someValuesFrom :Department .
:Tutor owl:intersectionOf (:Student :Faculty) .
"""


def university(size):
    draw, lines = random.Random(0), []
    while len(lines) < size:
        d = len(lines)
        lines += [f":d{d} a :Department .", f":d{d} :partOf :u{d // 20_000} .", f":u{d // 20_000} :partOf :state ."]
        lines.append(f":p{d}_0 :headOf :d{d} .")
        for n in range(20):
            me = f":p{d}_{n}"
            lines += [f"{me} a :Professor .", f"{me} :worksFor :d{d} .", f"{me} :teaches :c{d}_{n} ."]
            lines.append(f"{me} :worksWith :p{d}_{(n + 1) % 20} .")
        for n in range(200):
            me = f":s{d}_{n}"
            lines += [f"{me} a :{draw.choice(['Graduate', 'Undergraduate'])} .", f"{me} :memberOf :d{d} ."]
            lines += [f'{me} :name "student {d} {n}" .', f"{me} :advisor :p{d}_{draw.randrange(20)} ."]
            lines += [f"{me} :takes :c{d}_{course} ." for course in draw.sample(range(20), 2)]
    return "\n".join(lines[:size])


def timed(job):
    start = time.process_time()
    result = job()
    return time.process_time() - start, result


def peer(path):
    """Its time to load, its time to reason, and the people that it finds.

    It also hands every triple to Python. A second call measures that alone, and it is taken off. Plain strings stand
    in for rdflib's terms, which would take a minute to make, and so drown the difference.
    """
    reasoner = reasonable.PyReasoner()
    load, _ = timed(lambda: reasoner.load_file(str(path)))
    with mock.patch.multiple(rdflib, URIRef=str, BNode=str, Literal=lambda text, *_, **__: text):
        whole, triples = timed(reasoner.reason)
        people = {s for s, p, o in triples if o == EX + "Person" and p.endswith("#type")}
        del triples
        handing, _ = timed(reasoner.reason)
    return load, whole - handing, people


def measure(folder, entailment, schema, data):
    (path := folder / f"{entailment}.ttl").write_text(HEAD + schema + data)
    with rw.KnowledgeBase(folder / f"{entailment}.kb") as kb:
        load, _ = timed(lambda: kb.load(path, entailment=entailment))
        engine = rw.Engine(kb)

        def everything():
            forget_derived(kb)
            return engine.query(EVERYTHING).n[0]

        warm, size = min(timed(everything) for _ in range(3))
        people = set(engine.query("find triple(?who, rdf:type, :Person).").who)
    cold, found = new_process(
        folder, f"import rulewright as rw; found = rw.Engine('{entailment}.kb').query({EVERYTHING!r})"
    )
    peer_load, peer_time, peer_people = peer(path)
    assert people == peer_people and found.n[0] == size
    speeds = peer_time / warm, verdict(peer_time >= 2 * warm), peer_time / cold, verdict(peer_time >= cold)
    return entailment, f"{size:,}", load, cold, warm, peer_load, peer_time, *speeds


def after_one_triple(folder):
    (path := folder / "small.ttl").write_text(HEAD + RDFS + university(TRIPLES // 10))
    with rw.KnowledgeBase() as kb:
        kb.load(path, entailment="rdfs")
        engine, question = rw.Engine(kb), "ASK { :new a :Person }"
        whole, _ = timed(lambda: engine.sparql(question))
        fact = [(EX + "new", EX + "memberOf", rw.Iri(EX + "d0"))]
        for name, change, holds in [("insert", kb.insert, True), ("retraction", kb.retract, False)] * 2:
            seconds, answer = timed(lambda: (change("triple", fact), engine.sparql(question))[1])  # noqa: B023
            assert answer is holds
            yield name, whole, seconds, whole / seconds, "at least 20", verdict(whole >= 20 * seconds)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as name:
        folder, data = Path(name), university(TRIPLES)
        header = "rules", "triples after", "load", "cold", "warm", "reasonable: load", "reason"
        header += "warm speed", "at least 2", "cold speed", "at least 1"
        cases = [("rdfs", RDFS), ("owl-rl", RDFS + OWL)]
        show(f"Entailment on {TRIPLES:,} triples", header, (measure(folder, *case, data) for case in cases))
        header = "change", "first query", "change and query", "speed", "target", ""
        show(f"SPARQL under RDFS on {TRIPLES // 10:,} triples, after one change", header, after_one_triple(folder))
