"""What every compiler's output goes through: one scheduling, and one check for correctness."""

import cirq
import numpy as np

from benchmarks.peers import to_native
from qrbm_compile.ir.one_qubit import OneQubitGate
from qrbm_compile.ir.template import Entangler, NativeTemplate, Pulse
from qrbm_compile.passes import bind
from qrbm_compile.passes.schedule import schedule


def as_template(circuit, target):
    """Native gates, with one merged gate in each gap that matters, scheduled as ours are."""
    pairs = [op for op in circuit.all_operations() if len(op.qubits) == 2]
    if any(op.gate != target.two_qubit_gate for op in pairs if not cirq.is_measurement(op)):
        circuit = to_native(circuit, target)
    index = {qubit: wire for wire, qubit in enumerate(target.qubits)}
    gates, waiting, measured = [], {}, ()

    def flush(wires, early=False):
        for wire in wires:
            if wire in waiting and not (gate := OneQubitGate(waiting.pop(wire))).is_identity:
                gates.append(Pulse((wire,), gate, None, early))

    for operation in circuit.all_operations():
        wires = tuple(index[qubit] for qubit in operation.qubits)
        if cirq.is_measurement(operation):
            measured = wires
        elif len(wires) == 1:
            waiting[wires[0]] = cirq.unitary(operation) @ waiting.get(wires[0], np.eye(2) + 0j)
        elif wires:
            assert tuple(sorted(wires)) in target.couplers, "a gate is on no coupler"
            flush(wires)
            gates.append(Entangler(wires))
    flush(measured, early=True)
    return schedule(NativeTemplate(tuple(gates), (), measured))


def as_circuit(template, target):
    return bind.circuit(template, target.qubits, target.two_qubit_gate, np.empty(0), measure=True)


def gates_and_depth(circuit):
    counts = [sum(len(op.qubits) == 2 for op in moment) for moment in circuit[:-1]]
    return sum(counts), int(np.count_nonzero(counts))


def marginals(circuit):
    """P(1) of each measured bit, keeping one state vector for each entangled cluster of qubits.

    With most inputs at 0 or 1 the clusters stay small, so this checks circuits of any width.
    """
    clusters = {qubit: ([qubit], np.array([1, 0j])) for qubit in circuit.all_qubits()}
    for operation in circuit[:-1].all_operations():
        qubits, state = clusters[operation.qubits[0]]
        if operation.qubits[-1] not in qubits:
            others, other_state = clusters[operation.qubits[-1]]
            qubits, state = qubits + others, np.multiply.outer(state, other_state)
        assert len(qubits) <= 24, "too entangled to check"
        unitary = cirq.unitary(operation).reshape((2, 2) * len(operation.qubits))
        state = cirq.targeted_left_multiply(
            unitary, state, list(map(qubits.index, operation.qubits))
        )
        for qubit in operation.qubits if len(operation.qubits) == 2 else ():
            halves = np.moveaxis(state, qubits.index(qubit), 0).reshape(2, -1)
            weights, vectors = np.linalg.eigh(halves @ halves.conj().T)
            if weights[0] < 1e-10 and len(qubits) > 1:
                clusters[qubit] = [qubit], vectors[:, 1]
                qubits = [other for other in qubits if other != qubit]
                state = (vectors[:, 1].conj() @ halves).reshape((2,) * len(qubits))
        clusters.update(dict.fromkeys(qubits, (qubits, state)))
    (measurement,) = circuit[-1]
    ones = [np.take(clusters[q][1], 1, clusters[q][0].index(q)) for q in measurement.qubits]
    return np.array([np.sum(abs(amplitudes) ** 2) for amplitudes in ones])
