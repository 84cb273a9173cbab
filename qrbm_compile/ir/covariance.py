"""Covariances between visible units: what a generative model knows beyond each unit's mean."""

from collections.abc import Iterable
from typing import Any

import numpy as np
from numpy.typing import NDArray

from qrbm_compile.ir.arrays import Floats

MAX_COMPARED_UNITS = 256  # Of more, an even selection stands for all.


def covariances(blocks: Iterable[tuple[Floats, NDArray[Any]]]) -> Floats:
    """The covariance of each pair of different units in a mixture of independent bits.

    A block has some components' weights, and a row of probabilities for each. Samples are the
    mixture whose rows are bits. The diagonal of the result is 0.
    """
    means: Floats | float = 0.0
    products: Floats | float = 0.0
    for weights, rows in blocks:
        compared = rows[:, compared_units(rows.shape[1])]
        means = means + weights @ compared
        products = products + (compared.T * weights) @ compared
    result = np.asarray(products - np.outer(means, means))
    np.fill_diagonal(result, 0)
    return result


def compared_units(count: int) -> slice:
    return slice(None, None, -(-count // MAX_COMPARED_UNITS))


def covariance_error(found: Floats, exact: Floats) -> float:
    """The norm of the error over that of the exact covariances, so that independent units score 1.

    It is NaN if there are no covariances to miss.
    """
    norm = np.linalg.norm(exact)
    return float(np.linalg.norm(found - exact) / norm) if norm > 1e-12 else np.nan
