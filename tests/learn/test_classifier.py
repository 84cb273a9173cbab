import cirq
import joblib
import numpy as np
import pytest
from scipy.sparse import csr_array
from sklearn.base import clone
from sklearn.datasets import load_iris, load_wine, make_blobs, make_classification
from sklearn.exceptions import ConvergenceWarning, NotFittedError
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import balanced_accuracy_score
from sklearn.model_selection import GridSearchCV, cross_val_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.utils import get_tags
from sklearn.utils.estimator_checks import check_estimator
from sklearn.utils.validation import check_is_fitted

from qrbm_compile.data.gearbox import simulate_gearbox
from qrbm_compile.errors import QRBMError
from qrbm_compile.learn.classifier import QRBMClassifier
from qrbm_compile.learn.features import BandEnergies, SpectralMagnitudes

IRIS = load_iris(return_X_y=True)
both_neurons = pytest.mark.parametrize("neuron", ["rotation", "product"])


@pytest.mark.parametrize(
    "options", [{}, {"hidden_layer_sizes": (4,), "neuron": "product"}, {"fan_in": 2}]
)
def test_it_is_a_scikit_learn_estimator(options):
    results = check_estimator(QRBMClassifier(max_iter=10, **options), on_skip=None)
    assert sum(result["status"] == "passed" for result in results) > 40


def test_it_is_tuned_in_a_pipeline_from_several_threads():
    pipeline = make_pipeline(BandEnergies(), QRBMClassifier(max_iter=50))
    grid = {"bandenergies__bands": [1, 16], "qrbmclassifier__neuron": ["rotation", "product"]}
    with joblib.parallel_config("threading"):
        search = GridSearchCV(pipeline, grid, cv=2, n_jobs=2).fit(*simulate_gearbox(20))
    assert search.best_params_["bandenergies__bands"] == 16
    assert search.score(*simulate_gearbox(30, seed=1)) > 0.9


@both_neurons
@pytest.mark.parametrize("hidden", [(), (8,), (6, 6)])
def test_it_learns_and_predicts_its_network_s_largest_output(neuron, hidden):
    X, y = load_wine(return_X_y=True)
    model = QRBMClassifier(hidden, neuron).fit(X[::2], y[::2])
    assert model.score(X[1::2], y[1::2]) > 0.92
    assert model.loss_curve_[-1] < model.loss_curve_[0]
    assert model.network_.sizes == (13, *hidden, 3)
    inputs = np.clip((X - model.input_low_) / (model.input_high_ - model.input_low_), 0, 1)
    assert np.array_equal(model.predict(X), model.network_.probabilities(inputs).argmax(axis=1))


@both_neurons
def test_the_paper_s_training_lowers_the_squared_error_until_it_is_tolerated(neuron):
    X, y = IRIS
    calls = []
    model = QRBMClassifier(neuron=neuron, loss="squared_error", solver="gd", tol=0.2)
    curve = model.fit(X, y, progress=lambda *call: calls.append(call)).loss_curve_
    assert (np.diff(curve) < 0).all()
    assert curve[-1] <= 0.2 < curve[-2]
    errors = model.network_outputs(X) - np.eye(3)[y]
    assert (errors**2).sum(axis=1).mean() / 2 == pytest.approx(curve[-1], abs=1e-5)
    assert (calls[0], calls[-1]) == ((1, 300), (model.n_iter_, model.n_iter_))


@both_neurons
def test_plain_descent_is_stable_in_a_wide_network(neuron):
    X, y = np.random.default_rng(0).random((40, 1000)), np.arange(40) % 4
    model = QRBMClassifier(300, neuron, loss="squared_error", solver="gd", tol=0, max_iter=20)
    curve = model.fit(X, y).loss_curve_
    assert curve[-1] < 0.8 * curve[0]


def test_a_learning_rate_that_ruins_the_network_is_reported():
    with pytest.warns(ConvergenceWarning, match="Lower learning_rate"):
        QRBMClassifier(solver="gd", learning_rate=100, max_iter=5).fit(*IRIS)


def test_large_data_trains_in_batches_even_when_sorted_by_class():
    X, y = make_blobs(6000, centers=[[0, 0], [4, 0], [0, 4]], shuffle=False, random_state=0)
    model = QRBMClassifier(max_iter=5).fit(X, y)
    assert model.loss_curve_[-1] < model.loss_curve_[0]
    assert model.score(X, y) > 0.95


