"""A run in two steps: `prepare` compiles and checks it for free, and `submit` spends."""

from __future__ import annotations

import hashlib
import json
import re
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from datetime import UTC, datetime
from functools import cached_property
from numbers import Real
from pathlib import Path
from typing import Any, Literal

import cirq_google
import numpy as np
from numpy.typing import ArrayLike

from qrbm_compile.errors import QRBMError
from qrbm_compile.ir.arrays import Floats, check_count, check_inputs
from qrbm_compile.model import bare_network
from qrbm_compile.program import Program, compile
from qrbm_compile.runtime.engine.backend import EngineBackend
from qrbm_compile.runtime.engine.preflight import Cost, price
from qrbm_compile.runtime.engine.service import Service
from qrbm_compile.runtime.engine.snapshot import Snapshot
from qrbm_compile.runtime.execution import Progress
from qrbm_compile.runtime.planning import plan
from qrbm_compile.runtime.record.folder import RunFolder, RunRecord
from qrbm_compile.runtime.record.request import Request, request_for
from qrbm_compile.runtime.result import Result
from qrbm_compile.runtime.running import run
from qrbm_compile.runtime.samples import Samples
from qrbm_compile.runtime.sampling import sample
from qrbm_compile.support.choices import Mitigation
from qrbm_compile.support.files import PathLike
from qrbm_compile.support.words import counted
from qrbm_compile.target.job_limits import JobLimits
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
    limits: JobLimits | None = None,
    max_in_flight: int = 4,
    timeout: float | None = None,
    gate: str | None = None,
    max_qubits: int | None = None,
    joint: bool | None = None,
    twirl: bool | None = None,
    tolerance: float | Literal["auto"] | None = 0.0,
    qubits: Iterable[object] | None = None,
    exclude: Iterable[object] | None = (),
) -> EngineRun:
    """Compile for a processor, check and price the run, and spend nothing.

    A new run is compiled for the processor as it is now. A run that has a folder already is
    compiled for the snapshot recorded there. Other options are those of `compile` and `run`.

    Args:
        X: Rows of inputs in [0, 1], or None to sample a Boltzmann machine.
        project: The id of a Google Cloud project, or an Engine of your own making.
        folder: Where the run is recorded. The default is in ./qrbm-runs, named after the request.
        limits: The most that one job may take. Raise them only during a reservation.
        max_in_flight: The most jobs that are submitted and not yet fetched.
        timeout: Seconds to wait for the next job to finish. The default is an hour more than the
            run's processor time. A single request gets at most two minutes.
        tolerance: None is the default of `qrbm sample`: "auto", and 0 in release 0.1.0's runs.
    """
    if isinstance(network, Program):
        raise QRBMError("Give the network and not a Program: it is compiled for today's chip.")
    network = bare_network(network)
    network = network.as_machine() if X is None else network.as_network()
    inputs = None if X is None else check_inputs(X, network.input_width).copy()
    engine = project if isinstance(project, cirq_google.Engine) else None
    if timeout is not None and not (isinstance(timeout, Real) and 0 < timeout < np.inf):
        raise QRBMError(f"timeout must be a positive number of seconds, not {timeout!r}.")
    if joint not in (None, True, False):
        raise QRBMError(f"joint must be True, False or None, not {joint!r}.")
    max_in_flight = check_count(max_in_flight, "max_in_flight", most=100)
    tolerance = float(tolerance) if isinstance(tolerance, Real) else tolerance
    options: dict[str, Any] = {
        "max_qubits": max_qubits and check_count(max_qubits, "max_qubits", least=2, most=10**9),
        "joint": network.joint if joint is None else bool(joint),
        "twirl": twirl,
        "tolerance": "auto" if tolerance is None else tolerance,
        "qubits": None if qubits is None else standard_names(qubits),
        "exclude": standard_names(() if exclude is None else exclude),
    }
    request = {
        "project": _check_id(engine.project_id if engine else project, "project"),
        "processor": _check_id(processor, "processor"),
        "gate": gate and gate_name(gate),
        **request_for(network, inputs, shots, seed, mitigation or "auto"),
        **options,
    }
    # Release 0.1.0 had other defaults, and its circuits were always joint.
    earlier = request | {"mitigation": mitigation or "readout", "tolerance": tolerance or 0.0}
    del earlier["joint"], earlier["twirl"], earlier["layers"]
    could_be_earlier = joint in (None, True) and not twirl
    place, record = _find(folder, request, earlier if could_be_earlier else request)

    service = Service(request["project"], engine, timeout=timeout or QUEUE_SECONDS)
    if record:
        snapshot = Snapshot.parse(place.snapshot_path.read_bytes(), str(place.snapshot_path))
    else:
        snapshot = service.current_snapshot(processor)
    prepared = EngineRun(
        snapshot,
        lambda: compile(network, snapshot.target(gate), **options),
        inputs,
        record.request if record else request,
        place,
        service,
        limits or JobLimits(),
        max_in_flight,
        timeout,
    )
    if not place.finished:  # A finished run is only read, whatever the compiler makes of it now.
        _ = prepared.cost
    return prepared


