import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn.utils.estimator_checks import check_estimator

from qrbm_compile.errors import QRBMError
from qrbm_compile.learn.features import BandEnergies, SpectralMagnitudes


def tone(cycles, samples=64):
    return np.sin(2 * np.pi * cycles * np.arange(samples) / samples)[None]


@pytest.mark.parametrize(("cycles", "band"), [(1, 0), (8, 0), (9, 1), (31, 3)])
def test_a_tone_lands_in_its_band(cycles, band):
    energies = BandEnergies(4).fit_transform(5 + 3 * tone(cycles))[0]
    assert energies[band] == pytest.approx(np.log((3 * 64 / 2) ** 2))
    assert np.delete(energies, band).max() < -30


@given(half=st.integers(7, 40), bands=st.integers(1, 7), seed=st.integers(0, 99))
def test_bands_share_out_all_the_power(half, bands, seed):
    window = np.random.default_rng(seed).normal(2, 1, (1, 2 * half + 1))
    total = np.exp(BandEnergies(bands).fit_transform(window)).sum()
    assert total == pytest.approx(window.size**2 * window.var() / 2)  # Parseval


def test_magnitudes_are_the_fourier_sums():
    window = np.random.default_rng(0).normal(1, 1, 10)
    waves = np.exp(-1j * np.pi * np.outer(np.arange(1, 11), np.arange(10)) / 10)
    expected = np.abs(waves @ (window - window.mean()))
    np.testing.assert_allclose(SpectralMagnitudes().fit_transform([window])[0], expected)


def test_silence_has_finite_features():
    assert np.isfinite(BandEnergies(2).fit_transform(np.zeros((1, 8)))).all()


@pytest.mark.parametrize("bands", [0, 33, 2.5])
def test_impossible_bands_are_refused(bands):
    with pytest.raises(QRBMError, match="32 lines"):
        BandEnergies(bands).fit(tone(1))


@pytest.mark.parametrize("transformer", [BandEnergies(1), SpectralMagnitudes()])
def test_scikit_learn_accepts_the_transformer(transformer):
    check_estimator(transformer, on_skip=None)
