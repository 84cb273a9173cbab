"""Which weights of a layer exist, stored so that absent weights cost no time."""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from qrbm_compile.ir.arrays import Indices, Mask

Array = NDArray[Any]


@dataclass(frozen=True, eq=False)
class Wiring:
    """A dense layer's weights are held as an (n, m) matrix, and a masked layer's as `matrix[mask]`.

    Attributes:
        visible, hidden: The two ends of each weight. They broadcast against the weights.
        starts: Visible i has the weights from starts[i] up to starts[i + 1], once flattened.
    """

    shape: tuple[int, int]
    mask: Mask | None
    visible: Indices
    hidden: Indices
    starts: Indices

    @classmethod
    def of(cls, shape: tuple[int, ...], mask: Mask | None = None) -> Self:
        n, m = shape
        if mask is None:
            return cls((n, m), None, np.arange(n)[:, None], np.arange(m), m * np.arange(n + 1))
        visible, hidden = np.divmod(np.flatnonzero(mask), m)
        return cls((n, m), mask, visible, hidden, np.searchsorted(visible, np.arange(n + 1)))

    @property
    def fan_in(self) -> float:
        """The mean number of weights in a unit that has any."""
        return max(1, int(self.starts[-1])) / max(1, len(np.unique(self.hidden)))

    def pack(self, matrix: Array) -> Array:
        """The weights that exist, from an (n, m) matrix."""
        return matrix if self.mask is None else matrix[self.visible, self.hidden]

    def unpack(self, weights: Array) -> Array:
        """The (n, m) matrix, with zeros for absent weights."""
        matrix = np.zeros(self.shape, weights.dtype)
        matrix[self.visible, self.hidden] = weights
        return matrix

    def sum_by_visible(self, weights: Array) -> Array:
        """The sums along the rows of the matrix."""
        if self.mask is None:
            return np.asarray(weights.sum(axis=1))
        return np.bincount(self.visible, weights, self.shape[0]).astype(weights.dtype)

    def dot(self, x: Array, weights: Array) -> Array:
        """x @ matrix, for one row of inputs."""
        if self.mask is None:
            return np.asarray(x @ weights)
        return np.bincount(self.hidden, x[self.visible] * weights, self.shape[1]).astype(x.dtype)