def test_the_seed_decides_the_network():
    first, again, other = (
        QRBMClassifier(4, max_iter=5, random_state=seed).fit(*IRIS).network_ for seed in (1, 1, 2)
    )
    assert first == again != other


@both_neurons
def test_units_outliers_and_constant_features_do_not_matter(neuron):
    X, y = IRIS
    awkward = np.column_stack([X * [1e-12, 1, 1e12, 1] + [0, 1e9, 0, 0], np.full(len(X), 1e20)])
    awkward[0, 3] = -1e6
    assert QRBMClassifier(neuron=neuron).fit(awkward, y).score(awkward, y) > 0.93
    blank = QRBMClassifier(3, neuron, max_iter=5).fit(np.zeros((4, 2)), [0, 0, 0, 1])
    assert np.isfinite(blank.predict_proba([[1, 2]])).all()


def test_training_for_hardware_withstands_noisy_hidden_units():
    signals, y = simulate_gearbox(120)
    X = BandEnergies(8).fit_transform(signals)

    def noisy_accuracy(**options):
        """Over 20 devices, which damp every unit by a fifth and give it a bias of its own."""
        model = QRBMClassifier(8, "product", **options).fit(X[:80], y[:80])
        rng, scores = np.random.default_rng(0), []
        for _ in range(20):
            x = model.network_inputs(X[80:])
            for layer in model.network_.layers:
                bias = rng.normal(0, 0.02, layer.shape[1])
                x = rng.binomial(1000, 0.1 + bias + 0.8 * layer.probabilities(x)) / 1000
            scores.append((model.classes_[x.argmax(axis=1)] == y[80:]).mean())
        return np.mean(scores)

    assert noisy_accuracy() > max(0.9, noisy_accuracy(for_hardware=False) + 0.01)


def test_it_predicts_through_compiled_circuits():
    X, y = IRIS
    model = QRBMClassifier().fit(X, y)
    exact = model.network_outputs(X[::25])
    model.set_params(backend="simulator", shots=4000)
    assert 0 < abs(model.network_outputs(X[::25]) - exact).max() < 0.04
    assert np.array_equal(model.predict(X[::25]), y[::25])


def test_it_is_cross_validated_on_a_sampler_that_cannot_be_copied():
    model = QRBMClassifier(max_iter=30, backend=cirq.Simulator(), target="ideal", shots=200)
    assert clone(make_pipeline(model))[0].backend is model.backend
    assert get_tags(model).non_deterministic
    assert not get_tags(QRBMClassifier()).non_deterministic
    X, y = IRIS
    assert cross_val_score(model, X[:100:10], y[:100:10], cv=2).min() == 1


def test_the_mitigation_reaches_the_run():
    X, y = IRIS
    model = QRBMClassifier(max_iter=5, backend="qvm").fit(X, y)
    default = model.network_outputs(X[:2])
    assert not np.array_equal(default, model.set_params(mitigation="none").network_outputs(X[:2]))


def test_automatic_shots_stay_within_the_budget_and_tuning_takes_a_thousand():
    X, y = (array[::5] for array in IRIS)
    model = QRBMClassifier(max_iter=100, backend="qvm", shots="auto").fit(X, y)
    assert model.score(X, y) > 0.9
    with pytest.raises(QRBMError, match="budget"):
        model.set_params(budget=1e-6).predict(X)
    totals = set()
    for shots in (None, 1000):
        model.tune(X, y, "simulator", shots=shots, steps=1, progress=lambda _, n: totals.add(n))
    assert len(totals) == 1


def test_a_failed_fit_leaves_it_unfitted():
    model = QRBMClassifier(max_iter=1).fit(*IRIS)
    with pytest.raises(QRBMError, match="one class"):
        model.fit([[0], [1]], [0, 0])
    with pytest.raises(NotFittedError):
        check_is_fitted(model)


def test_rows_in_other_units_are_named_and_still_get_a_class():
    X, y = IRIS
    model = QRBMClassifier(max_iter=1).fit(X, y)
    with pytest.warns(UserWarning, match=r"1 of 3 rows \(counting from 1: 2\)"):
        assert len(model.predict(X[:3] * [[1], [9.81], [1]])) == 3


