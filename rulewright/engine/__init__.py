"""Deciding, chaining and planning."""
