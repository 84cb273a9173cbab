"""The figures of docs/training.md: python -m benchmarks.training TRAIN.npz TEST.npz [TABLE]..."""

import sys
import time
import tracemalloc
import warnings
from collections import deque

import numpy as np
from sklearn.datasets import load_digits
from sklearn.model_selection import train_test_split

import qrbm_compile as qrbm
from qrbm_compile.data.readers import read_data

SEEDS = range(3)
TUNING_SEEDS = range(20)  # Tuning gains a few test rows, which three seeds cannot resolve.
RECIPES = {
    "default": {},
    "`sharpness=300`": {"sharpness": 300},
    "the paper's loss and solver": {"loss": "squared_error", "solver": "gd", "max_iter": 1000},
    "8 hidden units": {"hidden_layer_sizes": (8,)},
    "8 hidden, `for_hardware=False`": {"hidden_layer_sizes": (8,), "for_hardware": False},
}


def on_hardware(train, test):
    """Test accuracy with 8 bands, exactly and on noisy willow_pink at 1,000 shots."""
    X, X_test, *_ = gearbox(qrbm.BandEnergies(8), train, test)
    print("| Training | rotation, exact | rotation, noisy | product, exact | product, noisy |")
    for name, options in RECIPES.items():
        cells = []
        for neuron in ("rotation", "product"):
            models = [
                qrbm.QRBMClassifier(neuron=neuron, random_state=seed, **options).fit(
                    X, train.labels
                )
                for seed in SEEDS
            ]
            for backend in ("exact", "qvm"):
                scores = [m.set_params(backend=backend).score(X_test, test.labels) for m in models]
                cells.append(f"{100 * np.mean(scores):.1f}")
        print(f"| {name} | {' | '.join(cells)} |", flush=True)


def gearbox(features, train, test):
    X, X_test = (features.fit_transform(data.rows) for data in (train, test))
    return X, X_test, train.labels, test.labels


def sparse(train, test):
    """Test accuracy with a fan-in, exactly and on noisy willow_pink at 1,000 shots."""
    digits = train_test_split(*load_digits(return_X_y=True), random_state=0)
    cases = [
        (gearbox(qrbm.BandEnergies(32), train, test), 24),
        (gearbox(qrbm.BandEnergies(64), train, test), 11),
        (digits, 16),
    ]
    print("| Network | Fan-in | Neuron | Two-qubit gates | Exact | Noisy |")
    for (X, X_test, y, y_test), fan_in in cases:
        for neuron in ("rotation", "product"):
            rows = []
            for seed in SEEDS:
                model = qrbm.QRBMClassifier(neuron=neuron, fan_in=fan_in, random_state=seed)
                network = model.fit(X, y).network_
                gates = qrbm.compile(network).report().two_qubit_gates
                scores = [
                    model.set_params(backend=b).score(X_test, y_test) for b in ("exact", "qvm")
                ]
                rows.append([gates, *np.multiply(scores, 100)])
            cells = "{:,.0f} | {:.1f} | {:.1f}".format(*np.mean(rows, axis=0))
            name = "-".join(map(str, network.sizes))
            print(f"| {name} | {fan_in} | {neuron} | {cells} |", flush=True)


def tuning(train, test):
    """Test accuracy on noisy weber at 1,000 shots, before and after tuning."""
    print("| Bands | Neuron | Exact | Noisy | Weights tuned | Scaling too | Seconds |")
    for bands in (16, 24):
        for neuron in ("rotation", "product"):
            data = gearbox(qrbm.BandEnergies(bands), train, test)
            cells = np.mean([tuned(neuron, seed, *data) for seed in TUNING_SEEDS], axis=0)
            print(f"| {bands} | {neuron} | {' | '.join(f'{c:.1f}' for c in cells)} |", flush=True)


def tuned(neuron, seed, X, X_test, y, y_test):
    model = qrbm.QRBMClassifier(neuron=neuron, random_state=seed).fit(X, y)
    program = qrbm.compile(model.network_, "weber")

    def noisy(network, mitigation):
        inputs, rebound = model.network_inputs(X_test), program.rebind(network)
        runs = [
            qrbm.run(rebound, inputs, "qvm", seed=5 * seed + k, mitigation=mitigation)
            for k in range(5)
        ]
        return np.mean([model.classes_[run.probabilities.argmax(axis=1)] == y_test for run in runs])

    scores = [model.score(X_test, y_test), noisy(model.network_, None)]
    labels = np.searchsorted(model.classes_, y)
    (last,) = deque(qrbm.tuning_steps(program, model.network_inputs(X), labels, seed=seed), 1)
    scores.append(noisy(last.network, last.mitigation))
    start = time.process_time()
    model.tune(X, y, "qvm", "weber", progress=lambda done, total: None)
    seconds = time.process_time() - start
    return [*np.multiply([*scores, noisy(model.network_, model.mitigation_)], 100), seconds]


def at_scale(*_):
    """Time per epoch and peak memory, for the paper's 2048-1800-4 network on simulated windows."""
    print("| Rows | Data (MB) | Seconds per epoch | Peak memory beside the data (MB) |")
    for rows in (80, 800, 8000):
        signals, labels = qrbm.simulate_gearbox(rows // 4)
        X, ends = qrbm.SpectralMagnitudes().fit_transform(signals), []
        model = qrbm.QRBMClassifier((1800,), "product", tol=0, max_iter=3)
        tracemalloc.start()
        model.fit(X, labels, progress=lambda *_, ends=ends: ends.append(time.process_time()))
        peak = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
        print(f"| {rows:,} | {X.nbytes / 1e6:.0f} | {min(np.diff(ends)):.2f} | {peak / 1e6:.0f} |")


if __name__ == "__main__":
    tables = {table.__name__: table for table in (on_hardware, sparse, tuning, at_scale)}
    if len(sys.argv) < 3 or not set(sys.argv[3:]) <= set(tables):
        sys.exit(f"{__doc__}\nThe tables are {', '.join(tables)}.")
    warnings.filterwarnings("ignore", "Device noise")  # That is what the tables measure.
    for name in sys.argv[3:] or tables:
        tables[name](*map(read_data, sys.argv[1:3]))
