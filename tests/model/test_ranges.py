import os
from pathlib import Path

import numpy as np
import pytest
from sklearn.datasets import load_digits, load_wine

from qrbm_compile import Model, Network, QRBMError, RotationLayer, load
from qrbm_compile.data.dataset import Dataset
from qrbm_compile.model import Recipe

BANDS = Recipe(features="bands", bands=16, window=2048)
SPECTRUM = Recipe(features="spectrum", window=2048)


def model_for(rows, recipe=None):
    recipe = recipe or Recipe()
    features = recipe.extract(rows)
    network = Network([RotationLayer(np.ones((features.shape[1], 2)), [0, 1])])
    return Model.trained_on(features, network, recipe=recipe)


def real(name, array):
    if "QRBM_DATA" not in os.environ:
        pytest.skip("QRBM_DATA names no folder of real data.")
    return np.load(Path(os.environ["QRBM_DATA"], f"{name}.npz"))[array].astype(float)


def spur(recipe):
    return real("phm09_spur_train", "signals"), real("phm09_spur_test", "signals"), recipe


def split(rows):
    return np.delete(rows, slice(None, None, 5), axis=0), rows[::5], None


DATA = {
    "wine": lambda: split(load_wine().data),
    "digits": lambda: split(load_digits().data),
    "mnist": lambda: split(real("mnist_10k", "features")[:2500]),
    "bands": lambda: spur(BANDS),
    "spectrum": lambda: spur(SPECTRUM),
}


@pytest.mark.parametrize("name", DATA)
def test_faulty_rows_are_caught_at_any_share_and_real_ones_are_not(name):
    training, test, recipe = DATA[name]()
    model = model_for(training, recipe)
    assert model.unusable(test).mean() <= 0.01
    for faulty in 0 * test, np.ones_like(test) * test.mean(axis=1, keepdims=True), 1000 * test:
        for count in 1, len(test) // 3, len(test) - 1:
            unusable = Dataset(np.vstack([faulty[:count], test[count:]])).unusable_for(model)
            assert unusable[:count].all()
            assert unusable[count:].sum() <= 0.01 * len(test)


@pytest.mark.parametrize(("columns", "most"), [(1, 5), (3, 5), (20, 1)])
def test_a_constant_row_is_ordinary_among_few_columns_or_bits(columns, most):
    rows = np.random.default_rng(0).integers(0, most + 1, (100, columns)).astype(float)
    constant = np.outer([0, 1, 1000], np.ones(columns))
    assert model_for(rows).unusable(constant).tolist() == [False, False, True]


def test_empty_rows_are_ordinary_if_training_had_them():
    counts = np.random.default_rng(0).poisson(0.05, (300, 50)).astype(float)
    assert not model_for(counts).unusable(np.zeros(50))
    assert model_for(counts[counts.any(axis=1)]).unusable(np.zeros(50))


def test_weak_magnitudes_are_caught_and_a_quiet_class_is_not():
    loud, quiet = np.random.default_rng(0).rayleigh(size=(2, 40, 300)) / [[[1]], [[20]]]
    assert model_for(loud).unusable(quiet).all()
    assert not model_for(np.vstack([loud, quiet[:20]])).unusable(quiet[20:]).any()


def test_predict_names_the_rows_and_can_be_told_to_go_on():
    rows = load_wine().data
    model = model_for(rows)
    rows[[2, 40]] = 0
    with pytest.raises(QRBMError, match=r"2 of 178 rows .*: 3, 41\).*Model.unusable"):
        model.predict(rows)
    assert len(model.predict(rows, allow_clipping=True)) == 178


def test_steep_scaling_makes_no_row_unusable():
    rows = load_wine().data
    middle, network = np.median(rows, axis=0), model_for(rows).network
    model = Model.trained_on(rows, network, input_low=middle, input_high=middle + 1e-3)
    assert not model.unusable(rows).any()


@pytest.mark.parametrize("version", [1, 2])
def test_stored_models_get_the_check(version):
    model = load(Path(__file__).parents[1] / "fixtures" / f"model_format_{version}.npz")
    impulse = np.eye(8)[0]
    assert model.unusable([2 * impulse, np.ones(8), 2000 * impulse]).tolist() == [False, True, True]
