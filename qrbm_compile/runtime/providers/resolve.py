"""The one place where a name, a sampler, a file or a function becomes a `Backend`."""

import hashlib
import runpy
from collections.abc import Callable, Iterable, Mapping
from inspect import signature
from pathlib import Path
from typing import Any

import cirq
from numpy.typing import ArrayLike

from qrbm_compile.errors import QRBMError
from qrbm_compile.ir.arrays import check_count
from qrbm_compile.runtime.job import Job
from qrbm_compile.runtime.providers.base import Backend, Provider
from qrbm_compile.runtime.providers.cirq_sampler import SamplerBackend
from qrbm_compile.runtime.simulate.simulator import Simulator
from qrbm_compile.target.hardware import is_qiskit
from qrbm_compile.target.price import Price

JobFunction = Callable[[Iterable[Job]], Iterable[ArrayLike]]
BackendLike = str | cirq.Sampler | Backend | JobFunction


def resolve(backend: BackendLike, workers: int | None = None) -> Backend:
    """The backend that a user means. "exact" runs no jobs, and so never gets here."""
    workers = None if workers in (None, -1) else check_count(workers, "workers", most=4096)
    if isinstance(backend, Backend):
        if not isinstance(backend.price, Price | None):
            raise QRBMError(f"A backend's price is a runtime.Price, and not {backend.price!r}.")
        return backend
    if isinstance(backend, str) and backend in ("simulator", "qvm"):
        return Simulator(noisy=backend == "qvm", workers=workers)
    if isinstance(backend, cirq.Sampler):
        return SamplerBackend(backend)
    if is_qiskit(backend):
        from qrbm_compile.runtime.providers import qiskit  # Qiskit is optional.

        return qiskit.resolve(backend)
    if callable(backend) and not isinstance(backend, type):
        return FunctionBackend(backend)
    raise QRBMError(
        "backend must be 'exact', 'simulator', 'qvm', a Qiskit backend, a sampler or a function, "
        f"not {backend!r}. For Quantum Engine, see qrbm_compile.runtime.engine."
    )


def connect(name: str, workers: int | None = None) -> Backend:
    """The backend that a command names: a simulator, one of IBM's chips, or FILE.py:NAME."""
    if name.lower().startswith("ibm_") and ":" not in name:
        return _ibm(name.lower())
    if ".py:" not in name:
        return resolve(name, workers)
    file, _, variable = name.rpartition(":")
    if not (path := Path(file).resolve()).is_file():
        raise QRBMError(f"--backend names the file {file}, which does not exist.")
    try:
        made = runpy.run_path(str(path))
    except Exception as error:
        raise QRBMError(f"{file} failed with {type(error).__name__}: {error}") from error
    if variable not in made:
        raise QRBMError(f"{file} makes nothing that is called {variable!r}.")
    found = made[variable]
    if callable(found) and not _takes_arguments(found):
        found = found()
    backend = resolve(found, workers)
    if backend.name == type(found).__name__:  # A file may make an emulator and a chip of one class.
        backend.name = f"{path.name}:{variable}"
    if isinstance(backend, Provider):
        backend.address = {"kind": "file", "name": f"{path}:{variable}", "digest": _digest(path)}
    return backend


def reconnect(address: Mapping[str, str], engine: Any = None) -> Backend | None:
    """The provider at an address from a run folder, if it can be reached without the user's help.

    A folder may come from anyone, so its code is run only from the very file that began the run.
    """
    kind, name = address.get("kind"), str(address.get("name"))
    if kind == "engine":
        from qrbm_compile.runtime.providers.engine.provider import EngineProvider
        from qrbm_compile.runtime.providers.engine.service import Service

        return EngineProvider(Service(name, engine))
    if kind == "ibm":
        return _ibm(name)
    path = Path(name.rpartition(":")[0])
    if kind == "file" and path == path.resolve() and path.is_file():
        return connect(name) if _digest(path) == address.get("digest") else None
    return None


class FunctionBackend(Backend):
    """A function from jobs to bits, about whose noise nothing is known."""

    def __init__(self, function: JobFunction) -> None:
        self.name, self._function = type(function).__name__, function

    def __call__(self, jobs: Iterable[Job], /) -> Iterable[ArrayLike]:
        if not isinstance(answers := self._function(jobs), Iterable):
            raise QRBMError(f"A backend must yield the bits of each job, not return {answers!r}.")
        return answers


def _ibm(name: str) -> Provider:
    try:
        from qrbm_compile.runtime.providers.qiskit import ibm
    except ModuleNotFoundError as error:
        raise QRBMError(
            f"{name} needs IBM's packages, and {error.name} is missing. Install qrbm-compile with "
            "its extra: pip install '.[ibm]'."
        ) from None
    return ibm.connect(name)


def _takes_arguments(function: Callable[..., object]) -> bool:
    return bool(signature(function).parameters)


def _digest(path: Path) -> str:
    """Of a file as it lies on this disk. Whoever sends a copy cannot know its inode and ctime."""
    stat = path.stat()
    stamp = f"{stat.st_ino} {stat.st_ctime_ns}".encode()
    return hashlib.sha256(stamp + path.read_bytes()).hexdigest()
