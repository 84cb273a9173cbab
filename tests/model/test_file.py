import json
import subprocess
import sys
import zipfile
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from qrbm_compile.errors import QRBMError
from qrbm_compile.ir import BoltzmannMachine, Network, ProductLayer, RotationLayer
from qrbm_compile.learn.classifier import QRBMClassifier
from qrbm_compile.model import Model, Recipe, load, save
from qrbm_compile.model import file as model_file

FORMAT_1 = Path(__file__).parents[1] / "fixtures" / "model_format_1.npz"
FORMAT_2 = FORMAT_1.with_name("model_format_2.npz")
ROTATION = RotationLayer([[0.5, -1.0], [2.0, 0.25]], [0.125, -0.75])
PRODUCT = ProductLayer([[1.0, 0.5], [0.25, 1.5]], [0.5, 2.0])
MACHINE = BoltzmannMachine([[1.0], [-2.0]], [0.5, 0.25], [3.0])


def rewritten(path, header=None, **changes):
    """The fixture with some arrays or header fields replaced. None removes an array."""
    with np.load(FORMAT_1) as original:
        arrays = dict(original)
    arrays["qrbm_model"] = json.dumps(json.loads(str(arrays["qrbm_model"])) | (header or {}))
    np.savez(path, **{name: a for name, a in (arrays | changes).items() if a is not None})
    return path


def test_format_1_still_opens():
    model = load(FORMAT_1)
    assert model.network == Network([ROTATION, PRODUCT], joint=False)
    assert model.recipe == Recipe(features="bands", bands=2, window=8, cut=True, channel="DE")
    assert model.classes == ("healthy", "磨损 $x$")
    # An impulse of 2 has the power 4 in each of four spectral lines.
    expected = (np.log(8) - np.array([-1, 0])) / np.array([5, 3])
    np.testing.assert_allclose(model.inputs([2, 0, 0, 0, 0, 0, 0, 0]), [expected])


def test_hand_built_layers_of_format_1_keep_their_joint_distribution(tmp_path):
    assert load(rewritten(tmp_path / "m.npz", {"classes": None})).network.joint


def test_format_2_opens():
    model = load(FORMAT_2)
    masked = RotationLayer(ROTATION.weights, ROTATION.bias, [[True, False], [True, True]])
    assert model.network == Network([masked, PRODUCT], joint=False)
    assert model.recipe == Recipe(
        features="bands", bands=2, window=8, cut=True, rate=8000, label="Kind", ignore=("Id", 4)
    )
    assert (repr(model.classes), model.mitigation) == ("(3, 7)", "twins")
    assert model.feature_range.tolist() == [[-2, -1], [5, 4]]
    assert (model.input_low.tolist(), model.input_high.tolist()) == ([-1, 0], [4, 3])


def test_format_3_opens():
    model = load(FORMAT_1.with_name("model_format_3.npz"))
    assert model.network == Network([RotationLayer(np.eye(3, 2), [0.125, -0.75])], joint=False)
    assert (model.recipe.categories, model.constant_rows) == ({"oil": ("dark", "clear")}, True)
    inputs = model.inputs([[1, "clear"], [None, "dark"], [3, None]])
    assert inputs.tolist() == [[0.25, 0, 1], [0.625, 1, 0], [0.75, 1, 0]]


def test_a_sparse_layer_makes_a_small_file(tmp_path):
    rng = np.random.default_rng(0)
    network = Network([ProductLayer(rng.random((512, 512)), mask=np.eye(512, dtype=bool))])
    save(network, tmp_path / "m.npz")
    assert (tmp_path / "m.npz").stat().st_size < 20_000  # Its dense angles take 2 MB.
    assert load(tmp_path / "m.npz").network == network


@pytest.mark.parametrize(
    ("saved", "expected"),
    [(PRODUCT, Network([PRODUCT])), (Network([PRODUCT, ROTATION]),) * 2, (MACHINE, MACHINE)],
)
def test_bare_networks_come_back(tmp_path, saved, expected):
    save(saved, tmp_path / "no_suffix")
    model = load(tmp_path / "no_suffix")
    assert (model.network, model.classes, model.input_low) == (expected, None, None)


def test_a_classifier_comes_back_with_its_scaling_and_column_names(tmp_path):
    table = pd.DataFrame({"rms": [10.0, 11, 50, 52], "peak": [7.0, 8, -3, -2]})
    classifier = QRBMClassifier().fit(table, ["ok", "ok", "worn", "worn"])
    save(classifier, tmp_path / "m.npz")
    model = load(tmp_path / "m.npz")
    assert model.network == classifier.network_
    assert list(model.predict(table[["peak", "rms"]])) == ["ok", "ok", "worn", "worn"]


def test_saving_overwrites_only_when_asked(tmp_path):
    path = tmp_path / "m.npz"
    save(ROTATION, path)
    with pytest.raises(QRBMError, match="already exists"):
        save(MACHINE, path)
    assert load(path).network == Network([ROTATION])
    save(MACHINE, path, overwrite=True)
    assert load(path).network == MACHINE


