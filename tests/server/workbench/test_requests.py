"""What the workbench refuses, without a browser."""

import tempfile

import pytest

import rulewright as rw
from rulewright.server.workbench import asking
from tests.serving import client

RULES = 'attribute x: number.\n\ndecision d first {\n  if x > 1 then "a".\n  otherwise "b".\n}\n'
DRAFT = {"draft": RULES.replace("> 1", "> 2"), "base": RULES}


@pytest.fixture
def path(tmp_path):
    with rw.KnowledgeBase(tmp_path / "a.kb") as kb:
        kb.add(RULES)
    return tmp_path / "a.kb"


def test_nothing_changes_without_edit(path):
    before = path.read_bytes()
    with client(path) as http:
        for name in ("save", "edit", "learn", "columns"):
            assert http.post(f"/workbench/{name}", data=DRAFT).status_code == 403
        assert http.post("/workbench/save", data={"version": 1, "latest": 1}).status_code == 403
        for page in ("/", "/text", "/versions?number=1"):
            html = http.get(page).text
            assert "read only" in html and "data-field" not in html and "<textarea" not in html
        assert "keeps no log" in http.get("/monitor").text
        assert http.get("/", headers={"authorization": ""}).status_code == 401
    assert path.read_bytes() == before


def test_a_stale_or_broken_change_is_not_saved(path):
    with client(path, edit=True) as http:
        assert http.post("/workbench/save", data=DRAFT | {"draft": "decision"}).status_code == 400
        assert http.post("/workbench/save", data={"base": RULES}).status_code == 400
        assert http.post("/workbench/save", data=DRAFT).status_code == 200
        assert http.post("/workbench/save", data=DRAFT | {"draft": RULES.replace("> 1", "> 3")}).status_code == 409
        assert http.post("/workbench/save", data={"version": 1, "latest": 1}).status_code == 409
    assert str(rw.read_rulebook(path)) == DRAFT["draft"]


def test_an_upload_stays_in_its_folder_and_no_message_names_that(path, tmp_path, monkeypatch):
    (uploads := tmp_path / "uploads").mkdir()
    monkeypatch.setattr(tempfile, "tempdir", str(uploads))
    with client(path) as http:
        table = {"table": ("../up.parquet", b"")}
        answer = http.post("/workbench/download", data={"what": "decisions", "format": "csv"}, files=table)
    assert answer.status_code == 400 and "up.parquet" in answer.text and str(tmp_path) not in answer.text
    assert list(uploads.iterdir()) == []


@pytest.mark.parametrize(
    ("query", "answer", "shown", "absent"),
    [
        ("find far(?a, ?b).", '?a = "ann" and ?b = "cy"', ["ann", "bob", "cy"], "dee"),
        (
            "find near(?a, ?b) and near(?b, ?c) order by ?a limit 2",
            '?a = "bob" and ?b = "cy" and ?c = "dee"',
            ["dee"],
            "ann",
        ),
        ("own(?x) if near(?x, ?_). find own(?who).", '?who = "cy"', ["own", "cy"], "ann"),
    ],
)
def test_a_proof_is_of_the_answer_that_was_opened(query, answer, shown, absent):
    facts = 'near("ann", "bob"). near("bob", "cy"). near("cy", "dee"). far(?a, ?c) if near(?a, ?b) and near(?b, ?c).'
    html = asking._proof(rw.Engine(rw.parse(facts)), query, answer)
    assert all(word in html for word in shown) and absent not in html and "badge bad" not in html


def test_an_amount_is_shown_with_its_range_and_its_flips_are_summed_up(tmp_path):
    text = "attribute x: number. decision price first { otherwise 10 * x. }"
    text += " let price_low = price - 1. let price_high = price + 1."
    (tmp_path / "a.rules").write_text(text)
    with client(tmp_path / "a.rules", log=tmp_path / "a.log") as http:
        http.post("/decide", json=[{"x": 1}, {"x": 3}])
        tried = http.post("/workbench/decide", data={"value:x": "2"}).text
        draft, table = {"draft": text.replace("10 *", "11 *")}, {"table": ("a.csv", b"x\n1\n3\n")}
        in_log = http.post("/workbench/flips-in-log", data=draft).text
        in_table = http.post("/workbench/flips-in-table", data=draft, files=table).text
    assert "<b>19</b> to <b>21</b>" in tried and "price_low" not in tried
    for html in (in_log, in_table):
        assert "price rises in 2, by 2 on average and 3 at most." in html and "How many" not in html


def test_the_monitor_sums_the_classes_that_have_no_column(tmp_path):
    lines = " ".join(f'if x = {n} then "c{n}".' for n in range(10))
    (tmp_path / "a.rules").write_text(f"attribute x: integer. decision kind first {{ {lines} }}")
    with client(tmp_path / "a.rules", log=tmp_path / "a.log") as http:
        http.post("/decide", json=[{"x": n} for n in range(10)])
        html = http.post("/workbench/periods", data={"period": "day"}).text
    assert "All others" in html and html.count(">10.0%<") == 8 and html.count(">20.0%<") == 1
