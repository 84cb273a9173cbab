"""`qrbm demo`: the whole pipeline on simulated data, up to the paper's network on a noisy chip."""

import warnings
from itertools import count
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from typer import Option

import qrbm_compile as qrbm
from qrbm_compile.cli import options
from qrbm_compile.cli.console import progress_bar, stdout
from qrbm_compile.support.words import priced

if TYPE_CHECKING:
    from qrbm_compile.data.dataset import Dataset

TRAINING_WINDOWS = 200
TEST_WINDOWS = 120

_BANDS = {"bands": 64, "fan_in": 8}
_PAPER = {"features": "spectrum", "hidden_layer_sizes": 1800, "fan_in": 16}


def demo(
    rows: Annotated[
        int, Option(min=1, max=TEST_WINDOWS, help="Test windows to run on the noisy machine.")
    ] = TEST_WINDOWS,
    target: options.TargetOption = None,
    seed: options.SeedOption = 0,
    plot: options.PlotOption = None,
    overwrite: options.OverwriteOption = False,
) -> None:
    """Train, compile and run on a simulated gearbox, and save a picture. It needs no files."""
    from qrbm_compile.data import gearbox
    from qrbm_compile.data.dataset import Dataset
    from qrbm_compile.model import Scores, class_numbers
    from qrbm_compile.output import figures

    chip, plot = qrbm.load_target(target or options.DEFAULT_TARGET), plot or _unused_path()
    figures.check_picture_path(plot, overwrite=overwrite)
    stdout.print(
        f"The data is simulated: a gearbox in four conditions ({', '.join(gearbox.CONDITIONS)}), "
        f"in windows of {gearbox.WINDOW} samples. {TRAINING_WINDOWS} windows train each network, "
        f"and {rows} others test it under the noise of {chip.name}."
    )
    per_condition = (TRAINING_WINDOWS + TEST_WINDOWS) // len(gearbox.CONDITIONS)
    signals, labels = gearbox.simulate_gearbox(per_condition, seed=seed)
    training, test = (
        Dataset(signals[part], labels[part], signals=True)
        for part in (slice(TRAINING_WINDOWS), slice(TRAINING_WINDOWS, TRAINING_WINDOWS + rows))
    )

    for title, settings in (
        ("One layer on band energies (--bands 64 --fan-in 8)", _BANDS),
        ("The paper's network (--features spectrum --hidden 1800 --fan-in 16)", _PAPER),
    ):
        stdout.print(f"\n{title}", style="bold")
        model = _train(training, test, seed=seed, **settings)
        X = model.inputs(test.rows, allow_clipping=True)
        program = qrbm.compile(model.network, chip)
        result = _run(program, X, seed)
        right = (model.winners(result.probabilities) == test.labels).mean()
        gates, price = program.report().two_qubit_gates, result.provenance["cost"]
        stdout.out(
            f"  {'On the noisy chip':<22}{right:6.1%} right, with {gates:,} two-qubit gates a row\n"
            f"  {'An answer costs':<22}{price / rows:.3g} {chip.price.unit} "
            f"({priced(price, chip.price.unit)} for all, by the provider's formula)"
        )

    truth = class_numbers(test.labels, model.classes)
    assert truth is not None
    scores = Scores.of(truth, result.probabilities.argmax(axis=1), model.sizes[-1])
    figure = figures.result_figure(model, X, result, confusion=scores.confusion)
    figures.save_figure(figure, plot, overwrite=overwrite)
    stdout.print(
        f"\n{plot} shows that last run. Both networks have closed forms, so this shows "
        "compilation, and no quantum speed-up.\n"
        "Next: `qrbm demo --target fake_kingston` for IBM's far lower prices (it needs the extra "
        "`ibm`), or `qrbm train DATA -o model.npz`."
    )


def _unused_path() -> Path:
    paths = (Path(f"qrbm-demo{f'-{number}' if number > 1 else ''}.png") for number in count(1))
    return next(path for path in paths if not path.exists())


def _train(training: "Dataset", test: "Dataset", **settings: Any) -> "qrbm.Model":
    with progress_bar("Training") as progress:
        model = qrbm.train(training, holdout=0, progress=progress, **settings).model
    right = (model.predict(test.rows, allow_clipping=True) == test.labels).mean()
    stdout.out(f"  {'-'.join(map(str, model.sizes)) + ', exactly':<22}{right:6.1%} right")
    return model


def _run(program: "qrbm.Program", X: Any, seed: int) -> "qrbm.Result":
    from qrbm_compile.runtime import RunWarning

    with (
        warnings.catch_warnings(action="ignore", category=RunWarning),  # The figures show it.
        progress_bar("Shots") as progress,
    ):
        return qrbm.run(program, X, "qvm", "auto", seed, progress=progress)
