-- Format version 1. docs/knowledge-base.md describes it. Every later release must open a file made from this.
CREATE TABLE rw_statements (
    id INTEGER PRIMARY KEY,
    kind TEXT NOT NULL,
    name TEXT,
    text TEXT NOT NULL
);
CREATE TABLE rw_origins (
    id INTEGER PRIMARY KEY,
    name TEXT NOT NULL,
    text TEXT NOT NULL
);
CREATE TABLE rw_versions (
    number INTEGER PRIMARY KEY,
    time TEXT NOT NULL,
    change TEXT NOT NULL,
    hash TEXT NOT NULL,
    terms INTEGER NOT NULL,
    statements TEXT NOT NULL,
    origins TEXT NOT NULL,
    inferred TEXT NOT NULL,
    checksum TEXT NOT NULL
);
CREATE TABLE rw_relations (
    id INTEGER PRIMARY KEY,
    name TEXT NOT NULL UNIQUE,
    kind TEXT NOT NULL,
    declaration TEXT NOT NULL,
    sql_table TEXT NOT NULL,
    sql_columns TEXT NOT NULL,
    mixed TEXT NOT NULL
);
CREATE TABLE rw_sources (
    id INTEGER PRIMARY KEY,
    path TEXT NOT NULL,
    checksum TEXT NOT NULL,
    statements TEXT NOT NULL
);
