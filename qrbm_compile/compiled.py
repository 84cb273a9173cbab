"""A compiled network: its templates, and the tiles that fill them with weights and inputs."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import product
from typing import Any

import cirq
import numpy as np
from numpy.typing import ArrayLike

from qrbm_compile.errors import QRBMError
from qrbm_compile.ir import BoltzmannMachine, Layer, Network, check_inputs
from qrbm_compile.ir.arrays import Floats, Indices, Mask, check_count
from qrbm_compile.passes import bind
from qrbm_compile.passes.decompose import DECOMPOSITIONS, Angles, Kind
from qrbm_compile.passes.stages import Stages
from qrbm_compile.passes.tile import TileGrid
from qrbm_compile.support.choices import Stage
from qrbm_compile.target import Target

Source = Layer | BoltzmannMachine

MAX_LISTED_GATES = 5_000_000  # About a gigabyte of Cirq objects.


@dataclass(frozen=True, eq=False, repr=False)
class _Symbolic:
    stages: Stages
    source: Source

    @property
    def kind(self) -> Kind:
        return DECOMPOSITIONS[self.source.kind]

    @property
    def frames(self) -> int:
        """The Pauli frames among which a run shares its shots. They differ only in `values`."""
        return self.stages.native.frames

    def circuit(self, stage: Stage = "native", *, measure: bool = True) -> cirq.Circuit:
        """The circuit with bare symbols where weights and inputs go."""
        return self._circuit(stage, None, measure=measure)

    def symbols(self, stage: Stage = "native") -> tuple[str, ...]:
        return bind.symbols(self.stages.at(stage)[0])

    @property
    def input_qubits(self) -> tuple[cirq.Qid, ...]:
        """Where the visibles start on the chip. They repeat for units that do not share them."""
        return tuple(self.stages.target.qubits[wire] for wire in self.stages.native.inputs)

    @property
    def output_qubits(self) -> tuple[cirq.Qid, ...]:
        """Where the units end on the chip, in the order of the measured bits."""
        return tuple(self.stages.target.qubits[wire] for wire in self.stages.native.measured)

    def _circuit(self, stage: Stage, row: Floats | None, *, measure: bool) -> cirq.Circuit:
        native = self.stages.target.two_qubit_gate
        return bind.circuit(*self.stages.at(stage), native, row, measure=measure)


@dataclass(frozen=True, eq=False, repr=False)
class TileGroup(_Symbolic):
    """The tiles of a layer that share one template."""

    grid: TileGrid

    def __len__(self) -> int:
        return len(self.grid)

    def __iter__(self) -> Iterator[Tile]:
        grid = self.grid
        for block, (index, number), part in product(
            range(len(grid.units)), enumerate(grid.slices), grid.parts
        ):
            copies = tuple(zip(grid.visible[block, :, index], grid.units[block], strict=True))
            factor = number * len(grid.parts) + (part or 0)
            yield Tile(self.stages, self.source, copies, part, factor)

    def __repr__(self) -> str:
        shape = "{}×{} {}".format(*self.stages.construction.shape, self.stages.construction.name)
        return f"<TileGroup: {len(self):,} of {len(self.stages.copies)} × {shape}>"


@dataclass(frozen=True, eq=False, repr=False)
class Tile(_Symbolic):
    """One circuit's share of a layer. Its methods take the inputs of the whole layer."""

    copies: tuple[tuple[Indices, Indices], ...]  # The inputs and units of each.
    part: int | None
    factor: int  # Where its results go among those that `CompiledLayer.combine` takes.

    @property
    def units(self) -> Indices:
        """The unit in each measured bit."""
        return np.concatenate([units for _, units in self.copies])

    @property
    def visible(self) -> Indices:
        """The input on each of `input_qubits`."""
        carried = list(self.stages.construction.carried)
        return np.concatenate([inputs[carried] for inputs, _ in self.copies])

    def angles(self, stage: Stage = "native") -> Angles:
        """The angle of each slot, as a function of the layer's inputs."""
        construction = self.stages.construction
        of = construction.textbook_angles if stage == "textbook" else construction.logical_angles
        parts = []
        for number, (inputs, piece) in enumerate(self._pieces):
            offset, slots, own, gain = of(piece)
            parts.append((offset, slots + number * len(offset), inputs[own], gain))
        return Angles(*map(np.concatenate, zip(*parts, strict=True)))

    def values(
        self, X: ArrayLike | None = None, stage: Stage = "native", *, frame: int = 0
    ) -> Floats:
        """The value of each of `symbols` for each row of inputs."""
        frame = check_count(frame, "frame", least=0, most=self.frames - 1)
        template = self.stages.at(stage)[0]
        return bind.values(template, self.angles(stage).at(self._rows(X)), frame)

    def sweep(
        self, X: ArrayLike | None = None, stage: Stage = "native", *, frame: int = 0
    ) -> cirq.Zip:
        """The sweep that runs `circuit` once for each row of inputs."""
        return bind.sweep(self.symbols(stage), self.values(X, stage, frame=frame))

    def bind(
        self,
        x: ArrayLike | None = None,
        stage: Stage = "native",
        *,
        measure: bool = True,
        frame: int = 0,
    ) -> cirq.Circuit:
        """The circuit for one row of inputs, with no symbols left."""
        rows = self.values(x, stage, frame=frame)
        if len(rows) != 1:
            raise QRBMError(f"A circuit takes one row of inputs, not {len(rows)}. Use a sweep.")
        return self._circuit(stage, rows[0], measure=measure)

    def probabilities(self, X: ArrayLike | None = None) -> Floats:
        """The exact P(1) of each measured bit, for each row of inputs."""
        rows = self._rows(X)
        return np.hstack([self.kind.probabilities(piece, rows[:, i]) for i, piece in self._pieces])

    @cached_property
    def _pieces(self) -> list[tuple[Indices, Any]]:
        return [(i, self.kind.piece(self.source, i, units, self.part)) for i, units in self.copies]

    def _rows(self, X: ArrayLike | None) -> Floats:
        width = self.kind.shape(self.source)[0]
        if (X is None) != (width == 0):
            wanted = f"{width} inputs in [0, 1]" if width else "no inputs"
            raise QRBMError(f"{self.source} takes {wanted}.")
        rows = np.empty((1, 0)) if X is None else check_inputs(X, width)
        if not len(rows):
            raise QRBMError("The inputs have no rows.")
        return rows

    def __repr__(self) -> str:
        inputs, units = len(set(self.visible.tolist())), self.units.tolist()
        return f"<Tile: {inputs} inputs, units {units}, factor {self.factor}>"


