"""Standard errors, carried through mitigation, tiles and later layers by an ensemble.

An ensemble is an array whose first axis holds an estimate, followed by `REPLICAS` values that it
might as well have had. Whatever is done to the estimate is done to all, and their spread about it
is its standard error. Unlike a derivative, that sees the error of a product of several zeros.
"""

from collections.abc import Callable

import numpy as np

from qrbm_compile.ir.arrays import Floats
from qrbm_compile.runtime.measure import Packed, count_ones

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


def inherit(outputs: Floats, layer: Callable[[Floats], Floats], inputs: Floats) -> Floats:
    """An ensemble of a layer's outputs, with the errors of the ensemble of its inputs.

    Noise on many inputs also shrinks a product of them. The replicas shrink it once more, which
    shows by how much, and that factor is undone where it stands out from their scatter.
    """
    exact = layer(inputs.reshape(-1, inputs.shape[-1])).reshape(*inputs.shape[:-1], -1)
    typical = np.maximum(exact[1:].mean(axis=0), 1e-12)
    gain = np.where(exact[0] - typical > exact[1:].std(axis=0) / 2, exact[0] / typical, 1)
    moved = gain * exact - exact[0]
    moved[0] = 0
    return np.asarray(gain * (outputs + moved))


def clipped(ensemble: Floats) -> Floats:
    """The ensemble as probabilities, moved along with its estimate if that lay outside [0, 1]."""
    return np.asarray(np.clip(ensemble - ensemble[0] + np.clip(ensemble[0], 0, 1), 0, 1))


def stderr(ensemble: Floats) -> Floats:
    """The standard error of the ensemble's estimate."""
    return np.asarray(np.sqrt(np.square(ensemble[1:] - ensemble[0]).mean(axis=0)))
