"""`qrbm run`: classify data with a model, exactly or through its circuits."""

from enum import StrEnum
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from typer import Option

from qrbm_compile.cli.console import (
    print_json,
    print_scores,
    progress_bar,
    stderr,
    stdout,
    warnings_as_notes,
)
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
    ChannelOption,
    ClippingOption,
    DataArgument,
    ExcludeOption,
    IgnoreOption,
    JsonOption,
    LabelOption,
    MaxQubitsOption,
    ModelArgument,
    OverwriteOption,
    PlotOption,
    QubitsOption,
    ResultOption,
    SeedOption,
    ShotsOption,
    TargetOption,
    WorkersOption,
)
from qrbm_compile.errors import QRBMError
from qrbm_compile.support.files import check_writable
from qrbm_compile.support.words import counted

if TYPE_CHECKING:
    from qrbm_compile.ir.arrays import Floats, Indices
    from qrbm_compile.model.model import Model
    from qrbm_compile.runtime.result import Result


class MitigationName(StrEnum):
    none = "none"
    readout = "readout"
    twins = "twins"


def run(
    model_file: ModelArgument,
    data: DataArgument,
    backend: BackendOption = BackendName.simulator,
    target: TargetOption = "willow_pink",
    shots: ShotsOption = 1000,
    mitigation: Annotated[
        MitigationName | None,
        Option(
            case_sensitive=False,
            help="How device noise is corrected. Default: as in tuning, or else "
            "readout, where there is noise.",
        ),
    ] = None,
    rows: Annotated[
        int | None, Option(min=1, help="Run only this many rows, spread evenly over DATA.")
    ] = None,
    max_qubits: MaxQubitsOption = None,
    qubits: QubitsOption = None,
    exclude: ExcludeOption = None,
    channel: ChannelOption = None,
    label: LabelOption = None,
    ignore: IgnoreOption = None,
    allow_clipping: ClippingOption = False,
    workers: WorkersOption = None,
    seed: SeedOption = 0,
    output: ResultOption = None,
    plot: PlotOption = None,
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
    """Run MODEL on each row of DATA. With labels, show the accuracy; without, the predictions."""
    import numpy as np

    from qrbm_compile.data.readers import read_data_for
    from qrbm_compile.ir import Network
    from qrbm_compile.model import class_numbers, load
    from qrbm_compile.runtime.result import Result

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
    model = load(model_file)
    if not isinstance(model.network, Network):
        raise QRBMError(f"{model_file} is a Boltzmann machine, which takes no data: `qrbm sample`.")
    if mitigation is None and model.mitigation and backend in ("qvm", "engine"):
        mitigation = MitigationName(model.mitigation)
    check_result_path(output, overwrite, model_file, data)
    if plot:
        from qrbm_compile.output import figures

        figures.check_picture_path(plot, overwrite=overwrite)
    with warnings_as_notes():
        dataset = read_data_for(model, data, channel=channel, label=label, ignore=ignore or ())
        X = dataset.inputs_for(model, allow_clipping=allow_clipping)
        labels = class_numbers(dataset.labels, model.classes)
    compiling: dict[str, Any] = {
        "max_qubits": max_qubits,
        "qubits": qubits,
        "exclude": exclude or (),
    }
    chosen = np.linspace(0, len(X), min(rows or len(X), len(X)), endpoint=False).astype(int)
    if backend is BackendName.exact:
        result = Result.exact(model.network, X[chosen])
    elif backend is BackendName.engine:
        result = engine.run(
            model.network,
            X[chosen],
            target=target,
            shots=shots,
            seed=seed,
            mitigation=mitigation and mitigation.value,
            as_json=as_json,
            **compiling,
        )
    else:
        from qrbm_compile import runtime
        from qrbm_compile.program import compile

        program = compile(model.network, target, **compiling)
        with warnings_as_notes(), progress_bar("Shots") as progress:
            options: dict[str, Any] = {"workers": workers, "progress": progress}
            options["mitigation"] = mitigation and mitigation.value
            result = runtime.run(program, X[chosen], backend.value, shots, seed, **options)
    fields = _summary(model, X[chosen], None if labels is None else labels[chosen], result)
    fields |= {"row_numbers": chosen + 1, "rows_in_data": len(X)}
    if output:
        extra = {name: fields[name] for name in ("predictions", "row_numbers")}
        result.save(output, overwrite=overwrite, **extra)
        if result.shots and result.layers[0].packed is None:
            stderr.print(f"{output} has no raw samples, as there were too many to keep.")
    if plot:
        figure = figures.result_figure(model, X[chosen], result, confusion=fields.get("confusion"))
        figures.save_figure(figure, plot, overwrite=overwrite)
    (print_json if as_json else _print_text)(fields)


def check_result_path(output: Path | None, overwrite: bool, *inputs: Path) -> None:
    """Refuse a bad output path now, and not after the shots are spent."""
    if output is None:
        return
    if output.is_dir() or output.suffix.lower() != ".npz":
        raise QRBMError(f"Results go in an .npz file, which {output} is not. --json gives text.")
    if output.exists() and any(path.exists() and output.samefile(path) for path in inputs):
        raise QRBMError(f"{output} is an input of this run. Choose another path for the results.")
    check_writable(output, overwrite=overwrite)


def _summary(
    model: "Model", X: "Floats", labels: "Indices | None", result: "Result"
) -> dict[str, Any]:
    from qrbm_compile.model import Scores

    exact = model.network.probabilities(X)  # type: ignore[union-attr]
    predictions, exact_predictions = model.winners(result.probabilities), model.winners(exact)
    fields = {
        "predictions": predictions,
        "classes": model.classes,
        "probabilities": result.probabilities,
        "stderr": result.stderr,
        "raw": result.raw,
        "mean_error": abs(result.probabilities - exact).mean(),
        "agreement": (predictions == exact_predictions).mean(),
        "shots": result.shots,
        "mitigation": result.mitigation,
        **result.provenance,
    }
    if labels is not None and (labels >= 0).any():
        scores, exact_scores = (
            Scores.of(labels, outputs.argmax(axis=1), model.sizes[-1])
            for outputs in (result.probabilities, exact)
        )
        fields |= scores.to_dict() | {"exact_accuracy": exact_scores.accuracy}
        fields |= {"labelled_rows": scores.rows, "strangers": scores.strangers}
    return fields


def _print_text(fields: dict[str, Any]) -> None:
    count, total, shots = len(fields["row_numbers"]), fields["rows_in_data"], fields["shots"]
    rows = f"{count:,} of " * (count < total) + counted(total, "row")
    if shots:
        lines = [
            f"Ran {rows} on {fields['backend']} for {fields['target']}: {shots:,} shots per "
            f"circuit, mitigation {fields['mitigation']}.",
            f"Outputs are {fields['mean_error']:.4f} from exact on average, with standard errors "
            f"of {fields['stderr'].mean():.4f}. {fields['agreement']:.1%} of predictions agree.",
        ]
    else:
        lines = [f"Evaluated {rows} exactly."]
    if "accuracy" in fields:
        exactly = f" (exact: {fields['exact_accuracy']:.1%})" if shots else ""
        lines.append(f"Accuracy: {fields['accuracy']:.1%}{exactly}")
        if unlabelled := count - fields["labelled_rows"]:
            lines.append(f"Without a label, and not counted: {counted(unlabelled, 'row')}.")
        if strangers := fields["strangers"]:
            lines.append(f"{strangers:,} rows have a label that is no class, and count as wrong.")
    else:
        lines.append(f"{'row':>7}  {'output':<15} prediction")
        columns = (fields[key] for key in ("row_numbers", "predictions", "probabilities", "stderr"))
        for row, name, outputs, errors in zip(*columns, strict=True):
            error = f" ± {errors[outputs.argmax()]:.3f}" if shots else ""
            lines.append(f"{row:>7}  {outputs.max():.3f}{error:<10} {name}")
    stdout.out("\n".join(lines))
    if "confusion" in fields:
        print_scores(fields, fields["classes"])
