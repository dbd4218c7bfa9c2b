"""Shorter rules with the same meaning."""
