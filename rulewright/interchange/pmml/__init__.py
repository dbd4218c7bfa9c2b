"""PMML, the Data Mining Group's format for models: `reading` imports it, and `writing` exports it."""
