"""One-qubit gates that can be merged before their angle is known."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property, lru_cache

import numpy as np
from numpy.typing import NDArray

from qrbm_compile.ir.arrays import Floats

Matrix = NDArray[np.complex128]


@dataclass(frozen=True, eq=False)
class OneQubitGate:
    """The unitary cos(angle / 2) · cos + sin(angle / 2) · sin, or just `cos` if it has no angle.

    A gate that differs between Pauli frames holds a stack of matrices, one for each frame.
    """

    cos: Matrix
    sin: Matrix | None = None

    @cached_property
    def is_fixed(self) -> bool:
        """Whether it is the same unitary for every angle and frame."""
        return self.sin is None and self.cos.ndim == 2

    @cached_property
    def is_identity(self) -> bool:
        if not self.is_fixed:
            return False
        (a, b), (_, d) = self.cos.tolist()
        return bool(abs(b) < 1e-12 and abs(a - d) < 1e-12)

    def in_frame(self, frame: int) -> tuple[Matrix, Matrix]:
        """`cos` and `sin` as single matrices."""
        cos = self.cos if self.cos.ndim == 2 else self.cos[frame]
        if self.sin is None:
            return cos, _ZERO
        return cos, self.sin if self.sin.ndim == 2 else self.sin[frame]


_ZERO = np.zeros((2, 2), dtype=complex)

IDENTITY = OneQubitGate(np.eye(2, dtype=complex))
HADAMARD = OneQubitGate(np.array([[1, 1], [1, -1]], dtype=complex) / np.sqrt(2))
PHASE = OneQubitGate(np.diag([1, 1j]))
RY = OneQubitGate(IDENTITY.cos, np.array([[0, -1], [1, 0]], dtype=complex))


@lru_cache(maxsize=2**16)  # A circuit repeats a few runs of gates many times.
def merge(first: OneQubitGate, second: OneQubitGate) -> OneQubitGate:
    """`first`, then `second`. At most one of them may take an angle."""
    if first is IDENTITY or second is IDENTITY:
        return second if first is IDENTITY else first
    product = second.cos @ first.cos
    if first.sin is not None:
        assert second.sin is None, "neighbouring rotations must share one slot"
        return OneQubitGate(product, second.cos @ first.sin)
    if second.sin is not None:
        return OneQubitGate(product, second.sin @ first.cos)
    merged = OneQubitGate(product)
    return IDENTITY if merged.is_identity else merged


def first_columns(gates: Sequence[OneQubitGate], frame: int = 0) -> Matrix:
    """What `phased_xz_exponents` needs of each gate, shaped (gates, 2, 2).

    That is the first columns of `cos` and `sin`, which fix a unitary whose determinant is 1.
    """
    distinct = {gate: index for index, gate in enumerate(dict.fromkeys(gates))}
    matrices = np.array([gate.in_frame(frame) for gate in distinct]).reshape(-1, 2, 2, 2)
    (a, b), (c, d) = matrices[:, 0].transpose(1, 2, 0)
    columns = matrices[..., 0] / np.sqrt(a * d - b * c)[:, None, None]
    return np.asarray(columns[[distinct[gate] for gate in gates]])


def phased_xz_exponents(columns: Matrix, angles: Floats) -> Floats:
    """PhasedXZGate's x, z and axis phase exponents: (rows, gates) angles -> (rows, gates, 3)."""
    of_cos, of_sin = columns.transpose(1, 2, 0)
    cos, sin = np.cos(angles / 2), np.sin(angles / 2)
    top, bottom = cos * of_cos[0] + sin * of_sin[0], 1j * (cos * of_cos[1] + sin * of_sin[1])
    x = 2 * np.arctan2(abs(bottom), abs(top))
    z = -2 * np.angle(top)
    axis = np.angle(bottom) - z / 2
    # Small values keep their precision in the Engine's float32.
    return np.stack([x / np.pi, (z / np.pi + 1) % 2 - 1, (axis / np.pi + 1) % 2 - 1], axis=-1)
