"""The route for one wire, the hub, that meets n leaves twice each, in about 7n/3 CZ on a grid.

The hub walks along a path. At each stop it meets the leaves on either side (2 CZ each). It moves on
by a CNOT and a CNOT-SWAP with the leaf ahead (3 CZ). The numbers give the order of the leaves:

    1   4   7
    │   │   │
    h ─ 3 ─ 6 ─ 9        A beam search chooses each next leaf among the free neighbours of the hub,
    │   │   │            for the least error.
    2   5   8
"""

from typing import NamedTuple

import numpy as np

from qrbm_compile.ir.arrays import Floats, Indices, Mask
from qrbm_compile.passes.chip import Chip
from qrbm_compile.passes.place import Usage, find_paths
from qrbm_compile.passes.route.moves import Move, Route, cnot_swap, touch
from qrbm_compile.passes.route.pattern import Pattern, Star

BEAM = 96  # The search keeps this many walks whose hub just moved, and as many others.

# The qubit on which the hub starts, then each leaf's qubit and whether the hub moves onto it.
Walk = tuple[int, list[tuple[int, bool]]]


def comb(pattern: Pattern, chip: Chip) -> Route | None:
    if not isinstance(pattern.structure, Star):
        return None
    leaves = pattern.structure.leaves
    walk = _search(chip, leaves) or _along_longest_path(chip, leaves)
    return None if walk is None else route_of_walk(walk)


def route_of_walk(walk: Walk) -> Route:
    start, steps = walk
    hub, moves = start, list[Move]()
    for number, (leaf, moves_on) in enumerate(steps):
        if 0 < number < len(steps) - 1:
            moves.append(touch(hub, leaf))
        moves.append((cnot_swap if moves_on else touch)(hub, leaf))
        hub = leaf if moves_on else hub
    return Route([*(leaf for leaf, _ in steps), start], moves)


class _Beam(NamedTuple):
    """Walks that have met equally many leaves, one in each row."""

    hub: Indices
    free: Mask  # For each qubit, whether the walk has left it unused.
    error: Floats
    branch: Indices  # The last leaf's rank among the hub's neighbours, or -1 if the hub moved.


class _Origins(NamedTuple):
    """How each walk of a beam came from one of the beam before."""

    parent: Indices
    leaf: Indices
    moved: Mask


def _search(chip: Chip, leaves: int) -> Walk | None:
    starts = np.array(chip.starts(leaves + 1))
    free = np.arange(chip.size) != starts[:, None]
    beam, history = _Beam(starts, free, np.zeros(len(starts)), np.full(len(starts), -1)), []
    for number in range(leaves):
        beam, origins = _meet_next_leaf(beam, chip, first=number == 0, last=number == leaves - 1)
        if not len(beam.hub):
            return None
        history.append(origins)

    best, steps = int(beam.error.argmin()), []
    for origins in reversed(history):
        steps.append((int(origins.leaf[best]), bool(origins.moved[best])))
        best = int(origins.parent[best])
    return int(starts[best]), steps[::-1]


def _meet_next_leaf(beam: _Beam, chip: Chip, *, first: bool, last: bool) -> tuple[_Beam, _Origins]:
    """Try every free neighbour of every hub, staying and moving on, and keep the best of each."""
    costs, near = chip.target.native_gate.costs, chip.neighbour_table[beam.hub]
    is_free = beam.free[np.arange(len(near))[:, None], near]
    parent, branch = np.nonzero(is_free)
    hub, leaf = beam.hub[parent], near[parent, branch]
    gate, every = chip.error[hub, leaf].astype(float), np.arange(len(leaf))
    moving = beam.error[parent] + (costs.touch + costs.cnot_swap) * gate
    if first or last:  # These two leaves are met once, so the hub gains nothing by moving.
        staying = beam.error[parent] + costs.touch * gate + (chip.readout[hub] if last else 0)
        stays, moves = _least(staying, every), every[:0]
    else:
        # Leaves beside one stop are taken best first, and one neighbour is left to move on to.
        allowed = (branch > beam.branch[parent]) & (is_free.sum(axis=1) > 1)[parent]
        staying = beam.error[parent] + 2 * costs.touch * gate
        stays, moves = _least(staying, every[allowed]), _least(moving, every)

    kept = np.concatenate([stays, moves])
    origins = _Origins(parent[kept], leaf[kept], moved=np.arange(len(kept)) >= len(stays))
    free = beam.free[origins.parent]
    free[np.arange(len(kept)), origins.leaf] = False
    error = np.concatenate([staying[stays], moving[moves]])
    branch = np.where(origins.moved | first, -1, branch[kept])
    return _Beam(np.where(origins.moved, origins.leaf, hub[kept]), free, error, branch), origins


def _least(errors: Floats, among: Indices) -> Indices:
    return among if len(among) <= BEAM else among[errors[among].argpartition(BEAM)[:BEAM]]


def _along_longest_path(chip: Chip, leaves: int) -> Walk | None:
    """A walk for a nearly full chip, on which the beam search always runs into a corner."""
    path = find_paths(chip, Usage.none(leaves + 1))[0].tolist()
    taken, steps = set(path), list[tuple[int, bool]]()
    for here, ahead in zip(path, [*path[1:], None], strict=True):
        beside = [qubit for qubit in chip.neighbours[here] if qubit not in taken]
        taken.update(beside)
        steps += [(qubit, False) for qubit in beside]
        steps += [(ahead, True)] if ahead is not None else []
    if len(steps) < leaves:
        return None
    return path[0], [*steps[: leaves - 1], (steps[leaves - 1][0], False)]
