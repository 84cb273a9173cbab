"""The run folder, which holds all that is needed to finish a run.

run.json          what was asked, the run's id and the versions used
processor.pb      the snapshot that the run was compiled for
jobs/000000.json  a job's ids, written before it is submitted
jobs/000000.npz   its bits, written when they arrive
result.npz        the result, once every job is done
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
from qrbm_compile.runtime.engine.snapshot import Snapshot
from qrbm_compile.support.archive import read_arrays
from qrbm_compile.support.bits import Bits
from qrbm_compile.support.files import atomic
from qrbm_compile.target.job_limits import MAX_BITS

FORMAT_VERSION = 1


@dataclass(frozen=True)
class RunRecord:
    id: str  # Random, so that no two runs share an id on the service.
    project: str
    processor: str
    snapshot: str
    request: dict[str, Any]  # Digests of the model and the data, and the options.
    jobs: int
    versions: dict[str, Any]


@dataclass(frozen=True)
class JobRecord:
    number: int
    attempt: int
    program_id: str
    job_id: str
    digest: str  # Of the circuit, the sweep and the shots.
    rows: int
    shots: int
    qubits: list[str]  # The measured ones, in the order of the bits.

    @property
    def ids(self) -> tuple[str, str]:
        return self.program_id, self.job_id


Record = TypeVar("Record", RunRecord, JobRecord)


@dataclass(frozen=True)
class RunFolder:
    path: Path

    @property
    def result_path(self) -> Path:
        return self.path / "result.npz"

    @property
    def cancellation(self) -> Path:
        """An empty file that tells the process at work here to stop."""
        return self.path / "cancelled"

    def run(self) -> RunRecord | None:
        """The run that was started here, if any. A folder with other contents is refused."""
        if (self.path / "run.json").exists():
            return _read(self.path / "run.json", RunRecord)
        if self.path.exists() and not (
            self.path.is_dir() and all(map(_early, self.path.iterdir()))
        ):
            raise QRBMError(f"{self.path} is not a run folder, and not an empty folder either.")
        return None

    def run_of(self, request: Mapping[str, object]) -> RunRecord | None:
        """The same, but a run that was started for another request is refused."""
        run = self.run()
        if run and (changed := [key for key in request if request[key] != run.request.get(key)]):
            differences = (
                f"other {key}" if key in ("weights", "data") else f"{key} {run.request.get(key)}"
                for key in changed
            )
            raise QRBMError(
                f"{self.path} belongs to a run with {' and '.join(differences)}. "
                "Repeat that request to finish it, or choose another folder."
            )
        return run

    @contextmanager
    def locked(self) -> Iterator[None]:
        """Keep other processes out. The system frees the lock if this one dies."""
        self.path.mkdir(parents=True, exist_ok=True)
        try:
            held = filelock.FileLock(self.path / "lock").acquire(blocking=False)
        except filelock.Timeout:
            raise QRBMError(
                f"{self.path} is in use by another process. Wait for it, or stop it."
            ) from None
        with held:
            yield

    def start(self, run: RunRecord, snapshot: Snapshot) -> None:
        _write(self.path / "processor.pb", snapshot.message)
        _write_record(self.path / "run.json", run)

    def snapshot(self) -> Snapshot:
        path = self.path / "processor.pb"
        return Snapshot.parse(path.read_bytes(), str(path))

    def jobs(self) -> list[JobRecord]:
        return [_read(path, JobRecord) for path in sorted(self.path.glob("jobs/[0-9]*.json"))]

    def job(self, number: int) -> JobRecord | None:
        path = self._job_path(number, ".json")
        return _read(path, JobRecord) if path.exists() else None

    def record(self, job: JobRecord) -> None:
        _write_record(self._job_path(job.number, ".json"), job)

    def has_bits(self, job: JobRecord) -> bool:
        return self._job_path(job.number, ".npz").exists()

    def bits(self, job: JobRecord) -> Bits:
        """A finished job's bits, of shape (rows, shots, qubits)."""
        path = self._job_path(job.number, ".npz")
        try:
            packed = read_arrays(path, max_bytes=2 * MAX_BITS).get("packed")
            if packed is None or packed.shape != (job.rows, len(job.qubits), (job.shots + 7) // 8):
                raise QRBMError(f"{path} does not hold the bits of this job.")
        except QRBMError as error:
            raise QRBMError(f"{error} Delete it, and the run will fetch it again.") from None
        return np.unpackbits(packed, axis=-1, count=job.shots).view(np.bool_).transpose(0, 2, 1)

    def store(self, job: JobRecord, bits: Bits) -> None:
        np.savez(content := BytesIO(), packed=np.packbits(bits.transpose(0, 2, 1), axis=-1))
        _write(self._job_path(job.number, ".npz"), content.getvalue())

    def store_rejected(self, job: JobRecord, message: bytes) -> Path:
        """Keep an answer that could not be read, since it was paid for."""
        _write(path := self._job_path(job.number, ".rejected.pb"), message)
        return path

    def _job_path(self, number: int, suffix: str) -> Path:
        return self.path / "jobs" / f"{number:06}{suffix}"


def _early(path: Path) -> bool:
    """Whether this can be in a folder whose first process died before it wrote run.json."""
    return path.name in ("lock", "processor.pb") or path.name.startswith(".")


def _write(path: Path, content: bytes) -> None:
    path.parent.mkdir(exist_ok=True)
    with atomic(path, overwrite=True) as draft, draft.open("wb") as file:
        file.write(content)
        file.flush()
        os.fsync(file.fileno())


def _write_record(path: Path, record: RunRecord | JobRecord) -> None:
    text = json.dumps({"version": FORMAT_VERSION, **asdict(record)}, indent=2)
    _write(path, f"{text}\n".encode())


def _read(path: Path, kind: type[Record]) -> Record:
    try:
        stored = json.loads(path.read_bytes())
        if stored["version"] <= FORMAT_VERSION:
            for field in fields(kind):
                expected: Any = get_origin(field.type) or field.type
                if not isinstance(stored[field.name], expected):
                    raise TypeError(f"{field.name} has the wrong type")
            return kind(**{field.name: stored[field.name] for field in fields(kind)})
    except (ValueError, TypeError, KeyError) as error:
        raise QRBMError(f"{path} is damaged ({type(error).__name__}: {error}).") from None
    raise QRBMError(
        f"{path} has format {stored['version']}, newer than this release. Upgrade qrbm-compile."
    )
