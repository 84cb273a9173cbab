"""How far trained classifiers' outputs err on the noisy virtual machine, at equal total shots.

    python -m benchmarks.answers [TRAIN.npz TEST.npz]

Without files, the gearbox is simulated. Every total includes the shots of mitigation.
"""

import itertools
import sys
import warnings
from functools import cache
from statistics import geometric_mean, median
from time import process_time

import cirq
import numpy as np
from sklearn.datasets import load_digits
from sklearn.model_selection import train_test_split

import qrbm_compile as qrbm
from benchmarks import compare, peers
from benchmarks.outputs import as_circuit, as_template
from benchmarks.tables import table
from qrbm_compile.runtime import RunWarning
from qrbm_compile.runtime.density import distribution

TARGETS = "willow_pink", "weber", "rainbow"
TOTAL_SHOTS = 200_000  # For each row, over all its circuits.
PEER_ROWS, PEER_TWINS = 24, 24  # Qiskit's circuits are slow to simulate.


@cache
def trained(data, neuron="rotation"):
    """A default classifier's network, with its test inputs and the numbers of their classes."""
    if data == "digits":
        train, test, y, labels = train_test_split(
            *load_digits(return_X_y=True), test_size=300, random_state=0
        )
    else:
        files = [(f["signals"], f["labels"]) for f in map(np.load, sys.argv[1:])]
        (train, y), (test, labels) = files or (
            qrbm.simulate_gearbox(count, seed=count) for count in (20, 30)
        )
        train, test = map(qrbm.BandEnergies(data).fit(train).transform, (train, test))
    model = qrbm.QRBMClassifier(neuron=neuron).fit(train, y)
    return model.network_, model.network_inputs(test), np.searchsorted(model.classes_, labels)


def with_budget(program, X, total, mitigation=None, seed=0, backend="qvm"):
    """Outputs from at most `total` shots for each row."""
    shots = total // program.report().circuits
    mitigation = mitigation or program.report(shots, len(X)).mitigation
    shots = shots * total * len(X) // qrbm.plan(program, len(X), shots, mitigation=mitigation).shots
    return qrbm.run(program, X, backend, shots, seed, mitigation=mitigation).probabilities


def error(outputs, network, X):
    return float(abs(outputs - network.probabilities(X)).mean())


def qiskit_outputs(network, X, target, *, split):
    """The noisy P(1) of Qiskit's circuits: of the whole textbook layer, or of one per unit.

    It compiles once, for inputs of 0. Its best attempt by estimated error then takes every row, on
    the qubits where its visibles start.
    """
    (layer,), noise = network.layers, target.noise_model()
    inputs, units = layer.shape[0], np.arange(layer.shape[1])
    columns = []
    for own in units[:, None] if split else [units]:
        piece = qrbm.RotationLayer(layer.weights[:, own], layer.bias[own])
        (textbook,) = qrbm.compile(piece, "ideal").circuits(np.zeros(inputs), "textbook")
        orders = peers.gate_orders(textbook)[: 1 if split else None]
        attempts = (each for order in orders for each in peers.qiskit_attempts(order, target))
        _, best, starts = max(
            attempts, key=lambda a: compare.signal(as_template(a[1], target), target)
        )
        best, rows = peers.to_native(best, target) if target.gate != "cz" else best, []
        for x in X:
            prepare = cirq.Circuit(
                map(cirq.Gate.on, map(cirq.ry, 2 * np.arcsin(np.sqrt(x))), starts)
            )
            circuit = as_circuit(as_template(prepare + best, target), target)
            rows.append(noisy_marginals(circuit, noise))
        exact = piece.probabilities(x)[0]
        np.testing.assert_allclose(noisy_marginals(circuit, None), exact, atol=1e-3)
        columns.append(rows)
    return np.hstack(columns)


def noisy_marginals(circuit, noise):
    """One unit at a time, which keeps fewer qubits alive in the simulation."""
    (measurement,) = circuit[-1]
    ends = (cirq.Circuit(cirq.measure(qubit, key="unit")) for qubit in measurement.qubits)
    return [distribution(circuit[:-1] + end, noise)[0, 1] for end in ends]


