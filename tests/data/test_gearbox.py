import numpy as np
import pytest
from scipy.stats import kurtosis
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis

from qrbm_compile.data.gearbox import CONDITIONS, simulate_gearbox
from qrbm_compile.errors import QRBMError

SIGNALS, LABELS = simulate_gearbox(100)
POWER = abs(np.fft.rfft(SIGNALS)) ** 2


def test_windows_are_balanced_and_repeat():
    assert SIGNALS.shape == (400, 2048)
    assert tuple(LABELS[4:8]) == CONDITIONS
    assert np.array_equal(simulate_gearbox(1)[0], SIGNALS[:4])
    assert not np.array_equal(simulate_gearbox(1, seed=1)[0], SIGNALS[:4])
    with pytest.raises(QRBMError, match="per_condition"):
        simulate_gearbox(0)


def test_the_mesh_tone_is_loudest_wear_hisses_and_damaged_teeth_knock():
    hertz = np.fft.rfftfreq(2048, 1 / 12_800)
    assert hertz[POWER.mean(axis=0).argmax()] == 55 * 600 / 60
    hiss = {name: np.median(POWER[name == LABELS]) for name in CONDITIONS}
    knock = {name: kurtosis(SIGNALS[name == LABELS], axis=1).mean() for name in CONDITIONS}
    assert hiss["tooth_wear"] > 1.5 * hiss["normal"]
    assert knock["broken_tooth"] > knock["root_crack"] > knock["normal"] + 0.3


def test_eight_bands_separate_the_conditions_well_but_not_perfectly():
    X = np.log(POWER[:, 1:].reshape(400, 8, -1).sum(axis=2))
    model = LinearDiscriminantAnalysis().fit(X[:80], LABELS[:80])
    assert 0.85 < model.score(X[80:], LABELS[80:]) < 0.995
