"""Cutting a layer into tiles: the shares of its inputs and units that one circuit computes."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from qrbm_compile.errors import QRBMError
from qrbm_compile.ir.arrays import Indices
from qrbm_compile.passes.chip import Chip
from qrbm_compile.passes.place import Usage, find_paths

MAX_CIRCUIT_QUBITS = 1024  # The number of gates grows with the square of this.


@dataclass(frozen=True, eq=False)
class TileGrid:
    """The tiles that share one template: one for each block of units, slice of inputs and part.

    A block holds the units of all the template's copies. A unit whose inputs are sliced needs a
    factor from each slice, and a complex factor has two parts, each measured by its own tile.
    """

    units: Indices  # (blocks, copies, units of a copy)
    visible: Indices  # (blocks, copies, slices, inputs of a slice)
    slices: range  # The numbers of these slices, among all the slices of these units.
    parts: tuple[int | None, ...]  # This is (None,) if the inputs are not sliced.

    def __len__(self) -> int:
        return len(self.units) * len(self.slices) * len(self.parts)


@dataclass(frozen=True)
class Share:
    """Consecutive chunks of equal length, out of those into which a range was cut."""

    numbers: range  # The numbers of these chunks among all.
    start: int  # The first item of the first of them.
    length: int

    def of(self, items: Indices) -> Indices:
        """Cut these chunks out of the last axis: (..., items) -> (..., chunks, length)."""
        own = items[..., self.start : self.start + len(self.numbers) * self.length]
        return own.reshape(*items.shape[:-1], len(self.numbers), self.length)


def shares(total: int, most: int) -> Iterator[Share]:
    """Cut `total` items evenly into the fewest chunks of at most `most`, grouped by length."""
    count = -(-total // most) if total else 1
    length, longer = divmod(total, count)
    if longer:
        yield Share(range(longer), 0, length + 1)
    yield Share(range(longer, count), longer * (length + 1), length)


def grid(units: Indices, inputs: Indices, share: Share, parts: tuple[int | None, ...]) -> TileGrid:
    """`inputs` has a row for each copy of each block, or one row for all."""
    visible = share.of(inputs)
    every = np.broadcast_to(visible, (*units.shape[:2], *visible.shape[-2:]))
    return TileGrid(units, every, share.numbers, parts)


class QubitLimits:
    """How many qubits one circuit may use, given the chip and the user's `max_qubits`."""

    def __init__(self, chip: Chip, max_qubits: int | None) -> None:
        self.chip = chip
        self.limit = min(max_qubits or MAX_CIRCUIT_QUBITS, MAX_CIRCUIT_QUBITS)

    @property
    def connected(self) -> int:
        return min(self.limit, len(self.chip.pieces[0]))

    @property
    def healthy(self) -> int:
        if self.connected < 2:
            raise QRBMError(
                f"A layer needs two coupled qubits, and {self.chip.target.name} has no coupler."
            )
        return min(self.connected, max(2, len(self.chip.healthy.pieces[0])))

    def along_a_path(self, wanted: int) -> int:
        return len(find_paths(self.chip.healthy, Usage.none(min(wanted, self.healthy)))[0])
