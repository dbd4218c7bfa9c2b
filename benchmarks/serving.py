"""Requests a second from one worker, beside FastAPI around zen-engine, and memory over a million requests.

Name "speed" or "memory" to run only that. It needs `wrk`, which keeps 64 connections busy on loopback. Both servers
run on uvicorn with uvloop and httptools, with no access log. Ours checks the token and every input, and answers with
the rule, its confidence and an id. With the log on, each answer waits until its entry is on the disk. The peer checks
nothing and gives the outcome alone, and its figure is that of its fastest route and form of the rules.
"""

import json
import os
import re
import socket
import subprocess
import sys
import tempfile
import time
from contextlib import ExitStack, contextmanager
from pathlib import Path

import httpx
import rule_shapes as shapes
from common import best_time, show, verdict

TOKEN = "benchmark"
CONNECTIONS, SECONDS, ROUNDS = 64, 1, 3
REQUESTS, MOST_SECONDS = 1_000_000, 300
FLAT_MEGABYTES = 10
SHAPES = ("10 rules, mostly numbers", "100 rules, categories in each", "scorecard, 24 lines")
SCRIPT = """
local bodies, made, at = {}, {}, 0
for line in io.lines("%s") do bodies[#bodies + 1] = line end
init = function()
  local headers = {["Content-Type"] = "application/json", ["Authorization"] = "Bearer %s"}
  wrk.headers["Host"] = "127.0.0.1"
  for i, body in ipairs(bodies) do made[i] = wrk.format("POST", nil, headers, body) end
end
request = function() at = at %% #made + 1; return made[at] end
"""


def peer(graph_file, port):
    """`/decide` is FastAPI as its manual writes it. `/bare` goes round its parsing and its encoding."""
    import uvicorn
    import zen
    from fastapi import FastAPI, Request, Response

    engine = zen.ZenEngine(
        {"loader": {"type": "static", "content": {"rules": json.loads(Path(graph_file).read_text())}}}
    )
    decision, app = engine.get_decision("rules"), FastAPI()

    @app.post("/decide")
    async def decide(record: dict) -> dict:
        return decision.evaluate(record)["result"]

    @app.post("/bare")
    async def bare(request: Request):
        return Response(json.dumps(decision.evaluate(await request.body())["result"]), media_type="application/json")

    uvicorn.run(app, host="127.0.0.1", port=int(port), log_level="warning", access_log=False, server_header=False)


def fastest_graph(rulebook, records):
    import zen

    def seconds(graph):
        decision = zen.ZenEngine({"loader": {"type": "static", "content": {"rules": graph}}}).get_decision("rules")
        return best_time(lambda: [decision.evaluate(record) for record in records[:100]])

    return min(shapes.zen_graphs(rulebook), key=seconds)


@contextmanager
def started(*arguments):
    """A server on a free port, which is its last argument. Gives its address and its process's id."""
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    command, address = [sys.executable, *map(str, arguments), str(port)], f"http://127.0.0.1:{port}"
    with subprocess.Popen(command, env=os.environ | {"RULEWRIGHT_TOKEN": TOKEN}, stdout=subprocess.DEVNULL) as process:
        try:
            for _ in range(600):
                try:
                    httpx.get(f"{address}/health", trust_env=False)
                    break
                except httpx.TransportError:
                    time.sleep(0.05)
            yield address, process.pid
        finally:
            process.terminate()


def ours(folder, *more):
    return started("-m", "rulewright", "serve", folder / "a.rules", *more, "--port")


def load(address, folder, seconds):
    """How many requests were answered, and how many a second."""
    command = ["wrk", "-t1", f"-c{CONNECTIONS}", f"-d{seconds}s", "-s", folder / "requests.lua", address]
    said = subprocess.run(command, capture_output=True, text=True, check=True).stdout
    assert "Non-2xx" not in said, said
    return int(re.search(r"(\d+) requests in", said)[1]), float(re.search(r"Requests/sec: +(\S+)", said)[1])


