"""A RotationLayer in nm + n − 1 CNOTs, where the textbook's controlled rotations take 2nm.

The visibles become differences, d_i = v_i ⊕ v_{i+1} and d_n = v_n. The CNOTs that follow a hidden
qubit's i-th rotation then add up to v_i, which is the sign that this rotation needs.

    v1 ─H─Ry──X─────────●─────────────────
    v2 ─H─Ry──●──X──────│─────●───────────
    v3 ─H─Ry─────●──────│─────│─────●─────
    h  ─────────────Ry──X─Ry──X─Ry──X─Ry─H─M
"""

from typing import Self

import numpy as np

from qrbm_compile.ir import RotationLayer
from qrbm_compile.ir.arrays import Floats
from qrbm_compile.passes.decompose.kind import Kind, Room, even_share
from qrbm_compile.passes.template import Gate, Template, h, ry, x


class Rotation(Kind[RotationLayer]):
    """Wires: n visibles, then m hidden. Slots: n inputs, the weights row by row, m biases."""

    name = "rotation"
    parts = 2

    def textbook(self) -> Template:
        n, m = self.shape
        biases = [ry(n + j, slot=n + n * m + j) for j in range(m)]
        weights = [ry(i, n + j, slot=n + i * m + j) for i in range(n) for j in range(m)]
        return self._between_hadamards(biases + weights)

    def textbook_angles(self, X: Floats) -> Floats:
        return _with_inputs(X, -self.source.weights, -self.source.bias)

    def logical(self) -> Template:
        n, m = self.shape
        gates = [x(i + 1, i) for i in range(n - 1)]
        for i in range(n):
            for j in range(m):
                gates += ry(n + j, slot=n + i * m + j), x(i, n + j)
        return self._between_hadamards(gates + [ry(n + j, slot=n + n * m + j) for j in range(m)])

    def logical_angles(self, X: Floats) -> Floats:
        turns = self.source.weights / 2
        last = -self.source.bias - turns.sum(axis=0) - np.pi / 2
        turns[0] += np.pi / 2  # The hidden qubit starts in |+⟩, which a NOT leaves alone.
        return _with_inputs(X, turns, last)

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

    def _between_hadamards(self, gates: list[Gate]) -> Template:
        n, m = self.shape
        visible, hidden = range(n), range(n, n + m)
        prepare = [gate for i in visible for gate in (h(i), ry(i, slot=i))]
        return Template((*prepare, *gates, *map(h, hidden)), tuple(visible), tuple(hidden))


def _with_inputs(X: Floats, weights: Floats, biases: Floats) -> Floats:
    shared = np.append(weights, biases)
    return np.hstack([np.arcsin(2 * X - 1), np.broadcast_to(shared, (len(X), len(shared)))])
