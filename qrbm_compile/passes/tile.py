"""Cutting a layer into tiles: the shares of its inputs and units that one circuit computes."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from qrbm_compile.errors import QRBMError
from qrbm_compile.ir.arrays import Indices
from qrbm_compile.passes.chip import Chip
from qrbm_compile.passes.place import Usage, find_paths

MAX_CIRCUIT_QUBITS = 1024  # Gates grow with its square.


@dataclass(frozen=True, eq=False)
class TileGrid:
    """The tiles of one template: each block of units, with each slice of its inputs, in each part.

    A block has the units of all the template's copies.
    """

    units: Indices  # (blocks, copies, units of a copy)
    visible: Indices  # (blocks, copies, slices, inputs of a slice)
    slices: range  # Their numbers among all the slices of these units.
    parts: tuple[int | None, ...]  # None alone, if the visibles are not split.

    def __len__(self) -> int:
        return len(self.units) * len(self.slices) * len(self.parts)


@dataclass(frozen=True)
class Share:
    """Some pieces of equal length, out of those into which a range was cut."""

    numbers: range
    start: int
    length: int

    def of(self, items: Indices) -> Indices:
        """Cut the last axis into one for the pieces and one within each."""
        own = items[..., self.start : self.start + len(self.numbers) * self.length]
        return own.reshape(*items.shape[:-1], len(self.numbers), self.length)


def shares(total: int, most: int) -> Iterator[Share]:
    """As few pieces as will do and as even as can be, which come in at most two lengths."""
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


class ChipBudget:
    """The `QubitBudget` of a chip, under a user's limit."""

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
