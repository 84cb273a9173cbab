import cirq
import cirq_google
import numpy as np
import pytest
import sympy
from hypothesis import given
from hypothesis import strategies as st

import qrbm_compile as qrbm
from qrbm_compile.passes.stages import STAGES
from tests.oracles import (
    assert_fits,
    exact_distribution,
    measured_distribution,
    random_machine,
    random_product,
    random_rotation,
    states,
)

TARGETS = [
    *map(qrbm.load_target, ["willow_pink", "weber", "rainbow", "ideal"]),
    qrbm.load_target("rainbow", gate="syc"),
]
angles = st.sampled_from([0, np.pi, -np.pi, np.pi / 2, 1000.1]) | st.floats(-7, 7)
inputs = st.sampled_from([0, 1, 0.5]) | st.floats(0, 1)


def check_stages(source, x, target):
    program = qrbm.compile(source, target)
    for stage in STAGES:
        (circuit,) = program.circuits(x, stage)
        assert measured_distribution(circuit) == pytest.approx(
            exact_distribution(source, x), abs=1e-9
        )
        if stage in ("logical", "routed"):
            for operation in circuit[:-1].all_operations():
                assert operation.gate in (cirq.H, cirq.CNOT) or isinstance(operation.gate, cirq.Ry)
    assert_fits(circuit, target)
    if target.device:
        target.device.validate_circuit(circuit)
        cirq_google.CIRCUIT_SERIALIZER.serialize(circuit)


@pytest.mark.parametrize("target", TARGETS, ids=repr)
@pytest.mark.parametrize("make", [random_rotation, random_product, random_machine])
@pytest.mark.parametrize(("n", "m"), [(1, 1), (1, 3), (2, 2), (3, 2)])
def test_every_stage_has_the_exact_distribution(target, make, n, m):
    check_stages(make(n, m), None if make is random_machine else np.linspace(0.2, 1, n), target)


@given(st.sampled_from(TARGETS), st.integers(1, 6), st.integers(1, 4), st.data())
def test_rotation_layers_at_special_values(target, n, m, data):
    *weights, bias = data.draw(st.tuples(*[st.tuples(*[angles] * m)] * (n + 1)))
    check_stages(qrbm.RotationLayer(weights, bias), data.draw(st.tuples(*[inputs] * n)), target)


@given(st.sampled_from(TARGETS), st.integers(1, 6), st.data())
def test_product_layers_at_special_values(target, n, data):
    layer = qrbm.ProductLayer(data.draw(st.tuples(*[st.tuples(angles)] * n)), data.draw(angles))
    check_stages(layer, np.array(data.draw(st.tuples(*[inputs] * n))), target)


def test_later_layers_get_the_exact_outputs_of_earlier_ones():
    first, second, x = random_rotation(3, 2), random_product(2, 2), np.array([0.1, 0.5, 0.9])
    circuits = qrbm.compile(qrbm.Network([first, second])).circuits(x)
    between = exact_distribution(first, x) @ states(2)
    assert measured_distribution(circuits[1]) == pytest.approx(exact_distribution(second, between))


@pytest.mark.parametrize("stage", STAGES)
@pytest.mark.parametrize("layer", [random_rotation(3, 2), random_product(3, 2)])
def test_a_sweep_of_the_template_gives_each_row(layer, stage):
    X = np.random.default_rng(0).random((3, 3))
    (tile,) = qrbm.compile(layer).layers[0].tiles()
    template = tile.circuit(stage)
    assert cirq.parameter_names(template) == set(tile.symbols(stage))
    for x, row in zip(X, tile.sweep(X, stage), strict=True):
        resolved = cirq.resolve_parameters(template, row)
        assert measured_distribution(resolved) == pytest.approx(exact_distribution(layer, x))


def test_native_symbols_are_bare_and_their_values_small():
    (tile,) = qrbm.compile(random_rotation(4, 2, spread=1000)).layers[0].tiles()
    for operation in tile.circuit()[:-1].all_operations():
        if cirq.is_parameterized(operation):
            assert isinstance(operation.gate.x_exponent, sympy.Symbol)
    assert abs(tile.values(np.eye(4))).max() <= 1


