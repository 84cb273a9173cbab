"""`qrbm train`: from a data file to a model file."""

import re
from collections.abc import Iterator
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
from qrbm_compile.cli.options import (
    ChannelOption,
    DataArgument,
    JsonOption,
    Neuron,
    OverwriteOption,
    SeedOption,
    WindowOption,
)
from qrbm_compile.errors import QRBMError
from qrbm_compile.support.files import check_writable
from qrbm_compile.support.words import counted, listing

if TYPE_CHECKING:
    from qrbm_compile.data.dataset import Dataset
    from qrbm_compile.learn.workflow import Training

SUSPICIOUSLY_MANY = 256  # Values of one example or class, which may well be samples.


class FeatureKind(StrEnum):
    bands = "bands"
    spectrum = "spectrum"
    none = "none"


class Loss(StrEnum):
    cross_entropy = "cross-entropy"
    squared = "squared"


def train(
    data: DataArgument,
    output: Annotated[Path, Option("--output", "-o", metavar="MODEL", help="The file to write.")],
    features: Annotated[
        FeatureKind | None,
        Option(
            case_sensitive=False,
            help="What the network sees. Default: bands for signals, none for a table.",
        ),
    ] = None,
    bands: Annotated[
        int | None, Option(min=1, help="The number of band energies. Default: 16.")
    ] = None,
    hidden: Annotated[
        list[str] | None,
        Option(metavar="SIZES", help="Hidden layers, such as 8 or 1800,1024. Repeatable."),
    ] = None,
    neuron: Annotated[
        Neuron | None,
        Option(case_sensitive=False, help="The paper's neuron is product. Default: rotation."),
    ] = None,
    loss: Annotated[
        Loss | None,
        Option(
            case_sensitive=False,
            help="The paper's is squared, by plain gradient descent. Default: cross-entropy.",
        ),
    ] = None,
    boltzmann: Annotated[
        bool, Option("--boltzmann", help="Train an RBM of --hidden units, without labels.")
    ] = False,
    holdout: Annotated[
        float, Option(help="The share of the data to test on. 0 skips the test.")
    ] = 0.25,
    window: WindowOption = None,
    channel: ChannelOption = None,
    seed: SeedOption = 0,
    overwrite: OverwriteOption = False,
    as_json: JsonOption = False,
) -> None:
    """Train a model on DATA and save it.

    The saved model is fitted to all rows. The accuracy comes from a second one, which is trained
    without some rows and tested on them.
    """
    from qrbm_compile.data.readers import read_data
    from qrbm_compile.learn import workflow
    from qrbm_compile.model.file import save

    sizes = tuple(size for text in hidden or () for size in _sizes(text))
    if boltzmann and (len(sizes) != 1 or neuron or loss):
        raise QRBMError("--boltzmann takes one size, as in --hidden 4, and no --neuron or --loss.")
    _check_output(output, data, overwrite)
    with warnings_as_notes():
        signals = workflow.wants_signals(features, bands)
        dataset = read_data(data, window=window, channel=channel, signals=signals)
    for note in _notes(dataset, features_chosen=bool(features or bands)):
        stderr.print(note, soft_wrap=True)
    with progress_bar("Training") as progress:
        options: dict[str, Any] = {"bands": bands, "seed": seed, "progress": progress}
        options["features"] = features and features.value
        if boltzmann:
            model = workflow.train_unsupervised(dataset, sizes[0], **options)
            training = workflow.Training(model, None)
        else:
            options["neuron"] = (neuron or Neuron.rotation).value
            if loss is Loss.squared:
                options |= {"loss": "squared_error", "solver": "gd"}
            training = workflow.train(dataset, hidden_layer_sizes=sizes, holdout=holdout, **options)
    save(training.model, output, overwrite=overwrite)
    kind = "boltzmann" if boltzmann else options["neuron"]
    (_print_json if as_json else _print_text)(training, kind, dataset, output)


def _sizes(text: str) -> tuple[int, ...]:
    if text.strip().lower() in ("", "0", "none"):
        return ()
    if not re.fullmatch(r"[1-9]\d{0,8}( *[-,] *[1-9]\d{0,8})*", text.strip()):
        raise QRBMError(f"--hidden takes sizes such as 8, 1800,1024 or 1800-1024, not {text!r}.")
    return tuple(map(int, re.findall(r"\d+", text)))


def _check_output(output: Path, data: Path, overwrite: bool) -> None:
    if output.is_dir():
        raise QRBMError(f"{output} is a folder. Name a file, such as {output / 'model.npz'}.")
    if output.exists() and output.samefile(data):
        raise QRBMError(f"{output} is the training data. Choose another path for the model.")
    check_writable(output, overwrite=overwrite)


def _notes(dataset: "Dataset", *, features_chosen: bool) -> Iterator[str]:
    """What the user may not expect of the way that a table was read."""

    if dataset.left_out:
        yield (
            f"Left out {listing(dataset.left_out)}: an index or a clock can give the class away. "
            "Rename a column to use it."
        )
    if dataset.signals or features_chosen:
        return
    (rows, width), labels = dataset.rows.shape, dataset.labels
    if width >= SUSPICIOUSLY_MANY:
        yield f"Taking the {width} columns as features. If they are samples, add --bands 16."
    elif labels is not None:
        stretches = 1 + (labels[1:] != labels[:-1]).sum()
        if rows / stretches >= SUSPICIOUSLY_MANY * width:
            yield f"Taking the {rows:,} rows as examples. If they are samples, add --window 2048."


def _print_json(training: "Training", kind: str, dataset: "Dataset", output: Path) -> None:
    model, held_out = training.model, training.held_out
    print_json(
        {
            "model": str(output),
            "kind": kind,
            "sizes": model.sizes,
            "features": model.recipe.features,
            "columns": model.recipe.columns,
            "classes": model.classes,
            "left_out": dataset.left_out,
            "channels": dataset.picked,
            "rows": len(dataset.rows),
            "held_out_rows": held_out.rows if held_out else 0,
            "accuracy": held_out and held_out.accuracy,
            "confusion": held_out and held_out.confusion,
            "caveat": held_out and held_out.caveat,
        }
    )


def _print_text(training: "Training", kind: str, dataset: "Dataset", output: Path) -> None:

    model, held_out = training.model, training.held_out
    name = "Boltzmann machine" if kind == "boltzmann" else f"{kind} network"
    shape, recipe = "-".join(map(str, model.sizes)), model.recipe
    inputs = {"bands": "band", "spectrum": "spectral magnitude", "none": "value"}
    described = counted(model.sizes[0], inputs[recipe.features]).replace("bands", "band energies")
    if recipe.window:
        described += f" of a window of {recipe.window} samples"
    elif recipe.columns:
        described = listing(recipe.columns)
    if dataset.picked:
        described += f", from the channel {listing(dataset.picked, 3)}"
    rows = counted(len(dataset.rows), "row")
    stdout.print(f"Saved {output}: the {shape} {name}, fitted to {rows}.", soft_wrap=True)
    stdout.print(f"Inputs: {described}.", soft_wrap=True)
    if held_out and model.classes:
        stdout.print(
            f"Held-out accuracy: {held_out.accuracy:.1%} of {counted(held_out.rows, 'row')}."
        )
        print_scores(held_out.to_dict(), model.classes)
        stdout.print(held_out.caveat or "Whole recordings were held out.", soft_wrap=True)
