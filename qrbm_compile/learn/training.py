"""Training a network on labelled rows: its start, any rounds of pruning, and the last descent."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from itertools import pairwise
from math import ceil

import numpy as np

from qrbm_compile.ir import Network
from qrbm_compile.learn.descent import Errors, Loss, Stage, evaluate
from qrbm_compile.learn.initialisation import initial_layers, starts_at_random
from qrbm_compile.learn.neurons import Units
from qrbm_compile.learn.noise import row_noise, shot_noise
from qrbm_compile.learn.optimizers import Update, adam, gradient_descent
from qrbm_compile.learn.pruning import pruned
from qrbm_compile.learn.rows import Rows, sample_rows
from qrbm_compile.learn.scaling import Scaling
from qrbm_compile.learn.selection import sparse_layers, useful_sizes

_STARTS, _FEW_FEATURES = 4, 4
_PRUNING_ROUNDS = 8
_PRUNING_SHARE = 0.7  # Of all epochs.
_PRUNING_ROWS = 2048
_LATER_STEPS = 2
_HIDDEN_SHOTS = 4  # Times the shots of the outputs. Fewer cost accuracy, and save few shots.


@dataclass(frozen=True)
class Settings:
    """How to train. If `shots` is None, the input scaling stays as it is and nothing is noisy."""

    loss: Loss
    solver: str
    learning_rate: float
    epochs: int
    batches: int
    tolerated_error: float
    shots: int | None


class Trainer:
    """A network of these `sizes` and its `scaling`, while they are trained.

    Few rows keep descent close to a linear model, and that model chooses each unit's inputs. With
    enough rows, descent takes longer steps, and prunes a dense network to `fan_in`.
    """

    def __init__(
        self,
        kind: type[Units],
        sizes: Sequence[int],
        fan_in: int,
        rows: Rows,
        settings: Settings,
        rng: np.random.Generator,
    ) -> None:
        self._sizes, self._fan_in = sizes, fan_in
        self._rows, self._settings, self._rng = rows, settings, rng
        sparse = fan_in < max(sizes[:-1])
        hidden = useful_sizes(sizes, fan_in) if sparse else sizes[1:-1]
        self._prunes = sparse and not rows.are_few
        self._move = row_noise(rows, rng) if settings.shots else lambda batch: batch
        self.scaling = Scaling.identity(rows.inputs)
        start = partial(initial_layers, kind, rows.inputs, rows.labels, hidden, rng)
        if sparse and rows.are_few:
            self._layers = sparse_layers(kind, rows.inputs, rows.labels, hidden, fan_in, rng)
        elif starts_at_random(kind, rows.inputs, hidden) and sizes[0] <= _FEW_FEATURES:
            self._keep_best_start(start)
        else:
            self._layers = start()

    def _keep_best_start(self, start: Callable[[], list[Units]]) -> None:
        """With few features, one random start in five stays linear. So try several briefly."""
        trials = []
        for _ in range(_STARTS):
            self.scaling, self._layers = Scaling.identity(self._rows.inputs), start()
            curve = list(self._descend(ceil(self._settings.epochs / _STARTS), -np.inf))
            trials.append((np.mean(curve[-10:]), self.scaling, self._layers))
        _, self.scaling, self._layers = min(trials, key=lambda trial: trial[0])

    def network(self) -> Network:
        """The network as it is now."""
        return Network(map(Units.freeze, self._layers, pairwise(self._sizes)), joint=False)

    def epochs(self) -> Iterator[float]:
        """Train, and yield each epoch's mean loss."""
        left = self._settings.epochs
        if self._prunes:
            each = int(left * _PRUNING_SHARE / _PRUNING_ROUNDS)
            sample = self._rows.inputs[sample_rows(self._rows.labels, _PRUNING_ROWS, self._rng)]
            widths = np.array([layer.wiring.shape[0] for layer in self._layers])
            narrowing = np.geomspace(widths, widths.clip(max=self._fan_in), _PRUNING_ROUNDS + 1)
            for fan_ins in narrowing[1:].round().astype(int):
                yield from self._descend(each, tolerated_error=-np.inf)
                self._layers = pruned(self._layers, self.scaling.forward(sample)[0], fan_ins)
                left -= each
        yield from self._descend(left, self._settings.tolerated_error)

    def _descend(self, epochs: int, tolerated_error: float) -> Iterator[float]:
        settings, count = self._settings, len(self._rows.labels)
        stages: list[Stage] = [*self._layers]
        errors: list[Errors | None] = [None] * len(stages)
        if settings.shots:
            noise = partial(shot_noise, shots=_HIDDEN_SHOTS * settings.shots, rng=self._rng)
            stages.insert(0, self.scaling)
            errors[1:] = [*[noise] * (len(self._layers) - 1), None]
        update = self._update(stages, epochs * settings.batches)
        for _ in range(epochs):
            total, seen = 0.0, 0
            for indices in np.array_split(self._rng.permutation(count), settings.batches):
                batch = self._move(self._rows.take(indices))
                value, gradients = evaluate(stages, batch, settings.loss, errors)
                total, seen = total + value * len(indices), seen + len(indices)
                if seen == count and total <= tolerated_error * count:
                    yield total / count
                    return
                update(gradients())
            yield total / count

    def _update(self, stages: Sequence[Stage], updates: int) -> Update:
        rate = self._settings.learning_rate
        parameters = [array for stage in stages for array in stage.parameters()]
        if self._settings.solver == "gd":
            # Angles all move at the one rate. Scales can be tiny, so theirs is relative.
            sizes = [size for stage in stages for size in (1, stage.step_sizes()[1] ** 2)]
            return gradient_descent(parameters, [rate * size for size in sizes])
        rates: list[float] = []
        for stage in stages:
            first, second = stage.step_sizes()
            if isinstance(stage, Units) and not self._rows.are_few:
                # Steps in a unit's weights mostly cancel, so they add up as √fan-in. Later layers
                # need large weights, since their inputs stay closer to ½.
                first *= max(1, stage.wiring.fan_in / 4) ** 0.5
                first *= 1 if stage is self._layers[0] else _LATER_STEPS
            rates += rate * first, rate * second
        return adam(parameters, rates, updates=updates)
