"""The backend that runs each job on Quantum Engine at most once, however often it is started.

A job's id follows from the run's id and the job's place in the run, and the service refuses an id
that it has seen. So a restart may submit anything again. Only a job that the service reports as
failed or cancelled gets a new id.
"""

import hashlib
import itertools
from collections import deque
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, replace

import cirq
import cirq_google
from cirq_google.api import v2
from cirq_google.cloud import quantum
from google.protobuf.message import DecodeError

from qrbm_compile.errors import QRBMError
from qrbm_compile.runtime.backend import Backend
from qrbm_compile.runtime.engine.folder import JobRecord, RunFolder, RunRecord
from qrbm_compile.runtime.engine.messages import read_bits
from qrbm_compile.runtime.engine.service import Service, polls
from qrbm_compile.runtime.engine.snapshot import Snapshot
from qrbm_compile.runtime.job import Job
from qrbm_compile.support.bits import Bits


@dataclass(frozen=True, eq=False)
class _Template:
    circuit: cirq.Circuit
    code: v2.program_pb2.Program
    digest: str


class EngineBackend(Backend):
    """The backend for one run, whose folder the caller has locked."""

    is_device = True

    def __init__(
        self,
        service: Service,
        folder: RunFolder,
        run: RunRecord,
        snapshot: Snapshot,
        *,
        max_in_flight: int,
        timeout: float,
    ) -> None:
        self._service, self._folder, self._run, self._snapshot = service, folder, run, snapshot
        self._max_in_flight, self._timeout = max_in_flight, timeout
        self._numbers = itertools.count()
        self._templates: dict[int, _Template] = {}
        self._uploaded: set[str] = set()
        self._in_flight: dict[int, tuple[JobRecord, Job]] = {}

    @property
    def provenance(self) -> Mapping[str, object]:
        return {
            "backend": "engine",
            "project": self._run.project,
            "snapshot": self._snapshot.id,
            "config": self._snapshot.config,
            "run": self._run.id,
        }

    def __call__(self, jobs: Iterable[Job], /) -> Iterator[Bits]:
        unread: deque[JobRecord] = deque()
        for job in itertools.chain(jobs, [None]):
            if job is not None:
                unread.append(self._attach(job))
            while unread:
                if unread[0].number not in self._in_flight:
                    yield self._folder.bits(unread.popleft())
                elif job is None or len(self._in_flight) >= self._max_in_flight:
                    self._wait_for_any()
                else:
                    break

    def _attach(self, job: Job) -> JobRecord:
        """Find the job in the folder or on the service, or else submit it."""
        template = self._template(job.circuit)
        planned = self._describe(job, template)
        record = self._folder.job(planned.number)
        if record and record.digest != planned.digest:
            made_with = ", ".join(map(" ".join, self._run.versions.items()))
            raise QRBMError(
                f"Job {record.number} now compiles differently from the one that was submitted. "
                f"Use the versions that started this run ({made_with}), or start a new folder."
            )
        if record and self._folder.has_bits(record):
            return record
        execution = self._settled(record) if record else None
        record = record or planned
        if execution is not None and execution.state.name in ("FAILURE", "CANCELLED"):
            attempt = record.attempt + 1
            record = replace(record, attempt=attempt, job_id=self._job_id(record.number, attempt))
            execution = None
        if execution is None:
            self._submit(record, job, template)
        self._in_flight[record.number] = record, job
        return record

    def _template(self, circuit: cirq.Circuit) -> _Template:
        if id(circuit) not in self._templates:
            code = cirq_google.CIRCUIT_SERIALIZER.serialize(circuit)
            digest = hashlib.sha256(code.SerializeToString(deterministic=True)).hexdigest()
            self._templates[id(circuit)] = _Template(circuit, code, digest)
        return self._templates[id(circuit)]

    def _describe(self, job: Job, template: _Template) -> JobRecord:
        digest = hashlib.sha256(f"{template.digest} {job.symbols} {job.shots}".encode())
        digest.update(job.values.astype("<f4").tobytes())  # As the service gets them.
        (measurement,) = job.circuit[-1]
        return JobRecord(
            number=(number := next(self._numbers)),
            attempt=0,
            program_id=f"{self._run.id}-{template.digest[:16]}",
            job_id=self._job_id(number, 0),
            digest=digest.hexdigest(),
            rows=len(job.values),
            shots=job.shots,
            qubits=[v2.qubit_to_proto_id(qubit) for qubit in measurement.qubits],
        )

    def _job_id(self, number: int, attempt: int) -> str:
        return f"{self._run.id}-{number}-{attempt}"

    def _submit(self, record: JobRecord, job: Job, template: _Template) -> None:
        if record.program_id not in self._uploaded:
            self._service.available_processor(self._run.processor)
            self._service.create_program(record.program_id, template.code)
            self._uploaded.add(record.program_id)
        self._stop_if_cancelled()
        self._folder.record(record)
        self._service.create_job(record, job, self._snapshot)

    def _wait_for_any(self) -> None:
        for _ in polls(self._timeout):
            self._stop_if_cancelled()
            if sum(self._collect(*waiting) for waiting in list(self._in_flight.values())):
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
            code = getattr(failure.error_code, "name", failure.error_code)
            raise QRBMError(
                f"Job {record.job_id} failed ({code}: {failure.error_message}). Resuming submits "
                "it again. If the chip has changed since the run began, start a new folder."
            )
        if execution.state.name != "SUCCESS":
            return False
        answer = self._service.result(record)
        try:
            bits = read_bits(answer, job)
        except (DecodeError, KeyError, ValueError) as error:
            kept = self._folder.store_rejected(record, answer.SerializeToString())
            raise QRBMError(
                f"Job {record.job_id} finished, but its result is short or malformed ({error}). "
                f"It is kept as {kept}. Resuming fetches it again without running it again; "
                "if it stays so, report the job's id to Google."
            ) from None
        self._folder.store(record, bits)
        del self._in_flight[record.number]
        return True

    def _stop_if_cancelled(self) -> None:
        if self._folder.cancellation.exists():
            for record, _ in self._in_flight.values():  # Some may be newer than the cancellation.
                self._service.cancel(record)
            raise QRBMError("The run was cancelled.")
