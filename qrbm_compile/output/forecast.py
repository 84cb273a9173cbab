"""What noise will do to a compiled layer's answers, and what would make that less."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from itertools import islice
from typing import Any, ClassVar

import numpy as np

from qrbm_compile.compiled import CompiledLayer, CompiledNetwork
from qrbm_compile.ir import BoltzmannMachine
from qrbm_compile.ir.arrays import Floats
from qrbm_compile.passes.cost_model import MITIGATIONS, TOLERABLE_ERROR, TYPICAL_SWING, Forecast
from qrbm_compile.passes.tolerance import moment_error

_ROWS, _UNITS = 48, 32  # Of the closed form, to see how far outputs swing.
_NUDGE = 0.02  # About the error that a layer hands on.
_FAN_INS = 32, 16, 8, 4


@dataclass(frozen=True)
class LayerForecast:
    """For each template: its share of the layer, and the forecast for units made of its like."""

    mitigations: ClassVar[tuple[str, ...]] = MITIGATIONS
    shortened_by: ClassVar[str] = "A lower max_qubits"

    layer: CompiledLayer
    options: dict[str, Any]
    templates: tuple[tuple[float, Forecast], ...]
    gain: float = 0.0  # The error in the outputs for each error in the inputs.

    @property
    def signal(self) -> float:
        return 1 - sum(share * float(1 - each.signal.mean()) for share, each in self.templates)

    def error(self, mitigation: str, shots: int, rows: int) -> float:
        """The outputs' mean absolute error, were the inputs exact."""
        return sum(share * each.errors(shots, rows)[mitigation] for share, each in self.templates)

    @property
    def meaning(self) -> str:
        """What the circuits keep, and what `error` is."""
        joint = self.options["joint"]
        kept = "their units' joint distribution" if joint else "each unit's own probability"
        return f"Circuits give {kept} (joint={joint})."

    def remedies(self, shots: int, rows: int) -> Iterator[str]:
        def least(forecast: LayerForecast, shots: int) -> float:
            return min(forecast.error(name, shots, rows) for name in self.mitigations)

        layer: Any = self.layer
        if self.options["joint"] and layer.factors == 1 and not layer.kind.independent:
            yield "compile with joint=False (--no-joint), if no correlations are needed"
        else:
            enough = (n for n in (10 * shots, 100 * shots) if least(self, n) < TOLERABLE_ERROR)
            yield from (f"take {n:,} shots" for n in islice(enough, 1))
        widest = layer.source.fan_in[layer.units].max()
        # Training has less to work with at a low fan-in, so that must promise a margin.
        narrow = (
            k
            for k in _FAN_INS
            if k < widest and least(self._thinned(k / widest), shots) < 0.6 * TOLERABLE_ERROR
        )
        yield from (f"train with fan_in={k} (--fan-in {k})" for k in islice(narrow, 1))

    def _thinned(self, kept: float) -> "LayerForecast":
        """For a trained layer whose units keep this share of their inputs."""
        usual: Any = {"swing": TYPICAL_SWING, "spread": TYPICAL_SWING, "shot_noise": 1.0}
        templates = (
            (share, replace(each, faults=kept * each.faults, slices=1, **usual))
            for share, each in self.templates
        )
        return replace(self, templates=tuple(templates))


class MachineForecast(LayerForecast):
    """A Boltzmann machine's answers are samples, which are judged by their moments."""

    mitigations = ("none",)
    shortened_by = "A larger tolerance"

    def error(self, mitigation: str, shots: int, rows: int) -> float:
        machine: Any = self.layer.source
        return moment_error(machine, self.layer.groups[0].stages, shots)

    @property
    def meaning(self) -> str:
        return "A machine's output error is the mean absolute error of E[v], E[h] and E[v·h]."

    def remedies(self, shots: int, rows: int) -> Iterator[str]:
        if self.options["tolerance"] != "auto":
            yield 'try tolerance="auto" (--tolerance auto)'


def forecasts(program: CompiledNetwork) -> list[LayerForecast]:
    """For each layer, on the inputs that it gets when the network's are spread evenly."""
    if isinstance(program.network, BoltzmannMachine):
        (layer,) = program.layers
        return [MachineForecast(layer, program.options, ((1, layer.groups[0].stages.forecast),))]
    rng = np.random.default_rng(0)
    X = rng.random((_ROWS, program.network.input_width))
    return [_forecast(layer, program.options, own, rng) for layer, own in program.exact_inputs(X)]


def _forecast(
    layer: CompiledLayer, options: dict[str, Any], X: Floats, rng: np.random.Generator
) -> LayerForecast:
    if not layer.groups:
        return LayerForecast(layer, options, ())
    kind, units = layer.kind, layer.units[:: 1 + len(layer.units) // _UNITS]
    piece = kind.piece(layer.source, np.arange(X.shape[1]), units, None)
    nudges = rng.normal(0, _NUDGE, X.shape)
    inputs = X, np.clip(X + nudges, 0, 1), rng.random(X.shape)
    outputs, nudged, of_twins = (kind.probabilities(piece, x) for x in inputs)
    templates = []
    for group in layer.groups:
        one, first = group.stages.forecast, group.grid.units.flat[:1]
        slices = int(layer.slices[layer.units.searchsorted(first[0])])
        rest = one.response.rest
        if slices > 1:
            rest = kind.combine(layer.source, first, np.full((slices * kind.parts, 1), rest))[0]
        whole = replace(
            one.with_outputs(outputs, of_twins, rest),
            faults=one.faults * slices,
            slices=slices,
            shot_noise=kind.shot_noise(slices),
            tiles=len(group),
        )
        share = group.grid.units.size * len(group.grid.slices) / slices / len(layer.units)
        templates.append((share, whole))
    gain = abs(nudged - outputs).mean() / (_NUDGE * np.sqrt(2 / np.pi))
    return LayerForecast(layer, options, tuple(templates), float(gain))
