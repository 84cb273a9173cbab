"""What a program costs: qubits, gates, depth, duration and error, by layer and by stage."""

from collections.abc import Sequence
from dataclasses import dataclass

from qrbm_compile.passes.estimate import estimate
from qrbm_compile.target import Target
from qrbm_compile.tiles import CompiledLayer


@dataclass(frozen=True)
class LayerReport:
    signal: float


@dataclass(frozen=True)
class Report:
    layers: tuple[LayerReport, ...]
    warnings: tuple[str, ...]


def report(layers: Sequence[CompiledLayer], target: Target) -> Report:
    signals = [estimate(x.groups[0].stages.native, target).signal ** x.factors for x in layers]
    warnings = ("Device noise leaves no signal.",) if min(signals) < 0.05 else ()
    return Report(tuple(map(LayerReport, signals)), warnings)
