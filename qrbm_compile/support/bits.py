"""Measured bits as results and run folders store them, and long ranges in pieces."""

from collections.abc import Iterator

import numpy as np
from numpy.typing import NDArray

Bits = NDArray[np.bool_]  # (rows, shots, qubits)
Packed = NDArray[np.uint8]  # The last axis holds a qubit's shots, eight to a byte.


def pack(bits: Bits) -> Packed:
    """(rows, shots, qubits) -> (rows, qubits, bytes)."""
    return np.packbits(bits.swapaxes(-1, -2), axis=-1)


def unpack(packed: Packed, shots: int) -> Bits:
    """(rows, qubits, bytes) -> (rows, shots, qubits), for the first `shots` shots."""
    return np.unpackbits(packed, axis=-1, count=shots).view(np.bool_).swapaxes(-1, -2)


def bit_table(states: NDArray[np.intp], bits: int) -> NDArray[np.intp]:
    """A row for each state's number, with its lowest bit first."""
    return states[:, None] >> np.arange(bits) & 1


def spans(length: int, most: int) -> Iterator[slice]:
    """Cut range(length) into pieces of at most `most`."""
    return (slice(start, min(start + most, length)) for start in range(0, length, most))
