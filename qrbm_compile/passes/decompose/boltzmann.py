"""A Boltzmann machine in at most (max(n, m) + 1) · 2^min(n, m) CNOTs, with no post-selection.

The smaller side is drawn one bit after another, and then every unit of the larger side given those.
Each draw is a rotation controlled by all the earlier bits of the smaller side, in Gray-code order.

    h0 ─Ry────●───────●─────────●────
    h1 ─Ry────X─Ry────│────●────│────
    v  ────────────Ry─X─Ry─X─Ry─X─Ry─
"""

from bisect import bisect_left
from dataclasses import dataclass
from itertools import count, pairwise

import numpy as np

from qrbm_compile.errors import QRBMError
from qrbm_compile.ir import BoltzmannMachine
from qrbm_compile.ir.arrays import Floats, Indices
from qrbm_compile.ir.boltzmann import sigmoid
from qrbm_compile.ir.template import Gate, Template, ry, x
from qrbm_compile.passes import cost_model
from qrbm_compile.passes.decompose import walsh
from qrbm_compile.passes.decompose.construction import Angles, Construction, Kind, QubitBudget

MAX_CONTROLS = 12
MAX_CNOTS = 20_000

# For one draw and each state of its controls: the rotation's angle, and the state's probability.
Table = tuple[Floats, Floats]


class Boltzmann(Kind):
    def shape(self, source: BoltzmannMachine) -> tuple[int, int]:
        return 0, sum(source.shape)

    def tile_shape(
        self, source: BoltzmannMachine, n: int, m: int, budget: QubitBudget
    ) -> tuple[int, int]:
        if m > budget.connected:
            raise QRBMError(
                f"{_title(source)} needs {m} connected qubits, but only {budget.connected} "
                "are available, and it cannot be split. Use a larger target or fewer units, or "
                "sample it classically with gibbs()."
            )
        return 0, m

    def dense(self, source: BoltzmannMachine, n: int, m: int, tolerance: float) -> Construction:
        controls = min(source.shape)
        if controls > MAX_CONTROLS:
            raise _too_long(source, f"some 2^{controls} × {max(source.shape) + 1}")
        terms = _fewest_terms(_tables(source), tolerance) if tolerance else None
        terms = terms or tuple(tuple(range(2 ** min(draw, controls))) for draw in range(m))
        if (cnots := sum(map(len, terms)) - m) <= MAX_CNOTS:  # Otherwise ordering them is slow.
            terms = tuple(map(walsh.tour, terms))
            cnots = sum((a ^ b).bit_count() for own in terms for a, b in pairwise(own))
        if cnots > MAX_CNOTS:
            raise _too_long(source, f"{cnots:,}")
        return Draws(*source.shape, terms)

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
    terms: tuple[walsh.Terms, ...]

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
        for draw, wire in enumerate(order):
            controls = order[: min(draw, *self.shape)]
            for state in range(2 ** len(controls)):
                flips = [x(control) for bit, control in enumerate(controls) if ~state >> bit & 1]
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
        return _bound(_tables(piece), self.terms)

    @property
    def _order(self) -> list[int]:
        """The wires in the order in which they are drawn."""
        n, m = self.shape
        return [*range(n, n + m), *range(n)] if m <= n else list(range(n + m))

    def _template(self, gates: list[Gate]) -> Template:
        return Template(tuple(gates), (), tuple(range(self.qubits)), "v" * self.n + "h" * self.m)


def _tables(source: BoltzmannMachine) -> list[Table]:
    n, m = source.shape
    machine = source if m <= n else source.transposed()
    prior = machine.hidden_distribution()
    tables = []
    for bit in range(min(n, m)):
        off, on = prior.reshape(-1, 2, 2**bit).sum(axis=0)
        tables.append((2 * np.arctan2(np.sqrt(on), np.sqrt(off)), off + on))
    states = np.arange(len(prior))[:, None] >> np.arange(min(n, m)) & 1
    fields = machine.visible_bias + states @ machine.weights.T
    return tables + [(2 * np.arcsin(np.sqrt(on)), prior) for on in sigmoid(fields).T]


def _fewest_terms(tables: list[Table], tolerance: float) -> tuple[walsh.Terms, ...] | None:
    """Drop the terms that help least, for as long as the bound stays within the tolerance."""
    ranked = [walsh.rank(angles - np.pi / 2, weights) for angles, weights in tables]
    # A term is kept if it, or one ranked after it, gains enough.
    worth = [np.maximum.accumulate(gains[::-1])[::-1] for _, gains in ranked]

    def keep(least: float) -> tuple[walsh.Terms, ...]:
        counts = [np.count_nonzero(gains >= least) for gains in worth]
        return tuple(tuple(terms[:k]) for (terms, _), k in zip(ranked, counts, strict=True))

    levels = np.unique(np.concatenate(worth))[::-1].tolist()
    allowed = tolerance * (1 - 1e-6)  # Room for rounding when the terms are reordered.
    level = bisect_left(levels, True, key=lambda least: _bound(tables, keep(least)) <= allowed)
    return keep(levels[level]) if level < len(levels) else None


def _bound(tables: list[Table], kept: tuple[walsh.Terms, ...]) -> float:
    """1 − Σ_h min(P(h), Q(h)) · (1 − √(1 − overlap(h)²)), where Q is what `kept` prepares.

    Given h, the larger side's distance is at most √(1 − overlap²) (Fuchs and van de Graaf).
    """
    if all(len(terms) == len(angles) for terms, (angles, _) in zip(kept, tables, strict=True)):
        return 0.0
    prior = tables[-1][1]
    prepared, overlap = np.ones(1), np.ones(len(prior))
    for (angles, weights), terms in zip(tables, kept, strict=True):
        coefficients = walsh.fit(angles - np.pi / 2, weights, terms)
        half = (walsh.evaluate(coefficients, terms, len(angles)) + np.pi / 2) / 2
        off, on = abs(np.cos(half)), abs(np.sin(half))
        if len(prepared) < len(prior):
            prepared = np.concatenate([prepared * off**2, prepared * on**2])
        else:
            overlap *= off * np.cos(angles / 2) + on * np.sin(angles / 2)
    agreement = 1 - np.sqrt(np.maximum(0, 1 - overlap**2))
    return max(0.0, float(1 - np.minimum(prior, prepared) @ agreement))


def _title(source: BoltzmannMachine) -> str:
    return "A {}×{} Boltzmann machine".format(*source.shape)


def _too_long(source: BoltzmannMachine, cnots: str) -> QRBMError:
    way_out = (
        f"Keep its smaller side to {MAX_CONTROLS} units and give a tolerance"
        if min(source.shape) > MAX_CONTROLS
        else "Raise the tolerance, shrink its smaller side"
    )
    return QRBMError(
        f"{_title(source)} would take {cnots} CNOTs, and the limit is {MAX_CNOTS:,}. "
        f"{way_out}, or sample it classically with gibbs()."
    )
