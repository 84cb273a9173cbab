"""What automatic shots cost and give, beside release 0.2.0's price for 1,000 shots.

python -m benchmarks.budgets [CHECKOUT of 0.2.0]
"""

import sys
import warnings

import numpy as np

import qrbm_compile as qrbm
from benchmarks import models
from benchmarks.tables import number, table
from qrbm_compile.runtime import RunWarning

PAPER = {"features": "spectrum", "hidden_layer_sizes": (1800,), "fan_in": 16}
# The data, the options of training, the budgets in seconds, and the number of seeds.
ON_KINGSTON = {
    "Gearbox, 64 bands, fan-in 8": ("gearbox", {"bands": 64, "fan_in": 8}, (8, 3), 10),
    "Digits, fan-in 16": ("digits", {"fan_in": 16}, (25, 10), 5),
    "2048-1800-4, fan-in 16": ("gearbox", PAPER, (60, 20), 3),
    "MNIST, 784-160-10, fan-in 16": (
        "mnist",
        {"hidden_layer_sizes": (160,), "fan_in": 16},
        (400, 120),
        1,
    ),
}
ON_WILLOW = {
    "16 bands": {"bands": 16},
    "64 bands": {"bands": 64},
    "64 bands, fan-in 8": {"bands": 64, "fan_in": 8},
}


def measure(data, options, target, seeds, budget=None):
    """Means over seeds, each of which trains a model and runs it."""
    found = []
    for seed in range(seeds):
        model = models.trained(data, seed=seed, **options)
        program = qrbm.compile(model.network, target)
        result = qrbm.run(program, model.X, "qvm", "auto", seed, budget=budget)
        agrees = result.probabilities.argmax(axis=1) == model.exact.argmax(axis=1)
        found.append(
            {
                "Exact, %": model.accuracy(model.exact),
                "Accuracy, %": model.accuracy(result.probabilities),
                "Seconds": result.cost,
                "Clear, %": 100 * result.clear.mean(),
                "Clear and exact, %": 100 * agrees[result.clear].mean(),
            }
        )
    return {name: np.mean([each[name] for each in found]) for name in found[0]}


def on_kingston(previous):
    for name, (data, options, budgets, seeds) in ON_KINGSTON.items():
        for budget in (None, *budgets) if data != "mnist" or models.DATA else ():
            row = measure(data, options, "fake_kingston", seeds, budget)
            if previous and budget is None:
                figures = models.by_previous_release(previous, data, **options)[1]
                row["0.2.0's seconds"] = figures["kingston"]
            yield f"{name}, budget {budget}", row


def on_willow(previous):
    for name, options in ON_WILLOW.items():
        row = measure("gearbox", options, "willow_pink", seeds=5)
        if previous:
            figures = models.by_previous_release(previous, "gearbox", **options)[1]
            row["0.2.0's accuracy, %"] = figures["willow accuracy"]
            row["0.2.0's seconds"] = figures["willow"]
            row["Saving"] = figures["willow"] / row["Seconds"]
        yield name, row


def main():
    warnings.simplefilter("ignore", RunWarning)
    previous = sys.argv[1] if sys.argv[1:] else None
    table("willow_pink, by Google's formula", on_willow(previous), cell=number)
    table("fake_kingston, by IBM's formula", on_kingston(previous), cell=number)


if __name__ == "__main__":
    main()
