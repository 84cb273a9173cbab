"""Copies that are placed together: how many fit, and that each computes its unit."""

from itertools import islice

import cirq
import networkx as nx
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import qrbm_compile as qrbm
from qrbm_compile.passes import bind
from qrbm_compile.passes.chip import Chip
from qrbm_compile.passes.decompose.product import Chain
from qrbm_compile.passes.decompose.rotation import Comb, Ladder
from qrbm_compile.passes.stages import Stages, copies, packed
from tests.oracles import (
    assert_fits,
    exact_distribution,
    measured_distribution,
    random_product,
    random_rotation,
)

WILLOW = qrbm.load_target("willow_pink")


def unit(construction, fan_in):
    return construction((tuple(range(fan_in)),))


def qubits_of(placed):
    return [qubit for copy in placed for qubit in copy.route.placement]


def faults(placed):
    return sum(copy.faults.reaching.sum() for copy in placed)


def circuit_of(construction, copy, layer, x):
    template, qubits = Stages(construction, (copy,)).at("native")
    (row,) = bind.values(template, construction.logical_angles(layer).at(x[None]))
    return bind.circuit(template, qubits, copy.target.two_qubit_gate, row, measure=True)


@pytest.mark.parametrize(
    ("construction", "fan_in", "qubits"),
    [(Comb, 4, 5), (Comb, 8, 9), (Comb, 16, 17), (Chain, 16, 16)],
)
def test_willow_takes_as_many_copies_as_it_has_qubits_for(construction, fan_in, qubits):
    placed = packed(unit(construction, fan_in), Chip(WILLOW), 100, twirl=False)
    assert len(placed) == 105 // qubits
    assert len(set(qubits_of(placed))) == len(placed) * qubits
    signals = [Stages(unit(construction, fan_in), (c,)).forecast.signal[0] for c in placed]
    assert signals == sorted(signals, reverse=True)


def test_kingston_takes_seven_combs_of_16_on_its_healthy_parts():
    fakes = pytest.importorskip("qiskit_ibm_runtime.fake_provider")
    chip = Chip(qrbm.load_target(fakes.FakeKingston()))
    placed = packed(unit(Comb, 16), chip, 100, twirl=False)
    assert len(placed) >= 7
    assert all(chip.healthy.penalty[move.a, move.b] for copy in placed for move in copy.route.moves)


def test_a_few_copies_get_good_qubits_and_the_same_ones_each_time():
    comb = unit(Comb, 8)
    placed, again = (packed(comb, Chip(WILLOW), 3, twirl=False) for _ in range(2))
    assert [copy.route for copy in placed] == [copy.route for copy in again]
    assert len(placed) == 3
    assert faults(placed) < 1.05 * faults(islice(copies(comb, Chip(WILLOW), twirl=False), 3))


def test_a_nearly_dead_coupler_is_left_out_though_a_copy_is_lost():
    line = qrbm.Target.from_graph(nx.path_graph(cirq.LineQubit.range(9)))
    errors = np.where(np.arange(8) == 3, 0.2, 0.005)
    target = line.with_figures({"coupler_error": errors})
    assert len(packed(unit(Comb, 2), Chip(line), 9, twirl=False)) == 3
    assert len(packed(unit(Comb, 2), Chip(target), 9, twirl=False)) == 2


@settings(max_examples=25, deadline=None, derandomize=True)
@given(st.sampled_from(["comb", "chain", "ladder"]), st.integers(1, 6), st.integers(0, 1000))
def test_on_any_graph_every_copy_is_right_and_none_is_lost(name, fan_in, seed):
    rng = np.random.default_rng(seed)
    graph = nx.random_labeled_tree(size := int(rng.integers(9, 26)), seed=seed)
    graph.add_edges_from(rng.choice(size, 2, replace=False).tolist() for _ in range(seed % 12))
    target = qrbm.Target.from_graph(graph, ["cz", "sqrt_iswap"][seed % 2])
    construction, layer = {
        "comb": (unit(Comb, fan_in), random_rotation(fan_in, 1, seed)),
        "chain": (unit(Chain, fan_in), random_product(fan_in, 1, seed)),
        "ladder": (Ladder(fan_in, 2), random_rotation(fan_in, 2, seed)),
    }[name]

    placed = packed(construction, Chip(target), 100, twirl=False)
    assert len(placed) >= len(list(copies(construction, Chip(target), twirl=False)))
    assert len(set(qubits_of(placed))) == len(placed) * construction.qubits
    x = rng.random(fan_in)
    for copy in placed:
        circuit = circuit_of(construction, copy, layer, x)
        assert_fits(circuit, target)
        assert measured_distribution(circuit) == pytest.approx(
            exact_distribution(layer, x), abs=1e-7
        )
