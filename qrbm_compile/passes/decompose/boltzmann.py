"""A Boltzmann machine in at most (max(n, m) + 1) · 2^min(n, m) CNOTs, with no post-selection.

The smaller side is drawn one bit after another, and then every unit of the larger side given those.
Each draw is a rotation controlled by all the earlier bits of the smaller side, in Gray-code order.

    h0 ─Ry────●───────●─────────●────
    h1 ─Ry────X─Ry────│────●────│────
    v  ────────────Ry─X─Ry─X─Ry─X─Ry─
"""

from bisect import bisect_left
from dataclasses import dataclass
from functools import cached_property
from itertools import count, pairwise

import numpy as np

from qrbm_compile.errors import QRBMError
from qrbm_compile.ir import BoltzmannMachine
from qrbm_compile.ir.arrays import Floats, Indices
from qrbm_compile.ir.boltzmann import sigmoid
from qrbm_compile.ir.template import Gate, Template, ry, x
from qrbm_compile.passes import cost_model
from qrbm_compile.passes.decompose import walsh
from qrbm_compile.passes.decompose.construction import Angles, Construction, Kind, QubitRoom
from qrbm_compile.support.bits import bit_table

MAX_CONTROLS = 12
MAX_CNOTS = 20_000

# For one draw and each state of its controls: the rotation's angle, and the state's probability.
Table = tuple[Floats, Floats]
Kept = tuple[walsh.Terms, ...]  # The terms of each draw.


class Boltzmann(Kind):
    def shape(self, source: BoltzmannMachine) -> tuple[int, int]:
        return 0, sum(source.shape)

    def tile_shape(
        self, source: BoltzmannMachine, n: int, m: int, room: QubitRoom
    ) -> tuple[int, int]:
        if m > room.connected:
            raise QRBMError(
                f"{_title(source)} needs {m} connected qubits, but only {room.connected} "
                "are available, and it cannot be split. Use a larger target or fewer units, or "
                "sample it classically with gibbs()."
            )
        return 0, m

    def dense(self, source: BoltzmannMachine, n: int, m: int, tolerance: float) -> Construction:
        terms = Truncations(source).within(tolerance)
        if draws := _ordered(source, terms):
            return draws
        cnots = sum(map(len, terms)) - m
        raise _too_long(source, f"{cnots:,}" if cnots > MAX_CNOTS else "too many")

    def piece(
        self, source: BoltzmannMachine, visible: Indices, units: Indices, part: int | None
    ) -> BoltzmannMachine:
        return source

    def probabilities(self, piece: BoltzmannMachine, X: Floats) -> Floats:
        return np.concatenate(piece.moments()[:2])[None]

    def notes(self, source: BoltzmannMachine) -> list[str]:
        side = "h" if source.shape[1] <= source.shape[0] else "v"
        return [f"The circuit loads a P({side}) that was computed classically."]


@dataclass(frozen=True)
class Draws(Construction):
    """Wires: n visibles, then m hidden. Slots: each draw's terms, in order."""

    name = "draws"
    response = cost_model.DRAWS
    n: int
    m: int
    terms: Kept

    @property
    def shape(self) -> tuple[int, int]:
        return self.n, self.m

    @property
    def qubits(self) -> int:
        return self.n + self.m

    @property
    def carried(self) -> tuple[int, ...]:
        return ()

    def textbook(self) -> Template:
        gates: list[Gate] = []
        slots, order = count(), self._order
        nots = list(map(x, order))
        for draw, wire in enumerate(order):
            controls = order[: min(draw, *self.shape)]
            for state in range(2 ** len(controls)):
                flips = [nots[bit] for bit in range(len(controls)) if ~state >> bit & 1]
                gates += *flips, ry(*controls, wire, slot=next(slots)), *flips
        return self._template(gates)

    def textbook_angles(self, piece: BoltzmannMachine) -> Angles:
        return Angles(np.concatenate([angles for angles, _ in _tables(piece)]))

    def logical(self) -> Template:
        gates: list[Gate] = []
        slots, order = count(), self._order
        for wire, terms in zip(order, self.terms, strict=True):
            gates.append(ry(wire, slot=next(slots)))
            for before, after in pairwise(terms):
                flipped = [bit for bit in range(min(self.shape)) if (before ^ after) >> bit & 1]
                gates += [x(order[bit], wire) for bit in flipped]
                gates.append(ry(wire, slot=next(slots)))
        return self._template(gates)

    def logical_angles(self, piece: BoltzmannMachine) -> Angles:
        fitted = []
        for (angles, weights), terms in zip(_tables(piece), self.terms, strict=True):
            fitted.append(walsh.fit(angles - np.pi / 2, weights, terms))
            fitted[-1][0] += np.pi / 2  # The qubit starts in |+⟩, which a NOT leaves alone.
        return Angles(np.concatenate(fitted))

    def bound(self, piece: BoltzmannMachine) -> float:
        return 0.0 if self.exact else _bound(_tables(piece), self.terms)

    def mixture(self, piece: BoltzmannMachine) -> tuple[Floats, Floats]:
        """What these terms prepare: the probability of each state of the smaller side, and in
        that state each wire's P(1)."""
        prior, angles = _prepared(_tables(piece), self.terms)
        sides = np.sin(angles.T / 2) ** 2, _states(min(self.shape))
        return prior, np.hstack(sides if self.m <= self.n else sides[::-1])

    @property
    def exact(self) -> bool:
        """Whether no term was dropped."""
        return all(len(own) == 2 ** min(draw, *self.shape) for draw, own in enumerate(self.terms))

    @property
    def _order(self) -> list[int]:
        """The wires in the order in which they are drawn."""
        n, m = self.shape
        return [*range(n, n + m), *range(n)] if m <= n else list(range(n + m))

    def _template(self, gates: list[Gate]) -> Template:
        return Template(tuple(gates), (), tuple(range(self.qubits)), "v" * self.n + "h" * self.m)


