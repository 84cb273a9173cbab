"""What a run will cost: its rows, shots and jobs, known before anything is run."""

from __future__ import annotations

import math
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import product
from typing import cast, get_args
from weakref import WeakKeyDictionary

import cirq

from qrbm_compile.compiled import TileGroup
from qrbm_compile.errors import QRBMError
from qrbm_compile.ir.arrays import check_count
from qrbm_compile.passes.stages import Stages
from qrbm_compile.program import Program
from qrbm_compile.support.bits import spans
from qrbm_compile.support.choices import Mitigation
from qrbm_compile.target.job_limits import JobLimits as JobLimits
from qrbm_compile.target.job_limits import job_seconds

MAX_SHOTS = 10**8
MAX_ROWS = 10**8
TWINS = 48  # Per template and pass.

_PASS_BYTES = 2**27  # Rows go through the network together while their samples and errors fit.
_BYTES_PER_ESTIMATE = 4096


@dataclass(frozen=True)
class _Built:
    """What is slow to find for a template. Rebound programs and repeated calls share it."""

    circuit: cirq.Circuit
    symbols: tuple[str, ...]
    job_sizes: dict[tuple[JobLimits, int], tuple[int, int]]  # By the limits and a row's shots.


_BUILT: WeakKeyDictionary[Stages, _Built] = WeakKeyDictionary()


@dataclass(frozen=True, eq=False, repr=False)
class Workload:
    """What one template runs in a pass through the network, for the data or for twins.

    A point is one tile on one row of inputs. Its shots are shared among the Pauli frames, and each
    frame of each point is one row of a sweep.
    """

    layer: int
    group: int
    template: TileGroup
    twins: bool
    points: int
    shots: int  # Per point.
    frames: int
    pass_rows: int  # The rows of data in such a pass.
    passes: int  # How many such passes the run has; nearly always one.
    limits: JobLimits

    @cached_property
    def circuit(self) -> cirq.Circuit:
        return self._built.circuit.copy()  # Jobs hand it to users, who may change it.

    @property
    def symbols(self) -> tuple[str, ...]:
        return self._built.symbols

    @property
    def _built(self) -> _Built:
        group = self.template
        if group.stages not in _BUILT:
            _BUILT[group.stages] = _Built(group.circuit(), group.symbols(), {})
        return _BUILT[group.stages]

    @property
    def rows(self) -> int:
        """Sweep rows, in all passes."""
        return self.passes * self.points * min(self.frames, self.shots)

    def shares(self) -> list[tuple[range, int, int]]:
        """Runs of frames with equal shares: the frames, the shots before them, and each one's."""
        share, rest = divmod(self.shots, self.frames)
        runs = (range(rest), 0, share + 1), (range(rest, self.frames), rest * (share + 1), share)
        return [(frames, before, shots) for frames, before, shots in runs if frames and shots]

    def split(self, frames: range, shots: int) -> Iterator[tuple[slice, slice]]:
        """The sweep rows and the shots of each job, for one of `shares`."""
        sizes, key = self._built.job_sizes, (self.limits, shots)
        if key not in sizes:
            sizes[key] = self.limits.job_size(self.circuit, len(self.symbols), shots)
        most_rows, most_shots = sizes[key]
        return product(spans(self.points * len(frames), most_rows), spans(shots, most_shots))

    @cached_property
    def job_sizes(self) -> Counter[tuple[int, int]]:
        """How many jobs have each number of rows and shots, in all passes."""
        sizes = Counter[tuple[int, int]]()
        for frames, _, share in self.shares():
            for rows, shots in self.split(frames, share):
                sizes[rows.stop - rows.start, shots.stop - shots.start] += self.passes
        return sizes

    @property
    def results(self) -> int:
        """The rows of all its jobs. A sweep row whose shots are split is in several."""
        return sum(rows * count for (rows, _), count in self.job_sizes.items())

    def __repr__(self) -> str:
        return (
            f"Workload(layer {self.layer + 1}{', twins' * self.twins}: {self.rows:,} sweep rows, "
            f"{self.passes * self.points * self.shots:,} shots)"
        )


