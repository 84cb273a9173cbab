import numpy as np
import pytest

from qrbm_compile.ir import Network, ProductLayer, RotationLayer
from qrbm_compile.runtime import engine
from tests.cli.conftest import qrbm  # noqa: F401
from tests.runtime.engine.client import tie_to_loopback
from tests.runtime.engine.server import PROCESSOR, PROJECT, Server

NETWORK = Network(
    [RotationLayer([[0.9, -1.2], [0.4, -0.7]], [0.3, -0.2]), ProductLayer([[0.5], [0.9]])]
)
X = np.random.default_rng(0).random((5, 2))
SHOTS = 2000
JOBS = 6  # Three for each layer.


@pytest.fixture
def server(monkeypatch, tmp_path):
    """The stand-in, which every Engine made during the test talks to."""
    server = Server()
    tie_to_loopback(server.port, monkeypatch.setattr)
    monkeypatch.chdir(tmp_path)
    yield server
    server.stop()


def prepare(model=NETWORK, X=X, **options):
    usual = {"project": PROJECT, "processor": PROCESSOR, "shots": SHOTS, "folder": "run"}
    return engine.prepare(model, X, **usual | {"mitigation": "readout"} | options)


def assert_complete(result, server):
    """The result is right, and every job was executed exactly once."""
    assert np.abs(result.probabilities - NETWORK.probabilities(X)).max() < 0.05
    assert list(server.executions.values()) == [1] * JOBS
