"""The functions of the rule language: one table, and what each does to single values."""
