"""The report for a reviewer, its pictures, and a rulebook's look in a notebook. Each is imported when first used."""

from rulewright.lazy import attach

__getattr__, __dir__ = attach(__name__)
