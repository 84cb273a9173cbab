"""Circuits as Cirq JSON, OpenQASM and Quantum Engine's protobufs.

Cirq takes 50 µs to write a gate. So a text format writes the symbolic circuit once, as a form with
a blank for each symbol, and each row of values only fills that in.
"""

import json
import re
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import cirq
import cirq_google
import numpy as np
from cirq_google.api import v2

from qrbm_compile.errors import QRBMError
from qrbm_compile.ir.arrays import Floats
from qrbm_compile.target.native_gates import NATIVE_GATES

Symbols = Sequence[str]
Fill = Callable[[Floats], Iterator[bytes]]  # Gives a circuit for each row of values.


@dataclass(frozen=True)
class Format:
    """The writers of one format. It has ready circuits, sweeps, or both."""

    suffix: str
    template: Callable[[cirq.Circuit, Symbols], bytes]
    circuits: Callable[[cirq.Circuit, Symbols], Fill] | None
    sweep: Callable[[cirq.Sweep, int], bytes] | None


def _json(value: object, _: object = None) -> bytes:
    return cirq.to_json(value, indent=None).encode()


def _json_circuits(circuit: cirq.Circuit, symbols: Symbols) -> Fill:
    pieces = re.split(r'\{"cirq_type": "sympy.Symbol", "name": "(\w+)"\}', _json(circuit).decode())
    column = {symbol: index for index, symbol in enumerate(symbols)}
    order = [column[symbol] for symbol in pieces[1::2]]
    form = "%r".join(piece.replace("%", "%%") for piece in pieces[::2])
    return lambda rows: ((form % tuple(row[order].tolist())).encode() for row in rows)


def _program_proto(circuit: cirq.Circuit, _: Symbols) -> bytes:
    return bytes(cirq_google.CIRCUIT_SERIALIZER.serialize(circuit).SerializeToString())


def _sweep_proto(sweep: cirq.Sweep, shots: int) -> bytes:
    return bytes(v2.run_context_to_proto(sweep, shots).SerializeToString())


_QASM_NAMES: dict[object, str] = {
    cirq.H: "h",
    cirq.X: "x",
    cirq.CNOT: "cx",
    cirq.TOFFOLI: "ccx",
    **{native.gate: name for name, native in NATIVE_GATES.items()},
}
# Gates that the standard headers lack, up to a global phase. Defining them keeps the gate count.
_QASM_DEFINITIONS = {
    "ctrl_ry": "gate ctrl_ry(theta) a, b { ry(theta/2) b; cx a, b; ry(-theta/2) b; cx a, b; }",
    **{name: native.qasm for name, native in NATIVE_GATES.items() if native.qasm},
}
QASM_NUMBER = "%.15f"  # Strict readers refuse an exponent without a decimal point.


def _qasm_template(circuit: cirq.Circuit, symbols: Symbols) -> bytes:
    """OpenQASM 3, since only that has inputs."""
    form, blanks = _qasm_form(circuit, "%s", inputs=symbols)
    if _is_native(circuit):
        triples = zip(blanks[0::3], blanks[1::3], blanks[2::3], strict=True)
        turns = ((x, f"({z} + {a} - 0.5)", f"(0.5 - {a})") for x, z, a in triples)
        blanks = [f"pi*{angle}" for angles in turns for angle in angles]
    return (form % tuple(blanks)).encode()


def _qasm_circuits(circuit: cirq.Circuit, symbols: Symbols) -> Fill:
    """OpenQASM 2, which every toolkit reads."""
    form, blanks = _qasm_form(circuit, QASM_NUMBER, inputs=())
    column = {symbol: index for index, symbol in enumerate(symbols)}
    order, native = [column[symbol] for symbol in blanks], _is_native(circuit)
    return lambda rows: (
        (form % tuple(_u3(row) if native else row.tolist())).encode() for row in rows[:, order]
    )


def _qasm_form(circuit: cirq.Circuit, blank: str, *, inputs: Symbols) -> tuple[str, list[str]]:
    """The text, and the symbol behind each blank in it."""
    index = {qubit: number for number, qubit in enumerate(sorted(circuit.all_qubits()))}
    *operations, measurement = circuit.all_operations()
    blanks: list[str] = []
    names, body = set(), []
    for operation in operations:
        name, angles = _qasm_gate(operation.gate)
        names.add(name)
        if cirq.is_parameterized(operation):
            blanks += map(str, angles)
            name += f"({', '.join([blank] * len(angles))})"
        elif angles:
            name += f"({', '.join(QASM_NUMBER % angle for angle in _u3(np.array(angles)))})"
        body.append(f"{name} {', '.join(f'q[{index[qubit]}]' for qubit in operation.qubits)};")
    key = cirq.measurement_key_name(measurement)
    body += (f"measure q[{index[q]}] -> {key}[{bit}];" for bit, q in enumerate(measurement.qubits))
    head = [
        *qasm_header(len(index), key, len(measurement.qubits), inputs),
        *(f"// q[{number}] is {json.dumps(str(qubit))}" for qubit, number in index.items()),
        *(text for name, text in _QASM_DEFINITIONS.items() if name in names),
    ]
    return "\n".join([*(line.replace("%", "%%") for line in head), *body, ""]), blanks


def qasm_header(qubits: int, key: str, bits: int, inputs: Symbols) -> Iterator[str]:
    if inputs:
        yield from ("OPENQASM 3.0;", 'include "stdgates.inc";')
        yield from (f"input float[64] {symbol};" for symbol in inputs)
        yield from (f"qubit[{qubits}] q;", f"bit[{bits}] {key};")
    else:
        yield from ("OPENQASM 2.0;", 'include "qelib1.inc";')
        yield from (f"qreg q[{qubits}];", f"creg {key}[{bits}];")


def _qasm_gate(gate: cirq.Gate | None) -> tuple[str, tuple[Any, ...]]:
    if isinstance(gate, cirq.PhasedXZGate):
        return "u3", (gate.x_exponent, gate.z_exponent, gate.axis_phase_exponent)
    if isinstance(gate, cirq.Ry):
        return "ry", tuple(cirq.parameter_names(gate))
    if isinstance(gate, cirq.ControlledGate):
        if gate.num_controls() > 1:
            raise QRBMError("OpenQASM has no rotation with several controls. Take a later stage.")
        return "ctrl_ry", tuple(cirq.parameter_names(gate))
    return _QASM_NAMES[gate], ()


def _is_native(circuit: cirq.Circuit) -> bool:
    return isinstance(next(circuit.all_operations()).gate, cirq.PhasedXZGate)


def _u3(exponents: Floats) -> list[float]:
    """The angles of u3 gates from the x, z and axis exponents of PhasedXZ gates, end to end."""
    x, z, axis = exponents.reshape(-1, 3).T
    return list((np.pi * np.stack([x, z + axis - 0.5, 0.5 - axis], axis=1)).ravel().tolist())


FORMATS = {
    "cirq": Format(".json", _json, _json_circuits, _json),
    "qasm": Format(".qasm", _qasm_template, _qasm_circuits, None),
    "proto": Format(".pb", _program_proto, None, _sweep_proto),
}
