import numpy as np
import pandas as pd
import pytest
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

import qrbm_compile as qrbm
from qrbm_compile import BandEnergies, Model, QRBMClassifier, QRBMError, SpectralMagnitudes

HIGH = np.arange(12) % 2
TONES = np.sin(np.outer(0.5 + 2 * HIGH, np.arange(16)))
TONES += np.random.default_rng(0).normal(0, 0.1, TONES.shape)


def classifier():
    return QRBMClassifier(max_iter=20)


def reloaded(model, folder):
    qrbm.save(model, folder / "m.npz")
    return qrbm.load(folder / "m.npz")


@pytest.mark.parametrize("classes", [(3, 10), (False, True), (1.0, 2.0), ("1", "True")])
def test_labels_keep_their_type(tmp_path, classes):
    y = np.array(classes)[HIGH]
    np.savez(tmp_path / "d.npz", features=TONES, labels=y)
    fitted, trained = classifier().fit(TONES, y), qrbm.train(tmp_path / "d.npz", holdout=0).model
    for model in (Model.of(fitted), reloaded(fitted, tmp_path), trained):
        assert repr(model.classes) == repr(classes)
        assert (model.predict(TONES) == y).all()
        assert model.predict(TONES).dtype == y.dtype


@pytest.mark.parametrize(
    "steps",
    [
        [SpectralMagnitudes()],
        [BandEnergies(4), "passthrough"],
        [make_pipeline(BandEnergies(3))],
        [],
    ],
)
def test_our_pipelines_are_saved_whole(tmp_path, steps):
    table = pd.DataFrame(TONES).add_prefix("s")
    pipeline = make_pipeline(*steps, classifier()).fit(table, HIGH)
    outputs = pipeline[-1].network_outputs(pipeline[:-1].transform(table) if steps else table)
    model = reloaded(pipeline, tmp_path)
    np.testing.assert_allclose(model.probabilities(table.iloc[:, ::-1]), outputs)
    with pytest.raises(QRBMError, match=r"Model\.of\(pipeline\).*model\.inputs"):
        qrbm.compile(pipeline)


class Decibels(SpectralMagnitudes):
    def transform(self, X):
        return np.log(super().transform(X))


@pytest.mark.parametrize(
    "steps",
    [[StandardScaler()], [Decibels()], [BandEnergies(4), StandardScaler()], []],
    ids=["scaler", "subclass", "second step", "unfitted"],
)
def test_other_pipelines_are_refused_without_advice_to_drop_a_step(tmp_path, steps):
    pipeline = make_pipeline(*steps, classifier())
    message = "not been fitted"
    if steps:
        pipeline.fit(TONES, HIGH)
        message = f"{type(steps[-1]).__name__}, and without that step .* wrong answers"
    for use in (qrbm.compile, lambda pipeline: qrbm.save(pipeline, tmp_path / "m.npz")):
        with pytest.raises(QRBMError, match=message):
            use(pipeline)
    assert not list(tmp_path.iterdir())


def test_signals_in_other_units_are_refused_unless_allowed():
    model = Model.of(make_pipeline(BandEnergies(4), classifier()).fit(TONES, HIGH))
    for method in (model.inputs, model.probabilities, model.predict):
        with pytest.raises(QRBMError, match=r"other units.*allow_clipping=True"):
            method(9.81 * TONES)
        assert len(method(9.81 * TONES, allow_clipping=True)) == len(TONES)


def test_values_at_the_ends_of_the_range_are_not_clipped():
    network = qrbm.Network([qrbm.RotationLayer(np.ones((2, 1)), [0])])
    model = Model(network, input_low=[0, 0], input_high=[1, 1])
    assert model.inputs([[0, 1], [1, 1.5]]).tolist() == [[0, 1], [1, 1]]
