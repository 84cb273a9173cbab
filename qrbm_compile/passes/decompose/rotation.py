"""A RotationLayer in nm + n − 2 CNOTs, where the textbook's controlled rotations take 2nm.

The visibles and a constant 0 are the stops of a walk, and each visible wire is turned into the XOR
of two consecutive stops. A CNOT from that wire takes a hidden qubit to the next stop, where its
rotation gets that stop's sign. The walk may start and end anywhere, because the hidden qubit starts
and is measured in the X basis, which a NOT leaves alone. For the stops v0, v1, 0, v2:

    v0 ─H─Ry─X──────●───────────────────
    v1 ─H─Ry─●──────│────●──────────────
    v2 ─H─Ry────────│────│────●─────────
    h  ────────H─Ry─X─Ry─X─Ry─X─Ry─H─M
"""

from typing import Self

import numpy as np

from qrbm_compile.ir import RotationLayer
from qrbm_compile.ir.arrays import Floats
from qrbm_compile.ir.template import Gate, Template, h, ry, x
from qrbm_compile.passes.decompose.kind import Kind, Room, even_share


class Rotation(Kind[RotationLayer]):
    """Wires: n visibles, then m hidden. Slots: n inputs, then n + 1 rows of m angles."""

    name = "rotation"
    parts = 2

    def textbook(self) -> Template:
        n, m = self.shape
        biases = [ry(n + j, slot=n + n * m + j) for j in range(m)]
        weights = [ry(i, n + j, slot=n + i * m + j) for i in range(n) for j in range(m)]
        return self._between_hadamards(biases + weights)

    def textbook_angles(self, X: Floats) -> Floats:
        return _with_inputs(X, -np.vstack([self.source.weights, self.source.bias]))

    def logical(self) -> Template:
        n, m = self.shape
        gates = [x(i + 1, i) for i in range(self._constant - 1)]
        gates += [x(i, i + 1) for i in range(self._constant, n - 1)]
        gates += map(h, range(n, n + m))
        for i in range(n):
            for j in range(m):
                gates += ry(n + j, slot=n + i * m + j), x(i, n + j)
        return self._between_hadamards(gates + [ry(n + j, slot=n + n * m + j) for j in range(m)])

    def logical_angles(self, X: Floats) -> Floats:
        halves = self.source.weights / 2
        constant = self.source.bias + halves.sum(axis=0) + np.pi / 2
        return _with_inputs(X, np.insert(-halves, self._constant, constant, axis=0))

    def tile_shape(self, room: Room) -> tuple[int, int]:
        n, m = self.shape
        if n + m <= room.connected:
            return n, m
        visible = even_share(n, room.sound - 1)
        return visible, room.sound - visible

    def piece(self, visible: slice, units: slice, part: int | None) -> Self:
        bias = self.source.bias[units]
        if part is not None:  # Bias 0 measures the imaginary part of a factor, π/2 the real part.
            bias = np.full_like(bias, part * np.pi / 2)
        return self.rebind(RotationLayer(self.source.weights[visible, units], bias))

    def combine(self, factors: Floats) -> Floats:
        parts = 2 * factors - 1
        product = (parts[..., 1::2, :] + 1j * parts[..., 0::2, :]).prod(axis=-2)
        return np.asarray((1 + (np.exp(1j * self.source.bias) * product).imag) / 2)

    def combine_in_words(self) -> tuple[str, dict[str, list[float]]]:
        rule = "(1 + Im(exp(i * bias) * product over s of (2 p[2s + 1] - 1 + i (2 p[2s] - 1)))) / 2"
        return rule, {"bias": self.source.bias.tolist()}

    @property
    def _constant(self) -> int:
        """The constant's place in the walk: late, as its rotation is the large one, and between
        two pairs of visibles, which spares a router the CNOT that would join them."""
        n = self.shape[0]
        return 1 if n <= 2 else (n - 1) // 2 * 2

    def _between_hadamards(self, gates: list[Gate]) -> Template:
        n, m = self.shape
        visible, hidden = range(n), range(n, n + m)
        prepare = [gate for i in visible for gate in (h(i), ry(i, slot=i))]
        return Template((*prepare, *gates, *map(h, hidden)), tuple(visible), tuple(hidden))


def _with_inputs(X: Floats, shared: Floats) -> Floats:
    return np.hstack([np.arcsin(2 * X - 1), np.broadcast_to(shared.ravel(), (len(X), shared.size))])
