"""What every backend is given, and what it gives back."""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Protocol, runtime_checkable

import cirq
import numpy as np
from numpy.typing import NDArray

from qrbm_compile.errors import QRBMError
from qrbm_compile.passes import bind

Bits = NDArray[np.bool_]


@dataclass(frozen=True, eq=False, repr=False)
class Job:
    """One symbolic circuit, run `shots` times for each row of `values`."""

    circuit: cirq.Circuit
    symbols: tuple[str, ...]
    values: NDArray[np.float64]
    shots: int

    @property
    def sweep(self) -> cirq.Sweep:
        """The values, as `cirq.Sampler.run_sweep` takes them."""
        return bind.sweep(self.symbols, self.values)

    def __repr__(self) -> str:
        qubits = len(self.circuit.all_qubits())
        return f"Job({qubits} qubits, {len(self.values):,} rows × {self.shots:,} shots)"


# Takes jobs lazily, and yields the bits of each in the same order, shaped (rows, shots, qubits).
Backend = Callable[[Iterable[Job]], Iterator[Bits]]


@runtime_checkable
class Processor(Protocol):
    """A backend that is the program's target itself, so that its noise is mitigated by default."""

    @property
    def provenance(self) -> Mapping[str, object]:
        """What a result should record, such as "backend" and "snapshot", as JSON values."""

    def __call__(self, jobs: Iterable[Job], /) -> Iterator[Bits]: ...


def sampler_backend(sampler: cirq.Sampler) -> Backend:
    """The backend that runs each job as one sweep on a Cirq sampler."""
    return lambda jobs: (
        bits_of(sampler.run_sweep(job.circuit, job.sweep, job.shots), job) for job in jobs
    )


def bits_of(results: Sequence[cirq.Result], job: Job) -> Bits:
    """The bits in a job's results, of which there is one per row."""
    (key,) = job.circuit.all_measurement_key_names()
    if not all(key in result.records for result in results):
        raise QRBMError(f"A result lacks the measurement {key!r}.")
    if len({result.records[key].shape for result in results}) > 1:
        raise QRBMError("The results of one template differ in their numbers of shots or bits.")
    return np.array([result.records[key][:, 0] for result in results], dtype=np.bool_)


def spans(length: int, most: int) -> Iterator[slice]:
    """Cut range(length) into pieces of at most `most`."""
    return (slice(start, min(start + most, length)) for start in range(0, length, most))
