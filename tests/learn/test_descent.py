from functools import partial

import numpy as np
import pytest

from qrbm_compile.ir import Network
from qrbm_compile.learn.descent import evaluate
from qrbm_compile.learn.initialisation import initial_layers
from qrbm_compile.learn.losses import cross_entropy, few_shot_loss, squared_error
from qrbm_compile.learn.neurons import NEURONS
from qrbm_compile.learn.rows import Rows
from qrbm_compile.learn.selection import sparse_layers

LOSSES = {  # Each beside its definition, for outputs P and one-hot targets T.
    "squared": (squared_error, lambda P, T: ((P - T) ** 2).sum(axis=1) / 2),
    "entropy": (
        partial(cross_entropy, sharpness=5),
        lambda P, T: np.log(np.exp(5 * P).sum(axis=1)) - 5 * (P * T).sum(axis=1),
    ),
    "few shots": (
        partial(few_shot_loss, sharpness=2),
        lambda P, T: few_shot_loss(P, T, sharpness=2)[0],
    ),
}


@pytest.mark.parametrize("neuron", NEURONS)
@pytest.mark.parametrize("name", LOSSES)
@pytest.mark.parametrize("start", [initial_layers, partial(sparse_layers, fan_in=2)])
def test_gradients_match_finite_differences_at_depth_three(neuron, name, start):
    loss, definition = LOSSES[name]
    rng = np.random.default_rng(0)
    X, labels = rng.random((9, 4)), np.arange(9) % 3
    weights = rng.random(9)
    X[0, :2] = 0, 1
    layers = start(NEURONS[neuron], X, labels, (5, 3), rng=rng)
    arrays = [array for layer in layers for array in (layer.matrix, layer.vector)]
    for array in arrays:
        array += rng.normal(0, 0.2, array.shape)

    def exact_loss():
        network = Network(layer.freeze() for layer in layers)
        return (weights * definition(network.probabilities(X), np.eye(3)[labels])).mean()

    value, gradients = evaluate(layers, Rows(X, labels, weights), loss)
    assert value == pytest.approx(exact_loss())
    for array, gradient in zip(arrays, gradients(), strict=True):
        assert abs(gradient).max() > 1e-5
        for index in np.ndindex(array.shape):
            array[index] += 1e-6
            ahead = exact_loss()
            array[index] -= 2e-6
            behind = exact_loss()
            array[index] += 1e-6
            assert gradient[index] == pytest.approx((ahead - behind) / 2e-6, abs=1e-8)


@pytest.mark.parametrize("neuron", NEURONS)
def test_a_wide_deep_network_starts_alive_with_distinct_units(neuron):
    rng = np.random.default_rng(0)
    X, labels = rng.random((40, 2048), np.float32), np.arange(40) % 4
    layers = initial_layers(NEURONS[neuron], X, labels, (200, 150, 120), rng)
    assert len(np.unique(layers[0].matrix, axis=1).T) == 200
    for layer in layers:
        X = layer.forward(X)[0]
        assert 0.1 < X.mean() < 0.9
        assert X.std(axis=0).min() > 1e-4
    assert np.array_equal(X.argmax(axis=1), labels)
