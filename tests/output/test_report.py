import json
from collections import Counter

import cirq
import networkx as nx
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import qrbm_compile as qrbm
from tests.oracles import random_machine, random_product, random_rotation, sparse

STAGES = "textbook", "logical", "routed", "native"


def joint(circuit):
    return [op for op in circuit[:-1].all_operations() if len(op.qubits) > 1]


def kind_of(gate):
    if isinstance(gate, cirq.ControlledGate):
        return {1: "CRy", 2: "CCRy", 3: "CⁿRy"}[gate.num_controls()]
    if isinstance(gate, cirq.Ry | cirq.PhasedXZGate):
        return type(gate).__name__.removesuffix("Gate")
    return {"TOFFOLI": "Toffoli", "ISWAP**0.5": "√iSWAP"}.get(str(gate), str(gate))


@given(
    make=st.sampled_from([random_rotation, random_product, random_machine]),
    n=st.integers(1, 5),
    m=st.integers(1, 3),
    target=st.sampled_from(["willow_pink", "weber", "line", "ideal"]),
)
def test_counts_are_those_of_the_real_circuits(make, n, m, target):
    program = qrbm.compile(make(n, m), target)
    (template,) = program.report().layers[0].templates
    for stage in STAGES:
        (circuit,) = program.circuits(None if make is random_machine else [0.3] * n, stage)
        counts = template.stages[stage]
        assert counts.qubits == len(circuit.all_qubits())
        assert counts.gates == Counter(kind_of(op.gate) for op in circuit[:-1].all_operations())
        assert counts.two_qubit_gates == len(joint(circuit))
        assert counts.two_qubit_depth == len(cirq.Circuit(joint(circuit)))
    assert [qubit for _, qubit in template.end] == list(circuit[-1].operations[0].qubits)
    assert {qubit for _, qubit in template.start} <= circuit.all_qubits()


def test_duration_is_that_of_the_moments():
    program = qrbm.compile(random_rotation(4, 2))
    (circuit,) = program.circuits([0.5] * 4)
    lasting = {1: 25, 2: 42}
    moments = sum(lasting[len(moment.operations[0].qubits)] for moment in circuit[:-1])
    assert program.report().duration_ns == moments + 600


def test_totals_cover_every_tile_of_every_layer():
    network = qrbm.Network([random_rotation(9, 5), random_product(5, 3)])
    program = qrbm.compile(network, max_qubits=6)
    circuits, fields = program.circuits([0.4] * 9), program.report().to_dict()
    assert fields["circuits"] == len(circuits) > 2
    assert fields["qubits"] == max(len(circuit.all_qubits()) for circuit in circuits)
    assert fields["two_qubit_gates"] == sum(len(joint(circuit)) for circuit in circuits)
    assert json.loads(json.dumps(fields, allow_nan=False))["layers"][0]["slices"] == 2


def test_a_unit_starts_where_its_own_parameter_first_acts():
    layer, x = random_rotation(4, 2), np.full(4, 0.5)
    program = qrbm.compile(layer)
    start = dict(program.report().layers[0].templates[0].start)

    def changed(other, inputs):
        one, two = (
            each.circuits(row, "routed")[0].all_operations()
            for each, row in ((program, x), (program.rebind(other), inputs))
        )
        return next(a.qubits[0] for a, b in zip(one, two, strict=True) if a != b)

    for i in range(4):
        assert changed(layer, x + 0.1 * np.eye(4)[i]) == start[f"v{i}"]
    for j in range(2):
        other = qrbm.RotationLayer(layer.weights + np.eye(2)[j], layer.bias)
        assert changed(other, x) == start[f"h{j}"]


def test_signal_compounds_over_slices_and_layers_but_not_over_parts():
    def report(*shapes):
        layers = [random_rotation(*shape) for shape in shapes]
        return qrbm.compile(qrbm.Network(layers), max_qubits=5).report()

    one = report((4, 1)).signal
    assert 0 < one < 1
    assert report((12, 1)).signal == pytest.approx(one**3)
    assert report((4, 4), (4, 1)).signal == pytest.approx(one**2)


@pytest.mark.parametrize("make", [random_rotation, random_product])
def test_stated_shot_noise_is_not_exceeded(make):
    program = qrbm.compile(make(24, 1), "ideal", max_qubits=4)
    layer, rng = program.layers[0], np.random.default_rng(0)
    # The worst cases: factors that are all 1, or probabilities that are but for one of ½.
    p = np.resize([0.5, 1.0], layer.factors) if make is random_rotation else [0.5] + [1.0] * 5
    outputs = layer.combine(rng.binomial(1000, np.array(p)[:, None], (4000, len(p), 1)) / 1000)
    assert 0.5 < outputs.std() / program.report().layers[0].stderr < 1.05


def test_tiling_and_its_cost_are_said():
    text = " ".join(str(qrbm.compile(random_rotation(12, 1), max_qubits=5).report()).split())
    assert "Tiled into 6 circuits: 6,000 shots" in text
    assert "3 slices" in text and "multiplied classically" in text
    assert "Tiled" not in str(qrbm.compile(random_rotation(4, 2)).report())


def test_warnings():
    assert qrbm.compile(random_rotation(4, 2)).report().warnings == ()
    (noise,) = qrbm.compile(random_rotation(600, 1)).report().warnings
    assert "no signal" in noise
    assert "allows about 40 µs" in qrbm.compile(random_machine(8, 7)).report().warnings[-1]
    assert qrbm.compile(random_machine(8, 7), "ideal").report().warnings == ()


def test_a_warning_names_what_would_help():
    layer = random_rotation(64, 4, spread=0.2)
    (joint,) = qrbm.compile(layer).report().warnings
    assert "joint=False" in joint
    assert qrbm.compile(layer, joint=False).report().warnings == ()
    (wide,) = qrbm.compile(random_rotation(200, 4, spread=0.1), joint=False).report().warnings
    assert "fan_in=32" in wide


def test_a_sparse_report_counts_what_is_in_use():
    last = sparse(random_product, 40, 1, 3)
    network = qrbm.Network([sparse(random_rotation, 30, 40, 5), last], joint=False)
    report = qrbm.compile(network).report()
    assert [(each["units"], each["weights"]) for each in report.to_dict()["layers"]] == [
        (3, 15),
        (1, 3),
    ]
    assert "3 units and 15 weights" in str(report) and "joint=False" in str(report)


def test_a_boltzmann_report_gives_the_bound_and_the_classical_part():
    program = qrbm.compile(random_machine(5, 3, spread=0.3), tolerance=0.1)
    assert 0 < program.layers[0].bound <= 0.1
    assert f"at most {program.layers[0].bound:.3g}" in str(program.report())
    assert "P(h) that was computed classically" in str(program.report())
    assert "P(v)" in str(qrbm.compile(random_machine(2, 3)).report())


def test_a_target_without_calibration_is_marked_and_its_name_stays_text():
    target = qrbm.Target.from_graph(nx.path_graph(4), name="<b>&")
    program = qrbm.compile(random_rotation(2, 1), target)
    assert "<b>& has no calibration" in str(program.report())
    assert "&lt;b&gt;&amp;" in program._repr_html_() and "<b>" not in program._repr_html_()
    assert len(repr(program.report())) < 100
    assert "calibration" not in str(qrbm.compile(random_rotation(2, 1)).report())
