"""Backpropagation through a stack of layers, and the loop over epochs and mini-batches."""

from collections.abc import Callable, Iterator, Sequence
from typing import Protocol

import numpy as np

from qrbm_compile.ir.kernels import Backward
from qrbm_compile.ir.wiring import Array
from qrbm_compile.learn.optimizers import Update
from qrbm_compile.learn.rows import Rows

Loss = Callable[[Array, Array], tuple[Array, Array]]

_MOST_DAMPING = 0.3
_READING_NOISE = 0.025  # 1,000 shots give up to 0.016; the rest stands for a unit's own bias.
_READABLE = 0.002, 0.998  # A product layer's slope is infinite at inputs of 0 and 1.


class Differentiable(Protocol):
    """A stage with two trainable arrays, such as `neurons.Units`."""

    def forward(self, x: Array) -> tuple[Array, Backward]: ...


def device_reading(outputs: Array, rng: np.random.Generator) -> Array:
    """Outputs roughly as a noisy chip reports them: pulled toward ½, and scattered."""
    damping = _MOST_DAMPING * rng.random((len(outputs), 1), np.float32)
    noise = _READING_NOISE * rng.standard_normal(outputs.shape, np.float32)
    return np.asarray(outputs + damping * (0.5 - outputs) + noise).clip(*_READABLE)


def evaluate(
    layers: Sequence[Differentiable],
    batch: Rows,
    loss: Loss,
    noise: np.random.Generator | None = None,
    errors: Sequence[Array] | None = None,
) -> tuple[float, Callable[[], list[Array]]]:
    """A batch's loss, and a function for its gradient in each layer's matrix and vector.

    With `noise`, each layer gets a device's reading of the one before, not its exact outputs.
    With `errors`, which a device has shown, each layer's outputs are off by those.
    """
    x, backwards = batch.inputs, []
    for depth, layer in enumerate(layers):
        x, backward = layer.forward(device_reading(x, noise) if noise and depth else x)
        backwards.append(backward)
        if errors:
            x = (x + errors[depth]).clip(*_READABLE)
    values, d_outputs = loss(x, (batch.labels[:, None] == np.arange(x.shape[1])).astype(x.dtype))
    shares = batch.weights / len(x)

    def gradients() -> list[Array]:
        d_x, found = d_outputs * shares[:, None], list[Array]()
        for backward in reversed(backwards):
            d_x, *own = backward(d_x)
            found[:0] = own
        return found

    return float(values @ shares), gradients


def descend(
    layers: Sequence[Differentiable],
    rows: Rows,
    *,
    loss: Loss,
    update: Update,
    epochs: int,
    batches: int,
    tolerated_error: float,
    device_noise: bool,
    rng: np.random.Generator,
) -> Iterator[float]:
    """Train `layers` in place, yielding each epoch's mean loss, until that is tolerated."""
    noise = rng if device_noise else None
    for _ in range(epochs):
        total, seen = 0.0, 0
        for batch in np.array_split(rng.permutation(len(rows.labels)), batches):
            value, gradients = evaluate(layers, rows.take(batch), loss, noise)
            total, seen = total + value * len(batch), seen + len(batch)
            if seen == len(rows.labels) and total <= tolerated_error * seen:
                yield total / seen
                return
            update(gradients())
        yield total / seen
