"""A target as placement and routing see it: a price on every coupler."""

from collections import deque
from collections.abc import Container
from functools import cached_property

import numpy as np

from qrbm_compile.ir.arrays import Floats
from qrbm_compile.target import Target

NEARLY_DEAD = 5.0  # Times worse than the chip's median.
# A qubit's own error stands for the pulses and the waiting around each two-qubit gate. This weight,
# and counting a coupler's stray exchange on top of its error, fit the noisy virtual machine.
QUBIT_WEIGHT = 2.5


class Chip:
    """Prices are in gates: 1 for the gate itself, plus its error.

    So gate count decides first and error breaks the ties, except that a gate on a nearly dead
    part costs as much as the many ordinary gates that it is worth.
    """

    def __init__(self, target: Target, *, sound: bool = False) -> None:
        self.target = target
        self.size = len(target.qubits)
        figures = target.calibration
        self.readout: Floats = figures.readout_error.mean(axis=1)
        decay = figures.one_qubit_ns * (1 / figures.t1_ns + 1 / figures.tphi_ns) / 2
        own = QUBIT_WEIGHT * np.maximum(figures.gate_error, decay)

        a, b = np.array(target.couplers, dtype=int).reshape(-1, 2).T
        faults = np.maximum(_fault(self.readout), _fault(1 / figures.t1_ns))
        fault = np.maximum(_fault(figures.coupler_error), np.maximum(faults[a], faults[b]))
        error = figures.coupler_error + figures.coupler_theta**2 + own[a] + own[b]
        prices = 1 + error + fault
        self._flawless = sound or not fault.any()

        self.price = np.zeros((self.size, self.size), np.float32)  # 0 where there is no coupler.
        self.neighbours: list[list[int]] = [[] for _ in range(self.size)]  # The best first.
        usable = np.argsort(prices, kind="stable")[: (fault == 0).sum() if sound else None]
        a, b = a[usable], b[usable]
        self.price[a, b] = self.price[b, a] = prices[usable]
        self.complete = len(usable) == self.size * (self.size - 1) // 2
        for one, other in zip(a.tolist(), b.tolist(), strict=True):
            self.neighbours[one].append(other)
            self.neighbours[other].append(one)

    @cached_property
    def sound(self) -> "Chip":
        """The chip without its nearly dead parts."""
        return self if self._flawless else Chip(self.target, sound=True)

    @cached_property
    def pieces(self) -> list[list[int]]:
        """The connected parts, the largest first."""
        unseen = set(range(self.size))
        pieces = []
        while unseen:
            piece = [unseen.pop()]
            for qubit in piece:
                reached = [near for near in self.neighbours[qubit] if near in unseen]
                unseen.difference_update(reached)
                piece += reached
            pieces.append(piece)
        return sorted(pieces, key=len, reverse=True)

    def starts(self, qubits: int) -> list[int]:
        """The qubits from which that many can be reached, or else the largest piece."""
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


def _fault(rates: Floats) -> Floats:
    """How many times the median each rate is, for the nearly dead; 0 for the others."""
    typical = np.sort(rates)[len(rates) // 2] if len(rates) else 0
    ratio = rates / typical if typical else 0 * rates
    return np.where(ratio > NEARLY_DEAD, ratio, 0)
