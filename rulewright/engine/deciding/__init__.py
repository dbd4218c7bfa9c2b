"""Where decisions are made: for one record, for a frame, and in SQL and Spark."""
