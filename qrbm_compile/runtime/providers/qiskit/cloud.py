"""Any Qiskit backend or sampler with a queue, such as IonQ's, IQM's, AQT's and Braket's."""

import math
import re
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from typing import Any

import numpy as np
from qiskit.primitives import PrimitiveJob

from qrbm_compile.errors import QRBMError
from qrbm_compile.runtime.job import Job
from qrbm_compile.runtime.providers.base import Poll, Provider, State
from qrbm_compile.runtime.providers.qiskit.backend import QiskitBackend
from qrbm_compile.runtime.providers.qiskit.callers import BackendCaller, Caller, Pub, Shape
from qrbm_compile.support.bits import Bits
from qrbm_compile.target import Target
from qrbm_compile.target.vendors import CommonShotLimits, derives_from

PATIENCE_SECONDS = 300  # For how long polling rides out a failure of the network.

_STATES: dict[str, State] = {
    "RUNNING": "running",
    "DONE": "done",
    "ERROR": "failed",
    "CANCELLED": "cancelled",
}


class CloudProvider(QiskitBackend, Provider):
    """Runs all circuits of a submission equally often, since most services have no other way."""

    def __init__(self, caller: Caller) -> None:
        super().__init__(caller)
        if self.chip is None:
            self.limits = CommonShotLimits(seconds=None, circuits=300)
        self._known: dict[str, Any] = {}  # Qiskit's jobs, by their ids.
        self._silent_since: float | None = None

    def noise(self, target: Target) -> str | None:
        """IonQ's simulator imitates the chip that this option names."""
        options = getattr(self.caller.backend, "options", None)
        model = self.caller.options.get("noise_model", getattr(options, "noise_model", None))
        return model if isinstance(model, str) else None

    def submit(self, jobs: Sequence[Job], tag: str) -> str:
        shots = math.gcd(*(job.shots for job in jobs))
        sweeps = [
            Pub(circuit, values.repeat(job.shots // shots, axis=0))
            for job in jobs
            for circuit, values in [self.translate(job)]
        ]
        with self.explained("did not take a job"):
            sent = self.caller.send(sweeps, shots)
            id = str(getattr(sent, "job_id", str)() or tag)
        # AQT finds only those jobs again that it has stored. Failing that, the id is still of use.
        if hasattr(sent, "persist"):
            with suppress(Exception):
                sent.persist()
        self._known[id] = sent
        return id

    def poll(self, id: str) -> Poll:
        with self.explained(f"did not say how the job {id} stands"):
            try:
                answer = _standing(self._job(id))
            except Exception as error:
                if _says_not_found(error) or _says_not_found(error.__cause__):
                    return Poll("unknown")
                if "JobFail" in type(error).__name__:  # IonQ raises this in place of a status.
                    return Poll("failed", str(error))
                self._silent_since = self._silent_since or time.monotonic()
                if not _may_pass(error) or time.monotonic() > self._silent_since + PATIENCE_SECONDS:
                    self._silent_since = None
                    raise
                return Poll("queued")
        self._silent_since = None
        return answer

    def fetch(self, id: str, jobs: Sequence[Job]) -> list[Bits]:
        shots = math.gcd(*(job.shots for job in jobs))
        shapes = [
            Shape(len(job.values) * job.shots // shots, shots, len(job.circuit[-1].qubits))
            for job in jobs
        ]
        with self.explained(f"gave no results for the job {id}"):
            sent = self._job(id)
            try:
                result = sent.result()
            except Exception:
                if _runs_on_demand(sent):  # It would only fail again.
                    del self._known[id]
                raise
            answers = self.caller.read(result, shapes, np.random.default_rng(list(id.encode())))
            return [
                bits.reshape(len(job.values), -1, bits.shape[-1])
                for job, bits in zip(jobs, answers, strict=True)
            ]

    def cancel(self, id: str) -> None:
        if self.poll(id).state not in ("queued", "running"):
            return
        with self.explained(f"did not cancel the job {id}"):
            sent = self._job(id)
            try:
                sent.cancel()
            except Exception:
                if _standing(sent).state in ("queued", "running"):  # Or else it has just ended.
                    raise

    def retrieve(self, id: str) -> Any:
        """Qiskit's job for an id of an earlier process, or None if there is no way to get it."""
        backend = self.caller.backend
        if not isinstance(self.caller, BackendCaller):
            return None
        if hasattr(backend, "restore_job"):
            return backend.restore_job(id)
        if derives_from(backend, "qiskit_braket_provider"):
            return _braket_job(backend, id)
        return backend.retrieve_job(id) if hasattr(backend, "retrieve_job") else None

    @contextmanager
    def explained(self, what: str) -> Iterator[None]:
        """Each vendor has its own exceptions, and none of them says what was being done."""
        try:
            yield
        except QRBMError:
            raise
        except Exception as error:
            raise QRBMError(f"{self.name} {what}: {type(error).__name__}: {error}") from error

    def _job(self, id: str) -> Any:
        if self._known.get(id) is None:
            self._known[id] = self.retrieve(id)
        return self._known[id]


def _braket_job(backend: Any, id: str) -> Any:
    """Braket's own `retrieve_job` forgets the user's session, and cannot read a program set."""
    from braket.aws import AwsQuantumTask
    from qiskit_braket_provider import BraketQuantumTask

    tasks = [AwsQuantumTask(arn, backend._device.aws_session) for arn in id.split(";")]
    is_program_set = "program_set" in tasks[0].action_type
    return BraketQuantumTask(id, backend, tasks[0] if is_program_set else tasks)


def _standing(sent: Any) -> Poll:
    if sent is None:
        return Poll("unknown")
    if _runs_on_demand(sent):
        return Poll("done")
    status = sent.status()
    state = _STATES.get(getattr(status, "name", status), "queued")
    reason = getattr(sent, "error_message", str)() if state == "failed" else ""
    return Poll(state, str(reason or ""))


def _runs_on_demand(sent: Any) -> bool:
    """Whether the job has no queue to watch, so that one simply waits for its result."""
    is_direct = derives_from(sent, "qiskit_aqt_provider._direct")
    return is_direct or isinstance(sent, PrimitiveJob) or not hasattr(sent, "status")


def _http_code(error: BaseException | None) -> int | None:
    holders = error, getattr(error, "response", None)
    codes = (getattr(holder, "status_code", None) for holder in holders)
    return next((code for code in codes if isinstance(code, int) and code > 0), None)


def _says_not_found(error: BaseException | None) -> bool:
    is_named_so = re.search("(Job|Resource|^)NotFound", type(error).__name__)
    return bool(is_named_so) or _http_code(error) == 404


def _may_pass(error: BaseException | None) -> bool:
    """Whether the network or a busy server is at fault, and not the request or the account."""
    if error is None:
        return False
    if code := _http_code(error):
        return code in (408, 429) or code >= 500
    is_named_so = re.search("Connect|Timeout|Throttl|Server|Unavailable", type(error).__name__)
    return bool(is_named_so) or isinstance(error, OSError) or _may_pass(error.__context__)
