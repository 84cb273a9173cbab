"""Unsupervised training of a Boltzmann machine by contrastive divergence.

scikit-learn's BernoulliRBM takes constant steps of one Gibbs sweep, and at its defaults learns
little from small patterns. This trainer centres both sides, runs longer chains, and keeps
the weights small enough for those chains to mix.
"""

from __future__ import annotations

from collections.abc import Callable

import numpy as np
from numpy.typing import ArrayLike

from qrbm_compile.errors import QRBMError
from qrbm_compile.ir import BoltzmannMachine, check_inputs
from qrbm_compile.ir.arrays import (
    MAX_UNITS,
    check_count,
    check_number,
    check_shape,
    generator,
    real_array,
)
from qrbm_compile.ir.boltzmann import draw_bits, sigmoid
from qrbm_compile.learn.optimizers import adam

_BATCH = 128


def train_boltzmann(
    X: ArrayLike,
    hidden: int,
    *,
    seed: int | None = 0,
    updates: int = 2000,
    sweeps: int = 15,
    learning_rate: float = 0.05,
    weight_decay: float = 2e-4,
    progress: Callable[[int, int], None] | None = None,
) -> BoltzmannMachine:
    """Fit a machine with `hidden` units to rows of bits. A value between 0 and 1 is P(bit = 1).

    Each of the `updates` draws 128 rows, and contrasts them with where `sweeps` Gibbs sweeps take
    them. `progress(done, total)` is called after each.
    """
    data = real_array(X, "X")
    if data.ndim != 2 or not data.size:
        raise QRBMError(f"X must have shape (rows, visible units), not {data.shape}.")
    data = check_inputs(data, data.shape[1], "X")
    shape = data.shape[1], check_count(hidden, "hidden", most=MAX_UNITS)
    check_shape(shape, "weights")
    check_count(updates, "updates", most=10**8)
    check_count(sweeps, "sweeps", most=10**4)
    check_number(learning_rate, "learning_rate", least=1e-12, most=1e3)
    check_number(weight_decay, "weight_decay", least=0, most=1e3)
    rng = generator(seed)

    # The visibles are measured from their mean, and the hidden units from ½.
    centre = data.mean(axis=0).clip(0.01, 0.99)
    weights = rng.normal(0, 0.1, shape)
    visible_bias, hidden_bias = np.log(centre / (1 - centre)), np.zeros(hidden)
    update = adam([weights, visible_bias, hidden_bias], [learning_rate] * 3, updates=updates)
    for done in range(1, updates + 1):
        data_v = draw_bits(data[rng.integers(len(data), size=_BATCH)], rng) - centre
        data_h = h = sigmoid(data_v @ weights + hidden_bias)
        for _ in range(sweeps):
            fields = (draw_bits(h, rng) - 0.5) @ weights.T + visible_bias
            v = draw_bits(sigmoid(fields), rng) - centre
            h = sigmoid(v @ weights + hidden_bias)
        d_weights = (v.T @ (h - 0.5) - data_v.T @ (data_h - 0.5)) / _BATCH + weight_decay * weights
        update([d_weights, (v - data_v).mean(axis=0), (h - data_h).mean(axis=0)])
        if progress:
            progress(done, updates)
    return BoltzmannMachine(
        weights, visible_bias - weights.sum(axis=1) / 2, hidden_bias - centre @ weights
    )
