"""A real Spark session in local mode. A test module gets it with `from tests.spark_session import spark`."""

import atexit
import os
import shutil
import sys
import tempfile

import pytest


@pytest.fixture(scope="session")
def spark():
    """One session for the whole run, on loopback and with no web UI, however many modules import this fixture."""
    sql = pytest.importorskip("pyspark.sql", reason="needs pyspark")
    if not shutil.which("java") and not os.environ.get("JAVA_HOME"):
        pytest.skip("needs Java")
    if active := sql.SparkSession.getActiveSession():
        return active
    os.environ |= {"SPARK_LOCAL_IP": "127.0.0.1", "PYSPARK_PYTHON": sys.executable}
    warehouse = tempfile.mkdtemp(prefix="rulewright-spark-")
    atexit.register(shutil.rmtree, warehouse, ignore_errors=True)
    settings = {
        "spark.driver.bindAddress": "127.0.0.1",
        "spark.driver.host": "127.0.0.1",
        "spark.ui.enabled": "false",
        "spark.ui.showConsoleProgress": "false",
        "spark.sql.shuffle.partitions": "3",
        "spark.sql.session.timeZone": "UTC",
        "spark.sql.warehouse.dir": warehouse,
    }
    session = sql.SparkSession.builder.master("local[2]").appName("tests").config(map=settings).getOrCreate()
    session.sparkContext.setLogLevel("ERROR")
    atexit.register(session.stop)
    return session
