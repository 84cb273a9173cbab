"""`qrbm demo`: the whole pipeline on simulated data, for the paper's neuron and for ours."""

from typing import TYPE_CHECKING, Annotated

from typer import Option

from qrbm_compile.cli.console import progress_bar, stdout, warnings_as_notes
from qrbm_compile.cli.options import SeedOption

if TYPE_CHECKING:
    from qrbm_compile.data.dataset import Dataset

TARGET = "willow_pink"
BANDS = 8
SHOTS = 1000
TRAINING_WINDOWS = 400
TEST_WINDOWS = 200

_NEURONS = {"product": "The paper's neuron", "rotation": "Our RBM-shaped neuron"}


def demo(
    rows: Annotated[
        int, Option(min=1, max=TEST_WINDOWS, help="Test windows to run on the noisy machine.")
    ] = 60,
    seed: SeedOption = 0,
) -> None:
    """Train, compile and run on a simulated gearbox. It needs no files."""
    from qrbm_compile.data import gearbox
    from qrbm_compile.data.dataset import Dataset

    stdout.print(
        f"The data is simulated: a gearbox at {60 * gearbox.SHAFT_SPEED} r/min in four conditions "
        f"({', '.join(gearbox.CONDITIONS)}), in windows of {gearbox.WINDOW} samples at "
        f"{gearbox.SAMPLE_RATE / 1000} kHz. A network sees {BANDS} band energies of each. "
        f"{TRAINING_WINDOWS} windows train it, and {TEST_WINDOWS} others test it."
    )
    per_condition = (TRAINING_WINDOWS + TEST_WINDOWS) // len(gearbox.CONDITIONS)
    signals, labels = gearbox.simulate_gearbox(per_condition, seed=seed)
    training, test = (
        Dataset(signals[part], labels[part], signals=True)
        for part in (slice(TRAINING_WINDOWS), slice(TRAINING_WINDOWS, None))
    )
    for neuron, title in _NEURONS.items():
        stdout.print(f"\n{title} (--neuron {neuron})", style="bold")
        _show(neuron, training, test, rows, seed)
    stdout.print(
        "\nBoth networks have closed forms, so this shows compilation, not a quantum speed-up.\n"
        "Next: `qrbm inspect 8-4` for a full report, or `qrbm train DATA -o model.npz`."
    )


def _show(neuron: str, training: "Dataset", test: "Dataset", rows: int, seed: int) -> None:
    from qrbm_compile.learn.workflow import train

    def say(step: str, text: str) -> None:
        stdout.out(f"  {step:<9} {text}")

    with progress_bar("Training") as progress:
        model = train(
            training, bands=BANDS, holdout=0, seed=seed, neuron=neuron, progress=progress
        ).model
        right = model.predict(test.rows) == test.labels
    shape = "-".join(map(str, model.sizes))
    say("Trained", f"{shape}: {right.mean():.1%} of the test windows right, evaluated exactly")

    from qrbm_compile.output.summary import microseconds
    from qrbm_compile.program import compile
    from qrbm_compile.runtime import run

    program = compile(model.network, TARGET)
    report = program.report()
    textbook = sum(
        template.circuits * template.stages["textbook"].two_qubit_cost
        for layer in report.layers
        for template in layer.templates
    )
    say("Compiled", f"for {TARGET}: {report.qubits} qubits, {microseconds(report.duration_ns)}")
    say("", f"{report.two_qubit_gates} two-qubit gates; the textbook takes {textbook}, unrouted")

    windows = test.rows[:rows]
    with warnings_as_notes(), progress_bar("Shots") as progress:
        result = run(program, model.inputs(windows), "qvm", SHOTS, seed, progress=progress)
    hits = (model.winners(result.probabilities) == test.labels[:rows]).sum()  # type: ignore[index]
    error = abs(result.probabilities - model.probabilities(windows)).mean()
    say("Ran", f"{rows} of the {TEST_WINDOWS} on the noisy virtual machine, at {SHOTS:,} shots")
    say("", f"{hits} right ({right[:rows].sum()} if exact); outputs off by {error:.3f} on average")
