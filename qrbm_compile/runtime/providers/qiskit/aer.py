"""A fast way through Aer: one small density matrix for each row, from which all shots are drawn.

Aer by itself holds all qubits of a circuit at once, and with noise simulates each shot anew.
Compiled circuits need few qubits at a time, so here a qubit that is done is reset, and its wire is
used again. Aer's noise model knows qubits by their numbers, so its errors are written in first.
"""

from collections import Counter
from typing import Any, NamedTuple

import numpy as np
from qiskit import QuantumCircuit
from qiskit.circuit import Reset
from qiskit.quantum_info import Kraus
from qiskit_aer import AerSimulator
from qiskit_aer.noise import NoiseModel

from qrbm_compile.runtime.providers.qiskit.callers import Pub
from qrbm_compile.runtime.simulate.contraction import causal_order
from qrbm_compile.support.bits import Bits

_MAX_WIRES = 8  # With more, Aer's own methods are faster.
_BATCH_ROWS = 256  # Aer holds a copy of the circuit for each row.


class _Operation(NamedTuple):
    wires: tuple[int, ...]
    instruction: Any


class NarrowAer:
    """Samples under one of Aer's noise models."""

    def __init__(self, noise: NoiseModel | None) -> None:
        self._noise = noise or NoiseModel()
        self._simulator = AerSimulator(method="density_matrix")
        self._channels: dict[str, Any] = {}

    def sample(self, sweep: Pub, shots: int, rng: np.random.Generator) -> Bits | None:
        """None if the circuit needs too many wires, or the model misreads qubits jointly."""
        operations, measured = self._with_errors(sweep.circuit)
        narrow = _on_few_wires(operations, measured)
        is_joint = any(len(qubits) > 1 for qubits in self._noise._local_readout_errors)
        if narrow.num_qubits > _MAX_WIRES or is_joint:
            return None
        outcomes = []
        for start in range(0, len(sweep.values), _BATCH_ROWS):
            values = sweep.values[start : start + _BATCH_ROWS]
            columns = dict(zip(sweep.circuit.parameters, values.T, strict=True))
            binds = [{p: columns[p] for p in narrow.parameters}] if narrow.parameters else None
            results = self._simulator.run(narrow, binds, shots=1).result().results
            for row in range(len(values)):
                chances = np.clip(results[row if binds else 0].data.probabilities, 0, None)
                outcomes.append(rng.choice(len(chances), shots, p=chances / chances.sum()))
        bits = np.empty((len(outcomes), shots, len(measured)), bool)
        for column, qubit in enumerate(measured):
            true = np.array(outcomes) >> column & 1
            error = self._noise._local_readout_errors.get((qubit,))
            error = error or self._noise._default_readout_error
            ones = error.probabilities[:, 1] if error else np.array([0, 1])
            bits[..., column] = rng.random(true.shape) < ones[true]
        return bits

    def _with_errors(self, circuit: QuantumCircuit) -> tuple[list[_Operation], tuple[int, ...]]:
        """The gates and their errors, and the measured qubits in the order of their bits."""
        operations, measured = [], list[int]()
        for step in circuit.data:
            qubits = tuple(circuit.find_bit(qubit).index for qubit in step.qubits)
            if step.name == "measure":
                measured += qubits
            else:
                operations.append(_Operation(qubits, step.operation))
            error = self._noise._local_quantum_errors.get(step.name, {}).get(qubits)
            if error := error or self._noise._default_quantum_errors.get(step.name):
                if error.id not in self._channels:
                    self._channels[error.id] = Kraus(error.to_quantumchannel()).to_instruction()
                operations.append(_Operation(qubits, self._channels[error.id]))
        return operations, tuple(measured)


def _on_few_wires(operations: list[Any], measured: tuple[int, ...]) -> QuantumCircuit:
    """The same computation on few wires, ending with the probabilities of the measured qubits."""
    ordered: list[Any] = causal_order(operations, measured, measured)
    remaining = Counter([*measured, *(qubit for each in ordered for qubit in each.wires)])
    wires: dict[int, int] = {}
    free: list[int] = []

    def wire(qubit: int) -> int:
        if qubit not in wires:
            wires[qubit] = free.pop() if free else max(wires.values(), default=-1) + 1
        return wires[qubit]

    steps = []
    for qubits, instruction in ordered:
        steps.append((instruction, [wire(qubit) for qubit in qubits]))
        remaining.subtract(qubits)
        for done in (qubit for qubit in qubits if not remaining[qubit]):
            steps.append((Reset(), [wires[done]]))
            free.append(wires[done])
    outputs = [wire(qubit) for qubit in measured]
    narrow = QuantumCircuit(max(wires.values()) + 1)
    for instruction, on in steps:
        narrow.append(instruction, on, copy=False)
    narrow.save_probabilities(outputs)
    return narrow