def test_shape_decides_structure_and_compiling_is_repeatable():
    layer, zero = random_rotation(7, 3), qrbm.RotationLayer(np.zeros((7, 3)), np.zeros(3))
    one, other = (qrbm.compile(source).layers[0].groups[0] for source in (layer, zero))
    assert one.circuit() == other.circuit()
    assert qrbm.compile(layer).circuits(np.ones(7)) == qrbm.compile(layer).circuits(np.ones(7))


@pytest.mark.parametrize("make", [random_rotation, random_product, random_machine])
def test_rebinding_keeps_the_route(make):
    program, new = qrbm.compile(make(3, 2)), make(3, 2, seed=1)
    rebound = program.rebind(new)
    x = None if make is random_machine else np.array([0.2, 0.4, 0.9])
    assert rebound.layers[0].groups[0].stages is program.layers[0].groups[0].stages
    assert measured_distribution(rebound.circuits(x)[0]) == pytest.approx(
        exact_distribution(new, x)
    )
    with pytest.raises(qrbm.QRBMError, match="Cannot rebind"):
        program.rebind(make(2, 3))


def test_chosen_qubits_and_a_circuit_to_build_on():
    chosen, layer, x = cirq.GridQubit.rect(2, 3, 5, 5), random_rotation(4, 2), np.full(4, 0.3)
    (tile,) = qrbm.compile(layer, qubits=chosen).layers[0].tiles()
    circuit = tile.bind(x, measure=False)
    assert circuit.all_qubits() == set(chosen) > set(tile.input_qubits)
    circuit.append(cirq.Moment(cirq.measure(tile.output_qubits)))
    assert measured_distribution(circuit) == pytest.approx(exact_distribution(layer, x))
    assert not qrbm.compile(layer, exclude=chosen).circuits(x)[0].all_qubits() & set(chosen)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda layer: qrbm.compile(layer, "wilow_pink"), "wilow_pink"),
        (lambda layer: qrbm.compile(layer, max_qubits=1), "max_qubits"),
        (lambda layer: qrbm.compile(layer, tolerance=0.1), "Only a Boltzmann"),
        (lambda layer: qrbm.compile(layer, tolerance=np.nan), "tolerance"),
        (lambda layer: qrbm.compile(layer.weights), "Expected a layer"),
        (lambda layer: qrbm.compile(layer).circuits(), "takes 2 inputs"),
        (lambda layer: qrbm.compile(layer).circuits([0.5]), "shape"),
        (lambda layer: qrbm.compile(layer).circuits([0.5, np.nan]), "NaN"),
        (lambda layer: qrbm.compile(layer).circuits([0.5, 1.5]), r"\[0, 1\]"),
        (lambda layer: qrbm.compile(layer).circuits(np.eye(2)), "one row"),
        (lambda layer: qrbm.compile(layer).circuits([0, 1], "final"), "no stage 'final'"),
        (lambda layer: qrbm.compile(random_machine(2, 2)).circuits([0, 1]), "no inputs"),
    ],
)
def test_mistakes_are_named(call, message):
    with pytest.raises(qrbm.QRBMError, match=message):
        call(random_rotation(2, 2))


def test_a_models_scaling_is_never_dropped_unseen():
    network = qrbm.Network([random_rotation(2, 2)])
    assert qrbm.compile(qrbm.Model(network)).network is network
    with pytest.raises(qrbm.QRBMError, match=r"Give model\.network,.*\.inputs\(rows\)"):
        qrbm.compile(qrbm.Model(network, input_low=np.zeros(2), input_high=np.full(2, 0.2)))
    with pytest.raises(qrbm.QRBMError, match=r"opened by load\(\)"):
        qrbm.compile("gear.npz")


def test_too_many_circuits_for_a_list_are_refused():
    program = qrbm.compile(qrbm.ProductLayer(np.zeros((2048, 1800))))
    with pytest.raises(qrbm.QRBMError, match="iter_circuits"):
        program.circuits(np.zeros(2048))
