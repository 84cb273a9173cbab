"""Pauli transfer matrices: gates and noise as real matrices on a state's I, X, Y, Z components."""

from collections.abc import Hashable, Sequence
from functools import lru_cache

import cirq
import numpy as np
import sympy
from numpy.typing import NDArray

from qrbm_compile.ir.arrays import Floats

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


def of_sweep(gates: Sequence[cirq.Gate], symbols: Sequence[str], values: Floats) -> list[Floats]:
    """The matrices of each symbolic gate: one for each row, or a single one for all rows."""
    column = {name: number for number, name in enumerate(symbols)}
    varies = (values != values[:1]).any(axis=0)  # Most are weights, the same in every row.
    found: dict[int, Floats] = {}
    pulses: dict[int, list[int]] = {}  # The columns of each, so that all are converted at once.
    for number, gate in enumerate(gates):
        if names := _exponent_symbols(gate):
            pulses[number] = [column[name] for name in names]
        else:
            own = {name: values[:, column[name]].tolist() for name in cirq.parameter_names(gate)}
            rows = cirq.dict_to_zip_sweep(own)
            found[number] = np.array([of_channel(cirq.resolve_parameters(gate, x)) for x in rows])
    numbers, columns = np.array([*pulses], int), np.array([*pulses.values()], int).reshape(-1, 3)
    varying = varies[columns].any(axis=1)
    for chosen, table in (varying, values), (~varying, values[0]):
        x, z, axis = np.pi * table.T[columns[chosen].T]
        found.update(zip(numbers[chosen].tolist(), _euler(-axis, x, z + axis), strict=True))
    return [found[number] for number in range(len(gates))]


def _exponent_symbols(gate: cirq.Gate) -> list[str] | None:
    """Those of a `PhasedXZGate` whose three exponents are plain symbols, as in native circuits."""
    if not isinstance(gate, cirq.PhasedXZGate):
        return None
    exponents = gate.x_exponent, gate.z_exponent, gate.axis_phase_exponent
    names = [exponent.name for exponent in exponents if isinstance(exponent, sympy.Symbol)]
    return names if len(names) == 3 else None


def _euler(first: Floats, second: Floats, third: Floats) -> Floats:
    """Rotations of the Bloch sphere about Z, then about X, then about Z."""
    (c1, s1), (c2, s2), (c3, s3) = ((np.cos(a), np.sin(a)) for a in (first, second, third))
    matrices = np.zeros((*first.shape, 4, 4))
    m = np.moveaxis(matrices, (-2, -1), (0, 1))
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
