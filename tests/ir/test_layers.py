import copy
import dataclasses
import itertools
import pickle
import subprocess
import sys

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays
from scipy.sparse import csr_array
from sklearn.preprocessing import MinMaxScaler

import qrbm_compile as qrbm
from qrbm_compile.errors import QRBMError
from qrbm_compile.ir import KINDS, Network, ProductLayer, RotationLayer, check_inputs, scale_inputs
from tests.oracles import (
    exact_distribution,
    random_machine,
    random_product,
    random_rotation,
    states,
)

inputs = st.sampled_from([0, 0.5, 1]) | st.floats(0, 1)
angles = st.sampled_from([0, np.pi, -np.pi / 2]) | st.floats(-7, 7)


@given(arrays(float, 4, elements=inputs), arrays(float, (5, 3), elements=angles))
def test_a_rotation_layer_averages_over_its_visibles(x, values):
    weights, bias = values[:4], values[4]
    expected = sum(
        np.where(v, x, 1 - x).prod() * (1 + np.sin(bias + np.array(v) @ weights)) / 2
        for v in itertools.product([0, 1], repeat=4)
    )
    np.testing.assert_allclose(
        RotationLayer(weights, bias).probabilities(x), [expected], atol=1e-12
    )


@given(arrays(float, 4, elements=inputs), arrays(float, (4, 4), elements=angles))
def test_a_product_layer_multiplies_its_visibles(x, values):
    scale, thetas = values[:, 0], values[:, 1:]
    expected = (np.sin((scale * np.arcsin(x**0.5))[:, None] + thetas) ** 2).prod(axis=0)
    np.testing.assert_allclose(ProductLayer(thetas, scale).probabilities(x), [expected], atol=1e-12)


def test_a_network_chains_layers_of_either_kind_over_any_number_of_rows():
    first, second = random_rotation(2, 3000), random_product(3000, 1)
    second = ProductLayer(np.pi / 2 + second.angles / 100, 0.01)
    network = Network([first, second])
    X = np.random.default_rng(0).random((1500, 2))  # More than one block.
    assert network.sizes == (2, 3000, 1)
    np.testing.assert_allclose(
        network.probabilities(X), second.probabilities(first.probabilities(X))
    )
    assert network.probabilities(X[:0]).shape == (0, 1)


def test_layers_are_frozen_values():
    weights = np.ones((2, 3))
    layer = RotationLayer(weights, [0, 1, 2])
    weights[0, 0] = 5
    twin = RotationLayer([[1, 1, 1]] * 2, [0, 1, 2])
    assert len({Network([layer]), Network([twin])}) == 1
    assert layer != RotationLayer(weights, [0, 1, 2])
    assert RotationLayer([[1]], [1]) != ProductLayer([[1]], [1])
    assert not copy.deepcopy(layer).weights.flags.writeable
    with pytest.raises(dataclasses.FrozenInstanceError):
        layer.bias = np.zeros(3)
    assert repr(Network([layer])) == "Network([RotationLayer(2×3)])"
    assert ProductLayer(weights, 0.5).scale.tolist() == [0.5, 0.5]


@pytest.mark.parametrize("kind", [RotationLayer, ProductLayer])
@given(
    arrays(float, 3, elements=inputs), arrays(float, (4, 3), elements=angles), arrays(bool, (3, 3))
)
def test_a_masked_layer_reads_only_its_inputs(kind, x, values, mask):
    layer = kind(values[:3], values[3], mask)
    expected = exact_distribution(layer, x) @ states(3)
    np.testing.assert_allclose(layer.probabilities(x), [expected], atol=1e-12)
    assert not dataclasses.astuple(layer)[0][~mask].any()
    assert [list(layer.inputs_of(j)) for j in range(3)] == [list(*c.nonzero()) for c in mask.T]
    assert layer.fan_in.tolist() == [sum(column) for column in mask.T]


@pytest.mark.parametrize("kind", [RotationLayer, ProductLayer])
def test_a_selection_computes_its_units_from_their_inputs(kind):
    rng = np.random.default_rng(0)
    layer, X = kind(rng.random((5, 5)), rng.random(5), np.tri(5, dtype=bool)), rng.random((3, 5))
    units = np.array([4, 2])
    inputs = layer.inputs_of(units)
    part = layer.select(inputs, units)
    assert part.shape == (3, 2)
    np.testing.assert_allclose(part.probabilities(X[:, inputs]), layer.probabilities(X)[:, units])


def test_masks_and_joint_belong_to_the_value():
    mask = np.array([[True, False], [False, False]])
    layer = RotationLayer(np.zeros((2, 2)), [0, 1], mask)
    assert layer != RotationLayer(layer.weights, layer.bias)
    assert layer != RotationLayer(layer.weights, layer.bias, ~mask)
    network = Network([layer], joint=False)
    restored = pickle.loads(pickle.dumps(network))
    assert len({network, restored, Network([layer])}) == 2
    assert not restored.layers[0].mask.flags.writeable
    assert repr(network) == "Network([RotationLayer(2×2, masked to 1 weights)], joint=False)"
    assert all(kind.kind == name for name, kind in KINDS.items())


