"""The classifiers of the benchmarks, trained as `qrbm train` would, with their test rows.

The folder in QRBM_DATA holds phm09_spur_train.npz, phm09_spur_test.npz and mnist_10k.npz. Without
it, the gearbox is simulated and MNIST is left out.
"""

import json
import os
import subprocess
import sys
from functools import cache
from pathlib import Path
from typing import NamedTuple

import joblib
import numpy as np
from sklearn.datasets import load_digits
from sklearn.model_selection import train_test_split

import qrbm_compile as qrbm
from qrbm_compile.data.dataset import Dataset

DATA = os.environ.get("QRBM_DATA")


class Trained(NamedTuple):
    network: qrbm.Network
    X: np.ndarray  # The network's inputs for the test rows.
    labels: np.ndarray  # The number of each row's class.

    @property
    def exact(self):
        return self.network.probabilities(self.X)

    def accuracy(self, outputs):
        """In percent. `outputs` may have a first axis for repeated runs."""
        return 100 * np.mean(outputs.argmax(axis=-1) == self.labels)


@cache
def split(data):
    """Training rows, test rows, training labels and test labels."""
    if data == "digits":
        return train_test_split(*load_digits(return_X_y=True), random_state=0)
    if data == "mnist":
        file = np.load(Path(DATA, "mnist_10k.npz"))
        X, y = file["features"].astype(float), file["labels"]
        test = np.arange(len(X)) % 5 == 0
        return X[~test], X[test], y[~test], y[test]
    if DATA:
        files = (np.load(Path(DATA, f"phm09_spur_{part}.npz")) for part in ("train", "test"))
        (X, y), (X_test, y_test) = ((f["signals"].astype(float), f["labels"]) for f in files)
    else:
        (X, y), (X_test, y_test) = (qrbm.simulate_gearbox(n, seed=n) for n in (20, 30))
    return X, X_test, y, y_test


@cache
def trained(data, **options):
    X, _, y, _ = split(data)
    dataset = Dataset(X, y, signals=data == "gearbox")
    return _with_test_rows(qrbm.train(dataset, holdout=0, **options).model, data)


def by_previous_release(checkout, data, **options):
    """The classifier that a checkout of 0.2.0 trains, and the figures of `previous.py` for it.

    Both are kept in that checkout, since they never change.
    """
    folder = Path(checkout, "benchmarked", joblib.hash([split(data), options])).absolute()
    if not (figures := folder / "figures.json").exists():
        folder.mkdir(parents=True, exist_ok=True)
        np.savez(folder / "data.npz", *split(data), data == "gearbox")
        script = Path(__file__).with_name("previous.py")
        environment = os.environ | {"PYTHONPATH": str(checkout)}
        command = [sys.executable, script, folder, json.dumps(options)]
        subprocess.run(command, env=environment, check=True)
    return _with_test_rows(qrbm.load(folder / "model.npz"), data), json.loads(figures.read_text())


def _with_test_rows(model, data):
    _, X_test, _, y_test = split(data)
    X = model.inputs(X_test, allow_clipping=True)
    return Trained(model.network, X, np.searchsorted(model.classes, y_test))
