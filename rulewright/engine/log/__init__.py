"""The decision log: each decision with its inputs, beside the rules and facts that made it, in one SQLite file."""
