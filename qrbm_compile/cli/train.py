"""`qrbm train`: from a data file to a model file."""

import re
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, Literal

from typer import Option

import qrbm_compile as qrbm
from qrbm_compile.cli import options
from qrbm_compile.cli.console import print_json, progress_bar, stderr, warnings_as_notes
from qrbm_compile.cli.train_report import print_text, summary
from qrbm_compile.errors import QRBMError
from qrbm_compile.support.choices import Features, Mitigation, Neuron
from qrbm_compile.support.files import check_writable
from qrbm_compile.support.words import counted

if TYPE_CHECKING:
    from qrbm_compile.data.dataset import Dataset
    from qrbm_compile.learn.workflow import Training

DEFAULT_LATENT_UNITS = 8
SUSPICIOUSLY_MANY = 256  # Values of one example or class, which may well be samples.


def train(
    data: options.DataArgument,
    output: Annotated[Path, Option("--output", "-o", metavar="MODEL", help="The file to write.")],
    label: options.LabelOption = None,
    ignore: options.IgnoreOption = None,
    features: Annotated[
        Features | None,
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
        int | None, Option(min=1, help="The most epochs. Default: by the number of rows.")
    ] = None,
    training_shots: Annotated[
        int | None,
        Option(min=1, help="The shots to train for. Fewer trade accuracy for price. Default: 32."),
    ] = None,
    sharpness: Annotated[
        float | None, Option(help="The scale of the cross-entropy. Default: 30.")
    ] = None,
    balance: Annotated[bool, Option(help="Let rare classes count as much as common ones.")] = True,
    unsupervised: Annotated[
        bool,
        Option(
            "--unsupervised", help="Train a generative QRBM of --hidden units (8, or up to 12)."
        ),
    ] = False,
    boltzmann: Annotated[
        bool, Option("--boltzmann", help="Train a classical RBM of --hidden units, without labels.")
    ] = False,
    holdout: Annotated[
        float, Option(help="The share of the data to test on. 0 skips the test.")
    ] = 0.25,
    tune: Annotated[
        Literal["simulator", "qvm"] | None,
        Option(case_sensitive=False, help="Then go on training with this backend's outputs."),
    ] = None,
    target: Annotated[str | None, Option(help="The chip to tune on. Default: willow_pink.")] = None,
    shots: Annotated[
        int | None, Option(min=1, help="Shots per circuit in tuning. Default: 1000.")
    ] = None,
    steps: Annotated[int | None, Option(min=1, help="Steps of tuning. Default: 40.")] = None,
    mitigation: Annotated[
        Mitigation | None,
        Option(
            case_sensitive=False, help="For tuning, and later runs. Default: as for `qrbm run`."
        ),
    ] = None,
    window: Annotated[
        int | None, Option(min=2, help="Cut recordings into windows of this many samples.")
    ] = None,
    channel: options.ChannelOption = None,
    seed: options.SeedOption = 0,
    overwrite: options.OverwriteOption = False,
    as_json: options.JsonOption = False,
) -> None:
    """Train a model on DATA and save it.

    The saved model is fitted to all rows. The accuracy comes from a second one, which is trained
    without some rows and tested on them.
    """
    from qrbm_compile.learn import workflow

    sizes = tuple(size for text in hidden or () for size in _sizes(text))
    settings = options.given(neuron=neuron, fan_in=fan_in, max_iter=epochs, sharpness=sharpness)
    settings |= options.given(training_shots=training_shots)
    settings |= {"loss": "squared_error", "solver": "gd"} if loss == "squared" else {}
    tuning = options.given(
        backend=tune, target=target, shots=shots, steps=steps, mitigation=mitigation
    )
    if boltzmann and unsupervised:
        raise QRBMError("--unsupervised trains a QRBM and --boltzmann a classical RBM. Give one.")
    sizes = (DEFAULT_LATENT_UNITS,) if unsupervised and not hidden else sizes
    if (boltzmann or unsupervised) and (len(sizes) != 1 or settings or loss or tune):
        flag = "--boltzmann" if boltzmann else "--unsupervised"
        raise QRBMError(f"{flag} takes one size, as in --hidden 4, and no classifier options.")
    if unsupervised:
        from qrbm_compile.ir.rotation_machine import check_latent_units

        check_latent_units(sizes[0])
    if tuning and not tune:
        raise QRBMError(f"--{next(iter(tuning))} is for tuning. Add --tune qvm, or leave it out.")
    if target:
        tuning["target"] = qrbm.load_target(target)  # Refuse a bad one before training.
    _check_output(output, data, overwrite)
    with warnings_as_notes(), progress_bar("Training") as progress:
        signals = workflow.wants_signals(features, bands)
        dataset = qrbm.read_data(
            data, window=window, channel=channel, signals=signals, label=label, ignore=ignore or ()
        )
        if not (dataset.signals or features or bands) and (note := _samples_note(dataset)):
            stderr.print(note, soft_wrap=True)
        settings |= {"features": features, "bands": bands, "seed": seed, "progress": progress}
        if boltzmann or unsupervised:
            settings["kind"] = "boltzmann" if boltzmann else "qrbm"
            model = workflow.train_unsupervised(dataset, sizes[0], **settings)
            training = workflow.Training(model, None)
        else:
            settings["class_weight"] = "balanced" if balance else None
            training = workflow.train(
                dataset, hidden_layer_sizes=sizes, holdout=holdout, **settings
            )
    fields = summary(training, dataset, output)
    if tune:
        fields["tuning"] = _tune_and_save(training, dataset, output, overwrite, tuning)
    else:
        qrbm.save(training.model, output, overwrite=overwrite)
    (print_json if as_json else print_text)(fields)


def _tune_and_save(
    training: "Training", dataset: "Dataset", output: Path, overwrite: bool, tuning: dict[str, Any]
) -> dict[str, Any]:
    """Shots cost money, so the last weights are saved however tuning ends."""
    from qrbm_compile.model import class_numbers

    model, classifier, totals = training.model, training.classifier, list[int]()
    features = model.recipe.extract(dataset.rows)
    labels = class_numbers(dataset.labels, model.classes)
    target = tuning["target"].name if "target" in tuning else classifier.target

    def save_last() -> list[float]:
        tuned = replace(qrbm.Model.of(classifier), recipe=model.recipe, classes=model.classes)
        qrbm.save(tuned, output, overwrite=overwrite)
        return getattr(classifier, "tuning_curve_", [])

    try:
        with warnings_as_notes(), progress_bar("Tuning") as show:

            def progress(done: int, total: int) -> None:
                if not totals:
                    stderr.print(f"Tuning for {target} takes {total:,} shots. Ctrl-C stops it.")
                    totals.append(total)
                show(done, total)

            classifier.tune(features, labels, progress=progress, **tuning)
    except BaseException:
        stderr.print(f"Saved {output} after {counted(len(save_last()), 'step')} of tuning.")
        raise
    return {
        "backend": tuning["backend"],
        "target": target,
        "shots": totals[0],
        "mitigation": classifier.mitigation_ or "none",
        "loss_curve": save_last(),
    }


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
    if dataset.recipe.categories:
        return None
    if width >= SUSPICIOUSLY_MANY:
        return f"Taking the {width} columns as features. If they are samples, add --bands 16."
    stretches = rows if labels is None else 1 + (labels[1:] != labels[:-1]).sum()
    if rows / stretches >= SUSPICIOUSLY_MANY * width:
        return f"Taking the {rows:,} rows as examples. If they are samples, add --window 2048."
    return None
