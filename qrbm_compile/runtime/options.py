"""A run's options, checked and resolved once."""

import secrets
from dataclasses import dataclass
from numbers import Real

import numpy as np
from numpy.typing import ArrayLike

from qrbm_compile.errors import QRBMError
from qrbm_compile.ir.arrays import Mask, check_count
from qrbm_compile.planning.choice import Order, Shots, checked_limits
from qrbm_compile.planning.choice import plan as plan
from qrbm_compile.planning.plan import Plan as Plan
from qrbm_compile.runtime.providers.base import Backend
from qrbm_compile.support.choices import Mitigation
from qrbm_compile.target.job_limits import JobLimits as JobLimits
from qrbm_compile.target.price import Price as Price

MAX_SEED = 2**32 - 1


@dataclass(frozen=True)
class Queueing:
    """How jobs are sent and awaited. These may change when a run is resumed.

    Attributes:
        limits: The most that one job may take, in place of the backend's own.
        max_in_flight: The most submissions that are sent and not yet fetched.
        timeout: Seconds to wait for the next job to finish. None waits for ever.
    """

    limits: JobLimits | None = None
    max_in_flight: int | None = None
    timeout: float | None = None

    def __post_init__(self) -> None:
        if self.limits is not None:
            checked_limits(self.limits)
        if self.max_in_flight is not None:
            check_count(self.max_in_flight, "max_in_flight", most=100)
        timeout = self.timeout
        if timeout is not None and not (isinstance(timeout, Real) and 0 < timeout < np.inf):
            raise QRBMError(f"timeout must be a positive number of seconds, not {timeout!r}.")


def order_for(
    backend: Backend, shots: Shots, mitigation: Mitigation | None, budget: float | None
) -> Order:
    """With the backend's default mitigation filled in."""
    if mitigation is None or (mitigation == "auto" and backend.is_noiseless):
        mitigation = "auto" if backend.is_device else "none"
    order = Order(shots, mitigation, budget)
    if backend.is_noiseless and order.mitigation != "none":
        raise QRBMError("The noiseless simulator has no noise to mitigate. Try the backend qvm.")
    return order


def checked_seed(seed: int | None) -> int:
    """The seed, or a fresh one for None."""
    if seed is None:
        return secrets.randbelow(MAX_SEED + 1)
    return check_count(seed, "seed", least=0, most=MAX_SEED)


def skipped_rows(skip: ArrayLike | None, rows: int) -> Mask:
    mask = np.zeros(rows, bool) if skip is None else np.asarray(skip)
    if mask.dtype != np.bool_ or mask.shape != (rows,):
        raise QRBMError(f"skip must hold True or False for each of the {rows:,} rows.")
    return mask
