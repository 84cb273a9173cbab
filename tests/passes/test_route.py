"""Routings of any width, checked exactly by Stim at Clifford angles."""

from dataclasses import replace

import cirq
import networkx as nx
import numpy as np
import pytest
import stim
from hypothesis import given, settings
from hypothesis import strategies as st

import qrbm_compile as qrbm
from tests.oracles import (
    assert_fits,
    exact_distribution,
    measured_distribution,
    random_machine,
    random_product,
    random_rotation,
    two_qubit_gates,
)

WILLOW = qrbm.load_target("willow_pink")
GRAPHS = {
    "line": nx.path_graph(40),
    "ring": nx.cycle_graph(21),
    "tree": nx.balanced_tree(2, 3),
    "star": nx.star_graph(9),
    "heavy hex": qrbm.load_target("heavy_hex").graph,
    "triangles": nx.triangular_lattice_graph(4, 6),
    "two pieces": nx.disjoint_union(nx.path_graph(5), nx.grid_2d_graph(3, 4)),
}
seeds = st.integers(0, 1000)


def stabilizer_state(circuit):
    index = {qubit: number for number, qubit in enumerate(sorted(circuit.all_qubits()))}
    quarter_turns = ["I", "SQRT_Y", "Y", "SQRT_Y_DAG"]
    lines = []
    for operation in circuit[:-1].all_operations():
        name = {cirq.H: "H", cirq.CNOT: "CX"}.get(operation.gate)
        if name is None:
            turns = 2 * operation.gate.exponent
            assert turns == pytest.approx(round(turns))
            name = quarter_turns[round(turns) % 4]
        lines.append(" ".join([name, *(str(index[qubit]) for qubit in operation.qubits)]))
    simulator = stim.TableauSimulator(seed=0)
    simulator.do(stim.Circuit("\n".join(lines)))
    return simulator, [index[qubit] for qubit in circuit[-1].operations[0].qubits]


def check_rotation(n, m, target, seed=0):
    """With weights of 0 or π and biases of ±π/2, each unit is a known parity of the visibles."""
    rng = np.random.default_rng(seed)
    links, flips = rng.integers(2, size=(n, m)), rng.integers(2, size=m)
    program = qrbm.compile(qrbm.RotationLayer(np.pi * links, np.pi * (flips - 0.5)), target)
    for x in rng.integers(2, size=n), rng.choice([0, 1, 0.5], n, p=[0.47, 0.47, 0.06]):
        (circuit,) = program.circuits(x, "routed")
        state, units = stabilizer_state(circuit)
        for chosen in [*np.eye(m, dtype=int), *rng.integers(2, size=(20, m))]:
            parity = links @ chosen % 2
            expected = (-1) ** (flips @ chosen) * np.prod((1 - 2 * x) ** parity)
            observable = stim.PauliString(state.num_qubits)
            for unit in np.flatnonzero(chosen):
                observable[units[unit]] = "Z"
            assert state.peek_observable_expectation(observable) == expected
    (native,) = program.circuits(x)
    assert_fits(native, target)
    assert len(native.all_qubits()) == n + m
    return two_qubit_gates(native)


