from itertools import product

import numpy as np
import pytest

from qrbm_compile.errors import QRBMError
from qrbm_compile.ir import BoltzmannMachine
from qrbm_compile.program import compile
from qrbm_compile.runtime import sample
from qrbm_compile.runtime.result import load_result
from tests.runtime.conftest import rotation


def machine(n, m):
    rng = np.random.default_rng(n)
    return BoltzmannMachine(rng.normal(0, 1.5, (n, m)), rng.normal(0, 1, n), rng.normal(0, 1, m))


def by_enumeration(rbm, samples):
    """The distance, the moment error and the covariance error, from a table of every state."""
    n, m = rbm.weights.shape
    states = np.array(list(product((0, 1), repeat=n + m)))
    v, h = states[:, :n], states[:, n:]
    exact = np.exp(v @ rbm.visible_bias + h @ rbm.hidden_bias + ((v @ rbm.weights) * h).sum(1))
    drawn = np.hstack([samples.visible, samples.hidden])
    gap = (drawn[:, None] == states).all(axis=2).mean(axis=0) - exact / exact.sum()
    moments = np.concatenate([gap @ states, ((v.T * gap) @ h).ravel()])
    wanted = np.triu(np.cov(v.T, aweights=exact, ddof=0), 1)
    missed = np.triu(np.cov(samples.visible.T, ddof=0), 1) - wanted
    return abs(gap).sum() / 2, abs(moments).mean(), np.linalg.norm(missed) / np.linalg.norm(wanted)


@pytest.mark.parametrize("backend", ["exact", "simulator"])
@pytest.mark.parametrize("shape", [(4, 2), (2, 3)])
def test_noiseless_samples_are_at_the_floor(shape, backend):
    rbm = machine(*shape)
    samples = sample(compile(rbm), backend, 5000)
    assert (samples.visible.shape, samples.hidden.shape) == ((5000, shape[0]), (5000, shape[1]))
    errors = samples.distance, samples.moment_error, samples.covariance_error
    assert errors == pytest.approx(by_enumeration(rbm, samples))
    assert 0.5 < samples.distance / samples.distance_floor < 1.6
    assert 0.2 < samples.moment_error / samples.moment_floor < 2.5


def test_noise_shows_above_the_floor(tmp_path):
    rbm = machine(4, 2)
    samples = sample(compile(rbm, "weber"), "qvm", 5000)
    assert samples.distance == pytest.approx(by_enumeration(rbm, samples)[0])
    assert samples.distance > 3 * samples.distance_floor
    assert repr(samples).startswith("Samples(5,000 from qvm: distance 0.")
    samples.save(tmp_path / "samples.npz")
    with np.load(tmp_path / "samples.npz") as saved:
        np.testing.assert_array_equal(saved["hidden"], samples.hidden)


def test_mistakes_are_named():
    with pytest.raises(QRBMError, match="Boltzmann"):
        sample(compile(rotation(2, 2)))
    with pytest.raises(QRBMError, match="compile"):
        sample(machine(2, 2))
    with pytest.raises(QRBMError, match="shots"):
        sample(machine(2, 2), "exact", 10**9)


@pytest.mark.parametrize("visible", [1, 3])
def test_a_file_keeps_the_covariance_error_or_that_there_is_none(visible, tmp_path):
    samples = sample(machine(visible, 2), "exact")
    samples.save(tmp_path / "samples.npz")
    np.testing.assert_equal(vars(load_result(tmp_path / "samples.npz")), vars(samples))
    assert np.isnan(samples.covariance_floor) == (visible == 1)
