"""Joint circuits against Qiskit's on IBM's snapshots, under Aer: python -m benchmarks.ibm."""

from statistics import geometric_mean

import numpy as np
import qiskit
from qiskit.quantum_info import Statevector
from qiskit_ibm_runtime import fake_provider

import qrbm_compile as qrbm
from benchmarks import aer, peers
from benchmarks.compare import NOISY_SHAPES, random_layer
from benchmarks.tables import table
from qrbm_compile.target.qiskit_circuits import Translator

DEVICES = "Berlin", "Miami", "Fez", "Kingston", "Sherbrooke"
GATE_SHAPES = [(6, 3), (8, 4), (16, 4), (16, 8), (32, 8)]
LAYERS = 6  # For each shape.


def textbooks(layer, turns):
    """In the three orders of `peers.gate_orders`. `turns` are the inputs' Ry angles."""
    (n, m), rounds = layer.shape, max(layer.shape)
    orders = (
        lambda w: w,
        lambda w: (w[0], -w[1] if w[0] % 2 else w[1]),
        lambda w: ((w[0] - w[1]) % rounds, w[0]),
    )
    for order in orders[: 1 if m == 1 else None]:
        circuit = qiskit.QuantumCircuit(n + m, m)
        for qubit, angle in enumerate([*turns, *-layer.bias]):
            circuit.ry(angle, qubit)
        for i, j in sorted(np.argwhere(layer.weights).tolist(), key=order):
            circuit.cry(-layer.weights[i, j], i, n + j)
        circuit.h(range(n, n + m))
        circuit.measure(range(n, n + m), range(m))
        yield circuit


def with_qiskit(layer, turns, backend):
    """Level 3, for each order and seed."""
    return [
        qiskit.transpile(circuit, backend, optimization_level=3, seed_transpiler=seed)
        for circuit in textbooks(layer, turns)
        for seed in peers.SEEDS
    ]


def best(circuits, backend):
    """By the sum of the calibrated errors of all gates and measurements."""

    def faults(circuit):
        places = (tuple(circuit.find_bit(q).index for q in step.qubits) for step in circuit.data)
        steps = zip(circuit.data, places, strict=True)
        return sum(backend.target[step.name][place].error or 0 for step, place in steps)

    return min(circuits, key=faults)


def with_qrbm(layer, x, backend):
    (circuit,) = qrbm.compile(layer, backend).circuits(x)
    return Translator(backend.target)(circuit, {q: q.x for q in circuit.all_qubits()}, {})[0]


def turns_of(X):
    return 2 * np.arcsin(np.sqrt(X))


def gates(backend):
    for n, m in GATE_SHAPES:
        layer, x = random_layer(n, m)
        theirs = min(c.num_nonlocal_gates() for c in with_qiskit(layer, turns_of(x), backend))
        yield f"{n}×{m}", (with_qrbm(layer, x, backend).num_nonlocal_gates(), theirs)


def distances(backend):
    """Mean total variation distances, ours and Qiskit's."""
    for n, m in NOISY_SHAPES:
        found = []
        for seed in range(LAYERS):
            layer, x = random_layer(n, m, seed)
            textbook = next(textbooks(layer, turns_of(x))).remove_final_measurements(inplace=False)
            exact = Statevector(textbook).probabilities(range(n + m - 1, n - 1, -1))
            theirs = best(with_qiskit(layer, turns_of(x), backend), backend)
            circuits = [aer.scheduled(c, backend) for c in (with_qrbm(layer, x, backend), theirs)]
            noisy = [aer.distributions(circuit, backend).ravel() for circuit in circuits]
            found.append(abs(noisy - exact).sum(axis=1) / 2)
        yield f"{n}×{m}", np.mean(found, axis=0)


def main():
    backends = {name: getattr(fake_provider, f"Fake{name}")() for name in DEVICES}
    counts = ((name, dict(gates(backend))) for name, backend in backends.items())
    table("Two-qubit gates, ours / Qiskit's", counts, cell=lambda pair: "{} / {}".format(*pair))

    def summary(found):
        row = {shape: f"{ours:.3f} / {theirs:.3f}" for shape, (ours, theirs) in found.items()}
        ratio = geometric_mean(theirs / ours for ours, theirs in found.values())
        return row | {"Qiskit ÷ ours": f"{ratio:.2f}×"}

    rows = ((name, summary(dict(distances(backend)))) for name, backend in backends.items())
    table("Total variation distance, ours / Qiskit's", rows, cell=str)


if __name__ == "__main__":
    main()
