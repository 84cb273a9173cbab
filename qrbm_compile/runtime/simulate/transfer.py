"""Pauli transfer matrices: gates and noise as real matrices on a state's I, X, Y, Z components."""

from collections.abc import Hashable, Mapping
from functools import lru_cache

import cirq
import numpy as np
import sympy

from qrbm_compile.ir.arrays import Floats

Columns = Mapping[str, Floats]  # Each symbol's value in every row of a sweep, or one for all rows.

_PAULIS = np.array([cirq.unitary(gate) for gate in (cirq.I, cirq.X, cirq.Y, cirq.Z)])
_BASES = {  # A flattened Pauli product per row, of unit length.
    2: _PAULIS.reshape(4, 4) / np.sqrt(2),
    4: np.array([np.kron(a, b) for a in _PAULIS for b in _PAULIS]).reshape(16, 16) / 2,
}


def of_channel(gate: cirq.Gate) -> Floats:
    """The matrix of a gate or channel without symbols, on one qubit or two."""
    if isinstance(gate, Hashable):
        return _of_hashable(gate, gate.num_qubits())
    return _of_kraus(gate)


@lru_cache(maxsize=1024)
def _of_hashable(gate: cirq.Gate, width: int) -> Floats:
    return _of_kraus(gate)  # `width` is for the key: channels of two widths can compare equal.


def _of_kraus(gate: cirq.Gate) -> Floats:
    kraus = np.array(cirq.kraus(gate))
    basis = _BASES[kraus.shape[-1]]
    superoperator = np.einsum("kab,kcd->acbd", kraus, kraus.conj()).reshape(basis.shape)
    return np.ascontiguousarray((basis.conj() @ superoperator @ basis.T).real)


def of_sweep(gate: cirq.Gate, columns: Columns) -> Floats:
    """The matrices of a symbolic gate, one per row."""
    if isinstance(gate, cirq.PhasedXZGate):
        exponents = gate.x_exponent, gate.z_exponent, gate.axis_phase_exponent
        if all(isinstance(exponent, sympy.Symbol) for exponent in exponents):
            x, z, axis = (np.pi * columns[exponent.name] for exponent in exponents)  # type: ignore[union-attr]
            return _turn(z + axis, 1, 2) @ _turn(x, 2, 3) @ _turn(-axis, 1, 2)
    names = cirq.parameter_names(gate)
    values = np.broadcast_arrays(*(columns[name] for name in names))
    rows = cirq.Zip(*map(cirq.Points, names, np.array(values).tolist()))
    return np.array([of_channel(cirq.resolve_parameters(gate, row)) for row in rows])


def _turn(angles: Floats, start: int, end: int) -> Floats:
    """Rotations of the Bloch sphere that carry the `start` axis towards the `end` axis."""
    matrices = np.empty((len(angles), 4, 4))
    matrices[:] = np.eye(4)
    matrices[:, start, start] = matrices[:, end, end] = np.cos(angles)
    matrices[:, end, start] = np.sin(angles)
    matrices[:, start, end] = -matrices[:, end, start]
    return matrices


def side_by_side(first: Floats, second: Floats) -> Floats:
    """The Kronecker product of two matrices, or row by row of stacks of them."""
    product = first[..., :, None, :, None] * second[..., None, :, None, :]
    return product.reshape(*product.shape[:-4], first.shape[-2] * second.shape[-2], -1)
