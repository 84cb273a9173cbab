import numpy as np
import pytest

from qrbm_compile.ir import Network, ProductLayer, RotationLayer
from qrbm_compile.runtime import JobLimits, engine
from tests.cli.conftest import qrbm  # noqa: F401
from tests.runtime.engine.client import tie_to_loopback
from tests.runtime.engine.server import PROCESSOR, PROJECT, Server

NETWORK = Network(
    [RotationLayer([[0.9, -1.2], [0.4, -0.7]], [0.3, -0.2]), ProductLayer([[0.5], [0.9]])]
)
X = np.random.default_rng(0).random((5, 2))
SHOTS = 2000
LIMITS = JobLimits(shots=4000)  # Small, so that a few rows make several jobs.
JOBS = 6  # Three for each layer.
ENGINE = "--backend", "engine", "--project", PROJECT, "--processor", PROCESSOR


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
    return engine.prepare(model, X, **usual | {"mitigation": "readout", "limits": LIMITS} | options)


def prepare_twirled(**options):
    """As a trained classifier is run: in Pauli frames, and with twins."""
    run = prepare(joint=False, twirl=True, mitigation="twins", **options)
    assert run.program.layers[0].groups[0].frames > 1
    return run


def assert_complete(result, server, jobs=JOBS):
    """The result is right, and every job was executed exactly once."""
    assert np.abs(result.probabilities - NETWORK.probabilities(X)).max() < 0.05
    assert list(server.executions.values()) == [1] * jobs
