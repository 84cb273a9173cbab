"""Repeat section 5 of the paper: four depths of QRBM against a neural network and an RBM.

    python examples/paper_experiment.py                      a simulated gearbox
    python examples/paper_experiment.py TRAIN [TEST]         your own labelled recordings

Prints tables like the paper's Table 1, for raw samples and for spectral magnitudes, and writes them
to a folder with plots like its Figures 5 and 6. With one file, each run tests on another 60% of it.
"""

import argparse
import sys
import time
from collections import defaultdict

import numpy as np
from matplotlib.figure import Figure
from sklearn.base import clone
from sklearn.linear_model import LogisticRegression
from sklearn.neural_network import BernoulliRBM, MLPClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer, MinMaxScaler, StandardScaler

import qrbm_compile as qrbm
from qrbm_compile.data.readers import read_data
from qrbm_compile.learn.workflow import hold_out
from qrbm_compile.support.files import atomic

DEPTHS = ("QRBM¹", "QRBM²", "QRBM³", "QRBM⁴")
HIDDEN = (1800, 1024, 800, 400)
PAPER = {"accuracy": (95.8, 97.1, 90.3, 85.6), "seconds": (4.28, 6.13, 8.41, 11.27)}
INPUTS = {"Raw samples": FunctionTransformer(), "Spectral magnitudes": qrbm.SpectralMagnitudes()}


