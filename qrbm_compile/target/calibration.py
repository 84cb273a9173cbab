"""A chip's error rates and durations, and the noise model that they imply."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import cirq
import cirq_google
import numpy as np
from numpy.typing import ArrayLike

from qrbm_compile.ir.arrays import Floats

MAX_ERROR = 0.5
MIN_COHERENCE_NS = 1000

# What stands in for a figure that a source leaves out: about the medians of willow_pink.
TYPICAL_COUPLER = {"coupler_error": 0.0035, "coupler_theta": 0.0, "coupler_phi": 0.0}
TYPICAL_QUBIT: dict[str, ArrayLike] = {
    "gate_error": 0.0004,
    "t1_ns": 70_000.0,
    "tphi_ns": 75_000.0,
    "readout_error": (0.004, 0.011),
}
TYPICAL_DURATIONS = {"one_qubit_ns": 25.0, "two_qubit_ns": 42.0, "readout_ns": 600.0}
TYPICAL: dict[str, ArrayLike] = {**TYPICAL_COUPLER, **TYPICAL_QUBIT, **TYPICAL_DURATIONS}


@dataclass(frozen=True, eq=False, repr=False)
class Calibration:
    """Figures for each coupler and each qubit, in the order of the target's. Errors are Pauli's."""

    coupler_error: Floats
    coupler_theta: Floats  # The native gate is followed by FSim(theta, phi).
    coupler_phi: Floats
    gate_error: Floats
    t1_ns: Floats
    tphi_ns: Floats
    readout_error: Floats  # A row for each qubit: P(0 is read as 1), P(1 is read as 0).
    one_qubit_ns: float
    two_qubit_ns: float
    readout_ns: float
    assumed: tuple[str, ...] = ()  # The fields that hold typical figures only.

    @classmethod
    def filled(cls, figures: Mapping[str, Any], *, qubits: int, couplers: int) -> "Calibration":
        """From any of the fields, each given once for the chip or for each part of it."""
        fields: dict[str, Any] = {**TYPICAL, **figures}
        for name in TYPICAL_COUPLER:
            fields[name] = np.full(couplers, fields[name], dtype=float)
        for name, typical in TYPICAL_QUBIT.items():
            fields[name] = np.full((qubits, *np.shape(typical)), fields[name], dtype=float)
        return cls(**fields, assumed=tuple(name for name in TYPICAL if name not in figures))

    def select(self, *, qubits: Sequence[int], couplers: Sequence[int]) -> "Calibration":
        """The figures of some qubits and couplers only."""
        kept = {name: getattr(self, name)[list(qubits)] for name in TYPICAL_QUBIT}
        kept |= {name: getattr(self, name)[list(couplers)] for name in TYPICAL_COUPLER}
        return replace(self, **kept)

    def noise_properties(
        self, qubits: Sequence[cirq.Qid], couplers: Sequence[tuple[int, int]], gate: cirq.Gate
    ) -> cirq_google.GoogleNoiseProperties:
        """These figures as the parameters of Google's noise model."""
        errors = {
            cirq.OpIdentifier(cirq.PhasedXZGate, qubit): float(error)
            for qubit, error in zip(qubits, self.gate_error, strict=True)
        }
        angles = {}
        for index, (a, b) in enumerate(couplers):
            theta, phi = self.coupler_theta[index], self.coupler_phi[index]
            for pair in (qubits[a], qubits[b]), (qubits[b], qubits[a]):
                operation = cirq.OpIdentifier(_modelled_type(gate), *pair)
                errors[operation] = float(self.coupler_error[index])
                if theta or phi:
                    angles[operation] = cirq.PhasedFSimGate(theta=theta, phi=phi)
        readout = np.maximum(self.readout_error, 1e-12)  # The model divides by these.
        return cirq_google.GoogleNoiseProperties(
            gate_times_ns={
                cirq.PhasedXZGate: self.one_qubit_ns,
                _modelled_type(gate): self.two_qubit_ns,
                cirq.MeasurementGate: self.readout_ns,
            },
            t1_ns=dict(zip(qubits, self.t1_ns.tolist(), strict=True)),
            tphi_ns=dict(zip(qubits, self.tphi_ns.tolist(), strict=True)),
            readout_errors=dict(zip(qubits, readout.tolist(), strict=True)),
            gate_pauli_errors=errors,
            fsim_errors=angles,
        )


def _modelled_type(gate: cirq.Gate) -> type[cirq.Gate]:
    modelled = cirq_google.GoogleNoiseProperties.two_qubit_gates()
    return next(kind for kind in type(gate).__mro__ if kind in modelled)
