"""Trained classifiers on the noisy machine: their error, its prediction, and the default."""

import re
from functools import cache

import numpy as np
import pytest

import qrbm_compile as qrbm
from qrbm_compile.runtime import RunWarning
from qrbm_compile.runtime.sweeps import Sweeper
from tests.oracles import random_product, random_rotation

pytestmark = pytest.mark.filterwarnings("ignore::qrbm_compile.runtime.RunWarning")


@cache
def trained(neuron, bands, hidden=()):
    features = qrbm.BandEnergies(bands)
    (train, y), (test, _) = qrbm.simulate_gearbox(20), qrbm.simulate_gearbox(8, seed=1)
    model = qrbm.QRBMClassifier(hidden, neuron).fit(features.fit_transform(train), y)
    return model.network_, model.network_inputs(features.transform(test))


def error(program, X, shots=1000, mitigation=None):
    result = qrbm.run(program, X, "qvm", shots, mitigation=mitigation)
    return abs(result.probabilities - program.network.probabilities(X)).mean()


@pytest.mark.parametrize("target", ["willow_pink", "weber", "rainbow"])
@pytest.mark.parametrize("neuron", ["rotation", "product"])
def test_the_default_does_no_harm_and_its_error_is_predicted(target, neuron):
    network, X = trained(neuron, 16)
    program = qrbm.compile(network, target)
    # With many shots, what is left depends on the weights in ways that the report does not see.
    for shots, factor in (50, 1.5), (1000, 1.5), (20_000, 2):
        measured = error(program, X, shots)
        assert measured < 1.1 * error(program, X, shots, "none")
        assert 1 / factor < program.report(shots, len(X)).output_error / measured < factor


def test_combs_err_far_less_than_a_ladder_at_equal_shots():
    network, X = trained("rotation", 32)
    ladder, combs = qrbm.compile(network, joint=True), qrbm.compile(network)
    share = 100_000 // combs.report().circuits
    assert error(combs, X, share) < error(ladder, X, 100_000, "readout") / 6


@pytest.mark.parametrize("layer", [random_rotation(40, 2, spread=2), random_product(24, 2)])
def test_outputs_that_hardly_vary_get_no_twins(layer):
    assert qrbm.plan(qrbm.compile(layer, joint=False), rows=50).mitigation != "twins"


def test_twins_of_a_skewed_unit_come_from_both_ends():
    layer = qrbm.RotationLayer(np.full((6, 1), 0.6), [-3.1])  # Mostly near its lowest output.
    program = qrbm.compile(layer, joint=False)
    sweeper = Sweeper(qrbm.plan(program).banks[0][0], 1, program.target, noisy=True)
    answers = next(sweeper.twins(np.random.default_rng(0), 4, np.zeros(48, int))).blank.answers
    usual = np.median(layer.probabilities(np.random.default_rng(1).random((999, 6))))
    assert (answers < usual).mean() == 0.5


def test_a_deep_sparse_network_gets_twins_on_an_older_chip():
    features = qrbm.SpectralMagnitudes()
    signals, labels = qrbm.simulate_gearbox(10)
    X = features.fit_transform(signals[:, :256])
    model = qrbm.QRBMClassifier(32, fan_in=8).fit(X, labels)
    program, inputs = qrbm.compile(model.network_, "weber"), model.network_inputs(X)
    assert error(program, inputs) < 0.6 * error(program, inputs, mitigation="none")


def test_a_real_gearbox_keeps_its_accuracy_with_64_bands(gearbox_data):
    train, test = (np.load(gearbox_data / f"phm09_spur_{part}.npz") for part in ("train", "test"))
    features = qrbm.BandEnergies(64).fit(train["signals"])
    model = qrbm.QRBMClassifier().fit(features.transform(train["signals"]), train["labels"])
    X, y = features.transform(test["signals"]), test["labels"]
    exact = model.score(X, y)
    assert model.set_params(backend="qvm").score(X, y) >= exact - 0.02


@pytest.mark.parametrize("target", ["willow_pink", "weber", "rainbow"])
@pytest.mark.parametrize("hidden", [(), 4])
@pytest.mark.parametrize("neuron", ["rotation", "product"])
def test_error_bars_cover_the_devices_bias_and_are_not_far_too_wide(neuron, hidden, target):
    network, X = trained(neuron, 16, hidden)
    program = qrbm.compile(network, target)
    for shots in 1000, 100_000:
        result = qrbm.run(program, X, "qvm", shots)
        errors = abs(result.probabilities - network.probabilities(X))
        assert (errors <= 2 * result.stderr).mean() >= 0.85
        assert result.stderr.mean() < 3 * errors.mean()


def test_a_bias_that_decides_classes_is_named_at_any_shots_and_more_are_not_advised():
    network, X = trained("product", 32)
    with pytest.warns(RunWarning) as caught:
        qrbm.run(qrbm.compile(network, "weber"), X, "qvm", 100_000)
    said = " ".join(str(warning.message) for warning in caught)
    assert "as the twins measured it" in said and "More shots would not help" in said
    assert not re.search(r"take [\d,]+ shots", said)


def test_the_warning_predicts_the_mitigation_that_the_run_uses():
    network, X = trained("rotation", 16)
    program = qrbm.compile(network, "weber")
    with pytest.warns(RunWarning) as caught:
        measured = error(program, X, 10_000, "none")
    predicted = float(re.search(r"an error of ([\d.]+)", str(caught[0].message))[1])
    assert 1 / 1.5 < predicted / measured < 1.5 and "--mitigation twins" in str(caught[0].message)


def test_a_report_follows_the_mitigation_that_it_is_given():
    network, X = trained("rotation", 16)
    report = qrbm.compile(network, "weber").report(mitigation="none")
    assert report.mitigation == "none" and "with mitigation none" in report.warnings[0]
    assert 1 / 1.5 < report.output_error / error(report.program, X, mitigation="none") < 1.5


def test_automatic_shots_keep_the_frames_where_coherent_errors_change_classes():
    program = qrbm.compile(trained("rotation", 24)[0], "weber")
    assert qrbm.plan(program, 120, "auto", mitigation="none").banks[0][0].frames == 4
