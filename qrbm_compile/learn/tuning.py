"""Going on with training on a device, so that the network makes up for its errors.

Each step measures the outputs on the backend, and takes their derivatives from the closed form. A
step therefore costs one run, where parameter shift costs two for every weight. Shots cost far more
than updates, so a run serves several updates, through which the errors that it showed are kept.
"""

from __future__ import annotations

import warnings
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from qrbm_compile.errors import QRBMError
from qrbm_compile.ir import Network, scale_inputs
from qrbm_compile.ir.arrays import Floats, check_count, check_number, check_rows, generator, vector
from qrbm_compile.learn.descent import Errors, Loss, Stage, evaluate
from qrbm_compile.learn.losses import DEFAULT_SHARPNESS, cross_entropy
from qrbm_compile.learn.neurons import NEURONS, Units
from qrbm_compile.learn.noise import row_noise
from qrbm_compile.learn.optimizers import adam
from qrbm_compile.learn.rows import Rows
from qrbm_compile.learn.scaling import Scaling
from qrbm_compile.model.ranges import training_range
from qrbm_compile.program import Program
from qrbm_compile.runtime.mitigation import NoContrastError
from qrbm_compile.runtime.providers.base import RunWarning
from qrbm_compile.runtime.running import checked_inputs, run

MAX_STEPS = 10**6

_UPDATES_PER_STEP = 60
_ROW_NOISE = 0.5  # Of that in `fit`, since a device's errors hold only near the rows that it ran.
_MOST_FAILURES = 3  # Runs in a row without contrast. A faint one can be missed now and then.


@dataclass(frozen=True, eq=False)
class TuningStep:
    """The network and its input range after a step, and the loss and mitigation of its run."""

    network: Network
    input_low: Floats
    input_high: Floats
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
    input_range: tuple[Floats, Floats] | None = None,
    steps: int = 40,
    batch_size: int = 128,
    learning_rate: float = 0.05,
    mitigation: Any = None,
    loss: Loss | None = None,
    weights: ArrayLike | None = None,
    progress: Callable[[int, int], None] | None = None,
) -> Iterator[TuningStep]:
    """Tune a compiled classifier with Adam, yielding each step. Nothing is routed again.

    Args:
        X: The network's inputs, in [0, 1], or features if `input_range` is given.
        labels: The number of each row's output unit.
        backend, shots, mitigation: As for `run`. Every step has the mitigation of the first.
        input_range: The feature values that become inputs of 0 and of 1. They are tuned too.
        batch_size: The most rows that one step runs.
        loss: From `learn.losses`. The default is the cross-entropy.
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
    unclipped = (check_rows(X, width) - low) / (high - low)
    rows = Rows(unclipped.clip(*training_range(unclipped)), labels.astype(np.intp), weights)
    steps = check_count(steps, "steps", most=MAX_STEPS)
    batch_size = check_count(batch_size, "batch_size", most=2**31)
    rate = check_number(learning_rate, "learning_rate", least=1e-12, most=1)
    loss, rng = loss or partial(cross_entropy, sharpness=DEFAULT_SHARPNESS), generator(seed)

    scaling, layers, move = (
        Scaling.identity(inputs),
        list[Units](),
        row_noise(rows, rng, _ROW_NOISE),
    )
    for layer in network.layers:
        layers.append(NEURONS[layer.kind].of(layer, inputs))
        inputs = layer.probabilities(inputs)
    stages: list[Stage] = [scaling, *layers]
    rates = [rate * size for stage in stages for size in stage.step_sizes()]
    if input_range is None:
        rates[:2] = 0, 0
    arrays = [array for stage in stages for array in stage.parameters()]
    update = adam(arrays, rates, updates=steps * _UPDATES_PER_STEP)

    def report(step: int, done: int, each: int) -> None:
        if progress:
            progress(step * each + done, steps * each)

    failures = 0
    for step in range(steps):
        batch = rows.take(rng.permutation(count)[:batch_size])
        x = scaling.forward(batch.inputs)[0]
        options = {"mitigation": mitigation, "progress": partial(report, step)}
        try:
            with warnings.catch_warnings():
                if step > failures:  # An earlier run has already warned of this device's noise.
                    warnings.simplefilter("ignore", RunWarning)
                result = run(program, x, backend, shots, int(rng.integers(2**32)), **options)
        except NoContrastError:
            if (failures := failures + 1) == min(steps, _MOST_FAILURES):
                raise
            continue
        failures = 0
        errors: list[Errors | None] = [None]
        for layer, measured in zip(network.layers, result.layers, strict=True):
            errors.append(_constant(measured.as_inputs() - layer.probabilities(x)))
            x = measured.as_inputs()

        measured_loss, _ = evaluate(stages, batch, loss, errors)
        for _ in range(_UPDATES_PER_STEP):
            _, gradients = evaluate(stages, move(batch), loss, errors)
            update(gradients())

        network, mitigation = Network(map(Units.freeze, layers), network.joint), result.mitigation
        program = program.rebind(network)
        yield TuningStep(network, *scaling.input_range(low, high), measured_loss, mitigation)


def _constant(errors: Floats) -> Errors:
    return lambda outputs: (errors, 0)


def shot_printer() -> Callable[[int, int], None]:
    """Prints the total before the first shot, and then each tenth of the way."""
    shown = -1

    def show(done: int, total: int) -> None:
        nonlocal shown
        if shown < (shown := 10 * done // total):
            print(f"Tuning: {done:,} of {total:,} shots taken", flush=True)

    return show
