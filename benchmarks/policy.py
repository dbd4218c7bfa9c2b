"""A written policy, with functions, `collect`, `unique` and several outputs, beside zen-engine and DuckDB.

Each peer runs the policy as one would write it by hand there, and must give the same offers. Neither checks its inputs.
"""

import json
import time

import duckdb
import numpy as np
import pyarrow as pa
import zen
from common import best_time, verdict

import rulewright as rw

RECORDS, ROWS, TARGET = 2_000, 1_000_000, 2
RULES = """
attribute born: date. attribute applied: timestamp. attribute postcode: text. attribute products: list of text.
attribute income: number from 0. attribute debt: number from 0. attribute searches: integer from 0.
let age = years_between(born, applied).
let room = 0.35 * income - debt.
decision knockouts collect {
  if age < 18 then "Under 18".
  if room < 0 then "Too much debt".
  if starts_with(upper(postcode), "JE") or starts_with(upper(postcode), "GY") then "Outside our area".
}
decision tier unique {
  if searches <= 1 and contains(products, "mortgage") then "gold".
  if searches >= 5 then "watch".
  otherwise "plain".
}
decision offer {
  if size(knockouts) > 0 then (action: "decline", limit: 0).
  if hour(applied) < 6 or tier = "watch" then (action: "refer", limit: 0).
  if tier = "gold" then (action: "approve", limit: min(round(room, -2), 15000)).
  otherwise (action: "approve", limit: min(round(0.5 * room, 2), 5000)).
}
"""
SQL = """
WITH named AS (
  SELECT *, date_sub('year', born, applied[:10]::DATE) AS age, 0.35 * income - debt AS room FROM applications
), decided AS (
  SELECT *, list_filter([
      CASE WHEN age < 18 THEN 'Under 18' END, CASE WHEN room < 0 THEN 'Too much debt' END,
      CASE WHEN starts_with(upper(postcode), 'JE') OR starts_with(upper(postcode), 'GY') THEN 'Outside our area' END
    ], lambda x: x IS NOT NULL) AS knockouts,
    CASE WHEN searches <= 1 AND list_contains(products, 'mortgage') THEN 'gold'
      WHEN searches >= 5 THEN 'watch' ELSE 'plain' END AS tier
  FROM named
), acted AS (
  SELECT *, CASE WHEN len(knockouts) > 0 THEN 'decline'
    WHEN applied[12:13]::INTEGER < 6 OR tier = 'watch' THEN 'refer' ELSE 'approve' END AS offer_action
  FROM decided
)
SELECT knockouts, tier, offer_action, CASE WHEN offer_action != 'approve' THEN 0
  WHEN tier = 'gold' THEN least(round(room, -2), 15000) ELSE least(round(0.5 * room, 2), 5000) END AS offer_limit
FROM acted
"""
ZEN = {
    "age": "d(applied[0:9]).diff(d(born), 'year')",
    "room": "0.35 * income - debt",
    "knockouts": """filter([$.age < 18 ? 'Under 18' : null, $.room < 0 ? 'Too much debt' : null,
        startsWith(upper(postcode), 'JE') or startsWith(upper(postcode), 'GY')
        ? 'Outside our area' : null], # != null)""",
    "tier": "searches <= 1 and contains(products, 'mortgage') ? 'gold' : (searches >= 5 ? 'watch' : 'plain')",
    "action": """len($.knockouts) > 0 ? 'decline' :
        (number(applied[11:12]) < 6 or $.tier == 'watch' ? 'refer' : 'approve')""",
    "limit": """$.action != 'approve' ? 0 :
        ($.tier == 'gold' ? min([round($.room / 100) * 100, 15000]) : min([round(0.5 * $.room, 2), 5000]))""",
}


def applications(rows):
    rng = np.random.default_rng(0)
    times = np.datetime64("2026-03-01T00:00:00") + rng.integers(0, 10**7, rows)
    areas = rng.choice(["ab", "EH", "je", "sw", "N", "LS"], rows)
    products = pa.array([[], ["card"], ["mortgage", "card"], ["loan", "mortgage"]])
    return pa.table(
        {
            "born": np.datetime64("1950-01-01") + rng.integers(0, 22_000, rows),
            "applied": np.char.add(times.astype(str), "+01:00"),
            "postcode": np.char.add(areas, rng.integers(0, 10**5, rows).astype(str)),
            "income": rng.integers(100, 900, rows) * 100.0,
            "debt": rng.integers(0, 1500, rows) * 10 + 0.4,
            "searches": rng.integers(0, 7, rows),
            "products": products.take(rng.integers(0, 4, rows)),
        }
    )


def zen_decision():
    expressions = [{"id": key, "key": key, "value": " ".join(value.split())} for key, value in ZEN.items()]
    nodes = [
        {"id": "in", "type": "inputNode", "name": "in"},
        {"id": "policy", "type": "expressionNode", "name": "policy", "content": {"expressions": expressions}},
        {"id": "out", "type": "outputNode", "name": "out"},
    ]
    edges = [{"id": a, "sourceId": a, "targetId": b} for a, b in (("in", "policy"), ("policy", "out"))]
    return zen.ZenEngine().create_decision(json.dumps({"nodes": nodes, "edges": edges}))


def compare(title, ours, theirs, peer, scale, unit):
    start = time.perf_counter()
    found = ours()
    cold = time.perf_counter() - start
    assert np.allclose(found, theirs()), f"{peer} gives other limits"
    mine, other = best_time(ours), best_time(theirs)
    figures = f"{mine * scale:.1f} {unit} (cold {cold * scale:.1f}), {peer} {other * scale:.1f}"
    print(f"{title}: {figures}: {other / mine:.1f}x, target {TARGET}x {verdict(other / mine >= TARGET)}")


def main():
    engine, table, peer = rw.Engine(rw.parse(RULES)), applications(ROWS), zen_decision()
    records = [row | {"born": str(row["born"])} for row in table[:RECORDS].to_pylist()]
    compare(
        "One record",
        lambda: [engine.decide(record)["offer"]["limit"] for record in records],
        lambda: [peer.evaluate(record)["result"]["limit"] for record in records],
        "zen-engine",
        1e6 / RECORDS,
        "microseconds",
    )
    connection = duckdb.connect()
    connection.register("applications", table)
    # Our lists are Arrow's, so the second is the like of ours. For pandas, DuckDB makes an object of each list.
    for form, fetch in (("pandas", "df"), ("Arrow", "to_arrow_table")):
        compare(
            f"{ROWS:,} rows of Arrow",
            lambda: engine.decide_frame(table)["offer_limit"],
            lambda fetch=fetch: getattr(connection.sql(SQL), fetch)()["offer_limit"],
            f"DuckDB to {form}",
            1e3,
            "ms",
        )


if __name__ == "__main__":
    main()
