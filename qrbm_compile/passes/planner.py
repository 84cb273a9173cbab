"""Choose each layer's constructions, and which units and inputs each circuit gets.

Where the joint distribution matters, a circuit takes as many units as fit. Where only each unit's
own probability does, the planner weighs how many units share a set of visibles, and how many such
sets stand side by side. Both save shots, and both cost fidelity: shared visibles carry faults from
unit to unit, and each further copy gets worse qubits. It takes the least predicted error at equal
total shots. Visibles are split only where one unit does not fit.
"""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from itertools import islice
from math import ceil
from typing import Any

import numpy as np

from qrbm_compile.ir import BoltzmannMachine, Layer
from qrbm_compile.ir.arrays import Indices
from qrbm_compile.passes import cost_model
from qrbm_compile.passes.chip import Chip
from qrbm_compile.passes.cost_model import Forecast
from qrbm_compile.passes.decompose import DECOMPOSITIONS, Construction, Kind
from qrbm_compile.passes.decompose.construction import even_share
from qrbm_compile.passes.stages import Copy, Stages, copies
from qrbm_compile.passes.tile import QubitLimits, Share, TileGrid, grid, shares
from qrbm_compile.passes.tolerance import Tolerance, best_draws

Tiling = list[tuple[Stages, TileGrid]]

SHARES = 2, 3, 4  # Units on one set of visibles. With more, errors only grow.
MAX_COPIES = 32  # In one circuit.


@dataclass(frozen=True, eq=False)
class UnitsAlike:
    """Units of one fan-in, with some equal slices of their inputs. Any copy can compute any."""

    source: Layer
    units: Indices
    slices: Share
    parts: tuple[int | None, ...]
    constructions: list[Construction]  # The first gives each unit visibles of its own.

    def sets(self, construction: Construction) -> Indices:
        """The units, with a row for those that share one copy."""
        return self.units.reshape(-1, construction.shape[1])

    def grid(self, blocks: Indices) -> TileGrid:
        """The tiles for sets of units, given as (circuits, copies, units of a copy)."""
        slices = replace(self.slices, length=self.slices.length or 1)
        return grid(blocks, _inputs(self.source, blocks[..., 0]), slices, self.parts)


def units_alike(source: Layer, units: Indices, room: QubitLimits) -> Iterator[UnitsAlike]:
    kind, fan_in = DECOMPOSITIONS[source.kind], source.fan_in[units]
    for width in np.unique(fan_in).tolist():
        own = units[fan_in == width]
        most_inputs, _ = kind.tile_shape(source, width, 1, room)
        sharing = [k for k in SHARES if source.mask is None and len(own) % k == 0]
        for slices in shares(width, most_inputs):
            constructions = kind.separate(source, slices.length, sharing)
            yield UnitsAlike(source, own, slices, _parts(kind, width, most_inputs), constructions)


