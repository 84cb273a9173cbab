"""What can be known before anything is spent: whether the service would refuse, and the cost."""

from dataclasses import dataclass
from datetime import timedelta

import cirq
import cirq_google
from cirq_google.engine import engine_validator

from qrbm_compile.errors import QRBMError
from qrbm_compile.program import Program
from qrbm_compile.runtime.planning import Mitigation, plan
from qrbm_compile.target import Target
from qrbm_compile.target.engine_limits import MAX_CIRCUIT_NS


@dataclass(frozen=True)
class Cost:
    """A whole run, mitigation included."""

    programs: int
    jobs: int
    rows: int
    shots: int
    mitigation_shots: int
    seconds: float  # On the processor, by Google's formula for Sycamore. Queueing comes on top.
    warnings: tuple[str, ...]

    def __str__(self) -> str:
        share = f" ({self.mitigation_shots:,} for mitigation)" if self.mitigation_shots else ""
        return (
            f"programs: {self.programs:,}, jobs: {self.jobs:,}, sweep rows: {self.rows:,}, "
            f"shots: {self.shots:,}{share}, "
            f"processor time: roughly {timedelta(seconds=round(self.seconds))}"
        )


def dry_run(
    program: Program, rows: int = 1, shots: int = 1000, *, mitigation: Mitigation | None = None
) -> Cost:
    """Check a program as the service would, and price it for this many rows. Needs no network."""
    work = plan(program, rows, shots, mitigation=mitigation or "readout")
    target = program.target
    templates = {}  # Layers of one kind and shape have equal circuits, and share a program.
    for load in work.workloads:
        piece = program.layers[load.layer].groups[load.group].stages
        templates[piece.construction, len(piece.copies)] = load
    for load in templates.values():
        if fault := find_fault(load.circuit, target):
            raise QRBMError(f"Quantum Engine would refuse layer {load.layer + 1}: {fault}")
    if work.mitigation == "readout" and "readout_error" in target.calibration.assumed:
        raise QRBMError(
            f"The calibration of {target.name} has no readout errors to correct with. "
            "Choose the mitigation 'twins', which measures them, or 'none'."
        )
    seconds = work.seconds
    totals = work.jobs, work.rows, work.shots, work.mitigation_shots
    return Cost(len(templates), *totals, seconds, program.report().warnings)


def find_fault(circuit: cirq.Circuit, target: Target) -> str | None:
    """Why the service would refuse a circuit, if it would. None of these checks implies another."""
    if target.device is None:
        return f"the target {target.name} is not a Google device, as willow_pink is."
    try:
        target.device.validate_circuit(circuit)
        size = cirq_google.CIRCUIT_SERIALIZER.serialize(circuit).ByteSize()
    except ValueError as error:
        return str(error)
    measured = [index for index, _ in circuit.findall_operations(cirq.is_measurement)]
    if measured != [len(circuit) - 1] or len(circuit[-1]) > 1:
        return "a circuit must have one measurement, alone in its last moment."
    times = target.calibration
    nanoseconds = times.readout_ns + sum(
        times.two_qubit_ns if len(moment.qubits) > len(moment) else times.one_qubit_ns
        for moment in circuit[:-1]
    )
    for amount, limit, unit in (
        (nanoseconds, MAX_CIRCUIT_NS, "ns"),
        (len(circuit), engine_validator.MAX_MOMENTS, "moments"),
        (size, engine_validator.MAX_MESSAGE_SIZE, "bytes"),
    ):
        if amount > limit:
            return (
                f"a circuit takes {amount:,.0f} {unit}, and the limit is {limit:,}. "
                "Lower max_qubits for a layer, or raise tolerance for a Boltzmann machine."
            )
    return None
