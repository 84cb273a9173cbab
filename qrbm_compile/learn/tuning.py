"""Going on with training on a device, so that the network makes up for its errors.

Each step measures the outputs on the backend, and takes their derivatives from the closed form. A
step therefore costs one run, where parameter shift costs two for every weight. Shots cost far more
than updates, so a run serves several updates, through which the errors that it showed are kept.
"""

from __future__ import annotations

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from qrbm_compile.errors import QRBMError
from qrbm_compile.ir import Network, scale_inputs
from qrbm_compile.ir.arrays import Floats, check_count, check_number, check_rows, generator, vector
from qrbm_compile.ir.kernels import Backward
from qrbm_compile.learn.descent import Loss, evaluate
from qrbm_compile.learn.losses import DEFAULT_SHARPNESS, cross_entropy
from qrbm_compile.learn.neurons import NEURONS, Units
from qrbm_compile.learn.optimizers import adam
from qrbm_compile.learn.rows import Rows
from qrbm_compile.program import Program
from qrbm_compile.runtime.mitigation import NoContrastError
from qrbm_compile.runtime.running import checked_inputs, run

MAX_STEPS = 10**6

_UPDATES_PER_STEP = 20
_INPUT_NOISE = 0.04  # Keeps so many updates from learning the rows by heart.
_MOST_FAILURES = 3  # Runs in a row without contrast. A faint one can be missed now and then.
_SCALING_STEPS = 0.6, 0.2  # For the gains and the offsets, as in `Units.step_sizes`.


@dataclass(frozen=True, eq=False)
class Step:
    """The network and its input range after a step, and the loss and mitigation of its run."""

    network: Network
    input_low: Floats
    input_high: Floats
    loss: float
    mitigation: str


@dataclass(frozen=True, eq=False)
class _Scaling:
    """A trainable gain and offset for each input.

    Where shot noise decides, a narrower range of features pays for what it clips: it spreads the
    classes further apart, and a visible that is nearly 0 or 1 blurs its unit's phase less.
    """

    log_gain: Floats
    offset: Floats
    centre: Floats

    def ends(self) -> Floats:
        """The two values that now become 0 and 1."""
        return self.centre + ([[0], [1]] - self.centre - self.offset) / np.exp(self.log_gain)

    def forward(self, x: Floats) -> tuple[Floats, Backward]:
        inputs, stretched = scale_inputs(x, *self.ends()), (x - self.centre) * np.exp(self.log_gain)

        def backward(d_inputs: Floats) -> tuple[Floats, Floats, Floats]:
            d_free = d_inputs * ((inputs > 0) & (inputs < 1))
            return d_free * np.exp(self.log_gain), (d_free * stretched).sum(0), d_free.sum(0)

        return inputs, backward


def tuning_steps(
    program: Program,
    X: ArrayLike,
    labels: ArrayLike,
    backend: Any = "qvm",
    shots: int = 1000,
    seed: int | None = 0,
    *,
    input_range: tuple[Floats, Floats] | None = None,
    steps: int = 40,
    batch_size: int = 128,
    learning_rate: float = 0.05,
    mitigation: Any = None,
    loss: Loss | None = None,
    weights: ArrayLike | None = None,
    progress: Callable[[int, int], None] | None = None,
) -> Iterator[Step]:
    """Tune a compiled classifier with Adam, yielding each `Step`. Nothing is routed again.

    Args:
        X: The network's inputs, in [0, 1], or features if `input_range` is given.
        labels: The number of each row's output unit.
        backend, shots, mitigation: As for `run`. Every step has the mitigation of the first.
        input_range: The feature values that become inputs of 0 and of 1. They are tuned too.
        batch_size: The most rows that one step runs.
        loss: From `learn.losses`. The default is that of `QRBMClassifier`.
        weights: Each row's weight in the loss.
        progress: Is called with the shots taken so far and their total, first before any shot.
    """
    network, inputs = checked_inputs(
        program, X if input_range is None else scale_inputs(X, *input_range)
    )
    count, width = inputs.shape
    low, high = (np.zeros(width), np.ones(width)) if input_range is None else input_range
    labels = vector(labels, "labels", count, "row")
    if not np.isin(labels, range(network.sizes[-1])).all():
        raise QRBMError(f"labels must be numbers of outputs, from 0 to {network.sizes[-1] - 1}.")
    weights = vector(np.ones(count) if weights is None else weights, "weights", count, "row")
    rows = Rows((check_rows(X, width) - low) / (high - low), labels.astype(np.intp), weights)
    steps = check_count(steps, "steps", most=MAX_STEPS)
    batch_size = check_count(batch_size, "batch_size", most=2**31)
    rate = check_number(learning_rate, "learning_rate", least=1e-12, most=1)
    loss, rng = loss or partial(cross_entropy, sharpness=DEFAULT_SHARPNESS), generator(seed)

    scaling, layers = _Scaling(np.zeros(width), np.zeros(width), inputs.mean(axis=0)), []
    arrays = [scaling.log_gain, scaling.offset]
    sizes = list((0, 0) if input_range is None else _SCALING_STEPS)
    for layer in network.layers:
        layers.append(units := NEURONS[layer.kind].thaw(layer, inputs))
        arrays += units.matrix, units.vector
        sizes += units.step_sizes()
        inputs = layer.probabilities(inputs)
    update = adam(arrays, [rate * size for size in sizes], updates=steps * _UPDATES_PER_STEP)

    def report(step: int, done: int, each: int) -> None:
        if progress:
            progress(step * each + done, steps * each)

    failures = 0
    for step in range(steps):
        batch = rows.take(rng.permutation(count)[:batch_size])
        x = scaling.forward(batch.inputs)[0]
        options = {"mitigation": mitigation, "progress": partial(report, step)}
        try:
            result = run(program, x, backend, shots, int(rng.integers(2**32)), **options)
        except NoContrastError:
            if (failures := failures + 1) == min(steps, _MOST_FAILURES):
                raise
            continue
        failures = 0
        errors = [np.zeros_like(x)]
        for layer, measured in zip(network.layers, result.layers, strict=True):
            errors.append(measured.as_inputs() - layer.probabilities(x))
            x = measured.as_inputs()

        measured_loss, _ = evaluate([scaling, *layers], batch, loss, errors=errors)
        for _ in range(_UPDATES_PER_STEP):
            noisy = batch._replace(inputs=rng.normal(batch.inputs, _INPUT_NOISE))
            _, gradients = evaluate([scaling, *layers], noisy, loss, errors=errors)
            update(gradients())

        network, mitigation = Network(map(Units.freeze, layers), network.joint), result.mitigation
        program = program.rebind(network)
        new_low, new_high = low + scaling.ends() * (high - low)
        yield Step(network, new_low, new_high, measured_loss, mitigation)


def shot_printer() -> Callable[[int, int], None]:
    """Prints the total before the first shot, and then each tenth of the way."""
    shown = -1

    def show(done: int, total: int) -> None:
        nonlocal shown
        if shown < (shown := 10 * done // total):
            print(f"Tuning: {done:,} of {total:,} shots taken", flush=True)

    return show
