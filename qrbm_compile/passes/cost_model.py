"""What noise costs: every fitted constant of the compiler, and the formulas that use them.

Unless a comment says otherwise, a constant was fitted to Cirq's noisy virtual machine for
willow_pink, weber and rainbow. `python -m benchmarks.answers` holds the predictions against it.
"""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from qrbm_compile.ir.arrays import Floats
from qrbm_compile.target import Target
from qrbm_compile.target.calibration import Calibration

NEARLY_DEAD = 5.0  # Times worse than the chip's median. Chosen, and not fitted.
# Bad readout matters only where a unit is measured. Past this, the qubit is trusted with nothing.
BROKEN_READOUT = 0.15
# A qubit's own error stands for the pulses and the waiting around each two-qubit gate.
QUBIT_WEIGHT = 2.5
READOUT_WEIGHT = 2.0  # A wrong bit costs twice its probability in contrast. Exact.

# How often a Boltzmann machine's bit flips, for each fault of a gate on its wire and each T1 that
# it waits. Fitted to the moment errors of ten trained machines, each cut to many lengths.
FLIPS_PER_FAULT, FLIPS_PER_DECAY = 0.5, 1.2

MITIGATIONS = "none", "readout", "twins"
TYPICAL_SWING = 0.18  # Of trained outputs: see `Forecast`.
SWING_PER_SPREAD = 3.0  # Real inputs are correlated, and move outputs further than random ones.
TWIN_SPREAD = 1.5  # The standard deviation of the twins' answers, over that of all candidates.
REAL_DISTORTION = 1.5  # On real rows, over the twins'. It is largest where many inputs are 0 or 1.
DISTORTION_MARGIN = 1.5  # Error bars take so many times the predicted one, which is a median.
SHRINKAGE_WEIGHT = 0.05  # In the shots of a layer that a product layer reads. See `Plan`.
# How far a class trails the winner, in classifiers of gearboxes, digits and MNIST: the mean and the
# standard deviation. Plans expect the price of later rounds by this.
TYPICAL_LEAD, LEAD_SPREAD = 0.55, 0.18
TYPICAL_SHOT_VARIANCE = 0.2  # Of a bit in such a classifier.

# These are choices, and were not fitted.
TOLERABLE_ERROR = 0.04  # Past this, a classifier's answers change.
ENOUGH_ERROR = 0.025  # Below this, few classes change, and automatic shots put the price first.
NEGLIGIBLE_ERROR = 0.01  # Below this, only near ties change, so no plan sets out to buy less.
PRICE_WORTHY_LOSS = 1.15  # A cheaper plan may err this many times more than the best.
QUEUE_WORTHY_SAVING = 1.1  # A further round must divide the price by this, as it waits in a queue.
TWINS_GAIN = 0.9  # Twins cost shots, so they must promise to leave this share of the error.
READOUT_LOSS = 1.03  # Readout is corrected unless that magnifies the error by more than this.
CLEAR_CONTRAST = 6.0  # Standard errors by which twins must show the contrast that they undo.
PLANNED_SHOTS, PLANNED_ROWS = 1000, 100  # The compiler lays units out for a run of this size.

MEAN_ABSOLUTE = 0.8  # Of a standard normal variable.


@dataclass(frozen=True)
class NoiseResponse:
    """How a construction's outputs answer to faults."""

    contrast_per_fault: float  # What a unit loses to a fault that can reach it.
    distortion: float  # The error that no straight line undoes, at a contrast of 1/e.
    growth: float = 1.0  # The distortion grows as this power of the faults.
    limit: float = 0.5  # The output that remains after very many faults.
    distortion_of_strays: float = 0.0  # Without frames, for each square radian of coherent error.


# The distortions were fitted to trained classifiers of gearboxes and digits, on Kingston too.
LADDER = NoiseResponse(0.6, 0.075, growth=1.2)  # Frames make no difference to a ladder.
COMB = NoiseResponse(0.95, 0.016, distortion_of_strays=0.06)
CHAIN = NoiseResponse(0.85, 0.048, limit=0.4, distortion_of_strays=0.035)
DRAWS = NoiseResponse(0.5, 0.0)  # Only for the signal. `tolerance.py` predicts the moments.


