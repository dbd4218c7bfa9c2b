"""Rules in the formats of other programs. A reader gives the same `Rulebook` that the parser gives."""