@both_neurons
def test_balanced_classes_find_a_rare_one_as_logistic_regression_does(neuron):
    X, y = make_classification(5000, 6, weights=[0.966], class_sep=0.7, flip_y=0, random_state=1)

    def score(model):
        return balanced_accuracy_score(y[2500:], model.fit(X[:2500], y[:2500]).predict(X[2500:]))

    balanced = score(QRBMClassifier(neuron=neuron, class_weight="balanced"))
    assert balanced > score(LogisticRegression(class_weight="balanced")) - 0.02
    assert balanced > score(QRBMClassifier(neuron=neuron)) + 0.05


def test_a_weight_counts_as_that_many_rows_in_any_order_or_storage():
    X, y = IRIS
    weights = np.arange(150) % 3
    model = QRBMClassifier(3, class_weight="balanced", max_iter=5)
    weighted = model.fit(csr_array(X), y, sample_weight=weights).network_
    assert weighted == model.fit(X.repeat(weights, 0)[::-1], y.repeat(weights)[::-1]).network_
    with pytest.raises(QRBMError, match="none negative"):
        model.fit(X, y, sample_weight=weights - 1)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"neuron": "relu"}, "neuron must be one of 'rotation', 'product'"),
        ({"class_weight": "even"}, "class_weight"),
        ({"class_weight": {0: -1}}, "class_weight must have no negative"),
        ({"class_weight": {"rose": 2}}, "not in class_weight"),
        ({"fan_in": 0}, "fan_in must be a whole number from 1"),
        ({"training_shots": 0}, "training_shots must be a whole number from 1"),
        ({"loss": "hinge"}, "loss must be one of"),
        ({"solver": ["adam"]}, "solver must be one of"),
        ({"hidden_layer_sizes": (4, 0)}, "hidden layer's size"),
        ({"hidden_layer_sizes": "8"}, "hidden layer's size"),
        ({"hidden_layer_sizes": (60_000, 60_000)}, "too large"),
        ({"hidden_layer_sizes": (2,) * 99}, "number of hidden layers"),
        ({"learning_rate": -1}, "learning_rate must be"),
        ({"sharpness": np.nan}, "sharpness must be"),
        ({"max_iter": 2.5}, "max_iter must be"),
        ({"batch_size": 0}, "batch_size must be"),
        ({"tol": None}, "tol must be"),
        ({"for_hardware": "no"}, "for_hardware must be"),
        ({"random_state": -1}, "seed must be"),
    ],
)
def test_bad_options_are_named(options, message):
    with pytest.raises(QRBMError, match=message):
        QRBMClassifier(**options).fit(*IRIS)


@pytest.mark.parametrize(
    ("X", "y", "message"),
    [
        ([[0], [1]], ["a", "a"], "one class: a"),
        ([[0], [np.nan]], [0, 1], "NaN"),
        ([[0], [1]], np.eye(2), "y.argmax"),
        (csr_array((2**14, 2**14)), [0, 1], "fewer features"),
    ],
)
def test_bad_data_is_named(X, y, message):
    with pytest.raises(QRBMError, match=message):
        QRBMClassifier().fit(X, y)


@pytest.fixture
def real_score(gearbox_data):
    train, test = (np.load(gearbox_data / f"phm09_spur_{part}.npz") for part in ("train", "test"))

    def score(*steps):
        pipeline = make_pipeline(*steps).fit(train["signals"], train["labels"])
        return pipeline.score(test["signals"], test["labels"])

    return score


@both_neurons
def test_sixteen_bands_classify_a_real_gearbox(real_score, neuron):
    assert real_score(BandEnergies(16), QRBMClassifier(neuron=neuron)) >= 0.95


@pytest.mark.parametrize(("hidden", "margin"), [((1800,), 0.02), ((1800, 1024, 800, 400), 0.05)])
def test_the_paper_s_networks_keep_up_with_logistic_regression(real_score, hidden, margin):
    baseline = real_score(SpectralMagnitudes(), StandardScaler(), LogisticRegression())
    assert real_score(SpectralMagnitudes(), QRBMClassifier(hidden, "product")) >= baseline - margin


def test_eight_bands_survive_the_noisy_machine(real_score):
    exact = real_score(BandEnergies(8), QRBMClassifier())
    assert real_score(BandEnergies(8), QRBMClassifier(backend="qvm")) >= exact - 0.05
