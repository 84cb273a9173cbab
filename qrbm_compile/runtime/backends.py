"""The one place where a name, a sampler or a function becomes a `Backend`."""

from collections.abc import Callable, Iterable, Iterator

import cirq
from cirq_google.engine.simulated_local_processor import SimulatedLocalProcessor
from numpy.typing import ArrayLike

from qrbm_compile.errors import QRBMError
from qrbm_compile.ir.arrays import check_count
from qrbm_compile.runtime.backend import Backend
from qrbm_compile.runtime.job import Job, bits_of
from qrbm_compile.runtime.simulate.parts import sweep_by_parts
from qrbm_compile.runtime.simulate.simulator import Simulator
from qrbm_compile.support.bits import Bits
from qrbm_compile.target import Target
from qrbm_compile.target.hardware import is_qiskit

JobFunction = Callable[[Iterable[Job]], Iterable[ArrayLike]]
BackendLike = str | cirq.Sampler | Backend | JobFunction


def resolve(backend: BackendLike, workers: int | None = None) -> Backend:
    """The backend that a user means. "exact" runs no jobs, and so never gets here."""
    workers = None if workers in (None, -1) else check_count(workers, "workers", most=4096)
    if isinstance(backend, Backend):
        return backend
    if backend in ("simulator", "qvm"):
        return Simulator(noisy=backend == "qvm", workers=workers)
    if isinstance(backend, cirq.Sampler):
        return SamplerBackend(backend)
    if is_qiskit(backend):
        from qrbm_compile.runtime.qiskit.backend import QiskitBackend  # Qiskit is optional.

        return QiskitBackend(backend)
    if callable(backend) and not isinstance(backend, type):
        return FunctionBackend(type(backend).__name__, backend)
    raise QRBMError(
        f"backend must be 'exact', 'simulator', 'qvm', a sampler or a function, not {backend!r}. "
        "For Quantum Engine, see qrbm_compile.runtime.engine."
    )


class FunctionBackend(Backend):
    """A function from jobs to bits, about whose noise nothing is known."""

    def __init__(self, name: str, function: JobFunction) -> None:
        self.name, self._function = name, function

    def __call__(self, jobs: Iterable[Job], /) -> Iterable[ArrayLike]:
        if not isinstance(answers := self._function(jobs), Iterable):
            raise QRBMError(f"A backend must yield the bits of each job, not return {answers!r}.")
        return answers


class SamplerBackend(Backend):
    """One `run_sweep` for each job, or on a simulator one for each part of a wide circuit."""

    def __init__(self, sampler: cirq.Sampler) -> None:
        self.name, self._sampler = type(sampler).__name__, sampler
        self._processor = getattr(sampler, "processor", None)

    def noise(self, target: Target) -> str:
        if self._processor is None:
            return type(getattr(self._sampler, "noise", None)).__name__
        return f"{type(self._processor).__name__} {getattr(self._processor, 'processor_id', '')}"

    def __call__(self, jobs: Iterable[Job], /) -> Iterator[Bits]:
        sampler, virtual = self._sampler, isinstance(self._processor, SimulatedLocalProcessor)
        for job in jobs:
            if virtual or isinstance(sampler, cirq.SimulatesSamples):
                yield sweep_by_parts(sampler, job)
            else:
                yield bits_of(sampler.run_sweep(job.circuit, job.sweep, job.shots), job)
