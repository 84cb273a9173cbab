"""Units on their own, side by side, in Pauli frames, and with masks."""

import cirq
import networkx as nx
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import qrbm_compile as qrbm
from qrbm_compile.passes.stages import STAGES
from qrbm_compile.runtime.density import distribution
from tests.oracles import (
    assert_fits,
    exact_distribution,
    masked,
    measured_distribution,
    random_machine,
    random_product,
    random_rotation,
    sparse,
    states,
    two_qubit_gates,
)

TARGETS = [
    *map(qrbm.load_target, ["willow_pink", "weber", "ideal", "heavy_hex"]),
    qrbm.load_target("rainbow", gate="syc"),
    qrbm.Target.from_graph(nx.balanced_tree(2, 2)),
]
makers = st.sampled_from([random_rotation, random_product])
seeds = st.integers(0, 1000)


def outputs(layer, x, stage, frame=0):
    measured = np.full((layer.factors, layer.outputs), np.nan)
    for tile in layer.tiles():
        circuit = tile.bind(x, stage, frame=frame % tile.frames)
        assert np.isnan(measured[tile.factor, tile.units]).all()
        measured[tile.factor, tile.units] = measured_distribution(circuit) @ states(len(tile.units))
    return layer.combine(measured)


@settings(max_examples=60)
@given(
    makers, st.sampled_from(TARGETS), st.integers(1, 6), st.integers(1, 4), st.booleans(), st.data()
)
def test_every_stage_and_frame_gives_each_units_probability(make, target, n, m, joint, data):
    seed, most = data.draw(seeds), data.draw(st.integers(2, 8))
    rng, source = np.random.default_rng(seed), make(n, m, seed)
    if joint or data.draw(st.booleans()):
        source = masked(source, rng.random((n, m)) < rng.random())
    x = rng.random(n)
    (layer,) = qrbm.compile(source, target, most, joint=joint).layers
    expected = exact_distribution(source, x) @ states(m)
    for stage, frame in [*((stage, 0) for stage in STAGES), *(("native", k) for k in (1, 2, 3))]:
        assert outputs(layer, x, stage, frame) == pytest.approx(expected, abs=1e-9)
    for group in layer.groups:
        assert len(group.circuit().all_qubits()) <= most
        assert_fits(group.circuit(), target)
        group.stages.textbook.validate_textbook()
        group.stages.logical.validate_logical()
        group.stages.routed.validate_routed(target.couplers)
        group.stages.native.validate(target.couplers)


@given(makers, st.integers(1, 4), st.integers(1, 3), st.floats(0, 1), seeds)
def test_a_masked_joint_layer_is_exact_and_no_dearer_than_a_dense_one(make, n, m, share, seed):
    rng = np.random.default_rng(seed)
    layer, x = masked(make(n, m, seed), rng.random((n, m)) < share), rng.random(n)
    (circuit,) = qrbm.compile(layer).circuits(x)
    assert measured_distribution(circuit) == pytest.approx(exact_distribution(layer, x), abs=1e-9)
    assert two_qubit_gates(circuit) <= qrbm.compile(make(n, m)).report().two_qubit_gates


@pytest.mark.parametrize("make", [random_rotation, random_product])
@pytest.mark.parametrize("fan_in", [1, 2, 16, 64, 100])
def test_a_weight_takes_at_most_three_gates_whatever_the_width(make, fan_in):
    program = qrbm.compile(sparse(make, 2048, 12, fan_in), joint=False)
    assert sum(map(two_qubit_gates, program.circuits(np.zeros(2048)))) <= 3 * 12 * fan_in
    assert program.layers[0].factors == 1
    assert len({group.stages.construction for group in program.groups}) == 1


def test_units_that_no_output_reads_are_not_compiled():
    second = sparse(random_rotation, 300, 2, 4)
    program = qrbm.compile(qrbm.Network([sparse(random_product, 50, 300, 5), second], joint=False))
    compiled = sorted(unit for tile in program.layers[0].tiles() for unit in tile.units)
    assert compiled == np.flatnonzero(second.mask.any(axis=1)).tolist()


