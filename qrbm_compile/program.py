"""The compiler: a network goes in, and a Program of circuits for one target comes out."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from numbers import Real
from typing import Any

import cirq
from numpy.typing import ArrayLike

from qrbm_compile.compiled import CompiledLayer, Stage, Stages, TileGroup
from qrbm_compile.errors import QRBMError
from qrbm_compile.ir import BoltzmannMachine, Layer, Network
from qrbm_compile.ir.arrays import check_count
from qrbm_compile.model.model import bare_network
from qrbm_compile.output.report import Report, report
from qrbm_compile.passes.bind import MEASUREMENT_KEY
from qrbm_compile.passes.chip import Chip
from qrbm_compile.passes.decompose import AnyKind, decompose
from qrbm_compile.passes.lower import lower
from qrbm_compile.passes.route import route
from qrbm_compile.passes.schedule import schedule
from qrbm_compile.passes.tile import tile
from qrbm_compile.support.files import PathLike
from qrbm_compile.target import Target, load_target

__all__ = ["MEASUREMENT_KEY", "Program", "compile"]

MAX_LISTED_GATES = 5_000_000  # About a gigabyte of Cirq objects.


def compile(
    network: Network | Layer | BoltzmannMachine,
    target: Target | PathLike = "willow_pink",
    max_qubits: int | None = None,
    *,
    tolerance: float = 0.0,
    qubits: Iterable[object] | None = None,
    exclude: Iterable[object] | None = None,
) -> "Program":
    """Compile a Network, one layer or a BoltzmannMachine.

    Args:
        target: A Target, the name of a built-in one, or the path of a target file.
        max_qubits: The most qubits in one circuit. Wider layers are split into tiles.
        tolerance: The total variation distance that a Boltzmann machine may trade for fewer gates.
        qubits: The only qubits to use.
        exclude: Qubits and couplers to keep off.
    """
    network = bare_network(network)
    _check_options(network, max_qubits, tolerance)
    chip = Chip(_usable(load_target(target), qubits, exclude))
    kinds = (decompose(source, tolerance=tolerance) for source in network.layers)
    return Program(network, chip.target, tuple(_layer(kind, chip, max_qubits) for kind in kinds))


def _layer(kind: AnyKind, chip: Chip, max_qubits: int | None) -> CompiledLayer:
    """The passes, once for each shape of tile."""
    groups = []
    for grid in tile(kind, chip, max_qubits):
        piece = grid.example(kind)
        logical = piece.logical()
        routed = route(logical, chip)
        native = schedule(lower(routed, chip.target.gate))
        groups.append(TileGroup(Stages(piece, chip.target, logical, routed, native), kind, grid))
    return CompiledLayer(kind, tuple(groups))


@dataclass(frozen=True, eq=False, repr=False)
class Program:
    """A network compiled for a target. Its layers run one after another."""

    network: Network | BoltzmannMachine
    target: Target
    layers: tuple[CompiledLayer, ...]

    def circuits(
        self, x: ArrayLike | None = None, stage: Stage = "native", *, measure: bool = True
    ) -> list[cirq.Circuit]:
        """Every circuit for one row of inputs. Later layers get the exact outputs of earlier ones.

        Without its measurement, a circuit still needs |0⟩ inputs and leaves the visibles scrambled.
        """
        groups = [group for layer in self.layers for group in layer.groups]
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

    def exact_inputs(self, X: Any) -> Iterator[tuple[CompiledLayer, ArrayLike | None]]:
        """Each layer with its inputs: `X` for the first, then exact evaluation's."""
        for layer in self.layers:
            yield layer, X
            if X is not None and layer is not self.layers[-1]:
                X = layer.kind.probabilities(X)

    def rebind(self, network: Network | Layer | BoltzmannMachine) -> "Program":
        """The same circuits with the weights of another network of the same shape. No routing."""
        network = bare_network(network)
        if len(sources := network.layers) != len(self.layers):
            raise QRBMError(f"Cannot rebind {network} to circuits compiled for {self.network}.")
        layers = tuple(map(CompiledLayer.rebind, self.layers, sources))
        return replace(self, network=network, layers=layers)

    def report(self) -> Report:
        """Qubits, gates, depth, duration and estimated error, by layer and by stage."""
        return report(self.layers, self.target)

    def export(self, folder: PathLike, X: ArrayLike | None = None, **options: Any) -> None:
        """Write circuits and their manifest. `output.export.export` lists the options."""
        from qrbm_compile.output.export import export

        export(self, folder, X, **options)

    def _repr_html_(self) -> str:
        return self.report()._repr_html_()

    def __repr__(self) -> str:
        circuits = sum(len(group) for layer in self.layers for group in layer.groups)
        return f"<Program: {self.network} on {self.target.name}, circuits per row: {circuits:,}>"


def _usable(
    whole: Target, qubits: Iterable[object] | None, exclude: Iterable[object] | None
) -> Target:
    target = whole if exclude is None else whole.without(exclude)
    if qubits is None:
        return target
    return target.restricted_to({*whole.restricted_to(qubits).qubits} & {*target.qubits})


def _check_options(network: object, max_qubits: int | None, tolerance: object) -> None:
    if max_qubits is not None:
        check_count(max_qubits, "max_qubits", least=2, most=10**9)
    if not (isinstance(tolerance, Real) and 0 <= float(tolerance) < 1):
        raise QRBMError(f"tolerance must be at least 0 and below 1, not {tolerance!r}.")
    if tolerance and not isinstance(network, BoltzmannMachine):
        raise QRBMError("Only a Boltzmann machine takes a tolerance. Layers are always exact.")
