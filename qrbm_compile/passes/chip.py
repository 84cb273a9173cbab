"""A target as placement and routing see it: a graph with a weight on every coupler."""

from collections import deque
from collections.abc import Container, Iterable
from copy import copy
from functools import cached_property

import numpy as np

from qrbm_compile.ir.arrays import Indices
from qrbm_compile.passes import cost_model
from qrbm_compile.target import Target

_BRANCHES = 6  # A beam search tries only this many of a qubit's couplers, the best ones.


class Chip:
    """A target whose qubits are numbered. Its matrices hold 0 where there is no coupler.

    Attributes:
        error: The error of a two-qubit gate on each coupler, with the one-qubit gates around it.
        penalty: What routers minimise for that gate. `cost_model.penalties` defines it.
        readout: What measuring a unit on each qubit adds to a route's error or penalty.
        neighbours: The qubits that are coupled to each qubit, with the cheapest coupler first.
        free: The qubits that no other copy has taken.
    """

    def __init__(self, target: Target, *, healthy: bool = False) -> None:
        self.target, self.size = target, len(target.qubits)
        self.free = frozenset(range(self.size))
        self.readout = cost_model.READOUT_WEIGHT * target.calibration.readout_error.mean(axis=1)
        errors, penalties, nearly_dead = cost_model.penalties(target)
        self._flawless = healthy or not nearly_dead.any()

        usable = np.argsort(penalties, kind="stable")
        usable = usable[~nearly_dead[usable]] if healthy else usable
        a, b = target.coupler_ends[:, usable]
        self.error, self.penalty = np.zeros((2, self.size, self.size), np.float32)
        self.error[a, b] = self.error[b, a] = errors[usable]
        self.penalty[a, b] = self.penalty[b, a] = penalties[usable]
        self.complete = len(usable) == self.size * (self.size - 1) // 2
        self.neighbours: list[list[int]] = [[] for _ in range(self.size)]
        for one, other in zip(a.tolist(), b.tolist(), strict=True):
            self.neighbours[one].append(other)
            self.neighbours[other].append(one)

    @cached_property
    def healthy(self) -> "Chip":
        """The chip without the couplers that are nearly dead, or that touch a nearly dead qubit."""
        return self if self._flawless else Chip(self.target, healthy=True)

    def without(self, qubits: Iterable[int]) -> "Chip":
        """The chip that is left for further copies, once these qubits are taken."""
        rest = copy(self)
        rest.free = free = self.free.difference(qubits)
        rest.neighbours = [
            [other for other in near if other in free] if qubit in free else []
            for qubit, near in enumerate(self.neighbours)
        ]
        for cached in "healthy", "pieces", "neighbour_table":
            vars(rest).pop(cached, None)
        return rest

    @cached_property
    def neighbour_table(self) -> Indices:
        """`neighbours` as an array. Short rows are padded with their own qubit, never free."""
        width = min(_BRANCHES, max(map(len, self.neighbours)))
        rows = [(near + [qubit] * width)[:width] for qubit, near in enumerate(self.neighbours)]
        return np.array(rows, dtype=int)

    @cached_property
    def pieces(self) -> list[list[int]]:
        """The connected components of the free qubits, the largest first."""
        unseen, pieces = set(self.free), []
        while unseen:
            piece = [unseen.pop()]
            for qubit in piece:
                for near in self.neighbours[qubit]:
                    if near in unseen:
                        unseen.remove(near)
                        piece.append(near)
            pieces.append(piece)
        return sorted(pieces, key=len, reverse=True) or [[]]

    def starts(self, qubits: int) -> list[int]:
        """The qubits of every piece that has at least `qubits`, or else of the largest piece."""
        return [q for piece in self.pieces if len(piece) >= qubits for q in piece] or self.pieces[0]

    def way(self, start: int, ends: Container[int], through: Container[int]) -> list[int]:
        """A shortest path from `start` to one of `ends`, whose inner qubits are in `through`."""
        ways = deque([[start]])
        seen = {start}
        while True:
            way = ways.popleft()
            for qubit in self.neighbours[way[-1]]:
                if qubit in ends:
                    return [*way, qubit]
                if qubit in through and qubit not in seen:
                    seen.add(qubit)
                    ways.append([*way, qubit])
