import os
from pathlib import Path

import google.auth
import hypothesis
import pytest

hypothesis.settings.register_profile(
    "quick", derandomize=True, deadline=None, max_examples=25, database=None
)
hypothesis.settings.load_profile("quick")


@pytest.fixture(autouse=True)
def no_credentials(monkeypatch):
    def refuse(*args, **kwargs):
        raise AssertionError("A test looked for Google credentials.")

    monkeypatch.setattr(google.auth, "default", refuse)


@pytest.fixture
def gearbox_data():
    """The folder with phm09_spur_train.npz and phm09_spur_test.npz, which we may not ship."""
    if "QRBM_DATA" not in os.environ:
        pytest.skip("set QRBM_DATA to the folder of the PHM 2009 gearbox recordings")
    return Path(os.environ["QRBM_DATA"])
