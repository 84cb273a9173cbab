"""The parts of a circuit that no gate joins, which can be simulated one by one."""

from collections.abc import Iterator, Sequence

import cirq
import networkx as nx
import numpy as np

from qrbm_compile.runtime.job import Job, bits_of
from qrbm_compile.support.bits import Bits

_SMALL_QUBITS = 10  # Any simulator takes so many at once.


def independent_parts(circuit: cirq.AbstractCircuit) -> Iterator[tuple[list[int], cirq.Circuit]]:
    """Each part that has measured qubits: their places in the measurement, and its circuit."""
    ((end, measurement, gate),) = circuit.findall_operations_with_gate_type(cirq.MeasurementGate)
    moments = circuit.moments[:end]  # Only noise on other qubits follows.
    graph = nx.Graph(op.qubits for moment in moments for op in moment if len(op.qubits) == 2)
    graph.add_nodes_from(measurement.qubits)
    for qubits in nx.connected_components(graph):
        if columns := [i for i, qubit in enumerate(measurement.qubits) if qubit in qubits]:
            own = [[op for op in moment if op.qubits[0] in qubits] for moment in moments]
            own.append([cirq.measure([measurement.qubits[i] for i in columns], key=gate.key)])
            yield columns, cirq.Circuit.from_moments(*(cirq.Moment.from_ops(*ops) for ops in own))


def joined_bits(columns: Sequence[list[int]], bits: Sequence[Bits]) -> Bits:
    """The bits of all parts, in the order of the whole circuit's measurement."""
    return np.concatenate(bits, axis=-1)[..., np.argsort(np.concatenate(columns))]


def sweep_by_parts(simulator: cirq.Sampler, job: Job) -> Bits:
    """A job's bits from a user's simulator, which could not hold many parts side by side."""

    def run(circuit: cirq.Circuit) -> Bits:
        own = np.flatnonzero(np.isin(job.symbols, list(cirq.parameter_names(circuit))))
        part = Job(circuit, tuple(job.symbols[i] for i in own), job.values[:, own], job.shots)
        return bits_of(simulator.run_sweep(circuit, part.sweep, job.shots), part)

    if len(job.circuit.all_qubits()) <= _SMALL_QUBITS:
        return run(job.circuit)
    columns, circuits = zip(*independent_parts(job.circuit), strict=True)
    return joined_bits(columns, list(map(run, circuits)))
