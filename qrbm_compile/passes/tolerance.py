"""Choose the terms that a Boltzmann machine keeps, so that its noisy samples err least.

Each term brings the prepared distribution closer to the machine's, and costs gates. The prepared
distribution has a closed form, and noise is close to flipping bits independently: gate faults flip
them either way, waiting lets a 1 decay, and readout errs as calibrated. The controls also flip
between one unit's draw and another's, which weakens the covariance of those two. So a route and
the calibration predict the errors, and no circuit is simulated.
"""

from collections import defaultdict
from typing import Literal, NamedTuple

import numpy as np

from qrbm_compile.errors import QRBMError
from qrbm_compile.ir import BoltzmannMachine
from qrbm_compile.ir.arrays import Floats
from qrbm_compile.ir.covariance import compared_units, covariance_error, covariances
from qrbm_compile.passes import cost_model
from qrbm_compile.passes.chip import Chip
from qrbm_compile.passes.decompose.boltzmann import Draws, Truncations
from qrbm_compile.passes.route import route
from qrbm_compile.passes.route.moves import Route
from qrbm_compile.passes.route.pattern import Pattern
from qrbm_compile.passes.stages import Stages
from qrbm_compile.target import Target

Tolerance = float | Literal["auto"]

GROWTH = 1.1  # In the number of terms, from one candidate to the next.
FINALISTS = 3  # Only these get the full search for a route.
# A route that doubles back keeps many qubits alive. Past this, "qvm" could hardly rehearse it.
MAX_LIVE_QUBITS = 17
MAX_RISE = 0.15  # Of the covariance error, when new weights take over the kept terms.


class Flips(NamedTuple):
    """Noise turns each unit's P(1) = p into offset + contrast · p."""

    offset: Floats
    contrast: Floats
    drift: Floats  # A control's mean flips after each unit's draw.


class Errors(NamedTuple):
    """Of a machine's samples, as `Samples` measures them."""

    covariance: float
    moment: float

    @property
    def total(self) -> float:
        """What "auto" minimises. The moment error is far the smaller, and so breaks near ties."""
        return float(np.nan_to_num(self.covariance)) + self.moment


def best_draws(machine: BoltzmannMachine, chip: Chip) -> Draws:
    """The circuit that promises the least error. A quick route of each picks the finalists."""
    truncations, rates = Truncations(machine), cost_model.rates(chip.target)
    if not (any(rates.coupler.values()) or rates.pulse.any() or rates.idle.any()):
        return truncations.longest()
    exact = _Moments.of(machine)

    def error(moments: _Moments, found: Route) -> float:
        return moments.errors(_flips(found, chip.target, machine.shape), exact).total

    drafts, count = dict[Draws, float](), 0
    while draws := truncations.keeping(count):
        draft = route(Pattern.of(draws.logical(), None), chip, draft=True)
        drafts[draws] = error(_Moments.of(machine, draws), draft)
        # Once noise alone errs more than the best circuit, longer ones can only lose.
        if draws.exact or error(exact, draft) > min(drafts.values()):
            break
        count = max(count + 1, int(GROWTH * count))

    errors = dict[Draws, float]()
    for draws in sorted(drafts, key=drafts.__getitem__):
        found = route(Pattern.of(draws.logical(), None), chip)
        if _live_qubits(found) <= MAX_LIVE_QUBITS:
            errors[draws] = error(_Moments.of(machine, draws), found)
        if len(errors) == FINALISTS:
            break
    return min(errors, key=errors.__getitem__)


def predicted_errors(machine: BoltzmannMachine, stages: Stages, shots: float = np.inf) -> Errors:
    """The errors of this many samples. Only the moment error includes their shot noise."""
    assert isinstance(stages.construction, Draws)
    flips = _flips(stages.copies[0].route, stages.target, machine.shape)
    return _Moments.of(machine, stages.construction).errors(flips, _Moments.of(machine), shots)


def check_kept_terms(stages: Stages, old: BoltzmannMachine, new: BoltzmannMachine) -> None:
    """Refuse new weights that the terms which were chosen for the old ones serve far worse."""
    if not stages.construction.bound(new):
        return
    before, after = (predicted_errors(machine, stages) for machine in (old, new))
    if after.moment > 2 * before.moment or after.covariance > before.covariance + MAX_RISE:
        raise QRBMError(
            "With the terms that were kept, the new weights would have a covariance error of "
            f"{after.covariance:.2f} and a moment error of {after.moment:.3f}, where the old had "
            f"{before.covariance:.2f} and {before.moment:.3f}. Compile the new machine instead."
        )


