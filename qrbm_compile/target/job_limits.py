"""How large one job may be, and how long Google expects it to take."""

from bisect import bisect_right
from dataclasses import dataclass
from numbers import Real

import cirq

from qrbm_compile.errors import QRBMError

MAX_CIRCUIT_NS = 40_000  # On Quantum Engine, "roughly". Its client does not check this.
MAX_BITS = 2**26  # Measured in one job, which is held unpacked.
_LINEAR_FROM = 5  # From this many rows on, each adds the same time in Google's formula.


@dataclass(frozen=True)
class JobLimits:
    """The most that one job may take. Larger sweeps are split into several jobs.

    The defaults leave a margin below what Quantum Engine allows outside a reservation:
    1,500,000 shots and 5 minutes.

    Args:
        shots: Rows times shots.
        seconds: By Google's estimate of processor time. None sets no limit.
        values: Rows times symbols. At 4 bytes each, the default fits a message of 10 MB.
        row_shots: Shots of any one row. None sets no limit.
    """

    shots: int = 1_400_000
    seconds: float | None = 240
    values: int = 2_000_000
    row_shots: int | None = None

    def __post_init__(self) -> None:
        for name, limit in vars(self).items():
            absent = limit is None and name in ("seconds", "row_shots")
            if not (absent or (isinstance(limit, Real) and 1 <= float(limit) < 2**63)):
                raise QRBMError(f"A job's limit on {name} must be at least 1, not {limit!r}.")

    def job_size(self, circuit: cirq.AbstractCircuit, symbols: int, shots: int) -> tuple[int, int]:
        """The most rows and shots in a job, for a sweep whose rows each need `shots`."""
        repetitions = int(min(self.shots, MAX_BITS // max(len(circuit[-1].qubits), 1)))
        shots = min(shots, repetitions, int(self.row_shots or shots))
        rows = max(1, min(repetitions // shots, int(self.values) // max(symbols, 1)))
        if self.seconds is None:
            return rows, shots
        if (setup := job_seconds(circuit, 1, 1)) > self.seconds:
            raise QRBMError(
                f"One shot of this circuit takes about {setup:,.0f} s of processor time, and a "
                f"job may take {self.seconds:,.0f} s. Lower max_qubits, or raise that limit."
            )
        shots = bisect_right(
            range(1, shots + 1), self.seconds, key=lambda n: job_seconds(circuit, 1, n)
        )
        rows = bisect_right(
            range(1, rows + 1), self.seconds, key=lambda n: job_seconds(circuit, n, shots)
        )
        return rows, shots


def job_seconds(circuit: cirq.AbstractCircuit, rows: int, shots: int) -> float:
    """A job's processor time by Google's formula, which was fitted to Sycamore."""
    from cirq_google.engine.runtime_estimator import estimate_run_sweep_time

    def seconds(rows: int) -> float:
        return estimate_run_sweep_time(circuit, [cirq.ParamResolver()] * rows, shots)

    if rows <= _LINEAR_FROM:
        return seconds(rows)
    start = seconds(_LINEAR_FROM)  # The library would list every row.
    return start + (rows - _LINEAR_FROM) * (seconds(_LINEAR_FROM + 1) - start)
