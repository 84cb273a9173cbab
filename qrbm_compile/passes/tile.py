"""Split a layer that is wider than the chip into pieces that fit, of at most four shapes."""

from dataclasses import dataclass
from math import ceil

from qrbm_compile.errors import QRBMError
from qrbm_compile.passes.chip import Chip
from qrbm_compile.passes.decompose import AnyKind
from qrbm_compile.passes.place import Traffic, find_paths

MAX_CIRCUIT_QUBITS = 1024  # Gates grow with its square.


@dataclass(frozen=True)
class Grid:
    """Tiles of one shape: each slice of visibles with each slice of units, in each part."""

    visible: dict[int, slice]  # By their number among the layer's slices.
    units: tuple[slice, ...]
    parts: tuple[int | None, ...]  # None alone, if the visibles are not split.

    def __len__(self) -> int:
        return len(self.visible) * len(self.units) * len(self.parts)

    def example(self, kind: AnyKind) -> AnyKind:
        return kind.piece(next(iter(self.visible.values())), self.units[0], self.parts[0])


def tile(kind: AnyKind, chip: Chip, max_qubits: int | None) -> list[Grid]:
    room = _Room(chip, min(max_qubits or MAX_CIRCUIT_QUBITS, MAX_CIRCUIT_QUBITS))
    visible, units = map(_slices, kind.shape, kind.tile_shape(room))
    parts = tuple(range(kind.parts)) if sum(map(len, visible)) > 1 else (None,)
    return [Grid(rows, tuple(columns.values()), parts) for rows in visible for columns in units]


def _slices(total: int, most: int) -> list[dict[int, slice]]:
    """As few slices as will do, as even as can be, grouped by their length."""
    count = ceil(total / most) if total else 1
    length, longer = divmod(total, count)
    starts = [index * length + min(index, longer) for index in range(count + 1)]
    groups = range(longer), range(longer, count)
    return [{i: slice(starts[i], starts[i + 1]) for i in group} for group in groups if group]


@dataclass(frozen=True)
class _Room:
    chip: Chip
    limit: int

    @property
    def connected(self) -> int:
        return min(self.limit, len(self.chip.pieces[0]))

    @property
    def sound(self) -> int:
        if self.connected < 2:
            raise QRBMError(
                f"A layer needs two coupled qubits, and {self.chip.target.name} has no coupler."
            )
        return min(self.connected, max(2, len(self.chip.sound.pieces[0])))

    def along_a_path(self, wanted: int) -> int:
        return len(find_paths(self.chip.sound, Traffic.none(min(wanted, self.sound)))[0])
