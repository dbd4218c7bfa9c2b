"""Kept facts, after each change, against deriving from nothing and against clingo."""

import random
import re

import pandas as pd
import pytest

import rulewright as rw
from rulewright.engine.chaining import solver, updates
from rulewright.engine.chaining.query import query_rows
from rulewright.engine.chaining.watch import Watch
from tests.engine.chaining.programs import Program, atom, random_program
from tests.engine.chaining.test_query import CLOSURES, engine_on, work

SEEDS = {"tuples": range(6), "arrays": range(6, 8), "kernels": range(9, 10), "hashed": range(11, 12)}
BASE = {"e": 2, "f": 2, "n": 1, "t": 3}
IS_BASE_FACT = re.compile(r"^[efnt]\([\d, ]+\)\.$", re.MULTILINE)


def stored(rules, facts):
    kb = rw.KnowledgeBase()
    for name, arity in BASE.items():
        kb.add(f"relation {name}({', '.join(f'c{at}: integer optional' for at in range(arity))}).")
        kb.insert(name, facts[name])
    kb.add(rules)
    return kb


def follow(seed, gaps, steps=6):
    """Change a random program's facts at random, and check each answer. Without gaps or equal rows, clingo can too."""
    program, rng = random_program(seed), random.Random(seed)
    rules, asp = (IS_BASE_FACT.sub("", text) for text in (program.rules, program.asp))

    def row(name):
        return tuple(None if gaps and rng.random() < 0.1 else rng.randrange(4) for _ in range(BASE[name]))

    facts = {name: list(dict.fromkeys(row(name) for _ in range(3 * arity))) for name, arity in BASE.items()}
    kb, derived = stored(rules, facts), list(program.arities)[4:]
    wholes = {name: atom(name, "XYZ"[: program.arities[name]])[0] for name in derived}
    parts = [atom(name, [rng.randrange(3), *"YZ"[: program.arities[name] - 1]])[0] for name in derived]
    parts += [f"n(?x) and {wholes[derived[-1]]}", f"?n = count({wholes[derived[0]]})"]
    asked = [*parts, *wholes.values()] if seed % 2 else parts
    watch = Watch(kb) if seed % 2 else None
    seen = {name: set(watch.rows(name)) for name in derived} if watch else {}
    for _ in range(steps):
        for name in rng.choices(list(BASE), k=rng.choice([1, 1, 3])):
            if (new := row(name)) not in facts[name] or gaps:
                kb.insert(name, [new])
                facts[name].append(new)
            if rng.random() < 0.7:
                kb.retract(name, [old := rng.choice(facts[name])])
                facts[name] = [each for each in facts[name] if each != old] or facts[name][:0]
                if not facts[name]:
                    kb.insert(name, [old])
                    facts[name].append(old)
        fresh = stored(rules, facts)
        for text in rng.sample(asked, len(asked) - 1):
            assert query_rows(kb, text) == query_rows(fresh, text), f"{seed}: {text}\n{rules}"
        if watch:
            for name, (added, removed) in watch.changed_rows().items():
                assert seen[name] >= set(removed) and not seen[name] & set(added)
                seen[name] = seen[name].difference(removed).union(added)
            assert seen == {name: set(query_rows(fresh, text)[1]) for name, text in wholes.items()}
        if watch and not gaps:
            stated = "".join(atom(name, each)[1] + "." for name, rows in facts.items() for each in rows)
            model = Program("", asp + stated, {}).model()
            assert seen == {name: model.get(name, set()) for name in derived}


@pytest.mark.parametrize("gaps", [False, True])
def test_every_step_agrees_with_deriving_from_nothing(route, gaps, monkeypatch):
    done, update = [], updates.Update.facts
    monkeypatch.setattr(updates.Update, "facts", lambda self: done.append(found := update(self)) or found)
    monkeypatch.setattr(solver, "FIRST_BUDGET", 10**7)  # So that no update is given up.
    for seed in SEEDS[route]:
        follow(seed, gaps)
    assert len(done) >= 3 * len(SEEDS[route])


def cost(kb, text):
    found, spent = work(kb, text)
    return len(found), spent


