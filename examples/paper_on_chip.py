"""The paper's four networks with 16 inputs a unit, on noisy Willow, and what fewer gates give.

    python examples/paper_on_chip.py                         a simulated gearbox
    python examples/paper_on_chip.py TRAIN TEST              your own labelled recordings

Prints accuracy and cost for each network, and plots accuracy against two-qubit gates.
"""

import argparse
from itertools import product

import numpy as np
from matplotlib.figure import Figure

import qrbm_compile as qrbm
from qrbm_compile.output.figures import check_picture_path, save_figure

NEURONS = "product", "rotation"
HIDDEN = 1800, 1024, 800, 400
COLUMNS = (
    "Network",
    "Units in use",
    "Exact (%)",
    "Noisy (%)",
    "Gates",
    "Circuits",
    "Shots",
    "Time (s)",
)


def measure(features, hidden, neuron, fan_in, data, runs):
    """Means over the seeds of training and simulation. Shots and time are for all test rows."""
    (train, y), (test, y_test) = ((features.fit_transform(rows), labels) for rows, labels in data)
    found = []
    for seed in range(runs):
        model = qrbm.QRBMClassifier(hidden, neuron, fan_in=fan_in, random_state=seed).fit(train, y)
        program, X = qrbm.compile(model.network_, "willow_pink"), model.network_inputs(test)
        noisy = qrbm.run(program, X, "qvm", shots=1000, seed=seed).probabilities
        report, plan = program.report(), qrbm.plan(program, len(X), shots=1000)
        right = 100 * np.mean(model.classes_[noisy.argmax(axis=1)] == y_test)
        units = sum(layer.units for layer in report.layers)
        costs = report.two_qubit_gates, report.circuits, plan.shots, plan.seconds
        found.append((units, 100 * model.score(test, y_test), right, *costs))
    return dict(zip(COLUMNS[1:], np.mean(found, axis=0), strict=True))


def main():
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("data", nargs="*", help="anything that `qrbm train` reads")
    parser.add_argument("--runs", type=int, default=3, help="seeds for each network (default: 3)")
    parser.add_argument("--quick", action="store_true", help="one run of a few small networks")
    parser.add_argument("-o", "--output", default="accuracy_by_gates.png", help="the plot to write")
    parser.add_argument("--overwrite", action="store_true", help="replace that plot")
    options = parser.parse_args()
    if len(options.data) not in (0, 2) or options.runs < 1:
        parser.error("give a training and a test file, or neither, and at least one run")
    check_picture_path(options.output, overwrite=options.overwrite)
    data = [(each.rows, each.labels) for each in map(qrbm.read_data, options.data)]
    data = data or [qrbm.simulate_gearbox(20, seed=0), qrbm.simulate_gearbox(30, seed=1)]
    hidden, fan_ins, runs = HIDDEN, (2, 4, 6, 8, 11, 16), options.runs
    if options.quick:
        hidden, fan_ins, runs = (8,), (4,), 1

    print(f"| {' | '.join(COLUMNS)} |\n|---{'|--:' * (len(COLUMNS) - 1)}|")
    figure = Figure(figsize=(8, 4.4), layout="constrained")
    axes = figure.subplots()
    for (colour, neuron), spectra in product(enumerate(NEURONS), (True, False)):
        if spectra:
            features, title = qrbm.SpectralMagnitudes(), "2048 magnitudes, QRBM¹ to QRBM⁴"
            cases = {f"QRBM{'¹²³⁴'[k]}": (hidden[: k + 1], 16) for k in range(len(hidden))}
        else:
            features, title = qrbm.BandEnergies(64), "64 bands, one layer, by fan-in"
            cases = {f"64 bands, fan-in {k}": ((), k) for k in fan_ins}
        rows = []
        for name, (sizes, fan_in) in cases.items():
            rows.append(row := measure(features, sizes, neuron, fan_in, data, runs))
            cells = (f"{v:.1f}" if "%" in key else f"{v:,.0f}" for key, v in row.items())
            print(f"| {name}, {neuron} | {' | '.join(cells)} |", flush=True)
        gates, accuracy = ([row[key] for row in rows] for key in ("Gates", "Noisy (%)"))
        style = "s--" if spectra else "o-"
        axes.plot(gates, accuracy, style, color=f"C{colour}", label=f"{neuron}: {title}")
    axes.axhline(95.8, color="grey", linestyle=":", label="The paper's QRBM¹, without a device")
    axes.set(xscale="log", xlabel="Two-qubit gates for one row, in all circuits")
    axes.set(ylabel="Test accuracy (%)", title="On noisy willow_pink, at 1,000 shots a circuit")
    axes.legend(loc="lower right", fontsize=9)
    save_figure(figure, options.output, overwrite=options.overwrite)


if __name__ == "__main__":
    main()
