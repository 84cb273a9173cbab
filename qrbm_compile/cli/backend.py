"""How `qrbm run` and `qrbm sample` use a backend: connect, compile, price, ask and submit."""

import re
import sys
import warnings
from dataclasses import dataclass, replace
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from typer import Exit, Option

import qrbm_compile as qrbm
from qrbm_compile.cli.console import print_json, progress_bar, stderr, stdout, warnings_as_notes
from qrbm_compile.cli.options import DEFAULT_TARGET, given
from qrbm_compile.errors import QRBMError

if TYPE_CHECKING:
    from qrbm_compile.ir.arrays import Floats
    from qrbm_compile.planning.plan import Plan
    from qrbm_compile.runtime.running import Run

_FREE = "exact", "simulator", "qvm"


def _backend_name(text: str) -> str:
    if ".py:" in text:
        return text
    if text.lower() not in (*_FREE, "engine") and not text.lower().startswith("ibm_"):
        snapshot = f" For IBM's snapshot, give --backend qvm --target {text}." * ("fake" in text)
        raise QRBMError(
            "--backend takes exact, simulator, qvm, engine, an IBM chip such as ibm_fez, or "
            f"FILE.py:NAME, and not {text!r}.{snapshot}"
        )
    return text.lower()


@dataclass(frozen=True)
class BackendOptions:
    """Where a command's circuits run, and how its jobs are sent."""

    backend: Annotated[
        str,
        Option(
            metavar="NAME",
            help="exact uses no circuits, simulator no noise, and qvm the target's noise. These "
            "spend: engine (Google), an IBM chip such as ibm_fez, and FILE.py:NAME for a backend "
            "or sampler that your own file makes.",
        ),
    ] = "simulator"
    dry_run: Annotated[
        bool, Option("--dry-run", help="Only check and price the run, as on a device.")
    ] = False
    yes: Annotated[bool, Option("--yes", "-y", help="Spend without asking.")] = False
    folder: Annotated[
        Path | None,
        Option(help="Where the run is recorded, to resume it. Paid runs default to ./qrbm-runs."),
    ] = None
    project: Annotated[str | None, Option(help="engine: the Google Cloud project.")] = None
    processor: Annotated[str | None, Option(help="engine: the processor's id.")] = None
    timeout: Annotated[
        float | None, Option(help="Seconds to wait for the next job. Default: no limit.")
    ] = None
    max_in_flight: Annotated[
        int | None, Option(min=1, help="The most jobs submitted at once. Default: 4.")
    ] = None
    max_job_shots: Annotated[
        int | None, Option(min=1, help="The most shots in one job. Default: the provider's.")
    ] = None
    max_job_seconds: Annotated[
        int | None, Option(min=1, help="The longest job. Default: the provider's.")
    ] = None
    workers: Annotated[
        int | None, Option(min=1, help="The most cores that simulate. Default: all.")
    ] = None

    def __post_init__(self) -> None:
        vars(self)["backend"] = _backend_name(self.backend)

    @property
    def is_exact(self) -> bool:
        return self.backend == "exact"

    @property
    def is_paid(self) -> bool:
        return self.backend not in _FREE

    @property
    def is_noisy(self) -> bool:
        """Whether defaults should suit a device."""
        return self.is_paid or self.dry_run or self.backend == "qvm"

    def check(self, target: str | None) -> None:
        """Refuse an option that would be ignored, and a run that lacks one."""
        if self.is_exact and (self.dry_run or self.folder):
            raise QRBMError("The exact backend takes no shots, so it has no price and no folder.")
        if self.is_exact and target:
            qrbm.load_target(target)  # It is not used, but a misspelt one should not pass.
        if self.backend.startswith("ibm_") and ":" not in self.backend and target:
            raise QRBMError(f"--backend {self.backend} compiles for that chip. Leave out --target.")
        if self.backend != "engine":
            if unused := list(given(project=self.project, processor=self.processor)):
                raise QRBMError(f"--{unused[0]} needs --backend engine.")
        elif not (self.dry_run or (self.project and self.processor)):
            raise QRBMError("--backend engine needs --project and --processor, or --dry-run.")
        elif self.processor and target not in (None, DEFAULT_TARGET, self.processor):
            raise QRBMError("--backend engine compiles for --processor. Leave out --target.")

    def run(
        self,
        network: Any,
        X: "Floats | None",
        *,
        target: str | None,
        compiling: dict[str, Any],
        as_json: bool,
        **running: Any,
    ) -> Any:
        """A `Result`, or `Samples` without `X`. A dry run prints its plan and ends the command.

        `compiling` has options of `compile`, and `running` has those of `run`.
        """
        with warnings_as_notes():
            if self.backend == "engine" and not self.dry_run:
                run = self._on_engine(network, X, compiling | running)
            else:
                run = self._prepared(network, X, target, compiling, **running)
            if self.dry_run:
                _print_plan(self._checked_plan(run), as_json)
                raise Exit
            if self.is_paid:
                _confirm(run, self.yes)
            return _submit(run, self.is_paid)

    def _on_engine(self, network: Any, X: "Floats | None", options: dict[str, Any]) -> "Run":
        from qrbm_compile.runtime import JobLimits, engine

        options |= vars(self._queueing(JobLimits()))
        where = given(project=self.project, processor=self.processor, folder=self.folder)
        return engine.prepare(network, X, **where, **options)

    def _prepared(
        self,
        network: Any,
        X: "Floats | None",
        target: str | None,
        compiling: dict[str, Any],
        *,
        shots: Any,
        seed: int,
        budget: float | None = None,
        mitigation: Any = None,
        skip: Any = None,
    ) -> "Run":
        from qrbm_compile.runtime.folder import RunFolder
        from qrbm_compile.runtime.options import order_for
        from qrbm_compile.runtime.providers.resolve import connect
        from qrbm_compile.runtime.running import Run

        stands_in = self.dry_run and self.backend in ("simulator", "engine")
        backend = connect("qvm" if stands_in else self.backend, self.workers)
        if self.is_paid and not (stands_in or target or backend.chip):
            if backend.is_device:  # Its bits would be corrected with another chip's errors.
                raise QRBMError(f"{backend.name} does not state its chip. Name it with --target.")
            stderr.out(f"No --target is given, so {DEFAULT_TARGET}'s circuits and price stand in.")
        chosen = self._engine_stand_in() or target or backend.chip or DEFAULT_TARGET
        program = qrbm.compile(network, chosen, **compiling)
        queueing = self._queueing(backend.limits or (backend.chip or program.target).limits)
        order = order_for(backend, shots, mitigation, budget)
        run = Run(program, X, backend, order, seed, skip, None, queueing)
        if self.folder:
            return replace(run, place=RunFolder(self.folder.absolute()))
        if self.is_paid and not self.dry_run:
            return replace(run, place=RunFolder.named_after(backend.name, run.request))
        return run

    def _engine_stand_in(self) -> str | None:
        """A dry run asks nothing of Google, so it takes a built-in chip."""
        from qrbm_compile.target import builtin_names

        if self.processor and self.processor not in builtin_names():
            stderr.out(f"{self.processor} is not built in, so {DEFAULT_TARGET} stands in for it.")
            return None
        return self.processor

    def _queueing(self, limits: Any) -> Any:
        from qrbm_compile.runtime.options import Queueing

        limits = replace(limits, **given(shots=self.max_job_shots, seconds=self.max_job_seconds))
        return Queueing(limits, self.max_in_flight, self.timeout)

    def _checked_plan(self, run: "Run") -> "Plan":
        from qrbm_compile.runtime.providers.engine.preflight import check

        return check(run.cost) if self.backend == "engine" else run.cost


