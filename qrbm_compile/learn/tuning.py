"""Going on with training on a device, so that the weights make up for its errors.

Each step takes the outputs from the backend, and their derivatives from the closed form. A step
therefore costs one run, where parameter shift costs two for every weight.
"""

from __future__ import annotations

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from qrbm_compile.errors import QRBMError
from qrbm_compile.ir import Network
from qrbm_compile.ir.arrays import check_count, check_number, generator, vector
from qrbm_compile.learn.descent import Loss, evaluate
from qrbm_compile.learn.losses import DEFAULT_SHARPNESS, cross_entropy
from qrbm_compile.learn.neurons import NEURONS, Units
from qrbm_compile.learn.optimizers import adam
from qrbm_compile.learn.rows import Rows
from qrbm_compile.program import Program
from qrbm_compile.runtime import run
from qrbm_compile.runtime.running import checked_inputs

MAX_STEPS = 10**6


@dataclass(frozen=True)
class Step:
    """The network after a step, the loss that was measured before it, and that run's mitigation."""

    network: Network
    loss: float
    mitigation: str


def tuning_steps(
    program: Program,
    X: ArrayLike,
    labels: ArrayLike,
    backend: Any = "qvm",
    shots: int = 1000,
    seed: int | None = 0,
    *,
    steps: int = 40,
    batch_size: int = 128,
    learning_rate: float = 0.02,
    mitigation: Any = None,
    loss: Loss | None = None,
    weights: ArrayLike | None = None,
    progress: Callable[[int, int], None] | None = None,
) -> Iterator[Step]:
    """Tune a compiled classifier's weights with Adam, yielding each `Step`. Nothing is routed.

    Args:
        X: The network's inputs, in [0, 1].
        labels: The number of each row's output unit.
        backend, shots, mitigation: As for `run`. Every step has the mitigation of the first.
        batch_size: The most rows that one step runs.
        loss: From `learn.losses`. The default is that of `QRBMClassifier`.
        weights: Each row's weight in the loss.
        progress: Is called with the shots taken so far and their total, first before any shot.
    """
    network, X = checked_inputs(program, X)
    labels = vector(labels, "labels", len(X), "row")
    if not np.isin(labels, range(network.sizes[-1])).all():
        raise QRBMError(f"labels must be numbers of outputs, from 0 to {network.sizes[-1] - 1}.")
    weights = vector(np.ones(len(X)) if weights is None else weights, "weights", len(X), "row")
    rows = Rows(X, labels.astype(np.intp), weights)
    steps = check_count(steps, "steps", most=MAX_STEPS)
    batch_size = min(len(X), check_count(batch_size, "batch_size", most=2**31))
    rate = check_number(learning_rate, "learning_rate", least=1e-12, most=1e3)
    loss, rng = loss or partial(cross_entropy, sharpness=DEFAULT_SHARPNESS), generator(seed)

    layers = []
    for layer in network.layers:
        layers.append(NEURONS[layer.kind].thaw(layer, X))
        X = layer.probabilities(X)
    update = adam(
        [array for layer in layers for array in (layer.matrix, layer.vector)],
        [rate * size for layer in layers for size in layer.step_sizes()],
        updates=steps,
        warm_up=1,
    )

    def report(step: int, done: int, each: int) -> None:
        if progress:
            progress(step * each + done, steps * each)

    for step in range(steps):
        batch = rows.take(rng.permutation(len(X))[:batch_size])
        options = {"mitigation": mitigation, "progress": partial(report, step)}
        result = run(program, batch.inputs, backend, shots, int(rng.integers(2**32)), **options)
        measured = [np.nan_to_num(layer.probabilities) for layer in result.layers]
        value, gradients = evaluate(layers, batch, loss, measured=measured)
        update(gradients())
        network, mitigation = Network(map(Units.freeze, layers), network.joint), result.mitigation
        program = program.rebind(network)
        yield Step(network, value, mitigation)
