"""Preparing labelled rows for training: their weights, and the range of each feature."""

from hashlib import blake2b
from math import prod
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray
from scipy.sparse import issparse
from sklearn.utils.class_weight import compute_class_weight

from qrbm_compile.errors import QRBMError
from qrbm_compile.ir.arrays import Floats, Indices, nonempty_range, real_array

MAX_SPARSE_VALUES = 2**27  # A gigabyte, once the zeros are filled in.


class Rows(NamedTuple):
    """A network's inputs, each row's class as 0, 1, …, and each row's weight in the loss."""

    inputs: NDArray[Any]
    labels: Indices
    weights: NDArray[Any]

    def take(self, indices: Indices) -> "Rows":
        return Rows(*(array[indices] for array in self))


def dense(X: Any) -> Any:
    """`X`, with its zeros filled in if it is a sparse matrix."""
    if not issparse(X):
        return X
    if prod(X.shape) > MAX_SPARSE_VALUES:
        raise QRBMError(
            f"This sparse matrix of shape {X.shape} would have over {MAX_SPARSE_VALUES:,} values "
            "as an array. Pass fewer features, for instance from TruncatedSVD."
        )
    return X.toarray()


def distinct_rows(
    features: NDArray[Any], y: NDArray[Any], sample_weight: ArrayLike | None
) -> tuple[Indices, Floats]:
    """One index for each distinct row that has weight, and the total weight of its copies.

    They are sorted by content. So the order of the rows does not matter to training, and a weight
    of 2 gives the very network that a repeated row gives.
    """
    weights = real_array(np.ones(len(y)) if sample_weight is None else sample_weight, "The weights")
    if weights.shape != y.shape or weights.min() < 0 or not weights.any():
        raise QRBMError(
            f"sample_weight must hold one weight for each of the {len(y):,} rows, "
            "none negative and not all zero."
        )
    contents = [
        blake2b(row.tobytes(), digest_size=16).hexdigest() + str(label)
        for row, label in zip(features, y, strict=True)
    ]
    _, firsts, copies = np.unique(contents, return_index=True, return_inverse=True)
    totals = np.bincount(copies, weights).astype(np.float64)
    return firsts[totals > 0], totals[totals > 0]


def loss_weights(y: NDArray[Any], weights: Floats, class_weight: Any) -> NDArray[np.float32]:
    """Each row's weight times that of its class, scaled to a mean of 1."""
    classes, labels = np.unique(y, return_inverse=True)
    by_class = compute_class_weight(class_weight, classes=classes, y=y, sample_weight=weights)
    if real_array(by_class, "class_weight").min() < 0 or not by_class.any():
        raise QRBMError("class_weight must have no negative weight, and not be all zero.")
    weights = weights * by_class[labels]
    return np.asarray(weights / weights.mean(), np.float32)


def input_range(features: NDArray[Any]) -> tuple[Floats, Floats]:
    """Each feature's extremes, short of outliers that would squeeze its other values together.

    It reorders the values of each column of `features`, to save a copy.
    """
    quantiles = np.quantile(features, [0, 0.05, 0.95, 1], axis=0, overwrite_input=True)
    least, lower, upper, most = quantiles
    if np.abs(quantiles).max() > 1e300:
        raise QRBMError("Features beyond ±1e300 cannot be scaled.")
    reach = np.where(upper > lower, upper - lower, np.inf)
    return nonempty_range(np.maximum(least, lower - reach), np.minimum(most, upper + reach))
