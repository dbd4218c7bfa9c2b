import pytest

from rulewright.engine.chaining import growing as growth
from rulewright.engine.chaining import pipeline as steps
from rulewright.engine.chaining import tables
from rulewright.engine.chaining import tables_numpy as arrays


@pytest.fixture(params=["tuples", "arrays", "kernels", "hashed"])
def route(request, monkeypatch):
    """Send small programs down each of the routes that larger ones take."""
    if request.param != "tuples":
        for module in (tables, steps, growth):
            monkeypatch.setattr(module, "small", lambda size: size == 0)
        monkeypatch.setattr(arrays, "PIECE", 16)
    monkeypatch.setattr(growth.Meter, "heavy", request.param in ("kernels", "hashed"))
    if request.param == "hashed":
        monkeypatch.setattr("rulewright.engine.chaining.fact_sets.BITMAP_BITS", 0)
        monkeypatch.setattr("rulewright.engine.chaining.fact_sets.FIRST_CELLS", 4)
    return request.param
