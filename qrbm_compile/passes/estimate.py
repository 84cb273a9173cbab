"""How much a scheduled circuit will err on its target, from the calibration."""

from dataclasses import dataclass
from math import exp

from qrbm_compile.ir.template import Template
from qrbm_compile.target import Target

HARM = 0.5  # The contrast that a fault within its reach costs a unit, on the virtual machine.


@dataclass(frozen=True)
class Budget:
    """The expected number of faults in one shot, by cause, and what they do to an output."""

    gates: float
    idling: float
    readout: float
    signal: float  # The share of an average unit's contrast that is left.
    duration_ns: float

    @property
    def error(self) -> float:
        """The probability that a shot has any fault, harmless or not."""
        return 1 - exp(-self.gates - self.idling - self.readout)


def estimate(native: Template, target: Target) -> Budget:
    """Walk back from the measurement, tracking which units a fault on each wire can reach."""
    figures = target.calibration
    coupler_error = dict(zip(target.couplers, figures.coupler_error.tolist(), strict=True))
    gate_error = figures.gate_error.tolist()
    decay = (1 / figures.t1_ns / 2 + 1 / figures.tphi_ns / 2).tolist()  # Pauli error per ns.

    def start_ns(moment: int) -> float:
        return (moment + 1) // 2 * figures.one_qubit_ns + moment // 2 * figures.two_qubit_ns

    end = start_ns(max(native.moments) + 1)
    reach = {wire: 1 << unit for unit, wire in enumerate(native.measured)}
    busy_from = dict.fromkeys(native.measured, end)
    gates = idling = felt = 0.0
    for (name, wires, _, _), moment in zip(native.gates[::-1], native.moments[::-1], strict=True):
        stop, units = start_ns(moment + 1), 0
        for wire in wires:
            idle = decay[wire] * (busy_from.get(wire, stop) - stop)
            idling += idle
            felt += idle * reach.get(wire, 0).bit_count()
            busy_from[wire] = start_ns(moment)
            units |= reach.get(wire, 0)
        reach.update(dict.fromkeys(wires, units))
        error = coupler_error[min(wires), max(wires)] if name == "native" else gate_error[wires[0]]
        gates += error
        felt += error * units.bit_count()
    readout = float(figures.readout_error[list(native.measured)].mean(axis=1).sum())
    signal = exp(-(HARM * felt + 2 * readout) / len(native.measured))
    return Budget(gates, idling, readout, signal, end + figures.readout_ns)
