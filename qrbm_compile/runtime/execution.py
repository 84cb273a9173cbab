"""A program at work on a backend: from a layer's tiles to jobs, and from jobs to packed bits."""

import secrets
import warnings
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from qrbm_compile.compiled import Tile
from qrbm_compile.ir.arrays import Floats, Indices, check_count
from qrbm_compile.program import Program
from qrbm_compile.runtime.backend import Backend, RunWarning
from qrbm_compile.runtime.job import Job
from qrbm_compile.runtime.mitigation import draw_twins, readout_response
from qrbm_compile.runtime.planning import Plan, Workload
from qrbm_compile.runtime.provenance import origin
from qrbm_compile.runtime.work import Batch, LayerWork, Piece
from qrbm_compile.support.bits import Packed

Progress = Callable[[int, int], None]  # Is told the shots taken so far, and their total.

MAX_SEED = 2**32 - 1


def checked_seed(seed: int | None) -> int:
    """The seed, or a fresh one for None."""
    if seed is None:
        return secrets.randbelow(MAX_SEED + 1)
    return check_count(seed, "seed", least=0, most=MAX_SEED)


@dataclass(eq=False)
class Execution:
    """One run. Its steps are its layers, in one pass through the network after another."""

    program: Program
    plan: Plan
    backend: Backend
    seed: int
    progress: Progress | None = None
    _shots_done: int = 0  # In finished jobs.
    _shots_begun: int = 0  # In the job at hand.

    @property
    def provenance(self) -> dict[str, object]:
        common = origin(self.backend.name, self.program.target.name, self.seed, self.program.joint)
        return common | dict(self.backend.provenance)

    def start(self) -> None:
        """Refusals and warnings come now, before the first shot."""
        self.backend.start(self.program, self.plan, self.seed, self._tick)
        report = self.program.report(self.plan.point_shots, self.plan.data_rows)
        for note in () if self.backend.is_noiseless else report.warnings:
            warnings.warn(note, RunWarning, stacklevel=3)
        self._tick(0)

    def measure(self, step: int, X: Floats | None) -> tuple[LayerWork, list[Packed]]:
        """Run a step on its layer's inputs. Gives its work, and the samples of each batch."""
        work = self.backend.keep(step, lambda: self.work(step, X))
        return work, work.collect(self.backend(work.jobs), self._job_done)

    def work(self, step: int, X: Floats | None) -> LayerWork:
        """A step's jobs and their meaning, which depend on no other step but through `X`."""
        number, rows = step % len(self.program.layers), 1 if X is None else len(X)
        layer, rng = self.program.layers[number], np.random.default_rng([self.seed, step, 1])
        loads = [x for x in self.plan.workloads if (x.layer, x.pass_rows) == (number, rows)]
        batches, pending = [], list[_PendingJob]()
        for index, load in enumerate(loads):
            group = load.template
            tiles: Sequence[tuple[Tile, Floats | None]] = [(tile, X) for tile in group]
            answers = np.empty((0, len(group.output_qubits)))
            if load.twins:
                tiles, answers = draw_twins(group, rng)
            counts = [1 if inputs is None else len(inputs) for _, inputs in tiles]
            owners = np.repeat(np.arange(len(tiles)), counts)
            batch = Batch(
                template=load.group,
                shots=load.shots,
                rows=np.concatenate([np.arange(count) for count in counts]),
                factors=np.array([tile.factor for tile, _ in tiles])[owners],
                units=np.array([tile.units for tile, _ in tiles])[owners],
                readout=readout_response(self.backend.chip or self.program.target, group),
                answers=answers,
            )
            batches.append(batch)
            pending += (
                _PendingJob(load, piece, frames, tiles, owners, batch.rows)
                for piece, frames in _pieces(index, load, owners)
            )
        return LayerWork(
            rows=rows,
            factors=layer.factors,
            units=layer.units,
            shots=self.plan.point_shots,
            mitigation=self.plan.mitigation,
            bound=layer.bound,
            batches=tuple(batches),
            pieces=tuple(job.piece for job in pending),
            jobs=map(_PendingJob.with_values, pending),
        )

    def _tick(self, shots: int) -> None:
        self._shots_begun += shots
        if self.progress:
            self.progress(self._shots_done + self._shots_begun, self.plan.shots)

    def _job_done(self, shots: int) -> None:
        self._shots_done, self._shots_begun = self._shots_done + shots, 0
        self._tick(0)


def _pieces(batch: int, load: Workload, owners: Indices) -> Iterator[tuple[Piece, Indices]]:
    """Each job's piece, and the frame of each of its rows. `owners` has each point's tile.

    Rows go tile by tile and frame by frame, since only the inputs' gates differ within a frame.
    """
    for frames, before, share in load.shares():
        offsets, points = np.divmod(np.arange(len(frames) * len(owners)), len(owners))
        order = np.argsort(owners[points], kind="stable")
        for rows, shots in load.split(frames, share):
            own = order[rows]
            starts = before + offsets[own] * share + shots.start
            piece = Piece(batch, points[own], starts, shots.stop - shots.start)
            yield piece, frames.start + offsets[own]


@dataclass(frozen=True, eq=False)
class _PendingJob:
    """A job whose values are not computed yet."""

    load: Workload
    piece: Piece
    frames: Indices  # Of each row of the job.
    tiles: Sequence[tuple[Tile, Floats | None]]  # Each with its inputs.
    owners: Indices  # The tile of each point of the batch.
    rows: Indices  # The row of each point, among its tile's inputs.

    def with_values(self) -> Job:
        owners, rows = self.owners[self.piece.points], self.rows[self.piece.points]
        changes = np.flatnonzero(np.diff(owners) | np.diff(self.frames)) + 1
        values = []
        for run in np.split(np.arange(len(rows)), changes):
            tile, X = self.tiles[owners[run[0]]]
            inputs = None if X is None else X[rows[run]]
            values.append(tile.values(inputs, frame=int(self.frames[run[0]])))
        return Job(self.load.circuit, self.load.symbols, np.concatenate(values), self.piece.shots)
