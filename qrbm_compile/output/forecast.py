"""What noise will do to a compiled layer's outputs, from its circuits and its weights."""

from dataclasses import dataclass, replace

import numpy as np

from qrbm_compile.compiled import CompiledLayer, CompiledNetwork
from qrbm_compile.ir.arrays import Floats
from qrbm_compile.passes.cost_model import TYPICAL_SWING, Forecast

_ROWS, _UNITS = 48, 32  # Of the closed form, to see how far outputs swing.
_NUDGE = 0.02  # About the error that a layer hands on.


@dataclass(frozen=True)
class LayerForecast:
    """For each template: its share of the layer, and the forecast for units made of its like."""

    templates: tuple[tuple[float, Forecast], ...]
    gain: float  # The error in the outputs for each error in the inputs.

    @property
    def signal(self) -> float:
        return 1 - sum(share * float(1 - each.signal.mean()) for share, each in self.templates)

    def error(self, mitigation: str, shots: int, rows: int) -> float:
        """Were the inputs exact."""
        return sum(share * each.errors(shots, rows)[mitigation] for share, each in self.templates)

    def thinned(self, kept: float) -> "LayerForecast":
        """For a trained layer whose units keep this share of their inputs."""
        usual = {"swing": TYPICAL_SWING, "spread": TYPICAL_SWING, "shot_noise": 1.0}
        templates = (
            (share, replace(each, faults=kept * each.faults, slices=1, **usual))  # type: ignore[arg-type]
            for share, each in self.templates
        )
        return replace(self, templates=tuple(templates))


def forecasts(program: CompiledNetwork) -> list[LayerForecast]:
    """For each layer, on the inputs that it gets when the network's are spread evenly."""
    rng = np.random.default_rng(0)
    X = rng.random((_ROWS, program.network.input_width))
    return [_forecast(layer, inputs, rng) for layer, inputs in program.exact_inputs(X)]


def _forecast(layer: CompiledLayer, X: Floats, rng: np.random.Generator) -> LayerForecast:
    if not layer.groups:
        return LayerForecast((), 0.0)
    kind, units = layer.kind, layer.units[:: 1 + len(layer.units) // _UNITS]
    piece = kind.piece(layer.source, np.arange(X.shape[1]), units, None)
    nudges = rng.normal(0, _NUDGE, X.shape)
    outputs, nudged = (kind.probabilities(piece, x) for x in (X, np.clip(X + nudges, 0, 1)))
    templates = []
    for group in layer.groups:
        one, first = group.stages.forecast, group.grid.units.flat[:1]
        slices = int(layer.slices[layer.units.searchsorted(first[0])])
        rest = one.response.rest
        if slices > 1:
            rest = kind.combine(layer.source, first, np.full((slices * kind.parts, 1), rest))[0]
        whole = replace(
            one.seeing(outputs, rest),
            faults=one.faults * slices,
            slices=slices,
            shot_noise=kind.shot_noise(slices),
            tiles=len(group),
        )
        share = group.grid.units.size * len(group.grid.slices) / slices / len(layer.units)
        templates.append((share, whole))
    gain = abs(nudged - outputs).mean() / (_NUDGE * np.sqrt(2 / np.pi))
    return LayerForecast(tuple(templates), float(gain))
