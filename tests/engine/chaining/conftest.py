import pytest

from rulewright.engine.chaining import growing, pipeline, solver, tables, tables_numpy, totals


@pytest.fixture(params=["tuples", "arrays", "kernels", "hashed"])
def route(request, monkeypatch):
    """Send small programs down each of the routes that larger ones take."""
    monkeypatch.setattr(solver, "TRIAL_BUDGET", 0)
    if request.param != "tuples":
        for module in (tables, pipeline, growing, totals):
            monkeypatch.setattr(module, "small", lambda size: size == 0)
        monkeypatch.setattr(tables_numpy, "PIECE", 16)
    monkeypatch.setattr(growing.Meter, "heavy", request.param in ("kernels", "hashed"))
    if request.param in ("kernels", "hashed"):
        monkeypatch.setattr(pipeline, "PAIRS_TO_CALL", 1)
        monkeypatch.setattr(pipeline, "PAIRS_TO_LOAD", 1)
    if request.param == "hashed":
        monkeypatch.setattr("rulewright.engine.chaining.fact_sets.BITMAP_BITS", 0)
        monkeypatch.setattr("rulewright.engine.chaining.fact_sets.FIRST_CELLS", 4)
    return request.param
