"""IBM's chips, through the sampler of qiskit-ibm-runtime."""

import hashlib
import math
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import asdict, dataclass
from typing import Any

import numpy as np

from qrbm_compile.errors import QRBMError
from qrbm_compile.runtime.job import Job
from qrbm_compile.runtime.providers.qiskit.callers import (
    BackendCaller,
    Caller,
    Pub,
    SamplerCaller,
)
from qrbm_compile.runtime.providers.qiskit.cloud import CloudProvider
from qrbm_compile.target import vendors
from qrbm_compile.target.job_limits import JobLimits
from qrbm_compile.target.price import IBMPrice, JobSize, Price

# IBM stops a job at this multiple of its estimated seconds, plus the margin. A job that is stopped
# is paid for and lost, so the cap is only meant to catch an estimate that is far too low.
_CAP_FACTOR, _CAP_MARGIN_SECONDS = 2, 30


def connect(name: str) -> "IBMProvider":
    """One of IBM's chips, such as ibm_fez, through the user's saved account."""
    try:
        import qiskit_ibm_runtime as runtime
    except ImportError:
        raise QRBMError(vendors.MISSING_IBM) from None
    from qiskit.providers.exceptions import QiskitBackendNotFoundError

    try:
        service = runtime.QiskitRuntimeService()
        try:
            backend = service.backend(name)
        except QiskitBackendNotFoundError:
            names = ", ".join(sorted(each.name for each in service.backends())) or "none"
            raise QRBMError(f"Your IBM account has no chip {name}. Its chips: {names}.") from None
        return IBMProvider(BackendCaller(backend))
    except QRBMError:
        raise
    except runtime.accounts.AccountNotFoundError:
        raise QRBMError(
            f"{name} needs an IBM account, and none is saved. In Python, call "
            "qiskit_ibm_runtime.QiskitRuntimeService.save_account(token=..., instance=...) once. "
            f"Without an account, take IBM's snapshot: --backend qvm --target fake{name[3:]}."
        ) from None
    except Exception as error:
        raise QRBMError(f"IBM did not open {name}: {type(error).__name__}: {error}") from error


def is_ibm(caller: Caller) -> bool:
    """Whether this is one of IBM's real chips, by itself or in IBM's own sampler."""
    sampler = getattr(caller, "sampler", caller.backend)
    is_chip = vendors.derives_from(caller.backend, "qiskit_ibm_runtime.ibm_backend")
    return is_chip and vendors.derives_from(sampler, "qiskit_ibm_runtime")


@dataclass(frozen=True)
class TwirledPrice(IBMPrice):
    """IBM's own twirling divides the shots evenly among random circuits, and so rounds them up."""

    randomizations: int | None = None  # None lets IBM choose.
    shots_each: int | None = None

    def of(self, size: JobSize) -> float:
        each = self.shots_each or math.ceil(size.shots / (self.randomizations or 32))
        each = each if self.shots_each or self.randomizations else max(each, 64)
        shots = each * (self.randomizations or math.ceil(size.shots / each))
        return super().of(size._replace(shots=shots))


@dataclass(frozen=True)
class _TwirledLimits(JobLimits):
    """Jobs with unequal shots go apart, as each repeat of a row would be rounded up again."""

    def allow(self, sizes: Sequence[JobSize], price: Price) -> bool:
        return len({size.shots for size in sizes}) == 1 and super().allow(sizes, price)


def terms(sampler: Any) -> tuple[Price, JobLimits]:
    """The price and the limits under the options of one of IBM's samplers."""
    backend, options = sampler.backend(), sampler.options
    per_shot, delay = vendors.price_of(backend).per_shot, options.execution.rep_delay
    if isinstance(delay, int | float):
        per_shot = delay + vendors.reset_seconds(backend)
    twirling = options.twirling
    if not (twirling.enable_gates or twirling.enable_measure):
        return IBMPrice(per_shot=per_shot), vendors.IBM_LIMITS
    count, each = (
        number if isinstance(number, int) else None
        for number in (twirling.num_randomizations, twirling.shots_per_randomization)
    )
    limits = asdict(vendors.IBM_LIMITS)
    limits["seconds"] = min(limits["seconds"], limits["shots"] * per_shot)  # For rounded shots.
    limits["row_shots"] = count and each and count * each
    price = TwirledPrice(per_shot=per_shot, randomizations=count, shots_each=each)
    return price, _TwirledLimits(**limits)


class IBMProvider(CloudProvider):
    """Tags each job, so that it is found again even if its id never reached us."""

    price: Price

    def __init__(self, caller: Caller) -> None:
        if isinstance(caller, BackendCaller):
            from qiskit_ibm_runtime import SamplerV2

            caller = SamplerCaller(SamplerV2(mode=caller.backend), caller.backend)
        execution = caller.sampler.options.execution
        if execution.init_qubits is False or execution.meas_type in ("kerneled", "avg_kerneled"):
            raise QRBMError("IBM's sampler needs init_qubits on, and the meas_type 'classified'.")
        super().__init__(caller)
        self.price, self.limits = terms(caller.sampler)
        self.address = {"kind": "ibm", "name": self.name}

    def translate(self, job: Job) -> Pub:
        circuit, values = super().translate(job)
        return Pub(circuit, np.round(values / vendors.IBM_ANGLE_STEP) * vendors.IBM_ANGLE_STEP)

    def submit(self, jobs: Sequence[Job], tag: str) -> str:
        seconds = self.price.per_job + sum(map(self._most_seconds, jobs))
        with self._marked(tag, math.ceil(_CAP_FACTOR * seconds + _CAP_MARGIN_SECONDS)):
            return super().submit(jobs, tag)

    def retrieve(self, id: str) -> Any:
        return self.caller.backend.service.job(id)

    def find(self, jobs: Sequence[Job], tag: str) -> str | None:
        backend = self.caller.backend
        with self.explained("did not list its jobs"):
            found = backend.service.jobs(
                limit=1, job_tags=[_short(tag)], instance=backend._instance
            )
        return str(found[0].job_id()) if found else None

    def usage(self, id: str) -> float | None:
        try:
            return float(self._job(id).usage()) or None  # IBM says 0 until it has counted.
        except Exception:  # The results count for more than this figure.
            return None

    def _most_seconds(self, job: Job) -> float:
        assert self.chip
        figures = self.chip.calibration
        duration = len(job.circuit) * figures.two_qubit_ns + figures.readout_ns
        return self.price.of(JobSize(0, 0, duration, 0, 0, len(job.values), job.shots))

    @contextmanager
    def _marked(self, tag: str, cap_seconds: int) -> Iterator[None]:
        """The sampler is the user's, so it gets its own tags and cap back afterwards."""
        options = self.sampler.options
        tags, own_cap = options.environment.job_tags, options.max_execution_time
        try:
            options.environment.job_tags = [*(tags or []), _short(tag)]
            options.max_execution_time = min(cap_seconds, own_cap or cap_seconds)
            yield
        finally:
            options.environment.job_tags, options.max_execution_time = tags, own_cap


def _short(tag: str) -> str:
    """IBM's client does not say how long a tag may be, so ours keep to 24 characters."""
    return f"qrbm-{hashlib.sha256(tag.encode()).hexdigest()[:19]}"
