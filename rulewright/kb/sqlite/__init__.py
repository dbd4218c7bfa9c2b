"""The SQLite file: its connection, schema, tables and versions."""
