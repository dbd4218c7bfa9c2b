"""Working out what a table's columns hold."""
