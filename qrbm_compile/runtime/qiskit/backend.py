"""A Qiskit sampler as a backend: each job is one circuit with an array of values."""

import warnings
from collections.abc import Callable, Iterable, Iterator
from typing import Any

import cirq
import numpy as np
from qiskit import transpiler
from qiskit.primitives import BaseSamplerV2, SamplerPubLike, StatevectorSampler
from qiskit.providers import BackendV2
from qiskit.providers.basic_provider import BasicSimulator

from qrbm_compile.errors import QRBMError
from qrbm_compile.passes.bind import MEASUREMENT_KEY
from qrbm_compile.program import Program
from qrbm_compile.runtime.backend import Backend, RunWarning
from qrbm_compile.runtime.job import Job
from qrbm_compile.runtime.planning import Plan
from qrbm_compile.target.qiskit_circuits import Translator, Values
from qrbm_compile.runtime.simulate.parts import independent_parts, joined_bits
from qrbm_compile.support.bits import Bits
from qrbm_compile.target import Target
from qrbm_compile.target.job_limits import JobLimits

_SIMULATED_WHOLE = 12  # Qubits. A local simulator gets a wider circuit in its independent parts.


class QiskitBackend(Backend):
    """Speaks the instructions of the sampler's own backend, or else of the program's target."""

    def __init__(self, sampler: Any) -> None:
        if not isinstance(sampler, BaseSamplerV2):
            raise QRBMError(
                f"To run on Qiskit, pass a BaseSamplerV2, not a {type(sampler).__name__}. "
                "qiskit.primitives.BackendSamplerV2(backend=...) makes one of any BackendV2."
            )
        if type(sampler) is StatevectorSampler:  # An integer seed repeats its draws in every row.
            sampler = StatevectorSampler(seed=np.random.default_rng(sampler.seed))
        self._sampler, backend = sampler, _backend_of(sampler)
        self.name = str(backend.name) if backend else type(sampler).__name__
        self.limits = JobLimits(seconds=None, row_shots=backend and _max_shots(backend))

        maker = type(backend).__module__
        is_aer, is_basic = maker.startswith("qiskit_aer."), isinstance(backend, BasicSimulator)
        self._holds_idle_qubits = is_basic or type(sampler) is StatevectorSampler
        simulates = self._holds_idle_qubits or is_aer or ".fake_provider." in maker
        self._is_local = simulates and type(sampler).__module__.startswith("qiskit")
        if backend and backend.num_qubits and (backend.coupling_map or not is_aer):
            self.chip = Target.from_qiskit(backend)
        if is_aer:  # Its noise is its noise model's, whatever its calibration says.
            noise = backend.options.noise_model
            self.is_noiseless = noise is None
            self.is_device = noise is not None and "measure" in noise.noise_instructions
        elif self.chip:
            self.is_device = "readout_error" not in self.chip.calibration.assumed
        else:
            self.is_noiseless = self._holds_idle_qubits

    def start(self, program: Program, plan: Plan, seed: int, tick: Callable[[int], None]) -> None:
        target = program.target
        if target.gate != "cz":
            raise QRBMError(
                f"A Qiskit sampler takes programs for CZ, and {target.name} has {target.gate}. "
                "Compile with the sampler's backend as the target."
            )
        isa = (self.chip or target).qiskit_target
        self._translator = None if isa is None else Translator(isa)
        self._rng = np.random.default_rng(seed)
        for load in plan.workloads:
            _check_parts(load.circuit, self.chip)
        for load in plan.workloads[:1]:  # Refuses one-qubit gates that Qiskit cannot translate.
            self._pub(load.circuit, dict.fromkeys(load.symbols, np.array([0.3])), 1)
        if self.is_device and self.chip and not _errors(target) <= _errors(self.chip):
            warnings.warn(
                f"The program was placed for {target.name}, whose errors are not those of "
                f"{self.name} today. Compiling for that backend may give better results.",
                RunWarning,
                stacklevel=4,
            )

    def __call__(self, jobs: Iterable[Job], /) -> Iterator[Bits]:
        for job in jobs:
            _check_parts(job.circuit, self.chip)  # A folder may hold circuits of an earlier day.
            values = dict(zip(job.symbols, job.values.T, strict=True))
            if not self._is_local or len(job.circuit.all_qubits()) <= _SIMULATED_WHOLE:
                yield self._run([job.circuit], values, job)[0]
                continue
            columns, circuits = zip(*independent_parts(job.circuit), strict=True)
            # Shuffled, as a seeded simulator may draw the same random numbers for each part.
            bits = [self._rng.permutation(b, axis=1) for b in self._run([*circuits], values, job)]
            yield joined_bits(columns, bits)

    def _run(self, circuits: list[cirq.Circuit], values: Values, job: Job) -> list[Bits]:
        pubs = [self._pub(circuit, values, len(job.values)) for circuit in circuits]
        results = self._sampler.run(pubs, shots=job.shots).result()
        return [result.data[MEASUREMENT_KEY].to_bool_array(order="little") for result in results]

    def _pub(self, circuit: cirq.Circuit, values: Values, rows: int) -> SamplerPubLike:
        qubits = sorted(circuit.all_qubits())
        numbers = {qubit: getattr(qubit, "x", -1) for qubit in qubits}
        if self._holds_idle_qubits or min(numbers.values()) < 0:
            numbers = {qubit: number for number, qubit in enumerate(qubits)}
            translator = Translator(_all_to_all(len(qubits)))
        else:
            translator = self._translator or Translator(_all_to_all(max(numbers.values()) + 1))
        translated, bound = translator(circuit, numbers, values)
        return translated, {tuple(bound): np.reshape([*bound.values()], (len(bound), rows)).T}


def _backend_of(sampler: BaseSamplerV2) -> Any:
    """The interface has no way to ask. Samplers have a property, a method or an attribute."""
    backend = getattr(sampler, "backend", None) or getattr(sampler, "_backend", None)
    backend = backend() if callable(backend) else backend
    return backend if isinstance(backend, BackendV2) else None


def _max_shots(backend: BackendV2) -> int | None:
    """The least of the limits that a backend states, in any of the three usual places."""
    configuration = backend.configuration() if hasattr(backend, "configuration") else None
    allowed = backend.options.validator.get("shots")
    limits = [getattr(holder, "max_shots", None) for holder in (backend, configuration)]
    limits.append(allowed[1] if isinstance(allowed, tuple) else None)
    return min((int(limit) for limit in limits if limit), default=None)


def _check_parts(circuit: cirq.Circuit, chip: Target | None) -> None:
    if chip is None:
        return
    graph = chip.graph
    pairs = {op.qubits for op in circuit[:-1].all_operations() if len(op.qubits) == 2}
    missing = [f"qubit {qubit}" for qubit in sorted(circuit.all_qubits() - set(graph))]
    missing += [f"coupler {a}-{b}" for a, b in sorted(pairs) if not graph.has_edge(a, b)]
    if missing:
        raise QRBMError(
            f"The circuits use the {missing[0]}, which {chip.name} lacks or marks as dead. "
            "Compile with that backend as the target."
        )


def _errors(target: Target) -> set[float]:
    return set(target.calibration.coupler_error.tolist())


def _all_to_all(qubits: int) -> transpiler.Target:
    return transpiler.Target.from_configuration(["cz", "rz", "sx", "x", "measure"], qubits)
