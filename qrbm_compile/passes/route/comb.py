"""The route for one wire that meets many others twice each, in about 7n/3 CZ on a grid.

The hub walks along a path. At each stop it touches the leaves on either side twice (2 CZ each),
and it moves on by a touch and a pass with the leaf ahead (3 CZ). The numbers give their order:

    1   4   7
    │   │   │
    h ─ 3 ─ 6 ─ 9        A beam search chooses each next leaf among the free neighbours of the hub,
    │   │   │            for the least error.
    2   5   8
"""

import numpy as np

from qrbm_compile.passes.chip import Chip
from qrbm_compile.passes.place import Usage, find_paths
from qrbm_compile.passes.route.moves import Move, Route, passing, touch
from qrbm_compile.passes.route.pattern import Pattern, Star

BEAM = 96  # Walks kept of those that just moved, and as many of those that stayed.

Walk = tuple[int, list[tuple[int, bool]]]  # The hub's start; each leaf, and whether it moves there.


def comb(pattern: Pattern, chip: Chip) -> Route | None:
    if not isinstance(pattern.structure, Star):
        return None
    leaves = pattern.structure.leaves
    walk = _search(chip, leaves) or _along_longest_path(chip, leaves)
    if walk is None:
        return None
    start, steps = walk
    hub, moves = start, list[Move]()
    for number, (leaf, moves_on) in enumerate(steps):
        if 0 < number < leaves - 1:
            moves.append(touch(hub, leaf))
        moves.append((passing if moves_on else touch)(hub, leaf))
        hub = leaf if moves_on else hub
    return Route([*(leaf for leaf, _ in steps), start], moves)


def _search(chip: Chip, leaves: int) -> Walk | None:
    near, costs = chip.neighbour_table, chip.target.native_gate.costs
    errors = chip.error[np.arange(chip.size)[:, None], near].astype(float)
    hub = starts = np.array(chip.starts(leaves + 1))
    free = np.arange(chip.size) != hub[:, None]
    error, rank = np.zeros(len(hub)), np.full(len(hub), -1)
    history = []
    for number in range(leaves):
        open_ = free[np.arange(len(hub))[:, None], near[hub]]
        parent, branch = np.nonzero(open_)
        leaf, gate = near[hub[parent], branch], errors[hub[parent], branch]
        if number in (0, leaves - 1):
            total = error[parent] + costs.touch * gate
            if number == leaves - 1:
                total += chip.readout[hub[parent]]
            kept = stays = _least(total, np.arange(len(total)))
            error, rank = total[kept], np.full(len(kept), -1)
        else:
            # Leaves beside one stop are taken best first, and one neighbour is left to move on to.
            allowed = (branch > rank[parent]) & (open_.sum(axis=1) > 1)[parent]
            staying = error[parent] + 2 * costs.touch * gate
            moving = error[parent] + (costs.touch + costs.passing) * gate
            stays = _least(staying, np.flatnonzero(allowed))
            moves = _least(moving, np.arange(len(moving)))
            kept = np.concatenate([stays, moves])
            error = np.concatenate([staying[stays], moving[moves]])
            rank = np.concatenate([branch[stays], np.full(len(moves), -1)])
        if not len(kept):
            return None
        parent, leaf, moved = parent[kept], leaf[kept], np.arange(len(kept)) >= len(stays)
        hub, free = np.where(moved, leaf, hub[parent]), free[parent]
        free[np.arange(len(kept)), leaf] = False
        history.append((parent, leaf, moved))

    best, steps = int(error.argmin()), []
    for parent, leaf, moved in reversed(history):
        steps.append((int(leaf[best]), bool(moved[best])))
        best = int(parent[best])
    return int(starts[best]), steps[::-1]


def _least(totals: np.ndarray, among: np.ndarray) -> np.ndarray:
    return among if len(among) <= BEAM else among[totals[among].argpartition(BEAM)[:BEAM]]


def _along_longest_path(chip: Chip, leaves: int) -> Walk | None:
    """For a nearly full chip, where every walk of the search runs into a corner."""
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
