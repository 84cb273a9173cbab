"""Whether Quantum Engine would refuse a run, which can be known before anything is spent."""

import cirq
import cirq_google
from cirq_google.engine import engine_validator

from qrbm_compile.errors import QRBMError
from qrbm_compile.planning.plan import Plan
from qrbm_compile.target import Target
from qrbm_compile.target.job_limits import MAX_CIRCUIT_NS


def check(plan: Plan) -> Plan:
    target = plan.program.target
    for layer, banks in enumerate(plan.banks, start=1):
        for bank in banks:
            if fault := find_fault(bank.circuit, target):
                raise QRBMError(f"Quantum Engine would refuse layer {layer}: {fault}")
    if plan.mitigation == "readout" and "readout_error" in target.calibration.assumed:
        raise QRBMError(
            f"The calibration of {target.name} has no readout errors to correct with. "
            "Choose the mitigation 'twins', which measures them, or 'none'."
        )
    return plan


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
