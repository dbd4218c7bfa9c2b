"""Deciding in a database or in Spark, by generated SQL."""
