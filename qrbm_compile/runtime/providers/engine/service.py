"""The requests that a run makes of Quantum Engine, each with a deadline and readable failures.

All are unary. The client's default, a stream, waits without a deadline, reports a refused job only
when its results are read, and cancels the job if the wait for it is cancelled.
"""

from collections.abc import Awaitable, Callable, Iterator
from contextlib import contextmanager
from multiprocessing.pool import ThreadPool
from typing import Any, TypeVar

import cirq_google
import duet
from cirq_google.api import v2
from cirq_google.cloud import quantum
from cirq_google.engine import EngineException, processor_config, util
from google.api_core.exceptions import AlreadyExists, GatewayTimeout, NotFound, TooManyRequests
from google.auth.exceptions import GoogleAuthError
from google.protobuf import any_pb2

from qrbm_compile.errors import QRBMError
from qrbm_compile.runtime.job import Job
from qrbm_compile.runtime.providers.base import polls
from qrbm_compile.runtime.providers.engine.messages import run_context
from qrbm_compile.runtime.providers.engine.snapshot import Snapshot

REQUEST_SECONDS = 120.0
_LONGEST_RETRY_DELAY = 15  # The client's own is an hour.

Answer = TypeVar("Answer")

_SIGN_IN = "Sign in with `gcloud auth application-default login`."
_EXPLANATIONS: dict[int | None, tuple[str, str]] = {
    400: (
        "refused the request",
        "If a job is too large, resume with a lower --max-job-shots or --max-job-seconds "
        "(limits=). If the chip has changed, a run in a new folder compiles for today's.",
    ),
    401: ("did not accept your credentials", _SIGN_IN),
    403: (
        "denied permission",
        "Check the project's id, that its Quantum Engine API is enabled, and that your account "
        "may use this processor.",
    ),
    404: ("did not find what was asked for", "Check the ids of the project and the processor."),
    429: (
        "says that your quota is used up",
        "Wait, ask for more quota, or lower max_in_flight (--max-in-flight).",
    ),
}


class Service:
    """One project on Quantum Engine. Credentials are sought at the first request, by its client.

    A poll that meets a rate limit or a gateway timeout is repeated for `timeout` seconds.
    """

    def __init__(
        self,
        project: str,
        engine: cirq_google.Engine | None = None,
        *,
        timeout: float = REQUEST_SECONDS,
    ) -> None:
        if engine is None:
            engine = cirq_google.Engine(project, verbose=False)
            engine.context.client.max_retry_delay_seconds = _LONGEST_RETRY_DELAY
        self.project, self._client = project, engine.context.client
        self._timeout, self._seconds = timeout, min(timeout, REQUEST_SECONDS)

    def available_processor(self, processor: str) -> quantum.QuantumProcessor:
        """The processor's description, unless it is taking no jobs."""
        found = self._ask(self._client.get_processor_async, processor)
        if found.health.name in ("DOWN", "INACTIVE", "UNAVAILABLE"):
            back = found.expected_recovery_time
            raise QRBMError(
                f"The processor {processor} is {found.health.name.lower()}. "
                f"Try again {f'after {back:%Y-%m-%d %H:%M} UTC' if back else 'later'}."
            )
        return found

    def current_snapshot(self, processor: str) -> Snapshot:
        """The processor's default configuration, as calibrated now."""
        key = self.available_processor(processor).default_device_config_key
        revision = (
            processor_config.Snapshot(key.snapshot_id)
            if key.snapshot_id and not key.run
            else processor_config.Run(key.run or "default")
        )
        request = self._client.get_quantum_processor_config_async
        config = self._ask(request, processor, key.config_alias or "default", revision)
        if config is None:
            raise QRBMError(
                f"The processor {processor} has no current configuration to compile for. "
                "Try again later, or choose another processor."
            )
        message = quantum.QuantumProcessorConfig.serialize(config)
        return Snapshot.parse(message, f"The configuration of {processor}")

    def create_program(self, program_id: str, code: v2.program_pb2.Program) -> None:
        """Upload a template, unless it is there."""
        with _unless(AlreadyExists):
            self._ask(self._client.create_program_async, program_id, util.pack_any(code))

    def create_job(self, program_id: str, job_id: str, job: Job, snapshot: Snapshot) -> None:
        """Submit a job, unless it is there. Its id makes it safe to ask twice."""
        with _unless(AlreadyExists):
            self._ask(
                self._client.create_job_async,
                program_id,
                job_id,
                snapshot.processor,
                util.pack_any(run_context(job)),
                snapshot_id=snapshot.id,
                device_config_name=snapshot.config,
            )

    def execution(self, program_id: str, job_id: str) -> quantum.ExecutionStatus | None:
        """How a job stands, or None if the service has no such job."""
        with _unless(NotFound):
            job = self._poll(self._client.get_job_async, program_id, job_id, False)
            return job.execution_status
        return None

    def result(self, program_id: str, job_id: str) -> any_pb2.Any:
        return self._poll(self._client.get_job_results_async, program_id, job_id).result

    def cancel(self, program_id: str, job_id: str) -> None:
        """Cancel a job if it is waiting or running."""
        if self._is_active(program_id, job_id):
            try:
                self._ask(self._client.cancel_job_async, program_id, job_id)
            except QRBMError:
                if self._is_active(program_id, job_id):  # Or else it ended while we asked.
                    raise

    def _is_active(self, program_id: str, job_id: str) -> bool:
        execution = self.execution(program_id, job_id)
        ended = "SUCCESS", "FAILURE", "CANCELLED", "CANCELLING"
        return execution is not None and execution.state.name not in ended

    def _poll(self, request: Callable[..., Awaitable[Answer]], *arguments: Any) -> Answer:
        """Ask until the service is less busy. The client repeats only after a 500 or a 503."""
        for _ in polls(self._timeout):
            with _unless(TooManyRequests, GatewayTimeout):
                return self._ask(request, *arguments)
        return self._ask(request, *arguments)

    def _ask(
        self, request: Callable[..., Awaitable[Answer]], *arguments: Any, **options: Any
    ) -> Answer:
        async def with_deadline() -> Answer:
            async with duet.timeout_scope(self._seconds):
                return await request(self.project, *arguments, **options)

        try:
            # On the main thread, duet would take Ctrl-C for the deadline.
            with ThreadPool(1) as thread:
                return thread.apply(lambda: duet.run(with_deadline))
        except GoogleAuthError:  # Its text may quote a credentials file, so it is left out.
            raise QRBMError(f"No usable Google credentials were found. {_SIGN_IN}") from None
        except TimeoutError as error:
            detail = str(error) or f"no answer within {self._seconds:g} s"
            raise QRBMError(
                f"Quantum Engine cannot be reached ({detail}). "
                "Check your connection, and that you are still signed in."
            ) from None
        except EngineException as error:
            what, advice = _EXPLANATIONS.get(error.code, ("failed to answer", "Try again."))
            message = f"Quantum Engine {what} (project {self.project}: {error}). {advice}"
            raise QRBMError(message) from error.__cause__


@contextmanager
def _unless(*harmless: type[Exception]) -> Iterator[None]:
    """Like `contextlib.suppress`, for the service's errors that `_ask` has explained."""
    try:
        yield
    except QRBMError as error:
        if not isinstance(error.__cause__, harmless):
            raise
