"""Seconds of one core that `qrbm.run` takes for 120 rows of 1,000 shots, compilation aside.

    python -m benchmarks.running

Slow cases are timed on fewer rows and scaled up. The last column is Cirq's noisy machine on qsim.
"""

import time
import warnings

import numpy as np
from qsimcirq import QSimSimulator

import qrbm_compile as qrbm
from benchmarks.tables import table
from qrbm_compile.runtime import RunWarning

ROWS = 120
# Inputs, units, joint, and the rows that are timed on "qvm" and on the stock machine.
CASES = [
    (8, 4, True, ROWS, 2),
    (16, 4, True, ROWS, 0),
    (16, 8, True, 12, 0),
    (16, 10, True, 6, 0),
    (16, 8, False, ROWS, 0),
    (64, 10, False, ROWS, 0),
]


def seconds(program, X, backend):
    start = time.process_time()
    qrbm.run(program, X, backend, mitigation="none", workers=1)
    return (time.process_time() - start) * ROWS / len(X)


def timings():
    rng = np.random.default_rng(0)
    for n, m, joint, noisy_rows, stock_rows in CASES:
        layer = qrbm.RotationLayer(rng.normal(0, 0.7, (n, m)), rng.normal(0, 1, m))
        program, X = qrbm.compile(layer, joint=joint), rng.random((ROWS, n))
        row = {"simulator": seconds(program, X, "simulator")}
        row["qvm"] = seconds(program, X[:noisy_rows], "qvm")
        if stock_rows:
            stock = QSimSimulator(noise=program.target.noise_model(), seed=0)
            row["qsim"] = seconds(program, X[:stock_rows], stock)
        yield f"{n}×{m}, joint={joint}", row


def main():
    warnings.simplefilter("ignore", RunWarning)
    for m in 1, 8, 10:  # Libraries load, and Numba compiles, in the first narrow and wide runs.
        layer = qrbm.RotationLayer(np.ones((m, m)), np.zeros(m))
        for backend in "simulator", "qvm":
            qrbm.run(qrbm.compile(layer), np.full(m, 0.5), backend, workers=1)
    table("Seconds", timings())


if __name__ == "__main__":
    main()
