"""Rotations whose angle depends on k control bits, as short sums of parities.

An angle table θ(h), over the 2ᵏ states of the controls, is Σ_S a_S · (−1)^|S ∧ h|. Each term S
costs a rotation and about one CNOT, and for a Boltzmann machine most terms are small.
"""

from functools import lru_cache

import numpy as np

from qrbm_compile.ir.arrays import Floats

Terms = tuple[int, ...]

MAX_FITTED_TERMS = 256  # For one rotation. It bounds the time that a fit takes.


def transform(table: Floats) -> Floats:
    """The Walsh–Hadamard transform. Applied twice, it multiplies by the length."""
    for bit in range(len(table).bit_length() - 1):
        low, high = table.reshape(-1, 2, 2**bit).transpose(1, 0, 2)
        table = np.stack([low + high, low - high], axis=1).ravel()
    return table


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
    pull, novelty = transform(weights * table), np.ones(len(table))
    factor = np.zeros((min(len(table), MAX_FITTED_TERMS), len(table)))
    terms, gains = [0], [np.inf]
    for step in range(len(factor) - 1):
        term = terms[-1]
        norm = np.sqrt(novelty[term])
        factor[step] = (overlaps[every ^ term] - factor[:step, term] @ factor[:step]) / norm
        pull -= factor[step] * pull[term] / norm
        novelty -= factor[step] ** 2
        gain = pull**2 / np.where(novelty > 1e-9, novelty, np.inf)
        if gain.max() < 1e-16:
            break
        terms.append(int(gain.argmax()))
        gains.append(gain.max())
    return terms, gains


@lru_cache(maxsize=32)
def gray_order(terms: Terms) -> Terms:
    """An order that ends at the constant and flips few bits. For all terms, it is a Gray code."""
    if sorted(terms) == list(range(8)):
        return 2, 6, 4, 5, 7, 3, 1, 0  # It moves between neighbouring bits, which routes better.
    left, order = np.array(terms), [0]
    while len(left := left[left != order[-1]]):
        flips = left ^ order[-1]
        order.append(int(left[np.lexsort((flips, np.bitwise_count(flips)))[0]]))
    return tuple(reversed(order))
