"""DMN models in and out. `docs/dmn.md` says what each part of one becomes."""

from rulewright.interchange.dmn.reading import read

__all__ = ["read"]
