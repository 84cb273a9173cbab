import cirq
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import qrbm_compile as qrbm
from tests.oracles import (
    exact_distribution,
    masked,
    measured_distribution,
    random_machine,
    random_product,
    random_rotation,
    two_qubit_gates,
)

seeds = st.integers(0, 1000)


def only_circuit(source, x=None, stage="logical", **options):
    (circuit,) = qrbm.compile(source, "ideal", **options).circuits(x, stage)
    return circuit


@pytest.mark.parametrize(("n", "m"), [(1, 1), (2, 3), (3, 1), (7, 3), (8, 4)])
def test_cnot_counts(n, m):
    x = np.full(n, 0.3)
    assert two_qubit_gates(only_circuit(random_rotation(n, m), x)) == n * m + max(0, n - 2)
    assert two_qubit_gates(only_circuit(random_product(n, m), x)) == (n - 1) * m
    assert two_qubit_gates(only_circuit(random_machine(n, m))) < (max(n, m) + 1) * 2 ** min(n, m)


def test_the_textbook_gathers_through_assistants():
    circuit = only_circuit(random_product(4, 1), np.full(4, 0.3), "textbook")
    assert {q.name for q in circuit.all_qubits()} == {"v0", "v1", "v2", "v3", "a0", "a1", "h0"}
    assert [op.gate for op in circuit.all_operations()].count(cirq.TOFFOLI) == 3


@given(seeds)
def test_the_papers_closing_hadamard_would_erase_the_output(seed):
    x = np.random.default_rng(seed).random(3)
    circuit = only_circuit(random_product(3, 1, seed), x, "textbook")
    circuit.insert(len(circuit) - 1, cirq.Moment(cirq.H(cirq.NamedQubit("h0"))))
    assert measured_distribution(circuit) == pytest.approx([0.5, 0.5])


def test_units_that_shared_their_visibles_would_not_follow_the_formula():
    layer, x = random_product(2, 2), np.array([0.3, 0.6])
    first, second = (
        only_circuit(qrbm.ProductLayer(layer.angles[:, [j]], layer.scale), x, "textbook")
        for j in (0, 1)
    )
    v, h0, h1 = cirq.NamedQubit.range(2, prefix="v"), cirq.NamedQubit("h0"), cirq.NamedQubit("h1")
    turn = [cirq.ry(2 * step).on(q) for q, step in zip(v, np.diff(layer.angles)[:, 0], strict=True)]
    shared = first[:-1] + cirq.Circuit(turn, cirq.TOFFOLI(*v, h1), cirq.measure(h1, key="units"))
    assert h0 in shared.all_qubits()
    assert abs(measured_distribution(shared) - measured_distribution(second)).max() > 0.02


def test_a_wide_product_with_random_angles_has_no_output():
    angles = np.random.default_rng(0).uniform(0, 2 * np.pi, (2048, 1))
    assert qrbm.ProductLayer(angles).probabilities(np.full(2048, 0.5)) < 1e-30


@pytest.mark.parametrize("layer", [random_rotation(5, 3), random_product(4, 2)])
def test_an_input_only_turns_its_own_qubit(layer):
    x = np.full(layer.shape[0], 0.3)
    moved = x.copy()
    moved[2] = 0.9
    pairs = zip(*(only_circuit(layer, row).all_operations() for row in (x, moved)), strict=True)
    changed = {qubit.name for one, other in pairs if one != other for qubit in one.qubits}
    assert changed == ({"v2"} if layer.kind == "rotation" else {"v2", "v6"})


@given(st.integers(1, 5), st.integers(1, 5), seeds, st.sampled_from([0.5, 3, 15]))
def test_a_boltzmann_circuit_is_exact(n, m, seed, spread):
    machine = random_machine(n, m, seed, spread)
    assert measured_distribution(only_circuit(machine)) == pytest.approx(
        exact_distribution(machine), abs=1e-9
    )


@given(
    st.integers(1, 6),
    st.integers(1, 5),
    seeds,
    st.sampled_from([0.3, 1, 10]),
    st.sampled_from([1e-9, 0.003, 0.05, 0.5]),
)
def test_the_true_distance_is_within_the_bound(n, m, seed, spread, tolerance):
    machine = random_machine(n, m, seed, spread)
    program = qrbm.compile(machine, "ideal", tolerance=tolerance)
    (circuit,) = program.circuits(stage="logical")
    distance = abs(measured_distribution(circuit) - exact_distribution(machine)).sum() / 2
    assert distance <= program.layers[0].bound + 1e-12 <= tolerance + 1e-12
    assert two_qubit_gates(circuit) < (max(n, m) + 1) * 2 ** min(n, m)


def test_a_tolerance_saves_gates_and_survives_only_similar_weights():
    machine = random_machine(8, 5, spread=0.4)
    program = qrbm.compile(machine, "ideal", tolerance=0.02)
    assert two_qubit_gates(program.circuits()[0]) < two_qubit_gates(only_circuit(machine)) / 2
    with pytest.raises(qrbm.QRBMError, match="Compile the new machine"):
        program.rebind(random_machine(8, 5, seed=1, spread=2))


@pytest.mark.parametrize(
    ("shape", "options", "message"),
    [
        ((200, 3), {}, "needs 203 connected qubits, but only 105"),
        ((8, 4), {"max_qubits": 10}, "needs 12 connected qubits, but only 10"),
        ((40, 10), {}, "41,933 CNOTs.*tolerance"),
        ((40, 30), {"tolerance": 0.1}, "2\\^30.*smaller side"),
    ],
)
def test_too_large_a_machine_is_refused(shape, options, message):
    with pytest.raises(qrbm.QRBMError, match=message):
        qrbm.compile(random_machine(*shape), **options)


@given(seeds, st.sampled_from(["willow_pink", "weber", "heavy_hex", "line", "ideal"]))
def test_units_without_weights_cost_a_joint_circuit_no_gates(seed, target):
    rng = np.random.default_rng(seed)
    n, m = rng.integers(1, 5), rng.integers(2, 8)
    linked, x = rng.permutation(m) < rng.integers(1, m), rng.random(n)
    layer = masked(random_rotation(n, m, seed), np.tile(linked, (n, 1)))
    program = qrbm.compile(layer, target)
    for stage in "textbook", "native":
        (circuit,) = program.circuits(x, stage)
        assert measured_distribution(circuit) == pytest.approx(exact_distribution(layer, x))
    logical = two_qubit_gates(only_circuit(layer, x))
    assert logical <= n * linked.sum() + max(0, n - 2)
