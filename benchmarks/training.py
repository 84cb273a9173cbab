"""The figures of docs/training.md: python -m benchmarks.training TRAIN.npz TEST.npz"""

import sys
import time
import tracemalloc

import numpy as np

import qrbm_compile as qrbm
from qrbm_compile.data.readers import read_data

SEEDS = range(3)
RECIPES = {
    "default": {},
    "`sharpness=300`": {"sharpness": 300},
    "the paper's loss and solver": {"loss": "squared_error", "solver": "gd", "max_iter": 1000},
    "8 hidden units": {"hidden_layer_sizes": (8,)},
    "8 hidden, `for_hardware=False`": {"hidden_layer_sizes": (8,), "for_hardware": False},
}


def on_hardware(train, test):
    """Test accuracy with 8 bands, exactly and on noisy willow_pink at 1,000 shots."""
    X, X_test = (qrbm.BandEnergies(8).fit_transform(data.rows) for data in (train, test))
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


def at_scale():
    """Time per epoch and peak memory, for the paper's 2048-1800-4 network on simulated windows."""
    print("| Rows | Data (MB) | Seconds per epoch | Peak memory beside the data (MB) |")
    for rows in (80, 800, 8000):
        signals, labels = qrbm.simulate_gearbox(rows // 4)
        X, ends = qrbm.SpectralMagnitudes().fit_transform(signals), []
        model = qrbm.QRBMClassifier((1800,), "product", tol=0, max_iter=3)
        tracemalloc.start()
        model.fit(X, labels, progress=lambda *_, ends=ends: ends.append(time.perf_counter()))
        peak = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
        print(f"| {rows:,} | {X.nbytes / 1e6:.0f} | {min(np.diff(ends)):.2f} | {peak / 1e6:.0f} |")


if __name__ == "__main__":
    if len(sys.argv) != 3:
        sys.exit(__doc__)
    on_hardware(*map(read_data, sys.argv[1:]))
    at_scale()
