"""Us against Qiskit on IBM's calibration snapshots under Aer.

    python -m benchmarks.ibm [TRAIN.npz TEST.npz]

Without files, the classifiers learn a simulated gearbox. Nothing here needs an account.
"""

import warnings
from statistics import geometric_mean

import numpy as np
import qiskit
from qiskit.circuit import ParameterVector
from qiskit.quantum_info import Statevector
from qiskit_ibm_runtime import fake_provider

import qrbm_compile as qrbm
from benchmarks import aer, answers, peers
from benchmarks.compare import NOISY_SHAPES, random_layer
from benchmarks.tables import table
from qrbm_compile.runtime import RunWarning
from qrbm_compile.runtime.qiskit.translate import Translator

DEVICES = "FakeBerlin", "FakeMiami", "FakeFez", "FakeKingston", "FakeSherbrooke"
GATE_SHAPES = [(6, 3), (8, 4), (16, 4), (16, 8), (32, 8)]
LAYERS = 6  # For each shape.
BANDS = 8, 16
ROWS, TWINS = 20, 20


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
        for i, j in sorted(np.ndindex(n, m), key=order):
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
    """Mean total variation distances, ours and Qiskit's: with idle time, and without."""
    for n, m in NOISY_SHAPES:
        found = []
        for seed in range(LAYERS):
            layer, x = random_layer(n, m, seed)
            textbook = next(textbooks(layer, turns_of(x))).remove_final_measurements(inplace=False)
            exact = Statevector(textbook).probabilities(range(n + m - 1, n - 1, -1))
            theirs = best(with_qiskit(layer, turns_of(x), backend), backend)
            bare = [with_qrbm(layer, x, backend), theirs]
            circuits = [aer.scheduled(circuit, backend) for circuit in bare] + bare
            noisy = [aer.distributions(circuit, backend).ravel() for circuit in circuits]
            found.append(abs(noisy - exact).sum(axis=1) / 2)
        yield f"{n}×{m}", np.mean(found, axis=0)


def qiskit_outputs(layer, X, backend, shots, rng):
    """Its measured P(1) for each row and unit, and the same with readout corrected."""
    turns = ParameterVector("x", layer.shape[0])
    circuit = aer.scheduled(best(with_qiskit(layer, turns, backend), backend), backend)
    joint = aer.distributions(circuit, backend, dict(zip(turns, turns_of(X).T, strict=True)))
    units = range(1, joint.ndim)
    ones = np.transpose([joint.take(1, j).reshape(len(X), -1).sum(axis=1) for j in units])
    measured = rng.binomial(shots, ones.clip(0, 1)) / shots
    ends = {step.clbits[0]: step.qubits[0] for step in circuit.data if step.name == "measure"}
    qubits = [circuit.find_bit(ends[bit]).index for bit in circuit.clbits]
    misread = np.array([backend.target["measure"][(qubit,)].error for qubit in qubits])
    return measured, ((measured - misread) / (1 - 2 * misread)).clip(0, 1)


def outputs(backend, bands, total):
    """A trained classifier's mean absolute error, at `total` shots for each row."""
    network, X, _ = answers.trained(bands)
    (layer,), X, rng = network.layers, X[:: len(X) // ROWS], np.random.default_rng(0)
    found = {}
    found["Qiskit"], found["with readout"] = qiskit_outputs(layer, X, backend, total, rng)

    # The peer also gets our split and our twins, and pays no shots for the twins.
    candidates = rng.random((16 * TWINS, bands))
    spread = np.square(layer.probabilities(candidates) - 0.5).sum(axis=1)
    twins, units = candidates[spread.argsort()[-TWINS:]], layer.shape[1]
    corrected, fitted = [], []
    for j in range(units):
        unit = qrbm.RotationLayer(layer.weights[:, [j]], layer.bias[[j]])
        ones = qiskit_outputs(unit, np.vstack([X, twins]), backend, total // units, rng)[1]
        slope, offset = np.polyfit(unit.probabilities(twins)[:, 0], ones[len(X) :, 0], 1)
        corrected.append(ones[: len(X)])
        fitted.append(((ones[: len(X)] - offset) / slope).clip(0, 1))
    found["and our split"], found["and our twins"] = np.hstack(corrected), np.hstack(fitted)

    program = qrbm.compile(network, backend)
    found["qrbm"] = answers.with_budget(program, X, total, backend=aer.Sampler(backend))
    return {name: answers.error(each, network, X) for name, each in found.items()}


def main():
    warnings.simplefilter("ignore", RunWarning)
    backends = {name: getattr(fake_provider, name)() for name in DEVICES}
    counts = ((name, dict(gates(backend))) for name, backend in backends.items())
    table("Two-qubit gates, ours / Qiskit's", counts, cell=lambda pair: "{} / {}".format(*pair))

    def summary(found):
        row = {shape: f"{ours:.3f} / {theirs:.3f}" for shape, (ours, theirs, *_) in found.items()}
        for label, ours in ("Qiskit ÷ ours", 0), ("without idle time", 2):
            row[label] = f"{geometric_mean(d[ours + 1] / d[ours] for d in found.values()):.2f}×"
        return row

    rows = ((name, summary(dict(distances(backend)))) for name, backend in backends.items())
    table("Total variation distance, ours / Qiskit's", rows, cell=str)

    for total in 10_000, answers.TOTAL_SHOTS:
        rows = {
            f"{name}, {bands} bands": outputs(backend, bands, total)
            for name, backend in backends.items()
            for bands in BANDS
        }
        table(f"Output error at {total:,} shots for each row", rows, cell="{:.4f}".format)
        ratios = {
            column: geometric_mean(row[column] / row["qrbm"] for row in rows.values())
            for column in next(iter(rows.values()))
        }
        table("Their error over ours", {"Geometric mean": ratios}, cell="{:.1f}×".format)


if __name__ == "__main__":
    main()