@dataclass(frozen=True, eq=False, repr=False)
class CompiledLayer:
    source: Source
    units: Indices  # Those that some output of the network depends on. No others are compiled.
    groups: tuple[TileGroup, ...]

    @property
    def kind(self) -> Kind:
        return DECOMPOSITIONS[self.source.kind]

    @property
    def outputs(self) -> int:
        return self.kind.shape(self.source)[1]

    @cached_property
    def slices(self) -> Indices:
        """For each of `units`, into how many slices its visibles are split."""
        counts = np.zeros(self.outputs, dtype=int)
        for group in self.groups:
            counts[group.grid.units] += len(group.grid.slices)
        return counts[self.units]

    @property
    def factors(self) -> int:
        """The most circuits that an output needs: 1, unless the visibles are split."""
        most = int(self.slices.max(initial=1))
        return most * self.kind.parts if most > 1 else 1

    @cached_property
    def bound(self) -> float:
        """A proven bound on the total variation distance that a tolerance has cost."""
        return max((g.stages.construction.bound(self.source) for g in self.groups), default=0.0)

    def tiles(self) -> Iterator[Tile]:
        for group in self.groups:
            yield from group

    def combine(self, measured: Floats) -> Floats:
        """The outputs, from each tile's P(1) in `measured[..., tile.factor, tile.units]`.

        The last axis may also hold `units` alone. It is the same in the answer.
        """
        outputs = measured[..., 0, :].copy()
        places = np.arange(len(self.units)) if outputs.shape[-1] == len(self.units) else self.units
        if self.source.mask is None:  # All units are split alike, so the array itself says how.
            factors = np.full(len(self.units), measured.shape[-2])
        else:
            factors = np.where(self.slices > 1, self.slices * self.kind.parts, 1)
        for count in np.unique(factors[factors > 1]):
            own = factors == count
            taken = measured[..., :count, places[own]]
            outputs[..., places[own]] = self.kind.combine(self.source, self.units[own], taken)
        return outputs

    def rebind(self, source: Source) -> CompiledLayer:
        """The same circuits with other weights."""
        old = self.source
        if (source.kind, source.shape) != (old.kind, old.shape):
            raise QRBMError(f"Cannot rebind {source} to circuits compiled for {old}.")
        if not np.array_equal(np.asarray(source.mask), np.asarray(old.mask)):
            raise QRBMError(f"Cannot rebind {source}: its mask is not that of {old}. Compile it.")
        groups = tuple(replace(group, source=source) for group in self.groups)
        return CompiledLayer(source, self.units, groups)

    def __repr__(self) -> str:
        return f"<CompiledLayer: {self.source}, circuits per row: {sum(map(len, self.groups)):,}>"


