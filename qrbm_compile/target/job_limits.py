"""How much a provider takes at once, and how sweeps are cut and grouped to keep within that."""

from bisect import bisect_right
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from numbers import Real

from qrbm_compile.errors import QRBMError
from qrbm_compile.target.price import SECONDS, JobSize, Price

MAX_CIRCUIT_NS = 40_000  # On Quantum Engine, "roughly". Its client does not check this.
MAX_BITS = 2**26  # Measured in one submission, which is held unpacked.


@dataclass(frozen=True)
class JobLimits:
    """The most that one submission may take. Larger sweeps are split into several.

    The defaults leave a margin below what Quantum Engine allows outside a reservation:
    1,500,000 shots and 5 minutes.

    Args:
        shots: Rows times shots.
        seconds: Processor time, where the price is in seconds. None sets no limit.
        values: Rows times symbols. At 4 bytes each, the default fits a message of 10 MB.
        row_shots: Shots of any one row. None sets no limit.
        rows: Sweep rows. None sets no limit.
        circuits: Different circuits, each with its own sweep and shots.
    """

    shots: int = 1_400_000
    seconds: float | None = 240
    values: int = 2_000_000
    row_shots: int | None = None
    rows: int | None = None
    circuits: int = 1

    def __post_init__(self) -> None:
        for name, limit in vars(self).items():
            absent = limit is None and name in ("seconds", "row_shots", "rows")
            if not (absent or (isinstance(limit, Real) and 1 <= float(limit) < 2**63)):
                raise QRBMError(f"A job's limit on {name} must be at least 1, not {limit!r}.")

    def allow(self, sizes: Sequence[JobSize], price: Price) -> bool:
        """Whether these jobs fit one submission. One row is never refused for its values."""
        rows = sum(size.rows for size in sizes)
        return (
            len(sizes) <= self.circuits
            and rows <= (self.rows or rows)
            and all(size.shots <= (self.row_shots or size.shots) for size in sizes)
            and sum(size.rows * size.shots for size in sizes) <= self.shots
            and sum(size.rows * size.shots * size.bits for size in sizes) <= MAX_BITS
            and (rows == 1 or sum(size.rows * size.symbols for size in sizes) <= self.values)
            and (
                self.seconds is None
                or price.unit != SECONDS
                or price.per_job + sum(map(price.of, sizes)) <= self.seconds
            )
        )

    def largest(self, sweep: JobSize, price: Price) -> JobSize:
        """The largest job that can be cut from a sweep. Shots are split only if one row must be."""
        if self.allow([sweep], price):
            return sweep

        def refused(rows: int, shots: int) -> bool:
            return not self.allow([sweep._replace(rows=rows, shots=shots)], price)

        shots = bisect_right(range(1, sweep.shots + 1), False, key=lambda n: refused(1, n))
        if not shots:
            setup = price.per_job + price.of(sweep._replace(rows=1, shots=1))
            raise QRBMError(
                f"One shot of this circuit takes about {setup:,.0f} s of processor time, and a "
                f"job may take {self.seconds:,.0f} s. Lower max_qubits, or raise that limit."
            )
        rows = bisect_right(range(1, sweep.rows + 1), False, key=lambda n: refused(n, shots))
        return sweep._replace(rows=rows, shots=shots)

    def submissions(
        self, sweeps: Iterable[JobSize], price: Price
    ) -> list[tuple[list[JobSize], int]]:
        """The jobs of each submission in order, and how many such submissions follow in a row.

        `first_rows` says where in its sweep each job starts.
        """
        found: list[tuple[list[JobSize], int]] = []
        for sweep in sweeps:
            most = self.largest(sweep, price)
            for shots, shares in _cut(sweep.shots, most.shots):
                for rows, blocks in _cut(sweep.rows, most.rows):
                    job, repeats = sweep._replace(rows=rows, shots=shots), shares * blocks
                    last, last_repeats = found[-1] if found else ([], 0)
                    if last_repeats == repeats == 1 and self.allow([*last, job], price):
                        last.append(job)
                    else:
                        found.append(([job], repeats))
        return found

    def first_rows(self, sweep: JobSize, price: Price) -> Iterator[int]:
        """For each of the jobs that `submissions` cuts from a sweep. Split shots repeat rows."""
        most = self.largest(sweep, price)
        for _, shares in _cut(sweep.shots, most.shots):
            start = 0
            for rows, blocks in _cut(sweep.rows, most.rows):
                yield from [*range(start, start := start + rows * blocks, rows)] * shares


def _cut(total: int, most: int) -> list[tuple[int, int]]:
    """The length of the full pieces and their number, and then the same for the remainder."""
    full, remainder = divmod(total, most)
    return [(most, full), (remainder, 1)] if remainder else [(most, full)]