def test_what_could_not_be_loaded_is_not_saved(tmp_path, monkeypatch):
    with pytest.raises(QRBMError, match="not been fitted"):
        save(QRBMClassifier(), tmp_path / "m.npz")
    monkeypatch.setattr(model_file, "MAX_MODEL_BYTES", 100)
    with pytest.raises(QRBMError, match="limit"):
        save(ROTATION, tmp_path / "m.npz")
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"header": {"version": 4, "layers": 7}}, "version 4.*upgrade"),
        ({"header": {"layers": ["rotation", "laser"]}}, "unknown kind 'laser'"),
        ({"header": {"layers": []}}, "one or more"),
        ({"header": {"classes": ["a"]}}, "1 classes for 2 outputs"),
        ({"header": {"classes": ["a", "a"]}}, "different names"),
        ({"header": {"classes": [None, {}]}}, "different names"),
        ({"header": {"recipe": {}}}, "'features' is missing"),
        ({"qrbm_model": "{"}, "damaged"),
        ({"qrbm_model": np.arange(3)}, "damaged"),
        ({"qrbm_model": None, "signals": np.ones(3)}, "not a model file.*looks like data"),
        ({"layer2_scale": None}, "'layer2_scale' is missing"),
        ({"input_low": None}, "'input_low' is missing"),
        ({"input_high": np.array([-1.0, 0.0])}, "above input_low"),
        ({"layer1_bias": np.array([0, np.nan])}, "bias must be finite"),
        ({"layer1_weights": np.ones((3, 2))}, "2 features for 3 inputs"),
        ({"layer1_bias": np.array([{}, {}])}, "pickled"),
    ],
)
def test_damage_is_named(tmp_path, changes, message):
    with pytest.raises(QRBMError, match=f"bad.npz.*{message}"):
        load(rewritten(tmp_path / "bad.npz", **changes))


@settings(max_examples=150)
@given(place=st.integers(0, FORMAT_1.stat().st_size - 1), flip=st.integers(0, 255))
def test_a_cut_or_changed_byte_is_refused_or_harmless(tmp_path_factory, place, flip):
    content = bytearray(FORMAT_1.read_bytes())
    content[place] ^= flip
    path = tmp_path_factory.getbasetemp() / "changed.npz"
    path.write_bytes(content if flip else content[:place])
    try:
        model = load(path)
    except QRBMError as error:
        assert "changed.npz" in str(error)
    else:
        window = [2, 0, 1, 0, 0, 0, 0, 0]
        assert np.array_equal(model.probabilities(window), load(FORMAT_1).probabilities(window))


def test_a_file_that_unpacks_past_the_limit_is_not_unpacked(tmp_path, monkeypatch):
    np.savez_compressed(tmp_path / "m.npz", zeros=np.zeros(100_000))
    monkeypatch.setattr(model_file, "MAX_MODEL_BYTES", 10_000)
    with pytest.raises(QRBMError, match="unpacks to 800,128 bytes"):
        load(tmp_path / "m.npz")


def test_an_array_that_overstates_its_size_is_refused(tmp_path):
    with zipfile.ZipFile(tmp_path / "m.npz", "w") as archive, archive.open("a.npy", "w") as member:
        header = {"descr": "<f8", "fortran_order": False, "shape": (10**13,)}
        np.lib.format.write_array_header_1_0(member, header)
    with pytest.raises(QRBMError, match="damaged"):
        load(tmp_path / "m.npz")


def test_a_model_checks_the_rows_that_it_is_given():
    with pytest.raises(QRBMError, match=r"shape \(rows, 8\)"):
        load(FORMAT_1).predict(np.ones((2, 9)))
    with pytest.raises(QRBMError, match=r"\[0, 1\]"):
        Model.of(ROTATION).inputs([0.5, 2])
    with pytest.raises(QRBMError, match="takes no inputs"):
        Model.of(MACHINE).predict([0, 1])


def test_getting_inputs_needs_neither_scikit_learn_nor_cirq(tmp_path):
    (tmp_path / "r.csv").write_text("DE\n" + "2\n0\n0\n0\n" * 4)
    script = f"""
import sys
from qrbm_compile.model.file import load
from qrbm_compile.data.readers import read_data_for
model = load({str(FORMAT_1)!r})
inputs = read_data_for(model, "r.csv").inputs_for(model)
print(inputs.shape, {{"sklearn", "cirq"}} & {{*sys.modules}})
"""
    printed = subprocess.check_output([sys.executable, "-c", script], cwd=tmp_path, text=True)
    assert printed == "(2, 2) set()\n"


def test_a_missing_file_is_a_users_mistake(tmp_path):
    with pytest.raises(QRBMError, match=r"nope\.npz: No such file"):
        load(tmp_path / "nope.npz")
