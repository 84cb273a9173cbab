"""Looking at a run, and cancelling it, from any process."""

from collections import Counter
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from qrbm_compile.errors import QRBMError
from qrbm_compile.runtime.folder import RunFolder
from qrbm_compile.runtime.providers.base import Provider
from qrbm_compile.runtime.providers.resolve import reconnect, resolve
from qrbm_compile.runtime.records import JobRecord, RunRecord
from qrbm_compile.support.bits import Bits
from qrbm_compile.support.files import PathLike

_WORDS = {"done": "ready to fetch", "unknown": "not submitted"}


@dataclass(frozen=True, repr=False)
class Status:
    """A run as it stands. `jobs` and their `states` are the submissions that it has reached."""

    folder: RunFolder
    run: RunRecord
    jobs: tuple[JobRecord, ...]
    states: tuple[str, ...]

    @property
    def finished(self) -> bool:
        return self.folder.finished

    def bits(self, job: int, circuit: int = 0) -> Bits:
        """The raw bits of one of `jobs`, of shape (rows, shots, qubits)."""
        if job not in range(len(self.jobs)) or self.states[job] != "done":
            raise QRBMError(f"Job {job} of {self.folder.path} is not done.")
        return self.folder.bits(self.jobs[job])[circuit]

    def __repr__(self) -> str:
        counts = Counter({"done": 0})
        counts.update(self.states)
        if not self.finished and self.run.jobs > len(self.jobs):
            counts["not submitted"] += self.run.jobs - len(self.jobs)
        snapshot = f", snapshot {self.run.snapshot}" if self.run.snapshot else ""
        jobs = ", ".join(f"{count:,} {state}" for state, count in counts.items())
        return f"{self.folder.path}: {self.run.processor}{snapshot}; jobs: {jobs}"


def status(folder: PathLike, backend: Any = None, *, engine: Any = None) -> Status:
    """How a run stands. Its provider is asked only about jobs whose bits are not in the folder.

    Args:
        backend: The run's own, if it was an object of your making.
        engine: A `cirq_google.Engine` with credentials of your own.
    """
    opened, run, records, provider = _open(folder, backend, engine)

    def state(record: JobRecord) -> str:
        if opened.has_bits(record):
            return "done"
        if record.tag and not (record.id or (provider and provider.finds_tags)):
            return "perhaps submitted"
        if provider is None:
            return "submitted" if record.id else "not submitted"
        id = _id(opened, record, provider)
        found = provider.poll(id).state if id else "unknown"
        return _WORDS.get(found, found)

    return Status(opened, run, tuple(records), tuple(map(state, records)))


def cancel(folder: PathLike, backend: Any = None, *, engine: Any = None) -> Status:
    """Cancel a run's unfinished jobs, and stop the process that waits for them. It can resume."""
    opened, run, records, provider = _open(folder, backend, engine)
    if not opened.finished:
        opened.cancellation.touch()
    for record in (record for record in records if not opened.has_bits(record)):
        if provider is None and record.id:
            raise QRBMError(
                f"The run was told to stop, but its jobs on {run.processor} can be cancelled only "
                "through the backend that sent them. Give it as --backend FILE.py:NAME (backend=)."
            )
        if provider and (id := _id(opened, record, provider)):
            provider.cancel(id)
    return status(folder, provider)


def _open(
    path: PathLike, backend: Any, engine: Any
) -> tuple[RunFolder, RunRecord, list[JobRecord], Provider | None]:
    folder = RunFolder(Path(path))
    if not folder.started or (run := folder.run()) is None:
        raise QRBMError(f"{path} is not a run folder: it has no run.json.")
    records = [record for record in folder.jobs() if not record.dropped]
    if all(folder.has_bits(record) or not record.tag for record in records):
        return folder, run, records, None
    found = reconnect(run.address, engine) if backend is None else resolve(backend)
    return folder, run, records, found if isinstance(found, Provider) else None


def _id(folder: RunFolder, record: JobRecord, provider: Provider) -> str | None:
    if record.id or not record.tag:
        return record.id
    return provider.find(folder.sent_jobs(record), record.tag)
