"""The definitions, summed by brute force over every state. They share no code with the package."""

from itertools import product

import cirq
import numpy as np

from qrbm_compile.ir import BoltzmannMachine, ProductLayer, RotationLayer


def states(count):
    return np.array(list(product([0, 1], repeat=count)))


def independent(probabilities):
    """The joint distribution of independent bits, the first bit the most significant."""
    return np.where(states(len(probabilities)), probabilities, 1 - probabilities).prod(axis=1)


def exact_distribution(source, x=None):
    if isinstance(source, RotationLayer):
        given_v = (1 + np.sin(source.bias + states(len(x)) @ source.weights)) / 2
        return independent(np.asarray(x)) @ np.array([independent(p) for p in given_v])
    if isinstance(source, ProductLayer):
        present = True if source.mask is None else source.mask
        phases = (source.scale * np.arcsin(np.sqrt(x)))[:, None] + source.angles
        return independent((np.sin(phases) ** 2).prod(axis=0, where=present))
    v, h = map(states, source.shape)
    log = (v @ source.visible_bias)[:, None] + h @ source.hidden_bias + v @ source.weights @ h.T
    weights = np.exp(log - log.max()).ravel()
    return weights / weights.sum()


def measured_distribution(circuit):
    """By Cirq's state vector. It insists on one measurement, alone in the last moment."""
    (measurement,) = circuit[-1]
    assert cirq.is_measurement(measurement)
    order = [*measurement.qubits, *(circuit.all_qubits() - set(measurement.qubits))]
    state = circuit[:-1].final_state_vector(qubit_order=order, dtype=np.complex128)
    return (abs(state) ** 2).reshape(2 ** len(measurement.qubits), -1).sum(axis=1)


def random_rotation(n, m, seed=0, spread=1.0):
    rng = np.random.default_rng(seed)
    return RotationLayer(rng.normal(0, spread, (n, m)), rng.normal(size=m))


def random_product(n, m, seed=0):
    rng = np.random.default_rng(seed)
    return ProductLayer(rng.normal(1, 0.5, (n, m)), rng.uniform(0.2, 1, n))


def random_machine(n, m, seed=0, spread=1.0):
    rng = np.random.default_rng(seed)
    return BoltzmannMachine(*(rng.normal(0, spread, shape) for shape in ((n, m), n, m)))


def masked(layer, mask):
    if layer.kind == "rotation":
        return RotationLayer(layer.weights, layer.bias, mask)
    return ProductLayer(layer.angles, layer.scale, mask)


def sparse(make, n, m, fan_in, seed=0):
    ranks = np.random.default_rng(seed).random((n, m)).argsort(axis=0)
    return masked(make(n, m, seed), ranks < fan_in)


def two_qubit_gates(circuit):
    return sum(len(operation.qubits) == 2 for operation in circuit[:-1].all_operations())


def assert_fits(circuit, target):
    """The circuit is native, alternates its moments, and keeps to the target's couplers."""
    graph = target.graph
    for index, moment in enumerate(circuit[:-1]):
        assert moment.operations
        for operation in moment:
            if index % 2:
                assert operation.gate == target.two_qubit_gate
                assert graph.has_edge(*operation.qubits)
            else:
                assert isinstance(operation.gate, cirq.PhasedXZGate)
