-- What format version 2 adds to format version 1. docs/knowledge-base.md describes it.
CREATE TABLE rw_terms (
    id INTEGER PRIMARY KEY,
    text TEXT NOT NULL UNIQUE
);
CREATE TABLE rw_quads (
    predicate INTEGER NOT NULL,
    subject INTEGER NOT NULL,
    object INTEGER NOT NULL,
    graph INTEGER NOT NULL,
    source INTEGER NOT NULL,
    PRIMARY KEY (predicate, subject, object, graph, source)
) WITHOUT ROWID;
