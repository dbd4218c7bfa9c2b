"""Whatever stops a write, the file is the old knowledge base or the new one."""

import os
import resource
import shutil
import signal
import tempfile
from itertools import count
from pathlib import Path

import pytest

import rulewright as rw
from rulewright.kb.sqlite import connection as database
from rulewright.kb.store import open_kb, read_rulebook, update
from tests.kb.helpers import RULES, contents, learned, sql

pytestmark = pytest.mark.filterwarnings("ignore:.*fork.*:DeprecationWarning")

NEWER = learned(RULES.replace("age >= 30", "age >= 35") + 'late("di", 2).', network=(("age", "h", 1.5),))
ROWS = [(f"backer {n}", f"borrower {n % 50}") for n in range(2500)]
WRITES = {
    "add": lambda kb: kb.add(NEWER),
    "insert": lambda kb: kb.insert("fresh", ROWS),
    "replace": lambda kb: kb.insert("backs", ROWS[:300], replace=True),
    "retract": lambda kb: kb.retract("backs", borrower="cy"),
    "declare": lambda kb: kb.declare("age", flexible=True),
    "restore": lambda kb: kb.restore(1),
    "remove": lambda kb: kb.remove("offer"),
    "redeclare": lambda kb: kb.add("relation backs(backer: text, borrower: text optional)."),
    "load": lambda kb: kb.load_all([kb.path.with_name(name) for name in ("more.rules", "more.csv", "more.ttl")]),
    "undo": lambda kb: kb.undo(),
}


def start(job):
    """Run a job in a child process, whose exit code is what the job returns."""
    if not (child := os.fork()):
        code = 99
        try:
            code = job()
        finally:
            os._exit(code if type(code) is int else 0)
    return child


def finish(child):
    return os.waitstatus_to_exitcode(os.waitpid(child, 0)[1])


def die_at_statement(number):
    calls = count(1)

    def run(self, *args, real=database.Database.run):
        if next(calls) == number:
            os.kill(os.getpid(), signal.SIGKILL)
        return real(self, *args)

    database.Database.run = run


def limit_files(size, die):
    """Writing past this offset of any file ends the process, or else fails as on a full disk."""
    signal.signal(signal.SIGXFSZ, signal.SIG_DFL if die else signal.SIG_IGN)
    resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
    resource.setrlimit(resource.RLIMIT_FSIZE, (size, size))


def state(path):
    with open_kb(path) as kb:
        found = contents(kb), [each.hash for each in kb.versions()]
    assert sql(path, "PRAGMA integrity_check") == [("ok",)]
    return found


