"""What a run asks of the place where its jobs are run."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Mapping
from functools import cached_property

from numpy.typing import ArrayLike

from qrbm_compile.program import Program
from qrbm_compile.runtime.job import Job
from qrbm_compile.runtime.planning import Plan
from qrbm_compile.runtime.work import LayerWork
from qrbm_compile.target import Target
from qrbm_compile.target.job_limits import JobLimits


class RunWarning(UserWarning):
    """A run is about to start that is unlikely to be worth waiting for."""


class Backend(ABC):
    """Runs jobs. A subclass needs only `__call__`, and overrides whatever else differs."""

    is_device = False  # Its bits carry the target's noise, so they are mitigated by default.
    is_noiseless = False  # Known to be, so the report's warnings about noise do not apply.
    limits = JobLimits()
    chip: Target | None = None  # Whose readout errors apply, if not the program's target's.
    rows_per_pass: int | None = None  # A resumed run keeps the passes that it began with.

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

    def start(self, program: Program, plan: Plan, seed: int, tick: Callable[[int], None]) -> None:  # noqa: B027
        """Refuse now what cannot be finished. `tick` may be told of shots within a long job."""

    def keep(self, step: int, make: Callable[[], LayerWork]) -> LayerWork:
        """The work of a step: one layer in one pass. A backend may store it, or find it stored."""
        return make()

    @abstractmethod
    def __call__(self, jobs: Iterable[Job], /) -> Iterable[ArrayLike]:
        """Take jobs lazily, and yield the bits of each in turn, shaped (rows, shots, qubits)."""