def test_an_input_only_turns_its_own_qubits_in_any_frame():
    (tile,) = qrbm.compile(random_rotation(5, 2), joint=False).layers[0].tiles()
    x, moved = np.full(5, 0.3), np.array([0.3, 0.3, 0.9, 0.3, 0.3])
    own = {qubit for qubit, i in zip(tile.input_qubits, tile.visible, strict=True) if i == 2}
    for frame in range(tile.frames):
        one, other = (tile.bind(row, frame=frame).all_operations() for row in (x, moved))
        assert {a.qubits[0] for a, b in zip(one, other, strict=True) if a != b} == own


def test_the_flag_comes_from_the_network_unless_it_is_given():
    layer = random_rotation(16, 4)
    apart = qrbm.Network([layer], joint=False)
    assert qrbm.compile(layer).joint and qrbm.compile(apart, joint=True).joint
    assert not qrbm.compile(apart).report().to_dict()["joint"]
    assert qrbm.compile(apart).rebind(layer).circuits(np.ones(16)) == qrbm.compile(
        layer, joint=False
    ).circuits(np.ones(16))
    with pytest.raises(qrbm.QRBMError, match="its joint distribution"):
        qrbm.compile(random_machine(2, 2), joint=False)


@pytest.mark.parametrize("source", [random_rotation(3, 2), random_machine(3, 2)])
def test_joint_circuits_keep_their_distribution_in_every_frame(source):
    (tile,) = qrbm.compile(source, "weber", twirl=True).layers[0].tiles()
    x = [0.2, 0.5, 0.9] if source.kind == "rotation" else None
    for frame in range(4):
        found = measured_distribution(tile.bind(x, frame=frame))
        assert found == pytest.approx(exact_distribution(source, x), abs=1e-9)


def test_rebinding_needs_the_same_mask():
    program = qrbm.compile(layer := sparse(random_rotation, 6, 2, 3), joint=False)
    other, x = masked(random_rotation(6, 2, seed=5), layer.mask), np.linspace(0, 1, 6)
    expected = exact_distribution(other, x) @ states(2)
    assert outputs(program.rebind(other).layers[0], x, "native") == pytest.approx(expected)
    for wrong in random_rotation(6, 2), masked(layer, ~layer.mask):
        with pytest.raises(qrbm.QRBMError, match="mask"):
            program.rebind(wrong)


def test_units_share_visibles_only_where_noise_allows():
    def chosen(target):
        (template,) = (
            qrbm.compile(random_rotation(64, 4), target, joint=False).report().layers[0].templates
        )
        return template.construction, template.circuits

    assert chosen("ideal") == ("ladder", 1)
    assert chosen("willow_pink") == ("comb", 4)


class Detuned(cirq.NoiseModel):
    """Each qubit is 50 kHz off, for as long as each of Willow's moments lasts."""

    def noisy_moment(self, moment, system_qubits):
        if cirq.is_measurement(moment):
            return moment
        nanoseconds = 42 if len(moment.qubits) > len(moment) else 25
        return moment, cirq.Moment(cirq.rz(2 * np.pi * 50e-6 * nanoseconds).on_each(system_qubits))


def line_and_residual(layer, target, noise, frames):
    """The slope of the noisy outputs against the exact ones, and what undoing the line leaves."""
    (tile,) = qrbm.compile(layer, target, joint=False).layers[0].tiles()
    X = np.random.default_rng(0).beta(0.5, 0.5, (20, layer.shape[0]))
    values = np.vstack([tile.values(X, frame=frame) for frame in range(frames)])
    ones = distribution(tile.circuit(), noise, tile.symbols(), values)[:, 1]
    measured, exact = ones.reshape(frames, -1).mean(axis=0), layer.probabilities(X)[:, 0]
    slope, offset = np.polyfit(exact, measured, 1)
    return slope, abs((measured - offset) / slope - exact).mean()


@pytest.mark.parametrize("n", [16, 64])
def test_a_static_detuning_hardly_bends_the_outputs(n):
    layer = random_rotation(n, 1, spread=1.5 / n**0.5)
    slope, residual = line_and_residual(layer, "willow_pink", Detuned(), 4)
    assert slope > 0.95 and residual < 0.003


def test_frames_leave_a_plain_loss_of_contrast():
    layer, noise = random_rotation(8, 1, spread=0.6), qrbm.load_target("weber").noise_model()
    one, four = (line_and_residual(layer, "weber", noise, frames)[1] for frames in (1, 4))
    assert four < min(0.007, one / 2)
