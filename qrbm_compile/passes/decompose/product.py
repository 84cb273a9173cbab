"""A ProductLayer in k − 1 CNOTs for a unit of k inputs, with no assistant qubits.

Each visible starts in |0⟩ and is used once, so it can be its own assistant: it stays 0 if the wire
before it is 0, and otherwise reads 1 with probability sin²φ. The last wire is the hidden unit.

    v1 ─Ry(2φ)──────●─────────────────────────
    v2 ─Ry(π/2 − φ)─X─Ry(φ − π/2)─●───────────
    v3 ─Ry(π/2 − φ)───────────────X─Ry(φ − π/2)─M
"""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import count

import numpy as np

from qrbm_compile.ir import ProductLayer
from qrbm_compile.ir.arrays import Indices, Mask
from qrbm_compile.ir.template import Gate, Template, h, ry, x
from qrbm_compile.passes import cost_model
from qrbm_compile.passes.decompose.construction import (
    Angles,
    Construction,
    Kind,
    QubitRoom,
    Reads,
    even_share,
    reads_of,
)


class Product(Kind):
    independent = True

    def tile_shape(self, source: ProductLayer, n: int, m: int, room: QubitRoom) -> tuple[int, int]:
        visible = n if n <= room.connected else even_share(n, room.healthy)
        if m == 1 or 2 * visible > room.healthy:
            return visible, 1
        # Another circuit is better than swaps, so units share one only along a path.
        return visible, max(1, room.along_a_path(visible * m) // visible)

    def dense(self, source: ProductLayer, n: int, m: int, tolerance: float) -> Construction:
        return Chain((tuple(range(n)),) * m)

    def masked(self, mask: Mask) -> list[Construction]:
        return [Chain(reads_of(mask))]

    def piece(
        self, source: ProductLayer, visible: Indices, units: Indices, part: int | None
    ) -> ProductLayer:
        return source.select(visible, units)


@dataclass(frozen=True)
class Chain(Construction):
    """Each unit has wires of its own, since it needs freshly prepared visibles.

    A unit with no inputs has one wire, which is turned to |1⟩.
    """

    name = "chain"
    response = cost_model.CHAIN
    reads: Reads

    @property
    def shape(self) -> tuple[int, int]:
        return len(set(self.carried)), len(self.reads)

    @property
    def qubits(self) -> int:
        return sum(max(1, len(own)) for own in self.reads)

    @property
    def carried(self) -> tuple[int, ...]:
        return tuple(i for own in self.reads for i in own)

    def textbook(self) -> Template:
        n, m = len(self.carried), len(self.reads)
        visibles, assistants = iter(range(n)), count(n + m)
        gates = [gate for i in range(n) for gate in (h(i), ry(i, slot=i))]
        for hidden, own in enumerate(self.reads, start=n):
            controls = [next(visibles) for _ in own]
            while len(controls) > 2:
                gates.append(x(*controls[:2], gathered := next(assistants)))
                controls[:2] = [gathered]
            gates.append(x(*controls, hidden))
        roles = "v" * n + "h" * m + "a" * (next(assistants) - n - m)
        return Template(tuple(gates), tuple(range(n)), tuple(range(n, n + m)), roles)

    def textbook_angles(self, piece: ProductLayer) -> Angles:
        terms = [(i, j, 2.0, -np.pi / 2) for j, own in enumerate(self.reads) for i in own]
        return _angles(piece, terms)

    def logical(self) -> Template:
        gates: list[Gate] = []
        inputs, measured = list[int](), []
        wire = slot = 0
        for own in self.reads:
            gates.append(ry(wire, slot=slot))
            for i in range(1, len(own)):
                gates.append(ry(wire + i, slot=slot + i))
                gates.append(x(wire + i - 1, wire + i))
                gates.append(ry(wire + i, slot=slot + len(own) - 1 + i))
            inputs += range(wire, wire + len(own))
            wire, slot = wire + max(1, len(own)), slot + max(1, 2 * len(own) - 1)
            measured.append(wire - 1)
        roles = "".join("v" * len(own) or "h" for own in self.reads)
        return Template(tuple(gates), tuple(inputs), tuple(measured), roles)

    def logical_angles(self, piece: ProductLayer) -> Angles:
        return _angles(piece, list(self._terms()))

    def _terms(self) -> Iterator["_Term"]:
        for j, own in enumerate(self.reads):
            yield (own[0], j, 2, 0) if own else (0, j, 0, np.pi)
            yield from ((i, j, -1, np.pi / 2) for i in own[1:])
            yield from ((i, j, 1, -np.pi / 2) for i in own[1:])


_Term = tuple[int, int, float, float]  # i, j, a and b, for the angle a · φ_ij + b.


def _angles(piece: ProductLayer, terms: list[_Term]) -> Angles:
    """φ_ij is scale_i · arcsin √x_i + angles_ij."""
    table = np.array(terms, dtype=float).reshape(-1, 4)
    (i, j), (a, b) = table[:, :2].T.astype(int), table[:, 2:].T
    slots = np.flatnonzero(a)
    return Angles(a * piece.angles[i, j] + b, slots, i[slots], (a * piece.scale[i])[slots])
