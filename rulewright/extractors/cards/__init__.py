"""Work on finished rules: scaling a score, fitting it again, its grades and its cut-off."""
