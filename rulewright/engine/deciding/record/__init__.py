"""Deciding one record, by generated Python."""
