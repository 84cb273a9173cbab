"""From a native Cirq circuit and its sweep to a Qiskit circuit in a backend's own instructions.

Each CZ becomes the backend's gate on the same two qubits. The one-qubit gates that this brings
are multiplied into their neighbours for all rows at once. Qiskit's passes cannot merge gates that
have parameters, and would spend several times the pulses.

A backend without a Z rotation gets virtual ones: each shifts the phases of the pulses after it.
"""

from collections import defaultdict
from collections.abc import Mapping
from math import pi
from typing import Any

import cirq
import numpy as np
from qiskit import ClassicalRegister, QuantumCircuit, QuantumRegister, transpiler
from qiskit.circuit import Parameter, ParameterExpression, SessionEquivalenceLibrary
from qiskit.transpiler.passes import BasisTranslator

from qrbm_compile.errors import QRBMError
from qrbm_compile.ir.arrays import Floats
from qrbm_compile.ir.one_qubit import Matrix
from qrbm_compile.target.qiskit import Coupling, find_couplings

_TOLERANCE = 1e-9
_DIAGONAL = "cz", "zz", "rzz"  # A virtual Z rotation passes through these gates.

Values = Mapping[str, Floats]  # Of each symbol, in each row.
Angle = Any  # A number, an array with one for each row, or an expression in Qiskit's parameters.


class Translator:
    """Makes circuits for one Qiskit Target."""

    def __init__(self, isa: transpiler.Target) -> None:
        self.isa, self.couplings = isa, find_couplings(isa)

    def __call__(
        self, circuit: cirq.Circuit, numbers: Mapping[cirq.Qid, int], values: Values | None
    ) -> tuple[QuantumCircuit, dict[Parameter, Floats]]:
        """The circuit on the qubits with these numbers, and its parameters' values for each row.

        Without `values`, the parameters are the circuit's own symbols, and their gates stay apart.
        """
        (measurement,) = circuit[-1]
        bits = ClassicalRegister(len(measurement.qubits), cirq.measurement_key_name(measurement))
        builder = _Builder(
            self.isa, QuantumCircuit(QuantumRegister(self.isa.num_qubits, "q"), bits)
        )
        for operation in circuit[:-1].all_operations():
            qubits = [numbers[qubit] for qubit in operation.qubits]
            if not isinstance(operation.gate, cirq.PhasedXZGate):
                builder.entangle(self.couplings[tuple(sorted(qubits))])
            elif values is None and cirq.is_parameterized(operation):
                builder.turn_by_symbols(qubits[0], operation.gate)
            else:
                builder.turn(qubits[0], _unitaries(operation.gate, values or {}))
        translated = builder.measure([numbers[qubit] for qubit in measurement.qubits])
        if translated.count_ops().keys() <= self.isa.operation_names:
            return translated, builder.bound
        try:
            translated = BasisTranslator(SessionEquivalenceLibrary, None, self.isa)(translated)
        except transpiler.TranspilerError:
            raise QRBMError(
                f"Qiskit cannot make one-qubit gates of {', '.join(self.isa.operation_names)}. "
                "Load the provider's gate equivalences, or use its backend for standard gates."
            ) from None
        translated.global_phase = 0
        return translated, builder.bound


