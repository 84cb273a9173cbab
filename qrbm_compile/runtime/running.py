"""Running a program: its plan, its folder and its result."""

import secrets
import warnings
from dataclasses import dataclass, field, replace
from datetime import UTC, datetime
from functools import cached_property
from pathlib import Path
from typing import Any, cast

import numpy as np
from numpy.typing import ArrayLike

from qrbm_compile.errors import QRBMError
from qrbm_compile.ir.arrays import Floats, Mask, check_inputs
from qrbm_compile.ir.layers import Network
from qrbm_compile.planning.choice import Order, Shots, check_program, choose
from qrbm_compile.planning.plan import Plan
from qrbm_compile.program import Program
from qrbm_compile.runtime.folder import RunFolder
from qrbm_compile.runtime.measurement import Measurement
from qrbm_compile.runtime.mitigation import NoContrastError
from qrbm_compile.runtime.options import MAX_SEED, Queueing, checked_seed, order_for, skipped_rows
from qrbm_compile.runtime.provenance import origin, versions
from qrbm_compile.runtime.providers.base import Backend, Preview, Provider, RunWarning
from qrbm_compile.runtime.providers.resolve import BackendLike, resolve
from qrbm_compile.runtime.records import (
    JobRecord,
    Request,
    RunRecord,
    accounts,
    digest,
    request_for,
)
from qrbm_compile.runtime.result import Result, load_result
from qrbm_compile.runtime.rounds import Meter, take_rounds
from qrbm_compile.runtime.rounds import Progress as Progress
from qrbm_compile.runtime.runner import Runner
from qrbm_compile.runtime.samples import Samples, assessed
from qrbm_compile.runtime.verdict import warning_after
from qrbm_compile.support.bits import unpack
from qrbm_compile.support.choices import Mitigation
from qrbm_compile.support.files import PathLike
from qrbm_compile.support.words import ago, priced
from qrbm_compile.target import Target
from qrbm_compile.target.price import Price


def run(
    program: Program,
    X: ArrayLike,
    backend: BackendLike = "simulator",
    shots: Shots = 1000,
    seed: int | None = 0,
    *,
    budget: float | None = None,
    mitigation: Mitigation | None = None,
    skip: ArrayLike | None = None,
    workers: int | None = None,
    progress: Progress | None = None,
    folder: PathLike | None = None,
    **queueing: Any,
) -> Result:
    """Estimate the network's outputs, with standard errors, for rows `X` of inputs in [0, 1].

    Args:
        backend: "exact" (no circuits), "simulator" (no noise), "qvm" (the target's noise model),
            a Qiskit backend, a Cirq or Qiskit sampler, or a function from jobs to their bits.
        shots: For each unit on each row. "auto" stops on a row once its largest output is clear.
        seed: None draws one, which the result records.
        budget: The most to spend, in the unit of the target's price. "auto" uses it while it helps.
        mitigation: "none", "readout", "twins", or "auto" for the one that is expected to err least.
            The default is "auto" on "qvm" and on a device, and else "none".
        skip: A boolean for each row. Rows that are True cost nothing, and their outputs are NaN.
        workers: The most threads that simulate. The default is one for each core.
        progress: Is called with the shots taken so far and their expected total.
        folder: Where jobs are recorded, so that repeating the call runs only the rest.
        **queueing: `limits` on one job, `max_in_flight`, and a `timeout` in seconds.
    """
    network, X = checked_inputs(program, X)
    queue = Queueing(**queueing)
    if is_exact(backend, folder):
        return Result.exact(replace(network, joint=program.joint), X, skipped_rows(skip, len(X)))
    backend = resolve(backend, workers)
    order = order_for(backend, shots, mitigation, budget)
    place = None if folder is None else RunFolder(Path(folder).absolute())
    prepared = Run(program, X, backend, order, seed, skip, place, queue)
    return cast(Result, prepared.submit(progress=progress))


def checked_inputs(program: Program, X: ArrayLike) -> tuple[Network, Floats]:
    """The program's network, and `X` as its inputs."""
    check_program(program)
    network = program.network.as_network()
    return network, check_inputs(X, network.input_width)


def is_exact(backend: object, folder: object) -> bool:
    exact = isinstance(backend, str) and backend == "exact"
    if exact and folder is not None:
        raise QRBMError("The exact backend takes no shots, so there is none to keep in a folder.")
    return exact