@dataclass(frozen=True, eq=False, repr=False)
class EngineRun:
    """A run that is compiled and checked. Printing it shows what `submit` would spend."""

    snapshot: Snapshot
    _compile: Callable[[], Program]
    _inputs: Floats | None
    _request: Request
    _folder: RunFolder
    _service: Service
    _limits: JobLimits
    _max_in_flight: int
    _timeout: float | None

    @cached_property
    def program(self) -> Program:
        """What is sent for the layers that have not begun."""
        return self._compile()

    @cached_property
    def cost(self) -> Cost:
        record = self._folder.run()
        mitigation: Any = (record and record.mitigation) or self._request["mitigation"]
        planned = plan(
            self.program,
            1 if self._inputs is None else len(self._inputs),
            self._request["shots"],
            mitigation=mitigation,
            limits=self._limits,
            rows_per_pass=record.rows_per_pass if record else None,
        )
        return price(self.program, planned, self._folder)

    @property
    def folder(self) -> Path:
        return self._folder.path

    @property
    def jobs_left(self) -> int:
        """Jobs whose bits are not in the folder yet. Some may be submitted already."""
        if self._folder.finished:
            return 0
        return self.cost.jobs + sum(job.split for job in self._folder.jobs()) - self._jobs_done

    @property
    def _jobs_done(self) -> int:
        return sum(map(self._folder.has_bits, self._folder.jobs()))

    def submit(self, *, progress: Progress | None = None) -> Result | Samples:
        """Spend processor time on the jobs that have not run, and wait for the result."""
        seconds = 0 if self._folder.finished else round(self.cost.seconds)
        backend = EngineBackend(
            self._service,
            self._folder,
            self._request,
            self.snapshot,
            limits=self._limits,
            max_in_flight=self._max_in_flight,
            timeout=self._timeout or QUEUE_SECONDS + seconds,
        )

        def measure(mitigation: Mitigation) -> Result | Samples:
            common = backend, self._request["shots"], self._request["seed"]
            if self._inputs is None:
                return sample(self.program, *common, progress=progress)
            return run(
                self.program, self._inputs, *common, mitigation=mitigation, progress=progress
            )

        return backend.finish(measure)

    def __repr__(self) -> str:
        snapshot, record, done = self.snapshot, self._folder.run(), self._jobs_done
        age = f", calibrated {_ago(snapshot.calibrated)}" if snapshot.calibrated else ""
        lines = [f"Processor {snapshot.processor}, snapshot {snapshot.id}{age}"]
        if not self._folder.finished:
            if record:
                lines.append(
                    f"This run began {_ago(datetime.fromisoformat(record.started))} and keeps "
                    "that snapshot. A new folder would take today's."
                )
            lines.append(f"Whole run: {self.cost}")
            lines += (f"Warning: {warning}" for warning in self.cost.warnings)
        lines.append(f"Folder: {self.folder}")
        if done:
            lines.append(
                f"Jobs done, and not paid for again: {done:,} of {done + self.jobs_left:,}"
            )
        return "\n".join(lines)


def _find(
    folder: PathLike | None, request: Request, earlier: Request
) -> tuple[RunFolder, RunRecord | None]:
    """The request's folder, and its run if one was started. `earlier` is 0.1.0's spelling of it."""
    place = RunFolder(Path(folder or _default_folder(earlier)).absolute())
    if not (folder or place.started):
        place = RunFolder(_default_folder(request).absolute())
    record = place.run()
    place.run_of(earlier if record and record.version == 1 else request)
    if record and not place.finished:
        if record.version == 1:
            raise QRBMError(
                f"{place.path} holds this run as qrbm-compile 0.1.0 left it, with "
                f"{sum(map(place.has_bits, place.jobs())):,} of {counted(record.jobs, 'job')} "
                "done. That release did not store its circuits, and this one compiles others, so "
                "nothing was submitted. To finish the run without paying twice, repeat it after "
                f"`pip install qrbm-compile==0.1.0 cirq-google=={record.versions['cirq-google']}`. "
                "To start afresh, stop its jobs with `qrbm cancel` and name a new --folder."
            )
        with place.locked():  # Refuse a folder in use before anyone is asked to confirm.
            pass
    return place, record


def _default_folder(request: Request) -> Path:
    digest = hashlib.sha256(json.dumps(request, sort_keys=True, default=str).encode()).hexdigest()
    return DEFAULT_PARENT / f"{request['processor']}-{digest[:12]}"


def _check_id(text: object, kind: str) -> str:
    if not (isinstance(text, str) and re.fullmatch(r"\w[\w.:-]{0,99}", text, re.ASCII)):
        raise QRBMError(f"{text!r} is not the id of a {kind} on Quantum Engine.")
    return text


def _ago(time: datetime) -> str:
    minutes = max(0, int((datetime.now(UTC) - time).total_seconds() / 60))
    for unit, length in ("day", 24 * 60), ("hour", 60):
        if minutes >= 2 * length:
            return f"{counted(minutes // length, unit)} ago"
    return f"{counted(minutes, 'minute')} ago"
