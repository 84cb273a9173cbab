"""`qrbm run`: classify data with a model, exactly or through its circuits."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from itertools import product
from pathlib import Path
from typing import Annotated, Any, cast

from typer import Option

import qrbm_compile as qrbm
from qrbm_compile.cli import options
from qrbm_compile.cli.console import print_json, progress_bar, stderr, warnings_as_notes
from qrbm_compile.cli.engine import EngineOptions
from qrbm_compile.cli.run_report import comparison, print_comparison, print_summary, summary
from qrbm_compile.errors import QRBMError
from qrbm_compile.support.choices import Mitigation
from qrbm_compile.support.files import check_writable


def run(
    *,
    model_file: options.ModelArgument,
    data: options.DataArgument,
    backend: options.BackendOption = "simulator",
    targets: options.TargetsOption = None,
    shot_counts: options.ShotsOption = None,
    mitigation: Annotated[
        Mitigation | None,
        Option(
            case_sensitive=False,
            help="How device noise is corrected. Default: as in tuning, or else "
            "auto, which is predicted to err least, where there is noise.",
        ),
    ] = None,
    rows: Annotated[
        int | None, Option(min=1, help="Run only this many rows, spread evenly over DATA.")
    ] = None,
    compiling: options.CompileOptions,
    channel: options.ChannelOption = None,
    label: options.LabelOption = None,
    ignore: options.IgnoreOption = None,
    allow_clipping: options.ClippingOption = False,
    workers: options.WorkersOption = None,
    seed: options.SeedOption = 0,
    output: options.ResultOption = None,
    plot: options.PlotOption = None,
    overwrite: options.OverwriteOption = False,
    as_json: options.JsonOption = False,
    engine: EngineOptions,
) -> None:
    """Run MODEL on each row of DATA. With labels, show the accuracy; without, the predictions.

    Repeat --target or --shots to compare runs on a simulated backend.
    """
    import numpy as np

    from qrbm_compile.model import class_numbers

    targets = list(dict.fromkeys(targets or [options.DEFAULT_TARGET]))
    shot_counts = list(dict.fromkeys(shot_counts or [options.DEFAULT_SHOTS]))
    comparing = len(targets) * len(shot_counts) > 1
    if comparing and (output or backend in ("exact", "engine")):
        raise QRBMError(
            "Several --target or --shots are compared on the backends simulator and qvm, and give "
            "a table, --json and --plot. For anything else, give each once."
        )
    engine.check(backend, targets[0])
    model = qrbm.load(model_file)
    network = model.network.as_network()
    if mitigation is None and backend in ("qvm", "engine"):
        mitigation = cast(Mitigation | None, model.mitigation)
    check_result_path(output, overwrite, model_file, data)
    if plot:
        from qrbm_compile.output import figures

        figures.check_picture_path(plot, overwrite=overwrite)
    with warnings_as_notes():
        dataset = qrbm.read_data_for(model, data, channel=channel, label=label, ignore=ignore or ())
        X = dataset.inputs_for(model, allow_clipping=allow_clipping)
        labels = class_numbers(dataset.labels, model.classes)
    chosen = np.linspace(0, len(X), min(rows or len(X), len(X)), endpoint=False).astype(int)
    origin = {"row_numbers": chosen + 1, "rows_in_data": len(X)}
    X, labels = X[chosen], None if labels is None else labels[chosen]

    running: dict[str, Any] = {"seed": seed, "mitigation": mitigation}

    def simulate(program: "qrbm.Program", shots: int) -> "qrbm.Result":
        with (
            _saving_uncorrected(output, overwrite),
            warnings_as_notes(),
            progress_bar("Shots") as bar,
        ):
            return qrbm.run(program, X, backend, shots, workers=workers, progress=bar, **running)

    if comparing:
        programs = [qrbm.compile(network, target, **vars(compiling)) for target in targets]
        runs = [
            (program, summary(model, X, labels, simulate(program, shots)) | origin)
            for program, shots in product(programs, shot_counts)
        ]
        fields = comparison(runs)
        if plot:
            figures.save_figure(figures.comparison_figure(fields), plot, overwrite=overwrite)
        (print_json if as_json else print_comparison)(fields)
        return

    (target,), (shots,) = targets, shot_counts
    if backend == "exact":
        result = qrbm.Result.exact(replace(network, **options.given(joint=compiling.joint)), X)
    elif backend == "engine":
        running |= vars(compiling)
        result = engine.run(network, X, target=target, shots=shots, as_json=as_json, **running)
    else:
        result = simulate(qrbm.compile(network, target, **vars(compiling)), shots)
    fields = summary(model, X, labels, result) | origin
    if output:
        extra = {name: fields[name] for name in ("predictions", "row_numbers")}
        result.save(output, overwrite=overwrite, **extra)
        if result.shots and result.layers[0].packed is None:
            stderr.print(f"{output} has no raw samples, as there were too many to keep.")
    if plot:
        figure = figures.result_figure(model, X, result, confusion=fields.get("confusion"))
        figures.save_figure(figure, plot, overwrite=overwrite)
    (print_json if as_json else print_summary)(fields)


def check_result_path(output: Path | None, overwrite: bool, *inputs: Path) -> None:
    """Refuse a bad output path now, and not after the shots are spent."""
    if output is None:
        return
    if output.is_dir() or output.suffix.lower() != ".npz":
        raise QRBMError(f"Results go in an .npz file, which {output} is not. --json gives text.")
    if output.exists() and any(path.exists() and output.samefile(path) for path in inputs):
        raise QRBMError(f"{output} is an input of this run. Choose another path for the results.")
    check_writable(output, overwrite=overwrite)


@contextmanager
def _saving_uncorrected(output: Path | None, overwrite: bool) -> Iterator[None]:
    """A run whose bits cannot be corrected still leaves them in `output`."""
    from qrbm_compile.runtime import NoContrastError

    try:
        yield
    except NoContrastError as error:
        if output:
            error.result.save(output, overwrite=overwrite)
            stderr.out(f"The uncorrected result is in {output}.")
        raise
