"""Seconds of one core that `qrbm.run` takes for 120 rows of 1,000 shots, compilation aside.

    python -m benchmarks.running

Slow cases are timed on fewer rows and scaled up. The last column is Cirq's noisy machine on qsim.
"""

import time
import warnings

import numpy as np
from qsimcirq import QSimSimulator

import qrbm_compile as qrbm
from qrbm_compile.runtime import RunWarning

ROWS = 120
# Inputs, units, joint, and the rows that are timed on "qvm" and on the stock machine.
CASES = [
    (8, 4, True, ROWS, 2),
    (16, 4, True, ROWS, 0),
    (16, 8, True, 12, 0),
    (16, 10, True, 2, 0),
    (16, 8, False, ROWS, 0),
    (64, 10, False, ROWS, 0),
]


def seconds(program, X, backend):
    if not len(X):
        return "not run"
    start = time.process_time()
    qrbm.run(program, X, backend, mitigation="none", workers=1)
    return f"{(time.process_time() - start) * ROWS / len(X):.2f}"


def main():
    warnings.simplefilter("ignore", RunWarning)
    rng = np.random.default_rng(0)
    qrbm.run(qrbm.compile(qrbm.RotationLayer([[1]], [0])), [0.5], "qvm")  # Loads the libraries.
    print("| Rotation layer | joint | simulator | qvm | stock noisy machine |")
    print("|---|---|--:|--:|--:|")
    for n, m, joint, noisy_rows, stock_rows in CASES:
        layer = qrbm.RotationLayer(rng.normal(0, 0.7, (n, m)), rng.normal(0, 1, m))
        program, X = qrbm.compile(layer, joint=joint), rng.random((ROWS, n))
        stock = QSimSimulator(noise=program.target.noise_model(), seed=0)
        cells = [f"{n}×{m}", str(joint), seconds(program, X, "simulator")]
        cells += [seconds(program, X[:noisy_rows], "qvm"), seconds(program, X[:stock_rows], stock)]
        print(f"| {' | '.join(cells)} |", flush=True)


if __name__ == "__main__":
    main()
