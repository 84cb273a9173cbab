"""What noise costs: every fitted constant of the compiler, and the formulas that use them.

Unless a comment says otherwise, a constant was fitted to Cirq's noisy virtual machine for
willow_pink, weber and rainbow. `python -m benchmarks.answers` holds the predictions against it.
"""

from dataclasses import dataclass, replace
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
TYPICAL_SWING = 0.15  # Of trained outputs: see `Forecast`.
SWING_PER_SPREAD = 3.0  # Real inputs are correlated, and swing outputs further than even ones.
TWIN_SPREAD = 1.5  # The standard deviation of the twins' answers, over that of all candidates.

# These are choices, and were not fitted.
TOLERABLE_ERROR = 0.04  # A third of the usual gap between a classifier's two largest outputs.
TWINS_GAIN = 0.9  # Twins cost shots, so they must promise to leave this share of the error.
READOUT_LOSS = 1.03  # Readout is corrected unless that magnifies the error by more than this.
CLEAR_CONTRAST = 6.0  # Standard errors by which twins must show the contrast that they undo.
PLANNED_SHOTS, PLANNED_ROWS = 1000, 100  # For each unit and row: the run that plans are made for.

_MEAN_ABSOLUTE = 0.8  # Of a standard normal variable.


@dataclass(frozen=True)
class NoiseResponse:
    """How a construction's outputs answer to faults."""

    contrast_per_fault: float  # What a unit loses to a fault that can reach it.
    distortion: float  # The error that no straight line undoes, at a contrast of 1/e.
    growth: float = 1.0  # It grows as this power of the faults.
    rest: float = 0.5  # The output towards which faults pull.


LADDER = NoiseResponse(0.6, 0.055, growth=1.7)
COMB = NoiseResponse(0.95, 0.012)
CHAIN = NoiseResponse(0.85, 0.03, rest=0.4)
DRAWS = NoiseResponse(0.5, 0.0)  # Only for the signal. `tolerance.py` predicts the moments.


@dataclass(frozen=True)
class Forecast:
    """What noise will do to some units' outputs.

    The planner takes a typical swing and spread, so that weights never decide structure.
    """

    response: NoiseResponse
    faults: Floats  # Those that can reach each unit in one shot, over all its slices.
    misread: Floats  # For each unit: P(0 is read as 1), P(1 is read as 0).
    slices: int = 1
    shot_noise: float = 1.0  # Over that of one circuit.
    tiles: int = 1  # That share the template, and so its twins.
    swing: float = TYPICAL_SWING  # The exact outputs' mean distance from where noise pulls them.
    spread: float = TYPICAL_SWING  # Their standard deviation over inputs.

    def with_outputs(self, outputs: Floats, of_twins: Floats, rest: float) -> "Forecast":
        """For a layer that gives these within its network, on random inputs, and on mere noise."""
        spread = float(np.median(of_twins.std(axis=0)))
        standing = float(abs(outputs.mean(axis=0) - rest).mean())
        swing = max(min(TYPICAL_SWING, SWING_PER_SPREAD * spread), standing)
        return replace(self, swing=swing, spread=spread)

    @property
    def signal(self) -> Floats:
        """The share of each output's contrast that survives."""
        readout = np.maximum(1 - self.misread.sum(axis=1), 0) ** self.slices
        return np.asarray(self._gate_signal * readout)

    def errors(self, shots: float, rows: int) -> dict[str, float]:
        """The outputs' mean absolute error under each mitigation. Causes add in squares."""
        gates, signal = self._gate_signal, self.signal
        bent = self._distortion * gates
        offset = (self.misread[:, 0] - self.misread[:, 1]) / 2
        readout = np.maximum(1 - self.misread.sum(axis=1), 1e-9)
        twin_shots = shots * np.sqrt(rows * self.tiles)
        slope_error = 0.5 / np.sqrt(twin_shots) / max(TWIN_SPREAD * self.spread, 1e-9)
        clear = self._contrast.min() > CLEAR_CONTRAST * slope_error
        return {
            "none": _total(self.swing * (1 - signal), offset, bent, self._scatter(shots)),
            "readout": _total(self.swing * (1 - gates), bent, self._scatter(shots) / readout),
            "twins": min(self.restored_error(shots, rows), 0.5) if clear else 0.5,
        }

    def restored_error(self, shots: float, rows: int) -> float:
        """The error once twins have restored the contrast, which magnifies all that is left.

        It still ranks circuits that are too noisy for twins at this number of shots.
        """
        with_twins = np.sqrt(1 + 2 / np.sqrt(rows * self.tiles))  # They have shot noise too.
        return _total(self._distortion, self._scatter(shots) * with_twins / self._contrast)

    @property
    def _gate_signal(self) -> Floats:
        return np.asarray(np.exp(-np.minimum(self.response.contrast_per_fault * self.faults, 100)))

    @property
    def _distortion(self) -> Floats:
        lost = self.response.contrast_per_fault * self.faults / self.slices
        return np.asarray(self.response.distortion * self.slices**0.5 * lost**self.response.growth)

    @property
    def _contrast(self) -> Floats:
        """Of one circuit."""
        return np.asarray(np.maximum(self.signal ** (1 / self.slices), 1e-9))

    def _scatter(self, shots: float) -> float:
        return float(_MEAN_ABSOLUTE * 0.5 / np.sqrt(shots) * self.shot_noise)


def _total(*causes: Floats | float) -> float:
    return float(np.mean(np.sqrt(sum(np.square(cause) for cause in causes))))


def best_mitigation(errors: dict[str, float], *, readout: bool = True) -> str:
    """The default. `readout` says whether the target has readout errors to correct with."""
    if len(errors) == 1:
        return next(iter(errors))
    # Where other errors are this large, correcting readout only magnifies them.
    helps = errors["readout"] < min(READOUT_LOSS * errors["none"], 2 * TOLERABLE_ERROR)
    free = "readout" if readout and helps else "none"
    return "twins" if errors["twins"] < TWINS_GAIN * errors[free] else free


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


def prices(target: Target) -> tuple[Floats, Floats, NDArray[np.bool_]]:
    """For each coupler: a gate's error, its price, and whether it touches a nearly dead part.

    A gate's price is 1 plus its error, so gate count decides first. Routes with more gates on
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
