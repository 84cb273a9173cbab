"""The compilers that we are measured against.

Each takes a Cirq circuit and a Target, and returns its attempts: the seconds that the compiler
itself took, and its output as plain gates on the target's qubits with one final measurement.
"""

from functools import cache
from time import process_time

import cirq
import cirq_google
import numpy as np
import pytket
import qiskit
from pytket import passes
from pytket.architecture import Architecture
from pytket.placement import NoiseAwarePlacement
from qiskit.circuit import Measure, Parameter, library
from qiskit.transpiler import InstructionProperties

from qrbm_compile.passes.chip import Chip
from qrbm_compile.passes.place import Usage, find_paths

SEEDS = range(3)


def with_qiskit(circuit, target):
    """Level 3, given the calibration, once for each seed."""
    source = qiskit.QuantumCircuit(len(circuit.all_qubits()), len(_measured(circuit)))
    for name, angles, wires in _instructions(circuit):
        getattr(source, name)(*angles, *wires)
    source.measure(_measured(circuit), source.clbits)
    chip = _qiskit_target(target)
    for seed in SEEDS:
        start = process_time()
        output = qiskit.transpile(source, target=chip, optimization_level=3, seed_transpiler=seed)
        seconds = process_time() - start
        gates, measured = [], {}
        for step in output.data:
            wires = [output.find_bit(qubit).index for qubit in step.qubits]
            if step.name == "measure":
                measured[output.find_bit(step.clbits[0]).index] = wires[0]
            else:
                assert not set(wires) & set(measured.values()), "a gate follows a measurement"
                gates.append((None if step.name == "cz" else step.matrix, wires))
        yield seconds, _on_target(gates, measured, target)


def gate_orders(textbook):
    """The commuting controlled rotations row by row, back and forth, and round robin."""
    operations = list(textbook[:-1].all_operations())
    rotations = [op for op in operations if isinstance(op.gate, cirq.ControlledGate)]
    if not rotations:
        return [textbook]
    hidden = textbook[-1].operations[0].qubits
    closing = [op for op in operations if op.gate == cirq.H and op.qubits[0] in hidden]
    opening = [op for op in operations if len(op.qubits) == 1 and op not in closing]
    units = [[int(qubit.name[1:]) for qubit in op.qubits] for op in rotations]
    rounds = max(map(max, units)) + 1
    orders = (
        lambda i, j: (i, j),
        lambda i, j: (i, -j if i % 2 else j),
        lambda i, j: ((i - j) % rounds, i),
    )
    ranks = [sorted(range(len(units)), key=lambda k: order(*units[k])) for order in orders]
    bodies = [cirq.Circuit(opening, [rotations[k] for k in rank], closing) for rank in ranks]
    return [body + textbook[-1:] for body in bodies]


def with_tket(circuit, target):
    """Full peephole optimisation around noise-aware placement and routing."""
    source = pytket.Circuit(len(circuit.all_qubits()), len(_measured(circuit)))
    names = {"h": "H", "x": "X", "ry": "Ry", "cx": "CX", "cry": "CRy", "ccx": "CCX"}
    for name, angles, wires in _instructions(circuit):
        getattr(source, names[name])(*(angle / np.pi for angle in angles), *wires)
    for bit, wire in enumerate(_measured(circuit)):
        source.Measure(wire, bit)
    _, compiler = _tket_passes(target)
    start = process_time()
    compiler.apply(source)
    seconds = process_time() - start
    gates, measured = [], {}
    for command in source.get_commands():
        wires = [qubit.index[0] for qubit in command.qubits]
        if command.op.type == pytket.OpType.Measure:
            measured[command.bits[0].index[0]] = wires[0]
        else:
            gates.append((command.op.get_unitary() if len(wires) == 1 else None, wires))
    yield seconds, _on_target(gates, measured, target)


def with_cirq(circuit, target):
    """RouteCQC, then the gateset optimizer."""
    router = cirq.RouteCQC(target.graph)
    start = process_time()
    routed = router(cirq.Circuit(cirq.decompose(circuit[:-1], keep=_small)) + circuit[-1:])
    output = to_native(routed, target)
    yield process_time() - start, output


