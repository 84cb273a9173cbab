"""The files of a run folder.

run.json           what was asked, the run's id and the versions used
processor.pb       on Quantum Engine, the snapshot that the run was compiled for
steps/             each layer's jobs and their meaning, written before its first job is sent
jobs/000000.json   a job's ids, written before it is submitted
jobs/000000.npz    its bits, written when they arrive
result.npz         the result, once every job is done
"""

import json
import os
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import asdict, dataclass, fields
from io import BytesIO
from pathlib import Path
from typing import Any, TypeVar, get_origin

import filelock
import numpy as np

from qrbm_compile.errors import QRBMError
from qrbm_compile.support.archive import check_version, read_arrays, unless_damaged
from qrbm_compile.support.bits import Bits, pack, unpack
from qrbm_compile.support.files import atomic

FORMAT_VERSION = 2
MAX_FILE_BYTES = 2**31


@dataclass(frozen=True, kw_only=True)
class RunRecord:
    version: int = FORMAT_VERSION
    id: str  # Random, so that no two runs share an id on the service.
    project: str  # Empty, like the snapshot, unless the run is on Quantum Engine.
    processor: str
    snapshot: str
    request: dict[str, Any]  # Digests of the model and the data, and the options.
    jobs: int  # Before any is split.
    versions: dict[str, Any]
    # Version 1 lacks these. The last two are the plan's, which a later release might choose anew.
    started: str = ""
    mitigation: str = ""
    rows_per_pass: int = 0


@dataclass(frozen=True, kw_only=True)
class JobRecord:
    version: int = FORMAT_VERSION
    number: int
    part: str = ""  # The halves of a job are "a" and "b", and theirs "aa", "ab" and so on.
    digest: str  # Of the sweep and the shots.
    rows: int
    shots: int
    qubits: list[str]  # The measured ones, in the order of the bits.
    # The rest is for Quantum Engine.
    attempt: int = 0
    program_id: str = ""
    job_id: str = ""
    rejected: bool = False  # As too large.
    split: bool = False  # Its halves are run in its place.

    @property
    def name(self) -> str:
        return f"{self.number:06}{self.part}"


Record = TypeVar("Record", RunRecord, JobRecord)


@dataclass(frozen=True)
class RunFolder:
    path: Path

    @property
    def result_path(self) -> Path:
        return self.path / "result.npz"

    @property
    def snapshot_path(self) -> Path:
        return self.path / "processor.pb"

    @property
    def cancellation(self) -> Path:
        """An empty file that tells the process at work here to stop."""
        return self.path / "cancelled"

    @property
    def started(self) -> bool:
        return (self.path / "run.json").exists()

    @property
    def finished(self) -> bool:
        return self.result_path.exists()

    def run(self) -> RunRecord | None:
        """The run that was started here, if any. A folder with other contents is refused."""
        if self.started:
            return _read(self.path / "run.json", RunRecord)
        if self.path.exists() and not (
            self.path.is_dir() and all(map(_precedes_run, self.path.iterdir()))
        ):
            raise QRBMError(f"{self.path} is not a run folder, and not an empty folder either.")
        return None

    def run_of(self, request: Mapping[str, object]) -> RunRecord | None:
        """The same, but a run that was started for another request is refused."""
        run = self.run()
        if run and run.request.get("backend") != request.get("backend"):
            request = {"backend": request.get("backend")}  # Its other options do not compare.
        if run and (changed := [key for key in request if request[key] != run.request.get(key)]):
            theirs = {"backend": "engine"} | run.request
            differences = (
                f"other {key}"
                if key in ("weights", "data", "noise")
                else f"{key} {theirs.get(key)}"
                for key in changed
            )
            raise QRBMError(
                f"{self.path} belongs to a run with {' and '.join(differences)}. "
                "Repeat that request to finish it, or choose another folder."
            )
        return run

    def record_run(self, run: RunRecord) -> None:
        _write_record(self.path / "run.json", run)

    @contextmanager
    def locked(self) -> Iterator[None]:
        """Keep other processes out. The system frees the lock if this one dies."""
        try:
            self.path.mkdir(parents=True, exist_ok=True)
            held = filelock.FileLock(self.path / "lock").acquire(blocking=False)
        except filelock.Timeout:
            raise QRBMError(
                f"{self.path} is in use by another process. Wait for it, or stop it."
            ) from None
        except OSError as error:
            raise QRBMError(f"Cannot record a run in {self.path}: {error.strerror}.") from None
        with held:
            yield

    def jobs(self) -> list[JobRecord]:
        """Those that the run has reached, in order. A split job is followed by its halves."""
        return [_read(path, JobRecord) for path in sorted(self.path.glob("jobs/[0-9]*.json"))]

    def job(self, planned: JobRecord) -> JobRecord | None:
        """What is recorded under the name of a planned job."""
        path = self._job_path(planned, ".json")
        return _read(path, JobRecord) if path.exists() else None

    def record_job(self, job: JobRecord) -> None:
        _write_record(self._job_path(job, ".json"), job)

    def has_bits(self, job: JobRecord) -> bool:
        return self._job_path(job, ".npz").exists()

    def bits(self, job: JobRecord) -> Bits:
        """A finished job's bits, of shape (rows, shots, qubits)."""
        path = self._job_path(job, ".npz")
        try:
            packed = read_arrays(path, max_bytes=MAX_FILE_BYTES).get("packed")
            if packed is None or packed.shape != (job.rows, len(job.qubits), (job.shots + 7) // 8):
                raise QRBMError(f"{path} does not hold the bits of this job.")
        except QRBMError as error:
            remedy = "fetch them" if job.job_id else "run that job"
            raise QRBMError(f"{error} Delete it, and resuming will {remedy} again.") from None
        return unpack(packed, job.shots)

    def store_bits(self, job: JobRecord, bits: Bits) -> None:
        write_arrays(self._job_path(job, ".npz"), packed=pack(bits))

    def store_unreadable(self, job: JobRecord, message: bytes) -> Path:
        """Keep an answer that could not be read, since it was paid for."""
        write(path := self._job_path(job, ".rejected.pb"), message)
        return path

    def _job_path(self, job: JobRecord, suffix: str) -> Path:
        return self.path / "jobs" / f"{job.name}{suffix}"


def _precedes_run(path: Path) -> bool:
    """Whether this can be in a folder whose first process died before it wrote run.json."""
    return path.name in ("lock", "processor.pb") or path.name.startswith(".")


def write(path: Path, content: bytes) -> None:
    """Write a file whole or not at all, even if the power fails."""
    path.parent.mkdir(exist_ok=True)
    with atomic(path, overwrite=True) as draft, draft.open("wb") as file:
        file.write(content)
        file.flush()
        os.fsync(file.fileno())


def write_arrays(path: Path, **arrays: Any) -> None:
    np.savez_compressed(content := BytesIO(), **arrays)
    write(path, content.getvalue())


def _write_record(path: Path, record: RunRecord | JobRecord) -> None:
    write(path, f"{json.dumps(asdict(record), indent=2)}\n".encode())


def _read(path: Path, kind: type[Record]) -> Record:
    with unless_damaged(path):
        stored = json.loads(path.read_bytes())
        check_version(path, stored["version"], FORMAT_VERSION)
        record = kind(**stored)
        for field in fields(kind):
            expected: Any = get_origin(field.type) or field.type
            if not isinstance(getattr(record, field.name), expected):
                raise TypeError(f"{field.name} has the wrong type")
        return record
