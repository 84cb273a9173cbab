import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.special import logsumexp
from sklearn.neural_network import BernoulliRBM

from qrbm_compile.errors import QRBMError
from qrbm_compile.ir import BoltzmannMachine
from tests.oracles import exact_distribution, independent, random_machine, states

sides = st.integers(1, 4)


@given(sides, sides, st.integers(0, 99), st.sampled_from([0.5, 30]))
def test_exact_quantities_match_a_sum_over_every_state(n, m, seed, spread):
    machine = random_machine(n, m, seed, spread)
    v, h = states(n), states(m)
    joint = exact_distribution(machine).reshape(len(v), len(h))
    pairs = np.hsplit(states(n + m), [n])

    def same(found, expected):
        np.testing.assert_allclose(found, expected, atol=1e-10)

    same(np.exp(machine.log_probability(*pairs)), joint.ravel())
    same(machine.log_partition(), logsumexp(-machine.energy(*pairs)))
    same(np.exp(machine.log_likelihood(v)), joint.sum(axis=1))
    same(machine.hidden_distribution()[h @ 2 ** np.arange(m)], joint.sum(axis=0))
    moments = joint.sum(axis=1) @ v, joint.sum(axis=0) @ h, v.T @ joint @ h
    for found, expected in zip(machine.moments(), moments, strict=True):
        same(found, expected)


def test_a_sum_of_many_blocks_matches_independent_units():
    rng = np.random.default_rng(0)
    visible_bias, hidden_bias = rng.normal(size=100), rng.normal(size=13)
    machine = BoltzmannMachine(np.zeros((100, 13)), visible_bias, hidden_bias)
    biases = np.concatenate([visible_bias, hidden_bias])
    assert machine.log_partition() == pytest.approx(np.log1p(np.exp(biases)).sum())
    np.testing.assert_allclose(np.concatenate(machine.moments()[:2]), 1 / (1 + np.exp(-biases)))


def test_spins_give_the_same_distribution():
    given_as = random_machine(3, 2)
    s, t = 2 * states(3) - 1, 2 * states(2) - 1
    a, b, weights = given_as.visible_bias, given_as.hidden_bias, given_as.weights
    expected = np.exp((s @ a)[:, None] + t @ b + s @ weights @ t.T).ravel()
    machine = BoltzmannMachine.from_spins(weights, a, b)
    np.testing.assert_allclose(exact_distribution(machine), expected / expected.sum())


def test_a_scikit_learn_machine_keeps_its_conditionals():
    v = states(4)
    rbm = BernoulliRBM(2, random_state=0).fit(v[:5])
    machine = BoltzmannMachine.from_sklearn(rbm)
    odds = np.exp(machine.energy(v, [0, 0]) - machine.energy(v, [0, 1]))
    np.testing.assert_allclose(odds / (1 + odds), rbm.transform(v)[:, 1])
    assert np.array_equal(machine.visible_bias, rbm.intercept_visible_)


def test_gibbs_samples_follow_the_distribution_and_repeat():
    machine = random_machine(3, 2)
    bits = machine.gibbs(10_000, steps=40, seed=0)
    found = np.bincount(bits @ 2 ** np.arange(5)[::-1], minlength=32) / len(bits)
    assert abs(found - exact_distribution(machine)).sum() / 2 < 0.03
    assert np.array_equal(machine.gibbs(9, seed=1), machine.gibbs(9, seed=1))


@pytest.mark.parametrize(
    ("mistake", "message"),
    [
        (
            lambda: BoltzmannMachine([[1, 2]], [0, 0], [0, 0]),
            r"visible_bias must have shape \(1,\)",
        ),
        (lambda: BoltzmannMachine.from_sklearn(BernoulliRBM()), "fitted"),
        (lambda: random_machine(2, 1).free_energy([-1, 1]), r"lie in \[0, 1\]"),
        (lambda: random_machine(2, 1).energy(states(2), states(1)), "4 rows, but h has 2"),
        (lambda: random_machine(2, 1).gibbs(0), "samples must be"),
        (lambda: random_machine(2, 1).gibbs(1, seed=-1), "seed must be"),
        (lambda: random_machine(40, 30).log_partition(), "30 units, facing 40, is too large"),
    ],
)
def test_mistakes_are_named(mistake, message):
    with pytest.raises(QRBMError, match=message):
        mistake()


@given(st.dictionaries(st.integers(0, 3), st.integers(0, 1), max_size=3), st.integers(0, 99))
def test_a_clamped_machine_is_the_conditional_distribution(values, seed):
    machine = random_machine(4, 2, seed)
    agrees = (states(6)[:, list(values)] == list(values.values())).all(axis=1)
    weights = exact_distribution(machine)[agrees]
    np.testing.assert_allclose(exact_distribution(machine.clamp(values)), weights / weights.sum())


@pytest.mark.parametrize(
    ("values", "message"),
    [([0], "a dict"), ({2: 1}, "from 0 to 1"), ({0: 0.5}, "only 0 and 1"), ({0: 1, 1: 1}, "all 2")],
)
def test_clamping_names_mistakes(values, message):
    with pytest.raises(QRBMError, match=message):
        random_machine(2, 2).clamp(values)


def test_values_between_zero_and_one_are_probabilities_as_in_training():
    machine, x = random_machine(4, 2), np.array([0.2, 0.9, 1.0, 0.5])
    joint = np.log(exact_distribution(machine).reshape(16, 4))
    assert machine.log_probability(x, states(2)) == pytest.approx(independent(x) @ joint)
    assert machine.log_likelihood(x) == pytest.approx(np.logaddexp.reduce(independent(x) @ joint))
    assert machine.log_likelihood(x) < independent(x) @ machine.log_likelihood(states(4))


@pytest.mark.parametrize(("n", "m"), [(4, 2), (3, 5)])
def test_covariances_are_those_of_every_state(n, m):
    machine = random_machine(n, m)
    expected = np.cov(states(n + m)[:, :n].T, aweights=exact_distribution(machine), ddof=0)
    assert machine.covariances() == pytest.approx(expected * (1 - np.eye(n)))
