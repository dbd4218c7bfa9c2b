"""A scorecard: one table of bins for each attribute, with whole points and no interactions."""

from rulewright.extractors.methods.scorecard.method import fit

__all__ = ["fit"]
