import numpy as np
import pytest

from qrbm_compile.ir import Network, RotationLayer
from qrbm_compile.program import compile


def rotation(n, m, seed=0, spread=0.7):
    rng = np.random.default_rng(seed)
    return RotationLayer(rng.normal(0, spread, (n, m)), rng.normal(0, 1, m))


def inputs(rows, n, seed=0):
    return np.random.default_rng(seed).random((rows, n))


@pytest.fixture(scope="package")
def two_layers():
    """A 5-3-2 network whose first layer is split over its visibles."""
    program = compile(Network([rotation(5, 3), rotation(3, 2, seed=1, spread=1.5)]), max_qubits=5)
    assert program.layers[0].factors > 1
    return program
