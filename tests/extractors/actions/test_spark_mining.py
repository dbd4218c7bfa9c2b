import pandas as pd
import pyarrow as pa
import pytest

import rulewright as rw
from tests.action_tables import subscribers
from tests.spark_session import spark  # noqa: F401


def test_spark_gives_exactly_the_rules_of_one_machine(spark):  # noqa: F811
    frame = subscribers(blank=True).rename(columns={"plan": "a.b `c`", "region": "count"})
    frame["months"] = frame["months"].astype("Int64").mask(frame.index % 17 == 0)
    frame["fee"] = frame["fee"].mask(frame.index % 23 == 0)
    frame["parts"] = [[row] for row in range(len(frame))]
    # Partitions by outcome, some of them empty: an average of their confidences would be far off.
    spread = spark.createDataFrame(pa.Table.from_pandas(frame)).repartition(5, "left", "service")
    settings = "left", "yes", "no", ["count", "fee"], ["service", "a.b `c`", "months"], 0.005, 0.35
    ours, theirs = (rw.mine_actions(table, *settings, max_length=3) for table in (frame.drop(columns="parts"), spread))
    assert len(ours) > 50 and "constraint" in str(ours)
    pd.testing.assert_frame_equal(ours.to_frame(), theirs.to_frame(), check_exact=True)
    assert ours.rulebook == theirs.rulebook
    with pytest.raises(rw.Error, match='Did you mean "service"'):
        rw.mine_actions(spread, "left", "yes", "no", flexible=["servise"])
    with pytest.raises(rw.Error, match="nested"):
        rw.mine_actions(spread, "left", "yes", "no", flexible=["parts"])
