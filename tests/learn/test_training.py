import numpy as np
import pytest
from scipy.stats import binom
from sklearn.datasets import load_digits, load_iris, make_circles, make_moons
from sklearn.model_selection import train_test_split

from qrbm_compile import BandEnergies, QRBMClassifier
from qrbm_compile.learn.losses import few_shot_loss
from qrbm_compile.learn.noise import row_noise, shot_noise
from qrbm_compile.learn.rows import Rows

DIGITS = train_test_split(*load_digits(return_X_y=True), random_state=0)


def accuracy_at(shots, model, X, y):
    """For a network of one layer, with binomial draws at a contrast of 0.9."""
    rng, outputs = np.random.default_rng(0), model.network_outputs(X)
    counts = rng.binomial(shots, 0.05 + 0.9 * outputs, (50, *outputs.shape))
    return np.mean(model.classes_[(counts + rng.random(counts.shape)).argmax(axis=2)] == y)


def test_digits_need_few_shots():
    X, X_test, y, y_test = DIGITS
    model = QRBMClassifier(fan_in=16).fit(X, y)
    assert model.score(X_test, y_test) >= 0.95
    assert accuracy_at(32, model, X_test, y_test) >= 0.93


def test_a_real_gearbox_needs_few_shots(gearbox_data):
    train, test = (np.load(gearbox_data / f"phm09_spur_{part}.npz") for part in ("train", "test"))
    X, X_test = (BandEnergies(64).fit_transform(part["signals"]) for part in (train, test))
    model = QRBMClassifier(fan_in=8).fit(X, train["labels"])
    assert model.score(X_test, test["labels"]) >= 0.95
    assert accuracy_at(32, model, X_test, test["labels"]) >= 0.9


def test_training_for_fewer_shots_does_better_at_few_shots():
    X, X_test, y, y_test = DIGITS
    few, many, exact = (
        accuracy_at(8, QRBMClassifier(fan_in=16, max_iter=60, **options).fit(X, y), X_test, y_test)
        for options in ({"training_shots": 8}, {"training_shots": 1000}, {"for_hardware": False})
    )
    assert few > max(many, exact) + 0.03


@pytest.mark.parametrize("neuron", ["rotation", "product"])
@pytest.mark.parametrize(
    "data",
    [
        make_circles(800, noise=0.08, factor=0.5, random_state=1),
        make_moons(800, noise=0.1, random_state=1),
    ],
    ids=["rings", "moons"],
)
def test_a_hidden_layer_learns_what_no_line_separates(neuron, data):
    X, X_test, y, y_test = train_test_split(*data, train_size=250, random_state=0)
    assert QRBMClassifier(16, neuron).fit(X, y).score(X_test, y_test) >= 0.97


def test_pruning_finds_features_that_matter_only_together():
    X = np.random.default_rng(0).uniform(-1, 1, (1000, 10))
    y = X[:, 2] * X[:, 7] > 0
    assert (
        QRBMClassifier(8, fan_in=4, max_iter=200).fit(X[:700], y[:700]).score(X[700:], y[700:])
        > 0.9
    )


def test_a_steep_scaling_makes_no_row_unusable():
    X, y = load_iris(return_X_y=True)
    model = QRBMClassifier(training_shots=4).fit(X, y).model_
    assert np.isin(model.inputs(X), (0, 1)).mean() > 0.4
    assert np.array_equal(model.feature_range, [X.min(axis=0), X.max(axis=0)])


@pytest.mark.parametrize("shots", [16, 64, 256])
def test_the_loss_follows_the_binomial_chance_of_a_wrong_class(shots):
    right, wrong = binom(shots, 0.05 + 0.9 * 0.55), binom(shots, 0.05 + 0.9 * 0.45)
    counts = np.arange(shots + 1)
    chance = right.pmf(counts) @ (wrong.sf(counts) + wrong.pmf(counts) / 2)
    loss, _ = few_shot_loss(np.array([[0.55, 0.45]]), np.array([[1, 0]]), shots=shots)
    assert loss[0] == pytest.approx(chance, abs=0.015)


def test_shot_noise_has_the_binomial_spread_and_its_own_derivative():
    outputs = np.tile([0.02, 0.5, 0.9], (20_000, 1))
    errors, slopes = shot_noise(outputs, 20, np.random.default_rng(0))
    draws = np.random.default_rng(1).binomial(20, 0.05 + 0.9 * outputs) / 20 / 0.9
    np.testing.assert_allclose(errors.std(axis=0), draws.std(axis=0), rtol=0.03)
    ahead, _ = shot_noise(outputs + 1e-7, 20, np.random.default_rng(0))
    np.testing.assert_allclose((ahead - errors) / 1e-7, slopes, atol=1e-4)


def test_rows_move_along_their_class_and_less_where_they_are_dense():
    def moves(count):
        rng, labels = np.random.default_rng(0), np.arange(count) % 2
        rows = Rows(np.column_stack([rng.random((count, 2)), labels]), labels, np.ones(count))
        return (row_noise(rows, rng)(rows).inputs - rows.inputs).std(axis=0)

    assert moves(50)[0] > 4 * moves(1000)[0] > 0
    assert moves(50)[2] < 1e-6
