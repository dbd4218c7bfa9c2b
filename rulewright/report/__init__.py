"""The report for a reviewer, and its pictures. Each is imported when first used."""

from rulewright.lazy import attach

__getattr__, __dir__ = attach(__name__)
