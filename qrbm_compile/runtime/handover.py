"""Running a program's jobs oneself: `next_jobs` says what to submit, and `estimate` reads it.

Both replay a run on the results so far and keep no state, so days may pass between calls.
"""

from __future__ import annotations

from bisect import bisect_left
from collections.abc import Iterable, Iterator
from dataclasses import replace
from itertools import accumulate
from typing import Any, Literal

import cirq
import numpy as np
from numpy.typing import ArrayLike

from qrbm_compile.errors import QRBMError
from qrbm_compile.program import Program
from qrbm_compile.runtime.backend import Backend
from qrbm_compile.runtime.execution import Execution
from qrbm_compile.runtime.job import Job, bits_of
from qrbm_compile.runtime.planning import MAX_SHOTS, Plan, plan
from qrbm_compile.runtime.result import Result
from qrbm_compile.runtime.running import checked_inputs, execute, read_layer
from qrbm_compile.support.bits import Bits
from qrbm_compile.support.choices import Mitigation
from qrbm_compile.target.job_limits import JobLimits

Results = Iterable[cirq.Result | Iterable[cirq.Result]]

_REPLAY_LIMITS = JobLimits(shots=2**62, seconds=None)


def next_jobs(
    program: Program,
    X: ArrayLike,
    results: Results = (),
    *,
    shots: int = 1000,
    mitigation: Mitigation = "none",
    limits: JobLimits | None = None,
) -> list[Job]:
    """The jobs that can be submitted now, given all results so far. None are left at the end.

    Args:
        results: Those of all earlier jobs in their order, in one list or in lists of lists.
        shots: For each row and tile, over all of its Pauli frames.
        limits: The most that one job may take. The default suits Quantum Engine.
    """
    _, X = checked_inputs(program, X)
    flat = _flattened(results)
    planned = plan(
        program, len(X), shots, mitigation=mitigation, limits=limits, rows_per_pass=len(X)
    )
    counts = [0] * len(program.layers)
    for load in planned.workloads:
        counts[load.layer] += load.results
    starts = [0, *accumulate(counts)]
    if len(flat) > starts[-1]:
        raise _miscounted(starts[-1], len(flat))
    due = sum(start <= len(flat) for start in starts) - 1  # The first layer that lacks results.

    # A layer's outputs follow from its own bits alone. So only the two layers before this one are
    # read: the second gives the inputs, and the first gives the values to check the second by.
    first = max(due - 2, 0)
    replay = _Replay(flat, used=starts[first])
    execution = Execution(program, planned, replay, 0)
    inputs = np.zeros((len(X), program.layers[first].source.shape[0])) if first else X
    for step in range(first, due):
        replay.checks_values = step > first or not first
        inputs = read_layer(execution, step, *execution.measure(step, inputs))[0].as_inputs()
    if due == len(program.layers):
        return []
    jobs = []
    for job in execution.work(due, inputs).jobs:
        if (done := len(replay.take(job))) < len(job.values):
            jobs.append(replace(job, values=job.values[done:]))
    return jobs


def estimate(
    program: Program,
    X: ArrayLike,
    results: Results,
    *,
    shots: int | None = None,
    mitigation: Mitigation = "none",
    limits: JobLimits | None = None,
    order: Literal["jobs", "rows"] | None = None,
    exact_inputs: bool | None = None,
) -> Result:
    """The outputs from the results of `next_jobs`, of `program.circuits` or of an export.

    Args:
        results: One for each circuit and row, in one list or in lists of lists.
        shots: For each row and tile. The default is what the results add up to.
        mitigation: As given to `next_jobs`, and so are the `limits`.
        order: "jobs" is that of `next_jobs` and of an export's files: layer by layer, tile by tile
            and row by row. "rows" is that of `program.circuits(x)` for one row after another. It
            may be left out for sweeps, and wherever the two agree.
        exact_inputs: Whether later layers ran on the exact outputs of earlier ones, as in exports,
            and so inherit no error. The values of sweeps tell. Results without values are taken
            for an export's if they could be, so give False for those of `next_jobs`.
    """
    _, X = checked_inputs(program, X)
    if order not in (None, "jobs", "rows"):
        raise QRBMError(f"order must be 'jobs' or 'rows', not {order!r}.")
    flat = _flattened(results)
    framed, exported = _plans_that_fit(program, len(X), flat, shots, mitigation, limits)
    has_values = all(result.params for result in flat)
    if order == "rows":
        each = len(flat) // len(X)
        flat, framed = [x for circuit in range(each) for x in flat[circuit::each]], None
    elif order is None and 1 < len(X) < len(flat) and not has_values:
        raise QRBMError(
            "These results do not say which row and tile they belong to. Give order='jobs' if they "
            "go tile by tile, as an export's files do, or order='rows' if they go row by row."
        )
    # Each plan that the results may be from, and whether its later layers had exact inputs. The
    # first whose values they carry is the right one. An export with frames has the plan of a run.
    readings = [(framed, False), (exported, True), (framed, True)]
    if not has_values and exported:
        readings = [(exported, True)]
    if exact_inputs is not None:
        readings = [(framed or exported, exact_inputs)]
    error = QRBMError("order='rows' is for one result per circuit of program.circuits(x) and row.")
    for planned, exact in readings:
        try:
            if planned:
                return execute(Execution(program, planned, _Replay(flat), 0), X, exact_inputs=exact)
        except _OtherValues as mismatch:
            error = mismatch
    raise error


