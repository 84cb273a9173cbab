"""Pauli transfer matrices: gates and noise as real matrices on a state's I, X, Y, Z components."""

from collections.abc import Hashable, Mapping
from functools import lru_cache

import cirq
import numpy as np
import sympy
from numpy.typing import NDArray

from qrbm_compile.ir.arrays import Floats

Columns = Mapping[str, Floats]  # Each symbol's value in every row of a sweep, or one for all rows.

_PAULIS = np.array([cirq.unitary(gate) for gate in (cirq.I, cirq.X, cirq.Y, cirq.Z)])
_PRODUCTS = {  # Of Paulis on no, one and two qubits, by their number.
    1: np.ones((1, 1, 1)),
    4: _PAULIS,
    16: np.array([np.kron(a, b) for a in _PAULIS for b in _PAULIS]),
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
    size = kraus.shape[-1]
    basis = _PRODUCTS[size**2].reshape(size**2, -1) / np.sqrt(size)
    superoperator = np.einsum("kab,kcd->acbd", kraus, kraus.conj()).reshape(basis.shape)
    return np.ascontiguousarray((basis.conj() @ superoperator @ basis.T).real)


def of_sweep(gate: cirq.Gate, columns: Columns) -> Floats:
    """The matrices of a symbolic gate, one per row, or a single one if its values are constant."""
    if isinstance(gate, cirq.PhasedXZGate):
        exponents = gate.x_exponent, gate.z_exponent, gate.axis_phase_exponent
        if all(isinstance(exponent, sympy.Symbol) for exponent in exponents):
            x, z, axis = (np.pi * columns[exponent.name] for exponent in exponents)  # type: ignore[union-attr]
            return _euler(-axis, x, z + axis)
    names = cirq.parameter_names(gate)
    values = np.broadcast_arrays(*(np.atleast_1d(columns[name]) for name in names))
    rows = cirq.Zip(*map(cirq.Points, names, np.array(values).tolist()))
    return np.array([of_channel(cirq.resolve_parameters(gate, row)) for row in rows])


def _euler(first: Floats, second: Floats, third: Floats) -> Floats:
    """Rotations of the Bloch sphere about Z, then about X, then about Z."""
    (c1, s1), (c2, s2), (c3, s3) = ((np.cos(a), np.sin(a)) for a in (first, second, third))
    matrices = np.zeros((*(first + second + third).shape, 4, 4))
    m = matrices.T.swapaxes(0, 1)
    m[0, 0] = 1
    m[1, 1], m[1, 2], m[1, 3] = c3 * c1 - s3 * c2 * s1, -c3 * s1 - s3 * c2 * c1, s3 * s2
    m[2, 1], m[2, 2], m[2, 3] = s3 * c1 + c3 * c2 * s1, c3 * c2 * c1 - s3 * s1, -c3 * s2
    m[3, 1], m[3, 2], m[3, 3] = s2 * s1, s2 * c1, c2
    return matrices


def side_by_side(first: Floats, second: Floats) -> Floats:
    """The Kronecker product of two matrices, or row by row of stacks of them."""
    product = first[..., :, None, :, None] * second[..., None, :, None, :]
    return product.reshape(*product.shape[:-4], first.shape[-2] * second.shape[-2], -1)


def kraus_operators(tensors: Floats) -> NDArray[np.complex128]:
    """The Kraus operators of maps from some qubits to others, as (maps, operators, out, in).

    `tensors` has shape (maps, 4**outputs, 4**inputs), and they need not keep the trace.
    """
    made, read = (_PRODUCTS[size] for size in tensors.shape[1:])
    height, width = made.shape[-1], read.shape[-1]
    choi = np.einsum("npq,pab,qji->naibj", tensors, made / height, read, optimize=True)
    weights, vectors = np.linalg.eigh(choi.reshape(len(tensors), height * width, -1))
    operators = vectors * np.sqrt(weights * (weights > 1e-10))[:, None]
    return np.asarray(operators.swapaxes(1, 2).reshape(len(tensors), -1, height, width))
