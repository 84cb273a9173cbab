"""Mean absolute error of a layer's outputs on the noisy virtual machine, by mitigation.

    python -m benchmarks.mitigation

Every column spends the same shots in all: what the twins take, the data gives up. The floor is the
noiseless simulator's error.
"""

import numpy as np

import qrbm_compile as qrbm
from qrbm_compile.runtime import plan

LAYERS = 16
ROWS = 32
COLUMNS = [("qvm", "none"), ("qvm", "readout"), ("qvm", "twins"), ("simulator", "none")]


def rotation(n, m, rng):
    return qrbm.RotationLayer(rng.normal(0, 0.7, (n, m)), rng.normal(0, 1, m))


def product(n, m, rng):
    """Units that are bumps around random inputs, as training starts them."""
    scale = 1.2 / np.sqrt(n)
    return qrbm.ProductLayer(np.pi / 2 - scale * rng.uniform(0, np.pi / 2, (n, m)), scale)


def error(program, X, backend, mitigation, shots, seed):
    budget = plan(program, len(X), shots, mitigation="none").shots
    shots = shots * budget // plan(program, len(X), shots, mitigation=mitigation).shots
    result = qrbm.run(program, X, backend, shots, seed, mitigation=mitigation)
    return abs(result.probabilities - program.network.probabilities(X)).mean()


def main():
    print("| Layer | Target | Shots per row | none | readout | twins | floor | none ÷ twins |")
    print("|---|---|--:|--:|--:|--:|--:|--:|")
    for draw, n, m, target, budgets in [
        (rotation, 8, 4, "willow_pink", (1000, 10_000, 100_000)),
        (rotation, 16, 4, "willow_pink", (10_000,)),
        (rotation, 8, 4, "weber", (1000, 10_000)),
        (product, 8, 4, "willow_pink", (1000, 10_000)),
    ]:
        rng = np.random.default_rng(2024)
        cases = [
            (qrbm.compile(draw(n, m, rng), target), rng.beta(0.3, 0.3, (ROWS, n)))
            for _ in range(LAYERS)
        ]
        for shots in budgets:
            errors = [
                np.mean([error(*case, *column, shots, seed) for seed, case in enumerate(cases)])
                for column in COLUMNS
            ]
            cells = [f"{draw.__name__} {n}×{m}", target, f"{shots:,}"]
            cells += [f"{value:.4f}" for value in errors] + [f"{errors[0] / errors[2]:.1f}×"]
            print(f"| {' | '.join(cells)} |", flush=True)


if __name__ == "__main__":
    main()
