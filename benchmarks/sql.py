"""Generated SQL beside a CASE written by hand, in DuckDB and, if RULEWRIGHT_TEST_POSTGRES names a server, PostgreSQL.

Each query writes the table, with what it decides, to a new table. The hand-written one checks nothing, and adds the
outcome alone. Ours checks every input: the expression adds the outcome, and the SELECT also its rule, its confidence,
three probabilities, any score and the problem. Each server keeps its default settings, but that PostgreSQL runs the
hand-written query with JIT or without, whichever is faster. The cold figure is the time to write the SELECT and to run
it for the first time.
"""

import os
import sys
import time
from functools import partial

import duckdb
import rule_shapes as shapes
from common import best_time, show, verdict

import rulewright as rw

TARGET = 1.5
ROWS = {"duckdb": 500_000, "postgresql": 100_000}
SHAPES = {
    "10 rules": shapes.rule_list(10, (0, 0, 1)),
    "100 rules": shapes.rule_list(100, (1, 2, 3)),
    "tree, 256 leaves": shapes.tree(8),
    "scorecard, 24 lines": shapes.scorecard(),
}


def in_duckdb(frame):
    connection = duckdb.connect()
    connection.execute("SET enable_progress_bar = false")
    connection.from_df(frame).create("rows")
    return connection


def in_postgresql(frame):
    import psycopg

    connection = psycopg.connect(os.environ["RULEWRIGHT_TEST_POSTGRES"], autocommit=True)
    types = {"i": "INTEGER", "f": "FLOAT8"}
    columns = ", ".join(f"{name} {types.get(frame[name].dtype.kind, 'TEXT')}" for name in frame)
    connection.execute(f"CREATE TEMP TABLE rows ({columns})")
    with connection.cursor().copy("COPY rows FROM STDIN CSV") as copy:
        copy.write(frame.to_csv(index=False, header=False))
    connection.execute("ANALYZE rows")
    return connection


def write(connection, query, jit=True):
    if not jit:
        connection.execute("SET jit = off")
    connection.execute("DROP TABLE IF EXISTS decided")
    connection.execute(f"CREATE TEMP TABLE decided AS\n{query}")
    if not jit:
        connection.execute("RESET jit")


def compare(dialect, connect):
    connection = connect(shapes.rows(ROWS[dialect]))
    for name, rulebook in SHAPES.items():
        engine = rw.Engine(rulebook)
        by_hand = shapes.sql(rulebook).replace("SELECT ", "SELECT *, ")
        start = time.perf_counter()
        whole_select = engine.to_sql("offer", dialect, table="rows")
        write(connection, whole_select)
        cold = time.perf_counter() - start
        with_expression = f"SELECT *, {engine.to_sql('offer', dialect)} AS offer FROM rows"
        jobs = [partial(write, connection, query) for query in (with_expression, whole_select, by_hand)]
        if dialect == "postgresql":
            jobs.append(partial(write, connection, by_hand, jit=False))
        outcomes = []
        for job in jobs:
            job()
            outcomes.append(connection.execute("SELECT offer FROM decided").fetchall())
        assert all(each == outcomes[-1] for each in outcomes), name
        rounds = [[best_time(job, 1) for job in jobs] for _ in range(3)]
        expression, select, *hand = map(min, zip(*rounds))
        ratio = select / min(hand)
        yield name, 1000 * min(hand), expression / min(hand), ratio, TARGET, verdict(ratio <= TARGET), 1000 * cold


def main():
    header = "rules", "by hand, ms", "expression, times that", "SELECT, times that", "target", "", "cold, ms"
    for dialect, connect in (("duckdb", in_duckdb), ("postgresql", in_postgresql)):
        if dialect == "postgresql" and "RULEWRIGHT_TEST_POSTGRES" not in os.environ:
            print("\nPostgreSQL is left out: RULEWRIGHT_TEST_POSTGRES names no server.")
        elif dialect in (sys.argv[1:] or ROWS):
            show(f"{dialect}, {ROWS[dialect]:,} rows", header, compare(dialect, connect))


if __name__ == "__main__":
    main()