class _Moments(NamedTuple):
    means: Floats  # Of the visible and then the hidden units.
    pairs: Floats  # E[v hᵀ].
    covariances: Floats  # Between visibles.

    @staticmethod
    def of(machine: BoltzmannMachine, draws: Draws | None = None) -> "_Moments":
        """Those that `draws` prepares without noise, or else the machine's own."""
        if draws is None:
            v, h, pairs = machine.moments()
            return _Moments(np.append(v, h), pairs, machine.covariances())
        weights, on = draws.mixture(machine)
        v, h = np.hsplit(on, [machine.shape[0]])
        return _Moments(weights @ on, (v.T * weights) @ h, covariances([(weights, v)]))

    def errors(self, flips: Flips, exact: "_Moments", shots: float = np.inf) -> Errors:
        """After noise."""
        n = len(self.pairs)
        means = flips.offset + flips.contrast * self.means
        linked = self.pairs - np.outer(self.means[:n], self.means[n:])
        pairs = np.outer(flips.contrast[:n], flips.contrast[n:]) * linked
        noisy = np.append(means, pairs + np.outer(means[:n], means[n:]))
        bias = noisy - np.append(exact.means, exact.pairs)
        scatter = 2 / np.pi * abs(noisy * (1 - noisy)) / shots  # Its mean absolute value, squared.

        contrast, drift = (own[:n][compared_units(n)] for own in (flips.contrast, flips.drift))
        kept = np.outer(contrast, contrast) * np.exp(-abs(drift[:, None] - drift))
        missed = covariance_error(kept * self.covariances, exact.covariances)
        return Errors(missed, float(np.sqrt(bias**2 + scatter).mean()))


def _flips(found: Route, target: Target, shape: tuple[int, int]) -> Flips:
    """Follow each wire back from the measurement, with gates as late as the scheduler puts them."""
    figures, rates = target.calibration, cost_model.rates(target)
    decay_per_layer = (figures.one_qubit_ns + figures.two_qubit_ns) / figures.t1_ns
    ends = found.ends(range(len(found.placement)))
    wire_on = {qubit: wire for wire, qubit in enumerate(ends)}
    n, m = shape
    controls = slice(n, None) if m <= n else slice(n)
    up, down, drift, meetings = np.zeros((4, len(ends)))
    layers_after: dict[int, int] = defaultdict(int)
    for move in reversed(found.moves):
        a, b, gates = move.a, move.b, move.gates(target.native_gate.costs)
        layer = max(layers_after[a], layers_after[b])
        for qubit in a, b:
            faults = gates * (rates.coupler[min(a, b), max(a, b)] + rates.pulse[qubit])
            decay = (layer - layers_after[qubit]) * decay_per_layer[qubit]
            either_way = cost_model.FLIPS_PER_FAULT * faults
            up[wire_on[qubit]] += either_way
            down[wire_on[qubit]] += either_way + cost_model.FLIPS_PER_DECAY * decay
            layers_after[qubit] = layer + gates
        if move.meets:
            wires = [wire_on[a], wire_on[b]]
            drift[wires] += (up[controls].sum() + down[controls].sum()) / min(shape)
            meetings[wires] += 1
        if move.swaps:
            wire_on[a], wire_on[b] = wire_on[b], wire_on[a]
    drift[controls] = 0

    kept = np.exp(-up - down)
    offset = (1 - kept) * up / np.maximum(up + down, 1e-300)
    misread = figures.readout_error[ends]
    readable = 1 - misread.sum(axis=1)
    return Flips(
        misread[:, 0] + readable * offset, readable * kept, drift / np.maximum(meetings, 1)
    )


def _live_qubits(found: Route) -> int:
    """The most qubits that a simulation holds at once, if it finishes the nearest one next."""
    pasts = {qubit: 1 << qubit for qubit in found.placement}  # Bit masks of qubits.
    for move in found.moves:
        pasts[move.a] = pasts[move.b] = pasts[move.a] | pasts[move.b]
    left, joined, most = list(pasts.values()), 0, 0
    while left:
        joined = min((joined | past for past in left), key=int.bit_count)
        most = max(most, joined.bit_count() - len(pasts) + len(left))
        left = [past for past in left if past & ~joined]
    return most
