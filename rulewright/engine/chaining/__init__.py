"""Datalog evaluation: `solve` answers goals, on tables of small integers that stand for values."""
