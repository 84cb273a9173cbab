"""What `qrbm train` says about a model: as fields for JSON, and as text."""

from itertools import islice
from pathlib import Path
from typing import TYPE_CHECKING, Any

from qrbm_compile.cli.console import interval_text, print_scores, stdout
from qrbm_compile.cli.generative import exact_figures, fit_in_words
from qrbm_compile.support.words import counted, listing

if TYPE_CHECKING:
    from qrbm_compile.data.dataset import Dataset
    from qrbm_compile.learn.workflow import Training

_FEATURES = {  # What one is called, and several.
    "bands": ("band", "band energies"),
    "spectrum": ("magnitude", "spectral magnitudes"),
    "none": ("value", "values"),
}


def summary(training: "Training", dataset: "Dataset", output: Path) -> dict[str, Any]:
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
        "label": recipe.label,
        "categories": {_title(column): values for column, values in recipe.categories.items()},
        "filled": {_title(column): gaps for column, gaps in dataset.filled.items()},
        "left_out": [_title(column) for column in recipe.ignore],
        "lines_left_out": dataset.lines_left_out,
        "channels": dataset.picked,
        "rows": len(dataset.rows),
        "held_out_rows": held_out.rows if held_out else 0,
        "caveat": held_out and held_out.caveat,
        "baseline_accuracy": held_out and held_out.baseline_accuracy,
    }
    fields |= held_out.to_dict() if held_out else dict.fromkeys(Scores.FIGURES)
    if model.prior is not None:
        X = dataset.inputs_for(model, allow_clipping=True)
        fields |= {"kind": "qrbm", **exact_figures(model, X)}
    elif any(layer.mask is not None for layer in model.network.layers):
        fields |= _wiring(model)
    return fields


def _title(column: str | int) -> str:
    return f"column {column}" if isinstance(column, int) else column


def _wiring(model: Any) -> dict[str, Any]:
    """What the units of a sparse network read. Indices count from 0, and names from 1."""
    layers, in_use = model.network.layers, model.network.units_in_use()
    recipe, noun = model.recipe, _FEATURES[model.recipe.features][0]
    names = recipe.features == "none" and recipe.columns
    names = names or [f"{noun} {number + 1}" for number in range(model.sizes[0])]
    if recipe.categories:
        names = recipe.encoding.feature_names([*map(_title, islice(recipe.titles(), model.width))])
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


def print_text(fields: dict[str, Any]) -> None:
    def say(text: str) -> None:
        stdout.print(text, soft_wrap=True)

    kind, sizes, label = fields["kind"], fields["sizes"], fields["label"]
    name = {"boltzmann": "Boltzmann machine", "qrbm": "QRBM"}.get(kind, f"{kind} network")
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
    if categories := fields["categories"]:
        say("Each value of a category is an input of 0 or 1:")
        for column, values in categories.items():
            say(f"  {column}: {listing(values, 6)}")
    if label and fields["classes"]:
        say(f"Classes: {listing(fields['classes'])}, from the column {label!r}.")
    elif label:
        say(f"The column {label!r} holds classes, and is no input.")
    if kind == "qrbm":
        say(fit_in_words(fields))
    if "units_in_use" in fields:
        used = [fields["features_in_use"], *fields["units_in_use"]]
        say(f"Features and units in use: {'-'.join(map(str, used))} of {shape}.")
        for name, read in zip(fields["classes"], fields["class_features"], strict=True):
            shown = listing(read, 16 if len(read) <= 16 else 4, quote=False)
            say(f"  {name} reads {shown or 'nothing'}.")
    if fields["held_out_rows"]:
        tested = counted(fields["held_out_rows"], "row")
        when = ", evaluated exactly and before tuning" * ("tuning" in fields)
        accuracy = f"{fields['accuracy']:.1%} of {tested} ({interval_text(fields)})"
        say(f"Held-out accuracy: {accuracy}{when}.")
        say(f"Logistic regression on the same inputs and rows: {fields['baseline_accuracy']:.1%}.")
        print_scores(fields, fields["classes"])
        say(fields["caveat"] or "Whole recordings were held out.")
    if tuning := fields.get("tuning"):
        curve = tuning["loss_curve"]
        say(
            f"Tuned on {tuning['backend']} for {tuning['target']}, with mitigation "
            f"{tuning['mitigation']}: {counted(len(curve), 'step')} took the measured loss from "
            f"{curve[0]:.3f} to {curve[-1]:.3f}. Run the model on that target."
        )
