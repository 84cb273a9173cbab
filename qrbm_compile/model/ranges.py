"""The range of the training data, and the rows that lie too far from it to be classified."""

import numpy as np

from qrbm_compile.errors import QRBMError
from qrbm_compile.ir.arrays import Floats, Mask, nonempty_range

# Margins are multiples of the width of a feature's range.
_MARGIN = 0.1
_MARGIN_FOR_ONE_VALUE = 2.0  # A few values are more easily extreme by chance than many.
_MANY_VALUES = 256
_FEW_COLUMNS = 7
_FEW_BITS = 32


def training_range(features: Floats) -> Floats:
    """Each feature's low and high end, as two rows, short of outliers that would dwarf the rest."""
    least, lower, upper, most = quantiles = np.quantile(features, [0, 0.05, 0.95, 1], axis=0)
    if np.abs(quantiles).max() > 1e300:
        raise QRBMError("Features beyond ±1e300 cannot be scaled.")
    reach = np.where(upper > lower, upper - lower, np.inf)
    low, high = np.maximum(least, lower - reach), np.minimum(most, upper + reach)
    return np.array(nonempty_range(low, high))


def constant(rows: Floats) -> Mask:
    """The rows that repeat one value, as a dead sensor does."""
    return np.asarray((rows == rows[:, :1]).all(axis=1) & (rows.shape[1] > 1))


def constant_by_chance(low: Floats, high: Floats) -> bool:
    """Whether a table has so few columns, or bits, that a real row may repeat one value."""
    are_bits = (low == 0).all() and (high == 1).all()
    return len(low) <= (_FEW_BITS if are_bits else _FEW_COLUMNS)


def outside(features: Floats, low: Floats, high: Floats, margin: Floats | float = _MARGIN) -> Mask:
    """The values that lie beyond their feature's range by more than `margin` times its width."""
    return np.asarray(np.maximum(low - features, features - high) / (high - low) > margin)


def far_from_range(features: Floats, low: Floats, high: Floats) -> Mask:
    """The rows in which most values lie well outside the range, as those in other units do."""
    # Zeros and bits look the same in any unit, so they do not count for or against a row.
    telling = (features != 0) & ((features != 1) | (high != 1))
    counts = telling.sum(axis=1, keepdims=True)
    margin = np.maximum(_MARGIN, _MARGIN_FOR_ONE_VALUE / np.maximum(counts, 1) ** 2)
    far = 2 * (outside(features, low, high, margin) & telling).sum(axis=1) > counts[:, 0]
    if len(low) >= _MANY_VALUES:
        # Magnitudes that are far too weak cannot fall far below their range, which starts near 0.
        all_low = (features < low + (high - low) / 4).mean(axis=1) > 0.99
        far |= all_low & ((features < low).mean(axis=1) > 0.25)
    return np.asarray(far)
