"""Deciding a table, by numpy and numba."""
