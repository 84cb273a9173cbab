"""One-qubit gates that can be merged before their angle is known."""

from dataclasses import dataclass
from functools import cache, cached_property

import numpy as np
from numpy.typing import NDArray

from qrbm_compile.ir.arrays import Floats

Matrix = NDArray[np.complex128]


@dataclass(frozen=True, eq=False)
class Local:
    """The unitary cos(angle / 2) · fixed + sin(angle / 2) · turned, or just `fixed`."""

    fixed: Matrix
    turned: Matrix | None = None

    @cached_property
    def is_diagonal(self) -> bool:
        return self.turned is None and bool(abs(self.fixed[0, 1]) < 1e-12)

    @cached_property
    def is_identity(self) -> bool:
        return self.is_diagonal and bool(abs(self.fixed[0, 0] - self.fixed[1, 1]) < 1e-12)


IDENTITY = Local(np.eye(2, dtype=complex))
HADAMARD = Local(np.array([[1, 1], [1, -1]], dtype=complex) / np.sqrt(2))
PHASE = Local(np.diag([1, 1j]))
RY = Local(IDENTITY.fixed, np.array([[0, -1], [1, 0]], dtype=complex))


@cache  # A circuit repeats a few runs of gates many times.
def merge(first: Local, second: Local) -> Local:
    """`first`, then `second`. At most one of them may take an angle."""
    if first is IDENTITY or second is IDENTITY:
        return second if first is IDENTITY else first
    product = second.fixed @ first.fixed
    if first.turned is not None:
        assert second.turned is None, "neighbouring rotations must share one slot"
        return Local(product, second.fixed @ first.turned)
    if second.turned is not None:
        return Local(product, second.turned @ first.fixed)
    merged = Local(product)
    return IDENTITY if merged.is_identity else merged


def phased_xz_exponents(gates: list[Local], angles: Floats) -> Floats:
    """PhasedXZGate's x, z and axis phase exponents: (rows, gates) angles -> (rows, gates, 3)."""
    kinds = {gate: index for index, gate in enumerate(dict.fromkeys(gates))}
    columns = np.array([_first_columns(gate) for gate in kinds]).reshape(-1, 2, 2)
    fixed, turned = columns[[kinds[gate] for gate in gates]].transpose(1, 2, 0)
    cos, sin = np.cos(angles / 2), np.sin(angles / 2)
    top, bottom = cos * fixed[0] + sin * turned[0], 1j * (cos * fixed[1] + sin * turned[1])
    x = 2 * np.arctan2(abs(bottom), abs(top))
    z = -2 * np.angle(top)
    axis = np.angle(bottom) - z / 2
    # Small values keep their precision in the Engine's float32.
    return np.stack([x / np.pi, (z / np.pi + 1) % 2 - 1, (axis / np.pi + 1) % 2 - 1], axis=-1)


def _first_columns(gate: Local) -> Matrix:
    """The first columns of both parts, which say everything once the determinant is 1."""
    turned = gate.fixed * 0 if gate.turned is None else gate.turned
    (a, b), (c, d) = gate.fixed
    return np.asarray(np.array([gate.fixed[:, 0], turned[:, 0]]) / np.sqrt(a * d - b * c))
