"""The exact output distribution of a narrow circuit, with or without noise.

The state is the density matrix of the qubits that are alive, as a real tensor with an axis of
4 Pauli components per qubit and of 2 probabilities per measured bit.
"""

from __future__ import annotations

import math
from collections.abc import Iterator, Sequence

import cirq
import numpy as np
from numpy.typing import ArrayLike, DTypeLike

from qrbm_compile.errors import QRBMError
from qrbm_compile.ir.arrays import Floats
from qrbm_compile.runtime.simulate.contraction import Channel, contractions
from qrbm_compile.runtime.simulate.noise import with_noise
from qrbm_compile.support.bits import Bits, spans

MAX_STATE = 4**13  # Numbers in the state of one row: 13 live qubits, or 512 MB.
BATCH_ROWS = 256  # Whose channels are held at once.
_BATCH_STATE = 2**19  # Rows are simulated together up to this many numbers.
_STRIPS = 512, 648, 729  # Sizes of states are products of twos and threes.


def distribution(
    circuit: cirq.Circuit,
    noise_model: cirq.NoiseModel | None = None,
    symbols: Sequence[str] = (),
    values: ArrayLike | None = None,
) -> Floats:
    """The exact probabilities of a circuit's outcomes, one row per row of `values`.

    The circuit has gates on one or two qubits, and one final measurement, whose first qubit is the
    highest bit of an outcome's index.
    """
    contraction = contractions(with_noise(circuit, noise_model).all_operations())[0]
    if contraction.peak > MAX_STATE:
        raise QRBMError(
            f"This circuit keeps {math.log(contraction.peak, 4):.0f} qubits alive at once, and an "
            f"exact simulation holds {math.log(MAX_STATE, 4):.0f}."
        )
    rows = np.empty((1, 0)) if values is None else np.atleast_2d(np.asarray(values, dtype=float))
    parts: list[Floats] = []
    for span in spans(len(rows), BATCH_ROWS):
        channels = contraction.channels(symbols, rows[span])
        parts += evolve(channels, contraction.measured, span.stop - span.start, np.float64)
    return np.concatenate(parts)


def sample(
    channels: Sequence[Channel],
    measured: Sequence[int],
    rows: int,
    shots: int,
    rng: np.random.Generator,
) -> Bits:
    """Draws from the exact distribution of each row, as (rows, shots, measured)."""
    outcomes = [
        bounds.searchsorted(rng.random(shots) * bounds[-1], "right").astype(np.int32)
        for chances in evolve(channels, measured, rows, np.float32)
        for bounds in chances.cumsum(axis=1, dtype=float)
    ]
    stacked, places = np.array(outcomes), reversed(range(len(measured)))
    return np.stack([stacked & 1 << place != 0 for place in places], axis=-1)


def evolve(
    channels: Sequence[Channel], measured: Sequence[int], count: int, dtype: DTypeLike
) -> Iterator[Floats]:
    """The probabilities of all outcomes, as (rows, 2**measured), for a few rows at a time."""
    peak = max(state_sizes(channels))
    batch = min(count, max(1, _BATCH_STATE // peak))
    before, after = np.empty((2, batch * peak), dtype)  # Fresh memory is slow to touch.
    for span in spans(count, batch):
        rows = span.stop - span.start
        state, axes = np.ones(rows, dtype), list[int]()
        for channel in channels:
            sizes = {wire: size for wire, size in channel.outputs.items() if size > 1}
            present = [1 + axes.index(wire) for wire in channel.wires if wire in axes]
            moved = np.moveaxis(state, present, range(1, 1 + len(present)))
            shape = (rows, *sizes.values(), *moved.shape[1 + len(present) :])
            source, state = before[: moved.size], after[: math.prod(shape)].reshape(shape)
            source.reshape(moved.shape)[...] = moved
            tensor = channel.tensor[span] if len(channel.tensor) > 1 else channel.tensor
            matrix = tensor.reshape(len(tensor), 1, math.prod(sizes.values()), -1).astype(dtype)
            outputs, inputs = matrix.shape[-2:]
            np.matmul(matrix, _strips(source, rows, inputs), out=_strips(state, rows, outputs))
            axes = [*sizes, *(wire for wire in axes if wire not in channel.wires)]
        state = state.transpose(0, *(1 + axes.index(wire) for wire in measured))
        yield np.maximum(state.reshape(rows, -1), 0)


def state_sizes(channels: Sequence[Channel]) -> list[int]:
    """The numbers in the state after each channel."""
    sizes = [1]
    for channel in channels:
        others = sizes[-1] // math.prod(channel.inputs.values())
        sizes.append(others * math.prod(channel.outputs.values()))
    return sizes[1:]


def compressed(channels: Sequence[Channel], *, only_bits: bool = False) -> list[Channel]:
    """The same distribution from smaller states.

    Going back from the measurement, each qubit keeps only the directions of its Bloch vector that
    later channels read. Without noise, a qubit that only controls others needs one direction, and
    so becomes a classical bit. One that turns about a fixed axis needs two, which `only_bits`
    ignores. Noise mixes all three, and then nothing is saved.
    """
    bases, result = dict[int, Floats](), []
    for wires, tensor in reversed(channels):
        for axis, wire in enumerate(wires, start=1):
            if wire in bases:
                tensor = _in_basis(tensor, axis, bases.pop(wire))
        for axis, wire in enumerate(wires, start=1 + len(wires)):
            if tensor.shape[axis] == 1:
                continue
            readers = tensor.swapaxes(axis, -1).reshape(len(tensor), -1, 4)[..., 1:]
            weights, directions = np.linalg.eigh(readers.swapaxes(1, 2) @ readers)
            least, middle, _ = weights.max(axis=0) > 1e-13
            if least or (middle and only_bits):
                continue
            basis = np.zeros((len(tensor), 4, 2 + middle))
            if middle:
                basis[:, 0, 0], basis[:, 1:, 1:] = 1, directions[..., 1:]
            else:  # The two states along the direction, whose weights are the bit's probabilities.
                basis[:, 0], basis[:, 1:] = 1, directions[..., 2:] * [1, -1]
            bases[wire], tensor = basis if middle else basis / 2, _in_basis(tensor, axis, basis)
        result.append(Channel(wires, tensor))
    return result[::-1]


def _in_basis(tensor: Floats, axis: int, basis: Floats) -> Floats:
    """One axis of each row's tensor, multiplied by that row's matrix."""
    moved = tensor.swapaxes(axis, -1)
    changed = moved.reshape(len(moved), -1, 4) @ basis
    return changed.reshape(len(changed), *moved.shape[1:-1], -1).swapaxes(-1, axis)


def _strips(state: Floats, rows: int, height: int) -> Floats:
    """A view of states as narrow matrices, on which BLAS starts no threads.

    Its threads gain nothing here, and are ten times slower on a busy machine.
    """
    width = max(math.gcd(strip, state.size // (rows * height)) for strip in _STRIPS)
    return state.reshape(rows, height, -1, width).swapaxes(1, 2)
