"""The backend that runs each job on Quantum Engine at most once, however often it is started.

A job's id follows from the run's id and the job's place in the run, and the service refuses an id
that it has seen. So a restart may submit anything again. Only a job that the service reports as
failed or cancelled gets a new id, or is split in two if it was too large.
"""

import hashlib
import re
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import replace

import cirq_google
import numpy as np
from cirq_google.cloud import quantum
from google.api_core.exceptions import BadRequest
from google.protobuf.message import DecodeError

from qrbm_compile.errors import QRBMError
from qrbm_compile.program import Program
from qrbm_compile.runtime.engine.messages import read_bits
from qrbm_compile.runtime.engine.service import Service, polls
from qrbm_compile.runtime.engine.snapshot import Snapshot
from qrbm_compile.runtime.job import Job
from qrbm_compile.runtime.planning import Plan
from qrbm_compile.runtime.record.folder import JobRecord, RunFolder, write
from qrbm_compile.runtime.record.recorder import Recorder
from qrbm_compile.runtime.record.request import Request
from qrbm_compile.support.bits import Bits
from qrbm_compile.target.job_limits import JobLimits

# The service has no code for a job that is too large. A false match only makes jobs smaller.
_TOO_LARGE = re.compile(
    r"too (large|big|long|many)|exceed|limit|maximum|minutes|repetitions|shots", re.IGNORECASE
)


