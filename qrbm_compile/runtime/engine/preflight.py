"""What can be known before anything is spent: whether the service would refuse, and the cost."""

from dataclasses import dataclass
from datetime import timedelta

import cirq
import cirq_google
from cirq_google.engine import engine_validator

from qrbm_compile.errors import QRBMError
from qrbm_compile.program import Program
from qrbm_compile.runtime.planning import Plan, plan
from qrbm_compile.runtime.record.folder import RunFolder
from qrbm_compile.runtime.record.steps import job_groups
from qrbm_compile.support.choices import Mitigation
from qrbm_compile.target import Target
from qrbm_compile.target.job_limits import MAX_CIRCUIT_NS, JobLimits, job_seconds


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
    program: Program,
    rows: int = 1,
    shots: int = 1000,
    *,
    mitigation: Mitigation | None = None,
    limits: JobLimits | None = None,
) -> Cost:
    """Check a program as the service would, and price it for this many rows. Needs no network."""
    planned = plan(program, rows, shots, mitigation=mitigation or "auto", limits=limits)
    return price(program, planned)


def price(program: Program, planned: Plan, folder: RunFolder | None = None) -> Cost:
    """Check and add up a plan's jobs. Layers that have begun in a folder count as stored there."""
    target, groups = program.target, list(job_groups(planned, folder))
    first_layers: dict[cirq.FrozenCircuit, int] = {}  # Equal circuits are uploaded once.
    for group in groups:
        first_layers.setdefault(group.circuit.freeze(), group.layer)
    for circuit, layer in first_layers.items():
        if fault := find_fault(circuit.unfreeze(), target):
            raise QRBMError(f"Quantum Engine would refuse layer {layer + 1}: {fault}")
    if planned.mitigation == "readout" and "readout_error" in target.calibration.assumed:
        raise QRBMError(
            f"The calibration of {target.name} has no readout errors to correct with. "
            "Choose the mitigation 'twins', which measures them, or 'none'."
        )
    jobs = [(group, *size, count) for group in groups for size, count in group.sizes.items()]
    return Cost(
        programs=len(first_layers),
        jobs=sum(count for *_, count in jobs),
        rows=sum(count * rows for _, rows, _, count in jobs),
        shots=sum(count * rows * shots for _, rows, shots, count in jobs),
        mitigation_shots=sum(count * rows * shots for x, rows, shots, count in jobs if x.twins),
        seconds=sum(count * job_seconds(x.circuit, rows, shots) for x, rows, shots, count in jobs),
        warnings=program.report(planned.point_shots, planned.data_rows).warnings,
    )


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
