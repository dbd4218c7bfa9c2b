"""Watching decisions over time: their volume, outcomes, problems, drift, ranking and calibration."""
