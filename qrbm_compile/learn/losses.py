"""Losses of a batch of outputs against one-hot targets: each row's loss, and its gradient."""

import numpy as np

from qrbm_compile.ir.wiring import Array

DEFAULT_SHARPNESS = 30.0


def softmax(outputs: Array, sharpness: float) -> Array:
    """Class probabilities in which a gap of 1 / sharpness between outputs is odds of e to 1."""
    odds = np.exp(sharpness * (outputs - outputs.max(axis=1, keepdims=True)))
    return np.asarray(odds / odds.sum(axis=1, keepdims=True))


def cross_entropy(outputs: Array, targets: Array, *, sharpness: float) -> tuple[Array, Array]:
    """−log softmax(sharpness · P) of the right class.

    That softmax is the chance that a class wins once noise of spread about 1 / sharpness is added
    to every output. So the loss widens the gaps that a device's noise could close, and no others.
    """
    chances = softmax(outputs, sharpness)
    return -np.log((chances * targets).sum(axis=1) + 1e-30), sharpness * (chances - targets)


def squared_error(outputs: Array, targets: Array) -> tuple[Array, Array]:
    """½ Σ_j (target_j − P_j)², the paper's loss."""
    errors = outputs - targets
    return (errors**2).sum(axis=1) / 2, errors
