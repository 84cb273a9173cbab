"""A run in two steps: `prepare` compiles and checks it for free, and `submit` spends."""

import hashlib
import json
import re
import secrets
from collections.abc import Iterable
from dataclasses import dataclass, fields
from numbers import Real
from pathlib import Path
from typing import Any

import cirq_google
import numpy as np
from numpy.typing import ArrayLike

from qrbm_compile.errors import QRBMError
from qrbm_compile.ir import BoltzmannMachine, Network, check_inputs
from qrbm_compile.ir.arrays import Floats, check_count
from qrbm_compile.model.model import bare_network
from qrbm_compile.program import Program, compile
from qrbm_compile.runtime.engine.backend import EngineBackend
from qrbm_compile.runtime.engine.folder import RunFolder, RunRecord
from qrbm_compile.runtime.engine.preflight import Cost, dry_run
from qrbm_compile.runtime.engine.service import REQUEST_SECONDS, Service
from qrbm_compile.runtime.engine.snapshot import Snapshot
from qrbm_compile.runtime.execution import MAX_SEED, Progress
from qrbm_compile.runtime.planning import MAX_SHOTS, Mitigation
from qrbm_compile.runtime.result import Result, Samples, versions
from qrbm_compile.runtime.running import run
from qrbm_compile.runtime.sampling import sample
from qrbm_compile.support.files import PathLike
from qrbm_compile.target.native_gates import gate_name
from qrbm_compile.target.spelling import standard_names

DEFAULT_PARENT = Path("qrbm-runs")
QUEUE_SECONDS = 3600


def prepare(
    network: Any,
    X: ArrayLike | None = None,
    *,
    project: str | cirq_google.Engine,
    processor: str,
    shots: int = 1000,
    seed: int = 0,
    mitigation: Mitigation | None = None,
    folder: PathLike | None = None,
    max_in_flight: int = 4,
    timeout: float | None = None,
    gate: str | None = None,
    max_qubits: int | None = None,
    tolerance: float = 0.0,
    qubits: Iterable[object] | None = None,
    exclude: Iterable[object] = (),
) -> "EngineRun":
    """Compile for a processor, check and price the run, and spend nothing.

    A new run is compiled for the processor as it is now. A run that has a folder already is
    compiled for the snapshot recorded there. Other options are those of `compile` and `run`.

    Args:
        X: Rows of inputs in [0, 1], or None to sample a Boltzmann machine.
        project: The id of a Google Cloud project, or an Engine of your own making.
        folder: Where the run is recorded. The default is in ./qrbm-runs, named after the request.
        max_in_flight: The most jobs that are submitted and not yet fetched.
        timeout: Seconds to wait for the next job to finish. The default is an hour more than the
            run's processor time. A single request gets at most two minutes.
    """
    if isinstance(network, Program):
        raise QRBMError("Give the network and not a Program: it is compiled for today's chip.")
    network = bare_network(network)
    inputs = _check_inputs(network, X)
    engine = project if isinstance(project, cirq_google.Engine) else None
    if timeout is not None and not (isinstance(timeout, Real) and 0 < timeout < np.inf):
        raise QRBMError(f"timeout must be a positive number of seconds, not {timeout!r}.")
    max_in_flight = check_count(max_in_flight, "max_in_flight", most=100)
    options: dict[str, Any] = {
        "max_qubits": max_qubits and check_count(max_qubits, "max_qubits", least=2, most=10**9),
        "tolerance": float(tolerance) if isinstance(tolerance, Real) else repr(tolerance),
        "qubits": None if qubits is None else standard_names(qubits),
        "exclude": standard_names(exclude),
    }
    request: dict[str, Any] = options | {
        "project": _check_id(engine.project_id if engine else project, "project"),
        "processor": _check_id(processor, "processor"),
        "weights": _digest_of_weights(network),
        "data": None if inputs is None else _digest([inputs]),
        "shots": check_count(shots, "shots", most=MAX_SHOTS),
        "seed": check_count(seed, "seed", least=0, most=MAX_SEED),
        "mitigation": mitigation or "readout",
        "gate": gate and gate_name(gate),
    }
    place = RunFolder(Path(folder or _default_folder(request)).absolute())
    service = Service(request["project"], engine, timeout=timeout or REQUEST_SECONDS)
    if place.run_of(request):
        with place.locked():  # Refuse a folder in use before anyone is asked to confirm.
            snapshot = place.snapshot()
    else:
        snapshot = service.current_snapshot(processor)
    program = compile(network, snapshot.target(gate), **options)
    rows = 1 if inputs is None else len(inputs)
    cost = dry_run(program, rows, shots, mitigation=request["mitigation"])
    timeout = timeout or QUEUE_SECONDS + round(cost.seconds)
    return EngineRun(
        program, cost, snapshot, inputs, request, place, service, max_in_flight, timeout
    )