def test_units_in_use_are_those_that_reach_an_output():
    def reading(*columns):
        mask = np.array([[i in column for column in columns] for i in range(3)])
        return ProductLayer(np.ones(mask.shape), mask=mask)

    first, second = random_rotation(2, 3), reading([0], [1], [1, 2])
    for last, expected in [([0, 1], [[0, 1], [0, 1], [0]]), ([], [[], [], [0]])]:
        network = Network([first, second, reading(last)])
        assert [units.tolist() for units in network.units_in_use()] == expected
        x = network.layers[2].probabilities(second.probabilities(first.probabilities([0.2, 0.7])))
        np.testing.assert_allclose(network.probabilities([0.2, 0.7]), x)


def test_inputs_may_be_a_rounding_error_out_of_range():
    X = np.random.default_rng(0).normal(50, 1, (20, 200)).astype(np.float32)
    scaled = MinMaxScaler().fit_transform(X)
    assert scaled.max() > 1
    assert np.array_equal(check_inputs(scaled, 200), scaled.clip(0, 1))


LAYER = RotationLayer(np.ones((2, 3)), np.zeros(3))


@pytest.mark.parametrize(
    ("mistake", "message"),
    [
        (lambda: RotationLayer([1, 2], [0]), r"weights must have shape .* not \(2,\)"),
        (lambda: RotationLayer(np.ones((0, 1)), [0]), "at least 1"),
        (lambda: RotationLayer([[1, 2]], [0]), r"bias must have shape \(2,\)"),
        (lambda: RotationLayer([[1, np.nan]], [0, 0]), r"found nan at \[0, 1\]"),
        (lambda: RotationLayer([[1j]], [0]), "not complex"),
        (lambda: RotationLayer([["1"]], [0]), "not text"),
        (lambda: RotationLayer([[1], [1, 2]], [0]), "differ in length"),
        (lambda: ProductLayer([[1]], [1, 2]), r"scale must have shape \(1,\)"),
        (lambda: ProductLayer([[1]], np.inf), "scale must be finite"),
        (lambda: ProductLayer(np.ones((70_000, 1))), "too large"),
        (lambda: RotationLayer([[1]], [0], [[1]]), "mask must hold booleans.* int64"),
        (lambda: ProductLayer([[1, 2]], mask=[True, False]), r"\(1, 2\).* shape \(2,\)"),
        (lambda: ProductLayer([[1]], mask=[[True], []]), "mask differ in length"),
        (lambda: Network([LAYER], joint="no"), "True or False"),
        (lambda: LAYER.probabilities(csr_array((1, 2))), "toarray"),
        (lambda: Network([]), "one or more"),
        (lambda: Network(LAYER), "a list"),
        (lambda: Network([LAYER, LAYER]), "3 outputs, but layer 2 takes 2"),
        (lambda: LAYER.probabilities([0, 1, 1]), r"shape \(rows, 2\)"),
        (lambda: LAYER.probabilities([[0, 1], [1.5, 0]]), r"\[0, 1\], but found 1.5 at \[1, 0\]"),
    ],
)
def test_mistakes_are_named(mistake, message):
    with pytest.raises(QRBMError, match=message):
        mistake()


def test_scaling_clips_and_leaves_the_features_alone():
    X = np.array([[-1.0, 15], [1, 40]])
    assert scale_inputs(X, np.array([0, 10]), np.array([4, 20])).tolist() == [[0, 0.5], [0.25, 1]]
    assert X.tolist() == [[-1, 15], [1, 40]]


def test_importing_the_ir_loads_no_heavy_library():
    code = "import sys, qrbm_compile.ir; print(*sys.modules)"
    loaded = subprocess.check_output([sys.executable, "-c", code], text=True).split()
    assert not {"cirq", "numba", "scipy", "sklearn"} & set(loaded)


@pytest.mark.parametrize(
    ("model", "method"),
    [
        (random_rotation(2, 2), "probabilities"),
        (random_product(2, 2), "probabilities"),
        (random_machine(2, 2), "energy"),
        (Network([random_rotation(2, 2)]), "probabilities"),
    ],
)
def test_a_subclass_with_its_own_mathematics_does_not_pass_for_its_parent(model, method, tmp_path):
    parent, arguments = model.__reduce__()
    program, path = qrbm.compile(model, "ideal"), tmp_path / "model.npz"
    mixin = type("Mixin", (), {method: lambda self, *rows: 0.5})
    for bases, body in ((parent,), {method: lambda self, *rows: 0.5}), ((mixin, parent), {}):
        own = type("Own", bases, body)(*arguments)
        for use in qrbm.compile, program.rebind, lambda source: qrbm.save(source, path):
            with pytest.raises(QRBMError, match=f"Own redefines {method}.* {parent.__name__}"):
                use(own)
    harmless = type("Named", (parent,), {"name": "mine", "__repr__": lambda self: "mine"})
    qrbm.save(harmless(*arguments), path)
    assert qrbm.load(path).network == program.network
