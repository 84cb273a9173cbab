"""What every backend is given, and what it gives back."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass

import cirq
import numpy as np
from numpy.typing import NDArray

Bits = NDArray[np.bool_]


@dataclass(frozen=True, eq=False)
class Job:
    """One symbolic circuit, run `shots` times for each row of `values`."""

    circuit: cirq.Circuit
    symbols: tuple[str, ...]
    values: NDArray[np.float64]
    shots: int


# Takes jobs lazily, and yields the bits of each in the same order, shaped (rows, shots, qubits).
Backend = Callable[[Iterable[Job]], Iterator[Bits]]
