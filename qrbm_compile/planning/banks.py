"""The circuits on which a run may compute a layer.

A *task* is one unit on one row of data, or the few units that share their visibles. A *bank* is a
circuit of equal copies, any of which can take any task. A program's own circuits hold the tasks of
one row. With `joint=False` a run can also take other banks: fuller ones where the price ignores
width, and narrower ones, with shared visibles or without Pauli frames, where it does not.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, lru_cache
from itertools import product
from math import ceil

import cirq
import numpy as np

from qrbm_compile.compiled import CompiledNetwork, Source, Tile, TileGroup
from qrbm_compile.ir.arrays import Indices, Mask
from qrbm_compile.passes import bind
from qrbm_compile.passes.chip import Chip
from qrbm_compile.passes.decompose import Construction
from qrbm_compile.passes.lower import lower
from qrbm_compile.passes.planner import MAX_COPIES, SHARES, UnitsAlike, units_alike
from qrbm_compile.passes.schedule import schedule
from qrbm_compile.passes.stages import Copy, Stages, packed
from qrbm_compile.passes.tile import QubitLimits, TileGrid
from qrbm_compile.target import Target
from qrbm_compile.target.price import JobSize, Price

_FILLS = 0.0, 0.5, 0.75, 0.9, 1.0  # Shares of the copies that fit. The worst are left out first.


@dataclass(frozen=True, eq=False)
class Bank:
    """A circuit, and the tiles that its copies compute."""

    stages: Stages
    source: Source
    grid: TileGrid  # Each of its tiles fills one copy.
    frames: int
    mixes_rows: bool  # Whether the copies take different rows of data.

    @property
    def copies(self) -> int:
        return len(self.stages.copies)

    @property
    def circuit(self) -> cirq.Circuit:
        return _circuit(self.stages)

    @cached_property
    def tiles(self) -> list[Tile]:
        one = Stages(self.stages.construction, self.stages.copies[:1])
        return list(TileGroup(one, self.source, self.grid))

    @cached_property
    def units(self) -> Indices:
        """The units of each tile."""
        return np.repeat(self.grid.units[:, 0], len(self.grid) // len(self.grid.units), axis=0)

    @cached_property
    def factors(self) -> Indices:
        """Which factor of its units' outputs each tile measures."""
        return np.array([tile.factor for tile in self.tiles])

    @cached_property
    def size(self) -> JobSize:
        """Of one row with one shot. It is known without building the circuit."""
        natives = [copy.native for copy in self.stages.copies]
        return JobSize(
            qubits=sum(len(native.wires) for native in natives),
            moments=max(max(native.moments) for native in natives) + 2,
            duration_ns=self.stages.faults.duration_ns,
            symbols=3 * sum(len(native.symbolic) for native in natives),
            bits=sum(len(native.measured) for native in natives),
        )

    def tasks(self, wanted: Mask) -> Mask:
        """Which (row, tile) must run, given which (row, unit of the layer) is wanted."""
        return np.asarray(wanted[:, self.units].any(axis=-1))

    def sweeps(self, rows: int, shots: int) -> list[JobSize]:
        """The shots are divided among the frames. If some are left, the first frames get those."""
        share, left = divmod(shots, self.frames)
        sizes = (left * rows, share + 1), ((self.frames - left) * rows, share)
        return [self.size._replace(rows=rows, shots=n) for rows, n in sizes if rows and n]


Banks = tuple[tuple[Bank, ...], ...]  # Those of each layer.


def as_compiled(program: CompiledNetwork, *, framed: bool = True) -> Banks:
    """The program's own circuits, which a run takes tile by tile and row by row."""

    def bank(group: TileGroup) -> Bank:
        def by_copy(array: Indices) -> Indices:
            return np.concatenate(array.swapaxes(0, 1))[:, None]

        grid = group.grid
        grid = replace(grid, units=by_copy(grid.units), visible=by_copy(grid.visible))
        return Bank(group.stages, group.source, grid, group.frames if framed else 1, False)

    return tuple(tuple(map(bank, layer.groups)) for layer in program.layers)


