"""The exact output distribution of a circuit on an IBM snapshot, from Aer's density matrices.

The noise is Aer's own for a backend: depolarisation and relaxation after each gate, relaxation
during each delay, and readout errors. None of it passes through qrbm-compile.
"""

from functools import cache
from types import SimpleNamespace

import numpy as np
from qiskit import QuantumCircuit
from qiskit.circuit import Reset
from qiskit.primitives import BaseSamplerV2, BitArray, DataBin, PrimitiveResult, SamplerPubResult
from qiskit.primitives.containers.sampler_pub import SamplerPub
from qiskit.quantum_info import Kraus
from qiskit.transpiler import PassManager
from qiskit.transpiler.passes import ALAPScheduleAnalysis, PadDelay
from qiskit_aer import AerSimulator
from qiskit_aer.noise import thermal_relaxation_error
from qiskit_aer.noise.device import basic_device_gate_errors

SIMULATOR = AerSimulator(method="density_matrix", fusion_threshold=1, max_parallel_threads=1)


class TooWide(Exception):
    """A circuit keeps too many qubits alive for a density matrix."""


class Sampler(BaseSamplerV2):
    """Draws shots from `distributions`, which is far cheaper than simulating each."""

    def __init__(self, backend):
        self.backend, self._rng = backend, np.random.default_rng(0)

    def run(self, pubs, *, shots=None):
        results = PrimitiveResult([self._sample(SamplerPub.coerce(pub, shots)) for pub in pubs])
        return SimpleNamespace(result=lambda: results)

    def _sample(self, pub):
        circuit, (register,) = scheduled(pub.circuit, self.backend), pub.circuit.cregs
        columns = pub.parameter_values.as_array(circuit.parameters).T
        values = dict(zip(circuit.parameters, columns, strict=True))
        chances = distributions(circuit, self.backend, values).reshape(pub.size, -1).clip(0)
        draws = [self._rng.choice(len(row), pub.shots, p=row / row.sum()) for row in chances]
        bits = np.array(draws)[..., None] >> np.arange(register.size)[::-1] & 1
        bits = BitArray.from_bool_array(bits, order="little")
        return SamplerPubResult(DataBin(**{register.name: bits}, shape=pub.shape))


def scheduled(circuit, backend):
    """With a delay wherever a qubit waits, and every gate as late as possible, as IBM runs it."""
    isa = backend.target
    return PassManager([ALAPScheduleAnalysis(target=isa), PadDelay(target=isa)]).run(circuit)


def distributions(circuit, backend, values=None, most_wires=12):
    """The probabilities of the outcomes, with an axis for the rows and one for each classical bit.

    `values` gives each parameter's value in each row.
    """
    steps, measured, started = [], {}, set()
    for step in circuit.data:
        qubits = tuple(circuit.find_bit(qubit).index for qubit in step.qubits)
        if step.name == "measure":
            measured[circuit.find_bit(step.clbits[0]).index] = qubits[0]
        elif step.name != "delay":
            started.update(qubits)
            steps.append((step.operation, qubits))
            if (step.name, qubits) in _gate_errors(backend):
                steps.append((_gate_channel(backend, step.name, qubits), qubits))
        elif qubits[0] in started and qubits[0] not in measured.values():
            steps.append((_relaxation(backend, qubits[0], step.operation.duration), qubits))
    outputs = [measured[bit] for bit in sorted(measured)]
    narrow, wires = _on_few_wires(steps, outputs)
    if narrow.num_qubits > most_wires:
        raise TooWide
    narrow.save_probabilities(wires[::-1])
    binds = [{p: list(values[p]) for p in narrow.parameters}] if narrow.parameters else None
    result = SIMULATOR.run(narrow, shots=1, parameter_binds=binds).result()
    outcomes = [each.data.probabilities for each in result.results]
    outcomes = np.reshape(outcomes, (-1, *[2] * len(outputs)))
    for axis, qubit in enumerate(outputs, start=1):
        error = backend.target["measure"][(qubit,)].error
        outcomes = (1 - error) * outcomes + error * np.flip(outcomes, axis)
    return outcomes


def _on_few_wires(steps, outputs):
    """The same computation, in which a qubit that is done is reset and its wire used again.

    The qubit to finish next is the one whose past brings in the fewest others.
    """
    # A past is the steps that lead up to a qubit's state, as bits, and the qubits that they touch.
    pasts, final = {}, {}
    for index, (_, qubits) in enumerate(steps):
        first, second = (pasts.get(qubit, (0, {qubit})) for qubit in (qubits[0], qubits[-1]))
        past = 1 << index | first[0] | second[0], first[1] | second[1]
        pasts.update(dict.fromkeys(qubits, past))
        final.update({qubit: past for qubit in qubits if len(qubits) == 2 or qubit in outputs})
    order, wires, free, done = [], {}, [], 0
    while final:
        finished = min(final, key=lambda q: (len(final[q][1] - wires.keys()), q in outputs))
        due = final.pop(finished)[0] & ~done
        done |= due
        for operation, qubits in (step for index, step in enumerate(steps) if due >> index & 1):
            for qubit in set(qubits) - wires.keys():
                wires[qubit] = free.pop() if free else max(wires.values(), default=-1) + 1
            order.append((operation, [wires[qubit] for qubit in qubits]))
        if finished not in outputs:
            order.append((Reset(), [wires[finished]]))
            free.append(wires[finished])
    narrow = QuantumCircuit(max(wires.values()) + 1)
    for operation, on in order:
        narrow.append(operation, on, copy=False)
    return narrow, [wires[qubit] for qubit in outputs]


@cache
def _gate_errors(backend):
    errors = basic_device_gate_errors(target=backend.target)
    return {(name, tuple(qubits)): error for name, qubits, error in errors}


@cache
def _gate_channel(backend, name, qubits):
    return Kraus(_gate_errors(backend)[name, qubits].to_quantumchannel()).to_instruction()


@cache
def _relaxation(backend, qubit, ticks):
    times = backend.qubit_properties(qubit)
    error = thermal_relaxation_error(times.t1, min(times.t2, 2 * times.t1), ticks * backend.dt)
    return Kraus(error.to_quantumchannel()).to_instruction()
