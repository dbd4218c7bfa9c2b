"""Rules in the formats of other programs."""
