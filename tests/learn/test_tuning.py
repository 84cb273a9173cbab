from contextlib import nullcontext
from itertools import count

import numpy as np
import pytest
from sklearn.datasets import load_iris
from sklearn.exceptions import NotFittedError

import qrbm_compile as qrbm
from qrbm_compile import QRBMClassifier, QRBMError
from qrbm_compile.learn.neurons import NEURONS
from qrbm_compile.learn.scaling import Scaling
from qrbm_compile.runtime import RunWarning
from tests.oracles import random_product, random_rotation

X, y = (array[::5] for array in load_iris(return_X_y=True))


def quietly(done, total):
    pass


@pytest.mark.parametrize("dense", [random_rotation(4, 3), random_product(4, 3)])
@pytest.mark.parametrize("mask", [None, np.tri(4, 3, -2, dtype=bool), np.zeros((4, 3), bool)])
def test_tuning_starts_from_the_layer_as_it_is(dense, mask):
    layer, inputs = type(dense)(*dense._arrays()[:2], mask), X / X.max()
    units = NEURONS[layer.kind].of(layer, inputs)
    np.testing.assert_allclose(units.freeze().probabilities(inputs), layer.probabilities(inputs))
    assert np.isfinite(units.step_sizes()).all()


def test_it_learns_what_only_the_device_shows(monkeypatch):
    def on_device(network):
        """A device that turns the first class's unit too far."""
        (layer,) = network.layers
        turned = qrbm.RotationLayer(layer.weights, np.add(layer.bias, [0.9, 0]))
        return qrbm.Network([turned], joint=False)

    def run(program, *arguments, **options):
        return qrbm.run(program.rebind(on_device(model.network_)), *arguments, **options)

    def score():
        outputs = on_device(model.network_).probabilities(model.network_inputs(two[0]))
        return np.mean(outputs.argmax(axis=1) == two[1])

    two = X[:20:2, 2:3], y[:20:2]
    model = QRBMClassifier(max_iter=1, target="ideal").fit(*two)
    assert score() < 0.9
    monkeypatch.setattr("qrbm_compile.learn.tuning.run", run)
    model.tune(*two, "simulator", steps=15, learning_rate=0.1, progress=quietly)
    assert score() == 1


@pytest.mark.parametrize("neuron", NEURONS)
def test_it_keeps_masks_and_routes_once_and_states_its_shots_first(neuron, monkeypatch):
    model = QRBMClassifier(20, neuron, fan_in=3, max_iter=3).fit(X, y)
    before, calls, compiled = model.network_, [], []
    compile = qrbm.compile
    monkeypatch.setattr(
        "qrbm_compile.program.compile", lambda *a, **k: compiled.append(a) or compile(*a, **k)
    )
    model.tune(X, y, "simulator", steps=5, progress=lambda *call: calls.append(call))
    total = 5 * qrbm.plan(compile(before), 30, 1000, mitigation="none").shots
    assert (calls[0], calls[-1], len(compiled)) == ((0, total), (total, total), 1)
    assert model.tuning_curve_[-1] < model.tuning_curve_[0]
    for old, new in zip(before.layers, model.network_.layers, strict=True):
        assert old != new
        assert np.array_equal(old.mask, new.mask)


def test_an_interruption_keeps_the_last_weights(capsys):
    def interrupt(done, total):
        if done > total / 2:
            raise KeyboardInterrupt

    model = QRBMClassifier(max_iter=3).fit(X, y)
    inputs = model.network_inputs(X)
    with pytest.raises(KeyboardInterrupt):
        model.tune(X, y, "simulator", steps=4, progress=interrupt)
    assert len(model.tuning_curve_) == 2
    unfinished = QRBMClassifier(max_iter=3).fit(X, y).network_
    assert not np.allclose(unfinished.probabilities(inputs), model.network_outputs(X))

    model.tune(X, y, "simulator", steps=2)
    assert capsys.readouterr().out.startswith("Tuning: 0 of ")


def test_predictions_have_the_mitigation_that_tuning_had():
    model = QRBMClassifier(max_iter=3, backend="qvm").fit(X, y)
    outputs = model.tune(X, y, steps=1, mitigation="none").network_outputs(X)
    assert not np.array_equal(outputs, model.set_params(mitigation="twins").network_outputs(X))
    assert np.array_equal(outputs, model.set_params(mitigation="none").network_outputs(X))
    assert model.fit(X, y).mitigation_ is None


def test_tuned_scaling_is_saved_and_is_no_reason_to_refuse_data(tmp_path):
    model = QRBMClassifier(max_iter=3).fit(X, y)
    span = model.input_high_ - model.input_low_
    model.tune(X, y, "exact", sample_weight=1 + y)
    assert (model.input_high_ - model.input_low_ < 0.7 * span).any()
    qrbm.save(model, tmp_path / "tuned.npz")
    loaded = qrbm.load(tmp_path / "tuned.npz")
    assert np.array_equal([loaded.predict(row)[0] for row in X], y)
    np.testing.assert_allclose(loaded.probabilities(X), model.network_outputs(X))


def test_the_scaling_s_gradients_match_finite_differences():
    rng = np.random.default_rng(0)
    scaling = Scaling(*rng.normal([[0.5], [0], [0.5]], 0.1, (3, 4)))
    x, d_inputs = rng.random((2, 20, 4))
    gradients = scaling.forward(x)[1](d_inputs)
    for array, gradient in zip((x, scaling.log_gain, scaling.offset), gradients, strict=True):
        before, step = scaling.forward(x)[0], rng.normal(0, 1e-7, array.shape)
        array += step
        change = (d_inputs * (scaling.forward(x)[0] - before)).sum()
        assert (gradient * step).sum() == pytest.approx(change, rel=1e-3)


@pytest.mark.parametrize(("dead_runs", "steps_done"), [({1, 2}, 4), ({1, 2, 3}, 1)])
def test_only_a_lasting_lack_of_contrast_stops_it(dead_runs, steps_done, monkeypatch):
    def dead(jobs):
        for job in jobs:
            yield np.zeros((len(job.values), job.shots, 3), bool)

    def run(program, x, backend, *arguments, **options):
        return qrbm.run(
            program, x, dead if next(runs) in dead_runs else backend, *arguments, **options
        )

    runs, model = count(), QRBMClassifier(mitigation="twins").fit(X, y)
    monkeypatch.setattr("qrbm_compile.learn.tuning.run", run)
    with pytest.raises(QRBMError, match="no contrast") if steps_done == 1 else nullcontext():
        model.tune(X, y, steps=6, progress=quietly)
    assert len(model.tuning_curve_) == steps_done


def test_a_noisy_device_is_warned_of_once():
    wide = np.tile(X, 6)
    model = QRBMClassifier(max_iter=3, target="weber").fit(wide, y)
    with pytest.warns(RunWarning) as caught:
        model.tune(wide, y, steps=3, progress=quietly)
    assert sum("The outputs err" in str(warning.message) for warning in caught) == 1


def test_mistakes_are_named():
    with pytest.raises(NotFittedError):
        QRBMClassifier().tune(X, y)
    model = QRBMClassifier(max_iter=1).fit(X, y)
    with pytest.raises(QRBMError, match="not fitted on the class 3"):
        model.tune(X, y + 1)
    with pytest.raises(QRBMError, match="steps must be"):
        model.tune(X, y, steps=0)
    with pytest.raises(QRBMError, match="from 0 to 2"):
        next(qrbm.tuning_steps(qrbm.compile(model.network_), model.network_inputs(X), y + 1))
