"""Where training starts: at a linear discriminant, laid out layer by layer.

Random angles leave a wide product unit with no output and no gradient, and even well-scaled random
starts lead descent to poor minima when there are few rows. So each layer looks at a sample of its
inputs and damps the directions in which rows of one class differ from each other. What remains of
the class means is Fisher's discriminant. Output units point along it; hidden units point along it
and a random way along one row each, which makes them all different.

A network that starts there stays close to linear. So where there are rows enough to learn a curved
boundary, one with hidden layers also gets large random weights.
"""

from collections.abc import Sequence

import numpy as np

from qrbm_compile.ir.wiring import Array, Wiring
from qrbm_compile.learn.neurons import Units
from qrbm_compile.learn.rows import class_averaging, sample_rows

_SAMPLE_ROWS = 512
_ROW_SHARES = 0.25, 0.75  # The weight of a hidden unit's own row, beside its class.
# Later layers see rows that the first has already been fitted to, so they trust their scatter less.
_FIRST_SHRINKAGE, _LATER_SHRINKAGE = 0.03, 1.0


def initial_layers(
    kind: type[Units], inputs: Array, labels: Array, hidden: Sequence[int], rng: np.random.Generator
) -> list[Units]:
    """Hidden layers of the given sizes, then one output unit for each label 0, 1, …"""
    sample = sample_rows(labels, _SAMPLE_ROWS, rng)
    x, members = inputs[sample], labels[sample]
    averaging = class_averaging(members)

    curved = starts_at_random(kind, inputs, hidden)
    layers: list[Units] = []
    for size in [*hidden, None]:
        coordinates = kind.coordinates(x)
        centre = coordinates.mean(axis=0)
        offsets = coordinates - centre
        means = averaging @ offsets
        shrinkage = _LATER_SHRINKAGE if layers else _FIRST_SHRINKAGE
        rows = _damp(offsets, offsets - means[members], shrinkage)
        discriminants = averaging @ rows
        if size is None:
            thresholds = (means * discriminants).sum(axis=1) / 2
            layers.append(kind.output(centre, offsets, discriminants.T.copy(), thresholds))
        else:
            own = np.arange(size) % len(rows)
            shares = rng.uniform(*_ROW_SHARES, (size, 1)).astype(x.dtype)
            directions = shares * (rows - discriminants[members])[own]
            directions += _simplex(discriminants)[members[own]]
            layers.append(
                kind.hidden(centre, offsets, directions.T.copy(), Wiring.of(directions.T.shape))
            )
        if curved and (len(layers) == 1 or size is None):
            layers[-1].randomise(rng, output=size is None)
        x = layers[-1].forward(x)[0]
    return layers


def starts_at_random(kind: type[Units], inputs: Array, hidden: Sequence[int]) -> bool:
    """Whether there are hidden layers, and rows enough for them to learn a curved boundary."""
    return len(hidden) > 0 and len(inputs) >= kind.rows_to_curve * inputs.shape[1]


def _damp(rows: Array, scatter: Array, shrinkage: float) -> Array:
    """rows · (scatterᵀ·scatter + λ)⁻¹, scaled to a typical length of 1, with no n × n matrix."""
    wide_rows, scatter = rows.astype(np.float64), scatter.astype(np.float64)
    ridge = shrinkage * (wide_rows**2).sum() / min(rows.shape) + 1e-30
    gram = scatter @ scatter.T + ridge * np.eye(len(scatter))
    damped = wide_rows - np.linalg.solve(gram, scatter @ wide_rows.T).T @ scatter
    return np.asarray(damped / np.sqrt((damped**2).sum(axis=1).mean() + 1e-30), rows.dtype)


def _simplex(points: Array) -> Array:
    """The regular simplex nearest to the points, so that depth does not squeeze close classes."""
    left, _, right = np.linalg.svd(points - points.mean(axis=0), full_matrices=False)
    return np.asarray(left[:, : len(points) - 1] @ right[: len(points) - 1])