@dataclass(frozen=True, eq=False, repr=False)
class Plan:
    """The workloads of a run, in the order of their first jobs. Totals include mitigation."""

    workloads: tuple[Workload, ...]
    mitigation: Mitigation  # Never "auto".
    data_rows: int
    point_shots: int  # For each row of data and tile.
    rows_per_pass: int  # Of the data.

    @property
    def jobs(self) -> int:
        return sum(load.job_sizes.total() for load in self.workloads)

    @property
    def rows(self) -> int:
        """Sweep rows: one per row of data, tile and frame, and one per twin and frame."""
        return sum(load.rows for load in self.workloads)

    @property
    def shots(self) -> int:
        return sum(load.passes * load.points * load.shots for load in self.workloads)

    @property
    def mitigation_shots(self) -> int:
        return sum(load.passes * load.points * load.shots for load in self.workloads if load.twins)

    @property
    def seconds(self) -> float:
        """Processor time by Google's formula. Queueing comes on top."""
        return sum(
            count * job_seconds(load.circuit, rows, shots)
            for load in self.workloads
            for (rows, shots), count in load.job_sizes.items()
        )

    def __repr__(self) -> str:
        return f"Plan({self.jobs:,} jobs, {self.rows:,} sweep rows, {self.shots:,} shots)"


def check_program(program: object) -> None:
    if not isinstance(program, Program):
        raise QRBMError(f"Expected a Program from compile(), not a {type(program).__name__}.")


def plan(
    program: Program,
    rows: int = 1,
    shots: int = 1000,
    *,
    mitigation: Mitigation = "auto",
    limits: JobLimits | None = None,
    rows_per_pass: int | None = None,
) -> Plan:
    """What `run` asks of a backend for this many rows of data; or `sample`, with one row.

    Args:
        mitigation: As for `run` on a device. "auto" is what the report expects to err least.
        limits: The most that one job may take. The default suits Quantum Engine.
        rows_per_pass: Every layer is run for this many rows before the next rows start. The
            default is all rows, unless memory forbids it.
    """
    check_program(program)
    rows = check_count(rows, "The number of rows", most=MAX_ROWS)
    shots = check_count(shots, "shots", most=MAX_SHOTS)
    if mitigation not in get_args(Mitigation):
        raise QRBMError(
            f"mitigation must be 'auto', 'none', 'readout' or 'twins', not {mitigation!r}."
        )
    if not isinstance(limits := limits or JobLimits(), JobLimits):
        raise QRBMError(f"limits must be a runtime.JobLimits, not {limits!r}.")
    report = program.report(shots, rows)
    # The report chooses in place of "auto", and also for a machine, whose samples take only "none".
    if mitigation != "none" and mitigation not in report.output_errors:
        mitigation = cast(Mitigation, report.mitigation)

    estimates = max(layer.factors * len(layer.units) for layer in program.layers)
    fit = max(1, _PASS_BYTES // (estimates * (shots // 8 + _BYTES_PER_ESTIMATE)))
    together = min(rows, check_count(rows_per_pass or fit, "rows_per_pass", most=MAX_ROWS))
    full, rest = divmod(rows, together)
    passes_by_rows = {together: full, rest: 1} if rest else {together: full}

    workloads = []
    for pass_rows, passes in passes_by_rows.items():
        for number, layer in enumerate(program.layers):
            for index, group in enumerate(layer.groups):
                data = Workload(
                    layer=number,
                    group=index,
                    template=group,
                    twins=False,
                    points=len(group) * pass_rows,
                    shots=shots,
                    frames=group.frames,
                    pass_rows=pass_rows,
                    passes=passes,
                    limits=limits,
                )
                workloads.append(data)
                if mitigation == "twins":
                    # All points share the twins, whose best total grows as the root of the points.
                    twin_shots = math.ceil(shots * math.sqrt(data.points) / TWINS)
                    workloads.append(replace(data, twins=True, points=TWINS, shots=twin_shots))
    return Plan(tuple(workloads), mitigation, rows, shots, together)