@dataclass(frozen=True)
class Forecast:
    """What noise will do to some units' outputs.

    The compiler takes a typical swing and spread, so that weights never decide structure.
    """

    response: NoiseResponse
    faults: Floats  # Those that can reach each unit in one shot, over all its slices.
    misread: Floats  # For each unit: P(0 is read as 1), P(1 is read as 0).
    stray: Floats | float = 0.0  # Coherent errors that no frames cancel, in radians.
    slices: int = 1
    shot_noise: float = 1.0  # As a multiple of one circuit's.
    circuits: float = 1  # How many a row of data runs on this template. They share its twins.
    swing: float = TYPICAL_SWING  # The exact outputs' mean distance from the response's limit.
    spread: float = TYPICAL_SWING  # Their standard deviation over inputs.

    def with_outputs(self, outputs: Floats, twin_outputs: Floats, limit: float) -> "Forecast":
        """For a layer that gives these within its network, on random inputs, and on mere noise."""
        spread = float(np.median(twin_outputs.std(axis=0)))
        standing = float(abs(outputs.mean(axis=0) - limit).mean())
        swing = max(min(TYPICAL_SWING, SWING_PER_SPREAD * spread), standing)
        return replace(self, swing=swing, spread=spread)

    @cached_property
    def gate_signal(self) -> Floats:
        """The share of each output's contrast that reaches the measurement."""
        return np.asarray(np.exp(-np.minimum(self.response.contrast_per_fault * self.faults, 100)))

    @cached_property
    def signal(self) -> Floats:
        """The share of each output's contrast that also survives the measurement."""
        return np.asarray(self.gate_signal * self._readout_signal**self.slices)

    @cached_property
    def distortion(self) -> Floats:
        """Each output's mean absolute error once its contrast is restored, without shot noise."""
        response = self.response
        lost = response.contrast_per_fault * self.faults / self.slices
        of_faults = response.distortion * lost**response.growth
        of_strays = response.distortion_of_strays * self.stray**2
        return np.asarray(np.hypot(of_faults, of_strays) * self.slices**0.5)

    def error(self, mitigation: str, shots: float, rows: float) -> float:
        """The outputs' mean absolute error. Its causes add in squares.

        The mitigation "perfect" restores all contrast for free. No run has it.
        """
        if mitigation == "perfect":
            return _total(self.distortion, self._scatter(shots) / self._contrast)
        if mitigation == "twins":
            twin_shots = shots * (rows * self.circuits) ** 0.5
            slope_error = 0.5 / twin_shots**0.5 / max(TWIN_SPREAD * self.spread, 1e-9)
            restored = min(self.restored_error(shots, rows), 0.5)
            if self._contrast.min() > CLEAR_CONTRAST * slope_error:
                return restored
            # Twins that cannot show the contrast fall back on the readout's response.
            return max(restored, min(self.error("readout", shots, rows), 0.5))
        bent, scatter = self.distortion * self.gate_signal, self._scatter(shots)
        if mitigation == "readout":
            return _total(self.swing * (1 - self.gate_signal), bent, scatter / self._readout_signal)
        offset = (self.misread[:, 0] - self.misread[:, 1]) / 2
        return _total(self.swing * (1 - self.signal), offset, bent, scatter)

    def restored_error(self, shots: float, rows: float) -> float:
        """The error once twins have restored the contrast, which magnifies all that is left.

        It still ranks circuits that are too noisy for twins at this number of shots.
        """
        with_twins = (1 + 2 / (rows * self.circuits) ** 0.5) ** 0.5  # They have shot noise too.
        return _total(self.distortion, self._scatter(shots) * with_twins / self._contrast)

    @cached_property
    def _readout_signal(self) -> Floats:
        return np.asarray(np.maximum(1 - self.misread.sum(axis=1), 1e-9))

    @cached_property
    def _contrast(self) -> Floats:
        """The signal of one circuit."""
        return np.asarray(np.maximum(self.signal ** (1 / self.slices), 1e-9))

    def _scatter(self, shots: float) -> float:
        return float(MEAN_ABSOLUTE * (TYPICAL_SHOT_VARIANCE / shots) ** 0.5 * self.shot_noise)


