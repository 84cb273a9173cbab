"""Features of vibration windows, in plain NumPy so that a saved model can compute them."""

import numpy as np
from numpy.typing import ArrayLike, NDArray

from qrbm_compile.errors import QRBMError

SILENCE = 1e-30  # The power given to an empty band, which has no logarithm.


def band_energies(windows: ArrayLike, bands: int) -> NDArray[np.float64]:
    """The log of the power in equal slices of each row's spectrum, without the constant term."""
    centred = _centred(windows)
    lines = centred.shape[1] // 2
    if not isinstance(bands, int | np.integer) or not 1 <= bands <= lines:
        raise QRBMError(
            f"Cannot take {bands} bands from windows of {centred.shape[1]} samples: "
            f"their spectrum has {lines} lines, and each band needs at least one."
        )
    power = np.abs(np.fft.rfft(centred)[:, 1:]) ** 2
    energies = np.add.reduceat(power, np.arange(bands) * lines // bands, axis=1)
    return np.asarray(np.log(np.maximum(energies, SILENCE)))


def spectral_magnitudes(windows: ArrayLike) -> NDArray[np.float64]:
    """As many magnitudes as a row has samples, evenly spaced up to the Nyquist frequency.

    A real window of N samples has only N/2 spectral lines, so it is padded with zeros to 2N.
    """
    centred = _centred(windows)
    return np.abs(np.fft.rfft(centred, n=2 * centred.shape[1])[:, 1:])


def _centred(windows: ArrayLike) -> NDArray[np.float64]:
    samples = np.asarray(windows, dtype=np.float64)
    return np.asarray(samples - samples.mean(axis=1, keepdims=True))