def _plans_that_fit(
    program: Program,
    rows: int,
    results: list[cirq.Result],
    shots: int | None,
    mitigation: Mitigation,
    limits: JobLimits | None,
) -> tuple[Plan | None, Plan | None]:
    """The plan of `next_jobs` and that of an export, each if these could be its results."""
    first, total = (results[0].repetitions if results else 1), sum(x.repetitions for x in results)

    def planned(shots: int) -> Plan:
        return plan(program, rows, shots, mitigation=mitigation, limits=limits, rows_per_pass=rows)

    def fits(candidate: Plan) -> bool:
        return sum(load.results for load in candidate.workloads) == len(results)

    if shots is None:  # A run's total grows with its shots, so only one number can give it.
        found = bisect_left(range(1, MAX_SHOTS), total, key=lambda n: planned(n).shots) + 1
        shots = found if planned(found).shots == total else None
    framed = planned(shots or first * planned(1).workloads[0].frames)
    exported = None
    if mitigation != "twins":
        plain = planned(shots or first)
        loads = (replace(load, frames=1, limits=_REPLAY_LIMITS) for load in plain.workloads)
        exported = replace(plain, workloads=tuple(loads))
        exported = exported if fits(exported) else None
    if not (fits(framed) or exported):
        raise _miscounted(sum(load.results for load in framed.workloads), len(results))
    return framed if fits(framed) else None, exported


def _miscounted(expected: int, given: int) -> QRBMError:
    return QRBMError(
        f"{'Results are missing. ' * (given < expected)}The run's jobs have {expected:,} rows, "
        f"each with a result of its own, but {given:,} results were given."
    )


class _OtherValues(QRBMError):
    """A result of a sweep carries other values than its job has."""


class _Replay(Backend):
    """Answers jobs with results that are there already."""

    name = "own jobs"

    def __init__(self, results: list[cirq.Result], used: int = 0) -> None:
        self._results, self._used, self.checks_values = results, used, True

    def __call__(self, jobs: Iterable[Job], /) -> Iterator[Bits]:
        return (bits_of(self.take(job), job) for job in jobs)

    def take(self, job: Job) -> list[cirq.Result]:
        """As many of the job's results as there are. Those of a sweep must carry its values."""
        start, self._used = self._used, self._used + len(job.values)
        results = self._results[start : self._used]
        for number, (result, values) in enumerate(zip(results, job.values, strict=False), start):
            if self.checks_values and result.params:
                given = {str(symbol): value for symbol, value in result.params.param_dict.items()}
                if not np.allclose([given.get(s, np.nan) for s in job.symbols], values, atol=1e-5):
                    raise _OtherValues(
                        f"Result {number} is out of order, or from other inputs or weights."
                    )
        return results


def _flattened(results: Any) -> list[cirq.Result]:
    if isinstance(results, cirq.Result):
        return [results]
    if isinstance(results, str) or not isinstance(results, Iterable):
        raise QRBMError(f"results must hold cirq.Result objects, not {type(results).__name__}.")
    return [result for item in results for result in _flattened(item)]
