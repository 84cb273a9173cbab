"""A Boltzmann machine in at most (max(n, m) + 1) · 2^min(n, m) CNOTs, with no post-selection.

The smaller side is drawn one bit after another, and then every unit of the larger side given those.
Each draw is a rotation controlled by all the earlier bits of the smaller side, in Gray-code order.

    h0 ─Ry────●───────●─────────●────
    h1 ─Ry────X─Ry────│────●────│────
    v  ────────────Ry─X─Ry─X─Ry─X─Ry─
"""

from bisect import bisect_left
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import count, pairwise
from typing import Self

import numpy as np

from qrbm_compile.errors import QRBMError
from qrbm_compile.ir import BoltzmannMachine
from qrbm_compile.ir.arrays import Floats
from qrbm_compile.ir.boltzmann import sigmoid
from qrbm_compile.ir.template import Gate, Template, ry, x
from qrbm_compile.passes.decompose import walsh
from qrbm_compile.passes.decompose.kind import Kind, Room

MAX_CONTROLS = 12
MAX_CNOTS = 20_000


@dataclass(frozen=True)
class Boltzmann(Kind[BoltzmannMachine]):
    """Wires: n visibles, then m hidden. Slots: each draw's terms, in order."""

    name = "boltzmann"
    tolerance: float = 0.0
    kept: tuple[walsh.Terms, ...] | None = None  # Each draw's terms, once they have been chosen.

    @property
    def shape(self) -> tuple[int, int]:
        return 0, sum(self.source.shape)

    @cached_property
    def bound(self) -> float:
        return self._bound(self._terms) if self.tolerance else 0.0

    def textbook(self) -> Template:
        gates: list[Gate] = []
        slots = count()
        for draw, wire in enumerate(self._order):
            controls = self._order[: min(draw, self._controls)]
            for state in range(2 ** len(controls)):
                flips = [x(control) for bit, control in enumerate(controls) if ~state >> bit & 1]
                gates += *flips, ry(*controls, wire, slot=next(slots)), *flips
        return self._template(gates)

    def textbook_angles(self, X: Floats) -> Floats:
        return np.concatenate([table for table, _ in self._draws])[None]

    def logical(self) -> Template:
        gates: list[Gate] = []
        slots = count()
        for wire, terms in zip(self._order, self._terms, strict=True):
            gates.append(ry(wire, slot=next(slots)))
            for before, after in pairwise(terms):
                flipped = [bit for bit in range(self._controls) if (before ^ after) >> bit & 1]
                gates += [x(self._order[bit], wire) for bit in flipped]
                gates.append(ry(wire, slot=next(slots)))
        if (cnots := sum(gate.name == "x" for gate in gates)) > MAX_CNOTS:
            raise self._too_long(f"{cnots:,}")
        return self._template(gates)

    def logical_angles(self, X: Floats) -> Floats:
        angles = []
        for (table, weights), terms in zip(self._draws, self._terms, strict=True):
            angles.append(walsh.fit(table - np.pi / 2, weights, terms))
            angles[-1][0] += np.pi / 2  # The qubit starts in |+⟩, which a NOT leaves alone.
        return np.concatenate(angles)[None]

    def tile_shape(self, room: Room) -> tuple[int, int]:
        if self.shape[1] > room.connected:
            raise QRBMError(
                f"{self._title} needs {self.shape[1]} connected qubits, but only {room.connected} "
                "are available, and it cannot be split. Use a larger target or fewer units, or "
                "sample it classically with gibbs()."
            )
        return self.shape

    def piece(self, visible: slice, units: slice, part: int | None) -> Self:
        return self

    def probabilities(self, X: Floats) -> Floats:
        return np.concatenate(self.source.moments()[:2])[None]

    def rebind(self, source: BoltzmannMachine) -> Self:
        rebound = replace(self, source=source, kept=self._terms)
        if rebound.bound > self.tolerance:
            raise QRBMError(
                f"The terms that were kept hold the new weights only within {rebound.bound:.3g}, "
                f"and the tolerance is {self.tolerance:g}. Compile the new machine instead."
            )
        return rebound

    @property
    def _controls(self) -> int:
        return min(self.source.shape)

    @cached_property
    def _order(self) -> list[int]:
        """The wires in the order in which they are drawn."""
        n, m = self.source.shape
        return [*range(n, n + m), *range(n)] if m <= n else list(range(n + m))

    @cached_property
    def _draws(self) -> list[tuple[Floats, Floats]]:
        """For each draw and each state of its controls, the angle and the state's probability."""
        n, m = self.source.shape
        machine = self.source if m <= n else self.source.transposed()
        prior = machine.hidden_distribution()
        draws = []
        for bit in range(self._controls):
            off, on = prior.reshape(-1, 2, 2**bit).sum(axis=0)
            draws.append((2 * np.arctan2(np.sqrt(on), np.sqrt(off)), off + on))
        states = np.arange(len(prior))[:, None] >> np.arange(self._controls) & 1
        fields = machine.visible_bias + states @ machine.weights.T
        return draws + [(2 * np.arcsin(np.sqrt(on)), prior) for on in sigmoid(fields).T]

    @cached_property
    def _terms(self) -> tuple[walsh.Terms, ...]:
        if self.kept is not None:
            return self.kept
        if self._controls > MAX_CONTROLS:
            raise self._too_long(f"some 2^{self._controls} × {max(self.source.shape) + 1}")
        if self.tolerance and (fewer := self._fewest_terms()):
            return tuple(walsh.tour(terms) for terms in fewer)
        sizes = [2 ** min(draw, self._controls) for draw in range(self.shape[1])]
        if (cnots := sum(sizes) - len(sizes)) > MAX_CNOTS:
            raise self._too_long(f"{cnots:,}")
        return tuple(walsh.tour(tuple(range(size))) for size in sizes)

    def _fewest_terms(self) -> tuple[walsh.Terms, ...] | None:
        """Drop the terms that help least, for as long as the bound stays within the tolerance."""
        ranked = [walsh.rank(table - np.pi / 2, weights) for table, weights in self._draws]
        # A term is kept if it, or one ranked after it, gains enough.
        worth = [np.maximum.accumulate(gains[::-1])[::-1] for _, gains in ranked]

        def keep(least: float) -> tuple[walsh.Terms, ...]:
            counts = [np.count_nonzero(gains >= least) for gains in worth]
            return tuple(tuple(terms[:k]) for (terms, _), k in zip(ranked, counts, strict=True))

        levels = np.unique(np.concatenate(worth))[::-1].tolist()
        allowed = self.tolerance * (1 - 1e-6)  # Room for rounding when the terms are reordered.
        level = bisect_left(levels, True, key=lambda least: self._bound(keep(least)) <= allowed)
        return keep(levels[level]) if level < len(levels) else None

    def _bound(self, kept: tuple[walsh.Terms, ...]) -> float:
        """1 − Σ_h min(P(h), Q(h)) · (1 − √(1 − overlap(h)²)), where Q is what `kept` prepares.

        Given h, the larger side's distance is at most √(1 − overlap²) (Fuchs and van de Graaf).
        """
        prior = self._draws[-1][1]
        prepared, overlap = np.ones(1), np.ones(len(prior))
        for draw, ((table, weights), terms) in enumerate(zip(self._draws, kept, strict=True)):
            coefficients = walsh.fit(table - np.pi / 2, weights, terms)
            half = (walsh.evaluate(coefficients, terms, len(table)) + np.pi / 2) / 2
            off, on = abs(np.cos(half)), abs(np.sin(half))
            if draw < self._controls:
                prepared = np.concatenate([prepared * off**2, prepared * on**2])
            else:
                overlap *= off * np.cos(table / 2) + on * np.sin(table / 2)
        agreement = 1 - np.sqrt(np.maximum(0, 1 - overlap**2))
        exact = all(len(terms) == len(t) for terms, (t, _) in zip(kept, self._draws, strict=True))
        return 0.0 if exact else max(0.0, float(1 - np.minimum(prior, prepared) @ agreement))

    def _template(self, gates: list[Gate]) -> Template:
        return Template(tuple(gates), inputs=(), measured=tuple(range(self.shape[1])))

    @property
    def _title(self) -> str:
        return "A {}×{} Boltzmann machine".format(*self.source.shape)

    def _too_long(self, cnots: str) -> QRBMError:
        way_out = (
            f"Keep its smaller side to {MAX_CONTROLS} units and give a tolerance"
            if self._controls > MAX_CONTROLS
            else "Raise the tolerance, shrink its smaller side"
        )
        return QRBMError(
            f"{self._title} would take {cnots} CNOTs, and the limit is {MAX_CNOTS:,}. "
            f"{way_out}, or sample it classically with gibbs()."
        )
