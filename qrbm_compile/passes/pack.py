"""Place many copies of a comb or a chain together, so that they fill the chip.

A chain fits on any path. A comb fits on any caterpillar, which is a path with single qubits
attached to it. Placing each copy in the best place that is left cuts the chip into useless scraps.
So one beam search grows all the copies, a qubit at a time, and weighs each partial packing by

- the couplers that it cuts off from the free qubits, which keeps the free area in one piece,
- the free qubits that it strands in pieces too small for a copy, and
- its calibrated error.
"""

from collections.abc import Iterator
from itertools import islice, pairwise
from math import ceil
from typing import NamedTuple

import numpy as np
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components

from qrbm_compile.ir.arrays import Floats, Indices, Mask
from qrbm_compile.passes.chip import Chip
from qrbm_compile.passes.route import construct, route
from qrbm_compile.passes.route.comb import route_of_walk
from qrbm_compile.passes.route.moves import Route, touch
from qrbm_compile.passes.route.pattern import Pattern, Star

BEAM = 400  # The search keeps this many partial packings, or fewer above `USUAL_QUBITS`.
USUAL_QUBITS = 160

# The search's penalties, where 1 is the penalty for cutting off a coupler.
STRANDED_QUBIT = 0.5
LOST_COPY = 2.0  # For each copy fewer that the free pieces could hold, going by their sizes.
GATE_WEIGHTS = 0.02, 0.2, 2.0  # For a gate of median error. One search runs with each.


def pack(pattern: Pattern, chip: Chip, most: int) -> list[Route]:
    """Up to `most` routes on disjoint qubits, the one that errs least first.

    There are never fewer than `one_by_one` finds, and if as many, they err no more in total.
    """

    def error(found: Route) -> float:
        return found.error(chip, pattern.measured)

    packings = [list(islice(one_by_one(pattern, chip), most))]
    if most > 1 and _is_comb_or_chain(pattern) and not chip.healthy.complete:
        packings += [_search(pattern, chip.healthy, most, weight) for weight in GATE_WEIGHTS]
    best = min(packings, key=lambda routes: (-len(routes), sum(map(error, routes))))
    if best is not packings[0]:
        best = _polished(best, pattern, chip.healthy)
    return sorted(best, key=error)


def one_by_one(pattern: Pattern, chip: Chip) -> Iterator[Route]:
    """The best route, and then the best on the qubits that are left, while one needs no swaps."""
    found, rest = route(pattern, chip), chip.healthy
    while True:
        yield found
        rest = rest.without(found.placement)
        if (another := construct(pattern, rest)) is None or another.swaps:
            return
        found = another


def _is_comb_or_chain(pattern: Pattern) -> bool:
    is_chain = pattern.meetings == list(pairwise(range(pattern.wires)))
    is_comb = isinstance(pattern.structure, Star)
    return (is_comb or is_chain) and pattern.measured == (pattern.wires - 1,) and pattern.wires > 1


class _Beam(NamedTuple):
    """Partial packings with equally many qubits, one in each row."""

    taken: Indices  # The qubits of all its copies, in the order that they were added.
    heads: Indices  # After each of those, the qubit from which the copy grows on.
    free: Mask
    error: Floats
    penalty: Floats  # What the search minimises. It includes the error.
    fingerprint: Indices  # Equal for equal sets of taken qubits.

    def rows(self, chosen: Indices) -> "_Beam":
        return _Beam(*(field[chosen] for field in self))  # type: ignore[arg-type]


def _search(pattern: Pattern, chip: Chip, most: int, gate_weight: float) -> list[Route]:
    """The packing with the most copies that one beam search finds."""
    if pattern.wires > len(chip.pieces[0]):
        return []
    grower = _Grower(pattern, chip, gate_weight)
    nothing, everywhere = np.empty((1, 0), int), np.isin(range(chip.size), list(chip.free))
    beam = _Beam(nothing, nothing, everywhere[None], np.zeros(1), np.zeros(1), np.zeros(1, int))
    for _ in range(most):
        grown = grower.add_copy(beam)
        if not len(grown.taken):
            break
        beam = grown
    best = beam.error.argmin()
    taken, heads = (
        row[best].reshape(-1, pattern.wires).tolist() for row in (beam.taken, beam.heads)
    )
    return [_route(pattern, *copy) for copy in zip(taken, heads, strict=True)]


