"""When the largest of some measured outputs counts as the winner."""

import numpy as np
from numpy.typing import NDArray

CLEAR_LEAD = 2.0  # Standard errors of the difference.


def rivals(outputs: NDArray[np.float64], variances: NDArray[np.float64]) -> NDArray[np.bool_]:
    """For each (row, output), whether it trails the row's largest by less than a clear lead."""
    leaders = np.arange(len(outputs)), outputs.argmax(axis=1)
    spread = np.sqrt(variances + variances[leaders][:, None])
    close = ~(outputs[leaders][:, None] - outputs > CLEAR_LEAD * spread)  # NaN leads nothing.
    close[leaders] = False
    return np.asarray(close)
