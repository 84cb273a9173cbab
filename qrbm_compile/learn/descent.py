"""Backpropagation through a network's scaling and layers."""

from collections.abc import Callable, Sequence
from typing import Protocol

import numpy as np

from qrbm_compile.ir.kernels import Backward
from qrbm_compile.ir.wiring import Array
from qrbm_compile.learn.rows import Rows

Loss = Callable[[Array, Array], tuple[Array, Array]]
Errors = Callable[[Array], tuple[Array, Array | float]]

_READABLE = 0.002, 0.998  # A product layer's slope is infinite at inputs of 0 and 1.


class Stage(Protocol):
    """A step of a network with two trainable arrays: its `Scaling`, or a layer's `Units`."""

    def parameters(self) -> tuple[Array, Array]:
        """The two arrays, which an optimizer moves in place."""

    def step_sizes(self) -> tuple[float, float]:
        """For each array, a step in all its entries that changes the outputs by about 1."""

    def forward(self, x: Array) -> tuple[Array, Backward]:
        """The outputs, and a map from their gradient to those of `x` and the two arrays."""


def evaluate(
    stages: Sequence[Stage], batch: Rows, loss: Loss, errors: Sequence[Errors | None] = ()
) -> tuple[float, Callable[[], list[Array]]]:
    """A batch's loss, and a function for its gradient in each stage's parameters.

    `errors` has a function for each stage that a device reads. It maps the stage's exact outputs
    to the errors of that reading, and to their derivatives.
    """
    x, backwards = batch.inputs, []
    for stage, errors_of in zip(stages, errors or [None] * len(stages), strict=True):
        x, backward = stage.forward(x)
        slope: Array | float = 0
        if errors_of:
            error, slope = errors_of(x)
            x = (x + error).clip(*_READABLE)
        backwards.append((backward, 1 + slope))
    values, d_outputs = loss(x, (batch.labels[:, None] == np.arange(x.shape[1])).astype(x.dtype))
    shares = batch.weights / len(x)

    def gradients() -> list[Array]:
        d_x, found = d_outputs * shares[:, None], list[Array]()
        for backward, slope in reversed(backwards):
            d_x, *own = backward(d_x * slope)
            found[:0] = own
        return found

    return float(values @ shares), gradients
