"""A user's own state on the input qubits of a tile, as docs/compiler.md promises it."""

import cirq
import numpy as np
import pytest

import qrbm_compile as qrbm
from tests.oracles import (
    exact_distribution,
    measured_distribution,
    random_rotation,
    sparse,
    states,
)


@pytest.mark.parametrize("target", ["willow_pink", "rainbow", "line"])
@pytest.mark.parametrize(
    ("layer", "joint"),
    [
        (random_rotation(4, 3), True),
        (sparse(random_rotation, 5, 2, 2), True),
        (random_rotation(4, 1), False),
    ],
)
def test_a_rotation_tile_at_zero_reads_the_bits_of_any_state(layer, joint, target):
    (tile,) = qrbm.compile(layer, target, joint=joint).layers[0].tiles()
    width, count = layer.shape[0], len(tile.input_qubits)
    unitary = cirq.testing.random_unitary(2**count, random_state=count)
    rows = np.zeros((2**count, width))
    rows[:, tile.visible] = states(count)
    expected = abs(unitary[:, 0]) ** 2 @ [exact_distribution(layer, row) for row in rows]

    own = cirq.Circuit(cirq.MatrixGate(unitary).on(*tile.input_qubits))
    for stage, frame in ("routed", 0), ("native", tile.frames - 1):
        circuit = own + tile.bind(np.zeros(width), stage, frame=frame)
        assert measured_distribution(circuit) == pytest.approx(expected, abs=1e-7)
