"""The default method: the smallest score, rule list or tree that is about as good as the best one found."""

from rulewright.extractors.methods.auto.method import fit

__all__ = ["fit"]
