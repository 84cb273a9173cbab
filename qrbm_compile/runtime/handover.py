"""Running a program's jobs oneself: `next_jobs` says what to submit, and `estimate` reads it.

Both replay a run on the results so far and keep no state, so days may pass between calls.
"""

from collections.abc import Iterable, Iterator
from typing import Any, Literal

import cirq
import numpy as np
from numpy.typing import ArrayLike

from qrbm_compile.errors import QRBMError
from qrbm_compile.program import Program
from qrbm_compile.runtime.backends import provenance
from qrbm_compile.runtime.job import Bits, Job, bits_of
from qrbm_compile.runtime.plan import Mitigation, plan
from qrbm_compile.runtime.result import Result
from qrbm_compile.runtime.run import checked_inputs, execute

Results = Iterable[cirq.Result | Iterable[cirq.Result]]


class _MissingResults(QRBMError):
    jobs: list[Job]


def next_jobs(
    program: Program,
    X: ArrayLike,
    results: Results = (),
    *,
    shots: int = 1000,
    mitigation: Mitigation = "none",
) -> list[Job]:
    """The jobs that can be submitted now, given all results so far. None are left at the end."""
    try:
        estimate(program, X, results, shots=shots, mitigation=mitigation, order="jobs")
    except _MissingResults as missing:
        return missing.jobs
    return []


def estimate(
    program: Program,
    X: ArrayLike,
    results: Results,
    *,
    shots: int | None = None,
    mitigation: Mitigation = "none",
    order: Literal["jobs", "rows"] | None = None,
) -> Result:
    """What `run` would give, had its backend answered with these results.

    Args:
        results: One for each circuit and row, in one list or in lists of lists.
        shots: Those of the first result, by default.
        order: "jobs" is that of `next_jobs` and of an export's files: layer by layer, tile by tile
            and row by row. "rows" is that of `program.circuits(x)` for one row after another. It
            may be left out for sweeps, and wherever the two agree.
    """
    _, X = checked_inputs(program, X)
    flat = _flattened(results)
    if shots is None:
        shots = flat[0].repetitions if flat else 1
    work = plan(program, len(X), shots, mitigation=mitigation, rows_per_pass=len(X))
    if order == "rows":
        each = work.rows // len(X)
        flat = [result for circuit in range(each) for result in flat[circuit::each]]
    elif order != "jobs" and 1 < len(X) < work.rows and flat and not flat[0].params:
        raise QRBMError(
            "These results do not say which row and tile they belong to. Give order='jobs' if they "
            "go tile by tile, as an export's files do, or order='rows' if they go row by row."
        )
    used = 0

    def replay(jobs: Iterable[Job]) -> Iterator[Bits]:
        nonlocal used
        for job in (remaining := iter(jobs)):
            start, used = used, used + len(job.values)
            if used > len(flat):
                missing = _MissingResults(
                    f"Results are missing: the run has {work.rows:,} sweep rows, each with a "
                    f"result of its own, and {len(flat):,} were given."
                )
                rest = Job(job.circuit, job.symbols, job.values[len(flat) - start :], job.shots)
                missing.jobs = [rest, *remaining]
                raise missing
            if any(job.circuit is load.circuit for load in work.workloads if load.layer == 0):
                _check_order(flat[start:used], job)
            yield bits_of(flat[start:used], job)

    result = execute(program, X, replay, work, 0, provenance("own jobs", program.target, 0))
    if used < len(flat):
        raise QRBMError(f"The run has {used:,} sweep rows, but {len(flat):,} results were given.")
    return result


def _check_order(results: list[cirq.Result], job: Job) -> None:
    """Results of a sweep carry their values. Only a first layer's are known to be the job's."""
    for number, (result, values) in enumerate(zip(results, job.values, strict=True)):
        given = {str(symbol): value for symbol, value in result.params.param_dict.items()}
        if given and not np.allclose(
            [given.get(s, np.nan) for s in job.symbols], values, atol=1e-5
        ):
            raise QRBMError(
                f"Result {number} of a job is out of order, or from other inputs or weights."
            )


def _flattened(results: Any) -> list[cirq.Result]:
    if isinstance(results, cirq.Result):
        return [results]
    if isinstance(results, str) or not isinstance(results, Iterable):
        raise QRBMError(f"results must hold cirq.Result objects, not {type(results).__name__}.")
    return [result for item in results for result in _flattened(item)]
