"""Two independent PMML evaluators, both on Java, which tests take as oracles."""

import atexit
import shutil

import pytest


class Jpmml:
    def __init__(self, path):
        from jpmml_evaluator import make_evaluator

        self.model = make_evaluator(str(path), backend=self.backend()).verify()

    @classmethod
    def backend(cls):
        from jpmml_evaluator.py4j import Py4JBackend

        if not hasattr(cls, "started"):
            cls.started = Py4JBackend()  # Java runs in a process of its own, so later tests may fork.
            atexit.register(Py4JBackend.destroyGateway)
        return cls.started

    def __call__(self, record):
        return self.model.evaluate(record)


class Pypmml:
    def __init__(self, path):
        from pypmml import Model

        self.model = Model.fromFile(str(path))

    def __call__(self, record):
        return dict(self.model.predict(record))


def opener(name):
    pytest.importorskip(name, reason=f"needs {name}, of the ci extra")
    if not shutil.which("java"):
        pytest.skip("needs Java")
    return {"jpmml_evaluator": Jpmml, "pypmml": Pypmml}[name]


@pytest.fixture(params=["jpmml_evaluator", "pypmml"])
def evaluator(request):
    """Opens a PMML file, as a function from a record to its outputs."""
    return opener(request.param)
