"""Rotations whose angle depends on k control bits, as short sums of parities.

An angle table θ(h), over the 2ᵏ states of the controls, is Σ_S a_S · (−1)^|S ∧ h|. Each term S
costs a rotation and about one CNOT, and for a Boltzmann machine most terms are small.
"""

from functools import cache, lru_cache, partial
from itertools import accumulate
from operator import xor

import numpy as np
from scipy.linalg import hadamard

from qrbm_compile.ir.arrays import Floats

Terms = tuple[int, ...]

MAX_FITTED_TERMS = 256  # For one rotation. It bounds the time that a fit takes.

_hadamard = cache(partial(hadamard, dtype=float))


def transform(table: Floats) -> Floats:
    """The Walsh–Hadamard transform. Applied twice, it multiplies by the length."""
    rows = 2 ** (len(table).bit_length() // 2)  # The matrix is a Kronecker product of two.
    square = table.reshape(rows, -1)
    return np.ravel(_hadamard(rows) @ square @ _hadamard(square.shape[1]))


def fit(table: Floats, weights: Floats, terms: Terms) -> Floats:
    """The a_S of `terms` that come closest to `table`, in least squares weighted by state."""
    chosen = np.array(terms)
    if len(terms) == len(table):
        return np.asarray(transform(table)[chosen] / len(table))
    gram = transform(weights)[chosen[:, None] ^ chosen] + 1e-12 * np.eye(len(terms))
    return np.asarray(np.linalg.solve(gram, transform(weights * table)[chosen]), dtype=float)


def evaluate(coefficients: Floats, terms: Terms, states: int) -> Floats:
    return transform(np.bincount(terms, coefficients, minlength=states).astype(float))


def rank(table: Floats, weights: Floats) -> tuple[list[int], list[float]]:
    """Terms in the order that most helps `fit`, each with the squared error that it removes.

    This is forward selection by a pivoted Cholesky factorisation. The free constant comes first.
    """
    overlaps, every = transform(weights), np.arange(len(table))
    # For each term: its overlap with the residual, and its squared norm beside the chosen terms.
    correlation, squared_norm = transform(weights * table), np.ones(len(table))
    factor = np.zeros((min(len(table), MAX_FITTED_TERMS), len(table)))
    terms, gains = [0], [np.inf]
    for step in range(len(factor) - 1):
        term = terms[-1]
        norm = np.sqrt(squared_norm[term])
        factor[step] = (overlaps[every ^ term] - factor[:step, term] @ factor[:step]) / norm
        correlation -= factor[step] * correlation[term] / norm
        squared_norm -= factor[step] ** 2
        gain = correlation**2 / np.where(squared_norm > 1e-9, squared_norm, np.inf)
        if gain.max() < 1e-16:
            break
        terms.append(int(gain.argmax()))
        gains.append(gain.max())
    return terms, gains


@lru_cache(maxsize=32)
def gray_order(terms: Terms) -> Terms:
    """An order that ends at the constant and flips few bits. For all terms, it is a Gray code."""
    if sorted(terms) == list(range(8)):
        # This Gray code sweeps to and fro over the three bits, so the target only ever goes from
        # one control to the next. The usual code jumps from the first to the third.
        return tuple(accumulate((1 << bit for bit in (0, 1, 2, 1, 0, 1, 2)), xor, initial=0))[::-1]
    left, order = np.array(terms), [0]
    while len(left := left[left != order[-1]]):
        flips = left ^ order[-1]
        order.append(int(left[np.lexsort((flips, np.bitwise_count(flips)))[0]]))
    return tuple(reversed(order))
