"""Quantum Engine as a provider.

The client chooses a job's id, which is its tag, and the service refuses an id that it has seen. So
submitting twice is harmless. Our id of a job is its program's and its own, joined by a slash.
"""

import hashlib
from collections.abc import Iterator, Mapping, Sequence

import cirq_google
from cirq_google.api import v2
from google.protobuf.message import DecodeError

from qrbm_compile.runtime.job import Job
from qrbm_compile.runtime.providers.base import Poll, Provider, State, UnreadableAnswer
from qrbm_compile.runtime.providers.engine.messages import read_bits
from qrbm_compile.runtime.providers.engine.service import Service
from qrbm_compile.runtime.providers.engine.snapshot import Snapshot
from qrbm_compile.support.bits import Bits

_STATES: dict[str, State] = {
    "RUNNING": "running",
    "SUCCESS": "done",
    "FAILURE": "failed",
    "CANCELLING": "cancelling",
    "CANCELLED": "cancelled",
}


class EngineProvider(Provider):
    """One project. It submits only to a snapshot of one processor, and polls without one."""

    name = "engine"

    def __init__(self, service: Service, snapshot: Snapshot | None = None) -> None:
        self._service, self._snapshot, self._uploaded = service, snapshot, set[str]()
        self.address = {"kind": "engine", "name": service.project}
        self.snapshot = snapshot.message if snapshot else None

    @property
    def provenance(self) -> Mapping[str, object]:
        snapshot = self._snapshot
        assert snapshot
        calibrated = snapshot.calibrated and snapshot.calibrated.isoformat(timespec="seconds")
        own = {"snapshot": snapshot.id, "config": snapshot.config, "calibrated": calibrated}
        return {"project": self._service.project, **own}

    def submit(self, jobs: Sequence[Job], tag: str) -> str:
        assert self._snapshot
        (job,), (program, code) = jobs, _program(jobs[0], tag)
        if program not in self._uploaded:
            self._service.available_processor(self._snapshot.processor)
            self._service.create_program(program, code)
            self._uploaded.add(program)
        self._service.create_job(program, tag, job, self._snapshot)
        return f"{program}/{tag}"

    def find(self, jobs: Sequence[Job], tag: str) -> str | None:
        id = f"{_program(jobs[0], tag)[0]}/{tag}"
        return None if self.poll(id).state == "unknown" else id

    def poll(self, id: str) -> Poll:
        if (execution := self._service.execution(*id.split("/"))) is None:
            return Poll("unknown")
        failure = execution.failure
        code = getattr(failure.error_code, "name", failure.error_code)
        return Poll(_STATES.get(execution.state.name, "queued"), f"{code}: {failure.error_message}")

    def fetch(self, id: str, jobs: Sequence[Job]) -> Iterator[Bits]:
        answer = self._service.result(*id.split("/"))
        try:
            yield read_bits(answer, jobs[0])
        except (DecodeError, KeyError, ValueError) as error:
            raise UnreadableAnswer(str(error), answer.SerializeToString()) from None

    def cancel(self, id: str) -> None:
        self._service.cancel(*id.split("/"))


def _program(job: Job, tag: str) -> tuple[str, v2.program_pb2.Program]:
    """The id and code of a job's circuit. Equal circuits of one run share them."""
    code = cirq_google.CIRCUIT_SERIALIZER.serialize(job.circuit)
    digest = hashlib.sha256(code.SerializeToString(deterministic=True)).hexdigest()
    run = "-".join(tag.split("-")[:2])
    return f"{run}-{digest[:16]}", code
