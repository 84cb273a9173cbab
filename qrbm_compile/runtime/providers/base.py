"""What the runner asks of the place where its jobs run.

A `Backend` answers at once. A `Provider` has a queue: it gives an id for each submission, by which
a later process finds the jobs again. Neither knows of run folders, and neither waits or retries.
"""

import time
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Literal, get_args

from numpy.typing import ArrayLike

from qrbm_compile.errors import QRBMError
from qrbm_compile.runtime.job import Job
from qrbm_compile.target import Target
from qrbm_compile.target.job_limits import JobLimits
from qrbm_compile.target.price import Price

State = Literal["queued", "running", "done", "failed", "cancelling", "cancelled", "unknown"]

_FIRST_POLL_SECONDS = 0.05
_LONGEST_POLL_SECONDS = 5.0


class RunWarning(UserWarning):
    """A run is unlikely to be worth waiting for, or its answers are not to be trusted."""


@dataclass(frozen=True)
class Poll:
    """How a submission stands. It is "unknown" only if the service surely has no such id."""

    state: State
    reason: str = ""  # Why it failed.

    def __post_init__(self) -> None:
        if self.state not in (states := get_args(State)):
            raise QRBMError(f"A job's state is one of {', '.join(states)}, and not {self.state!r}.")


class UnreadableAnswer(QRBMError):
    """A provider's answer is malformed. The runner keeps its bytes, since they were paid for."""

    def __init__(self, fault: str, answer: bytes) -> None:
        super().__init__(fault)
        self.answer = answer


@dataclass(frozen=True)
class Preview:
    """What a run is about to send, so that a backend can refuse or warn before the first shot."""

    target: Target  # The one that the circuits were compiled for.
    sweeps: tuple[tuple[Job, int], ...]  # One row for each circuit, and how many such will run.
    seed: int
    tick: Callable[[int], None]  # A simulator may tell this of shots within a long job.


class Backend(ABC):
    """Runs jobs. A subclass needs only `__call__`, and overrides whatever else differs."""

    is_device = False  # Its bits carry the target's noise, so they are mitigated by default.
    is_noiseless = False  # It is known to have no noise, so warnings about noise do not apply.
    chip: Target | None = None  # Its own calibration, price and limits, if it states them.
    limits: JobLimits | None = None  # By default, those of `chip` or of the program's target.
    price: Price | None = None  # The default is found in the same way.
    snapshot: bytes | None = None  # The calibration that jobs are tied to, which a folder keeps.

    @property
    def is_noisy(self) -> bool:
        """Whether error bars should include the bias that is predicted for the target."""
        return self.is_device

    @cached_property
    def name(self) -> str:
        """What results call this backend. A subclass may simply assign it."""
        return type(self).__name__

    @property
    def provenance(self) -> Mapping[str, object]:
        """What a result should record besides the name, such as "snapshot", as JSON values."""
        return {}

    def noise(self, target: Target) -> str | None:
        """What tells it from other backends of its name, so that a folder can refuse those."""
        return None

    def start(self, preview: Preview) -> None:  # noqa: B027
        """Refuse now what could not be finished."""

    @abstractmethod
    def __call__(self, jobs: Iterable[Job], /) -> Iterable[ArrayLike]:
        """Take jobs lazily, and yield the bits of each in turn, shaped (rows, shots, qubits).

        A job may get more shots than it asked for.
        """


class Provider(Backend):
    """A backend with a queue. `poll` and `cancel` must work without `start`, in any process."""

    is_device = True
    max_in_flight = 4  # Submissions that are sent and not yet fetched.

    @abstractmethod
    def submit(self, jobs: Sequence[Job], tag: str) -> str:
        """Send jobs that keep within `limits`, and give their id. No other submission has `tag`."""

    @abstractmethod
    def poll(self, id: str) -> Poll: ...

    @abstractmethod
    def fetch(self, id: str, jobs: Sequence[Job]) -> Iterable[ArrayLike]:
        """The bits of each job of a submission that is done."""

    @abstractmethod
    def cancel(self, id: str) -> None:
        """Cancel a submission, unless it has ended."""

    def find(self, jobs: Sequence[Job], tag: str) -> str | None:
        """The id of a submission whose sender died before it learnt the id, if it arrived."""
        return None

    @property
    def finds_tags(self) -> bool:
        return type(self).find is not Provider.find

    def usage(self, id: str) -> float | None:
        """What the service itself billed for a submission that is done, if it says."""
        return None

    @cached_property
    def address(self) -> Mapping[str, str]:
        """What `qrbm status` needs to reach this provider again. A folder stores it: no secrets."""
        return {}

    def __call__(self, jobs: Iterable[Job], /) -> Iterable[ArrayLike]:
        raise QRBMError(f"{self.name} has a queue. Pass it to run() as the backend.")


def polls(seconds: float) -> Iterator[None]:
    """Yield at once, and then after growing pauses until this many seconds have passed."""
    deadline, pause = time.monotonic() + seconds, _FIRST_POLL_SECONDS
    yield
    while (left := deadline - time.monotonic()) > 0:
        time.sleep(min(pause, left))
        pause = min(1.5 * pause, _LONGEST_POLL_SECONDS)
        yield
