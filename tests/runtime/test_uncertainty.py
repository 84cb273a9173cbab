"""Standard errors cover the truth, and no estimate is moved without a mitigation."""

import cirq
import numpy as np
import pytest

import qrbm_compile as qrbm
from qrbm_compile.runtime import density


def random_layer(rng, kind, inputs, m, regime):
    """A layer whose outputs on `inputs` are spread out, or else near 0 and 1."""
    n, arcs = inputs.shape[1], np.arcsin(np.sqrt(inputs)).mean(axis=0)
    if kind == "rotation":
        weights = rng.normal(0, (1.5 if regime == "spread" else 0.05) / np.sqrt(n), (n, m))
        turns = rng.normal(size=m) if regime == "spread" else rng.choice([-1, 1], m) * np.pi / 2
        return qrbm.RotationLayer(weights, turns - inputs.mean(axis=0) @ weights)
    scale = rng.choice([1, 4]) if n > 8 else 0.7 if regime == "spread" else 0.05
    angles = np.pi / 2 - scale * arcs[:, None]
    angles = angles + rng.normal(0, (0.8 if regime == "spread" else 0.02) / np.sqrt(n), (n, m))
    angles[0] -= np.pi / 2 * (regime == "dark")
    return qrbm.ProductLayer(angles, scale)


def random_case(seed):
    rng = np.random.default_rng(seed)
    X = inputs = rng.uniform(0.45, 0.55, (24, 2))
    layers, depth = [], 1 + seed % 3
    for number in range(depth):
        kind, last = rng.choice(["rotation", "product"]), number == depth - 1
        regime = "spread" if last and depth > 1 else rng.choice(["spread", "saturated", "dark"])
        layers.append(random_layer(rng, kind, inputs, 3 if last else rng.choice([3, 24]), regime))
        inputs = layers[-1].probabilities(inputs)
    network = qrbm.Network(layers, joint=False)
    program = qrbm.compile(network, "ideal", max_qubits=int(rng.choice([2 + 3 * (depth > 1), 25])))
    return program, X, int(rng.choice([20, 100, 1000, 10_000]))


def simulated(job, rng):
    """A job's results, with the values of its sweep."""
    bits = []
    for qubit in job.circuit[-1].operations[0].qubits:
        alone = job.circuit[:-1] + cirq.Circuit(cirq.measure(qubit))
        chances = density.distribution(alone, None, job.symbols, job.values)[:, 1:]
        bits.append(rng.random((len(chances), job.shots)) < chances)
    return [
        cirq.ResultDict(params=params, measurements={"units": row})
        for params, row in zip(job.sweep, np.stack(bits, axis=-1), strict=True)
    ]


def assert_covered(result, exact):
    errors = abs(result.probabilities - exact)
    assert np.mean(errors <= 2 * result.stderr) >= 0.9
    # No count of shots can show an error below one shot's share.
    assert result.stderr.mean() < 3 * max(errors.mean(), 1 / result.shots)
    np.testing.assert_array_equal(result.probabilities, result.raw)


@pytest.mark.parametrize("seed", [*range(18), 119])  # The last has hidden units that say nothing.
def test_errors_of_a_run_cover_the_truth(seed):
    program, X, shots = random_case(seed)
    assert_covered(qrbm.run(program, X, shots=shots), program.network.probabilities(X))


@pytest.mark.parametrize("seed", [1, 2, 3])
@pytest.mark.parametrize("exported", [False, True])
def test_errors_of_own_results_cover_the_truth(seed, exported):
    (program, X, shots), rng, results = random_case(seed), np.random.default_rng(0), []
    if exported:
        for layer, inputs in program.exact_inputs(X):
            for tile in layer.tiles():
                job = qrbm.runtime.Job(tile.circuit(), tile.symbols(), tile.values(inputs), shots)
                results += simulated(job, rng)
    while not exported and (jobs := qrbm.next_jobs(program, X, results, shots=shots)):
        results += [simulated(job, rng) for job in jobs]
    assert_covered(qrbm.estimate(program, X, results), program.network.probabilities(X))


def test_counts_of_all_neither_move_a_later_product_nor_blur_it():
    last = qrbm.ProductLayer(np.tile([-0.05, 0.04], (256, 1)))
    program = qrbm.compile(qrbm.Network([qrbm.ProductLayer(np.zeros((1, 256))), last]))
    result = qrbm.run(program, np.ones((20, 1)))
    assert result.probabilities.mean(axis=0) == pytest.approx([0.527, 0.664], abs=0.015)
    assert result.stderr.max() < 0.04


@pytest.mark.parametrize("shots", [20, 100, 500, 10_000])
def test_the_error_covers_a_product_that_noisy_inputs_shrink(shots):
    rng = np.random.default_rng(0)
    arcs = np.arcsin(np.sqrt(rng.uniform(0.3, 0.7, 100)))
    bump = np.pi / 2 - 4 * arcs[:, None] + rng.normal(0, 0.08, (100, 3))
    layers = [qrbm.ProductLayer(arcs[None], scale=0), qrbm.ProductLayer(bump, scale=4)]
    network, X = qrbm.Network(layers), np.zeros((40, 1))
    exact, result = (
        network.probabilities(X),
        qrbm.run(qrbm.compile(network, "ideal"), X, shots=shots),
    )
    assert_covered(result, exact)
    assert result.stderr.mean() < 4 * abs(result.probabilities - exact).mean()


def test_a_product_of_inputs_corrected_to_zero_keeps_a_small_error():
    layers = [qrbm.ProductLayer(np.zeros((1, 12))), qrbm.ProductLayer(np.zeros((12, 1)))]
    program = qrbm.compile(qrbm.Network(layers), "weber")
    assert qrbm.run(program, np.zeros((20, 1)), "qvm", mitigation="readout").stderr.mean() < 0.06