def _print_plan(plan: "Plan", as_json: bool) -> None:
    target = plan.program.target.name
    if as_json:
        names = "programs", "jobs", "rows", "shots", "mitigation", "mitigation_shots", "warnings"
        prices = "cost", "most", "unit", "seconds"
        fields = {name: getattr(plan, name) for name in (*names, *prices)}
        print_json({"target": target, "rounds": len(plan.rounds), **fields})
    else:
        lines = [f"Dry run on {target}: all checks pass.", f"Whole run: {plan}"]
        stdout.out("\n".join([*lines, *(f"Warning: {text}" for text in plan.warnings)]))


def _confirm(run: "Run", yes: bool) -> None:
    stderr.out(str(run))
    if run.finished:
        stderr.out("This run is finished. To take new shots, name a new --folder.")
    elif not yes:
        assert run.place
        run.place.check_free()
        stderr.out("Spend this? [y/N] ", end="")
        if sys.stdin is None or sys.stdin.readline().strip().lower() not in ("y", "yes"):
            raise QRBMError("Nothing was submitted. Answer y, or pass --yes in a script.")


def _submit(run: "Run", is_paid: bool) -> object:
    for text in run.cautions if is_paid else ():  # These were shown with the price.
        warnings.filterwarnings("ignore", re.escape(text))
    try:
        with progress_bar("Shots") as progress:
            return run.submit(progress=progress)
    except (KeyboardInterrupt, OSError):
        if is_paid:
            stderr.out(
                "Interrupted. Submitted jobs go on. The same command resumes the run, "
                f"and `qrbm cancel {run.folder}` stops them."
            )
        raise
