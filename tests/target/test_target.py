import cirq
import networkx as nx
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from qrbm_compile.errors import QRBMError
from qrbm_compile.target import Target, builtin_names, load_target

q = cirq.GridQubit


@pytest.mark.parametrize(
    ("typed", "name"),
    [("Willow-Pink", "willow_pink"), ("willow", "willow_pink"), ("All-To-All", "ideal")],
)
def test_builtins_answer_to_natural_spellings(typed, name):
    assert load_target(typed) is load_target(name)


def test_unknown_targets_are_explained():
    with pytest.raises(QRBMError, match="Did you mean 'weber'"):
        load_target("webber")
    with pytest.raises(QRBMError, match=r"chip\.toml: There is no such"):
        load_target("chip.toml")
    with pytest.raises(QRBMError, match="from_graph"):
        load_target(nx.path_graph(3))


def test_every_builtin_is_connected_and_in_order():
    for target in map(load_target, builtin_names()):
        assert nx.is_connected(target.graph)
        assert list(target.qubits) == sorted(target.qubits)
        assert list(target.couplers) == sorted({tuple(sorted(pair)) for pair in target.couplers})


def test_the_examples_have_their_shapes():
    assert nx.is_isomorphic(load_target("line").graph, nx.path_graph(32))
    assert nx.density(load_target("ideal").graph) == 1
    heavy_hex = load_target("heavy_hex").graph
    assert nx.girth(heavy_hex) == 12
    assert max(degree for _, degree in heavy_hex.degree) == 3


@pytest.mark.parametrize("name", ["ideal", "line"])
def test_a_target_without_error_rates_has_no_noise_model(name):
    assert load_target(name).ideal == (name == "ideal")
    with pytest.raises(QRBMError, match="no noise model"):
        load_target(name).noise_model()


@pytest.mark.parametrize(
    "typed", ["4,5", " 4, 5 ", "q(4, 5)", "4_5", "q4_5", "Q(4,5)", "GridQubit(4, 5)", q(4, 5)]
)
def test_qubits_are_excluded_as_people_type_them(typed):
    willow = load_target("willow_pink")
    for argument in typed, [typed]:
        assert set(willow.qubits) - set(willow.without(argument).qubits) == {q(4, 5)}


@pytest.mark.parametrize("typed", ["4,5 5,5-5,6", "4_5; 5_6 - 5_5", "q(4, 5), q(5, 5)-q(5, 6)"])
def test_one_text_can_name_several_parts(typed):
    expected = load_target("willow_pink").graph
    expected.remove_node(q(4, 5))
    expected.remove_edge(q(5, 5), q(5, 6))
    assert nx.utils.graphs_equal(load_target("willow_pink").without(typed).graph, expected)


@pytest.mark.parametrize(
    ("typed", "cause"),
    [("0,0", r"no usable qubit q\(0, 0\)"), ("4,5-6,6", "no usable coupler"), ("x", "not a qubit")],
)
def test_excluding_what_is_not_there_is_refused(typed, cause):
    with pytest.raises(QRBMError, match=cause):
        load_target("willow_pink").without(typed)


@given(st.sets(st.integers(0, 104), min_size=1))
def test_figures_stay_with_their_parts(indices):
    def figures(target):
        pairs = [(target.qubits[a], target.qubits[b]) for a, b in target.couplers]
        calibration = target.calibration
        values = np.concatenate([calibration.readout_error[:, 1], calibration.coupler_phi])
        return set(zip([*target.qubits, *pairs], values, strict=True))

    willow = load_target("willow_pink")
    kept = [willow.qubits[index] for index in indices]
    part = willow.restricted_to(kept)
    assert nx.utils.graphs_equal(part.graph, willow.graph.subgraph(kept))
    assert figures(part) <= figures(willow)


def test_from_graph_takes_qubits_numbers_and_pairs():
    named = Target.from_graph(nx.path_graph(cirq.NamedQubit.range(3, prefix="a")), "SYC")
    assert (named.couplers, named.gate, named.calibrated) == (((0, 1), (1, 2)), "syc", False)
    assert named.without("a0").qubits == named.qubits[1:]
    assert Target.from_graph(nx.cycle_graph(3)).qubits == tuple(cirq.LineQubit.range(3))
    assert Target.from_graph(nx.grid_2d_graph(2, 3)).qubits == tuple(q.rect(2, 3))


@pytest.mark.parametrize(
    ("graph", "cause"),
    [
        (nx.Graph(), "not 0"),
        (nx.Graph([(0, 0)]), "to itself"),
        (nx.Graph([(0, "0")]), "same qubit"),
        ([(0, 1)], "networkx.Graph"),
    ],
)
def test_bad_graphs_are_refused(graph, cause):
    with pytest.raises(QRBMError, match=cause):
        Target.from_graph(graph)
