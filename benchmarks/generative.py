"""The unsupervised QRBM against the classical Boltzmann machine.

    python -m benchmarks.generative

Digits are scikit-learn's, in black and white, with a quarter held out. Bars and stripes are all 14
such pictures of 3×3 pixels, with none held out. Covariance errors are against the training rows.
"""

import time
import warnings
from itertools import product

import numpy as np
from sklearn.datasets import load_digits
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import r2_score
from sklearn.model_selection import train_test_split

import qrbm_compile as qrbm
from benchmarks.tables import table
from qrbm_compile.ir.boltzmann import sigmoid
from qrbm_compile.runtime import RunWarning

SHOTS = 10_000
DIGITS = load_digits()
PIXELS = DIGITS.data > 7
POOLED = DIGITS.images.reshape(-1, 4, 2, 4, 2).mean(axis=(2, 4)).reshape(-1, 16) > 7
LINES = list(product((0, 1), repeat=3))
BARS = np.unique([*np.repeat(LINES, 3, axis=1), *np.tile(LINES, 3)], axis=0)


def covariance_error(samples, data):
    found, wanted = (np.triu(np.cov(1.0 * rows.T, ddof=0), 1) for rows in (samples, data))
    return np.linalg.norm(found - wanted) / np.linalg.norm(wanted)


def generators():
    for name, X, units in (
        ("Digits 4×4", POOLED, 4),
        ("Digits 8×8", PIXELS, 4),
        ("Digits 8×8", PIXELS, 8),
        ("Bars and stripes", BARS, 6),
    ):
        train, test = (X, X) if X is BARS else train_test_split(X, random_state=0)
        model, machine = qrbm.QRBM(units).fit(train), qrbm.train_boltzmann(train, units)
        yield (
            f"{name}, {units} units: QRBM",
            {
                "Log-likelihood": model.score(test),
                "Gates": qrbm.compile(model.decoder_).report().two_qubit_gates,
                "Covariance error": covariance_error(model.sample(SHOTS), train),
                "On noisy Willow": covariance_error(model.sample(SHOTS, backend="qvm"), train),
            },
        )
        shortened = qrbm.compile(machine, tolerance="auto")
        exact, noisy = (qrbm.sample(shortened, on, SHOTS).visible for on in ("exact", "qvm"))
        yield (
            f"{name}, {units} units: Boltzmann",
            {
                "Log-likelihood": machine.log_likelihood(test).mean(),
                "Gates": qrbm.compile(machine).report().two_qubit_gates,
                "Covariance error": covariance_error(exact, train),
                "On noisy Willow": covariance_error(noisy, train),
                "Gates with auto": shortened.report().two_qubit_gates,
            },
        )


def encoders():
    """Held-out accuracy of logistic regression, in %. With 50 labels, it is a mean of 10 draws."""
    train, test, labels, truth = train_test_split(1.0 * PIXELS, DIGITS.target, random_state=0)
    start = time.process_time()
    model = qrbm.QRBM(8).fit(train)
    seconds, rebuilt = time.process_time() - start, model.inverse_transform(model.transform(test))
    explained = r2_score(test, rebuilt, multioutput="variance_weighted")
    print(f"\nA 64-8 QRBM trains in {seconds:.0f} s, and explains {explained:.0%} of the variance.")
    machine = qrbm.train_boltzmann(train, 8)
    draws = [
        train_test_split(range(len(train)), train_size=50, stratify=labels, random_state=seed)[0]
        for seed in range(10)
    ]
    for name, encode in {
        "64 pixels": lambda X: X,
        "8 QRBM units": model.transform,
        "8 Boltzmann units": lambda X: sigmoid(machine.hidden_bias + X @ machine.weights),
    }.items():
        seen, unseen = encode(train), encode(test)
        scores = [
            LogisticRegression(C=10, max_iter=2000)
            .fit(seen[rows], labels[rows])
            .score(unseen, truth)
            for rows in (slice(None), *draws)
        ]
        yield name, {"All labels": 100 * scores[0], "50 labels": 100 * np.mean(scores[1:])}


if __name__ == "__main__":
    warnings.simplefilter("ignore", RunWarning)
    rows = list(generators())
    table("Generative models", rows, list(rows[-1][1]))
    table("Encoding before a classifier", encoders())
