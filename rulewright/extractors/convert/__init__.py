"""Trees and ensembles to rules, exactly."""

from rulewright.extractors.convert.models import convert

__all__ = ["convert"]
