"""A RotationLayer as walks of its hidden qubits, where the textbook takes 2 CNOTs a weight.

The visibles and a constant 0 are the stops of a walk. At a stop, the hidden qubit has been flipped
by that stop's bit, so a rotation takes that bit's sign. A CNOT from the XOR of two stops leads from
one to the other. The walk may start and end anywhere, because the hidden qubit starts and is
measured in the X basis, which a NOT leaves alone.

A ladder first turns the visibles into those XORs, and takes nm + n − 2 CNOTs. Stops v0, v1, 0, v2:

    v0 ─H─Ry─X──────●───────────────────
    v1 ─H─Ry─●──────│────●──────────────
    v2 ─H─Ry────────│────│────●─────────
    h  ────────H─Ry─X─Ry─X─Ry─X─Ry─H─M

A comb returns to 0 between visibles, and takes 2k − 2 CNOTs for a unit of k inputs. A fault on a
visible then reaches one weight, where in a ladder it flips all later ones. Stops v0, 0, v1, 0, v2:

    v0 ─H─Ry─●────────────────────────
    v1 ─H─Ry─│────●────●──────────────
    v2 ─H─Ry─│────│────│────●─────────
    h  ─H─Ry─X─Ry─X─Ry─X─Ry─X─Ry─H─M
"""

from abc import abstractmethod
from dataclasses import dataclass
from itertools import count, pairwise, product

import numpy as np

from qrbm_compile.ir import RotationLayer
from qrbm_compile.ir.arrays import Floats, Indices, Mask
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
from qrbm_compile.passes.route.pattern import Crossing, Star

_MOST_SEARCHED_WEIGHTS = 500  # Combs on shared visibles are routed by the slow search.


class Rotation(Kind):
    parts = 2

    def tile_shape(self, source: RotationLayer, n: int, m: int, room: QubitRoom) -> tuple[int, int]:
        if n + m <= room.connected:
            return n, m
        visible = even_share(n, room.healthy - 1)
        return visible, room.healthy - visible

    def dense(self, source: RotationLayer, n: int, m: int, tolerance: float) -> Construction:
        return Ladder(n, m)

    def for_trees(self, n: int, m: int) -> list[Construction]:
        # A comb needs no CNOTs between visibles, which on a tree are often far apart.
        return [Comb((tuple(range(n)),) * m)] if m <= 2 else []

    def masked(self, mask: Mask) -> list[Construction]:
        sparse = mask.sum() <= min(mask.size / 2, _MOST_SEARCHED_WEIGHTS)
        unlinked = frozenset(np.flatnonzero(~mask.any(axis=0)).tolist() if mask.any() else ())
        n, m = mask.shape
        return [Ladder(n, m, unlinked), *[Comb(reads_of(mask))] * int(sparse)]

    def separate(self, source: RotationLayer, n: int, shares: list[int]) -> list[Construction]:
        return [Comb((tuple(range(n)),)), *(Ladder(n, share) for share in shares)]

    def piece(
        self, source: RotationLayer, visible: Indices, units: Indices, part: int | None
    ) -> RotationLayer:
        # Bias 0 measures the imaginary part of a factor, and π/2 the real part.
        bias = source.bias[units] if part is None else np.full(len(units), part * np.pi / 2)
        return RotationLayer(source.weights[np.ix_(visible, units)], bias)

    def combine(self, source: RotationLayer, units: Indices, factors: Floats) -> Floats:
        parts = 2 * factors - 1
        joined = (parts[..., 1::2, :] + 1j * parts[..., 0::2, :]).prod(axis=-2)
        return np.asarray((1 + (np.exp(1j * source.bias[units]) * joined).imag) / 2)

    def shot_noise(self, slices: int) -> float:
        return float(np.sqrt(slices))  # Complex factors can each add a whole circuit's variance.

    def combine_in_words(self, source: RotationLayer) -> tuple[str, dict[str, list[float]]]:
        rule = "(1 + Im(exp(i * bias) * product over s of (2 p[2s + 1] - 1 + i (2 p[2s] - 1)))) / 2"
        return rule, {"bias": source.bias.tolist()}


class _Walks(Construction):
    """Wires: the visibles that are read, then the hidden units. Inputs take the first slots."""

    @property
    def qubits(self) -> int:
        return len(self.carried) + self.shape[1]

    @abstractmethod
    def _weights(self) -> list[tuple[int, int]]:
        """The wire of the visible and the number of the unit, for each weight."""

    def textbook(self) -> Template:
        n, weights = len(self.carried), self._weights()
        biases = [ry(n + j, slot=n + len(weights) + j) for j in range(self.shape[1])]
        turns = [ry(i, n + j, slot=n + k) for k, (i, j) in enumerate(weights)]
        return self._template(biases + turns)

    def textbook_angles(self, piece: RotationLayer) -> Angles:
        wires, units = np.array(self._weights(), dtype=int).reshape(-1, 2).T
        weights = piece.weights[np.array(self.carried, dtype=int)[wires], units]
        return self._angles(-np.concatenate([weights, piece.bias]))

    def _template(self, gates: list[Gate]) -> Template:
        """The gates, after the inputs and before the closing Hadamards."""
        n, m = len(self.carried), self.shape[1]
        prepare = [gate for i in range(n) for gate in (h(i), ry(i, slot=i))]
        visible, hidden = tuple(range(n)), tuple(range(n, n + m))
        return Template((*prepare, *gates, *map(h, hidden)), visible, hidden, "v" * n + "h" * m)

    def _angles(self, others: Floats) -> Angles:
        n = len(self.carried)
        offset = np.concatenate([np.full(n, -np.pi / 2), others.ravel()])
        return Angles(offset, np.arange(n), np.array(self.carried, dtype=int), np.full(n, 2.0))