def swap_network(layer, x, target):
    """The hidden qubits cross a line of visibles, each controlled Ry fused with a SWAP.

    None, if no line is long enough.
    """
    n, m = layer.shape
    usage = Usage.none(n + m)
    usage.gates[:] = [3 * min(k, n + m - k, n, m) for k in range(n + m)]
    usage.measured[n:] = 1
    line = [target.qubits[qubit] for qubit in find_paths(Chip(target), usage)[0]]
    if len(line) < n + m:
        return None
    circuit = cirq.Circuit(cirq.ry(-layer.bias[j])(line[m - 1 - j]) for j in range(m))
    circuit += [cirq.ry(2 * np.arcsin(np.sqrt(x[i])))(line[m + i]) for i in range(n)]
    for j in range(m):
        for i in range(n):
            hidden, visible = line[m - 1 - j + i], line[m - j + i]
            rotation = cirq.unitary(cirq.ry(-layer.weights[i, j]).controlled())
            fused = cirq.unitary(cirq.SWAP) @ rotation
            circuit += cirq.two_qubit_matrix_to_cz_operations(visible, hidden, fused, False)
    units = line[n:][::-1]
    return circuit + cirq.H.on_each(units) + cirq.Circuit(cirq.measure(units, key="units"))


def to_native(circuit, target):
    """Cirq's optimizer makes each run of gates on a coupler from the fewest native gates."""
    gateset = {
        "cz": cirq.CZTargetGateset,
        "sqrt_iswap": cirq.SqrtIswapTargetGateset,
        "syc": cirq_google.SycamoreTargetGateset,
    }[target.gate]()
    return cirq.optimize_for_target_gateset(circuit, gateset=gateset)


def _small(operation):
    return len(operation.qubits) <= 2


def _numbering(circuit):
    qubits = sorted(circuit.all_qubits(), key=lambda qubit: (qubit.name[0] != "v", qubit))
    return {qubit: wire for wire, qubit in enumerate(qubits)}


def _measured(circuit):
    (measurement,) = circuit[-1]
    return list(map(_numbering(circuit).get, measurement.qubits))


def _instructions(circuit):
    numbering = _numbering(circuit)
    for operation in circuit[:-1].all_operations():
        gate = getattr(operation.gate, "sub_gate", operation.gate)
        turns = isinstance(gate, cirq.Ry)
        name = "ry" if turns else "h" if gate == cirq.H else "x"
        wires = [numbering[qubit] for qubit in operation.qubits]
        yield "c" * (len(wires) - 1) + name, [gate.exponent * np.pi] * turns, wires


def _on_target(gates, measured, target):
    qubits = target.qubits
    circuit = cirq.Circuit(
        (cirq.CZ if matrix is None else cirq.MatrixGate(matrix))(*(qubits[w] for w in wires))
        for matrix, wires in gates
    )
    units = [qubits[measured[bit]] for bit in sorted(measured)]
    return circuit + cirq.Circuit(cirq.measure(units, key="units"))


@cache
def _qiskit_target(target):
    figures = target.calibration

    def properties(errors, nanoseconds):
        return {
            wires: InstructionProperties(duration=nanoseconds * 1e-9, error=error)
            for wires, error in errors
        }

    singles = [(qubit,) for qubit in range(len(target.qubits))]
    pairs = [*target.couplers, *((b, a) for a, b in target.couplers)]
    chip = qiskit.transpiler.Target(num_qubits=len(singles))
    for gate, wires, errors, nanoseconds in [
        (library.CZGate(), pairs, np.tile(figures.coupler_error, 2), figures.two_qubit_ns),
        (library.UGate(*map(Parameter, "abc")), singles, figures.gate_error, figures.one_qubit_ns),
        (Measure(), singles, figures.readout_error.mean(axis=1), figures.readout_ns),
    ]:
        chip.add_instruction(gate, properties(zip(wires, errors, strict=True), nanoseconds))
    return chip


@cache  # pytket crashes unless the Architecture outlives the passes.
def _tket_passes(target):
    figures, node = target.calibration, pytket.unit_id.Node
    links = [(node(a), node(b)) for a, b in target.couplers]
    architecture = Architecture(links)
    placement = NoiseAwarePlacement(
        architecture,
        node_errors={node(q): error for q, error in enumerate(figures.gate_error)},
        link_errors=dict(zip(links, figures.coupler_error, strict=True)),
        readout_errors={node(q): e for q, e in enumerate(figures.readout_error.mean(axis=1))},
    )
    return architecture, passes.SequencePass(
        [
            passes.FullPeepholeOptimise(),
            passes.CXMappingPass(architecture, placement, delay_measures=True),
            passes.KAKDecomposition(allow_swaps=False),
            passes.CliffordSimp(allow_swaps=False),
            passes.SynthesiseTket(),
            passes.AutoRebase({pytket.OpType.CZ, pytket.OpType.TK1}),
        ]
    )
