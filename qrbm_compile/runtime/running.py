"""Running a program, from the plan to the result.

policy ─▶ rows and units that need shots ─▶ sweeps ─▶ runner ─▶ counts ─▶ estimates ─▶ policy …
                                                        │
                                                      folder
"""

import secrets
import warnings
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from datetime import UTC, datetime
from functools import cached_property
from itertools import count
from pathlib import Path
from typing import Any, cast

import numpy as np
from numpy.typing import ArrayLike

from qrbm_compile.errors import QRBMError
from qrbm_compile.ir.arrays import Floats, check_inputs
from qrbm_compile.ir.layers import Network
from qrbm_compile.planning.choice import Order, Shots, check_program, choose
from qrbm_compile.planning.plan import Plan
from qrbm_compile.program import Program
from qrbm_compile.runtime.folder import RunFolder
from qrbm_compile.runtime.measurement import Measurement
from qrbm_compile.runtime.mitigation import NoContrastError
from qrbm_compile.runtime.options import MAX_SEED, Queueing, checked_seed, order_for, skipped_rows
from qrbm_compile.runtime.policy import Policy, verdict
from qrbm_compile.runtime.provenance import origin, versions
from qrbm_compile.runtime.providers.base import Backend, Preview, Provider, RunWarning
from qrbm_compile.runtime.providers.resolve import BackendLike, resolve
from qrbm_compile.runtime.records import JobRecord, Request, RunRecord, digest, request_for
from qrbm_compile.runtime.result import Result, load_result
from qrbm_compile.runtime.runner import Runner
from qrbm_compile.runtime.samples import Samples, assessed
from qrbm_compile.runtime.sweeps import submissions
from qrbm_compile.support.bits import unpack
from qrbm_compile.support.choices import Mitigation
from qrbm_compile.support.files import PathLike
from qrbm_compile.support.words import counted
from qrbm_compile.target import Target
from qrbm_compile.target.price import Price

