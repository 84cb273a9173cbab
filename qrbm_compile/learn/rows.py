"""Preparing labelled rows for training: their weights, and samples of them."""

from hashlib import blake2b
from math import prod
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray
from scipy.sparse import issparse
from sklearn.utils.class_weight import compute_class_weight

from qrbm_compile.errors import QRBMError
from qrbm_compile.ir.arrays import Floats, Indices, real_array

MAX_SPARSE_VALUES = 2**27  # A gigabyte, once the zeros are filled in.


class Rows(NamedTuple):
    """A network's inputs, each row's class as 0, 1, …, and each row's weight in the loss."""

    inputs: NDArray[Any]
    labels: Indices
    weights: NDArray[Any]

    @property
    def are_few(self) -> bool:
        """Whether there are so many features for each row that any labels could be fitted."""
        return bool(2 * len(self.inputs) < self.inputs.shape[1])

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


def sample_rows(labels: Indices, count: int, rng: np.random.Generator) -> Indices:
    """Random rows, one from each class in turn for as long as they last, and one of every class."""
    by_class = np.lexsort((rng.random(len(labels)), labels))
    place_in_class = np.arange(len(labels)) - np.searchsorted(labels[by_class], labels[by_class])
    return by_class[np.argsort(place_in_class, kind="stable")][: max(count, labels.max() + 1)]


def class_averaging(labels: Indices) -> NDArray[np.float32]:
    """The matrix that takes rows with these labels to the mean of each class 0, 1, …"""
    members = (labels == np.arange(labels.max() + 1)[:, None]).astype(np.float32)
    return np.asarray(members / members.sum(axis=1, keepdims=True).clip(min=1))
