"""Any `cirq.Sampler` as a backend."""

import hashlib
from collections.abc import Iterable, Iterator

import cirq
from cirq_google.engine.simulated_local_processor import SimulatedLocalProcessor

from qrbm_compile.runtime.job import Job, bits_of
from qrbm_compile.runtime.providers.base import Backend
from qrbm_compile.runtime.simulate.parts import sweep_by_parts
from qrbm_compile.support.bits import Bits
from qrbm_compile.target import Target


class SamplerBackend(Backend):
    """One `run_sweep` for each job, or on a simulator one for each part of a wide circuit."""

    def __init__(self, sampler: cirq.Sampler) -> None:
        self.name, self._sampler = type(sampler).__name__, sampler
        self._processor = getattr(sampler, "processor", None)
        self._model = getattr(sampler, "noise", None)

    @property
    def is_noisy(self) -> bool:
        return self._processor is not None or isinstance(
            self._model, cirq.devices.NoiseModelFromNoiseProperties
        )

    def noise(self, target: Target) -> str:
        if self._processor is not None:
            return (
                f"{type(self._processor).__name__} {getattr(self._processor, 'processor_id', '')}"
            )
        try:
            settings = hashlib.sha256(cirq.to_json(self._model).encode()).hexdigest()[:16]
        except (TypeError, ValueError):  # A model of the user's own is known only by its class.
            settings = ""
        return f"{type(self._model).__name__} {settings}"

    def __call__(self, jobs: Iterable[Job], /) -> Iterator[Bits]:
        sampler, virtual = self._sampler, isinstance(self._processor, SimulatedLocalProcessor)
        for job in jobs:
            if virtual or isinstance(sampler, cirq.SimulatesSamples):
                yield sweep_by_parts(sampler, job)
            else:
                yield bits_of(sampler.run_sweep(job.circuit, job.sweep, job.shots), job)
