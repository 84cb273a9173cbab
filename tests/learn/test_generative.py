"""The unsupervised QRBM, held against sums over every state and Cirq's own simulator."""

from pathlib import Path

import cirq
import numpy as np
import pytest
from sklearn.base import clone
from sklearn.datasets import load_digits
from sklearn.exceptions import NotFittedError
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import r2_score
from sklearn.model_selection import train_test_split
from sklearn.pipeline import make_pipeline

import qrbm_compile as qrbm
from qrbm_compile.learn import likelihood
from tests.oracles import exact_distribution, measured_distribution, states

DIGITS = load_digits()
POOLED = DIGITS.images.reshape(-1, 4, 2, 4, 2).mean(axis=(2, 4)).reshape(-1, 16) > 7
SEVEN = POOLED[:, [0, 1, 2, 5, 6, 9, 10]]  # The first pixel is always white.


@pytest.fixture(scope="module")
def model():
    return qrbm.QRBM(3, max_iter=200).fit(SEVEN)


def shares(bits):
    return (bits[:, None] == states(bits.shape[1])).all(axis=2).mean(axis=0)


def missed_covariance(samples, data):
    found, wanted = (np.triu(np.cov(rows.T.astype(float)), 1) for rows in (samples, data))
    return np.linalg.norm(found - wanted) / np.linalg.norm(wanted)


def test_the_likelihood_sums_to_one_and_is_what_the_circuit_measures(model):
    chances = np.exp(model.score_samples(states(7)))
    assert chances.sum() == pytest.approx(1, abs=1e-12)
    assert chances == pytest.approx(exact_distribution(model.decoder_, model.prior_), abs=1e-12)
    (circuit,) = qrbm.compile(model.decoder_).circuits(model.prior_)
    assert chances == pytest.approx(measured_distribution(circuit), abs=1e-9)


@pytest.mark.parametrize("backend", ["exact", "simulator"])
def test_noiseless_samples_follow_the_likelihood(model, backend):
    chances = np.exp(model.score_samples(states(7)))
    gaps = abs(shares(model.sample(20_000, backend=backend)) - chances)
    assert (gaps < 4.5 * np.sqrt(chances / 20_000) + 1e-4).all()


def test_gradients_are_those_of_the_loss():
    rng = np.random.default_rng(0)
    arrays, rows = [rng.normal(0, 0.3, shape) for shape in ((2, 4), 4, 2)], rng.random((9, 4)) > 0.5
    decoder = likelihood._Decoder(*arrays, np.full(4, True))

    def loss():
        machine = decoder.machine()
        chances = exact_distribution(machine.decoder, machine.prior)
        gap = np.cov(states(4).T, aweights=chances, ddof=0) - np.cov(rows.T, ddof=0)
        penalty = 2 * np.square(np.triu(gap, 1)).sum()
        decay = likelihood._WEIGHT_DECAY * np.square(arrays[0]).sum() / 2
        return 7 * penalty + decay - np.log(chances[rows @ [8, 4, 2, 1]]).mean()

    for array, gradient in zip(
        arrays, likelihood._gradients(decoder, 1.0 * rows, 1, 7), strict=True
    ):
        before, nudge = loss(), rng.normal(0, 1e-7, array.shape)
        array += nudge
        assert loss() - before == pytest.approx((gradient * nudge).sum(), rel=1e-4)


def test_four_latent_units_keep_the_covariances_of_digits_on_noisy_willow():
    model = qrbm.QRBM(4, max_iter=600).fit(POOLED)
    assert missed_covariance(model.sample(10_000, backend="qvm"), POOLED) < 0.3


def test_eight_latent_units_rival_the_classical_machine_in_few_gates():
    train, test = train_test_split(1.0 * (DIGITS.data > 7), random_state=0)
    model = qrbm.QRBM(8, max_iter=1000).fit(train)
    assert model.score(test) > qrbm.train_boltzmann(train, 8).log_likelihood(test).mean() - 0.6
    assert qrbm.compile(model.decoder_).report().two_qubit_gates < 1.7 * model.decoder_.mask.sum()
    rebuilt = model.inverse_transform(model.transform(test))
    assert r2_score(test, rebuilt, multioutput="variance_weighted") > 0.4