Progress = Callable[[int, int], None]  # It is told the shots taken so far, and their total.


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
) -> Result:
    """Estimate the network's outputs, with standard errors, for rows `X` of inputs in [0, 1].

    Args:
        backend: "exact" (no circuits), "simulator" (no noise), "qvm" (the target's noise model),
            a Qiskit backend, a Cirq or Qiskit sampler, or a function from jobs to their bits.
        shots: For each unit on each row. "auto" stops on a row once its largest output is clear.
        seed: None draws one, which the result records.
        budget: The most to spend, in the unit of the target's price.
        mitigation: "none", "readout", "twins", or "auto" for the one that is expected to err least.
            The default is "auto" on "qvm" and on a device, and else "none".
        skip: A boolean for each row. Rows that are True cost nothing, and their outputs are NaN.
        workers: The most threads that simulate. The default is one for each core.
        progress: Is called with the shots taken so far and their expected total.
        folder: Where jobs are recorded, so that repeating the call runs only the rest.
    """
    network, X = checked_inputs(program, X)
    if is_exact(backend, folder):
        return Result.exact(replace(network, joint=program.joint), X, skipped_rows(skip, len(X)))
    backend = resolve(backend, workers)
    order = order_for(backend, shots, mitigation, budget)
    place = None if folder is None else RunFolder(Path(folder).absolute())
    prepared = Run(program, X, backend, order, seed, skip=skip, place=place)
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
        backend, target, order = self.backend, self.program.target, self.order
        if (record := self._record) and record.mitigation:
            order = replace(order, mitigation=cast(Mitigation, record.mitigation))
        chip = backend.chip or target
        price = backend.price or (target.price if chip.price == Price() else chip.price)
        limits = self.queueing.limits or backend.limits or chip.limits
        rows, framed = int(self._rows.sum()), not backend.is_noiseless
        program = _within(self.program, chip)
        return choose(program, rows, order, price, limits, framed=framed)

    @property
    def finished(self) -> bool:
        return bool(self._record and self.place and self.place.finished)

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
        plan, backend, seed = self.cost, self.backend, checked_seed(self.seed)
        X, chip = (
            np.empty((1, 0)) if self.X is None else self.X,
            backend.chip or plan.program.target,
        )
        measurement = Measurement(plan, X, seed, chip, noisy=backend.is_noisy)
        meter = _Meter(progress, plan.shots)
        # A simulator that began again from the same seed would repeat its first job's shots.
        fresh = (seed + len(self.place.jobs() if self.place else ())) % (MAX_SEED + 1)
        backend.start(Preview(plan.program.target, measurement.examples(), fresh, meter.tick))
        for note in () if backend.is_noiseless else plan.warnings:
            warnings.warn(note, RunWarning, stacklevel=4)
        record = self._begin()
        runner = Runner(backend, self.place, record.id, plan.price, plan.limits, self.queueing)

        def provenance() -> dict[str, object]:
            common = origin(backend.name, plan.program.target.name, seed, plan.program.joint)
            own: dict[str, Any] = {**backend.provenance, "run": record.id if self.place else None}
            own["versions"] = {**versions(), **own.get("versions", {})}
            return common | own | _accounts(runner.records, plan.unit)

        try:
            self._take_rounds(measurement, runner, meter)
            if self.X is None:
                return self._samples(measurement, provenance())
            result = measurement.result(provenance())
        except NoContrastError as error:
            error.result = replace(error.result, provenance=provenance())
            raise
        except QRBMError as error:
            if self.place is None:
                raise
            raise QRBMError(
                f"{error}\nWhat has run is recorded in {self.folder}, and the same request "
                "resumes from there."
            ) from None
        if not backend.is_noiseless and (doubt := verdict(measurement, self._rows)):
            warnings.warn(doubt, RunWarning, stacklevel=4)
        return result

    def _take_rounds(self, measurement: Measurement, runner: Runner, meter: "_Meter") -> None:
        plan, policy = self.cost, Policy(self.cost, self._rows)
        for number in count():
            round = policy.next_round(measurement, runner.spent)
            if not (round.expected or runner.began(number)):
                break
            meter.expect(round.expected)
            for layer, (wanted, shots) in enumerate(zip(round.wanted, round.shots, strict=True)):
                sent = runner.resume(number, layer)
                left = np.inf if plan.budget is None else plan.budget - runner.spent
                sweeps = measurement.sweeps(layer, wanted, shots, sent, money=left)
                for labels, bits in runner.run(submissions(sweeps, plan.limits, plan.price)):
                    measurement.add(layer, labels, bits)
                    meter.job_done(bits.shape[0] * bits.shape[1])
        meter.expect(0)

    def _begin(self) -> RunRecord:
        """Record the run, if it has a folder."""
        backend, plan, place = self.backend, self.cost, self.place
        record = self._record or RunRecord(
            id=f"qrbm-{secrets.token_hex(8)}",
            processor=plan.program.target.name,
            snapshot=str(backend.provenance.get("snapshot") or ""),
            address=dict(backend.address) if isinstance(backend, Provider) else {},
            request=self.request if place else {},
            jobs=plan.jobs,
            versions=dict(versions()),
            started=datetime.now(UTC).isoformat(timespec="seconds"),
            mitigation=plan.mitigation,
        )
        if place:
            place.begin(record, backend.snapshot, plan.price)
        return record

    def _samples(self, measurement: Measurement, provenance: dict[str, Any]) -> Samples:
        (counts,), (layer,) = measurement.counts, self.program.layers
        states = unpack(counts.packed[0, 0], int(counts.shots.min())).astype(np.uint8, order="C")
        return assessed(self.program.network.as_machine(), states, layer.bound, provenance)

    @property
    def _record(self) -> RunRecord | None:
        return self.place.run_of(self.request) if self.place else None

    @property
    def _done(self) -> list[JobRecord]:
        return list(filter(self.place.has_bits, self.place.jobs())) if self.place else []

    @cached_property
    def _rows(self) -> Any:
        """Which rows are run."""
        return ~skipped_rows(self.skip, 1 if self.X is None else len(self.X))

    def __repr__(self) -> str:
        origin, record, done = self.backend.provenance, self._record, len(self._done)
        chip = self.program.target.name
        line = f"Processor {chip}" + f", snapshot {origin.get('snapshot')}" * bool(
            origin.get("snapshot")
        )
        calibrated = origin.get("calibrated")
        lines = [line + (f", calibrated {_ago(str(calibrated))}" if calibrated else "")]
        if not self.finished:
            if record:
                kept = " and keeps that snapshot. A new folder would take today's" * bool(
                    self.backend.snapshot
                )
                lines.append(f"This run began {_ago(record.started)}{kept}.")
            lines.append(f"Whole run: {self.cost}")
            lines += (f"Warning: {warning}" for warning in self.cost.warnings)
        lines += [f"Folder: {self.folder}"] * bool(self.folder)
        if done:
            lines.append(
                f"Jobs done, and not paid for again: {done:,} of {done + self.jobs_left:,}"
            )
        return "\n".join(lines)


@dataclass
class _Meter:
    """Counts shots for a user's `progress`."""

    progress: Progress | None
    total: int
    done: int = 0  # In finished jobs.
    begun: int = 0  # In the job that a simulator is at.

    def expect(self, further_shots: int) -> None:
        self.total = self.done + further_shots
        self.tick(0)

    def job_done(self, shots: int) -> None:
        self.done, self.begun = self.done + shots, 0
        self.tick(0)

    def tick(self, shots: int) -> None:
        self.begun += shots
        if self.progress:
            self.progress(taken := self.done + self.begun, max(taken, self.total))


def _within(program: Program, chip: Target) -> Program:
    """The program, with no further copies on parts that have died since it was compiled."""
    target = program.target
    if chip is target or program.joint or set(target.qubits).isdisjoint(chip.qubits):
        return program
    dead = (
        set(target.qubits) - set(chip.qubits),
        set(target.coupled_qubits) - set(chip.coupled_qubits),
    )
    return replace(program, target=target.without(*dead))


def _accounts(records: list[JobRecord], unit: str) -> dict[str, object]:
    """What was sent and spent, for a result's provenance."""
    billed = [record.usage for record in records if record.usage is not None]
    return {
        "cost": sum(record.cost for record in records),
        "unit": unit,
        "usage": sum(billed) if billed else None,
        "total_shots": sum(record.shots for record in records),
        "rounds": 1 + max((record.round for record in records), default=0),
        "job_ids": [record.id for record in records if record.id],
    }


def _ago(time: str) -> str:
    then = datetime.fromisoformat(time).astimezone(UTC)
    minutes = max(0, int((datetime.now(UTC) - then).total_seconds() / 60))
    for unit, length in ("day", 24 * 60), ("hour", 60):
        if minutes >= 2 * length:
            return f"{counted(minutes // length, unit)} ago"
    return f"{counted(minutes, 'minute')} ago"
