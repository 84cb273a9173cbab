"""What a run will cost: its rows, shots and jobs, known before anything is run."""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import product
from typing import Literal, get_args

import cirq

from qrbm_compile.errors import QRBMError
from qrbm_compile.ir.arrays import check_count
from qrbm_compile.ir.boltzmann import BoltzmannMachine
from qrbm_compile.program import Program
from qrbm_compile.runtime.job import spans
from qrbm_compile.target.engine_limits import MAX_REPETITIONS, MAX_SWEEP_VALUES

Mitigation = Literal["none", "readout", "twins"]
DEVICE_MITIGATION: Mitigation = "readout"  # The default on the noisy machine and on a processor.

MAX_SHOTS = 10**8
MAX_ROWS = 10**8
TWINS = 48  # Per template.
MAX_BITS = 2**26  # Per job.

_PASS_BYTES = 2**27  # Rows go through the network together while their samples and errors fit.
_BYTES_PER_ESTIMATE = 4096


@dataclass(frozen=True, eq=False, repr=False)
class Workload:
    """All the rows that one template is swept over, for the data or for mitigation's twins."""

    layer: int
    group: int
    twins: bool
    circuit: cirq.Circuit
    symbols: tuple[str, ...]
    width: int  # Measured qubits.
    shots: int  # Per row.
    passes: tuple[int, ...]  # Its rows in each pass through the network; nearly always one pass.

    @property
    def rows(self) -> int:
        return sum(self.passes)

    @property
    def jobs(self) -> int:
        rows, shots = self._job_size()
        return math.ceil(self.shots / shots) * sum(math.ceil(n / rows) for n in self.passes)

    def pieces(self, rows: int) -> Iterator[tuple[slice, slice]]:
        """The rows and the shots of each job, for a pass of this many rows."""
        most_rows, most_shots = self._job_size()
        return product(spans(rows, most_rows), spans(self.shots, most_shots))

    def _job_size(self) -> tuple[int, int]:
        # Whole bytes, so that the shots of a row that is split pack end to end.
        repetitions = min(MAX_REPETITIONS, MAX_BITS // self.width) // 8 * 8
        rows = min(repetitions // self.shots, MAX_SWEEP_VALUES // max(len(self.symbols), 1))
        return max(rows, 1), min(self.shots, repetitions)

    def __repr__(self) -> str:
        return (
            f"Workload(layer {self.layer + 1}{', twins' * self.twins}: "
            f"{self.rows:,} rows × {self.shots:,} shots in {self.jobs:,} jobs)"
        )


@dataclass(frozen=True, eq=False, repr=False)
class Plan:
    """The workloads of a run, in the order of their first jobs. Totals include mitigation."""

    workloads: tuple[Workload, ...]
    mitigation: Mitigation
    rows_per_pass: int  # Of the data.

    @property
    def jobs(self) -> int:
        return sum(load.jobs for load in self.workloads)

    @property
    def rows(self) -> int:
        """Sweep rows: one per row of data and tile, and one per twin."""
        return sum(load.rows for load in self.workloads)

    @property
    def shots(self) -> int:
        return sum(load.rows * load.shots for load in self.workloads)

    @property
    def mitigation_shots(self) -> int:
        return sum(load.rows * load.shots for load in self.workloads if load.twins)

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
    mitigation: Mitigation = DEVICE_MITIGATION,
    rows_per_pass: int | None = None,
) -> Plan:
    """What `run` asks of a backend for this many rows of data; or `sample`, with one row.

    Every layer is run for `rows_per_pass` rows before the next rows start. The default is all rows
    unless memory forbids it.
    """
    check_program(program)
    rows = check_count(rows, "The number of rows", most=MAX_ROWS)
    shots = check_count(shots, "shots", most=MAX_SHOTS)
    if mitigation not in get_args(Mitigation):
        raise QRBMError(f"mitigation must be 'none', 'readout' or 'twins', not {mitigation!r}.")
    if isinstance(program.network, BoltzmannMachine):
        mitigation = "none"  # It corrects averages, and samples are not averages.

    estimates = max(layer.factors * layer.outputs for layer in program.layers)
    fit = max(1, _PASS_BYTES // (estimates * (shots // 8 + _BYTES_PER_ESTIMATE)))
    together = check_count(rows_per_pass or fit, "rows_per_pass", most=MAX_ROWS)
    passes = [span.stop - span.start for span in spans(rows, together)]

    workloads = []
    for number, layer in enumerate(program.layers):
        for index, group in enumerate(layer.groups):
            template = group.circuit(), group.symbols(), len(group.output_qubits)
            sweeps = tuple(len(group) * n for n in passes)
            workloads.append(Workload(number, index, False, *template, shots, sweeps))
            if mitigation == "twins":
                # Twins serve all rows alike, so the best share for them falls as rows are added.
                twin_shots = math.ceil(shots * math.sqrt(sum(sweeps)) / TWINS)
                workloads.append(Workload(number, index, True, *template, twin_shots, (TWINS,)))
    return Plan(tuple(workloads), mitigation, together)
