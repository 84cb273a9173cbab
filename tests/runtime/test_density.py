import cirq
import cirq_google
import numpy as np
import pytest
import qsimcirq
import sympy
from hypothesis import given
from hypothesis import strategies as st

from qrbm_compile.errors import QRBMError
from qrbm_compile.runtime.density import compressed, distribution, evolve, state_sizes
from qrbm_compile.runtime.simulate import trajectories
from qrbm_compile.runtime.simulate.contraction import contractions


def by_cirq(circuit):
    """The same distribution from Cirq's full density matrix."""
    (measured,) = (op.qubits for op in circuit.all_operations() if cirq.is_measurement(op))
    order = [*measured, *(circuit.all_qubits() - set(measured))]
    bare = cirq.Circuit(op for op in circuit.all_operations() if not cirq.is_measurement(op))
    state = cirq.DensityMatrixSimulator(dtype=np.complex128).simulate(bare, qubit_order=order)
    return state.final_density_matrix.diagonal().real.reshape(2 ** len(measured), -1).sum(axis=1)


def brickwork(qubits, gate, measured):
    """Alternating moments of symbolic PhasedXZ gates and of `gate`, and the symbols' names."""
    moments = []
    for depth in range(4):
        names = [
            sympy.symbols(f"x{depth}_{i} z{depth}_{i} a{depth}_{i}") for i in range(len(qubits))
        ]
        moments.append(
            cirq.PhasedXZGate(x_exponent=x, z_exponent=z, axis_phase_exponent=a)(qubit)
            for qubit, (x, z, a) in zip(qubits, names, strict=True)
        )
        moments.append([gate(*qubits[i : i + 2]) for i in range(depth % 2, len(qubits) - 1, 2)])
    circuit = cirq.Circuit(*map(cirq.Moment, moments), cirq.Moment(cirq.measure(measured, key="m")))
    return circuit, sorted(cirq.parameter_names(circuit))


@given(st.integers(1, 5), st.integers(0, 10**6))
def test_random_circuits_with_channels_match_cirq(width, seed):
    rng = np.random.default_rng(seed)
    qubits = cirq.LineQubit.range(width)
    gates = {cirq.H: 1, cirq.T: 1, cirq.ry(0.7): 1, cirq.amplitude_damp(0.2): 1, cirq.CNOT: 2}
    gates |= {cirq.ISWAP**0.3: 2, cirq.depolarize(0.1, 2): 2}
    circuit = cirq.testing.random_circuit(qubits, 10, 0.8, gates, random_state=seed)
    measured = [qubits[i] for i in rng.permutation(width)[: rng.integers(1, width + 1)]]
    circuit.append(cirq.Moment(cirq.measure(measured, key="m")))
    expected = by_cirq(circuit)
    np.testing.assert_allclose(distribution(circuit)[0], expected, atol=1e-9)
    for order in contractions(circuit.all_operations()):
        channels = order.channels([], np.empty((1, 0)))
        smaller = compressed(channels)
        assert max(state_sizes(smaller)) <= order.peak
        (found,) = evolve(smaller, order.measured, 1, float)
        np.testing.assert_allclose(found[0], expected, atol=1e-6)
        for each in channels, compressed(channels, only_bits=True):
            bits = trajectories.sample(each, order.measured, 4000, rng)
            outcomes = bits @ 2 ** np.arange(len(measured))[::-1]
            shares = np.bincount(outcomes, minlength=len(expected)) / 4000
            assert (abs(shares - expected) < 5 * np.sqrt(abs(expected) / 4000) + 1e-3).all()


@pytest.mark.parametrize(("chip", "gate"), [("willow_pink", cirq.CZ), ("weber", cirq.SQRT_ISWAP)])
def test_noisy_sweeps_match_the_stock_virtual_machine(chip, gate):
    properties = cirq_google.engine.load_device_noise_properties(chip)
    model = cirq_google.NoiseModelFromGoogleNoiseProperties(properties)
    qubits = cirq.GridQubit.rect(1, 4, top=4, left=3)
    circuit, symbols = brickwork(qubits, gate, [qubits[2], qubits[0]])
    values = np.random.default_rng(0).uniform(-1, 1, (2, len(symbols)))
    found = distribution(circuit, model, symbols, values)

    bound = cirq.resolve_parameters(circuit, dict(zip(symbols, values[1], strict=True)))
    np.testing.assert_allclose(found[1], by_cirq(bound.with_noise(model)), atol=1e-7)
    counts = qsimcirq.QSimSimulator(noise=model, seed=1).run(bound, repetitions=2000)
    shares = [counts.histogram(key="m")[outcome] / 2000 for outcome in range(4)]
    np.testing.assert_allclose(found[1], shares, atol=0.04)


def test_other_symbolic_gates_and_inverted_bits():
    a, b = cirq.LineQubit.range(2)
    circuit = cirq.Circuit(
        cirq.ry(2 * sympy.Symbol("t"))(a), cirq.CNOT(a, b), cirq.measure(a, b, invert_mask=(True,))
    )
    angles = np.linspace(0, 1, 300)
    expected = np.zeros((300, 4))
    expected[:, 0b10], expected[:, 0b01] = np.cos(angles) ** 2, np.sin(angles) ** 2
    found = distribution(circuit, None, ["t"], angles[:, None])
    np.testing.assert_allclose(found, expected, atol=1e-12)


def test_a_long_chain_keeps_few_qubits_alive():
    qubits = cirq.LineQubit.range(80)
    circuit = cirq.Circuit(cirq.ry(0.1).on_each(qubits), map(cirq.CNOT, qubits, qubits[1:]))
    circuit.append(cirq.measure(qubits[-1]))
    assert contractions(circuit.all_operations())[0].peak == 4
    assert distribution(circuit)[0, 1] == pytest.approx((1 - np.cos(0.1) ** 80) / 2)


def test_what_cannot_be_simulated_is_refused():
    qubits = cirq.LineQubit.range(30)
    with pytest.raises(QRBMError, match="15 qubits alive"):
        distribution(cirq.Circuit(cirq.measure(qubits)))
    with pytest.raises(QRBMError, match="one or two qubits"):
        distribution(cirq.Circuit(cirq.CCX(*qubits[:3]), cirq.measure(qubits[2])))
    with pytest.raises(QRBMError, match="measures nothing"):
        distribution(cirq.Circuit(cirq.X(qubits[0])))