class Truncations:
    """A machine's circuits from the shortest to the exact one, adding the terms that help most."""

    def __init__(self, source: BoltzmannMachine) -> None:
        if (controls := min(source.shape)) > MAX_CONTROLS:
            raise _too_long(source, f"some 2^{controls} × {max(source.shape) + 1}")
        self._source, self._tables = source, _tables(source)
        self._all = tuple(tuple(range(len(angles))) for angles, _ in self._tables)

    def keeping(self, count: int) -> Draws | None:
        """With about `count` terms beside the constants, unless that takes too many CNOTs."""
        return _ordered(self._source, self._best(count))

    def longest(self) -> Draws:
        """The exact circuit, or else the closest one that stays within the limit on CNOTs."""
        if exact := _ordered(self._source, self._all):
            return exact
        count = MAX_CNOTS
        while not (draws := self.keeping(count)):
            count = int(0.8 * count)
        return draws

    def within(self, tolerance: float) -> Kept:
        """The fewest terms that keep the bound within the tolerance."""
        if not tolerance:
            return self._all
        allowed = tolerance * (1 - 1e-6)  # Room for rounding when the terms are reordered.
        counts = range(len(self._levels))
        return self._best(
            bisect_left(counts, True, key=lambda k: _bound(self._tables, self._best(k)) <= allowed)
        )

    def _best(self, count: int) -> Kept:
        if count >= len(self._levels):
            return self._all
        least = self._levels[count]
        return tuple(terms[: np.count_nonzero(worth >= least)] for terms, worth in self._ranked)

    @cached_property
    def _ranked(self) -> list[tuple[walsh.Terms, Floats]]:
        """Each draw's terms. One is worth the most that it, or any ranked after it, gains."""
        ranked = (walsh.rank(angles - np.pi / 2, weights) for angles, weights in self._tables)
        return [(tuple(terms), np.maximum.accumulate(gains[::-1])[::-1]) for terms, gains in ranked]

    @cached_property
    def _levels(self) -> Floats:
        """The least worth that is kept, for each count of terms."""
        return np.sort(np.concatenate([[np.inf], *(worth[1:] for _, worth in self._ranked)]))[::-1]


def _ordered(source: BoltzmannMachine, kept: Kept) -> Draws | None:
    """The circuit of these terms, if it is within the limit on CNOTs."""
    if sum(map(len, kept)) - len(kept) > MAX_CNOTS:  # Too many even to put in order quickly.
        return None
    kept = tuple(map(walsh.gray_order, kept))
    cnots = sum((a ^ b).bit_count() for terms in kept for a, b in pairwise(terms))
    return Draws(*source.shape, kept) if cnots <= MAX_CNOTS else None


def _tables(source: BoltzmannMachine) -> list[Table]:
    n, m = source.shape
    machine = source if m <= n else source.transposed()
    prior = machine.hidden_distribution()
    tables = []
    for bit in range(min(n, m)):
        off, on = prior.reshape(-1, 2, 2**bit).sum(axis=0)
        tables.append((2 * np.arctan2(np.sqrt(on), np.sqrt(off)), off + on))
    fields = machine.visible_bias + _states(min(n, m)) @ machine.weights.T
    return tables + [(2 * np.arcsin(np.sqrt(on)), prior) for on in sigmoid(fields).T]


def _states(bits: int) -> Indices:
    return bit_table(np.arange(2**bits), bits)


def _prepared(tables: list[Table], kept: Kept) -> tuple[Floats, Floats]:
    """The smaller side's distribution, and each other unit's angle in each of its states."""
    prior, larger = np.ones(1), []
    for (angles, weights), terms in zip(tables, kept, strict=True):
        coefficients = walsh.fit(angles - np.pi / 2, weights, terms)
        fitted = walsh.evaluate(coefficients, terms, len(angles)) + np.pi / 2
        if len(prior) < len(tables[-1][0]):
            prior = (prior * np.square([np.cos(fitted / 2), np.sin(fitted / 2)])).ravel()
        else:
            larger.append(fitted)
    return prior, np.array(larger)


def _bound(tables: list[Table], kept: Kept) -> float:
    """1 − Σ_h min(P(h), Q(h)) · (1 − √(1 − overlap(h)²)), where Q is what `kept` prepares.

    Given h, the larger side's distance is at most √(1 − overlap²) (Fuchs and van de Graaf).
    """
    prior, larger = _prepared(tables, kept)
    angles = np.array([angles for angles, _ in tables[-len(larger) :]])
    folded = abs((larger + np.pi) % (2 * np.pi) - np.pi)  # The same P(1), from an angle in [0, π].
    missed = np.minimum(np.sin((folded - angles) / 2) ** 2, 1 - 1e-16)
    # Logarithms keep an overlap just below 1 from being rounded to it.
    agreement = 1 - np.sqrt(-np.expm1(np.log1p(-missed).sum(axis=0)))
    return max(0.0, float(1 - np.minimum(tables[-1][1], prior) @ agreement))


def _title(source: BoltzmannMachine) -> str:
    return "A {}×{} Boltzmann machine".format(*source.shape)


def _too_long(source: BoltzmannMachine, cnots: str) -> QRBMError:
    way_out = (
        f"Keep its smaller side to {MAX_CONTROLS} units and give a tolerance"
        if min(source.shape) > MAX_CONTROLS
        else 'Raise the tolerance or make it "auto", shrink its smaller side'
    )
    return QRBMError(
        f"{_title(source)} would take {cnots} CNOTs, and the limit is {MAX_CNOTS:,}. "
        f"{way_out}, or sample it classically with gibbs()."
    )
