"""Proofs about rules: `check` and `diff`."""
