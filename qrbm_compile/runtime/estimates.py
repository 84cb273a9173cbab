"""From counts to each layer's outputs, with error bars for shot noise and for the device's bias."""

from collections.abc import Sequence
from functools import cached_property
from typing import cast

import numpy as np
from scipy import sparse

from qrbm_compile.compiled import CompiledLayer
from qrbm_compile.ir import Layer
from qrbm_compile.ir.arrays import Floats
from qrbm_compile.runtime import uncertainty
from qrbm_compile.runtime.counts import CORRELATED_SHOTS, Counts
from qrbm_compile.runtime.mitigation import response
from qrbm_compile.runtime.result import LayerResult
from qrbm_compile.runtime.uncertainty import REPLICAS
from qrbm_compile.support.bits import spans

_CELLS_AT_ONCE = 2**14  # Each has an ensemble, so rows get their error bars a block at a time.


class Estimate:
    """A layer's outputs by its counts so far. Arrays have shape (rows, units in use).

    A cell that ran on several qubits is corrected by their mean response, weighted by shots.
    """

    def __init__(self, layer: CompiledLayer, counts: Counts, mitigation: str, seed: object) -> None:
        self.layer, self.counts = layer, counts
        rng, circuits = np.random.default_rng(cast(int, seed)), counts.circuits.values()
        responses = [response(circuit, mitigation, rng) for circuit in circuits]
        self._shots = np.maximum(counts.shots, 1)
        self._shares = sparse.csr_array((counts.shots.size, 0))
        self._ends, self._likely_ends = np.empty((1 + REPLICAS, 0, 2)), np.empty((0, 2))
        self._distortion = np.empty(0)
        if responses:
            shots = sparse.hstack([circuit.shots_by_bit(counts.shots.size) for circuit in circuits])
            self._shares = sparse.csr_array(shots / self._shots.reshape(-1, 1))
            self._ends = np.concatenate([each.ends for each in responses], axis=1)
            self._likely_ends = np.concatenate([each.likely_ends for each in responses])
            self._distortion = np.concatenate([each.distortion for each in responses])

    @cached_property
    def outputs(self) -> Floats:
        corrected = _corrected(self._frequencies, self._by_cell(self._ends[0]))
        return np.clip(self.layer.combine(corrected), 0, 1)

    @property
    def inputs(self) -> Floats:
        """The outputs as the next layer takes them, with 0 for the units that it does not read."""
        inputs = np.zeros((len(self.outputs), self.layer.outputs))
        inputs[:, self.layer.units] = self.outputs
        return inputs

    @property
    def shot_variance(self) -> Floats:
        """Were the layer's inputs exact."""
        contrast = np.maximum(np.diff(self._by_cell(self._ends[0]))[..., 0], 1e-6)
        return self._combined(
            uncertainty.binomial_variance(self.counts.ones, self._shots) / contrast**2
        )

    @property
    def bias_variance(self) -> Floats:
        """The square of the error that more shots would leave, were the layer's inputs exact."""
        return self._combined(self._shift**2 + self._by_cell(self._distortion) ** 2)

    def ensemble(self, rows: slice, rng: np.random.Generator) -> Floats:
        """The outputs of some rows, followed by values that the truth might as well have."""
        counts, shape = self.counts, self._shots[rows].shape
        shared = min(int(counts.shots[rows].min(initial=CORRELATED_SHOTS)), CORRELATED_SHOTS)
        frequencies = uncertainty.frequencies(
            counts.ones[rows], self._shots[rows], counts.packed[rows], shared, rng
        )
        cells = slice(*(row * int(np.prod(shape[1:])) for row in (rows.start, rows.stop)))
        ends = self._shares[cells] @ self._ends.swapaxes(0, 1).reshape(
            len(self._distortion), 2 * len(self._ends)
        )
        ensemble = _corrected(
            frequencies, np.moveaxis(ends.reshape(*shape, len(self._ends), 2), -2, 0)
        )
        if self._distortion.any() or self._shift.any():
            # Lost contrast shifts all units together, and distortion each on its own.
            together = rng.choice([-1, 1], (REPLICAS, 1, 1, 1))
            apart = rng.standard_normal((REPLICAS, *shape), dtype=np.float32)
            ensemble[1:] += (
                together * self._shift[rows] + apart * self._by_cell(self._distortion)[rows]
            )
        return self.layer.combine(ensemble)

    @cached_property
    def raw(self) -> Floats:
        return np.clip(self.layer.combine(self._frequencies), 0, 1)

    @cached_property
    def _frequencies(self) -> Floats:
        return np.asarray(self.counts.ones / self._shots)

    @cached_property
    def _shift(self) -> Floats:
        """How far the contrast that no mitigation has restored is likely to move each cell."""
        likely, used = (
            np.clip(_corrected(self._frequencies, self._by_cell(ends)), 0, 1)
            for ends in (self._likely_ends, self._ends[0])
        )
        return np.asarray(likely - used)

    def _by_cell(self, of_bits: Floats) -> Floats:
        return np.asarray(self._shares @ of_bits).reshape(*self._shots.shape, *of_bits.shape[1:])

    def _combined(self, variances: Floats) -> Floats:
        """From the factors of each output to about that of the output."""
        run = self.counts.shots > 0
        mean = (variances * run).sum(axis=1) / np.maximum(run.sum(axis=1), 1)
        slices = int(self.layer.slices.max(initial=1))
        return np.asarray(mean * self.layer.kind.shot_noise(slices) ** 2)


