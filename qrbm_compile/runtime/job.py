"""What every backend is given, and what it gives back."""

from collections.abc import Sequence
from dataclasses import dataclass

import cirq
import numpy as np

from qrbm_compile.errors import QRBMError
from qrbm_compile.ir.arrays import Floats
from qrbm_compile.passes import bind
from qrbm_compile.support.bits import Bits


@dataclass(frozen=True, eq=False, repr=False)
class Job:
    """One symbolic circuit, run `shots` times for each row of `values`."""

    circuit: cirq.Circuit
    symbols: tuple[str, ...]
    values: Floats
    shots: int

    @property
    def sweep(self) -> cirq.Sweep:
        """The values, as `cirq.Sampler.run_sweep` takes them."""
        return bind.sweep(self.symbols, self.values)

    def __repr__(self) -> str:
        qubits = len(self.circuit.all_qubits())
        return f"Job({qubits} qubits, {len(self.values):,} rows × {self.shots:,} shots)"


def bits_of(results: Sequence[cirq.Result], job: Job) -> Bits:
    """The bits in a job's results, of which there is one per row."""
    (key,) = job.circuit.all_measurement_key_names()
    if not all(key in result.records for result in results):
        raise QRBMError(f"A result lacks the measurement {key!r}.")
    if len({result.records[key].shape for result in results}) > 1:
        raise QRBMError("The results of one job differ in their numbers of shots or bits.")
    shape = len(job.values), job.shots, len(job.circuit[-1].qubits)
    return checked_bits([result.records[key][:, 0] for result in results], shape)


def checked_bits(answer: object, shape: tuple[int, int, int]) -> Bits:
    """A backend's answer to one job, which must be zeros and ones. It may have further shots."""
    expected = f"A job should give {shape} rows, shots and bits"
    try:
        bits = np.asarray(answer)
    except ValueError:
        raise QRBMError(f"{expected}, but its results have rows of unequal length.") from None
    if bits.ndim != 3 or bits.shape[::2] != shape[::2] or bits.shape[1] < shape[1]:
        found = f"have shape {bits.shape}" if bits.shape else f"are a {type(answer).__name__}"
        raise QRBMError(f"{expected}, but its results {found}.")
    if bits.dtype != np.bool_ and (strange := (bits != 0) & (bits != 1)).any():
        raise QRBMError(
            f"A job's results must be 0 or 1, but they hold {bits[strange][:1].tolist()[0]!r}. "
            "Eigenvalues z = ±1 become bits by (1 − z) / 2."
        )
    return bits.astype(np.bool_, copy=False)
