"""Standard errors, carried through mitigation, tiles and later layers by an ensemble.

An ensemble is an array whose first axis holds an estimate, followed by `REPLICAS` values that the
truth might as well have. Whatever is done to the estimate is done to all, and their spread about
it is its standard error. Unlike a derivative, that sees the error of a product of several zeros.
"""

from collections.abc import Callable

import numpy as np

from qrbm_compile.ir.arrays import Floats, Indices
from qrbm_compile.support.bits import Packed

REPLICAS = 128
_FEW_COUNTS = 10
_SCATTER_OF_A_ZERO = 2.5  # Noise about one zero factor scatters a logarithm by 2.2.
_FEWEST_SHARED = 32  # Fewer shots say too little about how units vary together.


def binomial_variance(ones: Indices, shots: Indices) -> Floats:
    """Of a share of ones, after Agresti and Coull: with two more ones and zeros, it is never 0."""
    padded = (ones + 2) / (shots + 4)
    return np.asarray(padded * (1 - padded) / (shots + 4))


def shot_noise(
    ones: Indices, shots: Indices, samples: Packed, shared: int, rng: np.random.Generator
) -> Floats:
    """An ensemble of errors in each qubit's share of ones. All have the first `shared` samples."""
    noise = rng.standard_normal((REPLICAS, ones.size), dtype=np.float32)
    if shared >= _FEWEST_SHARED:
        # Weighting a shot alike for all its qubits gives the replicas the correlations of the bits.
        bits = np.unpackbits(samples, axis=-1, count=shared).reshape(-1, shared).astype(np.float32)
        weights = rng.standard_normal((REPLICAS, shared), dtype=np.float32)
        noise += (weights - weights.mean(axis=1, keepdims=True)) @ bits.T
    ensemble = np.zeros((1 + REPLICAS, *ones.shape))
    ensemble[1:] = noise.reshape(REPLICAS, *ones.shape)
    ensemble *= np.sqrt(binomial_variance(ones, shots)) / stderr(ensemble)
    return ensemble


def for_next_layer(ensemble: Floats, raw: Floats, shots: Indices) -> Floats:
    """A layer's ensemble as the next layer takes it, corrected for units that rarely change.

    The next layer adds up the errors of hundreds of inputs, each through its angle arcsin √p. Near
    p = 0 or 1 a measured angle is biased, so there the replicas are centred on a better guess. An
    outcome that was seen k times counts as k + 1/4. For one that was never seen, the count is
    Robbins's estimate: the number of outcomes seen once, over the number never seen.
    """
    misses = np.minimum(raw, 1 - raw) * shots
    extreme, near = misses == 0, (misses > 0) & (misses < 1.5)
    of_layer = (near.sum() + 1) / max(extreme.sum(), 1)
    of_unit = near.sum(axis=0) / np.maximum(extreme.sum(axis=0), 1)
    share = np.clip(of_unit, min(of_layer, 1), 1)
    spread = np.where(extreme, share, 1) * (ensemble - ensemble[0])
    ensemble = clipped(ensemble[0] + spread)
    added = np.where(extreme, np.minimum(share, 0.5), 0.25) * (1 - 2 * raw) / shots
    angles = _angle(np.clip(ensemble[0] + spread[1:], 0, 1))
    angles += _angle(ensemble[0]) + _angle(raw + added) - _angle(raw) - angles.mean(axis=0)
    ensemble[1:] = np.where(misses < _FEW_COUNTS, np.sin(angles) ** 2, ensemble[1:])
    return ensemble


def _angle(probabilities: Floats) -> Floats:
    return np.asarray(np.arcsin(np.sqrt(probabilities)))


def inherited(layer: Callable[[Floats], Floats], inputs: Floats) -> Floats:
    """How far the errors in an ensemble of a layer's inputs may have moved its outputs.

    Noise on many inputs biases their product towards 0. Each replica has that noise twice, so the
    replicas' outputs fall below the estimate by the ratio by which the estimate fell below the
    truth. Multiplying them by the square of that ratio centres them on the truth. Under heavy noise
    the replicas understate the ratio, so the exponent grows from two to at most five.
    """
    centre = np.sin(_angle(inputs[1:]).mean(axis=0)) ** 2
    outputs = layer(np.concatenate([*inputs, centre])).reshape(len(inputs) + 1, len(centre), -1)
    logs = np.log(np.maximum(outputs, 1e-300))
    loss = np.maximum(logs[-1] - np.median(logs[1:-1], axis=0), 0)
    loss = np.maximum(loss, 2 * (logs[1:-1].std(axis=0) - _SCATTER_OF_A_ZERO))
    logs[1:] += loss * np.minimum(2 + loss, 5)
    return np.asarray(np.exp(np.minimum(logs[:-1], 0)) - np.exp(logs[0]))


def clipped(ensemble: Floats) -> Floats:
    """The ensemble as probabilities, moved along with its estimate if that lay outside [0, 1].

    Replicas are mirrored at the ends. Piled up on 0, they would wipe out a later product.
    """
    moved = ensemble - ensemble[0] + np.clip(ensemble[0], 0, 1)
    return np.asarray(np.where(moved > 1, 2 - moved, abs(moved)).clip(0, 1))


def stderr(ensemble: Floats) -> Floats:
    """The standard error of the ensemble's estimate."""
    return np.asarray(np.sqrt(np.square(ensemble[1:] - ensemble[0]).mean(axis=0)))