class _Grower:
    """Adds copies to partial packings. A copy grows by a free neighbour of its head."""

    def __init__(self, pattern: Pattern, chip: Chip, gate_weight: float) -> None:
        self._pattern, self._chip = pattern, chip
        self._width = min(BEAM, BEAM * USUAL_QUBITS // chip.size)
        pairs = [(a, b) for a, near in enumerate(chip.neighbours) for b in near if a < b]
        self._couplers = tuple(np.array(pairs).T)
        self._error_weight = gate_weight / (float(np.median(chip.error[self._couplers])) or 1)
        self._taken_hash, self._head_hash = np.random.default_rng(0).integers(
            2**62, size=(2, chip.size)
        )

    def add_copy(self, beam: _Beam) -> _Beam:
        beam = self._without_scraps(beam)
        # Each packing tries every free qubit as the next start, so only the best eighth go on.
        beam = beam.rows(beam.penalty.argsort(kind="stable")[: ceil(self._width / 8)])
        parent, start = np.nonzero(beam.free)
        beam = self._extend(beam, parent, start, start, np.zeros(len(start)), last=False)
        for number in range(1, self._pattern.wires):
            beam = self._add_neighbour(beam, number)
        return beam

    def _add_neighbour(self, beam: _Beam, number: int) -> _Beam:
        chip, costs = self._chip, self._chip.target.native_gate.costs
        near = chip.neighbour_table[beam.heads[:, -1]]
        parent, branch = np.nonzero(np.take_along_axis(beam.free, near, axis=1))
        head, qubit = beam.heads[parent, -1], near[parent, branch]
        last = number == self._pattern.wires - 1

        # Each option gives the next head, and the gates on the coupler to the new qubit.
        if number == 1 or not isinstance(self._pattern.structure, Star):
            options = [(qubit, costs.touch)]
        elif last:
            options = [(head, costs.touch)]
        else:
            options = [(head, 2 * costs.touch), (qubit, costs.touch + costs.cnot_swap)]
        heads = np.concatenate([ahead for ahead, _ in options])
        error = np.concatenate([gates * chip.error[head, qubit] for _, gates in options])
        if last:
            error = error + chip.readout[heads]
        parent, qubit = np.tile(parent, len(options)), np.tile(qubit, len(options))
        return self._extend(beam, parent, qubit, heads, error, last=last)

    def _extend(
        self,
        beam: _Beam,
        parent: Indices,
        qubit: Indices,
        head: Indices,
        error: Floats,
        *,
        last: bool,
    ) -> _Beam:
        """Keep the best distinct candidates. Each adds a qubit to a row `parent` of the beam."""
        near = self._chip.neighbour_table[qubit]
        cut = (beam.free[parent[:, None], near] & (near != qubit[:, None])).sum(axis=1)
        penalty = beam.penalty[parent] + cut + self._error_weight * error
        fingerprint = beam.fingerprint[parent] ^ self._taken_hash[qubit]
        state = fingerprint if last else fingerprint ^ self._head_hash[head]
        ranked = penalty.argsort(kind="stable")
        kept = ranked[np.sort(np.unique(state[ranked], return_index=True)[1])[: self._width]]

        parent, free = parent[kept], beam.free[parent[kept]]
        free[np.arange(len(kept)), qubit[kept]] = False
        taken = np.column_stack([beam.taken[parent], qubit[kept]])
        heads = np.column_stack([beam.heads[parent], head[kept]])
        error = beam.error[parent] + error[kept]
        return _Beam(taken, heads, free, error, penalty[kept], fingerprint[kept])

    def _without_scraps(self, beam: _Beam) -> _Beam:
        """Give up, at a penalty, the free qubits whose piece is too small for a copy."""
        (a, b), size, wires = self._couplers, self._chip.size, self._pattern.wires
        row, coupler = np.nonzero(beam.free[:, a] & beam.free[:, b])
        ends = row * size + a[coupler], row * size + b[coupler]
        graph = coo_array((np.ones(len(row)), ends), shape=(beam.free.size,) * 2)
        _, piece = connected_components(graph, directed=False)
        piece_size = np.bincount(piece)[piece].reshape(beam.free.shape)
        usable = piece_size >= wires
        stranded = (beam.free & ~usable).sum(axis=1)
        room = (piece_size // wires / piece_size).sum(axis=1).round()
        penalty = beam.penalty + STRANDED_QUBIT * stranded - LOST_COPY * room
        return beam._replace(free=usable, penalty=penalty)


def _route(pattern: Pattern, qubits: list[int], heads: list[int]) -> Route:
    if not isinstance(pattern.structure, Star):
        return Route(qubits, [touch(*pair) for pair in pairwise(qubits)])
    first, hub, *others = qubits
    moves_on = [leaf == head for leaf, head in zip(others, heads[2:], strict=True)]
    return route_of_walk((hub, [(first, False), *zip(others, moves_on, strict=True)]))


def _polished(routes: list[Route], pattern: Pattern, chip: Chip) -> list[Route]:
    """Route each copy again on its own qubits and the spare ones, and keep the better route."""
    routes = list(routes)
    for index, old in enumerate(routes):
        others = (qubit for other in routes if other is not old for qubit in other.placement)
        new = construct(pattern, chip.without(others))
        if new and not new.swaps:
            routes[index] = min(old, new, key=lambda found: found.error(chip, pattern.measured))
    return routes
