"""A compiled layer: its templates, and the tiles that fill them with weights and inputs."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import product
from typing import Literal, get_args

import cirq
import numpy as np
from numpy.typing import ArrayLike

from qrbm_compile.errors import QRBMError
from qrbm_compile.ir import BoltzmannMachine, Layer, check_inputs
from qrbm_compile.ir.arrays import Floats
from qrbm_compile.ir.template import Template
from qrbm_compile.passes import bind
from qrbm_compile.passes.decompose import AnyKind
from qrbm_compile.passes.tile import Grid
from qrbm_compile.target import Target

Stage = Literal["textbook", "logical", "routed", "native"]
STAGES: tuple[Stage, ...] = get_args(Stage)


@dataclass(frozen=True, eq=False, repr=False)
class Stages:
    """One shape at each stage of its compilation."""

    example: AnyKind
    target: Target
    logical: Template
    routed: Template
    native: Template

    def at(self, stage: Stage) -> tuple[Template, bind.Qubits]:
        """A stage's template, and the Cirq qubit for each of its wires."""
        if stage not in STAGES:
            raise QRBMError(f"There is no stage {stage!r}. The stages are {', '.join(STAGES)}.")
        template: Template = getattr(self, stage)
        if stage in ("routed", "native"):
            return template, self.target.qubits
        return template, [cirq.NamedQubit(name) for name in self.example.wire_names(template)]

    def circuit(self, stage: Stage, row: Floats | None, *, measure: bool) -> cirq.Circuit:
        return bind.circuit(*self.at(stage), self.target.two_qubit_gate, row, measure=measure)

    @cached_property
    def textbook(self) -> Template:
        return self.example.textbook()


@dataclass(frozen=True, eq=False, repr=False)
class _Symbolic:
    stages: Stages

    def circuit(self, stage: Stage = "native", *, measure: bool = True) -> cirq.Circuit:
        """The circuit with bare symbols where weights and inputs go."""
        return self.stages.circuit(stage, None, measure=measure)

    def symbols(self, stage: Stage = "native") -> tuple[str, ...]:
        return bind.symbols(self.stages.at(stage)[0])

    @property
    def input_qubits(self) -> tuple[cirq.Qid, ...]:
        """Where the visibles start on the chip. A ProductLayer repeats them for each unit."""
        return tuple(self.stages.target.qubits[wire] for wire in self.stages.native.inputs)

    @property
    def output_qubits(self) -> tuple[cirq.Qid, ...]:
        """Where the units end on the chip, in the order of the measured bits."""
        return tuple(self.stages.target.qubits[wire] for wire in self.stages.native.measured)


@dataclass(frozen=True, eq=False, repr=False)
class TileGroup(_Symbolic):
    """The tiles of a layer that share one template."""

    kind: AnyKind
    grid: Grid

    def __len__(self) -> int:
        return len(self.grid)

    def __iter__(self) -> Iterator["Tile"]:
        grid = self.grid
        for units, (index, visible), part in product(grid.units, grid.visible.items(), grid.parts):
            yield Tile(
                self.stages, self, visible, units, part, index * len(grid.parts) + (part or 0)
            )

    def __repr__(self) -> str:
        return "<TileGroup: {:,} of {}×{}>".format(len(self), *self.stages.example.shape)


@dataclass(frozen=True, eq=False, repr=False)
class Tile(_Symbolic):
    """One circuit's share of a layer. Its methods take the inputs of the whole layer."""

    group: TileGroup
    visible: slice
    units: slice
    part: int | None
    factor: int  # Where its results go among those that `CompiledLayer.combine` takes.

    def values(self, X: ArrayLike | None = None, stage: Stage = "native") -> Floats:
        """The value of each of `symbols` for each row of inputs."""
        piece, template = self._piece(), self.stages.at(stage)[0]
        angles = piece.textbook_angles if stage == "textbook" else piece.logical_angles
        return bind.values(template, angles(self._inputs(X)))

    def sweep(self, X: ArrayLike | None = None, stage: Stage = "native") -> cirq.Zip:
        """The sweep that runs `circuit` once for each row of inputs."""
        return bind.sweep(self.symbols(stage), self.values(X, stage))

    def bind(
        self, x: ArrayLike | None = None, stage: Stage = "native", *, measure: bool = True
    ) -> cirq.Circuit:
        """The circuit for one row of inputs, with no symbols left."""
        rows = self.values(x, stage)
        if len(rows) != 1:
            raise QRBMError(f"A circuit takes one row of inputs, not {len(rows)}. Use a sweep.")
        return self.stages.circuit(stage, rows[0], measure=measure)

    def probabilities(self, X: ArrayLike | None = None) -> Floats:
        """The exact P(1) of each measured bit, for each row of inputs."""
        return self._piece().probabilities(self._inputs(X))

    def _piece(self) -> AnyKind:
        return self.group.kind.piece(self.visible, self.units, self.part)

    def _inputs(self, X: ArrayLike | None) -> Floats:
        width = self.group.kind.shape[0]
        if (X is None) != (width == 0):
            wanted = f"{width} inputs in [0, 1]" if width else "no inputs"
            raise QRBMError(f"{self.group.kind.source} takes {wanted}.")
        rows = np.empty((1, 0)) if X is None else check_inputs(X, width)[:, self.visible]
        if not len(rows):
            raise QRBMError("The inputs have no rows.")
        return rows

    def __repr__(self) -> str:
        spans = (f"{span.start}:{span.stop}" for span in (self.visible, self.units))
        return "<Tile: inputs {}, units {}, factor {}>".format(*spans, self.factor)


@dataclass(frozen=True, eq=False, repr=False)
class CompiledLayer:
    kind: AnyKind
    groups: tuple[TileGroup, ...]

    @property
    def source(self) -> Layer | BoltzmannMachine:
        source: Layer | BoltzmannMachine = self.kind.source
        return source

    @property
    def outputs(self) -> int:
        return self.kind.shape[1]

    @cached_property
    def factors(self) -> int:
        """How many circuits each output needs: 1, unless the visibles are split."""
        slices = {index for group in self.groups for index in group.grid.visible}
        return len(slices) * len(self.groups[0].grid.parts)

    @property
    def bound(self) -> float:
        """A proven bound on the total variation distance that a tolerance has cost."""
        return self.kind.bound

    def tiles(self) -> Iterator[Tile]:
        for group in self.groups:
            yield from group

    def combine(self, measured: Floats) -> Floats:
        """The outputs, from each tile's P(1) in `measured[..., tile.factor, tile.units]`."""
        return measured[..., 0, :] if self.factors == 1 else self.kind.combine(measured)

    def rebind(self, source: Layer | BoltzmannMachine) -> "CompiledLayer":
        """The same circuits with other weights."""
        if type(source) is not type(self.source) or source.shape != self.source.shape:
            raise QRBMError(f"Cannot rebind {source} to circuits compiled for {self.source}.")
        kind = self.kind.rebind(source)
        return CompiledLayer(kind, tuple(replace(group, kind=kind) for group in self.groups))

    def __repr__(self) -> str:
        return f"<CompiledLayer: {self.source}, circuits per row: {sum(map(len, self.groups)):,}>"
