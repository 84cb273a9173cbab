"""From templates to Cirq circuits, with symbols or with angles, and the symbols' values in bulk."""

from collections.abc import Mapping, Sequence
from functools import cache

import cirq
import numpy as np
import sympy

from qrbm_compile.ir.arrays import Floats
from qrbm_compile.ir.one_qubit import IDENTITY, phased_xz_exponents
from qrbm_compile.ir.template import Gate, Template

MEASUREMENT_KEY = "units"

Qubits = Sequence[cirq.Qid]


def symbols(template: Template) -> tuple[str, ...]:
    """`t7` is slot 7 in radians. A native gate has the three exponents `x7`, `z7` and `a7`."""
    letters = "xza" if template.moments else "t"
    return tuple(f"{letter}{slot}" for slot in template.slots for letter in letters)


def values(template: Template, angles: Floats) -> Floats:
    """(rows, slots) angles -> (rows, symbols) values."""
    slotted = sorted((g.slot, g.local) for g in template.gates if g.slot is not None)
    angles = angles[:, [slot for slot, _ in slotted]]
    if not template.moments:
        # 4π, since a controlled rotation notices a turn of 2π.
        return np.where(
            abs(angles) > 2 * np.pi, (angles + 2 * np.pi) % (4 * np.pi) - 2 * np.pi, angles
        )
    gates = [local for _, local in slotted if local]
    varying = (angles != angles[:1]).any(axis=0)  # Weights are the same in every row.
    exponents = np.repeat(phased_xz_exponents(gates, angles[:1]), len(angles), axis=0)
    if varying.any():
        few = [gates[index] for index in np.flatnonzero(varying)]
        exponents[:, varying] = phased_xz_exponents(few, angles[:, varying])
    return exponents.reshape(len(angles), -1)


def sweep(names: Sequence[str], rows: Floats) -> cirq.Zip:
    """The symbols' values as the one form of sweep that serializes compactly and in order."""
    return cirq.Zip(*map(cirq.Points, names, rows.T.tolist()))


def circuit(
    template: Template, qubits: Qubits, native: cirq.Gate, row: Floats | None, *, measure: bool
) -> cirq.Circuit:
    """The circuit with one row of `values`, or with its symbols if there is no row."""
    flat = list(map(sympy.Symbol, symbols(template))) if row is None else row.tolist()
    if template.moments:
        slotted = {
            slot: _phased_xz(*flat[3 * index : 3 * index + 3])
            for index, slot in enumerate(template.slots)
        }
        with cirq.with_debug(False):  # Cirq's checks of each operation would double the time.
            moments = _native_moments(template, qubits, native, slotted)
    else:
        slotted = dict(zip(template.slots, map(cirq.ry, flat), strict=True))
        moments = list(cirq.Circuit(_operation(gate, qubits, slotted) for gate in template.gates))
    if measure:
        measured = [qubits[wire] for wire in template.measured]
        moments.append(cirq.Moment(cirq.measure(measured, key=MEASUREMENT_KEY)))
    return cirq.Circuit.from_moments(*moments)


def _operation(gate: Gate, qubits: Qubits, slotted: Mapping[int, cirq.Gate]) -> cirq.Operation:
    plain = {"h": cirq.H, "x": cirq.X}[gate.name] if gate.slot is None else slotted[gate.slot]
    controlled = plain.controlled(len(gate.wires) - 1) if gate.wires[1:] else plain
    return controlled.on(*(qubits[wire] for wire in gate.wires))


def _native_moments(
    template: Template, qubits: Qubits, native: cirq.Gate, slotted: Mapping[int, cirq.Gate]
) -> list[cirq.Moment]:
    fixed = list({g.local for g in template.gates if g.local and g.slot is None} | {IDENTITY})
    exponents = phased_xz_exponents(fixed, np.zeros((1, len(fixed))))[0].round(15) + 0.0
    known = {local: _phased_xz(*e) for local, e in zip(fixed, exponents.tolist(), strict=True)}

    @cache  # Most operations recur, and making one is the slowest step of a compilation.
    def operation(gate: Gate) -> cirq.Operation:
        if gate.local is None:
            return native.on(qubits[gate.wires[0]], qubits[gate.wires[1]])
        one_qubit = known[gate.local] if gate.slot is None else slotted[gate.slot]
        return cirq.GateOperation(one_qubit, (qubits[gate.wires[0]],))

    moments: list[list[cirq.Operation]] = [[] for _ in range(max(template.moments) + 1)]
    for gate, moment in zip(template.gates, template.moments, strict=True):
        moments[moment].append(operation(gate))
    # An idle pulse keeps the alternation on which devices are calibrated.
    idle = [operation(Gate("local", template.measured[:1], None, IDENTITY))]
    return [cirq.Moment.from_ops(*(operations or idle)) for operations in moments]


def _phased_xz(x: cirq.TParamVal, z: cirq.TParamVal, axis: cirq.TParamVal) -> cirq.Gate:
    return cirq.PhasedXZGate(x_exponent=x, z_exponent=z, axis_phase_exponent=axis)
