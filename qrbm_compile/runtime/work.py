"""One layer's work as plain data: its jobs, and what each of their rows and bits means.

Nothing here refers to a compiled program, so work that was stored can be finished and read by a
release that would compile it differently.

A pass takes some rows of data, nearly always all, through the whole network. A step is one layer in
one pass, and has a `LayerWork`. Twins are extra rows with known answers: see `mitigation.py`.
"""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass

import numpy as np

from qrbm_compile.errors import QRBMError
from qrbm_compile.ir.arrays import Floats, Indices
from qrbm_compile.runtime.job import Job, checked_bits
from qrbm_compile.support.bits import Bits, Packed, pack


@dataclass(frozen=True, eq=False)
class Batch:
    """The points of one template, on the data or on twins. A point is one tile on one row."""

    template: int  # Twins correct the data of the same template.
    shots: int  # Per point, over all frames.
    rows: Indices  # (points,): the row of data, or the twin's number.
    factors: Indices  # (points,): which factor of its units' outputs a point measures.
    units: Indices  # (points, bits): the unit of each bit.
    readout: Floats  # (bits, 2): the chance of reading 1 for a 0, and for a 1, by calibration.
    answers: Floats  # (points, bits): the exact P(1) of twins. The data has no rows here.

    @property
    def twins(self) -> bool:
        return len(self.answers) > 0


@dataclass(frozen=True, eq=False)
class Piece:
    """Where a job's bits go: row r holds `shots` shots of `points[r]`, from `starts[r]` on."""

    batch: int
    points: Indices
    starts: Indices
    shots: int


@dataclass(frozen=True, eq=False)
class LayerWork:
    """All that is run for one layer in one pass through the network."""

    rows: int
    factors: int
    units: Indices  # Those that are run, sorted.
    shots: int  # Per point of the data.
    mitigation: str
    bound: float  # On the total variation distance that the compiler's tolerance has added.
    batches: tuple[Batch, ...]
    pieces: tuple[Piece, ...]
    jobs: Iterable[Job]  # One per piece. Their values are large, so each is made when asked for.

    def places(self, batch: Batch) -> tuple[Indices, Indices, Indices]:
        """Where a batch's (points, bits) go in an array of (rows, factors, units that are run)."""
        return batch.rows[:, None], batch.factors[:, None], self.units.searchsorted(batch.units)

    def by_unit(self, samples: Sequence[Packed]) -> Packed:
        """The data's part of what `collect` gave, as (rows, factors, units, bytes)."""
        shape = self.rows, self.factors, len(self.units), (self.shots + 7) // 8
        arranged = np.zeros(shape, np.uint8)
        for batch, packed in zip(self.batches, samples, strict=True):
            if not batch.twins:
                arranged[self.places(batch)] = packed
        return arranged

    def collect(self, answers: Iterable[object], tick: Callable[[int], None]) -> list[Packed]:
        """Each batch's samples as (points, bits, bytes), from a backend's answers to the jobs."""
        answers = iter(answers)
        samples = [np.zeros((*b.units.shape, (b.shots + 7) // 8), np.uint8) for b in self.batches]
        for piece in self.pieces:
            shape = len(piece.points), piece.shots, samples[piece.batch].shape[1]
            _insert(samples[piece.batch], piece, checked_bits(next(answers, []), shape))
            tick(len(piece.points) * piece.shots)
        if next(answers, None) is not None:
            raise QRBMError("The backend gave more results than it was given jobs.")
        return samples


def _insert(samples: Packed, piece: Piece, bits: Bits) -> None:
    """A frame's shots may start in the middle of a byte, which the frame before has begun."""
    for start in np.unique(piece.starts).tolist():
        own = piece.starts == start
        packed = pack(np.pad(bits[own], ((0, 0), (start % 8, 0), (0, 0))))
        samples[piece.points[own], :, start // 8 : start // 8 + packed.shape[-1]] |= packed
