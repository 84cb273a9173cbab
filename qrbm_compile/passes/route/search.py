"""A route for any pattern, by beam search over its meetings in order.

Each meeting is a touch or a pass, after the swaps that bring its wires together. States are ranked
by their penalty so far, and by how far apart they leave the wires of the next meetings.

The first sweep places a wire only when it is needed, on the nearest free qubits, so the circuit
grows across the chip. On a nearly full tree that fills dead ends in a bad order, so a second try
lays the wires out in depth-first order. As in SABRE routing, each try then sweeps backwards and
forwards again, from where the last sweep left the wires.
"""

from collections.abc import Iterator, Sequence
from itertools import chain, islice
from typing import NamedTuple

import networkx as nx
import numpy as np
from scipy.sparse import csr_array
from scipy.sparse.csgraph import shortest_path

from qrbm_compile.ir.arrays import Indices
from qrbm_compile.passes.chip import Chip
from qrbm_compile.passes.route.moves import Move, Route, swap, tidy
from qrbm_compile.passes.route.pattern import Pattern

EFFORT = 40_000  # States kept in one sweep, over all the meetings.
BEAM, DRAFT_BEAM = 200, 16  # And at most this many after any one.
MAX_REFINED = 1000  # Meetings. A longer pattern gets one sweep, like a draft.
REGION = 256  # Qubits. Time and memory grow with its square.
LOOKAHEAD = 1.5 * 0.75 ** np.arange(12)  # Gates for each qubit between the wires of later meetings.

Meetings = Sequence[tuple[int, ...]]


