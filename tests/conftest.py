from pathlib import Path

import pytest
from hypothesis import HealthCheck, settings

settings.register_profile(
    "quick", derandomize=True, deadline=None, database=None, max_examples=60, suppress_health_check=list(HealthCheck)
)
settings.load_profile("quick")

SHARED = Path(__file__).resolve().parents[2] / "shared"


@pytest.fixture(scope="session")
def shared():
    """The folder of public tables and the reference example, which the repository does not hold."""
    if not SHARED.is_dir():
        pytest.skip("needs ../shared, the public tables and the reference example")
    return SHARED