def check_product(n, target):
    """The unit is the AND of its visibles, so any one of them at 0 must turn it off."""
    program = qrbm.compile(qrbm.ProductLayer(np.zeros((n, 1))), target)
    for zero in [None, *range(0, n, 1 + n // 8), n - 1]:
        x = np.arange(n) != zero
        state, (unit,) = stabilizer_state(program.circuits(x, "routed")[0])
        assert state.peek_z(unit) == (-1 if x.all() else 1)
    (native,) = program.circuits(x)
    assert_fits(native, target)
    return two_qubit_gates(native)


def routed_gates(layer, target=WILLOW):
    (group,) = qrbm.compile(layer, target).layers[0].groups
    return group.stages.native.entanglers


@pytest.mark.parametrize(("n", "m"), [(52, 53), (104, 1), (1, 104), (90, 7), (45, 45)])
def test_layers_that_fill_willow(n, m):
    assert check_rotation(n, m, WILLOW) < 2.2 * n * m + 2 * (n + m)


@pytest.mark.parametrize(("n", "m"), [(32, 8), (24, 24), (64, 16)])
def test_corners_are_cheap(n, m):
    assert check_rotation(n, m, WILLOW) <= 1.7 * n * m


def test_every_straight_ladder_on_willow():
    for n in range(2, 25, 2):
        for m in range(2, 27 - n, 2):
            assert routed_gates(random_rotation(n, m)) <= 1.5 * n * m + 1.5 * n


@given(st.integers(2, 80), st.data())
def test_any_shape_on_willow(qubits, data):
    m = data.draw(st.integers(1, qubits - 1))
    n = qubits - m
    assert check_rotation(n, m, WILLOW) <= 2 * n * m + n


@given(st.integers(1, 20), st.integers(1, 20))
def test_any_shape_on_a_line(n, m):
    line = qrbm.Target.from_graph(nx.path_graph(n + m))
    assert check_rotation(n, m, line) <= 2 * n * m + n


@settings(max_examples=15)
@given(seeds, st.floats(0, 0.4), st.integers(0, 15), st.floats(0.05, 1), st.floats(0, 1))
def test_damaged_chips(seed, dead_share, dead_qubits, filled, hidden_share):
    rng = np.random.default_rng(seed)
    graph = WILLOW.graph
    graph.remove_edges_from([edge for edge in graph.edges if rng.random() < dead_share])
    graph.remove_nodes_from(WILLOW.qubits[i] for i in rng.choice(105, dead_qubits))
    qubits = max(2, round(filled * max(map(len, nx.connected_components(graph)))))
    m = 1 + round(hidden_share * (qubits - 2))
    check_rotation(qubits - m, m, qrbm.Target.from_graph(graph), seed)
    check_product(qubits, qrbm.Target.from_graph(graph))


@pytest.mark.parametrize("name", GRAPHS)
def test_other_graphs_when_full(name):
    target = qrbm.Target.from_graph(GRAPHS[name])
    qubits = max(map(len, nx.connected_components(GRAPHS[name])))
    check_rotation(qubits - 3, 3, target)
    check_product(qubits, target)
    machine = random_machine(4, 3)
    (circuit,) = qrbm.compile(machine, target).circuits()
    assert_fits(circuit, target)
    assert measured_distribution(circuit) == pytest.approx(exact_distribution(machine), abs=1e-9)


@pytest.mark.parametrize(
    ("graph", "n", "m", "qiskits"),
    [
        (nx.star_graph(11), 8, 4, 76),
        (nx.balanced_tree(2, 3), 8, 4, 109),
        (nx.balanced_tree(2, 3), 13, 2, 79),
        (nx.balanced_tree(2, 4), 26, 4, 446),
        (nx.balanced_tree(3, 2), 12, 1, 34),
    ],
)
def test_trees_take_no_more_gates_than_qiskit_at_level_3(graph, n, m, qiskits):
    assert check_rotation(n, m, qrbm.Target.from_graph(graph)) <= qiskits


@settings(max_examples=15)
@given(st.integers(3, 14), st.integers(0, 2), seeds, st.data())
def test_random_trees(qubits, spare, seed, data):
    target = qrbm.Target.from_graph(nx.random_labeled_tree(qubits + spare, seed=seed))
    m = data.draw(st.integers(1, qubits - 1))
    check_rotation(qubits - m, m, target, seed)


def test_the_search_is_exact_on_a_chip_beyond_its_region():
    machine, target = random_machine(4, 3), qrbm.Target.from_graph(nx.grid_2d_graph(20, 20))
    (circuit,) = qrbm.compile(machine, target).circuits()
    assert_fits(circuit, target)
    assert measured_distribution(circuit) == pytest.approx(exact_distribution(machine), abs=1e-9)


@pytest.mark.parametrize("n", [1, 2, 3, 17, 32, 80])
def test_a_product_unit_needs_no_swap(n):
    assert check_product(n, WILLOW) == n - 1


def test_a_product_unit_fills_willow():
    assert check_product(105, WILLOW) < 130


@pytest.mark.parametrize(("name", "dead"), [("weber", [(3, 2), (5, 4)]), ("rainbow", [(7, 2)])])
@pytest.mark.parametrize(
    "layer", [random_rotation(8, 4), random_product(8, 9), random_rotation(90, 9)]
)
def test_nearly_dead_qubits_are_avoided(name, dead, layer):
    for group in qrbm.compile(layer, name).layers[0].groups:
        assert not group.circuit().all_qubits() & {cirq.GridQubit(*place) for place in dead}


@pytest.mark.parametrize("good", range(5))
def test_placement_follows_the_calibration(good):
    line = qrbm.Target.from_graph(nx.path_graph(6))
    errors = np.where(np.arange(5) == good, 0.002, 0.008)
    line = replace(line, calibration=replace(line.calibration, coupler_error=errors))
    (circuit,) = qrbm.compile(random_rotation(1, 1), line).circuits([0.5])
    assert circuit.all_qubits() == set(line.qubits[good : good + 2])


@pytest.mark.parametrize(
    "source", [random_rotation(4, 2), random_rotation(3, 3), random_machine(2, 2)], ids=str
)
@given(seed=seeds)
def test_units_end_on_the_qubits_that_read_best(source, seed):
    """On a ring of equal couplers, no other turn of the same circuit has less readout error."""
    ring = qrbm.Target.from_graph(nx.cycle_graph(12))
    errors = np.random.default_rng(seed).uniform(0.002, 0.1, 12)
    ring = replace(ring, calibration=replace(ring.calibration, readout_error=np.c_[errors, errors]))
    (group,) = qrbm.compile(source, ring).layers[0].groups
    ends = np.array([qubit.x for qubit in group.output_qubits])
    turns = [errors[(side * ends + turn) % 12].sum() for turn in range(12) for side in (1, -1)]
    assert errors[ends].sum() <= min(turns) + 1e-5


def test_a_ladder_zigzags_only_where_waiting_errs_more_than_a_gate():
    grid = qrbm.Target.from_graph(nx.grid_2d_graph(2, 10))
    patient = replace(grid.calibration, t1_ns=np.full(20, 1e7), tphi_ns=np.full(20, 1e7))
    zigzag, snake = (
        qrbm.compile(random_rotation(16, 4), target).circuits(np.ones(16))[0]
        for target in (grid, replace(grid, calibration=patient))
    )
    assert two_qubit_gates(snake) < two_qubit_gates(zigzag)
    assert len(zigzag) < 0.8 * len(snake)
