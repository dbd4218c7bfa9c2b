"""Every file of format 1 opens whole, and means what it meant. Both .kb files here were made by release 0.1.0."""

import hashlib
import json
import re
import shutil
import signal
import sqlite3
from contextlib import closing
from dataclasses import replace
from itertools import count
from pathlib import Path

import pytest

import rulewright as rw
from rulewright import grammar
from rulewright.grammar import model as m
from rulewright.grammar.text.parser import read
from rulewright.kb import rule_facts
from rulewright.kb.built_in import RESERVED
from tests.kb.helpers import contents, sql
from tests.kb.test_durability import die_at_statement, finish, limit_files, start

pytestmark = pytest.mark.filterwarnings("ignore:.*fork.*:DeprecationWarning")

# What release 0.1.0 printed in backticks: these anywhere, and those as a relation's name too.
QUOTED = "if then otherwise and or not in is true false change for"
QUOTED_RELATIONS = """attribute score decision relation action constraint assert belief example find
    count sum min max mean"""
PLANNED = """let collect unique codes list timestamp protected prefix triple order by limit abs round floor ceiling clip
    exp log upper lower trim length substring starts_with ends_with contains size rdf owl"""


def copy_of(name, tmp_path):
    return Path(shutil.copy(Path(__file__).with_name(name), tmp_path))


@pytest.fixture
def learned(tmp_path):
    """Version 1 learned `risk` with the codes -999 and "unknown", 2 wrote `overdrawn`, and 3 learned with -1."""
    return copy_of("format-1-learned.kb", tmp_path)


def add_version(path, texts):
    """Store statements as format 1 did."""
    with closing(sqlite3.connect(path)) as db, db:
        first = db.execute("SELECT max(id) + 1 FROM rw_statements").fetchone()[0]
        texts = [text + "\n" for text in texts]
        db.executemany("INSERT INTO rw_statements (kind, text) VALUES ('any', ?)", [(text,) for text in texts])
        row = json.dumps([[first, first + len(texts) - 1]]), hashlib.sha256("\0".join(texts).encode()).hexdigest()
        db.execute("INSERT INTO rw_versions VALUES (NULL, '2026-01-01T00:00:00Z', '', '', 0, ?, '[]', '[]', ?)", row)


def whole(path):
    with rw.KnowledgeBase(path) as kb:
        return contents(kb), kb.versions(), [str(kb.version(each.number)) for each in kb.versions()]


@pytest.mark.parametrize(
    ("version", "outcomes"),
    [(1, "good bad good bad bad"), (2, "good bad good bad bad"), (3, "bad good bad bad bad")],
)
def test_each_version_decides_as_the_release_did(learned, version, outcomes):
    cells = [(-999, 0.1), (-1, 0.1), ("-999.0", "10%"), (30, "80%"), (5, 0.1)]
    with rw.KnowledgeBase(learned) as kb:
        rulebook = kb.version(version)
        assert kb.versions()[version - 1].hash == rulebook.version
    engine = rw.Engine(rw.parse(str(rulebook)), "risk")  # The text alone has the meaning.
    assert [engine.decide({"months": months, "ratio": ratio})["risk"] for months, ratio in cells] == outcomes.split()


def test_codes_go_only_to_the_attributes_that_their_decision_reads(learned):
    with rw.KnowledgeBase(learned) as kb:
        assert kb.version(2).attributes["months"].missing == (-999, "unknown")
        engine = rw.Engine(kb.version(2), "overdrawn")
    assert engine.decide({"balance": -999, "pct_used": 0})["overdrawn"] is True
    assert engine.decide({"balance": 5, "pct_used": "95%"})["overdrawn"] is True


@pytest.mark.parametrize("mode", [0o444, 0o644])
def test_reading_never_changes_the_file(learned, mode):
    before = learned.read_bytes()
    learned.chmod(mode)
    with rw.KnowledgeBase(learned) as kb:
        assert len(kb.versions()) == 3
        assert rw.Engine(kb).sparql('ASK { ?r a rel:rule_decision ; attr:decision "risk" }')
        kb.copy_to(learned.with_name("copy.kb"))
        if mode == 0o444:
            with pytest.raises(rw.Error, match="read-only"):
                kb.insert("late", [("ann",)])
    assert learned.read_bytes() == before
    assert whole(learned.with_name("copy.kb")) == whole(learned)


