"""The rule language: its statements, parser, checks and printer."""
