"""Smaller measurements: binding, dead couplers, trees, machines, placement and gate choice."""

from itertools import product
from time import process_time

import cirq
import networkx as nx
import numpy as np
from scipy.stats import spearmanr
from sklearn.datasets import load_digits

import qrbm_compile as qrbm
from benchmarks import peers
from benchmarks.compare import NOISY_SHAPES, SHAPES, checked, random_layer
from benchmarks.outputs import gates_and_depth
from qrbm_compile.runtime.density import distribution
from qrbm_compile.runtime.simulate.noise import with_noise


def _gates(source, target="willow_pink", **options):
    return qrbm.compile(source, target, **options).report().two_qubit_gates


def binding():
    (tile,) = qrbm.compile(random_layer(16, 4)[0]).layers[0].tiles()
    template, X = tile.circuit(), np.random.default_rng(0).random((1000, 16))
    start = process_time()
    sweep = tile.sweep(X)
    middle = process_time()
    for row in sweep:
        cirq.resolve_parameters(template, row)
    yield (
        "1,000 rows of 16×4",
        {
            "Tile.sweep, ms": 1000 * (middle - start),
            "cirq.resolve_parameters, ms": 1000 * (process_time() - middle),
        },
    )


def dead_couplers():
    """Willow with 5% of its couplers dead, 20 times over."""
    willow, rng = qrbm.load_target("willow_pink"), np.random.default_rng(0)
    edges = list(willow.graph.edges)
    lost = [rng.choice(len(edges), round(0.05 * len(edges)), replace=False) for _ in range(20)]
    chips = [willow.without(couplers=[edges[index] for index in dead]) for dead in lost]
    for n, m in SHAPES:
        layer = random_layer(n, m)[0]
        more = [100 * (_gates(layer, chip) / _gates(layer) - 1) for chip in chips]
        yield f"{n}×{m}", {"Mean, % more gates": np.mean(more), "Worst": max(more)}


def trees():
    """Layers that fill a tree, or all of it but one qubit."""
    graphs = {f"binary, {2 ** (k + 1) - 1}": nx.balanced_tree(2, k) for k in (3, 4)}
    graphs |= {f"random, {k}": nx.random_labeled_tree(k, seed=k) for k in (12, 17, 24)}
    for name, graph in graphs.items():
        target, row = qrbm.Target.from_graph(graph), {}
        for m in 1, 2, 3, 4, 6:
            layer, x = random_layer(len(graph) - m - m % 2, m)
            (textbook,) = qrbm.compile(layer, target).circuits(x, "textbook")
            tries = (peers.with_qiskit(order, target) for order in peers.gate_orders(textbook))
            theirs = min(gates_and_depth(output)[0] for each in tries for _, output in each)
            row[f"m = {m}"] = theirs / _gates(layer, target)
        yield name, row


def boltzmann():
    willow = qrbm.load_target("willow_pink")
    for n, m in (8, 3), (12, 3), (16, 4):
        rng = np.random.default_rng([n, m])
        machine = qrbm.BoltzmannMachine(*(rng.normal(0, 0.7, size) for size in ((n, m), n, m)))
        program = qrbm.compile(machine)
        (logical,), (native,) = program.circuits(stage="logical"), program.circuits()
        expected = np.concatenate(machine.moments()[:2])
        theirs = checked(peers.with_qiskit(logical, willow), willow, expected)
        yield (
            f"{n}×{m}",
            {
                "Logical": gates_and_depth(logical)[0],
                "qrbm": gates_and_depth(native)[0],
                "Qiskit on our logical": min(gates_and_depth(a.circuit)[0] for a in theirs),
            },
        )


def tolerance():
    """A 16×6 machine, trained on scikit-learn's digits reduced to 4×4."""
    pixels = load_digits().images.reshape(-1, 4, 2, 4, 2).mean(axis=(2, 4)).reshape(-1, 16) > 6
    machine = qrbm.train_boltzmann(pixels, 6, seed=0)
    for allowed in 0, 0.02, 0.1:
        program = qrbm.compile(machine, tolerance=allowed)
        gates = program.report().two_qubit_gates
        yield f"Tolerance {allowed}", {"Gates": gates, "Bound": program.layers[0].bound}


