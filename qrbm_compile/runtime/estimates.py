"""From counts to each layer's outputs, with error bars for shot noise and for the device's bias."""

from collections.abc import Sequence
from functools import cached_property
from typing import cast

import numpy as np

from qrbm_compile.compiled import CompiledLayer
from qrbm_compile.ir import Layer
from qrbm_compile.ir.arrays import Floats
from qrbm_compile.runtime import uncertainty
from qrbm_compile.runtime.counts import CORRELATED_SHOTS, Counts
from qrbm_compile.runtime.mitigation import Response, corrected
from qrbm_compile.runtime.result import LayerResult
from qrbm_compile.runtime.uncertainty import REPLICAS
from qrbm_compile.support.bits import spans

_CELLS_AT_ONCE = 2**14  # Each has an ensemble, so rows get their error bars a block at a time.


class Estimate:
    """A layer's outputs by its counts so far. Public arrays have shape (rows, units in use).

    A cell that ran on several qubits is corrected by their mean response, weighted by shots.
    """

    def __init__(self, layer: CompiledLayer, counts: Counts, response: Response) -> None:
        self.layer, self.counts, self._response = layer, counts, response
        self._shots = np.maximum(counts.shots, 1)
        self._shares = counts.shares_by_bit()
        self._frequencies = counts.ones / self._shots
        self._ends = self._by_cell(response.ends[0])

    @cached_property
    def outputs(self) -> Floats:
        return np.clip(self.layer.combine(corrected(self._frequencies, self._ends)), 0, 1)

    @cached_property
    def raw(self) -> Floats:
        return np.clip(self.layer.combine(self._frequencies), 0, 1)

    @property
    def inputs(self) -> Floats:
        """The outputs as the next layer takes them, with 0 for the units that it does not read."""
        inputs = np.zeros((len(self.outputs), self.layer.outputs))
        inputs[:, self.layer.units] = self.outputs
        return inputs

    @property
    def shot_variance(self) -> Floats:
        """Of each output, were the layer's inputs exact."""
        variance = uncertainty.binomial_variance(self.counts.ones, self._shots)
        return self._of_outputs(variance / _contrast(self._likely_ends) ** 2)

    @property
    def bias_variance(self) -> Floats:
        """The square of the error that more shots would leave, were the layer's inputs exact."""
        return self._of_outputs(self._shift**2 + self._distortion**2)

    def ensemble(self, rows: slice, rng: np.random.Generator) -> Floats:
        """The outputs of some rows, followed by values that the truth might as well have."""
        counts, shape = self.counts, self._shots[rows].shape
        shared = int(counts.shots[rows].min(initial=CORRELATED_SHOTS))
        noise = uncertainty.shot_noise(
            counts.ones[rows], self._shots[rows], counts.packed[rows], shared, rng
        )
        # Restoring all the lost contrast would magnify shot noise, and the error bars allow for it.
        noise *= _contrast(self._ends[rows]) / _contrast(self._likely_ends[rows])
        ends = np.moveaxis(self._by_cell(self._response.ends.swapaxes(0, 1), rows), -2, 0)
        ensemble = corrected(self._frequencies[rows] + noise, ends)
        if self._distortion.any() or self._shift.any():
            # Lost contrast shifts all units together, and distortion moves each on its own.
            ensemble[1:] += rng.choice([-1, 1], (REPLICAS, 1, 1, 1)) * self._shift[rows]
            ensemble[1:] += rng.standard_normal((REPLICAS, *shape)) * self._distortion[rows]
        return self.layer.combine(ensemble)

    def with_stderr(self, stderr: Floats) -> LayerResult:
        counts, units = self.counts, self.layer.units
        table = np.zeros((3, len(stderr), self.layer.outputs))
        table[..., units] = self.outputs, stderr, self.raw
        shots = np.zeros(table.shape[1:], int)
        shots[:, units] = counts.shots[:, 0]
        table[:, shots == 0] = np.nan
        packed = counts.packed if shots.max() <= counts.most_kept else None
        return LayerResult(table[0], table[1], table[2], shots, packed, units)

    @cached_property
    def _likely_ends(self) -> Floats:
        return self._by_cell(self._response.likely_ends)

    @cached_property
    def _distortion(self) -> Floats:
        return self._by_cell(self._response.distortion)

    @cached_property
    def _shift(self) -> Floats:
        """How far the contrast that no mitigation has restored is likely to move each cell."""
        likely = np.clip(corrected(self._frequencies, self._likely_ends), 0, 1)
        return np.asarray(likely - np.clip(corrected(self._frequencies, self._ends), 0, 1))

    def _by_cell(self, of_bits: Floats, rows: slice = slice(None)) -> Floats:
        """For each cell of these rows, the mean of a figure over the bits that measured it."""
        cells = np.arange(self._shots.size).reshape(self._shots.shape)[rows]
        flat = of_bits.reshape(len(of_bits), int(np.prod(of_bits.shape[1:])))
        means = self._shares[cells.ravel()] @ flat
        return np.asarray(means).reshape(*cells.shape, *of_bits.shape[1:])

    def _of_outputs(self, variances: Floats) -> Floats:
        """About the variance of each output, given that of each of its factors."""
        run = self.counts.shots > 0
        mean = (variances * run).sum(axis=1) / np.maximum(run.sum(axis=1), 1)
        slices = int(self.layer.slices.max(initial=1))
        return np.asarray(np.minimum(mean * self.layer.kind.shot_noise(slices) ** 2, 0.25))


def _contrast(ends: Floats) -> Floats:
    return np.maximum(ends[..., 1] - ends[..., 0], 1e-6)


def layer_results(
    estimates: Sequence[Estimate], seed: int, *, exact_inputs: bool = False
) -> tuple[LayerResult, ...]:
    """Each layer's outputs. They inherit earlier layers' errors, unless their inputs were exact."""
    rng, rows = np.random.default_rng([seed, 2]), len(estimates[0].outputs)
    errors = [np.empty_like(estimate.outputs) for estimate in estimates]
    widest = max(estimate.counts.shots[0].size for estimate in estimates)
    for block in spans(rows, max(1, _CELLS_AT_ONCE // widest)):
        inputs, input_units = np.empty(0), np.empty(0, int)
        for estimate, error in zip(estimates, errors, strict=True):
            layer, outputs = estimate.layer, estimate.ensemble(block, rng)
            moved: Floats | float = 0.0
            if inputs.size and not exact_inputs:
                used = cast(Layer, layer.source).select(input_units, layer.units)
                moved = uncertainty.inherited(used.probabilities, inputs)
            error[block] = np.minimum(uncertainty.stderr(outputs + moved), 0.5)
            if estimate is not estimates[-1]:
                shots = np.maximum(estimate.counts.shots[block, 0], 1)
                inputs = uncertainty.for_next_layer(outputs, estimate.raw[block], shots)
                inputs, input_units = uncertainty.clipped(inputs + moved), layer.units
    return tuple(map(Estimate.with_stderr, estimates, errors))