class _Builder:
    """A Qiskit circuit in the making. One-qubit gates wait, and are merged, until they are due."""

    def __init__(self, isa: transpiler.Target, circuit: QuantumCircuit) -> None:
        self.isa, self.circuit, self.names = isa, circuit, set(isa.operation_names)
        self.bound: dict[Parameter, Floats] = {}
        self._symbols: dict[str, Parameter] = {}
        self._waiting = defaultdict[int, Matrix](lambda: np.eye(2, dtype=complex))
        self._owed_z: dict[int, Angle] = {}  # A qubit that is absent here is still in |0⟩.

    def turn(self, qubit: int, unitary: Matrix) -> None:
        self._waiting[qubit] = unitary @ self._waiting[qubit]

    def turn_by_symbols(self, qubit: int, gate: cirq.PhasedXZGate) -> None:
        self._flush(qubit)
        x, z, axis = (
            self._symbols.setdefault(str(exponent), Parameter(str(exponent)))
            for exponent in (gate.x_exponent, gate.z_exponent, gate.axis_phase_exponent)
        )
        self._rotate(qubit, pi * x, pi * (z + axis - 0.5), pi * (0.5 - axis))

    def entangle(self, coupling: Coupling) -> None:
        entangler, gate = coupling.entangler, coupling.entangler.gate
        has_phases = gate.name == "ms" and len(gate.params) == 3
        for side, qubit in enumerate(coupling.qubits):
            self.turn(qubit, entangler.before[side])
            self._flush(qubit)
            if "rz" in self.names or not (has_phases or gate.name in _DIAGONAL):
                self._pay_z(qubit)
            self.turn(qubit, entangler.after[side])
        if has_phases:
            phases = (_wrapped(-self._owed_z[qubit]) / (2 * pi) for qubit in coupling.qubits)
            gate = type(gate)(*map(self._argument, phases), gate.params[2])
        self.circuit.append(gate, coupling.qubits, copy=False)

    def measure(self, qubits: list[int]) -> QuantumCircuit:
        for qubit in qubits:
            self._flush(qubit)
        self.circuit.measure(qubits, self.circuit.clbits)
        return self.circuit

    def _flush(self, qubit: int) -> None:
        self._rotate(qubit, *_euler_angles(self._waiting[qubit]))
        del self._waiting[qubit]

    def _rotate(self, qubit: int, theta: Angle, phi: Angle, lam: Angle) -> None:
        """Rz(φ) Ry(θ) Rz(λ) in the fewest pulses that serve every row. The last Rz is owed."""

        def always(angle: float) -> bool:
            return not _is_symbolic(theta) and bool(np.all(abs(theta - angle) < _TOLERANCE))

        def add(name: str, *angles: Angle) -> None:
            self._add(name, qubit, *angles)

        is_fresh = qubit not in self._owed_z  # A Z rotation does nothing to |0⟩.
        lam = 0.0 if is_fresh else lam + self._owed_z[qubit]
        owed = phi + lam
        if always(0):
            owed = 0.0 if is_fresh else owed
        elif {"rz", "x"} <= self.names and always(pi):
            add("x")
            owed = phi - lam - pi
        elif {"rz", "sx"} <= self.names:
            if always(pi / 2):
                add("rz", 0.0 if is_fresh else lam - pi / 2)
                owed = phi + pi / 2
            else:
                add("rz", lam)
                add("sx")
                add("rz", theta - pi)
                owed = phi + pi
            add("sx")
        elif "r" in self.names:
            add("r", theta, _wrapped(pi / 2 - lam))
        elif {"gpi", "gpi2"} <= self.names:
            if always(pi) or always(pi / 2):
                add("gpi" if always(pi) else "gpi2", _wrapped(pi / 2 - lam) / (2 * pi))
            else:
                add("gpi2", _wrapped(-lam) / (2 * pi))
                add("gpi2", _wrapped(pi - theta - lam) / (2 * pi))
                owed = owed + theta
        elif {"rz", "ry"} <= self.names and "u" not in self.names:
            add("rz", lam)
            add("ry", theta)
            owed = phi
        else:
            add("u", theta, phi, lam)
            owed = 0.0
        self._owed_z[qubit] = owed

    def _pay_z(self, qubit: int) -> None:
        angle, self._owed_z[qubit] = self._owed_z[qubit], 0.0
        if "rz" in self.names or "r" not in self.names:
            self._add("rz", qubit, angle)
        elif not _is_nothing(angle):
            self._add("r", qubit, pi, 0.0)
            self._add("r", qubit, pi, _wrapped(angle / 2))

    def _add(self, name: str, qubit: int, *angles: Angle) -> None:
        if name == "rz":
            if _is_nothing(angles[0]):
                return
            angles = (_wrapped(angles[0] + pi) - pi,)
        arguments = map(self._argument, angles)
        if hasattr(self.circuit, name):
            getattr(self.circuit, name)(*arguments, qubit)
        else:
            self.circuit.append(type(self.isa.operation_from_name(name))(*arguments), [qubit])

    def _argument(self, angle: Angle) -> ParameterExpression | float:
        if _is_symbolic(angle):
            return angle
        if not np.ndim(angle):
            return float(angle)
        parameter = Parameter(f"p{len(self.bound):06}")
        self.bound[parameter] = angle
        return parameter


def _is_symbolic(angle: Angle) -> bool:
    return isinstance(angle, ParameterExpression)


def _is_nothing(angle: Angle) -> bool:
    """Whether a rotation by this angle is the identity, whatever the row."""
    return not _is_symbolic(angle) and not np.ndim(angle) and abs(np.sin(angle / 2)) < _TOLERANCE


def _wrapped(angle: Angle) -> Angle:
    """From 0 to 2π, which is the range of phases that AQT accepts."""
    return angle if _is_symbolic(angle) else angle % (2 * pi)


def _unitaries(gate: cirq.PhasedXZGate, values: Values) -> Matrix:
    """Up to a phase. There is one for each row if the gate has symbols."""
    exponents = gate.x_exponent, gate.z_exponent, gate.axis_phase_exponent
    x, z, axis = np.broadcast_arrays(*(pi * values.get(str(e), e) for e in exponents))
    top = np.exp(-0.5j * z) * np.cos(x / 2)
    bottom = -1j * np.exp(1j * (axis + z / 2)) * np.sin(x / 2)
    return np.stack([top, -bottom.conj(), bottom, top.conj()], axis=-1).reshape(*x.shape, 2, 2)


def _euler_angles(unitary: Matrix) -> tuple[Floats, Floats, Floats]:
    """The θ, φ and λ of Rz(φ) Ry(θ) Rz(λ)."""
    top, bottom = unitary[..., 0, 0], unitary[..., 1, 0]
    phase = np.sqrt(top * unitary[..., 1, 1] - bottom * unitary[..., 0, 1])
    top, bottom = top / phase, bottom / phase
    theta = 2 * np.arctan2(abs(bottom), abs(top))
    return theta, np.angle(bottom) - np.angle(top), -np.angle(bottom) - np.angle(top)
