"""Standard errors, carried through mitigation, tiles and later layers by an ensemble.

An ensemble is an array whose first axis holds an estimate, followed by `REPLICAS` values that the
truth might as well have. Whatever is done to the estimate is done to all, and their spread about
it is its standard error. Unlike a derivative, that sees the error of a product of several zeros.
"""

from collections.abc import Callable

import numpy as np

from qrbm_compile.ir.arrays import Floats
from qrbm_compile.support.bits import Packed, count_ones

REPLICAS = 128
_CORRELATED_SHOTS = 256  # Enough to see how the units of a circuit vary together.


def frequencies(samples: Packed, shots: int, rng: np.random.Generator) -> Floats:
    """The ensemble of each qubit's share of ones.

    Its spread is Agresti and Coull's, which adds two ones and two zeros and so is never 0.
    """
    ones = count_ones(samples)
    padded = (ones + 2) / (shots + 4)
    spread = np.sqrt(padded * (1 - padded) / (shots + 4))

    # Weighting a shot alike for all its qubits gives the replicas the correlations of the bits.
    used = min(shots, _CORRELATED_SHOTS)
    bits = np.unpackbits(samples, axis=-1, count=used).reshape(-1, used).astype(np.float32)
    weights = rng.standard_normal((REPLICAS, used), dtype=np.float32)
    noise = (weights - weights.mean(axis=1, keepdims=True)) @ bits.T
    noise += rng.standard_normal(noise.shape, dtype=np.float32)  # For qubits that never varied.

    ensemble = np.zeros((1 + REPLICAS, *ones.shape))
    ensemble[1:] = noise.reshape(REPLICAS, *ones.shape)
    ensemble *= spread / stderr(ensemble)
    return np.asarray(ensemble + ones / shots)


def pooled(ensemble: Floats, raw: Floats, shots: int) -> Floats:
    """A layer's ensemble for the next layer, with less spread where a count was none or all.

    Alone, such a count may be a shot or two from the truth. If all of hundreds were, the next layer
    would add up errors that they cannot all have. Their mean distance from the truth is about the
    number of counts that missed by one shot, over the number that did not (Robbins's estimate).
    """
    misses = np.minimum(raw, 1 - raw) * shots
    extreme, near = misses == 0, (misses > 0) & (misses < 1.5)
    of_layer = (near.sum() + 1) / max(extreme.sum(), 1)
    of_unit = near.sum(axis=0) / np.maximum(extreme.sum(axis=0), 1)
    scale = np.where(extreme, np.clip(of_unit, min(of_layer, 1), 1), 1)
    return np.asarray(ensemble[0] + scale * (ensemble - ensemble[0]))


def inherited(layer: Callable[[Floats], Floats], inputs: Floats) -> Floats:
    """How far the errors in an ensemble of a layer's inputs may have moved its outputs.

    Noise on many inputs makes a product of them too small. The replicas are noisy copies of inputs
    that were noisy already, so their outputs fall short of the estimate's by about the factor by
    which that falls short of the truth. Scaling them up by it twice puts them around the truth.
    """
    members, rows, width = inputs.shape
    outputs = layer(inputs.reshape(members * rows, width)).reshape(members, rows, -1)
    logs = np.log(np.maximum(outputs, 1e-300))
    loss = np.maximum(logs[0] - np.log(np.maximum(outputs[1:].mean(axis=0), 1e-300)), 0)
    loss[outputs[0] - outputs[1:].mean(axis=0) < outputs[1:].std(axis=0) / 4] = 0
    logs[1:] += loss * (2 + np.minimum(loss, 1))
    return np.asarray(np.exp(np.minimum(logs, 0)) - np.exp(logs[0]))


def clipped(ensemble: Floats) -> Floats:
    """The ensemble as probabilities, moved along with its estimate if that lay outside [0, 1]."""
    return np.asarray(np.clip(ensemble - ensemble[0] + np.clip(ensemble[0], 0, 1), 0, 1))


def stderr(ensemble: Floats) -> Floats:
    """The standard error of the ensemble's estimate."""
    return np.asarray(np.sqrt(np.square(ensemble[1:] - ensemble[0]).mean(axis=0)))
