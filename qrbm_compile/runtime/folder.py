"""The files of a run folder.

run.json                what was asked, the run's id and the versions used
processor.pb            on Quantum Engine, the snapshot that the run was compiled for
jobs/R-L-N.sent.npz     submission N of layer L in round R: its jobs, and what their bits mean
jobs/R-L-N.json         its tag, written before it is submitted, and then its id
jobs/R-L-N.npz          its bits, written when they arrive
result.npz              the result, once every round is done
"""

import hashlib
import json
import os
import re
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import asdict, dataclass, fields, replace
from io import BytesIO
from math import inf
from pathlib import Path
from typing import Any, TypeVar, get_origin

import cirq
import filelock
import numpy as np

from qrbm_compile.errors import QRBMError
from qrbm_compile.runtime import migration
from qrbm_compile.runtime.job import Job
from qrbm_compile.runtime.records import FORMAT_VERSION, JobRecord, Request, RunRecord
from qrbm_compile.runtime.sweeps import Labels
from qrbm_compile.support.archive import check_version, read_arrays, unless_damaged
from qrbm_compile.support.bits import Bits, pack, unpack
from qrbm_compile.support.files import atomic
from qrbm_compile.target.price import JobSize, Price

DEFAULT_PARENT = Path("qrbm-runs")
MAX_FILE_BYTES = 2**31

Record = TypeVar("Record", RunRecord, JobRecord)

_DIGESTS = "weights", "data", "noise", "skipped rows"


