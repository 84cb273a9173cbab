import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from sklearn.datasets import load_digits, make_moons
from sklearn.model_selection import train_test_split

from qrbm_compile import QRBMClassifier, SpectralMagnitudes, simulate_gearbox

both_neurons = pytest.mark.parametrize("neuron", ["rotation", "product"])


@both_neurons
@settings(max_examples=25, deadline=None)
@given(
    st.integers(1, 20),
    st.lists(st.integers(1, 12), max_size=3),
    st.integers(1, 6),
    st.integers(2, 5),
)
def test_any_shape_keeps_its_sizes_and_its_fan_in(neuron, features, hidden, fan_in, classes):
    X, y = np.random.default_rng(0).random((7, features)), np.arange(7) % classes
    X[:, 0] = 1
    network = QRBMClassifier(hidden, neuron, fan_in=fan_in, max_iter=2).fit(X, y).network_
    assert network.sizes == (features, *hidden, classes)
    for layer, used in zip(network.layers, network.units_in_use(), strict=True):
        assert layer.fan_in.max() <= fan_in
        assert np.array_equal(np.flatnonzero(layer.fan_in), used)


@both_neurons
def test_units_read_the_features_that_matter(neuron):
    X = np.random.default_rng(0).normal(size=(300, 40))
    model = QRBMClassifier(neuron=neuron, fan_in=2).fit(X, X[:, 7] > X[:, 30])
    assert model.network_.layers[0].inputs_of(1).tolist() == [7, 30]
    assert model.score(X, X[:, 7] > X[:, 30]) > 0.95


def test_sixteen_pixels_a_class_tell_the_digits_to_product_units():
    X, X_test, y, y_test = train_test_split(*load_digits(return_X_y=True), random_state=0)
    assert QRBMClassifier(neuron="product", fan_in=16).fit(X, y).score(X_test, y_test) >= 0.94


@both_neurons
@pytest.mark.parametrize("hidden", [(1800,), (1800, 1024, 800, 400)])
def test_the_paper_s_networks_learn_with_few_units(neuron, hidden):
    signals, y = simulate_gearbox(50)
    X = SpectralMagnitudes().fit_transform(signals)
    model = QRBMClassifier(hidden, neuron, fan_in=16, max_iter=50).fit(X[:80], y[:80])
    assert model.score(X[80:], y[80:]) > 0.88
    assert sum(map(len, model.network_.units_in_use())) < 400


def test_a_sparse_hidden_layer_learns_what_no_line_separates():
    X, y = make_moons(600, noise=0.1, random_state=0)
    model = QRBMClassifier(32, "product", fan_in=8).fit(X[:300], y[:300])
    assert model.score(X[300:], y[300:]) > 0.95
