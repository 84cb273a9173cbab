"""Training the unsupervised QRBM: first the decoder by its exact likelihood, and then the encoder.

The likelihood alone gives up correlations for sharper single units, and a chip's noise then takes
more. So the decoder's loss adds the square of its covariance error against the data.
"""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy.special import entr, expit, softmax

from qrbm_compile.ir import RotationLayer, kernels
from qrbm_compile.ir.arrays import Floats, Mask
from qrbm_compile.ir.boltzmann import draw_bits
from qrbm_compile.ir.covariance import covariance_error, covariances
from qrbm_compile.ir.rotation_machine import RotationMachine, latent_states
from qrbm_compile.ir.wiring import Wiring
from qrbm_compile.learn.optimizers import adam

Tick = Callable[[], None]

STARTS = 4  # Random ones, of which the best is trained on. Each gets a quarter of the updates.
_BATCH, _JUDGED_ROWS = 256, 2048
_RATE, _WEIGHT_DECAY = 0.1, 0.004
_SMOOTHING = 0.001  # Bits are this unsure in training, so that no unit becomes impossible.
# Training scales the sine by a contrast below 1, so that an angle can pass the point where a
# logarithm would be infinite. The contrast starts lower by `_ANNEALING`.
_LAST_CONTRAST, _ANNEALING = 0.9999, 0.2