def test_the_first_change_upgrades_the_file_and_other_readers_follow(learned):
    before = whole(learned)
    with rw.KnowledgeBase(learned) as reader, rw.KnowledgeBase(learned) as late, rw.KnowledgeBase(learned) as writer:
        stamp = reader.stamp
        writer.insert("late", [("ann",)])
        assert sql(learned, "PRAGMA user_version") == [(2,)]
        assert reader.stamp != stamp
        late.insert("late", [("bob",)])
        assert reader.rows("late") == [("ann",), ("bob",)]
        late.remove("late")
    assert whole(learned) == before


def test_a_reader_sees_what_the_old_release_writes_meanwhile(learned):
    with rw.KnowledgeBase(learned) as kb:
        add_version(learned, ["attribute let: text."])
        assert list(kb.rulebook.attributes) == ["let"]


def test_an_upgrade_that_is_killed_loses_nothing(learned, tmp_path):
    original, before = learned.read_bytes(), whole(learned)

    def attempt(trap):
        with rw.KnowledgeBase(learned) as kb:
            trap()
            with kb.transaction():
                pass

    def killed(trap):
        learned.write_bytes(original)
        code = finish(start(lambda: attempt(trap)))
        assert whole(learned) == before
        assert sql(learned, "PRAGMA integrity_check") == [("ok",)]
        return code

    for kills in count():
        if killed(lambda: die_at_statement(1 + 20 * kills)) == 0:  # noqa: B023
            break
    assert kills > 3
    for offset in (100, 5000, len(original) - 1):
        assert killed(lambda: limit_files(offset, die=True)) == -signal.SIGXFSZ  # noqa: B023


def test_old_text_is_not_checked_again(learned):
    add_version(learned, ["attribute a: number from 5 to 1."])
    assert rw.read_rulebook(learned).attributes["a"].low == 5


def test_damaged_rules_are_not_upgraded(learned):
    sql(learned, "UPDATE rw_statements SET text = replace(text, '> 90', '> 10')")
    with pytest.raises(rw.DataError, match="damaged"):
        rw.read_rulebook(learned)


@pytest.mark.parametrize("format", [1, 2])
def test_rule_facts_of_another_shape_are_rebuilt(learned, format, monkeypatch):
    add_version(learned, ["decision d first {\n  otherwise 1.\n}", "named(?d) if rule_decision(?d, ?_, ?_)."])
    if format == 2:
        with rw.KnowledgeBase(learned) as kb, kb.transaction():
            pass
    old = rule_facts.BUILT_IN["rule_decision"]
    wider = replace(old, columns=(*old.columns, m.Attribute("more", "integer")))
    monkeypatch.setitem(rule_facts.BUILT_IN, "rule_decision", wider)
    real = rule_facts._Facts.add
    monkeypatch.setattr(rule_facts._Facts, "add", lambda s, name, *row: real(s, name, *row, *[7] * (name == old.name)))
    with rw.KnowledgeBase(learned) as kb:
        assert kb.rows("rule_decision", ["decision", "more"]) == [("d", 7)]
        if format == 1:
            assert rw.Engine(kb).query("find named(?d).").d.tolist() == ["d"]


def test_an_export_of_format_1_keeps_its_codes_and_names(tmp_path):
    text = "attribute let: integer optional.\ndecision d first {\n  if let < 0 then 1.\n  otherwise 0.\n}\n"
    origin = json.dumps({"decision": "d", "method": "cart", "settings": {"missing": ["-999"]}})
    (tmp_path / "old.ttl").write_text(
        f"@prefix rw: <urn:rulewright:> . rw:rulebook rw:format 1 ; rw:text {json.dumps(text)} ."
        f"<urn:rulewright:rulebook/1> rw:origin {json.dumps(origin)} ."
    )
    with rw.KnowledgeBase() as kb:
        kb.load(tmp_path / "old.ttl")
        assert kb.rulebook.attributes["let"].missing == (-999,)


def todays_words():
    """Every word that the grammar, a table of functions or the built-in relations could give a meaning of their own."""
    folder = Path(grammar.__file__).parent
    words = set(re.findall(r"(?<![\\\w])[a-z_]{2,}", re.sub("//.*", "", (folder / "text" / "rules.lark").read_text())))
    for source in folder.rglob("*function*.py"):
        words.update(re.findall(r'"([a-z_]+)"', source.read_text()))
    columns = (column.name for relation in rule_facts.BUILT_IN.values() for column in relation.columns)
    return sorted(words.union(rule_facts.BUILT_IN, columns, PLANNED.split()))


