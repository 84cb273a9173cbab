"""Looking at a run, and cancelling it, from any process."""

from dataclasses import dataclass
from pathlib import Path

import cirq_google

from qrbm_compile.errors import QRBMError
from qrbm_compile.runtime.engine.service import Service
from qrbm_compile.runtime.record.folder import JobRecord, RunFolder, RunRecord
from qrbm_compile.support.bits import Bits
from qrbm_compile.support.files import PathLike

_STATES = {"READY": "queued", "SUCCESS": "ready to fetch", "FAILURE": "failed"}


@dataclass(frozen=True, repr=False)
class Status:
    """A run as it stands. `jobs` and their `states` are those that it has reached.

    A job that was split is not among them, and its halves are.
    """

    folder: RunFolder
    run: RunRecord
    jobs: tuple[JobRecord, ...]
    states: tuple[str, ...]
    total: int  # Of all jobs, reached or not.

    @property
    def finished(self) -> bool:
        return self.states.count("done") == self.total

    def bits(self, job: int) -> Bits:
        """The raw bits of one of `jobs`, of shape (rows, shots, qubits)."""
        if job not in range(len(self.jobs)) or self.states[job] != "done":
            raise QRBMError(f"Job {job} of {self.folder.path} is not done.")
        return self.folder.bits(self.jobs[job])

    def __repr__(self) -> str:
        counts = {state: self.states.count(state) for state in ("done", *self.states)}
        if unreached := self.total - len(self.jobs):
            counts["not submitted"] = counts.get("not submitted", 0) + unreached
        snapshot = f", snapshot {self.run.snapshot}" if self.run.snapshot else ""
        jobs = ", ".join(f"{count:,} {state}" for state, count in counts.items())
        return f"{self.folder.path}: {self.run.processor}{snapshot}; jobs: {jobs}"


def status(folder: PathLike, *, engine: cirq_google.Engine | None = None) -> Status:
    """How a run stands. The service is asked only about jobs whose bits are not in the folder."""
    opened, run, service = _open(folder, engine)

    def state(job: JobRecord) -> str:
        if opened.has_bits(job):
            return "done"
        if job.rejected:
            return "too large"
        if not job.job_id or (execution := service.execution(job)) is None:
            return "not submitted"
        name: str = execution.state.name
        return _STATES.get(name, name.lower())

    records = opened.jobs()
    jobs = tuple(job for job in records if not job.split)
    return Status(opened, run, jobs, tuple(map(state, jobs)), run.jobs + len(records) - len(jobs))


def cancel(folder: PathLike, *, engine: cirq_google.Engine | None = None) -> Status:
    """Cancel a run's unfinished jobs, and stop the process that waits for them. It can resume."""
    opened, _, service = _open(folder, engine)
    if not opened.finished:
        opened.cancellation.touch()
    for job in opened.jobs():
        if job.job_id and not opened.has_bits(job):
            service.cancel(job)
    return status(folder, engine=engine)


def _open(
    path: PathLike, engine: cirq_google.Engine | None
) -> tuple[RunFolder, RunRecord, Service]:
    folder = RunFolder(Path(path))
    if not folder.started or (run := folder.run()) is None:
        raise QRBMError(f"{path} is not a run folder: it has no run.json.")
    return folder, run, Service(run.project, engine)