@pytest.mark.parametrize("rules", CLOSURES[:3])
def test_only_what_changed_is_worked_out(rules):
    kb = engine_on([(child, child // 2) for child in range(1, 8192)], rules + " top(?x) if e(?x, 0).").kb
    text = "find r(?x, ?y) and not top(?y)."
    size, whole = cost(kb, text)
    assert cost(kb, text) == (size, 0)
    kb.insert("other", [{"a": 1}])
    kb.add("unrelated(?a) if other(?a).")
    assert cost(kb, text) == (size, 0)
    kb.insert("e", [(8192, 4096)])
    found, spent = cost(kb, text)
    assert found == size + 13 and spent < whole / 5
    kb.retract("e", a=8192)
    found, spent = cost(kb, text)
    assert found == size and spent < whole / 5


def test_a_changed_rule_is_followed():
    engine = engine_on([(1, 2), (2, 3)], "r(?x, ?y) if e(?x, ?y). s(?x) if r(?x, 3).")
    assert list(engine.query("s(?x)")["x"]) == [2]
    engine.kb.add("r(?x, ?z) if r(?x, ?y) and e(?y, ?z).")
    assert list(engine.query("s(?x)")["x"]) == [1, 2]
    assert list(engine.query("r(0, 3). find s(?x).")["x"]) == [0, 1, 2]
    assert list(engine.query("s(?x)")["x"]) == [1, 2]
    engine.kb.undo()
    assert list(engine.query("s(?x)")["x"]) == [2]
    for value in ("1", "true"):  # which Python takes for equal
        assert str(engine.query(f"p({value}) if e(1, 2). find p(?x).")["x"][0]).lower() == value


def test_an_answer_is_the_callers_own():
    engine = engine_on([(1, 2), (2, 3)], CLOSURES[0])
    first = engine.query("r(?x, ?y)")
    first.loc[0, "x"] = 99
    assert list(engine.query("r(?x, ?y)")["x"]) == [1, 1, 2]


def test_a_host_can_ask_what_a_change_added_and_removed(tmp_path):
    with rw.KnowledgeBase(tmp_path / "a.kb") as kb, rw.KnowledgeBase(tmp_path / "a.kb") as other:
        kb.insert("e", pd.DataFrame({"a": ["x"], "b": ["y"]}))
        kb.add(CLOSURES[0])
        watch = rw.Engine(kb).watch("r")
        assert watch.changes() == {}
        kb.insert("e", [("y", "z")])
        added, removed = watch.changes()["r"]
        assert added.to_dict("list") == {"x": ["x", "y"], "y": ["z", "z"]} and removed.empty
        other.retract("e", a="x")
        assert watch.changed_rows() == {"r": ([], [("x", "y"), ("x", "z")])}
        kb.remove("r")
        assert watch.changed_rows() == {"r": ([], [("y", "z")])}
        with pytest.raises(rw.RuleError, match='no relation "r"'):
            rw.Engine(kb).watch("r")


def test_a_watch_outlives_the_ids_that_it_began_with(monkeypatch):
    monkeypatch.setattr("rulewright.engine.chaining.memory.SPARE_VALUES", -(10**6))  # so that nothing is kept
    kb = rw.KnowledgeBase()
    kb.insert("loan", {"c": ["ann", "bob"], "amount": [5, 7]})
    kb.add("twice(?c, 2 * ?a) if loan(?c, ?a).")
    watch = Watch(kb, "twice")
    kb.retract("loan", c="ann")
    kb.insert("loan", [("cy", 1)])
    assert watch.changed_rows() == {"twice": ([("cy", 2)], [("ann", 10)])}


def test_changes_to_a_relation_that_is_scanned_and_not_indexed(monkeypatch):
    monkeypatch.setattr("rulewright.engine.chaining.tables_numpy.PIECE", 16)
    monkeypatch.setattr("rulewright.engine.chaining.tables_numpy.SCANNED", 1)
    kb = rw.KnowledgeBase()
    kb.insert("edge", pd.DataFrame({"a": range(1, 600), "b": [node // 2 for node in range(1, 600)]}))
    kb.add("r(?x, ?y) if edge(?x, ?y). r(?x, ?z) if r(?x, ?y) and edge(?y, ?z).")
    before = query_rows(kb, "find r(?x, ?y).")[1]
    kb.retract("edge", a=200)
    kept = [(x, y) for x, y in before if not (x in (200, 400, 401) and y < 200)]
    assert query_rows(kb, "find r(?x, ?y).")[1] == kept
