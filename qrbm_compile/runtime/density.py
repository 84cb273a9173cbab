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
from qrbm_compile.runtime.simulate.contraction import Step, contractions
from qrbm_compile.runtime.simulate.noise import with_noise
from qrbm_compile.support.bits import spans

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
        steps = contraction.steps(symbols, rows[span])
        parts += evolve(steps, contraction.measured, span.stop - span.start, np.float64)
    return np.concatenate(parts)


def evolve(
    steps: Sequence[Step], measured: Sequence[int], count: int, dtype: DTypeLike
) -> Iterator[Floats]:
    """The probabilities of all outcomes, as (rows, 2**measured), for a few rows at a time."""
    peak = max(state_sizes(steps))
    batch = min(count, max(1, _BATCH_STATE // peak))
    before, after = np.empty((2, batch * peak), dtype)  # Fresh memory is slow to touch.
    for span in spans(count, batch):
        rows = span.stop - span.start
        state, axes = np.ones(rows, dtype), list[int]()
        for step in steps:
            sizes = {wire: size for wire, size in step.outputs.items() if size > 1}
            present = [1 + axes.index(wire) for wire in step.wires if wire in axes]
            moved = np.moveaxis(state, present, range(1, 1 + len(present)))
            shape = (rows, *sizes.values(), *moved.shape[1 + len(present) :])
            source, state = before[: moved.size], after[: math.prod(shape)].reshape(shape)
            source.reshape(moved.shape)[...] = moved
            tensor = step.tensor[span] if len(step.tensor) > 1 else step.tensor
            matrix = tensor.reshape(len(tensor), 1, math.prod(sizes.values()), -1).astype(dtype)
            outputs, inputs = matrix.shape[-2:]
            np.matmul(matrix, _strips(source, rows, inputs), out=_strips(state, rows, outputs))
            axes = [*sizes, *(wire for wire in axes if wire not in step.wires)]
        state = state.transpose(0, *(1 + axes.index(wire) for wire in measured))
        yield np.maximum(state.reshape(rows, -1), 0)


def state_sizes(steps: Sequence[Step]) -> list[int]:
    """The numbers in the state after each step."""
    sizes = [1]
    for step in steps:
        others = sizes[-1] // math.prod(step.inputs.values())
        sizes.append(others * math.prod(step.outputs.values()))
    return sizes[1:]


def compressed(steps: Sequence[Step]) -> list[Step]:
    """The same distribution from smaller states.

    Going back from the measurement, each qubit keeps only the directions of its Pauli components
    that later steps read. Without noise, a qubit that only controls others needs 2 of the 4, and
    one that turns about a fixed axis needs 3. Noise mixes them all, and then nothing is saved.
    """
    bases, result = dict[int, Floats](), []
    for wires, tensor in reversed(steps):
        for axis, wire in enumerate(wires, start=1):
            if wire in bases:
                tensor = _in_basis(tensor, axis, bases.pop(wire))
        for axis, wire in enumerate(wires, start=1 + len(wires)):
            if tensor.shape[axis] > 1:
                readers = np.moveaxis(tensor, axis, -1).reshape(len(tensor), -1, 4)
                weights, directions = np.linalg.eigh(readers.swapaxes(1, 2) @ readers)
                rank = (weights > 1e-13 * weights[:, -1:]).sum(axis=1).max()
                bases[wire] = directions[..., -rank:]
                tensor = _in_basis(tensor, axis, bases[wire])
        result.append(Step(wires, tensor))
    return result[::-1]


def _in_basis(tensor: Floats, axis: int, basis: Floats) -> Floats:
    """One axis of each row's tensor, in the coordinates of that row's orthonormal columns."""
    moved = np.moveaxis(tensor, axis, -1)
    changed = moved.reshape(len(moved), -1, 4) @ basis
    return np.moveaxis(changed.reshape(len(changed), *moved.shape[1:-1], -1), -1, axis)


def _strips(state: Floats, rows: int, height: int) -> Floats:
    """A view of states as narrow matrices, on which BLAS starts no threads.

    Its threads gain nothing here, and are ten times slower on a busy machine.
    """
    width = max(math.gcd(strip, state.size // (rows * height)) for strip in _STRIPS)
    return state.reshape(rows, height, -1, width).swapaxes(1, 2)
