"""Smaller measurements: dead couplers, Boltzmann machines' gates, and frames on joint circuits."""

import cirq
import numpy as np

import qrbm_compile as qrbm
from benchmarks import peers
from benchmarks.compare import SHAPES, checked, random_layer
from benchmarks.outputs import gates_and_depth
from qrbm_compile.runtime.density import distribution
from qrbm_compile.runtime.simulate.noise import with_noise


def _gates(source, target="willow_pink"):
    return qrbm.compile(source, target).report().two_qubit_gates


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


def frames():
    """Joint ladders on Willow, plain and twirled, with every qubit also 50 kHz off or not."""
    willow = qrbm.load_target("willow_pink")
    for n, m in (8, 4), (16, 4), (32, 4):
        yield (
            f"{n}×{m}",
            {
                f"{label}{', detuned' * bool(khz)}": _distance(n, m, willow, khz, twirl=twirl)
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


def _distance(n, m, target, detuning_khz, **options):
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
    return abs((noisy - exact).mean(axis=0)).sum(axis=1).mean() / 2
