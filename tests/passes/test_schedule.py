import numpy as np
import pytest

import qrbm_compile as qrbm
from qrbm_compile.runtime.density import distribution
from tests.oracles import exact_distribution, random_product, random_rotation, states


@pytest.mark.parametrize(("n", "m"), [(6, 3), (8, 4), (8, 8), (15, 7), (16, 4), (16, 8)])
def test_crossings_overlap(n, m):
    (circuit,) = qrbm.compile(random_rotation(n, m)).circuits(np.full(n, 0.5))
    assert len(circuit) // 2 - 1 <= 1.5 * (n + m)


def test_a_qubit_stays_in_its_ground_state_until_it_is_needed():
    (circuit,) = qrbm.compile(random_product(6, 1)).circuits(np.full(6, 0.5))
    starts = sorted(circuit.next_moment_operating_on([q]) for q in circuit.all_qubits())
    assert starts == [0, 0, 2, 4, 6, 8]


@pytest.mark.parametrize(("name", "n", "m"), [("willow_pink", 8, 4), ("weber", 6, 3)])
def test_the_estimated_signal_is_the_noisy_machines(name, n, m):
    target = qrbm.load_target(name)
    layers = [random_rotation(n, m, seed, spread=0.7) for seed in range(16)]
    x = np.arange(n) % 2
    program = qrbm.compile(layers[0], target)
    tiles = [next(program.rebind(layer).layers[0].tiles()) for layer in layers]
    values = np.vstack([tile.values(x) for tile in tiles])
    noisy = distribution(tiles[0].circuit(), target.noise_model(), tiles[0].symbols(), values)
    exact = np.array([exact_distribution(layer, x) for layer in layers])
    slope = np.polyfit((exact @ states(m)).ravel(), (noisy @ states(m)).ravel(), 1)[0]
    lost = 1 - program.report().signal
    assert lost == pytest.approx(1 - slope, rel=0.3)
