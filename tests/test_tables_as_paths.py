"""Every public call that takes a table gives the same for a frame and for its file."""

import inspect
from functools import cache
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from sklearn.compose import make_column_transformer
from sklearn.neural_network import MLPClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

import rulewright as rw

rng = np.random.default_rng(0)
FRAME = pd.DataFrame({"debt": rng.integers(0, 100, 80), "plan": rng.choice(["basic", "plus"], 80)})
FRAME["status"] = np.where((FRAME["debt"] > 40) & (FRAME["plan"] == "basic"), "bad", "good")
TEXT = """
attribute debt: integer flexible cost 1 per 1.
attribute plan: {"basic", "plus"} flexible cost 9.
decision status { if debt > 40 and plan = "basic" then "bad". otherwise "good". }
"""
RULES = rw.parse(TEXT)
GOAL = {"status": "good"}
MINING = {"flexible": ["plan"], "stable": ["debt"], "min_support": 2}


@cache
def engine():
    return rw.Engine(RULES)


@cache
def adviser():
    return rw.Engine(rw.mine_actions(FRAME, "status", "bad", "good", **MINING).rulebook)


@cache
def network():
    return rw.networks.train(FRAME, "status")


def classifier(table=FRAME):
    return rw.RuleClassifier(method="cart", exclude=["status"]).fit(table, FRAME["status"])


def regressor(table=FRAME):
    return rw.RuleRegressor(max_terms=2, exclude=["debt"]).fit(table, FRAME["debt"])


def perceptron():
    scale = make_column_transformer((StandardScaler(), ["debt"]))
    return make_pipeline(scale, MLPClassifier((2,), solver="lbfgs", random_state=0)).fit(
        FRAME[["debt"]], FRAME["status"]
    )


def decided_by_debt():
    return engine().decide_frame(FRAME).join(FRAME["debt"])


def written(write):
    write("out.csv")
    return Path("out.csv").read_text()


def stored(change):
    with rw.KnowledgeBase() as kb:
        kb.insert("loan", FRAME.head(5).assign(debt=-1))
        kb.insert("loan", FRAME.tail(5))
        return change(kb), kb.rows("loan")