def choices(program: CompiledNetwork, rows: int, price: Price, *, framed: bool) -> Iterator[Banks]:
    """The ways to run a program that may be worth their price."""
    if program.joint:
        yield as_compiled(program, framed=framed)
        return
    room = QubitLimits(_chip(program.target), program.options["max_qubits"])
    sources = zip(program.network.as_network().layers, program.layers, strict=True)
    layers = [list(units_alike(source, layer.units, room)) for source, layer in sources]
    twirl = framed and program.options["twirl"]
    seen = set()
    for share, fill, frames in product(
        (1, *SHARES), _FILLS, (True, False) if twirl is None else (twirl,)
    ):
        banks = tuple(
            tuple(_bank(alike, room, rows, price, share, fill, frames) for alike in layer)
            for layer in layers
        )
        if (key := tuple(bank.stages for layer in banks for bank in layer)) not in seen:
            seen.add(key)
            yield banks


def _bank(
    alike: UnitsAlike,
    room: QubitLimits,
    rows: int,
    price: Price,
    share: int,
    fill: float,
    twirl: bool,
) -> Bank:
    """With `share` units on one set of visibles, or as near to that as the units allow."""
    first, *others = alike.constructions
    fitting = (c for c in others if c.shape[1] <= share and c.qubits <= room.connected)
    construction = [first, *fitting][-1]
    grid, target = alike.grid(alike.sets(construction)[:, None]), room.chip.target
    stages = _stages(construction, target, 1, 1, twirl)
    bank = Bank(stages, alike.source, grid, stages.copies[0].native.frames, True)
    most = min(MAX_COPIES, room.limit // construction.qubits)
    tasks = rows * len(grid)
    if not (fill and min(most, tasks) > 1 and _width_pays(bank.size, price)):
        return bank
    count = ceil(fill * len(_placed(construction, target, most)))
    count = ceil(tasks / ceil(tasks / count))  # No more copies than save a sweep row.
    return replace(bank, stages=_stages(construction, target, most, count, twirl))


def _width_pays(size: JobSize, price: Price) -> bool:
    """Whether two copies in one sweep row are clearly cheaper than one copy in two."""
    narrow = size._replace(rows=100, shots=1000)
    return price.of(narrow._replace(rows=50, qubits=2 * size.qubits)) < 0.75 * price.of(narrow)


def circuits(banks: Sequence[Sequence[Bank]]) -> list[cirq.Circuit]:
    """The different circuits of all layers."""
    frozen = dict.fromkeys(bank.circuit.freeze() for layer in banks for bank in layer)
    return [circuit.unfreeze() for circuit in frozen]


# Placing copies and building circuits is slow, and repeated runs need the same ones.


@lru_cache(maxsize=8)
def _chip(target: Target) -> Chip:
    return Chip(target)


@lru_cache(maxsize=256)
def _placed(construction: Construction, target: Target, most: int) -> tuple[Copy, ...]:
    return packed(construction, _chip(target), most, twirl=False)


@lru_cache(maxsize=1024)
def _twirled(copy: Copy) -> Copy:
    return replace(copy, native=schedule(lower(copy.routed, copy.target.native_gate, twirl=True)))


@lru_cache(maxsize=1024)
def _stages(
    construction: Construction, target: Target, most: int, count: int, twirl: bool
) -> Stages:
    """The best `count` copies, out of up to `most` that were placed together."""
    copies = _placed(construction, target, most)[:count]
    return Stages(construction, tuple(map(_twirled, copies)) if twirl else copies)


@lru_cache(maxsize=256)
def _circuit(stages: Stages) -> cirq.Circuit:
    target = stages.target
    return bind.circuit(stages.native, target.qubits, target.two_qubit_gate, None, measure=True)
