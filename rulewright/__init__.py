"""Rulewright: readable rules from tables and models. `__init__.pyi` lists the names, each imported on first use."""

from rulewright.lazy import attach

__getattr__, __dir__ = attach(__name__)