def _constants(piece: RotationLayer) -> Floats:
    """Each unit's rotation at the stop 0. At a visible, it is minus half the weight."""
    return np.asarray(piece.bias + (piece.weights / 2).sum(axis=0) + np.pi / 2)


@dataclass(frozen=True)
class Ladder(_Walks):
    """Slots after the inputs: a row of angles for each of the n + 1 stops, and then one for each
    unit in `unlinked`. Such a unit has no weights, and so takes no CNOTs."""

    name = "ladder"
    response = cost_model.LADDER
    n: int
    m: int
    unlinked: frozenset[int] = frozenset()

    @property
    def shape(self) -> tuple[int, int]:
        return self.n, self.m

    @property
    def structure(self) -> Crossing:
        chained = frozenset(range(self.n - 1)) - {self._constant - 1}
        return Crossing(self.n, len(self._linked), chained)

    def logical(self) -> Template:
        (n, m), linked, slots = self.shape, self._linked, count(self.n)
        gates, chained = list(map(h, range(n, n + m))), self.structure.chained
        for i in range(n):
            if i in chained:
                gates.append(x(i + 1, i) if i < self._constant else x(i, i + 1))
            for j in linked:
                gates += ry(n + j, slot=next(slots)), x(i, n + j)
        gates += [ry(n + j, slot=next(slots)) for j in linked + sorted(self.unlinked)]
        return self._template(gates)

    def logical_angles(self, piece: RotationLayer) -> Angles:
        walks = np.insert(-piece.weights / 2, self._constant, _constants(piece), 0)
        # A rotation by π is the same in either direction, so it can be made at any stop. Making all
        # of them at the last keeps the hidden qubit nearer to |0⟩, which does not decay.
        half_turns = np.pi * np.round(walks / np.pi)
        walks -= half_turns
        walks[-1] += half_turns.sum(axis=0)
        alone = walks[:, sorted(self.unlinked)].sum(axis=0)
        return self._angles(np.append(walks[:, self._linked], alone))

    def _weights(self) -> list[tuple[int, int]]:
        return list(product(range(self.n), self._linked))

    @property
    def _linked(self) -> list[int]:
        return [j for j in range(self.m) if j not in self.unlinked]

    @property
    def _constant(self) -> int:
        """The constant's place in the walk, which is before the last visible or two.

        Up to two visibles can follow it and still be XORed in the order of their use. The place is
        even, and so lies between two of the router's rungs, which then need no CNOT between them.
        """
        return 1 if self.n <= 2 else (self.n - 1) // 2 * 2


@dataclass(frozen=True)
class Comb(_Walks):
    """Slots after the inputs: the stops of one unit after another."""

    name = "comb"
    response = cost_model.COMB
    reads: Reads

    @property
    def shape(self) -> tuple[int, int]:
        return len(self.carried), len(self.reads)

    @property
    def carried(self) -> tuple[int, ...]:
        return tuple(sorted(set().union(*self.reads)))

    @property
    def structure(self) -> Star | None:
        return Star(self.shape[0]) if len(self.reads) == 1 else None

    def logical(self) -> Template:
        n = self.shape[0]
        wire_of = {i: wire for wire, i in enumerate(self.carried)}
        gates: list[Gate] = []
        slots, steps = count(n), []
        for j, own in enumerate(self.reads, start=n):
            gates += h(j), ry(j, slot=next(slots))
            steps += [(wire_of[max(step)], j, next(slots)) for step in pairwise(_stops(own))]
        # Each unit follows the one before it by two visibles, which routes best.
        for i, j, slot in sorted(steps, key=lambda step: step[0] + 2 * step[1]):
            gates += x(i, j), ry(j, slot=slot)
        return self._template(gates)

    def logical_angles(self, piece: RotationLayer) -> Angles:
        walks = []
        for j, constant in enumerate(_constants(piece)):
            stops = np.array(_stops(self.reads[j]))
            # The hidden qubit turns by π/2 between visibles. Dephasing and decay then act along
            # each axis in turn, and shrink its Bloch vector without changing its angle.
            walk = np.where(stops < 0, np.pi / 2, -piece.weights[stops, j] / 2)
            walk[np.flatnonzero(stops < 0)[-1]] += constant - walk[stops < 0].sum()
            walks.append(walk)
        return self._angles(np.concatenate(walks))

    def _weights(self) -> list[tuple[int, int]]:
        wire_of = {i: wire for wire, i in enumerate(self.carried)}
        return [(wire_of[i], j) for j, own in enumerate(self.reads) for i in own]


def _stops(inputs: tuple[int, ...]) -> list[int]:
    """A comb's walk, in which −1 stands for the constant."""
    stops = [stop for i in inputs for stop in (i, -1)]
    return stops[:-1] if len(inputs) > 1 else stops or [-1]
