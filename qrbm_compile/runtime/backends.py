"""Choosing a backend by name or object, and recording which it was."""

import secrets
import warnings
from collections.abc import Callable, Iterable, Iterator

import cirq

from qrbm_compile.errors import QRBMError
from qrbm_compile.ir.arrays import check_count
from qrbm_compile.program import Program
from qrbm_compile.runtime.job import Backend, Bits, Job, Processor, sampler_backend
from qrbm_compile.runtime.plan import Plan
from qrbm_compile.runtime.result import origin
from qrbm_compile.runtime.simulate.simulator import Simulator
from qrbm_compile.target import Target

BackendLike = str | cirq.Sampler | Backend
Progress = Callable[[int, int], None]  # Is told the shots taken so far, and their total.

MAX_SEED = 2**32 - 1
_LONG_SECONDS = 600


class RunWarning(UserWarning):
    """A run is about to start that is unlikely to be worth waiting for."""


def checked_seed(seed: int | None) -> int:
    """The seed, or a fresh one for None."""
    if seed is None:
        return secrets.randbelow(MAX_SEED + 1)
    return check_count(seed, "seed", least=0, most=MAX_SEED)


def connect(
    backend: BackendLike,
    program: Program,
    plan: Plan,
    *,
    seed: int,
    workers: int | None,
    progress: Progress | None,
) -> Backend:
    """A backend for the plan's jobs that reports progress. Refusals and warnings come now."""
    done, total = 0, plan.shots

    def tick(shots: int) -> None:
        nonlocal done
        done += shots
        if progress:
            progress(done, total)

    notes = [] if backend == "simulator" else list(program.report().warnings)
    connected: Backend
    if backend in ("simulator", "qvm"):
        noise_model = program.target.noise_model() if backend == "qvm" else None
        workers = None if workers in (None, -1) else check_count(workers, "workers", most=4096)
        connected = Simulator(plan, noise_model, seed=seed, workers=workers, tick=tick)
        if connected.seconds > _LONG_SECONDS:
            notes.append(
                f"This simulation needs roughly {connected.seconds / 60:,.0f} minutes of one core. "
                "Fewer rows shorten it, and so may a lower max_qubits."
            )
    elif isinstance(backend, cirq.Sampler):
        connected = _counted(sampler_backend(backend), tick)
    elif callable(backend) and not isinstance(backend, type):
        connected = _counted(backend, tick)
    else:
        raise QRBMError(
            f"backend must be 'exact', 'simulator', 'qvm' or a cirq.Sampler, not {backend!r}. "
            "For Quantum Engine, see qrbm_compile.runtime.engine."
        )
    for note in notes:
        warnings.warn(note, RunWarning, stacklevel=3)
    tick(0)
    return connected


def _counted(backend: Backend, tick: Callable[[int], None]) -> Backend:
    def counted(jobs: Iterable[Job]) -> Iterator[Bits]:
        for bits in backend(jobs):
            yield bits
            tick(bits.shape[0] * bits.shape[1])

    return counted


def provenance(backend: BackendLike, target: Target | None, seed: int) -> dict[str, object]:
    """Where a result came from, as JSON values."""
    name = backend if isinstance(backend, str) else type(backend).__name__
    own = backend.provenance if isinstance(backend, Processor) else {}
    return {**origin(name, target.name if target else None, seed), **own}
