import os
from pathlib import Path

import matplotlib
import pytest
from hypothesis import settings

matplotlib.use("Agg")
settings.register_profile("quick", max_examples=30, deadline=None, derandomize=True, database=None)
settings.load_profile("quick")

SHARED = Path(os.environ.get("SC_MIXTEST_SHARED", Path(__file__).parents[2] / "shared"))


@pytest.fixture(scope="session")
def shared():
    """The folder of real data and reference values, which are not ours to distribute."""
    if not ((SHARED / "data").is_dir() and (SHARED / "expected").is_dir()):
        pytest.skip("real data and reference values are absent; set SC_MIXTEST_SHARED to their folder")
    return SHARED


@pytest.fixture(autouse=True)
def _close_figures():
    yield
    import matplotlib.pyplot as plt

    plt.close("all")
