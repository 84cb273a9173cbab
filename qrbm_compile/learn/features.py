"""The vibration features as scikit-learn transformers. Each row of X is one window of samples."""

from __future__ import annotations

from typing import Self

import numpy as np
from numpy.typing import ArrayLike, NDArray
from sklearn.base import BaseEstimator, ClassNamePrefixFeaturesOutMixin, TransformerMixin
from sklearn.utils.validation import check_is_fitted, validate_data

from qrbm_compile.model.spectra import band_energies, spectral_magnitudes


class _WindowTransformer(ClassNamePrefixFeaturesOutMixin, TransformerMixin, BaseEstimator):  # type: ignore[misc]
    def _features(self, windows: NDArray[np.float64]) -> NDArray[np.float64]:
        raise NotImplementedError

    def fit(self, X: ArrayLike, y: object = None) -> Self:
        """Note the length of a window. Nothing else is learned."""
        windows = validate_data(self, X, ensure_min_features=2)
        self._n_features_out = self._features(windows[:1]).shape[1]
        return self

    def transform(self, X: ArrayLike) -> NDArray[np.float64]:
        """One row of features for each window."""
        check_is_fitted(self)
        return self._features(validate_data(self, X, reset=False))


class BandEnergies(_WindowTransformer):
    """The log of the power in `bands` equal slices of the spectrum, without the constant term."""

    def __init__(self, bands: int = 16) -> None:
        self.bands = bands

    def _features(self, windows: NDArray[np.float64]) -> NDArray[np.float64]:
        return band_energies(windows, self.bands)


class SpectralMagnitudes(_WindowTransformer):
    """N magnitudes from a window of N samples, evenly spaced up to the Nyquist frequency."""

    def _features(self, windows: NDArray[np.float64]) -> NDArray[np.float64]:
        return spectral_magnitudes(windows)
