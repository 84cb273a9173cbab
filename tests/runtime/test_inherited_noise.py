import numpy as np

import qrbm_compile as qrbm


def test_noise_on_many_inputs_does_not_shrink_a_later_product():
    rng = np.random.default_rng(0)
    between = rng.uniform(0.3, 0.7, 100)
    first = qrbm.ProductLayer(np.arcsin(np.sqrt(between))[None], scale=0)
    bump = np.pi / 2 - 4 * np.arcsin(np.sqrt(between))[:, None] + rng.normal(0, 0.08, (100, 3))
    network = qrbm.Network([first, qrbm.ProductLayer(bump, scale=4)])
    X = np.zeros((40, 1))
    exact, result = network.probabilities(X), qrbm.run(qrbm.compile(network), X, shots=500)
    assert result.raw.mean() < 0.55 * exact.mean()
    assert abs(result.probabilities.mean() - exact.mean()) < 0.03
    assert (abs(result.probabilities - exact) < 2 * result.stderr).mean() > 0.9
