"""Turning a layer's tiles into jobs, and the bits that come back into one packed array."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from qrbm_compile.compiled import CompiledLayer, TileGroup
from qrbm_compile.errors import QRBMError
from qrbm_compile.ir.arrays import Floats
from qrbm_compile.runtime.job import Backend, Job
from qrbm_compile.runtime.plan import Plan, Workload

Packed = NDArray[np.uint8]  # The last axis holds a qubit's shots, eight to a byte.


@dataclass(frozen=True, eq=False)
class Sweep:
    """Rows for a workload's template, whose values are computed only when a job needs them."""

    load: Workload
    rows: int
    values: Callable[[slice], Floats]


def data_sweeps(plan: Plan, number: int, layer: CompiledLayer, X: Floats | None) -> list[Sweep]:
    """For each group, every row of `X` on its first tile, then on its second, and so on."""
    loads = (load for load in plan.workloads if load.layer == number and not load.twins)
    return [_data_sweep(load, layer.groups[load.group], X) for load in loads]


def _data_sweep(load: Workload, group: TileGroup, X: Floats | None) -> Sweep:
    tiles, rows = list(group), 1 if X is None else len(X)

    def values(span: slice) -> Floats:
        parts = []
        for index in range(span.start // rows, (span.stop - 1) // rows + 1):
            own = slice(max(span.start - index * rows, 0), span.stop - index * rows)
            parts.append(tiles[index].values(None if X is None else X[own]))
        return np.concatenate(parts)

    return Sweep(load, len(tiles) * rows, values)


def measure(backend: Backend, sweeps: Sequence[Sweep]) -> list[Packed]:
    """Run the sweeps as one stream of jobs. Each gives an array of shape (rows, qubits, bytes)."""

    def jobs() -> Iterator[Job]:
        for sweep in sweeps:
            load = sweep.load
            for rows, shots in load.pieces(sweep.rows):
                yield Job(load.circuit, load.symbols, sweep.values(rows), shots.stop - shots.start)

    answers, samples = iter(backend(jobs())), []
    for sweep in sweeps:
        load = sweep.load
        packed = np.empty((sweep.rows, load.width, (load.shots + 7) // 8), np.uint8)
        for rows, shots in load.pieces(sweep.rows):
            bits = np.asarray(next(answers, ()), dtype=np.bool_)
            expected = (rows.stop - rows.start, shots.stop - shots.start, load.width)
            if bits.shape != expected:
                raise QRBMError(
                    f"A job of layer {load.layer + 1} should give {expected} rows, shots and bits, "
                    f"but its results have shape {bits.shape}."
                )
            columns = slice(shots.start // 8, (shots.stop + 7) // 8)
            packed[rows, :, columns] = np.packbits(bits.transpose(0, 2, 1), axis=-1)
        samples.append(packed)
    if next(answers, None) is not None:
        raise QRBMError("The backend gave more results than it was given jobs.")
    return samples


def by_unit(layer: CompiledLayer, samples: Sequence[Packed]) -> Packed:
    """Rearrange the samples of each group's data sweep to (rows, factors, outputs, bytes)."""
    rows = len(samples[0]) // len(layer.groups[0])
    arranged = np.empty((rows, layer.factors, layer.outputs, samples[0].shape[-1]), np.uint8)
    for group, packed in zip(layer.groups, samples, strict=True):
        for index, tile in enumerate(group):
            arranged[:, tile.factor, tile.units] = packed[index * rows : (index + 1) * rows]
    return arranged


def count_ones(samples: Packed) -> NDArray[np.int64]:
    """How many shots read 1."""
    return np.asarray(np.bitwise_count(samples).sum(axis=-1, dtype=np.int64))
