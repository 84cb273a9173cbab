"""What a provider charges for a job. Time in its queue comes on top, and is never counted."""

from dataclasses import dataclass
from typing import NamedTuple

SECONDS = "s"


class JobSize(NamedTuple):
    """All that prices and limits need to know of one circuit's sweep."""

    qubits: int
    moments: int
    duration_ns: float
    symbols: int
    bits: int  # Measured in each shot.
    rows: int = 1
    shots: int = 1  # For each row.


@dataclass(frozen=True)
class Price:
    """An amount for each submission and for each shot. The default simply counts shots."""

    unit: str = "shots"
    per_job: float = 0.0  # Jobs that are submitted together pay this once.
    per_shot: float = 1.0

    def of(self, size: JobSize) -> float:
        """What a job adds to the price of its submission."""
        return self.per_shot * size.rows * size.shots


@dataclass(frozen=True)
class IBMPrice(Price):
    """IBM bills each shot's circuit, and in `per_shot` the reset and delay that follow it."""

    unit: str = SECONDS
    per_job: float = 2.0
    per_shot: float = 252e-6

    def of(self, size: JobSize) -> float:
        return (self.per_shot + 1e-9 * size.duration_ns) * size.rows * size.shots


@dataclass(frozen=True)
class GooglePrice(Price):
    """The fit to Sycamore in `cirq_google.engine.runtime_estimator`, which needs whole circuits.

    Each sweep row pays for setting up its qubits, and that outweighs thousands of shots.
    """

    unit: str = SECONDS
    per_job: float = 1.5
    per_shot: float = 1 / 24_000

    def of(self, size: JobSize) -> float:
        setup = size.qubits * (size.moments / 1000 + 1 / 12) * max(1, size.rows / 5)
        shot = self.per_shot * (0.9 + size.qubits / 38) * (0.9 + size.moments / 5000)
        if size.rows > 1:
            shot /= 0.72 * max(1 - (size.qubits - 25) / 40, 0.25)
        return setup + shot * size.rows * size.shots
