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
from qrbm_compile.passes.twirl import FRAMES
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
    has_values = all(result.params for result in flat)
    readings = _readings(program, len(X), flat, shots, mitigation, limits)
    if order == "rows":
        each = len(flat) // len(X)
        flat = [result for circuit in range(each) for result in flat[circuit::each]]
        readings = {source: readings[source] for source in readings.keys() & {"export"}}
    elif order is None and 1 < len(X) < len(flat) and not has_values:
        raise QRBMError(
            "These results do not say which row and tile they belong to. Give order='jobs' if they "
            "go tile by tile, as an export's files do, or order='rows' if they go row by row."
        )
    if "export" in readings and not has_values:
        readings.pop("jobs", None)
    errors = []
    for source, plan in readings.items():
        exact = source != "jobs" if exact_inputs is None else exact_inputs
        try:
            measurement, _ = _replay(plan, X, flat, exact_inputs=exact)
        except QRBMError as error:
            errors.append(error)
        else:
            provenance = origin("own jobs", program.target.name, 0, program.joint)
            return measurement.result(provenance, exact_inputs=exact)
    raise errors[0] if errors else QRBMError("order='rows' is for results of program.circuits(x).")


def _readings(
    program: Program,
    rows: int,
    results: list[cirq.Result],
    shots: int | None,
    mitigation: Mitigation,
    limits: JobLimits | None,
) -> dict[str, Plan]:
    """Where these results may be from, by their number, each with the plan of those circuits."""
    draft = _plan(program, rows, 1, mitigation, limits)
    total = sum(result.repetitions for result in results)
    if shots is None:  # A run's total grows with its shots, so only one number can give it.
        candidates = range(1, min(total, MAX_SHOTS))
        shots = 1 + bisect_left(candidates, total, key=lambda n: replace(draft, rounds=(n,)).shots)
    plans = {"jobs": _plan(program, rows, shots, mitigation, limits)}
    if plans["jobs"].mitigation != "twins":
        # An export's circuits may have had any shots, and further shots always count.
        plans["export"] = _plan(program, rows, 1, mitigation, _EXPORT_LIMITS, framed=False)
        plans["export with frames"] = _plan(program, rows, FRAMES, mitigation, _EXPORT_LIMITS)
    if fitting := {source: plan for source, plan in plans.items() if plan.rows == len(results)}:
        return fitting
    raise _miscounted(plans["jobs"].rows, len(results))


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
                raise QRBMError(
                    f"Result {number} is out of order, or from other inputs or weights."
                )


def _miscounted(expected: int, given: int) -> QRBMError:
    return QRBMError(
        f"{'Results are missing. ' * (given < expected)}The run's jobs have {expected:,} rows, "
        f"each with a result of its own, but {given:,} results were given."
    )


def _flattened(results: Any) -> list[cirq.Result]:
    if isinstance(results, cirq.Result):
        return [results]
    if isinstance(results, str) or not isinstance(results, Iterable):
        raise QRBMError(f"results must hold cirq.Result objects, not {type(results).__name__}.")
    return [result for item in results for result in _flattened(item)]