def test_pruning_spares_the_gates_of_features_that_say_nothing(model):
    assert model.decoder_.fan_in.tolist() == [0] + [3] * 6
    assert qrbm.QRBM(3, max_iter=20, pruning=0).fit(SEVEN).decoder_.mask is None


def test_circuits_encode_and_decode_as_the_closed_form_does(model):
    codes = model.transform(SEVEN[:3])
    for backend in "simulator", "qvm", cirq.Simulator(seed=0):
        options = {"backend": backend, "shots": 4000}
        assert model.transform(SEVEN[:3], **options) == pytest.approx(codes, abs=0.06)
        rebuilt = model.inverse_transform(codes, **options)
        assert rebuilt == pytest.approx(model.inverse_transform(codes), abs=0.06)
        assert model.result_.shots == 4000


def test_a_folder_answers_again_without_new_shots(model, tmp_path):
    class Counting(cirq.Simulator):
        calls = 0

        def run_sweep(self, *args, **options):
            Counting.calls += 1
            return super().run_sweep(*args, **options)

    first = model.sample(50, backend=Counting(), folder=tmp_path / "run")
    calls = Counting.calls
    np.testing.assert_array_equal(
        model.sample(50, backend=Counting(), folder=tmp_path / "run"), first
    )
    assert Counting.calls == calls > 0


def test_it_works_in_a_pipeline_and_clones_share_a_sampler():
    sampler = cirq.Simulator()
    assert clone(qrbm.QRBM(backend=sampler)).backend is sampler
    pipeline = make_pipeline(qrbm.QRBM(2, max_iter=200), LogisticRegression())
    X, y = DIGITS.data[DIGITS.target < 2] > 7, DIGITS.target[DIGITS.target < 2]
    assert clone(pipeline).fit(X, y).score(X, y) > 0.9
    assert pipeline.fit(X, y)[0].get_feature_names_out().tolist() == ["qrbm0", "qrbm1"]


@pytest.mark.parametrize("X", [[[1, 0, 1]], [[0.3], [0.9]], np.zeros((5, 3))])
def test_data_without_correlations_still_gives_its_means(X):
    model = qrbm.QRBM(2, max_iter=200).fit(X)
    samples = model.sample(4000, backend="simulator")
    assert samples.mean(axis=0) == pytest.approx(np.mean(X, axis=0), abs=0.04)


def test_a_saved_model_comes_back_whole(model, tmp_path):
    qrbm.save(model, tmp_path / "model.npz")
    again = qrbm.QRBM.from_model(qrbm.load(tmp_path / "model.npz"))
    assert (again.encoder_, again.machine_) == (model.encoder_, model.machine_)
    np.testing.assert_array_equal(again.sample(20), model.sample(20))
    np.testing.assert_array_equal(again.transform(SEVEN), model.transform(SEVEN))
    with pytest.raises(qrbm.QRBMError, match="Save the QRBM itself"):
        qrbm.save(model.machine_, tmp_path / "half.npz")


def test_a_model_of_format_3_opens():
    stored = qrbm.load(Path(__file__).parents[1] / "fixtures" / "qrbm_format_3.npz")
    # The model learned that two pairs of bits are opposites.
    likely, unlikely = qrbm.QRBM.from_model(stored).score_samples([[1, 1, 0, 0], [1, 0, 1, 0]])
    assert likely == pytest.approx(np.log(0.5), abs=0.05) and unlikely < -8


def test_mistakes_are_named(model):
    with pytest.raises(qrbm.QRBMError, match="at most 12 latent"):
        qrbm.QRBM(13).fit(SEVEN)
    with pytest.raises(qrbm.QRBMError, match=r"\[0, 1\]"):
        qrbm.QRBM().fit(DIGITS.data)
    with pytest.raises(qrbm.QRBMError, match="7 features"):
        model.transform(POOLED)
    with pytest.raises(qrbm.QRBMError, match="one circuit of 10 connected qubits"):
        qrbm.compile(model.machine_, max_qubits=9)
    with pytest.raises(qrbm.QRBMError, match="budget"):
        model.sample(1000, backend="qvm", budget=0.01)
    with pytest.raises(qrbm.QRBMError, match="for classifiers"):
        model.transform(SEVEN, backend="qvm", shots="auto")
    with pytest.raises(NotFittedError):
        qrbm.QRBM().sample()
