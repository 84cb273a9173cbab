"""Running a program's jobs oneself: `next_jobs` says what to submit, and `estimate` reads it.

Both replay a run on the results so far and keep no state, so days may pass between calls.
"""

from bisect import bisect_left
from collections.abc import Iterable
from dataclasses import replace
from typing import Any, Literal

import cirq
import numpy as np
from numpy.typing import ArrayLike

from qrbm_compile.errors import QRBMError
from qrbm_compile.ir.arrays import Floats
from qrbm_compile.planning.choice import MAX_SHOTS, Order, checked_limits, in_compiled_order
from qrbm_compile.planning.plan import Plan
from qrbm_compile.program import Program
from qrbm_compile.runtime.job import Job, bits_of
from qrbm_compile.runtime.measurement import Measurement
from qrbm_compile.runtime.provenance import origin
from qrbm_compile.runtime.result import Result
from qrbm_compile.runtime.running import checked_inputs
from qrbm_compile.runtime.sweeps import submissions
from qrbm_compile.support.choices import Mitigation
from qrbm_compile.target.job_limits import JobLimits

Results = Iterable[cirq.Result | Iterable[cirq.Result]]

_EXPORT_LIMITS = JobLimits(shots=2**62, seconds=None)  # An export never splits a row's shots.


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
        limits: The most that one job may take. The default is the target's.
    """
    _, X = checked_inputs(program, X)
    flat, planned = _flattened(results), _plan(program, len(X), shots, mitigation, limits)
    if len(flat) > planned.rows:
        raise _miscounted(planned.rows, len(flat))
    return _replay(planned, X, flat, exact_inputs=False)[1]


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
                measurement, _ = _replay(planned, X, flat, exact_inputs=exact)
                source = origin("own jobs", program.target.name, 0, program.joint)
                spent = {"cost": planned.cost, "unit": planned.unit}
                return measurement.result(source | spent, exact_inputs=exact)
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

    framed = _plan(program, rows, 1, mitigation, limits)

    def planned(shots: int) -> Plan:
        return replace(framed, rounds=(shots,))

    if shots is None:  # A run's total grows with its shots, so only one number can give it.
        found = (
            bisect_left(range(1, min(total, MAX_SHOTS)), total, key=lambda n: planned(n).shots) + 1
        )
        shots = found if planned(found).shots == total else None
    frames = max(group.frames for group in program.groups)
    framed = _plan(program, rows, shots or first * frames, mitigation, limits)
    exported = _plan(program, rows, shots or first, mitigation, _EXPORT_LIMITS, framed=False)
    fits = framed.rows == len(results)
    fits_export = exported.rows == len(results) and mitigation != "twins"
    if not (fits or fits_export):
        raise _miscounted(framed.rows, len(results))
    return framed if fits else None, exported if fits_export else None


def _plan(
    program: Program,
    rows: int,
    shots: int,
    mitigation: Mitigation,
    limits: JobLimits | None,
    *,
    framed: bool = True,
) -> Plan:
    limits = checked_limits(limits or program.target.limits)
    return in_compiled_order(program, rows, Order(shots, mitigation), limits, framed=framed)


def _replay(
    plan: Plan, X: Floats, results: list[cirq.Result], *, exact_inputs: bool
) -> tuple[Measurement, list[Job]]:
    """Count the results, as far as they go. Also gives the jobs that lack results in that layer."""
    program, used, due = plan.program, 0, list[Job]()
    measurement = Measurement(plan, X, 0, program.target, noisy=plan.mitigation != "none")
    for number, (layer, exact) in enumerate(program.exact_inputs(X if exact_inputs else None)):
        everything = np.ones((len(X), layer.outputs), bool)
        sweeps = measurement.sweeps(number, everything, plan.rounds[0], inputs=exact)
        for submission in submissions(sweeps, plan.limits, plan.price):
            for job, size, labels in submission:
                own = results[used : used + size.rows]
                _check_values(job, own, used)
                if len(own) == size.rows:
                    measurement.add(number, labels, bits_of(own, job))
                else:
                    due.append(replace(job, values=job.values[len(own) :]))
                used += size.rows
        if due:
            break
    return measurement, due


def _check_values(job: Job, results: list[cirq.Result], first: int) -> None:
    """Results of a sweep carry their values, which must be the job's."""
    for number, (result, values) in enumerate(zip(results, job.values, strict=False), first):
        if result.params:
            given = {str(symbol): value for symbol, value in result.params.param_dict.items()}
            if not np.allclose([given.get(s, np.nan) for s in job.symbols], values, atol=1e-5):
                raise _OtherValues(
                    f"Result {number} is out of order, or from other inputs or weights."
                )


def _miscounted(expected: int, given: int) -> QRBMError:
    return QRBMError(
        f"{'Results are missing. ' * (given < expected)}The run's jobs have {expected:,} rows, "
        f"each with a result of its own, but {given:,} results were given."
    )


class _OtherValues(QRBMError):
    """A result of a sweep carries other values than its job has."""


def _flattened(results: Any) -> list[cirq.Result]:
    if isinstance(results, cirq.Result):
        return [results]
    if isinstance(results, str) or not isinstance(results, Iterable):
        raise QRBMError(f"results must hold cirq.Result objects, not {type(results).__name__}.")
    return [result for item in results for result in _flattened(item)]
