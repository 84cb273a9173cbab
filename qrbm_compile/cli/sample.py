"""`qrbm sample`: draw from a Boltzmann machine through its circuit."""

from typing import TYPE_CHECKING, Any

from qrbm_compile.cli.console import print_json, progress_bar, stdout, warnings_as_notes
from qrbm_compile.cli.engine import (
    DryRunOption,
    EngineOptions,
    FolderOption,
    InFlightOption,
    JobSecondsOption,
    JobShotsOption,
    ProcessorOption,
    ProjectOption,
    TimeoutOption,
    YesOption,
)
from qrbm_compile.cli.options import (
    BackendName,
    BackendOption,
    ExcludeOption,
    JsonOption,
    MaxQubitsOption,
    ModelArgument,
    OverwriteOption,
    QubitsOption,
    ResultOption,
    SeedOption,
    ShotsOption,
    TargetOption,
    ToleranceOption,
    WorkersOption,
)
from qrbm_compile.cli.run import check_result_path
from qrbm_compile.errors import QRBMError

if TYPE_CHECKING:
    from qrbm_compile.runtime import Samples

SHOWN_SAMPLES = 5


def sample(
    model_file: ModelArgument,
    backend: BackendOption = BackendName.simulator,
    target: TargetOption = "willow_pink",
    shots: ShotsOption = 1000,
    tolerance: ToleranceOption = None,
    max_qubits: MaxQubitsOption = None,
    qubits: QubitsOption = None,
    exclude: ExcludeOption = None,
    workers: WorkersOption = None,
    seed: SeedOption = 0,
    output: ResultOption = None,
    overwrite: OverwriteOption = False,
    as_json: JsonOption = False,
    project: ProjectOption = None,
    processor: ProcessorOption = None,
    folder: FolderOption = None,
    timeout: TimeoutOption = None,
    max_in_flight: InFlightOption = None,
    max_job_shots: JobShotsOption = None,
    max_job_seconds: JobSecondsOption = None,
    yes: YesOption = False,
    dry_run: DryRunOption = False,
) -> None:
    """Sample the Boltzmann machine in MODEL, and compare with its exact distribution.

    The default --tolerance is auto on qvm and engine, and 0 on the simulator.
    """
    from qrbm_compile import runtime
    from qrbm_compile.ir import BoltzmannMachine
    from qrbm_compile.model.file import load
    from qrbm_compile.program import compile

    engine = EngineOptions(
        project,
        processor,
        folder,
        timeout,
        max_in_flight,
        yes,
        dry_run,
        max_job_shots,
        max_job_seconds,
    )
    engine.check(backend, target)
    machine = load(model_file).network
    if not isinstance(machine, BoltzmannMachine):
        raise QRBMError(f"{model_file} is a network, not a Boltzmann machine. Use `qrbm run`.")
    check_result_path(output, overwrite, model_file)
    compiling: dict[str, Any] = {
        "max_qubits": max_qubits,
        "qubits": qubits,
        "exclude": exclude or (),
    }
    noisy = backend in (BackendName.qvm, BackendName.engine)
    compiling["tolerance"] = tolerance if tolerance is not None else "auto" if noisy else 0.0
    if backend is BackendName.exact:  # No circuit is needed, so none is too large.
        samples = runtime.sample(machine, "exact", shots, seed)
    elif backend is BackendName.engine:
        samples = engine.run(
            machine,
            None,
            target=target,
            shots=shots,
            seed=seed,
            as_json=as_json,
            **compiling,
        )
    else:
        program = compile(machine, target, **compiling)
        with warnings_as_notes(), progress_bar("Shots") as progress:
            samples = runtime.sample(
                program, backend.value, shots, seed, workers=workers, progress=progress
            )
    if output:
        samples.save(output, overwrite=overwrite)
    if as_json:
        print_json({**samples.figures(), "shots": shots, **samples.provenance})
    else:
        _print_text(samples)


def _print_text(samples: "Samples") -> None:
    shots, origin = len(samples.visible), samples.provenance
    chip = f" for {origin['target']}" if origin["target"] else ""
    lines = [
        f"Drew {shots:,} samples on {origin['backend']}{chip}.",
        f"{'':<26}measured  shot-noise floor",
        f"Total variation distance  {samples.distance:8.4f}  {samples.distance_floor:16.4f}",
        f"Mean error of moments     {samples.moment_error:8.4f}  {samples.moment_floor:16.4f}",
    ]
    if samples.bound:
        lines.append(f"The tolerance accounts for at most {samples.bound:.4f} of the distance.")
    lines.append("The first samples, visible then hidden (-o or --json gives all):")
    for v, h in zip(samples.visible[:SHOWN_SAMPLES], samples.hidden[:SHOWN_SAMPLES], strict=True):
        lines.append(f"  {''.join(map(str, v))} {''.join(map(str, h))}")
    stdout.out("\n".join(lines))
