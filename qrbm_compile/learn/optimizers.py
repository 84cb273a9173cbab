"""Update rules. Each moves a list of arrays in place, against their gradients."""

from collections.abc import Callable, Sequence
from itertools import count
from typing import Any

import numpy as np
from numpy.typing import NDArray

Arrays = Sequence[NDArray[Any]]
Update = Callable[[Arrays], None]

_MOMENTUM, _MEMORY = 0.9, 0.99
_WARM_UP = 20  # Updates.


def adam(parameters: Arrays, rates: Sequence[float], *, updates: int) -> Update:
    """Adam. Each array's rate rises briefly, and falls to zero by the last."""
    means = [np.zeros_like(array) for array in parameters]
    squares = [np.zeros_like(array) for array in parameters]
    steps = count(1)

    def update(gradients: Arrays) -> None:
        step = next(steps)
        schedule = min(step / _WARM_UP, 1) * (1 - step / (updates + 1))
        schedule *= (1 - _MEMORY**step) ** 0.5 / (1 - _MOMENTUM**step)
        for array, rate, gradient, mean, square in zip(
            parameters, rates, gradients, means, squares, strict=True
        ):
            mean += (1 - _MOMENTUM) * (gradient - mean)
            square += (1 - _MEMORY) * (gradient * gradient - square)
            array -= rate * schedule * mean / (np.sqrt(square) + 1e-10)

    return update


def gradient_descent(parameters: Arrays, rates: Sequence[float]) -> Update:
    """The paper's rule: constant rates, and no momentum."""

    def update(gradients: Arrays) -> None:
        for array, rate, gradient in zip(parameters, rates, gradients, strict=True):
            array -= rate * gradient

    return update