def _corrected(frequencies: Floats, ends: Floats) -> Floats:
    low, high = ends[..., 0], ends[..., 1]
    contrast = np.maximum(high - low, 1e-6)  # A replica without any gives a huge error.
    return np.asarray((frequencies - (low + high - contrast) / 2) / contrast)


def layer_results(
    estimates: Sequence[Estimate], seed: int, *, exact_inputs: bool = False
) -> tuple[LayerResult, ...]:
    """Each layer's outputs. They inherit earlier layers' errors, unless inputs were exact."""
    rng, rows = np.random.default_rng([seed, 2]), len(estimates[0].outputs)
    errors = [np.empty_like(estimate.outputs) for estimate in estimates]
    widest = max(estimate.counts.shots[0].size for estimate in estimates)
    for block in spans(rows, max(1, _CELLS_AT_ONCE // max(widest, 1))):
        inputs, before = np.empty(0), estimates[0].layer
        for estimate, error in zip(estimates, errors, strict=True):
            layer, outputs = estimate.layer, estimate.ensemble(block, rng)
            moved: Floats | float = 0.0
            if inputs.size and not exact_inputs:
                used = cast(Layer, layer.source).select(before.units, layer.units)
                moved = uncertainty.inherited(used.probabilities, inputs)
            error[block] = np.minimum(
                uncertainty.stderr(outputs + moved), 0.5
            )  # That spans [0, 1].
            if estimate is not estimates[-1]:
                shots = np.maximum(estimate.counts.shots[block, 0], 1)
                inputs = uncertainty.as_inputs(outputs, estimate.raw[block], shots)
                inputs, before = uncertainty.clipped(inputs + moved), layer
    return tuple(map(_layer_result, estimates, errors))


def _layer_result(estimate: Estimate, stderr: Floats) -> LayerResult:
    counts, layer = estimate.counts, estimate.layer
    table, shots = (
        np.full((3, len(stderr), layer.outputs), np.nan),
        np.zeros((len(stderr), layer.outputs), int),
    )
    table[..., layer.units], shots[:, layer.units] = (
        (estimate.outputs, stderr, estimate.raw),
        counts.shots[:, 0],
    )
    table[:, shots == 0] = np.nan
    whole = counts.shots.max(initial=0) <= counts.most_kept
    return LayerResult(
        table[0], table[1], table[2], shots, counts.packed if whole else None, layer.units
    )