def cpu_seconds(pid):
    fields = Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()
    return (int(fields[11]) + int(fields[12])) / os.sysconf("SC_CLK_TCK")


def megabytes(pid):
    return int(re.search(r"VmRSS:\s+(\d+)", Path(f"/proc/{pid}/status").read_text())[1]) / 1024


@contextmanager
def prepared(rulebook):
    records = json.loads(shapes.rows(1000).to_json(orient="records"))
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        (folder / "a.rules").write_text(str(rulebook))
        (folder / "records.jsonl").write_text("".join(json.dumps(record) + "\n" for record in records))
        (folder / "requests.lua").write_text(SCRIPT % (folder / "records.jsonl", TOKEN))
        yield folder, records


def speed():
    for name, rulebook in shapes.shapes():
        if name not in SHAPES:
            continue
        with prepared(rulebook) as (folder, records), ExitStack() as servers:
            (folder / "graph.json").write_text(json.dumps(fastest_graph(rulebook, records)))
            start = time.perf_counter()
            plain, plain_pid = servers.enter_context(ours(folder))
            cold = time.perf_counter() - start
            logging, logging_pid = servers.enter_context(ours(folder, "--log", folder / "a.log"))
            theirs, other_pid = servers.enter_context(started(__file__, "peer", folder / "graph.json"))
            sides = {
                "ours": (f"{plain}/decide", plain_pid),
                "with the log": (f"{logging}/decide", logging_pid),
                "peer": (f"{theirs}/decide", other_pid),
                "bare peer": (f"{theirs}/bare", other_pid),
            }
            check_answers({side: address for side, (address, _) in sides.items()}, records[:20])
            rates, costs = {side: [] for side in sides}, {side: [] for side in sides}
            for _ in range(ROUNDS):  # They take turns, so that a slow spell of the machine falls on all alike.
                for side, (address, pid) in sides.items():
                    before = cpu_seconds(pid)
                    answered, rate = load(address, folder, SECONDS)
                    rates[side].append(rate)
                    costs[side].append(1e6 * (cpu_seconds(pid) - before) / answered)
        for side, target in (("ours", 2), ("with the log", 1)):
            rate, other = max(rates[side]), max(rates["peer"] + rates["bare peer"])
            cost, other_cost = min(costs[side]), min(costs["peer"] + costs["bare peer"])
            yield name, side, rate, other, rate / other, target, verdict(rate >= target * other), cost, other_cost, cold


def check_answers(addresses, records):
    with httpx.Client(headers={"authorization": f"Bearer {TOKEN}"}, trust_env=False) as http:
        for record in records:
            given = {side: http.post(address, json=record).json() for side, address in addresses.items()}
            for side in ("ours", "with the log"):
                own = given[side]["scores"].get("points", given[side]["decisions"]["offer"]["value"])
                assert own == given["peer"]["offer"] == given["bare peer"]["offer"]


def memory():
    _, rulebook = next(shapes.shapes())
    with prepared(rulebook) as (folder, _), ours(folder, "--log", folder / "a.log") as (address, pid):
        load(f"{address}/decide", folder, 3)
        warm, answered, start = megabytes(pid), 0, time.perf_counter()
        while answered < REQUESTS and time.perf_counter() - start < MOST_SECONDS:
            answered += load(f"{address}/decide", folder, 5)[0]
        grown = megabytes(pid) - warm
        is_flat = grown < FLAT_MEGABYTES and answered >= REQUESTS
        yield f"{answered:,}", warm, warm + grown, f"under {FLAT_MEGABYTES} more", verdict(is_flat)


if __name__ == "__main__":
    parts = sys.argv[1:] or ["speed", "memory"]
    if parts[0] == "peer":
        peer(*parts[1:])
    if "speed" in parts:
        header = ["rules", "", "Rulewright", "FastAPI and zen", "ratio", "target", ""]
        show("Requests a second", [*header, "CPU µs a request", "the peer's", "start, s"], speed())
    if "memory" in parts:
        show("Memory with the log on, MB", ["requests", "warm", "after", "target", ""], memory())