@dataclass(frozen=True, eq=False, repr=False)
class CompiledNetwork:
    """Layers that run one after another, compiled with these `options`."""

    network: Network | BoltzmannMachine
    target: Target
    layers: tuple[CompiledLayer, ...]
    options: dict[str, Any]  # Those of `compile`, as JSON values.

    @property
    def joint(self) -> bool:
        """Whether a circuit's bits have the joint distribution of their units."""
        return bool(self.options["joint"])

    @property
    def groups(self) -> list[TileGroup]:
        return [group for layer in self.layers for group in layer.groups]

    def needed(self, outputs: Mask) -> list[Mask]:
        """For rows that each want some outputs, the units of every layer that those depend on."""
        needed = [outputs]
        for layer in self.layers[:0:-1]:
            mask, wanted = layer.source.mask, needed[0][:, layer.units]
            if mask is None:
                reads = np.repeat(wanted.any(axis=1, keepdims=True), layer.source.shape[0], axis=1)
            else:
                reads = wanted @ mask[:, layer.units].T.astype(np.float32) > 0
            needed.insert(0, reads)
        return needed

    @cached_property
    def outputs_per_unit(self) -> list[float]:
        """For each layer, how many outputs depend on an average unit in use."""
        needed = self.needed(np.eye(self.layers[-1].outputs, dtype=bool))
        return [max(1, mask.sum() / max(1, mask.any(axis=0).sum())) for mask in needed]

    def circuits(
        self, x: ArrayLike | None = None, stage: Stage = "native", *, measure: bool = True
    ) -> list[cirq.Circuit]:
        """Every circuit for one row of inputs. Later layers get the exact outputs of earlier ones.

        A circuit with Pauli frames comes once, in its first frame. Without its measurement, a
        circuit still needs |0⟩ inputs and leaves the visibles scrambled.
        """
        groups = self.groups
        if sum(len(group) * len(group.stages.native.gates) for group in groups) > MAX_LISTED_GATES:
            raise QRBMError(
                f"These {sum(map(len, groups)):,} circuits have over {MAX_LISTED_GATES:,} gates, "
                "too many to hold at once. iter_circuits gives them one at a time."
            )
        return list(self.iter_circuits(x, stage, measure=measure))

    def iter_circuits(
        self, x: ArrayLike | None = None, stage: Stage = "native", *, measure: bool = True
    ) -> Iterator[cirq.Circuit]:
        """The same as `circuits`, one at a time."""
        for layer, inputs in self.exact_inputs(x):
            for each in layer.tiles():
                yield each.bind(inputs, stage, measure=measure)

    def exact_inputs(self, X: Any) -> Iterator[tuple[CompiledLayer, Any]]:
        """Each layer with its inputs: `X` for the first, then exact evaluation's."""
        for layer in self.layers:
            yield layer, X
            if X is not None and layer is not self.layers[-1]:
                X = layer.kind.probabilities(layer.source, X)
