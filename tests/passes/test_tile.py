import networkx as nx
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import qrbm_compile as qrbm
from tests.oracles import (
    exact_distribution,
    measured_distribution,
    random_product,
    random_rotation,
    states,
    two_qubit_gates,
)


@given(
    st.sampled_from([random_rotation, random_product]),
    st.integers(1, 8),
    st.integers(1, 4),
    st.integers(2, 7),
    st.integers(0, 1000),
)
def test_tiles_combine_to_the_layer(make, n, m, max_qubits, seed):
    source, x = make(n, m, seed), np.random.default_rng(seed).random(n)
    (layer,) = qrbm.compile(source, max_qubits=max_qubits).layers
    measured = np.full((layer.factors, m), np.nan)
    for tile in layer.tiles():
        circuit = tile.bind(x)
        assert len(circuit.all_qubits()) <= max_qubits
        assert np.isnan(measured[tile.factor, tile.units]).all()
        bits = states(len(tile.output_qubits))
        measured[tile.factor, tile.units] = measured_distribution(circuit) @ bits
        assert tile.probabilities(x)[0] == pytest.approx(measured[tile.factor, tile.units])
    assert layer.combine(measured) == pytest.approx(exact_distribution(source, x) @ states(m))
    assert len(layer.groups) <= 4


def test_visibles_are_split_only_when_they_must_be():
    assert qrbm.compile(random_rotation(11, 9), max_qubits=12).layers[0].factors == 1
    assert qrbm.compile(random_rotation(12, 9), max_qubits=12).layers[0].factors == 4
    assert qrbm.compile(random_product(12, 9), max_qubits=12).layers[0].factors == 1
    assert qrbm.compile(random_product(13, 9), max_qubits=12).layers[0].factors == 2


@pytest.mark.parametrize(("n", "m", "circuits"), [(8, 4, 1), (16, 4, 1), (32, 4, 2), (2, 60, 2)])
def test_product_units_share_circuits_but_never_swap(n, m, circuits):
    made = qrbm.compile(random_product(n, m)).circuits(np.full(n, 0.5))
    assert len(made) == circuits
    assert sum(map(two_qubit_gates, made)) == (n - 1) * m


def test_the_papers_network_is_a_few_templates():
    program = qrbm.compile(qrbm.RotationLayer(np.zeros((2048, 1800)), np.zeros(1800)))
    assert len(program.layers[0].groups) <= 4
    assert len(next(program.iter_circuits(np.zeros(2048))).all_qubits()) <= 105


def test_a_target_without_couplers_is_refused():
    with pytest.raises(qrbm.QRBMError, match="two coupled qubits"):
        qrbm.compile(random_rotation(2, 2), qrbm.Target.from_graph(nx.empty_graph(9)))
