"""What noise will do to a network's answers, by the cost model.

A forecast tries the closed form on random inputs, to see how far the outputs vary and how much a
layer magnifies the errors of its inputs. It never sees a row of data.
"""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from math import hypot
from typing import ClassVar

import numpy as np

from qrbm_compile.ir import BoltzmannMachine, Layer, Network
from qrbm_compile.ir.arrays import Floats, Indices
from qrbm_compile.ir.template import Entangler
from qrbm_compile.passes import cost_model
from qrbm_compile.passes.cost_model import CHAIN, Forecast
from qrbm_compile.passes.decompose import DECOMPOSITIONS
from qrbm_compile.passes.stages import Copy, Stages
from qrbm_compile.passes.tile import TileGrid
from qrbm_compile.passes.tolerance import predicted_errors

_ROWS, _UNITS = 48, 32  # The closed form is tried on so many.
_NUDGE = 0.02  # About the error that a layer hands on.


@dataclass(frozen=True, eq=False)
class LayerForecast:
    """Each template's share of a layer's units, with the forecast for those units."""

    mitigations: ClassVar[tuple[str, ...]] = cost_model.MITIGATIONS

    templates: tuple[tuple[float, Forecast], ...]
    gain: float = 0.0  # The error in an output, if every input has an error of 1.
    shrinkage: float = (
        0.0  # The share by which an output falls, if every input has a variance of 1.
    )

    @cached_property
    def signal(self) -> float:
        return 1 - sum(share * float(1 - each.signal.mean()) for share, each in self.templates)

    def error(self, mitigation: str, shots: float, rows: float) -> float:
        """The outputs' mean absolute error, were the inputs exact."""
        return sum(share * each.error(mitigation, shots, rows) for share, each in self.templates)


@dataclass(frozen=True, eq=False, kw_only=True)
class MachineForecast(LayerForecast):
    """A Boltzmann machine's answers are samples, which are judged by their moments."""

    mitigations = ("none",)

    machine: BoltzmannMachine
    stages: Stages

    def error(self, mitigation: str, shots: float, rows: float) -> float:
        return predicted_errors(self.machine, self.stages, shots).moment


def output_error(
    layers: Sequence[LayerForecast], mitigation: str, shots: Sequence[float], rows: float
) -> float:
    """The mean absolute error of a network's outputs, given each layer's shots."""
    error = 0.0
    for layer, own in zip(layers, shots, strict=True):
        fall = min(layer.shrinkage * (error / cost_model.MEAN_ABSOLUTE) ** 2, 1)
        error = hypot(layer.error(mitigation, own, rows), layer.gain * error, fall * CHAIN.limit)
    return error


def circuit_forecast(stages: Stages) -> Forecast:
    """For the measured bits of one template, with the coherent errors that frames would cancel."""
    if stages.copies[0].native.frames > 1:
        return stages.forecast
    stray = np.repeat(list(map(_stray_angle, stages.copies)), len(stages.copies[0].native.measured))
    return replace(stages.forecast, stray=stray)


def _stray_angle(copy: Copy) -> float:
    """The coherent errors of a copy's two-qubit gates, added in squares."""
    figures = copy.target.calibration
    if not (figures.coupler_theta.any() or figures.coupler_phi.any()):
        return 0.0
    place = {coupler: index for index, coupler in enumerate(copy.target.couplers)}
    used = [place[min(g.wires), max(g.wires)] for g in copy.native.gates if type(g) is Entangler]
    return float(np.linalg.norm([figures.coupler_theta[used], figures.coupler_phi[used]]))


@dataclass(frozen=True, eq=False)
class Probe:
    """What a layer's closed form does on random inputs, whichever circuits compute it."""

    source: Layer | BoltzmannMachine
    units: Indices
    outputs: Floats  # Within its network, whose own inputs are spread evenly.
    twin_outputs: Floats
    gain: float = 0.0
    shrinkage: float = 0.0

    def forecast(self, templates: Iterable[tuple[Stages, TileGrid]]) -> LayerForecast:
        templates = list(templates)
        if isinstance(self.source, BoltzmannMachine):
            ((stages, _),) = templates
            return MachineForecast(((1, stages.forecast),), machine=self.source, stages=stages)
        kind, found = DECOMPOSITIONS[self.source.kind], []
        slices_of = np.zeros(self.source.shape[1], dtype=int)
        for _, grid in templates:
            slices_of[grid.units] += len(grid.slices)
        for stages, grid in templates:
            circuit, first = circuit_forecast(stages), grid.units.flat[:1]
            slices, limit = int(slices_of[first[0]]), circuit.response.limit
            if slices > 1:
                factors = np.full((slices * kind.parts, 1), limit)
                limit = kind.combine(self.source, first, factors)[0]
            whole = replace(
                circuit.with_outputs(self.outputs, self.twin_outputs, limit),
                faults=circuit.faults * slices,
                slices=slices,
                shot_noise=kind.shot_noise(slices),
                circuits=len(grid) * grid.units.shape[1] / len(stages.copies),
            )
            found.append((grid.units.size * len(grid.slices) / slices / len(self.units), whole))
        return LayerForecast(tuple(found), self.gain, self.shrinkage)


def probes(network: Network | BoltzmannMachine) -> list[Probe]:
    """One for each layer."""
    nothing = np.empty((0, 0))
    if isinstance(network, BoltzmannMachine):
        return [Probe(network, network.units_in_use()[0], nothing, nothing)]
    rng, found = np.random.default_rng(0), []
    X = rng.random((_ROWS, network.input_width))
    for layer, units in zip(network.layers, network.units_in_use(), strict=True):
        if len(units):
            some = layer.select(np.arange(X.shape[1]), units[:: 1 + len(units) // _UNITS])
            nudges = rng.normal(0, _NUDGE, X.shape)
            inputs = X, np.clip(X + nudges, 0, 1), np.clip(X - nudges, 0, 1), rng.random(X.shape)
            outputs, up, down, twin_outputs = map(some.probabilities, inputs)
            gain = abs(up - outputs).mean() / (_NUDGE * cost_model.MEAN_ABSOLUTE)
            # Only a product is curved in each input, so that noise on them lowers its mean.
            fall = 1 - (up + down).mean() / max(2 * outputs.mean(), 1e-300)
            shrinkage = max(fall, 0) / _NUDGE**2 * DECOMPOSITIONS[layer.kind].independent
            found.append(Probe(layer, units, outputs, twin_outputs, float(gain), float(shrinkage)))
        else:
            found.append(Probe(layer, units, nothing, nothing))
        if layer is not network.layers[-1]:
            X = layer.probabilities(X)
    return found
