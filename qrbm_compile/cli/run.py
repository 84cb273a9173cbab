"""`qrbm run`: classify data with a model, exactly or through its circuits."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from itertools import product
from pathlib import Path
from typing import Annotated, Any

from typer import Option

import qrbm_compile as qrbm
from qrbm_compile.cli import generative, options
from qrbm_compile.cli.backend import BackendOptions
from qrbm_compile.cli.console import print_json, stderr, warnings_as_notes
from qrbm_compile.cli.run_report import (
    ChosenRows,
    comparison,
    print_comparison,
    print_summary,
    summary,
)
from qrbm_compile.errors import QRBMError
from qrbm_compile.support.files import check_writable


def run(
    *,
    model_file: options.ModelArgument,
    data: options.DataArgument,
    where: BackendOptions,
    targets: options.TargetsOption = None,
    shot_counts: Annotated[
        list[str] | None,
        Option(
            "--shots",
            metavar="COUNT|auto",
            help="Shots for each unit. auto stops on a row once its class is clear. Default: auto "
            f"for a classifier on a device or qvm, and else {options.DEFAULT_SHOTS}.",
        ),
    ] = None,
    budgets: Annotated[
        list[float] | None,
        Option(
            "--budget",
            metavar="AMOUNT",
            min=0,
            help="The most to spend, in the unit of the target's price: seconds on IBM and Google. "
            "Automatic shots use it for as long as rows stay unclear.",
        ),
    ] = None,
    mitigations: Annotated[
        list[str] | None,
        Option(
            "--mitigation",
            metavar="auto|none|readout|twins",
            help="How device noise is corrected. Default: as in tuning, or else auto on a device.",
        ),
    ] = None,
    seeds: Annotated[
        list[int] | None,
        Option("--seed", min=0, max=2**32 - 1, help="The same seed gives the same result."),
    ] = None,
    rows: Annotated[
        int | None, Option(min=1, help="Run only this many rows, spread evenly over DATA.")
    ] = None,
    compiling: options.CompileOptions,
    channel: options.ChannelOption = None,
    label: options.LabelOption = None,
    ignore: options.IgnoreOption = None,
    allow_clipping: options.ClippingOption = False,
    output: options.ResultOption = None,
    plot: options.PlotOption = None,
    overwrite: options.OverwriteOption = False,
    as_json: options.JsonOption = False,
) -> None:
    """Run MODEL on each row of DATA. With labels, show the accuracy; without, the predictions.

    An unsupervised QRBM encodes and reconstructs each row.

    Repeat --target, --shots, --budget, --mitigation or --seed to compare simulated runs.
    """
    given: dict[str, list[Any]] = {
        "target": targets or [None],
        "shots": [_shots(text) for text in shot_counts or ()] or [None],
        "budget": budgets or [None],
        "mitigation": [name.lower() for name in mitigations or ()] or [None],
        "seed": seeds or [0],
    }
    choices = product(*map(dict.fromkeys, given.values()))
    settings = [dict(zip(given, each, strict=True)) for each in choices]
    compares = not (where.is_exact or where.is_paid or where.dry_run or where.folder or output)
    if len(settings) > 1 and not compares:
        raise QRBMError(
            "Several --target, --shots, --budget, --mitigation or --seed are compared on the "
            "backends simulator and qvm, and give a table, --json and --plot. For anything else, "
            "give each once."
        )
    where.check(settings[0]["target"])
    model = qrbm.load(model_file)
    network = model.network.as_network()
    if model.prior is not None:
        generative.check_settings(settings)
    check_result_path(output, overwrite, model_file, data)
    if plot:
        from qrbm_compile.output import figures

        figures.check_picture_path(plot, overwrite=overwrite)
    with warnings_as_notes():
        dataset = qrbm.read_data_for(model, data, channel=channel, label=label, ignore=ignore or ())
        chosen = ChosenRows.of(dataset, model, rows, allow_clipping=allow_clipping)

    def measure(setting: dict[str, Any]) -> "qrbm.Result":
        _fill_in_defaults(setting, model, where)
        if where.is_exact:
            joint = options.given(joint=compiling.joint)
            return qrbm.Result.exact(replace(network, **joint), chosen.X, chosen.unusable)
        with _saving_uncorrected(output, overwrite):
            result: qrbm.Result = where.run(
                network,
                chosen.X,
                compiling=vars(compiling),
                as_json=as_json,
                skip=chosen.unusable,
                **setting,
            )
        return result

    if len(settings) > 1:
        fields = comparison([(each, summary(model, chosen, measure(each))) for each in settings])
        if plot:
            figures.save_figure(figures.comparison_figure(fields), plot, overwrite=overwrite)
        (print_json if as_json else print_comparison)(fields)
        return

    result = measure(settings[0])
    if model.prior is not None:
        return generative.report_run(
            model, chosen, result, output=output, plot=plot, overwrite=overwrite, as_json=as_json
        )
    fields = summary(model, chosen, result)
    if output:
        _save(result, fields, output, overwrite)
    if plot:
        figure = figures.result_figure(model, chosen.X, result, confusion=fields.get("confusion"))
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


def _shots(text: str) -> int | str:
    try:
        return "auto" if text.lower() == "auto" else int(text)
    except ValueError:
        raise QRBMError(f"--shots takes a whole number or auto, not {text!r}.") from None


def _fill_in_defaults(setting: dict[str, Any], model: "qrbm.Model", where: BackendOptions) -> None:
    if setting["shots"] is None:
        automatic = model.classes and (where.is_noisy or setting["budget"] is not None)
        setting["shots"] = "auto" if automatic else options.DEFAULT_SHOTS
    if setting["mitigation"] is None and where.is_noisy:
        setting["mitigation"] = model.mitigation


def _save(result: "qrbm.Result", fields: dict[str, Any], output: Path, overwrite: bool) -> None:
    predictions = fields["predictions"]
    if None in predictions:  # An array has no None, and any number could pass for a class.
        predictions = ["" if name is None else str(name) for name in predictions]
    extra = {"predictions": predictions, "row_numbers": fields["row_numbers"]}
    result.save(output, overwrite=overwrite, **extra)
    if result.shots and result.layers[0].packed is None:
        stderr.print(f"{output} has no raw samples, as there were too many to keep.")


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
