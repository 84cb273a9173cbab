"""Seconds that `qrbm.run` takes for 120 rows of 1,000 shots, imports and compilation aside.

    python -m benchmarks.running

The last column is Cirq's own noisy machine on qsim, timed on two rows and scaled up.
"""

import time

import numpy as np
from qsimcirq import QSimSimulator

import qrbm_compile as qrbm
from benchmarks.mitigation import product, rotation

ROWS, STOCK_ROWS, STOCK_QUBITS = 120, 2, 12


def seconds(program, X, backend):
    start = time.perf_counter()
    qrbm.run(program, X, backend)
    return time.perf_counter() - start


def main():
    rng = np.random.default_rng(0)
    print("| Layer | simulator | qvm | stock noisy machine |")
    print("|---|--:|--:|--:|")
    for draw, n, m in [(rotation, 8, 4), (rotation, 16, 4), (rotation, 16, 8), (product, 16, 8)]:
        program, X = qrbm.compile(draw(n, m, rng)), rng.random((ROWS, n))
        stock = QSimSimulator(noise=program.target.noise_model(), seed=0)
        cells = [f"{draw.__name__} {n}×{m}"]
        cells += [f"{seconds(program, X, backend):.2f}" for backend in ("simulator", "qvm")]
        if n + m <= STOCK_QUBITS:
            cells.append(f"{seconds(program, X[:STOCK_ROWS], stock) * ROWS / STOCK_ROWS:.0f}")
        else:
            cells.append("not run")
        print(f"| {' | '.join(cells)} |", flush=True)


if __name__ == "__main__":
    main()