@pytest.mark.parametrize("write", WRITES)
def test_kills_and_a_full_disk(kb, tmp_path, write, monkeypatch, record_property):
    (tmp_path / "more.rules").write_text('attribute more: text. late("ed", 1).')
    (tmp_path / "more.csv").write_text("a,b\n1,x\n2,y\n")
    (tmp_path / "more.ttl").write_text("<urn:a> <urn:knows> <urn:b> .")
    kb.insert("backs", ROWS[:200])
    kb.add("attribute spare: text.")
    path = tmp_path / "copy.kb"

    def attempt(trap):
        with rw.KnowledgeBase(path) as opened:
            if write == "undo":
                opened.add(NEWER)
            trap()
            try:
                WRITES[write](opened)
            except rw.Error as error:
                return 3 if "disk may be full" in str(error) else 4
        return 0

    def outcome(trap):
        Path(f"{path}-journal").unlink(missing_ok=True)
        shutil.copy(kb.path, path)
        return finish(start(lambda: attempt(trap))), state(path)

    calls, real = [], database.Database.run
    shutil.copy(kb.path, path)
    with monkeypatch.context() as patch:
        attempt(lambda: patch.setattr(database.Database, "run", lambda *args: calls.append(1) or real(*args)))
    new, size = state(path), max(path.stat().st_size, kb.path.stat().st_size)
    old = outcome(lambda: os._exit(0))[1]
    assert old != new

    kills = full = 0
    for number in sorted({*range(1, len(calls), len(calls) // 7 + 1), len(calls)}):
        assert outcome(lambda: die_at_statement(number)) == (-signal.SIGKILL, old)  # noqa: B023
        kills += 1
    # These strike inside the commit: while the journal is written, and then while the file itself is.
    for offset in [100, 5000, *range(20_000, size, size // 7), size - 1]:
        code, found = outcome(lambda: limit_files(offset, die=True))  # noqa: B023
        assert (code, found) in [(-signal.SIGXFSZ, old), (0, new)]
        kills += code != 0
    for offset in (100, size // 3, size - 1):
        code, found = outcome(lambda: limit_files(offset, die=False))  # noqa: B023
        assert (code, found) in [(3, old), (0, new)]
        full += code != 0
    assert full
    record_property("kills", kills)
    record_property("full disks", full)


def test_a_new_file_appears_whole_or_not_at_all(tmp_path, record_property):
    path = tmp_path / "new.kb"
    for kills in count():
        if not finish(start(lambda: (die_at_statement(1 + 15 * kills), update(path, lambda kb: kb.add(NEWER))))):  # noqa: B023
            break
        assert not path.exists()
    assert kills > 5
    assert read_rulebook(path) == NEWER
    record_property("kills", kills)
    (folder := tmp_path / "folder").mkdir()
    with pytest.raises(rw.Error):
        update(folder / "new.kb", lambda kb: (kb.add(NEWER), kb.add("nonsense")))
    assert not list(folder.iterdir())
    update(folder / "new.kb", lambda kb: kb.add(NEWER))
    assert [read_rulebook(each) for each in folder.iterdir()] == [NEWER]


def test_two_writers_beside_readers(tmp_path):
    path = tmp_path / "shared.kb"

    def write(name):
        for n in range(12):

            def change(kb, n=n):
                kb.add(f"decision {name}{n} first {{ otherwise 1. }}")
                kb.insert("log", [(name, n)])

            update(path, change)

    def read():
        for _ in range(40):
            if path.exists():
                with open_kb(path) as kb, kb.snapshot():
                    assert len(kb.rulebook.decisions) == kb.count("rule") == kb.count("log") == len(kb.versions())

    writers = [start(lambda: write("a")), start(lambda: write("b"))]
    first = finish(start(read))
    assert [first, *map(finish, [start(read), start(read), *writers])] == [0] * 5
    assert len(read_rulebook(path).decisions) == 24


def test_a_writer_that_never_ends_is_reported(kb, monkeypatch):
    monkeypatch.setattr(database, "WAIT_SECONDS", 0.05)
    with rw.KnowledgeBase(kb.path) as other, kb.transaction(), pytest.raises(rw.Error, match="in use"):
        other.add("attribute x: text.")


def test_a_file_that_is_not_ours_is_left_as_it_is(kb, tmp_path):
    sql(tmp_path / "other.db", "CREATE TABLE t (a)")
    (tmp_path / "data.csv").write_text("a,b\n1,2\n" * 100)
    (tmp_path / "byte").write_text("x")
    sql(kb.path, "PRAGMA user_version = 3")
    for name, message in [("other.db", "not a"), ("data.csv", "not a"), ("byte", "not a"), (kb.path.name, "newer")]:
        before = (tmp_path / name).read_bytes()
        for use in (rw.KnowledgeBase, open_kb, lambda path: update(path, lambda opened: opened.add(RULES))):
            with pytest.raises(rw.Error, match=f"{name}.* {message} Rulewright"):
                use(tmp_path / name)
        assert (tmp_path / name).read_bytes() == before


def test_paths_that_hold_no_knowledge_base(tmp_path):
    (tmp_path / "empty.kb").touch()
    for name, message in [("absent.kb", "no file"), ("empty.kb", "is empty"), (".", "not a file")]:
        with pytest.raises(rw.Error, match=message):
            open_kb(tmp_path / name)
    for name, message in [("no/a.kb", "no folder"), ("a.rules", "rule text")]:
        with pytest.raises(rw.Error, match=message):
            rw.KnowledgeBase(tmp_path / name)
    assert [each.name for each in tmp_path.iterdir()] == ["empty.kb"]
    rw.KnowledgeBase(tmp_path / "a ?#%.kb").close()
    assert (tmp_path / "a ?#%.kb").exists()


def test_damage_gets_a_message_and_never_other_rules(kb, tmp_path):
    data, path, noticed = kb.path.read_bytes(), tmp_path / "damaged.kb", 0
    wrecks = [data[:size] for size in (50, 4096, len(data) // 2)] + [data.replace(b"age >= 30", b"age >= 80")]
    wrecks += [
        data[:at] + b"\xa5" * 40 + data[at + 40 :] for page in range(0, 120_000, 4096) for at in (page + 4, page + 4050)
    ]
    wrecks.append(data.replace(b"CREATE TABLE rw_sources", b"CREATE \xffABLE rw_sources"))
    for wreck in wrecks:
        path.write_bytes(wreck)
        try:
            with open_kb(path) as opened:
                assert contents(opened)[0] == str(kb.rulebook)
        except rw.Error as error:
            assert "damaged" in str(error) or "not a Rulewright" in str(error)
            noticed += 1
    assert noticed > 10


def test_a_read_only_file_is_read_and_never_changed(kb):
    with tempfile.TemporaryDirectory() as folder:
        path = Path(shutil.copy(kb.path, folder))

        def use():
            if os.getuid() == 0:  # An administrator may write anywhere.
                os.setuid(65534)
            with rw.KnowledgeBase(path) as opened, pytest.raises(rw.Error, match="read-only"):
                assert opened.rows("backs")
                opened.retract("backs", backer="ann")

        os.chmod(folder, 0o555)
        for mode in (0o444, 0o666):
            path.chmod(mode)
            assert finish(start(use)) == 0
        assert path.read_bytes() == kb.path.read_bytes()


def test_a_file_of_format_1_opens_and_can_be_changed(tmp_path):
    """format-1.kb holds made-up content. Never make it anew: every later release must open this very file."""
    path = Path(shutil.copy(Path(__file__).with_name("format-1.kb"), tmp_path))
    assert sql(path, "PRAGMA user_version") == [(1,)]
    with rw.KnowledgeBase(path) as kb:
        assert kb.version(1).attributes["age"].flexible is False
        assert kb.rulebook.attributes["age"].flexible is True
        assert kb.rulebook.origins[0].network == (("age", "h1", 0.1 + 0.2),)
        assert repr(kb.rows("Late")) == "[('é', 1, 0.30000000000000004, True, datetime.date(2020, 2, 29))]"
        assert kb.rows("rule", ["outcome"], {"decision": "offer"}) == [(False,), (True,)]
        assert rw.Engine(kb).decide({"customer": "ann", "age": 20, "debt": 5, "home": "rent"})["risk"] == "bad"
        (tmp_path / "pays.csv").write_text("who,sum\nann,2\n")
        kb.load(tmp_path / "pays.csv")
        assert kb.rows("pays") == [("ann", 2)]
        kb.add(NEWER)
        kb.restore(1)
        assert len(kb.versions()) == 4
