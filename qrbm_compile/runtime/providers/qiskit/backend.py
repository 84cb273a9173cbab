"""What all of Qiskit's backends share: their chip, its checks, and jobs in its own gates."""

import warnings
from collections.abc import Mapping
from functools import lru_cache
from importlib.metadata import version
from typing import Any

import cirq
import numpy as np
from qiskit import transpiler
from qiskit.circuit import Parameter

from qrbm_compile.errors import QRBMError
from qrbm_compile.runtime.job import Job
from qrbm_compile.runtime.providers.base import Backend, Preview, RunWarning
from qrbm_compile.runtime.providers.qiskit.callers import Caller, Pub
from qrbm_compile.target import Target
from qrbm_compile.target.qiskit_circuits import Translator
from qrbm_compile.target.vendors import derives_from

# The name by which each package is imported, and that by which it is installed.
_VENDORS = {
    "qiskit_ibm_runtime": "qiskit-ibm-runtime",
    "qiskit_ionq": "qiskit-ionq",
    "qiskit_aqt_provider": "qiskit-aqt-provider",
    "qiskit_braket_provider": "qiskit-braket-provider",
    "iqm": "iqm-client",
}
_PACKAGES = {"qiskit": "qiskit", "qiskit_aer": "qiskit-aer", **_VENDORS}


class QiskitBackend(Backend):
    """Speaks the instructions of its own chip, or else those of the program's target."""

    renumbers = False  # It takes a circuit on as few qubits as possible, wherever they were placed.

    def __init__(self, caller: Caller) -> None:
        self.caller, backend = caller, caller.backend
        self.sampler: Any = getattr(caller, "sampler", None)
        self.name = str(backend.name) if backend else type(self.sampler).__name__
        is_plain_aer = derives_from(backend, "qiskit_aer") and not backend.coupling_map
        if backend and backend.num_qubits and not is_plain_aer:
            self.chip = Target.from_qiskit(backend)
        self.is_device = self.chip is not None and _is_device(backend, self.chip)
        self._translator = Translator(self.chip.qiskit_target) if self.chip else None

    @property
    def provenance(self) -> Mapping[str, object]:
        backend = self.caller.backend
        properties = backend.properties() if hasattr(backend, "properties") else None
        calibrated = getattr(properties, "last_update_date", None)
        versions = {
            name: version(name)
            for package, name in _PACKAGES.items()
            if derives_from(backend, package) or derives_from(self.sampler, package)
        }
        return {"calibrated": calibrated and calibrated.isoformat(), "versions": versions}

    def start(self, preview: Preview) -> None:
        target = preview.target
        if target.gate != "cz":
            raise QRBMError(
                f"Qiskit takes programs for CZ, and {target.name} has {target.gate}. "
                "Compile with Qiskit's backend as the target."
            )
        if not self.chip:
            self._translator = target.qiskit_target and Translator(target.qiskit_target)
        for job, _ in preview.sweeps:
            self._check_parts(job.circuit)
        for job, _ in preview.sweeps[:1]:  # Refuses one-qubit gates that Qiskit cannot translate.
            self.translate(job)
        chip = self.chip
        if self.is_device and chip and chip.calibrated and not _errors(target) <= _errors(chip):
            warnings.warn(
                f"The program was placed for {target.name}, whose errors are not those of "
                f"{self.name} today. Compiling for that backend may give better results.",
                RunWarning,
                stacklevel=4,
            )

    def translate(self, job: Job) -> Pub:
        self._check_parts(job.circuit)  # A folder may hold circuits of an earlier day.
        qubits = sorted(job.circuit.all_qubits())
        numbers = {qubit: getattr(qubit, "x", -1) for qubit in qubits}
        if self.renumbers or min(numbers.values()) < 0:
            numbers = {qubit: number for number, qubit in enumerate(qubits)}
            translator = _all_to_all(len(qubits))
        else:
            translator = self._translator or _all_to_all(max(numbers.values()) + 1)
        values = dict(zip(job.symbols, job.values.T, strict=True))
        circuit, bound = translator(job.circuit, numbers, values)
        if not bound and "rz" in translator.isa:  # IBM runs a circuit without parameters only once.
            bound = {(idle := Parameter("idle")): np.zeros(len(job.values))}
            front = circuit.copy_empty_like()
            front.rz(idle, numbers[qubits[0]])
            circuit = front.compose(circuit)
        columns = [bound[parameter] for parameter in circuit.parameters]
        return Pub(circuit, np.reshape(columns, (len(columns), len(job.values))).T)

    def _check_parts(self, circuit: cirq.Circuit) -> None:
        if self.chip is None:
            return
        graph = self.chip.graph
        pairs = {op.qubits for op in circuit[:-1].all_operations() if len(op.qubits) == 2}
        missing = [f"qubit {qubit}" for qubit in sorted(circuit.all_qubits() - set(graph))]
        missing += [f"coupler {a}-{b}" for a, b in sorted(pairs) if not graph.has_edge(a, b)]
        if missing:
            raise QRBMError(
                f"The circuits use the {missing[0]}, which {self.name} lacks or marks as dead. "
                "Compile with that backend as the target."
            )


def _is_device(backend: Any, chip: Target) -> bool:
    """Whether it gives readout errors, or is a chip of a vendor that often gives no errors."""
    is_simulator = "simulator" in f"{backend.name} {backend.target.description}"
    is_vendors = derives_from(backend, *_VENDORS) and not is_simulator
    return is_vendors or "readout_error" not in chip.calibration.assumed


def _errors(target: Target) -> set[float]:
    return set(target.calibration.coupler_error.tolist())


@lru_cache(maxsize=32)
def _all_to_all(qubits: int) -> Translator:
    gates = ["cz", "rz", "sx", "x", "measure"]
    return Translator(transpiler.Target.from_configuration(gates, qubits))
