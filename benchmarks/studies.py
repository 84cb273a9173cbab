"""Smaller measurements: binding, dead couplers, Boltzmann machines, placement and gate choice."""

from time import process_time

import cirq
import numpy as np
from scipy.stats import spearmanr
from sklearn.datasets import load_digits

import qrbm_compile as qrbm
from benchmarks import peers
from benchmarks.compare import NOISY_SHAPES, SHAPES, checked, random_layer
from benchmarks.outputs import gates_and_depth
from qrbm_compile.runtime.density import distribution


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


def _distance(n, m, target):
    """The mean distance of 16 layers on the virtual machine, without shot noise."""
    cases = [random_layer(n, m, seed) for seed in range(16)]
    program = qrbm.compile(cases[0][0], target)
    tiles = [next(program.rebind(layer).layers[0].tiles()) for layer, _ in cases]
    sweep = (
        tiles[0].symbols(),
        np.vstack([t.values(x) for t, (_, x) in zip(tiles, cases, strict=True)]),
    )
    noisy, exact = (
        distribution(tiles[0].circuit(), model, *sweep) for model in (target.noise_model(), None)
    )
    return abs(noisy - exact).sum(axis=1).mean() / 2, program.report().signal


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
