"""The compiler: a network goes in, and a Program of circuits for one target comes out.

The planner cuts each layer into tiles, and `passes.stages.copies` takes each tile's construction
through the passes: decompose, route, lower and schedule.
"""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import dataclass, replace
from numbers import Real
from typing import Any, Self

from numpy.typing import ArrayLike

from qrbm_compile.compiled import CompiledLayer, CompiledNetwork, TileGroup
from qrbm_compile.errors import QRBMError
from qrbm_compile.ir import BoltzmannMachine, Layer, Network
from qrbm_compile.ir.arrays import check_count
from qrbm_compile.ir.rotation_machine import RotationMachine
from qrbm_compile.model.model import bare_network
from qrbm_compile.output.export import export
from qrbm_compile.output.manifest import Entry
from qrbm_compile.output.report import Report
from qrbm_compile.passes.chip import Chip
from qrbm_compile.passes.planner import Planner
from qrbm_compile.passes.tolerance import Tolerance, check_kept_terms
from qrbm_compile.planning.choice import checked_mitigation
from qrbm_compile.support.choices import Mitigation
from qrbm_compile.support.files import PathLike
from qrbm_compile.target import Target, load_target
from qrbm_compile.target.spelling import listed


def compile(
    network: Network | Layer | BoltzmannMachine,
    target: Target | PathLike = "willow_pink",
    max_qubits: int | None = None,
    *,
    joint: bool | None = None,
    twirl: bool | None = None,
    tolerance: Tolerance = 0.0,
    qubits: Iterable[object] | None = None,
    exclude: Iterable[object] | None = None,
) -> Program:
    """Compile a Network, one layer or a BoltzmannMachine.

    Args:
        target: A Target, the name of a built-in one, or the path of a target file.
        max_qubits: The most qubits in one circuit. Wider layers are split into tiles.
        joint: Whether circuits must give their units' joint distribution. False keeps only each
            unit's own probability, and errs far less. By default, as the network says.
        twirl: Whether runs share their shots among four Pauli frames, in which coherent errors
            cancel. Each is a further sweep row. By default, they do where `joint` is False
            and the frames are worth their price.
        tolerance: The total variation distance that a Boltzmann machine may trade for fewer gates.
            "auto" takes the circuit with the least covariance error under the target's noise.
        qubits: The only qubits to use.
        exclude: Qubits and couplers to keep off.
    """
    network = bare_network(network)
    options = CompileOptions.of(network, max_qubits, joint, twirl, tolerance, qubits, exclude)
    chip = Chip(_usable(load_target(target), options.qubits, options.exclude))
    twirl = not options.joint if options.twirl is None else options.twirl
    planner, layers = Planner(chip, options.max_qubits, joint=options.joint, twirl=twirl), []
    for source, units in zip(network.layers, network.units_in_use(), strict=True):
        tiling = planner.tiling(source, units, options.tolerance)
        groups = tuple(TileGroup(stages, source, grid) for stages, grid in tiling)
        layers.append(CompiledLayer(source, units, groups))
    if isinstance(network, RotationMachine):
        network.check_circuits(sum(map(len, groups)))
    parts = {name: sorted(map(str, vars(options)[name] or ())) for name in ("qubits", "exclude")}
    return Program(network, chip.target, tuple(layers), vars(options) | parts)


@dataclass(frozen=True)
class CompileOptions:
    """The options of `compile`, checked."""

    max_qubits: int | None
    joint: bool
    twirl: bool | None
    tolerance: Tolerance
    qubits: list[object] | None
    exclude: list[object] | None

    @classmethod
    def of(
        cls,
        network: Network | BoltzmannMachine,
        max_qubits: int | None = None,
        joint: bool | None = None,
        twirl: bool | None = None,
        tolerance: Tolerance = 0.0,
        qubits: Iterable[object] | None = None,
        exclude: Iterable[object] | None = None,
    ) -> Self:
        if max_qubits is not None:
            max_qubits = check_count(max_qubits, "max_qubits", least=2, most=10**9)
        for name, flag in ("joint", joint), ("twirl", twirl):
            if flag not in (None, True, False):
                raise QRBMError(f"{name} must be True, False or None, not {flag!r}.")
        if isinstance(tolerance, Real) and 0 <= float(tolerance) < 1:
            tolerance = float(tolerance)
        elif not (isinstance(tolerance, str) and tolerance == "auto"):
            raise QRBMError(
                f"tolerance must be 'auto', or at least 0 and below 1, not {tolerance!r}."
            )
        joint = network.joint if joint is None else bool(joint)
        network.check_compiling(joint=joint, tolerance=tolerance)
        only, avoided = (None if parts is None else listed(parts) for parts in (qubits, exclude))
        return cls(
            max_qubits, joint, None if twirl is None else bool(twirl), tolerance, only, avoided
        )


class Program(CompiledNetwork):
    """A network compiled for a target. Its layers run one after another."""

    def rebind(self, network: Network | Layer | BoltzmannMachine) -> Self:
        """The same circuits with the weights of another network of the same shape and masks."""
        network = bare_network(network)
        if len(network.layers) != len(self.layers):
            raise QRBMError(f"Cannot rebind {network} to circuits compiled for {self.network}.")
        layers = tuple(map(CompiledLayer.rebind, self.layers, network.layers))
        rebound = replace(self, network=network, layers=layers)
        if (tolerance := self.options["tolerance"]) == "auto":
            check_kept_terms(self.groups[0].stages, self.network.as_machine(), network.as_machine())
        elif (bound := layers[0].bound) > tolerance:
            raise QRBMError(
                f"The terms that were kept hold the new weights only within {bound:.3g}, "
                f"and the tolerance is {tolerance:g}. Compile the new machine instead."
            )
        return rebound

    def report(self, shots: int = 1000, rows: int = 100, mitigation: Mitigation = "auto") -> Report:
        """Qubits, gates, depth and duration, and the outputs' error in a run of this size."""
        shots = check_count(shots, "shots", most=10**12)
        rows = check_count(rows, "rows", most=10**12)
        return Report(self, shots, rows, checked_mitigation(mitigation))

    def export(self, folder: PathLike, X: ArrayLike | None = None, **options: Any) -> list[Entry]:
        """Write circuits and their manifest. `output.export.export` lists the options."""
        return export(self, folder, X, **options)

    def _repr_html_(self) -> str:
        return self.report()._repr_html_()

    def __repr__(self) -> str:
        circuits = sum(map(len, self.groups))
        return f"<Program: {self.network} on {self.target.name}, circuits per row: {circuits:,}>"


def _usable(
    whole: Target, qubits: Iterable[object] | None, exclude: Iterable[object] | None
) -> Target:
    target = whole if exclude is None else whole.without(exclude)
    if qubits is None:
        return target
    return target.restricted_to({*whole.restricted_to(qubits).qubits} & {*target.qubits})
