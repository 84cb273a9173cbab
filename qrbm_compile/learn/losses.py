"""Losses of a batch of outputs against one-hot targets: each row's loss, and its gradient."""

import numpy as np

from qrbm_compile.ir.wiring import Array
from qrbm_compile.learn.noise import shot_variance

DEFAULT_SHARPNESS = 30.0
DEFAULT_SHOTS = 32

_LOGISTIC_PER_SIGMA = 1.7  # The normal distribution function is close to logistic(1.7 z).
_EXACT_SHARPNESS, _EXACT_WEIGHT, _EXACT_POWER = 3.0, 0.4, 0.3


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


def few_shot_loss(
    outputs: Array,
    targets: Array,
    *,
    shots: int = DEFAULT_SHOTS,
    sharpness: float = DEFAULT_SHARPNESS,
) -> tuple[Array, Array]:
    """The chance that a wrong class wins at this many shots, plus a sharp cross-entropy.

    The first term widens the gaps between outputs, and would give up the hardest rows to do so. The
    second keeps those rows right, for a run that spends more shots on them.
    """
    spread = (2 * shot_variance(0.5, shots)) ** 0.5  # Of the difference between two outputs.
    wrong, d_wrong = _bounded(outputs, targets, _LOGISTIC_PER_SIGMA / spread, power=1)
    exact, d_exact = _bounded(outputs, targets, _EXACT_SHARPNESS * sharpness, _EXACT_POWER)
    return wrong + _EXACT_WEIGHT * exact, d_wrong + _EXACT_WEIGHT * d_exact


def _bounded(outputs: Array, targets: Array, sharpness: float, power: float) -> tuple[Array, Array]:
    """The generalised cross-entropy (1 − p^power) / power, for the right class's softmax p.

    Under the plain cross-entropy, a few rows that stay wrong would narrow the gaps of all others.
    """
    entropy, d_entropy = cross_entropy(outputs, targets, sharpness=sharpness)
    raised = np.exp(-power * entropy)
    return (1 - raised) / power, raised[:, None] * d_entropy


def squared_error(outputs: Array, targets: Array) -> tuple[Array, Array]:
    """½ Σ_j (target_j − P_j)², the paper's loss."""
    errors = outputs - targets
    return (errors**2).sum(axis=1) / 2, errors
