"""Real SQL engines behind one small interface. A test module gets them with `from tests.databases import database`."""

import os
import sqlite3
from datetime import date
from decimal import Decimal

import duckdb
import pytest

from rulewright.engine.deciding.sql.dialects import DIALECTS

TYPES = {"number": "DOUBLE PRECISION", "integer": "BIGINT", "text": "TEXT", "boolean": "BOOLEAN", "date": "DATE"}


def column_types(rulebook):
    return {name: TYPES[attribute.type] for name, attribute in rulebook.attributes.items()}


class Database:
    """Holds one table, `cases`. `connection` is a DB-API connection, or a Spark session."""

    def __init__(self, dialect, connection):
        self.dialect, self.connection = dialect, connection

    def quoted(self, name):
        mark = DIALECTS[self.dialect].quote
        return mark + name.replace(mark, mark * 2) + mark

    def load(self, types, rows):
        """Fill the table, from each column's SQL type and rows of Python values."""
        if self.dialect == "spark":
            spelt = {"DOUBLE PRECISION": "DOUBLE", "TEXT": "STRING"}
            schema = ", ".join(f"{self.quoted(name)} {spelt.get(kind, kind)}" for name, kind in types.items())
            frame = self.connection.createDataFrame(self.connection.sparkContext.parallelize(rows, 2), schema)
            frame.createOrReplaceTempView("cases")
            return frame
        columns = ", ".join(f"{self.quoted(name)} {kind}" for name, kind in types.items())
        self.connection.execute("DROP TABLE IF EXISTS cases")
        self.connection.execute(f"CREATE TEMP TABLE cases ({columns})")
        marks = ", ".join(["%s" if self.dialect == "postgresql" else "?"] * len(types))
        as_text = (date, Decimal) if self.dialect == "sqlite" else ()
        for row in rows:
            cells = [str(cell) if isinstance(cell, as_text) else cell for cell in row]
            self.connection.execute(f"INSERT INTO cases VALUES ({marks})", cells)
        return None

    def query(self, sql):
        """The names of the result's columns, and its rows, in the order that the engine gives them."""
        if self.dialect == "spark":
            result = self.connection.sql(sql)
            return result.columns, [tuple(row) for row in result.collect()]
        cursor = self.connection.execute(sql)
        return [column[0] for column in cursor.description], cursor.fetchall()

    def values(self, *expressions):
        return self.query(f"SELECT {', '.join(expressions)} FROM cases")[1]

    def decide(self, engine, decision=None, **keywords):
        """The whole SELECT's rows, each as a dict."""
        names, rows = self.query(engine.to_sql(decision, self.dialect, table="cases", **keywords))
        return [dict(zip(names, row, strict=True)) for row in rows]


@pytest.fixture(scope="module", params=list(DIALECTS))
def database(request):
    """Each engine in turn. The module also imports the `spark` fixture."""
    dialect = request.param
    if dialect == "spark":
        yield Database(dialect, request.getfixturevalue("spark"))
        return
    if dialect == "postgresql":
        if "RULEWRIGHT_TEST_POSTGRES" not in os.environ:
            pytest.skip("needs a PostgreSQL server, named by RULEWRIGHT_TEST_POSTGRES, as .ci/run starts")
        psycopg = pytest.importorskip("psycopg")
        connection = psycopg.connect(os.environ["RULEWRIGHT_TEST_POSTGRES"], autocommit=True)
    else:
        connection = sqlite3.connect(":memory:") if dialect == "sqlite" else duckdb.connect()
    yield Database(dialect, connection)
    connection.close()