def _moment_error(program):
    """On the virtual machine, without shot noise."""
    (circuit,), (n, m) = program.circuits(), program.network.shape
    (noisy,) = distribution(circuit, program.target.noise_model())
    v, h = np.hsplit(np.array(list(product((0, 1), repeat=n + m))), [n])
    found = noisy @ v, noisy @ h, (v.T * noisy) @ h
    errors = map(np.subtract, found, program.network.moments())
    return abs(np.concatenate([error.ravel() for error in errors])).mean()


def automatic_tolerance():
    """A 9×6 machine, trained on 3×3 bars and stripes."""
    bits = list(product((0, 1), repeat=3))
    pictures = np.unique([*np.repeat(bits, 3, axis=1), *np.tile(bits, 3)], axis=0)
    machine = qrbm.train_boltzmann(pictures, 6, seed=0)
    for name in "willow_pink", "weber", "rainbow":
        target = qrbm.load_target(name)
        programs = {
            allowed: qrbm.compile(machine, target, tolerance=allowed)
            for allowed in (0.05, 0.1, 0.2, 0.4, 0.6, 0.9, "auto")
        }
        report = programs["auto"].report(shots=10**12)
        errors = {str(allowed): _moment_error(program) for allowed, program in programs.items()}
        yield name, errors | {"Predicted": report.output_error, "Chosen": report.tolerance}


def frames():
    """Joint ladders on Willow, plain and twirled, with every qubit also 50 kHz off or not."""
    willow = qrbm.load_target("willow_pink")
    for n, m in (8, 4), (16, 4), (32, 4):
        yield (
            f"{n}×{m}",
            {
                f"{label}{', detuned' * bool(khz)}": _distance(n, m, willow, khz, twirl=twirl)[0]
                for khz in (0, 50)
                for label, twirl in (("Plain", False), ("Twirled", True))
            },
        )


def _noisy(circuit, target, detuning_khz):
    """With the target's noise, and each qubit turned about Z for as long as each moment lasts."""
    figures, qubits, moments = target.calibration, circuit.all_qubits(), []
    durations = {
        cirq.PhasedXZGate: figures.one_qubit_ns,
        type(target.two_qubit_gate): figures.two_qubit_ns,
    }
    for moment in with_noise(circuit, target.noise_model()):
        moments.append(moment)
        if detuning_khz and (ns := max(durations.get(type(op.gate), 0) for op in moment)):
            moments.append(cirq.Moment(cirq.rz(2e-6 * np.pi * detuning_khz * ns).on_each(qubits)))
    return cirq.Circuit.from_moments(*moments)


def _distance(n, m, target, detuning_khz=0, **options):
    """The mean distance of 16 layers on the virtual machine, without shot noise."""
    cases = [random_layer(n, m, seed) for seed in range(16)]
    program = qrbm.compile(cases[0][0], target, **options)
    tiles = [(next(program.rebind(layer).layers[0].tiles()), x) for layer, x in cases]
    (group,) = program.groups
    values = np.vstack([tile.values(x, frame=f) for f in range(group.frames) for tile, x in tiles])
    noisy, exact = (
        distribution(circuit, None, group.symbols(), values).reshape(group.frames, len(cases), -1)
        for circuit in (_noisy(group.circuit(), target, detuning_khz), group.circuit())
    )
    return abs((noisy - exact).mean(axis=0)).sum(axis=1).mean() / 2, program.report().signal


def placement():
    """Our placement among the best ones within each of Willow's strips of 2×6 qubits."""
    willow = qrbm.load_target("willow_pink")
    boxes = [
        cirq.GridQubit.rect(*size, q.row, q.col) for q in willow.qubits for size in ((2, 6), (6, 2))
    ]
    strips = [willow.restricted_to(box) for box in boxes if set(box) <= set(willow.qubits)]
    for n, m in NOISY_SHAPES:
        found, signals = np.transpose([_distance(n, m, strip) for strip in strips])
        yield (
            f"{n}×{m}",
            {
                "Chosen": _distance(n, m, willow)[0],
                "Best strip": found.min(),
                "Median strip": np.median(found),
                "Rank correlation with the estimate": spearmanr(found, -signals).statistic,
            },
        )


def gate_choice():
    for name in "weber", "rainbow":
        targets = [qrbm.load_target(name, gate=gate) for gate in ("sqrt_iswap", "syc")]
        yield f"6×3 on {name}", {target.gate: _distance(6, 3, target)[0] for target in targets}
