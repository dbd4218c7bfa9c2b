"""One decision, or one score, as a PMML 4.4 document."""
