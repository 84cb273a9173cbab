"""`qrbm train`: from a data file to a model file."""

import re
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, Literal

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
    IgnoreOption,
    JsonOption,
    LabelOption,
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

_FEATURES = {  # What one is called, and several.
    "bands": ("band", "band energies"),
    "spectrum": ("magnitude", "spectral magnitudes"),
    "none": ("value", "values"),
}


def train(
    data: DataArgument,
    output: Annotated[Path, Option("--output", "-o", metavar="MODEL", help="The file to write.")],
    label: LabelOption = None,
    ignore: IgnoreOption = None,
    features: Annotated[
        Literal["bands", "spectrum", "none"] | None,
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
        Literal["rotation", "product"] | None,
        Option(case_sensitive=False, help="The paper's neuron is product. Default: rotation."),
    ] = None,
    fan_in: Annotated[
        int | None,
        Option(min=1, help="The most inputs of a unit. Fewer err less on a chip. Default: all."),
    ] = None,
    loss: Annotated[
        Literal["cross-entropy", "squared"] | None,
        Option(
            case_sensitive=False,
            help="The paper's is squared, by plain gradient descent. Default: cross-entropy.",
        ),
    ] = None,
    epochs: Annotated[
        int | None, Option(min=1, help="The most epochs. Default: 300, and fewer for many rows.")
    ] = None,
    sharpness: Annotated[
        float | None, Option(help="Lower values ask for wider gaps between outputs. Default: 30.")
    ] = None,
    balance: Annotated[bool, Option(help="Let rare classes count as much as common ones.")] = True,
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
    from qrbm_compile.model import save

    sizes = tuple(size for text in hidden or () for size in _sizes(text))
    options: dict[str, Any] = {
        "neuron": neuron,
        "fan_in": fan_in,
        "max_iter": epochs,
        "sharpness": sharpness,
        **({"loss": "squared_error", "solver": "gd"} if loss == "squared" else {}),
    }
    options = {name: value for name, value in options.items() if value is not None}
    if boltzmann and (len(sizes) != 1 or options or loss):
        raise QRBMError(
            "--boltzmann takes one size, as in --hidden 4, and no classifier's options."
        )
    _check_output(output, data, overwrite)
    with warnings_as_notes(), progress_bar("Training") as progress:
        signals = workflow.wants_signals(features, bands)
        dataset = read_data(
            data, window=window, channel=channel, signals=signals, label=label, ignore=ignore or ()
        )
        if not (dataset.signals or features or bands) and (note := _samples_note(dataset)):
            stderr.print(note, soft_wrap=True)
        options |= {"features": features, "bands": bands, "seed": seed, "progress": progress}
        if boltzmann:
            model = workflow.train_unsupervised(dataset, sizes[0], **options)
            training = workflow.Training(model, None)
        else:
            options["class_weight"] = "balanced" if balance else None
            training = workflow.train(dataset, hidden_layer_sizes=sizes, holdout=holdout, **options)
    save(training.model, output, overwrite=overwrite)
    (print_json if as_json else _print_text)(_summary(training, dataset, output))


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


def _samples_note(dataset: "Dataset") -> str | None:
    """A hint if a table that is taken as features looks like samples."""
    (rows, width), labels = dataset.rows.shape, dataset.labels
    if width >= SUSPICIOUSLY_MANY:
        return f"Taking the {width} columns as features. If they are samples, add --bands 16."
    stretches = rows if labels is None else 1 + (labels[1:] != labels[:-1]).sum()
    if rows / stretches >= SUSPICIOUSLY_MANY * width:
        return f"Taking the {rows:,} rows as examples. If they are samples, add --window 2048."
    return None


def _summary(training: "Training", dataset: "Dataset", output: Path) -> dict[str, Any]:
    from qrbm_compile.model import Scores

    model, held_out, recipe = training.model, training.held_out, training.model.recipe
    fields: dict[str, Any] = {
        "model": str(output),
        "kind": model.network.layers[0].kind,
        "sizes": model.sizes,
        "features": recipe.features,
        "window": recipe.window,
        "rate": recipe.rate,
        "columns": recipe.columns,
        "classes": model.classes,
        "label": dataset.label,
        "left_out": [f"column {c}" if isinstance(c, int) else c for c in dataset.left_out],
        "lines_left_out": dataset.gaps,
        "channels": dataset.picked,
        "rows": len(dataset.rows),
        "held_out_rows": held_out.rows if held_out else 0,
        "caveat": held_out and held_out.caveat,
    }
    fields |= held_out.to_dict() if held_out else dict.fromkeys(Scores.FIGURES)
    if any(layer.mask is not None for layer in model.network.layers):
        fields |= _wiring(model)
    return fields


def _wiring(model: Any) -> dict[str, Any]:
    """What the units of a sparse network read. Indices count from 0, and names from 1."""
    layers, in_use = model.network.layers, model.network.units_in_use()
    recipe, noun = model.recipe, _FEATURES[model.recipe.features][0]
    names = recipe.features == "none" and recipe.columns
    names = names or [f"{noun} {number + 1}" for number in range(model.sizes[0])]
    class_features = []
    for reached in in_use[-1]:
        for layer in reversed(layers):
            reached = layer.inputs_of(reached)
        class_features.append([names[feature] for feature in reached])
    return {
        "units_in_use": [len(units) for units in in_use],
        "features_in_use": len(layers[0].inputs_of(in_use[0])),
        "unit_inputs": [
            {unit: layer.inputs_of(unit) for unit in units.tolist()}
            for layer, units in zip(layers, in_use, strict=True)
        ],
        "class_features": class_features,
    }


def _print_text(fields: dict[str, Any]) -> None:
    def say(text: str) -> None:
        stdout.print(text, soft_wrap=True)

    kind, sizes, label = fields["kind"], fields["sizes"], fields["label"]
    name = "Boltzmann machine" if kind == "boltzmann" else f"{kind} network"
    shape, rows = "-".join(map(str, sizes)), counted(fields["rows"], "row")
    say(f"Saved {fields['model']}: the {shape} {name}, fitted to {rows}.")
    inputs = f"{sizes[0]:,} {_FEATURES[fields['features']][sizes[0] > 1]}"
    if fields["window"]:
        inputs += f" of a window of {fields['window']} samples"
        inputs += f" at {fields['rate']:,} Hz" if fields["rate"] else ""
    elif fields["columns"]:
        inputs = listing(fields["columns"])
    if fields["channels"]:
        inputs += f", from the channel {listing(fields['channels'], 3)}"
    say(f"Inputs: {inputs}.")
    if label and fields["classes"]:
        say(f"Classes: {listing(fields['classes'])}, from the column {label!r}.")
    elif label:
        say(f"The column {label!r} holds classes, and is no input.")
    if "units_in_use" in fields:
        used = [fields["features_in_use"], *fields["units_in_use"]]
        say(f"Features and units in use: {'-'.join(map(str, used))} of {shape}.")
        for name, read in zip(fields["classes"], fields["class_features"], strict=True):
            say(f"  {name} reads {listing(read, 16, quote=False) or 'nothing'}.")
    if fields["held_out_rows"]:
        tested = counted(fields["held_out_rows"], "row")
        say(f"Held-out accuracy: {fields['accuracy']:.1%} of {tested}.")
        print_scores(fields, fields["classes"])
        say(fields["caveat"] or "Whole recordings were held out.")