def contestants(seed, shrink):
    hidden, baseline = [size // shrink for size in HIDDEN], 1024 // shrink
    models = {
        name: qrbm.QRBMClassifier(hidden[:depth], "product", random_state=seed)
        for depth, name in enumerate(DEPTHS, start=1)
    }
    rbm = BernoulliRBM(baseline, learning_rate=0.01, n_iter=20, random_state=seed)
    network = MLPClassifier((baseline,), random_state=seed)
    logistic = make_pipeline(StandardScaler(), LogisticRegression(max_iter=1000))
    return models | {
        "QRBM¹, 20 epochs": clone(models["QRBM¹"]).set_params(tol=0, max_iter=20),
        "QRBM¹, rotation": clone(models["QRBM¹"]).set_params(neuron="rotation"),
        "Neural network": make_pipeline(StandardScaler(), network),
        "RBM": make_pipeline(MinMaxScaler(clip=True), rbm, clone(logistic)),
        "Logistic regression": logistic,
    }


def splits(paths, runs):
    """For each run: training windows and labels, then test windows and labels."""
    files = [read_data(path) for path in paths]
    for data in files:
        if data.labels is None:
            raise qrbm.QRBMError(f"{data.source} has no labels.")
    if len({data.rows.shape[1] for data in files}) > 1:
        raise qrbm.QRBMError("The training and test windows differ in length.")
    for seed in range(runs):
        if not files:
            yield (
                *qrbm.simulate_gearbox(20, seed=2 * seed),
                *qrbm.simulate_gearbox(30, seed=2 * seed + 1),
            )
        elif len(files) == 2:
            yield files[0].rows, files[0].labels, files[1].rows, files[1].labels
        else:
            rows, labels = files[0].rows, files[0].labels
            codes = np.unique(labels, return_inverse=True)[1]
            test, shared = hold_out(codes, files[0].recordings, 0.6, seed)
            if not test.any():
                raise qrbm.QRBMError(f"{files[0].source} has too few windows to hold any out.")
            if shared or files[0].recordings is None:
                print("One recording may supply both training and test windows.", file=sys.stderr)
            yield rows[~test], labels[~test], rows[test], labels[test]


def warm_up():
    """Compile the kernels, or load them from disk, so that no model's time includes that."""
    start = time.perf_counter()
    for neuron in ("product", "rotation"):
        qrbm.QRBMClassifier(neuron=neuron, max_iter=1).fit(np.eye(2), [0, 1]).predict(np.eye(2))
    return time.perf_counter() - start


def measure(model, X, y, X_test, y_test):
    """Accuracy in % under each condition's name and in all, and the seconds spent training."""
    start = time.perf_counter()
    model.fit(X, y)
    seconds = time.perf_counter() - start
    right = 100 * (model.predict(X_test) == y_test)
    by_condition = {name: right[y_test == name].mean() for name in np.unique(y_test)}
    return {"conditions": by_condition, "accuracy": right.mean(), "seconds": seconds}


def table(results):
    """One Markdown row per model, with means and standard deviations over the runs."""
    names = sorted({name for run in results[DEPTHS[0]] for name in run["conditions"]})
    rows = [["Model", *(name.replace("|", "\\|") for name in names), "All (%)", "Training (s)"]]
    rows.append(["---"] * len(rows[0]))
    for model, runs in results.items():
        accuracy, seconds = ([run[key] for run in runs] for key in ("accuracy", "seconds"))
        each = [np.nanmean([run["conditions"].get(name, np.nan) for run in runs]) for name in names]
        rows.append(
            [
                model,
                *(f"{value:.1f}" for value in each),
                f"{np.mean(accuracy):.1f} ± {np.std(accuracy):.1f}",
                f"{np.mean(seconds):.2f} ± {np.std(seconds):.2f}",
            ]
        )
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    return "\n".join(f"| {' | '.join(map(str.ljust, row, widths))} |" for row in rows)


def plot_signals(windows, labels):
    names, firsts = np.unique(labels, return_index=True)
    names, firsts = names[:8], firsts[:8]
    figure = Figure(figsize=(8, 1.3 * len(names)), layout="constrained")
    panels = figure.subplots(len(names), sharex=True, sharey=True)
    for axes, name, window in zip(panels, names, windows[firsts], strict=True):
        axes.plot(window - window.mean(), linewidth=0.5)
        axes.set_title(name, loc="left", fontsize=10, parse_math=False)
        axes.margins(x=0)
    figure.supxlabel("Sample", fontsize=10)
    figure.supylabel("Acceleration", fontsize=10)
    return figure


def plot_depths(results):
    figure = Figure(figsize=(8, 3.2), layout="constrained")
    titles = {"accuracy": "Test accuracy (%)", "seconds": "Training time (s)"}
    for axes, (key, title) in zip(figure.subplots(1, 2), titles.items(), strict=True):
        for inputs, models in results.items():
            values = np.array([[run[key] for run in models[name]] for name in DEPTHS])
            axes.errorbar(DEPTHS, values.mean(axis=1), values.std(axis=1), marker="o", label=inputs)
        axes.plot(
            DEPTHS, PAPER[key], "s--", color="grey", label="The paper, on its data and computer"
        )
        axes.set(title=title, yscale="log" if key == "seconds" else "linear")
    figure.legend(*axes.get_legend_handles_labels(), loc="outside lower center", ncols=3)
    return figure


def experiment(paths, runs, shrink, folder):
    data = f"Data: {', '.join(paths) or 'simulated'}. Runs: {runs}."
    report = [f"{data} Compiling or loading the kernels took {warm_up():.1f} s."]
    results = {inputs: defaultdict(list) for inputs in INPUTS}
    for seed, (windows, y, test_windows, y_test) in enumerate(splits(paths, runs)):
        for inputs, features in INPUTS.items():
            print(f"Run {seed + 1} of {runs}: {inputs.lower()}", file=sys.stderr)
            X, X_test = features.fit_transform(windows), features.transform(test_windows)
            for name, model in contestants(seed, shrink).items():
                results[inputs][name].append(measure(model, X, y, X_test, y_test))

    report += [f"{inputs}\n\n{table(models)}" for inputs, models in results.items()]
    text = "\n\n".join(report)
    print(text)
    folder.mkdir()
    (folder / "tables.md").write_text(text + "\n", encoding="utf-8")
    plot_signals(windows, y).savefig(folder / "signals.png")
    plot_depths(results).savefig(folder / "depths.png")


def main():
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("data", nargs="*", help="anything that `qrbm train` reads")
    parser.add_argument("--runs", type=int, default=5, help="the paper has 50 (default: 5)")
    parser.add_argument("--quick", action="store_true", help="one run, with a 16th of the units")
    parser.add_argument("-o", "--output", default="paper_experiment", help="the folder to write")
    parser.add_argument("--overwrite", action="store_true", help="replace that folder")
    options = parser.parse_args()
    if len(options.data) > 2 or options.runs < 1:
        parser.error("give at most two data files, and at least one run")
    runs, shrink = (1, 16) if options.quick else (options.runs, 1)
    try:
        with atomic(options.output, overwrite=options.overwrite) as folder:
            experiment(options.data, runs, shrink, folder)
    except (qrbm.QRBMError, OSError) as error:
        sys.exit(f"Error: {error}")
    print(f"Wrote {options.output}", file=sys.stderr)


if __name__ == "__main__":
    main()
