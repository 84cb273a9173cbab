"""What a layer's jobs have measured so far. Counts add up over jobs, rounds and restarts."""

import numpy as np
from scipy import sparse

from qrbm_compile.ir.arrays import Indices
from qrbm_compile.planning.plan import TWINS
from qrbm_compile.runtime.sweeps import IDLE, Labels
from qrbm_compile.support.bits import Bits, Packed

MAX_KEPT_BITS = 2**32  # 512 MB of raw samples, for all layers.
CORRELATED_SHOTS = 256  # These are always kept, to see how the units of a circuit vary together.


class CircuitCounts:
    """The twins of one circuit, in arrays of shape (twins, bits)."""

    def __init__(self, labels: Labels, first_bit: int) -> None:
        self.labels = labels  # Of its first job.
        self.first_bit = first_bit  # Among those of all the layer's circuits.
        self.answers = np.zeros((TWINS, len(labels.readout)))
        self.twin_ones, self.twin_shots = np.zeros((2, *self.answers.shape), int)


class Counts:
    """Ones and shots for each cell, which is a (row, factor, unit in use).

    `packed` has each cell's bits in the order of their arrival, up to `most_kept` of them.
    """

    def __init__(self, rows: int, factors: int, units: Indices, most_kept: int) -> None:
        self.units, self.most_kept = units, max(most_kept, CORRELATED_SHOTS)
        self.ones, self.shots = np.zeros((2, rows, factors, len(units)), np.int64)
        self.packed: Packed = np.zeros((*self.ones.shape, 0), np.uint8)
        self.circuits: dict[str, CircuitCounts] = {}
        self._bits = 0  # Of all circuits.
        self._uses = [np.empty((3, 0), int)]  # Each column has a cell, a bit and their shots.

    def add(self, labels: Labels, bits: Bits) -> None:
        """Count a job's bits, of shape (sweep rows, shots, bits)."""
        if labels.circuit not in self.circuits:
            self.circuits[labels.circuit] = CircuitCounts(labels, self._bits)
            self._bits += len(labels.readout)
        circuit, shots = self.circuits[labels.circuit], bits.shape[1]
        run = np.nonzero(labels.rows != IDLE)
        samples = bits.swapaxes(1, 2)[run]
        ones = np.count_nonzero(samples, axis=1)
        if labels.twins:
            places = labels.rows[run], run[1]
            circuit.answers[places] = labels.answers[run]
            np.add.at(circuit.twin_ones, places, ones)
            np.add.at(circuit.twin_shots, places, shots)
            return
        units = self.units.searchsorted(labels.units[run])
        cells = np.ravel_multi_index(
            (labels.rows[run], labels.factors[run], units), self.ones.shape
        )
        self._keep(cells, samples)
        np.add.at(self.ones.reshape(-1), cells, ones)
        np.add.at(self.shots.reshape(-1), cells, shots)
        self._uses.append(np.stack(np.broadcast_arrays(cells, circuit.first_bit + run[1], shots)))

    def shares_by_bit(self) -> sparse.csr_array:
        """For each cell, the share of its shots that each measured bit of each circuit took."""
        cells, bits, shots = np.hstack(self._uses)
        shares = shots / self.shots.reshape(-1)[cells]
        return sparse.csr_array((shares, (cells, bits)), shape=(self.shots.size, self._bits))

    def _keep(self, cells: Indices, samples: Bits) -> None:
        """Append each cell's new samples to its earlier ones, which may end within a byte."""
        order = cells.argsort(kind="stable")
        earlier_frames = np.empty_like(order)
        earlier_frames[order] = np.arange(len(order)) - cells[order].searchsorted(cells[order])
        starts = self.shots.reshape(-1)[cells] + earlier_frames * samples.shape[1]
        width = (min(int(starts.max()) + samples.shape[1], self.most_kept) + 7) // 8
        if (missing := width - self.packed.shape[-1]) > 0:
            self.packed = np.pad(self.packed, [(0, 0)] * 3 + [(0, missing)])
        kept = self.packed.reshape(self.ones.size, -1)
        for start in np.unique(starts[starts < self.most_kept]).tolist():
            own = starts == start
            aligned = np.pad(samples[own, : self.most_kept - start], [(0, 0), (start % 8, 0)])
            packed = np.packbits(aligned, axis=1)
            kept[cells[own], start // 8 : start // 8 + packed.shape[1]] |= packed
