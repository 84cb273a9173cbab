"""What noise costs: every fitted constant of the compiler, and the formulas that use them.

Unless a comment says otherwise, a constant was fitted to Cirq's noisy virtual machine for
willow_pink, weber and rainbow. `python -m benchmarks.answers` holds the predictions against it.
"""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from qrbm_compile.ir.arrays import Floats
from qrbm_compile.target import Target

NEARLY_DEAD = 5.0  # Times worse than the chip's median. Chosen, and not fitted.
# A qubit's own error stands for the pulses and the waiting around each two-qubit gate.
QUBIT_WEIGHT = 2.5
READOUT_WEIGHT = 2.0  # A wrong bit costs twice its probability in contrast. Exact.
SNAKE_CNOTS = 1.2  # The CNOTs that err as much as the two layers for which a snaking ladder waits.


MITIGATIONS = "none", "readout", "twins"
HANDED_ON = 0.7  # The share of a layer's error that reappears in the outputs of the next.
TOLERABLE_ERROR = 0.04
PLANNED_SHOTS, PLANNED_ROWS = 1000, 100  # For each unit and row: the run that plans are made for.


@dataclass(frozen=True)
class NoiseResponse:
    """How a construction's outputs answer to faults."""

    contrast_per_fault: float  # What a unit loses to a fault that can reach it.
    distortion: float  # What is left after the best line is undone, at one such fault.
    swing: float  # The typical distance of a trained output from where noise pulls it.


LADDER = NoiseResponse(0.5, 0.1, 0.15)
COMB = NoiseResponse(1.1, 0.01, 0.15)
CHAIN = NoiseResponse(0.5, 0.1, 0.15)
DRAWS = NoiseResponse(0.5, 0.1, 0.15)


@dataclass(frozen=True)
class Forecast:
    """What noise will do to some units' outputs."""

    response: NoiseResponse
    faults: Floats  # Those that can reach each unit in one shot, over all its slices.
    misread: Floats  # For each unit: P(0 is read as 1), P(1 is read as 0).
    slices: int = 1
    shot_noise: float = 1.0  # Over that of one circuit.

    @property
    def signal(self) -> Floats:
        """The share of each output's contrast that survives."""
        return np.asarray(self._gate_signal * (1 - self.misread.sum(axis=1)) ** self.slices)

    def errors(self, shots: float, rows: int) -> dict[str, float]:
        """The outputs' mean absolute error under each mitigation."""
        response, gates, signal = self.response, self._gate_signal, self.signal
        sigma = 0.5 / np.sqrt(shots) * self.shot_noise
        bent = response.distortion * gates * -np.log(gates + 1e-300)
        offset = (self.misread[:, 0] - self.misread[:, 1]) / 2
        readout = np.maximum(signal, 1e-9) / np.maximum(gates, 1e-9)
        one = np.maximum(signal, 1e-9) ** (1 / self.slices)
        causes = {
            "none": (response.swing * (1 - signal), offset, bent, sigma),
            "readout": (response.swing * (1 - gates), bent, sigma / readout),
            "twins": (bent / np.maximum(gates, 1e-9), sigma * np.sqrt(1 + 2 / np.sqrt(rows)) / one),
        }
        return {
            name: float(np.sqrt(sum(np.square(c) for c in each)).mean() * 0.8)
            for name, each in causes.items()
        }

    @property
    def _gate_signal(self) -> Floats:
        return np.asarray(np.exp(-self.response.contrast_per_fault * self.faults))


def best_mitigation(errors: dict[str, float], *, readout: bool) -> str:
    """The least predicted error. `readout` says whether the target has figures to correct with."""
    return min((name for name in errors if readout or name != "readout"), key=errors.__getitem__)


class Rates(NamedTuple):
    """Pauli errors: of each coupler's gate, and of each qubit's pulse and nanosecond of waiting."""

    coupler: Floats
    pulse: Floats
    idle: Floats


def rates(target: Target) -> Rates:
    """The calibrated errors, but never less than the causes that are known of them."""
    figures = target.calibration
    idle = (1 / figures.t1_ns + 1 / figures.tphi_ns) / 2
    a, b = np.array(target.couplers, dtype=int).reshape(-1, 2).T
    coherent = figures.coupler_theta**2 / 2 + 3 * figures.coupler_phi**2 / 16
    known = coherent + figures.two_qubit_ns * (idle[a] + idle[b])
    pulse = np.maximum(figures.gate_error, figures.one_qubit_ns * idle)
    return Rates(np.maximum(figures.coupler_error, known), pulse, idle)


def prices(target: Target) -> tuple[Floats, Floats, NDArray[np.bool_]]:
    """For each coupler: a gate's error, its price, and whether it touches a nearly dead part."""
    figures = target.calibration
    decay = figures.one_qubit_ns * (1 / figures.t1_ns + 1 / figures.tphi_ns) / 2
    own = QUBIT_WEIGHT * np.maximum(figures.gate_error, decay)
    a, b = np.array(target.couplers, dtype=int).reshape(-1, 2).T
    qubits = np.maximum(_excess(figures.readout_error.mean(axis=1)), _excess(1 / figures.t1_ns))
    excess = np.maximum(_excess(figures.coupler_error), np.maximum(qubits[a], qubits[b]))
    errors = figures.coupler_error + figures.coupler_theta**2 + own[a] + own[b]
    return errors, 1 + errors + excess, excess > 0


def _excess(rates: Floats) -> Floats:
    """How many times the median each rate is, for the nearly dead; 0 for the others."""
    typical = np.sort(rates)[len(rates) // 2] if len(rates) else 0
    ratio = rates / typical if typical else 0 * rates
    return np.where(ratio > NEARLY_DEAD, ratio, 0)
