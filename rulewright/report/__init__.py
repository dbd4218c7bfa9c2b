"""The report for a reviewer, its pictures, and a rulebook's look in a notebook. Each is imported when first used."""

from importlib import import_module
from typing import Any

_HOMES = {"Report": "document", "report": "document", "write_report": "document", "notebook_html": "listing"}
__all__ = [*_HOMES]


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'rulewright.report' has no attribute {name!r}")
    return getattr(import_module(f"rulewright.report.{_HOMES[name]}"), name)
