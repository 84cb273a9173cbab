"""Targets from Google's devices and calibrations."""

import math
from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace
from statistics import median
from typing import Any

import cirq
import cirq_google
import numpy as np
from cirq_google.engine import calibration_to_noise_properties, virtual_engine_factory

from qrbm_compile.errors import QRBMError
from qrbm_compile.ir.arrays import Floats
from qrbm_compile.target.calibration import TYPICAL_DURATIONS
from qrbm_compile.target.hardware import Hardware
from qrbm_compile.target.native_gates import NATIVE_GATES, gate_name
from qrbm_compile.target.price import GooglePrice

Part = frozenset[cirq.Qid]  # One qubit, or the two of a coupler.
Metric = dict[Part, float]

_XEB = {name: f"two_qubit_parallel_{gate.metric}_gate_xeb" for name, gate in NATIVE_GATES.items()}
# A metric's name in the calibrations that cirq-google ships, then its name on live processors.
_COUPLER_ERROR = {
    gate: (f"{xeb}_pauli_error_per_cycle", f"{gate}_inferred_gate_error_pauli")
    for gate, xeb in _XEB.items()
}
_GATE_ERROR = "single_qubit_rb_pauli_error_per_gate", "sq_rb_pauli_error"
_READOUT_ERRORS = ("single_qubit_p00_error", "zero_error"), ("single_qubit_p11_error", "one_error")
_T1_MICROS = "single_qubit_idle_t1_micros"
_INCOHERENT_ERROR = "single_qubit_rb_incoherent_error_per_gate"
_LAYER_NS = 60  # A one-qubit and a two-qubit gate, roughly.


def read_processor(processor: str, *, gate: str | None = None) -> Hardware:
    """One of the virtual processors that cirq-google ships, with its median calibration."""
    device = cirq_google.engine.create_device_from_processor_id(processor)
    metrics = cirq_google.engine.load_median_device_calibration(processor)
    return replace(read_device(device, metrics, gate=gate, name=processor), processor=processor)


def read_device(
    device: cirq_google.GridDevice,
    metrics: cirq_google.Calibration | None,
    *,
    gate: str | None,
    name: str,
) -> Hardware:
    """A device's target. A part is unusable if the metrics leave out its gate or its readout."""
    if not isinstance(device, cirq_google.GridDevice):
        raise QRBMError(f"Expected a cirq_google.GridDevice, not {type(device).__name__}.")
    if not isinstance(metrics, cirq_google.Calibration | None):
        raise QRBMError(f"Expected a cirq_google.Calibration, not {type(metrics).__name__}.")
    native = _choose_gate(device, metrics, gate, name)
    target = Hardware.from_graph(device.metadata.nx_graph, native, name=name)
    figures: dict[str, Any] = _durations(device, native)
    if metrics is not None:
        measured = _metric(metrics, *_COUPLER_ERROR[native])
        readouts = [metric for names in _READOUT_ERRORS if (metric := _metric(metrics, *names))]
        target = target.without(
            [q for q in target.qubits if any(frozenset([q]) not in each for each in readouts)],
            [tuple(pair) for pair in _couplers(target) if measured.get(pair, 1) >= 1],
        )
        figures |= _coupler_figures(metrics, target)
        pulse_ns = (TYPICAL_DURATIONS | figures)["one_qubit_ns"]
        figures |= _qubit_figures(metrics, target, pulse_ns)
    return replace(target.with_figures(figures), device=device, price=GooglePrice())


