import json
import re
import sys
import time
from concurrent.futures import ThreadPoolExecutor

import jsonschema
import pytest
import rdflib
from rdflib.plugins.stores.sparqlstore import SPARQLStore

import rulewright as rw
from tests.serving import BEARER, client, running

RICH, POOR, WATCHED = ({"income": x, "customer": c} for x, c in [(4000, "c1"), (2000, "c2"), (4000, "c9")])
WHO = "SELECT ?who { ?fact a rel:watched; attr:customer ?who }"


@pytest.fixture
def http(loans, tmp_path):
    with client(loans, log=tmp_path / "decisions.log", limits=rw.ServerLimits(records=300)) as http:
        yield http


def test_answers_are_the_engines_own_with_an_id(http, loans, tmp_path):
    records = [RICH, POOR, WATCHED, {"income": "lots"}, {}] * 50
    answers = [http.post("/decide", json=RICH).json(), *http.post("/decide", json=records).json()]
    ids = [answer.pop("id") for answer in answers]
    engine = rw.Engine(loans)
    assert answers == [engine.decide(record).to_dict() for record in [RICH, *records]]
    assert [(e.id, e.inputs) for e in rw.DecisionLog(tmp_path / "decisions.log").entries()] == [
        *zip(ids, [RICH, *records])
    ]
    assert http.post("/decide", json=[]).json() == []


def test_status_200_means_that_every_record_was_valid(http, tmp_path):
    bad = POOR | {"income": "lots"}
    assert [http.post("/decide", json=body).status_code for body in (RICH, [RICH, POOR], [])] == [200] * 3
    alone, listed = http.post("/decide", json=bad), http.post("/decide", json=[RICH, bad])
    assert alone.status_code == listed.status_code == 422 and "income" in alone.json()["problem"]
    assert [answer["decisions"]["loan"]["value"] for answer in listed.json()] == ["approve", None]
    assert rw.DecisionLog(tmp_path / "decisions.log").count(problems=True) == 2


def test_a_list_that_takes_too_long_is_refused_and_not_logged(loans, tmp_path):
    with client(loans, log=tmp_path / "a.log", limits=rw.ServerLimits(seconds=1e-9)) as http:
        answer = http.post("/decide", json=[RICH] * 100)
    assert (answer.status_code, "time limit" in answer.text) == (413, True)
    assert rw.DecisionLog(tmp_path / "a.log").count() == 0


@pytest.mark.skipif(sys.platform != "linux", reason="only Linux tells a process's memory")
def test_a_query_is_ended_at_the_memory_limit(loans):
    patterns = " ".join(f"?s{n} ?p{n} ?o{n} ." for n in range(12))
    with client(loans, limits=rw.ServerLimits(seconds=60, memory_bytes=200 * 2**20)) as http:
        answer = http.get("/sparql", params={"query": f"SELECT * {{ {patterns} }}"})
        assert (answer.status_code, "memory limit of 200 MB" in answer.text) == (413, True), answer.text
        assert http.get("/sparql", params={"query": "ASK {}"}).json()["boolean"] is True


def test_reasons_and_plans_on_request(http, loans):
    answer = http.post("/decide?reasons&explain=true&probabilities&goal=loan=approve&max_changes=1", json=POOR).json()
    engine = rw.Engine(loans)
    assert [each["text"] for each in answer["decisions"]["loan"]["reasons"]] == list(map(str, engine.reasons(POOR)))
    assert answer["explanation"] == engine.decide(POOR).explain()
    assert (answer["plans"]["status"], answer["plans"]["plans"][0]["changes"]) == ("optimal", {"income": 3000})


@pytest.mark.parametrize(
    ("address", "body", "status", "words"),
    [
        ("", b"{", 400, "not JSON"),
        ("", b"\xff", 400, "not UTF-8"),
        ("", b"7", 400, "JSON object"),
        ("", b"[{}, 7]", 400, "Item 2"),
        ("", b'{"income": 1, "income": 9000}', 400, "more than once"),
        pytest.param("", b"[" * 300_000, 413, "50 deep", id="deep"),
        pytest.param("", b'{"a": ' + b"[" * 50 + b"]" * 50 + b"}", 413, "50 deep", id="just too deep"),
        ("?reasons=1&reasons=2", b"{}", 400, "only once"),
        pytest.param("", b"9" * 5000, 400, "digits", id="digits"),
        pytest.param("", json.dumps([{}] * 301), 413, "limit is 300", id="long"),
        pytest.param("", json.dumps({"a": {"b": [0] * 19_999}}), 413, "20,001 fields and items", id="wide"),
        ("?reason=2", b"{}", 400, 'Did you mean "reasons"'),
        ("?reasons=-1", b"{}", 400, "whole number"),
        ("?decision=lone", b"{}", 400, 'Did you mean "loan"'),
        ("?goal=loan=yes", b"{}", 400, "No rule"),
    ],
)
def test_a_bad_request_is_refused_and_not_logged(http, tmp_path, address, body, status, words):
    answer = http.post(f"/decide{address}", content=body)
    assert (answer.status_code, words in answer.json()["error"]) == (status, True), answer.text
    assert rw.DecisionLog(tmp_path / "decisions.log").count() == 0


