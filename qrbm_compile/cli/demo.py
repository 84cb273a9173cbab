"""`qrbm demo`: the whole pipeline on simulated data, up to the paper's network on a noisy chip."""

import warnings
from typing import TYPE_CHECKING, Annotated, Any

from typer import Option

import qrbm_compile as qrbm
from qrbm_compile.cli.console import progress_bar, stdout
from qrbm_compile.cli.options import DEFAULT_SHOTS, DEFAULT_TARGET, SeedOption

if TYPE_CHECKING:
    from qrbm_compile.data.dataset import Dataset

TRAINING_WINDOWS = 200
TEST_WINDOWS = 120


def demo(
    rows: Annotated[
        int, Option(min=1, max=TEST_WINDOWS, help="Test windows to run on the noisy machine.")
    ] = TEST_WINDOWS,
    seed: SeedOption = 0,
) -> None:
    """Train, compile and run on a simulated gearbox. It needs no files."""
    from qrbm_compile.data import gearbox
    from qrbm_compile.data.dataset import Dataset

    stdout.print(
        f"The data is simulated: a gearbox in four conditions ({', '.join(gearbox.CONDITIONS)}), "
        f"in windows of {gearbox.WINDOW} samples. {TRAINING_WINDOWS} windows train each network, "
        f"and {rows} others test it on the noisy virtual machine of {DEFAULT_TARGET}, at "
        f"{DEFAULT_SHOTS:,} shots a circuit."
    )
    per_condition = (TRAINING_WINDOWS + TEST_WINDOWS) // len(gearbox.CONDITIONS)
    signals, labels = gearbox.simulate_gearbox(per_condition, seed=seed)
    training, test = (
        Dataset(signals[part], labels[part], signals=True)
        for part in (slice(TRAINING_WINDOWS), slice(TRAINING_WINDOWS, TRAINING_WINDOWS + rows))
    )

    stdout.print("\nOne layer on 64 band energies (--bands 64)", style="bold")
    model = _train(training, test, bands=64, seed=seed)
    _run("Fewest gates (--joint)", model, test, seed, joint=True)
    _run("Least error (default)", model, test, seed)

    stdout.print(
        "\nThe paper's network (--features spectrum --hidden 1800 --fan-in 16 --neuron product)",
        style="bold",
    )
    paper = {"hidden_layer_sizes": 1800, "fan_in": 16, "neuron": "product"}
    model = _train(training, test, features="spectrum", seed=seed, **paper)
    _run("Least error (default)", model, test, seed)
    stdout.print(
        "\nBoth networks have closed forms, so this shows compilation, not a quantum speed-up.\n"
        "Next: `qrbm inspect 16-4 --no-joint` for a full report, or `qrbm train DATA -o model.npz`."
    )


def _train(training: "Dataset", test: "Dataset", **options: Any) -> "qrbm.Model":
    with progress_bar("Training") as progress:
        model = qrbm.train(training, holdout=0, progress=progress, **options).model
    right = (model.predict(test.rows) == test.labels).mean()
    stdout.out(f"  {'-'.join(map(str, model.sizes)) + ', exactly':<24}{right:6.1%} right")
    return model


def _run(
    title: str, model: "qrbm.Model", test: "Dataset", seed: int, joint: bool | None = None
) -> None:
    from qrbm_compile.runtime import RunWarning

    program = qrbm.compile(model.network, DEFAULT_TARGET, joint=joint)
    with (
        warnings.catch_warnings(action="ignore", category=RunWarning),  # The figures show it.
        progress_bar("Shots") as progress,
    ):
        result = qrbm.run(
            program, model.inputs(test.rows), "qvm", DEFAULT_SHOTS, seed, progress=progress
        )
    right = (model.winners(result.probabilities) == test.labels).mean()
    error = abs(result.probabilities - model.probabilities(test.rows)).mean()
    gates = program.report().two_qubit_gates
    stdout.out(
        f"  {title:<24}{right:6.1%} right, outputs off by {error:.3f}, {gates:,} two-qubit gates"
    )
