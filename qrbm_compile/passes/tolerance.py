"""Choose the terms that a Boltzmann machine keeps, for the least moment error on a noisy chip.

Each term brings the prepared distribution closer to the machine's, and costs gates. The prepared
distribution has a closed form, and noise is close to flipping each unit's bit independently at the
end: gate faults flip it either way, waiting lets a 1 decay, and readout errs as calibrated. So a
route and the calibration predict the moments, and no circuit is simulated.
"""

from collections import defaultdict
from typing import Literal, NamedTuple

import numpy as np

from qrbm_compile.ir import BoltzmannMachine
from qrbm_compile.ir.arrays import Floats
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


class Flips(NamedTuple):
    """Noise turns each unit's P(1) = p into offset + contrast · p."""

    offset: Floats
    contrast: Floats


def finalists(machine: BoltzmannMachine, chip: Chip) -> list[Draws]:
    """The circuits that promise the least moment error, judged by a quick route of each."""
    truncations, rates = Truncations(machine), cost_model.rates(chip.target)
    if not (any(rates.coupler.values()) or rates.pulse.any() or rates.idle.any()):
        return [truncations.longest()]
    errors, count = dict[Draws, float](), 0
    while draws := truncations.keeping(count):
        draft = route(Pattern.of(draws.logical(), None), chip, draft=True)
        flips = _flips(draft, chip.target)
        errors[draws] = _error(machine, draws, flips)
        # Once noise alone errs more than the best circuit, longer ones can only lose.
        if draws.exact or _error(machine, None, flips) > GROWTH * min(errors.values()):
            break
        count = max(count + 1, int(GROWTH * count))
    return sorted(errors, key=errors.__getitem__)[:FINALISTS]


def moment_error(machine: BoltzmannMachine, stages: Stages, shots: float = np.inf) -> float:
    """The mean absolute error that samples will have in E[v], E[h] and E[v·h]."""
    assert isinstance(stages.construction, Draws)
    flips = _flips(stages.copies[0].route, stages.target)
    return _error(machine, stages.construction, flips, shots)


def _flips(found: Route, target: Target) -> Flips:
    """Follow each wire back from the measurement, with gates as late as the scheduler puts them."""
    figures, rates = target.calibration, cost_model.rates(target)
    decay_per_layer = (figures.one_qubit_ns + figures.two_qubit_ns) / figures.t1_ns
    ends = found.ends(range(len(found.placement)))
    wire_on = {qubit: wire for wire, qubit in enumerate(ends)}
    faults, decay = np.zeros((2, len(ends)))
    layers_after: dict[int, int] = defaultdict(int)
    for move in reversed(found.moves):
        a, b, gates = move.a, move.b, move.gates(target.native_gate.costs)
        layer = max(layers_after[a], layers_after[b])
        for qubit in a, b:
            wire = wire_on[qubit]
            faults[wire] += gates * (rates.coupler[min(a, b), max(a, b)] + rates.pulse[qubit])
            decay[wire] += (layer - layers_after[qubit]) * decay_per_layer[qubit]
            layers_after[qubit] = layer + gates
        if move.swaps:
            wire_on[a], wire_on[b] = wire_on[b], wire_on[a]

    up = cost_model.FLIPS_PER_FAULT * faults
    both_ways = 2 * up + cost_model.FLIPS_PER_DECAY * decay
    kept = np.exp(-both_ways)
    offset = (1 - kept) * up / np.maximum(both_ways, 1e-300)
    misread = figures.readout_error[ends]
    readable = 1 - misread.sum(axis=1)
    return Flips(misread[:, 0] + readable * offset, readable * kept)


def _error(
    machine: BoltzmannMachine, draws: Draws | None, flips: Flips, shots: float = np.inf
) -> float:
    """Without `draws`, the error of noise alone, on the machine's exact distribution."""
    exact, n = machine.moments(), machine.shape[0]
    v, h, pairs = draws.moments(machine) if draws else exact
    means = flips.offset + flips.contrast * np.concatenate([v, h])
    covariances = np.outer(flips.contrast[:n], flips.contrast[n:]) * (pairs - np.outer(v, h))
    noisy = np.append(means, covariances + np.outer(means[:n], means[n:]))
    bias = noisy - np.concatenate([moment.ravel() for moment in exact])
    scatter = 2 / np.pi * abs(noisy * (1 - noisy)) / shots  # The square of its mean absolute value.
    return float(np.sqrt(bias**2 + scatter).mean())
