"""Undoing device noise in averages.

Noise is taken to turn each measured qubit's P(1) from p into low + (high − low)·p. "readout" takes
`low` and `high` from the target's calibration. "twins" measures them, gate noise included, by
running each template at Clifford angles near the layer's own, where the right answer is certain.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import singledispatch

import numpy as np

from qrbm_compile.errors import QRBMError
from qrbm_compile.ir.arrays import Floats
from qrbm_compile.ir.layers import Layer, ProductLayer, RotationLayer
from qrbm_compile.runtime.measure import Packed, Sweep, count_ones
from qrbm_compile.runtime.plan import TWINS, Workload
from qrbm_compile.runtime.uncertainty import REPLICAS
from qrbm_compile.target import Target
from qrbm_compile.tiles import CompiledLayer, TileGroup

_LEAST_CONTRAST = 0.1  # Dividing by less would only turn noise into confident zeros and ones.
_CALIBRATION_WEIGHT = 0.01  # In twins. It decides only what they leave open.


def readout_response(target: Target, group: TileGroup) -> Floats:
    """Each output qubit's `low` and `high` by the calibration, of shape (1, qubits, 2)."""
    errors = target.calibration.readout_error[list(map(target.qubits.index, group.output_qubits))]
    return np.stack([errors[:, 0], 1 - errors[:, 1]], axis=-1)[None]


def corrected(frequencies: Floats, layer: CompiledLayer, responses: Sequence[Floats]) -> Floats:
    """Invert each group's response in an ensemble of shape (members, rows, factors, outputs)."""
    result = np.empty_like(frequencies)
    for group, response in zip(layer.groups, responses, strict=True):
        low, high = response[:, None, :, 0], response[:, None, :, 1]
        middle, contrast = (low + high) / 2, np.maximum(high - low, _LEAST_CONTRAST)
        for tile in group:
            own = np.s_[:, :, tile.factor, tile.units]
            result[own] = 0.5 + (frequencies[own] - middle) / contrast
    return result


@dataclass(frozen=True, eq=False)
class Twins:
    """A sweep of one template whose right answers, of shape (twins, qubits), are known."""

    sweep: Sweep
    answers: Floats

    def response(self, samples: Packed, readout: Floats, rng: np.random.Generator) -> Floats:
        """The ensemble of `low` and `high` by least squares; its replicas reweight the twins."""
        measured = count_ones(samples) / self.sweep.load.shots
        shares = np.stack([1 - self.answers, self.answers], axis=-1)
        weights = np.vstack([np.ones(TWINS), rng.exponential(size=(REPLICAS, TWINS))])
        normal = np.einsum("rt,tqa,tqb->rqab", weights, shares, shares)
        moments = np.einsum("rt,tqa,tq->rqa", weights, shares, measured)
        normal += _CALIBRATION_WEIGHT * np.eye(2)
        moments += _CALIBRATION_WEIGHT * readout
        return np.linalg.solve(normal, moments[..., None])[..., 0]


def draw_twins(load: Workload, layer: CompiledLayer, X: Floats, rng: np.random.Generator) -> Twins:
    """Twins for a workload, each of a random tile of its group and a random row of `X`."""
    values, answers = [], []
    for _ in range(TWINS):
        twin, x = clifford_twin(layer.source, rng.choice(X), rng)
        tiles = list(layer.rebind(twin).groups[load.group])
        tile = tiles[rng.integers(len(tiles))]
        values.append(tile.values(x[None]))
        answers.append(tile.probabilities(x[None]))
    return Twins(Sweep(load, TWINS, np.concatenate(values).__getitem__), np.concatenate(answers))


@singledispatch
def clifford_twin(layer: object, x: Floats, rng: np.random.Generator) -> tuple[Layer, Floats]:
    """A layer and an input row, rounded at random so that every output is 0 or 1.

    An angle is rounded up with the chance that it flips a qubit, so that on average an error
    spreads in the twin as it does in the layer.
    """
    raise QRBMError(f"A {type(layer).__name__} has no twins. Use mitigation='readout'.")


@clifford_twin.register
def _(layer: RotationLayer, x: Floats, rng: np.random.Generator) -> tuple[Layer, Floats]:
    weights = np.pi * (rng.random(layer.shape) < np.sin(layer.weights / 2) ** 2)
    bias = rng.choice([-np.pi / 2, np.pi / 2], len(layer.bias))
    return RotationLayer(weights, bias), (rng.random(len(x)) < x).astype(np.float64)


@clifford_twin.register
def _(layer: ProductLayer, x: Floats, rng: np.random.Generator) -> tuple[Layer, Floats]:
    angles = (layer.scale * np.arcsin(np.sqrt(x)))[:, None] + layer.angles
    ones = rng.random(layer.shape) < np.sin(angles) ** 2
    ones |= rng.random(layer.shape[1]) < 0.25  # Or a unit that is rarely on has no `high`.
    return ProductLayer(np.pi / 2 * ones), np.zeros_like(x)
