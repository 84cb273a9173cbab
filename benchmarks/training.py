"""The figures of docs/training.md: python -m benchmarks.training FOLDER [TABLE]...

FOLDER holds phm09_spur_train.npz, phm09_spur_test.npz and mnist_10k.npz.
"""

import sys
import time
import warnings
from copy import copy
from pathlib import Path

import numpy as np
from scipy.stats import sem
from sklearn.datasets import load_digits, make_circles, make_moons
from sklearn.model_selection import train_test_split

import qrbm_compile as qrbm
from qrbm_compile.runtime import RunWarning

SEEDS = range(5)
NEURONS = "rotation", "product"
HALVES = {"test_size": 0.5, "random_state": 0}


def gearbox(folder, bands):
    train, test = (np.load(folder / f"phm09_spur_{part}.npz") for part in ("train", "test"))
    X, X_test = (qrbm.BandEnergies(bands).fit_transform(part["signals"]) for part in (train, test))
    return X, X_test, train["labels"], test["labels"]


def digits():
    return train_test_split(*load_digits(return_X_y=True), random_state=0)


def mnist(folder, side):
    """Every fifth image is for testing. Pixels are averaged down to side × side."""
    data, pool = np.load(folder / "mnist_10k.npz"), 28 // side
    X = data["features"].reshape(-1, side, pool, side, pool).mean(axis=(2, 4)).reshape(-1, side**2)
    test = np.arange(len(X)) % 5 == 0
    return X[~test], X[test], data["labels"][~test], data["labels"][test]


def fitted(data, seeds=SEEDS, **options):
    X, _, y, _ = data
    return (qrbm.QRBMClassifier(random_state=seed, **options).fit(X, y) for seed in seeds)


def print_row(*names, scores):
    cells = *map(str, names), *(f"{100 * score:.1f}" for score in scores)
    print(f"| {' | '.join(cells)} |", flush=True)


def scores_by_shots(model, data, shots):
    """The exact accuracy, then that with binomial draws at a contrast of 0.9 for each `shots`."""
    _, X_test, _, y_test = data
    rng, repeats = np.random.default_rng(0), 1 + 5000 // len(y_test)
    scores = [model.score(X_test, y_test)]
    for count in shots:
        x = np.tile(model.network_inputs(X_test), (repeats, 1))
        for layer in model.network_.layers:
            x = rng.binomial(count, 0.05 + 0.9 * layer.probabilities(x.clip(0, 1))) / count
            x = (x - 0.05) / 0.9
        winners = (x + 1e-9 * rng.random(x.shape)).argmax(axis=1)  # Chance breaks ties.
        scores.append(np.mean(model.classes_[winners] == np.tile(y_test, repeats)))
    return scores


def few_shots(folder):
    """Test accuracy by the shots that a network is trained for, and by those that it gets."""
    cases = {"Gearbox": (gearbox(folder, 64), 8), "Digits": (digits(), 16)}
    recipes = [{"training_shots": shots} for shots in (8, 32, 256)] + [{"for_hardware": False}]
    print("| Data | Training | Exact | 8 shots | 32 | 256 |")
    for name, (data, fan_in) in cases.items():
        for recipe in recipes:
            models = fitted(data, fan_in=fan_in, **recipe)
            scores = [scores_by_shots(model, data, (8, 32, 256)) for model in models]
            print_row(name, recipe, scores=np.mean(scores, axis=0))


def hidden_layers(folder):
    """Test accuracy with one hidden layer, and the seconds that one fit takes."""
    rings = train_test_split(*make_circles(1200, noise=0.1, factor=0.4, random_state=0), **HALVES)
    moons = train_test_split(*make_moons(1200, noise=0.15, random_state=0), **HALVES)
    cases = [
        (name, data, SEEDS, {"hidden_layer_sizes": 16, "neuron": neuron})
        for name, data in (("Rings", rings), ("Moons", moons))
        for neuron in NEURONS
    ]
    cases.append(("MNIST, 14×14", mnist(folder, 14), [0], {"hidden_layer_sizes": 64}))
    cases.append(("MNIST", mnist(folder, 28), [0], {"hidden_layer_sizes": 160, "fan_in": 16}))
    print("| Data | Options | Seconds | Exact | 32 shots |")
    for name, data, seeds, options in cases:
        start = time.process_time()
        models = list(fitted(data, seeds, **options))
        seconds = (time.process_time() - start) / len(models)
        scores = [scores_by_shots(model, data, [32]) for model in models]
        print_row(name, options, f"{seconds:.1f}", scores=np.mean(scores, axis=0))


def exact_and_noisy(model, data):
    _, X_test, _, y_test = data
    return [model.set_params(backend=name).score(X_test, y_test) for name in ("exact", "qvm")]


def on_willow(folder):
    """Test accuracy, exactly and on noisy willow_pink at 1,000 shots."""
    eight, paper = gearbox(folder, 8), {"loss": "squared_error", "solver": "gd", "max_iter": 1000}
    cases = [
        ("8 bands", eight, {}),
        ("8 bands", eight, paper),
        ("8 bands", eight, {"hidden_layer_sizes": 8}),
        ("32 bands", gearbox(folder, 32), {"fan_in": 24}),
        ("64 bands", gearbox(folder, 64), {"fan_in": 11}),
        ("Digits", digits(), {"fan_in": 16}),
    ]
    print("| Data | Options | rotation, exact | noisy | product, exact | noisy |")
    for name, data, options in cases:
        scores = []
        for neuron in NEURONS:
            models = fitted(data, range(3), neuron=neuron, **options)
            scores.extend(np.mean([exact_and_noisy(model, data) for model in models], axis=0))
        print_row(name, options, scores=scores)


def tuning(folder):
    """Test accuracy on noisy weber at 1,000 shots, before and after tuning."""
    print("| Bands | Neuron | Exact | Noisy | Tuned, exact | noisy | its standard error |")
    for bands in (16, 24):
        for neuron in NEURONS:
            X, _, y, _ = data = gearbox(folder, bands)
            scores = []
            for model in fitted(data, range(10), neuron=neuron, target="weber"):
                before = over_runs(model, data)
                model.tune(X, y, progress=lambda done, total: None)
                scores.append([*before, *over_runs(model, data)])
            print_row(bands, neuron, scores=[*np.mean(scores, axis=0), sem(scores)[-1]])


def over_runs(model, data, runs=5):
    """`exact_and_noisy`, as a mean over runs with shots that no other model's runs share."""
    seeds = runs * model.random_state + np.arange(runs)
    copies = (copy(model).set_params(random_state=seed) for seed in seeds)
    return np.mean([exact_and_noisy(each, data) for each in copies], axis=0)


if __name__ == "__main__":
    measures = few_shots, hidden_layers, on_willow, tuning
    tables = {table.__name__: table for table in measures}
    if len(sys.argv) < 2 or not set(sys.argv[2:]) <= set(tables):
        sys.exit(f"{__doc__}\nThe tables are {', '.join(tables)}.")
    warnings.simplefilter("ignore", RunWarning)  # Noise is what the tables measure.
    for name in sys.argv[2:] or tables:
        tables[name](Path(sys.argv[1]))
