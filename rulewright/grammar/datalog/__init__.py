"""Checks of relations, and of the rules that derive facts."""