def _total(*causes: Floats | float) -> float:
    return float(np.mean(np.sqrt(sum(np.square(cause) for cause in causes))))


def best_mitigation(errors: dict[str, float], target: Target) -> str:
    """The default, given the predicted error under each mitigation that is possible."""
    if len(errors) == 1:
        return next(iter(errors))
    # Where other errors are this large, correcting readout only magnifies them.
    helps = errors["readout"] < min(READOUT_LOSS * errors["none"], 2 * TOLERABLE_ERROR)
    free = "readout" if helps and "readout_error" not in target.calibration.assumed else "none"
    return "twins" if errors.get("twins", np.inf) < TWINS_GAIN * errors[free] else free


class Rates(NamedTuple):
    """Pauli errors: of each coupler's gate, and of each qubit's pulse and nanosecond of waiting."""

    coupler: dict[tuple[int, int], float]
    pulse: Floats
    idle: Floats


def rates(target: Target) -> Rates:
    """The calibrated errors, but never less than the causes that are known of them."""
    figures = target.calibration
    idle = _idle_error(figures)
    a, b = target.coupler_ends
    coherent = figures.coupler_theta**2 / 2 + 3 * figures.coupler_phi**2 / 16
    known = coherent + figures.two_qubit_ns * (idle[a] + idle[b])
    gate = np.maximum(figures.coupler_error, known).tolist()
    return Rates(dict(zip(target.couplers, gate, strict=True)), _pulse_error(figures), idle)


def penalties(target: Target) -> tuple[Floats, Floats, NDArray[np.bool_]]:
    """For each coupler: a gate's error, its penalty, and whether it touches a nearly dead part.

    A gate's penalty is 1 plus its error, so gate count decides first. Routes with more gates on
    better couplers erred more, on Willow and on IBM's square lattices alike. Only a gate on a
    nearly dead part costs as much as the many ordinary gates that it is worth.
    """
    figures = target.calibration
    pulse = _pulse_error(figures)
    a, b = target.coupler_ends
    readout = figures.readout_error.mean(axis=1)
    qubits = np.maximum(_excess(readout) * (readout > BROKEN_READOUT), _excess(1 / figures.t1_ns))
    excess = np.maximum(_excess(figures.coupler_error), np.maximum(qubits[a], qubits[b]))
    errors = figures.coupler_error + figures.coupler_theta**2 + QUBIT_WEIGHT * (pulse[a] + pulse[b])
    return errors, 1 + errors + excess, excess > 0


def layer_of_waiting(target: Target) -> float:
    """What a typical qubit errs in waiting for one layer of gates, over a typical gate's error."""
    figures = target.calibration
    idle = _median(_idle_error(figures))
    gate = _median(figures.coupler_error) + 2 * _median(figures.gate_error)
    return idle * (figures.one_qubit_ns + figures.two_qubit_ns) / (gate or 1e-9)


def _idle_error(figures: Calibration) -> Floats:
    return (1 / figures.t1_ns + 1 / figures.tphi_ns) / 2


def _pulse_error(figures: Calibration) -> Floats:
    return np.maximum(figures.gate_error, figures.one_qubit_ns * _idle_error(figures))


def _median(rates: Floats) -> float:
    return float(np.sort(rates)[len(rates) // 2]) if len(rates) else 0.0


def _excess(rates: Floats) -> Floats:
    """How many times the median each rate is, for the nearly dead; 0 for the others."""
    typical = _median(rates)
    ratio = rates / typical if typical else 0 * rates
    return np.where(ratio > NEARLY_DEAD, ratio, 0)
