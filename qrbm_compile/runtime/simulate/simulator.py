"""The backend behind "simulator" and "qvm".

A circuit gets its noise once, and is cut into the parts that no gate joins. Each part is simulated
by the cheaper of two methods: its exact distribution (`density`), or a state vector for each shot
(`trajectories`). Sweeps are cut into tasks, each with its own seed,
in a way that does not depend on the number of workers.
"""

import warnings
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import lru_cache
from itertools import product
from typing import NamedTuple

import cirq
import joblib
import numpy as np

from qrbm_compile.errors import QRBMError
from qrbm_compile.ir.arrays import Floats
from qrbm_compile.runtime import density
from qrbm_compile.runtime.job import Job
from qrbm_compile.runtime.providers.base import Backend, Preview, RunWarning
from qrbm_compile.runtime.records import digest
from qrbm_compile.runtime.simulate.contraction import (
    Channel,
    Contraction,
    contractions,
    live_qubits,
)
from qrbm_compile.runtime.simulate.noise import with_noise
from qrbm_compile.runtime.simulate.parts import independent_parts, joined_bits
from qrbm_compile.support.bits import Bits, spans
from qrbm_compile.target import Target

MAX_LIVE_QUBITS = 22  # At once, in one part. A thousand trajectories then take minutes.

_WORTH_COMPRESSING = 4**6  # Numbers in the largest density matrix.
_TASK_SECONDS = 1.0
_LONG_SECONDS = 600
_WORKERS_BYTES = 2**32


class _Cost(NamedTuple):
    """Of one row. Times are rough, as measured on one core, and only steer choices."""

    seconds: float
    memory: int
    exact: bool  # Whether the density matrix is the cheaper method.


@dataclass(frozen=True, eq=False)
class _Part:
    """Qubits that no gate joins to the others."""

    columns: list[int]  # The places of its bits in the whole measurement.
    for_density: Contraction
    for_trajectories: Contraction
    noisy: bool

    def cost(self, symbols: tuple[str, ...], values: Floats, shots: int) -> _Cost:
        """By the cheaper method, for rows like the first of `values`."""
        order, live = self.for_density, self.for_trajectories.live
        if self._compresses:
            channels = self._channels(symbols, values[:1], exact=False)
            live = live_qubits(channels)
        _check_width(live)
        amplitudes = [max(4, 2**qubits) for qubits in live]
        seconds = sum(shots * (8e-10 * n + 2e-8) + 6e-5 for n in amplitudes)
        followed = _Cost(seconds, min(256 * max(amplitudes), 2**28), False)
        # Compressing takes long itself, and at best halves each qubit's axis.
        halved = [size >> qubits for size, qubits in zip(order.sizes, order.live, strict=True)]
        if not self._compresses or followed < _exact_cost(halved, shots):
            return min(followed, _exact_cost(order.sizes, shots))
        sizes = density.state_sizes(self._channels(symbols, values[:1], exact=True))
        return min(followed, _exact_cost(sizes, shots))

    def sample(
        self, symbols: tuple[str, ...], values: Floats, shots: int, rng: np.random.Generator
    ) -> Bits:
        """The bits of a few rows, as (rows, shots, measured)."""
        measured = self.for_density.measured
        if self.cost(symbols, values, shots).exact:
            channels = self._channels(symbols, values, exact=True)
            if max(density.state_sizes(channels)) <= density.MAX_STATE:  # Later rows can need more.
                return density.sample(channels, measured, len(values), shots, rng)
        from qrbm_compile.runtime.simulate import trajectories  # Numba is slow to import.

        channels = self._channels(symbols, values, exact=False)
        rows = ([channel.row(row) for channel in channels] for row in range(len(values)))
        return np.stack([trajectories.sample(row, measured, shots, rng) for row in rows])

    def _channels(self, symbols: tuple[str, ...], values: Floats, *, exact: bool) -> list[Channel]:
        order = self.for_density if exact else self.for_trajectories
        if not self._compresses:
            return order.channels(symbols, values)
        return _compressed(order, symbols, tuple(map(tuple, values)), only_bits=not exact)

    @property
    def _compresses(self) -> bool:
        return not self.noisy and self.for_density.peak > _WORTH_COMPRESSING


@lru_cache(maxsize=4)  # A circuit's cost is asked for several times before it runs.
def _compressed(
    order: Contraction, symbols: tuple[str, ...], rows: tuple[object, ...], *, only_bits: bool
) -> list[Channel]:
    return density.compressed(order.channels(symbols, np.array(rows)), only_bits=only_bits)


def _exact_cost(sizes: Sequence[int], shots: int) -> _Cost:
    if max(sizes) > density.MAX_STATE:
        return _Cost(np.inf, 0, True)
    return _Cost(8e-10 * sum(sizes) + 3e-6 * len(sizes) + 5e-8 * shots, 12 * max(sizes), True)


