"""From tables and models to rules."""
