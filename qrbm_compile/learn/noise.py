"""The noise that a network is trained to withstand: that of few shots, and that of new rows."""

from collections.abc import Callable
from typing import Any

import numpy as np
from sklearn.neighbors import NearestNeighbors

from qrbm_compile.ir.wiring import Array
from qrbm_compile.learn.rows import Rows, class_averaging, sample_rows

_CONTRAST = 0.9  # The share of an output's distance from ½ that a typical chip keeps.
_SAMPLE_ROWS = 2048
_REACH = (
    4.1  # In distances to the nearest neighbour, and times rows^(−1/5) as for a kernel density.
)
_ROWS_PER_FEATURE = 0.7  # With this many, half of the noise is independent between features.


def shot_variance(outputs: Any, shots: int) -> Any:
    """The variance of an output's estimate, once that is corrected for the chip's contrast."""
    return (0.25 / _CONTRAST**2 - (outputs - 0.5) ** 2) / shots


def shot_noise(outputs: Array, shots: int, rng: np.random.Generator) -> tuple[Array, Array]:
    """Random errors in the estimates of these outputs, and their derivatives in the outputs."""
    variance = shot_variance(outputs, shots)
    errors = np.sqrt(variance) * rng.standard_normal(outputs.shape, np.float32)
    return errors, errors * (0.5 - outputs) / (shots * variance)


def row_noise(rows: Rows, rng: np.random.Generator, share: float = 1) -> Callable[[Rows], Rows]:
    """A function that moves a batch of the rows at random, so that none is learned by heart.

    A row moves about as far as rows are from their nearest neighbours, or a `share` of that, in the
    directions in which rows of one class differ. The fewer rows there are to tell those directions,
    the more each feature moves on its own.
    """
    sample = rows.take(sample_rows(rows.labels, _SAMPLE_ROWS, rng))
    x, (count, features) = sample.inputs, rows.inputs.shape
    if rows.are_few or count == 1:  # Such far moves would be clipped, which shifts their mean.
        return lambda batch: batch
    residuals = x - (class_averaging(sample.labels) @ x)[sample.labels]
    distances, _ = NearestNeighbors(n_neighbors=1, algorithm="brute").fit(x).kneighbors()
    reach = share * _REACH * count**-0.2
    residuals *= reach * float(np.linalg.norm(distances) / (np.linalg.norm(residuals) + 1e-9))

    independent = 1 / (1 + count / features / _ROWS_PER_FEATURE)
    widths = np.sqrt(12 * independent * (residuals**2).mean(axis=0))  # Of uniform noise.
    residuals *= (1 - independent) ** 0.5

    def move(batch: Rows) -> Rows:
        moves = residuals[rng.integers(len(x), size=len(batch.inputs))]
        moves *= rng.standard_normal((len(moves), 1), np.float32)
        moves += widths * (rng.random(moves.shape, np.float32) - 0.5)
        return batch._replace(inputs=batch.inputs + moves)

    return move