def qiskit_errors(network, X, target):
    """Qiskit as users run it; with a circuit for each unit; and with that and twins."""
    rng, (inputs, units) = np.random.default_rng(0), network.sizes
    candidates = rng.random((16 * PEER_TWINS, inputs))
    exact = network.probabilities(candidates)
    ranks = exact.argsort(axis=0).argsort(axis=0) - (len(exact) - 1) / 2
    telling = np.square(ranks).sum(axis=1).argsort()[-PEER_TWINS:]

    def sampled(chances, shots):
        return rng.binomial(shots, np.clip(chances, 0, 1)) / shots

    whole = sampled(qiskit_outputs(network, X, target, split=False), TOTAL_SHOTS)
    apart = qiskit_outputs(network, np.vstack([X, candidates[telling]]), target, split=True)
    data, twins = np.split(sampled(apart, TOTAL_SHOTS // units), [len(X)])
    lines = [np.polyfit(*pair, 1) for pair in zip(exact[telling].T, twins.T, strict=True)]
    slope, offset = np.transpose(lines)
    return {
        "Qiskit": error(whole, network, X),
        "Qiskit, our split": error(data, network, X),
        "Qiskit, our split and twins": error(np.clip((data - offset) / slope, 0, 1), network, X),
    }


def against_qiskit(name, bands):
    target = qrbm.load_target(name)
    for count in bands:
        network, X, _ = trained(count)
        X = X[:: len(X) // PEER_ROWS]
        # Beyond 16 inputs, Qiskit's circuits keep too many qubits alive to be simulated.
        row = qiskit_errors(network, X, target) if count <= 16 else {}
        for label, options, mitigation in (
            ("Our ladder, readout", {"joint": True}, "readout"),
            ("qrbm, no mitigation", {}, "none"),
            ("qrbm, no frames", {"twirl": False}, None),
            ("qrbm", {}, None),
        ):
            program = qrbm.compile(network, target, **options)
            row[label] = error(with_budget(program, X, TOTAL_SHOTS, mitigation), network, X)
        yield f"{count} bands", row


def accuracy():
    """At the default 1,000 shots a circuit, as a mean over 3 seeds of the simulator."""
    for data in 16, 32, 64, "digits":
        network, X, labels = trained(data)
        row = {"Exact": 100 * np.mean(network.probabilities(X).argmax(axis=1) == labels)}
        for name in TARGETS[:2]:
            program = qrbm.compile(network, name)
            runs = (qrbm.run(program, X, "qvm", seed=seed).probabilities for seed in range(3))
            row[name] = 100 * np.mean([run.argmax(axis=1) == labels for run in runs])
        yield data if data == "digits" else f"{data} bands", row


def mitigation():
    """Each mitigation at 1,000 shots a circuit, the default's choice, and the report's forecast."""
    for name in TARGETS:
        for neuron in "rotation", "product":
            for bands in 16, 32, 64:
                network, X, _ = trained(bands, neuron)
                program, row = qrbm.compile(network, name), {}
                for choice in "none", "readout", "twins", None:
                    try:
                        outputs = qrbm.run(program, X, "qvm", mitigation=choice).probabilities
                        row[choice or "default"] = error(outputs, network, X)
                    except qrbm.QRBMError:  # Twins that show no contrast.
                        pass
                row["predicted"] = program.report(rows=len(X)).output_error
                yield f"{name}, {neuron}, {bands} bands", row


def random_layers():
    """Joint circuits of 8 random layers on 32 rows each, at equal total shots."""

    def product(n, m, rng):
        """Units that are bumps around random inputs, as training starts them."""
        scale = 1.2 / np.sqrt(n)
        return qrbm.ProductLayer(np.pi / 2 - scale * rng.uniform(0, np.pi / 2, (n, m)), scale)

    def rotation(n, m, rng):
        return qrbm.RotationLayer(rng.normal(0, 0.7, (n, m)), rng.normal(0, 1, m))

    for name, draw, total in itertools.product(TARGETS[:2], (rotation, product), (1000, 10_000)):
        rng = np.random.default_rng(2024)
        cases = [
            (qrbm.compile(draw(8, 4, rng), name), rng.beta(0.3, 0.3, (32, 8))) for _ in range(8)
        ]
        row = {
            choice or "default": np.mean(
                [error(with_budget(p, X, total, choice), p.network, X) for p, X in cases]
            )
            for choice in ("none", "readout", "twins", None)
        }
        yield f"{name}, {draw.__name__} 8×4, {total:,} shots", row


def compile_time():
    """Milliseconds to all ready circuits of a row. Qiskit gets the joint textbook circuit."""
    target = qrbm.load_target("willow_pink")
    for bands in 16, 32, 64:
        network, X, _ = trained(bands)
        ours = []
        for _ in range(5):
            start = process_time()
            qrbm.compile(network, target).circuits(X[0])
            ours.append(process_time() - start)

        def theirs(joint, network=network, x=X[0]):
            textbooks = qrbm.compile(network, target, joint=joint).circuits(x, "textbook")
            return sum(median(t for t, _ in peers.with_qiskit(c, target)) for c in textbooks)

        times = {"qrbm": median(ours), "Qiskit": theirs(True), "Qiskit, our split": theirs(False)}
        yield f"{bands} bands", {name: 1000 * seconds for name, seconds in times.items()}


def main():
    warnings.simplefilter("ignore", RunWarning)
    for name, bands in ("willow_pink", (8, 16, 32, 64)), ("weber", (8, 16)):
        rows = dict(against_qiskit(name, bands))
        columns = list(dict.fromkeys(column for row in rows.values() for column in row))
        table(f"{name}: output error", rows, columns, "{:.4f}".format)
        ratios = {
            column: geometric_mean(r[column] / r["qrbm"] for r in rows.values() if column in r)
            for column in columns
        }
        table(f"{name}: their error over ours", {"Geometric mean": ratios}, cell="{:.1f}×".format)
    table("Accuracy, %", accuracy(), cell="{:.1f}".format)
    columns = ["none", "readout", "twins", "default", "predicted"]
    table("Mitigation: output error", mitigation(), columns, "{:.3f}".format)
    table("Random layers: output error", random_layers(), cell="{:.4f}".format)
    table("Compile time, ms", compile_time())


if __name__ == "__main__":
    main()
