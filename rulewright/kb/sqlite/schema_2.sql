-- What format version 2 adds to format version 1. docs/knowledge-base.md describes it.
CREATE TABLE rw_terms (
    id INTEGER PRIMARY KEY,
    text TEXT NOT NULL,
    value NOT NULL
);
CREATE INDEX rw_terms_by_value ON rw_terms (value);
CREATE TABLE rw_quads (
    id INTEGER PRIMARY KEY,
    subject INTEGER NOT NULL,
    predicate INTEGER NOT NULL,
    object INTEGER NOT NULL,
    graph INTEGER NOT NULL,
    source INTEGER
);
CREATE INDEX rw_quads_by_subject ON rw_quads (subject, predicate, object);
CREATE INDEX rw_quads_by_predicate ON rw_quads (predicate);
CREATE INDEX rw_quads_by_object ON rw_quads (object);
CREATE INDEX rw_quads_by_graph ON rw_quads (graph) WHERE graph > 0;
CREATE INDEX rw_quads_by_source ON rw_quads (source);
CREATE TABLE rw_predicates (
    id INTEGER PRIMARY KEY,
    name TEXT NOT NULL UNIQUE,
    predicate INTEGER
);
CREATE TABLE rw_prefixes (
    id INTEGER PRIMARY KEY,
    name TEXT NOT NULL,
    iri TEXT NOT NULL,
    source INTEGER NOT NULL
);