def search(pattern: Pattern, chip: Chip, *, draft: bool = False) -> Route:
    meetings, graph = pattern.meetings, nx.Graph(dict(enumerate(chip.neighbours)))
    by_first_use = list(dict.fromkeys(chain(*meetings, range(pattern.wires))))
    width = min(DRAFT_BEAM if draft else BEAM, max(4, EFFORT // max(1, len(meetings))))
    region = _region(chip, graph, pattern.wires)
    searcher = _Searcher(chip, region, width, len(pattern.measured) / pattern.wires)

    one_placed = np.full((len(region), pattern.wires), len(region))
    one_placed[:, by_first_use[0]] = range(len(region))
    sweeps = searcher.back_and_forth(meetings, one_placed)
    first = next(sweeps)
    if draft or len(meetings) > MAX_REFINED:
        return first
    used = graph.subgraph(first.placement)
    orders = [list(nx.dfs_postorder_nodes(used, root)) for root in first.placement]
    depth_first = region.searchsorted(orders)[:, np.argsort(by_first_use)]
    again = searcher.back_and_forth(meetings, depth_first)
    return min(first, *sweeps, *again, key=lambda found: found.penalty(chip, pattern.measured))


def _region(chip: Chip, graph: nx.Graph, wires: int) -> Indices:
    """The qubits to search: all that will do or, on a huge chip, those around a good one."""
    qubits, most = chip.starts(wires), max(REGION, 2 * wires)
    if len(qubits) > most:
        middle = min(
            qubits, key=lambda q: (-graph.degree(q), chip.penalty[q, list(graph[q])].sum())
        )
        qubits = list(islice(chain(*nx.bfs_layers(graph, middle)), most))
    return np.sort(qubits)


class _Choices(NamedTuple):
    """How each state came about: two wires met on one coupler of the path between them."""

    parent: Indices
    path: Indices
    coupler: Indices
    passes: Indices

    def moves(self, state: int) -> list[Move]:
        path, at = list(dict.fromkeys(self.path[state].tolist())), self.coupler[state]
        swaps = list(map(swap, path, path[1:]))
        meeting = Move(path[at], path[at + 1], True, bool(self.passes[state]))
        return [*swaps[:at], *swaps[:at:-1], meeting]


class _Searcher:
    """Qubits are numbered within the region. A beam is an array `where` that holds each wire's
    qubit in each state, or the region's size for a wire that is not placed yet."""

    def __init__(self, chip: Chip, region: Indices, width: int, measured_share: float) -> None:
        self._chip, self._region, self._width = chip, region.tolist(), width
        self._price = chip.penalty[np.ix_(region, region)]
        self._readout = np.append(measured_share * chip.readout[region], 0)  # For any wire.
        self._coupled = csr_array(self._price > 0, dtype=np.float32)
        self._between = np.pad(shortest_path(self._coupled, unweighted=True) - 1, (0, 1))

    def back_and_forth(self, meetings: Meetings, where: Indices) -> Iterator[Route]:
        """The best route of each of three sweeps. Moves in reverse order undo themselves."""
        qubit = self._region
        for direction in 1, -1, 1:
            where, moves = self._sweep(meetings[::direction], where)
            moves = [Move(qubit[a], qubit[b], meets, swaps) for a, b, meets, swaps in moves]
            undone = Route([qubit[index] for index in where[0]], moves[::-1])
            placement = undone.ends(range(where.shape[1])) if direction > 0 else undone.placement
            yield tidy(self._chip, placement, moves[::direction])

    def _sweep(self, meetings: Meetings, where: Indices) -> tuple[Indices, list[Move]]:
        """The final states with the best first, and the moves that lead to that one."""
        size, costs = len(self._region), self._chip.target.native_gate.costs
        last_use = {wire: number for number, pair in enumerate(meetings) for wire in pair}
        random = np.random.default_rng(0)
        qubit_hash, wire_hash = (random.integers(2**62, size=size + 1) for _ in range(2))
        spent, history, pairs = np.zeros(len(where)), [], np.array(meetings)
        for number, pair in enumerate(meetings):
            one, other = sorted(pair, key=lambda wire: where[0, wire] == size)
            origin = np.arange(len(where))
            if where[0, one] == size:
                origin, where = self._place(where, one, beside=meetings[number - 1][0])
            parent, path = self._paths(where, one, other)

            # The two may meet on any coupler of their path, and either touch or pass there.
            penalties = self._price[path[:, :-1], path[:, 1:]]
            way, coupler = np.nonzero(penalties)
            parent, path, penalty = parent[way], path[way], penalties[way, coupler]
            spent = spent[origin[parent]] + costs.swap * (penalties.sum(axis=1)[way] - penalty)
            spent = np.concatenate(
                [spent + costs.touch * penalty, spent + costs.cnot_swap * penalty]
            )
            where = np.tile(_make_way(where[parent], path, coupler), (2, 1))
            a, b = path[np.arange(len(path)), [coupler, coupler + 1]]
            where[:, other], where[:, one] = np.concatenate([a, b]), np.concatenate([b, a])

            later = pairs[number + 1 : number + 1 + len(LOOKAHEAD)]
            apart = self._between[where[:, later[:, 0]], where[:, later[:, 1]]]
            to_come = apart @ LOOKAHEAD[: len(later)] + self._readout[where].sum(axis=1)
            ranked = (spent + to_come).argsort(kind="stable")
            # Of the finished wires, only the room that they take up tells states apart.
            wire_hash[[wire for wire in pair if last_use[wire] == number]] = 1
            hashes = qubit_hash[where[ranked[: 3 * self._width]]] @ wire_hash[: where.shape[1]]
            kept = ranked[np.sort(np.unique(hashes, return_index=True)[1])[: self._width]]
            passes, chosen = np.divmod(kept, len(path))
            history.append(_Choices(origin[parent[chosen]], path[chosen], coupler[chosen], passes))
            where, spent = where[kept], spent[kept]

        for wire in np.flatnonzero(where[0] == size).tolist():  # It meets no other.
            _, where = self._place(where[:1], wire, beside=int(where[0].argmin()))
        state, backwards = 0, list[Move]()
        for choices in reversed(history):
            backwards += reversed(choices.moves(state))
            state = choices.parent[state]
        return where, backwards[::-1]

    def _place(self, where: Indices, wire: int, *, beside: int) -> tuple[Indices, Indices]:
        """Each state's successors, and which state each comes from."""
        parent, path = self._paths(where, beside, wire)
        where = where[parent]
        where[:, wire] = path[:, 0]
        return parent, where

    def _paths(self, where: Indices, end: int, start: int) -> tuple[Indices, Indices]:
        """Shortest paths between two wires over taken qubits, and the state that each belongs to.

        If `start` is unplaced, there is one from each of the nearest free qubits. All states are
        searched breadth first at once, and a short path is padded with its end.
        """
        size, states = len(self._region), np.arange(len(where))
        taken, goal = np.zeros((2, size + 1, len(where)), bool)
        taken[where.T, states] = goal[where[:, start], states] = True
        taken, goal = taken[:-1], ~taken[:-1] if goal[-1, 0] else goal[:-1]
        distance = np.full(taken.shape, size, np.int16)
        distance[where[:, end], states] = 0
        front, depth = distance == 0, 0
        while front.any():
            depth += 1
            front = (self._coupled @ front.astype(np.float32) > 0) & (distance == size)
            distance[front] = depth
            front &= taken & ~(front & goal).any(axis=0)

        qubit, state = np.nonzero(goal & (distance < size))
        distance[~taken] = size
        path = [qubit]
        for _ in range(depth):
            penalties = self._price[path[-1]]
            nearer = np.where(penalties, distance.T[state] + penalties / 1e3, np.inf).argmin(axis=1)
            path.append(np.where(path[-1] == where[state, end], path[-1], nearer))
        return state, np.transpose(path)


def _make_way(before: Indices, path: Indices, coupler: Indices) -> Indices:
    """The wires inside each path step towards its ends, away from the coupler."""
    where = before
    for k in range(1, path.shape[1] - 1):
        moved = np.where(k <= coupler, path[:, k - 1], path[:, k + 1])
        where = np.where(before == path[:, k, None], moved[:, None], where)
    return where
