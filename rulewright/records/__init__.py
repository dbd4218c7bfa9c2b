"""Files and frames in, typed columns out, and results written back."""
