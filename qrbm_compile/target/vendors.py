"""The prices and job limits of Qiskit's backends, which each vendor states in its own place.

Nothing here imports a vendor's package, except to load one of IBM's snapshots.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from statistics import median
from typing import Any

from qrbm_compile.errors import QRBMError
from qrbm_compile.target.job_limits import JobLimits
from qrbm_compile.target.price import IBMPrice, JobSize, Price
from qrbm_compile.target.spelling import choose

MISSING_IBM = "IBM's chips need the extra. Install qrbm-compile with it: pip install '.[ibm]'"

# Swept angles go to IBM as multiples of this many radians. Its encoder then takes at most 4.2 bytes
# for each, where it would take 10, and so `IBM_LIMITS.values` keeps a job under IBM's 50 MB.
IBM_ANGLE_STEP = 2**-14
_MAX_ROWS = 500  # Each row is a circuit of its own, where a backend takes no parameters.


@dataclass(frozen=True)
class CommonShotLimits(JobLimits):
    """The limits of a service that runs all circuits of a submission equally often.

    A job with more shots than the others repeats its rows, and those count against the limits.
    """

    def allow(self, sizes: Sequence[JobSize], price: Price) -> bool:
        shots = math.gcd(*(size.shots for size in sizes))
        sent = [size._replace(rows=size.rows * size.shots // shots, shots=shots) for size in sizes]
        return super().allow(sent, price)


IBM_LIMITS = CommonShotLimits(shots=10_000_000, seconds=600, values=11_000_000, circuits=300)


def derives_from(thing: object, *packages: str) -> bool:
    """Whether its class, or a base of that, is from one of these packages or modules."""
    prefixes = tuple(f"{package}." for package in packages)
    return any(f"{kind.__module__}.".startswith(prefixes) for kind in type(thing).__mro__)


def price_of(backend: Any) -> Price:
    """Only IBM publishes a formula. Other vendors' amounts change, so their shots are counted."""
    if not derives_from(backend, "qiskit_ibm_runtime"):
        return Price()
    delay = getattr(backend.configuration(), "default_rep_delay", None)
    return IBMPrice() if delay is None else IBMPrice(per_shot=delay + reset_seconds(backend))


def reset_seconds(backend: Any) -> float:
    resets = backend.target["reset"].values() if "reset" in backend.target else ()
    return float(median([each.duration for each in resets if each and each.duration] or [2e-6]))


def limits_of(backend: Any) -> JobLimits:
    if derives_from(backend, "qiskit_ibm_runtime"):
        return IBM_LIMITS
    shots, rows = JobLimits.shots, backend.max_circuits or _MAX_ROWS
    if derives_from(backend, "qiskit_braket_provider"):
        # A submission is one task, since Braket bills each. Only a program set holds several rows.
        program_sets = backend._device.properties.action.get("braket.ir.openqasm.program_set")
        shots = getattr(program_sets, "maximumTotalShots", shots)
        rows = getattr(program_sets, "maximumExecutables", 1)
    return CommonShotLimits(shots, None, row_shots=_max_shots(backend), rows=rows, circuits=rows)


def _max_shots(backend: Any) -> int | None:
    """The least of the limits that a backend states."""
    places = [
        (backend, "max_shots"),
        (backend.configuration() if hasattr(backend, "configuration") else None, "max_shots"),
        (backend, "MAX_SHOTS"),  # AQT
        (backend, "_max_shots"),  # IonQ, whose simulator says 1 and takes any number
    ]
    limits = [getattr(holder, name, None) for holder, name in places]
    ranges = [getattr(backend.options, "validator", {}).get("shots")]
    if derives_from(backend, "qiskit_braket_provider"):
        ranges.append(backend._device.properties.service.shotsRange)
    limits += [allowed[1] for allowed in ranges if isinstance(allowed, tuple)]
    return min((int(limit) for limit in limits if limit and 1 < limit < 2**31), default=None)


def ibm_snapshot(name: str) -> Any:
    """The fake backend that holds a past calibration of one of IBM's chips, such as fake_fez."""
    try:
        from qiskit_ibm_runtime import fake_provider
    except ImportError:
        raise QRBMError(MISSING_IBM) from None
    kinds = vars(fake_provider).values()
    snapshots = {kind.backend_name: kind for kind in kinds if hasattr(kind, "backend_name")}
    return snapshots[choose(name, sorted(snapshots), "snapshot of IBM's")]()