class Simulator(Backend):
    """Simulates in threads, which end with the process however that dies."""

    def __init__(self, *, noisy: bool, workers: int | None = None) -> None:
        self.is_device, self.is_noiseless, self._workers = noisy, not noisy, workers
        self.name = "qvm" if noisy else "simulator"

    def noise(self, target: Target) -> str | None:
        figures = (own for name, own in vars(target.calibration).items() if name != "assumed")
        return None if self.is_noiseless else digest(figures)

    def start(self, preview: Preview) -> None:
        self._noise_of = preview.target if self.is_device else None
        self._seeds, self._tick = np.random.SeedSequence(preview.seed), preview.tick
        seconds = sum(
            rows * part.cost(job.symbols, job.values, job.shots).seconds
            for job, rows in preview.sweeps
            for part in _prepared(job.circuit.freeze(), self._noise_of)
        )
        if seconds > _LONG_SECONDS:
            note = (
                f"This simulation needs roughly {seconds / 60:,.0f} minutes of one core. "
                "Fewer rows shorten it, and so may joint=False or a lower max_qubits."
            )
            warnings.warn(note, RunWarning, stacklevel=5)

    def __call__(self, jobs: Iterable[Job], /) -> Iterator[Bits]:
        return map(self._run, jobs)

    def _run(self, job: Job) -> Bits:
        parts = _prepared(job.circuit.freeze(), self._noise_of)
        costs = [part.cost(job.symbols, job.values, job.shots) for part in parts]
        seconds = sum(cost.seconds for cost in costs)
        most_rows = min(int(_TASK_SECONDS / seconds) + 1, density.BATCH_ROWS)
        pieces = int(seconds / (5 * _TASK_SECONDS)) + 1
        if pieces > 1:  # A long row is split by its shots, if that does not repeat its work.
            halved = (part.cost(job.symbols, job.values, job.shots // 2 + 1) for part in parts)
            pieces = pieces if sum(cost.seconds for cost in halved) < 0.6 * seconds else 1
        most_shots = -(-job.shots // pieces)
        tasks = list(product(spans(len(job.values), most_rows), spans(job.shots, most_shots)))
        # Threads gain only on large arrays, during whose products NumPy releases the GIL.
        memory = max(cost.memory for cost in costs)
        workers = joblib.effective_n_jobs(self._workers or (-1 if memory > 2**16 else 1))
        workers = max(1, min(workers, joblib.effective_n_jobs(-1), _WORKERS_BYTES // memory))
        answers = joblib.Parallel(workers, prefer="threads", return_as="generator")(
            joblib.delayed(_simulate)(parts, job.symbols, job.values[rows], shots, seed)
            for (rows, shots), seed in zip(tasks, self._seeds.spawn(len(tasks)), strict=True)
        )
        width = sum(len(part.columns) for part in parts)
        bits = np.empty((len(job.values), job.shots, width), dtype=np.bool_)
        for task, answer in zip(tasks, answers, strict=True):
            bits[task] = answer
            self._tick(answer.size // width)
        return bits


def _simulate(
    parts: Sequence[_Part],
    symbols: tuple[str, ...],
    values: Floats,
    shots: slice,
    seed: np.random.SeedSequence,
) -> Bits:
    rng = np.random.default_rng(seed)
    bits = [part.sample(symbols, values, shots.stop - shots.start, rng) for part in parts]
    return joined_bits([part.columns for part in parts], bits)


@lru_cache(maxsize=64)  # Rebound programs have the same circuits, and adding noise is slow.
def _prepared(circuit: cirq.FrozenCircuit, noise_of: Target | None) -> list[_Part]:
    """A circuit's parts, under a target's noise. It is refused before the noise is added."""
    parts = _parts(circuit, noisy=False)
    if noise_of is None:
        return parts
    for part in parts:
        _check_width(part.for_trajectories.live)
    return _parts(with_noise(circuit.unfreeze(), noise_of.noise_model()), noisy=True)


def _parts(circuit: cirq.AbstractCircuit, *, noisy: bool) -> list[_Part]:
    parts = []
    for columns, own in independent_parts(circuit):
        orders = contractions(own.all_operations())
        narrowest = min(orders, key=lambda order: max(order.live))
        parts.append(_Part(columns, orders[0], narrowest, noisy))
    return parts


def _check_width(live: Sequence[int]) -> None:
    if max(live) > MAX_LIVE_QUBITS:
        raise QRBMError(
            f"A circuit that keeps {max(live)} qubits alive at once is too wide to simulate. Use "
            "the exact backend, or compile with joint=False (--no-joint), another tolerance or "
            f"max_qubits (--max-qubits): {MAX_LIVE_QUBITS} always fits."
        )