class EngineBackend(Recorder):
    """One run on one snapshot of a processor."""

    name = "engine"
    is_device = True

    def __init__(
        self,
        service: Service,
        folder: RunFolder,
        request: Request,
        snapshot: Snapshot,
        *,
        limits: JobLimits,
        max_in_flight: int,
        timeout: float,
    ) -> None:
        super().__init__(folder, request)
        self._service, self._snapshot, self.limits = service, snapshot, limits
        self._max_in_flight, self._timeout = max_in_flight, timeout
        self._uploaded: set[str] = set()
        self._in_flight: dict[str, tuple[JobRecord, Job]] = {}

    @property
    def provenance(self) -> Mapping[str, object]:
        run = self._folder.run()
        return {
            "project": self._request["project"],
            "snapshot": self._snapshot.id,
            "config": self._snapshot.config,
            "run": run and run.id,
        }

    def start(self, program: Program, plan: Plan, seed: int, tick: Callable[[int], None]) -> None:
        if (run := self._folder.run()) is None:
            write(self._folder.snapshot_path, self._snapshot.message)
        elif run.snapshot != self._snapshot.id:  # By another process, since this was prepared.
            raise QRBMError(
                f"{self._folder.path} was started on another snapshot. Prepare it again."
            )
        super().start(program, plan, seed, tick)
        self._rejected = [record for record in self._folder.jobs() if record.rejected]

    def _bits(self, jobs: Iterable[tuple[JobRecord, Job]]) -> Iterator[Bits]:
        unread = deque[tuple[JobRecord, list[JobRecord]]]()  # Each job, with its parts.

        def arrived() -> Iterator[Bits]:
            while unread and not any(part.name in self._in_flight for part in unread[0][1]):
                whole, parts = unread.popleft()
                shots = [self._folder.bits(part).reshape(-1, len(part.qubits)) for part in parts]
                yield np.concatenate(shots).reshape(whole.rows, whole.shots, -1)

        for record, job in jobs:
            unread.append((record, self._attach(record, job)))
            yield from arrived()
        while unread:
            self._wait_for_any()
            yield from arrived()

    def _attach(self, record: JobRecord, job: Job) -> list[JobRecord]:
        """Find the job in the folder or on the service, or else submit it. Gives its parts."""
        if self._folder.has_bits(record):
            return [record]
        if record.split:
            parts = []
            for letter, half in zip("ab", _halves(job), strict=True):
                parts += self._attach(self._record(half, record.number, record.part + letter), half)
            return parts
        while len(self._in_flight) >= self._max_in_flight:
            self._wait_for_any()
        execution = self._settled(record) if record.job_id else None
        if execution is None or execution.state.name in ("FAILURE", "CANCELLED"):
            if execution is not None:
                record = self._noted(record, execution.failure.error_message)
            if self._too_large(job):
                self._folder.record_job(record := replace(record, split=True))
                return self._attach(record, job)
            record = self._submit(record, job, record.attempt + (execution is not None))
        self._in_flight[record.name] = record, job
        return [record]

    def _too_large(self, job: Job) -> bool:
        """Whether a job is past today's limits, or larger than half of one that was rejected."""
        rows, shots = len(job.values), job.shots
        most_rows, most_shots = self.limits.job_size(job.circuit, len(job.symbols), shots)
        halves = (_larger_half(record.rows, record.shots) for record in self._rejected)
        return (rows > most_rows or shots > most_shots) or any(
            rows >= half_rows and rows * shots > half_rows * half_shots
            for half_rows, half_shots in halves
        )

    def _noted(self, record: JobRecord, reason: str) -> JobRecord:
        """The record of a job that did not run, marked as rejected if the reason is its size."""
        if _TOO_LARGE.search(reason):
            self._folder.record_job(record := replace(record, rejected=True))
            self._rejected.append(record)
        return record

    def _submit(self, record: JobRecord, job: Job, attempt: int) -> JobRecord:
        job_id = f"{self._run.id}-{record.number}{record.part}-{attempt}"
        # The ids that were recorded stand, since a request with them may still be on its way.
        program_id = self._upload(job, record.program_id)
        record = replace(
            record, attempt=attempt, program_id=program_id, job_id=job_id, rejected=False
        )
        self._stop_if_cancelled()
        self._folder.record_job(record)
        try:
            self._service.create_job(record, job, self._snapshot)
        except QRBMError as error:
            cause = error.__cause__
            if isinstance(cause, BadRequest) and self._noted(record, cause.message).rejected:
                raise _too_large_error(record, cause.message) from None
            raise
        return record

    def _upload(self, job: Job, program_id: str) -> str:
        """The id of the job's circuit on the service. Equal circuits share one."""
        code = cirq_google.CIRCUIT_SERIALIZER.serialize(job.circuit)
        digest = hashlib.sha256(code.SerializeToString(deterministic=True)).hexdigest()
        program_id = program_id or f"{self._run.id}-{digest[:16]}"
        if program_id not in self._uploaded:
            self._service.available_processor(self._snapshot.processor)
            self._service.create_program(program_id, code)
            self._uploaded.add(program_id)
        return program_id

    def _wait_for_any(self) -> None:
        for _ in polls(self._timeout):
            self._stop_if_cancelled()
            finished = [self._collect(*waiting) for waiting in list(self._in_flight.values())]
            if any(finished):
                return
        raise QRBMError(
            f"No job finished within {self._timeout:g} s. Those submitted stay in the "
            "processor's queue; a longer timeout (--timeout) waits for them."
        )

    def _settled(self, record: JobRecord) -> quantum.ExecutionStatus | None:
        """How a job stands, once any cancellation is through. It may yet end with a result."""
        for _ in polls(self._timeout):
            execution = self._service.execution(record)
            if execution is None or execution.state.name != "CANCELLING":
                return execution
        raise QRBMError(f"Job {record.job_id} is still being cancelled after {self._timeout:g} s.")

    def _collect(self, record: JobRecord, job: Job) -> bool:
        """Store the job's bits if it has finished."""
        execution = self._service.execution(record)
        if execution is None or execution.state.name == "CANCELLED":
            self._stop_if_cancelled()
            fate = "deleted" if execution is None else "cancelled"
            raise QRBMError(f"Job {record.job_id} was {fate}. Resuming submits it again.")
        if execution.state.name == "FAILURE":
            failure = execution.failure
            if self._noted(record, failure.error_message).rejected:
                raise _too_large_error(record, failure.error_message)
            code = getattr(failure.error_code, "name", failure.error_code)
            raise QRBMError(
                f"Job {record.job_id} failed ({code}: {failure.error_message}). Resuming submits "
                "it again, split if you lower --max-job-shots. If the chip has changed since the "
                "run began, start a new folder."
            )
        if execution.state.name != "SUCCESS":
            return False
        answer = self._service.result(record)
        try:
            bits = read_bits(answer, job)
        except (DecodeError, KeyError, ValueError) as error:
            kept = self._folder.store_unreadable(record, answer.SerializeToString())
            raise QRBMError(
                f"Job {record.job_id} finished, but its result is short or malformed ({error}). "
                f"It is kept as {kept}. Resuming fetches it again without running it again; "
                "if it stays so, report the job's id to Google."
            ) from None
        self._folder.store_bits(record, bits)
        del self._in_flight[record.name]
        return True

    def _stop_if_cancelled(self) -> None:
        if self._folder.cancellation.exists():
            for record, _ in self._in_flight.values():  # Some may be newer than the cancellation.
                self._service.cancel(record)
        super()._stop_if_cancelled()


def _larger_half(rows: int, shots: int) -> tuple[int, int]:
    """Rows are halved while there are several, and then the shots of the one row."""
    return (rows - rows // 2, shots) if rows > 1 else (1, shots - shots // 2)


def _halves(job: Job) -> tuple[Job, Job]:
    rows, shots = _larger_half(len(job.values), job.shots)
    if len(job.values) > 1:
        return replace(job, values=job.values[:rows]), replace(job, values=job.values[rows:])
    return replace(job, shots=shots), replace(job, shots=job.shots - shots)


def _too_large_error(record: JobRecord, reason: str) -> QRBMError:
    return QRBMError(
        f"Job {record.job_id}, of {record.rows * record.shots:,} shots, was rejected as too large "
        f"({reason}). Resuming splits such jobs in two, or further to fit a lower "
        "--max-job-shots or --max-job-seconds (limits=)."
    )
