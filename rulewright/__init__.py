"""Rulewright: readable rules from tables and models. Each public name is imported when it is first used."""

from importlib import import_module
from typing import Any

_HOMES = {
    "Error": "errors",
    "Rulebook": "grammar.rulebook",
    "parse": "grammar.text.parser",
    "simplify": "grammar.simplifying.simplify",
    "flatten": "grammar.simplifying.simplify",
    "read_table": "records.read",
    "ReadOptions": "records.options",
    "KnowledgeBase": "kb.store",
    "Engine": "engine.engine",
    "check": "engine.checking.check",
    "diff": "engine.checking.diff",
    "learn": "extractors.learn",
    "evaluate": "extractors.measuring.evaluate",
    "rank": "extractors.learn",
    "measure": "extractors.measuring.measures",
    "unexpected": "extractors.measuring.measures",
    "learn_series": "extractors.series",
    "lag_table": "extractors.series",
    "extract": "extractors.black_box.extract",
    "move_cutoff": "extractors.finishing.cutoff",
    "convert": "extractors.convert",
    "RuleClassifier": "extractors.classifier",
    "mine_actions": "extractors.actions",
    "pair_actions": "extractors.actions",
    "lowest_cost": "extractors.actions",
    "write_report": "report.document",
}
__all__ = [*_HOMES, "networks"]


def __getattr__(name: str) -> Any:
    if name == "networks":
        return import_module("rulewright.extractors.networks")
    if name not in _HOMES:
        raise AttributeError(f"module 'rulewright' has no attribute {name!r}")
    value = globals()[name] = getattr(import_module(f"rulewright.{_HOMES[name]}"), name)
    return value


def __dir__() -> list[str]:
    return __all__
