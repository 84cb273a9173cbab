"""Turn templates into Cirq circuits, and their angles into the values of the circuits' symbols."""

from collections.abc import Mapping, Sequence
from functools import cache
from itertools import count, islice
from typing import assert_never

import cirq
import numpy as np
import sympy

from qrbm_compile.ir.arrays import Floats
from qrbm_compile.ir.one_qubit import IDENTITY, first_columns, phased_xz_exponents
from qrbm_compile.ir.template import Entangler, Gate, GateKind, NativeTemplate, Pulse, Template

MEASUREMENT_KEY = "units"

AnyTemplate = Template | NativeTemplate
Qubits = Sequence[cirq.Qid]


def symbols(template: AnyTemplate) -> tuple[str, ...]:
    """The names of a template's symbols.

    `t7` is the angle of slot 7 in radians. At the native stage, its PhasedXZGate has the exponents
    `x7`, `z7` and `a7` instead. Pulses that vary only by frame get the numbers after the last slot.
    """
    if isinstance(template, Template):
        return tuple(f"t{slot}" for slot in template.slots)
    unslotted = len(template.symbolic) - len(template.slots)
    numbers = *template.slots, *islice(count(max(template.slots, default=-1) + 1), unslotted)
    return tuple(f"{letter}{number}" for number in numbers for letter in "xza")


def values(template: AnyTemplate, angles: Floats, frame: int = 0) -> Floats:
    """(rows, slots) angles -> (rows, symbols) values."""
    angles = angles[:, template.slots]
    if isinstance(template, Template):
        # Angles wrap at 4π, since a turn of 2π changes a controlled rotation.
        return np.where(
            abs(angles) > 2 * np.pi, (angles + 2 * np.pi) % (4 * np.pi) - 2 * np.pi, angles
        )
    columns = template.columns(frame)
    first = np.zeros((1, len(columns)))  # Pulses that vary only by frame take no angle.
    first[:, : len(template.slots)] = angles[:1]
    exponents = np.repeat(phased_xz_exponents(columns, first), len(angles), axis=0)
    varying = np.flatnonzero((angles != angles[:1]).any(axis=0))  # Most angles are weights.
    if len(varying):
        exponents[:, varying] = phased_xz_exponents(columns[varying], angles[:, varying])
    return exponents.reshape(len(angles), -1)


def sweep(names: Sequence[str], rows: Floats) -> cirq.Zip:
    """A sweep over the rows. Only a Zip of Points serializes compactly and keeps its order."""
    return cirq.Zip(*map(cirq.Points, names, rows.T.tolist()))


def circuit(
    template: AnyTemplate, qubits: Qubits, native: cirq.Gate, row: Floats | None, *, measure: bool
) -> cirq.Circuit:
    """The circuit with one row of `values`, or with its symbols if there is no row."""
    flat = list(map(sympy.Symbol, symbols(template))) if row is None else row.tolist()
    if isinstance(template, Template):
        rotations = dict(zip(template.slots, map(cirq.ry, flat), strict=True))
        moments = list(cirq.Circuit(_operation(gate, qubits, rotations) for gate in template.gates))
    else:
        pulses = map(_phased_xz, flat[0::3], flat[1::3], flat[2::3])
        symbolic = dict(zip(template.symbolic, pulses, strict=True))
        with cirq.with_debug(False):  # Cirq's checks of each operation would double the time.
            moments = _native_moments(template, qubits, native, symbolic)
    if measure:
        measured = [qubits[wire] for wire in template.measured]
        moments.append(cirq.Moment(cirq.measure(measured, key=MEASUREMENT_KEY)))
    return cirq.Circuit.from_moments(*moments)


def _operation(gate: Gate, qubits: Qubits, rotations: Mapping[int, cirq.Gate]) -> cirq.Operation:
    plain: cirq.Gate
    match gate.kind:
        case GateKind.H:
            plain = cirq.H
        case GateKind.X:
            plain = cirq.X
        case GateKind.RY:
            assert gate.slot is not None
            plain = rotations[gate.slot]
        case _:
            assert_never(gate.kind)
    controlled = plain.controlled(len(gate.wires) - 1) if gate.wires[1:] else plain
    return controlled.on(*(qubits[wire] for wire in gate.wires))


def _native_moments(
    template: NativeTemplate, qubits: Qubits, native: cirq.Gate, symbolic: Mapping[int, cirq.Gate]
) -> list[cirq.Moment]:
    unitaries = {gate.unitary for gate in template.gates if isinstance(gate, Pulse)}
    fixed = [unitary for unitary in unitaries | {IDENTITY} if unitary.is_fixed]
    exponents = phased_xz_exponents(first_columns(fixed), np.zeros(len(fixed))).round(15) + 0.0
    known = {unitary: _phased_xz(*e) for unitary, e in zip(fixed, exponents.tolist(), strict=True)}

    @cache  # Most operations recur, and making one is the slowest step of a compilation.
    def recurring(gate: Pulse | Entangler) -> cirq.Operation:
        made = native if isinstance(gate, Entangler) else known[gate.unitary]
        return cirq.GateOperation(made, [qubits[wire] for wire in gate.wires])

    moments: list[list[cirq.Operation]] = [[] for _ in range(max(template.moments) + 1)]
    for index, (gate, moment) in enumerate(zip(template.gates, template.moments, strict=True)):
        if index in symbolic:
            moments[moment].append(cirq.GateOperation(symbolic[index], (qubits[gate.wires[0]],)))
        else:
            moments[moment].append(recurring(gate))
    # An empty moment gets an identity, since devices are calibrated on alternating moments.
    idle = [recurring(Pulse((template.measured[0],), IDENTITY))]
    return [cirq.Moment.from_ops(*(operations or idle)) for operations in moments]


def _phased_xz(x: cirq.TParamVal, z: cirq.TParamVal, axis: cirq.TParamVal) -> cirq.Gate:
    return cirq.PhasedXZGate(x_exponent=x, z_exponent=z, axis_phase_exponent=axis)
