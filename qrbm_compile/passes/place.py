"""Choose the qubits for a row of wires: a path that snakes along a ladder wherever it can.

0   3 ─ 4   7         A square of the path, such as 0 1 2 3, lets two wires cross two others
│   │   │   │         in 6 CNOTs. Without the chord from 0 to 3 they need 8. A beam search
1 ─ 2   5 ─ 6 ─ 8     finds the path with the fewest gates, and then with the least error.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from random import Random

import numpy as np
from numpy.typing import NDArray

from qrbm_compile.ir.arrays import Floats
from qrbm_compile.passes.chip import Chip

Paths = NDArray[np.int_]  # Each row is a candidate with a qubit for each place. The best is first.

BEAM = 640  # This is wide enough for every straight ladder on a chip like Willow.
_REHOOKS = 10  # A path counts as stuck after this many tries for each of its qubits.


@dataclass(frozen=True)
class Usage:
    """How heavily a circuit uses each place k of the row."""

    gates: Floats  # Native gates between places k − 1 and k, if every square has its chord.
    crossings: Floats  # How often places k − 3 and k − 2 cross places k − 1 and k.
    measured: Floats  # 1 where a unit is measured, and otherwise 0.

    @classmethod
    def none(cls, length: int) -> "Usage":
        return cls(*np.zeros((3, length)))


def place(chip: Chip, usage: Usage) -> Paths:
    """Connected qubits for every place. Neighbours are coupled, unless no path is long enough."""
    paths = find_paths(chip, usage)
    if paths.shape[1] == len(usage.gates):
        return paths
    row = paths[0].tolist()
    while len(row) < len(usage.gates):
        row.insert(*next(_spurs(chip, row)))
    return np.array([row])


def find_paths(chip: Chip, usage: Usage) -> Paths:
    """The cheapest paths found, or the longest if none has a qubit for every place."""
    length = len(usage.gates)
    paths = _search(chip, usage, np.array(chip.starts(length)))
    if paths.shape[1] == length:
        return paths
    return np.array([_lengthen(chip, paths[0].tolist(), length)])


def _search(chip: Chip, usage: Usage, starts: NDArray[np.int_]) -> Paths:
    touch, cnot_swap = chip.target.native_gate.costs[:2]
    table, length = chip.neighbour_table, len(usage.gates)
    width = table.shape[1]

    def penalty(one: Paths, other: Paths) -> Floats:
        return chip.penalty.take(one * chip.size + other).astype(float)

    paths, cost = starts[:, None].repeat(length, axis=1), usage.measured[0] * chip.readout[starts]
    free = np.arange(chip.size) != starts[:, None]
    for k in range(1, length):
        options = table.take(paths[:, k - 1], axis=0)
        open_ = np.flatnonzero(free.take(options + chip.size * np.arange(len(paths))[:, None]))
        if not len(open_):
            return paths[cost.argsort(), :k]
        parent, qubit = open_ // width, options.take(open_)
        c = paths[:, k - 1].take(parent)
        link = penalty(c, qubit)
        cost = cost.take(parent) + usage.gates[k] * link
        if usage.measured[k]:
            cost += chip.readout.take(qubit)
        if usage.crossings[k]:
            a, b = paths[:, k - 3].take(parent), paths[:, k - 2].take(parent)
            chord = penalty(a, qubit)
            corner = cnot_swap * penalty(b, c) + (cnot_swap - touch) * (penalty(a, b) + link)
            cost += usage.crossings[k] * np.where(chord, cnot_swap * chord, corner)
        if len(cost) > BEAM:
            best = cost.argpartition(BEAM)[:BEAM]
            parent, qubit, cost = parent.take(best), qubit.take(best), cost.take(best)
        paths, free = paths.take(parent, axis=0), free.take(parent, axis=0)
        paths[:, k] = qubit
        free[np.arange(len(paths)), qubit] = False
    return np.asarray(paths[cost.argsort()])


def _lengthen(chip: Chip, path: list[int], length: int) -> list[int]:
    """Grow a stuck path by detours, and re-hook its ends to get them out of corners (Pósa)."""
    choices = Random(0)
    while len(path) < length:
        if detour := next(_detours(chip, path), None):
            index, pair = detour
            path[index:index] = pair
            continue
        taken = set(path)
        for _ in range(_REHOOKS * len(path)):
            near = chip.neighbours[path[-1]]
            if free := [qubit for qubit in near if qubit not in taken]:
                path.append(free[0])
                break
            hook = choices.choice([*near, None])
            cut = 0 if hook is None else path.index(hook) + 1
            path[cut:] = path[cut:][::-1]
        else:
            break
    return path[:length]


def _detours(chip: Chip, path: list[int]) -> Iterator[tuple[int, list[int]]]:
    """Pairs of free qubits that could go between two neighbours of the path."""
    for index, qubit in _spurs(chip, path):
        for other in chip.neighbours[qubit] if 0 < index < len(path) else ():
            if other not in path and path[index] in chip.neighbours[other]:
                yield index, [qubit, other]


def _spurs(chip: Chip, row: list[int]) -> Iterator[tuple[int, int]]:
    """The free qubits beside the row, each with the index at which it would be inserted.

    Those near the ends come first, since the fewest gates act there.
    """
    taken = set(row)
    for index in sorted(range(len(row)), key=lambda index: min(index, len(row) - 1 - index)):
        for qubit in chip.neighbours[row[index]]:
            if qubit not in taken:
                yield index + (index > 0), qubit