@dataclass(frozen=True)
class RunFolder:
    path: Path

    @classmethod
    def named_after(cls, processor: str, request: Request) -> "RunFolder":
        """The default folder, which a repeated command finds again."""
        named = {key: value for key, value in request.items() if key != "skipped rows"}
        digest = hashlib.sha256(json.dumps(named, sort_keys=True).encode()).hexdigest()
        name = re.sub(r"[^\w.-]", "_", processor)[:100].lstrip(".")
        return cls((DEFAULT_PARENT / f"{name}-{digest[:12]}").absolute())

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

    def run_of(self, request: Request) -> RunRecord | None:
        """The same, but a run that was started for another request is refused.

        An unfinished run may be given a larger budget.
        """
        if (run := self.run()) is None:
            return None
        theirs = migration.stored_request(run, request)
        if not self.finished and request.get("budget", 0) > theirs.get("budget", inf):
            run, theirs = replace(run, request=request), theirs | {"budget": request["budget"]}
        keys = list(request | theirs)
        if theirs.get("backend") != request.get("backend"):
            keys, theirs = ["backend"], {"backend": "engine"} | theirs
        if changed := [key for key in keys if request.get(key) != theirs.get(key)]:
            differences = (_difference(key, theirs) for key in changed)
            raise QRBMError(
                f"{self.path} belongs to a run with {' and '.join(differences)}. "
                "Repeat that request to finish it, or choose another folder."
            )
        if not self.finished:
            migration.check_resumable(self.path, run)
        return run

    def begin(self, run: RunRecord, snapshot: bytes | None, price: Price) -> None:
        """Record a new run, or migrate the jobs of one that an earlier release began."""
        if snapshot and not self.started:
            write(self.snapshot_path, snapshot)
        elif snapshot and snapshot != self.snapshot_path.read_bytes():
            raise QRBMError(f"{self.path} was started on another snapshot. Prepare it again.")
        if run != self.run():
            _write_record(self.path / "run.json", run)
        known = {record.name: record for record in self.jobs()}
        for record, job, labels in migration.stored_jobs(self.path, run, known, price):
            self.store_sent(record, [labels], [job])

    def check_free(self) -> None:
        """Refuse a folder that is in use, before anyone is asked to confirm a run in it."""
        if self.started:
            with self.locked():
                pass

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
        """The submissions that the run has reached, in order."""
        records = [_read(path, JobRecord) for path in self.path.glob("jobs/[0-9]*.json")]
        return sorted(records, key=lambda record: (record.round, record.layer, record.name))

    def record_job(self, record: JobRecord) -> None:
        _write_record(self._job_path(record, ".json"), record)

    def store_sent(
        self, record: JobRecord, labels: Sequence[Labels], jobs: Sequence[Job] = ()
    ) -> None:
        """Record a submission. Its jobs are kept only if they may have to be sent again."""
        arrays: dict[str, Any] = {}
        for number, each in enumerate(labels):
            arrays |= {f"{name}{number}": array for name, array in vars(each).items()}
        for number, job in enumerate(jobs):
            arrays[f"gates{number}"] = cirq.to_json(job.circuit, indent=None).encode()
            arrays[f"symbols{number}"] = job.symbols
            # Most columns are constant, and compress to nothing if they are stored whole.
            arrays[f"values{number}"] = np.asfortranarray(job.values)
            arrays[f"shots{number}"] = job.shots
        _write_arrays(self._job_path(record, ".sent.npz"), arrays)
        self.record_job(record)

    def labels(self, record: JobRecord) -> list[Labels]:
        with self._sent(record) as arrays:
            found = []
            for number in range(len(record.sizes)):
                stored = (arrays[f"{field.name}{number}"] for field in fields(Labels))
                found.append(Labels(*(array if array.ndim else array.item() for array in stored)))
            return found

    def sent_jobs(self, record: JobRecord) -> list[Job]:
        with self._sent(record) as arrays:
            return [
                Job(
                    cirq.read_json(json_text=arrays[f"gates{n}"].item().decode()),
                    tuple(arrays[f"symbols{n}"].tolist()),
                    arrays[f"values{n}"].copy("C"),
                    int(arrays[f"shots{n}"]),
                )
                for n in range(len(record.sizes))
            ]

    def has_bits(self, record: JobRecord) -> bool:
        return self._job_path(record, ".npz").exists()

    def bits(self, record: JobRecord) -> list[Bits]:
        """For each job of a finished submission, of shape (rows, shots, qubits)."""
        path, found = self._job_path(record, ".npz"), []
        try:
            arrays = read_arrays(path, max_bytes=MAX_FILE_BYTES)
            for number, size in enumerate(record.sizes):
                packed = arrays.get(_bits_key(number))
                if packed is None or packed.shape != (size.rows, size.bits, (size.shots + 7) // 8):
                    raise QRBMError(f"{path} does not hold the bits of this job.")
                found.append(unpack(packed, size.shots))
        except QRBMError as error:
            remedy = "fetch them" if record.id else "run that job"
            raise QRBMError(f"{error} Delete it, and resuming will {remedy} again.") from None
        return found

    def store_bits(self, record: JobRecord, bits: Sequence[Bits]) -> None:
        self.record_job(record)
        arrays = {_bits_key(number): pack(each) for number, each in enumerate(bits)}
        _write_arrays(self._job_path(record, ".npz"), arrays)

    def store_unreadable(self, record: JobRecord, answer: bytes) -> Path:
        write(path := self._job_path(record, ".rejected"), answer)
        return path

    @contextmanager
    def _sent(self, record: JobRecord) -> Iterator[dict[str, Any]]:
        path = self._job_path(record, ".sent.npz")
        try:
            with unless_damaged(path):
                yield read_arrays(path, max_bytes=MAX_FILE_BYTES)
        except QRBMError as error:
            raise QRBMError(
                f"{error} Restore it, or delete {path.with_name(record.name)}.json to pay for "
                "that job again."
            ) from None

    def _job_path(self, record: JobRecord, suffix: str) -> Path:
        return self.path / "jobs" / f"{record.name}{suffix}"


def _difference(key: str, stored: Request) -> str:
    return f"other {key}" if key in _DIGESTS else f"{key} {stored.get(key)}"


def _bits_key(job: int) -> str:
    return f"packed{job or ''}"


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


def _write_arrays(path: Path, arrays: dict[str, Any]) -> None:
    np.savez_compressed(content := BytesIO(), **arrays)
    write(path, content.getvalue())


def _write_record(path: Path, record: RunRecord | JobRecord) -> None:
    stored = asdict(record)
    if isinstance(record, JobRecord):  # Its name is its file's, so no record can point elsewhere.
        stored |= {"sizes": [size._asdict() for size in record.sizes], "version": FORMAT_VERSION}
        del stored["name"]
    write(path, f"{json.dumps(stored, indent=2)}\n".encode())


def _read(path: Path, kind: type[Record]) -> Record:
    with unless_damaged(path):
        stored = json.loads(path.read_bytes())
        check_version(path, stored["version"], FORMAT_VERSION)
        if kind is RunRecord:
            stored = migration.run_fields(stored)
        else:
            stored = migration.job_fields(stored) | {"name": path.stem}
            stored["sizes"] = [JobSize(**size) for size in stored["sizes"]]
        record = kind(**stored)
        for field in fields(kind):
            container = get_origin(field.type)
            expected: Any = container if container in (dict, list) else field.type
            if not isinstance(getattr(record, field.name), expected):
                raise TypeError(f"{field.name} has the wrong type")
        return record