@dataclass(frozen=True, eq=False, repr=False)
class Run:
    """A run that has spent nothing yet. Printing it shows what `submit` would spend.

    Attributes:
        X: Rows of inputs, or None to sample a Boltzmann machine.
        identity: What tells this backend and program from others in a folder, if not the usual.
    """

    program: Program
    X: Floats | None
    backend: Backend
    order: Order
    seed: int | None
    skip: ArrayLike | None = None
    place: RunFolder | None = None
    queueing: Queueing = field(default_factory=Queueing)
    identity: Request | None = None

    @property
    def folder(self) -> Path | None:
        return self.place.path if self.place else None

    @cached_property
    def request(self) -> Request:
        target, backend = self.program.target, self.backend
        identity = self.identity or {
            "backend": backend.name,
            "target": target.name,
            "noise": backend.noise(target),
            "gate": target.gate,
            **self.program.options,
        }
        if not self._rows.all():
            identity = identity | {"skipped rows": digest([self._rows])}
        seed = self.seed if self.seed is None else checked_seed(self.seed)
        return request_for(self.program.network, self.X, self.order, seed, **identity)

    @cached_property
    def cost(self) -> Plan:
        """The plan of the whole run, with its price."""
        backend, chip, order = self.backend, self._chip, self.order
        if (record := self._record) and record.mitigation:
            order = replace(order, mitigation=cast(Mitigation, record.mitigation))
        # A chip that states no price may have one in the user's target file.
        price = backend.price or (self.program.target if chip.price == Price() else chip).price
        limits = self.queueing.limits or backend.limits or chip.limits
        rows, framed = int(self._rows.sum()), not backend.is_noiseless
        program = _within(self.program, chip)
        try:
            return choose(program, rows, order, price, limits, framed=framed)
        except QRBMError as error:
            if record is None or order.budget is None:
                raise
            raise QRBMError(
                f"{error}\nThe jobs in {self.folder} still count. To go on with a larger budget, "
                "name that folder."
            ) from None

    @property
    def finished(self) -> bool:
        return bool(self._record and self.place and self.place.finished)

    @property
    def cautions(self) -> list[str]:
        """The warnings that printing the run shows. `submit` gives them too."""
        return [] if self.finished else list(filter(None, (*self.cost.warnings, self._doubt)))

    @property
    def jobs_left(self) -> int:
        """About how many submissions have no bits in the folder yet. Some may be on their way."""
        return 0 if self.finished else max(self.cost.jobs - len(self._done), 1)

    def submit(self, *, progress: Progress | None = None) -> Result | Samples:
        """Spend what the jobs that have not run yet cost, and wait for the result."""
        if (place := self.place) is None:
            return self._measure(progress)
        if not self.finished:  # That also refuses a folder that is not ours, before it is locked.
            with place.locked():
                place.cancellation.unlink(missing_ok=True)
                outcome = self._measure(progress)
                outcome.save(place.result_path, overwrite=True)
                return outcome
        return load_result(place.result_path)

    def _measure(self, progress: Progress | None) -> Result | Samples:
        plan, backend, record = self.cost, self.backend, self._record or self._new_record()
        # Without a seed, a resumed run must still draw the same twins.
        seed = int(record.id[-8:], 16) if self.seed is None else checked_seed(self.seed)
        X = np.empty((1, 0)) if self.X is None else self.X
        measurement = Measurement(plan, X, seed, self._chip, noisy=backend.is_noisy)
        meter = Meter(progress, plan.shots)
        # A simulator that began again from the same seed would repeat its first job's shots.
        fresh = (seed + len(self._done)) % (MAX_SEED + 1)
        backend.start(Preview(plan.program.target, measurement.examples(), fresh, meter.tick))
        if not backend.is_noiseless:
            _warn(*plan.warnings)
        _warn(self._doubt)
        if self.place:
            self.place.begin(record, backend.snapshot, plan.price)
        runner = Runner(backend, plan, self.queueing, self.place, record.id)

        def provenance() -> dict[str, object]:
            common = origin(backend.name, plan.program.target.name, seed, plan.program.joint)
            own: dict[str, Any] = {**backend.provenance, "run": record.id if self.place else None}
            own["versions"] = {**versions(), **own.get("versions", {})}
            return common | own | accounts(runner.records, plan.unit)

        try:
            take_rounds(measurement, self._rows, runner, meter)
            if self.X is None:
                return self._samples(measurement, provenance())
            result = measurement.result(provenance())
        except NoContrastError as error:
            error.result = replace(error.result, provenance=provenance())
            raise
        except QRBMError as error:
            if self.place is None:
                raise
            resuming = (
                f"What has run is recorded in {self.folder}, and the same request resumes it."
            )
            raise QRBMError(f"{error}\n{resuming}") from None
        if not backend.is_noiseless:
            _warn(warning_after(measurement, self._rows))
        if plan.budget is not None and runner.spent > plan.budget * (1 + 1e-9):
            spent = priced(runner.spent, plan.unit)
            _warn(f"{backend.name} took more shots than were asked for, so the run cost {spent}.")
        return result

    def _new_record(self) -> RunRecord:
        backend = self.backend
        return RunRecord(
            id=f"qrbm-{secrets.token_hex(8)}",
            processor=self.program.target.name,
            snapshot=str(backend.provenance.get("snapshot") or ""),
            address=dict(backend.address) if isinstance(backend, Provider) else {},
            request=self.request if self.place else {},
            jobs=self.cost.jobs,
            versions=dict(versions()),
            started=datetime.now(UTC).isoformat(timespec="seconds"),
            mitigation=self.cost.mitigation,
        )

    def _samples(self, measurement: Measurement, provenance: dict[str, Any]) -> Samples:
        (counts,), (layer,) = measurement.counts, self.program.layers
        states = unpack(counts.packed[0, 0], self.cost.rounds[0]).astype(np.uint8, order="C")
        return assessed(self.program.network.as_machine(), states, layer.bound, provenance)

    @property
    def _record(self) -> RunRecord | None:
        return self.place.run_of(self.request) if self.place else None

    @property
    def _done(self) -> list[JobRecord]:
        return list(filter(self.place.has_bits, self.place.jobs())) if self.place else []

    @property
    def _doubt(self) -> str | None:
        """A warning, if a submission may have arrived and cannot be looked for."""
        place, backend = self.place, self.backend
        if not (place and isinstance(backend, Provider)) or backend.finds_tags:
            return None
        tags = [job.tag for job in place.jobs() if job.tag and not (job.id or job.dropped)]
        return (
            f"The run stopped while it was submitting {tags[0]}, which is now sent again. If that "
            f"job reached {backend.name}, cancel it there: it is not counted in the price."
            if tags
            else None
        )

    @property
    def _chip(self) -> Target:
        return self.backend.chip or self.program.target

    @cached_property
    def _rows(self) -> Mask:
        """Which rows are run."""
        return ~skipped_rows(self.skip, 1 if self.X is None else len(self.X))

    def __repr__(self) -> str:
        facts, record = self.backend.provenance, self._record
        lines = [f"Processor {self.program.target.name}"]
        if snapshot := facts.get("snapshot"):
            lines[0] += f", snapshot {snapshot}"
        if calibrated := facts.get("calibrated"):
            lines[0] += f", calibrated {ago(str(calibrated))}"
        if not self.finished:
            if record:
                lines.append(f"This run began {ago(record.started)}.")
            if record and self.backend.snapshot:
                lines[-1] += " It keeps that snapshot, and a new folder would take today's."
            lines.append(f"Whole run: {self.cost}")
            lines += (f"Warning: {text}" for text in self.cautions)
        if self.folder:
            lines.append(f"Folder: {self.folder}")
        if done := self._done:
            total = len(done) + self.jobs_left
            lines.append(f"Jobs done, and not paid for again: {len(done):,} of {total:,}")
            if not self.finished and (spent := sum(job.cost for job in done)):
                lines[-1] += f", for {priced(spent, self.cost.unit)}"
        return "\n".join(lines)


def _warn(*notes: str | None) -> None:
    for note in filter(None, notes):
        warnings.warn(note, RunWarning, stacklevel=5)


def _within(program: Program, chip: Target) -> Program:
    """The program, with no further copies on parts that have died since it was compiled."""
    target = program.target
    if chip is target or program.joint or set(target.qubits).isdisjoint(chip.qubits):
        return program
    qubits = set(target.qubits) - set(chip.qubits)
    couplers = set(target.coupled_qubits) - set(chip.coupled_qubits)
    return replace(program, target=target.without(qubits, couplers))
