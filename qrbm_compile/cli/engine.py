"""`--backend engine` for `qrbm run` and `qrbm sample`: check, price, ask and submit."""

import sys
import warnings
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from typer import Exit, Option

import qrbm_compile as qrbm
from qrbm_compile.cli.console import print_json, progress_bar, stderr, stdout
from qrbm_compile.cli.options import DEFAULT_TARGET, BackendName, given
from qrbm_compile.errors import QRBMError

if TYPE_CHECKING:
    from qrbm_compile.ir.arrays import Floats
    from qrbm_compile.runtime.engine import EngineRun


@dataclass(frozen=True)
class EngineOptions:
    """The options of a command that only Quantum Engine takes."""

    project: Annotated[str | None, Option(help="engine: the Google Cloud project.")] = None
    processor: Annotated[str | None, Option(help="engine: the processor's id.")] = None
    folder: Annotated[
        Path | None, Option(help="engine: where the run is recorded. Default: under ./qrbm-runs.")
    ] = None
    timeout: Annotated[
        float | None,
        Option(
            help="engine: seconds to wait for the next job. Default: the run's time plus an hour."
        ),
    ] = None
    max_in_flight: Annotated[
        int | None, Option(min=1, help="engine: the most jobs submitted at once. Default: 4.")
    ] = None
    max_job_shots: Annotated[
        int | None,
        Option(
            min=1, help="engine: the most shots in one job. More than 1,500,000 need a reservation."
        ),
    ] = None
    max_job_seconds: Annotated[
        int | None,
        Option(
            min=1,
            help="engine: the longest job, by Google's estimate. More than 300 need a reservation.",
        ),
    ] = None
    yes: Annotated[bool, Option("--yes", "-y", help="engine: submit without asking.")] = False
    dry_run: Annotated[
        bool, Option("--dry-run", help="engine: only check and price the run on --target, offline.")
    ] = False

    def check(self, backend: BackendName, target: str) -> None:
        """Refuse an option that would be ignored, and a run that lacks one."""
        if backend == "exact" and target != DEFAULT_TARGET:
            qrbm.load_target(target)  # It is not used, but a misspelt one should not pass.
        if backend != "engine":
            if unused := [name for name, value in vars(self).items() if value and name != "yes"]:
                raise QRBMError(f"--{unused[0].replace('_', '-')} needs --backend engine.")
        elif not (self.dry_run or (self.project and self.processor)):
            raise QRBMError("--backend engine needs --project and --processor, or --dry-run.")
        elif self.processor and target not in (DEFAULT_TARGET, self.processor):
            raise QRBMError("--backend engine compiles for --processor. Leave out --target.")
        elif self.timeout is not None and not self.timeout > 0:
            raise QRBMError(f"--timeout must be a positive number of seconds, not {self.timeout}.")

    def run(
        self,
        network: Any,
        X: "Floats | None",
        *,
        target: str,
        shots: int,
        seed: int,
        mitigation: Any = None,
        as_json: bool,
        **compiling: Any,
    ) -> Any:
        """Ask, submit and wait. A dry run prints its findings and ends the command."""
        from qrbm_compile.runtime import JobLimits, engine
        from qrbm_compile.target import builtin_names

        limits = JobLimits(**given(shots=self.max_job_shots, seconds=self.max_job_seconds))
        if self.dry_run:
            if self.processor in builtin_names():
                target = self.processor
            elif self.processor:
                stderr.out(f"{self.processor} is not built in, so {target} stands in for it.")
            program = qrbm.compile(network, target, **compiling)
            rows = 1 if X is None else len(X)
            cost = engine.dry_run(program, rows, shots, mitigation=mitigation, limits=limits)
            if as_json:
                print_json({"target": program.target.name, **asdict(cost)})
            else:
                lines = f"Dry run on {program.target.name}: all checks pass.", f"Whole run: {cost}"
                stdout.out("\n".join([*lines, *(f"Warning: {text}" for text in cost.warnings)]))
            raise Exit
        options = given(project=self.project, processor=self.processor, folder=self.folder)
        options |= given(timeout=self.timeout, max_in_flight=self.max_in_flight)
        options |= compiling | {"shots": shots, "seed": seed, "mitigation": mitigation}
        # "auto" is the commands' default, and only a default finds the runs of release 0.1.0.
        options |= {k: None for k in ("mitigation", "tolerance") if options.get(k) == "auto"}
        run = engine.prepare(network, X, limits=limits, **options)
        stderr.out(str(run))
        if not run.jobs_left:
            stderr.out("This run is finished. To take new shots, name a new --folder.")
        elif not self.yes:
            _confirm()
        return _submit(run)


def _confirm() -> None:
    stderr.out("Spend processor time on this? [y/N] ", end="")
    if sys.stdin is None or sys.stdin.readline().strip().lower() not in ("y", "yes"):
        raise QRBMError("Nothing was submitted. Answer y, or pass --yes in a script.")


def _submit(run: "EngineRun") -> object:
    from qrbm_compile.runtime import RunWarning

    try:
        with (
            warnings.catch_warnings(action="ignore", category=RunWarning),  # Shown with the cost.
            progress_bar("Shots") as progress,
        ):
            return run.submit(progress=progress)
    except KeyboardInterrupt:
        stderr.out(
            "Interrupted. Submitted jobs go on. The same command resumes the run, "
            f"and `qrbm cancel {run.folder}` stops them."
        )
        raise
