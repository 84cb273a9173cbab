"""Predict the faults of a scheduled circuit from its target's calibration."""

from collections import defaultdict
from dataclasses import dataclass
from math import exp

import numpy as np

from qrbm_compile.ir.arrays import Floats
from qrbm_compile.ir.template import Entangler, NativeTemplate
from qrbm_compile.passes import cost_model
from qrbm_compile.target import Target


@dataclass(frozen=True)
class Faults:
    """An error budget: the expected number of faults in one shot, by cause and by unit."""

    gates: float
    idling: float
    reaching: Floats  # For each measured unit, the faults of gates and idling that can reach it.
    misread: Floats  # For each measured unit: P(0 is read as 1), P(1 is read as 0).
    duration_ns: float

    @property
    def readout(self) -> float:
        return float(self.misread.mean(axis=1).sum())

    @property
    def error(self) -> float:
        """The probability that a shot has any fault, harmless or not."""
        return 1 - exp(-self.gates - self.idling - self.readout)

    @staticmethod
    def side_by_side(copies: "list[Faults]") -> "Faults":
        return Faults(
            sum(copy.gates for copy in copies),
            sum(copy.idling for copy in copies),
            np.concatenate([copy.reaching for copy in copies]),
            np.concatenate([copy.misread for copy in copies]),
            max(copy.duration_ns for copy in copies),
        )


def estimate(native: NativeTemplate, target: Target) -> Faults:
    """Walk back from the measurement, tracking which units a fault on each wire can reach."""
    figures, rates = target.calibration, cost_model.rates(target)
    pulse_error, decay = rates.pulse.tolist(), rates.idle.tolist()

    def start_ns(moment: int) -> float:
        return (moment + 1) // 2 * figures.one_qubit_ns + moment // 2 * figures.two_qubit_ns

    end = start_ns(max(native.moments) + 1)
    reach = {wire: 1 << unit for unit, wire in enumerate(native.measured)}  # Sets as bit masks.
    busy_from = dict.fromkeys(native.measured, end)
    faults: dict[int, float] = defaultdict(float)
    gates = idling = 0.0
    for gate, moment in zip(native.gates[::-1], native.moments[::-1], strict=True):
        wires, stop, units = gate.wires, start_ns(moment + 1), 0
        for wire in wires:
            idle = decay[wire] * (busy_from.get(wire, stop) - stop)
            idling += idle
            faults[reach.get(wire, 0)] += idle
            busy_from[wire] = start_ns(moment)
            units |= reach.get(wire, 0)
        reach.update(dict.fromkeys(wires, units))
        if isinstance(gate, Entangler):
            error = rates.coupler[min(wires), max(wires)]
        else:
            error = pulse_error[wires[0]]
        gates += error
        faults[units] += error
    reaching = [
        sum(error for units, error in faults.items() if units >> unit & 1)
        for unit in range(len(native.measured))
    ]
    misread = figures.readout_error[list(native.measured)]
    return Faults(gates, idling, np.array(reaching), misread, end + figures.readout_ns)