def _choose_gate(
    device: cirq_google.GridDevice,
    metrics: cirq_google.Calibration | None,
    asked: str | None,
    name: str,
) -> str:
    wanted = list(NATIVE_GATES) if asked is None else [gate_name(asked)]
    offered = [gate for gate in wanted if NATIVE_GATES[gate].gate in device.metadata.gateset]
    if not offered:
        raise QRBMError(f"{name} has no {' or '.join(wanted)} gate.")
    if metrics is None:
        return offered[0]
    # Each gate also brings two pulses, and about three qubits that wait for it.
    pulse = median(_metric(metrics, *_GATE_ERROR).values() or [0])
    t1_ns = 1000 * median(_metric(metrics, _T1_MICROS).values() or [math.inf])
    overhead = 2 * pulse + 3 * _LAYER_NS / max(t1_ns, _LAYER_NS)
    cost = {
        gate: NATIVE_GATES[gate].per_weight * (median(errors.values()) + overhead)
        for gate in offered
        if (errors := _metric(metrics, *_COUPLER_ERROR[gate]))
    }
    if not cost:
        sought = ", ".join(metric for gate in offered for metric in _COUPLER_ERROR[gate])
        raise QRBMError(
            f"The calibration of {name} has no errors for the {' or '.join(offered)} gate, "
            f"so no coupler is usable. It needs one of these metrics: {sought}."
        )
    return min(cost, key=cost.__getitem__)


def _durations(device: cirq_google.GridDevice, gate: str) -> dict[str, float]:
    """Durations as Google's noise model looks them up: the first type that matches."""
    times = virtual_engine_factory.extract_gate_times_ns_from_device(device)
    if times.get(cirq.MeasurementGate, 0) > 1e6:  # Sycamore specifications hold placeholders.
        times = calibration_to_noise_properties.DEFAULT_GATE_NS
    kinds = cirq.PhasedXZGate, type(NATIVE_GATES[gate].gate), cirq.MeasurementGate
    found = (next((ns for key, ns in times.items() if issubclass(kind, key)), 0) for kind in kinds)
    return {field: float(ns) for field, ns in zip(TYPICAL_DURATIONS, found, strict=True) if ns}


def _coupler_figures(metrics: cirq_google.Calibration, target: Hardware) -> dict[str, list[float]]:
    found = {"coupler_error": _metric(metrics, *_COUPLER_ERROR[target.gate])}
    for angle in "theta", "phi":
        name = f"{_XEB[target.gate]}_entangler_{angle}_error_per_cycle"
        found[f"coupler_{angle}"] = _metric(metrics, name)
    return {
        field: [metric.get(pair, 0.0) for pair in _couplers(target)]
        for field, metric in found.items()
        if metric
    }


def _qubit_figures(
    metrics: cirq_google.Calibration, target: Hardware, pulse_ns: float
) -> dict[str, Floats]:
    def column(
        names: Sequence[str], worst: Callable[[Iterable[float]], float] = max
    ) -> Floats | None:
        # A qubit that a metric leaves out counts as the chip's worst, so placement avoids it.
        if not (metric := _metric(metrics, *names)):
            return None
        unknown = worst(metric.values())
        return np.array([metric.get(frozenset([qubit]), unknown) for qubit in target.qubits])

    figures = {}
    if (gate_error := column(_GATE_ERROR)) is not None:
        figures["gate_error"] = gate_error
    zero_error, one_error = map(column, _READOUT_ERRORS)
    if zero_error is not None and one_error is not None:
        figures["readout_error"] = np.column_stack([zero_error, one_error])
    if (t1_micros := column([_T1_MICROS], min)) is not None:
        figures["t1_ns"] = t1_ns = np.maximum(1000 * t1_micros, 1)
        if (incoherent := column([_INCOHERENT_ERROR])) is not None:
            # Dephasing is the incoherent error that decay does not account for.
            dephasing = np.maximum(3 * incoherent / pulse_ns - 1 / t1_ns, 1e-10)
            figures["tphi_ns"] = 1 / dephasing
    return figures


def _metric(metrics: cirq_google.Calibration, *names: str) -> Metric:
    """The finite values under any of a metric's names."""
    return {
        frozenset(qubits): float(values[0])
        for name in names
        for qubits, values in metrics.get(name, {}).items()
        if values and isinstance(values[0], int | float) and math.isfinite(values[0])
    }


def _couplers(target: Hardware) -> list[Part]:
    return list(map(frozenset, target.coupled_qubits))