# Statements as 0.1.0 printed them. N is the word as a name, R as a relation's name, and K a number of its own.
AS_NAMES = {
    "attributes and labels": [
        "attribute N: integer optional flexible.",
        "score sK {\n  N.\n  2 * N if N > 1 and N in (2, 3).\n  -N if N is missing.\n}",
        'decision dK first {\n  N: if N - 1 < sK then "yes".\n  otherwise "no".\n}',
        'assert more N never hurts dK = "yes".',
        'example (N: 2) gives dK = "yes".',
        'action if N > 0 change N from 1 to 2 then dK from "no" to "yes".',
    ],
    "scores and claims": ["score N {\n  1.\n}", "assert N: N > 0.", "constraint if N > 0 then not N > 5."],
    "decisions": ["decision N first {\n  otherwise 1.\n}", "decision dK first {\n  if N = 1 then 2.\n}"],
    "declared relations": [
        "relation R(N: text, n2: integer optional).",
        'R("a", 1).',
        "seenK(?x) if R(N: ?x) and not R(?x, 2).",
        'decision dK first {\n  if R("a", ?_) then 1.\n}',
    ],
    "derived relations": ['R("a", "b", "c").', "R(?x, ?x, ?x) if R(?x, ?_, ?_).", "seenK(?x) if R(?_, ?x, ?x)."],
    "relations of two": ['R("a", "b").', 'seenK(?x) if R(?x, "b") and count(R(?x, ?_)) = 1.'],
}


def spelt(template, words, quote_all):
    def name(word, quoted):
        return f"`{word}`" if quote_all or word in quoted.split() else word

    statements = []
    for number, word in enumerate(words):
        parts = {"N": name(word, QUOTED), "R": name(word, f"{QUOTED} {QUOTED_RELATIONS}"), "K": str(number)}
        statements += [re.sub("[NRK]", lambda found: parts[found[0]], line) for line in template]  # noqa: B023
    return statements


@pytest.mark.parametrize("role", AS_NAMES)
def test_any_word_of_today_may_be_a_name_in_format_1(tmp_path, role):
    path, words = copy_of("format-1.kb", tmp_path), [word for word in todays_words() if word not in RESERVED]
    if role == "declared relations":  # Each gets a table, which is slow, so only the words that may open one are tried.
        words = [
            word for word in words if word in f"{PLANNED} {QUOTED_RELATIONS}".split() or word in rule_facts.BUILT_IN
        ]
    add_version(path, spelt(AS_NAMES[role], words, quote_all=False))
    meant = tuple(read("\n".join(spelt(AS_NAMES[role], words, quote_all=True))))
    with rw.KnowledgeBase(path) as kb:
        assert kb.rulebook.statements == meant
        number = len(kb.versions())
        kb.restore(1)
        kb.restore(number)
    with rw.KnowledgeBase(path) as kb:
        assert kb.rulebook.statements == meant
        if "relations" in role:
            asked = " and ".join(f"seen{number}(?x)" for number in range(len(words)))
            assert rw.Engine(kb).query(f"find {asked}.").x.tolist() == ["a"]


def test_a_stored_table_may_have_the_name_of_a_later_built_in(tmp_path):
    path, names = copy_of("format-1.kb", tmp_path), sorted({*rule_facts.BUILT_IN, "triple", "let", "size"} - RESERVED)
    for name in names:
        sql(path, f'CREATE TABLE "{name}" (_fact INTEGER PRIMARY KEY, "codes" TEXT, _source INTEGER)')
        sql(path, f"INSERT INTO \"{name}\" VALUES (1, 'mine', NULL)")
        row = name, f"relation {name}(codes: text optional).", name
        sql(path, "INSERT INTO rw_relations VALUES (NULL, ?, 'inserted', ?, ?, '[\"codes\"]', '[]')", row)
    with rw.KnowledgeBase(path) as kb:
        for name in names:
            assert rw.Engine(kb).query(f"find `{name}`(?x).").x.tolist() == ["mine"]
            kb.insert(name, [("too",)])
            assert kb.rows(name) == [("mine",), ("too",)]
            kb.remove(name)
        assert kb.relations.keys() >= rule_facts.BUILT_IN.keys()