def total_updates(updates: int) -> int:
    """How often `train_decoder` and `train_encoder` tick together."""
    return STARTS * (updates // 4) + 2 * updates


def train_decoder(
    X: Floats,
    latent: int,
    rng: np.random.Generator,
    tick: Tick,
    *,
    updates: int,
    covariance_weight: float,
    pruning: float,
) -> RotationMachine:
    """Units that share less than `pruning` nats with the latent state lose their weights."""
    judged = X[rng.permutation(len(X))[:_JUDGED_ROWS]]
    of_data = covariances([(np.full(len(judged), 1 / len(judged)), judged)])
    squared_norm = np.square(of_data).sum() * (X.shape[1] / len(of_data)) ** 2
    training = _Training(X, rng, tick, covariance_weight / max(float(squared_norm), 1e-4))

    def loss(start: _Decoder) -> float:
        machine = start.machine()
        error = np.nan_to_num(covariance_error(machine.covariances(), of_data))
        return float(covariance_weight * error**2 - machine.log_likelihood(judged).mean())

    mean_angles = np.arcsin(2 * X.mean(axis=0).clip(0.02, 0.98) - 1)
    starts = []
    for _ in range(STARTS):
        weights, linked = rng.normal(0, 0.1, (latent, X.shape[1])), np.full(X.shape[1], True)
        starts.append(_Decoder(weights, mean_angles.copy(), np.zeros(latent), linked))
        training.descend(starts[-1], updates // 4)
    best = min(starts, key=loss)

    weights, on = best.machine().mixture()
    information = _entropy(weights @ on) - weights @ _entropy(on)
    best.linked[:] = np.maximum(information, 0) >= min(pruning, information.max())
    best.weights[:, ~best.linked], best.angles[~best.linked] = 0, mean_angles[~best.linked]
    training.descend(best, updates)
    return best.machine()


def train_encoder(
    X: Floats, machine: RotationMachine, rng: np.random.Generator, tick: Tick, *, updates: int
) -> RotationLayer:
    """The layer whose outputs the decoder turns back into X with the least squared error."""
    decoder = machine.decoder
    (latent, visible), linked = decoder.shape, decoder.fan_in > 0
    X, decoding = X[:, linked], (decoder.weights[:, linked], decoder.bias[linked])
    inward, outward = Wiring.of((X.shape[1], latent), None), Wiring.of((latent, X.shape[1]), None)
    centre, weights = X.mean(axis=0), np.zeros((X.shape[1], latent))
    angles = np.arcsin(2 * np.array(machine.prior) - 1)  # At the mean row.
    update = adam([weights, angles], [_RATE / np.sqrt(X.shape[1]), _RATE / 5], updates=updates)
    for _ in range(updates):
        x = X[rng.integers(len(X), size=_BATCH)]
        codes, to_encoder = kernels.rotation(x, weights, angles - centre @ weights, inward)
        rebuilt, to_codes = kernels.rotation(codes, *decoding, outward)
        _, d_weights, d_angles = to_encoder(to_codes((rebuilt - x) / _BATCH)[0])
        update([d_weights - np.outer(centre, d_angles), d_angles])
        tick()
    all_weights = np.zeros((visible, latent))
    all_weights[linked] = weights
    mask = None if decoder.mask is None else decoder.mask.T
    return RotationLayer(all_weights, angles - centre @ weights, mask)


@dataclass(frozen=True)
class _Decoder:
    """The arrays that descent moves."""

    weights: Floats
    angles: Floats  # Where every latent unit is ½. Unlike the biases, these hardly follow weights.
    log_odds: Floats  # Of the prior.
    linked: Mask  # The units that have weights.

    def machine(self) -> RotationMachine:
        mask = None if self.linked.all() else np.broadcast_to(self.linked, self.weights.shape)
        decoder = RotationLayer(self.weights, self.angles - self.weights.sum(axis=0) / 2, mask)
        return RotationMachine.of(decoder, expit(self.log_odds))


@dataclass(frozen=True)
class _Training:
    X: Floats
    rng: np.random.Generator
    tick: Tick
    penalty: float  # For each square of an error in a covariance.

    def descend(self, decoder: _Decoder, updates: int) -> None:
        arrays = decoder.weights, decoder.angles, decoder.log_odds
        update = adam(arrays, [_RATE] * 3, updates=updates)
        for done in range(updates):
            rows = draw_bits(self.X[self.rng.integers(len(self.X), size=_BATCH)], self.rng)
            contrast = _LAST_CONTRAST - _ANNEALING * (1 - done / updates) ** 2
            rows = (rows + _SMOOTHING * (1 - 2 * rows)).astype(np.float32)
            update(_gradients(decoder, rows, contrast, self.penalty))
            self.tick()


def _gradients(
    decoder: _Decoder, rows: NDArray[Any], contrast: float, penalty: float
) -> list[Floats]:
    """Of the rows' mean −log P(v), the penalty on covariances and the weight decay."""
    h = latent_states(len(decoder.log_odds))
    angles = (decoder.angles + (h - 0.5) @ decoder.weights).astype(rows.dtype)
    log_prior = (h @ decoder.log_odds).astype(rows.dtype)  # But for a constant.
    on, prior = (1 + contrast * np.sin(angles)) / 2, softmax(log_prior)
    log_off = np.log1p(-on)
    fields = rows @ (np.log(on) - log_off).T + log_off.sum(axis=1) + log_prior
    # Far below the peak, the exponentials would be denormal numbers, which are very slow.
    posterior = softmax(np.maximum(fields - fields.max(axis=1)[:, None], -30), axis=1) / len(rows)
    d_log_prior = -posterior.sum(axis=0)
    d_on = -(d_log_prior[:, None] * on + posterior.T @ rows) / (on * (1 - on))

    # Both covariance matrices are products of two factors, and need not be formed if they are wide.
    spread, data = on - prior @ on, (rows - rows.mean(axis=0)) / len(rows) ** 0.5
    factors = np.vstack([spread, data])
    signed = np.vstack([prior[:, None] * spread, -data])
    pull = np.linalg.multi_dot([spread, signed.T, factors]) - spread * (signed * factors).sum(0)
    d_on += 4 * penalty * prior[:, None] * pull
    d_log_prior += 2 * penalty * prior * (pull * spread).sum(axis=1)

    d_angles = d_on * contrast * np.cos(angles) / 2
    d_weights = (h - 0.5).T @ d_angles * decoder.linked + _WEIGHT_DECAY * decoder.weights
    return [d_weights, d_angles.sum(axis=0), d_log_prior @ (h - expit(decoder.log_odds))]


def _entropy(on: Floats) -> Floats:
    return np.asarray(entr(on) + entr(1 - on))