@dataclass(frozen=True, eq=False, repr=False)
class EngineRun:
    """A run that is compiled and checked. Printing it shows what `submit` would spend."""

    program: Program
    cost: Cost
    snapshot: Snapshot
    _inputs: Floats | None
    _request: dict[str, Any]
    _folder: RunFolder
    _service: Service
    _max_in_flight: int
    _timeout: float

    @property
    def folder(self) -> Path:
        return self._folder.path

    @property
    def jobs_left(self) -> int:
        """Jobs whose bits are not in the folder yet. Some may be submitted already."""
        return self.cost.jobs - sum(map(self._folder.has_bits, self._folder.jobs()))

    def submit(self, *, progress: Progress | None = None) -> Result | Samples:
        """Spend processor time on the jobs that have not run, and wait for the result."""
        with self._folder.locked():
            backend = EngineBackend(
                self._service,
                self._folder,
                self._start(),
                self.snapshot,
                max_in_flight=self._max_in_flight,
                timeout=self._timeout,
            )
            self._folder.cancellation.unlink(missing_ok=True)
            try:
                result = self._measure(backend, progress)
            except QRBMError as error:
                raise QRBMError(
                    f"{error}\nWhat has run is recorded in {self.folder}, "
                    "and the same request resumes from there."
                ) from None
            if not self._folder.result_path.exists():
                result.save(self._folder.result_path)
            return result

    def __repr__(self) -> str:
        done = self.cost.jobs - self.jobs_left
        lines = [
            f"Processor {self.snapshot.processor}, snapshot {self.snapshot.id}",
            f"Whole run: {self.cost}",
            f"Folder: {self.folder}",
            *[f"Jobs done, and not paid for again: {done:,} of {self.cost.jobs:,}"] * bool(done),
            *(f"Warning: {warning}" for warning in self.cost.warnings),
        ]
        return "\n".join(lines)

    def _start(self) -> RunRecord:
        """The folder's run. Another process may have started it since this one was prepared."""
        request = self._request
        if record := self._folder.run_of(request):
            if record.snapshot != self.snapshot.id:
                raise QRBMError(f"{self.folder} was started on another snapshot. Prepare it again.")
            return record
        record = RunRecord(
            id=f"qrbm-{secrets.token_hex(8)}",
            project=request["project"],
            processor=request["processor"],
            snapshot=self.snapshot.id,
            request=request,
            jobs=self.cost.jobs,
            versions=dict(versions()),
        )
        self._folder.start(record, self.snapshot)
        return record

    def _measure(self, backend: EngineBackend, progress: Progress | None) -> Result | Samples:
        shots, seed, mitigation = (self._request[key] for key in ("shots", "seed", "mitigation"))
        if self._inputs is None:
            return sample(self.program, backend, shots, seed, progress=progress)
        return run(
            self.program,
            self._inputs,
            backend,
            shots,
            seed,
            mitigation=mitigation,
            progress=progress,
        )


def _check_inputs(network: Network | BoltzmannMachine, X: ArrayLike | None) -> Floats | None:
    if isinstance(network, Network) == (X is None):
        raise QRBMError("A network needs rows of inputs X, and a Boltzmann machine takes none.")
    if isinstance(network, BoltzmannMachine) or X is None:
        return None
    return check_inputs(X, network.sizes[0]).copy()


def _check_id(text: object, kind: str) -> str:
    if not (isinstance(text, str) and re.fullmatch(r"\w[\w.:-]{0,99}", text, re.ASCII)):
        raise QRBMError(f"{text!r} is not the id of a {kind} on Quantum Engine.")
    return text


def _default_folder(request: dict[str, Any]) -> Path:
    digest = hashlib.sha256(json.dumps(request, sort_keys=True, default=str).encode()).hexdigest()
    return DEFAULT_PARENT / f"{request['processor']}-{digest[:12]}"


def _digest_of_weights(network: Network | BoltzmannMachine) -> str:
    layers = network.layers
    return _digest(getattr(layer, field.name) for layer in layers for field in fields(layer))


def _digest(arrays: Iterable[ArrayLike]) -> str:
    """Of single-precision values, so that another machine's last bits make no difference."""
    digest = hashlib.sha256()
    for array in arrays:
        digest.update(str(np.shape(array)).encode())
        digest.update(np.asarray(array, dtype="<f4").tobytes())
    return digest.hexdigest()