class Planner:
    """Lays out layers on one chip. Each construction is compiled once, however often it is used."""

    def __init__(self, chip: Chip, max_qubits: int | None, *, joint: bool, twirl: bool) -> None:
        self._chip, self._room = chip, QubitLimits(chip, max_qubits)
        self._joint, self._twirl = joint, twirl
        self._made: dict[Construction, tuple[list[Copy], Iterator[Copy]]] = {}

    def tiling(self, source: Any, units: Indices, tolerance: Tolerance = 0.0) -> Tiling:
        """The templates and tiles for these units of a layer."""
        if not len(units):
            return []
        if not self._joint:
            return self._separate(source, units)
        if source.mask is None:
            return self._dense(source, units, tolerance)
        return self._masked(source, units)

    def _dense(
        self, source: Layer | BoltzmannMachine, units: Indices, tolerance: Tolerance
    ) -> Tiling:
        kind = DECOMPOSITIONS[source.kind]
        inputs = np.arange(kind.shape(source)[0])
        most_inputs, most_units = kind.tile_shape(source, len(inputs), len(units), self._room)
        parts = _parts(kind, len(inputs), most_inputs)
        return [
            (
                self._tile(source, rows.length, columns.length, tolerance),
                grid(columns.of(units)[:, None], inputs, rows, parts),
            )
            for rows in shares(len(inputs), most_inputs)
            for columns in shares(len(units), most_units)
        ]

    def _tile(self, source: Any, n: int, m: int, tolerance: Tolerance) -> Stages:
        if tolerance == "auto":
            return self._stages(best_draws(source, self._chip))
        kind, target = DECOMPOSITIONS[source.kind], self._chip.target
        usual = self._stages(kind.dense(source, n, m, tolerance))
        is_tree = len(target.couplers) < len(target.qubits)
        if not (is_tree and usual.copies[0].route.swaps):
            return usual
        candidates = usual, *map(self._stages, kind.for_trees(n, m))
        return min(candidates, key=lambda stages: stages.native.entanglers)

    def _masked(self, source: Any, units: Indices) -> Tiling:
        """The fewest gates, among circuits that hold all the units if any does."""
        kind, inputs = DECOMPOSITIONS[source.kind], _or_unread(source.inputs_of(units))
        whole = grid(units[None, None], inputs, Share(range(1), 0, len(inputs)), (None,))
        tilings = [
            [(self._stages(construction), whole)]
            for construction in kind.masked(source.mask[np.ix_(inputs, units)])
            if construction.qubits <= self._room.connected
        ] or [self._separate(source, units)]
        # A dense circuit has a gate for every weight, so only then can it have fewer.
        if not kind.independent and source.shape[0] * len(units) < min(map(_gates, tilings)):
            tilings.append(self._dense(source, units, 0.0))
        return min(tilings, key=_gates)

    def _separate(self, source: Any, units: Indices) -> Tiling:
        tiling = Tiling()
        for alike in units_alike(source, units, self._room):
            best = self._best(DECOMPOSITIONS[source.kind], alike.constructions, len(alike.units))
            sets = alike.sets(best.construction)
            for columns in shares(len(sets), len(best.copies)):
                tiles = alike.grid(sets[columns.of(np.arange(len(sets)))])
                tiling.append((self._stages(best.construction, columns.length), tiles))
        return tiling

    def _best(self, kind: Kind, constructions: list[Construction], units: int) -> Stages:
        """The construction and number of copies with the least error for this many units."""
        least, best, fewest = np.inf, self._stages(constructions[0]), units + 1
        if self._joint and not kind.independent:  # Copies side by side would look independent.
            return best
        alone = best.faults
        for construction in constructions:
            share = construction.shape[1]
            sets = units // share
            most = min(sets, MAX_COPIES, self._room.limit // construction.qubits)
            if share > 1:  # Routing is slow, so first see whether it could win at all.
                if construction.qubits > self._room.connected or ceil(sets / most) >= fewest:
                    continue
                least_faults = alone.reaching * share**0.5
                at_best = Forecast(construction.response, least_faults, alone.misread)
                if _error(at_best, units, ceil(sets / most)) >= least:
                    continue
            fit = len(self._stages(construction, most).copies)
            for count in sorted({even_share(sets, count) for count in range(1, fit + 1)}):
                stages, circuits = self._stages(construction, count), ceil(sets / count)
                if (error := _error(stages.forecast, units, circuits)) < least:
                    least, best, fewest = error, stages, circuits
        return best

    def _stages(self, construction: Construction, count: int = 1) -> Stages:
        """With up to `count` copies, as far as they fit."""
        if construction not in self._made:
            self._made[construction] = [], copies(construction, self._chip, twirl=self._twirl)
        made, more = self._made[construction]
        made += islice(more, max(0, count - len(made)))
        return Stages(construction, tuple(made[:count]))


def _error(forecast: Forecast, units: int, circuits: int) -> float:
    shots = cost_model.PLANNED_SHOTS * units / circuits
    return forecast.restored_error(shots, cost_model.PLANNED_ROWS)


def _parts(kind: Kind, inputs: int, most: int) -> tuple[int | None, ...]:
    return tuple(range(kind.parts)) if inputs > most else (None,)


def _inputs(source: Layer, units: Indices) -> Indices:
    """The inputs of each of these units of equal fan-in, or one row if they all have the same."""
    if source.mask is None:
        return np.arange(source.shape[0])
    return _or_unread(np.nonzero(source.mask.T[units])[-1].reshape(*units.shape, -1))


def _or_unread(inputs: Indices) -> Indices:
    """A layer has at least one input, so units with none are cut out with one that they ignore."""
    return inputs if inputs.size else np.zeros((*inputs.shape[:-1], 1), dtype=int)


def _gates(tiling: Tiling) -> int:
    return sum(len(tiles) * stages.native.entanglers for stages, tiles in tiling)
