"""Backends that keep a run folder, and run only the jobs whose bits are not in it."""

import json
import secrets
from abc import abstractmethod
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import replace
from datetime import UTC, datetime
from itertools import count, takewhile
from pathlib import Path
from typing import Any, TypeVar, cast

from qrbm_compile.errors import QRBMError
from qrbm_compile.ir.arrays import Floats
from qrbm_compile.program import Program
from qrbm_compile.runtime.backend import Backend
from qrbm_compile.runtime.backends import BackendLike, resolve
from qrbm_compile.runtime.execution import MAX_SEED
from qrbm_compile.runtime.job import Job, checked_bits
from qrbm_compile.runtime.planning import Plan, check_program
from qrbm_compile.runtime.provenance import versions
from qrbm_compile.runtime.record.folder import JobRecord, RunFolder, RunRecord
from qrbm_compile.runtime.record.request import Request, digest, request_for
from qrbm_compile.runtime.record.steps import job_groups, load_step, step_path, store_step
from qrbm_compile.runtime.result import Result, load_result
from qrbm_compile.runtime.samples import Samples
from qrbm_compile.runtime.work import LayerWork
from qrbm_compile.support.bits import Bits
from qrbm_compile.support.files import PathLike

Outcome = TypeVar("Outcome", bound=Result | Samples)


class Recorder(Backend):
    """Stores each layer's work before it is run, and numbers the jobs. Used through `finish`."""

    _run: RunRecord  # From `start` on.

    def __init__(self, folder: RunFolder, request: Request) -> None:
        self._folder, self._request, self._numbers = folder, request, count()

    def finish(self, measure: Callable[[Any], Outcome]) -> Outcome:
        """The folder's result. If it has none, `measure(mitigation)` makes it on this backend."""
        folder = self._folder
        folder.run_of(self._request)  # Before the lock puts a file in a folder that is not ours.
        if not folder.finished:
            with folder.locked():
                run = folder.run_of(self._request)
                self.rows_per_pass = run.rows_per_pass if run else self.rows_per_pass
                folder.cancellation.unlink(missing_ok=True)
                result = measure(run.mitigation if run else self._request["mitigation"])
                result.save(folder.result_path, overwrite=True)
                return result
        return cast(Outcome, load_result(folder.result_path))

    def start(self, program: Program, plan: Plan, seed: int, tick: Callable[[int], None]) -> None:
        run = self._folder.run() or RunRecord(
            id=f"qrbm-{secrets.token_hex(8)}",
            project=self._request.get("project", ""),
            processor=program.target.name,
            snapshot=str(self.provenance.get("snapshot") or ""),
            request=self._request,
            jobs=0,
            versions=dict(versions()),
            started=datetime.now(UTC).isoformat(timespec="seconds"),
            mitigation=plan.mitigation,
            rows_per_pass=plan.rows_per_pass,
        )
        jobs = sum(group.sizes.total() for group in job_groups(plan, self._folder))
        self._run = replace(run, jobs=jobs)
        self._folder.record_run(self._run)

    def keep(self, step: int, make: Callable[[], LayerWork]) -> LayerWork:
        if not (path := step_path(self._folder, step)).exists():
            store_step(path, make())
        return load_step(path)[0]

    def __call__(self, jobs: Iterable[Job], /) -> Iterator[Bits]:
        try:
            yield from self._bits((self._record(job, next(self._numbers)), job) for job in jobs)
        except QRBMError as error:
            raise QRBMError(
                f"{error}\nWhat has run is recorded in {self._folder.path}, "
                "and the same request resumes from there."
            ) from None

    @abstractmethod
    def _bits(self, jobs: Iterable[tuple[JobRecord, Job]]) -> Iterator[Bits]:
        """The bits of each job in turn, from the folder or else run and stored there."""

    def _record(self, job: Job, number: int, part: str = "") -> JobRecord:
        """The job's record in the folder, or else a new one that is not written yet."""
        (measurement,) = job.circuit[-1]
        planned = JobRecord(
            number=number,
            part=part,
            digest=digest([job.values, job.shots]),
            rows=len(job.values),
            shots=job.shots,
            qubits=list(map(str, measurement.qubits)),
        )
        record = self._folder.job(planned) or planned
        if (record.digest, record.qubits) != (planned.digest, planned.qubits):
            raise QRBMError(
                f"Job {record.name} is not the one that was submitted: files in steps/ were lost "
                "or changed. Restore them, or start a new folder."
            )
        return record

    def _stop_if_cancelled(self) -> None:
        if self._folder.cancellation.exists():
            raise QRBMError("The run was cancelled.")


class SamplerRecorder(Recorder):
    """Any other backend with a folder. A job that was in flight is lost, and is run again."""

    def __init__(
        self,
        backend: BackendLike,
        workers: int | None,
        folder: PathLike,
        program: Any,
        X: Floats | None,
        shots: int,
        seed: int | None,
        mitigation: str | None = None,
    ) -> None:
        if backend == "exact":
            raise QRBMError(
                "The exact backend takes no shots, so there is none to keep in a folder."
            )
        check_program(program)
        backend = resolve(backend, workers)
        request = {"backend": backend.name, "target": program.target.name}
        request |= {"noise": backend.noise(program.target)}
        request |= {"gate": program.target.gate, **program.options}
        request |= request_for(program.network, X, shots, seed, mitigation)
        # As it will be read back: options may hold NumPy's numbers.
        request = json.loads(json.dumps(request, default=lambda number: number.item()))
        super().__init__(RunFolder(Path(folder).absolute()), request)
        self._backend, self.limits, self.chip = backend, backend.limits, backend.chip
        self.is_device, self.is_noiseless = backend.is_device, backend.is_noiseless
        self.name, self.rows_per_pass = backend.name, backend.rows_per_pass

    @property
    def provenance(self) -> Mapping[str, object]:
        return self._backend.provenance

    def start(self, program: Program, plan: Plan, seed: int, tick: Callable[[int], None]) -> None:
        # A simulator that began again from the same seed would repeat its first job's shots.
        fresh = (seed + len(self._folder.jobs())) % (MAX_SEED + 1)
        self._backend.start(program, plan, fresh, tick)
        super().start(program, plan, seed, tick)

    def _bits(self, jobs: Iterable[tuple[JobRecord, Job]]) -> Iterator[Bits]:
        folder, unread = self._folder, deque[JobRecord]()

        def unfinished() -> Iterator[Job]:
            for record, job in jobs:
                unread.append(record)
                if not folder.has_bits(record):
                    self._stop_if_cancelled()
                    yield job

        for answer in self._backend(unfinished()):
            while unread and folder.has_bits(unread[0]):
                yield folder.bits(unread.popleft())
            if not unread:
                raise QRBMError("The backend gave more results than it was given jobs.")
            record = unread.popleft()
            bits = checked_bits(answer, (record.rows, record.shots, len(record.qubits)))
            folder.record_job(record)
            folder.store_bits(record, bits)
            yield bits
        yield from map(folder.bits, takewhile(folder.has_bits, unread))
