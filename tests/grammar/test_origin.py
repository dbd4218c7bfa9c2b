import copy
import json
import pickle
from dataclasses import replace

import pandas as pd
import pytest

import rulewright as rw

# Every key that format 1 wrote.
FORMAT_1 = {
    "decision": "d",
    "method": "auto",
    "settings": {"target": "y", "missing": [], "seed": 0, "plain": False, "costs": {"a": 5}, "cutoff": ["a", 0.2]},
    "scores": {"accuracy": 1.0, "auc": None, "baseline": 1.0, "rows": 9, "undecided": 0, "how": "t.csv", "naive": 0.5}
    | {"fidelity": 0.9, "constant": 0.6, "fidelity_rows": 4, "queries": 99, "links": 1, "hidden": 0},
    "data": {
        "rows": 9,
        "classes": [["a", 4], ["b", 5]],
        "fingerprint": "00ff",
        "attributes": {
            "x": {"edges": [1.0], "negative": False, "counts": [4, 5, 0]},
            "job": {"values": ["clerk"], "counts": [8, 0, 1]},
        },
    },
    "network": [["x", "d", 0.5]],
    "curve": [{"terms": 1, "kind": "tree", "training_accuracy": 0.8, "chosen": True, "accuracy": 0.7}],
    "notes": ["Left out `id`.", 'No rule gives "c": too rare, or too like another class.'],
}
RULES = """attribute x: number.
decision d first { if x > 1 then "a" confidence 0.9. otherwise "b" confidence 0.7. }"""


def test_format_1_is_read_whole():
    origin = rw.Origin.from_dict(FORMAT_1)
    assert origin.to_dict() == FORMAT_1 | {"note_kinds": ["general", "cutoff"]}
    assert origin.data.attributes["job"].labels == origin.data["attributes"]["job"]["values"] == ("clerk",)
    assert origin.settings.target == "y" and origin.settings["costs"] == {"a": 5}
    assert origin.network[0].weight == 0.5 and origin.scores["auc"] is None
    # pandas 2 also makes a column of each field that was not measured.
    assert pd.DataFrame(origin.curve).dropna(axis=1).to_dict("records") == FORMAT_1["curve"]


def test_what_was_not_measured_has_no_key():
    scores = rw.Scores(fidelity=0.9)
    assert scores == {"fidelity": 0.9} and repr(scores) == "Scores(fidelity=0.9)"
    assert scores.accuracy is None and "accuracy" not in scores and not rw.TrainingData()


@pytest.mark.parametrize("damage", [{"scores": []}, {"notes": "x"}, {"curve": [{}]}, {"note_kinds": []}, {"method": 1}])
def test_damage_is_refused(damage):
    with pytest.raises((TypeError, ValueError)):
        rw.Origin.from_dict(FORMAT_1 | damage)


def test_a_cutoff_drops_notes_by_their_kind_wherever_they_have_been(tmp_path):
    notes = rw.Note("No rule gives a reason."), rw.Note("Worded anew.", "cutoff")
    rulebook = replace(rw.parse(RULES), origins=(rw.Origin("d", "auto", notes=notes),))
    with rw.KnowledgeBase(tmp_path / "a.kb") as kb:
        kb.add(rulebook)
    with rw.KnowledgeBase(tmp_path / "a.kb") as kb:
        stored = kb.rulebook
    for each in (stored, copy.deepcopy(rulebook), pickle.loads(pickle.dumps(rulebook))):
        kept, added = rw.move_cutoff(each, "a", 0.2).origin.notes
        assert kept == "No rule gives a reason." and added.kind == "cutoff"


def test_a_learned_origin_comes_back_equal():
    frame = pd.DataFrame({"x": [1.5, 2.5, 3.5, 4.5] * 10, "y": ["a", "a", "b", "b"] * 10})
    origin = rw.learn(frame, "y", method="cart", validate=2).origin
    assert rw.Origin.from_dict(json.loads(json.dumps(origin.to_dict()))) == origin
