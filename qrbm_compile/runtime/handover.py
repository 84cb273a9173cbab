"""Running a program's jobs oneself: `next_jobs` says what to submit, and `estimate` reads it.

Both replay a run on the results so far and keep no state, so days may pass between calls.
"""

from collections.abc import Iterable, Iterator
from typing import Any

import cirq
from numpy.typing import ArrayLike

from qrbm_compile.errors import QRBMError
from qrbm_compile.program import Program
from qrbm_compile.result import Result
from qrbm_compile.runtime.backends import provenance
from qrbm_compile.runtime.job import Bits, Job, bits_of
from qrbm_compile.runtime.plan import Mitigation, plan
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
        estimate(program, X, results, shots=shots, mitigation=mitigation)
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
) -> Result:
    """What `run` would give, had its backend answered with these results.

    They come in the order of `next_jobs`, in one list or in a list per job. Without twins that is
    layer by layer, tile by tile and row by row. `shots` defaults to those of the first result.
    """
    _, X = checked_inputs(program, X)
    flat = _flattened(results)
    if shots is None:
        shots = flat[0].repetitions if flat else 1
    work = plan(program, len(X), shots, mitigation=mitigation, rows_per_pass=len(X))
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
            yield bits_of(flat[start:used], job)

    result = execute(program, X, replay, work, 0, provenance("own jobs", program.target, 0))
    if used < len(flat):
        raise QRBMError(f"The run has {used:,} sweep rows, but {len(flat):,} results were given.")
    return result


def _flattened(results: Any) -> list[cirq.Result]:
    if isinstance(results, cirq.Result):
        return [results]
    if isinstance(results, str) or not isinstance(results, Iterable):
        raise QRBMError(f"results must hold cirq.Result objects, not {type(results).__name__}.")
    return [result for item in results for result in _flattened(item)]
