"""Qiskit's simulators and fake backends, which run on this computer and answer at once."""

import hashlib
import json
import warnings
from collections.abc import Iterable, Iterator
from dataclasses import replace
from functools import cached_property
from importlib.util import find_spec
from typing import Any

import numpy as np
from qiskit.exceptions import QiskitError
from qiskit.primitives import StatevectorSampler
from qiskit.providers.basic_provider import BasicSimulator

from qrbm_compile.errors import QRBMError
from qrbm_compile.runtime.job import Job
from qrbm_compile.runtime.providers.base import Preview, RunWarning
from qrbm_compile.runtime.providers.qiskit import ibm
from qrbm_compile.runtime.providers.qiskit.backend import QiskitBackend
from qrbm_compile.runtime.providers.qiskit.callers import Caller, Shape, is_stock
from qrbm_compile.runtime.simulate.parts import independent_parts, joined_bits
from qrbm_compile.support.bits import Bits
from qrbm_compile.target import Target
from qrbm_compile.target.vendors import derives_from

_FAKES = "FakeBackendV2", "GenericBackendV2"  # Aer runs them, under a model of their calibration.
_VENDORS = "IQMFakeBackend", "OfflineSimulatorResource", "BraketLocalBackend"
_SIMULATED_WHOLE = 12  # Qubits. A wider circuit is simulated in its independent parts.
_SLOW_WITH_NOISE, _SLOW_WITHOUT = 10, 20  # Qubits in one part.


def is_local(caller: Caller) -> bool:
    """Whether it is a simulator that we know, or a subclass that has not been given a queue."""
    if isinstance(getattr(caller, "sampler", None), StatevectorSampler):
        return True
    simulates = _is_a(caller.backend, "AerBackend", "BasicSimulator", *_FAKES, *_VENDORS)
    return simulates and not hasattr(caller.backend, "retrieve_job")


class LocalSimulator(QiskitBackend):
    def __init__(self, caller: Caller) -> None:
        super().__init__(caller)
        backend, self._is_aer = caller.backend, _is_a(caller.backend, "AerBackend")
        self._is_ibm = derives_from(self.sampler, "qiskit_ibm_runtime")
        if self._is_ibm and self.chip and derives_from(backend, "qiskit_ibm_runtime"):
            self.price, self.limits = ibm.terms(self.sampler)
        # These two would hold the whole chip's state vector, idle qubits included.
        self.renumbers = isinstance(backend, BasicSimulator) or backend is None
        self.is_noiseless = self.renumbers
        if self._is_aer:  # Its noise is its noise model's, whatever its calibration says.
            noise = self._noise_model
            self.is_noiseless = noise is None or noise.is_ideal()
            self.is_device = noise is not None and "measure" in noise.noise_instructions

    def noise(self, target: Target) -> str:
        if self.is_noiseless:
            return "no noise"
        backend = self.caller.backend
        if self._is_aer or self.caller.options.get("noise_model"):
            model = self._noise_model
        else:
            model = getattr(backend, "noise_model", None)  # As on IQM's fakes.
        if model is None:
            figures: Any = vars(self.chip.calibration) if self.chip else None
        else:  # Each error has a random id.
            figures = [{**error, "id": None} for error in model.to_dict()["errors"]]
        text = json.dumps(figures, default=lambda array: str(np.round(array, 12).tolist()))
        return f"noise {hashlib.sha256(text.encode()).hexdigest()[:12]}"

    def start(self, preview: Preview) -> None:
        super().start(preview)
        seed = self._own_seed()
        self._rng = np.random.default_rng(preview.seed if seed is None else seed)
        parts = (part for job, _ in preview.sweeps for _, part in independent_parts(job.circuit))
        widest = max((len(part.all_qubits()) for part in parts), default=0)
        if widest > (_SLOW_WITHOUT if self.is_noiseless else _SLOW_WITH_NOISE):
            faster = "simulator" if self.is_noiseless else "qvm"
            warnings.warn(
                f"{self.name} is simulated on this computer, which is slow for circuits of "
                f"{widest} qubits. The backend '{faster}' is much faster.",
                RunWarning,
                stacklevel=4,
            )

    def __call__(self, jobs: Iterable[Job], /) -> Iterator[Bits]:
        for job in jobs:
            if len(job.circuit.all_qubits()) <= _SIMULATED_WHOLE and not self._shortcut:
                yield self._run([job])[0]
                continue
            columns, circuits = zip(*independent_parts(job.circuit), strict=True)
            bits = self._run([replace(job, circuit=circuit) for circuit in circuits])
            # Shuffled, as a seeded simulator may draw the same random numbers for each part.
            yield joined_bits(columns, [self._rng.permutation(each, axis=1) for each in bits])

    def _run(self, jobs: list[Job]) -> list[Bits]:
        sweeps, shots = [self.translate(job) for job in jobs], jobs[0].shots
        try:
            if self._shortcut:
                bits = [self._shortcut.sample(sweep, shots, self._rng) for sweep in sweeps]
                if all(each is not None for each in bits):
                    return bits
            shapes = [Shape(len(values), shots, circuit.num_clbits) for circuit, values in sweeps]
            return self.caller.read(self.caller.send(sweeps, shots).result(), shapes, self._rng)
        except QiskitError as error:
            raise QRBMError(f"{self.name} could not simulate a job: {error}") from error

    @cached_property
    def _shortcut(self) -> Any:
        """A `NarrowAer`, if all that the user's objects would do is hand the circuits to Aer."""
        backend, sampler = self.caller.backend, self.sampler
        if not (_is_a(backend, "AerSimulator", *_FAKES) and find_spec("qiskit_aer")):
            return None
        method = self.caller.options.get("method", backend.options.method)
        if method != "automatic" or not all(map(is_stock, filter(None, (backend, sampler)))):
            return None
        if self._is_ibm:
            own = sampler.options
            twirls = own.twirling.enable_gates or own.twirling.enable_measure
            noise = (getattr(own.simulator, f"{kind}noise_model", None) for kind in ("", "layer_"))
            if twirls or own.dynamical_decoupling.enable or any(noise):
                return None
        from qrbm_compile.runtime.providers.qiskit.aer import NarrowAer

        if not self._is_aer and backend.options.noise_model is None:
            backend._setup_sim()  # A fake makes its noise model at its first run.
        return NarrowAer(self._noise_model)

    @property
    def _noise_model(self) -> Any:
        return self.caller.options.get("noise_model", self.caller.backend.options.noise_model)

    def _own_seed(self) -> int | None:
        seeds = [
            getattr(self.sampler, "seed", None),
            self.caller.options.get("seed_simulator"),
            self._is_ibm and self.sampler.options.simulator.seed_simulator,
            getattr(getattr(self.caller.backend, "options", None), "seed_simulator", None),
        ]
        return next((seed for seed in seeds if type(seed) is int), None)


def _is_a(thing: object, *names: str) -> bool:
    """Like isinstance, by the names of classes whose packages may not be installed."""
    return any(kind.__name__ in names for kind in type(thing).__mro__)