CALLS = {
    "read_table": rw.read_table,
    "write_table": lambda t: written(lambda out: rw.write_table(t, out)),
    "learn": lambda t: rw.learn(t, "status", method="cart", validate=False),
    "learn_series": lambda t: rw.learn_series(t, "debt", 1, method="cart"),
    "lag_table": lambda t: rw.lag_table(t, "debt", 1),
    "monitor": lambda t: rw.monitor(RULES, decided_by_debt(), t, key="debt", target="debt").periods,
    "rank": lambda t: rw.rank(t, "status"),
    "extract": lambda t: rw.extract(lambda rows: rows["plan"] == "plus", t, max_terms=1, exclude=["status"]),
    "evaluate": lambda t: rw.evaluate(RULES, t),
    "evidence": lambda t: rw.evidence(RULES, t).to_dict(),
    "refit": lambda t: rw.refit(RULES, t),
    "cutoff_table": lambda t: rw.cutoff_table(rw.refit(RULES, t), t),
    "move_cutoff": lambda t: rw.move_cutoff(rw.refit(RULES, t), "bad", frame=t, approval_rate=0.5),
    "measure": lambda t: rw.measure(RULES, t),
    "find_rules": lambda t: rw.find_rules(RULES, t, sort="lift"),
    "unexpected": lambda t: rw.unexpected(RULES, t),
    "diff": lambda t: rw.diff(RULES, rw.parse(TEXT.replace("40", "60")), t).flips,
    "write_report": lambda t: rw.write_report(RULES, t, "out.html").notices,
    "mine_actions": lambda t: rw.mine_actions(t, "status", "bad", "good", **MINING).to_frame(),
    "lowest_cost": lambda t: str(rw.lowest_cost(t, "status", "bad", "good", known_cost=50, **MINING)),
    "Engine.decide_frame": lambda t: engine().decide_frame(t, reasons=1),
    "Engine.decide_file": lambda t: written(lambda out: engine().decide_file(t, out)),
    "Engine.holds_frame": lambda t: engine().holds_frame(["debt > 40"], t)[0],
    "Engine.recommend_frame": lambda t: engine().recommend_frame(t, GOAL),
    "Engine.recommend_each": lambda t: list(engine().recommend_each(t, GOAL, count=2)),
    "Engine.recommend_file": lambda t: written(lambda out: engine().recommend_file(t, out, GOAL)),
    "Engine.advise": lambda t: adviser().advise(t),
    "Engine.advise_frame": lambda t: adviser().advise_frame(t),
    "Engine.advise_records": lambda t: pd.DataFrame(adviser().advise_records(t)[0]),
    "Engine.advise_file": lambda t: written(lambda out: adviser().advise_file(t, out)),
    "KnowledgeBase.insert": lambda t: stored(lambda kb: (kb.insert("loan", t), kb.insert("new", t), kb.rows("new"))),
    "KnowledgeBase.retract": lambda t: stored(lambda kb: kb.retract("loan", t)),
    "KnowledgeBase.for_mining": lambda t: stored(lambda kb: (kb.add(RULES), kb.for_mining(t))),
    "RuleClassifier.fit": lambda t: classifier(t).rulebook_,
    "RuleClassifier.predict": lambda t: classifier().predict(t),
    "RuleClassifier.predict_proba": lambda t: classifier().predict_proba(t),
    "RuleRegressor.fit": lambda t: regressor(t).rulebook_,
    "RuleRegressor.predict": lambda t: regressor().predict(t),
    "Network.activations": lambda t: network().activations(t),
    "Network.predict": lambda t: network().predict(t),
    "Network.predict_proba": lambda t: network().predict_proba(t),
    "networks.train": lambda t: rw.networks.train(t, "status").predict(FRAME),
    "networks.train_on_subsets": lambda t: rw.networks.train_on_subsets(t, "status").predict(FRAME),
    "networks.prune": lambda t: rw.networks.prune(network(), t, "status").predict(FRAME),
    "networks.choose_cutoff": lambda t: rw.networks.choose_cutoff(network(), t, "status").predict(FRAME),
    "networks.evaluate": lambda t: rw.networks.evaluate(network(), t, "status"),
    "networks.from_sklearn": lambda t: rw.networks.from_sklearn(perceptron(), t, "status").predict(FRAME),
}


def plain(result):
    if isinstance(result, pd.DataFrame):
        return result.to_csv()
    return np.asarray(result).tolist() if isinstance(result, np.ndarray | pd.Series) else result


@pytest.mark.parametrize("name", CALLS)
def test_a_path_gives_what_its_frame_does(name, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    FRAME.to_csv("loans.csv", index=False)
    np.testing.assert_equal(plain(CALLS[name]("loans.csv")), plain(CALLS[name](FRAME)))


def public_functions():
    for space, prefix in ((rw, ""), (rw.networks, "networks.")):
        for name in dir(space):
            found = getattr(space, name)
            if inspect.isfunction(found):
                yield prefix + name, found
            elif inspect.isclass(found):
                for method, function in inspect.getmembers(found, inspect.isfunction):
                    if not method.startswith("_") and function.__module__.startswith("rulewright"):
                        yield f"{name}.{method}", function


def test_no_call_that_takes_a_table_is_left_out():
    def takes_table(function):
        parameters = inspect.signature(function).parameters.values()
        return any("Table" in str(each.annotation) or each.name in ("frame", "table", "X") for each in parameters)

    # Spark reads its own files, on its own machines. The table of the others is the name of one in a database.
    assert {name for name, each in public_functions() if takes_table(each)} - set(CALLS) == {
        "Engine.decide_spark",
        "Engine.to_sql",
        "export",
    }
