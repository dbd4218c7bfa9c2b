"""The checks between parsing and running."""
