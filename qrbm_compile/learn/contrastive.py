"""Unsupervised training of a Boltzmann machine by contrastive divergence."""

from collections.abc import Callable

import numpy as np
from numpy.typing import ArrayLike

from qrbm_compile.errors import QRBMError
from qrbm_compile.ir import BoltzmannMachine, check_inputs
from qrbm_compile.ir.arrays import MAX_UNITS, Floats, check_count, check_shape, real_array
from qrbm_compile.ir.boltzmann import sigmoid

_BATCH = 128


def train_boltzmann(
    X: ArrayLike,
    hidden: int,
    *,
    seed: int | None = 0,
    updates: int = 3000,
    sweeps: int = 5,
    learning_rate: float = 0.05,
    progress: Callable[[int, int], None] | None = None,
) -> BoltzmannMachine:
    """Fit a machine with `hidden` units to rows of bits; a value between 0 and 1 is P(bit = 1)."""
    data = real_array(X, "X")
    if data.ndim != 2 or not data.size:
        raise QRBMError(f"X must have shape (rows, visible units), not {data.shape}.")
    data = check_inputs(data, data.shape[1], "X")
    shape = data.shape[1], check_count(hidden, "hidden", most=MAX_UNITS)
    check_shape(shape, "weights")
    rng = np.random.default_rng(seed)

    def draw(probabilities: Floats) -> Floats:
        return (rng.random(probabilities.shape) < probabilities).astype(np.float64)

    centre = data.mean(axis=0).clip(0.01, 0.99)
    parameters = [rng.normal(0, 0.1, shape), np.log(centre / (1 - centre)), np.zeros(hidden)]
    weights, a, b = parameters
    moments = [(np.zeros_like(p), np.zeros_like(p)) for p in parameters]
    for update in range(updates):
        v0 = v = draw(data[rng.integers(len(data), size=_BATCH)])
        h0 = h = sigmoid((v - centre) @ weights + b)
        for _ in range(sweeps):
            v = draw(sigmoid((draw(h) - 0.5) @ weights.T + a))
            h = sigmoid((v - centre) @ weights + b)
        gradients = (
            (v0 - centre).T @ (h0 - 0.5) - (v - centre).T @ (h - 0.5),
            (v0 - v).sum(0),
            (h0 - h).sum(0),
        )
        for p, g, (m, s) in zip(parameters, gradients, moments, strict=True):
            m += 0.1 * (g - m)
            s += 0.01 * (g * g - s)
            p += learning_rate * (1 - update / updates) * m / (np.sqrt(s) + 1e-12)
        if progress:
            progress(update + 1, updates)
    return BoltzmannMachine(weights, a - weights.sum(axis=1) / 2, b - centre @ weights)
