"""DMN models as rules. `docs/dmn.md` says what each part of one becomes."""
