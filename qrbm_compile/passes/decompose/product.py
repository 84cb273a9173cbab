"""A ProductLayer in n − 1 CNOTs per unit, with no assistant qubits.

Each visible starts in |0⟩ and is used once, so it can be its own assistant: it stays 0 if the wire
before it is 0, and otherwise reads 1 with probability sin²φ. The last wire is the hidden unit.

    v1 ─Ry(2φ)──────●─────────────────────────
    v2 ─Ry(π/2 − φ)─X─Ry(φ − π/2)─●───────────
    v3 ─Ry(π/2 − φ)───────────────X─Ry(φ − π/2)─M
"""

from itertools import count
from typing import Self

import numpy as np

from qrbm_compile.ir import ProductLayer
from qrbm_compile.ir.arrays import Floats
from qrbm_compile.ir.template import Gate, Template, h, ry, x
from qrbm_compile.passes.decompose.kind import Kind, Room, even_share


class Product(Kind[ProductLayer]):
    """Unit j has wires j·n to j·n + n − 1, since each unit needs freshly prepared visibles."""

    name = "product"

    def textbook(self) -> Template:
        n, m = self.shape
        visible, hidden = range(n * m), range(n * m, n * m + m)
        assistants = count(hidden.stop)
        gates = [gate for i in visible for gate in (h(i), ry(i, slot=i))]
        for j in range(m):
            gathered = j * n
            for i in range(1, n - 1):
                gates.append(x(gathered, j * n + i, next(assistants)))
                gathered = gates[-1].wires[-1]
            gates.append(x(*dict.fromkeys([gathered, j * n + n - 1]), hidden[j]))
        return Template(tuple(gates), tuple(visible), tuple(hidden))

    def textbook_angles(self, X: Floats) -> Floats:
        return (2 * self._phases(X) - np.pi / 2).reshape(len(X), -1)

    def logical(self) -> Template:
        n, m = self.shape
        gates: list[Gate] = []
        for j in range(m):
            wire, slot = j * n, j * (2 * n - 1)
            gates.append(ry(wire, slot=slot))
            for i in range(1, n):
                gates.append(ry(wire + i, slot=slot + i))
                gates.append(x(wire + i - 1, wire + i))
                gates.append(ry(wire + i, slot=slot + n - 1 + i))
        return Template(tuple(gates), tuple(range(n * m)), tuple(range(n - 1, n * m, n)))

    def logical_angles(self, X: Floats) -> Floats:
        first, rest = np.split(self._phases(X), [1], axis=2)
        angles = np.concatenate([2 * first, np.pi / 2 - rest, rest - np.pi / 2], axis=2)
        return angles.reshape(len(X), -1)

    def tile_shape(self, room: Room) -> tuple[int, int]:
        n, m = self.shape
        visible = n if n <= room.connected else even_share(n, room.sound)
        if m == 1 or 2 * visible > room.sound:
            return visible, 1
        # Another circuit is better than swaps, so units share one only along a path.
        return visible, max(1, room.along_a_path(visible * m) // visible)

    def piece(self, visible: slice, units: slice, part: int | None) -> Self:
        layer = self.source
        return self.rebind(ProductLayer(layer.angles[visible, units], layer.scale[visible]))

    def _phases(self, X: Floats) -> Floats:
        """φ, shaped (rows, m, n)."""
        return (self.source.scale * np.arcsin(np.sqrt(X)))[:, None, :] + self.source.angles.T
