"""From a native Cirq circuit and its sweep to a Qiskit circuit in a backend's own instructions.

Each CZ becomes the backend's gate on the same two qubits. The one-qubit gates that this brings
are multiplied into their neighbours for all rows at once. Qiskit's passes cannot merge gates that
have parameters, and would spend several times the pulses.
"""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from math import pi

import cirq
import numpy as np
from qiskit import ClassicalRegister, QuantumCircuit, QuantumRegister, transpiler
from qiskit.circuit import Parameter, SessionEquivalenceLibrary
from qiskit.transpiler.passes import BasisTranslator

from qrbm_compile.errors import QRBMError
from qrbm_compile.ir.arrays import Floats
from qrbm_compile.ir.one_qubit import Matrix
from qrbm_compile.passes.bind import MEASUREMENT_KEY
from qrbm_compile.target.qiskit import find_couplings

_TOLERANCE = 1e-9

Values = Mapping[str, Floats]  # Of each symbol, in each row.
Step = tuple[str, *tuple[Floats, ...]]  # A method of QuantumCircuit, and its angles for each row.


class Translator:
    """Makes circuits for one Qiskit Target."""

    def __init__(self, isa: transpiler.Target) -> None:
        self.isa, self.couplings = isa, find_couplings(isa)

    def __call__(
        self, circuit: cirq.Circuit, numbers: Mapping[cirq.Qid, int], values: Values
    ) -> tuple[QuantumCircuit, dict[Parameter, Floats]]:
        """The circuit on the qubits with these numbers, and its parameters' values for each row."""
        (measurement,) = circuit[-1]
        bits = ClassicalRegister(len(measurement.qubits), MEASUREMENT_KEY)
        translated = QuantumCircuit(QuantumRegister(self.isa.num_qubits, "q"), bits)
        bound: dict[Parameter, Floats] = {}
        pending = defaultdict[int, Matrix](lambda: np.eye(2, dtype=complex))

        def argument(angles: Floats) -> Parameter | float:
            if not np.ndim(angles):
                return float(angles)
            parameter = Parameter(f"p{len(bound):06}")
            bound[parameter] = angles
            return parameter

        def apply(qubit: int, unitary: Matrix) -> None:
            for name, *angles in self._steps(*_euler_angles(unitary)):
                if name != "rz" or np.ndim(angles[0]) or abs(np.sin(angles[0] / 2)) > _TOLERANCE:
                    getattr(translated, name)(*map(argument, angles), qubit)

        for operation in circuit[:-1].all_operations():
            qubits = [numbers[qubit] for qubit in operation.qubits]
            if isinstance(operation.gate, cirq.PhasedXZGate):
                pending[qubits[0]] = _unitaries(operation.gate, values) @ pending[qubits[0]]
                continue
            coupling = self.couplings[tuple(sorted(qubits))]
            entangler = coupling.entangler
            for side, qubit in enumerate(coupling.qubits):
                apply(qubit, entangler.before[side] @ pending[qubit])
                pending[qubit] = entangler.after[side]
            translated.append(entangler.gate, coupling.qubits)
        measured = [numbers[qubit] for qubit in measurement.qubits]
        for qubit in measured:
            apply(qubit, pending[qubit])
        translated.measure(measured, bits)
        try:
            return BasisTranslator(SessionEquivalenceLibrary, None, self.isa)(translated), bound
        except transpiler.TranspilerError:
            raise QRBMError(
                f"Qiskit cannot make one-qubit gates of {', '.join(self.isa.operation_names)}. "
                "Load the provider's gate equivalences, or use its backend for standard gates."
            ) from None

    def _steps(self, theta: Floats, phi: Floats, lam: Floats) -> Sequence[Step]:
        """U(θ, φ, λ) in the fewest pulses that serve every row."""

        def always(angle: float) -> bool:
            return bool(np.all(abs(theta - angle) < _TOLERANCE))

        def has(*names: str) -> bool:
            return all(name in self.isa for name in names)

        if has("rz") and always(0):
            return [("rz", phi + lam)]
        if has("rz", "x") and always(pi):
            return [("x",), ("rz", phi - lam - pi)]
        if has("rz", "sx") and always(pi / 2):
            return [("rz", lam - pi / 2), ("sx",), ("rz", phi + pi / 2)]
        if has("rz", "sx"):
            return [("rz", lam), ("sx",), ("rz", theta + pi), ("sx",), ("rz", phi + pi)]
        if has("rz", "r"):
            return [("r", theta, pi / 2 - lam), ("rz", phi + lam)]
        if has("r"):
            return [("r", pi - theta, -pi / 2 - lam), ("r", 0 * phi + pi, (phi - lam + pi) / 2)]
        if has("rz", "ry") and not has("u"):
            return [("rz", lam), ("ry", theta), ("rz", phi)]
        return [("u", theta, phi, lam)]


def _unitaries(gate: cirq.PhasedXZGate, values: Values) -> Matrix:
    """Up to a phase. There is one for each row if the gate has symbols."""
    exponents = gate.x_exponent, gate.z_exponent, gate.axis_phase_exponent
    x, z, axis = np.broadcast_arrays(*(pi * values.get(str(e), e) for e in exponents))
    top = np.exp(-0.5j * z) * np.cos(x / 2)
    bottom = -1j * np.exp(1j * (axis + z / 2)) * np.sin(x / 2)
    return np.stack([top, -bottom.conj(), bottom, top.conj()], axis=-1).reshape(*x.shape, 2, 2)


def _euler_angles(unitary: Matrix) -> tuple[Floats, Floats, Floats]:
    """The θ, φ and λ of Rz(φ) Ry(θ) Rz(λ)."""
    phase = np.sqrt(np.linalg.det(unitary))
    top, bottom = unitary[..., 0, 0] / phase, unitary[..., 1, 0] / phase
    theta = 2 * np.arctan2(abs(bottom), abs(top))
    return theta, np.angle(bottom) - np.angle(top), -np.angle(bottom) - np.angle(top)
