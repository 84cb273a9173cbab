"""A plan at work on some rows: the jobs that each layer still needs, and what their bits say."""

from collections.abc import Mapping, Sequence
from math import ceil

import numpy as np

from qrbm_compile.errors import QRBMError
from qrbm_compile.ir.arrays import Floats, Indices, Mask
from qrbm_compile.planning.plan import TWINS, Plan
from qrbm_compile.runtime.counts import MAX_KEPT_BITS, Counts
from qrbm_compile.runtime.estimates import Estimate, layer_results
from qrbm_compile.runtime.job import Job
from qrbm_compile.runtime.mitigation import NoContrastError, Response
from qrbm_compile.runtime.result import Result
from qrbm_compile.runtime.sweeps import IDLE, Labels, Sweep, Sweeper
from qrbm_compile.support.bits import Bits
from qrbm_compile.target import Target

Sent = Sequence[tuple[Labels, int]]  # Jobs that a round has sent already, each with its shots.


class Measurement:
    """Holds the counts of every layer. Layers are numbered from 0.

    Args:
        chip: Its readout errors are corrected.
        noisy: Whether the bits have the noise that the cost model predicts for the target.
    """

    def __init__(self, plan: Plan, X: Floats, seed: int, chip: Target, *, noisy: bool) -> None:
        self.plan, self.X, self._seed = plan, X, seed
        self._layers = layers = plan.program.layers
        self.sweepers = [
            [Sweeper(bank, layer.factors, chip, noisy) for bank in banks]
            for layer, banks in zip(layers, plan.banks, strict=True)
        ]
        cells = len(X) * sum(layer.factors * len(layer.units) for layer in layers)
        self.counts = [Counts(len(X), x.factors, x.units, MAX_KEPT_BITS // cells) for x in layers]
        self._estimates: dict[int, Estimate] = {}

    def examples(self) -> tuple[tuple[Job, int], ...]:
        """One sweep row for each circuit, and how many such the first round has."""
        found, plan = [], self.plan
        for sweepers, shots in zip(self.sweepers, plan.layer_shots(plan.rounds[0]), strict=True):
            for sweeper in sweepers:
                bank = sweeper.bank
                rows = bank.frames * ceil(plan.data_rows * len(bank.grid) / bank.copies)
                found.append((sweeper.example(ceil(shots / bank.frames)), rows))
        return tuple(found)

    def sweeps(
        self,
        layer: int,
        wanted: Mask,
        shots: int,
        sent: Sent = (),
        *,
        inputs: Floats | None = None,
        money: float = np.inf,
    ) -> list[Sweep]:
        """What gives the wanted (row, unit) this many shots, less those that were sent.

        A circuit's twins go first, and only once.

        Args:
            inputs: By default, the outputs of the layer before.
            money: Shots are cut to fit this, should a run be resumed on dearer circuits.
        """
        if inputs is None:
            inputs = self.estimate(layer - 1).inputs if layer else self.X
        taken, sweeps, plan = self._shots_sent(layer, sent), list[Sweep](), self.plan
        for number, sweeper in enumerate(self.sweepers[layer]):
            data, name = list(sweeper.data(inputs, wanted, shots, taken)), sweeper.blank.circuit
            each, have = plan.twin_shots[layer][number], self._twin_shots(layer, name, sent)
            if have.min() < each and (data or any(labels.circuit == name for labels, _ in sent)):
                rng = np.random.default_rng([self._seed, layer, 1 + number])
                sweeps += sweeper.twins(rng, each, have)
            sweeps += data
        if money < np.inf and plan.bill_for(sweep.size for sweep in sweeps).cost > money + 1e-9:
            if shots > 1:
                return self.sweeps(layer, wanted, shots * 3 // 4, sent, inputs=inputs, money=money)
            if self.counts[layer].shots.any():
                return []
            raise QRBMError(f"The budget is spent, and layer {layer + 1} has not run.")
        return sweeps

    def add(self, layer: int, labels: Labels, bits: Bits) -> None:
        self.counts[layer].add(labels, bits)
        self._estimates.pop(layer, None)

    def estimate(self, layer: int) -> Estimate:
        if layer not in self._estimates:
            try:
                self._estimates[layer] = self._estimate(layer, self.plan.mitigation)
            except NoContrastError as error:
                estimates = [*map(self.estimate, range(layer)), self._estimate(layer, "none")]
                applied = "twins before the last layer" if layer else "none"
                error.result = Result(layer_results(estimates, self._seed), applied, {})
                raise
        return self._estimates[layer]

    @property
    def outputs(self) -> Floats:
        return self.estimate(len(self._layers) - 1).outputs

    def variances(self) -> Floats:
        """Each output's variance from shots, and the square of its bias, with earlier layers'.

        Unlike a result's error bars, these need no closed form of the rows.
        """
        total = np.empty(0)
        for number, layer in enumerate(self._layers):
            estimate, forecast, earlier = self.estimate(number), self.plan.forecasts[number], total
            total = np.array([estimate.shot_variance, estimate.bias_variance])
            if earlier.size:
                reads = np.ones((earlier.shape[-1], len(layer.units)))
                if layer.source.mask is not None:
                    reads *= layer.source.mask[np.ix_(self._layers[number - 1].units, layer.units)]
                of_inputs = earlier @ (reads / np.maximum(reads.sum(axis=0), 1))
                total += forecast.gain**2 * of_inputs
                total[0] += (forecast.shrinkage * of_inputs[0] * estimate.outputs) ** 2
        return total

    def result(self, provenance: Mapping[str, object], *, exact_inputs: bool = False) -> Result:
        estimates = list(map(self.estimate, range(len(self._layers))))
        layers = layer_results(estimates, self._seed, exact_inputs=exact_inputs)
        return Result(layers, self.plan.mitigation, provenance)

    def _estimate(self, layer: int, mitigation: str) -> Estimate:
        counts, rng = self.counts[layer], np.random.default_rng([self._seed, layer])
        return Estimate(self._layers[layer], counts, Response.of(counts, mitigation, rng))

    def _shots_sent(self, layer: int, sent: Sent) -> Indices:
        """For each (row, factor, unit of the layer). It is empty if nothing was sent."""
        own = self._layers[layer]
        taken = np.zeros((len(self.X) * bool(sent), own.factors, own.outputs), int)
        for labels, shots in sent:
            if labels.factor_count != own.factors:
                raise QRBMError(
                    f"Layer {layer + 1} began with {labels.factor_count} circuits for each output, "
                    f"and this program has {own.factors}, so their bits cannot be joined. Resume "
                    "with a target on which as many qubits are usable as when the run began."
                )
            if not labels.twins:
                run = labels.rows != IDLE
                np.add.at(taken, (labels.rows[run], labels.factors[run], labels.units[run]), shots)
        return taken

    def _twin_shots(self, layer: int, circuit: str, sent: Sent) -> Indices:
        known = self.counts[layer].circuits.get(circuit)
        shots = known.twin_shots[:, 0].copy() if known else np.zeros(TWINS, int)
        for labels, each in sent:
            if labels.twins and labels.circuit == circuit:
                np.add.at(shots, labels.rows[:, 0], each)
        return shots
