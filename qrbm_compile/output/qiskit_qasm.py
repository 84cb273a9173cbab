"""OpenQASM for a Qiskit target: on the backend's own qubit numbers, and in its own gates."""

import re
from collections.abc import Iterator, Sequence

import cirq
import numpy as np
from qiskit import QuantumCircuit

from qrbm_compile.errors import QRBMError
from qrbm_compile.ir.arrays import Floats
from qrbm_compile.output.formats import QASM_NUMBER, Fill, Format, qasm_header
from qrbm_compile.target.qiskit_circuits import Translator, Values

_IN_BOTH_HEADERS = {"measure", "cz", "cx", "x", "y", "z", "h", "rx", "ry", "rz", "u1", "u2", "u3"}
_XX = "h a; h b; cx a, b; rz({}) b; cx a, b; h a; h b;"
# The other gates, up to a global phase. IonQ's take their angles in turns. Qiskit's reader of
# OpenQASM 3 binds a gate's parameters in alphabetical order, so their names must be in that order.
_DEFINITIONS = {
    "sx": "gate sx a { rx(pi/2) a; }",
    "p": "gate p(lam) a { rz(lam) a; }",
    "u": "gate u(p0, p1, p2) a { u3(p0, p1, p2) a; }",
    "r": "gate r(p0, p1) a { u3(p0, p1 - pi/2, pi/2 - p1) a; }",
    "gpi": "gate gpi(phi) a { u3(pi, 2*pi*phi - pi/2, pi/2 - 2*pi*phi) a; }",
    "gpi2": "gate gpi2(phi) a { u3(pi/2, 2*pi*phi - pi/2, pi/2 - 2*pi*phi) a; }",
    "ecr": "gate ecr a, b { s a; rx(pi/2) b; cx a, b; x a; }",
    "rzz": "gate rzz(theta) a, b { cx a, b; rz(theta) b; cx a, b; }",
    "zz": "gate zz(theta) a, b { cx a, b; rz(2*pi*theta) b; cx a, b; }",
    "rxx": f"gate rxx(theta) a, b {{ {_XX.format('theta')} }}",
    "ms": "gate ms(first, second, theta) a, b { rz(-2*pi*first) a; rz(-2*pi*second) b; "
    f"{_XX.format('2*pi*theta')} rz(2*pi*first) a; rz(2*pi*second) b; }}",
}
_ONLY_IN_VERSION_3 = {"sx", "p"}


def qiskit_format(isa: object) -> Format:
    translator = Translator(isa)

    def translate(circuit: cirq.Circuit, values: Values | None) -> tuple[QuantumCircuit, Values]:
        numbers = {qubit: qubit.x for qubit in circuit.all_qubits()}  # type: ignore[attr-defined]
        translated, bound = translator(circuit, numbers, values)
        return translated, {parameter.name: column for parameter, column in bound.items()}

    def template(circuit: cirq.Circuit, symbols: Sequence[str]) -> bytes:
        return _text(translate(circuit, None)[0], inputs=symbols).encode()

    def circuits(circuit: cirq.Circuit, symbols: Sequence[str]) -> Fill:
        def fill(rows: Floats) -> Iterator[bytes]:
            translated, columns = translate(circuit, dict(zip(symbols, rows.T, strict=True)))
            pieces = re.split(r"\b(p\d{6,})\b", _text(translated, inputs=()))
            form = QASM_NUMBER.join(pieces[::2])
            angles = np.reshape([columns[name] for name in pieces[1::2]], (-1, len(rows)))
            return ((form % tuple(row)).encode() for row in angles.T.tolist())

        return fill

    return Format(".qasm", template, circuits, None)


def _text(circuit: QuantumCircuit, *, inputs: Sequence[str]) -> str:
    """OpenQASM 3 if there are inputs, and otherwise OpenQASM 2."""
    (register,) = circuit.cregs
    lines = list(qasm_header(circuit.num_qubits, register.name, register.size, inputs))
    built_in = _IN_BOTH_HEADERS | (_ONLY_IN_VERSION_3 if inputs else set())
    for name in sorted(circuit.count_ops().keys() - built_in):
        if name not in _DEFINITIONS:
            raise QRBMError(f"There is no OpenQASM for the backend's gate {name}. Export as cirq.")
        lines.append(_DEFINITIONS[name])
    for step in circuit.data:
        qubits = ", ".join(f"q[{circuit.find_bit(qubit).index}]" for qubit in step.qubits)
        angles = ", ".join(QASM_NUMBER % a if isinstance(a, float) else str(a) for a in step.params)
        bit = "".join(f" -> {register.name}[{circuit.find_bit(c).index}]" for c in step.clbits)
        lines.append(f"{step.name}{f'({angles})' if angles else ''} {qubits}{bit};")
    return "\n".join([*lines, ""])