def test_queries_proofs_and_the_log(http):
    rows = {"columns": ["c"], "rows": [{"c": "c9"}]}
    assert http.get("/query", params={"query": "find watched(?c)."}).json() == rows
    assert http.post("/query", content="find watched(?c).").json() == rows
    assert "line 1" in http.post("/query", json={"query": "find watched("}).json()["error"]
    assert http.get("/why", params={"claim": 'watched("c1")'}).json()["holds"] is False
    assert http.post("/why", json={"claim": "loan", "record": WATCHED}).json()["rule"] == "rule listed"
    first, _ = http.post("/decide", json=[POOR, RICH]).json()
    assert [entry["id"] for entry in http.get("/log?outcome=loan=decline").json()] == [first["id"]]
    again = http.get(f"/log/{first['id']}").json()
    assert again["inputs"] == POOR and again["decisions"]["loan"]["reasons"]
    assert http.get("/log/none").status_code == 404


def test_the_sparql_protocol(http):
    as_query = {"content-type": "application/sparql-query"}
    for answer in (
        http.get("/sparql", params={"query": WHO}),
        http.post("/sparql", data={"query": WHO}),
        http.post("/sparql", content=WHO, headers=as_query),
    ):
        assert answer.headers["content-type"] == "application/sparql-results+json"
        assert answer.json()["results"]["bindings"] == [{"who": {"type": "literal", "value": "c9"}}]
    liking_csv = {"accept": "application/sparql-results+json;q=0.5, text/*"}
    assert http.get("/sparql", params={"query": WHO}, headers=liking_csv).text.split() == ["who", "c9"]
    construct = "# select\nPREFIX ask: <http://e.example/select#> CONSTRUCT WHERE { ?fact attr:customer ?who }"
    for media_type in ("text/turtle", "application/rdf+xml", "application/n-triples"):
        text = http.get("/sparql", params={"query": construct}, headers={"accept": media_type}).text
        assert list(rdflib.Graph().parse(data=text, format=media_type).objects()) == [rdflib.Literal("c9")]
    assert http.get("/sparql", params={"query": WHO}, headers={"accept": "text/turtle"}).status_code == 406
    for refused in (
        {"update": "CLEAR ALL"},
        {"query": "CLEAR ALL"},
        {"query": [WHO, WHO]},
        {"query": "SELECT"},
        {"a": 1},
    ):
        assert http.post("/sparql", data=refused).status_code == 400


def test_a_standard_client_works_and_a_slow_query_holds_up_nothing(loans):
    endless = "SELECT (COUNT(*) AS ?n) { " + " ".join(f"?s{n} ?p{n} ?o{n} ." for n in range(12)) + " }"
    with running(loans, "--time-limit", 3) as http, ThreadPoolExecutor(1) as pool:
        store = SPARQLStore(f"{http.base_url}sparql", headers=BEARER)
        assert [str(row.who) for row in store.query(WHO)] == ["c9"]
        slow = pool.submit(http.get, "/sparql", params={"query": endless})
        for _ in range(20):
            assert http.post("/decide?reasons", json=RICH).status_code == 200
        assert not slow.done()
        assert (slow.result().status_code, "time limit" in slow.result().text) == (413, True)
        assert http.get("/sparql", params={"query": "ASK {}"}).json()["boolean"] is True


def test_openapi_lists_every_route_and_types_the_records(http):
    from rulewright.server.routes import API

    document = http.get("/openapi.json").json()
    assert set(document["paths"]) == {route.path for route in API}
    record, answer = (document["components"]["schemas"][name] for name in ("Record", "Answer"))
    assert record["properties"] == {"income": {"type": "number", "minimum": 0}, "customer": {"type": "string"}}
    value = answer["properties"]["decisions"]["properties"]["loan"]["properties"]["value"]
    assert value["enum"] == ["refer", "approve", "decline", None]
    for each in http.post("/decide?reasons&explain&probabilities", json=[RICH, POOR, {}]).json():
        jsonschema.validate(each, answer)


def test_metrics_add_up_over_workers(loans):
    with running(loans, "--workers", 2) as http:
        for _ in range(20):
            http.post("/decide", json=[RICH, {}], headers={"connection": "close"})
        wanted = {
            'rulewright_decisions_total{decision="loan",rule="rich",outcome="approve"}': "20",
            'rulewright_requests_total{route="/decide",status="422"}': "20",
            'rulewright_request_seconds_bucket{route="/decide",le="+Inf"}': "20",
            "rulewright_problems_total": "20",
        }
        for _ in range(50):  # Each worker reports once a second.
            samples = dict(re.findall(r"^(rulewright\S+) (\S+)$", http.get("/metrics").text, re.MULTILINE))
            if wanted.items() <= samples.items():
                break
            time.sleep(0.1)
        assert {name: samples.get(name) for name in wanted} == wanted
